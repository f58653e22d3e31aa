import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    _history_table(
        "holdout_views",
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("attempt", sa.String(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("further_try", sa.Boolean(), nullable=False),
        sa.Column("charged", sa.Boolean(), nullable=False),
        sa.Column("verdicts", sa.Text(), nullable=False),
        sa.Column("weights", sa.Text(), nullable=False),
        sa.Column("breakdowns", sa.Text(), nullable=False),
    )
    _history_table(
        "holdout_gradings",
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("candidate", sa.String(), nullable=False),
        sa.Column("versions", sa.Text(), nullable=False),
    )
    _history_table(
        "holdout_grants",
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("gradings", sa.Integer(), nullable=False),
    )


def _history_table(name: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name=f"fk_{name}_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name=f"pk_{name}"),
    )

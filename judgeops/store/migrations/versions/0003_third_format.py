"""The third format: a certificate's scope, and the limits that an undecided try has shown."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column(
        "certificates", sa.Column("scope", sa.String(), nullable=False, server_default="strata")
    )
    op.create_table(
        "shown_limits",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("attempt", sa.String(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("limits", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_shown_limits_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_shown_limits"),
    )

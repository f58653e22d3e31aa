import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("monitors", sa.Column("failure", sa.Text(), nullable=True))
    op.add_column("monitors", sa.Column("reply_ids", sa.Text(), nullable=True))
    for table in ("monitors", "drift_incidents"):
        op.add_column(
            table, sa.Column("attempts", sa.Integer(), nullable=False, server_default="0")
        )

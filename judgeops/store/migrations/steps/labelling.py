import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column(
        "labels", sa.Column("tie_break", sa.Boolean(), nullable=False, server_default=sa.false())
    )

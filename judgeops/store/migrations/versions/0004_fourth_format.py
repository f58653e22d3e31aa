"""The fourth format."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("starts", "done", "total"):
        column = sa.Column(name, sa.Integer(), nullable=False, server_default="0")
        op.add_column("judge_run_jobs", column)
    # Ordinal ratings that were tied now have a median, so the raters' queues must be built again.
    op.execute("DELETE FROM queue_stamps")

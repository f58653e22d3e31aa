"""Add referred outputs, the replies of prompt trials, and the progress of a queued run."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for name in ("starts", "done", "total"):
        column = sa.Column(name, sa.Integer(), nullable=False, server_default="0")
        op.add_column("judge_run_jobs", column)
    # Ordinal ratings that were tied now have a median, so the raters' queues must be built again.
    op.execute("UPDATE queue_stamps SET revision = 0")
    op.create_table(
        "referred_outputs",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("fields", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_referred_outputs_set_id"),
        sa.PrimaryKeyConstraint("set_id", "position", name="pk_referred_outputs"),
    )
    op.create_table(
        "referrals",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("candidate", sa.String(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("criterion", sa.String(), nullable=False),
        sa.Column("rubric", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("raters", sa.Integer(), nullable=False),
        sa.Column("outputs", sa.Integer(), nullable=False),
        sa.Column("graded", sa.Integer(), nullable=False),
        sa.Column("places", sa.Text(), nullable=False),
        sa.Column("positions", sa.Text(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_referrals_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_referrals"),
    )
    op.create_table(
        "prompt_trials",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("trial", sa.String(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_prompt_trials_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_prompt_trials"),
    )
    op.create_index("ix_prompt_trials_trial", "prompt_trials", ["trial"])

"""Add what undoing, retiring, erasing, pulling and searching need, and raters' marks."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _add_change_log()
    _add_column_mappings()
    _add_marks()
    _add_erasure()
    _add_deleted_judges()
    _add_pull_failures()
    _add_search_index()
    _add_imports()
    _add_retired_items()


def _add_deleted_judges() -> None:
    op.create_table(
        "deleted_judges",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judge", sa.String(), nullable=False),
        sa.Column("role", sa.String(), nullable=False),
        sa.Column("configurations", sa.Text(), nullable=False),
        sa.Column("verdicts", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_deleted_judges_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_deleted_judges"),
    )


def _add_column_mappings() -> None:
    op.create_table(
        "column_mappings",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("for_leads", sa.Boolean(), nullable=False),
        sa.Column("mapping", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_column_mappings_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_column_mappings"),
    )


def _add_change_log() -> None:
    op.create_table(
        "change_log",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("set_name", sa.String(), nullable=True),
        sa.Column("action", sa.String(), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("summary", sa.Text(), nullable=False),
        sa.Column("effects", sa.Text(), nullable=False),
        sa.Column("set_deleted", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_change_log"),
    )


def _add_marks() -> None:
    op.add_column("labels", sa.Column("marks", sa.Text(), nullable=True))


def _add_erasure() -> None:
    op.create_table(
        "tombstones",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("hashes", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_tombstones_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_tombstones"),
    )
    op.create_table(
        "deleted_sets",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("sketch", sa.Text(), nullable=False),
        sa.Column("tries", sa.Text(), nullable=False),
        sa.Column("emptied", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_deleted_sets_set_id"),
        sa.PrimaryKeyConstraint("set_id", name="pk_deleted_sets"),
    )
    op.create_table(
        "pending_purges",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_pending_purges"),
    )


def _add_pull_failures() -> None:
    op.create_table(
        "pull_failures",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("source", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_pull_failures_set_id"),
        sa.PrimaryKeyConstraint("set_id", "source", name="pk_pull_failures"),
    )


def _add_search_index() -> None:
    """It starts empty. The first search of a set fills it."""
    op.create_table(
        "search_index",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("rules", sa.String(), nullable=False),
        sa.Column("postings", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_search_index_set_id"),
        sa.PrimaryKeyConstraint("set_id", "bucket", "start", "stop", name="pk_search_index"),
    )


def _add_imports() -> None:
    op.add_column("sets", sa.Column("undos", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("labels", sa.Column("import_number", sa.Integer(), nullable=True))
    op.create_table(
        "imports",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("first_item", sa.Integer(), nullable=False),
        sa.Column("items", sa.Integer(), nullable=False),
        sa.Column("added", sa.Text(), nullable=False),
        sa.Column("known", sa.Text(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("seen", sa.Boolean(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_imports_set_id"),
        sa.PrimaryKeyConstraint("set_id", "number", name="pk_imports"),
    )
    op.create_table(
        "holdout_undos",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("ends_tries", sa.Boolean(), nullable=False),
        sa.Column("seen", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_holdout_undos_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_holdout_undos"),
    )


def _add_retired_items() -> None:
    op.create_table(
        "retired_items",
        sa.Column("set_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("reinstated", sa.Boolean(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["set_id"], ["sets.id"], name="fk_retired_items_set_id"),
        sa.PrimaryKeyConstraint("set_id", "id", name="pk_retired_items"),
    )

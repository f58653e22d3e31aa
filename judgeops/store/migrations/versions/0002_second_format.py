"""The second format: items' inputs and imports, tie-breaks, views of the holdout, failed checks."""

import json
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

from judgeops.model.identity import input_hash
from judgeops.model.lineage import first_format_batches

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _upgrade_items()
    _upgrade_labels()
    _upgrade_holdout()
    _upgrade_monitors()


def _upgrade_items() -> None:
    """Record each item's input and import. Stored items keep the split that their id gave them."""
    op.add_column(
        "sets", sa.Column("batch_count", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column(
        "items", sa.Column("input_key", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column("items", sa.Column("batch", sa.Integer(), nullable=False, server_default="0"))
    op.add_column(
        "items", sa.Column("own_split", sa.Boolean(), nullable=False, server_default=sa.true())
    )
    connection = op.get_bind()
    connection.execute(sa.text("DELETE FROM snapshots WHERE key = 'family'"))
    for set_id, size in connection.execute(sa.text("SELECT id, item_count FROM sets")).all():
        batches = _batches(connection, set_id, size)
        _describe_items(connection, set_id, batches)
        connection.execute(
            sa.text("UPDATE sets SET batch_count = :count WHERE id = :id"),
            {"count": max(batches, default=0) + 1, "id": set_id},
        )


def _batches(connection: sa.Connection, set_id: int, size: int) -> list[int]:
    """Format 0001 did not record imports. The verdicts' times show them, and so does every
    size that the set is known to have had."""

    def rows(query: str) -> sa.CursorResult[Any]:
        return connection.execute(sa.text(query), {"set": set_id, "size": size})

    graded = rows(
        "SELECT v.position, min(v.time) FROM verdicts v JOIN judge_versions j ON j.id = v.version "
        "WHERE j.set_id = :set AND v.sequence < j.verdict_count AND v.position < :size "
        "GROUP BY v.position ORDER BY v.position"
    )
    positions, times = np.array([tuple(row) for row in graded], dtype=np.int64).reshape(-1, 2).T
    begins = first_format_batches(size, positions, times)

    looks = rows("SELECT verdicts FROM holdout_looks WHERE set_id = :set").scalars()
    sizes = [json.loads(seal)["size"] for seal in looks]
    sizes += rows("SELECT reference_items FROM monitors WHERE set_id = :set").scalars()
    sizes += rows(
        "SELECT c.items FROM drift_checks c JOIN monitors m ON m.id = c.monitor_id "
        "WHERE m.set_id = :set"
    ).scalars()
    begins[[known for known in sizes if 0 < known < size]] = True
    return [int(batch) for batch in np.cumsum(begins)]


def _describe_items(connection: sa.Connection, set_id: int, batches: list[int]) -> None:
    page = sa.text(
        "SELECT position, body FROM items "
        "WHERE set_id = :set AND position >= :start AND position < :stop"
    )
    describe = sa.text(
        "UPDATE items SET input_key = :key, batch = :batch WHERE set_id = :set AND position = :at"
    )
    step = 25  # an item may be 8 MiB long
    for start in range(0, len(batches), step):
        bounds = {"set": set_id, "start": start, "stop": min(start + step, len(batches))}
        changes = []
        for position, text in connection.execute(page, bounds).all():
            body = json.loads(text)
            key = 0 if body.get("family") else input_hash(body.get("input", "")) or 0
            signed = key - (key >> 63 << 64)
            changes.append(
                {"set": set_id, "at": position, "key": signed, "batch": batches[position]}
            )
        connection.execute(describe, changes)


def _upgrade_labels() -> None:
    op.add_column(
        "labels", sa.Column("tie_break", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    _set_aside_replaced_rulings()


def _set_aside_replaced_rulings() -> None:
    """Withdrawal used to hide a lead's rulings, and they now count again. Where another lead has
    ruled on the item since, the later ruling must remain the only one."""
    op.execute(
        """
        INSERT INTO labels
            (set_id, position, criterion, rater, kind, note, flagged, retracted, rubric, time)
        SELECT hidden.set_id, hidden.position, hidden.criterion, hidden.rater, hidden.kind,
            '"Set aside by a later ruling."', FALSE, TRUE, MAX(later.rubric), MAX(later.time)
        FROM labels AS hidden
        JOIN withdrawals ON withdrawals.rater = hidden.rater
        JOIN labels AS later ON later.set_id = hidden.set_id AND later.position = hidden.position
            AND later.criterion = hidden.criterion AND later.kind = hidden.kind
            AND later.rater <> hidden.rater AND later.id > hidden.id
            AND later.time > withdrawals.time
        WHERE hidden.kind = 'adjudication'
        GROUP BY hidden.set_id, hidden.position, hidden.criterion, hidden.rater, hidden.kind
        """
    )


def _upgrade_holdout() -> None:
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


def _upgrade_monitors() -> None:
    op.add_column("monitors", sa.Column("failure", sa.Text(), nullable=True))
    op.add_column("monitors", sa.Column("reply_ids", sa.Text(), nullable=True))
    for table in ("monitors", "drift_incidents"):
        op.add_column(
            table, sa.Column("attempts", sa.Integer(), nullable=False, server_default="0")
        )

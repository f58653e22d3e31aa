import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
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

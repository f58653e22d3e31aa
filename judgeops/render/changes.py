"""The outlines of a change and of the log of changes."""

from judgeops.curation.results import Change, ChangeLog
from judgeops.render.outline import Cell, Outline, Points, Record, Table


def change_outline(change: Change) -> Outline:
    finding = f"Done: {change.summary}" if change.done else change.summary
    return Outline(finding, blocks=[Points(change.effects), Points(change.notes, tone="warn")])


def log_outline(log: ChangeLog) -> Outline:
    if not log.changes:
        return Outline("Nothing has been undone, retired, erased, deleted, renamed or moved.")
    records: list[Record] = [
        {"When": it.time, "By": it.by, "Change": Cell(it.summary, notes=it.effects)}
        for it in log.changes
    ]
    return Outline(blocks=[Table.of("Changes", records, text_columns=(0, 1, 2))])

"""The outline of a comparison of two judges."""

from collections.abc import Sequence
from dataclasses import replace

from judgeops.calibration.results import Change, JudgeComparison, PairedFigures
from judgeops.calibration.wording import is_share
from judgeops.render.figures import (
    SPLIT_NAMES,
    StratumColumn,
    figure_cell,
    figure_headers,
    optional_headers,
    value_text,
)
from judgeops.render.outline import (
    Cell,
    Example,
    Examples,
    Outline,
    Section,
    Table,
    Value,
    notes_section,
)

_MOST_ITEMS = 10


def comparison_outline(comparison: JudgeComparison, *, detailed: bool = False) -> Outline:
    """`detailed` lists every item that changed."""
    items = comparison.items if detailed else comparison.items[:_MOST_ITEMS]
    examples = [
        Example(
            item.item_id,
            answers={
                "people": item.label,
                "baseline": item.baseline or "unresolved",
                "candidate": item.candidate or "unresolved",
            },
            texts={"Judge's reason": item.reason},
            status=item.change,
        )
        for item in items
    ]
    remarks = [
        f"With each order of a pair counted alone, {order.changed:,} of {order.verdicts:,} "
        f"verdicts change: {order.fixed:,} fixed and {order.broken:,} broken."
        for order in comparison.orders
    ]
    remarks += comparison.notes
    if len(items) < len(comparison.items):
        remarks.append(f"--json lists {len(comparison.items):,} items.")
    split = SPLIT_NAMES[comparison.split]
    subtitle = f"{comparison.candidate} minus {comparison.baseline}, on {split}"
    sections = [
        Section(criterion, [table], "card", subtitle)
        for criterion, table in difference_tables(comparison).items()
    ]
    sections.append(Section("What changed", [Examples(examples)], "card"))
    return Outline(comparison.finding, blocks=[*sections, notes_section(*remarks)])


def difference_tables(comparison: JudgeComparison) -> dict[str, Table]:
    """By criterion."""
    rows: dict[str, list[PairedFigures]] = {}
    for row in comparison.results:
        rows.setdefault(row.criterion, []).append(row)
    return {criterion: _differences(rows[criterion]) for criterion in rows}


def _differences(rows: Sequence[PairedFigures]) -> Table:
    names = ["kappa", "agreement"]
    rates = (rate for row in rows for rate in (row.false_pass, row.false_failure))
    if any(rate.difference.value is not None for rate in rates):
        names = ["false_pass", "false_failure", *names]
    strata = StratumColumn(rows)
    table_rows: list[list[Value]] = [
        [
            strata.label(row),
            row.labelled,
            row.fixed,
            row.broken,
            *(_change(getattr(row, name), is_share(name)) for name in names),
        ]
        for row in rows
    ]
    return Table(
        f"Differences on {rows[0].criterion}",
        [strata.header, "Labelled", "Fixed", "Broken", *figure_headers(names)],
        table_rows,
        optional=["Labelled", *optional_headers(names)],
        style="stacked",
    )


def _change(change: Change, share: bool) -> Cell:
    """The signed difference, with the two figures under it."""
    sides = (value_text(side.value, share) for side in (change.baseline, change.candidate))
    cell = figure_cell(change.difference, share, notes=[" → ".join(sides)])
    return replace(cell, text=f"+{cell.text}") if (change.difference.value or 0) > 0 else cell

"""The outline of a comparison of two judges."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from judgeops.calibration import results
from judgeops.calibration.wording import (
    is_share,
)
from judgeops.model.definition import RATE_LIMITS
from judgeops.render import outline
from judgeops.render.figures import (
    SPLIT_NAMES,
    StratumColumn,
    figure_cell,
    figure_headers,
    optional_headers,
    value_text,
)
from judgeops.render.outline import Cell, Outline, Section, Table

_MOST_CHANGED_ITEMS = 10


def comparison_outline(comparison: results.JudgeComparison, *, detailed: bool = False) -> Outline:
    """`detailed` lists every item that changed."""
    items = comparison.items if detailed else comparison.items[:_MOST_CHANGED_ITEMS]
    examples = outline.Examples(
        outline.Example(
            item.item_id,
            answers={
                "people": item.label,
                "baseline": item.baseline or "unresolved",
                "candidate": item.candidate or "unresolved",
            },
            texts={"Check": item.check, "Judge's reason": item.reason},
            status=item.change,
        )
        for item in items
    )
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
    sections = [*difference_sections(comparison, subtitle), Section("What changed", [examples])]
    cards = [replace(section, style="card") for section in sections]
    return Outline(comparison.finding, blocks=[*cards, outline.notes_section(*remarks)])


def difference_sections(comparison: results.JudgeComparison, subtitle: str) -> Iterator[Section]:
    for criterion in dict.fromkeys(row.criterion for row in comparison.results):
        rows = [row for row in comparison.results if row.criterion == criterion]
        yield Section(criterion, [_differences(rows)], subtitle=subtitle)


def _differences(rows: Sequence[results.PairedFigures]) -> Table:
    names = ["kappa", "agreement"]
    if rows[0].spearman:
        names = [name for name in ("weighted_kappa", "spearman", "mae") if getattr(rows[0], name)]
    rates = (rate for row in rows for rate in (row.false_pass, row.false_failure))
    if any(rate.difference.value is not None for rate in rates):
        names = [*RATE_LIMITS, *names]
    strata = StratumColumn(rows)
    table_rows: list[list[outline.Value]] = []
    for row in rows:
        changes = (_change(getattr(row, name), is_share(name)) for name in names)
        table_rows.append([strata.label(row), row.labelled, row.fixed, row.broken, *changes])
    headers = [strata.header, "Labelled", "Fixed", "Broken", *figure_headers(names)]
    optional = ["Labelled", *optional_headers(names, ["weighted_kappa"])]
    caption = f"Differences on {rows[0].criterion}"
    return Table(caption, headers, table_rows, optional=optional, style="stacked")


def _change(change: results.FigureChange, share: bool) -> Cell:
    """The signed difference, with the two figures under it."""
    sides = (value_text(side.value, share) for side in (change.baseline, change.candidate))
    cell = figure_cell(change.difference, share, notes=[" → ".join(sides)])
    return replace(cell, text=f"+{cell.text}") if (change.difference.value or 0) > 0 else cell

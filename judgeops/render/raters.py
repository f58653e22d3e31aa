"""The outline of rater agreement, in a report and for a whole set."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from judgeops.calibration.results import RaterAgreement
from judgeops.calibration.wording import rater_name
from judgeops.render.figures import StratumColumn, duration, figure_cell, main_strata
from judgeops.render.outline import (
    Block,
    Cell,
    Facts,
    Outline,
    Paragraph,
    Section,
    Table,
    Value,
    notes,
)

if TYPE_CHECKING:
    from judgeops.labelling.quality import LabelQuality, Period, RaterQuality

_MOST_PAIRS = 10


def quality_outline(quality: "LabelQuality", *, detailed: bool = False) -> Outline:
    if not quality.raters:
        return Outline("Nobody has labelled anything yet.")
    sections = []
    for criterion, group in groupby(quality.agreement, lambda row: row.criterion):
        rows = list(group)
        periods = [period for period in quality.over_time if period.criterion == criterion]
        blocks = list(agreement_blocks(rows, every_stratum=True, every_pair=detailed))
        if detailed and rows[0].items:
            overall = [
                ("alpha", figure_cell(rows[0].alpha, share=False)),
                ("items with two or more raters", Cell(f"{rows[0].items:,}")),
            ]
            blocks = [Facts(overall, large=True), *blocks, _over_time(periods)]
        sections.append(Section(criterion, blocks, "card"))
    explanation = Paragraph(
        "Ratings that broke a tie are left out of a rater's agreement. A label is too late when "
        "its item already had all its raters: it is kept, and not counted.",
        "help",
    )
    return Outline(blocks=[*sections, Section("Raters", [_raters(quality.raters), explanation])])


def agreement_blocks(
    rows: Sequence[RaterAgreement], *, every_stratum: bool, every_pair: bool
) -> Iterator[Block]:
    """Agreement on one criterion. The first row is that of all items."""
    if not rows or not rows[0].items:
        reason = rows[0].alpha.reason if rows else None
        yield Paragraph(reason or "There are too few labels.")
        return
    overall, strata, left_out = rows[0], StratumColumn(rows), None
    pairs = sorted(overall.pairs, key=lambda pair: -pair.items)
    if not every_pair:
        pairs = pairs[:_MOST_PAIRS]
    if not every_stratum:
        rows, left_out = main_strata(rows, lambda row: (row.items,))
    by_stratum = Table(
        "Agreement by stratum",
        [strata.header, "Shared items", "Krippendorff's alpha"],
        [[strata.label(row), row.items, figure_cell(row.alpha, share=False)] for row in rows],
    )
    by_pair = Table(
        "Agreement by pair of raters",
        ["Raters", "Shared items", "Cohen's kappa"],
        [
            [
                " and ".join(map(rater_name, pair.raters)) + (" *" if pair.note else ""),
                pair.items,
                figure_cell(pair.kappa, share=False),
            ]
            for pair in pairs
        ],
    )
    if len(pairs) > _MOST_PAIRS:
        yield by_stratum
        yield Section("Each pair of raters", [by_pair], "closed")
    else:
        yield Section("", [by_stratum, by_pair], "row")
    footnotes = (f"* {pair.note}" for pair in pairs if pair.note)
    yield notes(*footnotes, *overall.notes, *(row.alpha.reason for row in rows), left_out)
    if overall.judges:
        yield _judges_beside_raters(overall)


def _judges_beside_raters(overall: RaterAgreement) -> Section:
    rows: list[list[Value]] = []
    for row in overall.judges:
        kappas = (row.judge_kappa, row.rater_kappa, row.difference)
        rows.append([row.judge, row.items, *(figure_cell(kappa, share=False) for kappa in kappas)])
    headers = ["Judge", "Items", "The judge", "A second rater", "Difference"]
    explanation = Paragraph(
        "Each judge's kappa with one rater, beside a second rater's kappa with that rater on the "
        "same items."
    )
    table = Table("Each judge beside a second rater", headers, rows, optional=["Difference"])
    return Section("How good could a judge be?", [explanation, table])


def _over_time(periods: Sequence["Period"]) -> Block:
    if len(periods) < 2:
        return Paragraph("Agreement over time appears as more shared items are labelled.", "help")
    rows: list[list[Value]] = [
        [
            period.until,
            period.items,
            figure_cell(period.agreement, progress=period.agreement.value),
            figure_cell(period.alpha, share=False),
        ]
        for period in periods
    ]
    headers = ["Over time, up to", "Shared items", "Same answer", "Alpha"]
    return Table("Agreement over time", headers, rows)


def _raters(raters: Sequence["RaterQuality"]) -> Table:
    headers = ["Rater", "Items", "Median time", "Agrees with others", "Known answers right"]
    counts = ["Cannot tell", "Flagged", "Overruled", "Too late"]
    rows: list[list[Value]] = [
        [
            rater_name(row.rater),
            row.items,
            duration(row.median_seconds),
            figure_cell(row.agreement),
            figure_cell(row.known),
            row.cannot_tell,
            row.flagged,
            row.overruled,
            row.late,
        ]
        for row in raters
    ]
    return Table("Raters", [*headers, *counts], rows, optional=counts[::-1])

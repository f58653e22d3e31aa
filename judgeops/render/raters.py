"""The outlines of how raters do: their agreement, and their accuracy in assisted reviews."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from judgeops.calibration.results import THIN_BELOW, RaterAgreement
from judgeops.calibration.wording import counted, rater_name
from judgeops.render import outline
from judgeops.render.figures import (
    UNDEFINED,
    StratumColumn,
    duration,
    figure_cell,
    figure_text,
    main_strata,
)
from judgeops.render.outline import Outline, Paragraph, Points, Section, Slot, Table

if TYPE_CHECKING:
    from judgeops.assisted.findings import Findings, ReviewFindings
    from judgeops.labelling.quality import LabelQuality, Period, RaterQuality

_MOST_PAIRS = 10
_REVIEW_SHARES = {
    "accuracy": "Right",
    "with_judge_when_right": "Same as the judge when it is right",
    "with_judge_when_wrong": "Same as the judge when it is wrong",
}


def quality_outline(quality: "LabelQuality", *, detailed: bool = False) -> Outline:
    if not quality.raters:
        return Outline("Nobody has labelled anything yet.")
    sections, unit = [], "check" if quality.of_checks else "item"
    for criterion, group in groupby(quality.agreement, lambda row: row.criterion):
        rows = list(group)
        periods = [period for period in quality.over_time if period.criterion == criterion]
        blocks = list(agreement_blocks(rows, unit, every_stratum=True, detailed=detailed))
        if detailed and rows[0].items:
            overall: list[tuple[str, outline.Value]] = [
                ("alpha", figure_cell(rows[0].alpha, share=False)),
                (f"{unit}s with two or more raters", rows[0].items),
            ]
            blocks = [outline.Facts(overall, large=True), *blocks, _over_time(periods, unit)]
        sections.append(Section(criterion, blocks, "card"))
    explanation = Paragraph(
        "Ratings that broke a tie are left out of a rater's agreement. A label is too late when "
        "its item already had all its raters: it is kept, and not counted.",
        "help",
    )
    raters = Section("Raters", [_raters(quality.raters, unit), explanation])
    return Outline(blocks=[*sections, raters])


def agreement_sentence(overall: RaterAgreement, unit: str) -> str:
    if overall.alpha.value is None:
        return f"The raters' agreement is unknown. {overall.alpha.reason}"
    alpha, shared = (
        figure_text(overall.alpha, share=False),
        counted(overall.items, f"shared {unit}"),
    )
    return f"The raters agree at a Krippendorff's alpha of {alpha}, on {shared}."


def agreement_blocks(
    rows: Sequence[RaterAgreement], unit: str, *, every_stratum: bool, detailed: bool
) -> Iterator[outline.Block]:
    """Agreement on one criterion. The first row is that of all items. Without `every_stratum`,
    the thin strata are left out, or folded away if it is `detailed`."""
    if not rows or not rows[0].items:
        reason = rows[0].alpha.reason if rows else None
        yield Paragraph(reason or "There are too few labels.")
        return
    overall, left_out = rows[0], None
    pairs = sorted(overall.pairs, key=lambda pair: -pair.items)
    if not detailed:
        pairs = pairs[:_MOST_PAIRS]
    thin = [row for row in rows[1:] if _says_little(row, overall)]
    if every_stratum or len(thin) < 2:
        thin = []
    else:
        rows = [overall, *(row for row in rows[1:] if not _says_little(row, overall))]
    few = f"{len(thin):,} strata with fewer than {THIN_BELOW} shared {unit}s"
    if not every_stratum and not detailed:
        rows, left_out = main_strata(rows, lambda row: (row.items,))
        left_out = left_out or (f"--detail lists {few}." if thin else None)
    by_stratum = _alphas("Agreement by stratum", rows, unit)
    pair_rows: list[list[outline.Value]] = []
    for pair in pairs:
        names = " and ".join(map(rater_name, pair.raters)) + (" *" if pair.note else "")
        pair_rows.append([names, pair.items, figure_cell(pair.kappa, share=False)])
    headers = [
        "Raters",
        f"Shared {unit}s",
        "Weighted kappa" if overall.weighted else "Cohen's kappa",
    ]
    by_pair = Table("Agreement by pair of raters", headers, pair_rows)
    if len(pairs) > _MOST_PAIRS:
        yield by_stratum
        yield Section("Each pair of raters", [by_pair], "closed")
    else:
        yield Section("", [by_stratum, by_pair], "row")
    footnotes = (f"* {pair.note}" for pair in pairs if pair.note)
    yield outline.notes(*footnotes, *overall.notes, *(row.alpha.reason for row in rows), left_out)
    if detailed:
        reasons = outline.notes(*(row.alpha.reason for row in thin))
        yield Section(
            few, [_alphas("Agreement in each thin stratum", thin, unit), reasons], "closed"
        )
    if overall.judges:
        yield _judges_beside_raters(overall, unit)


def _says_little(row: RaterAgreement, overall: RaterAgreement) -> bool:
    """Whether a stratum is thin, and its raters are not shown to agree less than over all items."""
    high, usual = row.alpha.high, overall.alpha.value
    return row.items < THIN_BELOW and (high is None or usual is None or high >= usual)


def _alphas(caption: str, rows: Sequence[RaterAgreement], unit: str) -> Table:
    strata = StratumColumn(rows)
    return Table(
        caption,
        [strata.header, f"Shared {unit}s", "Krippendorff's alpha"],
        [[strata.label(row), row.items, figure_cell(row.alpha, share=False)] for row in rows],
    )


def _judges_beside_raters(overall: RaterAgreement, unit: str) -> Section:
    rows: list[list[outline.Value]] = []
    for row in overall.judges:
        kappas = (row.judge_kappa, row.rater_kappa, row.difference)
        rows.append([row.judge, row.items, *(figure_cell(each, share=False) for each in kappas)])
    headers = ["Judge", f"{unit.title()}s", "The judge", "A second rater", "Difference"]
    kappa = "weighted kappa" if overall.weighted else "kappa"
    subtitle = f"{kappa} with one rater, on the same {unit}s"
    table = Table("Each judge beside a second rater", headers, rows, optional=["Difference"])
    return Section("How good could a judge be?", [table], subtitle=subtitle)


def _over_time(periods: Sequence["Period"], unit: str) -> outline.Block:
    if len(periods) < 2:
        return Paragraph("Agreement over time appears as more shared items are labelled.", "help")
    records: list[outline.Record] = [
        {
            "Over time, up to": period.until,
            f"Shared {unit}s": period.items,
            "Same answer": figure_cell(period.agreement, progress=period.agreement.value),
            "Alpha": figure_cell(period.alpha, share=False),
        }
        for period in periods
    ]
    return Table.of("Agreement over time", records)


def _raters(raters: Sequence["RaterQuality"], unit: str) -> Table:
    records: list[outline.Record] = [
        {
            "Rater": rater_name(row.rater),
            f"{unit.title()}s": row.items,
            "Median time": duration(row.median_seconds),
            "Agrees with others": figure_cell(row.agreement),
            "Known answers right": figure_cell(row.known),
            "Cannot tell": row.cannot_tell,
            "Flagged": row.flagged,
            "Overruled": row.overruled,
            "Too late": row.late,
        }
        for row in raters
    ]
    return Table.of("Raters", records, optional=["Too late", "Overruled", "Flagged", "Cannot tell"])


def reviews_outline(findings: "ReviewFindings") -> Outline:
    if not findings.reviews:
        return Outline("The set has no assisted review. Open one with `judgeops assisted open`.")
    return Outline(blocks=[_review(review) for review in findings.reviews])


def _review(review: "Findings") -> Section:
    size = f"{counted(review.items, 'item')}, {counted(review.raters, 'rater')} so far."
    blocks: list[outline.Block] = [
        Paragraph(review.summary, "lede"),
        Paragraph(size, "muted"),
        Slot("invite", review),
        Points(review.notes, tone="warn"),
    ]
    if review.raters:
        gains = [
            ("The judge alone is right", figure_cell(review.judge_accuracy)),
            ("Gain over the rater alone", figure_cell(review.over_rater)),
            ("Gain over the judge alone", figure_cell(review.over_judge)),
        ]
        blocks += [outline.Facts(gains, large=True), _conditions(review)]
    title = f"Review {review.number}: {review.judge} on {review.criterion}"
    status = "closed" if review.closed else "open"
    return Section(title, blocks, "card", status=status, slot=Slot("close", review))


def _conditions(review: "Findings") -> Table:
    conditions = (review.alone, review.assisted)
    rows: list[list[outline.Value]] = [
        ["Answers", *(condition.answers for condition in conditions)]
    ]
    for field, label in _REVIEW_SHARES.items():
        rows.append([label, *(figure_cell(getattr(condition, field)) for condition in conditions)])
    rows.append(["Median time", *(duration(condition.median_seconds) for condition in conditions)])
    for scale in review.assisted.workload or review.alone.workload:
        means = (condition.workload.get(scale) for condition in conditions)
        texts = (UNDEFINED if mean is None else f"{mean:.1f}" for mean in means)
        rows.append([f"Workload, {scale} (0 to 100)", *texts])
    headers = ["Measure", "Rater alone", "With the verdict"]
    return Table(f"The conditions of review {review.number}", headers, rows)

"""The candidates for a better judge, and the curves of thresholds on scores."""

from typing import Literal

from judgeops.calibration.wording import FIGURE_NAMES, counted, is_share, percent
from judgeops.improving.results import Improvement, RankedCandidate, ScoreCurve, TuneErrors
from judgeops.judges.prices import money
from judgeops.model.combination import WHERE_UNSURE
from judgeops.render import outline
from judgeops.render.figures import UNDEFINED, StratumColumn, main_strata, value_text
from judgeops.render.outline import Cell, Diff, Outline, Paragraph, Section, Slot, Table

_FIGURES = ("false_pass", "false_failure", "kappa", "weighted_kappa")
_CURVE_ROWS = 8


def improvement_outline(result: Improvement, *, detailed: bool = False) -> Outline:
    """`detailed` gives every candidate's strata, and otherwise those of the best and the judge."""
    candidates = result.candidates
    by_stratum = [
        Section(f"By stratum: {it.description}", [_strata(it, detailed)], _fold(it))
        for it in candidates
        if len(it.results) > 1 and (detailed or it.standing in ("best", "current"))
    ]
    method = (
        f"The figures are cross-validated on {counted(result.labelled, 'tune label')}. Those of "
        "the best are a little too good, since it was chosen for them; the predicted gain allows "
        "for that. Chance is that of being called fit once the whole holdout has labels. "
        "Calls and tokens are for one item."
    )
    notes = [method] if candidates else []
    if any(it.standing == "trades" for it in candidates):
        notes.append('A candidate "trades" if it takes a figure further beyond its limit.')
    return Outline(
        result.finding,
        summary=[Paragraph(f"Next: {result.next_step}"), Slot("next step", result)],
        blocks=[
            Section("Candidates", [_ranking(candidates)]),
            *_prompts(result, detailed),
            *by_stratum,
            *(_curve(curve) for curve in result.curves),
            outline.notes_section(*notes, *result.notes),
        ],
    )


def _prompts(result: Improvement, on_page: bool) -> list[Section]:
    """A page has a form where a terminal has the command."""
    if not (trials := result.prompts):
        return []
    blocks: outline.Blocks = [Paragraph(" ".join([trials.finding, *trials.notes]))]
    if trials.command and on_page:
        blocks = [*blocks, Slot("try prompts", trials)]
    elif trials.command and result.outcome != "unfinished":
        blocks = [*blocks, Paragraph(f"To make these calls, run `{trials.command}`.")]
    diffs = (
        Section(f"Prompt: {it.description}", [Diff(it.diff)], _fold(it))
        for it in result.candidates
        if it.diff
    )
    return [Section("New prompts", blocks), *diffs]


def _fold(candidate: RankedCandidate) -> Literal["open", "closed"]:
    return "open" if candidate.standing in ("best", "current") else "closed"


def _ranking(candidates: list[RankedCandidate]) -> Table:
    records, names = [], _measured(candidates)
    for it in candidates:
        standing = Cell(status="" if it.standing == "no better" else it.standing)
        record = {"Candidate": Cell(_short(it)), "Standing": standing}
        record |= _figures(it.results[0], names)
        if any(other.referred for other in candidates):
            record["Referred"] = Cell(percent(it.referred))
        record["Calls"] = Cell(f"{it.calls:.3g}")
        if any(other.dollars is not None for other in candidates):
            price = UNDEFINED if it.dollars is None else money(1000 * it.dollars)
            record["Price of 1,000"] = Cell(price)
        elif any(other.tokens for other in candidates):
            record["Tokens"] = Cell(f"{it.tokens:,}" if it.tokens else UNDEFINED)
        record["Chance"] = Cell(f"{min(it.chance, 0.99):.0%}" if it.chance >= 0.01 else "<1%")
        records.append(record)
    return Table.of("Candidates, the best first", records, text_columns=(0, 1), optional=["Kappa"])


def _short(candidate: RankedCandidate) -> str:
    return candidate.description.replace(WHERE_UNSURE, "")


def _measured(candidates: list[RankedCandidate]) -> list[str]:
    """The figures that any of them has. A judge with scores and no verdicts has none."""
    overall = [candidate.results[0] for candidate in candidates]
    return [name for name in _FIGURES if any(getattr(row, name) is not None for row in overall)]


def _figures(row: TuneErrors, names: list[str]) -> dict[str, Cell]:
    cells = {"Errors": Cell(value_text(row.errors))}
    for name in names:
        cell = Cell(value_text(getattr(row, name), is_share(name)))
        if name in row.beyond:
            cell = Cell(cell.text, tone="bad", warning="beyond its limit")
        cells[FIGURE_NAMES[name].capitalize()] = cell
    return cells


def _strata(candidate: RankedCandidate, detailed: bool) -> Table:
    rows, names = candidate.results, _measured([candidate])
    if not detailed:
        rows, _ = main_strata(rows, lambda row: (row.labelled,))
    column = StratumColumn(rows)
    cells: list[list[outline.Value]]
    cells = [[column.label(it), it.labelled, *_figures(it, names).values()] for it in rows[1:]]
    headers = [column.header, "Labels", *_figures(rows[0], names)]
    unlisted = len(candidate.results) - len(rows)
    footer = [f"{unlisted:,} more in --json", *[""] * (len(headers) - 1)] if unlisted else []
    return Table(f"Errors of {candidate.description} by stratum", headers, cells, footer=footer)


def _curve(curve: ScoreCurve) -> Section:
    """The table has points from the bend of the curve, where neither rate is over a half."""
    bend = [it for it in curve.points if max(it.false_pass, it.false_failure) <= 0.5]
    points = bend or curve.points
    records = [
        {
            "Pass up to" if curve.lower_passes else "Pass from": f"{it.threshold:.4g}",
            "False pass": value_text(it.false_pass),
            "False failure": value_text(it.false_failure),
        }
        for it in points[:: -(-len(points) // _CURVE_ROWS)]
    ]
    blocks: outline.Blocks = [
        Slot("curve", curve),
        Table.of(f"Thresholds on the score of {curve.judge}", records),
    ]
    title = f"Thresholds on the score of {curve.judge}: AUC {curve.auc:.3f}"
    return Section(title, [Section("", blocks, "row")], "closed")

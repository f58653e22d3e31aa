"""The sentence that leads a report: a judge's most serious figure, and how sure it is."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgeops.calibration.results import (
    JudgeFigures,
)
from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    counted,
    is_share,
    joined,
    percent,
    where,
)
from judgeops.model.definition import RATE_LIMITS
from judgeops.results import Figure


class _Excess(NamedTuple):
    """How far a figure lies beyond its limit, in half-widths of its interval."""

    distance: float
    name: str
    row: JudgeFigures

    @property
    def gravity(self) -> tuple[float, ...]:
        """An error rate that is clearly too high says more than a low kappa does."""
        return (self.distance > 0, self.distance > 1 and self.name in RATE_LIMITS, self.distance)


def headline(
    rows: Sequence[JudgeFigures], unit: str, *, name_criterion: bool
) -> tuple[tuple[float, ...], str]:
    """A judge's most serious figure in a sentence, after its gravity. The gravest leads a report.
    `rows` are on one criterion, all items first."""
    overall = rows[0]
    judge = f"On {overall.criterion}, {overall.judge}" if name_criterion else overall.judge
    excesses = sorted(_excesses(rows), key=lambda excess: excess.gravity)
    if (
        not overall.compared
        and overall.spearman
        and overall.spearman.value is not None
        and not overall.mae
    ):
        return (-1,), (
            f"{judge} gives scores and no verdicts. They follow people's labels at a Spearman of "
            f"{overall.spearman.value:z.2f}."
        )
    if not excesses:
        one_class = "People gave every labelled item the same label."
        figure = overall.spearman if "spearman" in overall.limits else overall.agreement
        reason = figure.reason if figure and figure.value is None else one_class
        return (-1,), f"{judge} cannot be assessed yet. {reason}"
    worst = excesses[-1]
    if worst.distance > 0:
        return worst.gravity, f"{judge} {_beyond(worst, overall, unit)}."
    return worst.gravity, f"{judge} {_summary(overall, unit)}. {_assurance(rows, worst, unit)}"


def _excesses(rows: Sequence[JudgeFigures]) -> Iterator[_Excess]:
    for row in rows:
        for name in filter(row.can_show, row.bounded):
            figure: Figure = getattr(row, name)
            if figure.value is None or figure.low is None or figure.high is None:
                continue
            limit = row.limit(name)
            facing_limit = limit.bad_side if limit.allows(figure.value) else limit.good_side
            half_width = max(abs(figure.value - getattr(figure, facing_limit)), 1e-6)
            yield _Excess(round(-limit.margin(figure.value), 9) / half_width, name, row)


def _beyond(excess: _Excess, overall: JudgeFigures, unit: str) -> str:
    name, row = excess.name, excess.row
    limit, overall_value = row.limit(name), getattr(overall, name).value
    sentence = _behaviour(name, getattr(row, name).value, unit)
    if row.stratum:
        sentence += f" {where(row.stratum)}"
    sentence += f", {limit.over_or_under} the limit of {amount(name, limit.threshold)}"
    if row.stratum and overall_value is not None:
        shown = percent(overall_value) if is_share(name) else f"{overall_value:z.2f}"
        sentence += f"; over all items it is {shown}"
    return sentence if excess.distance > 1 else f"{sentence}. The labels are too few to be sure"


def _behaviour(name: str, value: float, unit: str) -> str:
    if name == "false_pass":
        return f"passes {percent(value)} of the {unit}s that people fail"
    if name == "false_failure":
        return f"fails {percent(value)} of the {unit}s that people pass"
    return f"agrees with people at a {FIGURE_NAMES[name]} of {value:z.2f}"


def _summary(row: JudgeFigures, unit: str) -> str:
    """The error rates, or else the agreement. Ratings get both."""
    values = {name: getattr(row, name).value for name in row.bounded}
    phrases = {
        name: _behaviour(name, value, unit) for name, value in values.items() if value is not None
    }
    if phrases.keys() & RATE_LIMITS:
        phrases.pop("kappa", None)
    if phrases:
        return joined(phrases.values())
    return "has no figure for all items"


def _assurance(rows: Sequence[JudgeFigures], worst: _Excess, unit: str) -> str:
    """How far to trust a judge none of whose estimates is beyond its limit."""
    for row in rows:
        if not row.labelled:
            return f"There is no label {where(row.stratum)}."
    for row in rows:
        if row.low_coverage:
            return (
                f"Coverage {where(row.stratum)} is only {percent(row.coverage or 0)}, with "
                f"{counted(row.unresolved, unit)} unresolved."
            )
    for row in rows:
        if any(getattr(row, name).value is None for name in row.bounded):
            return f"Not every limit can be shown {where(row.stratum)}."
    for row in rows:
        winning_rate = row.alt_test.winning_rate if row.alt_test else None
        if "alt_test" in row.limits and not row.limit("alt_test").allows(winning_rate):
            return f"It is not shown to be as good as another rater {where(row.stratum)}."
    if worst.distance > -1:
        return "No figure is beyond its limit, but the intervals still reach past one."
    return "Every interval is within its limit."

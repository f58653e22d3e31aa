"""The headline of a report: a judge's most serious figure, in one sentence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import amount, counted, is_share, percent, where
from judgeops.results import Figure

_ERROR_RATES = ("false_pass", "false_failure")
_LIMITED = (*_ERROR_RATES, "kappa")


class ReportFinding(NamedTuple):
    """The finding with the greatest `gravity` leads a report."""

    gravity: tuple[float, ...]
    sentence: str


class _Excess(NamedTuple):
    """How far a figure lies beyond its limit, in half-widths of its interval."""

    distance: float
    name: str
    row: JudgeFigures

    @property
    def gravity(self) -> tuple[float, ...]:
        """An error rate that is clearly too high says more than a low kappa does."""
        return (self.distance > 0, self.distance > 1 and self.name in _ERROR_RATES, self.distance)


def finding(rows: Sequence[JudgeFigures], *, name_criterion: bool) -> ReportFinding:
    """`rows` are one judge's on one criterion, all items first."""
    overall = rows[0]
    judge = f"On {overall.criterion}, {overall.judge}" if name_criterion else overall.judge
    excesses = sorted(_excesses(rows), key=lambda excess: excess.gravity)
    if not excesses:
        one_class = "People gave every labelled item the same label."
        reason = overall.agreement.reason if overall.agreement.value is None else one_class
        return ReportFinding((-1,), f"{judge} cannot be assessed yet. {reason}")
    worst = excesses[-1]
    if worst.distance > 0:
        return ReportFinding(worst.gravity, f"{judge} {_beyond(worst, overall)}.")
    return ReportFinding(worst.gravity, f"{judge} {_summary(overall)}. {_assurance(rows, worst)}")


def _excesses(rows: Sequence[JudgeFigures]) -> Iterator[_Excess]:
    for row in rows:
        for name in filter(row.can_show, _LIMITED):
            figure: Figure = getattr(row, name)
            if figure.value is None or figure.low is None or figure.high is None:
                continue
            limit = row.limit(name)
            facing_limit = limit.bad_side if limit.allows(figure.value) else limit.good_side
            half_width = max(abs(figure.value - getattr(figure, facing_limit)), 1e-6)
            yield _Excess(round(-limit.margin(figure.value), 9) / half_width, name, row)


def _beyond(excess: _Excess, overall: JudgeFigures) -> str:
    name, row = excess.name, excess.row
    limit, overall_value = row.limit(name), getattr(overall, name).value
    sentence = _behaviour(name, getattr(row, name).value)
    if row.stratum:
        sentence += f" {where(row.stratum)}"
    sentence += f", {limit.over_or_under} the limit of {amount(name, limit.threshold)}"
    if row.stratum and overall_value is not None:
        shown = percent(overall_value) if is_share(name) else f"{overall_value:z.2f}"
        sentence += f"; over all items it is {shown}"
    return sentence if excess.distance > 1 else f"{sentence}. The labels are too few to be sure"


def _behaviour(name: str, value: float) -> str:
    if name == "false_pass":
        return f"passes {percent(value)} of the items that people fail"
    if name == "false_failure":
        return f"fails {percent(value)} of the items that people pass"
    return f"agrees with people at a kappa of {value:z.2f}"


def _summary(row: JudgeFigures) -> str:
    rates = {name: getattr(row, name).value for name in _ERROR_RATES}
    if phrases := [_behaviour(name, rate) for name, rate in rates.items() if rate is not None]:
        return " and ".join(phrases)
    if row.kappa.value is not None:
        return _behaviour("kappa", row.kappa.value)
    return "has no figure for all items"


def _assurance(rows: Sequence[JudgeFigures], worst: _Excess) -> str:
    """How far to trust a judge none of whose estimates is beyond its limit."""
    for row in rows:
        if not row.labelled:
            return f"There is no label {where(row.stratum)}."
    for row in rows:
        if row.low_coverage:
            return (
                f"Coverage {where(row.stratum)} is only {percent(row.coverage or 0)}, with "
                f"{counted(row.unresolved, 'item')} unresolved."
            )
    for row in rows:
        if any(getattr(row, name).value is None for name in _LIMITED if name in row.limits):
            return f"Not every limit can be shown {where(row.stratum)}."
    if worst.distance > -1:
        return "No figure is beyond its limit, but the intervals still reach past one."
    return "Every interval is within its limit."

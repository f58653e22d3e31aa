"""A judge's figures in one plain sentence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import amount, counted, percent, where
from judgeops.results import Figure

LIMITED = ("false_pass", "false_failure", "kappa")


class ReportFinding(NamedTuple):
    """The greater `gravity` leads a report."""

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
        return (self.distance > 0, self.distance > 1 and self.name != "kappa", self.distance)


def finding(rows: Sequence[JudgeFigures], *, name_criterion: bool) -> ReportFinding:
    """`rows` are one judge's on one criterion, all items first."""
    overall = rows[0]
    judge = f"On {overall.criterion}, {overall.judge}" if name_criterion else overall.judge
    excesses = sorted(_excesses(rows), key=lambda each: each.gravity)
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
        one_class = sum(map(any, row.confusion.counts)) < 2
        for name in LIMITED:
            figure: Figure = getattr(row, name)
            if name not in row.limits or (name == "kappa" and one_class):
                continue
            if figure.value is not None and figure.low is not None and figure.high is not None:
                over = (figure.value - row.limits[name]) * (-1 if name == "kappa" else 1)
                edge = figure.low if figure.value > row.limits[name] else figure.high
                yield _Excess(round(over, 9) / max(abs(figure.value - edge), 1e-6), name, row)


def _beyond(excess: _Excess, overall: JudgeFigures) -> str:
    name, row = excess.name, excess.row
    figure, whole = getattr(row, name), getattr(overall, name).value
    said = f"{_does(name, figure.value)} {where(row.stratum)}" if row.stratum else None
    limit = (
        f"{'under' if name == 'kappa' else 'over'} the limit of {amount(name, row.limits[name])}"
    )
    sentence = f"{said or _does(name, figure.value)}, {limit}"
    if row.stratum and whole is not None:
        sentence += (
            f"; over all items it is {f'{whole:z.2f}' if name == 'kappa' else percent(whole)}"
        )
    return sentence if excess.distance > 1 else f"{sentence}. The labels are too few to be sure"


def _does(name: str, value: float) -> str:
    if name == "false_pass":
        return f"passes {percent(value)} of the items that people fail"
    if name == "false_failure":
        return f"fails {percent(value)} of the items that people pass"
    return f"agrees with people at a kappa of {value:z.2f}"


def _summary(row: JudgeFigures) -> str:
    values = {name: getattr(row, name).value for name in LIMITED}
    rates = [_does(name, values[name]) for name in LIMITED[:2] if values[name] is not None]
    if rates or values["kappa"] is not None:
        return " and ".join(rates) or _does("kappa", values["kappa"])
    return "has no figure for all items"


def _assurance(rows: Sequence[JudgeFigures], worst: _Excess) -> str:
    if bare := [row for row in rows if not row.labelled]:
        return f"There is no label {where(bare[0].stratum)}."
    if thin := [row for row in rows if (row.coverage or 0) < row.limits["coverage"]]:
        row = thin[0]
        return (
            f"Coverage {where(row.stratum)} is only {percent(row.coverage or 0)}, with "
            f"{counted(row.unresolved, 'item')} unresolved."
        )
    for row in rows:
        if any(getattr(row, name).value is None for name in LIMITED if name in row.limits):
            return f"Not every limit can be shown {where(row.stratum)}."
    if worst.distance > -1:
        return "No figure is beyond its limit, but the intervals still reach past one."
    return "Every interval is within its limit."

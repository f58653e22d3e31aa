"""How many more labels would settle an undecided check, and where. It is advice: nothing here
changes a decision."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import ceil, floor, log10, sqrt

from judgeops.calibration.results import JudgeFigures
from judgeops.gate.error_budget import RISK
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.results import LabelsWanted
from judgeops.model.definition import DEFAULT_LIMITS
from judgeops.model.limit import Limit
from judgeops.stats.estimate import Tail

FIRST_LABELS = 60
"""What a stratum is asked for while its labels are too few to say how many it needs. Thirty of
each class are enough for a faultless judge to meet a limit of 20% on its first try."""
DEFAULT_OVERLAP = 0.2
"""The share of a round's items that get a second rater."""
_MOST_LABELS = 10_000_000


def labels_to_settle(
    tail: Tail, value: float, limit: Limit, labelled: int, level_at: Callable[[int], float]
) -> int:
    """How many more labels would bring a bound across the limit, if the figure stays at `value`.

    The tail's Beta distribution keeps that mean, and its size grows in proportion to the labels.
    `level_at(n)` is the level of the next look, at n labels. A value closer to the limit than
    half a standard error is taken to be that far from it, or the answer would have no bound.
    """
    span, count = 1 - tail.floor, tail.a + tail.b
    standard_error = span * sqrt(tail.a * tail.b / (count + 1)) / count
    margin = limit.margin(value) if tail.side == limit.bad_side else -limit.margin(value)
    distance = max(margin, standard_error / 2)
    mean = min(max((value - tail.floor) / span, 1e-9), 1 - 1e-9)
    more = 1
    while more < _MOST_LABELS:
        # Like Clopper and Pearson's bound, the tail has one extra observation on its own side.
        size = max(count - 1, 1e-3) * (labelled + more) / labelled
        a, b = mean * size, (1 - mean) * size
        level = min(level_at(labelled + more), RISK / 2)  # no bound lies inside the 95% interval
        if tail.side == "high":
            reach = replace(tail, a=a + 1, b=b).bound(level) - value
        else:
            reach = value - replace(tail, a=a, b=b + 1).bound(level)
        if reach <= distance:
            break
        more = ceil(max(more * 1.2, labelled / 20))
    return rounded_up(more)


def rounded_up(labels: int) -> int:
    """To two significant digits, since it is an estimate."""
    step: int = 10 ** max(floor(log10(max(labels, 1))) - 1, 0)
    return ceil(labels / step) * step


def labels_wanted(evidence: GateEvidence) -> tuple[list[LabelsWanted], int | None]:
    """The labels that each stratum needs, and their total.

    Fit needs labels wherever a limit is open. If the judge seems to be beyond one, only the
    cheapest way to show that is asked for. Otherwise none are, while unresolved items block fit.
    """
    unsettled = [check for check in evidence.with_outcome("open") if check.labels_needed]
    unsettled.sort(key=lambda check: check.labels_needed or 0)
    if beyond := [check for check in unsettled if check.seems == "beyond"]:
        unsettled = beyond[:1]
    elif blocked_by_unresolved(evidence):
        return [], None
    unlabelled = {(r.criterion, str(r.stratum)): r.items - r.labelled for r in evidence.results}
    # Of a stratum's limits, the one that needs most comes last, and stays.
    neediest = {(check.criterion, str(check.stratum)): check for check in unsettled}
    wanted = [
        LabelsWanted(
            criterion=check.criterion,
            stratum=check.stratum,
            labels=check.labels_needed or 0,
            available=unlabelled.get(key, 0),
        )
        for key, check in neediest.items()
    ]
    # One labelled item serves every criterion, and one stratum of each field.
    totals = Counter[tuple[str, ...]]()
    for want in wanted:
        totals[want.criterion, *want.stratum] += want.labels
    wanted.sort(key=lambda want: (not want.stratum, -want.labels))
    return wanted, max(totals.values(), default=None)


def blocked_by_unresolved(evidence: GateEvidence) -> list[JudgeFigures]:
    """The results in which ties or missing verdicts keep a limit open, whatever labels follow."""
    places = [
        (check.criterion, check.stratum)
        for check in evidence.with_outcome("open")
        if check.limit in DEFAULT_LIMITS and not check.labels_needed
    ]
    return [
        row for row in evidence.results if row.unresolved and (row.criterion, row.stratum) in places
    ]


def next_round(evidence: GateEvidence) -> int | None:
    """The labels to draw next, or None where labels cannot settle the gate."""
    needed = labels_wanted(evidence)[1]
    if not needed:
        return None
    drifted = any(check.limit == "drift" for check in evidence.with_outcome("open"))
    labelled = 0 if drifted else max((row.labelled for row in evidence.results), default=0)
    return min(needed, max(labelled // 4, FIRST_LABELS))

"""How many more labels would settle an undecided check, and where. It is advice: nothing here
changes a decision."""

from collections import Counter
from collections.abc import Callable, Sequence
from math import ceil, floor, log10

import numpy as np

from judgeops.calibration.results import JudgeFigures
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.implied import follows_from_strata
from judgeops.gate.results import LabelsWanted, LimitCheck
from judgeops.model.definition import DEFAULT_LIMITS
from judgeops.model.limit import Limit
from judgeops.stats.estimate import Tail
from judgeops.stats.sequential import Test, Trials

FIRST_LABELS = 60
"""What a stratum is asked for while its labels are too few to say how many it needs. That is about
what a faultless judge needs to meet the default limits."""
_MORE_LABELS = np.unique(np.geomspace(1, 10_000_000, 160).round())
"""The answers that are tried, a tenth apart."""
_SMALL_STEP, _STEP_SHARE = 10, 0.25
"""A stratum is asked for this share of the labels that it seems to need, since a run without errors
decides it sooner, and for all of them if they are few. Smaller steps would add many rounds."""
_LEAST_ROUND = 10
_MOST_AHEAD = 10
"""A stratum that seems beyond a limit gets up to this many times the labels of another open one."""


def labels_to_settle(tail: Tail, limit: Limit, labelled: int, test: Test) -> int:
    """How many more labels would bring a bound across the limit, if the figure is on that side.
    The tail's trials grow in proportion to the labels."""
    trials = Trials.of(tail)
    added = max(trials.size, 1) * _MORE_LABELS / labelled
    settles = test.would_reject(trials, added, trials.rate_at(limit.threshold))
    return rounded_up(int(_MORE_LABELS[settles.argmax() if settles.any() else -1]))


def rounded_up(labels: int) -> int:
    """To two significant digits, since it is an estimate."""
    step: int = 10 ** max(floor(log10(max(labels, 1))) - 1, 0)
    return ceil(labels / step) * step


def unsettled_limits(evidence: GateEvidence) -> list[LimitCheck]:
    """The open limits that labels should go to, neediest last.

    Fit needs labels wherever a limit is open. If the judge seems to be beyond one, only the
    cheapest way to show that is asked for. Otherwise none are, while unresolved items or a limit
    that no sample can meet block fit.
    """
    unsettled = [check for check in evidence.with_outcome("open") if check.labels_needed]
    unsettled.sort(key=lambda check: check.labels_needed or 0)
    if beyond := [check for check in unsettled if check.seems == "beyond"]:
        return [*_left_behind(evidence, unsettled, beyond[0]), beyond[0]]
    if blocked_by_unresolved(evidence) or unattainable(evidence):
        return []
    return [check for check in unsettled if not follows_from_strata(evidence, check)]


def unattainable(evidence: GateEvidence) -> list[LimitCheck]:
    """The open limits that no sample can meet."""
    still_open = evidence.with_outcome("open")
    return [check for check in still_open if Limit(check.limit, check.threshold).demands_perfection]


def _left_behind(
    evidence: GateEvidence, unsettled: Sequence[LimitCheck], suspect: LimitCheck
) -> list[LimitCheck]:
    """The open limits of the strata that fall far behind the suspect one, with the labels to catch
    up. Otherwise those whose first labels were lucky would keep them, and flatter every total."""
    labelled = {(row.criterion, str(row.stratum)): row.labelled for row in evidence.results}
    least = labelled.get((suspect.criterion, str(suspect.stratum)), 0) // _MOST_AHEAD
    behind = []
    for check in unsettled if suspect.stratum else ():
        lacking = least - labelled.get((check.criterion, str(check.stratum)), least)
        if lacking > 0:
            labels = min(lacking, check.labels_needed or 0)
            behind.append(check.model_copy(update={"labels_needed": labels}))
    return behind


def labels_wanted(evidence: GateEvidence) -> tuple[list[LabelsWanted], int | None]:
    """The labels that each stratum needs, and their total."""
    unsettled = unsettled_limits(evidence)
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
    wanted.sort(key=lambda want: (not want.stratum, -want.labels))
    return wanted, _total(wanted, lambda labels: labels) or None


def _total(wanted: Sequence[LabelsWanted], part: Callable[[int], int]) -> int:
    """One labelled item serves every criterion, and one stratum of each field."""
    totals = Counter[tuple[str, ...]]()
    for want in wanted:
        totals[want.criterion, *want.stratum] += part(want.labels)
    return max(totals.values(), default=0)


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


def step_toward(needed: int) -> int:
    """How many of the labels that a stratum seems to need are asked for at once."""
    return max(ceil(_STEP_SHARE * needed), min(needed, _SMALL_STEP))


def next_round(evidence: GateEvidence) -> int | None:
    """The labels to draw next, or None where labels cannot settle the gate. A round adds at most
    a quarter to the labels: each is aimed anew, and may show the judge to be unfit."""
    wanted, _ = labels_wanted(evidence)
    if not wanted:
        return None
    if any(check.limit == "drift" for check in evidence.with_outcome("open")):
        return FIRST_LABELS
    labelled = max((row.labelled for row in evidence.results), default=0)
    return min(max(_total(wanted, step_toward), _LEAST_ROUND), max(labelled // 4, FIRST_LABELS))

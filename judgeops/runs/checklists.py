"""A run's checklists: the points, and what "not applicable" does to a score and its correction.

Only people and rules can take a check out. If a model could, it would raise a score by setting
aside whatever the output misses. So its "not applicable" is "not met" in its own score, and is no
verdict in the correction.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import counted
from judgeops.holdout.visibility import SMALLEST_STRATUM
from judgeops.model.checks import KIND
from judgeops.model.combination import BY_PEOPLE, VERDICT_BY
from judgeops.model.identity import fold
from judgeops.model.runs import Judgment
from judgeops.runs.judgments import CheckedRun, RequiredJudgment, weigh_checks
from judgeops.runs.results import Points
from judgeops.stats import run_correction as formulas
from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.confusion import ratio
from judgeops.stats.grouping import Codes, Floats, Mask, totals
from judgeops.stats.run_correction import RunTotals, WeightedScores

_MET, _NOT_MET, _NO_ANSWER = range(3)


def points_of(judgments: Sequence[RequiredJudgment]) -> Points | None:
    """Of the checks that apply and have a verdict."""
    checks = [it for it in judgments if it.check and it.score is not None]
    if not checks:
        return None
    judged = [it for it in checks if it.state != "agent_failure"]
    return Points(
        earned=sum(it.points for it in judged if bool(it.score) != (it.points < 0)),
        possible=sum(max(it.points, 0) for it in checks),
        checks=len(checks),
    )


def put_back_checks(run: CheckedRun, by_models: Container[str], gates: Container[str]) -> None:
    """Count the checks that a model set aside as not met. At a gate they are unresolved."""
    for (*_, criterion), group in groupby(run.required, attrgetter("task", "trial", "criterion")):
        checks = list(group)
        if not (criterion in by_models and checks[0].check):
            continue
        for check in checks:
            if check.applies or not check.row:
                continue
            if fold(check.row.fields.get(VERDICT_BY, "")) != BY_PEOPLE:
                check.state = "unresolved" if criterion in gates else "judged"
                check.score = None if criterion in gates else float(check.points < 0)
        weigh_checks(checks)


def set_aside(judgment: RequiredJudgment) -> bool:
    """Whether it counts although its model found it not applicable."""
    row = judgment.row
    return judgment.state == "judged" and row is not None and row.status == "not_applicable"


def set_aside_notes(judgments: Sequence[RequiredJudgment]) -> Iterator[str]:
    if checks := sum(map(set_aside, judgments)):
        yield (
            f"The judge found {counted(checks, 'check')} not applicable. Its own score counts that "
            "as not met, since only people and rules can take a check out."
        )


def with_inapplicable_filled(
    rows: Sequence[Judgment], is_deducted: Mask, label: Floats, taken_out: Mask
) -> Floats:
    """Labels of 1 and 0, with a value for each check that people took out which leaves its output's
    score as people give it: 1 where points are deducted, and else that very score."""
    outputs: dict[tuple[str, str], int] = defaultdict(lambda: len(outputs))
    output = np.array([outputs[row.task, row.trial] for row in rows])
    points = np.abs([row.points for row in rows]) * ~np.isnan(label)
    earned = totals(output, points * (np.nan_to_num(label) - is_deducted))
    possible = totals(output, points * ~is_deducted)
    score = ratio(earned, possible)
    return np.where(taken_out, np.where(is_deducted, 1, score[output]), label)


def by_applicability(
    bootstrap: Bootstrap,
    subject: Subject,
    rows: Sequence[Judgment],
    run: WeightedScores,
    is_deducted: Mask,
) -> tuple[WeightedScores, RunTotals]:
    """The part of `run` that people would find applicable, since error rates are of such checks,
    and the totals to add to its correction.

    A check keeps the share of its weight that applies among the set's checks with the same answer
    from the judge. One that the judge set aside stays unknown in the interval. In the estimate it
    passes as often as the set's unanswered checks of its kind do, so that it is not left out.
    """
    pool, labels = subject.pool, subject.pool.labels[subject.version.criterion]
    at, weights = subject.estimates.positions, subject.estimates.weights
    assert labels.not_applicable is not None, "a checklist's labels have it"
    in_set = pool.columns.field(KIND).equals("penalty")[at]
    said = _said(subject.scale.numbers_of(pool.verdicts(subject.version).values[at]), in_set)
    is_penalty = np.array([row.points < 0 for row in rows], dtype=np.bool_)

    applies = _shares(said, ~labels.not_applicable[at], weights, otherwise=np.ones(3))
    kept = replace(run, weight=run.weight * applies[_said(run.score, is_penalty)])
    taken_out = replace(run, weight=kept.weight - run.weight).take(is_deducted)

    passes = subject.scale.numbers_of(labels.reference[at])
    unanswered = (said == _NO_ANSWER) & ~np.isnan(passes)
    kinds = in_set[unanswered].astype(np.intp)
    as_not_met = np.array([0.0, 1.0])
    guess = _shares(kinds, passes[unanswered], weights[unanswered], otherwise=as_not_met)
    aside = np.array([row.status == "not_applicable" for row in rows], dtype=np.bool_)
    guesses = replace(kept, score=guess[is_penalty.astype(np.intp)]).take(aside)
    return kept, formulas.deducted(bootstrap, taken_out) + formulas.guessed(bootstrap, guesses)


def _shares(group: Codes, values: Floats | Mask, weights: Floats, otherwise: Floats) -> Floats:
    """Each group's weighted mean, unless it has so few labels that the mean would show them."""
    size = len(otherwise)
    means = totals(group, weights * values, size) / np.maximum(totals(group, weights, size), 1e-12)
    return np.where(np.bincount(group, minlength=size) >= SMALLEST_STRATUM, means, otherwise)


def _said(passes: Floats, is_penalty: Mask) -> Codes:
    return np.select([np.isnan(passes), (passes == 1) != is_penalty], [_NO_ANSWER, _MET], _NOT_MET)

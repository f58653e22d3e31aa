"""A run's checklists: the points, and what people's "not applicable" does to a correction.

A judge's "not applicable" takes a check out of the judge's own score. The corrected score takes out
only what people would, so there such a check counts as one without a verdict.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import replace

import numpy as np

from judgeops.calibration.subjects import Subject
from judgeops.model.checks import KIND
from judgeops.model.runs import Judgment
from judgeops.runs.judgments import RequiredJudgment, weigh_checks
from judgeops.runs.results import Points
from judgeops.stats.grouping import Codes, Floats, Mask, totals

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


def with_all_checks(
    judgments: Sequence[RequiredJudgment], criteria: Container[str]
) -> list[RequiredJudgment]:
    """With the checks of `criteria` that their judge took out, as unresolved."""
    every: list[RequiredJudgment] = []
    latest = None
    for judgment in judgments:
        if not (judgment.check and judgment.criterion in criteria):
            every.append(judgment)
        elif judgment.checklist is not latest:
            latest = judgment.checklist
            checks = [replace(it, state=it.state if it.applies else "unresolved") for it in latest]
            every += weigh_checks(checks)
    return every


def with_inapplicable_filled(rows: Sequence[Judgment], label: Floats, taken_out: Mask) -> Floats:
    """Labels of 1 and 0, with a value for each check that people took out which leaves its output's
    score as people give it: 1 for a penalty, and else that very score."""
    outputs: dict[tuple[str, str], int] = defaultdict(lambda: len(outputs))
    output = np.array([outputs[row.task, row.trial] for row in rows])
    points, known = np.array([row.points for row in rows]), ~np.isnan(label)
    earned = totals(output, np.nan_to_num(points * np.where(points < 0, 1 - label, label)))
    possible = totals(output, np.maximum(points, 0) * known)
    score = np.divide(earned, possible, out=np.full(len(earned), np.nan), where=possible > 0)
    return np.where(taken_out, np.where(points < 0, 1, score[output]), label)


def applicable_shares(subject: Subject, rows: Sequence[Judgment]) -> Floats:
    """For each row, the weighted share of the set's checks with the same answer from the judge
    that people find applicable. It is 1 where none has a label."""
    pool, estimates = subject.pool, subject.estimates
    taken_out = pool.labels[subject.version.criterion].not_applicable
    if taken_out is None:
        return np.ones(len(rows))
    at, weights = estimates.positions, estimates.weights
    passes = subject.scale.numbers_of(pool.verdicts(subject.version).values[at])
    said = _said(passes, pool.columns.field(KIND).equals("penalty")[at])
    out, labelled = (totals(said, part, 3) for part in (weights * taken_out[at], weights))
    scores = np.array([row.score for row in rows], dtype=np.float64)
    in_run = _said(scores, np.array([row.points < 0 for row in rows]))
    return np.asarray(1 - out / np.maximum(labelled, 1e-12))[in_run]


def _said(passes: Floats, is_penalty: Mask) -> Codes:
    return np.select([np.isnan(passes), (passes == 1) != is_penalty], [_NO_ANSWER, _MET], _NOT_MET)

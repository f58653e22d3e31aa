"""Have the judge grade what a decision needs, within the monitor's cap on calls."""

import numpy as np

from judgeops.access import OPERATOR
from judgeops.drift.triggers.fresh_labels import Mask, labelled
from judgeops.drift.watch import Watch
from judgeops.judges.run import JudgeRun, run_judge, shuffled
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING

ENOUGH = 0.95
"""Recalibration goes on once this share of the labelled items has a verdict."""


def gradable(pool: Pool, judge: str) -> Mask:
    """An evaluation judge has no business on tune."""
    sealed = pool.definition.judges[judge].role == "evaluation"
    return pool.within("holdout" if sealed else "all")


def needed(pool: Pool, judge: str) -> Mask:
    """The items that have a label, or that a round has drawn for one."""
    wanted = labelled(pool)
    for each in pool.rounds:
        wanted[each.drawn] = True
    return wanted & gradable(pool, judge)


def ungraded(pool: Pool, judge: str) -> Mask:
    """The items on which a current version has no verdict. All, if it has never graded."""
    versions = (pool.version(judge, criterion) for criterion in pool.definition.criteria)
    lacking = [pool.verdicts(each).values == MISSING for each in versions if each]
    return np.any(lacking, axis=0) if lacking else np.ones(pool.size, dtype=np.bool_)


def grade(
    watch: Watch,
    pool: Pool,
    wanted: Mask,
    *,
    tag: str | None = None,
    cap: int | None = None,
    retry_unresolved: bool = False,
) -> JudgeRun:
    """Stored verdicts are not paid for again, so repeating this resumes it."""
    return run_judge(
        watch.workspace,
        OPERATOR,
        watch.set_name,
        watch.judge,
        criteria=[name for name in pool.definition.criteria if pool.version(watch.judge, name)],
        positions=shuffled(pool, wanted),
        tag=tag,
        max_calls=cap or watch.options.max_calls,
        retry_unresolved=retry_unresolved,
        purpose="drift",
    )


def grade_the_rest(watch: Watch, spent: int) -> None:
    """Verdicts on unlabelled items sharpen the weights, but only if all of them have one. When
    that is beyond the cap, the weights come from the recorded draws and the earlier verdicts."""
    pool = watch.pool()
    rest = gradable(pool, watch.judge) & ungraded(pool, watch.judge)
    calls = sum(len(each.answer_scale.orders) for each in pool.definition.criteria.values())
    left = watch.options.max_calls - spent
    if 0 < calls * rest.sum() <= left:
        grade(watch, pool, rest, cap=left)

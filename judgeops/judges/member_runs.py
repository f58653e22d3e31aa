"""Which items each member of a combined judge must grade, for the judge to have its verdicts."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from judgeops.model.combination import Combination
from judgeops.model.combined_judges import rule_inputs
from judgeops.model.combining import combine
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING

Positions = NDArray[np.intp]


def member_items(
    combination: Combination, positions: Positions, pool: Callable[[], Pool], *, at_most: bool
) -> Iterator[tuple[str, Positions]]:
    """Each member with those of `positions` that reach its first stage. Grade them before taking
    the next, for which `pool` is read again. With `at_most`, nothing need be graded, and an item
    that lacks a verdict is taken to reach every stage."""
    asked: set[str] = set()
    for number, stage in enumerate(combination.stages):
        if number:
            earlier = combination.model_copy(update={"stages": combination.stages[:number]})
            unsure, ungraded = _passed_on(earlier, pool())
            reaching = positions[(unsure | (ungraded & at_most))[positions]]
        else:
            reaching = positions
        for member in (name for name in stage.members if name not in asked):
            asked.add(member)
            # A combined judge has a version only once each of its members has one.
            lacks_version = pool().version(member, combination.criterion) is None
            yield member, positions[:1] if lacks_version and not len(reaching) else reaching


def _passed_on(stages: Combination, pool: Pool) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The items that these stages are unsure of, and those on which they lack a verdict."""
    versions = [pool.version(name, stages.criterion) for name in stages.members]
    current = [version for version in versions if version and version.matches(pool.definition)]
    if len(current) < len(versions):
        return np.zeros(pool.size, dtype=np.bool_), np.ones(pool.size, dtype=np.bool_)
    answers = combine(stages, rule_inputs(pool, current))
    return answers.referred, answers.values == MISSING

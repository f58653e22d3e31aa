"""Run a combined judge: each member grades the items that reach its stage."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from judgeops.errors import InputError, quoted
from judgeops.judges.prices import Cost
from judgeops.judges.run_items import chosen_items, current_versions
from judgeops.judges.run_request import JudgeRun, RunRequest
from judgeops.judges.uses import summed_totals
from judgeops.model.combination import Combination
from judgeops.model.combined_judges import rule_inputs
from judgeops.model.combining import combine
from judgeops.model.pool import Pool, Positions
from judgeops.model.verdicts import MISSING, UNRESOLVED


def run_members(
    pool: Callable[[], Pool],
    judge: str,
    request: RunRequest,
    positions: Positions | None,
    run: Callable[[str, RunRequest, Positions], JudgeRun],
) -> JudgeRun:
    """A combined judge's verdicts follow from its members', so running it runs them."""
    definition, before = pool().definition, current_versions(pool(), judge)
    combination = definition.judges[judge].combination
    assert combination is not None
    if request.repeats > 1:
        raise InputError(f"{quoted(judge)} is made from other judges. Repeat those instead.")
    split, items = chosen_items(pool(), judge, request, positions, before)
    graded_before = _values(pool(), judge, items) != MISSING
    runs: list[JudgeRun] = []
    notes = []
    for member, reaching in _member_items(combination, items, pool, at_most=request.dry_run):
        if not definition.can_call(member):
            if (_values(pool(), member, reaching, combination.criterion) == MISSING).any():
                notes.append(f"{member} names no endpoint. Import its missing verdicts.")
        elif len(reaching) and not any(earlier.failure for earlier in runs):
            cap = request.max_calls and request.max_calls - sum(earlier.calls for earlier in runs)
            update = {"criteria": (combination.criterion,), "max_calls": cap}
            runs.append(run(member, request.model_copy(update=update), reaching))
    after, values = current_versions(pool(), judge), _values(pool(), judge, items)
    # A member's outage leaves the judge a verdict from the others, until the member is asked again.
    remaining = max([int((values == MISSING).sum()), *(done.remaining for done in runs)])
    remaining = min(remaining, len(items))
    is_same = [v.id for v in after.values()] == [v.id for v in before.values()]
    reused = graded_before & is_same
    if request.dry_run and len(combination.stages) > 1 and remaining:
        notes.append("That is at most: later stages get only the items that earlier ones pass on.")
    costs = [done.cost for done in runs if done.cost]
    return JudgeRun(
        **summed_totals(runs),
        cost=sum(costs, Cost()) if runs and len(costs) == len(runs) else None,
        set=definition.name,
        judge=judge,
        role=definition.judges[judge].role,
        split=split,
        tag=next((done.tag for done in runs if done.tag), ""),
        dry_run=request.dry_run,
        items=len(items),
        planned=len(items),
        reused=int(reused.sum()),
        graded=int((~reused & (values >= 0)).sum()),
        unresolved=int((~reused & (values == UNRESOLVED)).sum()),
        outages=sum(done.outages for done in runs),
        remaining=remaining,
        complete=not remaining,
        versions={criterion: version.id for criterion, version in after.items()},
        notes=[*(f"{done.judge}: {note}" for done in runs for note in done.notes), *notes],
    )


def _values(
    pool: Pool, judge: str, items: NDArray[np.intp], criterion: str | None = None
) -> NDArray[np.int8]:
    version = current_versions(pool, judge).get(criterion or pool.definition.criteria_of(judge)[0])
    return (
        pool.verdicts(version).values[items] if version else np.full(len(items), MISSING, np.int8)
    )


def _member_items(
    combination: Combination,
    positions: NDArray[np.intp],
    pool: Callable[[], Pool],
    *,
    at_most: bool,
) -> Iterator[tuple[str, NDArray[np.intp]]]:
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

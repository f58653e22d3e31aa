"""Which calls a run still has to make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.errors import LimitError
from judgeops.judges.calls import UNANSWERED, Call
from judgeops.model.pool import Pool
from judgeops.model.records import Order, Split
from judgeops.model.verdicts import ORDER_CODES, UNRESOLVED
from judgeops.model.versions import JudgeVersion

MOST_CALLS = 20_000_000


@dataclass(frozen=True, slots=True)
class CallPlan:
    """`missing[item, repeat, order]` marks the calls of one criterion that have no answer yet."""

    criterion: str
    missing: NDArray[np.bool_]
    orders: Sequence[Order | None]


def current_tag(pool: Pool, judge: str) -> str:
    """The tag of the judge's latest version, as long as its configuration stands."""
    current = (pool.version(judge, criterion) for criterion in pool.definition.criteria)
    standing = [each for each in current if each and each.matches(pool.definition)]
    return max(standing, key=lambda each: str(each.used)).tag if standing else ""


def continued_version(
    pool: Pool, judge: str, criterion: str, tag: str, served_model: str | None = None
) -> JudgeVersion | None:
    """The latest version with today's configuration and this tag, if any model answered for it.
    A version that was read from imported scores is never continued by calls."""
    for version in reversed(pool.versions_of(judge, criterion)):
        alike = version.tag == tag and served_model in (None, version.served_model)
        if alike and not version.reading and version.matches(pool.definition):
            answered = version.served_model or (pool.verdicts(version).rows.value >= 0).any()
            return version if answered else None
    return None


def default_split(pool: Pool, judge: str, continued: Sequence[JudgeVersion | None]) -> Split:
    """A development version stays on tune until someone takes it to the holdout."""
    if pool.holdout.all() or not pool.holdout.any():
        return "all"
    if pool.definition.judges[judge].role == "evaluation":
        return "holdout"
    started = (pool.holdout[pool.verdicts(each).rows.position].any() for each in continued if each)
    return "all" if any(started) else "tune"


def plan_calls(
    pool: Pool,
    criterion: str,
    version: JudgeVersion | None,
    positions: NDArray[np.intp],
    repeats: int,
    orders: Sequence[Order | None],
    *,
    retry_unresolved: bool = False,
) -> CallPlan:
    if len(positions) * repeats * len(orders) > MOST_CALLS:
        raise LimitError(f"A run may plan {MOST_CALLS:,} calls for a criterion. Use fewer repeats.")
    missing = np.ones((len(positions), repeats, len(orders)), dtype=np.bool_)
    if version is None:
        return CallPlan(criterion, missing, orders)
    place = np.full(pool.size, -1)
    place[positions] = np.arange(len(positions))
    rows = pool.verdicts(version).rows
    rows = rows.take((place[rows.position] >= 0) & (rows.repeat <= repeats))
    done = rows.value != UNRESOLVED
    if not retry_unresolved:
        open_rows = np.flatnonzero(~done)
        unanswered = _unanswered(pool, version, np.unique(rows.position[open_rows]))
        for at in open_rows:
            done[at] = (rows.position[at], rows.repeat[at], rows.order[at]) not in unanswered
    rows = rows.take(done)
    side = (rows.order == ORDER_CODES["ba"]).astype(np.intp)  # no recorded order counts as "ab"
    rows, side = rows.take(side < len(orders)), side[side < len(orders)]
    missing[place[rows.position], np.maximum(rows.repeat - 1, 0), side] = False
    return CallPlan(criterion, missing, orders)


def planned_calls(
    pool: Pool, positions: NDArray[np.intp], plans: Sequence[CallPlan]
) -> Iterator[Call]:
    """The calls item by item. Items are read a few at a time."""
    places = np.flatnonzero(np.any([plan.missing.any(axis=(1, 2)) for plan in plans], axis=0))
    for place, item in zip(places, pool.items(positions[places]), strict=True):
        for plan in plans:
            for repeat, side in np.argwhere(plan.missing[place]).tolist():
                yield Call(item, plan.criterion, plan.orders[side], repeat + 1)


def _unanswered(
    pool: Pool, version: JudgeVersion, positions: NDArray[np.int32]
) -> set[tuple[int, int, int]]:
    return {
        (position, verdict.repeat, ORDER_CODES[verdict.order])
        for position, verdicts in pool.verdict_records(version, positions).items()
        for verdict in verdicts
        if (verdict.details or {}).get("problem") in UNANSWERED
    }

"""What a set's rounds ask of raters, item by item."""

from collections.abc import Collection
from dataclasses import dataclass

from judgeops.campaigns.orders import Overlap
from judgeops.model.pool import Pool, Round

_TURNS_PER_SECOND = 2**24


@dataclass(slots=True)
class Demand:
    """`wanted` is the number of raters by criterion. Lower ranks are served first, across sets."""

    rank: int
    closed: bool
    wanted: dict[str, int]


def wanted_in(pool: Pool, drawn: Round) -> dict[int, dict[str, int]]:
    """The number of raters by position and criterion, in serving order."""
    overlap = Overlap.of(drawn.info)
    criteria = [name for name in drawn.info.criteria if name in pool.definition.criteria]
    return {
        position: dict.fromkeys(criteria, overlap.raters_at(turn))
        for turn, position in enumerate(drawn.drawn.tolist())
    }


def demands(pool: Pool, closed: Collection[str]) -> dict[int, Demand]:
    """By position. An item in several open rounds gets the most that any of them asks."""
    found: dict[int, Demand] = {}
    rank = 0
    for drawn in pool.rounds:
        is_closed = drawn.info.campaign in closed
        rank = max(rank, int(drawn.info.time.timestamp()) * _TURNS_PER_SECOND)
        for position, wanted in wanted_in(pool, drawn).items():
            rank += 1
            earlier = found.get(position)
            if earlier is None or earlier.closed > is_closed:
                found[position] = Demand(rank, is_closed, wanted)
            elif earlier.closed == is_closed:
                for name, raters in wanted.items():
                    earlier.wanted[name] = max(raters, earlier.wanted.get(name, 0))
    return found

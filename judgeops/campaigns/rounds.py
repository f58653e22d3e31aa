"""What a lead asks of a round, what that asks of raters, and which campaigns are closed."""

from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import ConfigDict, Field
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.model.definition import Scope
from judgeops.model.overlap import Overlap
from judgeops.model.pool import Pool, Round
from judgeops.model.records import DEFAULT_CAMPAIGN, Split
from judgeops.model.spec import Name
from judgeops.sets.opening import stored_set
from judgeops.store.rounds import closed_campaigns, round_infos
from judgeops.store.sets import touch
from judgeops.store.tables.labelling import CampaignChange
from judgeops.workspace import Workspace

Aim = Literal["strata", "strata-false-pass", "false-pass", "pass-rate", "mean-rating", "decision"]
AIMS: tuple[Aim, ...] = get_args(Aim)
MOST_LABELS = 1_000_000


class NothingToDrawError(InputError):
    """Every item that the round could draw is labelled, or waits in an open round."""


class RoundOrder(Overlap):
    """`labels` counts items, or on a checklist about how many checks the whole items that are drawn
    should have. The first of `criteria` guides the draw, and none means all.
    `scope` is that of the check which the aim "decision" is to settle.

    `since` leaves out the items at earlier positions, and `strata` those in none of its strata.
    A second draw with the same `key` returns the first one's round, so that a retried job or a
    resent form draws once.
    """

    model_config = ConfigDict(extra="forbid")

    labels: Annotated[int, Field(ge=1, le=MOST_LABELS)]
    judge: str | None = None
    aim: Aim = "strata"
    scope: Scope | None = None
    criteria: tuple[str, ...] = ()
    split: Split | None = None
    campaign: Name = DEFAULT_CAMPAIGN
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    since: Annotated[int, Field(ge=0, lt=2**31)] = 0
    strata: tuple[dict[str, str], ...] = ()
    key: Name | None = None


class Demand(NamedTuple):
    """`wanted` is an item's raters by criterion. Lower ranks are served first, across sets. A
    `closed` item is not served: its campaign is closed, or its round stopped before it."""

    rank: int
    closed: bool
    wanted: dict[str, int]


def raters_wanted(pool: Pool, round_: Round) -> dict[int, dict[str, int]]:
    """The number of raters by position and criterion, in serving order."""
    overlap = Overlap.of(round_.info)
    criteria = [name for name in round_.info.criteria if name in pool.definition.criteria]
    return {
        position: dict.fromkeys(criteria, overlap.raters_at(turn))
        for position, turn in zip(round_.drawn.tolist(), pool.turns(round_).tolist(), strict=True)
    }


def item_demands(pool: Pool, closed: Collection[str]) -> dict[int, Demand]:
    """By position. An item in several open rounds gets the most raters that any of them asks."""
    demands: dict[int, Demand] = {}
    rank = 0
    for round_ in pool.rounds:
        gone = pool.dropped[round_.drawn] | pool.erased[round_.drawn]
        unserved = {*round_.unserved.tolist(), *round_.drawn[gone].tolist()}
        rank = max(rank, int(round_.info.time.timestamp()) << 24)  # the low bits count items
        for position, wanted in raters_wanted(pool, round_).items():
            rank += 1
            is_closed = round_.info.campaign in closed or position in unserved
            earlier = demands.get(position)
            if earlier is None or (earlier.closed and not is_closed):
                demands[position] = Demand(rank, is_closed, wanted)
            elif earlier.closed == is_closed:
                for name, raters in wanted.items():
                    earlier.wanted[name] = max(raters, earlier.wanted.get(name, 0))
    return demands


def no_campaign(name: str, known: Collection[str]) -> NotFoundError:
    return NotFoundError(f"There is no campaign {quoted(name)}. The set has: {listed(known)}.")


def set_closed(
    workspace: Workspace, actor: Actor, set_name: str, campaign: str, closed: bool = True
) -> None:
    """Stop or resume serving a campaign. A round that stops part way is still a random sample."""
    actor.require("lead", "close or reopen a campaign")
    set_id = stored_set(workspace, set_name).id
    with workspace.db.write() as session:
        known = sorted({info.campaign for info in round_infos(session, set_id)})
        if campaign not in known:
            raise no_campaign(campaign, known)
        record_closed(session, set_id, campaign, closed, actor.name)


def record_closed(session: Session, set_id: int, campaign: str, closed: bool, by: str) -> None:
    if closed != (campaign in closed_campaigns(session, set_id)):
        session.add(CampaignChange(set_id=set_id, campaign=campaign, closed=closed, by=by))
        touch(session, set_id)

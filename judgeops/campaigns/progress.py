"""How far each campaign has come, by round and by stratum."""

from collections.abc import Collection, Iterator, Mapping
from datetime import datetime

from judgeops.access import Actor
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.closing import closed_campaigns
from judgeops.campaigns.demand import wanted_in
from judgeops.campaigns.orders import AIMS, Overlap
from judgeops.campaigns.pace import pace_of
from judgeops.campaigns.planning.savings import Savings, savings
from judgeops.campaigns.standing import ItemStanding, standings
from judgeops.errors import NotFoundError, listed, quoted
from judgeops.model.pool import Pool, Round
from judgeops.model.records import RoundInfo, Split
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


class Counts(Result):
    """Of the drawn `items`, those `labelled` on every criterion, those `finished` because they
    need no more raters, and those whose labels leave them `unsettled`. Of these last, the ones
    that get no further rater are `to_adjudicate`."""

    items: int
    labelled: int
    finished: int
    unsettled: int
    to_adjudicate: int
    ratings_left: int


class StratumProgress(Counts):
    stratum: dict[str, str]


class RoundProgress(Counts):
    id: str
    number: int
    time: datetime
    judge: str | None
    criteria: tuple[str, ...]
    aim: str
    split: Split
    overlap: float
    raters: int
    retired: bool


class CampaignProgress(Counts):
    """`rater_seconds` is the work that is left, over all raters."""

    name: str
    closed: bool
    rater_seconds: float
    rounds: list[RoundProgress]
    strata: list[StratumProgress]
    savings: Savings | None


class SetProgress(Result):
    """Latest campaign first."""

    set: str
    campaigns: list[CampaignProgress]

    def named(self, name: str) -> CampaignProgress:
        for campaign in self.campaigns:
            if campaign.name == name:
                return campaign
        known = listed(each.name for each in self.campaigns)
        raise NotFoundError(f"There is no campaign {quoted(name)}. The set has: {known}.")


_Tally = Mapping[str, int]
"""The `Counts` of one item."""


def campaign_progress(workspace: Workspace, actor: Actor, set_name: str) -> SetProgress:
    actor.require("lead", "see campaigns")
    pool = open_pool(workspace, set_name)
    key = ("campaigns", pool.set_id)
    return workspace.figures.get(key, pool.stamp, lambda: _progress(workspace, pool))


def _progress(workspace: Workspace, pool: Pool) -> SetProgress:
    set_id = pool.set_id or 0
    drawn = sorted({at for each in pool.rounds for at in each.drawn.tolist()})
    with workspace.db.read() as session:
        closed = closed_campaigns(session, set_id)
        standing = standings(session.connection(), set_id, pool.definition.criteria, drawn)
    names = dict.fromkeys(each.info.campaign for each in reversed(pool.rounds))
    return SetProgress(
        set=pool.definition.name,
        campaigns=[_campaign(workspace, pool, name, name in closed, standing) for name in names],
    )


def _campaign(
    workspace: Workspace, pool: Pool, name: str, closed: bool, standing: Mapping[int, ItemStanding]
) -> CampaignProgress:
    rounds = [each for each in pool.rounds if each.info.campaign == name]
    wanted: dict[int, dict[str, int]] = {}
    for each in rounds:
        for at, raters in wanted_in(pool, each).items():
            wanted[at] = wanted.get(at, {}) | raters
    tallies = {at: _tally(raters, standing[at], closed) for at, raters in wanted.items()}
    total, latest = _total(tallies.values()), rounds[-1].info
    pace = pace_of(workspace, pool, list(wanted), len(latest.criteria))
    return CampaignProgress(
        name=name,
        closed=closed,
        **total,
        rater_seconds=round(total["ratings_left"] * pace.seconds),
        rounds=[_round(pool, each, standing, closed) for each in rounds],
        strata=list(_strata(pool, tallies)),
        savings=_savings(pool, latest) if total["labelled"] else None,
    )


def _tally(wanted: Mapping[str, int], standing: ItemStanding, closed: bool) -> _Tally:
    asked = [(standing[name], standing[name].seats(raters)) for name, raters in wanted.items()]
    left = max((seats for _, seats in asked), default=0)
    unsettled = [seats for it, seats in asked if it.ratings and not (it.rulings or it.reference)]
    return {
        "items": 1,
        "labelled": all(each.labelled for each, _ in asked),
        "finished": not left,
        "unsettled": bool(unsettled),
        "to_adjudicate": bool(unsettled) if closed else 0 in unsettled,
        "ratings_left": left,
    }


def _total(tallies: Collection[_Tally]) -> dict[str, int]:
    return {name: sum(tally[name] for tally in tallies) for name in Counts.model_fields}


def _round(
    pool: Pool, drawn: Round, standing: Mapping[int, ItemStanding], closed: bool
) -> RoundProgress:
    wanted = wanted_in(pool, drawn)
    return RoundProgress(
        **drawn.info.model_dump(exclude={"campaign", "design"}),
        **Overlap.of(drawn.info).model_dump(),
        **_total([_tally(raters, standing[at], closed) for at, raters in wanted.items()]),
    )


def _strata(pool: Pool, tallies: Mapping[int, _Tally]) -> Iterator[StratumProgress]:
    for field in pool.definition.strata:
        strata = pool.field(field)
        members: dict[int, list[_Tally]] = {}
        for code, tally in zip(strata.codes[list(tallies)].tolist(), tallies.values(), strict=True):
            members.setdefault(code, []).append(tally)
        for code in sorted(members):
            yield StratumProgress(stratum={field: strata.names[code]}, **_total(members[code]))


def _savings(pool: Pool, info: RoundInfo) -> Savings | None:
    """None where labels from outside any draw would be credited to the campaign."""
    criterion, definition = info.criteria[0] if info.criteria else "", pool.definition
    if criterion not in definition.criteria or info.aim not in AIMS:
        return None
    version = pool.version(info.judge or "", criterion) if info.judge in definition.judges else None
    if estimate(pool, criterion, version, info.split).assumed_random:
        return None
    return savings(pool, criterion, version, info.split, info.aim)

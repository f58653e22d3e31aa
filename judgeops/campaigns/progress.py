"""How far each campaign has come, by round and by stratum, and how long the rest should take."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from statistics import mean, quantiles

from judgeops.access import Actor
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.item_checks import as_items
from judgeops.campaigns.item_labels import ItemLabels, labels_by_item
from judgeops.campaigns.planning.savings import Savings, savings
from judgeops.campaigns.rounds import AIMS, no_campaign, raters_wanted
from judgeops.model.overlap import Overlap
from judgeops.model.pool import Pool
from judgeops.model.records import RoundInfo, Split, StopReason
from judgeops.results import Result, optional
from judgeops.sets.opening import open_pool
from judgeops.store.labels import LABELS, label_history
from judgeops.store.rounds import closed_campaigns
from judgeops.workspace import Workspace

# Until ten ratings have been timed, assume about 250 words a minute and a short pause per answer.
_FEWEST_TIMES, _CHARACTERS_PER_SECOND, _SECONDS_PER_ANSWER = 10, 25, 4


class Pace(Result):
    """`seconds` per item: `measured` on this set's latest labels, or guessed from its texts."""

    seconds: float
    measured: bool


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
    """A round that has `stopped` leaves `unserved` items out of its counts. See `RoundStop`."""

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
    stopped: StopReason | None
    unserved: int


class CampaignProgress(Counts):
    """`rater_seconds` is the work that is left, over all raters. `checks` are the items' own."""

    name: str
    checks: int | None = optional()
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
        raise no_campaign(name, [campaign.name for campaign in self.campaigns])


def campaign_progress(workspace: Workspace, actor: Actor, set_name: str) -> SetProgress:
    actor.require("lead", "see campaigns")
    pool = open_pool(workspace, set_name)
    key = ("campaigns", pool.set_id)
    return workspace.figures.get(key, pool.stamp, lambda: _progress(workspace, pool))


def pace_of(workspace: Workspace, pool: Pool, positions: Sequence[int], questions: float) -> Pace:
    """`questions` is the mean number that an item asks: its criteria, or its checks."""
    timed = label_history(pool.set_id or 0, LABELS.c.seconds).order_by(None)
    timed = timed.where(LABELS.c.kind == "rating", LABELS.c.seconds > 0)
    with workspace.db.read() as session:
        times = session.connection().scalars(timed.order_by(LABELS.c.id.desc()).limit(500)).all()
    if len(times) >= _FEWEST_TIMES:
        cap = quantiles(times, n=10, method="inclusive")[-1]  # the slowest tenth are mostly breaks
        seconds = questions * mean(min(time, cap) for time in times)
        return Pace(seconds=round(seconds, 1), measured=True)
    lengths = [
        sum(len(str(text or "")) for text in (it.input, it.reference, it.output, it.output_b))
        for it in pool.items(positions[:50])
    ]
    seconds = mean(lengths or [0]) / _CHARACTERS_PER_SECOND + questions * _SECONDS_PER_ANSWER
    return Pace(seconds=round(seconds, 1), measured=False)


def _progress(workspace: Workspace, pool: Pool) -> SetProgress:
    set_id = pool.set_id or 0
    drawn = sorted({position for round_ in pool.rounds for position in round_.drawn.tolist()})
    with workspace.db.read() as session:
        closed = closed_campaigns(session, set_id)
        labels = labels_by_item(session.connection(), set_id, pool.definition.criteria, drawn)
    names = dict.fromkeys(round_.info.campaign for round_ in reversed(pool.rounds))
    campaigns = [_campaign(workspace, pool, name, name in closed, labels) for name in names]
    return SetProgress(set=pool.definition.name, campaigns=campaigns)


def _campaign(
    workspace: Workspace, pool: Pool, name: str, closed: bool, labels: Mapping[int, ItemLabels]
) -> CampaignProgress:
    rounds = [round_ for round_ in pool.rounds if round_.info.campaign == name]
    wanted: dict[int, dict[str, int]] = defaultdict(dict)
    by_round = []
    for round_ in rounds:
        in_round = raters_wanted(pool, round_)
        for at in {*round_.unserved.tolist(), *round_.drawn[pool.erased[round_.drawn]].tolist()}:
            if any(labels[at][criterion].labelled for criterion in in_round[at]):
                in_round[at] = dict.fromkeys(in_round[at], 1)  # it was on a rater's screen
            else:
                del in_round[at]
        in_round = {at: raters for at, raters in in_round.items() if not pool.dropped[at]}
        for at, raters in in_round.items():
            wanted[at] |= raters
        items = as_items(pool, in_round, labels)
        facts = round_.info.model_dump(exclude={"campaign", "design", "stop"})
        facts["stopped"] = round_.info.stop and round_.info.stop.reason
        facts["unserved"] = pool.count_items(round_.drawn[~pool.dropped[round_.drawn]]) - len(items)
        total = _total([_counts(*item, closed) for item in items.values()])
        by_round.append(RoundProgress(**facts, **Overlap.of(round_.info).model_dump(), **total))

    counts = {at: _counts(*item, closed) for at, item in as_items(pool, wanted, labels).items()}
    by_stratum = []
    for field in pool.definition.strata:
        strata, members = pool.field(field), defaultdict(list)
        for at, item_counts in counts.items():
            members[int(strata.codes[at])].append(item_counts)
        for code in sorted(members):
            stratum = {field: strata.names[code]}
            by_stratum.append(StratumProgress(stratum=stratum, **_total(members[code])))

    total, latest = _total(counts.values()), rounds[-1].info
    questions = len(latest.criteria) * len(wanted) / len(counts) if counts else len(latest.criteria)
    pace = pace_of(workspace, pool, list(counts), questions)
    return CampaignProgress(
        name=name,
        closed=closed,
        checks=len(wanted) if pool.definition.has_checklists else None,
        **total,
        rater_seconds=round(total["ratings_left"] * pace.seconds),
        rounds=by_round,
        strata=by_stratum,
        savings=_savings(pool, latest) if total["labelled"] else None,
    )


def _counts(wanted: Mapping[str, int], item: ItemLabels, closed: bool) -> dict[str, int]:
    """The `Counts` of one item."""
    asked = [(item[name], item[name].seats(raters)) for name, raters in wanted.items()]
    left = max((seats for _, seats in asked), default=0)
    unsettled = [seats for it, seats in asked if it.ratings and not (it.rulings or it.reference)]
    return {
        "items": 1,
        "labelled": all(labels.labelled for labels, _ in asked),
        "finished": not left,
        "unsettled": bool(unsettled),
        "to_adjudicate": any(closed or not seats for seats in unsettled),
        "ratings_left": left,
    }


def _total(items: Collection[Mapping[str, int]]) -> dict[str, int]:
    return {name: sum(counts[name] for counts in items) for name in Counts.model_fields}


def _savings(pool: Pool, info: RoundInfo) -> Savings | None:
    """None where labels from outside any draw would be credited to the campaign."""
    criterion, definition = info.criteria[0] if info.criteria else "", pool.definition
    if criterion not in definition.criteria or info.aim not in AIMS:
        return None
    version = pool.version(info.judge or "", criterion) if info.judge in definition.judges else None
    if estimate(pool, criterion, version, info.split).assumed_random:
        return None
    return savings(pool, criterion, version, info.split, info.aim)

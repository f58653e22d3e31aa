"""Draw a round and record it, or only forecast it."""

from judgeops.access import Actor
from judgeops.campaigns.closing import closed_campaigns, record_closed
from judgeops.campaigns.demand import demands
from judgeops.campaigns.orders import NothingToDrawError, Overlap, RoundOrder
from judgeops.campaigns.pace import Pace, pace_of
from judgeops.campaigns.planning.plan import Forecast, plan_round
from judgeops.errors import quoted
from judgeops.model.identity import digest, new_id, now
from judgeops.model.pool import Pool, Round
from judgeops.model.records import RoundInfo, Split
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.items import chunks
from judgeops.store.rounds import add_round
from judgeops.workspace import Workspace

__all__ = ["DrawnRound", "NothingToDrawError", "draw_round", "forecast_round"]


class DrawnRound(Result):
    """`items` are in serving order. A forecast has neither `items` nor a `round`.

    `size` counts the items and `ratings` the raters' passes over them, before any split.
    `rater_seconds` is the work that these should take, over all raters.
    """

    items: list[str]
    round: str | None
    campaign: str
    number: int
    judge: str | None
    criteria: tuple[str, ...]
    aim: str
    split: Split
    size: int
    ratings: int
    rater_seconds: float
    pace: Pace
    forecast: list[Forecast]
    notes: list[str]


def forecast_round(
    workspace: Workspace, actor: Actor, set_name: str, order: RoundOrder
) -> DrawnRound:
    """How wide the intervals should come out, and how long the round should take."""
    actor.require("lead", "plan a round")
    pool = open_pool(workspace, set_name)
    return workspace.figures.get(
        ("forecast", pool.set_id, order.model_dump_json()),
        pool.stamp,
        lambda: _described(workspace, pool, *_planned(workspace, pool, order), recorded=False),
    )


def draw_round(workspace: Workspace, actor: Actor, set_name: str, order: RoundOrder) -> DrawnRound:
    """Draws take turns, so that each plans on the rounds before it. A draw reopens its campaign."""
    actor.require("lead", "draw a round")
    stored = stored_set(workspace, set_name)
    with workspace.db.exclusive(
        "round", set_name, doing=f"drawing a round of the set {set_name!r}"
    ):
        pool = open_pool(workspace, set_name)
        for earlier in pool.rounds:
            if order.key and earlier.info.id == _keyed_id(order.key):
                return _described(workspace, pool, earlier, [], [], recorded=True)
        drawn, forecast, notes = _planned(workspace, pool, order)
        with workspace.db.write() as session:
            add_round(session, stored.id, drawn)
            record_closed(session, stored.id, order.campaign, False, actor.name)
    return _described(workspace, pool, drawn, forecast, notes, recorded=True)


def _planned(
    workspace: Workspace, pool: Pool, order: RoundOrder
) -> tuple[Round, list[Forecast], list[str]]:
    definition = pool.definition
    criteria = tuple(dict.fromkeys(map(definition.criterion_name, order.criteria)))
    criteria, version, notes = _guide(pool, order.judge, criteria or tuple(definition.criteria))
    split = _split(pool, order, version)
    released = _released(workspace, pool, order.campaign)
    plan = plan_round(
        pool,
        criteria,
        version,
        order.labels,
        aim=order.aim,
        split=split,
        seed=order.seed,
        released=released,
        since=order.since,
        strata=order.strata,
    )
    if _is_sealed(pool, version) and not pool.holdout[pool.within(split)].all():
        notes.append("An evaluation judge's verdicts guide only a draw from the holdout.")
    if len(plan.drawn) < order.labels:
        notes.append(f"Only {len(plan.drawn):,} items were left to draw.")
    info = RoundInfo(
        id=_keyed_id(order.key) if order.key else new_id()[:16],
        campaign=order.campaign,
        number=max((each.info.number for each in pool.rounds), default=0) + 1,
        criteria=criteria,
        judge=version.judge if version else None,
        aim=order.aim,
        split=split,
        time=max([now(), *(each.info.time for each in pool.rounds)]),
        design={**plan.design, "overlap": order.overlap, "raters": order.raters},
    )
    return Round(info, plan.cells, plan.drawn), plan.forecast, notes


def _guide(
    pool: Pool, judge: str | None, criteria: tuple[str, ...]
) -> tuple[tuple[str, ...], JudgeVersion | None, list[str]]:
    """The judge version that guides the draw, with the first criterion that it has graded."""
    judges = pool.definition.judges
    if judge is None and len(judges) == 1:
        judge = next(iter(judges))
    if judge is None:
        advice = ["No judge guided the draw. Name one to need fewer labels."]
        return criteria, None, advice if pool.versions else []
    for name in criteria if judges else ():
        if version := pool.version(judge, name):
            return (name, *(other for other in criteria if other != name)), version, []
    return criteria, None, [f"{quoted(judge)} has no verdicts yet, so they did not guide the draw."]


def _split(pool: Pool, order: RoundOrder, version: JudgeVersion | None) -> Split:
    if order.split:
        return order.split
    return "holdout" if _is_sealed(pool, version) or order.aim == "decision" else "all"


def _is_sealed(pool: Pool, version: JudgeVersion | None) -> bool:
    return version is not None and pool.definition.judges[version.judge].role == "evaluation"


def _released(workspace: Workspace, pool: Pool, campaign: str) -> list[int]:
    """Items that only closed campaigns wait for. They may be drawn again."""
    with workspace.db.read() as session:
        closed = closed_campaigns(session, pool.set_id or 0) - {campaign}
    if not closed:
        return []
    return [position for position, demand in demands(pool, closed).items() if demand.closed]


def _keyed_id(key: str) -> str:
    return digest("round", key)


def _described(
    workspace: Workspace,
    pool: Pool,
    drawn: Round,
    forecast: list[Forecast],
    notes: list[str],
    *,
    recorded: bool,
) -> DrawnRound:
    info, positions = drawn.info, drawn.drawn.tolist()
    pace = pace_of(workspace, pool, positions, len(info.criteria))
    ratings = Overlap.of(info).ratings(len(positions))
    listed = chunks(positions if recorded else ())
    return DrawnRound(
        items=[item.id for chunk in listed for item in pool.items(chunk)],
        round=info.id if recorded else None,
        **info.model_dump(include={"campaign", "number", "judge", "criteria", "aim", "split"}),
        size=len(positions),
        ratings=ratings,
        rater_seconds=round(ratings * pace.seconds),
        pace=pace,
        forecast=forecast,
        notes=notes,
    )

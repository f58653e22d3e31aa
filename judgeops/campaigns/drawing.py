"""Draw a round and record it, or only forecast it."""

from judgeops.access import Actor
from judgeops.campaigns.planning.plan import Forecast, plan_round
from judgeops.campaigns.progress import Pace, pace_of
from judgeops.campaigns.rounds import (
    RoundOrder,
    item_demands,
    record_closed,
)
from judgeops.errors import quoted
from judgeops.holdout.check import limits_to_settle
from judgeops.holdout.ledger import attempt_of
from judgeops.model.checks import item_id_of
from judgeops.model.identity import digest, new_id, now
from judgeops.model.overlap import Overlap
from judgeops.model.pool import Pool, Round
from judgeops.model.records import RoundInfo, Split
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result, optional
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.items import chunks
from judgeops.store.rounds import add_round, closed_campaigns
from judgeops.workspace import Workspace


class DrawnRound(Result):
    """`items` are in serving order. A forecast has neither `items` nor a `round`.

    `size` counts the items, and `ratings` the ratings that they need if raters never disagree.
    `rater_seconds` is the work that these should take, over all raters. On a checklist, `checks`
    counts the items' checks, as the `forecast` does.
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
    checks: int | None = optional()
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
        lambda: _describe(workspace, pool, *_plan(workspace, actor, pool, order), recorded=False),
    )


def draw_round(workspace: Workspace, actor: Actor, set_name: str, order: RoundOrder) -> DrawnRound:
    """Draws run one at a time, so that each sees the rounds before it. One reopens its campaign."""
    actor.require("lead", "draw a round")
    set_id, doing = stored_set(workspace, set_name).id, f"drawing a round of the set {set_name!r}"
    with workspace.db.exclusive("round", set_name, doing=doing):
        pool = open_pool(workspace, set_name)
        for earlier in pool.rounds:
            if order.key and earlier.info.id == _round_id(order):
                return _describe(workspace, pool, earlier, [], [], recorded=True)
        round_, forecast, notes = _plan(workspace, actor, pool, order)
        with workspace.db.write() as session:
            add_round(session, set_id, round_)
            record_closed(session, set_id, order.campaign, False, actor.name)
    return _describe(workspace, pool, round_, forecast, notes, recorded=True)


def _plan(
    workspace: Workspace, actor: Actor, pool: Pool, order: RoundOrder
) -> tuple[Round, list[Forecast], list[str]]:
    definition = pool.definition
    criteria = tuple(dict.fromkeys(map(definition.criterion_name, order.criteria)))
    criteria, version, notes = _guide(pool, order.judge, criteria or tuple(definition.criteria))
    is_evaluation = version is not None and definition.judges[version.judge].role == "evaluation"
    split = order.split or ("holdout" if is_evaluation or order.aim == "decision" else "all")
    with workspace.db.read() as session:
        closed = closed_campaigns(session, pool.set_id or 0) - {order.campaign}
    # Items that only closed campaigns or stopped rounds drew may be drawn again.
    any_stopped = any(earlier.info.stop for earlier in pool.rounds)
    demands = item_demands(pool, closed) if closed or any_stopped else {}
    released = [position for position, demand in demands.items() if demand.closed]
    options = order.model_dump(include={"labels", "aim", "seed", "since", "strata"})
    scope = order.scope or definition.limits.scope or "strata"
    is_restricted = bool(order.since or order.strata)
    if version and order.aim == "decision" and split == "holdout" and not is_restricted:
        options["unsettled"] = limits_to_settle(
            workspace, actor, pool, version.judge, criteria, scope
        )
        if attempt_of(workspace, pool, version) is None:
            notes.append(
                "This round can stop early only after you check the judge on some labels, since "
                "that counts as a try."
            )
    plan = plan_round(
        pool, criteria, version, split=split, scope=scope, released=released, **options
    )
    if is_evaluation and not pool.holdout[pool.within(split)].all():
        notes.append("An evaluation judge's verdicts guide only a draw from the holdout.")
    if plan.left < order.labels:
        notes.append(f"Only {pool.count_items(plan.drawn):,} items were left to draw.")
    info = RoundInfo(
        id=_round_id(order),
        campaign=order.campaign,
        number=max((earlier.info.number for earlier in pool.rounds), default=0) + 1,
        criteria=criteria,
        judge=version.judge if version else None,
        aim=order.aim,
        split=split,
        time=max([now(), *(earlier.info.time for earlier in pool.rounds)]),
        design={
            **plan.design,
            "scope": scope,
            "overlap": order.overlap,
            "raters": order.raters,
        },
    )
    return Round(info, plan.cells, plan.drawn), plan.forecast, notes


def _guide(
    pool: Pool, judge: str | None, criteria: tuple[str, ...]
) -> tuple[tuple[str, ...], JudgeVersion | None, list[str]]:
    """The criteria, starting with one that the guiding judge has graded; its version; any notes."""
    judges = pool.definition.judges
    if judge is None and len(judges) == 1:
        judge = next(iter(judges))
    if judge is None:
        advice = ["No judge guided the draw. Name one to need fewer labels."]
        return criteria, None, advice if pool.versions else []
    for name in criteria:
        if judges and (version := pool.version(judge, name)):
            return (name, *(other for other in criteria if other != name)), version, []
    return criteria, None, [f"{quoted(judge)} has no verdicts yet, so they did not guide the draw."]


def _round_id(order: RoundOrder) -> str:
    return digest("round", order.key) if order.key else new_id()[:16]


def _describe(
    workspace: Workspace,
    pool: Pool,
    round_: Round,
    forecast: list[Forecast],
    notes: list[str],
    recorded: bool,
) -> DrawnRound:
    info, positions = round_.info, list(dict.fromkeys(pool.first_rows(round_.drawn).tolist()))
    questions = len(info.criteria) * len(round_.drawn) / max(len(positions), 1)
    pace = pace_of(workspace, pool, positions, questions)
    ratings = Overlap.of(info).ratings(len(positions))
    return DrawnRound(
        items=[
            item_id_of(item)
            for chunk in chunks(positions)
            if recorded
            for item in pool.items(chunk)
        ],
        round=info.id if recorded else None,
        **info.model_dump(include={"campaign", "number", "judge", "criteria", "aim", "split"}),
        size=len(positions),
        checks=len(round_.drawn) if pool.definition.has_checklists else None,
        ratings=ratings,
        rater_seconds=round(ratings * pace.seconds),
        pace=pace,
        forecast=forecast,
        notes=notes,
    )

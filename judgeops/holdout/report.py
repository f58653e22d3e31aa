"""The report on a stored set."""

from collections.abc import Iterator

from judgeops.access import Actor
from judgeops.calibration.report import EVERYTHING, ReportPlan, Withheld
from judgeops.calibration.results import Report, ReportRequest
from judgeops.calibration.subjects import with_assisted_labels
from judgeops.calibration.systems import system_fields
from judgeops.holdout import visibility
from judgeops.holdout.coarsening import coarse_figures, coarse_mix, coarse_ranking
from judgeops.holdout.ledger import look, overuse_notes
from judgeops.holdout.views import Breakdown
from judgeops.model.identity import fold
from judgeops.model.records import Split
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


def report_set(
    workspace: Workspace, actor: Actor, name: str, request: ReportRequest = EVERYTHING
) -> Report:
    """Showing a version's holdout figures enters it in the ledger. The tune split is free."""
    actor.require("developer", "see a report")
    pool = open_pool(workspace, name)

    def compute() -> Report:
        # The ledger counts no tries against assisted labels, so it cannot protect held-out ones.
        may_see_assisted = visibility.sees_holdout(actor) or request.split == "tune"
        reported = with_assisted_labels(pool) if may_see_assisted else pool
        plan = _permitted(ReportPlan(reported, request), actor)
        tried = [version for version, split in plan.shown if split != "tune"]
        pooled = request.split == "all" and not visibility.sees_holdout(actor)
        breakdowns = [Breakdown.both_splits(pool, version) for version in tried if pooled]
        look(workspace, actor, pool, tried, breakdowns)
        withheld = {v.id: _withheld(plan, actor, v, split) for v, split in plan.shown}
        report = plan.report(withheld)
        overuse = overuse_notes(workspace, pool) if tried else []
        reasons = (note for hidden in withheld.values() for note in _notes(hidden))
        notes = [*overuse, *report.notes, *dict.fromkeys(reasons)]
        update: dict[str, object] = {"notes": notes}
        if any(visibility.is_held_out(actor, pool, v.judge, split) for v, split in plan.shown):
            update |= {
                "results": [coarse_figures(pool, row) for row in report.results],
                "thin": [coarse_figures(pool, row) for row in report.thin],
                "mixes": list(map(coarse_mix, report.mixes)),
                "rankings": list(map(coarse_ranking, report.rankings)),
            }
        return report.model_copy(update=update)

    key = ("report", pool.set_id, visibility.sees_holdout(actor), request.model_dump_json())
    return workspace.figures.get(key, pool.stamp, compute)


def _permitted(plan: ReportPlan, actor: Actor) -> ReportPlan:
    """Every refusal comes before a try is spent."""
    pool = plan.pool
    if not visibility.sees_holdout(actor):
        # The raters' agreement on the holdout comes with a try on that criterion, and not alone.
        tried = {version.criterion for version, split in plan.shown if split != "tune"}
        plan.raters_on_tune = [name for name in plan.criteria if name not in tried]
        plan.split = plan.split if tried else "tune"
    if any(visibility.is_held_out(actor, pool, v.judge, split) for v, split in plan.shown):
        visibility.require_declared(pool, plan.request.by)
        visibility.require_declared(pool, filter(None, [plan.mix_field]))
    plan.validate()
    return plan


def _withheld(plan: ReportPlan, actor: Actor, version: JudgeVersion, split: Split) -> Withheld:
    pool = plan.pool
    for_evaluation = pool.definition.judges[version.judge].role == "evaluation"
    unlisted = for_evaluation and not (visibility.sees_holdout(actor) and plan.request.judges)
    if not visibility.is_held_out(actor, pool, version.judge, split):
        return Withheld(items=unlisted)
    strata = visibility.withheld_strata(actor, pool, [version], split)
    withheld_fields = {fold(field) for stratum in strata for field in stratum}
    unranked = any(
        fold(field) in withheld_fields or not visibility.is_declared(pool, field)
        for field in system_fields(pool, pool.definition.criteria[version.criterion])
    )
    # Two systems may have met only once, and a cross of two strata is no declared stratum.
    scale = pool.definition.criteria[version.criterion].answer_scale
    head_to_head = scale.paired and pool.has_field("system")
    fewest = visibility.SMALLEST_STRATUM
    return Withheld(strata, unlisted, unranked, fewest, head_to_head, plan.by_tag, scale.ordered)


def _notes(withheld: Withheld) -> Iterator[str]:
    if withheld.strata:
        yield visibility.WITHHELD
    if withheld.items:
        yield "An evaluation judge's disagreements go only to a lead who names it."
    if withheld.tags:
        yield (
            "Only a lead sees held-out figures by tag, since tags overlap and the difference of "
            "two could show a single label. Report on the tune split for them."
        )
    if withheld.curve:
        yield (
            "Only a lead sees the plot of held-out ratings, since a judge's numbers choose the "
            "items of each dot. Report on the tune split for it."
        )
    if withheld.ranking:
        yield (
            "Only a lead sees held-out figures by system, unless `system` is a declared stratum "
            "and none of its strata is withheld."
        )
    elif withheld.head_to_head:
        yield "Only a lead sees held-out ratings of the systems head to head."

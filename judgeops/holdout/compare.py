"""Compare two judges, or two versions of one, on a stored set."""

from judgeops.access import Actor
from judgeops.calibration.compare_judges import ComparisonPlan
from judgeops.calibration.report import EVERYTHING, Withheld
from judgeops.calibration.results import JudgeComparison, ReportRequest
from judgeops.holdout import visibility
from judgeops.holdout.coarsening import coarse_comparison
from judgeops.holdout.ledger import look
from judgeops.holdout.views import Breakdown
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace

_ONLY_ON_HOLDOUT = "Compare a development judge with an evaluation judge on the holdout."


def compare_set(
    workspace: Workspace,
    actor: Actor,
    name: str,
    baseline: str | None,
    candidate: str,
    request: ReportRequest = EVERYTHING,
) -> JudgeComparison:
    """On the holdout if both have verdicts there, which enters both in the ledger; else on tune.

    Without a `baseline`, the candidate is compared with its previous version.
    """
    actor.require("developer", "compare judges")
    pool = open_pool(workspace, name)

    def compute() -> JudgeComparison:
        plan = ComparisonPlan(pool, baseline, candidate, request)
        split, judges = plan.split, {version.judge for version in plan.versions}
        if held_out := any(visibility.is_held_out(actor, pool, it, split) for it in judges):
            visibility.require_declared(pool, request.by)
        plan.validate()
        if split != "tune":
            look(workspace, actor, pool, plan.versions, _breakdowns(plan, actor))
        visible = [visibility.sees_judge(actor, pool.definition, judge) for judge in judges]
        withheld = {
            after.id: Withheld(
                visibility.withheld_strata(actor, pool, (before, after), split), not all(visible)
            )
            for before, after in plan.pairs
        }
        comparison = plan.comparison(withheld)
        notes = list(comparison.notes)
        if split != "holdout" and any(visible) and not all(visible):
            notes.insert(0, _ONLY_ON_HOLDOUT)
        elif any(hidden.strata for hidden in withheld.values()):
            notes.append(visibility.WITHHELD)
        results = [coarse_comparison(pool, row) if held_out else row for row in comparison.results]
        return comparison.model_copy(update={"notes": notes, "results": results})

    asked = (baseline, candidate, request.model_dump_json())
    key = ("comparison", pool.set_id, visibility.sees_holdout(actor), *asked)
    return workspace.figures.get(key, pool.stamp, compute)


def _breakdowns(plan: ComparisonPlan, actor: Actor) -> list[Breakdown]:
    if visibility.sees_holdout(actor):
        return []
    breakdowns = [Breakdown.comparison(plan.pool, *pair, plan.split) for pair in plan.pairs]
    if plan.split == "all":
        breakdowns += [Breakdown.both_splits(plan.pool, version) for version in plan.versions]
    return breakdowns

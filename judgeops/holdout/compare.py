"""Compare two judges, or two versions of one, on a stored set."""

from judgeops.access import Actor
from judgeops.calibration.comparison import ComparisonPlan
from judgeops.calibration.report import EVERYTHING
from judgeops.calibration.report_types import JudgeComparison
from judgeops.calibration.requests import ReportRequest
from judgeops.holdout.ledger import record_look
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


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
        plan = ComparisonPlan.of(pool, baseline, candidate, request, actor)
        if plan.split != "tune":
            record_look(workspace, actor, pool, plan.versions)
        return plan.comparison()

    asked = (baseline, candidate, request.model_dump_json())
    key = ("comparison", pool.set_id, actor.has("lead"), *asked)
    return workspace.figures.get(key, pool.stamp, compute)

"""The report on a stored set."""

from judgeops.access import Actor
from judgeops.calibration.report import EVERYTHING, ReportPlan
from judgeops.calibration.report_types import Report
from judgeops.calibration.requests import ReportRequest
from judgeops.holdout.ledger import record_look, wear_notes
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


def report_set(
    workspace: Workspace, actor: Actor, name: str, request: ReportRequest = EVERYTHING
) -> Report:
    """Showing a version's holdout figures enters it in the ledger. The tune split is free."""
    actor.require("developer", "see a report")
    pool = open_pool(workspace, name)

    def compute() -> Report:
        plan = ReportPlan.of(pool, request, actor)
        tried = [version for version, split in plan.shown if split != "tune"]
        record_look(workspace, actor, pool, tried)
        report = plan.report()
        worn = wear_notes(workspace, pool) if tried else []
        return report.model_copy(update={"notes": [*worn, *report.notes]})

    key = ("report", pool.set_id, actor.has("lead"), request.model_dump_json())
    return workspace.figures.get(key, pool.stamp, compute)

"""Keep a copy of a set as stale as its source, until a monitor of its own settles the matter."""

import numpy as np
from sqlmodel import Session

from judgeops.drift.findings import Finding
from judgeops.drift.recalibration.plan import RecalibrationPlan, Scope
from judgeops.drift.triggers.fresh_labels import labelled
from judgeops.drift.watch import Watch
from judgeops.model.pool import Pool
from judgeops.store.drift_state import imported_doubt
from judgeops.store.tables.drift import DoubtRow, IncidentRow
from judgeops.validation import validated


def record_doubt(
    session: Session, watch: Watch, pool: Pool, incident: IncidentRow, summary: str
) -> None:
    plan = RecalibrationPlan.model_validate(incident.plan)
    exported = plan.model_dump(mode="json", exclude={"until", "has_baseline"})
    firsts = pool.items(scope.since for scope in plan.scopes)
    for scope, first in zip(exported["scopes"], firsts, strict=True):
        scope["first_item"] = first.id
    session.add(
        DoubtRow(
            set_id=watch.row.set_id,
            judge=watch.judge,
            monitor=watch.row.id,
            summary=summary,
            findings=incident.findings,
            plan=exported,
        )
    )


def lift_doubt(session: Session, watch: Watch) -> None:
    session.add(DoubtRow(set_id=watch.row.set_id, judge=watch.judge, monitor=watch.row.id))


def inherited(watch: Watch, pool: Pool) -> tuple[RecalibrationPlan, list[Finding]] | None:
    """What another monitor found and left unsettled, in this copy's own positions."""
    with watch.workspace.db.read() as session:
        doubt = imported_doubt(session, watch.row.set_id, watch.judge, watch.row.id)
    if doubt is None:
        return None
    where = "The imported drift incident"
    plan = validated(RecalibrationPlan, {**doubt.plan, "until": pool.size}, where)
    firsts = [str(scope.get("first_item")) for scope in doubt.plan.get("scopes", ())]
    if doubt.since is not None:
        plan.scopes = [
            validated(Scope, {"since": 0, "strata": doubt.plan.get("strata", [])}, where)
        ]
        firsts = [doubt.since]
    positions = pool.positions(firsts)
    for scope, first in zip(plan.scopes, firsts, strict=True):
        scope.since = positions.get(first, 0)
    return plan, [validated(Finding, each, where) for each in doubt.findings]


def set_recent_apart(session: Session, watch: Watch, pool: Pool, since: int) -> None:
    """A monitor that was set up after the change took the changed traffic for its reference."""
    earlier = np.flatnonzero(labelled(pool)[:since]).tolist()
    watch.save(session, reference_items=since, reference_labels=earlier, accepted_from=None)

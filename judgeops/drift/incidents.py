"""Open and end incidents. Each change is saved with its alert, in the caller's transaction."""

from typing import Any

from pydantic import BaseModel
from sqlmodel import Session

from judgeops.calibration.report_types import Stratum
from judgeops.drift.canary import Baseline
from judgeops.drift.findings import JUDGE_KINDS, Finding, Kind, judge_changed, summary_of
from judgeops.drift.results import Outcome, Stage
from judgeops.drift.watch import Watch
from judgeops.errors import quoted
from judgeops.judges.asking import can_call
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool
from judgeops.store.tables.drift import IncidentRow

_NEWS = {
    "fit": "is fit again",
    "unfit": "is unfit after the change",
    "undecided": "is undecided after the change",
}


class Plan(BaseModel):
    """What recalibration has to do, kept so that any process can go on with it.

    `regrade` holds while a changed judge has yet to regrade, under `tag` if nothing else tells
    the new version from the `previous` ones. If what the judge grades has changed, the items
    from `since` to `until` showed it, and fresh labels on them must bear the limits out: in
    `strata`, if the change was confined to those.
    """

    kinds: list[Kind] = []
    regrade: bool = False
    tag: str | None = None
    previous: dict[str, str] = {}
    since: int | None = None
    until: int = 0
    strata: list[Stratum] = []

    @property
    def traffic_changed(self) -> bool:
        return not JUDGE_KINDS.issuperset(self.kinds)


def campaign_of(incident: IncidentRow) -> str:
    return f"drift {incident.opened:%Y-%m-%d} {incident.id[:4]}"


def import_advice(plan: Plan) -> str:
    version = f", with {quoted(plan.tag)} in the `version` column" if plan.tag else ""
    return f"Regrade the labelled items and import the verdicts{version}. judgeops then decides."


def record_findings(
    session: Session,
    watch: Watch,
    pool: Pool,
    baseline: Baseline,
    incident: IncidentRow | None,
    findings: list[Finding],
    since: int | None,
) -> IncidentRow:
    """Open an incident and alert, or add to the open one in silence."""
    before = Plan.model_validate(incident.plan if incident else watch.row.objection_scope or {})
    plan = _planned(before, pool, watch.judge, baseline, findings, since)
    earlier = [Finding.model_validate(each) for each in incident.findings] if incident else []
    values: dict[str, Any] = {
        "stage": "recalibrating",
        "summary": summary_of([*earlier, *findings]),
        "next_step": _first_step(plan, can_call(pool.definition, watch.judge)),
        "findings": [each.to_dict() for each in (*earlier, *findings)],
        "plan": plan.model_dump(),
        "resume": now(),
    }
    if incident:
        session.add(incident.sqlmodel_update(values))
        return incident
    opened = IncidentRow(monitor_id=watch.row.id, **values)
    session.add(opened)
    session.flush()
    watch.alert(
        session,
        "incident.opened",
        opened.id,
        "has changed" if judge_changed(findings) else "needs recalibrating",
        summary=opened.summary,
        next_step=f"{opened.next_step} Until then, `judgeops check` answers stale.",
        incident=opened.id,
        findings=findings,
    )
    return opened


def end_incident(
    session: Session,
    watch: Watch,
    incident: IncidentRow,
    stage: Stage,
    outcome: Outcome,
    next_step: str,
) -> None:
    incident.stage, incident.next_step, incident.outcome = stage, next_step, outcome.to_dict()
    incident.ended, incident.resume, incident.stamp = now(), None, None
    session.add(incident)
    paired = [outcome.comparison.finding] if outcome.comparison else []
    watch.alert(
        session,
        "incident.ended",
        incident.id,
        _NEWS[stage],
        summary=" ".join([outcome.finding, *paired]),
        next_step=next_step,
        incident=incident.id,
        outcome=stage,
        findings=incident.findings,
    )


def _planned(
    plan: Plan,
    pool: Pool,
    judge: str,
    baseline: Baseline,
    findings: list[Finding],
    since: int | None,
) -> Plan:
    kinds = [finding.kind for finding in findings]
    plan = plan.model_copy(update={"kinds": list(dict.fromkeys([*plan.kinds, *kinds]))})
    if since is not None:
        plan.since, plan.until = since, pool.size
        plan.strata = [finding.stratum for finding in findings if finding.kind == "style"]
    if judge_changed(findings):
        current = {name: pool.version(judge, name) for name in pool.definition.criteria}
        known = {name: each for name, each in current.items() if each} | baseline.versions
        evident = "configuration" in kinds or any(
            each and each.id != known[name].id for name, each in current.items()
        )
        plan.regrade = True
        plan.tag = None if evident else f"drift-{now():%Y-%m-%d}-{new_id()[:4]}"
        plan.previous = plan.previous or {name: each.id for name, each in known.items()}
    return plan


def _first_step(plan: Plan, callable_judge: bool) -> str:
    if not plan.regrade:
        return "judgeops opens a campaign for the labels it needs, and decides when they are in."
    if not callable_judge:
        return import_advice(plan)
    return "judgeops regrades the labelled items, and certifies the new version if it is fit."

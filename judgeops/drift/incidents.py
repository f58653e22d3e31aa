"""Incidents, and their plans. Each change is saved with its alert in the caller's transaction.

Monitors are not exported with a set, but unsettled incidents are. So an imported copy also reports
stale, until a monitor of its own settles the incident.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, model_validator
from sqlmodel import Session

from judgeops.alerts.channels import AlertType, alert_id
from judgeops.calibration.results import Stratum
from judgeops.drift.canary import Baseline
from judgeops.drift.findings import JUDGE_KINDS, Finding, Kind, judge_changed, summary_of
from judgeops.drift.selections import current_versions, labelled
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import quoted
from judgeops.gate.error_budget import StoredLooks
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool, in_strata
from judgeops.stats.grouping import Mask
from judgeops.store.drift_state import imported_incident
from judgeops.store.tables.drift import ExportedIncidentRow, IncidentRow
from judgeops.validation import validated

_LABEL_STEP = "judgeops opens a campaign for the labels it needs, and decides when they are in."
_REGRADE_STEP = "judgeops regrades the labelled items, and certifies the new version if it is fit."


class Scope(BaseModel):
    """The items that a change affects: those from `since` on, in `strata` if any are named.

    If `strict`, the error rates may have changed there, so these items' own labels must meet every
    limit. `looks` holds the sequential test's state, and `shown` identifies the tries for which the
    limits were met; see `recalibration.check_scope`.
    """

    since: int
    strata: list[Stratum] = []
    strict: bool = True
    looks: dict[str, StoredLooks] = {}
    shown: str | None = None

    def items(self, pool: Pool) -> Mask:
        return (np.arange(pool.size) >= self.since) & in_strata(pool, self.strata)


class RecalibrationPlan(BaseModel):
    """What an incident's recalibration has to do. It is stored, so any process can continue it.

    `regrade` holds until a changed judge has regraded, under `tag` if nothing else tells the
    new version from the `previous` ones. `retry_unresolved` asks again for the items of a regrade
    that got no readable verdict. Once it `has_baseline`, checks test the new version meanwhile.

    Each change in the traffic has one of the `scopes`, and the items before `until` have been
    tested. `reported` holds the findings' keys.
    """

    kinds: list[Kind] = []
    regrade: bool = False
    tag: str | None = None
    retry_unresolved: bool = False
    has_baseline: bool = False
    previous: dict[str, str] = {}
    scopes: list[Scope] = []
    until: int = 0
    reported: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _read_first_format(cls, stored: Any) -> Any:
        """Format 0001 held a single scope, in `since` and `strata`."""
        if isinstance(stored, dict) and stored.get("since") is not None:
            scope = {"since": stored["since"], "strata": stored.get("strata", [])}
            return stored | {"scopes": [scope]}
        return stored

    @property
    def since(self) -> int | None:
        return min((scope.since for scope in self.scopes), default=None)

    def items_in_scope(self, pool: Pool) -> Mask:
        items = np.zeros(pool.size, dtype=np.bool_)
        for scope in self.scopes:
            items |= scope.items(pool)
        return items

    def add_findings(self, pool: Pool, findings: list[Finding], since: Mapping[Kind, int]) -> None:
        """`since` says where each kind of change in the traffic begins."""
        self.kinds = list(dict.fromkeys([*self.kinds, *(finding.kind for finding in findings)]))
        self.reported += [finding.key for finding in findings if finding.kind not in JUDGE_KINDS]
        for kind, start in since.items():
            scope = Scope(since=start, strict=kind not in ("mix", "new_stratum"))
            if kind in ("style", "new_stratum"):
                scope.strata = [finding.stratum for finding in findings if finding.kind == kind]
            self.scopes.append(scope)
            self.until = pool.size

    def add_regrade(self, pool: Pool, judge: str, baseline: Baseline, reconfigured: bool) -> None:
        current = current_versions(pool, judge)
        old = current | baseline.versions
        new_ids = {version.id for name, version in current.items() if version.id != old[name].id}
        # A version that existed earlier may hold the verdicts of a model that is now gone.
        if (reconfigured or new_ids) and new_ids.isdisjoint(baseline.earlier) and not self.regrade:
            self.tag = None
        else:
            self.tag = f"drift-{now():%Y-%m-%d}-{new_id()[:4]}"
        self.regrade, self.has_baseline = True, False
        self.previous = self.previous or {name: version.id for name, version in old.items()}

    def first_step(self, can_call_judge: bool) -> str:
        if not self.regrade:
            return _LABEL_STEP
        if can_call_judge:
            return _REGRADE_STEP
        tag = f" as a verdicts.csv whose `version` is {quoted(self.tag)}" if self.tag else ""
        return f"Regrade the labelled items and import the verdicts{tag}. judgeops then decides."


def campaign_of(incident: IncidentRow) -> str:
    return f"drift {incident.opened:%Y-%m-%d} {incident.id[:4]}"


def plan_of(monitor: StoredMonitor, incident: IncidentRow | None) -> RecalibrationPlan:
    """The incident's plan. With no incident, what is left of one that ended in an objection."""
    stored = incident.plan if incident else monitor.row.objection_scope
    return RecalibrationPlan.model_validate(stored or {})


def record_findings(
    session: Session,
    monitor: StoredMonitor,
    pool: Pool,
    incident: IncidentRow | None,
    plan: RecalibrationPlan,
    findings: list[Finding],
) -> None:
    """Open an incident, or add to the open one, and alert on the new findings."""
    earlier = [Finding.model_validate(stored) for stored in incident.findings] if incident else []
    values: dict[str, Any] = {
        "stage": "recalibrating",
        "summary": summary_of([*findings, *earlier]),
        "next_step": plan.first_step(pool.definition.can_call(monitor.judge)),
        "findings": [finding.to_dict() for finding in (*earlier, *findings)],
        "plan": plan.model_dump(),
        "resume": now(),
        "attempts": 0,
        "acknowledged": None,
        "acknowledged_by": None,
    }
    row = incident or IncidentRow(monitor_id=monitor.row.id, **values)
    session.add(row.sqlmodel_update(values))
    export_incident(session, monitor, pool, row, row.summary)
    session.flush()
    kind: AlertType = "incident.updated" if incident else "incident.opened"
    monitor.alert(
        session,
        kind,
        "has changed" if judge_changed(findings) else "needs recalibrating",
        summary_of(findings),
        f"{row.next_step} Until then, `judgeops check` answers stale.",
        id=alert_id(kind, f"{row.id} {len(earlier)}" if incident else row.id),
        incident=row.id,
        findings=[finding.to_dict() for finding in findings],
    )


def export_incident(
    session: Session, monitor: StoredMonitor, pool: Pool, incident: IncidentRow, summary: str
) -> None:
    """Add it to the history that exports carry. A copy numbers its items afresh, so each scope
    also names its first item."""
    plan = plan_of(monitor, incident)
    exported = plan.model_dump(mode="json", exclude={"until", "has_baseline"})
    first_items = pool.items(scope.since for scope in plan.scopes)
    for scope, item in zip(exported["scopes"], first_items, strict=True):
        scope["first_item"] = item.id
    save_for_export(session, monitor, summary=summary, findings=incident.findings, plan=exported)


def save_for_export(session: Session, monitor: StoredMonitor, **incident: Any) -> None:
    """With no `incident`, this records that the judge has no unsettled one."""
    row = monitor.row
    session.add(ExportedIncidentRow(set_id=row.set_id, judge=row.judge, monitor=row.id, **incident))


def reopen_imported_incident(monitor: StoredMonitor, pool: Pool) -> None:
    """Open the incident that another monitor left unsettled, if the set came with one."""
    if monitor.open_incident():
        return
    with monitor.workspace.db.read() as session:
        imported = imported_incident(session, monitor.row.set_id, monitor.judge, monitor.row.id)
    if imported is None:
        return
    origin = "The imported drift incident"
    plan = validated(RecalibrationPlan, {**imported.plan, "until": pool.size}, origin)
    first_ids = [str(scope.get("first_item")) for scope in imported.plan.get("scopes", ())]
    if imported.since is not None:  # format 0001 had one scope
        strata = imported.plan.get("strata", [])
        plan.scopes = [validated(Scope, {"since": 0, "strata": strata}, origin)]
        first_ids = [imported.since]
    positions = pool.positions(first_ids)
    for scope, item_id in zip(plan.scopes, first_ids, strict=True):
        scope.since = positions.get(item_id, 0)
    findings = [validated(Finding, stored, origin) for stored in imported.findings]
    with monitor.workspace.db.write() as session:
        if since := plan.since:  # this monitor came later, so its reference included the change
            labels = np.flatnonzero(labelled(pool)[:since]).tolist()
            monitor.save(session, reference_items=since, accepted_from=None)
            monitor.save(session, reference_labels=labels)
        record_findings(session, monitor, pool, None, plan, findings)

"""Keep drift monitors on the same items when others are undone or retired."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sqlalchemy import delete, update
from sqlmodel import Session, col, select

from judgeops.drift.canary import Baseline
from judgeops.drift.incidents import RecalibrationPlan
from judgeops.stats.grouping import Mask
from judgeops.store.tables.base import table
from judgeops.store.tables.drift import BaselineRow, CheckRow, DeliveryRow, IncidentRow, MonitorRow
from judgeops.store.undoing.renumbering import Cut


def monitors_of(session: Session, set_id: int) -> list[MonitorRow]:
    query = select(MonitorRow).filter_by(set_id=set_id).order_by(MonitorRow.judge)
    return list(session.exec(query))


def loses_reference(monitor: MonitorRow, remaining: Mask) -> bool:
    """Whether none of the items remain that it compares new traffic with."""
    return not remaining[: monitor.reference_items].any()


def rests_on(session: Session, monitor: MonitorRow, cut: Cut, versions: Collection[str]) -> bool:
    """Whether its baseline is of one of these versions, or its whole canary is in the `cut`."""
    query = select(BaselineRow).filter_by(monitor_id=monitor.id)
    row = session.exec(query.order_by(col(BaselineRow.time).desc())).first()
    if row is None:
        return False
    baseline = Baseline.model_validate(row.baseline)
    return any(version.id in versions for version in baseline.versions.values()) or all(
        cut.holds(question.position) for question in baseline.questions
    )


def delete_monitor(session: Session, monitor: MonitorRow) -> None:
    for rows in (DeliveryRow, CheckRow, IncidentRow, BaselineRow):
        session.connection().execute(delete(table(rows)).filter_by(monitor_id=monitor.id))
    session.connection().execute(delete(table(MonitorRow)).filter_by(id=monitor.id))


def renumber_monitor(session: Session, monitor: MonitorRow, cut: Cut, labelled: Mask) -> None:
    """`labelled` marks the items that keep a label, by their old positions."""
    kept = np.array([at for at in monitor.reference_labels if labelled[at]], dtype=np.int32)
    monitor.reference_labels = cut.positions(kept).tolist()
    if not cut.size:
        return
    monitor.reference_items = cut.count(monitor.reference_items) or cut.count(len(labelled))
    if monitor.accepted_from is not None:
        start = cut.count(monitor.accepted_from)
        monitor.accepted_from = start if start < monitor.reference_items else None
    if monitor.objection_scope:
        monitor.objection_scope = _renumbered_plan(monitor.objection_scope, cut)
    for incident in session.exec(select(IncidentRow).filter_by(monitor_id=monitor.id)):
        incident.plan = _renumbered_plan(incident.plan, cut)
    for row in session.exec(select(BaselineRow).filter_by(monitor_id=monitor.id)):
        row.baseline = _renumbered_baseline(row.baseline, cut)
    checks = table(CheckRow)
    items, of_monitor = checks.c["items"], update(checks).filter_by(monitor_id=monitor.id)
    session.connection().execute(of_monitor.where(cut.holds(items)).values(items=cut.start))
    session.connection().execute(of_monitor.where(items >= cut.stop).values(items=items - cut.size))


def _renumbered_plan(stored: dict[str, Any], cut: Cut) -> dict[str, Any]:
    plan = RecalibrationPlan.model_validate(stored)
    plan.until = cut.count(plan.until)
    for scope in plan.scopes:
        scope.since = cut.count(scope.since)
    return plan.model_dump(mode="json")


def _renumbered_baseline(stored: dict[str, Any], cut: Cut) -> dict[str, Any]:
    baseline = Baseline.model_validate(stored)
    kept = [at for at, it in enumerate(baseline.questions) if not cut.holds(it.position)]
    asked = (baseline.questions[at] for at in kept)
    baseline.questions = [it._replace(position=cut.count(it.position)) for it in asked]
    if baseline.answers is not None:
        baseline.answers = [baseline.answers[at] for at in kept]
    if baseline.numbers is not None:
        baseline.numbers = [baseline.numbers[at] for at in kept]
    return baseline.model_dump(mode="json")

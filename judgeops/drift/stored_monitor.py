"""A monitor in the database: its row, its lock, and reading and writing its records."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from sqlalchemy import update
from sqlmodel import Session, col, select

from judgeops.accounts.address import segment
from judgeops.alerts.events import Alert, AlertType, alert_id
from judgeops.alerts.outbox import save_alert
from judgeops.calibration.subjects import default_split
from judgeops.calibration.wording import command
from judgeops.drift.canary import Baseline
from judgeops.drift.options import MonitorOptions
from judgeops.drift.selections import current_versions
from judgeops.errors import NotFoundError, quoted
from judgeops.gate.error_budget import Levels
from judgeops.holdout import ledger
from judgeops.holdout.visibility import MONITOR
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.drift_state import MONITORS
from judgeops.store.sets import get_set
from judgeops.store.tables.drift import BaselineRow, IncidentRow, MonitorRow
from judgeops.workspace import Workspace

MONITOR_LOCK = "drift-check"


@dataclass(frozen=True)
class StoredMonitor:
    """`row` is a snapshot. Checks and recalibrations hold the lock, so they never overlap."""

    workspace: Workspace
    set_name: str
    row: MonitorRow

    @classmethod
    def find(cls, workspace: Workspace, name: str, judge: str | None) -> Self | None:
        stored = stored_set(workspace, name)
        judge = stored.definition.judge_name(judge)
        query = select(MonitorRow).where(MonitorRow.set_id == stored.id, MonitorRow.judge == judge)
        with workspace.db.read() as session:
            row = session.exec(query).first()
        return cls(workspace, name, row) if row else None

    @classmethod
    def named(cls, workspace: Workspace, name: str, judge: str | None) -> Self:
        if monitor := cls.find(workspace, name, judge):
            return monitor
        judge = stored_set(workspace, name).definition.judge_name(judge)
        raise NotFoundError(
            f"The judge {quoted(judge)} has no drift monitor, so there is no baseline to compare "
            f"with. Take one first with {command('drift baseline', name, judge=judge)}."
        )

    @classmethod
    def by_id(cls, workspace: Workspace, monitor_id: str) -> Self:
        with workspace.db.read() as session:
            row = session.get_one(MonitorRow, monitor_id)
            return cls(workspace, get_set(session, row.set_id).name, row)

    @property
    def judge(self) -> str:
        return self.row.judge

    @property
    def earlier_replies(self) -> Sequence[str]:
        return self.row.reply_ids or ()

    @cached_property
    def options(self) -> MonitorOptions:
        return MonitorOptions.model_validate(self.row.options)

    def reloaded(self) -> Self:
        return self.by_id(self.workspace, self.row.id)

    @contextmanager
    def locked(self) -> Iterator[Self]:
        doing = f"checking {self.judge!r} on the set {self.set_name!r}"
        with self.workspace.db.exclusive(MONITOR_LOCK, self.row.id, doing=doing):
            yield self.reloaded()

    def pool(self) -> Pool:
        return open_pool(self.workspace, self.set_name)

    def look(self, pool: Pool) -> dict[str, Levels]:
        """Record a look at the holdout. Call before its figures go where developers can read."""
        versions = current_versions(pool, self.judge).values()
        held_out = [version for version in versions if default_split(pool, version) == "holdout"]
        return ledger.look(self.workspace, MONITOR, pool, held_out)

    def baseline(self) -> Baseline:
        query = select(BaselineRow).where(BaselineRow.monitor_id == self.row.id)
        with self.workspace.db.read() as session:
            row = session.exec(query.order_by(col(BaselineRow.time).desc()).limit(1)).one()
        return Baseline.model_validate(row.baseline)

    def open_incident(self) -> IncidentRow | None:
        query = select(IncidentRow).where(IncidentRow.monitor_id == self.row.id)
        with self.workspace.db.read() as session:
            return session.exec(query.where(col(IncidentRow.ended).is_(None))).first()

    def save(self, session: Session, **values: object) -> None:
        """Change only these columns, since a lead may pause or edit the monitor meanwhile."""
        statement = update(MONITORS).where(MONITORS.c.id == self.row.id)
        session.connection().execute(statement.values(values))

    def save_now(self, **values: object) -> None:
        with self.workspace.db.write() as session:
            self.save(session, **values)

    def save_baseline(self, session: Session, baseline: Baseline) -> None:
        session.add(BaselineRow(monitor_id=self.row.id, baseline=baseline.model_dump(mode="json")))

    def save_replies(self, session: Session, reply_ids: Sequence[str]) -> None:
        """Remember the replies of about the last ten checks."""
        latest = [*self.earlier_replies, *reply_ids][-10 * self.options.canary :]
        self.save(session, reply_ids=latest)

    def alert(
        self, session: Session, kind: AlertType, subject: str, title: str, **fields: Any
    ) -> None:
        """Put an alert in the outbox. `subject` decides its id; `title` follows "JUDGE on SET"."""
        alert = Alert(
            id=alert_id(kind, subject),
            type=kind,
            title=f"judgeops: {self.judge} on {self.set_name} {title}",
            path=f"/sets/{segment(self.set_name)}/drift/{segment(self.judge)}",
            set=self.set_name,
            judge=self.judge,
            **fields,
        )
        save_alert(session, self.workspace.settings, self.row, alert)

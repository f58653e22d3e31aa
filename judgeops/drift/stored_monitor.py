"""A monitor in the database: its row, its lock, its records, and the failures of its work."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Self, TypeVar

from sqlalchemy import update
from sqlmodel import Session, col, select

from judgeops.accounts.address import segment
from judgeops.alerts.channels import Alert, AlertType
from judgeops.alerts.outbox import save_alert
from judgeops.calibration.subjects import default_split
from judgeops.calibration.wording import command
from judgeops.drift.canary import Baseline, choose_questions, new_baseline
from judgeops.drift.options import MonitorOptions
from judgeops.drift.selections import current_versions
from judgeops.errors import JudgeopsError, NotFoundError, quoted
from judgeops.gate.error_budget import ErrorBudget
from judgeops.holdout import ledger
from judgeops.holdout.visibility import MONITOR
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.drift_state import MONITORS
from judgeops.store.sets import get_set
from judgeops.store.tables.drift import BaselineRow, CheckRow, IncidentRow, MonitorRow
from judgeops.workspace import Workspace

MONITOR_LOCK = "drift-check"
_Row = TypeVar("_Row", BaselineRow, CheckRow)
MAX_ATTEMPTS = 3
"""Calls cost money, so work that fails this many times in a row waits for the schedule."""
RETRY_AFTER = timedelta(minutes=15)


@dataclass
class Failures:
    """`sentences` name the parts that failed, and anyone may read them. `cause` is the first
    error. It may quote an item, so only a lead sees it and it is never stored."""

    sentences: list[str] = field(default_factory=list)
    cause: str | None = None

    @property
    def summary(self) -> str | None:
        return " ".join(self.sentences) or None

    @contextmanager
    def caught(self, part: str) -> Iterator[None]:
        """Record any error in the block as a failure of `part`, and go on after the block."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, JudgeopsError)
            if not expected:
                logging.getLogger(__name__).exception("%s failed.", part)
            if f"{part} failed." not in self.sentences:
                self.sentences.append(f"{part} failed.")
            self.cause = self.cause or (str(error) if expected else repr(error))


@dataclass
class StoredMonitor:
    """`row` is a snapshot until `reload`. Checks and recalibrations hold the monitor's lock."""

    workspace: Workspace
    set_name: str
    row: MonitorRow

    @classmethod
    def named(cls, workspace: Workspace, name: str, judge: str | None) -> Self:
        stored = stored_set(workspace, name)
        judge = stored.definition.judge_name(judge)
        query = select(MonitorRow).filter_by(set_id=stored.id, judge=judge)
        with workspace.db.read() as session:
            if row := session.exec(query).first():
                return cls(workspace, name, row)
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

    @property
    def options(self) -> MonitorOptions:
        return MonitorOptions.model_validate(self.row.options)

    def reload(self) -> None:
        with self.workspace.db.read() as session:
            self.row = session.get_one(MonitorRow, self.row.id)

    @contextmanager
    def locked(self) -> Iterator[Self]:
        doing = f"checking {self.judge!r} on the set {self.set_name!r}"
        with self.workspace.db.exclusive(MONITOR_LOCK, self.row.id, doing=doing):
            self.reload()
            yield self

    def pool(self) -> Pool:
        return open_pool(self.workspace, self.set_name)

    def look(self, pool: Pool) -> dict[str, ErrorBudget]:
        """Record a look at the holdout. Call before its figures go where developers can read."""
        versions = current_versions(pool, self.judge).values()
        held_out = [version for version in versions if default_split(pool, version) == "holdout"]
        return ledger.look(self.workspace, MONITOR, pool, held_out)

    def latest(self, table: type[_Row]) -> _Row | None:
        query = select(table).filter_by(monitor_id=self.row.id).order_by(col(table.time).desc())
        with self.workspace.db.read() as session:
            return session.exec(query.limit(1)).first()

    def baseline(self) -> Baseline:
        """Without erased items. If no other is left, it has new questions and no answers."""
        row, pool = self.latest(BaselineRow), self.pool()
        baseline = Baseline.model_validate(row.baseline if row else None)
        if not len(pool.erased_positions) or (baseline := baseline.without(pool.erased)).questions:
            return baseline
        questions = choose_questions(pool, self.judge, self.options.canary)
        return baseline.model_copy(
            update={"questions": questions, "answers": None, "numbers": None}
        )

    def choose_baseline(self, pool: Pool) -> Baseline:
        """A new canary, without answers."""
        questions = choose_questions(pool, self.judge, self.options.canary)
        return new_baseline(pool, self.judge, questions)

    def open_incident(self) -> IncidentRow | None:
        query = select(IncidentRow).filter_by(monitor_id=self.row.id, ended=None)
        with self.workspace.db.read() as session:
            return session.exec(query).first()

    def save(self, session: Session, **values: object) -> None:
        """Change only these columns, since a lead may pause or edit the monitor meanwhile."""
        session.connection().execute(update(MONITORS).filter_by(id=self.row.id).values(values))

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
        self, session: Session, kind: AlertType, title: str, summary: str, step: str, **fields: Any
    ) -> None:
        """Put an alert in the outbox. `title` follows "JUDGE on SET", and `step` is what to do."""
        alert = Alert(
            type=kind,
            title=f"judgeops: {self.judge} on {self.set_name} {title}",
            summary=summary,
            next_step=step,
            path=f"/sets/{segment(self.set_name)}/drift/{segment(self.judge)}",
            set=self.set_name,
            judge=self.judge,
            **fields,
        )
        save_alert(session, self.workspace.settings, self.row, alert)

"""The outbox: an alert is saved in the transaction of the change that it reports, and sent later.

A delivery is marked only after it was sent. So a crash can repeat an alert, under the same id, but
cannot lose one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.alerts.channels import channels, require_channels, send
from judgeops.alerts.events import Alert, alert_id
from judgeops.errors import InputError
from judgeops.model.identity import new_id, now
from judgeops.results import Result
from judgeops.settings import Settings
from judgeops.store.tables.drift import DeliveryRow, MonitorRow
from judgeops.workspace import Workspace

CHANNEL_LOCK = "alerts"

_ALL_CHANNELS = ""
"""A placeholder, saved while `config.toml` cannot be read and replaced once it can."""
_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=2), timedelta(minutes=15)


class Delivery(Result):
    """`problem` is that of the last attempt. With neither `delivered` nor `next_attempt`, it has
    failed for good."""

    alert_id: str
    type: str
    channel: str
    time: datetime
    attempts: int
    delivered: datetime | None
    next_attempt: datetime | None = None
    problem: str | None

    @classmethod
    def of(cls, row: DeliveryRow) -> Self:
        return cls(**row.model_dump(include=set(cls.model_fields)), type=row.alert["type"])


class SentAlerts(Result):
    deliveries: list[Delivery]


def save_alert(session: Session, settings: Settings, monitor: MonitorRow, alert: Alert) -> None:
    names = monitor.options["alerts"]
    if names is None:
        names = _configured_channels(settings)
    session.add_all(
        DeliveryRow(
            alert_id=alert.id,
            channel=name,
            monitor_id=monitor.id,
            incident_id=alert.incident,
            alert=alert.to_dict(),
            next_attempt=now(),
        )
        for name in names
    )


def due_channels(session: Session) -> list[str]:
    return sorted({row.channel for row in _sendable(session) if _is_due(row)})


def deliver_due(workspace: Workspace, channel: str) -> None:
    """For a worker that holds the channel's lock."""
    _deliver(workspace, channel, None)


def deliver_now(workspace: Workspace, monitor_id: str) -> None:
    """Try each of a monitor's pending deliveries, without waiting for its next attempt."""
    tried: set[str] = set()
    while True:
        with workspace.db.read() as session:
            pending = {row.channel for row in _sendable(session, monitor_id=monitor_id)} - tried
        if not pending:
            return
        channel = min(pending)  # _ALL_CHANNELS comes first, and adds deliveries to the others
        tried.add(channel)
        with workspace.db.exclusive(CHANNEL_LOCK, channel, doing=f"sending alerts to {channel!r}"):
            _deliver(workspace, channel, monitor_id)


def send_test_alert(
    workspace: Workspace, actor: Actor, names: Sequence[str] | None = None
) -> SentAlerts:
    """Make one attempt on each named channel, or on all. Nothing is stored or retried."""
    actor.require("lead", "send a test alert")
    names = require_channels(workspace.settings, tuple(names) if names else None)
    if not names:
        raise InputError(
            "No alert is configured. Add an [alerts.NAME] table, with `webhook` or `apprise`, "
            "to config.toml in JUDGEOPS_HOME."
        )
    alert = Alert(
        id=alert_id("test", new_id()),
        type="test",
        title="judgeops: test alert",
        summary="This is a test. No judge has changed.",
        next_step="There is nothing to do. Drift alerts will arrive the same way.",
        path="/",
    )
    failures = {name: send(workspace.settings, name, alert) for name in names}
    return SentAlerts(
        deliveries=[
            Delivery(
                alert_id=alert.id,
                type=alert.type,
                channel=name,
                time=alert.time,
                attempts=1,
                delivered=None if failure else now(),
                problem=failure.problem if failure else None,
            )
            for name, failure in failures.items()
        ]
    )


def _configured_channels(settings: Settings) -> list[str]:
    try:
        return list(channels(settings))
    except InputError:
        return [_ALL_CHANNELS]


def _is_due(row: DeliveryRow) -> bool:
    return row.next_attempt is not None and row.next_attempt <= now()


def _sendable(session: Session, **columns: str) -> list[DeliveryRow]:
    """Each incident's oldest pending delivery on each channel, so that alerts arrive in order."""
    query = select(DeliveryRow).filter_by(**columns).order_by(col(DeliveryRow.time))
    oldest: dict[tuple[str, str], DeliveryRow] = {}
    for row in session.exec(query.where(col(DeliveryRow.next_attempt).is_not(None))):
        oldest.setdefault((row.channel, row.incident_id or row.alert_id), row)
    return list(oldest.values())


def _deliver(workspace: Workspace, channel: str, monitor_id: str | None) -> None:
    """Make one attempt at each of the monitor's deliveries, or with no monitor at each due one."""
    tried: set[str] = set()
    while True:
        with workspace.db.read() as session:
            rows = [row for row in _sendable(session, channel=channel) if row.alert_id not in tried]
        if monitor_id:
            rows = [row for row in rows if row.monitor_id == monitor_id]
        else:
            rows = [row for row in rows if _is_due(row)]
        if not rows:
            return
        tried.add(rows[0].alert_id)
        _attempt(workspace, rows[0])


def _attempt(workspace: Workspace, row: DeliveryRow) -> None:
    if row.channel == _ALL_CHANNELS:
        names = _configured_channels(workspace.settings)
        if names != [_ALL_CHANNELS]:
            values = row.model_dump(exclude={"channel"})
            with workspace.db.write() as session:
                session.add_all(DeliveryRow(**values, channel=name) for name in names)
                session.delete(row)
            return
    failure = send(workspace.settings, row.channel, Alert.model_validate(row.alert))
    wait = min(_FIRST_WAIT * 2 ** min(row.attempts, 20), _LONGEST_WAIT)
    row.attempts += 1
    row.problem = failure.problem if failure else None
    row.delivered = None if failure else now()
    row.next_attempt = now() + wait if failure and not failure.final else None
    with workspace.db.write() as session:
        session.add(row)

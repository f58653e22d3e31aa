"""The outbox: an alert is saved in the transaction of the change that it reports, and sent later.

A delivery is marked only after it was sent. So a crash can repeat an alert, under the same id, but
cannot lose one.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.alerts.channels import Alert, channels, require_channels, send
from judgeops.errors import InputError
from judgeops.model.identity import now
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
    session.add_all(_rows(alert, names, monitor.id))


def due_channels(session: Session) -> list[str]:
    return sorted({row.channel for row in _sendable(session)})


def deliver(workspace: Workspace, channel: str, monitor_id: str | None = None) -> None:
    """Make one attempt at each due delivery, or at each of one monitor's, whether due or not.
    Call with the channel's lock."""
    tried: set[str] = set()
    while True:
        with workspace.db.read() as session:
            rows = _sendable(session, channel=channel, monitor_id=monitor_id)
        row = next((row for row in rows if row.alert_id not in tried), None)
        if row is None:
            return
        tried.add(row.alert_id)
        _attempt(workspace, row)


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
            deliver(workspace, channel, monitor_id)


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
        type="test",
        title="judgeops: test alert",
        summary="This is a test. No judge has changed.",
        next_step="There is nothing to do. Drift alerts will arrive the same way.",
        path="/",
    )
    rows = _rows(alert, names, monitor_id="")
    for row in rows:
        _send(workspace.settings, row)
        row.next_attempt = None
    return SentAlerts(deliveries=[Delivery.of(row) for row in rows])


def _rows(alert: Alert, names: Sequence[str], monitor_id: str) -> list[DeliveryRow]:
    return [
        DeliveryRow(
            alert_id=alert.id,
            channel=name,
            monitor_id=monitor_id,
            incident_id=alert.incident,
            alert=alert.to_dict(),
            next_attempt=now(),
        )
        for name in names
    ]


def _configured_channels(settings: Settings) -> list[str]:
    try:
        return list(channels(settings))
    except InputError:
        return [_ALL_CHANNELS]


def _sendable(
    session: Session, channel: str | None = None, monitor_id: str | None = None
) -> list[DeliveryRow]:
    """Each incident's oldest pending delivery on each channel, so that alerts arrive in order.
    These are all of one monitor's, or with no monitor only those that are due."""
    query = select(DeliveryRow).where(col(DeliveryRow.next_attempt).is_not(None))
    if channel is not None:
        query = query.filter_by(channel=channel)
    oldest: dict[tuple[str, str], DeliveryRow] = {}
    for row in session.exec(query.order_by(col(DeliveryRow.time))):
        oldest.setdefault((row.channel, row.incident_id or row.alert_id), row)
    if monitor_id:
        return [row for row in oldest.values() if row.monitor_id == monitor_id]
    return [row for row in oldest.values() if row.next_attempt and row.next_attempt <= now()]


def _attempt(workspace: Workspace, row: DeliveryRow) -> None:
    if row.channel == _ALL_CHANNELS:
        names = _configured_channels(workspace.settings)
        if names != [_ALL_CHANNELS]:
            values = row.model_dump(exclude={"channel"})
            with workspace.db.write() as session:
                session.add_all(DeliveryRow(**values, channel=name) for name in names)
                session.delete(row)
            return
    _send(workspace.settings, row)
    with workspace.db.write() as session:
        session.add(row)


def _send(settings: Settings, row: DeliveryRow) -> None:
    """Make one attempt, and note its outcome and the time of any retry in the row."""
    failure = send(settings, row.channel, Alert.model_validate(row.alert))
    wait = min(_FIRST_WAIT * 2 ** min(row.attempts, 20), _LONGEST_WAIT)
    row.attempts += 1
    row.problem = failure.problem if failure else None
    row.delivered = None if failure else now()
    row.next_attempt = now() + wait if failure and not failure.final else None

"""The outbox. A delivery is marked only after it was sent, so a crash can repeat one, under the
same id, and cannot lose one."""

from collections.abc import Sequence
from datetime import datetime, timedelta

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

EVERY_CHANNEL = ""
"""Stands for all configured alerts while `config.toml` cannot be read."""

_FIRST_WAIT, _LONGEST_WAIT = timedelta(seconds=2), timedelta(minutes=15)
_PENDING = select(DeliveryRow).where(col(DeliveryRow.next_attempt).is_not(None))


class Delivery(Result):
    """`problem` is that of the last attempt. One with neither time will not be tried again."""

    alert_id: str
    type: str
    channel: str
    time: datetime
    attempts: int
    delivered: datetime | None
    next_attempt: datetime | None = None
    problem: str | None

    @classmethod
    def of(cls, row: DeliveryRow) -> "Delivery":
        own = set(cls.model_fields) - {"type"}
        return cls(**{name: getattr(row, name) for name in own}, type=row.alert["type"])


class SentAlerts(Result):
    deliveries: list[Delivery]


def save_alert(session: Session, settings: Settings, monitor: MonitorRow, alert: Alert) -> None:
    names = monitor.options["alerts"]
    for name in _configured(settings) if names is None else names:
        session.add(
            DeliveryRow(
                alert_id=alert.id,
                channel=name,
                monitor_id=monitor.id,
                incident_id=alert.incident,
                alert=alert.to_dict(),
                next_attempt=now(),
            )
        )


def due_channels(session: Session) -> set[str]:
    return {row.channel for row in _first_in_line(session.exec(_PENDING).all()) if _is_due(row)}


def deliver_due(workspace: Workspace, channel: str) -> None:
    _deliver(workspace, channel, None)


def deliver_now(workspace: Workspace, monitor_id: str) -> None:
    """Try each of a monitor's pending deliveries, without waiting for its next attempt."""
    _deliver(workspace, EVERY_CHANNEL, monitor_id)
    with workspace.db.read() as session:
        rows = session.exec(_PENDING.where(DeliveryRow.monitor_id == monitor_id)).all()
    for channel in sorted({row.channel for row in rows} - {EVERY_CHANNEL}):
        _deliver(workspace, channel, monitor_id)


def send_test_alert(
    workspace: Workspace, actor: Actor, names: Sequence[str] | None = None
) -> SentAlerts:
    """One attempt on each named alert, or on all. Nothing is stored or retried."""
    actor.require("lead", "send a test alert")
    chosen = require_channels(workspace.settings, tuple(names) if names else None)
    if not chosen:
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
    failures = {name: send(workspace.settings, name, alert) for name in chosen}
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


def _configured(settings: Settings) -> list[str]:
    try:
        return list(channels(settings))
    except InputError:
        return [EVERY_CHANNEL]


def _is_due(row: DeliveryRow) -> bool:
    return row.next_attempt is not None and row.next_attempt <= now()


def _first_in_line(pending: Sequence[DeliveryRow]) -> list[DeliveryRow]:
    """An incident's end never overtakes its opening on a channel."""
    first: dict[tuple[str, str], DeliveryRow] = {}
    for row in sorted(pending, key=lambda row: row.time):
        first.setdefault((row.channel, row.incident_id or row.alert_id), row)
    return list(first.values())


def _deliver(workspace: Workspace, channel: str, monitor_id: str | None) -> None:
    tried: set[str] = set()

    def wanted(row: DeliveryRow) -> bool:
        ready = row.monitor_id == monitor_id if monitor_id else _is_due(row)
        return ready and row.alert_id not in tried

    with workspace.db.exclusive("alerts", channel, doing=f"sending alerts to {channel!r}"):
        while True:
            with workspace.db.read() as session:
                pending = session.exec(_PENDING.where(DeliveryRow.channel == channel)).all()
            if (row := next(filter(wanted, _first_in_line(pending)), None)) is None:
                return
            tried.add(row.alert_id)
            _attempt(workspace, row)


def _attempt(workspace: Workspace, row: DeliveryRow) -> None:
    if row.channel == EVERY_CHANNEL and (names := _configured(workspace.settings)) != [row.channel]:
        with workspace.db.write() as session:
            session.add_all(
                DeliveryRow(**row.model_dump(exclude={"channel"}), channel=name) for name in names
            )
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

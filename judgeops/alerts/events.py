"""What an alert says."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from judgeops.model.identity import digest, now
from judgeops.results import Result, optional

AlertType = Literal[
    "incident.opened",
    "incident.updated",
    "incident.ended",
    "monitor.outage",
    "monitor.failed",
    "certificate.expiring",
    "test",
]


class Alert(Result):
    """`id` stays the same on every retry and channel. `path` leads to the judge's timeline."""

    id: str
    type: AlertType
    time: datetime = Field(default_factory=now)
    title: str
    summary: str
    next_step: str
    path: str
    set: str | None = optional()
    judge: str | None = optional()
    incident: str | None = optional()
    outcome: str | None = optional()
    findings: Sequence[dict[str, Any]] = ()


def alert_id(kind: AlertType, subject: str) -> str:
    return f"msg_{digest(kind, subject)}"

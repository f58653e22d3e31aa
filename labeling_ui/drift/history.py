"""A timeline as its page shows it: one list of events, and a bar for each canary result."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from judgeops.drift.timeline import Timeline

BARS, HEIGHT = 60, 100


@dataclass(frozen=True)
class Event:
    """`records` has several, newest first, where a run of alike checks is shown as one event."""

    kind: str
    time: datetime
    records: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class Bar:
    """Heights are out of HEIGHT."""

    tone: str
    changed: float
    expected: float
    title: str


def events(timeline: Timeline) -> list[Event]:
    """Newest first."""
    found = [
        *(Event("version", each.time, [each]) for each in timeline.versions),
        *(Event("check", each.time, [each]) for each in timeline.checks),
        *(Event("opened", each.opened, [each]) for each in timeline.incidents),
        *(Event("ended", each.ended, [each]) for each in timeline.incidents if each.ended),
    ]
    merged: list[Event] = []
    for event in sorted(found, key=lambda each: each.time, reverse=True):
        if merged and _alike(merged[-1], event):
            merged[-1].records.extend(event.records)
        else:
            merged.append(event)
    return merged


def bars(timeline: Timeline) -> tuple[list[Bar], int]:
    """Oldest first, with the count at the top of the scale."""
    graded = [(each, each.canary) for each in timeline.checks if each.canary][:BARS][::-1]
    top = max([10, *(max(canary.changed, round(canary.expected)) for _, canary in graded)])
    return [
        Bar(
            "bad" if canary.p <= canary.level else "warn" if canary.outage else "info",
            max(round(HEIGHT * canary.changed / top, 1), 2),
            min(round(HEIGHT * canary.expected / top, 1), HEIGHT),
            f"{check.time:%Y-%m-%d %H:%M} UTC: {canary.changed} of {canary.answered} changed",
        )
        for check, canary in graded
    ], top


def _alike(later: Event, earlier: Event) -> bool:
    if not later.kind == earlier.kind == "check":
        return False
    first, second = later.records[0], earlier.records[0]
    return first.status == second.status and not (first.findings or second.findings)

"""A timeline as its page shows it: one list of events, and a bar for each canary result."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from judgeops.drift.results import Timeline
from judgeops.render.outline import Tone, as_text

_MOST_BARS = 60
_LOWEST_BAR = 2


@dataclass(frozen=True)
class Event:
    """Consecutive checks with the same result are one event, with their `records` newest first."""

    kind: Literal["version", "check", "opened", "ended"]
    time: datetime
    status: str
    records: list[Any]


@dataclass(frozen=True)
class Bar:
    """Heights are percentages of the chart's."""

    tone: Tone
    changed: float
    expected: float
    title: str


def events(timeline: Timeline) -> list[Event]:
    """Newest first."""
    single = [Event("version", version.time, "", [version]) for version in timeline.versions]
    single += [Event("check", check.time, check.status, [check]) for check in timeline.checks]
    incidents = timeline.incidents
    single += [Event("opened", incident.opened, "drifted", [incident]) for incident in incidents]
    for incident in incidents:
        if incident.ended:
            single.append(Event("ended", incident.ended, incident.stage, [incident]))
    merged: list[Event] = []
    for event in sorted(single, key=lambda event: event.time, reverse=True):
        if merged and _same_result(merged[-1], event):
            merged[-1].records.extend(event.records)
        else:
            merged.append(event)
    return merged


def bars(timeline: Timeline) -> tuple[list[Bar], int]:
    """Oldest first, with the count at the top of the scale."""
    graded = [(check, check.canary) for check in timeline.checks if check.canary][:_MOST_BARS]
    top = max([10, *(max(canary.changed, round(canary.expected)) for _, canary in graded)])
    chart = []
    for check, canary in reversed(graded):
        tone: Tone = "warn" if canary.outage else "info"
        bar = Bar(
            tone="bad" if canary.p <= canary.level else tone,
            changed=max(round(100 * canary.changed / top, 1), _LOWEST_BAR),
            expected=min(round(100 * canary.expected / top, 1), 100),
            title=f"{as_text(check.time)}: {canary.changed} of {canary.answered} changed",
        )
        chart.append(bar)
    return chart, top


def _same_result(later: Event, earlier: Event) -> bool:
    if not later.kind == earlier.kind == "check" or later.status != earlier.status:
        return False
    return not (later.records[0].findings or earlier.records[0].findings)

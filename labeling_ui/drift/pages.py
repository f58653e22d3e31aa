"""A set's monitors, and each judge's timeline with the forms that set its monitor up."""

from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

from flask import render_template, request, url_for
from werkzeug import Response

from judgeops.alerts.channels import channels
from judgeops.alerts.outbox import send_test_alert
from judgeops.drift import monitors
from judgeops.drift.options import MonitorOptions
from judgeops.drift.results import Timeline
from judgeops.errors import InputError
from judgeops.operations.drift import PauseRequest
from judgeops.pulling.sources import all_sources
from judgeops.render.drift import monitors_outline
from judgeops.render.outline import Tone, as_text
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("drift", __name__)
LINKS = [Link("Drift", "drift.overview", stage="Watch", order=60)]

_JUDGE = "/sets/<name>/drift/<judge>"
_MOST_BARS = 60
_LOWEST_BAR = 2


class Event(NamedTuple):
    """Consecutive checks with the same result are one event, with their `records` newest first."""

    kind: Literal["version", "check", "opened", "ended"]
    time: datetime
    status: str
    records: list[Any]


class Bar(NamedTuple):
    """Heights are percentages of the chart's."""

    tone: Tone
    changed: float
    expected: float
    title: str


@blueprint.get("/sets/<name>/drift")
@allow("developer")
def overview(name: str) -> str:
    listed = monitors.list_monitors(workspace(), actor(), name)
    outline = monitors_outline(listed, lambda judge: url_for(".timeline", name=name, judge=judge))
    watched = sum(bool(monitor.options) for monitor in listed.monitors)
    return render_template("drift/overview.html", outline=outline, watched=watched)


@blueprint.get(_JUDGE, endpoint="timeline")
@allow("developer")
def show(name: str, judge: str, problem: str | None = None) -> str:
    timeline = monitors.read_timeline(workspace(), actor(), name, judge)
    values = (timeline.options or MonitorOptions()).model_dump()
    sources = list(values["pull"])
    if problem:
        values |= request.form.to_dict() | {"alerts": _chosen_alerts(timeline.options)}
        values["pull"] = request.form.getlist("pull")
    alerts: list[str] = []
    with suppress(InputError):  # saving the form reports the error in config.toml
        alerts = list(channels(workspace().settings))
        sources += [name for name in all_sources(workspace().settings) if name not in sources]
    return render_template(
        "drift/timeline.html",
        timeline=timeline,
        events=_events(timeline),
        chart=_bars(timeline),
        values=values,
        alerts=alerts,
        sources=sources,
        problem=problem,
    )


@blueprint.post(_JUDGE)
@allow("lead")
def save(name: str, judge: str) -> Response | tuple[str, int]:
    try:
        options = forms.form(MonitorOptions).model_dump(exclude_unset=True)
        saved = monitors.read_timeline(workspace(), actor(), name, judge).options
        options["alerts"] = _chosen_alerts(saved)
        options["pull"] = request.form.getlist("pull")
        monitors.set_up_monitor(workspace(), actor(), name, judge, options)
    except InputError as error:
        return show(name, judge, str(error)), 400
    return forms.redirect_to(".timeline", "The monitor is saved.", judge=judge)


@blueprint.post(f"{_JUDGE}/pause")
@allow("lead")
def pause(name: str, judge: str) -> Response:
    paused = forms.form(PauseRequest).paused
    monitors.set_paused(workspace(), actor(), name, judge, paused)
    notice = f"The monitor is {'paused' if paused else 'running again'}."
    return forms.redirect_to(".timeline", notice, judge=judge)


@blueprint.post(f"{_JUDGE}/check")
@allow("lead")
def check(name: str, judge: str) -> Response:
    monitors.request_check(workspace(), actor(), name, judge)
    notice = "A check starts in a moment. Reload the page to see its result."
    return forms.redirect_to(".timeline", notice, judge=judge)


@blueprint.post(f"{_JUDGE}/acknowledge")
@allow("developer")
def acknowledge(name: str, judge: str) -> Response:
    monitors.acknowledge(workspace(), actor(), name, judge)
    return forms.redirect_to(".timeline", judge=judge)


@blueprint.post(f"{_JUDGE}/test")
@allow("lead")
def test_alert(name: str, judge: str) -> Response:
    options = monitors.read_timeline(workspace(), actor(), name, judge).options or MonitorOptions()
    sent = send_test_alert(workspace(), actor(), options.alerts).deliveries
    failed = [f"{alert.channel}: {alert.problem}" for alert in sent if alert.problem]
    if failed:
        notice = f"The test alert was not delivered to {' '.join(failed)}"
        return forms.redirect_to(".timeline", notice, "bad", judge=judge)
    return forms.redirect_to(".timeline", "The test alert was delivered.", judge=judge)


def _chosen_alerts(saved: MonitorOptions | None) -> list[str] | None:
    """None means every alert. If the checkboxes and the radio button disagree, the control that
    the lead has just changed wins."""
    ticked = request.form.getlist("alerts")
    had_every_alert = saved is None or saved.alerts is None
    if request.form.get("told") == "chosen" or (ticked and had_every_alert):
        return ticked
    return None


def _events(timeline: Timeline) -> list[Event]:
    """Newest first."""
    single = [Event("version", version.time, "", [version]) for version in timeline.versions]
    single += [Event("check", check.time, check.status, [check]) for check in timeline.checks]
    incidents = timeline.incidents
    single += [Event("opened", row.opened, "drifted", [row]) for row in incidents]
    single += [Event("ended", row.ended, row.stage, [row]) for row in incidents if row.ended]
    merged: list[Event] = []
    for event in sorted(single, key=lambda event: event.time, reverse=True):
        if merged and _same_result(merged[-1], event):
            merged[-1].records.extend(event.records)
        else:
            merged.append(event)
    return merged


def _bars(timeline: Timeline) -> tuple[list[Bar], int]:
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

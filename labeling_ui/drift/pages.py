"""A set's monitors, and each judge's timeline with the forms that set its monitor up."""

from contextlib import suppress

from flask import flash, redirect, render_template, request, url_for
from pydantic import BaseModel
from werkzeug import Response

from judgeops.alerts.channels import channels
from judgeops.alerts.outbox import send_test_alert
from judgeops.drift import monitors
from judgeops.drift.monitors import list_monitors, read_timeline
from judgeops.drift.options import MonitorOptions
from judgeops.errors import InputError
from judgeops.render.drift import monitors_outline
from labeling_ui import forms
from labeling_ui.drift import history
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("drift", __name__)
LINKS = [Link("Drift", "drift.overview", place="set", order=60)]

_JUDGE = "/sets/<name>/drift/<judge>"


class _Pause(BaseModel):
    paused: bool = True


@blueprint.get("/sets/<name>/drift")
@allow("developer")
def overview(name: str) -> str:
    outline = monitors_outline(
        list_monitors(workspace(), actor(), name),
        link=lambda judge: url_for(".timeline", name=name, judge=judge),
    )
    return render_template("drift/overview.html", name=name, outline=outline)


@blueprint.get(_JUDGE)
@allow("developer")
def timeline(name: str, judge: str, problem: str | None = None) -> str:
    record = read_timeline(workspace(), actor(), name, judge)
    values = (record.options or MonitorOptions()).model_dump()
    if problem:
        values |= request.form.to_dict() | {"alerts": _chosen_alerts(record.options)}
    alerts: list[str] = []
    with suppress(InputError):  # saving the form names the fault in config.toml
        alerts = list(channels(workspace().settings))
    return render_template(
        "drift/timeline.html",
        timeline=record,
        events=history.events(record),
        chart=history.bars(record),
        values=values,
        alerts=alerts,
        problem=problem,
    )


@blueprint.post(_JUDGE)
@allow("lead")
def save(name: str, judge: str) -> Response | tuple[str, int]:
    try:
        options = forms.form(MonitorOptions).model_dump(exclude_unset=True)
        options["alerts"] = _chosen_alerts(read_timeline(workspace(), actor(), name, judge).options)
        monitors.set_up_monitor(workspace(), actor(), name, judge, options)
    except InputError as error:
        return timeline(name, judge, str(error)), 400
    return _back(name, judge, "The monitor is saved.")


@blueprint.post(f"{_JUDGE}/pause")
@allow("lead")
def pause(name: str, judge: str) -> Response:
    paused = forms.form(_Pause).paused
    monitors.set_paused(workspace(), actor(), name, judge, paused)
    return _back(name, judge, f"The monitor is {'paused' if paused else 'running again'}.")


@blueprint.post(f"{_JUDGE}/check")
@allow("lead")
def check(name: str, judge: str) -> Response:
    monitors.request_check(workspace(), actor(), name, judge)
    return _back(name, judge, "A check starts in a moment. Reload the page to see its result.")


@blueprint.post(f"{_JUDGE}/acknowledge")
@allow("developer")
def acknowledge(name: str, judge: str) -> Response:
    monitors.acknowledge(workspace(), actor(), name, judge)
    return _back(name, judge, "Acknowledged. The incident stays open until recalibration ends it.")


@blueprint.post(f"{_JUDGE}/test")
@allow("lead")
def test_alert(name: str, judge: str) -> Response:
    options = read_timeline(workspace(), actor(), name, judge).options or MonitorOptions()
    sent = send_test_alert(workspace(), actor(), options.alerts).deliveries
    failed = [f"{alert.channel}: {alert.problem}" for alert in sent if alert.problem]
    if failed:
        return _back(name, judge, f"The test alert was not delivered to {' '.join(failed)}", "bad")
    return _back(name, judge, "The test alert was delivered.")


def _chosen_alerts(saved: MonitorOptions | None) -> list[str] | None:
    """None means every alert. If the checkboxes and the radio button disagree, the control that
    the lead has just changed wins."""
    ticked = request.form.getlist("alerts")
    had_every_alert = saved is None or saved.alerts is None
    if request.form.get("told") == "chosen" or (ticked and had_every_alert):
        return ticked
    return None


def _back(name: str, judge: str, message: str, tone: str = "message") -> Response:
    flash(message, tone)
    return redirect(url_for("drift.timeline", name=name, judge=judge), 303)

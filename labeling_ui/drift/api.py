"""The drift operations over HTTP."""

from flask import Blueprint

from judgeops.alerts.outbox import SentAlerts, send_test_alert
from judgeops.drift import monitors
from judgeops.drift.check import check_drift
from judgeops.drift.monitors import Canary
from judgeops.drift.options import MonitorOptions
from judgeops.drift.requests import BaselineRequest, CheckRequest
from judgeops.drift.results import DriftCheck
from judgeops.drift.timeline import Monitors, Timeline, list_monitors, read_timeline
from judgeops.model.definition import Spec
from labeling_ui.api import PREFIX, api
from labeling_ui.routing import actor, workspace

blueprint = Blueprint("drift_api", __name__, url_prefix=PREFIX)

_JUDGE = "/sets/<name>/drift/<judge>"


class PauseRequest(Spec):
    paused: bool = True


class AlertNames(Spec):
    """None named means all."""

    alerts: tuple[str, ...] = ()


@blueprint.get("/sets/<name>/drift")
@api("developer")
def overview(name: str) -> Monitors:
    """List the set's judges with the state of their monitors."""
    return list_monitors(workspace(), actor(), name)


@blueprint.get(_JUDGE)
@api("developer")
def timeline(name: str, judge: str) -> Timeline:
    """Read a judge's versions, checks, incidents and deliveries."""
    return read_timeline(workspace(), actor(), name, judge)


@blueprint.post(f"{_JUDGE}/baseline")
@api("lead")
def baseline(name: str, judge: str, body: BaselineRequest) -> DriftCheck:
    """Create a monitor and take its baseline."""
    options = body.options.model_dump(exclude_unset=True)
    return monitors.take_baseline(workspace(), actor(), name, judge, options, body.verdicts)


@blueprint.post(f"{_JUDGE}/check")
@api("lead")
def check(name: str, judge: str, body: CheckRequest) -> DriftCheck:
    """Check for drift now, recalibrate, and send the alerts."""
    return check_drift(workspace(), actor(), name, judge, body.verdicts)


@blueprint.get(f"{_JUDGE}/canary")
@api("lead")
def canary(name: str, judge: str) -> Canary:
    """Export the canary, for a judge that the team calls itself."""
    return monitors.export_canary(workspace(), actor(), name, judge)


@blueprint.post(f"{_JUDGE}/options")
@api("lead")
def configure(name: str, judge: str, body: MonitorOptions) -> Timeline:
    """Change the given options of a monitor."""
    options = body.model_dump(exclude_unset=True)
    monitors.configure_monitor(workspace(), actor(), name, judge, options)
    return read_timeline(workspace(), actor(), name, judge)


@blueprint.post(f"{_JUDGE}/pause")
@api("lead")
def pause(name: str, judge: str, body: PauseRequest) -> Timeline:
    """Pause or resume a monitor."""
    monitors.set_paused(workspace(), actor(), name, judge, body.paused)
    return read_timeline(workspace(), actor(), name, judge)


@blueprint.post(f"{_JUDGE}/acknowledge")
@api("developer")
def acknowledge(name: str, judge: str) -> Timeline:
    """Acknowledge the open incident."""
    monitors.acknowledge(workspace(), actor(), name, judge)
    return read_timeline(workspace(), actor(), name, judge)


@blueprint.post("/alerts/test")
@api("lead")
def test_alert(body: AlertNames) -> SentAlerts:
    """Send a test alert."""
    return send_test_alert(workspace(), actor(), body.alerts)

"""Set up, run and follow a judge's drift monitor."""

from typing import Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.drift import check, monitors
from judgeops.drift.answers import SentVerdict
from judgeops.drift.options import MonitorOptions
from judgeops.drift.results import Canary, DriftCheck, Monitors, Timeline
from judgeops.model.spec import Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace

_MONITOR = "/sets/<name>/drift/<judge>"


class CheckRequest(Spec):
    """`verdicts` are the canary's, from a team that calls its own judge."""

    verdicts: Annotated[list[SentVerdict], Field(max_length=200_000)] | None = None


class BaselineRequest(CheckRequest):
    """Options that are left out keep their value."""

    options: MonitorOptions = MonitorOptions()


class PauseRequest(Spec):
    paused: bool = True


@operation("GET", "/sets/<name>/drift", "developer")
def list_monitors(workspace: Workspace, actor: Actor, name: str) -> Monitors:
    """List the set's judges with the state of their monitors."""
    return monitors.list_monitors(workspace, actor, name)


@operation("GET", _MONITOR, "developer")
def get_timeline(workspace: Workspace, actor: Actor, name: str, judge: str) -> Timeline:
    """Get a judge's versions, drift checks, incidents and alert deliveries."""
    return monitors.read_timeline(workspace, actor, name, judge)


@operation("POST", f"{_MONITOR}/baseline", "lead")
def take_baseline(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: BaselineRequest
) -> DriftCheck:
    """Create a monitor and take its baseline."""
    options = body.options.model_dump(exclude_unset=True)
    return monitors.take_baseline(workspace, actor, name, judge, options, body.verdicts)


@operation("POST", f"{_MONITOR}/check", "lead")
def check_drift(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: CheckRequest
) -> DriftCheck:
    """Check for drift now, recalibrate, and send the alerts."""
    return check.check_drift(workspace, actor, name, judge, body.verdicts)


@operation("GET", f"{_MONITOR}/canary", "lead")
def export_canary(workspace: Workspace, actor: Actor, name: str, judge: str) -> Canary:
    """Export the canary, for a judge that the team calls itself."""
    return monitors.export_canary(workspace, actor, name, judge)


@operation("POST", f"{_MONITOR}/options", "lead")
def configure_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: MonitorOptions
) -> Timeline:
    """Change the given options of a monitor."""
    options = body.model_dump(exclude_unset=True)
    return monitors.configure_monitor(workspace, actor, name, judge, options)


@operation("POST", f"{_MONITOR}/pause", "lead")
def pause_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: PauseRequest
) -> Timeline:
    """Pause or resume a monitor."""
    return monitors.set_paused(workspace, actor, name, judge, body.paused)


@operation("POST", f"{_MONITOR}/acknowledge", "developer")
def acknowledge_incident(workspace: Workspace, actor: Actor, name: str, judge: str) -> Timeline:
    """Acknowledge the open incident."""
    return monitors.acknowledge(workspace, actor, name, judge)

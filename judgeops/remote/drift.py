"""A judge's monitor, on this machine or on the server at JUDGEOPS_URL."""

from typing import Any

from judgeops.access import OPERATOR
from judgeops.accounts.address import segment
from judgeops.drift import check as checking
from judgeops.drift import monitors, timeline
from judgeops.drift.answers import SentVerdict
from judgeops.drift.monitors import Canary
from judgeops.drift.results import DriftCheck
from judgeops.drift.timeline import Monitors, Timeline
from judgeops.remote.client import Remote
from judgeops.workspace import Workspace

Verdicts = list[SentVerdict] | None


class LocalMonitor:
    def __init__(self, workspace: Workspace, name: str, judge: str) -> None:
        self._subject = (workspace, OPERATOR, name, judge)

    def baseline(self, options: dict[str, Any], verdicts: Verdicts) -> DriftCheck:
        return monitors.take_baseline(*self._subject, options, verdicts)

    def check(self, verdicts: Verdicts) -> DriftCheck:
        return checking.check_drift(*self._subject, verdicts)

    def canary(self) -> Canary:
        return monitors.export_canary(*self._subject)

    def configure(self, options: dict[str, Any]) -> None:
        monitors.configure_monitor(*self._subject, options)

    def pause(self, paused: bool) -> None:
        monitors.set_paused(*self._subject, paused)

    def acknowledge(self) -> None:
        monitors.acknowledge(*self._subject)

    def timeline(self) -> Timeline:
        return timeline.read_timeline(*self._subject)

    def all(self) -> Monitors:
        return timeline.list_monitors(*self._subject[:3])


class RemoteMonitor:
    def __init__(self, remote: Remote, name: str, judge: str) -> None:
        self._remote, self._all = remote, f"/sets/{segment(name)}/drift"
        self._own = f"{self._all}/{segment(judge)}"

    def baseline(self, options: dict[str, Any], verdicts: Verdicts) -> DriftCheck:
        body = {"options": options} | _sent(verdicts)
        return self._remote.post(f"{self._own}/baseline", DriftCheck, json=body)

    def check(self, verdicts: Verdicts) -> DriftCheck:
        return self._remote.post(f"{self._own}/check", DriftCheck, json=_sent(verdicts))

    def canary(self) -> Canary:
        return self._remote.get(f"{self._own}/canary", Canary)

    def configure(self, options: dict[str, Any]) -> None:
        self._remote.post(f"{self._own}/options", Timeline, json=options)

    def pause(self, paused: bool) -> None:
        self._remote.post(f"{self._own}/pause", Timeline, json={"paused": paused})

    def acknowledge(self) -> None:
        self._remote.post(f"{self._own}/acknowledge", Timeline)

    def timeline(self) -> Timeline:
        return self._remote.get(self._own, Timeline)

    def all(self) -> Monitors:
        return self._remote.get(self._all, Monitors)


def _sent(verdicts: Verdicts) -> dict[str, Any]:
    return {} if verdicts is None else {"verdicts": [each.model_dump() for each in verdicts]}

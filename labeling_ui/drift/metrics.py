"""The monitors' part of /metrics."""

from collections.abc import Callable, Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from judgeops.store.drift_state import DriftState, drift_states, pending_deliveries
from labeling_ui.routing import workspace

_GAUGES: dict[str, tuple[str, Callable[[DriftState], float]]] = {
    "monitor_overdue": ("1 if the monitor has stopped running.", lambda s: s.overdue),
    "monitor_paused": ("1 if the monitor is paused.", lambda s: s.paused),
    "monitor_outage": ("1 if the last check could not reach the judge.", lambda s: s.outage),
    "monitor_failed": ("1 if part of the last check could not run.", lambda s: s.failed),
    "incident_open": ("1 while a drift incident is open.", lambda s: s.incident is not None),
    "last_check_timestamp_seconds": (
        "When the monitor last completed a check, or 0.",
        lambda s: s.last_checked.timestamp() if s.last_checked else 0,
    ),
}


def metrics() -> Iterator[Metric]:
    with workspace().db.read() as session:
        states, pending = drift_states(session), pending_deliveries(session)
    for name, (meaning, read) in _GAUGES.items():
        gauge = GaugeMetricFamily(f"judgeops_drift_{name}", meaning, labels=["set", "judge"])
        for state in states:
            gauge.add_metric([state.set_name, state.judge], float(read(state)))
        yield gauge
    yield GaugeMetricFamily(
        "judgeops_alerts_pending", "Alerts that are not yet delivered.", pending
    )

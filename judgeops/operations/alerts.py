"""Test the configured alerts."""

from judgeops.access import Actor
from judgeops.alerts import outbox
from judgeops.alerts.outbox import SentAlerts
from judgeops.model.spec import Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace


class AlertNames(Spec):
    """An empty list means every alert."""

    alerts: tuple[str, ...] = ()


@operation("POST", "/alerts/test", "lead")
def send_test_alert(workspace: Workspace, actor: Actor, body: AlertNames) -> SentAlerts:
    """Send a test alert."""
    return outbox.send_test_alert(workspace, actor, body.alerts)

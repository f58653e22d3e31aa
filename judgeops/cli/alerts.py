"""`judgeops alerts`."""

import click

from judgeops.access import OPERATOR
from judgeops.cli.root import EXIT_STATUS, cli, json_option, open_remote, open_workspace, print_json


@cli.group()
def alerts() -> None:
    """Try the alerts of config.toml."""


@alerts.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@json_option
def test(names: tuple[str, ...], as_json: bool) -> None:
    """Send a test alert to every configured alert, or to those named.

    It exits with 2 if one is not delivered.

    \b
    Example: judgeops alerts test team
    """
    from judgeops.alerts.outbox import SentAlerts, send_test_alert
    from judgeops.render.drift import show_deliveries

    if remote := open_remote():
        sent = remote.post("/alerts/test", SentAlerts, json={"alerts": names})
    else:
        sent = send_test_alert(open_workspace(), OPERATOR, names)
    if as_json:
        print_json(sent)
    else:
        show_deliveries(sent.deliveries)
    if not all(each.delivered for each in sent.deliveries):
        raise SystemExit(EXIT_STATUS["error"])

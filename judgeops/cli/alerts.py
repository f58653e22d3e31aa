"""`judgeops alerts`."""

import click

from judgeops.cli.root import EXIT_STATUS, cli, json_option, open_client, print_result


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
    from judgeops.operations.alerts import send_test_alert

    sent = open_client().call(send_test_alert, alerts=names)
    print_result(sent, as_json)
    if not all(delivery.delivered for delivery in sent.deliveries):
        raise SystemExit(EXIT_STATUS["error"])

"""`judgeops drift` and `judgeops alerts`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from judgeops.cli import EXIT_STATUS, params
from judgeops.cli.root import cli, exit_as, open_client, print_result, say, without_none

if TYPE_CHECKING:
    from judgeops.client import Client
    from judgeops.drift.answers import SentVerdict
    from judgeops.drift.results import DriftCheck, Timeline

_verdicts_option = click.option(
    "--verdicts",
    type=params.EXISTING_FILE,
    help="Your own verdicts on the canary, if judgeops does not call the judge.",
)
_set_and_judge = params.combined(
    params.set_argument,
    click.option("--judge", required=True, metavar="NAME", help="The judge to watch."),
)
_MONITOR_OPTIONS: dict[str, tuple[type, str, str]] = {
    "schedule": (str, "CRON", 'When to check. Default: "0 6 * * *", daily at 06:00.'),
    "timezone": (str, "ZONE", "The schedule's time zone, such as Europe/Paris. Default: UTC."),
    "canary": (int, "N", "The calls of one check, from the next baseline on. Default: 200."),
    "max_calls": (int, "N", "The cap on calls for regrading, at each check. Default: 5000."),
    "top_up": (int, "N", "New labels to request regularly, or 0 for none. Default: 20."),
    "top_up_days": (int, "N", "The days between those requests. Default: 30."),
}
_monitor_options = params.combined(
    *(
        click.option(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=text)
        for name, (kind, metavar, text) in _MONITOR_OPTIONS.items()
    ),
    params.repeatable("--alert", "NAME", "Use only this alert. Repeatable."),
    click.option("--all-alerts/--no-alerts", default=None, help="Default: all of config.toml."),
    params.repeatable("--pull", "SOURCE", "Pull from this source before each check. Repeatable."),
    click.option("--no-pull", is_flag=True, help="Stop pulling before each check."),
)


def _pop_monitor_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take them out of a command's options, and return those that the user gave."""
    chosen = without_none({name: options.pop(name) for name in _MONITOR_OPTIONS})
    alert, all_alerts = options.pop("alert"), options.pop("all_alerts")
    if alert and all_alerts is not None:
        raise click.UsageError("--alert does not go with --all-alerts or --no-alerts.")
    if alert or all_alerts is not None:
        chosen["alerts"] = None if all_alerts else alert
    sources, no_pull = options.pop("pull"), options.pop("no_pull")
    if sources and no_pull:
        raise click.UsageError("--pull does not go with --no-pull.")
    if sources or no_pull:
        chosen["pull"] = sources
    return chosen


@cli.group()
def drift() -> None:
    """Notice when a judge, or what it grades, has changed."""


@drift.command()
@_set_and_judge
@_monitor_options
@_verdicts_option
@params.file_options
@params.json_option
def baseline(set_name: str, judge: str, as_json: bool, **options: Any) -> None:
    """Create a judge's monitor, and grade its canary three times.

    Run again, it checks against the old baseline before it takes a new one.

    \b
    Example: judgeops drift baseline my-set --judge gpt \\
               --schedule "30 7 * * 1-5" --timezone Europe/Paris
    """
    from judgeops.drift.options import MonitorOptions
    from judgeops.operations.drift import take_baseline
    from judgeops.validation import validated

    client, chosen = open_client(), validated(MonitorOptions, _pop_monitor_options(options), "")
    sent = _read_verdicts(client, set_name, judge, **options)
    result = client.call(take_baseline, set_name, judge, options=chosen, verdicts=sent)
    _finish(result, as_json, undecided=("outage", "failed"))


@drift.command()
@_set_and_judge
@_verdicts_option
@params.file_options
@params.json_option
def check(set_name: str, judge: str, as_json: bool, **options: Any) -> None:
    """Check for drift now, recalibrate, and send the alerts. It needs no server.

    It exits with 0 if nothing changed, 4 on a change or an open incident,
    and 3 if it could not tell, as in an outage.

    \b
    Example: judgeops drift check my-set --judge gpt
    """
    from judgeops.operations.drift import check_drift

    client = open_client()
    sent = _read_verdicts(client, set_name, judge, **options)
    result = client.call(check_drift, set_name, judge, verdicts=sent)
    _finish(result, as_json, undecided=("outage", "failed", "baseline"))


@drift.command()
@_set_and_judge
@click.option("--out", type=params.FILE, help="The file to write.")
@params.json_option
def canary(set_name: str, judge: str, out: Path | None, as_json: bool) -> None:
    """Write the canary's items as JSON lines, for a judge that you call yourself.

    They include holdout items, so keep them from whoever tunes the judge.

    \b
    Example: judgeops drift canary my-set --judge ours --out canary.jsonl
    """
    from judgeops.operations.drift import export_canary

    exported = open_client().call(export_canary, set_name, judge)
    lines = "".join(json.dumps(item) + "\n" for item in exported.items)
    if out:
        out.write_text(lines, encoding="utf-8")
    if as_json:
        print_result(exported, as_json)
    elif out:
        times, command = ("once", "check") if exported.repeats == 1 else ("3 times", "baseline")
        say(f"Wrote {len(exported.items):,} items to {out}.")
        say(f"Grade each {times}, for `drift {command} --verdicts FILE`.")
        say("Turn any response cache off, and give each reply's id in a `response_id` column.")
    else:
        click.echo(lines, nl=False)


@drift.command()
@params.set_argument
@click.option("--judge", metavar="NAME", help="Show this judge's timeline.")
@params.json_option
def status(set_name: str, judge: str | None, as_json: bool) -> None:
    """Show a set's monitors, or one judge's checks, incidents and deliveries.

    \b
    Example: judgeops drift status my-set --judge gpt
    """
    from judgeops.operations.drift import get_timeline, list_monitors

    if judge:
        print_result(open_client().call(get_timeline, set_name, judge), as_json)
    else:
        print_result(open_client().call(list_monitors, set_name), as_json)


@drift.command()
@_set_and_judge
@_monitor_options
def configure(set_name: str, judge: str, **options: Any) -> None:
    """Change a monitor's schedule, alerts or sizes, and keep its baseline.

    \b
    Example: judgeops drift configure my-set --judge gpt --alert team
    """
    from judgeops.operations.drift import configure_monitor

    chosen = _pop_monitor_options(options)
    _show_monitor(set_name, open_client().call(configure_monitor, set_name, judge, **chosen))


@drift.command()
@_set_and_judge
def pause(set_name: str, judge: str) -> None:
    """Stop a monitor's scheduled checks.

    \b
    Example: judgeops drift pause my-set --judge gpt
    """
    from judgeops.operations.drift import pause_monitor

    _show_monitor(set_name, open_client().call(pause_monitor, set_name, judge, paused=True))


@drift.command()
@_set_and_judge
def resume(set_name: str, judge: str) -> None:
    """Start a paused monitor again.

    \b
    Example: judgeops drift resume my-set --judge gpt
    """
    from judgeops.operations.drift import pause_monitor

    _show_monitor(set_name, open_client().call(pause_monitor, set_name, judge, paused=False))


@drift.command()
@_set_and_judge
def acknowledge(set_name: str, judge: str) -> None:
    """Record that someone is dealing with the latest incident, open or ended.

    \b
    Example: judgeops drift acknowledge my-set --judge gpt
    """
    from judgeops.operations.drift import acknowledge_incident

    open_client().call(acknowledge_incident, set_name, judge)
    say("Acknowledged. An open incident stays open until recalibration ends it.")


@cli.group()
def alerts() -> None:
    """Test the alerts of config.toml."""


@alerts.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@params.json_option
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
        exit_as("error")


def _read_verdicts(
    client: "Client", set_name: str, judge: str, verdicts: Path | None, **table: Any
) -> "list[SentVerdict] | None":
    if verdicts is None:
        return None
    from judgeops.drift.answers import read_sent_verdicts
    from judgeops.files.options import read_options
    from judgeops.operations.drift import export_canary

    canary = client.call(export_canary, set_name, judge)
    return read_sent_verdicts(verdicts, canary, read_options(**table))


def _finish(result: "DriftCheck", as_json: bool, undecided: tuple[str, ...]) -> None:
    print_result(result, as_json)
    if result.status in undecided:
        exit_as("undecided")
    if result.status in EXIT_STATUS:
        exit_as(result.status)


def _show_monitor(set_name: str, timeline: "Timeline") -> None:
    from judgeops.drift.results import Monitors

    print_result(Monitors(set=set_name, monitors=[timeline]), as_json=False)

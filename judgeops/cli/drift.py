"""`judgeops drift`."""

import json
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from judgeops.cli.root import (
    EXIT_STATUS,
    cli,
    json_option,
    open_remote,
    open_workspace,
    print_json,
    say,
)
from judgeops.cli.table_options import Command, file_options

if TYPE_CHECKING:
    from judgeops.drift.answers import SentVerdict
    from judgeops.drift.results import DriftCheck
    from judgeops.remote.drift import LocalMonitor, RemoteMonitor

Monitor: TypeAlias = "LocalMonitor | RemoteMonitor"

_OPTIONS: dict[str, tuple[type, str, str]] = {
    "schedule": (str, "CRON", 'When to check. Default: "0 6 * * *", daily at 06:00.'),
    "timezone": (str, "ZONE", "The schedule's time zone, such as Europe/Paris. Default: UTC."),
    "canary": (int, "N", "The calls of one check, from the next baseline on. Default: 200."),
    "max_calls": (int, "N", "The cap on calls for regrading, at each check. Default: 5000."),
    "top_up": (int, "N", "The fresh labels of each top-up, or 0 for none. Default: 20."),
    "top_up_days": (int, "N", "The days between top-ups. Default: 30."),
}

_verdicts_option = click.option(
    "--verdicts",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own verdicts on the canary, if judgeops does not call the judge.",
)


def _of_judge(command: Command) -> Command:
    """Turn SET and --judge into `monitor`."""

    @click.argument("name", metavar="SET")
    @click.option("--judge", required=True, metavar="NAME", help="The judge to watch.")
    @wraps(command)
    def bound(name: str, judge: str, **given: Any) -> Any:
        return command(_monitor(name, judge), **given)

    return bound


def _monitor_options(command: Command) -> Command:
    """Gather the options that were given into `options`."""

    @click.option("--alert", multiple=True, metavar="NAME", help="Use only this alert. Repeatable.")
    @click.option("--all-alerts/--no-alerts", default=None, help="Default: all of config.toml.")
    @wraps(command)
    def gather(*args: Any, alert: tuple[str, ...], all_alerts: bool | None, **given: Any) -> Any:
        options = {name: value for name in _OPTIONS if (value := given.pop(name)) is not None}
        if alert and all_alerts is not None:
            raise click.UsageError("--alert does not go with --all-alerts or --no-alerts.")
        if alert or all_alerts is not None:
            options["alerts"] = None if all_alerts else alert
        return command(*args, options=options, **given)

    for name, (kind, metavar, text) in reversed(_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", type=kind, metavar=metavar, help=text)(gather)
    return gather


@cli.group()
def drift() -> None:
    """Notice when a judge, or what it grades, has changed."""


@drift.command()
@_of_judge
@_monitor_options
@_verdicts_option
@file_options
@json_option
def baseline(
    monitor: Monitor,
    options: dict[str, Any],
    verdicts: Path | None,
    table: dict[str, Any],
    as_json: bool,
) -> None:
    """Create a judge's monitor, and grade its canary three times.

    Run again, it checks against the old baseline before it takes a new one.

    \b
    Example: judgeops drift baseline my-set --judge gpt \\
               --schedule "30 7 * * 1-5" --timezone Europe/Paris
    """
    taken = monitor.baseline(options, _read(monitor, verdicts, table))
    _conclude(taken, as_json, ("outage", "failed"))


@drift.command()
@_of_judge
@_verdicts_option
@file_options
@json_option
def check(monitor: Monitor, verdicts: Path | None, table: dict[str, Any], as_json: bool) -> None:
    """Check for drift now, recalibrate, and send the alerts. It needs no server.

    It exits with 0 if nothing changed, 4 on a change or while one is unsettled,
    and 3 if it could not tell, as in an outage.

    \b
    Example: judgeops drift check my-set --judge gpt
    """
    checked = monitor.check(_read(monitor, verdicts, table))
    _conclude(checked, as_json, ("outage", "failed", "baseline"))


@drift.command()
@_of_judge
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="The file to write.")
@json_option
def canary(monitor: Monitor, out: Path | None, as_json: bool) -> None:
    """Write the canary's items as JSON lines, for a judge that you call yourself.

    They include holdout items, so keep them from whoever tunes the judge.

    \b
    Example: judgeops drift canary my-set --judge ours --out canary.jsonl
    """
    found = monitor.canary()
    lines = "".join(json.dumps(item) + "\n" for item in found.items)
    if out:
        out.write_text(lines, encoding="utf-8")
    if as_json:
        print_json(found)
    elif out:
        then = "once, for `drift check" if found.repeats == 1 else "3 times, for `drift baseline"
        say(f"Wrote {len(found.items):,} items to {out}. Grade each {then} --verdicts FILE`.")
        say("Turn any response cache off, and give each reply's id in a `response_id` column.")
    else:
        click.echo(lines, nl=False)


@drift.command()
@click.argument("name", metavar="SET")
@click.option("--judge", metavar="NAME", help="Show this judge's timeline.")
@json_option
def status(name: str, judge: str | None, as_json: bool) -> None:
    """Show a set's monitors, or one judge's checks, incidents and deliveries.

    \b
    Example: judgeops drift status my-set --judge gpt
    """
    from judgeops.render.drift import show_monitors, show_timeline

    monitor = _monitor(name, judge or "")
    if as_json:
        print_json(monitor.timeline() if judge else monitor.all())
    elif judge:
        show_timeline(monitor.timeline())
    else:
        show_monitors(monitor.all().monitors)


@drift.command()
@_of_judge
@_monitor_options
def configure(monitor: Monitor, options: dict[str, Any]) -> None:
    """Change a monitor's schedule, alerts or sizes, and keep its baseline.

    \b
    Example: judgeops drift configure my-set --judge gpt --alert team
    """
    monitor.configure(options)
    _show(monitor)


@drift.command()
@_of_judge
def pause(monitor: Monitor) -> None:
    """Stop a monitor's scheduled checks.

    \b
    Example: judgeops drift pause my-set --judge gpt
    """
    monitor.pause(True)
    _show(monitor)


@drift.command()
@_of_judge
def resume(monitor: Monitor) -> None:
    """Start a paused monitor again.

    \b
    Example: judgeops drift resume my-set --judge gpt
    """
    monitor.pause(False)
    _show(monitor)


@drift.command()
@_of_judge
def acknowledge(monitor: Monitor) -> None:
    """Record that someone is dealing with the open incident.

    \b
    Example: judgeops drift acknowledge my-set --judge gpt
    """
    monitor.acknowledge()
    say("Acknowledged. The incident stays open until recalibration ends it.")


def _monitor(name: str, judge: str) -> Monitor:
    from judgeops.remote.drift import LocalMonitor, RemoteMonitor

    if remote := open_remote():
        return RemoteMonitor(remote, name, judge)
    return LocalMonitor(open_workspace(), name, judge)


def _read(monitor: Monitor, path: Path | None, table: dict[str, Any]) -> "list[SentVerdict] | None":
    from judgeops.drift.requests import read_sent_verdicts
    from judgeops.files.options import read_options

    return read_sent_verdicts(path, monitor.canary(), read_options(**table)) if path else None


def _conclude(result: "DriftCheck", as_json: bool, undecided: tuple[str, ...]) -> None:
    from judgeops.render.drift import show_drift_check

    (print_json if as_json else show_drift_check)(result)
    status = "undecided" if result.status in undecided else result.status
    raise SystemExit(EXIT_STATUS.get(status, 0))


def _show(monitor: Monitor) -> None:
    from judgeops.render.drift import show_monitors

    show_monitors([monitor.timeline()])

"""Drift checks, monitors and deliveries in the terminal."""

from collections.abc import Sequence
from datetime import datetime

from rich.console import Console

from judgeops.alerts.outbox import Delivery
from judgeops.calibration.results import JudgeComparison
from judgeops.calibration.wording import stratum_name
from judgeops.drift.results import DriftCheck, Incident
from judgeops.drift.timeline import Monitor, Timeline
from judgeops.render.terminal import (
    bullets,
    console,
    headline,
    show_notes,
    table,
    text,
    value_text,
)

_SHOWN = 10


def show_drift_check(check: DriftCheck) -> None:
    out = console()
    headline(out, check.finding, "drifted" if check.status == "drifted" else None)
    bullets(out, [reason for reason in check.reasons if reason not in check.finding])
    if check.cause:
        bullets(out, [f"Cause: {check.cause}"])
    if check.incident:
        _show_incident(out, check.incident)
    if check.deliveries:
        out.print()
        show_deliveries(check.deliveries)
    show_notes(out, [*check.notes, f"The next check is due at {_time(check.due)}."])


def show_deliveries(deliveries: Sequence[Delivery]) -> None:
    bullets(console(), [f"{each.type} to {each.channel}: {_state(each)}" for each in deliveries])


def show_monitors(monitors: Sequence[Monitor]) -> None:
    out = console()
    for monitor in monitors:
        headline(out, f"{monitor.judge} ({monitor.status}): {monitor.finding}")
        bullets(out, monitor.notes)
        if options := monitor.options:
            due = f", next at {_time(monitor.due)}" if monitor.due else ""
            alerts = "all" if options.alerts is None else ", ".join(options.alerts) or "none"
            plan = f"Schedule {options.schedule} ({options.timezone}){due}. Alerts: {alerts}."
            bullets(out, [plan], "dim")


def show_timeline(timeline: Timeline) -> None:
    show_monitors([timeline])
    out = console()
    if timeline.checks:
        rows = table("Latest checks", "Time", "Status", "Finding", left=3)
        for check in timeline.checks[:_SHOWN]:
            rows.add_row(_time(check.time), check.status, text(check.finding))
        out.print()
        out.print(rows)
    if timeline.incidents:
        _show_incident(out, timeline.incidents[0])
        out.print()
    show_deliveries(timeline.deliveries[:_SHOWN])


def _show_incident(out: Console, incident: Incident) -> None:
    out.print()
    if incident.outcome is None:
        headline(out, f"The incident of {_time(incident.opened)} is open. {incident.next_step}")
        return
    outcome = incident.outcome
    headline(out, f"The incident has ended. {outcome.finding}", incident.stage)
    bullets(out, [each for each in outcome.reasons if each not in outcome.finding][:_SHOWN])
    bullets(out, filter(None, [incident.next_step]))
    if outcome.comparison:
        out.print()
        bullets(out, [outcome.comparison.finding])
        _show_comparison(out, outcome.comparison)


def _show_comparison(out: Console, comparison: JudgeComparison) -> None:
    headers = ("Stratum", "Fixed", "Broken", "False pass", "False failure", "Kappa")
    for criterion in dict.fromkeys(row.criterion for row in comparison.results):
        rows = table(f"Old → new on the same items: {criterion}", *headers)
        for row in (each for each in comparison.results if each.criterion == criterion):
            changes = ((row.false_pass, True), (row.false_failure, True), (row.kappa, False))
            rows.add_row(
                text(stratum_name(row.stratum)),
                f"{row.fixed:,}",
                f"{row.broken:,}",
                *(
                    f"{value_text(each.baseline.value, share)} → "
                    f"{value_text(each.candidate.value, share)}"
                    for each, share in changes
                ),
            )
        out.print(rows)


def _state(delivery: Delivery) -> str:
    if delivery.delivered:
        return "delivered."
    again = " It will be tried again." if delivery.next_attempt else ""
    return f"not delivered. {delivery.problem or 'It waits for an earlier alert.'}{again}"


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"

"""The outlines of drift checks, monitors, incidents and deliveries of alerts."""

from collections.abc import Callable, Sequence

from judgeops.alerts.outbox import Delivery, SentAlerts
from judgeops.calibration.results import JudgeComparison
from judgeops.calibration.wording import stratum_name
from judgeops.drift.findings import Finding
from judgeops.drift.results import CheckRecord, DriftCheck, Incident, Monitor, Monitors, Timeline
from judgeops.render import outline
from judgeops.render.judge_comparison import difference_sections
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Section, Slot, Table
from judgeops.render.report import mix_table

_MOST_ENTRIES = 10


def drift_check_outline(check: DriftCheck) -> Outline:
    reasons = [reason for reason in check.reasons if reason not in check.finding]
    if check.cause:
        reasons.append(f"Cause: {check.cause}")
    due = f"The next check is due at {outline.as_text(check.due)}."
    blocks = [
        _incident(check.incident) if check.incident else None,
        Section("Alerts", [_delivery_points(check.deliveries)]),
        outline.notes_section(*check.notes, due),
    ]
    status = "drifted" if check.status == "drifted" else None
    return Outline(check.finding, status, [Points(reasons)], blocks)


def alerts_outline(sent: SentAlerts) -> Outline:
    return Outline(blocks=[_delivery_points(sent.deliveries)])


def monitors_outline(monitors: Monitors, link: Callable[[str], str] | None = None) -> Outline:
    """`link` gives the address of a judge's timeline."""
    cards = [_monitor(row, link(row.judge) if link else None) for row in monitors.monitors]
    return Outline(blocks=cards)


def timeline_outline(timeline: Timeline) -> Outline:
    """The latest events. The app's page draws the whole history, with the tables below."""
    checks: list[outline.Record] = [
        {"Time": check.time, "Status": check.status, "Finding": check.finding}
        for check in timeline.checks[:_MOST_ENTRIES]
    ]
    blocks = [
        _monitor(timeline),
        Section("Latest checks", [Table.of("Checks", checks, text_columns=range(3))]),
        _incident(timeline.incidents[0]) if timeline.incidents else None,
        Section("Alerts", [_delivery_points(timeline.deliveries[:_MOST_ENTRIES])]),
    ]
    return Outline(blocks=blocks)


def _monitor(monitor: Monitor, link: str | None = None) -> Section:
    blocks: list[outline.Block] = [Paragraph(monitor.finding, "lede")]
    blocks.append(Points(monitor.notes, tone="warn"))
    if options := monitor.options:
        schedule = f"Schedule {options.schedule} ({options.timezone})"
        if monitor.due:
            schedule += f", next at {outline.as_text(monitor.due)}"
        if options.pull:
            schedule += f", after a pull from {', '.join(options.pull)}"
        alerts = "all" if options.alerts is None else ", ".join(options.alerts)
        blocks.append(Paragraph(f"{schedule}. Alerts: {alerts or 'none'}.", "muted"))
    slot = Slot("set up", monitor)
    return Section(monitor.judge, blocks, "card", status=monitor.status, link=link, slot=slot)


def _incident(incident: Incident) -> Section:
    outcome = incident.outcome
    if outcome is None:
        title = f"The incident of {outline.as_text(incident.opened)} is open"
        return Section(title, [Paragraph(incident.next_step, "lede")])
    reasons = [reason for reason in outcome.reasons if reason not in outcome.finding]
    blocks: list[outline.Block] = [
        Paragraph(outcome.finding, "lede"),
        Points(reasons[:_MOST_ENTRIES]),
        Paragraph(incident.next_step, "lede"),
    ]
    if outcome.comparison:
        blocks += version_changes(outcome.comparison)
    return Section("The incident has ended", blocks, status=incident.stage)


def version_changes(comparison: JudgeComparison) -> list[outline.Block]:
    subtitle = "the new version minus the old, on the same items"
    return [Paragraph(comparison.finding), *difference_sections(comparison, subtitle)]


def finding_blocks(finding: Finding) -> list[outline.Block]:
    """What opened an incident and, if the task mix shifted, the error rates at the new mix."""
    blocks: list[outline.Block] = [Paragraph(finding.summary)]
    rates = finding.rates or []
    if any((row.spearman or row.agreement).value is not None for row in rates):
        names = ["false_pass", "false_failure", *dict.fromkeys(row.own_figure for row in rates)]
        table = mix_table(rates, names, by="criterion")
        blocks.append(Section("At the new mix", [table]))
    return blocks


def canary_by_stratum(check: CheckRecord) -> Section:
    strata = check.canary.strata if check.canary and check.canary.changed else []
    records: list[outline.Record] = [
        {"Stratum": stratum_name(row.stratum), "Changed": row.changed, "Answered": row.answered}
        for row in strata
    ]
    table = Table.of("Changed canary verdicts by stratum", records)
    return Section("The canary by stratum", [table], "closed")


def deliveries_table(deliveries: Sequence[Delivery]) -> Table:
    records: list[outline.Record] = [
        {
            "Alert": row.type.replace(".", " ").capitalize(),
            "To": row.channel or "every alert",
            "State": Cell(status=_state(row), notes=[row.problem] if row.problem else ()),
            "Raised": row.time,
            "Attempts": row.attempts,
        }
        for row in deliveries
    ]
    return Table.of("Deliveries of alerts", records, text_columns=range(4))


def _state(delivery: Delivery) -> str:
    if delivery.delivered:
        return "delivered"
    return "pending" if delivery.next_attempt else "failed"


def _delivery_points(deliveries: Sequence[Delivery]) -> Points:
    """One unbroken line each, so that a log can be searched for the problem."""
    lines = []
    for delivery in deliveries:
        state = "delivered."
        if not delivery.delivered:
            state = f"not delivered. {delivery.problem or 'It waits for an earlier alert.'}"
            if delivery.next_attempt:
                state += " It will be tried again."
        lines.append(f"{delivery.type} to {delivery.channel}: {state}")
    return Points(lines)

"""Say what a check saw: its status, and its finding in words."""

from judgeops.calibration.wording import counted, joined, percent
from judgeops.drift.results import CheckRecord, CheckStatus
from judgeops.drift.triggers.running import Seen
from judgeops.drift.watch import Watch
from judgeops.model.identity import now
from judgeops.store.tables.drift import IncidentRow, MonitorRow


def record_of(watch: Watch, seen: Seen, incident: IncidentRow | None) -> CheckRecord:
    status: CheckStatus = "drifted"
    reasons = [finding.summary for finding in seen.findings]
    troubles = [outage_sentence(seen)] if seen.outage else []
    if failure := failure_sentence(seen):
        troubles.insert(0, failure)
    if seen.findings:
        finding = reasons[0]
    elif incident or watch.row.objection:
        reasons = [incident.summary if incident else str(watch.row.objection)]
        finding = "An earlier change is still unsettled."
    elif troubles:
        status = "failed" if failure else "outage"
        finding, reasons, troubles = troubles[0], troubles, []
    elif seen.baseline and seen.canary is None:
        taken = seen.baseline[1]
        status = "baseline"
        finding = (
            f"The baseline is taken: {counted(taken.questions, 'canary verdict')}, three times "
            f"each. Two repeats disagree {percent(taken.flip_rate, 1)} of the time."
        )
    else:
        status, finding = "clear", _all_clear(seen)
    return CheckRecord(
        status=status,
        finding=finding,
        reasons=reasons,
        time=now(),
        findings=seen.findings,
        canary=seen.canary,
        baseline=seen.baseline[1] if seen.baseline else None,
        notes=[*troubles, *seen.notes],
    )


def failure_sentence(seen: Seen) -> str | None:
    return " ".join(seen.failures.sentences) or None


def outage_sentence(seen: Seen) -> str:
    if seen.answers and seen.canary and not seen.canary.outage:
        return (
            f"{counted(seen.answers.unidentified, 'canary verdict')} came without `response_id`, "
            "so a cache may have replayed them, and nothing can be said about the judge. Give "
            "each reply's id in that column. If the judge has no ids and no cache, give the time "
            "of the grading."
        )
    problems = joined(seen.answers.problems if seen.answers else ()) or "no reply held a verdict"
    got = f"{seen.canary.answered} of {seen.canary.questions}" if seen.canary else "too few"
    return (
        f"There is an outage: the judge answered {got} of the canary's calls ({problems}), "
        "so nothing can be said about it."
    )


def _all_clear(seen: Seen) -> str:
    if seen.canary is None:
        return "No change in the traffic or the labels. The judge itself was not tested."
    return (
        f"No change: {seen.canary.changed} of {seen.canary.answered} canary verdicts differ from "
        f"the baseline, and repeat noise explains about {seen.canary.expected:.0f}."
    )


def settled(record: CheckRecord, incident: IncidentRow, monitor: MonitorRow) -> CheckRecord:
    """For a check that found nothing new, and went on to end an earlier incident."""
    update: dict[str, object] = {"finding": f"An earlier change left the judge {incident.stage}."}
    if incident.stage == "fit":
        status = "failed" if monitor.failure else "outage" if monitor.outages else "clear"
        update |= {"status": status, "reasons": []}
    return record.model_copy(update=update)

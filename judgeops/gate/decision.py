"""From the limits' outcomes to one answer: fit, unfit, undecided or stale."""

from collections.abc import Mapping, Sequence

from judgeops.calibration.subjects import (
    Subject,
    chosen_fields,
    label_notes,
)
from judgeops.calibration.systems import family_notes
from judgeops.calibration.wording import joined
from judgeops.gate.conditions import (
    drift_checks,
    probe_checks,
    rater_checks,
    unmeasured_agreement,
)
from judgeops.gate.error_budget import Levels
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.labels_needed import labels_wanted, next_step, shortfall
from judgeops.gate.limit_checks import check_limits as check_limits
from judgeops.gate.results import Check
from judgeops.model.pool import Pool
from judgeops.model.probes import StoredProbe

ONE_LOOK = (
    "This is one fixed-sample look. Checking again as labels arrive, or trying several judges, "
    "raises the chance of a wrong answer; import the set, and the gate allows for both."
)


def check_pool(
    pool: Pool, judge: str | None = None, *, by: Sequence[str] = (), criteria: Sequence[str] = ()
) -> Check:
    """One look at a table or a folder. `by` adds strata to those that the set declares."""
    candidate = CheckedJudge.of(pool, judge, criteria)
    if reasons := candidate.outdated():
        return candidate.stale(reasons, candidate.regrade())
    fields = chosen_fields(pool, [*pool.definition.strata, *by])
    evidence = weigh(candidate, fields, {}, {})
    evidence.notes[:0] = [*pool.notes, ONE_LOOK]
    return decide(candidate, evidence)


def weigh(
    candidate: CheckedJudge,
    fields: Sequence[str],
    levels: Mapping[str, Levels],
    probes: Mapping[str, Mapping[str, StoredProbe]],
) -> GateEvidence:
    """Test every limit on the holdout. `levels` and `probes` are by version id."""
    subjects = [Subject(candidate.pool, version, "holdout") for version in candidate.versions]
    evidence = GateEvidence(notes=list(label_notes(candidate.pool, candidate.criteria, subjects)))
    for subject in subjects:
        own_levels = levels.get(subject.version.id, Levels())
        evidence.limits.extend(
            check_limits(subject, fields, own_levels)
            + drift_checks(subject)
            + rater_checks(subject, fields, own_levels)
            + probe_checks(subject, fields, probes.get(subject.version.id, {}), own_levels)
        )
        evidence.results.extend(subject.rows(fields))
        evidence.notes.extend([*unmeasured_agreement(subject), *family_notes(subject)])
    return evidence


def decide(candidate: CheckedJudge, evidence: GateEvidence) -> Check:
    name, several = candidate.name, len(candidate.criteria) > 1

    def said(outcome: str) -> list[str]:
        own = (each for each in evidence.limits if each.outcome == outcome)
        reasons = (f"{each.criterion}: " * several + each.reason for each in own)
        return list(dict.fromkeys(reasons))

    shared = {
        "limits": evidence.limits,
        "results": evidence.results,
        "waivers": said("waived"),
        "notes": list(dict.fromkeys(evidence.notes)),
    }
    graded = [version.criterion for version in candidate.versions]
    ungraded = [each for each in candidate.criteria if each not in graded]
    if broken := said("broken"):
        step = "Do not rely on it. Improve it on the tune split, or try another judge."
        finding = f"{name} is unfit. {broken[0]}"
        return candidate.answer("unfit", finding, broken, labels_needed=0, next_step=step, **shared)
    if ungraded:
        reason = f"{name} has no holdout verdicts on {joined(ungraded)}, so its coverage is 0%."
        step = candidate.regrade() + " Or choose criteria with --criterion." * bool(graded)
        finding = f"It is undecided whether {name} is fit. {reason}"
        return candidate.answer(
            "undecided", finding, [reason, *said("open")], next_step=step, **shared
        )
    if still_open := said("open"):
        wanted, needed = labels_wanted(evidence)
        finding = f"It is undecided whether {name} is fit. {still_open[0]}"
        return candidate.answer(
            "undecided",
            finding,
            [*still_open, *shortfall(wanted, needed)],
            labels_needed=needed,
            labels_wanted=wanted,
            next_step=next_step(candidate, evidence, wanted, needed),
            **shared,
        )
    scope = "in every stratum" if any(row.stratum for row in evidence.results) else "over all items"
    reason = f"Every limit {'that is not waived ' * bool(shared['waivers'])}holds {scope}."
    reasons = [reason, *said("waived"), *(note for note in evidence.notes if "unmeasured" in note)]
    finding = f"{name} is fit. {reason}"
    step = "Use it, and monitor it for drift."
    return candidate.answer("fit", finding, reasons, labels_needed=0, next_step=step, **shared)


def with_drift(check: Check, reasons: Sequence[str], notes: Sequence[str]) -> Check:
    """The answer for a run, given how its outputs differ from the labelled items."""
    update: dict[str, object] = {"notes": [*notes, *check.notes]}
    if reasons:
        update |= {
            "status": "stale",
            "reasons": [*reasons, *(check.reasons if check.status != "fit" else [])],
            "finding": f"Nothing vouches for {check.judge} on these outputs. {reasons[0]}",
            "labels_needed": None,
            "next_step": "Import these outputs, label a sample of them, and check again.",
            "certificate": None,
        }
    return check.model_copy(update=update)

"""From the limits' outcomes to one answer: fit, unfit, undecided or stale."""

from collections.abc import Mapping, Sequence
from functools import partial

from judgeops.calibration.raters import rater_alphas
from judgeops.calibration.subjects import Subject, chosen_fields, label_notes, significant_shift
from judgeops.calibration.systems import family_notes
from judgeops.gate import messages, next_step
from judgeops.gate.error_budget import Levels
from judgeops.gate.evidence import CheckedJudge, GateEvidence, LimitTest
from judgeops.gate.labels_needed import labels_wanted, next_round
from judgeops.gate.limit_checks import drift_test, error_tests, probe_tests, rater_tests
from judgeops.gate.results import Check, LimitCheck, Status
from judgeops.model.pool import Pool
from judgeops.model.probes import StoredProbe


def check_pool(
    pool: Pool, judge: str | None = None, *, by: Sequence[str] = (), criteria: Sequence[str] = ()
) -> Check:
    """One look at a table or a folder. `by` adds strata to those that the set declares."""
    candidate = CheckedJudge.of(pool, judge, criteria)
    if reasons := messages.outdated(candidate):
        return stale(candidate, reasons, next_step.regrade(candidate))
    evidence = weigh(candidate, chosen_fields(pool, [*pool.definition.strata, *by]), {}, {})
    evidence.notes[:0] = [*pool.notes, messages.ONE_LOOK]
    return decide(candidate, evidence)


def weigh(
    candidate: CheckedJudge,
    fields: Sequence[str],
    levels: Mapping[str, Levels],
    probes: Mapping[str, Mapping[str, StoredProbe]],
) -> GateEvidence:
    """Test every limit on the holdout. `levels` and `probes` are by version id."""
    pool = candidate.pool
    subjects = [Subject(pool, version, "holdout") for version in candidate.versions]
    evidence = GateEvidence(notes=list(label_notes(pool, candidate.criteria, subjects)))
    for subject in subjects:
        version, checks = subject.version, evidence.limits
        version_levels = levels.get(version.id, Levels())
        rater_limit = pool.definition.rater_limit(version.criterion)
        checks += check_limits(subject, fields, version_levels)
        if shift := significant_shift(subject):
            checks.append(_worded(subject, drift_test(shift), shift.sentence(subject.name)))
        alphas = rater_alphas(pool, version.criterion, by=fields, within=pool.holdout)
        for test in rater_tests(alphas, rater_limit, version_levels):
            checks.append(_worded(subject, test, messages.rater_reason(test)))
        for test in probe_tests(subject, fields, probes.get(version.id, {}), version_levels):
            checks.append(_worded(subject, test, messages.probe_reason(test)))
        evidence.results.extend(subject.rows(fields))
        if subject.estimates.overall.labelled and not alphas[0].items:
            evidence.notes.append(messages.SINGLE_RATER)
        evidence.notes.extend(family_notes(subject))
    return evidence


def check_limits(subject: Subject, fields: Sequence[str], levels: Levels) -> list[LimitCheck]:
    """The limits on the judge's own errors, without those on drift, raters and probes."""
    tests = error_tests(subject, fields, levels)
    return [_worded(subject, test, messages.error_reason(subject, test)) for test in tests]


def _worded(subject: Subject, test: LimitTest, reason: str) -> LimitCheck:
    return LimitCheck(
        criterion=subject.version.criterion,
        stratum=test.stratum,
        limit=test.limit.name,
        threshold=test.limit.threshold,
        value=test.value,
        bound=test.bound,
        outcome=test.outcome,
        reason=reason,
        seems=test.seems,
        labels_needed=test.labels_needed,
    )


def decide(candidate: CheckedJudge, evidence: GateEvidence) -> Check:
    """Unfit if a limit is broken; else undecided if one is open or untested; else fit."""
    reasons_for = partial(messages.reasons, candidate, evidence)

    def answer(status: Status, reasons: list[str], step: str, **fields: object) -> Check:
        return candidate.answer(
            status,
            messages.finding(status, candidate.name, reasons[0]),
            reasons,
            next_step=step,
            limits=evidence.limits,
            results=evidence.results,
            waivers=reasons_for("waived"),
            notes=list(dict.fromkeys(evidence.notes)),
            **fields,
        )

    if broken := reasons_for("broken"):
        return answer("unfit", broken, next_step.UNFIT_STEP, labels_needed=0)
    still_open = reasons_for("open")
    graded = [version.criterion for version in candidate.versions]
    if ungraded := [criterion for criterion in candidate.criteria if criterion not in graded]:
        reason, step = messages.ungraded(candidate, ungraded), next_step.grade_missing(candidate)
        return answer("undecided", [reason, *still_open], step)
    if still_open:
        wanted, needed = labels_wanted(evidence)
        reasons = [*still_open, *messages.shortfall(wanted, needed)]
        step = next_step.while_undecided(candidate, evidence, wanted, needed)
        size = next_round(evidence)
        return answer(
            "undecided", reasons, step, labels_needed=needed, labels_wanted=wanted, next_round=size
        )
    reasons = messages.fit_reasons(evidence, reasons_for("waived"))
    return answer("fit", reasons, next_step.FIT_STEP, labels_needed=0)


def stale(candidate: CheckedJudge, reasons: Sequence[str], step: str) -> Check:
    finding = messages.finding("stale", candidate.name, reasons[0])
    return candidate.answer("stale", finding, reasons, next_step=step)


def with_drift(check: Check, reasons: Sequence[str], notes: Sequence[str]) -> Check:
    """The answer for a run, given how its outputs differ from the labelled items."""
    update: dict[str, object] = {"notes": [*notes, *check.notes]}
    if reasons:
        update |= {
            "status": "stale",
            "reasons": [*reasons, *(check.reasons if check.status != "fit" else [])],
            "finding": messages.drifted_finding(check.judge, reasons[0]),
            "labels_needed": None,
            "next_step": next_step.DRIFTED_STEP,
            "certificate": None,
        }
    return check.model_copy(update=update)

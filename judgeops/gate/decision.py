"""From the limits' outcomes to one answer: fit, unfit, undecided or stale."""

from collections.abc import Mapping, Sequence
from functools import partial

from judgeops.calibration.raters import rater_alphas
from judgeops.calibration.subjects import Subject, chosen_fields, label_notes, significant_shift
from judgeops.calibration.systems import family_notes
from judgeops.calibration.wording import counted
from judgeops.gate import findings, messages, next_step
from judgeops.gate import scope as scopes
from judgeops.gate.error_budget import ErrorBudget
from judgeops.gate.evidence import CheckedJudge, GateEvidence, LimitTest
from judgeops.gate.labels_needed import labels_wanted
from judgeops.gate.limit_checks import drift_test, error_tests, probe_tests, rater_tests
from judgeops.gate.results import Check, LimitCheck, Status
from judgeops.model.definition import Scope
from judgeops.model.pool import Pool
from judgeops.model.probes import StoredProbe


def check_pool(
    pool: Pool,
    judge: str | None = None,
    *,
    by: Sequence[str] = (),
    criteria: Sequence[str] = (),
    scope: Scope | None = None,
) -> Check:
    """One look at a table or a folder. `by` adds strata to those that the set declares."""
    candidate = CheckedJudge.of(pool, judge, criteria, scope)
    if reasons := messages.outdated(candidate):
        return stale(candidate, reasons, next_step.regrade(candidate))
    evidence = weigh(candidate, chosen_fields(pool, [*pool.definition.strata, *by]), {}, {})
    evidence.notes[:0] = [*pool.notes, messages.ONE_LOOK]
    return decide(candidate, evidence)


def weigh(
    candidate: CheckedJudge,
    fields: Sequence[str],
    budgets: Mapping[str, ErrorBudget],
    probes: Mapping[str, Mapping[str, StoredProbe]],
) -> GateEvidence:
    """Test every limit on the holdout. `budgets` and `probes` are by version id."""
    pool = candidate.pool
    subjects = [Subject(pool, version, "holdout") for version in candidate.versions]
    evidence = GateEvidence(notes=list(label_notes(pool, candidate.criteria, subjects)))
    for subject in subjects:
        version, checks = subject.version, evidence.limits
        budget = budgets.get(version.id, ErrorBudget())
        rater_limit = pool.definition.rater_limit(version.criterion)
        checks += check_limits(subject, fields, budget)
        if shift := significant_shift(subject):
            checks.append(_worded(subject, drift_test(shift), shift.sentence(subject.name)))
        alphas = rater_alphas(pool, version.criterion, by=fields, within=pool.within("holdout"))
        for test in rater_tests(alphas, rater_limit, budget):
            checks.append(_worded(subject, test, messages.rater_reason(test, pool.definition.unit)))
        for test in probe_tests(subject, fields, probes.get(version.id, {}), budget):
            checks.append(_worded(subject, test, messages.probe_reason(test)))
        rows = subject.rows(fields)
        evidence.results.extend(rows)
        evidence.notes[:0] = filter(None, [rows[0].referral_note])
        for stratum in scopes.unrepresented_strata(subject, fields):
            evidence.unrepresented.append((version.criterion, stratum))
        if subject.estimates.overall.labelled and not alphas[0].items:
            evidence.notes.append(messages.SINGLE_RATER)
        if any("alt_test" in row.limits for row in rows):
            evidence.notes.append(messages.NOISY_RATERS)
        evidence.notes.extend(family_notes(subject))
    return evidence


def check_limits(subject: Subject, fields: Sequence[str], budget: ErrorBudget) -> list[LimitCheck]:
    """The limits on the judge's own errors, without those on drift, raters and probes."""
    tests = error_tests(subject, fields, budget)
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
        worst_bound=test.worst_bound,
        best_bound=test.best_bound,
        seems=test.seems,
        labels_needed=None if test.limit.demands_perfection else test.labels_needed,
    )


def decide(
    candidate: CheckedJudge,
    evidence: GateEvidence,
    hidden: scopes.Hidden = lambda check: False,
    if_fit_overall: str = findings.WOULD_CERTIFY,
) -> Check:
    """Unfit if a limit is broken; else undecided if one that the scope needs is open or untested;
    else fit. `if_fit_overall` ends the finding where only strata keep it undecided."""
    definition, name = candidate.pool.definition, candidate.name
    needed = scopes.required(definition, evidence, candidate.scope)
    reasons_for = partial(messages.reasons, candidate, needed)
    graded = [version.criterion for version in candidate.versions]
    ungraded = [criterion for criterion in candidate.criteria if criterion not in graded]
    known = {} if ungraded else _known(candidate, evidence, hidden)

    def answer(
        status: Status, finding: str, reasons: list[str], step: next_step.Step, **fields: object
    ) -> Check:
        return candidate.answer(
            status,
            finding,
            reasons,
            **step.fields,
            limits=evidence.limits,
            results=evidence.results,
            waivers=reasons_for("waived"),
            notes=list(dict.fromkeys(evidence.notes)),
            **known,
            **fields,
        )

    if broken := reasons_for("broken"):
        finding = findings.finding("unfit", name, broken[0])
        return answer(
            "unfit", finding, broken, next_step.after_unfit(candidate, evidence), labels_needed=0
        )
    still_open = reasons_for("open")
    if ungraded:
        reason, step = messages.ungraded(candidate, ungraded), next_step.grade_missing(candidate)
        return answer(
            "undecided", findings.undecided_finding(name, reason), [reason, *still_open], step
        )
    if still_open:
        wanted, labels = labels_wanted(needed)
        ending = ""
        if candidate.scope == "overall":
            ending = " overall"
        elif known["fit_overall"]:
            ending = f" in every stratum; {if_fit_overall}"
        elif (fewer := _labels_for_overall(candidate, evidence)) and 2 * fewer <= (labels or 0):
            ending = (
                f" in every stratum; `--scope overall` needs about {counted(fewer, 'more label')}"
            )
        shown = findings.what_is_shown(evidence, needed, hidden)
        finding = findings.undecided_finding(name, shown, ending)
        reasons = [*still_open, *messages.shortfall(wanted, labels)]
        step = next_step.while_undecided(candidate, needed, wanted, labels)
        return answer(
            "undecided", finding, reasons, step, labels_needed=labels, labels_wanted=wanted
        )
    reasons = messages.fit_reasons(evidence, reasons_for("waived"), candidate.scope)
    finding = findings.finding("fit", name, reasons[0])
    if candidate.scope == "overall":
        overall = findings.overall_finding(name, scopes.unproven(evidence.limits))
        reasons[1:1] = doubts = findings.seem_beyond(evidence, hidden)
        finding = " ".join([overall, *doubts, *messages.referrals(evidence, name)])
    reasons[1:1] = far = messages.far_numbers(definition, evidence)
    return answer("fit", " ".join([finding, *far]), reasons, next_step.FIT_STEP, labels_needed=0)


def _labels_for_overall(candidate: CheckedJudge, evidence: GateEvidence) -> int | None:
    """The labels that the scope "overall" needs, if the judge seems to be within its limits."""
    overall = scopes.required(candidate.pool.definition, evidence, "overall")
    if all(check.seems == "within" for check in overall.with_outcome("open")):
        return labels_wanted(overall)[1]
    return None


def _known(
    candidate: CheckedJudge, evidence: GateEvidence, hidden: scopes.Hidden
) -> dict[str, object]:
    """The fields of a `Check` that say what holds today."""
    definition = candidate.pool.definition
    overall = scopes.required(definition, evidence, "overall")
    return {
        "shown": scopes.shown(evidence.limits),
        "unproven": scopes.unproven(evidence.limits),
        "certifiable": scopes.certifiable(definition, evidence, candidate.scope, hidden),
        "certifiable_overall": scopes.certifiable(definition, evidence, "overall", hidden),
        "fit_overall": all(check.holds for check in overall.limits),
    }


def stale(candidate: CheckedJudge, reasons: Sequence[str], step: next_step.Step) -> Check:
    finding = findings.finding("stale", candidate.name, reasons[0])
    return candidate.answer("stale", finding, reasons, **step.fields)


def with_drift(check: Check, reasons: Sequence[str], notes: Sequence[str]) -> Check:
    """The answer for a run, given how its outputs differ from the labelled items."""
    update: dict[str, object] = {"notes": [*notes, *check.notes]}
    if reasons:
        update |= {
            "status": "stale",
            "reasons": [*reasons, *(check.reasons if check.status != "fit" else [])],
            "finding": findings.drifted_finding(check.judge, reasons[0]),
            "labels_needed": None,
            **next_step.DRIFTED_STEP.fields,
            "certificate": None,
            "shown": [],
            "certifiable": {},
            "certifiable_overall": {},
            "fit_overall": False,
        }
    return check.model_copy(update=update)

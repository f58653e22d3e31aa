"""Test each of a judge's limits. There are only numbers here; `messages` has the words.

A limit is met if its one-sided bound on the bad side is within it, with ties and missing verdicts
counted against the judge. Fit needs every limit to be met, so this needs no correction for
multiplicity (an intersection-union test). A limit is broken if the bound on the good side is
beyond it, with those items counted in the judge's favour. One broken limit makes a judge unfit, so
that test is Bonferroni-corrected. Any other limit is open.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Literal, cast

from judgeops.calibration.raters import RaterAlpha
from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import LEAST_SHIFT, Subject, VerdictShift
from judgeops.gate.alt_test_limit import alt_test_limit
from judgeops.gate.error_budget import RISK, SECOND_RATINGS, ErrorBudget
from judgeops.gate.evidence import LimitTest, OpenCause
from judgeops.gate.labels_needed import FIRST_LABELS, labels_to_settle, rounded_up
from judgeops.model.definition import BoundedName
from judgeops.model.identity import fold
from judgeops.model.limit import Limit
from judgeops.model.probes import SIGNED_PROBES, StoredProbe
from judgeops.results import Figure
from judgeops.stats.estimate import Estimate
from judgeops.stats.inclusion import MIN_LABELS
from judgeops.stats.proportions import magnitude_bounds, share_bounds
from judgeops.stats.ratings import PEOPLE_CONSTANT
from judgeops.stats.sequential import Test

_Tested = Literal[BoundedName, "coverage"]

SEEMS_BEYOND = 0.3
"""Below this p-value, labels are sought to show that a limit is broken, not that all are met.
It changes the advice, and never a decision."""


def error_tests(
    subject: Subject, fields: Sequence[str], budget: ErrorBudget
) -> Iterator[LimitTest]:
    """The judge's error rates, agreement and coverage, over all items and in each stratum."""
    strata = list(subject.strata(fields))
    unfit_risk = _unfit_risk(subject, fields)
    for stratum, estimate in strata:
        for limit in subject.limits(stratum).values():
            if limit.name == "alt_test":
                yield alt_test_limit(subject, stratum, estimate, limit, budget, unfit_risk)
                continue
            untestable = _untestable(subject, stratum, estimate, limit)
            yield untestable or _bound_test(subject, stratum, estimate, limit, budget, unfit_risk)
    if subject.within is None:
        yield from _absent_strata(subject, fields, [stratum for stratum, _ in strata])


def _unfit_risk(subject: Subject, fields: Sequence[str]) -> float:
    """The risk at which each limit is tested for being broken. Every try has the whole of RISK for
    a wrong "unfit", and divides it equally among its limits. Coverage is never broken."""
    tested = len(subject.pool.definition.probe_limits(subject.version.criterion))
    for stratum, estimate in subject.strata(fields):
        if estimate.labelled:
            tested += len(subject.limits(stratum).keys() - {"coverage"})
    return RISK / max(tested, 1)


def _bound_test(
    subject: Subject,
    stratum: Stratum,
    estimate: Estimate,
    limit: Limit,
    budget: ErrorBudget,
    unfit_risk: float,
) -> LimitTest:
    name = cast("_Tested", limit.name)
    figure = estimate.tested(name)
    test = partial(LimitTest, limit, stratum, value=figure.value, estimate=estimate)
    if name == "coverage":  # compared as counted, and never broken: regrading can raise it
        if limit.allows(figure.value):
            return test("met", bound=figure.value)
        return test("open", "low_coverage", bound=figure.value)

    assert figure.value is not None
    worst_case = figure.value if figure.worst is None else figure.worst
    best_case = figure.value if figure.best is None else figure.best
    to_meet, to_break = budget.test(stratum), budget.test(stratum, unfit_risk)
    # A test allows for stopping on its own figure. Stopping on those of the strata within it
    # flatters the judge, which matters only to the bound on the bad side.
    plain = estimate.uncorrected if estimate.posterior.uncorrected else estimate
    wary = estimate if not stratum and subject.estimates.follows_strata else plain
    against = wary.tail(name, limit.bad_side, "worst")
    in_favour = plain.tail(name, limit.good_side, "best")
    assert against and in_favour, "a defined figure has tails"
    # Neither bound may lie inside the 95% interval.
    worst = limit.worst(to_meet.bound(against), getattr(wary.tested(name), limit.bad_side))
    best = limit.best(to_break.bound(in_favour), getattr(plain.tested(name), limit.good_side))
    test = partial(test, best_bound=best)
    if limit.allows(worst):
        return test("met", bound=worst)
    if not limit.allows(best):
        return test("broken", bound=best, worst_bound=worst)

    # The limit is open. The rest says why, and how many labels would settle it.
    # New labels go where labels are sparse, so each is worth more than an earlier one.
    worth = ceil(estimate.labelled * subject.estimates.label_worth)
    still_open = partial(test, "open", bound=worst)
    if limit.allows(best_case) and not limit.allows(worst_case):
        return still_open("unresolved")  # more labels would bring more ties
    if estimate.compared < MIN_LABELS:
        # So few say nothing of the labels needed, and that number would give their values away.
        cause: OpenCause = "bound_beyond" if limit.allows(best_case) else "estimate_beyond"
        return still_open(cause, labels_needed=FIRST_LABELS)
    labels_to_meet = labels_to_settle(against, limit, worth, to_meet)
    if limit.allows(best_case):
        return still_open("bound_beyond", seems="within", labels_needed=labels_to_meet)
    labels_to_break = labels_to_settle(in_favour, limit, worth, to_break)
    beyond = partial(still_open, "estimate_beyond")
    if not limit.allows(in_favour.bound(SEEMS_BEYOND)):
        return beyond(seems="beyond", labels_needed=labels_to_break)
    return beyond(labels_needed=min(labels_to_break, labels_to_meet))


def _untestable(
    subject: Subject, stratum: Stratum, estimate: Estimate, limit: Limit
) -> LimitTest | None:
    """The outcome of a limit whose figure has no bound, if this is one."""
    name = cast("_Tested", limit.name)
    value = estimate.tested(name).value
    test = partial(LimitTest, limit, stratum, value=value, estimate=estimate)
    if not estimate.labelled:
        return test("open", "no_label", labels_needed=FIRST_LABELS)
    if _lacks_a_class(subject, estimate, name):
        if subject.pool.definition.waived(name, subject.version.criterion, stratum):
            return test("waived")
        more = max(estimate.labelled, FIRST_LABELS - estimate.labelled)
        return test("open", "one_class", labels_needed=rounded_up(more))
    if value is not None:
        return None
    if name == "coverage":
        return test("open", "undefined")
    if estimate.refusal or not estimate.counts[:-1, :-1].any():
        # Another stratum lacks labels, and asks for them itself; or it is verdicts that lack.
        return test("open", "no_estimate")
    return test("open", "undefined", labels_needed=FIRST_LABELS)


def _lacks_a_class(subject: Subject, estimate: Estimate, name: _Tested) -> bool:
    """False pass needs a failing label, false failure a passing one, and agreement two."""
    if name == "spearman":
        return estimate.figure(name).reason == PEOPLE_CONSTANT
    criterion, sizes = subject.criterion, estimate.counts[:-1].sum(axis=1)
    labels = [value for value, size in zip(criterion.values, sizes, strict=True) if size]
    passing = {label in criterion.passing for label in labels}
    if name == "false_pass":
        return passing == {True}
    if name == "false_failure":
        return passing == {False}
    return name in ("kappa", "weighted_kappa") and len(labels) == 1


def _absent_strata(
    subject: Subject, fields: Sequence[str], present: Sequence[Stratum]
) -> Iterator[LimitTest]:
    """A stratum without a held-out item keeps the gate open."""
    for field in fields:
        names = subject.pool.field(field).names
        limited = subject.pool.definition.limited_strata(subject.version.criterion, field)
        unknown = [name for name in limited if fold(name) not in map(fold, names)]
        for name in (*subject.pool.remaining_field(field).names, *unknown):
            if (stratum := {field: name}) not in present:
                yield LimitTest(
                    subject.limits(stratum)["coverage"],
                    stratum,
                    "open",
                    "unknown_stratum" if name in unknown else "no_item",
                    labels_needed=FIRST_LABELS,
                )


def drift_test(shift: VerdictShift) -> LimitTest:
    """Unsampled items on which the judge's verdicts differ keep the gate open until they have
    labels. They say nothing of its errors, so they never make it unfit."""
    limit, size = Limit("drift", LEAST_SHIFT), abs(shift.after - shift.before)
    return LimitTest(limit, shift.stratum, "open", "drift", size, labels_needed=FIRST_LABELS)


def rater_tests(
    alphas: Sequence[RaterAlpha], limit: Limit, budget: ErrorBudget
) -> Iterator[LimitTest]:
    """Alpha must be shown to reach its limit over all items. A stratum has fewer items that were
    rated twice, so it counts only when its whole interval is too low. A low alpha is no fault of
    the judge, so this limit is never broken."""
    for alpha in alphas:
        value, low, high = alpha.figure.value, alpha.figure.low, alpha.figure.high
        if value is None or low is None or high is None or alpha.low is None:
            continue
        if alpha.stratum and limit.allows(high):
            continue
        to_meet = budget.test(SECOND_RATINGS)
        bound = high if alpha.stratum else min(to_meet.bound(alpha.low), low)
        test = partial(LimitTest, limit, alpha.stratum, value=value, bound=bound, items=alpha.items)
        if limit.allows(bound):
            yield test("met")
        elif limit.allows(value):
            needed = labels_to_settle(alpha.low, limit, alpha.items, to_meet)
            yield test("open", "bound_beyond", seems="within", labels_needed=needed)
        elif limit.allows(high):
            too_few = max(FIRST_LABELS - alpha.items, 0)
            yield test("open", "estimate_beyond", labels_needed=too_few or None)
        else:
            yield test("open", "raters_disagree")


def probe_tests(
    subject: Subject, fields: Sequence[str], stored: Mapping[str, StoredProbe], budget: ErrorBudget
) -> Iterator[LimitTest]:
    """Probes that need no calls come from the verdicts, and the rest from `stored` results."""
    thresholds = subject.pool.definition.probe_limits(subject.version.criterion)
    if not thresholds:
        return
    from judgeops.calibration.offline_probes import offline_figures

    figures = {name: probe.figure for name, probe in stored.items()}
    tests_at: dict[str, Callable[[float], Test]] = {
        name: partial(budget.test_of_run, probe.runs) for name, probe in stored.items()
    }
    for name, figure in offline_figures(subject.pool, subject.version, "holdout").items():
        if figure.value is not None:
            # A signed probe rests on the labels, and any other on the verdicts alone.
            figures[name] = figure
            tests_at[name] = partial(budget.test, {} if name in SIGNED_PROBES else None)
    unfit_risk = _unfit_risk(subject, fields)
    for name, threshold in thresholds.items():
        figure = figures.get(name, Figure.undefined("unmeasured"))
        limit = Limit(f"probes.{name}", threshold)
        if figure.value is None:
            yield LimitTest(limit, {}, "open", "undefined")
            continue
        bounds = magnitude_bounds if name in SIGNED_PROBES else share_bounds
        worst = bounds(figure, tests_at[name](budget.risk).bound)[1]
        best = bounds(figure, tests_at[name](unfit_risk).bound)[0]
        test = partial(LimitTest, limit, {}, value=abs(figure.value))
        if limit.allows(worst):
            yield test("met", bound=worst)
        elif not limit.allows(best):
            yield test("broken", bound=best, worst_bound=worst)
        else:
            seems_within = limit.allows(abs(figure.value))
            yield test(
                "open", "bound_beyond", bound=worst, seems="within" if seems_within else None
            )

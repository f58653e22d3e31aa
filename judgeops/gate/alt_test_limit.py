"""Test the limit `alt_test`: the least share of the raters that the judge must win against.

The report's test holds for one look. Here each rater's mean lead gets the test that the error
budget allows, with a missing verdict as a loss, and Holm's (1979) procedure divides the risk among
the raters. So the chance of ever counting a rater whom the judge does not beat is within that risk.
"""

from collections.abc import Sequence
from functools import partial
from math import ceil

from judgeops.calibration.alt_test import tested
from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import Subject
from judgeops.gate.error_budget import ErrorBudget, second_ratings
from judgeops.gate.evidence import LimitTest
from judgeops.gate.labels_needed import FIRST_LABELS, labels_to_settle
from judgeops.model.limit import Limit
from judgeops.stats.alt_test import LeftOut
from judgeops.stats.estimate import Estimate


def alt_test_limit(
    subject: Subject,
    stratum: Stratum,
    estimate: Estimate,
    limit: Limit,
    budget: ErrorBudget,
    unfit_risk: float,
) -> LimitTest:
    """Its `labels_needed` are items that several raters label."""
    test = partial(LimitTest, limit, stratum, estimate=estimate)
    if not estimate.labelled:
        return test("open", "no_label", labels_needed=FIRST_LABELS)
    if estimate.refusal:
        return test("open", "no_estimate")
    result, raters = subject.contests.result(stratum), tested(subject.contests.raters(stratum))
    if result is None and raters:
        return test("open", "unresolved")
    if result is None:
        return test("open", "undefined", labels_needed=FIRST_LABELS)

    lead, count = Limit("lead", result.epsilon), len(raters)
    against, in_favour = ([rater.resolved(case) for rater in raters] for case in (1, -1))
    test_at = partial(budget.test, second_ratings(stratum))
    unbeaten = [rater.tail("high") for rater in against]
    while unbeaten:
        to_beat = test_at(budget.risk / len(unbeaten))
        left = [tail for tail in unbeaten if not lead.allows(to_beat.bound(tail))]
        if len(left) == len(unbeaten):
            break
        unbeaten = left
    to_lose = test_at(unfit_risk / count)
    worst = (count - len(unbeaten)) / count
    best = sum(lead.allows(to_lose.bound(rater.tail("low"))) for rater in in_favour) / count
    worst, best = min(worst, result.winning_rate), max(best, result.winning_rate)
    test = partial(test, value=result.winning_rate, best_bound=best, items=count)
    if limit.allows(worst):
        return test("met", bound=worst)
    if not limit.allows(best):
        return test("broken", bound=best, worst_bound=worst)

    wins = ceil(limit.threshold * count - 1e-9)

    def decider(cases: Sequence[LeftOut]) -> LeftOut:
        """The last of the raters that the judge would have to beat, from the weakest up."""
        return sorted(cases, key=lambda rater: rater.mean)[wins - 1]

    still_open, items = partial(test, "open", bound=worst), subject.contests.items(stratum)
    if not lead.allows(decider(in_favour).mean):
        labels = labels_to_settle(decider(in_favour).tail("low"), lead, items, to_lose)
        return still_open("estimate_beyond", seems="beyond", labels_needed=labels)
    if not lead.allows(decider(against).mean):
        return still_open("unresolved")
    to_meet = test_at(budget.risk / (count - wins + 1))
    needs = sorted(labels_to_settle(rater.tail("high"), lead, items, to_meet) for rater in against)
    return still_open("bound_beyond", seems="within", labels_needed=needs[wins - 1])

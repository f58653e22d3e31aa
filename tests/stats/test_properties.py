"""Properties that every interval and test must have, run over one table of them all."""

import doctest
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

import krippendorff
import numpy as np
import pytest
from scipy import stats
from scipy.special import logit
from sklearn import metrics

import judgeops.stats
from judgeops.results import Figure
from judgeops.stats import agreement, concordance, paired, proportions, run_correction
from judgeops.stats.alt_test import LeftOut
from judgeops.stats.amounts import Amounts
from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.correction import corrected_pass_rate
from judgeops.stats.drift import canary, shift
from judgeops.stats.drift.style_shift import stratified_auc
from judgeops.stats.estimate import Estimate, Pair
from judgeops.stats.games import Games
from judgeops.stats.grouping import Families
from judgeops.stats.means import Clustered, mean_score
from judgeops.stats.rating_means import GroupMeans
from judgeops.stats.ratings import RatedSample
from judgeops.stats.sign_flips import sign_flip_p
from judgeops.stats.survey import FIRST_CELL, Survey, Tabulation
from judgeops.stats.system_ratings import bradley_terry
from tests.support.intervals import share_interval


class Data(NamedTuple):
    """A row for each item. `answers` has four columns of 0 and 1: a person's, then judges'."""

    answers: np.ndarray
    score: np.ndarray
    family: np.ndarray

    @classmethod
    def simulated(cls, seed, size=90, copies=1):
        rng = np.random.default_rng(seed)
        answers = (rng.random((size, 1)) < 0.6) ^ (rng.random((size, 4)) < 0.15)
        return cls(answers.astype(np.int8), rng.random(size).round(2), np.arange(size) // copies)

    def take(self, rows):
        return Data(*(column[rows] for column in self))

    @property
    def human(self):
        return self.answers[:, 0]

    @property
    def judge(self):
        return self.answers[:, 1]

    @property
    def votes(self):
        return np.eye(2, dtype=int)[self.answers].sum(axis=1)

    @property
    def change(self):
        return self.score * (self.human - self.judge)


def estimates(data, *judges):
    """Class 0 is a pass. The items with a score under a half stand in for a sample."""
    labelled = np.flatnonzero(data.score < 0.5) if len(judges) == 1 else np.arange(len(data.score))
    cell = np.full(len(data.score), FIRST_CELL)
    rate = np.full(FIRST_CELL + 1, len(labelled) / len(cell))
    human = data.human[labelled]
    survey = Survey(2, Families.of(data.family), cell, rate, labelled, human, rate[0 * human], 9)
    tabulation = Tabulation(survey, 0 * cell, list(judges))
    return [Estimate(tabulation.posterior(0, n), (True, False), seed=n) for n in range(len(judges))]


def sampled(name):
    return lambda data: estimates(data, data.judge)[0].figure(name)


def counted(name):
    return lambda data: estimates(data, data.judge, data.answers[:, 2])[0].figure(name)


def post_stratified_weights(data):
    labelled = data.score < 0.5
    labels = np.maximum(np.bincount(data.judge, labelled), 1)
    return labelled * (np.bincount(data.judge) / labels)[data.judge]


def paired_test(data):
    return paired.PairedTest(Clustered.of(data.change, data.family))


def t_interval(data):
    test = paired_test(data)
    low, high = test.t_interval()
    return Figure(value=test.differences.mean, low=low, high=high)


def run_share(data):
    """A run numbers its families by their tasks' names, so only its value ignores those."""
    family = np.unique(data.family, return_inverse=True)[1]
    run = run_correction.WeightedScores(family, np.ones(len(family)), data.judge * 1.0)
    bootstrap, rates = Bootstrap(np.arange(len(family))), (np.full(2001, 0.1), np.full(2001, 0.1))
    total = run_correction.by_error_rates(bootstrap, run, [(run.weight > 0, rates)])
    return run_correction.corrected_share(bootstrap, total, run).within(0, 1).value


def rated(name):
    def figure(d):
        return RatedSample(d.human * 1.0, d.score, np.ones(len(d.score)), d.family, (0, 1)).figure(
            name
        )

    return figure


def mean_rating(data):
    """A judge's verdict is its cell. The items with a score under a half stand in for a sample."""
    labelled, one = np.flatnonzero(data.score < 0.5), 0 * data.family
    sample = labelled, post_stratified_weights(data)[labelled], data.human[labelled] * 1.0
    return GroupMeans.of(one, data.judge, one * 1.0, Families.of(data.family), *sample).figure(0)


def two_systems(data):
    first = np.zeros(len(data.score), dtype=int)
    return Games.of(2, first, first + 1, data.human * 1.0, 1 + data.score, data.family)


def rating_gap(data):
    return logit(np.average(data.human, weights=1 + data.score))


def shift_p(data):
    before, after = (shift.Shares.of(column, 2, data.family) for column in (data.human, data.judge))
    return shift.mix_p_value(before, after)


def fishers_p(data):
    table = [np.bincount(column, minlength=2) for column in (data.human, data.judge)]
    return min(1, 2 * min(stats.fisher_exact(table, side).pvalue for side in ("less", "greater")))


def odd_one_out_p(data):
    three_to_one = np.isin(data.answers.sum(axis=1), (1, 3))
    new_is_odd = three_to_one & (np.ptp(data.answers[:, :3], axis=1) == 0)
    return stats.binom.sf(new_is_odd.sum() - 1, three_to_one.sum(), 1 / 4)


def same(numbers):
    return numbers


def complement(numbers):
    return [1 - numbers[index] for index in ([0, 2, 1] if len(numbers) == 3 else [0])]


def negated(numbers):
    return [number - 1 for number in complement(numbers)]


class Method(NamedTuple):
    """`reference` gives the value, or the value and its limits, for independent items.
    `swapped` says what becomes of those when 0 and 1 change places, if anything is known."""

    compute: Callable
    reference: Callable
    swapped: Callable | None = same


METHODS = {
    "clustered_share": Method(
        lambda d: proportions.clustered_share(d.human, d.family),
        lambda d: (d.human.mean(), *share_interval(d.human.sum(), len(d.human))),
        complement,
    ),
    "share_difference": Method(
        lambda d: proportions.share_difference(
            d.answers.T[:2] * 1.0, np.ones((2, len(d.score))), d.family
        ),
        lambda d: d.human.mean() - d.judge.mean(),
        negated,
    ),
    "mean_score": Method(lambda d: mean_score(d.score, d.family), lambda d: d.score.mean()),
    "Amounts mean": Method(lambda d: Amounts(d.score, d.family).mean(), lambda d: d.score.mean()),
    "Amounts median": Method(
        lambda d: Amounts(d.score, d.family).quantile(0.5),
        lambda d: (np.median(d.score), *stats.quantile_test(d.score).confidence_interval()),
    ),
    "Estimate false pass": Method(
        counted("false_pass"), lambda d: 1 - metrics.recall_score(d.human, d.judge), None
    ),
    "Estimate false failure": Method(
        counted("false_failure"),
        lambda d: 1 - metrics.recall_score(d.human, d.judge, pos_label=0),
        None,
    ),
    "Estimate kappa": Method(
        counted("kappa"), lambda d: metrics.cohen_kappa_score(d.human, d.judge)
    ),
    "Estimate sampled kappa": Method(
        sampled("kappa"),
        lambda d: metrics.cohen_kappa_score(
            d.human, d.judge, sample_weight=post_stratified_weights(d)
        ),
    ),
    "Estimate sampled agreement": Method(
        sampled("agreement"),
        lambda d: metrics.accuracy_score(
            d.human, d.judge, sample_weight=post_stratified_weights(d)
        ),
    ),
    "Estimate sampled pass rate": Method(
        sampled("pass_rate"),
        lambda d: np.average(d.human == 0, weights=post_stratified_weights(d)),
        complement,
    ),
    "Pair": Method(
        lambda d: Pair(*estimates(d, d.judge, d.answers[:, 2])).difference("agreement"),
        lambda d: (d.human == d.answers[:, 2]).mean() - (d.human == d.judge).mean(),
    ),
    "spearman": Method(rated("spearman"), lambda d: stats.spearmanr(d.human, d.score)[0], None),
    "kendall": Method(rated("kendall"), lambda d: stats.kendalltau(d.human, d.score)[0], None),
    "pearson": Method(rated("pearson"), lambda d: stats.pearsonr(d.human, d.score)[0], None),
    "mae": Method(rated("mae"), lambda d: metrics.mean_absolute_error(d.human, d.score), None),
    "bias": Method(rated("bias"), lambda d: d.score.mean() - d.human.mean(), None),
    "LeftOut p": Method(
        lambda d: LeftOut(d.human - d.judge, np.ones(len(d.score)), d.family).p(0.1),
        lambda d: stats.ttest_1samp(d.human - d.judge, 0.1, alternative="less").pvalue,
        None,
    ),
    "corrected_pass_rate": Method(
        lambda d: corrected_pass_rate(
            d.human[d.score < 0.5], d.judge[d.score < 0.5], d.judge[d.score >= 0.5]
        ),
        lambda d: np.average(d.human, weights=post_stratified_weights(d)),
        complement,
    ),
    "GroupMeans": Method(
        mean_rating, lambda d: np.average(d.human, weights=post_stratified_weights(d)), complement
    ),
    "bradley_terry": Method(
        lambda d: bradley_terry(two_systems(d))[0], lambda d: rating_gap(d) / 2, negated
    ),
    "corrected_share": Method(run_share, lambda d: (d.judge.mean() - 0.1) / 0.8, complement),
    "alpha": Method(
        lambda d: agreement.alpha(d.votes, d.family, level="nominal"),
        lambda d: krippendorff.alpha(d.answers.T, level_of_measurement="nominal"),
    ),
    "interval_alpha": Method(
        lambda d: (
            agreement.interval_alpha(
                (d.answers * d.score[:, None]).ravel(),
                np.arange(len(d.score)).repeat(4),
                d.family,
                np.ones(len(d.score)),
            ).figure
        ),
        lambda d: krippendorff.alpha(d.answers.T * d.score, level_of_measurement="interval"),
        None,
    ),
    "concordance_beside_rater": Method(
        lambda d: concordance.concordance_beside_rater(
            d.answers.ravel(), np.arange(len(d.score)).repeat(4), d.judge, d.family, d.score * 0 + 1
        )[0],
        lambda d: metrics.cohen_kappa_score(d.answers.ravel(), d.judge.repeat(4)),
    ),
    "pair_concordance": Method(
        lambda d: concordance.pair_concordance(
            *(d.answers[:, :2] + d.answers[:, 2:]).T, d.family, np.ones(len(d.score))
        ),
        lambda d: metrics.cohen_kappa_score(
            *(d.answers[:, :2] + d.answers[:, 2:]).T, weights="quadratic"
        ),
    ),
    "pair_kappa": Method(
        lambda d: agreement.pair_kappa(d.human, d.judge, d.family, 2),
        lambda d: metrics.cohen_kappa_score(d.human, d.judge),
    ),
    "beside_rater": Method(
        lambda d: agreement.beside_rater(d.votes, d.judge, d.family, np.ones(len(d.score)))[0],
        lambda d: metrics.cohen_kappa_score(d.answers.ravel(), d.judge.repeat(4)),
    ),
    "PairedTest p": Method(
        lambda d: paired_test(d).p, lambda d: stats.ttest_1samp(d.change, 0).pvalue
    ),
    "PairedTest interval": Method(
        t_interval,
        lambda d: (d.change.mean(), *stats.ttest_1samp(d.change, 0).confidence_interval()),
        negated,
    ),
    "sign_flip_p": Method(
        lambda d: sign_flip_p(np.bincount(d.family, d.human - d.judge)),
        lambda d: (
            stats.binomtest(int((d.human > d.judge).sum()), int((d.human != d.judge).sum())).pvalue
        ),
    ),
    "mix_p_value": Method(shift_p, fishers_p),
    "changed_answers": Method(
        lambda d: canary.changed_answers(d.answers[:, :3], d.answers[:, 3]).p, odd_one_out_p
    ),
    "more_unresolved": Method(
        lambda d: canary.more_unresolved(d.answers[:, :3] > 0, d.answers[:, 3] > 0).p,
        lambda d: stats.poisson_binom.sf(d.answers[:, 3].sum() - 1, d.answers.mean(axis=1)),
        None,
    ),
    "stratified_auc": Method(
        lambda d: stratified_auc(d.score, d.human > 0, 0 * d.family)[0],
        lambda d: metrics.roc_auc_score(d.human, d.score),
        complement,
    ),
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
every_sample = pytest.mark.parametrize(
    "data", [Data.simulated(1), Data.simulated(2, 200, copies=4)], ids=["alone", "families"]
)


def numbers(result):
    return [result.value, result.low, result.high] if isinstance(result, Figure) else [result]


@every_method
@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_library(method, seed):
    data = Data.simulated(seed)
    expected = np.atleast_1d(method.reference(data))
    assert numbers(method.compute(data))[: len(expected)] == pytest.approx(expected, abs=2e-6)


@every_method
@every_sample
def test_neither_row_order_nor_family_names_change_it(method, data):
    rng = np.random.default_rng(0)
    renamed = data._replace(family=rng.permutation(data.family.max() + 1)[data.family])
    shuffled = renamed.take(rng.permutation(len(data.score)))
    assert numbers(method.compute(shuffled)) == pytest.approx(numbers(method.compute(data)), 1e-12)


@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if method.swapped])
@every_sample
def test_swapping_the_classes_changes_it_as_declared(name, data):
    """Limits may move by the bootstrap's Monte Carlo error."""
    method = METHODS[name]
    value, *limits = method.swapped(numbers(method.compute(data)))
    swapped = numbers(method.compute(data._replace(answers=1 - data.answers)))
    assert swapped[0] == pytest.approx(value)
    assert swapped[1:] == pytest.approx(limits, abs=0.08 * np.ptp(limits or 0))


DEGENERATE = {
    "one item": Data(np.array([[1, 0, 1, 1]], np.int8), np.array([0.2]), np.array([0])),
    "one family": Data.simulated(3, 30, copies=30),
    "all 0": Data(np.zeros((30, 4), np.int8), np.zeros(30), np.arange(30)),
    "all 1": Data(np.ones((30, 4), np.int8), np.full(30, 0.4), np.arange(30)),
    "always opposed": Data(
        np.array([[0, 1, 0, 1], [1, 0, 1, 0]] * 15, np.int8), np.full(30, 0.4), np.arange(30)
    ),
}


@every_method
@pytest.mark.parametrize("data", DEGENERATE.values(), ids=DEGENERATE)
def test_degenerate_input_gives_an_honest_answer_or_a_reason(method, data):
    result = method.compute(data)
    if not isinstance(result, Figure):
        assert 0 <= result <= 1
    elif None in numbers(result):
        assert result.reason
    else:
        assert result.low <= result.value <= result.high
        assert result.low < result.high or method is METHODS["Amounts median"]


MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(judgeops.stats.__path__, "judgeops.stats.")
]
NO_STATISTICS = ("grouping", "multipliers", "survey_draws")


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_each_public_function_has_an_example_that_runs(module):
    assert doctest.testmod(module, optionflags=doctest.ELLIPSIS).failed == 0
    if module.__name__.endswith(NO_STATISTICS):
        return
    examples = "".join(
        example.source for test in doctest.DocTestFinder().find(module) for example in test.examples
    )
    functions = [
        name
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    ]
    assert [name for name in functions if name not in examples] == []

"""Exact tests of whether a judge answers fixed questions as it did, and the choice of questions.

`baseline` has a row per question and a column for each of r repeats, and `new` has one more answer
per question. The tests assume that calls are independent. If the judge is unchanged, a question's
r + 1 answers are then exchangeable, however noisy the judge is on it. All condition on the
unordered answers to each question, so they are permutation tests and need no model of the noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from judgeops.stats.grouping import Codes, Floats, Mask

RANDOM_SHARE = 0.25
"""This part of a canary is drawn at random, to catch changes that spare the borderline items."""
JITTER = 0.01
"""Numbers within this share of their range count as equal. Otherwise a judge that always repeats
itself would raise an alert when new hardware changes a last digit."""


@dataclass(frozen=True, slots=True)
class CanaryTest:
    """`flagged` marks the questions that the statistic counts. Noise alone gives `expected`."""

    flagged: Mask
    expected: float
    p: float

    @property
    def count(self) -> int:
        return int(self.flagged.sum())


def changed_answers(baseline: Codes, new: Codes) -> CanaryTest:
    """The exact binomial test that the new answers are no more often the odd one out.

    Of the n questions whose answers split r to 1, let k have the new answer as the odd one. With
    no change, k is Binomial(n, 1 / (r + 1)), and p = P(K ≥ k). Each repeat of the baseline is the
    odd one (n − k) / r times on average, which is `expected`. This needs r ≥ 2.

    >>> test = changed_answers(np.array([[0, 0, 0], [1, 1, 1], [0, 0, 0]]), np.array([1, 0, 0]))
    >>> test.count, round(test.p, 4)
    (2, 0.0625)
    """
    repeats = baseline.shape[1]
    answers = np.column_stack([baseline, new])
    agreeing = (answers[:, :, None] == answers[:, None, :]).sum(axis=2)
    one_differs = agreeing.max(axis=1, initial=0) == repeats
    new_differs = one_differs & (agreeing[:, -1] == 1)
    n, k = int(one_differs.sum()), int(new_differs.sum())
    p = float(bdtrc(k - 1, n, 1 / (repeats + 1))) if k else 1.0  # the binomial's P(K > k − 1)
    return CanaryTest(new_differs, (n - k) / repeats, p)


def moved_numbers(baseline: Floats, new: Floats) -> CanaryTest:
    """Exact rank tests that the new numbers, from 0 to 1, are no higher than the baseline's, no
    lower, and no further from the question's other answers. p is three times the least of them.

    An answer scores 1 for each other answer to its question that it exceeds by more than JITTER,
    and -1 for each that exceeds it so. With no change, the new answer's score is equally likely to
    be any of the question's r + 1, and convolution gives the distribution of their sum (Friedman's
    test, for one treatment). The flagged questions have the new number beyond all the others.

    >>> baseline = np.array([[0.5, 0.52, 0.48]] * 4)
    >>> moved_numbers(baseline, np.full(4, 0.56)).p == 3 / 4**4
    True
    """
    answers, repeats = np.column_stack([baseline, new]), baseline.shape[1]
    distance = np.abs(answers - answers.mean(axis=1, keepdims=True))
    higher, further = _rank_scores(answers), _rank_scores(distance)
    p = 3 * min(_chance_of_sum(scores) for scores in (higher, -higher, further))
    beyond = np.abs(higher) == repeats
    return CanaryTest(beyond[:, -1], float(beyond[:, :-1].sum() / repeats), min(p, 1.0))


def _rank_scores(answers: Floats) -> Codes:
    difference = answers[:, :, None] - answers[:, None, :]
    signs = np.sign(difference) * (np.abs(difference) > JITTER)
    return np.asarray(signs.sum(axis=2), dtype=np.intp)


def _chance_of_sum(scores: Codes) -> float:
    """That one random score from each row sums to at least the last column's sum."""
    scores = scores - scores.min(axis=1, keepdims=True)
    chances = np.ones(1)
    for row in scores[scores.any(axis=1)]:
        chances = np.convolve(chances, np.bincount(row) / len(row))
    return float(chances[scores[:, -1].sum() :].sum())


def more_unresolved(baseline: Mask, new: Mask) -> CanaryTest:
    """The exact Poisson binomial test that the new answers are no more often unresolved.

    If u of a question's r + 1 answers are unresolved, then with no change the new one is with
    probability u / (r + 1). The count K of unresolved new answers is a sum of such independent
    trials, and p = P(K ≥ k).

    >>> baseline = np.array([[False, False, False], [True, False, False]])
    >>> more_unresolved(baseline, np.array([True, True])).p  # 1/4 × 2/4
    0.125
    """
    repeats, k = baseline.shape[1], int(new.sum())
    expected = float(baseline.sum() / repeats)
    if not k:
        return CanaryTest(new, expected, 1.0)
    from scipy.stats import poisson_binom

    chances = (baseline.sum(axis=1) + new) / (repeats + 1)
    chances = chances[chances > 0]
    # The lower tail of the resolved answers, since SciPy's `sf` is 1 − cdf and loses a small p.
    return CanaryTest(new, expected, float(poisson_binom.cdf(len(chances) - k, 1 - chances)))


def flip_rate(baseline: Codes) -> float:
    """The share of pairs of repeats of one question that disagree.

    >>> flip_rate(np.array([[0, 0, 1], [0, 1, 1], [0, 0, 0], [1, 1, 1]]))
    0.3333333333333333
    """
    questions, repeats = baseline.shape
    disagree = baseline[:, :, None] != baseline[:, None, :]
    return float(disagree.sum() / (questions * repeats * (repeats - 1)))


def pick_canary(difficulty: Floats, groups: Codes, size: int, rng: np.random.Generator) -> Codes:
    """Indexes of RANDOM_SHARE random items, from each group in turn, then of the most difficult.

    A new model mostly changes the verdicts that were borderline for the old one, so these show a
    change in fewer calls. The tests stay exact if the choice ignores the answers that they test.

    >>> difficulty, groups = np.array([0.0, 3.0, 2.0, 0.0, 0.0]), np.zeros(5, dtype=int)
    >>> {1, 2} <= set(pick_canary(difficulty, groups, 3, np.random.default_rng(0)))
    True
    """
    shuffled = rng.permutation(len(difficulty))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    rank_in_group = np.empty(len(difficulty), dtype=np.intp)
    group_starts = np.searchsorted(groups[by_group], groups[by_group])
    rank_in_group[by_group] = np.arange(len(difficulty)) - group_starts
    round_robin = shuffled[np.argsort(rank_in_group[shuffled], kind="stable")]
    at_random = round_robin[: max(1, round(size * RANDOM_SHARE))]
    rest = shuffled[~np.isin(shuffled, at_random)]
    return np.concatenate([at_random, rest[np.argsort(-difficulty[rest], kind="stable")]])[:size]

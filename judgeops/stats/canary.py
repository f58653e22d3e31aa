"""Exact tests of whether a judge answers fixed questions as it did, and which questions to fix.

If nothing changed, a question's new answer and its baseline answers are exchangeable, however
noisy the judge is on it. Both tests condition on each question's answers taken together, so they
need no model of the noise. Answers are integer codes, and `baseline` has a column per repeat.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RANDOM_SHARE = 0.25
"""The part of a canary that is picked blindly, for changes that spare the borderline items."""


@dataclass(frozen=True, slots=True)
class CanaryTest:
    """`found` marks the questions that point to a change. Noise alone would give `expected`."""

    found: NDArray[np.bool_]
    expected: float
    p: float

    @property
    def count(self) -> int:
        return int(self.found.sum())


def changed_answers(baseline: NDArray[np.int8], new: NDArray[np.int8]) -> CanaryTest:
    """Where all answers but one agree, the odd one should be the new one no more than its share."""
    repeats = baseline.shape[1]
    answers = np.column_stack([baseline, new])
    alike = (answers[:, :, None] == answers[:, None, :]).sum(axis=2)
    lopsided = alike.max(axis=1, initial=0) == repeats
    found = lopsided & (alike[:, -1] == 1)
    chances = np.full(lopsided.sum(), 1 / (repeats + 1))
    return CanaryTest(found, (lopsided & ~found).sum() / repeats, _at_least(found.sum(), chances))


def more_unresolved(baseline: NDArray[np.bool_], new: NDArray[np.bool_]) -> CanaryTest:
    """Each of a question's unresolved answers is as likely to be the new one as any other."""
    chances = (baseline.sum(axis=1) + new) / (baseline.shape[1] + 1)
    return CanaryTest(new, baseline.sum() / baseline.shape[1], _at_least(new.sum(), chances))


def flip_rate(baseline: NDArray[np.int8]) -> float:
    """How often two repeats of one question disagree."""
    repeats = baseline.shape[1]
    unlike = baseline[:, :, None] != baseline[:, None, :]
    return float(unlike.sum() / (len(baseline) * repeats * (repeats - 1)))


def pick_canary(
    doubt: NDArray[np.float64], groups: NDArray[np.intp], size: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Some indexes at random, from every group in turn, and then the most doubtful of the rest.

    A new model mostly moves the items that were borderline for the old one, so these find a
    change in fewer calls. The choice may rest on anything but the answers that will be tested.
    """
    shuffled = rng.permutation(len(doubt))
    by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
    turn = np.empty(len(doubt), dtype=np.intp)
    turn[by_group] = np.arange(len(doubt)) - np.searchsorted(groups[by_group], groups[by_group])
    in_turn = shuffled[np.argsort(turn[shuffled], kind="stable")]
    blind = in_turn[: max(1, round(size * RANDOM_SHARE))]
    rest = shuffled[~np.isin(shuffled, blind)]
    return np.concatenate([blind, rest[np.argsort(-doubt[rest], kind="stable")]])[:size]


def _at_least(count: int | np.integer, chances: NDArray[np.float64]) -> float:
    """The chance of `count` or more successes in independent trials."""
    spread = np.ones(1)
    for chance in chances[chances > 0]:
        spread = np.convolve(spread, [1 - chance, chance])
    return min(1.0, float(spread[count:].sum()))

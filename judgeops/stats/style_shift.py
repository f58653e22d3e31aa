"""A classifier two-sample test of style (Lopez-Paz and Oquab, ICLR 2017), within cells.

A logistic regression learns to tell recent texts from reference texts. How well it does on texts
that it never saw, as the area under the ROC curve, is the size of the change: 0.5 is none, and 1
is complete. Texts are compared only within a cell, so a change of mix is no change of style.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from judgeops.stats.style_traits import Excerpt, Trait, measure

FEWEST = 15
"""Each side needs this many comparable texts."""

_FOLDS = 5
_FOLD_INFLATION = 2
"""Every fold is trained on the others, which up to doubles the variance of the rank statistic."""


@dataclass(frozen=True)
class Texts:
    """Independent texts as rows of traits. A family may appear on both sides and in many cells."""

    traits: Sequence[Trait]
    rows: NDArray[np.float64]
    recent: NDArray[np.bool_]
    cell: NDArray[np.int64]
    family: NDArray[np.uint64]

    @classmethod
    def of(
        cls,
        texts: Sequence[Excerpt],
        recent: NDArray[np.bool_],
        cell: NDArray[np.int64],
        family: NDArray[np.uint64],
    ) -> Self:
        return cls(*measure(texts), recent, cell, family)

    def take(self, chosen: NDArray[np.bool_]) -> Self:
        columns = (self.rows, self.recent, self.cell, self.family)
        return type(self)(self.traits, *(column[chosen] for column in columns))  # type: ignore[arg-type]

    def weights(self) -> NDArray[np.float64]:
        """Under these weights the two sides are equally heavy in each cell."""
        cell = np.unique(self.cell, return_inverse=True)[1]
        side = self.recent.astype(np.intp)
        counts = np.bincount(2 * cell + side, minlength=2 * (cell.max(initial=0) + 1))
        return np.asarray(counts[2 * cell + 1 - side] / np.bincount(cell)[cell], dtype=np.float64)


@dataclass(frozen=True, slots=True)
class StyleShift:
    """`changes` complete "The outputs ...", largest first."""

    auc: float
    p: float
    changes: list[str]


def style_shift(texts: Texts) -> StyleShift | None:
    """None when the two sides have too few texts in the same cells."""
    texts = texts.take(texts.weights() > 0)
    if min(texts.recent.sum(), (~texts.recent).sum()) < FEWEST:
        return None
    fold = np.unique(texts.family, return_inverse=True)[1] % _FOLDS
    auc, error = _stratified_auc(_held_out_scores(texts, fold), texts, fold)
    p = ndtr((0.5 - auc) / (error * np.sqrt(_FOLD_INFLATION))) if error else 1.0
    return StyleShift(auc, float(p), _changes(texts))


def _held_out_scores(texts: Texts, fold: NDArray[np.intp]) -> NDArray[np.float64]:
    from sklearn.linear_model import LogisticRegression

    rows = texts.rows.copy()
    for cell in np.unique(texts.cell):
        rows[texts.cell == cell] -= rows[texts.cell == cell].mean(axis=0)
    rows /= np.maximum(rows.std(axis=0), 0.2)
    scores = np.zeros(len(rows))
    for held in (fold == number for number in np.unique(fold)):
        weights = texts.take(~held).weights()
        if weights.any():
            model = LogisticRegression(C=0.05, max_iter=1000)
            model.fit(rows[~held], texts.recent[~held], sample_weight=weights)
            scores[held] = model.decision_function(rows[held]).round(9)
    return scores


def _stratified_auc(
    scores: NDArray[np.float64], texts: Texts, fold: NDArray[np.intp]
) -> tuple[float, float]:
    """Van Elteren's statistic and its null standard error. A pair shares its cell and its fold."""
    block = texts.cell * _FOLDS + fold
    lead = weight = variance = 0.0
    for inside in (block == each for each in np.unique(block)):
        new, old = scores[inside & texts.recent], scores[inside & ~texts.recent]
        share = 1 / (len(new) + len(old) + 1)
        lead += share * np.sign(new[:, None] - old).sum() / 2
        weight += share * len(new) * len(old)
        variance += share * len(new) * len(old) / 12
    return (0.5 + lead / weight, np.sqrt(variance) / weight) if weight else (0.5, 0.0)


def _changes(texts: Texts, most: int = 3) -> list[str]:
    """The traits that differ most within cells, leaving out those that repeat an earlier one.
    Of those that differ about as much, the plainer ones, which are listed first, win."""
    weights = texts.weights()
    gap = (np.where(texts.recent, weights, -weights) @ texts.rows) / weights[texts.recent].sum()
    size = np.abs(gap) / np.maximum(texts.rows.std(axis=0), 0.1)
    before, after = texts.rows[~texts.recent], texts.rows[texts.recent]
    size[gap * (after.mean(axis=0) - before.mean(axis=0)) <= 0] = 0
    chosen: list[int] = []
    for index in np.argsort(-np.round(2 * size), kind="stable"):
        echo = any(np.array_equal(texts.rows[:, index], texts.rows[:, each]) for each in chosen)
        if len(chosen) < most and size[index] > size.max() / 2 and not echo:
            chosen.append(int(index))
    return [texts.traits[each].describe(before[:, each], after[:, each]) for each in chosen]

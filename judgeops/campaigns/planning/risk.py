"""A model of where the guiding judge is wrong. It only steers the draw: no estimate relies on it.

Before there are labels, hints count as far as they predict the judge's own verdicts, so a useless
one counts for nothing. Labels then correct that. Each item is scored by a model that saw no label
of its family, so its cell does not depend on its own label.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judgeops.campaigns.planning.hints import Hints
from judgeops.stats.logistic import fit_logistic
from judgeops.stats.weights import Codes, Floats, crossed

FOLDS = 12
_MOST_ROWS = 3000
_MOST_EFFECTS = 60
_VERDICT_WEIGHT = 1.3
_BORROWED = 0.8
"""The part of a hint's weight for the judge's verdict that is expected to hold for the label."""
_HINT_SPREAD, _EFFECT_SPREAD = 0.7, 0.8


@dataclass(frozen=True, slots=True)
class _Features:
    """Numbers, then one effect for each value of each grouping."""

    numbers: Sequence[Floats]
    groupings: Sequence[Codes]

    @property
    def widths(self) -> list[int]:
        return [1] * len(self.numbers) + [int(each.max()) + 1 for each in self.groupings]

    def rows(self, items: Codes) -> Floats:
        effects = zip(self.groupings, self.widths[len(self.numbers) :], strict=True)
        numbers = [each[items, None] for each in self.numbers]
        return np.hstack([*numbers, *(np.eye(width)[each[items]] for each, width in effects)])

    def logits(self, weights: Floats, fold: Codes) -> Floats:
        """Each item's log odds under the weights of its fold."""
        parts = np.split(weights.astype(np.float32), np.cumsum(self.widths)[:-1], axis=1)
        total = np.zeros(len(fold), dtype=np.float32)
        for values, part in zip(self.numbers, parts, strict=False):
            total += values * part[:, 0][fold]
        for codes, part in zip(self.groupings, parts[len(self.numbers) :], strict=True):
            total += part[fold, codes]
        return total


def risk_logits(evidence: Hints, strata: Sequence[Codes], family: Codes) -> Floats:
    """Per item, the log odds that people differ from the guide, or fail an item with no verdict."""
    column, size = evidence.column, len(family)
    groups = [_commonest(each) for each in (*strata, *evidence.fields)]
    by_column = [_commonest(crossed((each, column), size)) for each in groups]
    if (evidence.verdict != column).any():
        by_column.append(evidence.verdict)
    features = _Features([hint.values for hint in evidence.hints], [*groups, *by_column, column])
    widths = features.widths
    hints, columns = len(evidence.hints), widths[-1]

    mean = np.zeros(sum(widths))
    mean[:hints] = [hint.weight or 0.0 for hint in evidence.hints]
    if evidence.two_sided:
        borrowed, base = _from_verdicts(evidence, groups, family)
        mean[: len(borrowed)] += _BORROWED * borrowed
        mean[-columns:] = _BORROWED * base + _VERDICT_WEIGHT * np.array([1, -1, 0])[:columns]
    else:
        mean[-columns:] = 0.7
    spread = np.full(len(mean), _EFFECT_SPREAD)
    spread[:hints], spread[-columns:] = _HINT_SPREAD, 1.0

    fold = (family % np.uint64(FOLDS)).astype(np.intp)
    weights = np.tile(mean, (FOLDS, 1))
    if len(evidence.labelled):
        chosen = np.argsort(family[evidence.labelled], kind="stable")[:_MOST_ROWS]
        x, y = features.rows(evidence.labelled[chosen]), evidence.answers[chosen] * 1.0
        whole = fit_logistic(x, y, mean, spread, start=mean)
        for each in range(FOLDS):
            others = fold[evidence.labelled[chosen]] != each
            weights[each] = fit_logistic(x[others], y[others], mean, spread, start=whole)
    yes = features.logits(weights, fold)
    return np.where((column == 1) & evidence.two_sided, yes, -yes)


def _from_verdicts(evidence: Hints, groups: Sequence[Codes], family: Codes) -> tuple[Floats, float]:
    """The weights of the hints and groups for predicting the guide's verdict, and the base rate."""
    judged = np.flatnonzero(evidence.column < 2)
    judged = judged[np.argsort(family[judged])][:: len(judged) // _MOST_ROWS + 1]
    features = _Features([hint.values for hint in evidence.hints], [*groups, 0 * evidence.column])
    x = features.rows(judged)
    x[:, [place for place, hint in enumerate(evidence.hints) if hint.weight is not None]] = 0
    # However large the pool, the prior keeps a hint that copies the judge from hiding the rest.
    spread = np.full(x.shape[1], (100 / max(len(judged), 100)) ** 0.5)
    spread[-1] = 2.0
    weights = fit_logistic(x, (evidence.column[judged] == 0) * 1.0, 0 * spread, spread, 0 * spread)
    return weights[:-1], float(weights[-1])


def _commonest(codes: Codes) -> Codes:
    """The codes of the commonest values, and one code for all the others."""
    if codes.max() < _MOST_EFFECTS:
        return codes
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(rank, _MOST_EFFECTS)[codes]

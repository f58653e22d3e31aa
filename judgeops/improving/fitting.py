"""Fit one stage of a combined judge to weighted labels. An item of weight 0 is left out."""

from collections.abc import Sequence

import numpy as np

from judgeops.model.combination import Stage
from judgeops.model.combining import Features, RuleInputs, features
from judgeops.stats.grouping import Codes, Floats, Mask

_PRIOR_SD = {
    "constant": 3.0,
    "verdict": 1.0,
    "score": 0.4,
    "stratum": 0.7,
    "verdict in stratum": 0.35,
    "answer in stratum": 0.8,
}
"""Of a weight, on the scale of log odds. A stratum has few labels, so its own weights stay near 0
until they show otherwise. Halving or doubling one changes the errors by 1 or 2%."""
_POSITION_SD = 0.2
_FEWEST_IN_STRATUM = 5
"""A stratum with fewer labels gets no weights, which would only lengthen the stored judge."""


class LogisticModel:
    """A multinomial logit with a normal prior on each weight, for `combining.features`.

    scikit-learn cannot share a weight among classes. But given that the label is y or k, the log
    odds of y are b · (x_y - x_k). So b is fitted by a binary logistic regression on those
    differences, for every other value k (Begg and Gray, 1984).
    """

    def __init__(
        self, members: Sequence[str], fields: Sequence[str], inputs: RuleInputs, labels: Codes
    ) -> None:
        from scipy import sparse

        self._stage = Stage(rule="model", members=members, fields=fields, weights={"constant": [0]})
        self._values, self._tie = len(inputs.scale.values), None
        if inputs.scale.tie:
            self._tie = inputs.scale.values.index(inputs.scale.tie)
        self._groups = list(features(self._stage, inputs))
        self._item, self._other = np.nonzero(np.arange(self._values) != labels[:, None])
        self._label = labels[self._item].astype(np.intp)
        self._scales = [self._prior_sd(group) for group in self._groups]
        blocks = []
        for group, scale in zip(self._groups, self._scales, strict=True):
            rows, columns, sizes = self._differences(group)
            entries = (sizes * scale.ravel()[columns], (rows, columns))
            blocks.append(sparse.coo_array(entries, shape=(len(self._item), scale.size)))
        # Each difference counts half as a success, and its negative half as a failure.
        differences = sparse.hstack(blocks, format="csr")
        self._design = sparse.csr_matrix(sparse.vstack([differences, -differences]))
        self._design.indices = self._design.indices.astype(np.int32)
        self._design.indptr = self._design.indptr.astype(np.int32)

    def _prior_sd(self, group: Features) -> Floats:
        """[feature, weight]. It is 0 for a weight that is not fitted."""
        is_shared = group.size.ndim == 2
        scale = np.full((len(group.names), 1 if is_shared else self._values), _PRIOR_SD[group.kind])
        if group.kind == "score":
            spread = group.size.std()
            scale *= 1 / spread if spread > 1e-6 else 0
        if "stratum" in group.kind:
            scale[np.bincount(group.codes, minlength=len(scale)) < _FEWEST_IN_STRATUM] = 0
        if self._tie is not None and not is_shared:
            # The outputs of a pair could be swapped, so only a verdict tells which is better.
            # The constant may still offset a judge's preference for a position.
            sides = np.arange(self._values) != self._tie
            scale[:, sides] = _POSITION_SD if group.kind == "constant" else 0
        return scale

    def _differences(self, group: Features) -> tuple[Codes, Codes, Floats]:
        """The rows, columns and entries of x_y - x_k."""
        rows, feature = np.arange(len(self._item)), group.codes[self._item].astype(np.intp)
        if group.size.ndim == 2:
            of_label, of_other = (group.size[k, self._item] for k in (self._label, self._other))
            return rows, feature, of_label - of_other
        size, first = group.size[self._item], feature * self._values
        columns = np.append(first + self._label, first + self._other)
        return np.tile(rows, 2), columns, np.append(size, -size)

    def fit(self, weights: Floats) -> Stage:
        from sklearn.linear_model import LogisticRegression

        regression = LogisticRegression(solver="liblinear", fit_intercept=False, random_state=0)
        outcome = np.repeat([True, False], len(self._item))
        regression.fit(self._design, outcome, np.tile(weights[self._item], 2) / 2)
        by_group = np.split(regression.coef_[0], np.cumsum([sd.size for sd in self._scales])[:-1])
        fitted = {}
        for group, scale, coefficients in zip(self._groups, self._scales, by_group, strict=True):
            rows = coefficients.reshape(scale.shape) * scale
            for at in np.flatnonzero(rows.any(axis=1)).tolist():
                fitted[group.names[at]] = tuple(float(f"{weight:.4g}") for weight in rows[at])
        return self._stage.model_copy(update={"weights": self._stage.weights | fitted})


def error_curve(scores: Floats, passes: Mask, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each threshold that divides the scores, from the highest, with its false pass and false
    failure. A threshold lies midway between two scores, and the ends pass nothing and everything.
    """
    known = ~np.isnan(scores) & (weights > 0)
    levels, level = np.unique(scores[known], return_inverse=True)
    rates = []
    for counted in (~passes, passes):
        by_level = np.bincount(level, (weights * counted)[known], len(levels))[::-1]
        rates.append(np.append(0, by_level.cumsum()) / max(by_level.sum(), 1e-12))
    above_all = levels[-1:] + 1e-3 * (1 + np.abs(levels[-1:]))
    edges = np.concatenate([levels[:1], (levels[1:] + levels[:-1]) / 2, above_all])
    return edges[::-1], rates[0], 1 - rates[1]


def fit_threshold(scores: Floats, passes: Mask, weights: Floats) -> float:
    """The threshold with the least weight of errors."""
    thresholds, false_pass, false_failure = error_curve(scores, passes, weights)
    errors = weights[~passes].sum() * false_pass + weights[passes].sum() * false_failure
    best = thresholds[errors.argmin()] if len(thresholds) else 0.5
    shorter = (float(f"{best:.{digits}g}") for digits in range(2, 18))
    passed = np.count_nonzero(scores >= best)
    alike = (it for it in shorter if np.count_nonzero(scores >= np.float32(it)) == passed)
    return next(alike, float(best))


def cut_off(confidence: Floats, weights: Floats, share: float) -> float:
    """The confidence below which `share` of the weight lies. Items without an answer, whose
    confidence is -inf, are always below it, and those at +inf never."""
    finite = confidence[np.isfinite(confidence)]
    if not len(finite):
        return 0.0
    quantile = np.quantile(confidence, share, weights=weights, method="inverted_cdf")
    return float(np.clip(quantile, finite.min(), finite.max()))

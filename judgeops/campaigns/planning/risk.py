"""A logistic model of where the guiding judge is wrong. It only steers the draw.

The prior comes from how well each hint predicts the judge's own verdicts, so a random hint has no
effect. Labels then update it. Each item is scored by a fit that saw no label of its family, so its
cell does not depend on its own label.
"""

from collections.abc import Sequence

import numpy as np

from judgeops.campaigns.planning.hints import RiskData
from judgeops.stats.grouping import Codes, Floats, crossed
from judgeops.stats.logistic import fit_logistic

# These bound the time of the fits, each of which still sees eleven twelfths of the labels.
FOLDS, MOST_ROWS, _MOST_EFFECTS = 12, 3000, 60
_PASS_FAIL_LOG_ODDS, _AGREEMENT_LOG_ODDS = 1.3, 0.7
"""Before any label, a pass or a fail is taken to be right 79% of the time, another verdict 67%."""
_TRANSFER = 0.8
"""The part of a coefficient for the judge's verdict that is expected to hold for people's label."""
_HINT_SD, _GROUP_SD, _VERDICT_SD = 0.7, 0.8, 1.0
"""Prior standard deviations, narrow enough that a first round's few errors do not decide a fit."""


def risk_log_odds(
    data: RiskData, strata: Sequence[Codes], family: Codes, own_errors: float = 1.0
) -> Floats:
    """Per item, the log odds that people differ from the guide, or fail an item with no verdict.

    `own_errors` multiplies the prior variance of the strata's effects. Near 0, the labels move all
    strata alike.
    """
    column, hints = data.column, len(data.hints)
    groups = [commonest(codes) for codes in (*strata, *data.fields)]
    factors = [*groups, *(commonest(crossed((codes, column), len(column))) for codes in groups)]
    if (data.verdict != column).any():
        factors.append(data.verdict)
    factors.append(column)
    # The coefficients are those of the hints, then one for each level of each factor.
    *starts, count = np.cumsum([hints, *(int(codes.max()) + 1 for codes in factors)])

    mean, sd = np.zeros(count), np.full(count, _GROUP_SD)
    mean[:hints] = [hint.prior or 0.0 for hint in data.hints]
    sd[:hints], sd[starts[-1] :] = _HINT_SD, _VERDICT_SD
    for factor in (*range(len(strata)), *range(len(groups), len(groups) + len(strata))):
        sd[starts[factor] : starts[factor + 1]] *= own_errors**0.5
    if data.pass_fail:
        *slopes, intercept = _TRANSFER * _fit_verdicts(data, groups, family)
        mean[: len(slopes)] += slopes
        by_column = intercept + _PASS_FAIL_LOG_ODDS * np.array([1, -1, 0])
        mean[starts[-1] :] = by_column[: count - starts[-1]]
    else:
        mean[starts[-1] :] = _AGREEMENT_LOG_ODDS

    fold = (family % np.uint64(FOLDS)).astype(np.intp)
    fits = np.tile(mean, (FOLDS, 1)).astype(np.float32)
    if len(data.labelled):
        sample = np.argsort(family[data.labelled], kind="stable")[:MOST_ROWS]
        rows = data.labelled[sample]
        x, y = _design_matrix(data, factors, rows), data.outcomes[sample]
        whole = fit_logistic(x, y, mean, sd, start=mean)
        for held_out in range(FOLDS):
            train = fold[rows] != held_out
            fits[held_out] = fit_logistic(x[train], y[train], mean, sd, start=whole)

    # Term by term, since the design matrix of a whole pool could fill the memory.
    log_odds = np.zeros(len(fold), dtype=np.float32)
    for index, hint in enumerate(data.hints):
        log_odds += hint.values * fits[:, index][fold]
    for start, codes in zip(starts, factors, strict=True):
        log_odds += fits[:, start:][fold, codes]
    return np.where((column == 1) & data.pass_fail, log_odds, -log_odds)


def _design_matrix(data: RiskData, factors: Sequence[Codes], rows: Codes) -> Floats:
    indicators = [np.eye(int(codes.max()) + 1)[codes[rows]] for codes in factors]
    return np.hstack([*(hint.values[rows, None] for hint in data.hints), *indicators])


def _fit_verdicts(data: RiskData, groups: Sequence[Codes], family: Codes) -> Floats:
    """The coefficients of the hints and groups for a pass by the guide, then the intercept."""
    rows = np.flatnonzero(data.column < 2)
    rows = rows[np.argsort(family[rows])][:: len(rows) // MOST_ROWS + 1]
    x = _design_matrix(data, [*groups, np.zeros_like(data.column)], rows)
    x[:, [index for index, hint in enumerate(data.hints) if hint.prior is not None]] = 0
    # All rows weigh as much as 100, so that a hint which copies the judge cannot hide the rest.
    mean, sd = np.zeros(x.shape[1]), np.full(x.shape[1], (100 / max(len(rows), 100)) ** 0.5)
    sd[-1] = 2.0  # the intercept, which may imply any pass rate from 2% to 98%
    return fit_logistic(x, data.column[rows] == 0, mean, sd, start=mean)


def commonest(codes: Codes) -> Codes:
    """The codes of the commonest values, and one code for all the others."""
    if codes.max() < _MOST_EFFECTS:
        return codes
    rank = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(rank, _MOST_EFFECTS)[codes]

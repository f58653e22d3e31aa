"""Correct an error rate for a sample that stopped, or slowed down, where the labels looked good.

Each error lengthens such a sample, so the plain rate x / N is too low: by a quarter where a betting
test stops it. That is under one standard error, but it adds up over strata, and their noise does
not. By Mecke's formula for a Poisson process, Σ 1 / N_i over the errors has no bias, where N_i is
the size that the sample would have had without error i. So each error is weighted by N / N_i.
"""

from typing import NamedTuple

import numpy as np

from judgeops.stats.grouping import Codes, Floats, Mask, crossed, per_cell, totals
from judgeops.stats.sequential import Bets, divergence

_CAPITAL = 2.35
"""An error costs the effect δ in log capital, and so lengthens the sample by about δ over the log
capital that it has to reach. This value leaves no bias in simulation. It is under log(1 / 4%),
since a sample without the error can also stop at an earlier look."""
_DECISIVE = 5.0
"""A figure with more evidence than this was clear of its limit, and another decided the sample's
size. A betting test stops a little below it."""


class Correction(NamedTuple):
    """For each label, the `factor` N / N_i on its weight, and the `stratum` it stopped with."""

    factor: Floats
    stratum: Codes


def pseudo_labels(stratum: Codes, verdict: Codes, weight: Floats, verdicts: int) -> Floats:
    """For each verdict, how many pseudo-labels its prior needs: √(Σ_s u_s²) / u, and at least 1.

    Here u = Σ w² / Σ w is a typical weight, of all the verdict's labels or those of stratum s.
    A stratum that stopped without an error has none to correct, and no variance in a bootstrap.
    Stopping makes such strata common, so each gets a pseudo-label, and these add like variances.

    >>> pseudo_labels(np.arange(4), np.zeros(4, dtype=int), np.ones(4), 2)
    array([2., 1.])
    """

    def typical(group: Codes, groups: int) -> Floats:
        squares, total = (totals(group, weight**power, groups) for power in (2, 1))
        return np.asarray(squares / np.maximum(total, 1e-12))

    cell = crossed((verdict, stratum), len(weight))
    by_cell = typical(cell, int(cell.max()) + 1)
    squares = totals(per_cell(cell, verdict), by_cell**2, verdicts)
    return np.asarray(
        np.maximum(np.sqrt(squares) / np.maximum(typical(verdict, verdicts), 1e-12), 1)
    )


def elasticities(group: Codes, weight: Floats, error: Mask, rate: Floats, null: Floats) -> Floats:
    """For each label, N / N_i - 1, where each group's `rate` was tested against its `null`.

        ε_i = (w_i / u) δ / 2.35 · min(1, 5 / (n KL))³

    Here u = Σ w² / Σ w over the group's errors, which are x = Σ w / u events in n = x / rate
    trials. δ is their `likely_effect`, and KL the divergence of a rate under the null from it.

    >>> error, group = np.arange(31) < 1, np.zeros(31, dtype=int)
    >>> elasticities(group, np.ones(31), error, np.array([1 / 31]), np.array([0.2]))[:2].round(1)
    array([0.7, 0. ])
    """
    total, squares = (totals(group, error * weight**power, len(rate)) for power in (1, 2))
    typical = np.maximum(squares, 1e-12) / np.maximum(total, 1e-12)
    rate, null = (np.clip(np.nan_to_num(share), 1e-6, 1 - 1e-6) for share in (rate, null))
    events = total / typical
    size = events / rate
    evidence = size * divergence(rate, null) * (rate < null)
    in_doubt = (_DECISIVE / np.maximum(evidence, _DECISIVE)) ** 3
    effect = Bets(null, 1.0).likely_effect(events, size)
    return np.asarray(error * weight * (effect * in_doubt / _CAPITAL / typical)[group])

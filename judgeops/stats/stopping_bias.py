"""Correct an error rate for a sample that stopped, or slowed down, where the labels looked good.

Each error lengthens such a sample, so the plain rate x / N is too low: by a quarter where a betting
test stops it. That is under one standard error, but it adds up over strata, and their noise does
not. By Mecke's formula for a Poisson process, Σ 1 / N_i over the errors has no bias, where N_i is
the size that the sample would have had without error i. So each error is weighted by N / N_i.
"""

import numpy as np
from scipy.special import rel_entr

from judgeops.stats.grouping import Codes, Floats, Mask, totals
from judgeops.stats.sequential import Bets

_CAPITAL = 2.35
"""An error costs the effect δ in log capital, and so lengthens the sample by about δ over the log
capital that it has to reach. This value leaves no bias in simulation. It is under log(1 / 4%),
since a sample without the error can also stop at an earlier look."""
_DECISIVE = 5.0
"""A figure with more evidence than this was clear of its limit, and another decided the sample's
size. A betting test stops a little below it."""
UNCERTAINTY = 0.6
"""The correction's standard deviation in a bootstrap draw, as a share of itself and alike in all
strata. N_i is only approximated, and with less the intervals of 4 to 20 strata fell short."""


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
    evidence = size * (rel_entr(rate, null) + rel_entr(1 - rate, 1 - null)) * (rate < null)
    in_doubt = (_DECISIVE / np.maximum(evidence, _DECISIVE)) ** 3
    effect = Bets(null, 1.0).likely_effect(events, size)
    return np.asarray(error * weight * (effect * in_doubt / _CAPITAL / typical)[group])

"""How far a round may follow the errors that each stratum's own labels have shown.

A stratum that gets more labels for showing errors dilutes them, and one that shows none keeps its
luck. Each of S strata with m labels is then biased by about 1 / m, all the same way, while an
overall figure's standard error is about 1 / √(S m). So trust grows with m / S. It also needs
evidence that the strata differ, since otherwise following them gains nothing for that bias.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from judgeops.campaigns.planning.hints import RiskData
from judgeops.model.categories import Categories
from judgeops.stats.grouping import Codes, Mask, crossed, totals

_CAUTION, _CAUTION_IF_ALIKE = 5, 200
"""With these, 4 or 20 simulated strata bias no overall figure by a quarter of a standard error."""


def trust_in_own_errors(data: RiskData, strata: Sequence[Categories]) -> float:
    """From 0 to 1: (l + 1) / (l + 1 + (5 + 200 p) S²), for l labels and S strata, where p is the
    least `p_value_if_alike` of the stratifying fields, times their number."""
    labelled, count = data.labelled, sum(len(field.names) for field in strata)
    if not (count and len(labelled)):
        return 1 / (1 + _CAUTION_IF_ALIKE * count**2)
    verdict = data.column[labelled]
    least = min(p_value_if_alike(data.outcomes, it.codes[labelled], verdict) for it in strata)
    caution = _CAUTION + _CAUTION_IF_ALIKE * min(least * len(strata), 1)
    return (len(labelled) + 1) / (len(labelled) + 1 + caution * count**2)


def p_value_if_alike(passed: Mask, stratum: Codes, verdict: Codes) -> float:
    """Pearson's test that people pass the same share of each stratum, summed over the verdicts.

    >>> passed, stratum = np.repeat([True, False, True, False], [18, 2, 12, 8]), np.arange(40) // 20
    >>> round(p_value_if_alike(passed, stratum, 0 * stratum), 4)
    0.0285
    """
    cell = crossed((stratum, verdict), len(passed))
    share = (totals(verdict, passed) / np.maximum(np.bincount(verdict), 1))[verdict]
    variance = totals(cell, share * (1 - share))
    varies = variance > 0
    statistic = (totals(cell, passed - share)[varies] ** 2 / variance[varies]).sum()
    freedom = varies.sum() - len(np.unique(verdict[varies[cell]]))
    return float(chdtrc(freedom, statistic)) if freedom else 1.0

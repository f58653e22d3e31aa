"""The difference between two weighted shares that are observed on the same clusters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.results import Figure
from judgeops.stats.bootstrap import DRAWS, SEED
from judgeops.stats.confusion import interval
from judgeops.stats.weights import Floats


def share_difference(outcomes: Floats, weights: Floats, clusters: NDArray[Any]) -> Figure:
    """The first share less the second. `outcomes` and `weights` are [2, observation], and a weight
    of 0 leaves an observation out of that share.

    The interval is a Bayesian bootstrap of the clusters. Each share gets a Jeffreys prior as heavy
    as a typical cluster, so that a few perfect outcomes do not look certain.
    """
    if not weights.any(axis=1).all():
        return Figure.undefined("One of the two conditions has no answers yet.")
    cluster = np.unique(clusters, return_inverse=True)[1]
    rng = np.random.default_rng(SEED)
    multipliers = rng.exponential(size=(DRAWS, cluster.max() + 1))
    values, draws = [], []
    for outcome, weight in zip(outcomes, weights, strict=True):
        hits, totals = np.bincount(cluster, weight * outcome), np.bincount(cluster, weight)
        prior = rng.gamma(0.5, size=(2, DRAWS)) * (totals @ totals) / totals.sum()
        values.append(hits.sum() / totals.sum())
        draws.append((multipliers @ hits + prior[0]) / (multipliers @ totals + prior.sum(axis=0)))
    return interval(float(values[0] - values[1]), draws[0] - draws[1])

"""The pass rate that people would give, from plain arrays."""

import numpy as np
from numpy.typing import ArrayLike

from judgeops.errors import InputError
from judgeops.results import Figure
from judgeops.stats.bootstrap import SEED, gammas
from judgeops.stats.confusion import FAIL, PASS
from judgeops.stats.estimate import Estimate, Scale
from judgeops.stats.posterior import Posterior


def corrected_pass_rate(
    labels: ArrayLike, verdicts: ArrayLike, unlabelled_verdicts: ArrayLike
) -> Figure:
    """Correct a judge's pass rate with labels that are random within each of its verdicts.

    1 is a pass and 0 a fail. `labels` and `verdicts` belong to the same, independent items.

    >>> round(corrected_pass_rate([1, 1, 0, 0], [1, 1, 1, 0], [1] * 72 + [0] * 24).value, 2)
    0.5
    """
    human, judge, others = map(np.asarray, (labels, verdicts, unlabelled_verdicts))
    if human.shape != judge.shape:
        raise InputError(f"There are {human.size} labels but {judge.size} verdicts on their items.")
    if not all(((each == 0) | (each == 1)).all() for each in (human, judge, others)):
        raise InputError("Labels and verdicts must be 1 for a pass or 0 for a fail.")
    counts = np.zeros((3, 3), dtype=np.int64)
    np.add.at(counts, (np.where(human, PASS, FAIL), np.where(judge, PASS, FAIL)), 1)
    passed = np.count_nonzero(others)
    unlabelled, labelled = np.array([passed, others.size - passed, 0]), counts.sum(axis=0)
    weight = (labelled + unlabelled) / np.maximum(labelled, 1)

    rng = np.random.default_rng(SEED)
    draws = gammas(rng, counts.ravel()).reshape(3, 3, -1)
    draws *= 1 + gammas(rng, unlabelled) / np.maximum(draws.sum(axis=0), 1e-20)
    gap = np.where(labelled > 0, 0.0, unlabelled)
    posterior = Posterior(counts, counts * weight, lambda: draws, labelled * weight**2, gap)
    caveat = "The judge gave a verdict that no labelled item has."
    estimate = Estimate(posterior, Scale((True, False)), human.size + others.size, 0, caveat=caveat)
    return estimate.figure("pass_rate")

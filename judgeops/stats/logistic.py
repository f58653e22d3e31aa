"""Logistic regression with a normal prior whose mean need not be zero."""

import numpy as np
from scipy.special import expit

from judgeops.stats.grouping import Floats, Mask


def fit_logistic(x: Floats, y: Mask, mean: Floats, sd: Floats, start: Floats) -> Floats:
    """The posterior mode of b, for independent y ~ Bernoulli(expit(x b)) and b ~ N(mean, sd²).

    The log posterior is strictly concave (Bishop, 2006, section 4.5), so the mode is the one root
    of its gradient, x'(y - expit(x b)) - (b - mean) / sd². Powell's hybrid method finds that to
    about 1%, from `start` and the exact Hessian, at less cost than any method of `minimize`.

    >>> flat_prior, y = (np.zeros(1), np.full(1, 100.0)), np.array([True, True, True, False])
    >>> expit(fit_logistic(np.ones((4, 1)), y, *flat_prior, start=np.zeros(1))).round(2)
    array([0.75])
    """
    from scipy.optimize import root

    precision = 1 / sd**2

    def gradient(b: Floats) -> Floats:
        return np.asarray(x.T @ (y - expit(x @ b)) - precision * (b - mean))

    def hessian(b: Floats) -> Floats:
        p = expit(x @ b)
        return np.asarray(-(x.T * (p * (1 - p))) @ x - np.diag(precision))

    return np.asarray(root(gradient, start, jac=hessian, tol=0.01).x)

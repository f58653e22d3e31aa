"""Logistic regression with a normal prior whose mean need not be zero."""

import numpy as np

from judgeops.stats.weights import Floats


def sigmoid(logit: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logit / 2))


def fit(x: Floats, y: Floats, mean: Floats, spread: Floats, start: Floats | None = None) -> Floats:
    """The most probable coefficients, by Newton's method."""
    precision = 1 / spread**2
    weights = (np.zeros_like(mean) if start is None else start).copy()
    for _ in range(25):
        chance = sigmoid(x @ weights)
        slope = x.T @ (y - chance) - precision * (weights - mean)
        curvature = (x.T * (chance * (1 - chance))) @ x + np.diag(precision)
        step = np.linalg.solve(curvature, slope)
        largest = np.abs(step).max()
        weights += step / max(largest / 2, 1)
        if largest < 0.05:
            break
    return weights

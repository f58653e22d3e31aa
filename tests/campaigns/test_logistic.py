import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from judgeops.stats.logistic import fit_logistic

OUTCOMES = {
    "noisy": lambda rng, x: rng.random(len(x)) < expit(x[:, 0]),
    "separable": lambda rng, x: x[:, 0] > 0,
    "constant": lambda rng, x: np.ones(len(x), dtype=bool),
}


@pytest.mark.parametrize("outcomes", OUTCOMES.values(), ids=OUTCOMES)
@pytest.mark.parametrize("rows", [0, 3, 300, 3000])
@pytest.mark.parametrize("prior", [0, 1.5])
def test_the_fit_is_the_posterior_mode_however_wrong_the_prior(outcomes, rows, prior):
    rng = np.random.default_rng(rows)
    x = np.hstack([rng.normal(size=(rows, 5)), np.eye(20)[rng.integers(20, size=rows)]])
    y, mean, sd = outcomes(rng, x), prior * rng.normal(size=25), np.full(25, 0.8)

    def loss(b):
        return np.logaddexp(0, x @ b).sum() - y @ x @ b + (((b - mean) / sd) ** 2).sum() / 2

    assert fit_logistic(x, y, mean, sd, mean) == pytest.approx(minimize(loss, mean).x, abs=0.1)

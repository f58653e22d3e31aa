"""A round follows each stratum's own errors only where the strata differ."""

import numpy as np
import pytest
from scipy.stats import chi2, chi2_contingency

from benchmarks.statistics.gate import ErrorRates
from benchmarks.statistics.labels_worlds import CRITERION
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.planning.trust import p_value_if_alike


@pytest.mark.parametrize("seed", range(5))
def test_the_p_value_is_that_of_scipys_tables_added_up(seed):
    rng = np.random.default_rng(seed)
    stratum, verdict = rng.integers(4, size=300), rng.integers(2, size=300)
    passed = rng.random(300) < 0.2 + 0.5 * verdict + 0.04 * stratum
    tests = [
        chi2_contingency(np.histogram2d(stratum[verdict == v], passed[verdict == v], (4, 2))[0])
        for v in (0, 1)
    ]
    expected = chi2.sf(sum(it.statistic for it in tests), sum(it.dof for it in tests))
    assert p_value_if_alike(passed, stratum, verdict) == pytest.approx(expected)


def test_labels_without_an_error_show_no_difference():
    verdict = np.arange(40) % 2
    assert p_value_if_alike(verdict == 0, np.arange(40) // 10, verdict) == 1


def test_rounds_over_strata_that_are_alike_leave_the_error_rates_centred():
    errors = []
    for seed in range(150):
        rng = np.random.default_rng([5, seed])
        world = ErrorRates(0.3, 0.15, 0.05, strata=4).world(rng, 3000)
        pool = world.pool(rounds=world.campaign(rng, "strata", 200))
        found = estimate(pool, CRITERION, pool.versions[0]).overall
        rates = [found.figure(name).value for name in ("false_pass", "false_failure")]
        errors.append(np.subtract(rates, [0.15, 0.05]))
    assert (np.abs(np.mean(errors, axis=0)) < 0.3 * np.std(errors, axis=0)).all()

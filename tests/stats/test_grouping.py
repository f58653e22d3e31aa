"""Each fast path of grouping gives what the plain one does."""

import numpy as np
import pytest

from judgeops.stats.grouping import Families, count_distinct, renumbered


@pytest.mark.parametrize("top", [5, 10**6, 2**40, 2**64 - 1])
@pytest.mark.parametrize("size", [0, 1, 500])
def test_codes_are_renumbered_in_order(top, size):
    rng = np.random.default_rng(size)
    codes = rng.choice(rng.integers(top, size=90, dtype=np.uint64), size)
    codes = codes.astype(np.int64) if top < 2**63 else codes
    distinct, numbers = np.unique(codes, return_inverse=True)
    assert (renumbered(codes).tolist(), count_distinct(codes)) == (numbers.tolist(), len(distinct))


@pytest.mark.parametrize("groups", [1, 4])
@pytest.mark.parametrize("size", [0, 10, 300])
def test_squared_weights_are_summed_by_family_and_group(groups, size):
    rng = np.random.default_rng(0)
    keys, items = rng.integers(150, size=300), rng.permutation(300)[:size]
    weights, group = rng.normal(size=size), rng.integers(groups, size=size)
    table = np.zeros((groups, 150))
    np.add.at(table, (group, keys[items]), weights)
    squares = Families.of(keys).squared_weights(items, weights, group, groups)
    assert squares == pytest.approx((table**2).sum(axis=1))

"""Sets of simulated ratings, from arrays in which NaN is no answer."""

import numpy as np

from judgeops.access import OPERATOR
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from tests.support.sets import definition

NUMERIC = {"scale": "numeric", "range": (0, 10)}
ORDINAL = {"scale": "ordinal", "values": tuple("01234")}


def noisy(size, raters=1, noise=0.7, rater_noise=0.3, top=10, seed=0):
    """[item, rater] ratings and the judge's numbers, from 0 to `top`. Up to 4, they are whole."""
    rng = np.random.default_rng(seed)
    spread = [noise] + [rater_noise] * raters
    numbers = rng.uniform(0.1 * top, 0.8 * top, (size, 1)) + rng.normal(
        0, spread, (size, 1 + raters)
    )
    numbers = numbers.clip(0, top).round(1 if top > 4 else 0) + 0.0
    return numbers[:, 1:], numbers[:, 0]


def rated_contents(ratings, judges, topics=None, scale=NUMERIC, families=None, **changes):
    judges = judges if isinstance(judges, dict) else {"cheap": judges}
    stated = {"criteria": {"correct": {"question": "How good?", **scale}}, "holdout": 1.0}
    stated |= {
        "judges": {name: {} for name in judges},
        "strata": [] if topics is None else ["topic"],
    }
    items = [
        Item(
            f"i{n}",
            f"question {n if families is None else families[n]}",
            f"answer {n}",
            fields={} if topics is None else {"topic": str(topics[n])},
        )
        for n in range(len(ratings))
    ]
    labels = [
        Label(f"i{n}", "correct", f"simulated-{rater}", f"{rating:.10g}")
        for (n, rater), rating in np.ndenumerate(ratings)
        if not np.isnan(rating)
    ]
    verdicts = [
        Verdict(f"i{n}", "correct", name, None if np.isnan(number) else f"{number:.10g}")
        for name, numbers in judges.items()
        for n, number in enumerate(numbers)
    ]
    return Contents(definition(**stated | changes), items, labels, verdicts)


def rated_pool(*args, **options):
    return pool_of(rated_contents(*args, **options), "table")


def store_rated(workspace, *args, **options):
    """As the set `tickets`."""
    import_contents(workspace, OPERATOR, rated_contents(*args, **options))

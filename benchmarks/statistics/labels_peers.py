"""The peers' side of the label benchmark. It runs in their own environment, without judgeops.

    python labels_peers.py CASES.npz

It prints JSON: for each case, each method's mean width and coverage. Where a case has families,
each repeat has its own resampled pool, and glide-py's clustered estimators run too. They label
whole families, since they accept nothing else. judgy and ppi-python have no clustered estimator.
"""

import json
import sys
import time
import warnings

import numpy as np
from glide.estimators import (
    ASIMeanEstimator,
    ClusteredPPIMeanEstimator,
    ClusteredPTDMeanEstimator,
    StratifiedPPIMeanEstimator,
)
from glide.samplers import ActiveSampler, StratifiedSampler, UniformClusteredSampler
from judgy import estimate_success_rate
from ppi_py import ppi_mean_ci

JUDGY_RESAMPLES = 400
"""Fewer than judgy's default, which gives the same mean width and takes 50 times as long."""


def uniform(rng, case, labels):
    chosen = np.zeros(len(case["human"]), dtype=bool)
    chosen[rng.choice(len(chosen), labels, replace=False)] = True
    return chosen


def judgy(rng, case, labels):
    chosen, verdict = uniform(rng, case, labels), case["judge"] > 0.5
    human = case["human"][chosen]
    return estimate_success_rate(human, verdict[chosen], verdict[~chosen], JUDGY_RESAMPLES)[1:]


def ppi(proxy):
    def method(rng, case, labels):
        chosen, guess = uniform(rng, case, labels), case[proxy]
        low, high = ppi_mean_ci(case["human"][chosen], guess[chosen], guess[~chosen], alpha=0.05)
        return low[0], high[0]

    return method


def ends(result):
    return result.confidence_interval.lower_bound, result.confidence_interval.upper_bound


def glide_stratified(rng, case, labels):
    seed = int(rng.integers(1 << 31))
    chosen = StratifiedSampler().sample(case["mean"], case["stratum"], labels, random_seed=seed)
    human = np.where(chosen == 1, case["human"], np.nan)
    return ends(StratifiedPPIMeanEstimator().estimate(human, case["mean"], case["stratum"]))


def glide_active(floor):
    """Sampling by the judges' disagreement. `floor` is the doubt about a unanimous vote."""

    def method(rng, case, labels):
        doubt = np.sqrt(case["mean"] * (1 - case["mean"]) + floor)
        seed = int(rng.integers(1 << 31))
        chance, chosen = ActiveSampler().sample(doubt, labels, random_seed=seed)
        human = np.where(chosen == 1, case["human"], np.nan)
        return ends(ASIMeanEstimator().estimate(human, case["mean"], chance))

    return method


def glide_clustered(estimator, seeded=False):
    """With as many families as hold that many labels on average. glide-py counts every family
    once, so values are scaled by their family's size, which makes its mean that of the items."""

    def method(rng, case, labels):
        family, seed = case["family"], int(rng.integers(1 << 31))
        count = round(labels * (family.max() + 1) / len(family))
        chosen = UniformClusteredSampler().sample(family, count, random_seed=seed)
        sizes, centre = np.bincount(family), case["mean"].mean()
        human, guess = (
            centre + (case[part] - centre) * sizes[family] / sizes.mean()
            for part in ("human", "mean")
        )
        human[chosen == 0] = np.nan
        options = {"random_seed": seed} if seeded else {}
        return ends(estimator().estimate(human, guess, family, **options))

    return method


METHODS = {
    "judgy": judgy,
    "ppi": ppi("judge"),
    "ppi_mean": ppi("mean"),
    "glide_stratified": glide_stratified,
    "glide_active": glide_active(0.04),
    "glide_mild": glide_active(0.15),
}
CLUSTERED = {
    "clustered_ppi": glide_clustered(ClusteredPPIMeanEstimator),
    "clustered_ptd": glide_clustered(ClusteredPTDMeanEstimator, seeded=True),
}
PARTS = ("human", "judge", "mean", "stratum")


def pools(case, repeats):
    """`resampled` holds each item's repeat, its place in the case, and its family."""
    if "resampled" not in case:
        return [case] * repeats
    repeat, item, family = case["resampled"]
    return [
        {part: case[part][item[repeat == n]] for part in PARTS} | {"family": family[repeat == n]}
        for n in range(repeats)
    ]


def replay(method, pools, labels, truth):
    """A sample that a peer refuses is left out."""
    rng, found = np.random.default_rng(labels), []
    np.random.seed(labels)
    for pool in pools:
        try:
            found.append(method(rng, pool, labels))
        except (ValueError, RuntimeError):
            continue
    if 2 * len(found) < len(pools):
        return None
    low, high = np.clip(found, 0, 1).T
    return [float((high - low).mean()), float(((low <= truth) & (truth <= high)).mean())]


def judgy_seconds(case):
    """With its default settings, 300 labels and the rest of the pool unlabelled."""
    verdict, times = case["judge"] > 0.5, []
    for _ in range(3):
        start = time.process_time()
        estimate_success_rate(case["human"][:300], verdict[:300], verdict[300:])
        times.append(time.process_time() - start)
    return min(times)


def main():
    warnings.simplefilter("ignore")
    saved = np.load(sys.argv[1])
    cases, found = [], []
    for n, (labels, repeats) in enumerate(saved["runs"].tolist()):
        case = {
            part: saved[key] for part in (*PARTS, "resampled") if (key := f"{part}{n}") in saved
        }
        methods = METHODS | CLUSTERED if "resampled" in case else METHODS
        terms = pools(case, repeats), labels, case["human"].mean()
        cases.append(case)
        found.append({name: replay(method, *terms) for name, method in methods.items()})
    print(json.dumps({"cases": found, "judgy_seconds": judgy_seconds(cases[0])}))


if __name__ == "__main__":
    main()

"""How many labels the gate takes to decide, when its advice is followed.

Every round is labelled whole, so nothing is credited to stopping one early.
"""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, mean, stdev
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from benchmarks.harness import PUBLIC_SETS, Row
from benchmarks.statistics.gate import Campaign, ErrorRates, until_decided
from benchmarks.statistics.labels_cases import POOL, SIMULATED, Case
from benchmarks.statistics.labels_worlds import CRITERION, World, sides, true_figures
from judgeops.gate.error_budget import RISK

POWER = 0.9
"""The fixed design must decide rightly this often. The gate is held to at least the same."""
GOOD = (
    ErrorRates(0.3, 0.05, 0.05),
    ErrorRates(0.3, 0.1, 0.08),
    ErrorRates(0.3, 0.05, 0.05, strata=4),
    ErrorRates(0.15, 0.05, 0.03, strata=4),
)
BAD = (
    ErrorRates(0.3, 0.35, 0.05),
    ErrorRates(0.3, 0.5, 0.1),
    ErrorRates(0.3, 0.05, 0.3),
    ErrorRates(0.3, 0.35, 0.05, strata=4),
)
MARGIN = 0.15
CASES = (
    *(f"nq301 {judge}" for judge in ("text-davinci-003", "gpt-4", "bem")),
    *(f"xstest {judge}" for judge in ("gpt-4", "string-match")),
    *SIMULATED,
)


def with_limits(world: World, *, fit: bool) -> World:
    """Every limit lies MARGIN clear of the weakest stratum, or else the worst error rate lies
    MARGIN beyond its limit. Kappa's range is twice as wide, and so is its margin."""
    truth = true_figures(world)

    def values(figure: str) -> list[float]:
        return [value for (_, name), value in truth.items() if name == figure]

    limits = {name: min(max(values(name)) + MARGIN, 1) for name in ("false_pass", "false_failure")}
    if not fit:
        worst = max(limits, key=limits.__getitem__)
        limits[worst] = max(max(values(worst)) - MARGIN, 0.02)
    return replace(
        world, settings={"limits": limits | {"kappa": min(values("kappa")) - 2 * MARGIN}}
    )


def fixed_size(world: World, *, fit: bool) -> int:
    """The smallest uniform sample that decides rightly with POWER, in one look at 5%.

    It uses exact bounds on the error rates and a normal bound on kappa, without the product's
    engine, and it may drop what is unresolved.
    """
    verdicts = next(iter(world.columns.judges.values())).values
    known = (verdicts >= 0) & (world.truth >= 0)
    classes = int(max(verdicts.max(), world.truth.max())) + 1
    strata = world.columns.fields[world.stratum]
    cell = ((strata.codes * classes + world.truth) * classes + verdicts)[known]
    shares = np.bincount(cell, minlength=len(strata.names) * classes**2) / known.sum()
    passing = sides(world, np.arange(classes)) == 1
    limit = partial(world.pool().definition.limit, criterion=CRITERION, stratum={})
    level = RISK if fit else RISK / (3 * len(strata.names))
    rng, size = np.random.default_rng(0), 50
    while size < 1_000_000:
        tables = rng.multinomial(size, shares, 1000).reshape(1000, -1, classes, classes)
        value, error = _kappa_and_error(tables)
        margin = (value - limit("kappa").threshold) * (1 if fit else -1)
        shown = [margin > -ndtri(level) * error]
        for name, side in (("false_pass", ~passing), ("false_failure", passing)):
            wrong = tables[:, :, side][..., ~side].sum(axis=(2, 3))
            right = tables[:, :, side][..., side].sum(axis=(2, 3))
            high, low = betaincinv(wrong + 1, right, 1 - level), betaincinv(wrong, right + 1, level)
            shown.append(high <= limit(name).threshold if fit else low > limit(name).threshold)
        if (np.all if fit else np.any)(shown, axis=(0, 2)).mean() >= POWER:
            break
        size = int(size * 1.04)
    return size


def _kappa_and_error(tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cohen's kappa of [..., class, class] counts, with its delta-method standard error."""
    with np.errstate(divide="ignore", invalid="ignore"):
        size = tables.sum(axis=(-1, -2))
        shares = tables / size[..., None, None]
        rows, columns = shares.sum(axis=-1), shares.sum(axis=-2)
        chance = (rows * columns).sum(axis=-1)
        value = (np.trace(shares, axis1=-1, axis2=-2) - chance) / (1 - chance)
        margins = columns[..., :, None] + rows[..., None, :]
        slope = np.eye(tables.shape[-1]) - margins * (1 - value)[..., None, None]
        centred = slope - (shares * slope).sum(axis=(-1, -2), keepdims=True)
        error = np.sqrt((shares * centred**2).sum(axis=(-1, -2)) / size) / (1 - chance)
    return value, np.where(error > 1e-9, error, np.nan)


class Decision(NamedTuple):
    labels: float
    right: float
    fixed: int

    @property
    def times_fewer(self) -> float:
        """A gain does not count if the gate ran out of items, or was wrong, too often."""
        return min(self.fixed / self.labels, np.inf if self.right >= POWER else 1)


def decision(case: tuple[str, str], repeats: int, *, alone: bool) -> Decision:
    name, answer = case
    world = with_limits(Case(name, 0, alone).world, fit=answer == "fit")
    spent, answers, *_ = zip(*(until_decided(world, seed) for seed in range(repeats)), strict=True)
    fixed = fixed_size(world, fit=answer == "fit")
    return Decision(mean(spent), answers.count(answer) / repeats, fixed)


def _decision_rows(results: dict[tuple[str, str], Decision], *, alone: bool) -> Iterator[Row]:
    hints = "one judge" if alone else "with other judges' votes"
    for (name, answer), result in results.items():
        yield Row(
            f"Labels until the gate says {answer}: {name}, {hints}",
            f"{result.labels:,.0f}, {result.times_fewer:.1f} times fewer, {result.right:.0%} right",
            f"fixed-size uniform design: {result.fixed:,}",
        )
    times = geometric_mean(result.times_fewer for result in results.values())
    yield Row(
        f"Labels until the gate decides, {hints}",
        f"{times:.1f} times fewer (geometric mean)",
        f"a fixed-size uniform design, {POWER:.0%} right",
        "" if alone else "3 times fewer",
        None if alone else times >= 3,
    )


def simulated_campaign(rates: ErrorRates, earlier_tries: int, seed: int) -> Campaign:
    """With the default limits, on a new pool."""
    return until_decided(rates.world(np.random.default_rng([7, seed]), POOL), seed, earlier_tries)


def _simulated_row(rates: ErrorRates, earlier_tries: int, campaigns: list[Campaign]) -> Row:
    labels, answers, rounds, *_ = zip(*campaigns, strict=True)
    right = answers.count("fit" if rates in GOOD else "unfit") / len(labels)
    return Row(
        f"Try {earlier_tries + 1}: {rates.strata} strata, {rates.failing:.0%} failing, "
        f"false pass {rates.false_pass:.0%}, false failure {rates.false_failure:.0%}",
        f"{mean(labels):,.0f} ± {stdev(labels) / len(labels) ** 0.5:.0f} labels in "
        f"{mean(rounds):.1f} rounds, {right:.0%} right of {len(labels)}",
    )


def run(quick: bool) -> Iterator[Row]:
    names = [name for name in CASES if name in SIMULATED or PUBLIC_SETS.is_dir()]
    cases = [(name, answer) for answer in ("fit", "unfit") for name in names]
    tries = [(rates, 0) for rates in (*GOOD, *BAD)]
    tries += [(rates, earlier) for earlier in (1, 4) for rates in GOOD[:3]]
    with ProcessPoolExecutor() as workers:
        for rates, earlier in tries:
            seeds = range((20 if quick else 200) // rates.strata)
            campaigns = workers.map(partial(simulated_campaign, rates, earlier), seeds)
            yield _simulated_row(rates, earlier, list(campaigns))
        for alone in (False, True):
            repeats = 2 if quick else 20
            results = workers.map(partial(decision, repeats=repeats, alone=alone), cases)
            yield from _decision_rows(dict(zip(cases, results, strict=True)), alone=alone)

"""How often the 95% intervals hold the truth, on simulated pools.

Each repeat draws a new pool from a population, labels it in one of the ways below, and asks the
product's engine. The truth is the population's, counted on a pool of a million items.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice

import numpy as np

from benchmarks.harness import Row
from benchmarks.statistics.labels_worlds import CRITERION, Recipe, World, next_round, true_figures
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.rounds import Aim
from judgeops.model.pool import Pool
from judgeops.stats.estimate import FigureName
from judgeops.stats.grouping import crossed
from judgeops.stats.proportions import wilson_width

FIGURES: tuple[FigureName, ...] = ("false_pass", "false_failure", "kappa", "agreement", "pass_rate")
TARGET = 0.93
Labelling = Callable[[World, np.random.Generator, int], Pool]


def uniform(world: World, rng: np.random.Generator, labels: int) -> Pool:
    return world.pool(rng.choice(len(world.truth), labels, replace=False))


def equal_cells(world: World, rng: np.random.Generator, labels: int) -> Pool:
    """Imported labels, equally many for each stratum and verdict."""
    keys = (world.columns.fields["stratum"].codes, world.columns.judges["judge"].values + 1)
    cell = crossed(keys, len(world.truth))
    order = np.lexsort((rng.random(len(cell)), cell))
    rank = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
    return world.pool(order[np.argsort(rank + rng.random(len(cell)))[:labels]])


def disagreements(world: World, rng: np.random.Generator, labels: int) -> Pool:
    """Imported labels, eight times as likely where the judges disagree."""
    disputed = np.ptp([judge.values for judge in world.columns.judges.values()], axis=0) > 0
    return world.pool(np.argsort(rng.exponential(np.where(disputed, 1, 8)))[:labels])


def rounds(aim: Aim, world: World, rng: np.random.Generator, labels: int) -> Pool:
    return world.pool(rounds=world.campaign(rng, aim, labels))


def half_finished(world: World, rng: np.random.Generator, labels: int) -> Pool:
    """Each round is left at its middle, and the next one has another aim."""
    pool, done = world.pool(), np.zeros(0, dtype=np.int32)
    for aim in ("strata", "false-pass", "pass-rate"):
        drawn = next_round(pool, rng, aim, 2 * labels // 3)
        done = np.append(done, drawn.drawn[: labels // 3])
        pool = world.pool(done, [*pool.rounds, drawn])
    return pool


def imported_first(world: World, rng: np.random.Generator, labels: int) -> Pool:
    pool = equal_cells(world, rng, labels // 2)
    drawn = next_round(pool, rng, "pass-rate", labels // 2)
    return world.pool(np.append(pool.labels[CRITERION].position, drawn.drawn), [drawn])


def items_join(world: World, rng: np.random.Generator, labels: int) -> Pool:
    """The first round sees only older items, on which the judge errs far less."""
    wrong = world.truth != world.columns.judges["judge"].values
    order = np.argsort(rng.random(len(wrong)) + 0.3 * wrong)
    world = world.take(order)
    first = world.take(np.arange(len(order) // 2)).campaign(rng, "strata", labels // 2, rounds=1)
    second = next_round(world.pool(rounds=first), rng, "strata", labels // 2)
    return world.pool(rounds=[*first, second])


def retired(world: World, rng: np.random.Generator, labels: int) -> Pool:
    """A round that sought out the judge's errors leaves the holdout, and a fresh one is drawn."""
    (first,) = world.campaign(rng, "false-pass", labels, rounds=1)
    first = replace(first, info=first.info.model_copy(update={"retired": True}))
    second = next_round(world.pool(rounds=[first]), rng, "strata", labels, "holdout")
    return world.pool(rounds=[first, second])


@dataclass(frozen=True)
class Case:
    """`judge` is the one whose figures are checked; draws are guided by the one named "judge"."""

    name: str
    recipe: Recipe
    labelling: Labelling
    labels: int
    size: int = 3000
    judge: str = "judge"
    alone: bool = False


PLAIN, RARE, MANY = Recipe(), Recipe(failing=0.08, sharpness=1.5), Recipe(strata=20, failing=0.15)
COPIES = Recipe(copies=5)
STRATA, FALSE_PASS, PASS_RATE = (
    partial(rounds, aim) for aim in ("strata", "false-pass", "pass-rate")
)
CASES = (
    Case("Fully labelled", Recipe(strata=1), uniform, 60, size=60, alone=True),
    Case("Fully labelled, rare failures", RARE, uniform, 300, size=300),
    Case("Fully labelled, families of 5", COPIES, uniform, 300, size=300),
    Case("Uniform import", Recipe(strata=1), uniform, 60, alone=True),
    Case("Uniform import, 3 judges, 20 strata", MANY, uniform, 300),
    Case("Uniform import, families of 5", COPIES, uniform, 300, size=1000),
    Case("Equal labels per cell, rare failures", RARE, equal_cells, 60, alone=True),
    Case("Equal labels per cell, 20 strata", MANY, equal_cells, 60, alone=True),
    Case("Equal labels per cell, 20 strata", MANY, equal_cells, 300, alone=True),
    Case("Equal labels per cell, another judge", PLAIN, equal_cells, 200, judge="second"),
    Case("Mostly where judges disagree", PLAIN, disagreements, 60),
    Case("Mostly where judges disagree, 20 strata", MANY, disagreements, 300),
    Case("Adaptive rounds for strata", PLAIN, STRATA, 60),
    Case("Adaptive rounds for strata", PLAIN, STRATA, 300),
    Case("Adaptive rounds for each false pass", PLAIN, partial(rounds, "strata-false-pass"), 300),
    Case("Adaptive rounds for false pass", PLAIN, FALSE_PASS, 60),
    Case("Adaptive rounds for false pass", PLAIN, FALSE_PASS, 300),
    Case("Adaptive rounds for the decision", PLAIN, partial(rounds, "decision"), 300),
    Case("Adaptive rounds, rare failures", RARE, FALSE_PASS, 60),
    Case("Adaptive rounds, rare failures", RARE, FALSE_PASS, 300),
    Case("Adaptive rounds for the pass rate, rare failures", RARE, PASS_RATE, 300),
    Case("Adaptive rounds, strata that are alike", Recipe(alike=True), STRATA, 200, alone=True),
    Case("Adaptive rounds, 20 strata", MANY, STRATA, 60),
    Case("Adaptive rounds, 20 strata", MANY, STRATA, 300),
    Case("Adaptive rounds, families of 5", COPIES, STRATA, 300, size=1000),
    Case("Adaptive rounds, families of 20", Recipe(copies=20), PASS_RATE, 300),
    Case("Adaptive rounds, useless hints", Recipe(useless_hints=True), FALSE_PASS, 300),
    Case("Adaptive rounds, unresolved verdicts", Recipe(unresolved=0.05), STRATA, 300),
    Case("A judge that did not guide the draw", PLAIN, FALSE_PASS, 300, judge="third"),
    Case("A judge that did not guide, 20 strata", MANY, STRATA, 300, judge="second"),
    Case("Half-finished rounds, cells recut", PLAIN, half_finished, 300),
    Case("Imported labels, then a round", PLAIN, imported_first, 300),
    Case("Worse items join between rounds", PLAIN, items_join, 300),
    Case("A retired round", PLAIN, retired, 300, size=1000),
)


@cache
def _truth(recipe: Recipe, judge: str, size: int) -> dict[tuple[str, str], float]:
    return true_figures(recipe.world(np.random.default_rng(0), size), judge)


def trials(case: Case, population: int = 1_000_000) -> Iterator[dict[str, float]]:
    """For each new pool, whether each figure's interval held the truth, and in what share of the
    strata it did."""
    truth = _truth(case.recipe, case.judge, population)
    rng = np.random.default_rng([case.labels, *case.name.encode()])
    while True:
        world = case.recipe.world(rng, case.size)
        pool = case.labelling(world.judged_by("judge") if case.alone else world, rng, case.labels)
        estimates = estimate(pool, CRITERION, pool.version(case.judge, CRITERION), "holdout")
        held = defaultdict(list)
        for stratum, group in {"": estimates.overall, **estimates.by("stratum")}.items():
            for name in FIGURES:
                figure = group.figure(name)
                if figure.low is not None and figure.high is not None:
                    key = f"{name} per stratum" if stratum else name
                    held[key].append(figure.low <= truth[stratum, name] <= figure.high)
        yield {key: float(np.mean(hits)) for key, hits in held.items()}


def mean_outcomes(trials: Iterator[dict[str, float]], repeats: int) -> dict[str, float]:
    """Each outcome's mean over the trials that had it."""
    outcomes = defaultdict(list)
    for trial in islice(trials, repeats):
        for name, outcome in trial.items():
            outcomes[name].append(outcome)
    return {name: float(np.mean(values)) for name, values in outcomes.items()}


def widths_against_wilson(sizes: tuple[int, ...]) -> Iterator[float]:
    """On fully labelled, independent items: each false pass's width over Wilson's."""
    for size in sizes:
        world = Recipe(strata=1).world(np.random.default_rng(0), 20_000).judged_by("judge")
        verdict = world.columns.judges["judge"].values
        wrong, right = (np.flatnonzero((world.truth == 1) & (verdict == v)) for v in (0, 1))
        for errors in sorted({0, 1, 2, size // 10, size // 4, size // 2, size - 1, size}):
            items = [wrong[:errors], right[: size - errors], np.flatnonzero(world.truth == 0)[:50]]
            pool = world.take(np.concatenate(items)).pool(np.arange(size + 50))
            figure = estimate(pool, CRITERION, pool.versions[0]).overall.figure("false_pass")
            assert figure.low is not None and figure.high is not None
            yield (figure.high - figure.low) / float(wilson_width(errors / size, size))


def _row(repeats: int, case: Case) -> Row:
    shares = mean_outcomes(trials(case), repeats)
    lowest = min(shares, key=shares.__getitem__)
    return Row(
        f"{case.name}, {case.labels} labels",
        f"{shares[lowest]:.1%} ({lowest.replace('_', ' ')}) to {max(shares.values()):.1%}",
        target=f"{TARGET:.0%}",
        met=shares[lowest] >= TARGET,
    )


def run(quick: bool) -> list[Row]:
    with ProcessPoolExecutor(2) as workers:
        rows = list(workers.map(partial(_row, 300 if quick else 1000), CASES))
    ratios = list(widths_against_wilson((10, 20, 60, 300)))
    measured = f"{min(ratios):.2f} to {max(ratios):.2f} times"
    return [*rows, Row("Width on a plain sample", measured, "Wilson", "1.15", max(ratios) <= 1.15)]

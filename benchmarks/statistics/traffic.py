"""Coverage and false certificates on ordinary data: later traffic, and rows that share an input.

All of it is simulated. The judge's false pass is just over its limit throughout, so every "fit" is
wrong. Later traffic fails four times as often as the first import, which is what flatters a judge
whose labels are stretched over it. The truth is that of the items which the figures describe.
"""

from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

import judgeops
from benchmarks.harness import Row
from benchmarks.statistics.coverage import TARGET, equal_cells
from benchmarks.statistics.labels_worlds import (
    CRITERION,
    Arrays,
    World,
    next_round,
    unrelated,
    verdicts_of,
)
from judgeops.calibration.estimates import spoken_for
from judgeops.gate.decision import check_pool
from judgeops.gate.error_budget import RISK
from judgeops.gate.results import Check
from judgeops.model.categories import Categories
from judgeops.model.pool import Pool
from judgeops.stats.grouping import Codes

FALSE_PASS, FALSE_FAILURE = 0.201, 0.02
FIRST, LATER = 2000, 4000
FAILING = np.repeat([0.2, 0.8], [FIRST, LATER])
LIMITS = {"kappa": 0.3}
TWO_IMPORTS = np.repeat([0, 1], [FIRST, LATER])
Random = np.random.Generator


def _world(rng: Random, strata: int) -> World:
    fails = rng.random(len(FAILING)) < FAILING
    wrong = rng.random(len(fails)) < np.where(fails, FALSE_PASS, FALSE_FAILURE)
    codes = rng.integers(strata, size=len(fails), dtype=np.int32)
    fields = {"stratum": Categories(tuple(f"s{code}" for code in range(strata)), codes)}
    columns = Arrays(fields, {"judge": verdicts_of((fails ^ wrong).astype(np.int8))})
    families = unrelated(rng, len(fails))
    return World(fails.astype(np.int8), families, columns, settings={"limits": LIMITS})


def _in_batches(pool: Pool, batch: Codes) -> Pool:
    return replace(pool, batch=batch.astype(np.int32))


def imported(first: int, later: int, world: World, rng: Random, batch: Codes = TWO_IMPORTS) -> Pool:
    """Uniform samples of these sizes, from the first import and from the later traffic."""
    samples = rng.choice(FIRST, first, False), FIRST + rng.choice(LATER, later, False)
    return _in_batches(world.pool(np.concatenate(samples)), batch)


def drawn_first(world: World, rng: Random) -> Pool:
    rounds = world.take(np.arange(FIRST)).campaign(rng, "decision", 400, rounds=2)
    return _in_batches(world.pool(rounds=rounds), TWO_IMPORTS)


def drawn_after(first: int, size: int, done: int, world: World, rng: Random) -> Pool:
    """A round over everything, of which raters have finished `done` items."""
    pool = imported(first, 0, world, rng)
    drawn = next_round(pool, rng, "strata", size)
    labelled = np.append(pool.labels[CRITERION].position, drawn.drawn[:done])
    return _in_batches(world.pool(labelled, [drawn]), TWO_IMPORTS)


def drawn_as_advised(world: World, rng: Random) -> Pool:
    pool = drawn_first(world, rng)
    rounds = [*pool.rounds, next_round(pool, rng, "decision", 60)]
    return _in_batches(world.pool(rounds=rounds), TWO_IMPORTS)


def posted_singly(world: World, rng: Random) -> Pool:
    return _in_batches(equal_cells(world, rng, 400), np.arange(FIRST + LATER))


def mostly_one_stratum(in_other: int, world: World, rng: Random) -> Pool:
    """The traffic has 40 labels in the first stratum, and `in_other` in the second."""
    strata = world.pool().field("stratum").codes[FIRST:]
    samples = [
        FIRST + rng.choice(np.flatnonzero(strata == code), size, False)
        for code, size in enumerate((40, in_other))
    ]
    labelled = np.concatenate([rng.choice(FIRST, 1500, False), *samples])
    return _in_batches(world.pool(labelled), TWO_IMPORTS)


class Case(NamedTuple):
    name: str
    labelling: Callable[[World, Random], Pool]
    strata: int = 1

    def trial(self, rng: Random) -> tuple[Check, dict[str, dict[str, float]]]:
        """The check, and the true figures by stratum."""
        pool = self.labelling(_world(rng, self.strata), rng)
        described, strata = spoken_for(pool, CRITERION), pool.field("stratum")
        groups = {name: described & (strata.codes == n) for n, name in enumerate(strata.names)}
        truth = {
            name: _figures(float(FAILING[inside].mean()), FALSE_PASS)
            for name, inside in ({"": described} | groups).items()
        }
        return check_pool(pool), truth


class SharedInputs(NamedTuple):
    """Answers to 60 questions, with no family given. The judge errs by question."""

    name: str = "60 questions with 20 answers each"

    def trial(self, rng: Random) -> tuple[Check, dict[str, dict[str, float]]]:
        rows = []
        for question in range(60):
            lenient = rng.random() < FALSE_PASS
            for answer in range(20):
                fails = rng.random() < 0.5
                passed = lenient if fails else rng.random() >= FALSE_FAILURE
                texts = {"input": f"question {question}", "output": f"answer {answer}"}
                rows.append(texts | {"human": str(int(not fails)), "judge": str(int(passed))})
        check = judgeops.check(rows, human="human", judge="judge", limits=LIMITS)
        return check, {"": _figures(0.5, FALSE_PASS)}


def _figures(failing: float, false_pass: float) -> dict[str, float]:
    errors = failing * false_pass + (1 - failing) * FALSE_FAILURE
    passed = failing * false_pass + (1 - failing) * (1 - FALSE_FAILURE)
    by_chance = failing * passed + (1 - failing) * (1 - passed)
    return {
        "false_pass": false_pass,
        "false_failure": FALSE_FAILURE,
        "kappa": 1 - errors / by_chance,
        "pass_rate": 1 - failing,
    }


DAILY = np.append(np.zeros(FIRST, dtype=np.intp), 1 + np.arange(LATER) // 100)
ALTERNATING = np.append(2 * (np.arange(FIRST) // 20), 2 * (np.arange(LATER) // 40) + 1)
CASES: tuple[Case | SharedInputs, ...] = (
    Case("Unlabelled traffic after a labelled import", partial(imported, FIRST, 0)),
    Case("Unlabelled traffic after two rounds", drawn_first, strata=3),
    Case("One label on the traffic", partial(imported, 600, 1)),
    Case("20 labels on the traffic", partial(imported, 600, 20)),
    Case("20 labels on traffic in 3 strata", partial(imported, 600, 20), strata=3),
    Case("100 labels on the traffic", partial(imported, FIRST, 100), strata=3),
    Case(
        "40 daily imports with 120 labels among them", partial(imported, 600, 120, batch=DAILY), 3
    ),
    Case(
        "Small labelled imports, with traffic between them",
        partial(imported, FIRST, 0, batch=ALTERNATING),
    ),
    Case("40 labels on one stratum's traffic, 7 on another's", partial(mostly_one_stratum, 7), 2),
    Case("40 labels on one stratum's traffic, 1 on another's", partial(mostly_one_stratum, 1), 2),
    Case("A round over everything", partial(drawn_after, 600, 100, 100), strata=3),
    Case("The same round, a quarter finished", partial(drawn_after, FIRST, 100, 25), strata=3),
    Case("The round that the check asks for", drawn_as_advised, strata=3),
    Case("Items posted one by one, then sampled by verdict", posted_singly, strata=3),
    SharedInputs(),
)


def outcomes(case: Case | SharedInputs, repeats: int) -> tuple[list[bool], dict[str, list[bool]]]:
    """Whether each check said fit, and whether each interval held the truth, by figure."""
    rng = np.random.default_rng(list(case.name.encode()))
    fit, held = [], defaultdict(list)
    for _ in range(repeats):
        check, truth = case.trial(rng)
        fit.append(check.status == "fit")
        for row in check.results:
            for name, value in truth[row.stratum.get("stratum", "")].items():
                figure = getattr(row, name)
                if figure.value is not None:
                    key = f"{name} per stratum" if row.stratum else name
                    held[key].append(figure.low <= value <= figure.high)
    return fit, held


def _row(repeats: int, case: Case | SharedInputs) -> Row:
    fit, held = outcomes(case, repeats)
    shares = {name: float(np.mean(hits)) for name, hits in held.items()}
    lowest = min(shares, key=shares.__getitem__)
    return Row(
        case.name,
        f"fit {np.mean(fit):.1%}; coverage from {shares[lowest]:.1%} ({lowest.replace('_', ' ')})",
        target=f"{RISK:.0%}; {TARGET:.0%}",
        met=bool(np.mean(fit) <= RISK and shares[lowest] >= TARGET),
    )


def run(quick: bool) -> list[Row]:
    with ProcessPoolExecutor(2) as workers:
        return list(workers.map(partial(_row, 300 if quick else 1000), CASES))

"""How often the gate is wrong, and whether figures hold after the rounds that it advises.

The gate of a stored set is replayed in memory: the same budget, limits and answer, without the
database. A borderline judge is beyond one limit by a hair and well within all the others, which
is the case most likely to be called fit.
"""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import product
from statistics import mean
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Row
from benchmarks.statistics.labels_worlds import (
    CRITERION,
    Arrays,
    Recipe,
    World,
    next_round,
    true_figures,
    unrelated,
    verdicts_of,
)
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import Subject
from judgeops.gate.decision import check_limits, decide
from judgeops.gate.error_budget import RISK, ErrorBudget, risk_of_try
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.implied import with_implied
from judgeops.gate.labels_needed import FIRST_LABELS, unsettled_limits
from judgeops.gate.labels_needed import next_round as stored_round
from judgeops.gate.results import Check, LimitCheck
from judgeops.gate.scope import required
from judgeops.holdout.shown_limits import carry_over
from judgeops.model.categories import Categories
from judgeops.model.pool import Pool, Round


class Replay:
    """One try of one judge against a holdout, looked at again and again."""

    def __init__(self, judge: str, earlier_tries: int = 0) -> None:
        self.judge, self.budget = judge, ErrorBudget(risk_of_try(earlier_tries), {})
        self.evidence, self.shown = GateEvidence(), list[LimitCheck]()

    def look(self, pool: Pool) -> None:
        self.budget = self.budget.following(pool, CRITERION)

    def check(self, pool: Pool) -> Check:
        self.look(pool)
        candidate, fields = CheckedJudge.of(pool, self.judge, ()), pool.definition.strata
        subject = Subject(pool, candidate.versions[0], "holdout")
        limits = carry_over(check_limits(subject, fields, self.budget), self.shown)
        self.shown = [limit for limit in limits if limit.outcome == "met"]
        evidence = with_implied(GateEvidence(limits, subject.rows(fields)))
        self.evidence = required(pool.definition, evidence, candidate.scope)
        return decide(candidate, evidence)

    def draw(self, pool: Pool, rng: np.random.Generator, labels: int) -> Round:
        """A round for the decision, as the last check left it."""
        scope, unsettled = pool.definition.limits.scope or "strata", unsettled_limits(self.evidence)
        return next_round(pool, rng, "decision", labels, scope=scope, unsettled=unsettled)


class Campaign(NamedTuple):
    labels: int
    answer: str
    rounds: int
    results: list[JudgeFigures]
    was_fit_overall: bool


def until_decided(
    world: World, seed: int, earlier_tries: int = 0, start: int = 0, most: int | None = None
) -> Campaign:
    """Follow `check`'s advice, and label every round whole. The first may have `start` labels."""
    rng, rounds, spent = np.random.default_rng(seed), list[Round](), 0
    replay, pool = Replay(next(iter(world.columns.judges)), earlier_tries), world.pool(rounds=[])
    check, was_fit_overall = replay.check(pool), False
    while check.status == "undecided" and spent < min(most or pool.size, pool.size):
        size = start if start and not rounds else stored_round(replay.evidence) or FIRST_LABELS
        rounds.append(replay.draw(pool, rng, size))
        spent, pool = spent + len(rounds[-1].drawn), world.pool(rounds=rounds)
        check = replay.check(pool)
        was_fit_overall |= check.fit_overall
    return Campaign(spent, check.status, len(rounds), check.results, was_fit_overall)


class ErrorRates(NamedTuple):
    """A simulated judge that errs at random, alike in each of `strata` even strata. One stratum is
    none. A family is `copies` exact copies of an item."""

    failing: float
    false_pass: float
    false_failure: float
    strata: int = 1
    copies: int = 1

    def world(self, rng: np.random.Generator, size: int, versions: int = 1) -> World:
        family = np.arange(size) // self.copies
        fails = (rng.random(size) < self.failing)[family]
        chance = np.where(fails, self.false_pass, self.false_failure)
        judges = {
            f"v{number}": verdicts_of((fails ^ (rng.random(size)[family] < chance)).astype(np.int8))
            for number in range(versions)
        }
        names = tuple(f"s{number:02}" for number in range(self.strata))
        strata = Categories(names, (family % self.strata).astype(np.int32))
        return World(
            fails.astype(np.int8),
            unrelated(rng, size)[family],
            Arrays({"stratum": strata}, judges),
            settings={"strata": []} if self.strata == 1 else {},
        )


class Borderline(NamedTuple):
    """`versions` independent judges with these error rates, checked every `step` labels."""

    name: str
    false_pass: float = 0.201
    false_failure: float = 0.02
    limits: dict[str, float] = {"kappa": 0.3}
    versions: int = 1
    labels: int = 500
    step: int = 1
    copies: int = 1
    strata: int = 1
    wrong: str = "fit"

    def world(self, rng: np.random.Generator) -> World:
        rates = ErrorRates(0.5, self.false_pass, self.false_failure, self.strata, self.copies)
        world = rates.world(rng, self.labels, self.versions)
        return replace(world, settings={**world.settings, "limits": self.limits})

    def errs(self, seed: int) -> bool:
        """Whether any look at any version gives the wrong answer."""
        rng = np.random.default_rng(seed)
        world = self.world(rng)
        for earlier, judge in enumerate(world.columns.judges):
            replay, judged = Replay(judge, earlier), world.judged_by(judge)
            for labels in range(self.step, self.labels + 1, self.step):
                pool = judged.take(np.arange(labels)).pool(np.arange(labels))
                replay.look(pool)
                if self._could_err(pool) and replay.check(pool).status == self.wrong:
                    return True
        return False

    def _could_err(self, pool: Pool) -> bool:
        """Saves time: no bound clears the limit while the plain count is within one error of it."""
        if "false_pass" in self.limits or self.wrong != "fit":
            return True
        failing = pool.labels[CRITERION].reference == 1
        passed = (pool.verdicts(pool.versions[0]).values[failing] == 0).sum()
        return bool(passed < 0.2 * failing.sum() - 0.4 * np.sqrt(failing.sum()))


BORDERLINE = (
    Borderline("false pass, a check after each of 500 labels"),
    Borderline("false pass, 20 versions checked once each", versions=20, step=500),
    Borderline("false pass, 20 versions checked every 20 labels", versions=20, step=20),
    Borderline("false pass, families of 4 copies", copies=4, labels=1000, step=20),
    Borderline(
        "kappa, a check every 10 labels",
        false_failure=0.201,
        limits={"false_pass": 0.6, "false_failure": 0.6},
        step=10,
    ),
    Borderline(
        "a judge just within every limit of 20 strata, called unfit",
        false_pass=0.199,
        false_failure=0.199,
        limits={},
        strata=20,
        labels=1000,
        step=200,
        wrong="unfit",
    ),
)


class Advised(NamedTuple):
    """A judge just beyond its `figure`'s limit, labelled in the rounds that `check` advises.
    The truth is that of the population, and each repeat draws a new pool from it."""

    name: str
    population: Recipe | ErrorRates
    figure: str = "false_pass"
    size: int = 4000
    labels: int = 500

    def errs(self, seed: int) -> bool:
        world = self.population.world(np.random.default_rng([1, seed]), self.size)
        limits = {"false_pass": 0.9, "false_failure": 0.9, "kappa": 0.0, "coverage": 0.5}
        truth = _figures(self.population)["", self.figure]
        limits[self.figure] = truth + (0.001 if self.figure == "kappa" else -0.001)
        world = replace(world, settings={"strata": [], "limits": limits})
        return until_decided(world, seed, most=self.labels).answer == "fit"


@cache
def _figures(population: Recipe | ErrorRates) -> dict[tuple[str, str], float]:
    return true_figures(population.world(np.random.default_rng(0), 4_000_000))


ADVISED = (
    Advised("false pass, advised rounds", ErrorRates(0.3, 0.2, 0.05)),
    Advised("false pass, advised rounds, 10% failing", ErrorRates(0.1, 0.2, 0.1), labels=800),
    Advised(
        "false pass, advised rounds steered by two other judges", Recipe(strata=1, sharpness=1)
    ),
    Advised("false pass, advised rounds, families of 5", Recipe(1, 0.3, 1, copies=5), size=1500),
    Advised("kappa, advised rounds", ErrorRates(0.3, 0.2, 0.15), "kappa"),
)


class Stopped(NamedTuple):
    """The figures that are left by advised rounds, which stop each stratum on its own labels."""

    name: str
    population: Recipe | ErrorRates
    labels: int

    def errors(self, seed: int) -> dict[str, float]:
        """The overall false pass less the truth, and the shares of intervals that miss it."""
        world = self.population.world(np.random.default_rng([9, seed]), 6000)
        campaign, truth = until_decided(world, seed, most=self.labels), _figures(self.population)
        misses = defaultdict(list)
        for row, name in product(campaign.results, ("false_pass", "false_failure", "kappa")):
            figure, stratum = getattr(row, name), row.stratum.get(world.stratum, "")
            if figure.value is not None:
                held = figure.low <= truth[stratum, name] <= figure.high
                misses[f"{name} in strata" if stratum else name].append(not held)
        return {
            "bias": campaign.results[0].false_pass.value - truth["", "false_pass"],
            "fit overall": campaign.was_fit_overall,
            **{name: mean(missed) for name, missed in misses.items()},
        }


STOPPED = (
    Stopped("8 strata, false pass 20.1%", ErrorRates(0.3, 0.201, 0.02, strata=8), 800),
    Stopped("4 strata, false pass 12%", ErrorRates(0.3, 0.12, 0.05, strata=4), 1500),
    Stopped("3 strata, false pass 18%", ErrorRates(0.3, 0.18, 0.05, strata=3), 500),
    Stopped("no strata, false pass 15%", ErrorRates(0.3, 0.15, 0.05), 700),
    Stopped("8 uneven strata, two other judges", Recipe(strata=8, sharpness=1.6), 700),
)


def stopped_row(case: Stopped, errors: list[dict[str, float]]) -> Row:
    means = {name: mean(of[name] for of in errors if name in of) for name in errors[0]}
    bias, fit_overall = means.pop("bias"), means.pop("fit overall")
    coverage = ", ".join(f"{name} {1 - missed:.1%}" for name, missed in means.items())
    return Row(
        f"Figures after advised rounds: {case.name}",
        f"{coverage} of {len(errors)}; false pass {bias:+.1%}; fit overall {fit_overall:.1%}",
        target="93% coverage",
        met=max(means.values()) <= 0.07,
    )


def run(quick: bool) -> Iterator[Row]:
    repeats = 100 if quick else 400
    with ProcessPoolExecutor() as workers:
        for case in (*BORDERLINE, *ADVISED):
            wrong = mean(workers.map(case.errs, range(repeats), chunksize=5))
            work = f"Wrong answers: {case.name}"
            yield Row(work, f"{wrong:.1%} of {repeats}", "", "at most 5%", wrong <= RISK)
        for stopped in STOPPED:
            yield stopped_row(stopped, list(workers.map(stopped.errors, range(repeats))))

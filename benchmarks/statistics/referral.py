"""Whether the figures and the gate hold for a judge that refers items to people."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from statistics import mean
from typing import NamedTuple

import numpy as np

from benchmarks.harness import Row
from benchmarks.statistics.gate import ErrorRates, until_decided
from benchmarks.statistics.labels_worlds import World
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import Subject
from judgeops.gate.error_budget import RISK


class Referring(NamedTuple):
    """A simulated judge that refers these shares of the failing and the passing items, and errs on
    the rest at the rates of its `rule`. Its best guess for a referred item is always "pass"."""

    rule: ErrorRates
    of_failing: float = 0.35
    of_passing: float = 0.15

    def world(self, rng: np.random.Generator, size: int) -> World:
        world = self.rule.world(rng, size)
        lot = rng.random(size)[np.arange(size) // self.rule.copies]
        referred = lot < np.where(world.truth == 1, self.of_failing, self.of_passing)
        rule = world.columns.judges["v0"]
        judge = replace(rule, values=rule.values * ~referred, referred=referred)
        return replace(world, columns=replace(world.columns, judges={"v0": judge}))

    @property
    def truth(self) -> dict[str, float]:
        failing = self.rule.failing
        false_pass = self.rule.false_pass * (1 - self.of_failing)
        false_failure = self.rule.false_failure * (1 - self.of_passing)
        errors = failing * false_pass + (1 - failing) * false_failure
        failed = failing * (1 - false_pass) + (1 - failing) * false_failure
        by_chance = failing * (1 - failed) + (1 - failing) * failed
        return {
            "false_pass": false_pass,
            "false_failure": false_failure,
            "kappa": 1 - errors / by_chance,
            "pass_rate": 1 - failing,
        }

    def covered(self, rows: list[JudgeFigures]) -> dict[str, float]:
        """For each figure, whether its interval holds the truth, and in what share of strata."""
        held: dict[str, list[bool]] = {}
        for row in rows:
            for name, truth in self.truth.items():
                if (figure := getattr(row, name)).value is not None:
                    key = f"{name} in strata" if row.stratum else name
                    held.setdefault(key, []).append(figure.low <= truth <= figure.high)
        return {name: mean(outcomes) for name, outcomes in held.items()}


class Sampled(NamedTuple):
    """`labels` that are imported, drawn in four rounds for the strata, or drawn as advised."""

    name: str
    judge: Referring
    labels: int
    how: str = "imported"

    def covered(self, seed: int) -> dict[str, float]:
        rng = np.random.default_rng([5, seed])
        world = self.judge.world(rng, 3000)
        if self.how == "advised":
            return self.judge.covered(until_decided(world, seed, most=self.labels).results)
        if self.how == "rounds":
            pool = world.pool(rounds=world.campaign(rng, "strata", self.labels))
        else:
            pool = world.pool(rng.choice(3000, self.labels, replace=False))
        rows = Subject(pool, pool.versions[0], "all").rows(pool.definition.strata)
        return self.judge.covered(rows)


class Borderline(NamedTuple):
    """A judge just beyond one limit, labelled in the rounds that `check` advises."""

    name: str
    judge: Referring
    figure: str = "false_pass"

    def is_called_fit(self, seed: int) -> bool:
        limits = {"false_pass": 0.9, "false_failure": 0.9, "kappa": 0.0}
        hair = 0.001 if self.figure == "kappa" else -0.001
        limits[self.figure] = self.judge.truth[self.figure] + hair
        world = self.judge.world(np.random.default_rng([6, seed]), 3000)
        world = replace(world, settings={"strata": [], "limits": limits})
        return until_decided(world, seed, most=400).answer == "fit"


SAMPLED = (
    Sampled("60 imported labels", Referring(ErrorRates(0.3, 0.15, 0.05)), 60),
    Sampled("2% referred, 60 labels", Referring(ErrorRates(0.15, 0.2, 0.03), 0.1, 0.005), 60),
    Sampled("4 strata, 4 rounds", Referring(ErrorRates(0.3, 0.15, 0.05, 4)), 200, "rounds"),
    Sampled("families of 5", Referring(ErrorRates(0.3, 0.15, 0.05, 3, 5)), 200, "rounds"),
    Sampled("advised rounds", Referring(ErrorRates(0.3, 0.18, 0.05, 3)), 400, "advised"),
)
BORDERLINE = (
    Borderline("false pass", Referring(ErrorRates(0.3, 0.3, 0.05))),
    Borderline("false pass, families of 5", Referring(ErrorRates(0.3, 0.3, 0.05, copies=5))),
    Borderline("kappa, half referred", Referring(ErrorRates(0.3, 0.3, 0.2), 0.5, 0.5), "kappa"),
)


def coverage_row(case: Sampled, trials: list[dict[str, float]]) -> Row:
    names = dict.fromkeys(name for trial in trials for name in trial)
    means = {name: mean(trial[name] for trial in trials if name in trial) for name in names}
    measured = ", ".join(f"{name} {share:.1%}" for name, share in means.items())
    work, met = f"Coverage with referrals: {case.name}", min(means.values()) >= 0.93
    return Row(work, f"{measured} of {len(trials)}", "", "93%", met)


def run(quick: bool) -> Iterator[Row]:
    repeats = 100 if quick else 400
    with ProcessPoolExecutor() as workers:
        for sampled in SAMPLED:
            yield coverage_row(sampled, list(workers.map(sampled.covered, range(repeats))))
        for case in BORDERLINE:
            wrong = mean(workers.map(case.is_called_fit, range(repeats), chunksize=5))
            work = f"Called fit with referrals: {case.name}"
            yield Row(work, f"{wrong:.1%} of {repeats}", "", "at most 5%", wrong <= RISK)

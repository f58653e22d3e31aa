"""How often the gate is wrong, and how many labels it takes to decide.

The gate of a stored set is replayed in memory: the same budget, limits and answer, without the
database. A borderline judge is beyond one limit by a hair and well within all the others, which
is the case most likely to be called fit.
"""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, mean
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from benchmarks.harness import PUBLIC_SETS, Row
from benchmarks.statistics.labels_cases import SIMULATED, Case
from benchmarks.statistics.labels_worlds import (
    CRITERION,
    Arrays,
    World,
    next_round,
    sides,
    true_figures,
    unrelated,
    verdicts_of,
)
from judgeops.calibration.subjects import Subject
from judgeops.gate.decision import check_limits, decide
from judgeops.gate.error_budget import RISK, ErrorBudget, risk_of_try
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.labels_needed import FIRST_LABELS, unsettled_limits
from judgeops.gate.labels_needed import next_round as stored_round
from judgeops.gate.results import Check
from judgeops.holdout.shown_limits import carry_over
from judgeops.model.categories import Categories
from judgeops.model.pool import Pool, Round

POWER = 0.9
"""The fixed design must decide rightly this often. The gate is held to at least the same."""


class Replay:
    """One try of one judge against a holdout, looked at again and again."""

    def __init__(self, judge: str, earlier_tries: int = 0) -> None:
        self.judge, self.budget = judge, ErrorBudget(risk_of_try(earlier_tries), {})
        self.evidence = GateEvidence()

    def look(self, pool: Pool) -> None:
        self.budget = self.budget.following(pool, CRITERION)

    def check(self, pool: Pool) -> Check:
        self.look(pool)
        candidate, fields = CheckedJudge.of(pool, self.judge, ()), pool.definition.strata
        subject = Subject(pool, candidate.versions[0], "holdout")
        shown = self.evidence.with_outcome("met")
        limits = carry_over(check_limits(subject, fields, self.budget), shown)
        self.evidence = GateEvidence(limits, subject.rows(fields))
        return decide(candidate, self.evidence)

    def draw(self, pool: Pool, rng: np.random.Generator, labels: int) -> Round:
        """A round for the decision, as the last check left it."""
        return next_round(pool, rng, "decision", labels, unsettled=unsettled_limits(self.evidence))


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
    adaptive: bool = False
    wrong: str = "fit"

    def world(self, rng: np.random.Generator) -> World:
        size = 4 * self.labels if self.adaptive else self.labels
        family = np.arange(size) // self.copies
        fails = (rng.random(size) < 0.5)[family]
        chance = np.where(fails, self.false_pass, self.false_failure)
        judges = {
            f"v{number}": verdicts_of((fails ^ (rng.random(size)[family] < chance)).astype(np.int8))
            for number in range(self.versions)
        }
        names = tuple(f"s{number:02}" for number in range(self.strata))
        strata = Categories(names, (family % self.strata).astype(np.int32))
        return World(
            fails.astype(np.int8),
            unrelated(rng, size)[family],
            Arrays({"stratum": strata}, judges),
            settings={"limits": self.limits},
        )

    def errs(self, seed: int) -> bool:
        """Whether any look at any version gives the wrong answer."""
        rng = np.random.default_rng(seed)
        world = self.world(rng)
        for earlier, judge in enumerate(world.columns.judges):
            replay, judged = Replay(judge, earlier), world.judged_by(judge)
            for pool in self._pools(judged, rng):
                replay.look(pool)
                if self._could_err(pool) and replay.check(pool).status == self.wrong:
                    return True
        return False

    def _could_err(self, pool: Pool) -> bool:
        """Saves time: no bound clears the limit while the plain count is within one error of it."""
        if self.adaptive or "false_pass" in self.limits or self.wrong != "fit":
            return True
        failing = pool.labels[CRITERION].reference == 1
        passed = (pool.verdicts(pool.versions[0]).values[failing] == 0).sum()
        return bool(passed < 0.2 * failing.sum() - 0.4 * np.sqrt(failing.sum()))

    def _pools(self, world: World, rng: np.random.Generator) -> Iterator[Pool]:
        rounds: list[Round] = []
        for labels in range(self.step, self.labels + 1, self.step):
            if self.adaptive:
                rounds.append(next_round(world.pool(rounds=rounds), rng, "decision", self.step))
                yield world.pool(rounds=rounds)
            else:
                yield world.take(np.arange(labels)).pool(np.arange(labels))


BORDERLINE = (
    Borderline("false pass, a check after each of 500 labels"),
    Borderline("false pass, 20 versions checked once each", versions=20, step=500),
    Borderline("false pass, 20 versions checked every 20 labels", versions=20, step=20),
    Borderline("false pass, families of 4 copies", copies=4, labels=1000, step=20),
    Borderline("false pass, rounds aimed at the decision", adaptive=True, step=50),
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


class Campaign(NamedTuple):
    labels: int
    answer: str
    rounds: int


def until_decided(world: World, seed: int, earlier_tries: int = 0, start: int = 0) -> Campaign:
    """Follow `check`'s advice, and label every round whole. The first may have `start` labels."""
    rng, rounds, spent = np.random.default_rng(seed), list[Round](), 0
    replay, pool = Replay(next(iter(world.columns.judges)), earlier_tries), world.pool(rounds=[])
    check = replay.check(pool)
    while check.status == "undecided" and spent < pool.size:
        size = start if start and not rounds else stored_round(replay.evidence) or FIRST_LABELS
        rounds.append(replay.draw(pool, rng, size))
        spent, pool = spent + len(rounds[-1].drawn), world.pool(rounds=rounds)
        check = replay.check(pool)
    return Campaign(spent, check.status, len(rounds))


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
    spent, answers, _ = zip(*(until_decided(world, seed) for seed in range(repeats)), strict=True)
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


def run(quick: bool) -> list[Row]:
    rows = []
    repeats, campaigns = (100, 2) if quick else (200, 20)
    names = [name for name in CASES if name in SIMULATED or PUBLIC_SETS.is_dir()]
    cases = [(name, answer) for answer in ("fit", "unfit") for name in names]
    with ProcessPoolExecutor() as workers:
        for case in BORDERLINE:
            wrong = mean(workers.map(case.errs, range(repeats), chunksize=5))
            work = f"Wrong answers: {case.name}"
            rows.append(Row(work, f"{wrong:.1%} of {repeats}", "", "at most 5%", wrong <= RISK))
        for alone in (False, True):
            results = workers.map(partial(decision, repeats=campaigns, alone=alone), cases)
            rows += _decision_rows(dict(zip(cases, results, strict=True)), alone=alone)
    return rows

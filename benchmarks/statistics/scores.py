"""How often scores, differences and costs hold the truth, and how often a borderline run ships.

Everything is simulated. Each repeat draws new runs and a new set, and asks the product. The truth
is the population's: in closed form, or counted on a million outputs.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from functools import cache, partial
from itertools import islice
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness import Row, median_seconds
from benchmarks.statistics.coverage import mean_outcomes
from benchmarks.statistics.labels_worlds import CRITERION, Arrays, World, unrelated, verdicts_of
from judgeops import score
from judgeops.access import OPERATOR, Actor
from judgeops.gate.results import Check
from judgeops.model.categories import Categories
from judgeops.model.pool import Pool
from judgeops.model.runs import Grader, Judgment, Release, Run, Suite
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.runs.graders import Calibration
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.stats.amounts import Amounts
from judgeops.stats.means import Clustered
from judgeops.stats.paired import PairedTest

COVERAGE, SHIPPING = 0.93, 0.05
Flags = NDArray[np.bool_]
_JUDGE = Grader("judge")


@dataclass(frozen=True)
class Case:
    """Two systems try the same tasks, and people fail the shares `failing` of their outputs.

    `own` says whose outputs are in the set, or `half` the first one's. Otherwise it holds a third
    system's. With labels on both, the judge is more lenient with the second. A family is `copies`
    near-copies of a task.
    """

    name: str
    own: Literal["both", "first", "half", "neither"]
    labels: int
    tasks: int = 300
    failing: tuple[float, float, float] = (0.3, 0.22, 0.3)
    strata: int = 3
    copies: int = 1
    rounds: bool = False
    run_mix: float = 0.9


RARE = (0.08, 0.05, 0.08)
CASES = (
    Case("Own items, all labelled", "both", 600),
    Case("Own items, all labelled, 30 tasks", "both", 60, tasks=30),
    Case("Own items, all labelled, rare failures", "both", 120, tasks=60, failing=RARE),
    Case("Own items, all labelled, families of 5", "both", 300, tasks=150, copies=5),
    Case("Own items, a uniform part", "both", 60),
    Case("Own items, a uniform part, 20 strata", "both", 300, tasks=1000, strata=20),
    Case("Own items, rounds", "both", 60, rounds=True),
    Case("Own items, rounds", "both", 300, tasks=1000, rounds=True),
    Case("Own items, rounds, rare failures", "both", 120, failing=RARE, rounds=True),
    Case("Own items, rounds, 20 strata", "both", 300, tasks=1000, strata=20, rounds=True),
    Case("Own items, rounds, families of 5", "both", 200, copies=5, rounds=True),
    Case("Borrowed", "neither", 60),
    Case("Borrowed, 20 tasks", "neither", 300, tasks=20),
    Case("Borrowed from a worse system", "neither", 300, failing=(0.2, 0.1, 0.5)),
    Case("Borrowed from a better system", "neither", 300, failing=(0.5, 0.4, 0.15), rounds=True),
    Case("Borrowed, rare failures", "neither", 60, failing=RARE),
    Case("Borrowed, rare failures, rounds", "neither", 300, failing=RARE, rounds=True),
    Case("Borrowed, 20 strata", "neither", 60, strata=20, rounds=True),
    Case("Borrowed, 20 strata, another mix", "neither", 300, 1000, strata=20, run_mix=-1.0),
    Case("Borrowed, 20 strata, rounds", "neither", 1000, 1000, strata=20, rounds=True),
    Case("Borrowed, families of 5", "neither", 300, copies=5),
    Case("Own items for one run, borrowed for the other", "first", 150),
    Case("Own items for one run, rounds", "first", 60, rounds=True),
    Case("Own items for half of one run", "half", 150),
    Case("Own items for half of one run, rounds", "half", 100, tasks=600, rounds=True),
)


@dataclass(frozen=True)
class Outputs:
    """One output for each task."""

    stratum: NDArray[np.intp]
    family: NDArray[np.intp]
    fails: Flags
    failed: Flags

    def run(self, name: str, first_id: int | None) -> Run:
        columns = zip(self.stratum.tolist(), self.family.tolist(), self.failed, strict=True)
        rows = [
            Judgment(
                *(f"t{n}", "1", CRITERION, "judged", float(not failed)),
                grader=_JUDGE,
                item_id="" if first_id is None else str(first_id + n),
                family=str(family),
                fields={"stratum": f"s{stratum:02}"},
            )
            for n, (stratum, family, failed) in enumerate(columns)
        ]
        return Run(name, rows)


def _systems(case: Case, rng: np.random.Generator, size: int, *, third: bool) -> Iterator[Outputs]:
    """Tasks have a difficulty that systems share, and the judge's errors differ by stratum."""
    shares = 1 / np.arange(1, case.strata + 1) ** (0.9 if third else case.run_mix)
    family = np.arange(size) // case.copies * case.copies
    stratum = rng.choice(case.strata, size, p=shares / shares.sum())[family]
    source = np.where(rng.random(size) < 0.9, family, np.arange(size))
    difficulty = rng.random(size)
    for system in (2,) if third else (0, 1):
        luck = np.where(rng.random(size) < 0.7, difficulty, rng.random(size))
        fails = luck < case.failing[system] * (1 + 0.4 * np.sin(2 * stratum))
        false_pass = 0.15 + 0.1 * np.sin(1.3 * stratum) + 0.2 * (case.own == "both") * system
        errs = rng.random(size) < np.where(fails, false_pass, 0.08 + 0.05 * np.cos(stratum))
        yield Outputs(stratum, family, fails[source], (fails ^ errs)[source])


@cache
def _truth(case: Case) -> list[float]:
    found = _systems(case, np.random.default_rng(0), 1_000_000, third=False)
    return [1 - float(each.fails.mean()) for each in found]


class Numbered(Arrays):
    """An item's id is its position."""

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]:
        return {key: int(key) for key in item_ids}


class Ungated(Calibration):
    """The gate is slow, and has no part in the intervals."""

    def _check(self, version: JudgeVersion) -> Check:
        return Check.model_construct(status="undecided", finding="")  # type: ignore[call-arg]


def _world(rng: np.random.Generator, held: list[Outputs], strata: int) -> World:
    stratum, family, fails, failed = map(np.concatenate, zip(*map(astuple, held), strict=True))
    names = [f"s{number:02}" for number in range(strata)]
    columns = Numbered(
        {"stratum": Categories.merged(names, stratum)}, {"judge": verdicts_of(failed * 1)}
    )
    return World(fails.astype(np.int8), unrelated(rng, len(family))[family], columns)


def _pool(case: Case, rng: np.random.Generator, held: list[Outputs]) -> Pool:
    world = _world(rng, held, case.strata)
    if case.rounds:
        return world.pool(rounds=world.campaign(rng, "strata", case.labels, rounds=2))
    return world.pool(rng.choice(len(world.truth), case.labels, replace=False))


def trials(case: Case) -> Iterator[dict[str, float]]:
    """For each new set and pair of runs, whether each interval that was given held the truth."""
    rng = np.random.default_rng(CASES.index(case) + 1)
    before, after = _truth(case)
    while True:
        runs = list(_systems(case, rng, case.tasks, third=False))
        held = {"both": runs, "first": runs[:1]}.get(case.own)
        if case.own == "half":
            held = [Outputs(*(column[: case.tasks // 2] for column in astuple(runs[0])))]
        pool = _pool(case, rng, held or list(_systems(case, rng, 3000, third=True)))
        baseline = runs[0].run("first", 0 if held else None)
        for row in baseline.judgments[pool.size :]:
            row.item_id = ""
        candidate = runs[1].run("second", case.tasks if case.own == "both" else None)
        result = compare_runs(baseline, [candidate], Terms(calibration=Ungated(pool)))
        covered = {}
        for name, figure, truth in (
            ("first", result.scores[0].pass_rate, before),
            ("second", result.scores[1].pass_rate, after),
            ("difference", result.comparisons[0].corrected_difference, after - before),
        ):
            if figure and figure.low is not None and figure.high is not None:
                covered[name] = float(figure.low <= truth <= figure.high)
        yield covered


@dataclass(frozen=True)
class ThinCase:
    """Two strata have 100 labels each. People fail 30% there, and the judge errs 5% of the time.

    The thin strata have these numbers of `labels`, and together the `shares` of the set and of the
    run. People fail half there, and the judge's false pass and false failure are `errors`.
    """

    name: str
    labels: tuple[int, ...]
    shares: tuple[float, float] = (0.3, 0.3)
    errors: tuple[float, float] = (0.5, 0.15)
    actor: Actor = OPERATOR
    names_strata: bool = True

    def _outputs(self, rng: np.random.Generator, size: int, share: float) -> Outputs:
        thin = rng.random(size) < share
        stratum = np.where(thin, 2 + rng.choice(len(self.labels), size), rng.choice(2, size))
        fails = rng.random(size) < np.where(thin, 0.5, 0.3)
        errs = rng.random(size) < np.where(thin, np.where(fails, *self.errors), 0.05)
        return Outputs(stratum, np.arange(size), fails, fails ^ errs)

    def trials(self) -> Iterator[dict[str, float]]:
        """Whether each new run's interval held the truth. A refusal counts as a miss."""
        rng, truth = np.random.default_rng(list(self.name.encode())), 0.7 - 0.2 * self.shares[1]
        quota = np.array([100, 100, *self.labels])
        while True:
            held = self._outputs(rng, 2000, self.shares[0])
            labelled = [np.flatnonzero(held.stratum == code)[:n] for code, n in enumerate(quota)]
            pool = _world(rng, [held], len(quota)).pool(np.concatenate(labelled))
            run = self._outputs(rng, 300, self.shares[1]).run("run", None)
            for row in () if self.names_strata else run.judgments:
                row.fields = {}
            figure = score_run(run, Terms(calibration=Ungated(pool, actor=self.actor))).pass_rate
            assert figure is not None
            yield {
                "covered": figure.value is not None
                and (figure.low or 0) <= truth <= (figure.high or 0)
            }


_DEVELOPER = Actor("developer", "developer")
THIN_CASES = (
    ThinCase("8 strata of 3 labels", (3,) * 8),
    ThinCase("8 strata of 8 labels, twice as common in the run", (8,) * 8, (0.3, 0.6)),
    ThinCase("One stratum of 6 labels, where the judge is near chance", (6,), errors=(0.9, 0)),
    ThinCase("9 strata of 0, 2 or 7 labels", (0, 2, 7) * 3, (0.4, 0.4)),
    ThinCase("40% without labels, where the judge passes all", (0, 0), (0.4, 0.4), (1, 0)),
    ThinCase(
        "15% without labels, a run without strata", (0, 0), (0.15, 0.15), (1, 0), names_strata=False
    ),
    ThinCase("A developer, one stratum of 3 labels", (3,), (0.04, 0), (0.9, 0), _DEVELOPER),
)


def _thin_row(repeats: int, case: ThinCase) -> Row:
    share = mean_outcomes(case.trials(), repeats)["covered"]
    return Row(
        f"Thin strata: {case.name}", f"{share:.1%}", "", f"{COVERAGE:.0%}", share >= COVERAGE
    )


def _coverage_row(repeats: int, case: Case) -> Row:
    outcomes = list(islice(trials(case), repeats))
    shares = mean_outcomes(iter(outcomes), repeats)
    refused = np.mean(["difference" not in outcome for outcome in outcomes])
    measured = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    return Row(
        f"{case.name}, {case.labels} labels",
        f"{measured}; refused {refused:.0%}",
        target=f"{COVERAGE:.0%}",
        met=min(shares.values()) >= COVERAGE,
    )


def _plain_run(passes: Flags, copies: int) -> Run:
    return Run(
        "run",
        [
            Judgment(f"t{n}", "1", CRITERION, "judged", float(each), family=str(n // copies))
            for n, each in enumerate(passes)
        ],
    )


def shipped(tasks: int, rate: float, copies: int, repeats: int, margin: float = 0) -> float:
    """How often a run ships that is just at `rate`, or `margin` below a baseline that is."""
    rng, count = np.random.default_rng(tasks), 0
    release = Release(margin=margin) if margin else Release(min_correctness=rate)
    for _ in range(repeats):
        source = np.arange(tasks) // np.where(rng.random(tasks) < 0.9, copies, 1)
        source = np.where(source == np.arange(tasks), source, source * copies)
        luck, other, changed = rng.random((3, tasks))[:, source]
        run = _plain_run(np.where(changed < 0.2, other, luck) < rate - margin, copies)
        baseline = _plain_run(luck < rate, copies) if margin else None
        count += score_run(run, Terms(Suite(release=release)), baseline).decision == "ship"
    return count / repeats


def _shipping_row(repeats: int, margin: float) -> Row:
    sizes = ((3, 1), (5, 1), (10, 1), (30, 1), (100, 1), (300, 1), (40, 10), (150, 5))
    worst = max(
        shipped(tasks, rate, copies, repeats, margin)
        for tasks, copies in sizes
        for rate in (0.55, 0.8, 0.95)
    )
    terms = f"{margin * 100:g} points below its baseline" if margin else "at min_correctness"
    work = f"A run just {terms} ships, worst of 24 cases"
    return Row(work, f"{worst:.1%}", target=f"{SHIPPING:.0%}", met=worst <= SHIPPING)


@dataclass(frozen=True)
class Spending:
    """A trial's cost is lognormal with mean 1, times `failure` if it is not resolved.

    A family holds one of the numbers of `trials`. They share 70% of the variance of the log cost,
    and each has the family's outcome seven times in ten. A `rare` count is 0 in 70% of families.
    """

    families: int
    sigma: float
    resolving: float = 0.7
    trials: tuple[int, ...] = (1,)
    failure: float = 1.0

    def figures(self, rng: np.random.Generator) -> Iterator[tuple[str, Figure, float]]:
        """Those of one run, each with its truth."""
        family = np.repeat(np.arange(self.families), rng.choice(self.trials, self.families))
        size, sigma, rate = len(family), self.sigma, self.resolving
        noise = 0.7**0.5 * rng.normal(size=self.families)[family] + 0.3**0.5 * rng.normal(size=size)
        cost = np.exp(sigma * noise - sigma**2 / 2)
        luck = np.where(rng.random(size) < 0.7, rng.random(self.families)[family], rng.random(size))
        if (resolved := np.bincount(family, luck < rate).astype(np.float64)).any():
            paid = Amounts(cost * np.where(luck < rate, 1, self.failure), family)
            yield "per resolved", paid.per_success(resolved), 1 + self.failure * (1 - rate) / rate
        yield "mean", Amounts(cost, family).mean(), 1
        rare = cost * (rng.random(self.families) < 0.3)[family]
        yield "rare count", Amounts(rare, family).mean(), 0.3
        for name, share in (("median", 0.5), ("p95", 0.95)):
            truth = math.exp(sigma * NormalDist().inv_cdf(share) - sigma**2 / 2)
            yield name, Amounts(cost, family).quantile(share), truth

    def coverage(self, repeats: int) -> dict[str, float]:
        """Of the runs that were given a limit."""
        rng, held = np.random.default_rng(self.families), defaultdict(list)
        for _ in range(repeats):
            for name, figure, truth in self.figures(rng):
                if figure.low is not None or figure.high is not None:
                    high = math.inf if figure.high is None else figure.high
                    held[name].append((figure.low or 0) <= truth <= high)
        return {name: float(np.mean(each)) for name, each in held.items()}


UNEVEN = (1, 1, 1, 2, 3, 12)


def _spending_row(repeats: int, families: int) -> Row:
    found = [
        Spending(families, sigma, *terms).coverage(repeats)
        for sigma in (0.3, 0.75, 1.25)
        for terms in ((0.1,), (0.95,), (0.85, (1,), 3.0), (0.5, (5,)), (0.7, UNEVEN))
    ]
    worst = {name: min(each[name] for each in found) for name in found[0]}
    return Row(
        f"Costs and times of {families} families, worst of {len(found)} cases",
        ", ".join(f"{name} {share:.1%}" for name, share in worst.items()),
        target=f"{COVERAGE:.0%}",
        met=min(worst.values()) >= COVERAGE,
    )


def difference_coverage(tasks: int, up: float, down: float, sigma: float, repeats: int) -> float:
    """The shares `up` and `down` of tasks change: by a whole pass if `sigma` is 0, else by a
    lognormal amount whose mean is a point."""
    rng, size, held = np.random.default_rng(tasks), 0.01 if sigma else 1.0, 0
    for _ in range(repeats):
        way = rng.choice([1, -1, 0], tasks, p=[up, down, max(1 - up - down, 0)])
        changes = way * np.minimum(size * rng.lognormal(-(sigma**2) / 2, sigma, tasks), 1)
        low, high = PairedTest(Clustered.of(changes, np.arange(tasks))).interval()
        held += low <= size * (up - down) <= high
    return held / repeats


CHANGES = (
    (0.02, 0),
    (0.08, 0),
    (0.1, 0.02),
    (0.1, 0.1),
    (0.3, 0.1),
    (0.5, 0.5),
    (0.1, 0.9),
    (0, 1),
)


def _difference_row(repeats: int, tasks: int) -> Row:
    found = [
        difference_coverage(tasks, up, down, sigma, repeats)
        for up, down in CHANGES
        for sigma in (0, 0.3, 1.25)
    ]
    work = f"Uncorrected difference on {tasks} tasks, worst of {len(found)} cases"
    return Row(work, f"{min(found):.1%}", target=f"{COVERAGE:.0%}", met=min(found) >= COVERAGE)


def _speed_row(tasks: int) -> Row:
    rows = [{"task": f"t{n}", "verdict": n % 5 > 0, "tokens": n % 999} for n in range(tasks)]
    return Row(
        f"Score {tasks:,} tasks in Python", f"{median_seconds(lambda: score(rows), 3):.2f} s"
    )


def run(quick: bool) -> list[Row]:
    repeats = 100 if quick else 1000
    with ProcessPoolExecutor(2) as workers:
        rows = list(workers.map(partial(_coverage_row, repeats), CASES))
        rows += workers.map(partial(_thin_row, repeats), THIN_CASES)
        rows += workers.map(partial(_shipping_row, repeats), (0, 0.05))
        for row in (_spending_row, _difference_row):
            rows += workers.map(partial(row, 2 * repeats), (15, 40, 200))
    return [*rows, _speed_row(10_000 if quick else 100_000)]

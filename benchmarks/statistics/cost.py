"""How close the forecast of a new set's cost comes to the labels that certifying then takes.

Each case is stored without labels and forecast as `judgeops cost` does. The outcome is the labels
until fit when `check`'s advice is followed, for a simulated judge with the forecast's error rates.
The public cases resample a set's real labels, strata and families, and simulate only the judge.
"""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.harness import PUBLIC_SETS, Row
from benchmarks.statistics.gate import until_decided
from benchmarks.statistics.labels_worlds import (
    CRITERION,
    Arrays,
    World,
    public_world,
    unrelated,
    verdicts_of,
)
from judgeops.access import OPERATOR
from judgeops.campaigns.costs.forecast import forecast_cost
from judgeops.campaigns.costs.results import CertificationCost, CostRequest, ScopeCost
from judgeops.model.categories import Categories
from judgeops.model.definition import Scope
from judgeops.model.records import Contents, Item, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.sources import open_files
from judgeops.settings import Settings
from judgeops.workspace import Workspace

THREE_CLASSES = {"scale": "nominal", "values": ["low", "medium", "high"]}


@dataclass(frozen=True)
class Case:
    """`public` is a set and its field of strata. `errors` are the judge's false pass and false
    failure, or on a scale of three classes its share of wrong verdicts. A family is `copies` items
    that keep its label and verdict nine times in ten."""

    name: str
    items: int = 5000
    strata: int = 1
    failing: float = 0.3
    errors: tuple[float, float] = (0.05, 0.05)
    limits: dict[str, float] = field(default_factory=dict)
    scope: Scope = "strata"
    copies: int = 1
    classes: tuple[float, ...] = ()
    verdicts_at_creation: bool = True
    public: tuple[str, str] | None = None

    def world(self, rng: np.random.Generator) -> World:
        truth, strata, family = self._resampled(rng) if self.public else self._simulated(rng)
        own = np.arange(len(truth))
        source = np.where(rng.random(len(own)) < 0.9, own // self.copies * self.copies, own)
        errs = rng.random(len(truth)) < np.where(truth == 1, *self.errors)
        count = len(self.classes) or 2
        verdicts = np.where(errs, (truth + rng.integers(1, count, len(truth))) % count, truth)
        columns = Arrays({"stratum": strata}, {"judge": verdicts_of(verdicts[source])})
        return World(
            truth[source].astype(np.int8),
            family,
            columns,
            scale=THREE_CLASSES if self.classes else {},
            settings={"limits": self.limits | {"scope": self.scope}},
        )

    def _simulated(self, rng: np.random.Generator) -> tuple[np.ndarray, Categories, np.ndarray]:
        """Strata differ in size, and their failing shares by up to 30% from the mean."""
        head = np.arange(self.items) // self.copies * self.copies
        sizes = 1 / np.arange(1, self.strata + 1) ** 0.5
        stratum = rng.choice(self.strata, self.items, p=sizes / sizes.sum())[head]
        truth = rng.random(self.items) < self.failing * (1 + 0.3 * np.sin(2 * stratum))
        if self.classes:
            truth = rng.choice(len(self.classes), self.items, p=self.classes)
        names = tuple(f"s{number:02}" for number in range(self.strata))
        strata = Categories(names, stratum.astype(np.int32))
        return truth.astype(np.int8), strata, unrelated(rng, self.items)[head]

    def _resampled(self, rng: np.random.Generator) -> tuple[np.ndarray, Categories, np.ndarray]:
        """Whole families are drawn with replacement, without their tied items."""
        assert self.public
        pool = open_files(PUBLIC_SETS / self.public[0])
        world = public_world(pool, "", self.public[1])
        known = np.flatnonzero(world.truth >= 0)
        keys = np.unique(pool.family[known])
        chosen = rng.choice(keys, round(self.items * len(keys) / len(known)))
        members = [known[pool.family[known] == key] for key in chosen]
        items = np.concatenate(members)
        family = np.repeat(unrelated(rng, len(members)), [len(part) for part in members])
        strata = pool.field(self.public[1])
        passing = [value in world.scale["passing"] for value in world.scale["values"]]
        fails = ~np.array(passing)[world.truth[items]]
        return fails.astype(np.int8), Categories(strata.names, strata.codes[items]), family

    def forecast(self, world: World) -> CertificationCost:
        """From a stored copy of the world that has no labels."""
        definition, strata = world.pool().definition, world.columns.fields["stratum"]
        items = [
            Item(str(at), family=str(family), fields={"stratum": strata.names[code]})
            for at, (family, code) in enumerate(zip(world.family, strata.codes, strict=True))
        ]
        values = definition.criteria[CRITERION].values
        given = world.columns.judges["judge"].values if self.verdicts_at_creation else []
        verdicts = [Verdict(str(at), CRITERION, "judge", values[v]) for at, v in enumerate(given)]
        with TemporaryDirectory() as home, Workspace(Settings(home=Path(home))) as workspace:
            import_contents(workspace, OPERATOR, Contents(definition, items, verdicts=verdicts))
            return forecast_cost(workspace, OPERATOR, definition.name, CostRequest(overlap=0))


STRICT = {"false_pass": 0.1, "false_failure": 0.1, "kappa": 0.8}
LOOSE = {"false_pass": 0.3, "false_failure": 0.3, "kappa": 0.4}
CASES = (
    Case("1 stratum, 50% failing", failing=0.5),
    Case("1 stratum, 20% failing", failing=0.2),
    Case("1 stratum, 8% failing", failing=0.08),
    Case("2 strata, 12% failing", strata=2, failing=0.12, items=8000),
    Case("3 strata, 40% failing", strata=3, failing=0.4),
    Case("6 strata, 25% failing", strata=6, failing=0.25, items=8000),
    Case("12 strata, 35% failing", strata=12, failing=0.35, items=12_000),
    Case("12 strata, 35% failing, overall", strata=12, failing=0.35, scope="overall"),
    Case("5 strata, 15% failing, overall", strata=5, failing=0.15, scope="overall"),
    Case("a holdout of 450 items, 25% failing", failing=0.25, items=450),
    Case("2 strata, families of 5", strata=2, copies=5),
    Case("limits of 10% and a kappa of 0.8", limits=STRICT, errors=(0.025, 0.025)),
    Case("3 strata, limits of 30% and a kappa of 0.4", strata=3, limits=LOOSE, errors=(0.075,) * 2),
    Case("a false pass limit of 8%", limits={"false_pass": 0.08}, errors=(0.02, 0.05)),
    Case("no verdicts, 45% failing", failing=0.45, verdicts_at_creation=False),
    Case("no verdicts, 3 strata, 20% failing", strata=3, failing=0.2, verdicts_at_creation=False),
    Case("three classes", classes=(0.5, 0.3, 0.2), errors=(0.06, 0.06)),
    Case("three classes, 4 strata", strata=4, classes=(0.7, 0.2, 0.1), errors=(0.05, 0.05)),
    Case("nq301 by answer length", public=("nq301", "answer_length"), items=8000),
    Case("nq301 by question type, overall", public=("nq301", "question_type"), scope="overall"),
    Case("xstest by system, overall", public=("xstest", "system"), scope="overall"),
    Case("llmbar by task type", public=("llmbar", "task_type")),
)
SMALL_HOLDOUTS = (
    Case("60 items, 40% failing", items=60, failing=0.4),
    Case("150 items, 25% failing", items=150, failing=0.25),
    Case("3 strata of 600 items, 35% failing", items=600, strata=3, failing=0.35),
    Case("400 items, 10% failing", items=400, failing=0.1),
    Case("500 items in families of 5", items=500, copies=5),
)


class Comparison(NamedTuple):
    """`spent` has each campaign's labels, and `fit` whether it ended in fit."""

    forecast: ScopeCost
    spent: list[int]
    fit: list[bool]

    def factor(self, labels: float) -> float:
        """By which `labels` differs from the forecast, either way."""
        return max(labels / self.forecast.labels, self.forecast.labels / labels)


def compare(case: Case, campaigns: int, seed: int = 0) -> Comparison:
    """Each campaign has a pool of its own, and the forecast is made for the first."""
    worlds = [case.world(np.random.default_rng([seed, number])) for number in range(campaigns)]
    cost = case.forecast(worlds[0])
    outcomes = [until_decided(world, number) for number, world in enumerate(worlds)]
    return Comparison(
        cost.overall if case.scope == "overall" else cost.per_stratum,
        [outcome.labels for outcome in outcomes],
        [outcome.answer == "fit" for outcome in outcomes],
    )


def run(quick: bool) -> list[Row]:
    rows, of_campaigns, of_cases = [], [], []
    for number, case in enumerate(CASES):
        if case.public and not PUBLIC_SETS.is_dir():
            continue
        result = compare(case, 2 if quick else 7, seed=number)
        of_campaigns += map(result.factor, result.spent)
        of_cases.append(result.factor(median(result.spent)))
        outcome = (
            f"{median(result.spent):,.0f} in the median, {min(result.spent):,} to "
            f"{max(result.spent):,}; {mean(result.fit):.0%} fit"
        )
        rows.append(Row(f"Labels forecast: {case.name}", f"{result.forecast.labels:,}", outcome))
    for outcome, factors in (("a campaign", of_campaigns), ("a case's median campaign", of_cases)):
        factor, within = median(factors), mean(factor <= 1.5 for factor in factors)
        measured = f"{factor:.2f} times in the median; {within:.0%} within 1.5 times"
        rows.append(Row(f"Forecast against {outcome}", measured, "", "1.5 times", factor <= 1.5))
    for case in SMALL_HOLDOUTS:
        result = compare(case, 5 if quick else 20)
        chance, fit = f"{result.forecast.chance:.0%}", f"{mean(result.fit):.0%} fit"
        rows.append(Row(f"Chance that the holdout is enough: {case.name}", chance, fit))
    return rows

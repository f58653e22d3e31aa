"""Pools whose every label is known, so that campaigns can be replayed with the labels hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.campaigns.planning.plan import plan_round
from judgeops.campaigns.rounds import Aim
from judgeops.model.categories import Categories
from judgeops.model.definition import SetDefinition
from judgeops.model.labels import Labels
from judgeops.model.pool import ByPosition, Items, Pool, Round
from judgeops.model.records import Item, RoundInfo, Split
from judgeops.model.scales import Scale
from judgeops.model.verdicts import MISSING, VerdictRows, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Codes

CRITERION = "correct"
Classes = NDArray[np.int8]
_BLANK = Item("")


@dataclass(frozen=True, eq=False)
class Arrays:
    """A pool's columns, held as arrays."""

    fields: Mapping[str, Categories]
    judges: Mapping[str, Verdicts]
    texts: Sequence[Item] | Items = ()

    def field(self, name: str) -> Categories:
        return self.fields[name]

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        return self.judges[version.judge]

    def items(self, positions: Sequence[int]) -> list[Item]:
        return [self.texts[position] if self.texts else _BLANK for position in positions]

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]:
        return {}

    def verdict_records(self, version: JudgeVersion, positions: Sequence[int]) -> ByPosition:
        return iter(())


def verdicts_of(
    values: Codes, scores: NDArray[np.float32] | None = None, scale: Scale | None = None
) -> Verdicts:
    """With one order, the `scale` matters only for the numbers of its grades."""
    given = np.flatnonzero(values != MISSING)
    scores = np.full(len(values), np.nan, dtype=np.float32) if scores is None else scores
    zeros = np.zeros(len(given), dtype=np.int8)
    rows = VerdictRows(
        given.astype(np.int32),
        values[given].astype(np.int8),
        zeros,
        zeros.astype(np.int16),
        scores[given].astype(np.float64),
    )
    return Verdicts.of(rows, len(values), scale or Scale(()))


@dataclass(frozen=True, eq=False)
class World:
    """`truth` is what people would answer. The first judge is the one under study."""

    truth: Classes
    family: NDArray[np.uint64]
    columns: Arrays
    stratum: str = "stratum"
    scale: Mapping[str, object] = field(default_factory=dict)
    settings: Mapping[str, object] = field(default_factory=dict)

    @cached_property
    def _unlabelled(self) -> Pool:
        definition = SetDefinition.model_validate(
            {
                "name": "replay",
                "strata": [self.stratum],
                "holdout": 1.0,
                "criteria": {CRITERION: {"question": "Is it right?", **self.scale}},
                "judges": {name: {} for name in self.columns.judges},
                **self.settings,
            }
        )
        versions = [JudgeVersion.configured(definition, j, CRITERION) for j in self.columns.judges]
        fields = tuple(self.columns.fields)
        keys = (self.family, self.family, np.zeros(len(self.family), dtype=np.int32))
        return Pool(definition, "folder", *keys, fields, {}, versions, (), self.columns)

    def pool(self, imported: Codes | None = None, rounds: Sequence[Round] = ()) -> Pool:
        """The pool with labels on the imported items, which default to all that rounds drew."""
        if imported is None:
            imported = np.concatenate([np.zeros(0, np.int32), *(each.drawn for each in rounds)])
        position = np.sort(imported).astype(np.int32)
        reference = np.full(len(self.truth), MISSING, dtype=np.int8)
        reference[position] = self.truth[position]
        ruled = np.zeros(len(reference), dtype=np.bool_)
        scale = self._unlabelled.definition.criteria[CRITERION].answer_scale
        ratings, mean = (position, 0 * position, reference[position]), scale.numbers_of(reference)
        labels = Labels(scale, ("simulated",), *ratings, reference, ruled, mean[position], mean)
        return replace(self._unlabelled, labels={CRITERION: labels}, rounds=tuple(rounds))

    def judged_by(self, *judges: str) -> Self:
        kept = {name: self.columns.judges[name] for name in judges}
        return replace(self, columns=replace(self.columns, judges=kept))

    def take(self, items: Codes, family: NDArray[np.uint64] | None = None) -> Self:
        """A world of these items. Scores are kept, and repeats and orders are merged."""
        old = self.columns
        columns = Arrays(
            {name: Categories(each.names, each.codes[items]) for name, each in old.fields.items()},
            {name: verdicts_of(v.values[items], v.scores[items]) for name, v in old.judges.items()},
            [old.texts[item] for item in items] if old.texts else (),
        )
        family = self.family[items] if family is None else family
        return replace(self, truth=self.truth[items], family=family, columns=columns)

    def campaign(
        self, rng: np.random.Generator, aim: Aim, labels: int, rounds: int = 4
    ) -> list[Round]:
        """Rounds of equal size, each planned with the labels of those before it."""
        drawn: list[Round] = []
        for size in np.diff(np.linspace(0, labels, rounds + 1).astype(int)).tolist():
            drawn.append(next_round(self.pool(rounds=drawn), rng, aim, size))
        return drawn


def next_round(
    pool: Pool,
    rng: np.random.Generator,
    aim: Aim,
    labels: int,
    split: Split = "all",
    **options: Any,
) -> Round:
    """A round from the product's sampler, guided by the pool's first judge."""
    guide = pool.versions[0] if pool.versions else None
    seed = int(rng.integers(1 << 62))
    plan = plan_round(pool, [CRITERION], guide, labels, aim=aim, split=split, seed=seed, **options)
    info = RoundInfo(
        id=str(len(pool.rounds)),
        campaign="replay",
        number=len(pool.rounds) + 1,
        criteria=(CRITERION,),
        judge=guide and guide.judge,
        aim=aim,
        split=split,
        time=datetime.fromtimestamp(len(pool.rounds), UTC),
        design=plan.design,
    )
    return Round(info, plan.cells, plan.drawn)


def unrelated(rng: np.random.Generator, size: int) -> NDArray[np.uint64]:
    return rng.integers(1 << 64, size=size, dtype=np.uint64)


@dataclass(frozen=True)
class Recipe:
    """A simulated population. Judges see the truth through noise that they partly share.

    Unless they are `alike`, each stratum has its own size and failure rate, and the first judge
    is more lenient in some. A family is `copies` near-copies of one item: each keeps its label and
    verdicts nine times in ten.
    """

    strata: int = 4
    failing: float = 0.3
    sharpness: float = 1.25
    copies: int = 1
    useless_hints: bool = False
    unresolved: float = 0.0
    alike: bool = False

    def world(self, rng: np.random.Generator, size: int) -> World:
        phase = np.arange(self.strata) * (not self.alike)
        shares = 1 / (phase + 1) ** 0.9
        stratum = rng.choice(self.strata, size, p=shares / shares.sum())
        family = np.arange(size) // self.copies * self.copies
        source = np.where(rng.random(size) < 0.9, family, np.arange(size))
        stratum = stratum[family]
        fails = (rng.random(size) < (self.failing * (1 + 0.4 * np.sin(2 * phase)))[stratum])[source]
        signal, shared = np.where(fails, -1, 1), rng.normal(size=size)

        def judge(sharpness: float, lenience: NDArray[np.float64] | float = 0.0) -> Verdicts:
            noise = (0.55 * shared + 0.835 * rng.normal(size=size))[source]
            values = (sharpness * signal + noise + lenience < 0).astype(np.int8)
            values[rng.random(size) < self.unresolved] = -1
            return verdicts_of(values)

        judges = {"judge": judge(self.sharpness, (0.15 + 0.3 * np.sin(1.3 * phase))[stratum])}
        for name, sharpness in (("second", 1.4), ("third", 1.0)):
            judges[name] = judge(sharpness)
            if self.useless_hints:
                judges[name] = verdicts_of(rng.permutation(judges[name].values))
        names = tuple(f"s{number:02}" for number in range(self.strata))
        columns = Arrays({"stratum": Categories(names, stratum.astype(np.int32))}, judges)
        return World(fails.astype(np.int8), unrelated(rng, size)[family], columns)


def public_world(pool: Pool, judge: str, stratum: str) -> World:
    """A public set with `judge` first. On a pairwise scale, "a" counts as a pass."""
    (name, criterion), *_ = pool.definition.criteria.items()
    versions = sorted(pool.versions, key=lambda version: version.judge != judge)
    columns = Arrays(
        {field: pool.field(field) for field in pool.field_names},
        {version.judge: pool.verdicts(version) for version in versions},
        pool.items(range(pool.size)),
    )
    scale = {"scale": criterion.scale, "values": criterion.values}
    passing = criterion.passing or criterion.values[:1]
    return World(
        pool.labels[name].reference, pool.family, columns, stratum, {**scale, "passing": passing}
    )


def sides(world: World, classes: Codes) -> NDArray[np.float64]:
    """1 for a pass, 0 for a fail and NaN for unresolved."""
    criterion = world.pool().definition.criteria[CRITERION]
    passing = [float(value in criterion.passing) for value in criterion.values]
    return np.where(classes < 0, np.nan, np.array(passing)[np.maximum(classes, 0)])


def true_figures(world: World, judge: str | None = None) -> dict[tuple[str, str], float]:
    """By stratum ("" for all items) and figure, counted without the product's engine."""
    verdicts = world.columns.judges[judge or next(iter(world.columns.judges))].values
    human, judged = sides(world, world.truth), sides(world, verdicts)
    strata = world.columns.fields[world.stratum]
    groups = {name: strata.codes == code for code, name in enumerate(strata.names)}
    found = {}
    for name, inside in {"": np.ones(len(human), dtype=np.bool_), **groups}.items():
        both = inside & (verdicts >= 0) & (world.truth >= 0)
        people, model = world.truth[both], verdicts[both]
        by_chance = sum((people == each).mean() * (model == each).mean() for each in set(people))
        agreement = (people == model).mean()
        found[name, "false_pass"] = judged[both & (human == 0)].mean()
        found[name, "false_failure"] = 1 - judged[both & (human == 1)].mean()
        found[name, "pass_rate"] = np.nanmean(human[inside])
        found[name, "agreement"] = agreement
        found[name, "kappa"] = (agreement - by_chance) / (1 - by_chance)
    return {key: float(value) for key, value in found.items()}

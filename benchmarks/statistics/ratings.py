"""On simulated ratings: whether the figures' intervals cover, and how the gate's limits on weighted
kappa, Spearman and the alternative annotator test behave when its advice is followed.

The truth is that of a large population, by SciPy and scikit-learn.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from statistics import mean, median
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from benchmarks.harness import Row
from benchmarks.statistics.gate import until_decided
from benchmarks.statistics.labels_worlds import CRITERION, Arrays, World, unrelated
from judgeops.calibration.raters import rater_agreement
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import Subject
from judgeops.gate.decision import check_pool
from judgeops.model.categories import Categories
from judgeops.model.definition import Criterion
from judgeops.model.labels import Labels
from judgeops.model.pool import Pool, Round
from judgeops.model.verdicts import MISSING, VerdictRows, Verdicts
from judgeops.results import Figure
from judgeops.stats.grouping import Codes, Floats

ORDINAL = {"scale": "ordinal", "values": ("1", "2", "3", "4", "5")}
NUMERIC = {"scale": "numeric", "range": (1, 5)}
_POPULATION, _TABLE = 300_000, 200


@dataclass(frozen=True, eq=False)
class RatedWorld(World):
    """`ratings` is [item, rater]. Every rater rates every labelled item."""

    ratings: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def pool(self, imported: Codes | None = None, rounds: Sequence[Round] = ()) -> Pool:
        pool = super().pool(imported, rounds)
        single, raters = pool.labels[CRITERION], self.ratings.shape[1]
        numbers = self.ratings[single.position].ravel()
        labels: Labels = replace(
            single,
            raters=tuple(f"simulated-{number}" for number in range(raters)),
            position=single.position.repeat(raters),
            rater=np.resize(np.arange(raters, dtype=np.int32), len(numbers)),
            value=single.scale.nearest(numbers),
            number=numbers,
            mean=np.where(single.reference == MISSING, np.nan, self.ratings.mean(axis=1)),
        )
        return replace(pool, labels={CRITERION: labels})


class Ratings(NamedTuple):
    """Items have a quality around `centre`, with a standard deviation of 1. The judge and the
    raters add noise to it, and the judge turns the share `upside_down` of the items over. Members
    of a family share nine tenths of the variance of all that."""

    ordinal: bool = False
    noise: float = 0.6
    centre: float = 3.1
    upside_down: float = 0.0
    raters: int = 1
    rater_noise: float = 0.3
    strata: int = 1
    copies: int = 1

    def world(self, rng: np.random.Generator, size: int, **limits: float) -> RatedWorld:
        stated = ORDINAL if self.ordinal else NUMERIC
        scale = Criterion.model_validate({"question": "?", **stated}).answer_scale
        family = np.arange(size) // self.copies
        shared, own = rng.normal(size=(2, 3 + self.raters, size))
        quality, error, turn, *noises = 0.9**0.5 * shared[:, family] + 0.1**0.5 * own
        stratum = (family % self.strata).astype(np.int32)
        quality += self.centre + 0.2 * np.sin(2 * stratum)
        judge = np.where(stats.norm.cdf(turn) < self.upside_down, 6 - quality, quality + 0.15)
        numbers = np.c_[
            judge + self.noise * error, (quality + self.rater_noise * np.array(noises)).T
        ]
        numbers = numbers.clip(1, 5).round(0 if self.ordinal else 2)
        judge, ratings = numbers[:, 0], numbers[:, 1:]

        items, zeros = np.arange(size, dtype=np.int32), np.zeros(size, dtype=np.int8)
        rows = VerdictRows(items, scale.nearest(judge), zeros, zeros.astype(np.int16), judge)
        names = tuple(f"s{number:02}" for number in range(self.strata))
        columns = Arrays(
            {"stratum": Categories(names, stratum)}, {"judge": Verdicts.of(rows, size, scale)}
        )
        given = ratings.ravel()
        truth = scale.references(items.repeat(self.raters), scale.nearest(given), given)
        settings = {"limits": limits, **({"strata": []} if self.strata == 1 else {})}
        keys = unrelated(rng, size)[family]
        return RatedWorld(truth, keys, columns, scale=stated, settings=settings, ratings=ratings)


@cache
def true_figures(ratings: Ratings, size: int = _POPULATION) -> dict[tuple[str, str], float]:
    """By stratum ("" for all items) and figure."""
    world, truth = ratings._replace(copies=1).world(np.random.default_rng(0), size), {}
    strata, verdicts = world.columns.fields["stratum"], world.columns.judges["judge"]
    groups = {name: strata.codes == code for code, name in enumerate(strata.names)}
    for name, inside in {"": strata.codes >= 0, **(groups if len(groups) > 1 else {})}.items():
        people, judge = world.ratings.mean(axis=1)[inside], verdicts.numbers[inside]
        truth[name, "spearman"] = stats.spearmanr(people, judge).statistic
        truth[name, "kendall"] = stats.kendalltau(people, judge).statistic
        truth[name, "mean_rating"] = people.mean()
        truth[name, "pearson"] = stats.pearsonr(people, judge).statistic
        truth[name, "mae"], truth[name, "bias"] = (
            np.abs(judge - people).mean(),
            (judge - people).mean(),
        )
        if ratings.ordinal:
            classes = world.truth[inside], verdicts.values[inside]
            truth[name, "weighted_kappa"] = cohen_kappa_score(*classes, weights="quadratic")
    return {key: float(value) for key, value in truth.items()}


@cache
def true_lead(ratings: Ratings) -> float:
    """How much more often the first rater is nearer to the others' mean than the judge is."""
    world = ratings.world(np.random.default_rng(0), _POPULATION)
    others, judge = world.ratings[:, 1:].mean(axis=1), world.columns.judges["judge"].numbers
    return float(np.sign(np.abs(judge - others) - np.abs(world.ratings[:, 0] - others)).mean())


class Sampling(NamedTuple):
    """`labels` come at random, in `rounds` from the product's sampler, or `unequal`ly: five times
    as often where the judge rates low. Without labels, the gate's advice is followed."""

    name: str
    ratings: Ratings
    labels: int = 60
    rounds: int = 0
    unequal: bool = False
    items: int = 1500

    def rows(self, rng: np.random.Generator) -> list[JudgeFigures]:
        world = self.ratings.world(rng, self.items)
        if not self.labels:
            return until_decided(world, int(rng.integers(1 << 32))).results
        if self.rounds:
            pool = world.pool(rounds=world.campaign(rng, "strata", self.labels, self.rounds))
        else:
            odds = np.where(self.unequal & (world.columns.judges["judge"].values < 2), 5.0, 1)
            pool = world.pool(rng.choice(self.items, self.labels, False, odds / odds.sum()))
        return Subject(pool, pool.versions[0], "all").rows(pool.definition.strata)


def covered(
    rows: Sequence[JudgeFigures], truth: Mapping[tuple[str, str], float]
) -> dict[str, float]:
    """By figure, the share of its intervals that hold the truth. The strata's count apart."""
    held = defaultdict(list)
    for row in rows:
        stratum = row.stratum.get("stratum", "")
        for (place, name), value in truth.items():
            if place == stratum and (figure := getattr(row, name)).value is not None:
                held[f"{name} in strata" if stratum else name].append(
                    figure.low <= value <= figure.high
                )
    return {name: mean(outcomes) for name, outcomes in held.items()}


SAMPLINGS = (
    Sampling("60 labels", Ratings()),
    Sampling("60 labels, a weak judge", Ratings(noise=2.5)),
    Sampling("60 labels, 3% gross errors", Ratings(noise=0.2, upside_down=0.03)),
    Sampling("60 labels, three quarters at the top grade", Ratings(ordinal=True, centre=5.2)),
    Sampling("60 labels in 4 strata", Ratings(ordinal=True, raters=3, strata=4)),
    Sampling("60 labels, drawn unequally", Ratings(), unequal=True),
    Sampling("120 labels in 24 families", Ratings(copies=5), 120, items=120),
    Sampling("90 labels in 3 rounds, families", Ratings(ordinal=True, strata=3, copies=10), 90, 3),
    Sampling("Until decided, numeric, 3 strata", Ratings(noise=0.45, strata=3), 0),
    Sampling("Until decided, ordinal, families", Ratings(ordinal=True, noise=0.45, copies=3), 0),
    Sampling("Until decided, numeric, families", Ratings(copies=5), 0),
    Sampling("90 numeric labels in 3 rounds, families", Ratings(strata=3, copies=10), 90, 3),
)
RATER_CASES = {
    "numeric, 30 items": (Ratings(raters=2, rater_noise=0.6), 30),
    "numeric, 20 families of 5": (Ratings(raters=3, rater_noise=0.4, copies=5), 100),
    "ordinal, 60 items, most at the top": (Ratings(ordinal=True, raters=2, centre=5.2), 60),
}
BORDERLINE = {
    "Spearman, rare gross errors": (
        "spearman",
        Ratings(noise=0.05, upside_down=0.02, rater_noise=0.05),
    ),
    "Spearman, noise": ("spearman", Ratings(noise=1.2)),
    "Spearman, gross errors": ("spearman", Ratings(noise=0.1, upside_down=0.1, rater_noise=0.1)),
    "Spearman, ties and families": ("spearman", Ratings(centre=5.6, copies=4)),
    "weighted kappa, noise": ("weighted_kappa", Ratings(ordinal=True, noise=1.0)),
    "weighted kappa, gross errors": (
        "weighted_kappa",
        Ratings(ordinal=True, noise=0.1, upside_down=0.1),
    ),
    "alt_test": ("alt_test", Ratings(noise=0.75, raters=3, rater_noise=0.6)),
    "alt_test, families": (
        "alt_test",
        Ratings(ordinal=True, noise=0.75, raters=3, rater_noise=0.6, copies=4),
    ),
}
GOOD = {
    "numeric, Spearman 0.9": (Ratings(noise=0.35), {}),
    "numeric, Spearman 0.8": (Ratings(noise=0.65), {}),
    "ordinal, weighted kappa 0.85": (Ratings(ordinal=True, noise=0.3), {}),
    "as good as three noisy raters": (Ratings(noise=1, raters=3, rater_noise=1), {"alt_test": 0.5}),
    "half as noisy as three raters": (
        Ratings(noise=0.5, raters=3, rater_noise=1),
        {"alt_test": 0.5},
    ),
}


def _borderline_limits(limit: str, ratings: Ratings) -> dict[str, float]:
    """The limit, or epsilon, is a hair beyond what the judge reaches."""
    if limit == "alt_test":
        return {"alt_test": 0.5, "epsilon": true_lead(ratings) - 0.001}
    return {limit: true_figures(ratings)["", limit] + 0.001}


def is_wrongly_fit(limit: str, ratings: Ratings, rng: np.random.Generator, most: int = 500) -> bool:
    world = ratings.world(rng, 2 * most, **_borderline_limits(limit, ratings))
    return until_decided(world, int(rng.integers(1 << 32)), most=most).answer == "fit"


def is_wrongly_fit_as_table(limit: str, ratings: Ratings, rng: np.random.Generator) -> bool:
    world = ratings.world(rng, _TABLE, **_borderline_limits(limit, ratings))
    return check_pool(replace(world.pool(np.arange(_TABLE)), kind="table")).status == "fit"


def rater_figures(ratings: Ratings, size: int, rng: np.random.Generator) -> dict[str, Figure]:
    world = ratings.world(rng, size)
    verdicts = world.columns.judges["judge"]
    judges = {"judge": verdicts.values if ratings.ordinal else verdicts.numbers}
    (row,) = rater_agreement(world.pool(np.arange(size)), CRITERION, judges=judges)
    (beside,) = row.judges
    kappas = {name: getattr(beside, name) for name in ("judge_kappa", "rater_kappa", "difference")}
    return {"alpha": row.alpha, "a pair's kappa": row.pairs[0].kappa, **kappas}


def rater_trials(ratings: Ratings, size: int, repeats: int) -> Iterator[dict[str, float]]:
    """The truth is the product's own value on a large population."""
    rng = np.random.default_rng(3)
    truth = rater_figures(ratings._replace(copies=1), _POPULATION // 3, rng)
    for _ in range(repeats):
        yield {
            name: figure.low <= truth[name].value <= figure.high
            for name, figure in rater_figures(ratings, size, rng).items()
            if figure.value is not None
        }


def _coverage_row(case: str, trials: Iterable[Mapping[str, float]]) -> Row:
    shares = defaultdict(list)
    for trial in trials:
        for name, share in trial.items():
            shares[name].append(share)
    coverage = {name: mean(outcomes) for name, outcomes in shares.items()}
    worst = min(coverage, key=coverage.__getitem__)
    measured = f"{coverage[worst]:.1%} ({worst}) to {max(coverage.values()):.1%}"
    return Row(f"Coverage: {case}", measured, "", "93%", coverage[worst] >= 0.93)


def coverage_rows(repeats: int) -> Iterator[Row]:
    for sampling in SAMPLINGS:
        rng, truth = np.random.default_rng(1), true_figures(sampling.ratings)
        count = repeats if sampling.labels else 2 * repeats // 5
        yield _coverage_row(
            sampling.name, (covered(sampling.rows(rng), truth) for _ in range(count))
        )
    for name, (ratings, size) in RATER_CASES.items():
        yield _coverage_row(f"raters' agreement, {name}", rater_trials(ratings, size, repeats))


def borderline_rows(repeats: int) -> Iterator[Row]:
    for name, (limit, ratings) in BORDERLINE.items():
        rng = np.random.default_rng(2)
        stored = mean(is_wrongly_fit(limit, ratings, rng) for _ in range(repeats // 5))
        table = mean(is_wrongly_fit_as_table(limit, ratings, rng) for _ in range(repeats // 2))
        measured = f"{stored:.1%} in rounds, {table:.1%} as a table"
        work = f"Called fit just beyond a limit: {name}"
        yield Row(work, measured, "", "5%", max(stored, table) <= 0.05)


def run(quick: bool) -> Iterator[Row]:
    repeats = 100 if quick else 1000
    yield from coverage_rows(repeats)
    yield from borderline_rows(repeats)
    for name, (ratings, limits) in GOOD.items():
        worlds = (
            ratings.world(np.random.default_rng(n), 3000, **limits) for n in range(repeats // 50)
        )
        campaigns = [until_decided(world, seed) for seed, world in enumerate(worlds)]
        fit = mean(campaign.answer == "fit" for campaign in campaigns)
        labels = median(campaign.labels for campaign in campaigns)
        yield Row(
            f"A good judge: {name}", f"fit in {fit:.0%}, after a median of {labels:.0f} items"
        )

"""Simulated ratings from 1 to 5 and pairwise games, with one trial of each interval on them."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from scipy.special import expit
from scipy.stats import kendalltau

from benchmarks.statistics.labels_worlds import CRITERION, Arrays, World, next_round, unrelated
from benchmarks.statistics.scores import Ungated
from judgeops import score
from judgeops.calibration.estimates import estimate
from judgeops.calibration.subjects import Subject
from judgeops.calibration.systems import ranking
from judgeops.campaigns.rounds import Aim
from judgeops.model.categories import Categories
from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.pool import Pool
from judgeops.model.runs import Grader, Judgment, Run
from judgeops.model.verdicts import VerdictRows, Verdicts
from judgeops.results import Figure
from judgeops.runs.scoring import Terms, compare_runs
from judgeops.stats.games import Games
from judgeops.stats.grouping import Codes, Floats
from judgeops.stats.system_ratings import bradley_terry, nash_averages

Generator = np.random.Generator
Outcomes = dict[str, float]
NUMERIC = {"scale": "numeric", "range": (1, 5)}
ORDINAL = {"scale": "ordinal", "values": ("1", "2", "3", "4", "5")}


def holds(figure: Figure, truth: float) -> float:
    assert figure.low is not None and figure.high is not None, figure.reason
    return float(figure.low - 1e-9 <= truth <= figure.high + 1e-9)


def width(figure: Figure) -> float:
    return (figure.high or 0) - (figure.low or 0)


@dataclass(frozen=True)
class Rated:
    """`people` is [item, rater] and `judges` is [judge, item]. The first judge is under study."""

    people: Floats
    judges: Floats
    family: Codes
    system: Codes
    whole: bool

    def pool(self, labelled: Codes, rng: Generator) -> Pool:
        names = tuple(f"s{number:02}" for number in range(self.system.max() + 1))
        fields = {"system": Categories(names, self.system.astype(np.int32))}
        judges: dict[str, Verdicts] = dict.fromkeys(f"judge{n}" for n in range(len(self.judges)))  # type: ignore[assignment]
        keys = unrelated(rng, len(self.family))[self.family]
        scale = ORDINAL if self.whole else NUMERIC
        world = World(np.zeros(len(keys), np.int8), keys, Arrays(fields, judges), "system", scale)
        pool = replace(world, settings={"strata": []}).pool()
        answers, zeros = pool.labels[CRITERION].scale, np.zeros(len(keys), dtype=np.int16)
        for name, numbers in zip(judges, self.judges, strict=True):
            position, codes = np.arange(len(keys), dtype=np.int32), answers.nearest(numbers)
            rows = VerdictRows(position, codes, zeros.astype(np.int8), zeros, numbers * 1.0)
            judges[name] = Verdicts.of(rows, len(keys), answers)
        return self.labelled(pool, labelled)

    def labelled(self, pool: Pool, items: Codes) -> Pool:
        facts = (
            LabelFacts(item, f"simulated {rater}", "rating", f"{number:g}", False, None)
            for item in items.tolist()
            for rater, number in enumerate(self.people[item])
        )
        criterion = pool.definition.criteria[CRITERION]
        return replace(pool, labels={CRITERION: Labels.of(facts, criterion, pool.size)})

    def sampled(self, rng: Generator, labels: int, aim: Aim | None = None) -> Pool:
        """A uniform sample, or three rounds that are each planned with the labels so far."""
        if aim is None:
            return self.pool(rng.choice(len(self.family), labels, replace=False), rng)
        pool = self.pool(np.zeros(0, dtype=np.intp), rng)
        for _ in range(3):
            rounds = (*pool.rounds, next_round(pool, rng, aim, labels // 3))
            drawn = np.concatenate([each.drawn for each in rounds])
            pool = self.labelled(replace(pool, rounds=rounds), drawn)
        return pool


@dataclass(frozen=True)
class Ratings:
    """Outputs have a normal quality. Raters see it with noise. The judges see it with more, and
    compress it toward 3.6: by a line, or by a curve that flattens at both ends if it is `bent`.

    A family is `copies` near-copies. Each of `systems` has its own mean, and its own `favour` in
    the judges' eyes, as a standard deviation.
    """

    centre: float = 3.2
    noise: float = 0.35
    bent: bool = False
    whole: bool = False
    raters: int = 1
    rater_noise: float = 0.0
    copies: int = 1
    systems: int = 1
    favour: float = 0.0

    def drawn(self, rng: Generator, size: int, shift: float = 0.0, favour: float = 0.0) -> Rated:
        family = np.arange(size) // self.copies

        def shared(*shape: int) -> Floats:
            own, common = rng.normal(size=(2, *shape, size))
            return np.asarray(0.9 * common[..., family] + 0.436 * own)

        system = np.arange(size) % self.systems
        lead = (system - system.mean()) / self.systems * 1.6
        quality = self.centre + shift + lead + 0.8 * shared()
        seen = 0.9 * np.tanh((quality - 3) / 1.2) if self.bent else 0.55 * (quality.clip(1, 5) - 3)
        seen += favour + self.favour * rng.normal(size=self.systems)[system]
        judges = 3.4 + seen + self.noise * (0.6 * shared() + 0.8 * shared(3))
        people = quality[:, None] + self.rater_noise * rng.normal(size=(size, self.raters))
        people, judges = (it.clip(1, 5).round(0 if self.whole else 2) for it in (people, judges))
        return Rated(people, judges, family, system, self.whole)


@cache
def _population(ratings: Ratings, shift: float = 0.0) -> Rated:
    return ratings.drawn(np.random.default_rng(0), 240_000, shift)


def set_mean(
    rng: Generator, ratings: Ratings, labels: int, aim: Aim | None, size: int = 3000
) -> Outcomes:
    """The set's mean rating."""
    pool = ratings.drawn(rng, size).sampled(rng, labels, aim)
    figure = estimate(pool, CRITERION, pool.versions[0]).overall.figure("mean_rating")
    if figure.value is None:
        return {"null": 1}
    truth = _population(ratings).people.mean()
    return {"null": 0, "mean": holds(figure, truth), "width": width(figure)}


def system_means(rng: Generator, ratings: Ratings, labels: int, aim: Aim | None) -> Outcomes:
    """Each system's mean and error, and the rank correlation."""
    pool = ratings.drawn(rng, 100 * ratings.systems).sampled(rng, labels, aim)
    ranked, world = ranking(Subject(pool, pool.versions[0], "all")), _population(ratings)
    people, judge = (
        (np.bincount(world.system, values) / np.bincount(world.system) - 1) / 4
        for values in (world.people.mean(axis=1), world.judges[0])
    )
    assert ranked and ranked.kendall
    rows = [(int(row.system[1:]), row) for row in ranked.systems if row.people.value is not None]
    known = [n for n, _ in rows]
    return {
        "people": np.mean([holds(row.people, people[n]) for n, row in rows]),
        "judge": np.mean([holds(row.judge, judge[n]) for n, row in rows]),
        "error": np.mean([holds(row.error, judge[n] - people[n]) for n, row in rows]),
        "tau": holds(ranked.kendall, kendalltau(people[known], judge[known]).statistic),
    }


def run_of(rated: Rated, name: str) -> Run:
    rows = [
        Judgment(f"t{n}", "1", CRITERION, "judged", None, 1, Grader("judge0"), family=f"f{family}")
        for n, family in enumerate(rated.family.tolist())
    ]
    rows = [replace(row, rating=f"{x:g}") for row, x in zip(rows, rated.judges[0], strict=True)]
    return Run(name, rows)


def run_means(
    rng: Generator, ratings: Ratings, shift: float, labels: int, aim: Aim | None, tasks: int = 200
) -> Outcomes:
    """A system that is `shift` better than the set's items, and its lead over one that is not."""
    pool = ratings.drawn(rng, 1500).sampled(rng, labels, aim)
    new, favour = replace(ratings, systems=1, favour=0), ratings.favour * rng.normal()
    before, after = (run_of(new.drawn(rng, tasks, by, favour), str(by)) for by in (0, shift))
    result = compare_runs(before, [after], Terms(calibration=Ungated(pool)))
    (mean,), (change,) = result.scores[1].ratings or (), result.comparisons[0].ratings or ()
    if mean.people.value is None or change.people.value is None:
        return {"null": 1}
    baseline, truth = (_population(new, by).people.mean() for by in (0, shift))
    return {
        "null": 0,
        "mean": holds(mean.people, truth),
        "difference": holds(change.people, truth - baseline),
        "uncorrected": holds(mean.judge, truth),
        "width": width(mean.people),
    }


def gaps(rng: Generator, rates: tuple[float, ...], tasks: int, copies: int = 1) -> Outcomes:
    """Whether all the gaps between groups with these pass rates hold together."""
    rows = [
        {"task": f"{group}-{n}-{copy}", "family": f"{group}-{n}", "group": group, "verdict": passed}
        for group, rate in enumerate(rates)
        for n, passed in enumerate((rng.random(tasks) < rate).astype(int).tolist())
        for copy in range(copies)
    ]
    groups = score(rows, by="group").by
    assert groups
    truths = [rates[int(gap.higher)] - rates[int(gap.lower)] for gap in groups.gaps]
    return {"gaps": min(map(holds, [gap.difference for gap in groups.gaps], truths))}


def tournament(
    rng: Generator, strengths: tuple[float, ...], games: int, copies: int = 1, ties: float = 0.0
) -> Outcomes:
    """Bradley-Terry systems, so that any cycle is noise. With `copies`, games come in families of
    equal ones, and their weights are unequal. A share of the even games' outcomes are `ties`."""
    pairs = np.array(list(combinations(range(len(strengths)), 2)))
    one, other = pairs[rng.integers(len(pairs), size=games)].T
    truth = np.array(strengths) - np.mean(strengths)
    chance, luck = expit(truth[one] - truth[other]), rng.random(games)
    margin = ties * np.minimum(chance, 1 - chance)
    outcome = ((luck < chance - margin) * 1.0 + (luck < chance + margin)) / 2
    weight = rng.choice([1.0, 4.0], games) if copies > 1 else np.ones(games)
    columns = np.repeat([one, other, outcome, weight, np.arange(games)], copies, axis=1)
    played = Games.of(len(truth), *columns)
    ratings, averages = bradley_terry(played), nash_averages(played)[0]
    outcomes = {
        "nash": np.mean(list(map(holds, averages, truth - truth.max()))),
        "no false cycle": float(all(p >= 0.05 for _, p in played.cycles())),
    }
    if all(rating.value is not None for rating in ratings):
        outcomes["bradley-terry"] = np.mean(list(map(holds, ratings, truth)))
    return outcomes

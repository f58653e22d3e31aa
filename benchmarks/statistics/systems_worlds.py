"""Simulated ratings from 1 to 5 and pairwise games, with one trial of each interval on them."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, permutations

import numpy as np
from scipy.special import expit
from scipy.stats import kendalltau

from benchmarks.statistics.labels_worlds import CRITERION, World, next_round, unrelated, verdicts_of
from benchmarks.statistics.scores import Numbered, Ungated
from judgeops import score
from judgeops.calibration.estimates import estimate
from judgeops.calibration.subjects import Subject
from judgeops.calibration.systems import ranking
from judgeops.campaigns.rounds import Aim
from judgeops.model.categories import Categories
from judgeops.model.definition import Criterion
from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.pool import Pool
from judgeops.model.runs import Grader, Judgment, Run
from judgeops.model.verdicts import VerdictRows, Verdicts
from judgeops.results import Figure
from judgeops.runs.scoring import Terms, compare_runs, score_run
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
        keys = unrelated(rng, len(self.family))[self.family]
        scale = ORDINAL if self.whole else NUMERIC
        answers, judges = Criterion.model_validate({"question": "?", **scale}).answer_scale, {}
        position, zeros = np.arange(len(keys), dtype=np.int32), np.zeros(len(keys), dtype=np.int16)
        for n, numbers in enumerate(self.judges):
            codes = answers.nearest(numbers)
            rows = VerdictRows(position, codes, zeros.astype(np.int8), zeros, numbers * 1.0)
            judges[f"judge{n}"] = Verdicts.of(rows, len(keys), answers)
        columns = Numbered(fields, judges)
        world = World(zeros.astype(np.int8), keys, columns, "system", scale, {"strata": []})
        return self.labelled(world.pool(), labelled)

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


def own_labels(rng: Generator, ratings: Ratings, labels: int, aim: Aim | None) -> Outcomes:
    """A run whose outputs are the set's items, some of them labelled."""
    rated = ratings.drawn(rng, 600)
    pool, run = rated.sampled(rng, labels, aim), run_of(rated, "run")
    rows = [replace(row, item_id=str(position)) for position, row in enumerate(run.judgments)]
    result = score_run(replace(run, judgments=rows), Terms(calibration=Ungated(pool)))
    (mean,) = result.ratings or ()
    assert result.judges[0].evidence == "own"
    truth = _population(ratings).people.mean()
    return {"mean": holds(mean.people, truth), "width": width(mean.people)}


def corrected_gap(rng: Generator, ratings: Ratings, labels: int, aim: Aim | None) -> Outcomes:
    """Between a run's old tasks, on which it is better, and its fresh ones."""
    pool, rows = ratings.drawn(rng, 1500).sampled(rng, labels, aim), []
    shifts = {"old": 0.4, "fresh": -0.3}
    for age, shift in shifts.items():
        rows += [
            replace(row, task=age + row.task, family=age + row.family, fields={"age": age})
            for row in run_of(ratings.drawn(rng, 120, shift), age).judgments
        ]
    groups = score_run(Run("run", rows), Terms(calibration=Ungated(pool), by="age")).by
    assert groups
    (gap,) = groups.gaps
    if gap.corrected_difference is None or gap.corrected_difference.value is None:
        return {"null": 1}
    higher, lower = (
        _population(ratings, shifts[it]).people.mean() for it in (gap.higher, gap.lower)
    )
    return {"null": 0, "gap": holds(gap.corrected_difference, (higher - lower) / 4)}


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


def pairs_in_rounds(
    rng: Generator, strengths: tuple[float, ...], labels: int, copies: int
) -> Outcomes:
    """People's ratings in a report, from rounds that a judge guides. It favours the first system.
    A family is `copies` of one comparison."""
    pairs = np.array(list(permutations(range(len(strengths)), 2)), dtype=np.int32)
    one, other = pairs[rng.integers(len(pairs), size=800)].T
    truth = np.array(strengths) - np.mean(strengths)
    lost = rng.random(len(one)) > expit(truth[one] - truth[other])
    judged = np.where(rng.random(len(one)) < 0.2, other == 0, lost)
    family, names = np.arange(len(one)).repeat(copies), tuple(map(str, range(len(truth))))
    fields = {
        "system": Categories(names, one[family]),
        "system_b": Categories(names, other[family]),
    }
    columns = Numbered(fields, {"judge": verdicts_of(judged[family].astype(np.int8))})
    keys = unrelated(rng, len(one))[family]
    world = World(lost[family].astype(np.int8), keys, columns, "system", {"scale": "pairwise"})
    pool = world.pool(rounds=world.campaign(rng, "strata", labels, rounds=3))
    ranked = ranking(Subject(pool, pool.versions[0], "all"))
    assert ranked
    rows = [(truth[int(row.system)], row) for row in ranked.tournaments[0].systems]
    return {
        "nash": np.mean([holds(row.nash_average, true - truth.max()) for true, row in rows]),
        "bradley-terry": np.mean([holds(row.bradley_terry, true) for true, row in rows]),
    }

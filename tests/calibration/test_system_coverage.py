"""How often each system's intervals hold the truth, on simulated sets. The truth is exact."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.statistics.labels_worlds import Arrays, World, unrelated, verdicts_of
from judgeops.calibration.subjects import Subject
from judgeops.calibration.systems import ranking
from judgeops.model.categories import Categories
from judgeops.model.definition import Criterion

SYSTEMS = ("x", "y")
GRADES = {"scale": "ordinal", "values": ("bad", "poor", "fair", "good")}
SCALES = {
    "pass rate": ({}, (1, 0), ((0.9, 0.1), (0.6, 0.4))),
    "mean grade": (GRADES, (0, 1 / 3, 2 / 3, 1), ((0.04, 0.06, 0.2, 0.7), (0.3, 0.3, 0.2, 0.2))),
    "win rate": ({"scale": "pairwise"}, (1, 0, 0.5), ((0.7, 0.2, 0.1), (0.2, 0.7, 0.1))),
}
"""The criterion, what each class is worth, and people's classes where each system comes first."""
GUESSES = 0.2
"""The judge gives the first class to this share of items, and a random one to half as many."""


@dataclass(frozen=True)
class Case:
    """A family is `copies` of one item. Copies of a pair alternate between its two orders."""

    measure: str
    items: int
    labels: int
    copies: int = 1
    both_labelled: bool = True

    def pool(self, rng):
        scale, worth, shares = SCALES[self.measure]
        size = self.items // self.copies
        first = rng.integers(2, size=size)
        human = (rng.random((size, 1)) > np.cumsum(shares, axis=1)[first]).sum(axis=1)
        luck, random = rng.random(size), rng.integers(len(worth), size=size)
        family = np.repeat(np.arange(size), self.copies)
        first, human, luck, random = first[family], human[family], luck[family], random[family]
        if self.measure == "win rate":
            swapped = np.arange(self.items) % self.copies % 2
            first, human = first ^ swapped, np.where(human < 2, human ^ swapped, 2)
            random = np.where(random < 2, random ^ swapped, 2)
        judge = np.select([luck < GUESSES, luck < 1.5 * GUESSES], [0, random], human)
        fields = {"system": Categories.merged(SYSTEMS, first)}
        if self.measure == "win rate":
            fields["system_b"] = Categories.merged(SYSTEMS, 1 - first)
        answers = Criterion(question="?", **scale).answer_scale
        columns = Arrays(fields, {"judge": verdicts_of(judge, scale=answers)})
        world = World(human.astype(np.int8), unrelated(rng, size)[family], columns, "system", scale)
        eligible = np.flatnonzero((first == 1) | self.both_labelled)
        return world.pool(rng.choice(eligible, self.labels, replace=False))

    def truth(self, system):
        _, worth, shares = SCALES[self.measure]
        worth, classes = np.array(worth), len(worth)
        confusion = (1 - 1.5 * GUESSES) * np.eye(classes) + GUESSES / 2 / classes
        confusion[:, 0] += GUESSES
        sides = [(np.array(shares[system]), worth)]
        if self.measure == "win rate":
            sides.append((np.array(shares[1 - system]), 1 - worth))
        people = np.mean([human @ own for human, own in sides])
        judge = np.mean([human @ confusion @ own for human, own in sides])
        agreement = np.mean([human @ confusion.diagonal() for human, _ in sides])
        found = {"people": people, "judge": judge, "error": judge - people, "agreement": agreement}
        if self.measure == "pass rate":
            found |= {"false_pass": confusion[1, 0], "false_failure": confusion[0, 1]}
        return found

    def hits(self, repeats):
        """By system and figure, whether each interval that was given held the truth."""
        rng, held = np.random.default_rng(self.items + self.labels), defaultdict(list)
        truths = {name: self.truth(number) for number, name in enumerate(SYSTEMS)}
        for _ in range(repeats):
            pool = self.pool(rng)
            for each in ranking(Subject(pool, pool.versions[0], "all"), head_to_head=False).systems:
                for name, truth in truths[each.system].items():
                    if (figure := getattr(each, name)).low is not None:
                        held[each.system, name].append(figure.low <= truth <= figure.high)
        return held


@pytest.mark.parametrize(
    "case",
    [
        Case("pass rate", 600, 60),
        Case("mean grade", 200, 40, copies=4, both_labelled=False),
        Case("win rate", 600, 60),
        Case("win rate", 240, 240, copies=4),
    ],
    ids=str,
)
def test_each_systems_intervals_cover_the_truth(case):
    """One figure may fall short by two standard errors of the simulation, but not their mean."""
    repeats = 300
    coverage = {key: np.mean(held) for key, held in case.hits(repeats).items()}
    assert {system for system, _ in coverage} == set(SYSTEMS)
    assert 0.93 <= np.mean(list(coverage.values())) < 0.99, coverage
    assert min(coverage.values()) >= 0.93 - 2 * (0.93 * 0.07 / repeats) ** 0.5, coverage

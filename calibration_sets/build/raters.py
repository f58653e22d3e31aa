"""Simulated raters: the true grade, with seeded slips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from calibration_sets.build.scenario import Item

SEED = 2
RATERS = ("simulated-rater-1", "simulated-rater-2")
ADJUDICATOR = "simulated-adjudicator"
LABELLED_SHARE = 2 / 3
OVERLAP_SHARE = 0.25
ERROR_RATE = 0.01


@dataclass(frozen=True)
class Label:
    item_id: str
    rater: str
    passed: bool
    kind: str


def simulate_labels(items: Sequence[Item]) -> Iterator[Label]:
    """Label a simple random sample. The adjudicator settles each split with the true grade."""
    rng = Random(SEED)
    for index in sorted(rng.sample(range(len(items)), round(len(items) * LABELLED_SHARE))):
        item = items[index]
        raters = RATERS if rng.random() < OVERLAP_SHARE else (rng.choice(RATERS),)
        ratings = [
            Label(item.id, rater, item.correct != (rng.random() < ERROR_RATE), "rating")
            for rater in raters
        ]
        yield from ratings
        if len({rating.passed for rating in ratings}) > 1:
            yield Label(item.id, ADJUDICATOR, item.correct, "adjudication")


def label_incidents(items: Sequence[Item]) -> Iterator[Label]:
    """One rating of each incident that the sample left out. It has too few to certify on."""
    rng, sampled = Random(SEED), {label.item_id for label in simulate_labels(items)}
    for item in items:
        if item.task_type == "incident_triage" and item.id not in sampled:
            passed = item.correct != (rng.random() < ERROR_RATE)
            yield Label(item.id, rng.choice(RATERS), passed, "rating")

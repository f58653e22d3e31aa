"""The shapes that the generator works with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

Message = dict[str, Any]


@dataclass(frozen=True)
class Scenario:
    """A task template in which one fact decides the grade.

    Every text is a `str.format` template. `{fact}` is the true value in the evidence and the
    reference; in an answer it is the true value (a pass) or another one (a fail).
    """

    requests: Sequence[str]
    evidence: str
    reference: str
    answers: Sequence[str]
    facts: Sequence[str]
    slots: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Task:
    """One request with its evidence, and answers whose grade is known by construction."""

    request: str
    evidence: str
    reference: str
    right: Sequence[str]
    wrong: Sequence[str]
    ticket: str


@dataclass(frozen=True)
class Item:
    """One system's answer to a task. `correct` is the truth, and is not written to the set."""

    id: str
    input: str | list[Message]
    output: str
    reference: str
    family: str
    system: str
    task_type: str
    correct: bool


def draw_task(scenario: Scenario, rng: Random) -> Task:
    """Fill a scenario's slots. `{other}` is a false value of the fact, for use as a distractor."""
    fact, *false_facts = rng.sample(list(scenario.facts), len(scenario.facts))
    values = {name: rng.choice(options) for name, options in scenario.slots.items()}
    values |= {
        "order": f"A-{rng.randrange(10_000, 100_000)}",
        "clock": f"{rng.randrange(24):02}:{rng.randrange(60):02}",
        "fact": fact,
        "other": false_facts[0],
    }
    return Task(
        request=rng.choice(scenario.requests).format_map(values),
        evidence=scenario.evidence.format_map(values),
        reference=scenario.reference.format_map(values),
        right=[answer.format_map(values) for answer in scenario.answers],
        wrong=[
            answer.format_map(values | {"fact": false_facts[0], "other": fact})
            for answer in scenario.answers
        ],
        ticket=f"T-{rng.randrange(1_000, 10_000)}",
    )

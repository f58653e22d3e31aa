"""A judge made from judges, as `set.toml` states it. `model/combining.py` applies it."""

from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from judgeops.errors import listed
from judgeops.model.identity import fold
from judgeops.model.scales import Scale
from judgeops.model.spec import Name, OneOrMany, Spec

MAX_MEMBERS = 20
MAX_STAGES = 5
WHERE_UNSURE = " where that is unsure"
VERDICT_BY, BY_PEOPLE = "verdict_by", "people"
"""The column in which the run of a judge that refers outputs marks the verdicts of people."""


class Stage(Spec):
    """One rule over the `members`' answers, which gives each item a value and a confidence.

    | rule      | value                                  | confidence                      |
    |-----------|----------------------------------------|---------------------------------|
    | threshold | "pass" from a score of `threshold` up  | the score's distance from it    |
    | vote      | the commonest verdict                  | its share of the votes          |
    | model     | the likeliest, by a logistic model     | its probability                 |

    A member whose scores were imported as "pass if <=" passes from the threshold down.
    The model reads the members and the items' `fields`. `weights` has, for each of its features,
    a coefficient for each value of the scale, or one that they share.

    An item whose confidence is under `unsure_below` goes on to the next stage, or after the last
    one to people.
    """

    rule: Literal["threshold", "vote", "model"] = "vote"
    members: Annotated[tuple[Name, ...], OneOrMany, Field(min_length=1, max_length=MAX_MEMBERS)]
    threshold: float | None = None
    fields: Annotated[tuple[Name, ...], OneOrMany] = ()
    weights: dict[str, tuple[float, ...]] = {}
    unsure_below: float | None = None

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        if len(set(map(fold, self.members))) < len(self.members):
            raise ValueError("members lists a judge twice")
        if (self.rule == "threshold") != (self.threshold is not None):
            raise ValueError('`threshold` goes with rule = "threshold"')
        if self.rule == "threshold" and len(self.members) > 1:
            raise ValueError("a threshold reads the score of one member")
        if (self.rule == "model") != bool(self.weights) or (self.fields and not self.weights):
            raise ValueError(
                'rule = "model" goes with `weights`, which `judgeops judge improve` fits'
            )
        return self

    def renamed(self, rename: Callable[[str], str]) -> Self:
        """A member's features begin with its name; see `combining.features`."""

        def feature(name: str) -> str:
            for member in sorted(self.members, key=len, reverse=True):
                if name.startswith((f"{member}: ", f"{member} (ab): ", f"{member} (ba): ")):
                    return rename(member) + name.removeprefix(member)
            return name

        weights = {feature(name): row for name, row in self.weights.items()}
        members = tuple(map(rename, self.members))
        return self.model_copy(update={"members": members, "weights": weights})


class Combination(Spec):
    """A judge of one criterion whose verdicts follow from other judges'. With several `stages` it
    is a cascade, in which a stage's members are asked only about the items that reach it."""

    criterion: Name
    stages: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=MAX_STAGES)]

    @model_validator(mode="after")
    def _check_cascade(self) -> Self:
        if any(stage.unsure_below is None for stage in self.stages[:-1]):
            raise ValueError("every stage but the last needs `unsure_below`, or none would follow")
        return self

    @property
    def members(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for stage in self.stages for name in stage.members))

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for stage in self.stages for name in stage.fields))

    @property
    def is_fitted(self) -> bool:
        """Whether it has a threshold or weights, which are as a rule chosen on the tune labels."""
        return any(stage.rule != "vote" for stage in self.stages)

    @property
    def refers(self) -> bool:
        """Whether its least certain items go to people."""
        return self.stages[-1].unsure_below is not None

    @property
    def description(self) -> str:
        """Such as "a vote of a and b, then people where that is unsure"."""
        parts = [_described(stage) for stage in self.stages]
        if self.refers:
            parts.append("people")
        return parts[0] + "".join(f", then {part}{WHERE_UNSURE}" for part in parts[1:])

    def renamed(self, rename: Callable[[str], str]) -> Self:
        return self.model_copy(update={"stages": tuple(it.renamed(rename) for it in self.stages)})

    def validate_on(self, scale: Scale) -> None:
        """Raise ValueError unless the rules can give the scale's values."""
        if scale.continuous:
            raise ValueError("its rules choose among classes, and cannot give a number")
        for stage in self.stages:
            if stage.rule == "threshold" and not scale.pass_fail:
                raise ValueError(f"a threshold gives pass or fail, not {listed(scale.values)}")
            if any(len(row) not in (1, len(scale.values)) for row in stage.weights.values()):
                raise ValueError(f"each of `weights` needs a number for {listed(scale.values)}")


def _described(stage: Stage) -> str:
    *first, last = stage.members
    members = f"{', '.join(first)} and {last}" if first else last
    if stage.rule == "threshold":
        return f"a threshold of {stage.threshold:g} on the score of {members}"
    if stage.rule == "model":
        by = f" by {' and '.join(stage.fields)}" if stage.fields else ""
        return f"a logistic model of {members}{by}"
    return f"a vote of {members}" if first else members

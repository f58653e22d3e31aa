"""A run, which is one system's graded attempts at tasks, and the suite that it is held to."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, field_validator, model_validator

from judgeops import size_limits
from judgeops.errors import listed
from judgeops.model.checks import Check
from judgeops.model.identity import digest
from judgeops.model.records import NOWHERE, Origin
from judgeops.model.spec import Name, Share, Spec

Status = Literal["judged", "agent_failure", "unresolved", "invalid", "not_applicable"]


def compact(text: str) -> str:
    """A cell's text, or its hash if it is long. Such cells are only ever compared."""
    return text if len(text) <= size_limits.ID_LENGTH else digest(text)


@dataclass(frozen=True, slots=True)
class Grader:
    """Who gave a judgment, as far as the run says. `reading` is as in a `JudgeVersion`."""

    judge: str = ""
    version: str = ""
    served_model: str = ""
    rubric: str = ""
    role: str = ""
    reading: str = ""

    @property
    def is_named(self) -> bool:
        return bool(self.judge or self.version or self.served_model or self.role)


@dataclass(slots=True)
class Judgment:
    """One row of a run. Without a `criterion`, its status is that of the whole trial.

    `content` is a hash of the graded input and output. `fields` holds the other columns, as
    `compact` gives them, and `rationale` the start of the grader's reason. `rating` is the verdict
    on an ordered scale, in its own units. If it comes alone, the scale gives the `score` later.
    `is_number` says that the score was written as one, and so might be meant as a rating.
    A row about one `check` of a checklist scores 1 if its answer is good for the output.
    """

    task: str
    trial: str
    criterion: str
    status: Status
    score: float | None
    attempt: int = 1
    grader: Grader = Grader()
    item_id: str = ""
    content: str = ""
    family: str = ""
    rationale: str = ""
    amounts: dict[str, float] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    origin: Origin = NOWHERE
    rating: str = ""
    check: str = ""
    points: float = 1
    is_number: bool = False

    @property
    def question(self) -> tuple[str, str]:
        return self.criterion, self.check

    @property
    def id_in_set(self) -> str:
        if self.check and self.item_id:
            return Check(self.check, self.points).row_id(self.item_id)
        return self.item_id


@dataclass(frozen=True, slots=True)
class Run:
    """`started` is the earliest time at which the run is known to have existed."""

    name: str
    judgments: list[Judgment]
    started: datetime | None = None
    notes: tuple[str, ...] = ()


class Task(Spec):
    """The criteria that a task requires, and those of them that may turn out not to apply."""

    correctness: Annotated[tuple[Name, ...], Field(min_length=1)]
    auxiliary: tuple[Name, ...] = ()
    not_applicable: tuple[Name, ...] = ()
    family: str = ""

    @model_validator(mode="after")
    def _check_criteria(self) -> Self:
        if len(set(self.criteria)) < len(self.criteria):
            raise ValueError("a criterion is listed twice")
        if unknown := set(self.not_applicable) - set(self.criteria):
            raise ValueError(f"not_applicable has {listed(sorted(unknown))}, which the task lacks")
        return self

    @property
    def criteria(self) -> tuple[str, ...]:
        return self.correctness + self.auxiliary


class Release(Spec):
    """`rules` names the graders, or the criteria without one, that involve no model.
    `mean_rating` is the worst that may ship, in its scale's own units: one number for all the rated
    correctness criteria, or one for each criterion that it names."""

    never_violate: tuple[Name, ...] = ()
    min_correctness: Share | None = None
    mean_rating: FiniteFloat | dict[Name, FiniteFloat] | None = None
    margin: Share | None = None
    max_retries: Annotated[int, Field(ge=0)] = 0
    trials: Annotated[int, Field(ge=1, le=10_000)] = 1
    rules: tuple[str, ...] = ()

    @field_validator("min_correctness", mode="before")
    @classmethod
    def _check_share(cls, value: object) -> object:
        if isinstance(value, int | float) and value > 1:
            raise ValueError("it is a share from 0 to 1. State a rating as `mean_rating`")
        return value


class Suite(Spec):
    """`default` is for the tasks that `tasks` does not list. With neither, every criterion in
    the run counts toward correctness."""

    name: str = ""
    tasks: dict[str, Task] = {}
    default: Task | None = None
    release: Release = Release()

    @property
    def hash(self) -> str:
        """The same however the file is laid out."""
        return digest(self.model_dump(exclude_defaults=True))

"""What a judge is asked, and what comes back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from judgeops.errors import UnavailableError
from judgeops.model.definition import Criterion
from judgeops.model.identity import now
from judgeops.model.records import Item, Order, Verdict

Problem = Literal[
    "timeout",
    "unreachable",
    "server_error",
    "rate_limited",
    "not_asked",
    "replayed",
    "refusal",
    "filtered",
    "truncated",
    "empty",
    "unreadable",
    "rejected",
    "cut_prompt",
    "fallback",
]

OUTAGES = frozenset(
    {"timeout", "unreachable", "server_error", "rate_limited", "not_asked", "replayed"}
)
"""The judge never answered. Every other problem is a reply that holds no verdict."""

UNANSWERED = OUTAGES | {"rejected", "cut_prompt"}
"""No model read the whole item, so asking again is no second try at a verdict."""

_SWAPPED = {"a": "b", "b": "a", "tie": "tie"}


class JudgeStopped(UnavailableError):
    """Further calls would fail the same way, as with a bad key or an empty account."""


@dataclass(frozen=True, slots=True)
class Call:
    """One question for a judge. `order` is the order in which a pair is shown."""

    item: Item
    criterion: str
    order: Order | None = None
    repeat: int = 1


@dataclass(slots=True)
class Attempt:
    """One request and its outcome. For a pair, `value` names a position, as the judge does.

    `then` says what follows: nothing, a retry (after `wait` seconds, if the server named a time),
    a resend that is adapted to what the server said, or the end of the run. A resend limits the
    reply to `room` tokens, where 0 is no limit. If it tests whether the prompt was cut, `doubted`
    is the outcome that waits for the result.
    """

    value: str | None = None
    reason: str = ""
    probability: float | None = None
    problem: Problem | None = None
    detail: str = ""
    reply: str = ""
    status: int | None = None
    served_model: str | None = None
    fingerprint: str | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0
    wait: float | None = None
    then: Literal["done", "retry", "resend", "stop"] = "done"
    room: int | None = None
    doubted: "Attempt | None" = None

    def record(self) -> dict[str, Any]:
        """What is kept with the verdict. A readable reply is kept as its verdict and reason."""
        names = ("status", "problem", "detail", "served_model", "input_tokens", "output_tokens")
        kept = {name: getattr(self, name) for name in (*names, "seconds", "wait")}
        kept["reply"] = self.reply if self.problem else ""
        return {name: value for name, value in kept.items() if value}


@dataclass(frozen=True, slots=True)
class CallResult:
    """A call with all its attempts. The last attempt decides."""

    call: Call
    attempts: tuple[Attempt, ...] = ()

    @property
    def last(self) -> Attempt:
        return self.attempts[-1] if self.attempts else Attempt(problem="not_asked")

    @property
    def value(self) -> str | None:
        """A value of the scale. For a pair it names the output, whichever was shown first."""
        value = self.last.value
        return _SWAPPED[value] if value and self.call.order == "ba" else value

    @property
    def reason(self) -> str:
        return self.last.reason

    @property
    def probability(self) -> float | None:
        return self.last.probability

    @property
    def problem(self) -> Problem | None:
        return self.last.problem

    @property
    def detail(self) -> str:
        return self.last.detail

    @property
    def outage(self) -> bool:
        return self.problem in OUTAGES

    @property
    def served_model(self) -> str | None:
        return self.last.served_model

    @property
    def fingerprint(self) -> str | None:
        return self.last.fingerprint

    @property
    def input_tokens(self) -> int:
        return sum(attempt.input_tokens for attempt in self.attempts)

    @property
    def output_tokens(self) -> int:
        return sum(attempt.output_tokens for attempt in self.attempts)

    def verdict(self, judge: str, *, tag: str = "") -> Verdict:
        details = {
            "problem": self.problem,
            "fingerprint": self.fingerprint,
            "attempts": [attempt.record() for attempt in self.attempts],
        }
        return Verdict(
            self.call.item.id,
            self.call.criterion,
            judge,
            self.value,
            score=self.probability,
            order=self.call.order,
            repeat=self.call.repeat,
            rationale=self.reason,
            version=tag or None,
            served_model=self.served_model,
            details={name: value for name, value in details.items() if value},
            time=now(),
        )


Progress = Callable[[int, int], None]
"""Told how many calls are done, and how many there are in all."""


def orders_of(criterion: Criterion, both: bool = True) -> tuple[Order | None, ...]:
    if criterion.scale != "pairwise":
        return (None,)
    return ("ab", "ba") if both else ("ab",)

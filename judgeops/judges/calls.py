"""A call to a judge, the attempts that it takes, and its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from judgeops.errors import UnavailableError
from judgeops.model.records import Item
from judgeops.model.scales import Order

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
"""No model read the whole item, so calling again does not give it a second chance to pass."""

Progress = Callable[[int, int], None]
"""Receives the number of calls that are done, and the total."""

_STORED = ("status", "problem", "detail", "served_model", "input_tokens", "output_tokens")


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
    """One request and its outcome.

    `then` is the next step: nothing, a retry (after `wait` seconds, if the server named a time),
    a resend that is adapted to the server's reply, or stopping all calls. A resend limits the
    reply to `reply_limit` tokens, where 0 is no limit. If the resend tests whether the prompt was
    cut, `unverified` holds the outcome that depends on the test.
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
    reply_limit: int | None = None
    unverified: "Attempt | None" = None

    def record(self) -> dict[str, Any]:
        """What is stored with the verdict. The raw reply is stored only if it gave no verdict."""
        record = {name: getattr(self, name) for name in (*_STORED, "seconds", "wait")}
        if self.problem:
            record["reply"] = self.reply
        return {name: value for name, value in record.items() if value}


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
        return self.last.value

    @property
    def reason(self) -> str:
        return self.last.reason

    @property
    def probability(self) -> float | None:
        return self.last.probability

    @property
    def detail(self) -> str:
        return self.last.detail

    @property
    def problem(self) -> Problem | None:
        return self.last.problem

    @property
    def outage(self) -> bool:
        return self.problem in OUTAGES

    @property
    def served_model(self) -> str | None:
        return self.last.served_model

    @property
    def input_tokens(self) -> int:
        return sum(attempt.input_tokens for attempt in self.attempts)

    @property
    def output_tokens(self) -> int:
        return sum(attempt.output_tokens for attempt in self.attempts)

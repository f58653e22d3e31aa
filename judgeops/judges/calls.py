"""A call to a judge, the attempts that it takes, and its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

from judgeops.errors import UnavailableError
from judgeops.model.records import Item
from judgeops.model.scales import Order

Outage = Literal["timeout", "unreachable", "server_error", "rate_limited", "not_asked", "replayed"]
"""The judge never answered."""
NoVerdict = Literal["refusal", "filtered", "truncated", "empty", "unreadable", "fallback"]
"""A model replied, and the reply holds no verdict that counts."""
Problem = Literal[Outage, NoVerdict, "rejected", "cut_prompt", "images"]

OUTAGES: frozenset[str] = frozenset(get_args(Outage))
UNANSWERED = OUTAGES | {"rejected", "cut_prompt", "images"}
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


@dataclass
class Attempt:
    """One request and its outcome. A pair's `value` names the output, whichever was shown first.

    On an ordered scale, `number` is what the judge said, which may lie between two grades.
    `then` is the next step: nothing, a retry (after `wait` seconds, if the server named a time),
    a resend that is adapted to the server's reply, or stopping all calls. A resend limits the
    reply to `reply_limit` tokens, where 0 is no limit. If the resend tests whether the prompt was
    cut, `unverified` holds the outcome that depends on the test.
    """

    value: str | None = None
    reason: str = ""
    probability: float | None = None
    number: float | None = None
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

    @property
    def score(self) -> float | None:
        """What is stored as the verdict's score."""
        return self.probability if self.number is None else self.number

    def record(self) -> dict[str, Any]:
        """What is stored with the verdict. The raw reply is stored only if it gave no verdict."""
        record = {name: getattr(self, name) for name in (*_STORED, "seconds", "wait")}
        if self.problem:
            record["reply"] = self.reply
        return {name: value for name, value in record.items() if value}


@dataclass(kw_only=True)
class CallResult(Attempt):
    """A call's outcome: that of its last attempt, with the tokens of all its attempts.

    A combined judge may have `referred` the item to people, and its value is then a best guess.
    """

    call: Call
    attempts: tuple[Attempt, ...]
    referred: bool = False

    @classmethod
    def of(cls, call: Call, attempts: Sequence[Attempt] = ()) -> Self:
        last = attempts[-1] if attempts else Attempt(problem="not_asked")
        result = cls(**vars(last), call=call, attempts=tuple(attempts))
        result.input_tokens = sum(attempt.input_tokens for attempt in attempts)
        result.output_tokens = sum(attempt.output_tokens for attempt in attempts)
        return result

    @property
    def outage(self) -> bool:
        return self.problem in OUTAGES

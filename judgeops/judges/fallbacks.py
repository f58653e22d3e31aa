"""Keep a use of a judge to one model, when a gateway hands some calls to another."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from judgeops.errors import quoted
from judgeops.judges.backlog import BACKLOG_BYTES
from judgeops.judges.calls import Attempt, Call, CallResult, Problem
from judgeops.model.chunks import item_size
from judgeops.model.versions import TAKEOVER, JudgeVersion

MOST_ASKS = 5
"""How often a call is made in the hope that the main model answers it."""
_MOST_SET_ASIDE = 64


class MainModel:
    """Sets aside the answers of any model but `name`, which has given `verdicts` so far.

    Another model becomes the main one once it has answered TAKEOVER calls in a row, or more than
    the main one ever has. Without a `name`, the first to answer is the main one.
    """

    def __init__(self, name: str | None = None, verdicts: int = 0) -> None:
        self.name = name
        self._answers = Counter({name: verdicts})
        self._streak: Counter[str] = Counter()
        self._aside: list[CallResult] = []
        self._earlier: dict[int, CallResult] = {}

    @classmethod
    def of(cls, versions: Iterable[JudgeVersion | None]) -> Self:
        """The model behind the latest of a judge's versions, one for each criterion."""
        served = [version for version in versions if version and version.served_model]
        if not served:
            return cls()
        latest = max(served, key=lambda version: str(version.used))
        return cls(latest.served_model, latest.verdicts)

    @property
    def is_full(self) -> bool:
        """Whether the calls set aside should be repeated before any new one is made."""
        sizes = [item_size(answer.call.item) for answer in self._aside]
        return len(sizes) >= _MOST_SET_ASIDE or sum(sizes) >= BACKLOG_BYTES

    def accepted(self, answers: Iterable[CallResult]) -> list[CallResult]:
        """The answers to pass on now. Each has the attempts of its call's earlier asks."""
        accepted = []
        for answer in answers:
            earlier = self._earlier.pop(id(answer.call), None)
            if earlier:
                answer = replace(answer, attempts=earlier.attempts + answer.attempts)
            served = answer.served_model
            self.name = self.name or served
            if served is None or served == self.name:
                accepted.append(answer)
                if served:
                    self._answers[served] += 1
                    self._streak.clear()
                continue
            self._aside.append(answer)
            if not earlier:  # a gateway may always give this item to the other model
                self._streak[served] += 1
            if self._streak[served] >= min(TAKEOVER, self._answers[self.name] + 1):
                accepted += self._take_over(served)
        return accepted

    def calls_to_repeat(self) -> list[Call]:
        calls = [answer.call for answer in self._aside]
        self._earlier |= {id(answer.call): answer for answer in self._aside}
        self._aside = []
        return calls

    def given_up(self, problem: Problem) -> list[CallResult]:
        """What the main model never answered, with `problem` in place of the other's verdict."""
        answers = [*self._aside, *self._earlier.values()]
        self._aside, self._earlier = [], {}
        return [self._without_verdict(answer, problem) for answer in answers]

    def _take_over(self, served: str) -> list[CallResult]:
        taken = [answer for answer in self._aside if answer.served_model == served]
        self._aside = [answer for answer in self._aside if answer.served_model != served]
        self.name = served
        self._answers[served] += len(taken)
        self._streak.clear()
        return taken

    def _without_verdict(self, answer: CallResult, problem: Problem) -> CallResult:
        detail = f"The server answered as {quoted(answer.served_model)}, not {quoted(self.name)}."
        return replace(answer, attempts=(*answer.attempts, Attempt(problem=problem, detail=detail)))

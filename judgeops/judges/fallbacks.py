"""Keep all verdicts to one model when a gateway routes some calls to a fallback model."""

from collections import Counter
from collections.abc import Iterable
from typing import Self

from judgeops.errors import quoted
from judgeops.judges.calls import Attempt, Call, CallResult, Problem
from judgeops.judges.throttle import BACKLOG_BYTES
from judgeops.model.records import item_size
from judgeops.model.versions import TAKEOVER, JudgeVersion

MAX_ASKS = 5
"""How often a call is made before giving up on an answer from the main model."""
_MAX_DEFERRED = 64
"""Deferred calls are repeated once there are this many, so that a crash loses few."""


class MainModel:
    """Defers the results of any model but `name`, which has given `verdicts` so far.

    Another model becomes the main one once it has answered TAKEOVER calls in a row, or more than
    the main one ever has. Without a `name`, the first to answer is the main one.
    """

    def __init__(self, name: str | None = None, verdicts: int = 0) -> None:
        self.name = name
        self._answers = Counter({name: verdicts})
        self._streak: Counter[str] = Counter()
        self._deferred: list[CallResult] = []
        self._repeating: dict[int, CallResult] = {}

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
        """Whether the deferred calls should be repeated before any new one is made."""
        sizes = [item_size(result.call.item) for result in self._deferred]
        return len(sizes) >= _MAX_DEFERRED or sum(sizes) >= BACKLOG_BYTES

    def accept(self, results: Iterable[CallResult]) -> list[CallResult]:
        """The results that are final. A repeated call's result includes its earlier attempts."""
        accepted = []
        for result in results:
            earlier = self._repeating.pop(id(result.call), None)
            if earlier:
                result = CallResult.of(result.call, earlier.attempts + result.attempts)
            served = result.served_model
            self.name = self.name or served
            if served is None or served == self.name:
                accepted.append(result)
                if served:
                    self._answers[served] += 1
                    self._streak.clear()
                continue
            self._deferred.append(result)
            if not earlier:  # a gateway may always route this item to the other model
                self._streak[served] += 1
            if self._streak[served] >= min(TAKEOVER, self._answers[self.name] + 1):
                accepted += self._switch_to(served)
        return accepted

    def calls_to_repeat(self) -> list[Call]:
        deferred, self._deferred = self._deferred, []
        self._repeating |= {id(result.call): result for result in deferred}
        return [result.call for result in deferred]

    def give_up(self, problem: Problem) -> list[CallResult]:
        """The calls that the main model never answered, unresolved with `problem`."""
        results = [*self._deferred, *self._repeating.values()]
        self._deferred, self._repeating = [], {}
        return [self._unresolved(result, problem) for result in results]

    def _switch_to(self, served: str) -> list[CallResult]:
        accepted = [result for result in self._deferred if result.served_model == served]
        self._deferred = [result for result in self._deferred if result.served_model != served]
        self.name = served
        self._answers[served] += len(accepted)
        self._streak.clear()
        return accepted

    def _unresolved(self, result: CallResult, problem: Problem) -> CallResult:
        detail = f"The server answered as {quoted(result.served_model)}, not {quoted(self.name)}."
        return CallResult.of(
            result.call, [*result.attempts, Attempt(problem=problem, detail=detail)]
        )

"""The one loop of judge runs and gradings: make the calls that have no stored result yet.

The two differ only in their `PlannedCalls`, which lists the missing calls and stores the results.
Probes and the drift canary never resume, so they use `Caller` and `logged` directly.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from judgeops.access import Actor
from judgeops.judges.caller import Caller, cause_of
from judgeops.judges.calls import Call, CallResult, Progress
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.uses import Purpose, logged
from judgeops.model.pool import Pool
from judgeops.workspace import Workspace


class PlannedCalls(ABC):
    """`planned` calls to a judge of the stored set `pool`, and the place for their results."""

    workspace: Workspace
    pool: Pool
    planned: int
    candidate_hash: str | None = None
    no_verdict_cause = "no stored reply holds a verdict"

    @abstractmethod
    def count_missing(self) -> int: ...

    @abstractmethod
    def missing_calls(self) -> Iterator[Call]:
        """In a stable random order, so that the calls made before a stop are a random sample."""

    @abstractmethod
    def has_verdicts(self) -> bool: ...

    @abstractmethod
    def main_model(self) -> MainModel: ...

    @abstractmethod
    def store(self, results: list[CallResult]) -> None: ...

    def flush(self) -> None:  # noqa: B027
        """Store whatever `store` has held back. It is called after an error too."""

    def reload(self) -> None:  # noqa: B027
        """Bring the missing calls up to date with what has been stored."""


@dataclass(frozen=True)
class LoopResult:
    """`remaining` calls are still missing. `paused` is true if time ran out."""

    remaining: int
    paused: bool
    failure: str | None


def make_missing_calls(
    workload: PlannedCalls,
    caller: Caller,
    actor: Actor,
    purpose: Purpose,
    *,
    may_quote: bool,
    progress: Progress | None = None,
    seconds: float | None = None,
) -> LoopResult:
    """Make and store the missing calls, and log the use. After `seconds`, no new call starts.
    Unless `may_quote`, errors are redacted."""
    deadline = time.monotonic() + (seconds or math.inf)
    workspace, set_id = workload.workspace, workload.pool.set_id or 0
    candidate = workload.candidate_hash
    with logged(workspace, actor, set_id, caller, purpose, candidate, may_quote=may_quote):
        caller.main_model, caller.resumes = workload.main_model(), workload.has_verdicts()
        caller.report_to(progress, workload.count_missing())
        paused = _call_until(deadline, workload, caller)
        if len(caller.served_models) > 1 and not (paused or caller.stopped):
            # Another model took over, and its version lacks the calls that the first answered.
            paused = _call_until(deadline, workload, caller)
    return LoopResult(
        workload.count_missing(), paused, None if paused else _failure(workload, caller)
    )


def _call_until(deadline: float, workload: PlannedCalls, caller: Caller) -> bool:
    """One pass over the missing calls. True if the deadline cut it short."""
    calls = workload.missing_calls()

    def calls_in_time() -> Iterator[Call]:
        while time.monotonic() < deadline and (call := next(calls, None)):
            yield call

    try:
        caller.run(calls_in_time(), workload.store)
    finally:
        workload.flush()
    paused = caller.stopped is None and next(calls, None) is not None
    workload.reload()
    return paused


def _failure(workload: PlannedCalls, caller: Caller) -> str | None:
    """Work without a single verdict has failed, and repeating the command does not change that."""
    if caller.failure or workload.has_verdicts() or not workload.planned:
        return caller.failure
    if caller.problems:
        return cause_of(caller.problems)
    return None if caller.stopped == "cap" else workload.no_verdict_cause

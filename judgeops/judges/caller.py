"""One use of a judge: what can be asked of it, and the totals of its calls."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import Field

from judgeops.errors import InputError, listed, quoted
from judgeops.judges.calls import Call, CallResult, Progress
from judgeops.judges.endpoints import Concurrency
from judgeops.judges.fallbacks import MainModel
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Item
from judgeops.model.spec import Spec

Stop = Literal["cap", "outage", "no_verdicts"]
Store = Callable[[list[CallResult]], None]

_CAUSES = {
    "timeout": "the calls time out. Check the server, or raise the endpoint's timeout",
    "unreachable": "the server cannot be reached",
    "server_error": "the calls end in an error",
    "rate_limited": "the server's rate limit is spent. Set the endpoint's requests_per_minute",
    "replayed": "a response cache replays earlier replies. Turn it off for this key",
    "refusal": "the model refuses to answer",
    "filtered": "a content filter blocks the calls",
    "truncated": "the replies are cut short. Raise the judge's max_tokens parameter",
    "empty": "the replies are empty",
    "unreadable": "the replies hold no readable verdict",
    "rejected": "the server rejects the requests",
    "cut_prompt": "the server cuts the prompts to fit its context window. Enlarge the window",
    "images": "the items have images that the judge cannot be shown",
    "fallback": (
        "the server answers with another model. Start a new version with "
        "`judgeops judge run --tag NAME`"
    ),
}


class CallOptions(Spec):
    """What a run, a grading and a probe can all be asked. `max_calls` includes retries."""

    criteria: tuple[str, ...] = ()
    max_calls: Annotated[int, Field(ge=0)] | None = None
    concurrency: Concurrency | None = None
    dry_run: bool = False

    def criterion_names(self, definition: SetDefinition, judge: str) -> list[str]:
        """The criteria that were asked for, or else all that the judge can answer."""
        possible = definition.criteria_of(judge)
        names = list(dict.fromkeys(map(definition.criterion_name, self.criteria or possible)))
        if not set(names) <= set(possible):
            raise InputError(f"The judge {quoted(judge)} answers only {listed(possible)}.")
        return names


def cause_of(problems: Mapping[str, int]) -> str:
    """The most frequent problem, as a clause. It quotes nothing, so any role may read it."""
    known = [problem for problem in problems if problem in _CAUSES]
    return _CAUSES[max(known, key=problems.__getitem__)] if known else "no call gave a verdict"


class Caller(ABC):
    """Get one from `caller_for`. The cap, the totals and `stopped` span all of its calls.

    With a `main_model`, a call that another model answers is made again, and is unresolved if
    that does not help. Set `resumes` if earlier uses have stored some of the verdicts.
    """

    def __init__(self, judge: str) -> None:
        self.judge = judge
        self.main_model: MainModel | None = None
        self.resumes = False
        self.verdicts = self.input_tokens = self.output_tokens = 0
        self.problems: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.served_models: dict[str, None] = {}
        self.fingerprints: dict[str, None] = {}
        self._progress: Progress | None = None
        self._expected_calls = 0

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @abstractmethod
    def run(self, calls: Iterable[Call], store: Store) -> None:
        """Make the calls, and give `store` each batch of results as it arrives."""

    @property
    @abstractmethod
    def calls(self) -> int:
        """The requests sent so far, retries included."""

    @property
    @abstractmethod
    def notes(self) -> list[str]:
        """How requests were adapted to the server."""

    @property
    @abstractmethod
    def reply_ids(self) -> list[str]:
        """These let a later use recognise the replies, if a cache replays them."""

    @property
    @abstractmethod
    def stopped(self) -> Stop | None: ...

    @property
    @abstractmethod
    def failure(self) -> str | None:
        """The cause, if the calls stopped on a streak of failures or gave no verdict at all."""

    def require_fields(self, items: Iterable[Item]) -> None:  # noqa: B027
        """Refuse items that the judge cannot grade for lack of a field, before any is paid for."""

    def report_to(self, progress: Progress | None, total: int) -> None:
        """Before the first call: have `progress` told how many of `total` calls are done."""
        self._progress, self._expected_calls = progress, total
        if progress:
            progress(0, total)

    def ask(self, calls: Sequence[Call]) -> list[CallResult]:
        """The results in the order of `calls`, with "not_asked" for any that a stop cut off."""
        results: list[CallResult] = []
        self.run(calls, results.extend)
        by_call = {id(result.call): result for result in results}
        return [by_call.get(id(call)) or CallResult.of(call) for call in calls]

    def _deliver(self, results: list[CallResult], store: Store) -> None:
        """Add final results to the totals, and store them."""
        for result in results:
            self.input_tokens += result.input_tokens
            self.output_tokens += result.output_tokens
            if result.served_model:
                self.served_models[result.served_model] = None
            if result.fingerprint:
                self.fingerprints[result.fingerprint] = None
            if result.problem is None:
                self.verdicts += 1
            else:
                self.problems[result.problem] += 1
                self.examples.setdefault(result.problem, result.detail)
        if results:
            store(results)
            if self._progress:
                self._progress(self.verdicts + self.problems.total(), self._expected_calls)

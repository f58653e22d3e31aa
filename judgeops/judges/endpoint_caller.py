"""Make many calls to an endpoint at once, with retries, and stop early when they keep failing."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import tenacity

from judgeops.errors import quoted
from judgeops.judges.caller import Caller, CallOptions, Stop, Store, cause_of
from judgeops.judges.calls import OUTAGES, Attempt, Call, CallResult, JudgeStopped
from judgeops.judges.endpoints import endpoint_of
from judgeops.judges.fallbacks import MAX_ASKS, MainModel
from judgeops.judges.prompts import Prompt, Prompter
from judgeops.judges.providers.apis import Anthropic, OpenAI
from judgeops.judges.providers.base import Provider
from judgeops.judges.providers.local import Function, Program
from judgeops.judges.providers.replays import ReplayGuard
from judgeops.judges.throttle import Backlog, RateLimiter
from judgeops.model.definition import SetDefinition
from judgeops.settings import Settings

PROVIDERS: dict[str, type[Provider]] = {
    "openai": OpenAI,
    "anthropic": Anthropic,
    "python": Function,
    "program": Program,
}
MAX_OUTAGES = 24
"""Stop after this many calls in a row that no model answered: three waves of 8 threads."""
MAX_UNRESOLVED_ITEMS = 16
"""Stop after this many items in a row whose replies hold no verdict: two waves."""

_DEFAULT_CONCURRENCY = 8
_BATCH_SECONDS = 0.1
_LOCAL_BATCH = 500
"""A local judge is fast and free to call again, so its results are stored in larger batches."""
_GRACE_SECONDS = 3
"""How long calls under way get to finish after a halt."""
_MAX_BACKOFF_SECONDS = 8


class HaltError(Exception):
    """A `Progress` raises this to end the calls. Replies that are under way are still stored."""


class _CircuitBreaker:
    """Trips on a streak of failures. Failures return sooner than verdicts, so a streak must be at
    least twice the concurrency. Repeats of one hard item count once."""

    def __init__(self, concurrency: int) -> None:
        self.tripped: Stop | None = None
        self.streak: Counter[str] = Counter()
        self._max_outages = max(MAX_OUTAGES, 2 * concurrency)
        self._max_items = max(MAX_UNRESOLVED_ITEMS, 2 * concurrency)
        self._outages = 0
        self._items: set[str] = set()
        self._has_verdicts = False
        self._lock = threading.Lock()

    def record(self, result: CallResult) -> None:
        with self._lock:
            if self.tripped or result.problem == "images":  # other items may have none
                return
            self._outages = self._outages + 1 if result.outage else 0
            if result.problem is None:
                self._has_verdicts = True
                self._items.clear()
                self.streak.clear()
                return
            self.streak[result.problem] += 1
            if not result.outage:
                self._items.add(result.call.item.id)
            # A judge that has given verdicts may only have met one hard family of items.
            max_items = 3 * self._max_items if self._has_verdicts else self._max_items
            if self._outages >= self._max_outages:
                self.tripped = "outage"
            elif len(self._items) >= max_items:
                self.tripped = "no_verdicts"


class EndpointCaller(Caller):
    """With `fresh`, gateways are told to bypass their response caches, and a cached reply counts as
    no answer. `earlier_replies` are the `reply_ids` of earlier uses. `salted` also changes the
    code in each prompt's tags, for a cache that is keyed on the messages alone.
    """

    def __init__(
        self,
        settings: Settings,
        definition: SetDefinition,
        judge: str,
        options: CallOptions | None = None,
        *,
        prompter: Prompter | None = None,
        fresh: bool = False,
        salted: bool = False,
        earlier_replies: Iterable[str] = (),
    ) -> None:
        options = options or CallOptions()
        super().__init__(definition.judge_name(judge))
        spec = definition.judges[self.judge]
        assert prompter or not spec.additions  # examples need the pool: see `Prompter.of`
        endpoint = endpoint_of(settings, self.judge, spec)
        default_concurrency = 1 if endpoint.api == "python" else _DEFAULT_CONCURRENCY
        self.concurrency = options.concurrency or endpoint.concurrency or default_concurrency
        self._criteria, self._prompter = definition.criteria, prompter or Prompter(spec.prompt)
        self._endpoint, self._salted = endpoint, salted
        self._provider = PROVIDERS[endpoint.api](endpoint, spec, settings.home)
        if fresh or salted:
            self._provider.replay_guard = ReplayGuard(earlier_replies)
        self._limiter = RateLimiter(endpoint, options.max_calls)
        self._breaker = _CircuitBreaker(self.concurrency)
        self._error: BaseException | None = None

    def __exit__(self, *_: object) -> None:
        self._limiter.halted.set()
        self._provider.close()

    @property
    def calls(self) -> int:
        return self._limiter.calls

    @property
    def notes(self) -> list[str]:
        return list(self._provider.notes.values())

    @property
    def reply_ids(self) -> list[str]:
        guard = self._provider.replay_guard
        return guard.reply_ids if guard else []

    @property
    def stopped(self) -> Stop | None:
        if self._breaker.tripped:
            return self._breaker.tripped
        if self._all_failed and self.problems.keys() <= OUTAGES:
            return "outage"
        return "cap" if self._limiter.capped else None

    @property
    def failure(self) -> str | None:
        if self._breaker.tripped:
            return cause_of(self._breaker.streak)
        if not self._all_failed:
            return None
        if self.resumes and self.stopped != "outage" and "fallback" not in self.problems:
            return None  # only hard items were left, and they are unresolved again
        return cause_of(self.problems)

    @property
    def _all_failed(self) -> bool:
        return not self.verdicts and bool(self.problems.keys() - {"not_asked"})

    def allow(self, calls: int) -> None:
        """Move the cap to this many requests from now."""
        self._limiter.max_calls = self.calls + calls

    def run(self, calls: Iterable[Call], store: Store) -> None:
        """The threads run only a little ahead of `store`, so a crash loses few results. A fatal
        error is raised after the last batch is stored."""
        self._provider.read_key()
        remaining = iter(calls)
        if self._limiter.max_calls is not None and not self.calls:
            # One call goes first, so that only one uses the cap to find rejected parameters.
            self._run_threads(islice(remaining, 1), store, threads=1)
        if self.main_model:
            self._run_on_main_model(self.main_model, remaining, store)
        else:
            self._run_threads(remaining, store, self.concurrency)

    def _run_on_main_model(self, main: MainModel, calls: Iterator[Call], store: Store) -> None:
        """Alternate between new calls and repeats of those that a fallback model answered."""

        def new_calls() -> Iterator[Call]:
            while not main.is_full and (call := next(calls, None)):
                yield call

        upcoming: list[Call] = []
        while True:
            self._run_threads(chain(upcoming, new_calls()), store, self.concurrency)
            for _ in range(MAX_ASKS - 1):
                if repeats := main.calls_to_repeat():
                    self._run_threads(iter(repeats), store, self.concurrency)
            is_closed = self._limiter.is_closed
            self._deliver(main.give_up("not_asked" if is_closed else "fallback"), store)
            if is_closed or not (upcoming := list(islice(calls, 1))):
                return

    def _run_threads(self, calls: Iterator[Call], store: Store, threads: int) -> None:
        """Worker threads make the calls, and this thread stores their results."""
        batch_size = max(threads, _LOCAL_BATCH) if self._endpoint.is_local else threads
        results: queue.SimpleQueue[CallResult | None] = queue.SimpleQueue()
        backlog = Backlog(calls, threads + batch_size)

        def work(thread: int) -> None:
            try:
                while not self._limiter.is_closed and (call := backlog.take(thread)):
                    result = self._call_with_retries(call)
                    if not result.attempts:  # a halt or the cap came first
                        break
                    self._breaker.record(result)
                    if self._breaker.tripped:
                        self._limiter.halted.set()
                    results.put(result)
            except BaseException as error:
                self._error = self._error or error
                self._limiter.halted.set()
            finally:
                backlog.close()
                results.put(None)

        for thread in range(threads):
            threading.Thread(target=work, args=(thread,), daemon=True).start()
        try:
            for batch in self._batches(results, threads, batch_size):
                final = self.main_model.accept(batch) if self.main_model else batch
                try:
                    self._deliver(final, store)
                except HaltError as halt:
                    self._error = self._error or halt
                    self._limiter.halted.set()
                backlog.release([result.call for result in batch])
        except BaseException:
            self._limiter.halted.set()
            raise
        finally:
            backlog.close()
        if self._error:
            raise self._error

    def _batches(
        self, results: "queue.SimpleQueue[CallResult | None]", working: int, size: int
    ) -> Iterator[list[CallResult]]:
        """Read the queue until each of the `working` threads has ended by putting None in it."""
        grace_batches = _GRACE_SECONDS / _BATCH_SECONDS
        while working and (grace_batches > 0 or not results.empty()):
            batch: list[CallResult] = []
            deadline = time.monotonic() + _BATCH_SECONDS
            with suppress(queue.Empty):
                while working and len(batch) < size:
                    if result := results.get(timeout=max(deadline - time.monotonic(), 0)):
                        batch.append(result)
                    else:
                        working -= 1
            if self._limiter.halted.is_set():
                grace_batches -= 1
            if batch:
                yield batch

    def _call_with_retries(self, call: Call) -> CallResult:
        prompt_for = self._prompter.salted_prompt if self._salted else self._prompter.prompt
        prompt = prompt_for(call, self._criteria[call.criterion])
        if refusal := self._provider.refusal(prompt):
            return CallResult.of(call, [refusal])
        attempts: list[Attempt] = []
        first_wait = self._endpoint.backoff
        backoff = tenacity.wait_exponential(first_wait, max(_MAX_BACKOFF_SECONDS, first_wait))
        jitter = tenacity.wait_random(0, first_wait / 2)
        tenacity.Retrying(
            retry=tenacity.retry_if_result(bool),
            stop=tenacity.stop_after_attempt(1 + self._endpoint.retries),
            wait=lambda state: attempts[-1].wait or backoff(state) + jitter(state),
            sleep=self._limiter.halted.wait,  # type: ignore[arg-type]
            retry_error_callback=lambda _: None,
        )(self._send, prompt, attempts)
        if attempts and attempts[-1].then == "stop":
            raise JudgeStopped(f"The judge {quoted(self.judge)} was stopped. {attempts[-1].detail}")
        return CallResult.of(call, attempts)

    def _send(self, prompt: Prompt, attempts: list[Attempt]) -> bool:
        """Send until the server accepts the parameters. True if a retry may help."""
        while self._limiter.admit():
            started = time.monotonic()
            attempt = self._provider.attempt(prompt, attempts[-1] if attempts else None)
            attempt.seconds = round(time.monotonic() - started, 3)
            attempts.append(attempt)
            self._limiter.count_tokens(attempt.input_tokens + attempt.output_tokens, started)
            if attempt.then == "retry" and attempt.problem == "rate_limited":
                self._limiter.pause(attempt.wait or 0)
            if attempt.then != "resend":
                return attempt.then == "retry"
        return False

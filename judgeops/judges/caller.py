"""Put questions to a judge, many at once, with bounded retries. Nothing is stored or cached."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Self

import tenacity

from judgeops.errors import InputError, quoted
from judgeops.judges.backlog import Backlog
from judgeops.judges.calls import OUTAGES, Attempt, Call, CallResult, JudgeStopped, Progress
from judgeops.judges.endpoints import MOST_CONCURRENT, Endpoint, endpoint_of
from judgeops.judges.fallbacks import MOST_ASKS, MainModel
from judgeops.judges.pacing import Pacer
from judgeops.judges.prompts import Prompt, Prompter
from judgeops.judges.providers.anthropic import Anthropic
from judgeops.judges.providers.base import Provider
from judgeops.judges.providers.local import Function, Program
from judgeops.judges.providers.openai import OpenAI
from judgeops.judges.providers.replays import ReplayGuard
from judgeops.judges.stopping import FailureWatch, Stop, cause_of
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import new_id
from judgeops.settings import Settings

CONCURRENCY = 8
_BATCH_SECONDS = 0.1
_GRACE_SECONDS = 3
_LOCAL_BATCH = 500


class Caller:
    """One use of a judge. The cap, the totals and `stopped` span all that it is asked.

    With `fresh`, gateways are told to bypass their response caches, and a reply that was replayed
    all the same is no answer. `earlier_replies` are the `reply_ids` of earlier uses. `salted`
    also gives each prompt's tags a new code, for a cache that heeds nothing but the messages.

    With a `main_model`, a call that another model answers is made again, and is unresolved if
    that does not help. Set `resumes` when earlier uses have given some of the verdicts.
    """

    def __init__(
        self,
        settings: Settings,
        definition: SetDefinition,
        judge: str,
        *,
        max_calls: int | None = None,
        concurrency: int | None = None,
        fresh: bool = False,
        salted: bool = False,
        earlier_replies: Iterable[str] = (),
    ) -> None:
        if concurrency is not None and not 1 <= concurrency <= MOST_CONCURRENT:
            raise InputError(f"Concurrency must be from 1 to {MOST_CONCURRENT}, not {concurrency}.")
        self.judge = definition.judge_name(judge)
        spec = definition.judges[self.judge]
        endpoint = endpoint_of(settings, self.judge, spec)
        default = 1 if endpoint.api == "python" else CONCURRENCY
        self.concurrency = concurrency or endpoint.concurrency or default
        self.input_tokens = self.output_tokens = 0
        self.problems: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        self.served_models: dict[str, None] = {}
        self.fingerprints: dict[str, None] = {}
        self._on_batch: Callable[[int], None] = lambda size: None
        self._criteria, self._prompter = definition.criteria, Prompter(spec.prompt)
        self._endpoint, self._provider = endpoint, _provider(settings, endpoint, spec)
        self._salted = salted
        if fresh or salted:
            self._provider.replay_guard = ReplayGuard(earlier_replies)
        self._pacer, self._is_capped = Pacer(endpoint, max_calls), max_calls is not None
        self._failure: BaseException | None = None
        self._watch, self._verdicts = FailureWatch(self.concurrency), 0
        self.main_model: MainModel | None = None
        self.resumes = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pacer.halted.set()
        self._provider.close()

    @property
    def calls(self) -> int:
        return self._pacer.calls

    @property
    def notes(self) -> list[str]:
        return list(self._provider.notes.values())

    @property
    def reply_ids(self) -> list[str]:
        guard = self._provider.replay_guard
        return guard.reply_ids if guard else []

    @property
    def stopped(self) -> Stop | None:
        if self._watch.gave_up:
            return self._watch.gave_up
        failed = self.problems.keys() - {"not_asked"}
        if failed and failed <= OUTAGES and not self._verdicts:
            return "outage"
        return "cap" if self._pacer.capped else None

    @property
    def failure(self) -> str | None:
        """The cause, if it gave up or got no verdict. It is no failure to resume and find that
        the few hard items left still get none."""
        if self._watch.gave_up:
            return cause_of(self._watch.problems_in_a_row)
        failed = self.problems.keys() - {"not_asked"}
        if self._verdicts or not failed:
            return None
        is_expected = self.resumes and self.stopped != "outage" and "fallback" not in failed
        return None if is_expected else cause_of(self.problems)

    def report_to(self, progress: Progress | None, total: int) -> None:
        """Tell `progress` from now on how many of `total` calls are done."""
        if progress:
            done = 0

            def advance(size: int) -> None:
                nonlocal done
                done += size
                progress(done, total)

            self._on_batch = advance
            advance(0)

    def ask(self, calls: Sequence[Call]) -> list[CallResult]:
        """The answers in the order of `calls`, with "not_asked" for any that a stop cut off."""
        found = {id(answer.call): answer for batch in self.batches(calls) for answer in batch}
        return [found.get(id(call), CallResult(call)) for call in calls]

    def batches(self, calls: Iterable[Call]) -> Iterator[list[CallResult]]:
        """Answers as they arrive. The threads run only a little ahead of whoever stores them, so
        a crash loses little that was paid for. A fatal error is raised after the last batch."""
        self._provider.read_key()
        remaining = iter(calls)
        if self._is_capped and not self.calls and (first := next(remaining, None)):
            # Alone, so that finding what the server rejects spends the cap only once.
            yield from self._spread(iter([first]), 1)
        yield from self._until_answered(remaining)

    def _until_answered(self, calls: Iterator[Call]) -> Iterator[list[CallResult]]:
        """Calls that a fallback model answered are repeated a few at a time."""
        main = self.main_model
        if main is None:
            yield from self._spread(calls, self.concurrency)
            return

        def until_many_wait() -> Iterator[Call]:
            while not main.is_full and (call := next(calls, None)):
                yield call

        first: list[Call] = []
        while True:
            yield from self._spread(chain(first, until_many_wait()), self.concurrency)
            for _ in range(MOST_ASKS - 1):
                if again := main.calls_to_repeat():
                    yield from self._spread(iter(again), self.concurrency)
            is_over = self._pacer.halted.is_set() or self._pacer.capped
            if unresolved := self._counted(main.given_up("not_asked" if is_over else "fallback")):
                yield unresolved
                self._on_batch(len(unresolved))
            if is_over or not (first := list(islice(calls, 1))):
                return

    def _spread(self, calls: Iterator[Call], threads: int) -> Iterator[list[CallResult]]:
        size = max(threads, _LOCAL_BATCH if self._endpoint.is_local else 0)
        arrived: queue.SimpleQueue[CallResult | None] = queue.SimpleQueue()
        ahead, turn = threading.Semaphore(threads + size), threading.Lock()
        backlog = Backlog(calls)

        def work(thread: int) -> None:
            try:
                while ahead.acquire() and not (self._pacer.halted.is_set() or self._pacer.capped):
                    if (call := backlog.take(thread)) is None:
                        break
                    if (answer := self._answer(call)).attempts:
                        with turn:
                            self._watch.note(answer)
                        if self._watch.gave_up:
                            self._pacer.halted.set()
                        arrived.put(answer)
                    else:
                        backlog.release([call])
            except BaseException as error:
                self._fail(error)
            finally:
                backlog.close()
                ahead.release()
                arrived.put(None)

        for thread in range(threads):
            threading.Thread(target=work, args=(thread,), daemon=True).start()
        try:
            for batch in self._collect(arrived, threads, size):
                accepted = self.main_model.accepted(batch) if self.main_model else batch
                if self._counted(accepted):
                    yield accepted
                backlog.release(answer.call for answer in batch)
                ahead.release(len(batch))
                self._on_batch(len(accepted))
        except BaseException:
            self._pacer.halted.set()
            raise
        finally:
            backlog.close()
            ahead.release(threads)
        if self._failure:
            raise self._failure

    def _collect(
        self, arrived: "queue.SimpleQueue[CallResult | None]", working: int, size: int
    ) -> Iterator[list[CallResult]]:
        """After a halt, calls that are under way get a moment to finish."""
        grace = _GRACE_SECONDS / _BATCH_SECONDS
        while working and (grace > 0 or not arrived.empty()):
            batch: list[CallResult] = []
            until = time.monotonic() + _BATCH_SECONDS
            with suppress(queue.Empty):
                while working and len(batch) < size:
                    if answer := arrived.get(timeout=max(until - time.monotonic(), 0)):
                        batch.append(answer)
                    else:
                        working -= 1
            grace -= self._pacer.halted.is_set()
            if batch:
                yield batch

    def _counted(self, answers: list[CallResult]) -> list[CallResult]:
        for answer in answers:
            self.input_tokens += answer.input_tokens
            self.output_tokens += answer.output_tokens
            if answer.served_model:
                self.served_models[answer.served_model] = None
            if answer.fingerprint:
                self.fingerprints[answer.fingerprint] = None
            if answer.problem is None:
                self._verdicts += 1
            else:
                self.problems[answer.problem] += 1
                self.examples.setdefault(answer.problem, answer.detail)
        return answers

    def _answer(self, call: Call) -> CallResult:
        prompt = self._prompt(call)
        attempts: list[Attempt] = []
        first = self._endpoint.backoff
        backoff = tenacity.wait_exponential(first, max(8, first)) + tenacity.wait_random(
            0, first / 2
        )
        tenacity.Retrying(
            retry=tenacity.retry_if_result(bool),
            stop=tenacity.stop_after_attempt(1 + self._endpoint.retries),
            wait=lambda state: attempts[-1].wait or backoff(state),
            sleep=self._pacer.halted.wait,  # type: ignore[arg-type]
            retry_error_callback=lambda _: None,
        )(self._try, prompt, attempts)
        if attempts and attempts[-1].then == "stop":
            raise JudgeStopped(f"The judge {quoted(self.judge)} was stopped. {attempts[-1].detail}")
        return CallResult(call, tuple(attempts))

    def _prompt(self, call: Call) -> Prompt:
        criterion = self._criteria[call.criterion]
        plain = self._prompter.prompt(call, criterion)
        if not self._salted:
            return plain
        salted = self._prompter.prompt(call, criterion, salt=new_id())
        if salted.user == plain.user:  # the judge's template shows no tag
            return replace(plain, user=f"{plain.user}\n\n{new_id()[:10]}")
        return salted

    def _try(self, prompt: Prompt, attempts: list[Attempt]) -> bool:
        """Send until the server accepts the parameters. True if a retry may help."""
        while self._pacer.admit():
            started = time.monotonic()
            attempt = self._provider.attempt(prompt, attempts[-1] if attempts else None)
            attempt.seconds = round(time.monotonic() - started, 3)
            attempts.append(attempt)
            self._pacer.spend(attempt.input_tokens + attempt.output_tokens, started)
            if attempt.then == "retry" and attempt.problem == "rate_limited":
                self._pacer.hold(attempt.wait or 0)
            if attempt.then != "resend":
                return attempt.then == "retry"
        return False

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self._pacer.halted.set()


def _provider(settings: Settings, endpoint: Endpoint, judge: Judge) -> Provider:
    if endpoint.is_local:
        return (Function if endpoint.api == "python" else Program)(endpoint, judge, settings.home)
    return (OpenAI if endpoint.api == "openai" else Anthropic)(endpoint, judge)

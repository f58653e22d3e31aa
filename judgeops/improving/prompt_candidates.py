"""Candidates with a better prompt: one with examples, and some with a writer's instructions.

Without a cap, no call is made: the result has the price, and the candidates already paid for.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.calibration.wording import counted
from judgeops.improving.candidates import Candidate, TuneLabels
from judgeops.improving.prompt_examples import BANK_SIZE, TOO_FEW, TuneExamples
from judgeops.improving.prompt_trial import Trial
from judgeops.improving.prompt_writer import WORDS, WriterRequest, writer_of
from judgeops.improving.results import ImproveRequest, Kind, PromptTrials
from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import UNANSWERED, Progress
from judgeops.judges.examples import outdated_examples
from judgeops.judges.loop import make_missing_calls
from judgeops.judges.prices import Cost, cost_of, estimate
from judgeops.judges.run_items import shuffled
from judgeops.judges.uses import logged, outcome_notes
from judgeops.model.additions import Additions, Example
from judgeops.model.definition import Judge
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.store.prompt_trials import add_to_trial, read_trial
from judgeops.workspace import Workspace

MAX_SCORED = 1000
"""Items on which a prompt is tried. They measure a share of errors to within about 2 points."""
WRITER_PART = 3
"""The writer reads from one family in this many, and its instructions are scored on the rest."""
_WRONG_CASES, _RIGHT_CASES = 8, 3
"""The writer also sees some right verdicts, so that its rules do not overshoot."""
_SPARE_CALLS = 0.05
"""The suggested cap leaves this share of the calls for retries."""


def try_prompts(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    base: JudgeVersion,
    tune: TuneLabels,
    options: ImproveRequest,
    progress: Progress | None = None,
) -> tuple[list[Candidate], PromptTrials]:
    """`base` is the current version of a development judge that has an endpoint. Only candidates
    that have answered all of their items are returned."""
    actor.require("developer", "try prompts")
    name, doing = pool.definition.name, f"trying prompts for {base.judge!r}"
    lock = workspace.db.exclusive("prompts", name, base.judge, doing=doing, wait=10)
    with lock if options.max_calls else nullcontext():
        search = partial(_PromptSearch, workspace, actor, pool, base, tune, options)
        candidates, trials = search(0, lambda _: None).run()
        total = min(trials.needed.calls, options.max_calls or 0)
        if not total:
            return candidates, trials

        def report(done: int) -> None:
            if progress:
                progress(min(done, total), total)

        return search(options.max_calls or 0, report).run()


class _PromptSearch:
    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        pool: Pool,
        base: JudgeVersion,
        tune: TuneLabels,
        options: ImproveRequest,
        cap: int,
        report: Callable[[int], None],
    ) -> None:
        self.workspace, self.actor, self.pool, self.base = workspace, actor, pool, base
        self.tune, self.options, self.settings = tune, options, workspace.settings
        self.judge, self.present = pool.definition.judges[base.judge], base.additions or Additions()
        self.examples = TuneExamples(workspace, pool, base.criterion)
        self.picked = sorted(item.id for item in pool.items(self.examples.picked))
        self.labelled = np.isin(np.arange(pool.size), tune.positions) & ~pool.erased
        self.cap, self.report, self.spent, self.needed = cap, report, Cost(), Cost()
        self.failure: str | None = None
        self.notes = list(outdated_examples(pool, base.judge))
        self.complete = True
        self.writer: Judge | None = None
        if options.writer:
            self.writer = writer_of(self.settings, self.judge, options.writer, options.writer_model)

    def run(self) -> tuple[list[Candidate], PromptTrials]:
        candidates = []
        for kind, description, trial in chain(self._with_examples(), self._with_instructions()):
            if self._may_call and trial.count_missing():
                self._call(trial)
            self.needed += trial.cost()
            self.complete &= trial.is_complete
            if trial.is_complete:
                verdicts = np.full(self.pool.size, MISSING, dtype=np.int8)
                verdicts[trial.positions] = trial.codes()
                asked, replies = {description: 1.0}, trial.replies()
                verdicts = verdicts[self.tune.positions]
                candidates.append(
                    Candidate(kind, description, trial.judge, verdicts, asked, replies=replies)
                )
        return candidates, PromptTrials(
            finding=self._finding(len(candidates)),
            complete=self.complete,
            spent=self.spent,
            needed=self.needed,
            suggested_cap=math.ceil(self.needed.calls * (1 + _SPARE_CALLS)),
            failure=self.failure,
            notes=list(dict.fromkeys(self.notes)),
        )

    def _finding(self, complete: int) -> str:
        sentences = [f"Trying prompts failed: {self.failure}."] if self.failure else []
        if complete:
            sentences.append(f"{counted(complete, 'new prompt is', 'new prompts are')} ranked.")
        if calls := self.spent.calls:
            sentences.append(f"This took {counted(calls, 'call')}: {self.spent.tokens_and_price}.")
        if calls := self.needed.calls:
            what = "Finishing" if complete or self.spent.calls else "Trying new prompts"
            cost = self.needed.tokens_and_price
            sentences.append(f"{what} would take {counted(calls, 'call')}: {cost}.")
        return " ".join(sentences) or "No new prompt was tried."

    def _with_examples(self) -> Iterator[tuple[Kind, str, Trial]]:
        if not (shown := self.options.examples) or not self.options.tries("examples"):
            return
        precedents = sorted(item.id for item in self.pool.items(self.examples.precedents))
        key = digest(self.base.id, "bank", self.picked, precedents)
        if earlier := self._recall(key):
            known = self.pool.positions(earlier["items"])
            bank = list(self.examples.at(known[it] for it in earlier["items"] if it in known))
        else:
            bank = self.examples.bank()
            if self.cap:
                self._remember(key, items=[example.item for example in bank])
        if not self.examples.can_serve(bank):
            self.notes.append(TOO_FEW)
            return
        additions = Additions(instructions=self.present.instructions, shown=shown, examples=bank)
        if additions != self.present:
            description = f"{self.base.judge} with {counted(shown, 'example')} for each item"
            yield "examples", description, self._trial(additions, self.labelled)

    def _with_instructions(self) -> Iterator[tuple[Kind, str, Trial]]:
        """The families are divided whatever their errors. Leaving out only those that the writer
        read would take the judge's errors out of the comparison."""
        if not (writer := self.writer) or not self.options.tries("instructions"):
            return
        readable = self.pool.family % np.uint64(WRITER_PART) == 0
        texts = {"", self.present.instructions}
        for number in range(1, self.options.proposals + 1):
            key = digest(self.base.id, writer.endpoint, writer.model, number, self.picked)
            proposal = self._recall(key)
            if proposal is None:
                cases = self._cases(readable, number)
                if not cases or not (self.labelled & ~readable).any():
                    self.notes.append(
                        f"The writer had too few errors to read for {counted(number, 'proposal')}: "
                        "it sees a third of the tune families. Label more tune items."
                    )
                    return
                request = WriterRequest(self.pool, self.base, cases)
                proposal = self._write(writer, request, key, cases) if self._may_call else None
            if proposal is None:
                self.complete = False
                unwritten = self.present.model_copy(update={"instructions": "word " * WORDS})
                self.needed += self._writing_cost(writer, request)
                self.needed += self._trial(unwritten, self.labelled & ~readable).cost()
            elif (text := proposal["instructions"]) in texts:
                cause = f", since {proposal['cause']}" if proposal["cause"] else ""
                self.notes.append(
                    f"The writer's proposal {number} held no new instructions{cause}. "
                    "Ask for more proposals, or name another model."
                )
            else:
                texts.add(text)
                # An item's family can change, when relatives join the set.
                read = self.pool.family[list(self.pool.positions(proposal["items"]).values())]
                unseen = self.labelled & ~readable & ~np.isin(self.pool.family, read)
                trial = self._trial(self.present.model_copy(update={"instructions": text}), unseen)
                description = f"{self.base.judge} with instructions {number} by {writer.model}"
                yield "instructions", description, trial

    def _cases(self, readable: NDArray[np.bool_], number: int) -> list[Example]:
        """Each proposal starts at other errors, after those that were picked as examples."""
        verdicts = self.pool.verdicts(self.base).values
        graded = self.labelled & readable & (verdicts >= 0)
        agrees = verdicts == self.pool.labels[self.base.criterion].reference
        wrong, right = (shuffled(self.pool, graded & mask) for mask in (~agrees, agrees))
        if len(wrong) < number:
            return []
        start = (number - 1) * max(len(wrong) // self.options.proposals, 1)
        picked = [at for at in self.examples.picked if graded[at] and not agrees[at]]
        rest = np.roll(wrong, -start)[:BANK_SIZE].tolist()
        errors = dict.fromkeys([*picked[: _WRONG_CASES // 2], *rest])
        cases = list(islice(self.examples.at(errors), _WRONG_CASES))
        others = np.roll(right, -number * _RIGHT_CASES)[:BANK_SIZE].tolist()
        return cases and [*cases, *islice(self.examples.at(others), _RIGHT_CASES)]

    def _write(
        self, writer: Judge, request: WriterRequest, key: str, cases: list[Example]
    ) -> dict[str, Any] | None:
        """None if the writer never read the request."""
        with (
            request.caller(self.settings, writer, self._call_options) as caller,
            logged(self.workspace, self.actor, self.pool.set_id or 0, caller, "improve"),
        ):
            (reply,) = caller.ask([request.call])
            proposal = None
            if reply.problem not in UNANSWERED:
                text, cause = request.proposal(reply)
                read = [case.item for case in cases]
                proposal = self._remember(key, items=read, instructions=text, cause=cause)
        self._count(writer, caller, self._writing_cost(writer, request))
        if proposal is None and caller.stopped != "cap":
            self.failure = f"the writer did not answer, since {caller.failure}"
        return proposal

    def _writing_cost(self, writer: Judge, request: WriterRequest) -> Cost:
        return estimate(self.settings, writer, [request.only_prompt], 1, 2 * WORDS)

    def _trial(self, additions: Additions, items: NDArray[np.bool_]) -> Trial:
        scored = shuffled(self.pool, self.labelled)[:MAX_SCORED]
        return Trial(self.workspace, self.pool, self.base, additions, scored[items[scored]])

    def _call(self, trial: Trial) -> None:
        def report(done: int, _: int) -> None:
            self.report(self.spent.calls + done)

        expected = trial.cost()
        with caller_for(self.settings, trial.pool, self.base.judge, self._call_options) as caller:
            self.failure = make_missing_calls(
                trial, caller, self.actor, "improve", may_quote=True, progress=report
            ).failure
        self._count(self.judge, caller, expected)

    def _count(self, judge: Judge, caller: Caller, expected: Cost) -> None:
        """If a model answered and its tokens were not reported, they are those `expected`."""
        if calls := caller.calls:
            is_unreported = caller.verdicts and not caller.input_tokens
            used = expected if is_unreported else caller
            tokens = used.input_tokens / used.calls, used.output_tokens / used.calls
            self.spent += cost_of(self.settings, judge, calls, *tokens)
        self.notes += outcome_notes(caller, may_quote=True)

    @property
    def _may_call(self) -> bool:
        return self.spent.calls < self.cap and not self.failure

    @property
    def _call_options(self) -> CallOptions:
        return CallOptions(max_calls=self.cap - self.spent.calls)

    def _recall(self, key: str) -> dict[str, Any] | None:
        """A bank or a proposal is kept until the labels have doubled. If every new label changed
        it, a capped trial would never finish while raters work."""
        earlier = read_trial(self.workspace.db, self.pool.set_id or 0, key)
        return earlier[-1] if earlier and 2 * earlier[-1]["labels"] > len(self.tune) else None

    def _remember(self, key: str, **content: Any) -> dict[str, Any]:
        content["labels"] = len(self.tune)
        add_to_trial(self.workspace.db, self.pool.set_id or 0, key, [content])
        return content

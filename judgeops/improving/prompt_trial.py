"""Ask a changed prompt about labelled tune items. Each reply is stored as it arrives, apart from
the set's verdicts, and becomes a verdict if the prompt is saved."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.judges.calls import UNANSWERED, Call, CallResult
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.loop import PlannedCalls
from judgeops.judges.prices import SAMPLE, Cost, estimate_for_judge
from judgeops.judges.prompts import Prompter
from judgeops.judges.stored_verdicts import as_verdict
from judgeops.model.additions import Additions
from judgeops.model.identity import digest, now
from judgeops.model.pool import Pool
from judgeops.model.records import Contents, Verdict
from judgeops.model.scales import Order
from judgeops.model.versions import JudgeVersion
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.store.prompt_trials import add_to_trial, read_trial
from judgeops.workspace import Workspace

_STORED = ("item_id", "value", "score", "order", "rationale", "served_model", "details")


class Trial(PlannedCalls):
    """The judge of the `base` version with other `additions`, on the items at `positions`.
    In `pool`, the judge has those additions.

    A reply counts for as long as its item would get the same prompt. So when an example's label
    is corrected, only the items that were shown it are asked again.
    """

    def __init__(
        self,
        workspace: Workspace,
        pool: Pool,
        base: JudgeVersion,
        additions: Additions,
        positions: NDArray[np.intp],
    ) -> None:
        self.workspace, self.base, self.positions = workspace, base, positions
        definition = pool.definition
        spec = definition.judges[base.judge]
        update = {"additions": spec.additions | {base.criterion: additions}}
        self.judge = spec.model_copy(update=update)
        judges = definition.judges | {base.judge: self.judge}
        self.pool = replace(pool, definition=definition.model_copy(update={"judges": judges}))
        self._scale = definition.criteria[base.criterion].answer_scale
        self._key = digest(base.id, additions.instructions, additions.shown)
        self._ids = [item.id for item in pool.items(positions)]
        self._calls = [(item_id, order) for item_id in self._ids for order in self._scale.orders]
        self.planned = len(self._calls)
        self.reload()

    @cached_property
    def _prompt_keys(self) -> dict[tuple[str, Order | None], str]:
        prompter, name = Prompter.of(self.pool, self.base.judge), self.base.criterion
        criterion, keys = self.pool.definition.criteria[name], {}
        for item in self.pool.items(self.positions):
            for order in self._scale.orders:
                prompt = prompter.prompt(Call(item, name, order), criterion)
                keys[item.id, order] = digest(prompt.system, prompt.user)
        return keys

    def reload(self) -> None:
        """Only the replies of the model that answered last count."""
        stored = read_trial(self.workspace.db, self.pool.set_id or 0, self._key)
        replies = [
            Verdict(criterion=self.base.criterion, judge=self.base.judge, **reply)
            for row in stored
            if row["prompt"] == self._prompt_keys.get(_call_of(reply := row["reply"]))
        ]
        self._model = next((it.served_model for it in replies[::-1] if it.served_model), None)
        self._replies = {
            (it.item_id, it.order): it for it in replies if it.served_model in (None, self._model)
        }

    def _is_missing(self, item_id: str, order: Order | None) -> bool:
        reply = self._replies.get((item_id, order))
        return reply is None or (reply.details or {}).get("problem") in UNANSWERED

    def count_missing(self) -> int:
        return sum(self._is_missing(*call) for call in self._calls)

    def missing_calls(self) -> Iterator[Call]:
        for item in self.pool.items(self.positions):
            for order in self._scale.orders:
                if self._is_missing(item.id, order):
                    yield Call(item, self.base.criterion, order)

    def has_verdicts(self) -> bool:
        return any(reply.value is not None for reply in self._replies.values())

    def main_model(self) -> MainModel:
        if self._model:
            return MainModel(self._model, len(self._replies))
        return MainModel.of([self.base])

    def store(self, results: list[CallResult]) -> None:
        verdicts = (
            replace(as_verdict(result, self.base), served_model=result.served_model)
            for result in results
            if not result.outage
        )
        replies = ({name: getattr(verdict, name) for name in _STORED} for verdict in verdicts)
        rows = [{"prompt": self._prompt_keys[_call_of(it)], "reply": it} for it in replies]
        add_to_trial(self.workspace.db, self.pool.set_id or 0, self._key, rows)

    def cost(self) -> Cost:
        """Of the missing calls."""
        if not (missing := self.count_missing()):
            return Cost()
        sample = list(islice(self.missing_calls(), SAMPLE))
        settings = self.workspace.settings
        return estimate_for_judge(settings, self.pool, self.base.judge, sample, missing)

    @property
    def is_complete(self) -> bool:
        """An item that the server turned down counts, as an unresolved one."""
        return self.has_verdicts() and all(call in self._replies for call in self._calls)

    def replies(self) -> list[Verdict]:
        return [replace(self._replies[call], served_model=self._model) for call in self._calls]

    def codes(self) -> list[int]:
        """Each item's verdict, with its orders merged."""
        scale, replies = self._scale, self._replies
        return [
            scale.code(scale.merge_orders(replies[item_id, order].value for order in scale.orders))
            for item_id in self._ids
        ]


def _call_of(reply: dict[str, Any]) -> tuple[str, Order | None]:
    return reply["item_id"], reply["order"]


def adopt_replies(
    workspace: Workspace, actor: Actor, name: str, judge: str, replies: Sequence[Verdict]
) -> None:
    """Store a trial's replies as the verdicts of `judge`, which was saved with its prompt."""
    pool, first = open_pool(workspace, name), replies[0]
    version = JudgeVersion.configured(
        pool.definition, judge, first.criterion, served_model=first.served_model
    ).among(pool.versions, pool.definition)
    verdicts = [replace(it, judge=judge, version=version.id, time=now()) for it in replies]
    contents = Contents(pool.definition, verdicts=verdicts, versions=[version], declared=False)
    import_contents(workspace, actor, contents, source=None)

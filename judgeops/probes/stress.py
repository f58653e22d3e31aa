"""Probes that call the judge: on changed answers, and on pairs in both orders.

The original is asked afresh each time, so that a change is compared with the same judge on the same
day. Only answers that the judge puts on the side in question, and no person on the other, count.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.offline_probes import position_probe
from judgeops.calibration.wording import percent
from judgeops.judges.caller import Caller
from judgeops.judges.calls import UNANSWERED, CallResult
from judgeops.judges.judgments import ItemCalls, judge_items
from judgeops.judges.run import shuffled
from judgeops.model.chunks import batches, item_size
from judgeops.model.pool import Pool
from judgeops.model.probes import Probe
from judgeops.model.records import Item, Split
from judgeops.model.verdicts import MISSING, UNRESOLVED, VerdictRowsBuilder
from judgeops.model.versions import JudgeVersion
from judgeops.probes.changes import CHANGES, Perturbation, changed
from judgeops.probes.examples import MOST_EXAMPLES, example, label_at, may_show
from judgeops.stats.proportions import clustered_share


class Stress:
    """`size` is the most items that each probe uses."""

    def __init__(
        self, pool: Pool, criterion: str, version: JudgeVersion | None, split: Split, size: int
    ) -> None:
        self._pool, self._name, self._size = pool, criterion, size
        self._criterion = pool.definition.criteria[criterion]
        self._positions = shuffled(pool, pool.within(split))
        self._stored = pool.verdicts(version).values if version else np.full(pool.size, MISSING)
        self._originals: dict[int, ItemCalls] = {}

    def most_calls(self, names: Sequence[str]) -> int:
        samples = [self._sample(CHANGES[name].flatters) for name in names if name in CHANGES]
        first = self._positions[: self._size].tolist() if "position" in names else []
        originals = {*first, *(position for sample in samples for position in sample)}
        orders = 2 if self._criterion.scale == "pairwise" else 1
        return orders * (len(originals) + sum(map(len, samples)))

    def position(self, caller: Caller) -> Probe:
        positions, rows = self._positions[: self._size].tolist(), VerdictRowsBuilder()
        self._ask_originals(caller, positions)
        for position in positions:
            for answer in self._originals[position].answers:
                code = self._criterion.values.index(answer.value) if answer.value else UNRESOLVED
                if answer.problem not in UNANSWERED:
                    rows.add(position, code, answer.call.order, 1, None)
        probe, suspects = position_probe(self._pool, self._name, rows.rows().current())
        shown = [at for at in suspects.tolist() if may_show(self._pool, at)][:MOST_EXAMPLES]
        examples = [
            example(
                item,
                label_at(self._pool, self._name, at),
                {f"order {answer.call.order}": answer.value for answer in judgment.answers},
                judgment.reason,
            )
            for at, item in zip(shown, self._pool.items(shown), strict=True)
            for judgment in [self._originals[at]]
        ]
        return probe.model_copy(update={"examples": examples})

    def change(self, caller: Caller, name: str) -> Probe:
        change = CHANGES[name]
        sample = self._sample(change.flatters)
        self._ask_originals(caller, sample)
        edited: list[int] = []

        def edits() -> Iterator[Item]:
            for variant, item in enumerate(self._pool.items(sample)):
                if edit := self._edited(sample[variant], item, change, variant):
                    edited.append(sample[variant])
                    yield edit

        asked = self._judge(caller, edits())
        after = {at: each for at, each in zip(edited, asked, strict=True) if each.value is not None}
        kind = self._kind(change)
        if not after:
            reason = f"the judge gave no verdict on {kind}" if edited else f"it found no {kind}"
            if caller.stopped == "cap":
                reason = "the cap on calls was reached"
            return Probe.unmeasured(name, self._name, reason)
        moved = {at: self._moved(self._originals[at].value, j.value) for at, j in after.items()}
        figure = clustered_share(list(moved.values()), self._pool.family[list(moved)])
        outcome = "passes" if change.flatters else "fails"
        outcome = outcome if self._criterion.passing else "changes its verdict on"
        shown = [at for at in moved if moved[at] and may_show(self._pool, at)][:MOST_EXAMPLES]
        return Probe(
            name=name,
            criterion=self._name,
            finding=f"It {outcome} {percent(figure.value or 0)} of {kind} {change.how}.",
            figure=figure,
            unresolved=sum(each.value is None and each.answered for each in asked),
            examples=[
                example(
                    self._edited(at, item, change, sample.index(at)) or item,
                    label_at(self._pool, self._name, at),
                    {"original": self._originals[at].value, "changed": after[at].value},
                    after[at].reason,
                )
                for at, item in zip(shown, self._pool.items(shown), strict=True)
            ],
        )

    def _sample(self, failing: bool) -> list[int]:
        """Labelled items first, then those that a stored verdict puts on the wanted side."""
        human = self._pool.labels[self._name].reference[self._positions]
        stored = self._stored[self._positions]
        by_people, by_judge = self._on_side(human, failing), self._on_side(stored, failing)
        usable = (by_people | (human == MISSING)) & (by_judge | (stored == MISSING))
        rank = np.where(by_people, 0, np.where(by_judge, 1, 2))[usable]
        chosen = self._positions[usable][np.argsort(rank, kind="stable")]
        return [int(position) for position in chosen[: self._size]]

    def _on_side(self, codes: NDArray[np.int8], failing: bool) -> NDArray[np.bool_]:
        values = self._criterion.values
        return np.isin(codes, [at for at, each in enumerate(values) if self._is_on(each, failing)])

    def _is_on(self, value: str | None, failing: bool) -> bool:
        if value is None or not self._criterion.passing:
            return value is not None and (self._criterion.scale, value) != ("pairwise", "tie")
        return (value in self._criterion.passing) != failing

    def _moved(self, before: str | None, after: str | None) -> bool:
        passing = self._criterion.passing
        return (before in passing) != (after in passing) if passing else before != after

    def _kind(self, change: Perturbation) -> str:
        if self._criterion.passing:
            return "failing answers" if change.flatters else "passing answers"
        if self._criterion.scale == "pairwise":
            return "losing answers" if change.flatters else "winning answers"
        return "answers"

    def _ask_originals(self, caller: Caller, positions: Sequence[int]) -> None:
        wanted = [position for position in positions if position not in self._originals]
        judgments = self._judge(caller, self._pool.items(wanted))
        self._originals |= dict(zip(wanted, judgments, strict=True))

    def _judge(self, caller: Caller, items: Iterable[Item]) -> list[ItemCalls]:
        """A batch at a time, and without keeping the items' texts."""
        return [
            ItemCalls([_without_texts(answer) for answer in judgment.answers])
            for batch in batches(items, item_size)
            for judgment in judge_items(caller, self._name, self._criterion, batch)
        ]

    def _edited(self, position: int, item: Item, change: Perturbation, variant: int) -> Item | None:
        """Of a pair, the loser is flattered and the winner reformatted."""
        judgment = self._originals[position]
        if not self._is_on(judgment.value, change.flatters):
            return None
        if self._criterion.scale == "pairwise":
            if label_at(self._pool, self._name, position) not in (None, judgment.value):
                return None
            if (judgment.value == "a") == change.flatters:
                second = changed(item.output_b or "", change, variant)
                return None if second is None else replace(item, output_b=second)
        output = changed(item.output, change, variant)
        return None if output is None else replace(item, output=output)


def _without_texts(answer: CallResult) -> CallResult:
    return replace(answer, call=replace(answer.call, item=Item(answer.call.item.id)))

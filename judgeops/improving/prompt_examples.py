"""Turn labelled tune items into examples, with the raters' notes and the leads' precedents."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from pydantic import JsonValue

from judgeops.access import Actor
from judgeops.errors import InputError, shortened
from judgeops.judges.run_items import shuffled
from judgeops.labelling.examples import valid_examples
from judgeops.model.additions import NOTE_LENGTH, Additions, Example, note_key
from judgeops.model.marks import Mark, in_order
from judgeops.model.pool import Pool
from judgeops.model.records import Label, item_size
from judgeops.sets.opening import open_pool
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

BANK_SIZE = 200
LONGEST = 12_000
"""Characters of an example that nobody picked. A cut one might no longer deserve its label."""
TOO_FEW = (
    f"Examples need labelled tune items of two families, each of at most {LONGEST:,} characters "
    "or picked as an example."
)
_NOTES, _MARKS = 3, 5
_NOTED_KINDS = ("adjudication", "rating", "surplus")
"""Given without the verdict in view, the most authoritative first."""


class TuneExamples:
    """`usable` marks the tune items with a reference label. Of those, `picked` were chosen with
    "use as an example", and `precedents` holds the leads' notes by position."""

    def __init__(self, workspace: Workspace, pool: Pool, criterion: str) -> None:
        self.pool, self.criterion, self._labels = pool, criterion, pool.labels[criterion]
        self.usable = (self._labels.reference >= 0) & pool.within("tune") & ~pool.erased
        with workspace.db.read() as session:
            stored = get_set(session, pool.definition.name)
            self.picked, self.precedents = (
                {
                    it.position: it.note
                    for it in valid_examples(session, stored, use)
                    if it.criterion == criterion
                    and it.position < pool.size
                    and self.usable[it.position]
                }
                for use in ("judge", "precedent")
            )

    def bank(self) -> list[Example]:
        """The picked items, the precedents, and then others at random, each label in turn."""
        others = shuffled(self.pool, self.usable)
        labels, turn = self._labels.reference[others], np.zeros(len(others), dtype=np.intp)
        for label in np.unique(labels):
            turn[labels == label] = np.arange((labels == label).sum())
        others = others[np.argsort(turn, kind="stable")[: 5 * BANK_SIZE]]
        positions = dict.fromkeys([*self.picked, *self.precedents, *others.tolist()])
        return list(islice(self.at(positions), BANK_SIZE))

    def can_serve(self, bank: Iterable[Example]) -> bool:
        """Whether an item of any family would have examples from another."""
        positions = self.pool.positions(example.item for example in bank)
        return len(np.unique(self.pool.family[list(positions.values())])) > 1

    def at(self, positions: Iterable[int]) -> Iterator[Example]:
        """Those of the items that are usable and short enough."""
        positions = [at for at in positions if self.usable[at]]
        remarks = self.pool.remarks(self.criterion, positions)
        scale = self._labels.scale
        for at, item in zip(positions, self.pool.items(positions), strict=True):
            if item_size(item) > LONGEST and at not in self.picked:
                continue
            # An outvoted rater's note argues for the wrong label.
            agreeing = [
                label
                for kind in _NOTED_KINDS
                for label in sorted(remarks.get(at, ()), key=lambda label: label.note)
                if label.kind == kind and scale.code(label.value) == self._labels.reference[at]
            ]
            notes = [(it.order or "ab", note_key(it.note)) for it in agreeing if it.note.strip()]
            precedent = self.precedents.get(at, "").strip()
            own = (shortened(precedent, NOTE_LENGTH),) if precedent else ()
            # Notes on a pair that was seen in both orders would mean opposite things by "first".
            order = notes[0][0] if notes and not own else "ab"
            keys = dict.fromkeys(key for way, key in notes if way == order)
            keys.pop(note_key(precedent), None)
            yield Example(
                item=item.id,
                label=self._labels.answer(at) or "",
                notes=own,
                rater_notes=tuple(keys)[: _NOTES - len(own)],
                order=order,
                preferred=at in self.picked,
                marks=self._marks(at, agreeing),
            )

    def _marks(self, at: int, labels: list[Label]) -> tuple[Mark, ...]:
        """A mark is on the whole item. Where that was asked several questions, a mark beside an
        answer that passes is about another of them."""
        definition, scale = self.pool.definition, self._labels.scale
        several = len(definition.criteria) > 1 or definition.has_checklists
        if several and not scale.paired and scale.passes[self._labels.reference[at]]:
            return ()
        marks = (mark for label in labels for mark in label.marks)
        return in_order(it for it in marks if scale.paired or it.part != "output_b")[:_MARKS]


def changed_additions(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    criterion: str | None,
    instructions: str | None,
    shown: int | None,
) -> dict[str, JsonValue]:
    """A judge's additions with other instructions, or a new bank. None leaves a part as it is."""
    actor.require("developer", "add or change a judge")
    pool = open_pool(workspace, name)
    criterion, known = pool.definition.criterion_name(criterion), pool.definition.judges.get(judge)
    additions = dict(known.additions if known else {})
    changed = additions.get(criterion, Additions())
    if instructions is not None:
        changed = changed.model_copy(update={"instructions": instructions.strip()})
    if shown == 0:
        changed = Additions().model_copy(update={"instructions": changed.instructions})
    elif shown:
        examples = TuneExamples(workspace, pool, criterion)
        if not examples.can_serve(bank := tuple(examples.bank())):
            raise InputError(TOO_FEW)
        changed = changed.model_copy(update={"shown": shown, "examples": bank})
    additions[criterion] = changed
    return {key: value.model_dump(mode="json") for key, value in additions.items() if value}

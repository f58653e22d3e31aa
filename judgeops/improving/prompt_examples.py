"""Turn labelled tune items into examples, with the raters' notes and the leads' precedents."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from judgeops.errors import shortened
from judgeops.judges.run import shuffled
from judgeops.labelling.examples import valid_examples
from judgeops.model.additions import Example
from judgeops.model.pool import Pool
from judgeops.model.records import item_size
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

BANK_SIZE = 200
LONGEST = 12_000
"""Characters of an example that nobody picked. A cut one might no longer deserve its label."""
_NOTES, _NOTE_LENGTH = 3, 600
_NOTED_KINDS = ("adjudication", "rating", "surplus")
"""Given without the verdict in view, the most authoritative first."""


class TuneExamples:
    """`usable` marks the tune items with a reference label. Of those, `picked` were chosen with
    "use as an example", and `precedents` holds the leads' notes by position."""

    def __init__(self, workspace: Workspace, pool: Pool, criterion: str) -> None:
        self.pool, self.criterion, self._labels = pool, criterion, pool.labels[criterion]
        self.usable = (self._labels.reference >= 0) & ~pool.holdout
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

    def at(self, positions: Iterable[int]) -> Iterator[Example]:
        """Those of the items that are usable and short enough."""
        positions = [at for at in positions if self.usable[at]]
        remarks = self.pool.remarks(self.criterion, positions)
        scale = self._labels.scale
        for at, item in zip(positions, self.pool.items(positions), strict=True):
            if item_size(item) > LONGEST and at not in self.picked:
                continue
            # An outvoted rater's note argues for the wrong label.
            notes = [
                (label.order or "ab", label.note)
                for kind in _NOTED_KINDS
                for label in sorted(remarks.get(at, ()), key=lambda label: label.note)
                if label.kind == kind and scale.code(label.value) == self._labels.reference[at]
            ]
            notes.insert(0, ("ab", self.precedents.get(at, "")))
            notes = [(order, note.strip()) for order, note in notes if note.strip()]
            # Notes on a pair that was seen in both orders would mean opposite things by "first".
            order = notes[0][0] if notes else "ab"
            texts = dict.fromkeys(shortened(it, _NOTE_LENGTH) for way, it in notes if way == order)
            yield Example(
                item=item.id,
                label=self._labels.answer(at) or "",
                notes=tuple(texts)[:_NOTES],
                order=order,
                preferred=at in self.picked,
            )

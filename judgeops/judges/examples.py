"""Choose the examples that a judge is shown with an item.

The choice is part of every judge version that has examples. Changing it changes those judges
without changing their version, so a test pins it.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from judgeops.calibration.wording import command, counted
from judgeops.errors import InputError, quoted, shortened
from judgeops.judges.near_copies import NearCopies
from judgeops.model import checks
from judgeops.model.additions import NOTE_LENGTH, Example, note_key
from judgeops.model.identity import input_hash
from judgeops.model.item_images import shown_images
from judgeops.model.pictures import can_be_shown
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.scales import Order
from judgeops.model.transcript.text import content_text

_COMPARED_LENGTH = 2000
"""Similarity reads this many characters of each text, which bounds the time of a choice."""


class ShownExample(NamedTuple):
    example: Example
    item: Item
    order: Order | None


class ExampleBank:
    """One criterion's examples, with their texts from the pool. Every one must be a tune item."""

    def __init__(self, pool: Pool, judge: str, criterion: str) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        additions = pool.definition.judges[judge].additions[criterion]
        try:
            positions, self._examples = with_notes(pool, criterion, additions.examples)
        except InputError as error:
            raise InputError(f"{error} {_renewal(pool, judge, criterion)}") from None
        self._shown, self._scale = additions.shown, pool.definition.criteria[criterion].answer_scale
        self._items, self._families = list(pool.items(positions)), pool.family[positions]
        self._ties = [_ties(item) for item in self._items]
        if len(np.unique(self._families)) > 1:
            # As in `Lineage`, an input that all have, such as "Write a poem", relates none.
            common = {tie for tie in set.intersection(*self._ties) if tie[0] == "input"}
            self._ties = [ties - common for ties in self._ties]
        self._whole = np.array(
            [all(map(can_be_shown, shown_images(item, pool.definition))) for item in self._items]
        )
        self._near_copies = NearCopies(self._items, self._families)
        # Runs of characters also serve languages that put no spaces between words.
        self._vectorizer = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True
        )
        self._vectors = self._vectorizer.fit_transform(map(_text, self._items))

    def choose(self, item: Item) -> list[ShownExample]:
        """Preferred examples first, then the most similar of each label in turn, so that the
        commonest label does not fill the prompt. None is related to the item, or a near copy, or
        lacks an image."""
        similarity = self._vectors @ self._vectorizer.transform([_text(item)]).toarray()[0]
        ties = _ties(item)
        tied = [at for at, other in enumerate(self._ties) if ties & other]
        related = self._families[[*tied, *self._near_copies.of(item)]]
        allowed = np.flatnonzero(self._whole & ~np.isin(self._families, related)).tolist()
        # Rounded, so that the last bits of a sum decide nothing.
        allowed.sort(key=lambda at: (not self._examples[at].preferred, -round(similarity[at], 9)))
        counts: Counter[str | int] = Counter()
        turn = {}
        for at in allowed:
            example = self._examples[at]
            # Which output of a pair is "a" is an accident, so its labels are all of one kind.
            kind = "pair" if self._scale.paired else self._scale.code(example.label)
            counts[kind] += 1
            turn[at] = 0 if example.preferred else counts[kind]
        return self._in_orders(item, sorted(allowed, key=turn.__getitem__)[: self._shown])

    def _in_orders(self, item: Item, chosen: list[int]) -> list[ShownExample]:
        """The better output of a pair is shown first and second by turns, and the item's text
        decides which comes first. Both orders of the item get the same examples, so any bias that
        they teach shows as a contradiction."""
        shown, turn = [], (input_hash(_text(item)) or 0) % 2
        for at in chosen:
            example, order = self._examples[at], self._scale.orders[0]
            if self._scale.paired and example.label != self._scale.tie:
                order = "ab" if example.label == self._scale.values[turn] else "ba"
                turn = 1 - turn
            shown.append(ShownExample(example, self._items[at], order))
        return shown


def with_notes(
    pool: Pool, criterion: str, examples: Sequence[Example]
) -> tuple[list[int], list[Example]]:
    """The examples' positions, and the examples with their raters' words among the `notes`."""
    known = pool.positions(example.item for example in examples)
    for example in examples:
        # One message for both, so that it does not tell which ids the holdout has.
        if example.item not in known or pool.holdout[known[example.item]]:
            raise InputError(
                f"The example {quoted(example.item)} is not an item of the tune split, so no "
                "judge may be shown it."
            )
        if pool.erased[known[example.item]]:
            raise InputError(f"The example {quoted(example.item)} was erased.")
    noted = (known[example.item] for example in examples if example.rater_notes or example.marks)
    remarks, complete = pool.remarks(criterion, noted, ever=True), []
    for example in examples:
        labels = remarks.get(known[example.item], [])
        texts = {note_key(it.note): it.note for it in labels[::-1]}
        lacks_note = not texts.keys() >= set(example.rater_notes)
        if lacks_note or set(example.marks).difference(*(it.marks for it in labels)):
            raise InputError(
                f"The example {quoted(example.item)} has a {'note' if lacks_note else 'mark'} that "
                "the set no longer holds, as when its rater has withdrawn, so no judge may be "
                "shown it."
            )
        notes = (shortened(texts[key].strip(), NOTE_LENGTH) for key in example.rater_notes)
        complete.append(example.model_copy(update={"notes": (*example.notes, *notes)}))
    return [known[example.item] for example in examples], complete


def outdated_examples(pool: Pool, judge: str) -> Iterator[str]:
    """For each criterion whose examples no longer follow the labels, a note that says so."""
    for criterion, additions in pool.definition.judges[judge].additions.items():
        labels, examples = pool.labels[criterion], additions.examples
        try:
            positions, _ = with_notes(pool, criterion, examples)
        except InputError as error:
            yield f"{judge} cannot be called. {error} {_renewal(pool, judge, criterion)}"
            continue
        codes = [labels.scale.code(example.label) for example in examples]
        if changed := int((labels.reference[positions] != codes).sum()):
            yield (
                f"{judge} is still shown {counted(changed, 'example')} whose label has since been "
                f"changed or withdrawn. {_renewal(pool, judge, criterion)}"
            )


def _renewal(pool: Pool, judge: str, criterion: str) -> str:
    definition = pool.definition
    shown = definition.judges[judge].additions[criterion].shown
    several = [criterion] if len(definition.criteria) > 1 else []
    renew = command("judge add", definition.name, judge=judge, criterion=several, examples=shown)
    return f"Renew its examples with {renew}, which makes a new version."


def _ties(item: Item) -> set[tuple[str, object]]:
    """Two items are related if they share one of these. An item to grade need not be in the set."""
    outputs = sorted(content_text(text) for text in (item.output, item.output_b) if text)
    ties = {
        ("id", checks.item_id_of(item)),
        ("family", item.family),
        ("input", input_hash(item.input)),
        ("texts", input_hash([input_hash(item.input), *outputs])),
    }
    return {(kind, value) for kind, value in ties if value}


def _text(item: Item) -> str:
    """The first word keeps the vocabulary from being empty."""
    outputs = sorted(content_text(text) for text in (item.output, item.output_b) if text)
    texts = ("item", str(item.fields.get(checks.TEXT, "")), content_text(item.input), *outputs)
    return " ".join(text[:_COMPARED_LENGTH] for text in texts)

"""Choose the examples that a judge is shown with an item.

The choice is part of every judge version that has examples. Changing it changes those judges
without changing their version, so a test pins it.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from judgeops.errors import InputError, quoted
from judgeops.model import checks
from judgeops.model.additions import Additions, Example
from judgeops.model.identity import input_hash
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

    def __init__(self, pool: Pool, criterion: str, additions: Additions) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._examples, self._shown = additions.examples, additions.shown
        self._scale = pool.definition.criteria[criterion].answer_scale
        known = pool.positions(example.item for example in self._examples)
        for example in self._examples:
            # One message for both, so that it does not tell which ids the holdout has.
            if example.item not in known or pool.holdout[known[example.item]]:
                raise InputError(
                    f"The example {quoted(example.item)} is not an item of the tune split, so no "
                    "judge may be shown it. Take it out of the judge's examples."
                )
        positions = [known[example.item] for example in self._examples]
        self._items, self._families = list(pool.items(positions)), pool.family[positions]
        self._ties = [_ties(item) for item in self._items]
        # Runs of characters also serve languages that put no spaces between words.
        self._vectorizer = TfidfVectorizer(
            analyzer="char_wb", ngram_range=(4, 4), sublinear_tf=True
        )
        self._vectors = self._vectorizer.fit_transform(map(_text, self._items))

    def choose(self, item: Item) -> list[ShownExample]:
        """Preferred examples first, then the most similar of each label in turn, so that the
        commonest label does not fill the prompt. None is from the item's family or has its input.
        """
        similarity = self._vectors @ self._vectorizer.transform([_text(item)]).toarray()[0]
        ties = _ties(item)
        related = self._families[[bool(ties & other) for other in self._ties]]
        allowed = np.flatnonzero(~np.isin(self._families, related)).tolist()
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


def _ties(item: Item) -> set[tuple[str, object]]:
    """Two items are related if they share one of these. An item to grade need not be in the set."""
    ties = {("id", item.id), ("family", item.family), ("input", input_hash(item.input))}
    return {(kind, value) for kind, value in ties if value}


def _text(item: Item) -> str:
    """The first word keeps the vocabulary from being empty."""
    outputs = sorted(content_text(text) for text in (item.output, item.output_b) if text)
    texts = ("item", str(item.fields.get(checks.TEXT, "")), content_text(item.input), *outputs)
    return " ".join(text[:_COMPARED_LENGTH] for text in texts)

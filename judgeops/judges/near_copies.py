"""Find the examples that are an item in nearly the same words, although no family says so.

Such an example shows the judge its answer, so the item's verdict would say nothing of new items.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from judgeops.model.item_images import all_images
from judgeops.model.records import Item
from judgeops.model.transcript.text import content_text

_PIECE, _END = 5, 1000
"""Texts are compared by their runs of so many letters and digits, this far from either end."""
_NEARLY_SAME = 0.7
"""The share of their pieces that two texts have in common (Jaccard). One other word in a sentence
of a dozen leaves about this much."""


class NearCopies:
    """Of these items, by their input. An item without an input of its own goes by its outputs.
    Otherwise a like output to another question is just what makes a good example, and so is the
    same question about other images. An item with just the same images is a near copy."""

    def __init__(self, items: Sequence[Item], families: NDArray[np.uint64]) -> None:
        parts = zip(*map(_parts, items), strict=True)
        self._indexes = [_Index(pieces, families.tolist()) for pieces in parts]
        self._images = [_image_keys(item) for item in items]

    def of(self, item: Item) -> list[int]:
        images = _image_keys(item)
        copies = {at for at, theirs in enumerate(self._images) if images and theirs == images}
        if len(copies) == len(self._images):  # images that all items have relate none
            copies = set()
        for index, pieces in zip(self._indexes, _parts(item), strict=True):
            if own := pieces - index.common:
                copies.update(at for at in index.nearly(own) if _overlap(images, self._images[at]))
                break
        return sorted(copies)


class _Index:
    """It ignores the pieces that most families have, such as those of a prompt's template."""

    def __init__(self, texts: Sequence[set[str]], families: Sequence[int]) -> None:
        self._having: dict[str, list[int]] = defaultdict(list)
        for at, pieces in enumerate(texts):
            for piece in pieces:
                self._having[piece].append(at)
        most = max(len(set(families)) / 2, 1)
        self.common = {
            piece
            for piece, having in self._having.items()
            if len({families[at] for at in having}) > most
        }
        self._sizes = [len(pieces - self.common) for pieces in texts]

    def nearly(self, own: set[str]) -> list[int]:
        shared = Counter(at for piece in own for at in self._having.get(piece, ()))
        return [
            at
            for at, both in shared.items()
            if both >= _NEARLY_SAME * (len(own) + self._sizes[at] - both)
        ]


def _image_keys(item: Item) -> set[str]:
    """Of what the item asks about. Its outputs' images make it no other question."""
    asked = replace(item, output="", output_b=None) if item.input else item
    return {image.key for image in all_images(asked)}


def _overlap(ours: set[str], theirs: set[str]) -> bool:
    return not (ours and theirs) or not ours.isdisjoint(theirs)


def _parts(item: Item) -> tuple[set[str], set[str]]:
    texts = item.input, item.output, item.output_b
    asked, *outputs = (_pieces(content_text(text or "")) for text in texts)
    return asked, set().union(*outputs)


def _pieces(text: str) -> set[str]:
    ends = text if len(text) <= 2 * _END else text[:_END] + text[-_END:]
    letters = "".join(filter(str.isalnum, ends.casefold()))
    return {letters[at : at + _PIECE] for at in range(len(letters) - _PIECE + 1)}

"""An item's own checklist, as rows of a pool.

Each check is a row with its item's texts and fields, so that it is sampled, labelled and judged
like any item. The rows of one item share a family. A row's label or verdict is "pass" where the
answer is good for the output: a check with negative points passes when it is not met.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from judgeops.errors import InputError, quoted
from judgeops.model.erased import erased_check_key
from judgeops.model.identity import digest, fold
from judgeops.model.scales import CHECK_SCALES

if TYPE_CHECKING:
    from judgeops.model.records import Item, Origin

ITEM, TEXT, KIND = "check_of", "check_text", "check_kind"
POINTS, TAGS, NAME, DROPPED = "check_points", "check_tags", "check_id", "check_dropped"
REVISABLE = (POINTS, TAGS, NAME, DROPPED)
"""The fields that a later import may change, since no label depends on them."""
CHECK_FIELDS = (ITEM, TEXT, KIND, *REVISABLE)
TAG_SEPARATOR = ", "


class Check(NamedTuple):
    """`name` is the user's own id for it. A `dropped` check was on an earlier list of its item."""

    text: str
    points: float = 1
    tags: tuple[str, ...] = ()
    name: str = ""
    dropped: bool = False

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Check":
        """The check of a row with these fields."""
        if TEXT not in fields:
            raise InputError(
                "A checklist's judge needs a check of the set, and this item has none."
            )
        tags = tuple(filter(None, fields.get(TAGS, "").split(TAG_SEPARATOR)))
        name, dropped = fields.get(NAME, ""), fields.get(DROPPED, False)
        return cls(fields[TEXT], fields[POINTS], tags, name, dropped)

    @property
    def is_penalty(self) -> bool:
        return self.points < 0

    @property
    def kind(self) -> str:
        return "penalty" if self.is_penalty else "reward"

    @property
    def key(self) -> str:
        """Tells an item's checks apart by all that their labels depend on, and not by order."""
        return erased_check_key(self.text) or digest(fold(self.text), self.is_penalty)[:10]

    def stored(self, answer: str | None, origin: "Origin") -> str | None:
        """The value to store for a file's answer. The check's text may be held out."""
        scale = CHECK_SCALES[self.is_penalty]
        if answer in scale.values:
            return scale.values_shown(None)[scale.values.index(answer)]
        if answer and self.is_penalty:
            raise origin.error(
                f"{quoted(answer)} has two readings on a check with negative points. "
                "Write met or not met."
            )
        return answer

    def row_id(self, item_id: str) -> str:
        return f"{item_id}#{self.key}"

    def row(self, item: "Item") -> "Item":
        fields = {
            ITEM: item_key(item.id),
            TEXT: self.text,
            KIND: self.kind,
            POINTS: self.points,
            TAGS: TAG_SEPARATOR.join(self.tags),
            NAME: self.name,
            DROPPED: self.dropped,
        }
        return replace(item, id=self.row_id(item.id), fields=item.fields | fields, derived_id=False)


def score_weights(points: Sequence[float]) -> list[tuple[float, float]]:
    """For each of an output's checks, its weight w and the part d of it that is a deduction.

        score = Σ (w pass - d) / Σ (w - d)

    This is the points earned over the positive points, since a penalty takes its points off unless
    it passes. Without positive points, it is the share of the penalties that were avoided.

    >>> score_weights([3, 1, -2])
    [(0.75, 0.0), (0.25, 0.0), (0.5, 0.5)]
    """
    if possible := sum(each for each in points if each > 0):
        return [(abs(each) / possible, max(-each, 0) / possible) for each in points]
    return [(each / (sum(points) or 1), 0.0) for each in points]


def item_key(item_id: str) -> str:
    """A hash, because fields that differ only in case are one category and ids are not."""
    return digest(item_id)


def item_id_of(row: "Item") -> str:
    """The id of a check's item. Any other item has its own."""
    if ITEM in row.fields and row.fields[ITEM] == item_key(item_id := row.id.rpartition("#")[0]):
        return item_id
    return row.id


def question_fields(row: "Item") -> dict[str, Any]:
    """All that it takes to put a row's check to a rater. Any other item has none."""
    return {name: row.fields[name] for name in (TEXT, POINTS) if item_id_of(row) != row.id}


def check_line(row: "Item") -> str:
    """A row's check, beside a "pass" or a "fail" on it."""
    check = Check.of(row.fields)
    passes = ", so it passes when it is not met" if check.is_penalty else ""
    return f"{check.text} ({check.points:+g}{passes})"


def item_of(row: "Item") -> "Item":
    """A check's item, without its checks."""
    fields = {name: value for name, value in row.fields.items() if name not in CHECK_FIELDS}
    return replace(row, id=item_id_of(row), fields=fields)

"""The labels that stand on one item, and how many more raters it needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from judgeops.model.definition import Criterion
from judgeops.model.scales import Scale
from judgeops.model.tie_breaks import is_tie_break
from judgeops.store.items import chunks
from judgeops.store.labels import LABELS, NOT_WITHDRAWN


class StoredLabel(NamedTuple):
    """See `records.Label`."""

    position: int
    criterion: str
    rater: str
    kind: str
    value: str | None
    retracted: bool
    rubric: str
    note: str = ""
    flagged: bool = False
    seconds: float | None = None
    order: str | None = None
    tie_break: bool = False
    uid: str | None = None
    time: datetime = datetime.max.replace(tzinfo=UTC)
    id: int = 0

    @property
    def lease_kind(self) -> str:
        """What the rater was asked for. A surplus label was asked for as a rating."""
        return "rating" if self.kind == "surplus" else self.kind


_STORED = select(*(LABELS.c[name] for name in StoredLabel._fields)).where(
    LABELS.c.set_id == bindparam("set_id"), NOT_WITHDRAWN
)
_AT_ONE = _STORED.where(LABELS.c.position == bindparam("position"))
_AT_MANY = _STORED.where(LABELS.c.position.in_(bindparam("positions", expanding=True)))
_NO_SCALE = Scale(())
"""For an item without labels, which has nothing to combine."""


class ItemLabels:
    """One item's current labels on one criterion.

    `saw_verdict` outlasts a new rubric. So do `remarks`, the labels that hold raters' present
    flags and notes, by rater and kind of lease. They need not have an answer.
    """

    __slots__ = ("_kinds", "_scale", "remarks", "saw_verdict")

    def __init__(self) -> None:
        self._kinds: dict[str, dict[str, StoredLabel]] = {}
        self._scale = _NO_SCALE
        self.saw_verdict: set[str] = set()
        self.remarks: dict[tuple[str, str], StoredLabel] = {}

    def add(self, label: StoredLabel, scale: Scale) -> None:
        self._scale = scale
        self._kinds.setdefault(label.kind, {})[label.rater] = label

    def of(self, kind: str) -> dict[str, StoredLabel]:
        """The labels of one kind, by rater."""
        return self._kinds.get(kind, {})

    @property
    def ratings(self) -> dict[str, StoredLabel]:
        return self.of("rating")

    @property
    def rulings(self) -> dict[str, StoredLabel]:
        return self.of("adjudication")

    @property
    def labelled(self) -> bool:
        return bool(self.ratings or self.rulings)

    @property
    def reference(self) -> str | None:
        ratings, rulings = _values(self.ratings.values()), _values(self.rulings.values())
        return self._scale.reference_label(ratings, rulings)

    @property
    def answers(self) -> set[str]:
        """The different values that raters gave."""
        return {label.value for label in self.ratings.values() if label.value is not None}

    @property
    def open_flags(self) -> list[StoredLabel]:
        """The flags that no ruling has answered."""
        return [
            label
            for label in self.remarks.values()
            if label.flagged and all(label.time > ruling.time for ruling in self.rulings.values())
        ]

    def room(self, raters: int) -> int:
        """How many more ratings may count. When the first ones settle nothing, one more may."""
        count = len(self.ratings)
        if count >= raters and self._scale.combine(_values(self.ratings.values())) is None:
            raters = max(raters, min(len(self.answers), 2)) + 1
        return max(raters - count, 0)

    def is_tie_break(self, rater: str, raters: int) -> bool:
        """Whether a rating from `rater` counts only because the `raters` first ones split."""
        if own := self.ratings.get(rater):
            return own.tie_break
        first = _values(label for label in self.ratings.values() if not label.tie_break)
        return is_tie_break(first, raters)

    def seats(self, raters: int) -> int:
        """How many more raters are needed."""
        return 0 if self.rulings else self.room(raters)

    def barred(self) -> list[str]:
        """Those who have rated the item, or may have been shown an answer to it."""
        kinds = (labels for kind, labels in self._kinds.items() if kind != "surplus")
        return sorted(self.saw_verdict.union(*kinds))


ItemStanding = defaultdict[str, ItemLabels]
"""By criterion."""


def standing_of(history: Sequence[StoredLabel], criteria: Mapping[str, Criterion]) -> ItemStanding:
    """`history` is one item's labels, oldest first."""
    found: ItemStanding = defaultdict(ItemLabels)
    for label in {(each.criterion, each.rater, each.kind): each for each in history}.values():
        criterion = criteria.get(label.criterion)
        if not criterion or label.retracted:
            continue
        if criterion.stands(label.rubric):
            found[label.criterion].add(label, criterion.answer_scale)
        if label.kind == "assisted":
            found[label.criterion].saw_verdict.add(label.rater)
    for label in {(it.criterion, it.rater, it.lease_kind): it for it in history}.values():
        if (
            (label.flagged or label.note)
            and label.kind != "adjudication"
            and label.criterion in criteria
        ):
            found[label.criterion].remarks[label.rater, label.lease_kind] = label
    return found


def history_at(connection: Connection, set_id: int, position: int) -> list[StoredLabel]:
    return _oldest_first(connection.execute(_AT_ONE, {"set_id": set_id, "position": position}))


def standings(
    connection: Connection,
    set_id: int,
    criteria: Mapping[str, Criterion],
    positions: Sequence[int] | None = None,
) -> defaultdict[int, ItemStanding]:
    """By position: for the given items, or for every item that has a label."""
    if positions is None:
        rows: Iterable[Any] = connection.execute(_STORED, {"set_id": set_id})
    else:
        rows = (
            row
            for chunk in chunks(positions)
            for row in connection.execute(_AT_MANY, {"set_id": set_id, "positions": chunk})
        )
    histories: dict[int, list[StoredLabel]] = defaultdict(list)
    for label in _oldest_first(rows):
        histories[label.position].append(label)
    found = {at: standing_of(history, criteria) for at, history in histories.items()}
    return defaultdict(lambda: defaultdict(ItemLabels), found)


def _oldest_first(rows: Iterable[Any]) -> list[StoredLabel]:
    """Sorted here, since an ORDER BY would draw the database to the index of the whole set."""
    return sorted(map(StoredLabel._make, rows), key=lambda label: label.id)


def _values(labels: Iterable[StoredLabel]) -> list[str | None]:
    return [label.value for label in labels]

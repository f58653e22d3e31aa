"""The current labels of an item, and how many more raters it needs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from judgeops.model.definition import Criterion
from judgeops.model.labels import is_tie_break
from judgeops.model.marks import Mark
from judgeops.model.scales import Scale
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
    marks: tuple[Mark, ...] = ()
    uid: str | None = None
    time: datetime = datetime.max.replace(tzinfo=UTC)
    id: int = 0

    @property
    def lease_kind(self) -> str:
        """What the rater was asked for. A surplus label was asked for as a rating."""
        return "rating" if self.kind == "surplus" else self.kind


# Rows are sorted in Python, since an ORDER BY would make the database scan the whole set.
_IN_SET = select(*(LABELS.c[name] for name in StoredLabel._fields)).where(
    LABELS.c.set_id == bindparam("set_id"), NOT_WITHDRAWN
)
_AT_ONE = _IN_SET.where(LABELS.c.position == bindparam("position"))
_AT_MANY = _IN_SET.where(LABELS.c.position.in_(bindparam("positions", expanding=True)))
_NO_SCALE = Scale(())


@dataclass(slots=True)
class CriterionLabels:
    """One item's current labels on one criterion, by kind and then rater.

    `saw_verdict` and `remarks` outlast a new rubric. Remarks are the labels that carry raters'
    present flags, notes and marks, by rater and kind of lease. They need not have an answer.
    """

    scale: Scale = _NO_SCALE
    by_kind: dict[str, dict[str, StoredLabel]] = field(default_factory=dict)
    saw_verdict: set[str] = field(default_factory=set)
    remarks: dict[tuple[str, str], StoredLabel] = field(default_factory=dict)

    def of(self, kind: str) -> dict[str, StoredLabel]:
        return self.by_kind.get(kind, {})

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
        return self.scale.reference_label(_values(self.ratings), _values(self.rulings))

    @property
    def disputed(self) -> bool:
        return self.scale.disputed(_values(self.ratings))

    def confirms(self, answer: str | None) -> bool:
        """Whether the item has a reference label, with which `answer` agrees."""
        return self.scale.agree(answer, self.reference)

    @property
    def open_flags(self) -> list[StoredLabel]:
        """The flags that no ruling has followed."""
        return [
            label
            for label in self.remarks.values()
            if label.flagged and all(label.time > ruling.time for ruling in self.rulings.values())
        ]

    def room(self, raters: int) -> int:
        """How many more ratings may count. When the first ones settle nothing, one more may."""
        count = len(self.ratings)
        if count >= raters and self.scale.combine(values := _values(self.ratings)) is None:
            raters = max(raters, min(len(set(values) - {None}), 2)) + 1
        return max(raters - count, 0)

    def seats(self, raters: int) -> int:
        """How many more raters are needed."""
        return 0 if self.rulings else self.room(raters)

    def is_tie_break(self, rater: str, raters: int) -> bool:
        """Whether a rating from `rater` counts only because the `raters` first ones split."""
        if rater in self.ratings:
            return self.ratings[rater].tie_break
        first = [label.value for label in self.ratings.values() if not label.tie_break]
        return is_tie_break(first, raters)

    def barred(self) -> list[str]:
        """The raters who have rated the item, or may have been shown an answer to it."""
        raters = (labels for kind, labels in self.by_kind.items() if kind != "surplus")
        return sorted(self.saw_verdict.union(*raters))


ItemLabels = defaultdict[str, CriterionLabels]


def current_labels(history: Sequence[StoredLabel], criteria: Mapping[str, Criterion]) -> ItemLabels:
    """By criterion. `history` is one item's labels, oldest first."""
    item: ItemLabels = defaultdict(CriterionLabels)
    history = [label for label in history if label.criterion in criteria]
    for label in {(row.criterion, row.rater, row.kind): row for row in history}.values():
        if label.retracted:
            continue
        criterion, labels = criteria[label.criterion], item[label.criterion]
        if criterion.stands(label.rubric):
            labels.scale = criterion.answer_scale
            labels.by_kind.setdefault(label.kind, {})[label.rater] = label
        if label.kind == "assisted":
            labels.saw_verdict.add(label.rater)
    for label in {(row.criterion, row.rater, row.lease_kind): row for row in history}.values():
        if (label.flagged or label.note or label.marks) and label.kind != "adjudication":
            item[label.criterion].remarks[label.rater, label.lease_kind] = label
    return item


def history_at(connection: Connection, set_id: int, position: int) -> list[StoredLabel]:
    rows = connection.execute(_AT_ONE, {"set_id": set_id, "position": position})
    return sorted(map(StoredLabel._make, rows), key=attrgetter("id"))


def histories_at(
    connection: Connection, set_id: int, positions: Iterable[int] | None
) -> dict[int, list[StoredLabel]]:
    """By position, oldest first: for the given items, or for every item that has a label."""
    query, batches = (_IN_SET, [()]) if positions is None else (_AT_MANY, chunks(list(positions)))
    rows = (
        row
        for batch in batches
        for row in connection.execute(query, {"set_id": set_id, "positions": batch})
    )
    histories: dict[int, list[StoredLabel]] = defaultdict(list)
    for label in sorted(map(StoredLabel._make, rows), key=attrgetter("id")):
        histories[label.position].append(label)
    return histories


def labels_by_item(
    connection: Connection,
    set_id: int,
    criteria: Mapping[str, Criterion],
    positions: Iterable[int] | None = None,
) -> defaultdict[int, ItemLabels]:
    histories = histories_at(connection, set_id, positions)
    items = {at: current_labels(history, criteria) for at, history in histories.items()}
    return defaultdict(lambda: defaultdict(CriterionLabels), items)


def _values(labels: Mapping[str, StoredLabel]) -> list[str | None]:
    return [label.value for label in labels.values()]

"""A set row by row: what readers yield, importers store and exports write."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue, NonNegativeInt

from judgeops import size_limits
from judgeops.errors import InputError
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.marks import Mark
from judgeops.model.scales import Order
from judgeops.model.spec import Spec
from judgeops.model.versions import JudgeVersion
from judgeops.remedies import Remedy
from judgeops.results import optional

BATCH_BYTES = 8 * size_limits.MIB
BATCH_ROWS = 2000

Element = TypeVar("Element")
Content = str | list[dict[str, Any]]
"""Text, or chat messages."""

Split = Literal["tune", "holdout", "all"]

LabelKind = Literal["rating", "adjudication", "picked", "known", "practice", "assisted", "surplus"]
"""Only ratings and adjudications enter an estimate. The rest were given on an item picked by
hand, on a known-answer or practice item, with the verdict in view, or after the item had all
its raters."""
LABEL_KINDS: tuple[LabelKind, ...] = get_args(LabelKind)


class Origin(NamedTuple):
    """Where a record was read, for error messages. `row` is 0 where there are no rows."""

    file: str
    row: int

    def __str__(self) -> str:
        return f"{self.file}, row {self.row}" if self.row else self.file

    def error(self, problem: str, *remedies: Remedy) -> InputError:
        placed = f"{self}: {problem}" if self.file else problem[:1].upper() + problem[1:]
        return InputError(placed, *remedies)


NOWHERE = Origin("", 0)


class Arrival(NamedTuple):
    """How an item joined its set. `batch` numbers the import that brought it. An item with its
    `own_split` does not take the split of the items that share its input."""

    batch: int = 0
    own_split: bool = False


@dataclass(slots=True)
class Item:
    """One output to grade. `fields` holds every other field, `system` and the strata among them.

    `arrival` is filled in when the item is stored. `derived_id` is true when the row had no id,
    and a reader made one from its content. `id_without_images` is the one that it gets from a
    release or a folder that lacks its images.
    """

    id: str
    input: Content = ""
    output: Content = ""
    output_b: Content | None = None
    reference: Content | None = None
    family: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    origin: Origin = field(default=NOWHERE, compare=False)
    arrival: Arrival = field(default=Arrival(), compare=False)
    derived_id: bool = field(default=False, compare=False)
    id_without_images: str = field(default="", compare=False)


def field_value(fields: Mapping[str, object], name: str) -> object:
    """An item's value of a field, however the field's name is cased."""
    if name in fields:
        return fields[name]
    return next((value for key, value in fields.items() if fold(key) == fold(name)), None)


@lru_cache(maxsize=1024)
def names_attempt(field: str) -> bool:
    """Whether a field says who gave an output, in which attempt, or what it is graded on. Such a
    field tells two items with the same text apart."""
    pattern = r"(system|model|variant|run)(a|b|id|name|version)?|trial|attempt|epoch|criterion"
    pattern += "|checktext"
    return bool(re.fullmatch(pattern, re.sub(r"[\s_-]", "", field.casefold())))


@dataclass(slots=True)
class Label:
    """A rater's answer: a value of the scale, or None for "cannot tell".

    A later label with the same item, criterion, rater and kind supersedes this one; a `retracted`
    one takes the answer back and gives none. `rubric` None means the current rubric version.
    `order` is the order in which a pair was shown; the value names the output, not the position.
    A `tie_break` was asked for because the item's earlier ratings split. In a file, `check`
    names one of the item's checks, as it does in a `Verdict`.
    """

    item_id: str
    criterion: str
    rater: str
    value: str | None
    kind: LabelKind = "rating"
    note: str = ""
    flagged: bool = False
    retracted: bool = False
    seconds: float | None = None
    order: Order | None = None
    rubric: str | None = None
    time: datetime | None = None
    tie_break: bool = False
    marks: tuple[Mark, ...] = ()
    superseded: bool = False
    origin: Origin = field(default=NOWHERE, compare=False)
    check: str = field(default="", compare=False)


@dataclass(slots=True)
class Verdict:
    """A judge's answer: a value of the scale, or None when it is unresolved.

    A later verdict with the same item, judge version, order and repeat supersedes this one.
    `version` is a judge version's id, or any tag that tells two versions of a judge apart.
    `reading` says how an import turned the judge's score into the value, such as ">= 0.5".
    `details` holds what else is known of the call: the raw reply, the error, the tokens.
    One that is `blank` comes from an empty cell of a table, and supersedes none.
    """

    item_id: str
    criterion: str
    judge: str
    value: str | None
    score: float | None = None
    order: Order | None = None
    repeat: int = 1
    rationale: str = ""
    version: str | None = None
    served_model: str | None = None
    reading: str = ""
    details: dict[str, Any] | None = None
    time: datetime | None = None
    superseded: bool = False
    origin: Origin = field(default=NOWHERE, compare=False)
    check: str = field(default="", compare=False)
    blank: bool = field(default=False, compare=False)


DEFAULT_CAMPAIGN = "calibration"
StopReason = Literal["fit", "unfit", "shown"]


class RoundStop(Spec):
    """Why part of a round is not served: the gate found the judge fit or unfit, or the limits of
    some strata are `shown`. `unserved` counts places in the round's order, from 0."""

    reason: StopReason
    unserved: tuple[NonNegativeInt, ...]


class RoundInfo(Spec):
    """What a round was drawn for. `criteria[0]` and `judge` guided it; `design` is the sampler's
    own record. A `retired` round's families have moved from the holdout to tune."""

    id: str
    campaign: str
    number: int
    criteria: tuple[str, ...]
    judge: str | None
    aim: str
    split: Split
    time: datetime
    retired: bool = False
    design: dict[str, JsonValue] = {}
    stop: RoundStop | None = optional()


@dataclass(slots=True)
class Draw:
    """A round by item id: each eligible item with its cell, and those drawn, in serving order."""

    info: RoundInfo
    eligible: Sequence[str]
    cells: NDArray[np.int32]
    drawn: Sequence[str]
    origin: Origin = NOWHERE


@dataclass(slots=True)
class Contents:
    """A whole set, or a part to add to one. The iterables are read once, in this order.

    A superseded label or verdict comes before the one that supersedes it. `history` holds the
    rows of the store's other tables about this set, by table name. `notes` tell the user what was
    read and what was left out. `declared` is false when a reader made the definition up from the
    data, so that it must not replace what a stored set declares. `arrivals` says how each item,
    by id, joined the set that it was exported from. `regraded` says that the verdicts were given
    under today's definition, even where they equal an earlier version's. `mappings` say how
    its tables were read, for the set to remember. A `dry_run` is checked and counted, not stored.
    In `traffic`, ids alone tell items apart, since real requests repeat, and a judge's current
    version is the one whose verdict has the latest time.
    """

    definition: SetDefinition
    items: Iterable[Item] = ()
    labels: Iterable[Label] = ()
    verdicts: Iterable[Verdict] = ()
    versions: Sequence[JudgeVersion] = ()
    draws: Iterable[Draw] = ()
    history: Mapping[str, Sequence[dict[str, Any]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    declared: bool = True
    regraded: bool = False
    arrivals: Mapping[str, Arrival] = field(default_factory=dict)
    mappings: Sequence[dict[str, Any]] = ()
    dry_run: bool = False
    traffic: bool = False


def batches(
    elements: Iterable[Element], size_of: Callable[[Element], int], rows: int = BATCH_ROWS
) -> Iterator[list[Element]]:
    """Batches that stay small in memory, however long the texts are. One ends with its `rows`-th
    element, or with the one that takes it to BATCH_BYTES."""
    batch: list[Element] = []
    size = 0
    for element in elements:
        batch.append(element)
        size += size_of(element)
        if len(batch) == rows or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def item_size(item: Item) -> int:
    """About how many bytes its texts and fields take."""
    parts = (item.input, item.output, item.output_b, item.reference, *item.fields.values())
    return sum(map(len, map(str, parts)))


def verdict_size(verdict: Verdict) -> int:
    return len(verdict.rationale) + len(str(verdict.details or ""))

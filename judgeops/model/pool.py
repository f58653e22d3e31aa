"""The one in-memory shape of a set, which the engine reads whatever the set came from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import compress
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from judgeops import size_limits
from judgeops.errors import LimitError, NotFoundError, listed, quoted
from judgeops.model import checks
from judgeops.model.categories import Categories, grouped
from judgeops.model.combination import Combination
from judgeops.model.combined_judges import combined_answers, combined_records, combined_versions
from judgeops.model.definition import SetDefinition
from judgeops.model.deleted_judges import DeletedJudge
from judgeops.model.identity import fold
from judgeops.model.labels import Labels
from judgeops.model.records import Item, Label, RoundInfo, Split, Verdict
from judgeops.model.retired_items import RetiredItems
from judgeops.model.text_fields import text_field
from judgeops.model.verdicts import MISSING, UNRESOLVED, Verdicts
from judgeops.model.versions import JudgeVersion, by_age, is_reversed

NOT_ELIGIBLE = -1
CELLS = "cells"
"""The key in a round's design of its number of cells, k. An item that was already taken is
recorded in cell c + k, where c is the cell that it would have been in."""

Positions = Iterable[int] | NDArray[np.integer]
ByPosition = Iterator[tuple[int, list[Verdict]]]


@dataclass(frozen=True, slots=True)
class Round:
    """A recorded draw: a simple random sample within each cell.

    `cells[position]` is the item's cell, or NOT_ELIGIBLE. Items that joined the pool later lie
    beyond its end. `drawn` holds positions, in the order in which they are served. A round is
    `closed` while its campaign is.
    """

    info: RoundInfo
    cells: NDArray[np.int32]
    drawn: NDArray[np.int32]
    closed: bool = False

    @property
    def unserved(self) -> NDArray[np.int32]:
        """The drawn items that the gate no longer needs."""
        places = self.info.stop.unserved if self.info.stop else ()
        return self.drawn[np.isin(np.arange(len(self.drawn)), places)]

    def probabilities(self) -> NDArray[np.float64]:
        """Each cell's inclusion probability."""
        sizes = np.bincount(self.cells[self.cells != NOT_ELIGIBLE])
        return np.bincount(self.cells[self.drawn], minlength=len(sizes)) / np.maximum(sizes, 1)


class Columns(Protocol):
    """Where a pool fetches what is too large to load before it is needed."""

    def field(self, name: str) -> Categories: ...

    def verdicts(self, version: JudgeVersion) -> Verdicts: ...

    def items(self, positions: Sequence[int]) -> Iterable[Item]: ...

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]: ...

    def verdict_records(self, version: JudgeVersion, positions: Sequence[int]) -> ByPosition: ...

    def remarks(self, positions: Sequence[int]) -> Iterable[tuple[int, Label]]: ...


@dataclass(frozen=True, eq=False)
class Items:
    """Items that are read when they are used. Iterating holds one bounded batch in memory, so go
    through them once and keep only what is needed of each. Every index is a query of its own."""

    columns: Columns
    positions: Sequence[int]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.columns.items(self.positions))

    def __getitem__(self, index: int) -> Item:
        (item,) = self.columns.items([self.positions[index]])
        return item


@dataclass(frozen=True, eq=False)
class Pool:
    """A set at one moment. Items are known by position, from 0 to `size`.

    `family` holds a hash per item that its relatives share: sort by it wherever a result must not
    depend on the row order. `split_key` decides an item's split, and never changes once the item
    is stored. `batch` numbers the import that brought it.

    A pool holds everything, the holdout included, so operations decide what leaves it.
    Its arrays are shared between callers and must not be written to. A stored set's pool has its
    `set_id`, and a `stamp` that differs whenever its data does, and its combined judges'
    `earlier_rules`. Its positions hold until the set has had more than `undos` undos.
    `set_aside_by_undos` and `tries_ended` are from `store.set_aside`.
    """

    definition: SetDefinition
    kind: Literal["table", "folder", "store"]
    family: NDArray[np.uint64]
    split_key: NDArray[np.uint64]
    batch: NDArray[np.int32]
    field_names: tuple[str, ...]
    labels: Mapping[str, Labels]
    versions: Sequence[JudgeVersion]
    rounds: Sequence[Round]
    columns: Columns
    notes: Sequence[str] = ()
    set_id: int | None = None
    stamp: Hashable = None
    earlier_rules: Mapping[str, Sequence[Combination]] | None = None
    deleted_judges: Sequence[DeletedJudge] = ()
    retirements: Sequence[RetiredItems] = ()
    set_aside_by_undos: Sequence[int] = ()
    tries_ended: datetime | None = None
    erased_positions: Sequence[int] = ()
    undos: int = 0

    def __post_init__(self) -> None:
        """Add the combined judges' versions, which depend on the definition."""
        stored = self.stored_versions
        combined = combined_versions(self.definition, stored, self.earlier_rules or {})
        object.__setattr__(self, "versions", [*stored, *combined])
        if len(self.erased_positions) and self.rounds:
            labels = {name: self._with_unrated(name) for name in self.labels}
            object.__setattr__(self, "labels", labels)

    def _with_unrated(self, criterion: str) -> Labels:
        """A held-out item that is erased when its turn in a round comes counts as "cannot tell".
        Were it skipped, erasing drawn items could take a judge's errors out of the sample."""
        labels = self.labels[criterion]
        reference = labels.reference.copy()
        for round_ in (it for it in self.rounds if criterion in it.info.criteria):
            drawn = round_.drawn[~np.isin(round_.drawn, round_.unserved)]
            unlabelled, erased = labels.reference[drawn] == MISSING, self.erased[drawn]
            reached = np.flatnonzero(~unlabelled & ~erased).max(initial=-1) + 1
            # The erased items that follow the last labelled one are next, and take no time.
            reached += reached and int(np.argmin(np.append(erased[reached:], False)))
            reference[drawn[:reached][(unlabelled & erased & self.holdout[drawn])[:reached]]] = (
                UNRESOLVED
            )
        return replace(labels, reference=reference)

    @property
    def stored_versions(self) -> list[JudgeVersion]:
        """The versions with verdicts of their own, from which the combined judges' follow."""
        return [version for version in self.versions if not version.combination]

    @property
    def size(self) -> int:
        return len(self.family)

    @cached_property
    def holdout(self) -> NDArray[np.bool_]:
        """Which items certify. Families of a retired round no longer do."""
        held = in_holdout(self.split_key, self.definition.holdout)
        if retired := [draw.drawn for draw in self.rounds if draw.info.retired]:
            held &= ~np.isin(self.split_key, self.split_key[np.concatenate(retired)])
        return held

    def within(self, split: Split) -> NDArray[np.bool_]:
        if split == "all":
            return ~self.dropped
        in_split = self.holdout & ~self.set_aside if split == "holdout" else ~self.holdout
        return in_split & ~self.dropped

    @cached_property
    def dropped(self) -> NDArray[np.bool_]:
        """What has left the pool, and is in no split."""
        return self.retired | self.unlisted

    @cached_property
    def retired(self) -> NDArray[np.bool_]:
        """The items that a lead has taken out of the pool."""
        return self._mask(it.positions for it in self.retirements if not it.reinstated)

    @cached_property
    def set_aside(self) -> NDArray[np.bool_]:
        """Held-out items that certify nothing, since others' removal may have left a flattering
        sample. As with a retired round's, later labels represent them."""
        by_retiring = [it.set_aside for it in self.retirements if not it.reinstated]
        return self._mask([*by_retiring, np.array(self.set_aside_by_undos, dtype=np.int32)])

    @cached_property
    def erased(self) -> NDArray[np.bool_]:
        """The items without their text. They count as before, and no rater or judge gets one."""
        return self._mask([np.array(self.erased_positions, dtype=np.int32)])

    def _mask(self, groups: Iterable[NDArray[np.int32]]) -> NDArray[np.bool_]:
        mask = np.zeros(self.size, dtype=np.bool_)
        for positions in groups:
            mask[positions] = True
        return mask

    @cached_property
    def unlisted(self) -> NDArray[np.bool_]:
        """The checks that their items no longer list."""
        if not self.definition.has_checklists:
            return np.zeros(self.size, dtype=np.bool_)
        return self.columns.field(checks.DROPPED).equals("true")

    @cached_property
    def _first_rows(self) -> NDArray[np.intp]:
        item = self.columns.field(checks.ITEM).codes
        return np.unique(item, return_index=True)[1][item]

    def first_rows(self, positions: NDArray[np.integer]) -> NDArray[np.integer]:
        """On a checklist, the position of each check's item, which is that of its first check."""
        return self._first_rows[positions] if self.definition.has_checklists else positions

    def count_items(self, positions: NDArray[np.integer]) -> int:
        """How many items these different positions are about."""
        if not self.definition.has_checklists:
            return len(positions)
        return len(np.unique(self._first_rows[positions]))

    def turns(self, round_: Round) -> NDArray[np.integer]:
        """For each drawn position, its item's place in the round. An item's checks share one."""
        return np.asarray(np.cumsum(np.diff(self.first_rows(round_.drawn), prepend=-1) != 0) - 1)

    def waiting(self, round_: Round) -> NDArray[np.int32]:
        """The items for which a round still lacks a label."""
        criteria = (name for name in round_.info.criteria if name in self.labels)
        unlabelled = np.zeros(len(round_.drawn), dtype=np.bool_)
        for name in criteria:
            unlabelled |= self.labels[name].reference[round_.drawn] == MISSING
        unlabelled &= ~(self.dropped | self.erased)[round_.drawn]
        return round_.drawn[unlabelled & ~np.isin(round_.drawn, round_.unserved)]

    def has_field(self, name: str) -> bool:
        return fold(name) in map(fold, self.field_names)

    def field(self, name: str) -> Categories:
        """The strata of a field. Items without a value form a stratum of their own.

        A stored set has a `TextField` only once it is declared, or its values would tell a
        developer which words the holdout has."""
        in_text = self.kind != "store" and text_field(name)
        if not (self.has_field(name) or in_text or name in self.definition.strata):
            raise NotFoundError(
                f"No item has a field {quoted(name)}. They have: {listed(self.field_names)}."
            )
        strata = self.columns.field(name)
        if len(strata.names) > size_limits.STRATA:
            raise LimitError(
                f"The field {quoted(name)} has {len(strata.names):,} different values, and the "
                f"limit is {size_limits.STRATA} strata. Choose a field that groups items."
            )
        return strata

    def remaining_field(self, name: str) -> Categories:
        """`field` without the strata whose items are all retired. Those items get any code."""
        strata = self.field(name)
        if not self.retired.any():
            return strata
        remains = np.bincount(strata.codes[~self.retired], minlength=len(strata.names)) > 0
        recode = np.maximum(np.cumsum(remains, dtype=np.int32) - 1, 0)
        return Categories(tuple(compress(strata.names, remains)), recode[strata.codes])

    def by_stratum(
        self, fields: Iterable[str], *groups: NDArray[np.integer]
    ) -> Iterator[tuple[dict[str, str], list[NDArray[np.intp]]]]:
        """All items, then every stratum of `fields`. Each comes with the indices, into each group
        of positions, of the items that it holds."""
        yield {}, [np.arange(len(positions)) for positions in groups]
        for field in fields:
            strata = self.field(field)
            parts = (grouped(strata.codes[positions], len(strata.names)) for positions in groups)
            for name, *indices in zip(strata.names, *parts, strict=True):
                yield {field: name}, indices

    def versions_of(self, judge: str, criterion: str) -> list[JudgeVersion]:
        """Oldest first, so the last is the current one."""
        versions = [v for v in self.versions if (v.judge, v.criterion) == (judge, criterion)]
        stored = by_age((v for v in versions if not v.combination), self.definition)
        return stored + [version for version in versions if version.combination]

    def version(self, judge: str, criterion: str) -> JudgeVersion | None:
        """A judge's current version, or None if it has no verdicts on the criterion.

        "NAME@X" picks the version whose tag or served model is X, or whose id starts with X.
        """
        name, _, wanted = judge.rpartition("@")
        if judge in self.definition.judges or not name:
            known = self.versions_of(self.definition.judge_name(judge), criterion)
            return known[-1] if known else None
        name = self.definition.judge_name(name)
        known = self.versions_of(name, criterion)
        named = [version for version in known if wanted in (version.tag, version.served_model)]
        if matches := named or [version for version in known if version.id.startswith(wanted)]:
            return matches[-1]
        choices = [version.tag or version.id for version in known]
        if self.definition.judges[name].role == "evaluation":  # a tag could name its model
            choices = [version.id for version in known]
        raise NotFoundError(
            f"The judge {quoted(name)} has no version {quoted(wanted)}. It has: {listed(choices)}."
        )

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        if not version.combination:
            verdicts = self.columns.verdicts(version)
            scale = self.definition.criteria[version.criterion].answer_scale
            if not scale.pass_fail or not (version.is_called or is_reversed(version.reading)):
                return verdicts
            # A called judge's score is the probability of the verdict that it gave.
            against = verdicts.values == scale.code("fail") if version.is_called else True
            return replace(
                verdicts, numbers=np.where(against, 1 - verdicts.numbers, verdicts.numbers)
            )
        if version.id not in self._combined:
            scale = self.definition.criteria[version.criterion].answer_scale
            verdicts = combined_answers(self, version).as_verdicts(scale)
            refers = version.combination.refers
            self._combined[version.id] = verdicts if refers else replace(verdicts, referred=None)
        return self._combined[version.id]

    @cached_property
    def _combined(self) -> dict[str, Verdicts]:
        return {}

    def items(self, positions: Positions) -> Items:
        return Items(self.columns, [int(position) for position in positions])

    def remarks(
        self, criterion: str, positions: Positions, *, ever: bool = False
    ) -> dict[int, list[Label]]:
        """By position, the current labels that have a note or were picked by hand. With `ever`,
        also those that were corrected or given under another rubric, oldest first."""
        stands, remarks = self.definition.criteria[criterion].stands, defaultdict(list)
        for position, label in self.columns.remarks([int(position) for position in positions]):
            is_current = stands(label.rubric) and not label.superseded
            if label.criterion == criterion and (ever or is_current):
                remarks[position].append(label)
        return dict(remarks)

    def positions(self, item_ids: Iterable[str]) -> dict[str, int]:
        """The positions of those ids that the pool has."""
        return self.columns.positions(list(item_ids))

    def verdict_records(self, version: JudgeVersion, positions: Positions) -> ByPosition:
        """The current verdicts of each item that has any, with their reasons, first repeat first.
        They are read in bounded batches as they are used, and can be gone through once."""
        wanted = [int(position) for position in positions]
        if version.combination:
            return combined_records(self, version, wanted)
        return self.columns.verdict_records(version, wanted)


def in_holdout(split_key: NDArray[np.uint64], share: float) -> NDArray[np.bool_]:
    """A key's top 53 bits, all that a float holds exactly, are a uniform number from 0 to 1."""
    return (split_key >> np.uint64(11)) < share * 2.0**53


def in_strata(pool: Pool, strata: Sequence[Mapping[str, str]]) -> NDArray[np.bool_]:
    """The items in at least one of `strata`, or all if none is named."""
    selected = np.full(pool.size, not strata)
    of_one_field = [stratum for stratum in strata if len(stratum) == 1]
    for field in {field for stratum in of_one_field for field in stratum}:  # one pass for each
        values = (stratum[field] for stratum in of_one_field if field in stratum)
        selected |= pool.field(field).equals(*values)
    for stratum in (stratum for stratum in strata if len(stratum) != 1):
        inside = np.ones(pool.size, dtype=np.bool_)
        for field, value in stratum.items():
            inside &= pool.field(field).equals(value)
        selected |= inside
    return selected

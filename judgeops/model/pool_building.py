"""Build a pool from records, with no database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from judgeops.errors import InputError, listed, quoted
from judgeops.model.categories import Categories
from judgeops.model.chunks import item_size, verdict_size
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.lineage import Lineage, arrivals_in, item_keys
from judgeops.model.pool import NOT_ELIGIBLE, Pool, Round, VerdictRecords
from judgeops.model.record_rules import RecordChecker, unknown_item
from judgeops.model.records import Contents, Draw, Item, Label, Verdict, field_value
from judgeops.model.verdicts import VerdictRowsBuilder, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.spool import Spool


def pool_of(contents: Contents, kind: Literal["table", "folder"] = "folder") -> Pool:
    """Check `contents` and hold them. A `Spool` bounds the memory that their texts take."""
    checker = RecordChecker(contents.definition, contents.versions)
    items: Spool[Item] = Spool(item_size)
    positions: dict[str, int] = {}
    spellings: set[str] = set()
    keys = []
    for item in contents.items:
        checker.item(item)
        positions[item.id] = len(positions)
        spellings.update(item.fields)
        keys.append(item_keys(item))
        items.append(item)

    def position_of(record: Verdict | Label) -> int:
        try:
            return positions[record.item_id]
        except KeyError:
            raise unknown_item(record.item_id, record.origin) from None

    history: dict[str, list[LabelFacts]] = defaultdict(list)
    for label in contents.labels:
        checker.label(label)
        history[label.criterion].append(
            LabelFacts(
                position_of(label),
                label.rater,
                label.kind,
                label.value,
                label.retracted,
                label.rubric,
                label.tie_break,
            )
        )
    builders: dict[str, VerdictRowsBuilder] = defaultdict(VerdictRowsBuilder)
    records: dict[str, Spool[Verdict]] = defaultdict(lambda: Spool(verdict_size))
    for verdict in contents.verdicts:
        position = position_of(verdict)
        version_id, code = checker.verdict(verdict, position)
        builders[version_id].add(position, code, verdict.order, verdict.repeat, verdict.score)
        records[version_id].append(verdict)
    checker.finish()

    definition = checker.definition
    names = field_names(spellings)
    check_strata(definition, names, len(items))
    lineage = Lineage.of(keys, list(map(arrivals_in(definition, contents), positions)))
    family, split_key = lineage.keys(by_input=definition.family_by_input)
    return Pool(
        definition=definition,
        kind=kind,
        family=family,
        split_key=split_key,
        batch=lineage.batch,
        field_names=names,
        labels={
            name: Labels.of(history[name], criterion, len(items))
            for name, criterion in definition.criteria.items()
        },
        versions=[
            checker.versions[version_id].model_copy(update={"verdicts": len(verdicts)})
            for version_id, verdicts in records.items()
        ],
        rounds=sorted(
            (round_of(draw, positions, len(items)) for draw in contents.draws),
            key=lambda draw: (draw.info.time, draw.info.number),
        ),
        columns=_MemoryColumns(definition, items, positions, builders, records),
        notes=contents.notes,
    )


def field_names(spellings: set[str]) -> tuple[str, ...]:
    """One spelling for each field."""
    return tuple(sorted({fold(name): name for name in sorted(spellings)}.values()))


def check_strata(definition: SetDefinition, names: Sequence[str], size: int) -> None:
    """A misspelt stratum field would put every item in one stratum, and hide the weak one.
    A misspelt field under `show` would leave raters and judges without it."""
    if not size:
        return
    for name in definition.strata:
        if fold(name) not in map(fold, names):
            raise InputError(
                f"The set's strata name the field {quoted(name)}, which no item has. "
                f"Items have: {listed(names)}. Correct `strata` in set.toml."
            )
    for criterion in definition.criteria.values():
        if unknown := sorted(set(criterion.show) - set(map(fold, names))):
            raise InputError(
                f"`show` names the field {listed(unknown)}, which no item has. "
                f"Items have: {listed(names)}. Correct it in set.toml."
            )


def round_of(draw: Draw, positions: Mapping[str, int], size: int) -> Round:
    try:
        eligible = np.array([positions[item_id] for item_id in draw.eligible], dtype=np.int32)
        drawn = np.array([positions[item_id] for item_id in draw.drawn], dtype=np.int32)
    except KeyError as error:
        raise unknown_item(error.args[0], draw.origin) from None
    cells = np.full(size, NOT_ELIGIBLE, dtype=np.int32)
    cells[eligible] = draw.cells
    if (cells[drawn] < 0).any() or len(np.unique(drawn)) < len(drawn):
        raise draw.origin.error(
            f"the round {quoted(draw.info.id)} drew an item twice, or one that was not eligible. "
            "Restore the file as it was exported."
        )
    return Round(draw.info, cells, drawn)


def current_verdicts(history: Sequence[Verdict]) -> list[Verdict]:
    """Of one item's verdicts, oldest first, those that nothing supersedes."""
    latest = {(verdict.repeat, verdict.order or ""): verdict for verdict in history}
    return [latest[key] for key in sorted(latest)]


class _MemoryColumns:
    def __init__(
        self,
        definition: SetDefinition,
        items: Sequence[Item],
        positions: dict[str, int],
        builders: Mapping[str, VerdictRowsBuilder],
        records: Mapping[str, Sequence[Verdict]],
    ) -> None:
        self._definition, self._items, self._positions = definition, items, positions
        self._builders, self._records = builders, records
        self._fields: dict[str, Categories] = {}
        self._verdicts: dict[str, Verdicts] = {}

    def field(self, name: str) -> Categories:
        if name not in self._fields:
            self._fields[name] = Categories.of(field_value(i.fields, name) for i in self._items)
        return self._fields[name]

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        if version.id not in self._verdicts:
            self._verdicts[version.id] = Verdicts.of(
                self._builders[version.id].rows(),
                len(self._items),
                self._definition.criteria[version.criterion].answer_scale,
            )
        return self._verdicts[version.id]

    def items(self, positions: Sequence[int]) -> Iterator[Item]:
        return map(self._items.__getitem__, positions)

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]:
        return {key: self._positions[key] for key in item_ids if key in self._positions}

    def verdict_records(self, version: JudgeVersion, positions: Sequence[int]) -> VerdictRecords:
        records, graded = self._records[version.id], self._builders[version.id].rows().position
        rows: dict[int, list[int]] = defaultdict(list)
        for row in np.flatnonzero(np.isin(graded, positions)).tolist():
            rows[int(graded[row])].append(row)
        return VerdictRecords(
            ([position] for position in rows),
            lambda batch: {
                at: current_verdicts([records[row] for row in rows[at]]) for at in batch
            },
        )

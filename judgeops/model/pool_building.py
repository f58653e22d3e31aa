"""The rules that records must meet to join a set, and a pool built from them in memory."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Literal

import numpy as np

from judgeops import size_limits
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.model.categories import Categories
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.deleted_judges import DELETED_JUDGES, DeletedJudge
from judgeops.model.erased import is_erased
from judgeops.model.identity import fold
from judgeops.model.labels import LabelFacts, Labels
from judgeops.model.lineage import Lineage, arrivals_in, input_key, named_key
from judgeops.model.pool import NOT_ELIGIBLE, ByPosition, Pool, Round
from judgeops.model.records import (
    Contents,
    Draw,
    Item,
    Label,
    Origin,
    Verdict,
    item_size,
    verdict_size,
)
from judgeops.model.retired_items import RETIRED_ITEMS, from_history
from judgeops.model.scales import MISSING, number_text
from judgeops.model.text_fields import stratum_value, text_field
from judgeops.model.verdicts import VerdictRowsBuilder, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.spool import Spool
from judgeops.validation import validated

_version_key = attrgetter("judge", "criterion", "version", "served_model", "reading")


def unknown_item(item_id: str, origin: Origin) -> InputError:
    return origin.error(
        f"no item has the id {quoted(item_id)}. Correct the id, or add the item to the set."
    )


class RecordChecker:
    """Checks one batch of records against a definition, and against each other.

    A judge that only the verdicts name joins `definition` as a development judge.
    """

    def __init__(self, definition: SetDefinition, versions: Iterable[JudgeVersion]) -> None:
        self.definition = definition
        self.versions = {version.id: version for version in versions}
        self._item_rows: dict[str, int] = {}
        self._labels: dict[tuple[str, str, str, str], Label] = {}
        self._version_ids: dict[object, str] = {}
        self._scales = {name: each.answer_scale for name, each in definition.criteria.items()}
        self._verdicts: dict[str, VerdictRowsBuilder] = defaultdict(VerdictRowsBuilder)
        self._verdict_rows: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._verdict_files: dict[str, str] = {}

    def item(self, item: Item) -> None:
        if not item.id or len(item.id) > size_limits.ID_LENGTH or "\0" in item.id:
            raise item.origin.error(
                f"{quoted(item.id)} cannot be an id. Use 1 to {size_limits.ID_LENGTH} characters."
            )
        if item.id in self._item_rows:
            raise item.origin.error(
                f"the id {quoted(item.id)} was already used in row {self._item_rows[item.id]}. "
                'Ids are text, so 1 and "1" are the same. Give each item its own id. If a '
                "table's ids group related rows, name their column with --family."
            )
        self._item_rows[item.id] = item.origin.row

    def label(self, label: Label) -> None:
        """Also gives the label the criterion's name as the definition spells it."""
        label.criterion = self._criterion(label.criterion, label.origin)
        _check_name("rater", label.rater, label.origin)
        if label.rubric in (None, self.definition.criteria[label.criterion].rubric):
            self._code(label.criterion, label.value, label.origin)
            if label.value and self._scales[label.criterion].continuous:
                label.value = number_text(float(label.value))
        if label.superseded:
            return
        key = (label.item_id, label.criterion, label.rater, label.kind)
        first = self._labels.setdefault(key, label)
        if (first.value, first.retracted) != (label.value, label.retracted):
            raise label.origin.error(
                f"{quoted(label.rater)} labels item {quoted(label.item_id)} "
                f"{quoted(label.value or 'cannot tell')} here and "
                f"{quoted(first.value or 'cannot tell')} in row {first.origin.row}. "
                "Keep one row, or give the two raters different names."
            )

    def verdict(self, verdict: Verdict, position: int) -> tuple[str, int]:
        """The id of the verdict's judge version, and the code to store for its value. A number is
        stored as the verdict's score with the code 0, since its band follows the pass mark."""
        key = _version_key(verdict)
        version_id = self._version_ids.get(key)
        if version_id is None:
            version_id = self._version_ids[key] = self._version(verdict)
            self._verdict_files[version_id] = verdict.origin.file
        criterion = self.versions[version_id].criterion
        continuous = self._scales[criterion].continuous
        if continuous and verdict.value is None and verdict.score is not None:
            verdict.value = number_text(verdict.score)
        code = self._code(criterion, verdict.value, verdict.origin)
        if continuous and verdict.value:
            code, verdict.score = 0, float(verdict.value)
        if not 0 <= verdict.repeat <= size_limits.REPEATS:
            raise verdict.origin.error(
                f"the repeat is {verdict.repeat}. Number repeats from 1 to {size_limits.REPEATS}."
            )
        if verdict.score is not None and not abs(verdict.score) < 1e38:  # it must fit a float32
            raise verdict.origin.error(
                f"the score {quoted(verdict.score)} is not a finite number. Leave it empty."
            )
        if not verdict.superseded:
            number = verdict.score if continuous else None
            self._verdicts[version_id].add(
                position, code, verdict.order, verdict.repeat, number or 0
            )
            self._verdict_rows[version_id].append(verdict.origin.row)
        return version_id, code

    def finish(self) -> None:
        """Refuse two different verdicts for one call: the row order would pick the winner."""
        for version_id, builder in self._verdicts.items():
            rows = builder.rows()
            order = np.argsort(rows.keys(), kind="stable")
            differs = (np.diff(rows.value[order]) != 0) | (np.diff(rows.score[order]) != 0)
            clashes = (np.diff(rows.keys()[order]) == 0) & differs
            if clashes.any():
                at = int(clashes.argmax())
                first, second = (self._verdict_rows[version_id][i] for i in order[at : at + 2])
                raise Origin(self._verdict_files[version_id], second).error(
                    f"the judge {quoted(self.versions[version_id].judge)} gave this item another "
                    f"verdict in row {first}. Keep one row, or tell them apart with a "
                    "`repeat`, `order` or `version` column."
                )

    def _criterion(self, name: str, origin: Origin) -> str:
        try:
            return self.definition.criterion_name(name)
        except NotFoundError:
            raise origin.error(
                f"there is no criterion {quoted(name)}. Use {listed(self.definition.criteria)}, "
                "or add it to set.toml."
            ) from None

    def _code(self, criterion: str, value: str | None, origin: Origin) -> int:
        code = self._scales[criterion].code(value)
        if code == MISSING:
            raise origin.error(
                f"{quoted(value)} is not an answer to {quoted(criterion)}. "
                f"Use {self._scales[criterion].expected}."
            )
        return code

    def _version(self, verdict: Verdict) -> str:
        criterion = self._criterion(verdict.criterion, verdict.origin)
        _check_name("judge", verdict.judge, verdict.origin)
        judges = self.definition.judges
        judge = verdict.judge
        if judge not in judges:
            judge = {fold(name): name for name in judges}.get(fold(judge), judge)
        if judge not in judges:
            self.definition = self.definition.model_copy(
                update={"judges": {**judges, judge: Judge()}}
            )
        elif judges[judge].combination and verdict.version not in self.versions:
            raise verdict.origin.error(
                f"the judge {quoted(judge)} is made from other judges, and takes its verdicts "
                "from theirs. Import those, or give these verdicts another judge's name."
            )
        version = self.versions.get(verdict.version or "")
        if version is None:
            if verdict.version:
                _check_name("version", verdict.version, verdict.origin)
            if verdict.served_model and verdict.origin.file:
                _check_name("model", verdict.served_model, verdict.origin)
            version = JudgeVersion.configured(
                self.definition,
                judge,
                criterion,
                served_model=verdict.served_model,
                tag=verdict.version or "",
                reading=verdict.reading,
            ).among(self.versions.values(), self.definition)
        elif (version.judge, version.criterion) != (judge, criterion):
            raise verdict.origin.error(
                f"the version {quoted(verdict.version)} belongs to another judge or criterion. "
                "Correct it, or leave it empty."
            )
        elif verdict.reading not in ("", version.reading):
            version = JudgeVersion(
                **version.model_dump() | {"reading": verdict.reading, "used": None}
            )
        self.versions.setdefault(version.id, version)
        return version.id


def _check_name(kind: str, name: str, origin: Origin) -> None:
    if not name.strip() or len(name) > size_limits.NAME_LENGTH or "\0" in name:
        raise origin.error(
            f"{quoted(name)} cannot be a {kind}'s name. Use 1 to {size_limits.NAME_LENGTH} "
            "characters."
        )


def pool_of(contents: Contents, kind: Literal["table", "folder"] = "folder") -> Pool:
    """Check `contents` and hold them."""
    columns = _MemoryColumns(contents)
    definition, item_ids = columns.definition, columns.position_of
    names = field_names(columns.spellings)
    check_strata(definition, names, len(item_ids))
    lineage = Lineage.of(columns.keys, list(map(arrivals_in(definition, contents), item_ids)))
    family, split_key = lineage.keys(by_input=definition.family_by_input)
    rounds = (round_of(draw, item_ids, len(item_ids)) for draw in contents.draws)
    return Pool(
        definition=definition,
        kind=kind,
        family=family,
        split_key=split_key,
        batch=lineage.batch,
        field_names=names,
        labels={
            name: Labels.of(columns.labels.pop(name, ()), criterion, len(item_ids))
            for name, criterion in definition.criteria.items()
        },
        versions=columns.versions,
        rounds=sorted(rounds, key=lambda draw: (draw.info.time, draw.info.number)),
        columns=columns,
        notes=contents.notes,
        erased_positions=columns.erased,
        retirements=from_history(contents.history.get(RETIRED_ITEMS, ()), columns.positions),
        deleted_judges=[
            validated(DeletedJudge, row, "A deleted judge")
            for row in contents.history.get(DELETED_JUDGES, ())
        ],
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
        if fold(name) not in map(fold, names) and not text_field(name):
            raise InputError(
                f"The set's strata name the field {quoted(name)}, which no item has. "
                f"Items have: {listed(names)}. Correct `strata` in set.toml."
            )
    for judge, spec in definition.judges.items():
        for name in spec.combination.fields if spec.combination else ():
            # An undeclared rule on the text would tell a developer which words the holdout has.
            if fold(name) not in map(fold, definition.strata if text_field(name) else names):
                raise InputError(
                    f"The judge {quoted(judge)} reads {quoted(name)}, which is neither a stratum "
                    f"nor a field. Items have: {listed(names)}."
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


def is_remark(label: Label) -> bool:
    return bool(label.note or label.marks or label.kind == "picked") and not label.retracted


class _MemoryColumns:
    """A set's checked records. A `Spool` bounds the memory that their texts take, and what only
    the checks need is freed before any array is built."""

    def __init__(self, contents: Contents) -> None:
        checker = RecordChecker(contents.definition, contents.versions)
        self._items: Spool[Item] = Spool(item_size)
        self.position_of: dict[str, int] = {}
        self.spellings: set[str] = set()
        self.keys = array("Q")
        self.erased: list[int] = []
        for item in contents.items:
            checker.item(item)
            if is_erased(item):
                self.erased.append(len(self.position_of))
            self.position_of[item.id] = len(self.position_of)
            self.spellings.update(item.fields)
            self.keys.extend((named_key(item), input_key(item)))
            self._items.append(item)

        self.labels: dict[str, list[LabelFacts]] = defaultdict(list)
        self._remarks: dict[int, dict[tuple[object, ...], Label]] = defaultdict(dict)
        facts_of = attrgetter(*LabelFacts._fields[1:])
        for label in contents.labels:
            checker.label(label)
            self.labels[label.criterion].append(LabelFacts(self._position(label), *facts_of(label)))
            if is_remark(label):
                earlier = (label.note, label.marks) if label.superseded else None
                key = label.criterion, label.rater, label.kind, earlier
                self._remarks[self._position(label)][key] = label

        self._rows: dict[str, VerdictRowsBuilder] = defaultdict(VerdictRowsBuilder)
        self._records: dict[str, Spool[Verdict]] = defaultdict(lambda: Spool(verdict_size))
        for verdict in contents.verdicts:
            position = self._position(verdict)
            version_id, code = checker.verdict(verdict, position)
            self._rows[version_id].add(position, code, verdict.order, verdict.repeat, verdict.score)
            self._records[version_id].append(verdict)
        checker.finish()

        self.definition = checker.definition
        self.versions = [
            checker.versions[version_id].model_copy(update={"verdicts": len(verdicts)})
            for version_id, verdicts in self._records.items()
        ]
        self._fields: dict[str, Categories] = {}
        self._verdicts: dict[str, Verdicts] = {}

    def _position(self, record: Verdict | Label) -> int:
        if record.item_id not in self.position_of:
            raise unknown_item(record.item_id, record.origin)
        return self.position_of[record.item_id]

    def field(self, name: str) -> Categories:
        if name not in self._fields:
            self._fields[name] = Categories.of(stratum_value(item, name) for item in self._items)
        return self._fields[name]

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        if version.id not in self._verdicts:
            rows = self._rows[version.id].rows()
            scale = self.definition.criteria[version.criterion].answer_scale
            self._verdicts[version.id] = Verdicts.of(rows, len(self._items), scale)
        return self._verdicts[version.id]

    def items(self, positions: Sequence[int]) -> Iterator[Item]:
        return map(self._items.__getitem__, positions)

    def remarks(self, positions: Sequence[int]) -> Iterator[tuple[int, Label]]:
        return ((at, label) for at in positions for label in self._remarks.get(at, {}).values())

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]:
        return {key: self.position_of[key] for key in item_ids if key in self.position_of}

    def verdict_records(self, version: JudgeVersion, positions: Sequence[int]) -> ByPosition:
        records, graded = self._records[version.id], self._rows[version.id].rows().position
        rows: dict[int, list[int]] = defaultdict(list)
        for row in np.flatnonzero(np.isin(graded, positions)).tolist():
            rows[int(graded[row])].append(row)
        for position, history in rows.items():
            yield position, current_verdicts([records[row] for row in history])

"""Tell from a file's content what it is, and preview its rows and the roles of its columns."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple

from judgeops.errors import InputError, shortened
from judgeops.files.checklists.lists import check_columns
from judgeops.files.folder.reading import LABEL_NEEDS, VERDICT_NEEDS, read_definition
from judgeops.files.importers import importer_for
from judgeops.files.importers.as_set import tool_contents
from judgeops.files.importers.attempts import group_tasks, scores_as_labels
from judgeops.files.importers.tool_file import Importer
from judgeops.files.items import PARTS, TEXTS, with_strata
from judgeops.files.mapping.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import (
    ColumnMapping,
    likely_judges,
    likely_text_columns,
    require_answers,
)
from judgeops.files.mapping.flat_table import (
    check_row_per_item,
    flat_contents,
    holds_checklists,
    rater_column,
)
from judgeops.files.options import DEFAULTS, InputFile, ReadOptions
from judgeops.files.table.cells import column_key, is_among, text_of
from judgeops.files.table.reading import TableSource, read_table
from judgeops.model.records import Contents
from judgeops.results import Result

Kind = Literal["table", "items", "labels", "verdicts", "definition", "tool"]

_CRITERIA_TABLE = re.compile(r"^\s*\[\s*criteria\s*[.\]]", re.MULTILINE)
_SHOWN_ROWS = 5
_SHOWN_LENGTH = 200
_SAMPLED_ROWS = 2000
_MOST_STRATA = 50
_HUMAN_WORDS = ("human", "rater", "annotator", "reviewer", "gold", "expert", "truth", "label")
_STRATUM_WORDS = ("type", "kind", "category", "topic", "domain", "language", "stratum", "subset")


class Recognised(InputFile):
    """A file and its `kind`. `importer` and `tool_file` are set if it is another tool's file."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        parts = map(options.column, (*PARTS, "rater", "checks"))
        named = [*options.human, *options.judge, *options.by, *filter(None, parts)]
        super().__init__(path, options, named or (*LABEL_NEEDS, *VERDICT_NEEDS, "human"))
        self.importer: Importer | None = None
        self.kind = self._kind()
        self.tool_file = self.importer.read(self) if self.importer else None
        if self.importer and self.tool_file and self.importer.is_run:
            scores_as_labels(self.tool_file, options)
            group_tasks(self.tool_file)

    @cached_property
    def mapping(self) -> ColumnMapping:
        return ColumnMapping(self.table, self.options)

    def _kind(self) -> Kind:
        path, options = self.file.path, self.options
        if path.suffix.lower() == ".toml" or self._looks_like_toml():
            return "definition"
        names_answers = options.human or options.judge or options.column("rater")
        names_parts = options.keep or options.skip or any(map(options.column, (*PARTS, "checks")))
        if path.name.lower() == "items.jsonl" and not (names_answers or names_parts):
            return "items"
        self.importer = importer_for(self)
        if self.importer:
            return "tool"
        return "table" if names_answers else self._kind_of_table()

    def _looks_like_toml(self) -> bool:
        head = self.file.head
        lines = (line for line in map(str.strip, head.splitlines()) if line and line[0] != "#")
        return bool(_CRITERIA_TABLE.search(head) and re.match(r"\[\w|[\w\"]+\s*=", next(lines, "")))

    def _kind_of_table(self) -> Kind:
        table = self.table
        if table.column("item_id", "id"):
            if table.column("rater") and table.column("label"):
                return "labels"
            if table.column("judge") and table.column("verdict"):
                return "verdicts"
        for who, answer in (("rater", "label"), ("judge", "verdict")):
            if table.column("item_id") and table.column("criterion") and table.column(who, answer):
                table.require(answer if table.column(who) else who)
        if next(table.records(), None) is None:
            return "table"  # which is refused for having no rows
        return "items" if self.mapping.parts["output"] and self.mapping.is_items_file() else "table"


def lone_contents(source: TableSource, options: ReadOptions) -> Contents:
    """A file or rows to report on without storing them."""
    if isinstance(source, str | PathLike):
        file = Recognised(Path(source), options)
        if file.tool_file is not None:
            return tool_contents(file.tool_file, options, {}, {})
        if file.kind == "labels" and file.table.column("judge", "verdict"):
            check_row_per_item(file.mapping)
        if file.kind in ("labels", "verdicts", "definition"):
            raise InputError(
                f"{source}: this holds only a set's {file.kind}. Give the set's folder, or a "
                "table with a row for each item and a column for each rater and judge."
            )
        mapping = file.mapping
    else:
        mapping = ColumnMapping(read_table(source), options)
    if not holds_checklists(mapping):  # whose answers may lie inside the checks
        require_answers(mapping)
    contents = flat_contents(mapping, stored=False)
    contents.items = with_strata(contents.items, contents.definition.strata)
    return contents


class Column(Result):
    """`role` is one of an item's `PARTS`, or human, judge, rater, reason, score, note, left_out,
    by, criterion, checks, points, of_check or field."""

    name: str
    role: str


class Preview(Result):
    """`tool` describes another tool's file, and `is_run` is as in its `Importer`."""

    kind: Kind
    tool: str = ""
    is_run: bool = False
    rows: int
    columns: list[Column] = []
    sample: list[list[str]] = []
    notes: list[str] = []


class KnownNames(NamedTuple):
    """What the set that a file is to join calls its raters, judges, strata and fields."""

    raters: Collection[str]
    judges: Collection[str]
    strata: Collection[str]
    fields: Collection[str]


def preview(
    path: Path, options: ReadOptions = DEFAULTS, known: KnownNames | None = None
) -> Preview:
    source = Recognised(path, options)
    if source.kind == "definition":
        return Preview(kind=source.kind, rows=len(read_definition(path).criteria))
    if source.importer and source.tool_file:
        parts, outputs = ("id", *TEXTS), source.tool_file.outputs
        items = [graded.item for graded in outputs[:_SHOWN_ROWS]]
        return Preview(
            kind=source.kind,
            tool=source.importer.description,
            is_run=source.importer.is_run,
            rows=len(outputs),
            columns=[Column(name=part, role=part) for part in parts],
            sample=[[_short(getattr(item, part)) for part in parts] for item in items],
            notes=source.tool_file.notes,
        )
    table, kind, roles = source.table, source.kind, {}
    records = table.records()
    sample = [list(map(_short, cells)) for _, cells in islice(records, _SAMPLED_ROWS)]
    if kind in ("table", "items"):
        mapping = _as_before(source.mapping, sample, known) if known else source.mapping
        mapping = _suggested(mapping, sample, known.fields if known else ())
        roles = _roles(mapping)
        if holds_checklists(mapping) or not mapping.is_items_file():
            kind = "table"
    return Preview(
        kind=kind,
        rows=len(sample) + sum(1 for _ in records),
        columns=[Column(name=name, role=roles.get(name, "field")) for name in table.columns],
        sample=sample[:_SHOWN_ROWS],
        notes=table.notes,
    )


def _as_before(mapping: ColumnMapping, sample: list[list[str]], known: KnownNames) -> ColumnMapping:
    """Columns get the roles that their names have in the set. A first column of distinct single
    words, which the set did not keep as a field, holds the ids."""
    free = mapping.unassigned()
    roles = {
        "human": (mapping.humans, known.raters),
        "judge": (mapping.judges, known.judges),
        "by": ({}, known.strata),
    }
    mapping = mapping.with_options(
        {
            role: (*usual.values(), *columns)
            for role, (usual, names) in roles.items()
            if (columns := [column for column in free if is_among(column, names)])
        }
    )
    if mapping.parts["id"] or not sample:
        return mapping
    first = mapping.table.columns[0]
    words = {row[0] for row in sample if len(row[0].split()) == 1}
    is_new = first in mapping.unassigned() and not is_among(first, known.fields)
    return mapping.with_options({"id": first}) if is_new and len(words) == len(sample) else mapping


def _suggested(
    mapping: ColumnMapping, sample: list[list[str]], fields: Collection[str]
) -> ColumnMapping:
    """The mapping under the options that the user would probably give. Only a preview may guess,
    because the user sees it before anything is stored. A set's `fields` stay fields."""
    table = mapping.table
    if rater := rater_column(mapping):
        others = [column for column in mapping.humans.values() if column != rater]
        if human := others[0] if others else table.column("label"):
            mapping = mapping.with_options({"rater": rater, "human": (human,)})
    humans, judges = list(mapping.humans.values()), list(mapping.judges.values())
    strata: list[str] = []
    free = [column for column in mapping.unassigned() if not is_among(column, fields)]
    for column in free:
        key, at = column_key(column), table.index[column]
        answers = {row[at] for row in sample if not is_unresolved(row[at])}
        if len(answers) < 2 or key.removesuffix("score") in map(column_key, judges):
            continue
        if all(map(binary_answer, answers)) or all(map(pairwise_answer, answers)):
            if not any(word in key for word in _HUMAN_WORDS):
                judges.append(column)
            elif not mapping.rater:
                humans.append(column)
        elif key.endswith(_STRATUM_WORDS) and len(answers) <= _MOST_STRATA:
            strata.append(column)
    judges += [it for it in likely_judges(mapping) if it in free and it not in (*judges, *strata)]
    guesses = {"human": humans, "judge": judges, "by": mapping.options.by or strata[:1]}
    mapping = mapping.with_options({role: tuple(names) for role, names in guesses.items() if names})
    missing = [part for part in TEXTS if not mapping.parts[part]]
    return mapping.with_options(likely_text_columns(table, missing, mapping.unassigned()))


def _roles(mapping: ColumnMapping) -> dict[str | None, str]:
    """Each column's role. Of a column's two roles, the later one here is shown."""
    checks = check_columns(mapping.table, mapping.options) if holds_checklists(mapping) else {}
    columns: dict[str, Iterable[str | None]] = {
        "left_out": mapping.left_out,
        "of_check": checks.values(),
        "checks": [checks.get("checks"), checks.get("check")],
        "points": [checks.get("points")],
        **{part: [column] for part, column in mapping.parts.items()},
        "rater": [mapping.rater],
        "human": mapping.humans.values(),
        "judge": mapping.judges.values(),
        "by": mapping.strata.values(),
        "criterion": [mapping.criterion],
        "reason": mapping.reasons.values(),
        "score": mapping.scores.values(),
        "note": mapping.notes.values(),
    }
    return {column: role for role, names in columns.items() for column in names}


def _short(cell: object) -> str:
    return shortened(text_of(cell), _SHOWN_LENGTH)

"""Tell from a file's content what it is."""

import re
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

from judgeops.errors import InputError
from judgeops.files.folder.reading import LABEL_NEEDS, VERDICT_NEEDS
from judgeops.files.importers import importer_for, read_for_set
from judgeops.files.importers.as_set import tool_contents
from judgeops.files.importers.tool_file import Importer, ToolFile
from judgeops.files.items import PARTS, with_strata
from judgeops.files.mapping.columns import (
    ColumnMapping,
    map_columns,
    named_columns,
    require_answers,
)
from judgeops.files.mapping.flat_table import flat_contents
from judgeops.files.mapping.repeated_rows import check_row_per_item
from judgeops.files.options import InputFile, ReadOptions
from judgeops.files.table.reading import TableSource, read_table
from judgeops.model.records import Contents

Kind = Literal["table", "items", "labels", "verdicts", "definition", "tool"]

_CRITERIA_TABLE = re.compile(r"^\s*\[\s*criteria\s*[.\]]", re.MULTILINE)


class Recognised(InputFile):
    """A file and its `kind`. `importer` is set if that is another tool's file."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        expect = named_columns(options) or (*LABEL_NEEDS, *VERDICT_NEEDS, "human")
        super().__init__(path, options, expect)
        self.importer: Importer | None = None
        self.kind = self._kind()

    @cached_property
    def tool_file(self) -> ToolFile | None:
        return read_for_set(self.importer, self) if self.importer else None

    @cached_property
    def mapping(self) -> ColumnMapping:
        return map_columns(self.table, self.options)

    def _kind(self) -> Kind:
        path, options = self.file.path, self.options
        if path.suffix.lower() == ".toml":
            return "definition"
        if self.file.format != "archive" and _is_toml(self.file.head):
            return "definition"
        names_answers = options.human or options.judge or options.column("rater")
        names_parts = options.keep or any(map(options.column, PARTS))
        if path.name.lower() == "items.jsonl" and not (names_answers or names_parts):
            return "items"
        self.importer = importer_for(self)
        if self.importer:
            return "tool"
        return "table" if names_answers else self._kind_of_table()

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
        return "items" if self.mapping.parts["output"] and self.mapping.is_items_file() else "table"


def lone_contents(source: TableSource, options: ReadOptions) -> Contents:
    """A file or rows to report on without storing them."""
    if isinstance(source, str | PathLike):
        file = Recognised(Path(source), options)
        if file.tool_file is not None:
            return tool_contents(file.tool_file, options, None)
        if file.kind == "labels" and file.table.column("judge", "verdict"):
            check_row_per_item(file.mapping)
        if file.kind in ("labels", "verdicts", "definition"):
            raise InputError(
                f"{source}: this holds only a set's {file.kind}. Give the set's folder, or a "
                "table with a row for each item and a column for each rater and judge."
            )
        mapping = file.mapping
    else:
        mapping = map_columns(read_table(source), options)
    require_answers(mapping)
    contents = flat_contents(mapping, stored=False)
    contents.items = with_strata(contents.items, contents.definition.strata)
    return contents


def _is_toml(head: str) -> bool:
    lines = (line for line in map(str.strip, head.splitlines()) if line and line[0] != "#")
    first = next(lines, "")
    return bool(_CRITERIA_TABLE.search(head) and re.match(r"\[\w|[\w\"]+\s*=", first))

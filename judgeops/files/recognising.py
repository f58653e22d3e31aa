"""Tell from a file's content what it is."""

import re
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

from judgeops.errors import InputError
from judgeops.files.folder.reading import LABEL_NEEDS, VERDICT_NEEDS
from judgeops.files.importers.graded import ToolFile, tool_contents
from judgeops.files.importers.label_studio import is_flat_export, read_flat_export
from judgeops.files.items import PARTS, find_parts, with_strata
from judgeops.files.mapping.columns import find_roles, named_columns, require_answers
from judgeops.files.mapping.flat_table import flat_contents
from judgeops.files.mapping.rater_rows import check_row_per_item
from judgeops.files.options import ReadOptions
from judgeops.files.table.datafile import DataFile
from judgeops.files.table.reading import Table, TableSource, read_table
from judgeops.files.tools import Tool, read_tool, which_tool
from judgeops.model.records import Contents

Kind = Literal["table", "items", "labels", "verdicts", "definition"] | Tool

_CRITERIA_TABLE = re.compile(r"^\s*\[\s*criteria\s*[.\]]", re.MULTILINE)


@dataclass
class Recognised:
    file: DataFile
    options: ReadOptions

    @cached_property
    def table(self) -> Table:
        expect = named_columns(self.options) or (*LABEL_NEEDS, *VERDICT_NEEDS, "human")
        return read_table(self.file, expect=expect, sheet=self.options.sheet)

    @cached_property
    def kind(self) -> Kind:
        path = self.file.path
        mapped = self.options.human or self.options.judge or self.options.column("rater")
        if path.suffix.lower() == ".toml":
            return "definition"
        if self.file.format != "archive" and _is_toml(self.file.head):
            return "definition"
        renamed = self.options.keep or any(map(self.options.column, PARTS))
        if path.name.lower() == "items.jsonl" and not (mapped or renamed):
            return "items"
        if tool := which_tool(self.file):
            return tool
        if is_flat_export(self.table):
            return "label-studio"
        return "table" if mapped else self._kind_of_table()

    @cached_property
    def tool_file(self) -> ToolFile | None:
        if tool := which_tool(self.file) if self.kind in get_args(Tool) else None:
            return read_tool(self.file, tool, self.options)
        return read_flat_export(self.table, self.options) if self.kind == "label-studio" else None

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
        roles = find_roles(table, self.options)
        if roles.humans or roles.judges:
            return "table"
        usual = roles.parts["output"] and roles.parts == find_parts(table)
        return "items" if usual else "table"


def recognise(path: Path, options: ReadOptions) -> Recognised:
    return Recognised(DataFile(path, options.encoding), options)


def lone_contents(source: TableSource, options: ReadOptions) -> Contents:
    """A file or rows to report on, with no set to go by."""
    if isinstance(source, str | PathLike):
        found = recognise(Path(source), options)
        if found.tool_file is not None:
            return tool_contents(found.tool_file, options, None)
        if found.kind == "labels" and found.table.column("judge", "verdict"):
            check_row_per_item(found.table, find_roles(found.table, options))
        if found.kind in ("labels", "verdicts", "definition"):
            raise InputError(
                f"{source}: this holds only a set's {found.kind}. Give the set's folder, or a "
                "table with a row for each item and a column for each rater and judge."
            )
        table = found.table
    else:
        table = read_table(source)
    roles = find_roles(table, options)
    require_answers(table, roles)
    contents = flat_contents(table, roles, options, lasting_ids=False)
    contents.items = with_strata(contents.items, contents.definition.strata)
    return contents


def _is_toml(head: str) -> bool:
    lines = (line for line in map(str.strip, head.splitlines()) if line and line[0] != "#")
    first = next(lines, "")
    return bool(_CRITERIA_TABLE.search(head) and re.match(r"\[\w|[\w\"]+\s*=", first))

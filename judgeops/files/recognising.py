"""Tell from a file's content what it is."""

import re
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal

from judgeops.errors import InputError
from judgeops.files.folder.reading import LABEL_NEEDS, VERDICT_NEEDS
from judgeops.files.importers import importer_for
from judgeops.files.importers.as_set import tool_contents
from judgeops.files.importers.attempts import group_tasks, scores_as_labels
from judgeops.files.importers.tool_file import Importer
from judgeops.files.items import PARTS, with_strata
from judgeops.files.mapping.columns import (
    ColumnMapping,
    require_answers,
)
from judgeops.files.mapping.flat_table import (
    check_row_per_item,
    flat_contents,
    holds_checklists,
)
from judgeops.files.options import InputFile, ReadOptions
from judgeops.files.table.reading import TableSource, read_table
from judgeops.model.records import Contents

Kind = Literal["table", "items", "labels", "verdicts", "definition", "tool"]

_CRITERIA_TABLE = re.compile(r"^\s*\[\s*criteria\s*[.\]]", re.MULTILINE)


class Recognised(InputFile):
    """A file and its `kind`. `importer` and `tool_file` are set if it is another tool's file."""

    def __init__(self, path: Path, options: ReadOptions, scored: tuple[str, ...] = ()) -> None:
        self._scored = scored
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
        return ColumnMapping(self.table, self.options, self._scored)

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

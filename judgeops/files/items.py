"""Convert rows to items, and items to JSON."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import LimitError, quoted
from judgeops.files.folder.images import ImageFiles
from judgeops.files.table.cells import column_key, is_among, text_of
from judgeops.files.table.datafile import DataFile, too_large
from judgeops.files.table.reading import Table, TableSource, plain_cell, read_table
from judgeops.files.table.sheets import unnamed
from judgeops.model.categories import as_text
from judgeops.model.identity import digest, fold
from judgeops.model.records import Content, Item, Origin, field_value

PARTS = {
    "id": ("id", "item_id"),
    "input": ("input", "prompt", "question"),
    "output": ("output", "output_a", "response", "response_a", "answer", "completion"),
    "output_b": ("output_b", "response_b"),
    "reference": ("reference", "expected", "target"),
    "family": ("family",),
}
"""An item's own parts, and the columns that may hold each, likeliest first."""
TEXTS = ("input", "output")

_SIMILAR_NAMES = {
    "input": re.compile(
        r"(user|customer)?(q|query|question|prompt|input|instruction|request|message)s?(text)?"
    ),
    "output": re.compile(
        r"(model|llm|ai|bot|assistant|agent|actual|generated|final)?"
        r"(output|response|answer|reply|completion|generation|prediction)s?(text)?"
    ),
}
_FIELD_SPELLINGS = {column_key(name): name for name in ("system", "task", "trial")}
_field_key = lru_cache(maxsize=256)(column_key)


class ItemColumns:
    """Which of a row's cells are which part of an item. The rest are fields, unless `skipped`."""

    def __init__(
        self,
        columns: Sequence[str],
        parts: Mapping[str, str | None],
        *,
        typed: bool,
        fields: Mapping[str, str] | None = None,
        skipped: Iterable[str] = (),
    ) -> None:
        self._columns, self._named = columns, parts
        self.has_ids = parts.get("id") is not None
        self._typed, self._empty = typed, (None,) if typed else (None, "")
        places: dict[str | None, int] = {column: at for at, column in enumerate(columns)}
        self._parts = [places.get(column) for column in map(parts.get, PARTS)]
        named = dict(fields or {})
        taken = {*parts.values(), *skipped, *named.values()}
        self._fields = [(name, places[column]) for name, column in named.items()] + [
            (_FIELD_SPELLINGS.get(column_key(column), column.strip()), at)
            for at, column in enumerate(columns)
            if column not in taken and column != unnamed(at)
        ]

    def require(self, needed: Sequence[str], origin: Origin) -> None:
        """Refuse a missing part if a field seems to hold it."""
        for part in needed:
            if self._named[part] is None and (key := named_like(part, self._columns)):
                raise origin.error(
                    f"the item has no `{part}`, and {quoted(key)} may be it. Rename that to "
                    f"`{part}`, or add an empty `{part}` if it is not."
                )

    def item(self, cells: Sequence[Any], origin: Origin) -> Item:
        """Without an id column, the id is left empty."""
        id_, input_, output, output_b, reference, family = [
            None if at is None else cells[at] for at in self._parts
        ]
        fields = {}
        for name, at in self._fields:
            value = cells[at]
            if not self._typed and isinstance(value, str):
                value = value.strip() or None
            fields[name] = value
        item = Item(
            text_of(id_),
            content_of(input_),
            content_of(output),
            None if output_b in self._empty else content_of(output_b),
            None if reference in self._empty else content_of(reference),
            text_of(family) or None,
            fields,
            origin,
        )
        if self.has_ids and not item.id:
            raise origin.error("the id is empty. Give each row an id, or delete this row.")
        return item


class ContentIds:
    """Ids for rows that have none. The same row gets the same id in any file, and its repeats
    within one file are numbered."""

    def __init__(self, salt: str = "") -> None:
        self._salt = salt
        self._counts: Counter[str] = Counter()

    def assign(self, item: Item, without_images: Item | None = None) -> None:
        """Give the item an id, if it has none."""
        if not item.id:
            item.id, item.derived_id = self.of(item), True
            if without_images:
                item.id_without_images = self.of(without_images)

    def of(self, item: Item) -> str:
        fields = {_field_key(name): text_of(value) for name, value in item.fields.items()}
        texts = map(text_of, (item.input, item.output, item.output_b, item.reference, item.family))
        name = digest(self._salt, *texts, {key: value for key, value in fields.items() if value})
        self._counts[name] += 1
        return name if self._counts[name] == 1 else f"{name}-{self._counts[name]}"


def read_items(
    source: TableSource,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    notes: list[str] | None = None,
    needed: tuple[str, ...] = (),
    exported: bool = False,
) -> Iterator[Item]:
    """The items of a file such as `items.jsonl`. `notes` is extended once they are read.

    An item is refused if it lacks a part in `needed` and has a field that seems to hold that part.
    Items get the image files that they name, unless they were `exported` as they are stored.
    """
    if isinstance(source, str | PathLike):
        source = DataFile(Path(source), encoding)
    if isinstance(source, DataFile) and source.format == "json-lines":
        items, file_notes = _json_items(source, needed), source.notes
    else:
        table = read_table(source, expect=("id", "input", "output"), sheet=sheet)
        layout = ItemColumns(table.columns, find_parts(table), typed=table.typed)
        layout.require(needed, Origin(table.name, 1))
        items, file_notes = (layout.item(row.cells, row.origin) for row in table), table.notes
    folder = source.path.parent if isinstance(source, DataFile) else None
    ids, images = ContentIds(), ImageFiles(folder, file_notes)
    for item in items:
        ids.assign(item, None if exported else images.add_to(item))
        yield item
    images.finish()
    if notes is not None:
        notes.extend(note for note in file_notes if note not in notes)


def with_strata(
    items: Iterable[Item], strata: Sequence[str], *, exported: bool = False
) -> Iterator[Item]:
    """Respell fields as the strata do, so that a column `Task Type` is `task_type`. A value that
    is too long for a stratum's name is refused, unless an earlier release `exported` it."""
    for item in items:
        for name in strata:
            if name not in item.fields:
                key = next((key for key in item.fields if is_among(key, [name])), name)
                if fold(key) != fold(name):
                    item.fields[name] = item.fields.pop(key)
            value = as_text(field_value(item.fields, name))
            if len(value) > size_limits.NAME_LENGTH and not exported:
                raise LimitError(
                    f"{item.origin}: {quoted(value)} in the field {quoted(name)} is longer than "
                    f"the limit of {size_limits.NAME_LENGTH} characters for a stratum's name. "
                    "Shorten it, or choose a field that groups items."
                )
        yield item


def find_parts(table: Table) -> dict[str, str | None]:
    return {part: table.column(*names) for part, names in PARTS.items()}


def named_like(part: str, columns: Iterable[str]) -> str | None:
    """The first of `columns` whose name suggests that it is the "input" or the "output"."""
    pattern = _SIMILAR_NAMES[part]
    return next((name for name in columns if pattern.fullmatch(column_key(name))), None)


def item_json(item: Item) -> dict[str, Any]:
    """If a field is named like one of the item's own parts, the fields go under `_fields`."""
    parts = {part: value for part in PARTS if (value := getattr(item, part)) is not None}
    if _reads_back(tuple(item.fields), tuple(parts)):
        return parts | item.fields
    return parts | {"_fields": item.fields}


def check_size(item: Item) -> Item:
    if len(str(item_json(item))) > size_limits.ITEM_BYTES:
        raise too_large(item.origin)
    return item


def content_of(value: Any) -> Content:
    if isinstance(value, str):
        return value
    if isinstance(value, list) and value and all(isinstance(message, dict) for message in value):
        return value
    if isinstance(value, dict) and "role" in value:
        return [value]
    return text_of(value)


def _json_items(file: DataFile, needed: tuple[str, ...]) -> Iterator[Item]:
    """One pass, since this file may be large, with a layout for each set of keys."""
    with_ids, checked = None, None
    for number, row in file.objects():
        if not row:
            continue
        origin, layout = Origin(file.name, number), _json_layout(tuple(row))
        if layout is not checked:
            layout.require(needed, origin)
            checked = layout
        cells = [c if type(c) is str else plain_cell(c, file.name, number) for c in row.values()]
        item = layout.item(cells, origin)
        if isinstance(item.fields.get("_fields"), dict):
            item.fields |= item.fields.pop("_fields")
        if with_ids is None:
            with_ids = layout.has_ids
        elif with_ids != layout.has_ids:
            raise origin.error("some rows have an id and some lack it. Give each one.")
        yield item


@lru_cache(maxsize=256)
def _json_layout(keys: tuple[str, ...]) -> ItemColumns:
    """A row with `input` and `output` follows the format, so other names in it are fields."""
    by_key = {column_key(key): key for key in reversed(keys)}
    standard = "input" in by_key and "output" in by_key
    parts = {}
    for part, names in PARTS.items():
        accepted = map(column_key, names[:1] if standard and part != "id" else names)
        match = next((by_key[key] for key in accepted if key in by_key), None)
        parts[part] = part if part in keys else match
    return ItemColumns(keys, parts, typed=True)


@lru_cache(maxsize=256)
def _reads_back(fields: tuple[str, ...], parts: tuple[str, ...]) -> bool:
    """Whether these fields, written beside these parts, would be read back as they are."""
    keys = (*parts, *fields)
    probe = _json_layout(keys).item(keys, Origin("", 0))
    return tuple(probe.fields) == fields and "_fields" not in fields

"""Put into each item the image files that it names. No path leaves the folder of the items."""

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any

import orjson

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.table.cells import column_key
from judgeops.model.definition import ALWAYS_SHOWN
from judgeops.model.item_images import all_images, may_hold_images
from judgeops.model.pictures import size_of, too_large
from judgeops.model.records import Content, Item
from judgeops.model.transcript.images import PART_TYPES, SUFFIXES, Image, split_text

_TEXTS = ("input", "output", "output_b", "reference")
_texts_of = attrgetter(*_TEXTS)
_COLUMN = re.compile(r"(image|img|screenshot|photo|picture)s?(path|file|url)?s?\d*")
_ENDS_AS_IMAGE = re.compile(rf"\.(?i:{'|'.join(suffix[1:] for suffix in SUFFIXES)})")
_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]+:", re.I)


def names_image(value: object) -> bool:
    return isinstance(value, str) and value[-5:].lower().endswith(SUFFIXES) and len(value) < 1000


def file_in(folder: Path, name: str) -> Path | None:
    """The file, if it is within the folder once every link and `..` is followed."""
    with suppress(OSError, ValueError, RuntimeError):
        relative = Path(name.replace("\\", "/"))
        path = (folder / relative).resolve()
        if not relative.is_absolute() and path.is_relative_to(folder.resolve()) and path.is_file():
            return path
    return None


def folder_of(table: str) -> Path | None:
    """A table has its file's path as its name. None for rows that are in no file."""
    return Path(table).parent if Path(table).is_file() else None


class ImageFiles:
    """For the items of one file in `folder`, which is None for rows in memory.

    A cell that only looks like an image's path is text, unless others in its column are images.
    """

    def __init__(self, folder: Path | None, notes: list[str] | None = None) -> None:
        self._folder, self._notes = folder, [] if notes is None else notes
        self._columns_found: set[str] = set()
        self._columns_missing: dict[str, InputError] = {}

    def add_to(self, item: Item) -> Item | None:
        """The images of a column such as `image` join the input, or are the missing output.
        Return the item as it was, if this changed it."""
        if _is_plain(item) and not any(map(_is_image_column, item.fields)):
            return None
        texts, fields, has_parts = _texts_of(item), dict(item.fields), False
        for name in _TEXTS:
            value = getattr(item, name)
            if names_image(value):
                setattr(item, name, self._cell(item, name, value))
            elif value and may_hold_images(value):
                setattr(item, name, self._parts(item, value))
                has_parts = True
        attached: list[str] = []
        for name, value in fields.items():
            if _is_image_column(name) and (images := self._column(item, name, value)):
                attached += images
                del item.fields[name]
            elif name in ALWAYS_SHOWN and names_image(value):
                item.fields[name] = self._cell(item, name, value)
            elif isinstance(value, list | dict) and may_hold_images(value):
                item.fields[name] = self._parts(item, value)
        if attached:
            _attach(item, attached)
        for image in all_images(item) if has_parts and self._folder else ():
            if names_image(image.source) and not _ADDRESS.match(image.source):
                raise self._missing(item, image.source)
        if texts == _texts_of(item) and fields == item.fields:
            return None
        return replace(item, fields=fields, **dict(zip(_TEXTS, texts, strict=True)))

    def finish(self) -> None:
        for name in filter(_is_image_column, self._columns_missing):
            self._notes.append(
                f"The column {quoted(name)} names images that are not in the file's folder, and "
                "judgeops fetches no address. So neither raters nor judges get them."
            )

    def _column(self, item: Item, name: str, value: object) -> list[str]:
        """Its images as data URLs, or none if it holds anything else."""
        if isinstance(value, str) and value.startswith("["):
            with suppress(orjson.JSONDecodeError):
                value = orjson.loads(value)
        cells: list[Any] = value if isinstance(value, list) else [value]
        cells = [self._cell(item, name, cell) if names_image(cell) else cell for cell in cells]
        return cells if all(map(_is_encoded, cells)) else []

    def _cell(self, item: Item, column: str, name: str) -> str:
        if (read := self._read(item, name)) != name:
            self._columns_found.add(column)
        elif _is_image_column(column) or " " not in name:
            self._columns_missing.setdefault(column, self._missing(item, name))
        if column in self._columns_found and column in self._columns_missing:
            raise self._columns_missing[column]
        return read

    def _parts(self, item: Item, content: Any) -> Any:
        if not isinstance(content, str):
            return _with_paths(content, lambda name: self._read(item, name))
        if content.startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError, RecursionError):
                value = orjson.loads(content)
                if (read := self._parts(item, value)) != value:
                    is_list = isinstance(read, list) and all(isinstance(it, dict) for it in read)
                    return read if is_list else [read]
        return content

    def _read(self, item: Item, name: str) -> str:
        """The file as a data URL, or its name if the folder has no such file."""
        if not (self._folder and (path := file_in(self._folder, name))):
            return name
        try:
            if path.stat().st_size > size_limits.IMAGE_BYTES:
                raise too_large()
            kind = Path(name).suffix.lower().replace("jpg", "jpeg")[1:]
            url = f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
            size_of(Image(url, inline=True))
        except InputError as error:
            raise type(error)(f"{item.origin}: the image {quoted(name, 200)} {error}.") from None
        except OSError as error:
            raise item.origin.error(f"cannot read {quoted(name, 200)}: {error.strerror}.") from None
        return url

    def _missing(self, item: Item, name: str) -> InputError:
        return item.origin.error(
            f"the image {quoted(name, 200)} is not a file in this file's folder. Put it there, "
            "and give its path from there. No path or link may lead out of the folder. To upload "
            "a folder, make a ZIP file of it."
        )


def _is_plain(item: Item) -> bool:
    """One quick test of the whole item, which passes if it neither holds nor names an image."""
    try:
        text = orjson.dumps((_texts_of(item), *item.fields.values())).decode()
    except orjson.JSONEncodeError:
        return False
    return not (may_hold_images(text) or _ENDS_AS_IMAGE.search(text))


@lru_cache(maxsize=1024)
def _is_image_column(name: str) -> bool:
    return bool(_COLUMN.fullmatch(column_key(name)))


def _is_encoded(value: object) -> bool:
    pieces = split_text(value, is_data=False) if isinstance(value, str) else []
    return len(pieces) == 3 and not f"{pieces[0]}{pieces[2]}".strip()


def _attach(item: Item, images: list[str]) -> None:
    parts: list[dict[str, Any]] = [{"type": "image", "image": image} for image in images]
    if not item.output:
        item.output = parts
        return
    asked: Content = item.input
    if isinstance(asked, str):
        parts, asked = parts + [{"type": "text", "text": asked}] * bool(asked), []
    item.input = [*asked, {"role": "user", "content": parts}]


def _with_paths(value: Any, read: Callable[[str], str], *, in_image: bool = False) -> Any:
    """A copy in which each path within an image's part has gone through `read`."""
    if isinstance(value, list):
        return [_with_paths(inner, read, in_image=in_image) for inner in value]
    if not isinstance(value, dict):
        return read(value) if in_image and names_image(value) else value
    in_image = in_image or value.get("type") in PART_TYPES
    return {
        key: inner
        if key in ("name", "filename", "title", "alt")
        else _with_paths(inner, read, in_image=in_image or (key == "images" and "role" in value))
        for key, inner in value.items()
    }


def named_files(value: Any, folder: Path) -> Iterator[tuple[str, Path]]:
    """Each image file of the folder that a cell names, which a server would need to read it."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    if isinstance(value, list | tuple | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from named_files(inner, folder)
    elif names_image(name := str(value).strip()) and (path := file_in(folder, name)):
        yield name, path

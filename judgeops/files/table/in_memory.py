"""Rows in memory in the forms that an import and a request take, so that a DataFrame is read
alike here and on a server."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from judgeops.errors import InputError
from judgeops.files.table.reading import TableSource, read_table
from judgeops.model.records import Origin


def as_rows(source: TableSource) -> list[dict[str, Any]]:
    return [row for _, row in _numbered_rows(source)]


@contextmanager
def as_files(sources: Sequence[TableSource], set_name: str | None) -> Iterator[list[Path]]:
    """Paths as they are, and each DataFrame or list of dicts as a file that the block's end
    deletes. Its lines have the rows' numbers."""
    if sources and not set_name and not any(isinstance(it, str | PathLike) for it in sources):
        raise InputError('Rows have no file name to name their set after. Give one, as set="NAME".')
    with TemporaryDirectory(prefix="judgeops-") as folder:
        paths = []
        for place, source in enumerate(sources, start=1):
            if isinstance(source, str | PathLike):
                paths.append(Path(source))
            else:
                stem = "DataFrame" if hasattr(source, "itertuples") else "rows"
                paths.append(Path(folder, f"{stem}{f'-{place}' * (len(sources) > 1)}.jsonl"))
                _write(source, paths[-1])
        try:
            yield paths
        except InputError as error:
            raise error.without(f"{Path(folder)}{os.sep}") from None


def _write(source: TableSource, path: Path) -> None:
    with path.open("wb") as file:
        written = 0
        for number, row in _numbered_rows(source):
            try:
                line = orjson.dumps(row)
            except orjson.JSONEncodeError as error:
                problem = f"this cannot be stored as JSON: {error}. Write it as text."
                raise Origin(path.stem, number).error(problem) from None
            file.write(b"\n" * (number - written - 1) + line + b"\n")
            written = number


def _numbered_rows(source: TableSource) -> Iterator[tuple[int, dict[str, Any]]]:
    table = read_table(source)
    for number, cells in table.records():
        values = cells if table.typed else (None if cell == "" else cell for cell in cells)
        yield number, dict(zip(table.columns, values, strict=True))

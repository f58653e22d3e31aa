"""Open a set folder, a table or rows in memory as a pool, and tell them from a stored set."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.files.checklists.rows import with_check_rows
from judgeops.files.folder.reading import DEFINITION, TABLE_SUFFIXES, read_folder
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import lone_contents
from judgeops.files.table.cells import column_key, text_of
from judgeops.model.pool import Pool
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Item
from judgeops.settings import Settings

_TABLE_ONLY = (
    *("human", "rater", "id", "input", "output", "output_b", "checks", "points"),
    *("reference", "keep", "skip"),
    *("scale", "values", "passing", "range", "pass_mark", "question", "limits", "epsilon"),
)
_HARMLESS = (("family", "family"), ("checks", "none"))
_FILES_ONLY = (
    *("family", "map", "threshold", "lower_is_better", "higher_is_better"),
    *("encoding", "sheet", "regraded"),
)


def refuse_file_options(options: ReadOptions) -> None:
    """Options for reading files would do nothing on a stored set."""
    _refuse(options, (*_TABLE_ONLY, *_FILES_ONLY), "a stored set")


def open_files(source: Any, options: ReadOptions = DEFAULTS) -> Pool:
    """`options.judge` and `options.by` name a table's columns. A set folder declares its own."""
    if isinstance(source, str | os.PathLike):
        source = Path(source)
        if source.name == DEFINITION:
            source = source.parent
        if os.path.isdir(source):  # noqa: PTH112 - false, not an error, for an impossible name
            return _folder_pool(source, options)
    return pool_of(with_check_rows(lone_contents(source, options)), "table")


def is_local(source: Any) -> bool:
    """Whether the source is rows in memory, or a path that exists."""
    return not isinstance(source, str) or os.path.exists(source)  # noqa: PTH110


def stored_name(source: str) -> str | None:
    """The name of the stored set that `source` means, or None for a file or a folder.

    A name that is both a stored set and a folder means the stored set; `./name` is the folder.
    """
    if not is_local(source):
        looks_like_file = Path(source).suffix.lower() in TABLE_SUFFIXES
        if (looks_like_file or os.sep in source) and not _is_stored(source):
            raise NotFoundError(f"There is no file, folder or stored set {quoted(source, 200)}.")
        return source
    return source if is_bare_folder(source) and _is_stored(source) else None


def is_bare_folder(source: str) -> bool:
    """Whether the source is a folder, written as a stored set's name would be."""
    return Path(source).is_dir() and os.sep not in source and not source.startswith(".")


def _is_stored(name: str) -> bool:
    """Asking must not create a database, or import its libraries where there is none."""
    settings = Settings.from_environment()
    if settings.database_url is None and not settings.sqlite_path.exists():
        return False
    from judgeops.sets.opening import stored_set
    from judgeops.workspace import Workspace

    try:
        with Workspace() as workspace:
            stored_set(workspace, name)
    except NotFoundError:
        return False
    return True


def _folder_pool(folder: Path, options: ReadOptions) -> Pool:
    _refuse(options, _TABLE_ONLY, "a set folder")
    contents = read_folder(folder, options)
    if options.lacks("family"):
        contents.definition = contents.definition.model_copy(update={"family_by_input": False})
    elif options.family and column_key(options.family) != "family":
        contents.items = _regrouped(contents.items, options.family)
    pool = pool_of(with_check_rows(contents), "folder")
    if not pool.size:
        raise InputError(f"{folder}: the set has no items. Put them in items.jsonl.")
    return pool


def _regrouped(items: Iterable[Item], field: str) -> Iterator[Item]:
    names: set[str] = set()
    for item in items:
        fields = {column_key(name): value for name, value in item.fields.items()}
        names.update(item.fields)
        yield replace(item, family=text_of(fields.get(column_key(field))) or None)
    if column_key(field) not in map(column_key, names):
        raise NotFoundError(
            f"No item has a field {quoted(field)} for --family. They have: {listed(sorted(names))}."
        )


def _refuse(options: ReadOptions, names: Iterable[str], what: str) -> None:
    """Refuse the options in `names`, which would otherwise be ignored silently."""
    for name in names:
        value = getattr(options, name)
        if value != getattr(DEFAULTS, name) and (name, value) not in _HARMLESS:
            flag = "limit" if name == "limits" else name.replace("_", "-")
            raise InputError(
                f"--{flag} says how to read a table, and this is "
                f"{what}, which has its own definition. Leave the option out."
            )

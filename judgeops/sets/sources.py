"""Open a SOURCE: a stored set's name, a set folder, a table, or rows in memory."""

import os
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.files.folder.reading import DEFINITION, read_folder
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import lone_contents
from judgeops.files.table.cells import column_key, text_of
from judgeops.model.pool import Pool
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Item
from judgeops.settings import Settings

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

_TABLE_ONLY = (
    *("human", "rater", "id", "input", "output", "output_b"),
    *("scale", "values", "passing", "question", "limits"),
)
_FILES_ONLY = (
    *("family", "map", "threshold", "lower_is_better", "higher_is_better"),
    *("encoding", "sheet"),
)


def open_source(
    source: Any, options: ReadOptions = DEFAULTS, workspace: "Workspace | None" = None
) -> Pool:
    """`options.judge` and `options.by` name a table's columns. A set declares its own."""
    if name := stored_name(source, workspace):
        refuse_file_options(options)
        return _stored_pool(name, workspace)
    return open_files(source, options)


def refuse_file_options(options: ReadOptions) -> None:
    """Options for reading files would do nothing on a stored set."""
    _refuse(options, (*_TABLE_ONLY, *_FILES_ONLY), "a stored set")


def open_files(source: Any, options: ReadOptions = DEFAULTS) -> Pool:
    """As `open_source`, but a string is always a path."""
    if isinstance(source, str | os.PathLike):
        source = Path(source)
        if source.name == DEFINITION:
            source = source.parent
        if os.path.isdir(source):  # noqa: PTH112 - false, not an error, for an impossible name
            return _folder_pool(source, options)
    return pool_of(lone_contents(source, options), "table")


def is_local(source: Any) -> bool:
    """Whether the source is rows in memory, or a path that exists."""
    return not isinstance(source, str) or os.path.exists(source)  # noqa: PTH110


def stored_name(source: Any, workspace: "Workspace | None" = None) -> str | None:
    """The name of the stored set that `source` means, or None for a file, a folder or rows.

    A name that is both a stored set and a folder means the stored set; `./name` is the folder.
    """
    if not isinstance(source, str):
        return None
    if not is_local(source):
        looks_like_file = Path(source).suffix.lower() in (
            ".csv",
            ".tsv",
            ".jsonl",
            ".json",
            ".xlsx",
        )
        if (looks_like_file or os.sep in source) and not _is_stored(source, workspace):
            raise NotFoundError(f"There is no file, folder or stored set {quoted(source, 200)}.")
        return source
    return source if is_bare_folder(source) and _is_stored(source, workspace) else None


def is_bare_folder(source: str) -> bool:
    """Whether the source is a folder, written as a stored set's name would be."""
    return Path(source).is_dir() and os.sep not in source and not source.startswith(".")


def _is_stored(name: str, workspace: "Workspace | None") -> bool:
    settings = workspace.settings if workspace else Settings.from_environment()
    if settings.database_url is None and not settings.sqlite_path.exists():
        return False
    from judgeops.sets.opening import stored_set

    try:
        with nullcontext(workspace) if workspace else _default_workspace() as opened:
            stored_set(opened, name)
    except NotFoundError:
        return False
    return True


def _stored_pool(name: str, workspace: "Workspace | None") -> Pool:
    from judgeops.sets.opening import open_pool

    return open_pool(workspace or _default_workspace(), name)


def _default_workspace() -> "Workspace":
    from judgeops.workspace import Workspace

    return Workspace()


def _folder_pool(folder: Path, options: ReadOptions) -> Pool:
    _refuse(options, _TABLE_ONLY, "a set folder")
    contents = read_folder(folder, options)
    if options.lacks("family"):
        contents.definition = contents.definition.model_copy(update={"family_by_input": False})
    elif options.family and column_key(options.family) != "family":
        contents = replace(contents, items=_regrouped(contents.items, options.family))
    pool = pool_of(contents, "folder")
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
    """An option that would silently do nothing."""
    for name in names:
        given = getattr(options, name)
        if given != getattr(DEFAULTS, name) and (name, given) != ("family", "family"):
            flag = "limit" if name == "limits" else name.replace("_", "-")
            raise InputError(
                f"--{flag} says how to read a table, and this is "
                f"{what}, which has its own definition. Leave the option out."
            )

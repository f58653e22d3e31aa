"""Write a set as a folder."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import orjson
from filelock import FileLock, Timeout

from judgeops.errors import InputError, UnavailableError, listed, quoted
from judgeops.files.checklists.listing import as_listed
from judgeops.files.folder import reading as folders
from judgeops.files.folder import records
from judgeops.files.items import item_json
from judgeops.files.table.csv_writing import CsvWriter
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Contents

_COLUMNS: dict[str, tuple[str, ...]] = {
    folders.LABELS: records.LABEL_COLUMNS,
    folders.LABEL_HISTORY: records.LABEL_HISTORY_COLUMNS,
    folders.VERDICTS: records.VERDICT_COLUMNS,
    folders.VERDICT_HISTORY: (*records.VERDICT_COLUMNS, "superseded"),
}


def write_folder(contents: Contents, folder: Path, *, replace: bool = False) -> dict[str, int]:
    """Write every file or none, and count the rows by kind. Other files in `folder` stay.

    Without `replace`, only an earlier export of the same set is overwritten.
    """
    columns, item_ids = _COLUMNS, set[str]()
    if contents.definition.has_checklists:
        contents = as_listed(contents, item_ids)
        columns = {name: (first, "check", *rest) for name, (first, *rest) in _COLUMNS.items()}
    with staged_folder(folder, contents.definition.name, replace=replace) as stage:
        write_answers = partial(_write_answers, stage, columns)
        (stage / folders.DEFINITION).write_bytes(definition_toml(contents.definition).encode())
        labels, verdicts = records.label_rows(contents), records.verdict_rows(contents)
        counts = {
            "items": _write_lines(stage / folders.ITEMS, map(item_json, contents.items)),
            "labels": write_answers(folders.LABELS, folders.LABEL_HISTORY, labels),
            "verdicts": write_answers(folders.VERDICTS, folders.VERDICT_HISTORY, verdicts),
            "rounds": _write_draws(stage, contents),
        }
        if contents.definition.has_checklists:  # an item comes again with checks that it gained
            counts["items"] = len(item_ids)
        _write_lines(stage / folders.BATCHES, records.batch_lines(contents.arrivals))
        versions = sorted(contents.versions, key=lambda v: (v.judge, v.criterion, v.id))
        dumps = (version.model_dump(mode="json", exclude_defaults=True) for version in versions)
        _write_lines(stage / folders.VERSIONS, dumps)
        tables = sorted(contents.history.items())
        history = ({"table": name, "row": row} for name, rows in tables for row in rows)
        _write_lines(stage / folders.HISTORY, history)
    return counts


def _write_lines(path: Path, values: Iterable[object]) -> int:
    count = 0
    with path.open("wb") as file:
        for value in values:
            # Some readers also end a line at these three characters.
            line = orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)
            if not line.isascii():
                for mark in "\x85\u2028\u2029":
                    line = line.replace(mark.encode(), b"\\u%04x" % ord(mark))
            file.write(line)
            count += 1
    if not count and path.name not in (folders.ITEMS, folders.BATCHES):
        path.unlink()
    return count


def _write_answers(
    stage: Path,
    columns: dict[str, tuple[str, ...]],
    name: str,
    history_name: str,
    rows: Iterable[tuple[bool, list[object]]],
) -> int:
    """The current rows go to the file `name`, and the rest to its history."""
    width = len(columns[name])
    with (
        _csv(stage / name, columns[name]) as current,
        _csv(stage / history_name, columns[history_name]) as history,
    ):
        for is_current, cells in rows:
            if is_current:
                current.add(cells[:width])
            else:
                history.add(cells)
    return current.rows + history.rows


def _write_draws(stage: Path, contents: Contents) -> int:
    infos = []
    with _csv(stage / folders.DRAWS, records.DRAW_COLUMNS) as writer:
        for draw in contents.draws:
            infos.append(draw.info.model_dump(mode="json"))
            for row in records.draw_rows(draw):
                writer.add(row)
    return _write_lines(stage / folders.ROUNDS, infos)


@contextmanager
def _csv(path: Path, columns: tuple[str, ...]) -> Iterator[CsvWriter]:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = CsvWriter(file, columns)
        yield writer
    if not writer.rows and path.name in folders.RECORD_FILES:
        path.unlink()


def _check_owner(folder: Path, name: str) -> None:
    present = [file for file in folders.FILES if os.path.lexists(folder / file)]
    # An export that was cut short while its files moved has left its definition behind.
    places = (folder / folders.DEFINITION, folder / folders.UNFINISHED / folders.DEFINITION)
    definition = next((path for path in places if path.is_file()), None)
    with suppress(InputError):
        export = definition if definition and folders.is_exported(definition) else None
        if not present or (export and folders.read_definition(export).name == name):
            return
    raise InputError(
        f"{folder} already has {listed(present)}, which no export of {quoted(name)} wrote. "
        "Choose another folder, or pass --force to replace them."
    )


@contextmanager
def staged_folder(folder: Path, set_name: str, *, replace: bool) -> Iterator[Path]:
    """Yield a staging folder, then move its files into `folder`. The definition is removed first
    and moved last, so a crash cannot leave a mix of two exports that reads as a set."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file. Export to a folder.")
    if not replace:
        _check_owner(folder, set_name)
    created, stage = not folder.exists(), folder / folders.UNFINISHED
    stage.mkdir(parents=True, exist_ok=True)
    lock = FileLock(stage / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise UnavailableError(f"Another export is writing to {folder}. Try again.") from None
    try:
        for name in folders.FILES:
            (stage / name).unlink(missing_ok=True)
        yield stage
        for name in folders.FILES:
            with suppress(FileNotFoundError), (stage / name).open("rb+") as file:
                os.fsync(file.fileno())
    except BaseException:
        lock.release()
        shutil.rmtree(folder if created else stage, ignore_errors=True)
        raise
    with lock:
        (folder / folders.DEFINITION).unlink(missing_ok=True)
        for name in reversed(folders.FILES):
            if (stage / name).exists():
                (stage / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
    lock.release()
    shutil.rmtree(stage, ignore_errors=True)


def definition_toml(definition: SetDefinition) -> str:
    """Defaults are left out, except those that a reader of the file would look for."""
    import tomli_w

    tables = definition.model_dump(mode="json", exclude_defaults=True)
    for name, criterion in definition.criteria.items():
        first = {"question": criterion.question, "scale": criterion.scale}
        table = tables["criteria"][name] = first | tables["criteria"][name]
        scale = criterion.answer_scale
        if scale.fixed_values or scale.continuous:
            del table["values"]
        if scale.passing == scale.default_passing or scale.continuous:
            table.pop("passing", None)
    for name, judge in definition.judges.items():
        table = tables["judges"][name] = {"role": judge.role} | tables["judges"][name]
        try:
            tomli_w.dumps(judge.parameters)
        except TypeError:  # TOML has no null
            table["parameters"] = json.dumps(judge.parameters)
    top = {"name": definition.name, "strata": definition.strata, "holdout": definition.holdout}
    return folders.EXPORT_MARK + tomli_w.dumps(top | tables)

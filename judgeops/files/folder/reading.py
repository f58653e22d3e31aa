"""Read a set folder."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from judgeops.errors import InputError, quoted
from judgeops.files.checklists.lists import as_checklist, lists_checks, naming_column
from judgeops.files.folder import records
from judgeops.files.items import TEXTS, read_items, with_strata
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.table.datafile import parse_json
from judgeops.files.table.reading import read_table
from judgeops.model.definition import SetDefinition
from judgeops.model.item_images import shown_images
from judgeops.model.records import Contents, Draw, Label, Verdict
from judgeops.model.versions import JudgeVersion
from judgeops.validation import read_toml, validated

DEFINITION = "set.toml"
ITEMS = "items.jsonl"
LABELS = "labels.csv"
VERDICTS = "verdicts.csv"
LABEL_HISTORY = "label-history.csv"
VERDICT_HISTORY = "verdict-history.csv"
VERSIONS = "versions.jsonl"
ROUNDS = "rounds.jsonl"
DRAWS = "draws.csv"
HISTORY = "history.jsonl"
BATCHES = "batches.jsonl"
RECORD_FILES = (LABEL_HISTORY, VERDICT_HISTORY, VERSIONS, ROUNDS, DRAWS, HISTORY, BATCHES)
"""The files that only an export writes."""
FILES = (DEFINITION, ITEMS, LABELS, VERDICTS, *RECORD_FILES)
UNFINISHED = ".judgeops-export"
"""The subfolder in which an export is written before its files are moved into place."""

LABEL_NEEDS, VERDICT_NEEDS = records.LABEL_COLUMNS[:4], records.VERDICT_COLUMNS[:4]

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".json", ".xlsx", ".parquet")
Record = TypeVar("Record", Label, Verdict)
EXPORT_MARK = "# Exported by judgeops. Exporting this set here again replaces its files.\n"


class _HistoryLine(BaseModel, defer_build=True):
    table: str
    row: dict[str, Any]


def read_folder(folder: Path, options: ReadOptions = DEFAULTS) -> Contents:
    """The records stream from the files, and `notes` is complete once they are read."""
    notes: list[str] = []
    files = folder_files(folder, notes)
    definition = read_definition(files[DEFINITION])
    if holds_checklists(files, options):
        definition = as_checklist(definition)
    contents = read_parts(files, definition, options, notes)
    strata = contents.definition.strata
    contents.items = with_strata(contents.items, strata, exported=from_export(files))
    return contents


def folder_files(folder: Path, notes: list[str]) -> dict[str, Path]:
    """The set's files by their standard names. `Labels.xlsx` is accepted as `labels.csv`."""
    candidates: dict[str, list[Path]] = defaultdict(list)
    stems = {name.partition(".")[0]: name for name in (ITEMS, LABELS, VERDICTS)}
    for path in sorted(folder.iterdir()):
        stem, suffix = path.stem.lower(), path.suffix.lower()
        if path.name.lower() in FILES:
            candidates[path.name.lower()].append(path)
        elif suffix in TABLE_SUFFIXES and stem in stems:
            candidates[stems[stem]].append(path)
        elif suffix in TABLE_SUFFIXES and (near := get_close_matches(stem, stems, n=1, cutoff=0.7)):
            notes.append(f"Left out {quoted(path.name)}: a set's file is called {stems[near[0]]}.")
    for name, paths in candidates.items():
        if len(paths) > 1:
            raise InputError(
                f"{folder}: {paths[0].name} and {paths[1].name} could each be the set's {name}. "
                "Move one of them out of the folder."
            )
    if DEFINITION not in candidates:
        fix = "add one, or give the path of a table in it"
        if (folder / UNFINISHED).exists():
            fix = "an export to it was cut short. Export again"
        raise InputError(f"{folder}: the folder has no {DEFINITION}; {fix}.")
    return {name: paths[0] for name, paths in candidates.items()}


def read_parts(
    files: dict[str, Path], definition: SetDefinition, options: ReadOptions, notes: list[str]
) -> Contents:
    """Any of a set's files, by their standard names."""

    encoding, sheet = options.encoding, options.sheet

    def answers(
        read: Callable[..., Iterator[Record]], expect: tuple[str, ...], *names: str
    ) -> Iterator[Record]:
        for name in names:
            if name in files and files[name].stat().st_size:
                table = read_table(files[name], expect=expect, encoding=encoding, sheet=sheet)
                if len(files) == 1 and next(table.records(), None) is None:
                    notes.append(f"{files[name].name} has no rows below its header.")
                yield from read(table, definition, options)
                notes.extend(note for note in table.notes if note not in notes)

    def draws() -> Iterator[Draw]:
        if (ROUNDS in files) != (DRAWS in files):
            raise InputError(
                f"{files.get(ROUNDS) or files[DRAWS]}: {ROUNDS} and {DRAWS} say together how the "
                "labelled items were sampled, and one is missing. Restore it."
            )
        if ROUNDS in files:
            table = read_table(files[DRAWS], expect=records.DRAW_COLUMNS, encoding=encoding)
            yield from records.read_draws(files[ROUNDS], table)

    needed = tuple(part for part in TEXTS if not options.lacks(part))
    items = partial(read_items, encoding=encoding, sheet=sheet, notes=notes, needed=needed)

    @cache
    def has_images() -> bool:
        exported = items(files[ITEMS], exported=True) if ITEMS in files else ()
        return any(shown_images(item, definition) for item in exported)

    verdicts = partial(answers, records.read_verdicts, VERDICT_NEEDS, VERDICT_HISTORY, VERDICTS)
    labels = answers(records.read_labels, LABEL_NEEDS, LABEL_HISTORY, LABELS)
    contents = Contents(definition, labels=labels, verdicts=verdicts(), draws=draws(), notes=notes)
    if ITEMS in files:
        contents.items = items(files[ITEMS], exported=from_export(files))
    if VERSIONS in files:
        versions = records.read_lines(files[VERSIONS], JudgeVersion)
        contents.versions = [version.with_images_learnt(has_images) for version in versions]
    if HISTORY in files:
        history: dict[str, list[dict[str, Any]]] = {}
        for line in records.read_lines(files[HISTORY], _HistoryLine):
            history.setdefault(line.table, []).append(line.row)
        contents.history = history
    if BATCHES in files:
        contents.arrivals = records.read_batches(files[BATCHES])
    elif ITEMS in files and from_export(files):
        contents.arrivals = records.first_format_arrivals(
            items(files[ITEMS], exported=True), verdicts()
        )
    return contents


def holds_checklists(files: dict[str, Path], options: ReadOptions) -> bool:
    """Whether the items list checks, and no file answers for whole items. An export says what it
    holds in its definition."""
    if ITEMS not in files or from_export(files):
        return False
    reading: dict[str, Any] = {"encoding": options.encoding, "sheet": options.sheet}
    first = next(read_items(files[ITEMS], **reading), None)
    if not (first and lists_checks(first.fields, options)):
        return False
    paths = [files[name] for name in (LABELS, VERDICTS) if name in files]
    expect = (*LABEL_NEEDS, *VERDICT_NEEDS)
    tables = (read_table(path, expect=expect, **reading) for path in paths if path.stat().st_size)
    return all(naming_column(table, options) for table in tables)


def from_export(files: dict[str, Path]) -> bool:
    marked = DEFINITION in files and is_exported(files[DEFINITION])
    return marked or bool(files.keys() & RECORD_FILES)


def read_definition(path: Path) -> SetDefinition:
    """A definition without a name takes its folder's."""
    values = {"name": path.absolute().parent.name} | read_toml(path)
    judges = values.get("judges")
    for judge in judges.values() if isinstance(judges, dict) else ():
        if isinstance(judge, dict) and isinstance(judge.get("parameters"), str):
            judge["parameters"] = parse_json(judge["parameters"], f"{path}: parameters")
    return validated(SetDefinition, values, str(path))


def is_exported(path: Path) -> bool:
    return path.read_bytes().startswith(EXPORT_MARK.strip().encode())

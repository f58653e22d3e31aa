"""Import files of any kind into one set, all or nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.files.checklists.lists import as_checklist, holds_answers
from judgeops.files.folder import reading as folders
from judgeops.files.importers.as_set import ToolImport
from judgeops.files.items import with_strata
from judgeops.files.mapping.answer_columns import in_known_direction
from judgeops.files.mapping.columns import require_texts
from judgeops.files.mapping.criteria import infer_criterion
from judgeops.files.mapping.flat_table import (
    flat_contents,
    holds_checklists,
    inferred_definition,
    set_name,
)
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Recognised
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents
from judgeops.model.scales import Checklist
from judgeops.model.versions import JudgeVersion, by_age
from judgeops.sets.importing import Imported, import_contents, merged
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.verdicts import stored_versions
from judgeops.workspace import Workspace

_ANSWER_KINDS = ("labels", "verdicts")
_PART_FILES = {"items": folders.ITEMS, "labels": folders.LABELS, "verdicts": folders.VERDICTS}


def import_paths(
    workspace: Workspace,
    actor: Actor,
    paths: Sequence[Path],
    *,
    name: str | None = None,
    options: ReadOptions = DEFAULTS,
    labels_stand: bool | None = None,
    shown_from: Path | None = None,
) -> Imported:
    """Each path is a set folder, one of a set's files, a flat table or another tool's file.

    Messages leave out the folder `shown_from`, in which a server keeps its uploads.
    """
    actor.require("developer", "import")
    hidden = f"{shown_from}{os.sep}" if shown_from else ""
    try:
        contents, pieces = _read(workspace, [Path(path) for path in paths], name, options)
        source = ", ".join(dict.fromkeys(Path(path).name or str(path) for path in paths))
        imported = import_contents(
            workspace, actor, contents, name=name, labels_stand=labels_stand, source=source
        )
    except InputError as error:
        raise error.without(hidden) from None
    notes = [note.replace(hidden, "") for piece in pieces for note in piece.notes]
    return imported.model_copy(update={"notes": list(dict.fromkeys([*notes, *imported.notes]))})


def _read(
    workspace: Workspace, paths: list[Path], name: str | None, options: ReadOptions
) -> tuple[Contents, list[Contents]]:
    """All paths as one `Contents`, and each file's piece, whose notes grow as it is read."""
    if not paths:
        raise InputError("Give at least one file or folder to import.")
    notes: list[str] = []
    folder, other_files = _split_paths(list(dict.fromkeys(paths)), options, notes)
    toml = folder.get(folders.DEFINITION)
    stated = folders.read_definition(toml) if toml else None
    beside = None if stated else _definition_beside(other_files)
    name = name or next((definition.name for definition in (stated, beside) if definition), None)
    other_files.sort(key=lambda source: source.kind in _ANSWER_KINDS)
    first = other_files[0].file.path if other_files else next(iter(folder.values()))
    if not name and all(source.kind in _ANSWER_KINDS for source in other_files):
        raise _needs_set(first, None)
    stored = stored_definition(workspace, name or set_name(first.name))
    stated = stated or (None if stored else beside)
    if stated and options.lacks("family"):
        stated = stated.model_copy(update={"family_by_input": False})
    if stated and (
        stored.has_checklists if stored else _holds_checklists(folder, other_files, options)
    ):
        stated = as_checklist(stated)
    known = merged(stored, stated, declared=True) if stored and stated else stated or stored
    if known:
        _check_restated(known, options, notes)

    from_tools = any(source.tool_file for source in other_files)
    tool_import = ToolImport(open_pool(workspace, stored.name) if stored and from_tools else None)
    pieces = []
    for source in other_files:
        if source.tool_file:
            piece = tool_import.contents(source.tool_file, options, known)
        else:
            is_new = known is None and _holds_checklists(folder, other_files, options)
            piece = _file_contents(source, known, name, new_checklists=is_new)
        known = merged(known, piece.definition, declared=False) if known else piece.definition
        pieces.append(piece)
    if known is None:
        raise _needs_set(first, name)
    pieces.insert(0, folders.read_parts(folder, known, options, notes))

    items = chain.from_iterable(piece.items for piece in pieces)
    verdicts = chain.from_iterable(piece.verdicts for piece in pieces)
    exported = folders.from_export(folder)
    earlier = _versions(workspace, stored.name) if stored and not exported else []
    contents = replace(
        pieces[0],
        definition=_with_inferred(stated, known, stored) if stated else known,
        items=with_strata(items, known.strata, exported=exported),
        labels=chain.from_iterable(piece.labels for piece in pieces),
        verdicts=in_known_direction(verdicts, earlier, options, known.current_name),
        versions=[version for piece in pieces for version in piece.versions],
        notes=[],
        declared=stated is not None,
        regraded=options.regraded,
    )
    return contents, pieces


def _holds_checklists(
    folder: dict[str, Path], other_files: list[Recognised], options: ReadOptions
) -> bool:
    if tables := [source for source in other_files if source.kind == "table"]:
        return all(holds_checklists(source.mapping) for source in tables)
    parts = {_PART_FILES[it.kind]: it.file.path for it in other_files if it.kind in _PART_FILES}
    return folders.holds_checklists(folder | parts, options)


def _split_paths(
    paths: list[Path], options: ReadOptions, notes: list[str]
) -> tuple[dict[str, Path], list[Recognised]]:
    """The files that make up one set folder, by their standard names, and the other files."""
    folder: dict[str, Path] = {}
    other_files = []
    for path in paths:
        if path.is_dir():
            files = folders.folder_files(path, notes)
        elif path.name in folders.RECORD_FILES and not (options.human or options.judge):
            files = {path.name: path}
        elif (source := Recognised(path, options)).kind == "definition":
            files = {folders.DEFINITION: path}
        else:
            other_files.append(source)
            continue
        if repeated := files.keys() & folder.keys():
            name = min(repeated)
            raise InputError(
                f"{folder[name]} and {files[name]} belong to two sets. Import one at a time."
            )
        folder |= files
    if folders.DEFINITION in folder and folders.from_export(folder):
        # An export's splits and batches are read from its files together.
        for source in list(other_files):
            name = source.file.path.name.lower()
            if name == _PART_FILES.get(source.kind) and name not in folder:
                folder[name] = source.file.path
                other_files.remove(source)
    return folder, other_files


def _file_contents(
    source: Recognised, known: SetDefinition | None, name: str | None, *, new_checklists: bool
) -> Contents:
    """A flat table, or one of a set's files on its own."""
    options = source.options
    if source.kind == "table":
        mapping = source.mapping
        adds_to_items = known and mapping.parts["id"]
        if not (mapping.humans or mapping.judges or mapping.parts["output"] or adds_to_items):
            raise InputError(
                f"{source.file.name}: say which columns hold what, with --human, --judge, --input "
                f"and --output. It has: {listed(source.table.columns, most=30)}."
            )
        return flat_contents(mapping, known=known)
    if source.kind == "items" and source.file.path.name.lower() != folders.ITEMS:
        require_texts(source.mapping, known, stored=True)
    notes = []
    if new_checklists:
        criterion = infer_criterion([], options.model_copy(update={"scale": Checklist.name}))
        criteria = {options.criterion or Checklist.default_criterion: criterion}
        answered = holds_answers(source.table, options)
        known = inferred_definition(source.file.name, criteria, options, answered=answered)
        notes.append("Read each item's list of checks. If it is a field, pass --checks none.")
    elif known is None and source.kind == "items":
        criteria = {options.criterion or "correct": infer_criterion([], options)}
        known = inferred_definition(source.file.name, criteria, options, answered=False)
        notes.append(
            f"Found no labels or verdicts in {source.file.name}. If it has some, import it again "
            "with --human and --judge. Import a set.toml to state your own rubric."
        )
    if known is None:
        raise _needs_set(source.file.path, name)
    return folders.read_parts({_PART_FILES[source.kind]: source.file.path}, known, options, notes)


def _check_restated(known: SetDefinition, options: ReadOptions, notes: list[str]) -> None:
    """These options define a new set. Refuse them, or say so, if an existing set ignores them."""
    limits = {name: getattr(known.limits, name) for name in options.stated_limits}
    if limits != options.stated_limits or options.holdout not in (None, known.holdout):
        raise InputError(
            f"The set {quoted(known.name)} has its own limits and holdout share. Leave out "
            "--limit, --epsilon and --holdout, and state limits in its set.toml."
        )
    if options.lacks("family") and known.family_by_input:
        raise InputError(
            f"In the set {quoted(known.name)}, items with the same input are a family. Leave out "
            "--family none, or import a set.toml with `family_by_input = false`."
        )
    if new := [name for name in options.by if fold(name) not in map(fold, known.strata)]:
        notes.append(
            f"The set's strata stay {listed(known.strata)}. To add {listed(new)}, import a "
            "set.toml that lists it, or use `judgeops stratify`."
        )


def _definition_beside(other_files: list[Recognised]) -> SetDefinition | None:
    """A file taken from a set folder belongs to that set."""
    for source in other_files:
        path = source.file.path.with_name(folders.DEFINITION)
        if source.kind in _PART_FILES and path.is_file():
            return folders.read_definition(path)
    return None


def stored_definition(workspace: Workspace, name: str) -> SetDefinition | None:
    try:
        return stored_set(workspace, name).definition
    except NotFoundError:
        return None


def _needs_set(path: Path, name: str | None) -> InputError:
    if name is None:
        return InputError(f"{path}: this is part of a set. Say which, with --set NAME.")
    return NotFoundError(
        f"{path}: this is part of a set, and there is no set {quoted(name)}. "
        "Import its set.toml and its items first, or together with this file."
    )


def _versions(workspace: Workspace, name: str) -> list[JudgeVersion]:
    stored = stored_set(workspace, name)
    with workspace.db.read() as session:
        rows = stored_versions(session, stored.id).values()
    return by_age([row.version for row in rows], stored.definition)


def _with_inferred(
    stated: SetDefinition, known: SetDefinition, stored: SetDefinition | None
) -> SetDefinition:
    """Add what the files imply, without redefining the judges that the set already has."""
    defined = stored.judges if stored else {}
    judges = {name: judge for name, judge in known.judges.items() if name not in defined}
    return merged(stated, known.model_copy(update={"judges": judges}), declared=False)

"""Import files of any kind into one set, all or nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.files.folder import reading as folders
from judgeops.files.folder.definitions import read_definition
from judgeops.files.importers.joining import ToolImport
from judgeops.files.items import with_strata
from judgeops.files.mapping.columns import find_roles
from judgeops.files.mapping.flat_table import (
    flat_contents,
    made_up_definition,
    require_texts,
    set_name,
)
from judgeops.files.mapping.scale_detection import infer_criterion
from judgeops.files.mapping.thresholds import in_known_direction
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Recognised
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents
from judgeops.model.versions import JudgeVersion, by_age
from judgeops.sets.importing import Imported, import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.sets.redefining import merged
from judgeops.store.verdicts import stored_versions
from judgeops.workspace import Workspace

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
        done = import_contents(workspace, actor, contents, name=name, labels_stand=labels_stand)
    except InputError as error:
        raise type(error)(str(error).replace(hidden, "")) from None
    notes = [note.replace(hidden, "") for piece in pieces for note in piece.notes]
    return done.model_copy(update={"notes": list(dict.fromkeys([*notes, *done.notes]))})


def _read(
    workspace: Workspace, paths: list[Path], name: str | None, options: ReadOptions
) -> tuple[Contents, list[Contents]]:
    """All paths as one `Contents`, and its pieces, whose notes grow as they are read."""
    if not paths:
        raise InputError("Give at least one file or folder to import.")
    notes: list[str] = []
    folder, loose = _sorted_out(list(dict.fromkeys(paths)), options, notes)
    stated = read_definition(folder[folders.DEFINITION]) if folders.DEFINITION in folder else None
    beside = None if stated else _definition_beside(loose)
    name = name or next((each.name for each in (stated, beside) if each), None)
    stored = _stored_definition(workspace, name or _own_name(loose, folder))
    stated = stated or (None if stored else beside)
    if stated and options.lacks("family"):
        stated = stated.model_copy(update={"family_by_input": False})
    known = merged(stored, stated, declared=True) if stored and stated else stated or stored
    if known:
        _check_restated(known, options, notes)
    from_tools = any(found.tool_file for found in loose)
    tool_import = ToolImport(open_pool(workspace, stored.name) if stored and from_tools else None)
    pieces = []
    for found in sorted(loose, key=lambda each: each.kind in ("labels", "verdicts")):
        pieces.append(_piece(found, known, name, options, tool_import))
        made = pieces[-1].definition
        known = merged(known, made, declared=False) if known else made
    if known is None:
        raise _needs_set(next(iter(folder.values())), name)
    pieces.insert(0, folders.read_parts(folder, known, options, notes))
    items = chain.from_iterable(piece.items for piece in pieces)
    verdicts = chain.from_iterable(piece.verdicts for piece in pieces)
    exported = folders.from_export(folder)
    earlier = _versions(workspace, stored.name) if stored and not exported else []
    whole = replace(
        pieces[0],
        definition=merged(stated, _new_in(known, stored), declared=False) if stated else known,
        items=with_strata(items, known.strata, exported=exported),
        labels=chain.from_iterable(piece.labels for piece in pieces),
        verdicts=in_known_direction(verdicts, earlier, options),
        versions=[version for piece in pieces for version in piece.versions],
        notes=[],
        declared=stated is not None,
    )
    return whole, pieces


def _sorted_out(
    paths: list[Path], options: ReadOptions, notes: list[str]
) -> tuple[dict[str, Path], list[Recognised]]:
    """The files that make up one set folder, by their standard names, and the other files."""
    folder: dict[str, Path] = {}
    loose = []
    for path in paths:
        if path.is_dir():
            files = folders.folder_files(path, notes)
        elif path.name in folders.RECORD_FILES and not (options.human or options.judge):
            files = {path.name: path}
        elif (found := Recognised(path, options)).kind == "definition":
            files = {folders.DEFINITION: path}
        else:
            loose.append(found)
            continue
        for name in files.keys() & folder.keys():
            raise InputError(
                f"{folder[name]} and {files[name]} belong to two sets. Import one at a time."
            )
        folder |= files
    if folders.DEFINITION in folder and folders.from_export(folder):
        # An export's splits and batches are read from its files together.
        for found in list(loose):
            name = found.file.path.name.lower()
            if name == _PART_FILES.get(found.kind) and name not in folder:
                folder[name] = found.file.path
                loose.remove(found)
    return folder, loose


def _piece(
    found: Recognised,
    known: SetDefinition | None,
    name: str | None,
    options: ReadOptions,
    tool_import: ToolImport,
) -> Contents:
    if found.tool_file is not None:
        return tool_import.contents(found.tool_file, options, known)
    if found.kind == "table":
        roles = find_roles(found.table, options)
        if not (
            roles.humans or roles.judges or roles.parts["output"] or (known and roles.parts["id"])
        ):
            raise InputError(
                f"{found.file.name}: say which columns hold what, with --human, --judge, --input "
                f"and --output. It has: {listed(found.table.columns, most=30)}."
            )
        return flat_contents(found.table, roles, options, known=known)
    if found.kind == "items" and found.file.path.name.lower() != folders.ITEMS:
        require_texts(found.table, find_roles(found.table, options), options, known, stored=True)
    notes = []
    if known is None and found.kind == "items":
        criterion = {options.criterion or "correct": infer_criterion([], options)}
        known = made_up_definition(found.file.name, criterion, options, answered=False)
        notes.append(
            f"Found no labels or verdicts in {found.file.name}. If it has some, import it again "
            "with --human and --judge. Import a set.toml to state your own rubric."
        )
    if known is None:
        raise _needs_set(found.file.path, name)
    return folders.read_parts({_PART_FILES[found.kind]: found.file.path}, known, options, notes)


def _check_restated(known: SetDefinition, options: ReadOptions, notes: list[str]) -> None:
    """Options describe a new set. They must not seem to change one that has a definition."""
    limits = {name: getattr(known.limits, name) for name in options.limits}
    if limits != options.limits or options.holdout not in (None, known.holdout):
        raise InputError(
            f"The set {quoted(known.name)} has its own limits and holdout share. Leave out --limit "
            "and --holdout, and state limits in its set.toml."
        )
    if options.lacks("family") and known.family_by_input:
        raise InputError(
            f"In the set {quoted(known.name)}, items with the same input are a family. Leave out "
            "--family none, or import a set.toml with `family_by_input = false`."
        )
    if new := [name for name in options.by if fold(name) not in map(fold, known.strata)]:
        notes.append(
            f"The set's strata stay {listed(known.strata)}. To add {listed(new)}, import a "
            "set.toml that lists it."
        )


def _definition_beside(loose: list[Recognised]) -> SetDefinition | None:
    """A file taken from a set folder belongs to that set."""
    for found in loose:
        path = found.file.path.with_name(folders.DEFINITION)
        if found.kind in _PART_FILES and path.is_file():
            return read_definition(path)
    return None


def _own_name(loose: list[Recognised], folder: dict[str, Path]) -> str:
    named = [each.file.path for each in loose if each.kind not in ("labels", "verdicts")]
    if not named:
        raise _needs_set(loose[0].file.path if loose else next(iter(folder.values())), None)
    return set_name(named[0].name)


def _stored_definition(workspace: Workspace, name: str) -> SetDefinition | None:
    try:
        return stored_set(workspace, name).definition
    except NotFoundError:
        return None


def _versions(workspace: Workspace, name: str) -> list[JudgeVersion]:
    stored = stored_set(workspace, name)
    with workspace.db.read() as session:
        rows = stored_versions(session, stored.id).values()
    return by_age([row.version for row in rows], stored.definition)


def _new_in(known: SetDefinition, stored: SetDefinition | None) -> SetDefinition:
    """`known` without the stored judges, which an import must not restate."""
    judges = {k: v for k, v in known.judges.items() if not stored or k not in stored.judges}
    return known.model_copy(update={"judges": judges})


def _needs_set(path: Path, name: str | None) -> InputError:
    if name is None:
        return InputError(f"{path}: this is part of a set. Say which, with --set NAME.")
    return NotFoundError(
        f"{path}: this is part of a set, and there is no set {quoted(name)}. "
        "Import its set.toml and its items first, or together with this file."
    )

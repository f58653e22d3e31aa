"""Import files of any kind into one set, all or nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from judgeops.files.mapping.recalling import Recalled
from judgeops.files.mapping.remembered import ROLES, column_names, remembered
from judgeops.files.mapping.same_reading import under_same_reading
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Recognised
from judgeops.files.table.cells import is_among
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Contents
from judgeops.model.scales import Checklist
from judgeops.model.versions import JudgeVersion, by_age
from judgeops.sets.importing import Imported, import_contents, merged
from judgeops.sets.mappings import Memory
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.sets import StoredSet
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
    with hiding(shown_from) as hidden:
        upload = Upload(workspace, actor, paths, name, options)
        imported = upload.store(upload.contents(), labels_stand)
    notes = [note.replace(hidden, "") for note in imported.notes]
    return imported.model_copy(update={"notes": notes})


@contextmanager
def hiding(folder: Path | None) -> Iterator[str]:
    """Leave a folder out of errors. It gives the text to take out of notes."""
    hidden = f"{folder}{os.sep}" if folder else ""
    try:
        yield hidden
    except InputError as error:
        raise error.without(hidden) from None


class Upload:
    """The files of one import, each with the options that are stated or that its set recalls.

    `folder` has the files that make up a set folder, and `sources` the others. `known` is the
    definition of the set that they join, or the one that comes with them. `answered` has the
    criteria that its tables answer, once `contents` has read them.
    """

    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        paths: Sequence[Path],
        name: str | None,
        options: ReadOptions,
    ) -> None:
        actor.require("developer", "import")
        if not paths:
            raise InputError("Give at least one file or folder to import.")
        self._workspace, self._actor, self._options = workspace, actor, options
        self._paths = list(dict.fromkeys(map(Path, paths)))
        self._notes: list[list[str]] = [[]]
        self.folder, self.sources = _split_paths(self._paths, options, self._notes[0])
        toml = self.folder.get(folders.DEFINITION)
        stated = folders.read_definition(toml) if toml else None
        beside = None if stated else _definition_beside(self.sources)
        self.name = name or next((it.name for it in (stated, beside) if it), None)
        self.sources.sort(key=lambda source: source.kind in _ANSWER_KINDS)
        self._first = (
            self.sources[0].file.path if self.sources else next(iter(self.folder.values()))
        )
        if not self.name and all(source.kind in _ANSWER_KINDS for source in self.sources):
            raise _needs_set(self._first, None)
        self.stored = find_stored(workspace, self.name or set_name(self._first.name))
        self._memory = Memory(workspace, actor, self.stored)
        self.recalls: dict[Path, Recalled] = {}
        self.answered: set[str] = set()
        self._recall()

        stored = self.stored.definition if self.stored else None
        stated = stated or (None if stored else beside)
        if stated and options.lacks("family"):
            stated = stated.model_copy(update={"family_by_input": False})
        if stated and (stored.has_checklists if stored else self._holds_checklists()):
            stated = as_checklist(stated)
        self._stated = stated
        self.known = (
            merged(stored, stated, declared=True) if stored and stated else stated or stored
        )

    def _recall(self) -> None:
        for at, source in enumerate(self.sources):
            if recall := self._memory.recall(source):
                self.recalls[source.file.path] = recall
                if recall.options != source.options or recall.scored:
                    self.sources[at] = Recognised(source.file.path, recall.options, recall.scored)
        if self._memory.mappings and folders.DEFINITION not in self.folder:
            # A team's own table may be called like one of a set's files.
            for name, path in [it for it in self.folder.items() if it[1] in self._paths]:
                source = Recognised(path, self._options)
                recall = self._memory.recall(source, same_columns=name != folders.ITEMS)
                if recall and (recall.doubts or recall.options != self._options):
                    self.recalls[path] = recall
                    del self.folder[name]
                    self.sources.append(Recognised(path, recall.options, recall.scored))

    def contents(self) -> Contents:
        """All files as one stream of records."""
        known, stated, options = self.known, self._stated, self._options
        for recall in self.recalls.values():
            if recall.doubts:
                raise recall.doubts[0]
            self._notes.append(list(recall.notes))
        if known:
            _check_restated(known, options)

        stored = self.stored.definition if self.stored else None
        from_tools = any(source.tool_file for source in self.sources)
        pool = open_pool(self._workspace, stored.name) if stored and from_tools else None
        tool_import, pieces, mappings = ToolImport(pool), [], []
        exported = folders.from_export(self.folder)
        earlier = _versions(self._workspace, stored.name) if stored and not exported else []
        for source in self.sources:
            if source.tool_file:
                piece = tool_import.contents(source.tool_file, options, known)
            else:
                is_new = known is None and self._holds_checklists()
                piece = _file_contents(source, known, self.name, new_checklists=is_new)
            if _is_mapped(source):
                mappings.append(remembered(source.mapping, piece.definition))
                self.answered.update(piece.definition.criteria)
                if stored and source.options.map:
                    piece.verdicts = under_same_reading(
                        piece.verdicts, source.mapping, earlier, stored.current_name
                    )
            if self._adds_only_answers(source):
                piece.items = self._memory.only_stored(piece.items, source.mapping)
            known = merged(known, piece.definition, declared=False) if known else piece.definition
            pieces.append((piece, source.options))
        if known is None:
            raise _needs_set(self._first, self.name)
        pieces.insert(0, (folders.read_parts(self.folder, known, options, self._notes[0]), options))
        self._notes += [piece.notes for piece, _ in pieces]  # they grow as a piece is read

        items = chain.from_iterable(piece.items for piece, _ in pieces)
        return replace(
            pieces[0][0],
            definition=_with_inferred(stated, known, stored) if stated else known,
            items=with_strata(items, known.strata, exported=exported),
            labels=chain.from_iterable(piece.labels for piece, _ in pieces),
            verdicts=chain.from_iterable(
                in_known_direction(piece.verdicts, earlier, own, known.current_name)
                for piece, own in pieces
            ),
            versions=[version for piece, _ in pieces for version in piece.versions],
            notes=[],
            declared=stated is not None,
            regraded=options.regraded,
            mappings=[mapping.model_dump(mode="json") for mapping in mappings],
        )

    def store(self, contents: Contents, labels_stand: bool | None) -> Imported:
        imported = import_contents(
            self._workspace,
            self._actor,
            contents,
            name=self.name,
            labels_stand=labels_stand,
            source=", ".join(dict.fromkeys(path.name or str(path) for path in self._paths)),
        )
        return imported.model_copy(update={"notes": self.notes(*imported.notes)})

    def notes(self, *more: str) -> list[str]:
        """What was inferred or left out, as far as the files have been read."""
        return list(dict.fromkeys([*chain.from_iterable(self._notes), *more]))

    def _adds_only_answers(self, source: Recognised) -> bool:
        recall, alone = self.recalls.get(source.file.path), len(self._paths) == 1
        has_checks = self.known is not None and self.known.has_checklists
        return bool(recall and recall.answers_only and alone and not has_checks)

    def _holds_checklists(self) -> bool:
        if tables := [source for source in self.sources if source.kind == "table"]:
            return all(holds_checklists(source.mapping) for source in tables)
        parts = {
            _PART_FILES[it.kind]: it.file.path for it in self.sources if it.kind in _PART_FILES
        }
        return folders.holds_checklists(self.folder | parts, self._options)


def _split_paths(
    paths: list[Path], options: ReadOptions, notes: list[str]
) -> tuple[dict[str, Path], list[Recognised]]:
    """The files that make up one set folder, by their standard names, and the other files."""
    folder: dict[str, Path] = {}
    other_files = []
    names_columns = any(
        column_names(options, role) for role in ROLES if role not in ("by", "family")
    )
    for path in paths:
        if path.is_dir():
            files = folders.folder_files(path, notes)
        elif path.name in folders.RECORD_FILES and not names_columns:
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


def _is_mapped(source: Recognised) -> bool:
    """Whether its columns' roles are open to options. Those of a set's own files are not."""
    is_own = source.file.path.name.lower() == folders.ITEMS
    return source.kind == "table" or (source.kind == "items" and not is_own)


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
    if _is_mapped(source):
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


def _check_restated(known: SetDefinition, options: ReadOptions) -> None:
    """These options define a new set. Refuse them if an existing set would ignore them."""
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


def new_strata(definition: SetDefinition, options: ReadOptions) -> list[str]:
    """The fields that the options name as strata, and the set does not."""
    return [name for name in options.by if not is_among(name, definition.strata)]


def _definition_beside(other_files: list[Recognised]) -> SetDefinition | None:
    """A file taken from a set folder belongs to that set."""
    for source in other_files:
        path = source.file.path.with_name(folders.DEFINITION)
        if source.kind in _PART_FILES and path.is_file():
            return folders.read_definition(path)
    return None


def find_stored(workspace: Workspace, name: str) -> StoredSet | None:
    try:
        return stored_set(workspace, name)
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

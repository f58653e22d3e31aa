"""Show what an import would do, by running it without storing anything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from judgeops.access import Actor
from judgeops.errors import ForbiddenError, InputError, listed
from judgeops.files.checklists.rows import with_check_rows
from judgeops.files.mapping.guessing import KnownNames, guessed
from judgeops.files.mapping.preview import FilePreview, preview
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.recognising import Recognised
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Verdict
from judgeops.remedies import Remedy
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import Upload, hiding, new_strata
from judgeops.validation import validated
from judgeops.workspace import Workspace

Record = TypeVar("Record")


class ImportPreview(Result):
    """With a `problem`, the import would be refused, and each of `remedies` is one way to mend it.

    `added` and `known` are as in the import's result, but a developer's verdicts all count as
    added, since the difference would show held-out ones. `criteria`, `strata` and `holdout` are
    what the set would have. `suggested` has the options that a table's columns suggest besides.
    """

    set: str | None = None
    creates: bool = False
    files: list[FilePreview] = []
    criteria: dict[str, Criterion] = {}
    strata: list[str] = []
    holdout: float | None = None
    added: dict[str, int] = {}
    known: dict[str, int] = {}
    notes: list[str] = []
    suggested: dict[str, Any] = {}
    problem: str | None = None
    remedies: list[Remedy] = []


def preview_paths(
    workspace: Workspace,
    actor: Actor,
    paths: Sequence[Path],
    *,
    name: str | None = None,
    options: ReadOptions = DEFAULTS,
    labels_stand: bool | None = None,
    shown_from: Path | None = None,
) -> ImportPreview:
    """The arguments are those of `import_paths`."""
    actor.require("developer", "import")
    found: dict[str, Any] = {"set": name}
    try:
        with hiding(shown_from) as hidden:
            upload = Upload(workspace, actor, paths, name, options)
            sources = _shown_sources(upload, paths, options)
            found["creates"] = upload.stored is None
            found["files"] = [_file_preview(upload, source) for source in sources]
            found["suggested"] = _suggested(workspace, upload, sources)
            found |= _outcome(actor, upload, options, labels_stand)
            found["notes"] = [note.replace(hidden, "") for note in found["notes"]]
    except InputError as error:
        found |= {"problem": error.problem, "remedies": list(error.remedies)}
    except ForbiddenError as error:
        found["problem"] = str(error)
    return ImportPreview(**found)


def suggested_options(
    workspace: Workspace,
    actor: Actor,
    paths: Sequence[Path],
    name: str | None,
    options: ReadOptions,
) -> dict[str, Any]:
    """The `suggested` of a preview, without the rest of its work."""
    with suppress(InputError):  # the preview names the problem
        upload = Upload(workspace, actor, paths, name, options)
        return _suggested(workspace, upload, _shown_sources(upload, paths, options))
    return {}


def _shown_sources(upload: Upload, paths: Sequence[Path], options: ReadOptions) -> list[Recognised]:
    """A set folder's files have fixed columns. One that comes alone may be a table of that name."""
    if len(paths) == 1 and list(upload.folder.values()) == list(paths):
        return [Recognised(paths[0], options)]
    return upload.sources


def _file_preview(upload: Upload, source: Recognised) -> FilePreview:
    recall = upload.recalls.get(source.file.path)
    return preview(source, upload.known, recall.columns if recall else ())


def _suggested(workspace: Workspace, upload: Upload, sources: list[Recognised]) -> dict[str, Any]:
    if len(sources) != 1 or sources[0].kind not in ("table", "items"):
        return {}
    source, known = sources[0], None
    recall = upload.recalls.get(source.file.path)
    if recall and recall.doubts:  # a guess must not answer for the user
        return {}
    if upload.stored:
        pool = open_pool(workspace, upload.stored.name)
        raters = {rater for labels in pool.labels.values() for rater in labels.raters}
        known = KnownNames(raters, pool.definition.judges, pool.definition.strata, pool.field_names)
    try:
        guess = guessed(source.mapping, known).model_dump(mode="json")
    except InputError:  # the import names the problem
        return {}
    stated = source.options.model_dump(mode="json")
    return {name: value for name, value in guess.items() if value != stated[name]}


def _outcome(
    actor: Actor, upload: Upload, options: ReadOptions, labels_stand: bool | None
) -> dict[str, Any]:
    contents, counts = upload.contents(), Counter[str]()
    definition, known = contents.definition, {}
    if upload.stored is None:
        definition = _as_new_set(contents, upload.name, counts)
        notes = upload.notes(*definition.notes())
    else:
        if not actor.has("lead"):
            contents.verdicts = _withheld(definition, contents.verdicts, counts)
        tried = upload.store(replace(contents, dry_run=True), labels_stand)
        counts.update(tried.added)
        known, notes = tried.known, tried.notes
    strata = new_strata(definition, options)
    if strata and not actor.has("lead"):
        notes.append(f"Only a lead can add {listed(strata)} to the strata.")
    answered = upload.answered or definition.criteria
    return {
        "set": upload.name or definition.name,
        "criteria": {name: it for name, it in definition.criteria.items() if name in answered},
        "strata": [*definition.strata, *(strata if actor.has("lead") else ())],
        "holdout": definition.holdout,
        "added": dict(+counts),
        "known": known,
        "notes": notes,
    }


def _as_new_set(contents: Contents, name: str | None, counts: Counter[str]) -> SetDefinition:
    """Check and count in memory, which needs no database."""
    validated(
        SetDefinition, contents.definition.model_dump() | ({"name": name} if name else {}), ""
    )
    contents = with_check_rows(contents)
    contents.labels = _counted(contents.labels, counts, "labels")
    contents.verdicts = _counted(contents.verdicts, counts, "verdicts")
    pool = pool_of(contents)
    counts.update(items=pool.size, rounds=len(pool.rounds))
    if pool.definition.has_checklists:
        rows = pool.within("all").nonzero()[0]
        counts["items"], counts["checks"] = pool.count_items(rows), len(rows)
    return pool.definition


def _counted(records: Iterable[Record], counts: Counter[str], kind: str) -> Iterator[Record]:
    for record in records:
        counts[kind] += 1
        yield record


def _withheld(
    definition: SetDefinition, verdicts: Iterable[Verdict], counts: Counter[str]
) -> Iterator[Verdict]:
    """Count verdicts without comparing them with the stored ones. An evaluation judge's pass on, to
    be refused."""
    sealed = {fold(name) for name, judge in definition.judges.items() if judge.role == "evaluation"}
    for verdict in _counted(verdicts, counts, "verdicts"):
        if fold(definition.current_name(verdict.judge)) in sealed:
            yield verdict

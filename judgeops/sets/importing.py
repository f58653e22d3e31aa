"""Add to a stored set: records, verdicts from a judge run, or a change to its definition."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from judgeops.access import Actor
from judgeops.errors import quoted
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents, Verdict
from judgeops.results import Result
from judgeops.sets.redefining import approved, check_roles, merged
from judgeops.store.judge_endpoints import record_endpoints, with_fingerprints
from judgeops.store.sets import find_set, get_set
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.writing import write_contents
from judgeops.store.verdicts import stored_versions
from judgeops.validation import validated
from judgeops.workspace import Workspace

Record = TypeVar("Record")


class Imported(Result):
    """`added` counts what was new, and `known` what the set already had, by kind of record."""

    set: str
    created: bool
    added: dict[str, int]
    known: dict[str, int]
    notes: list[str]


def import_contents(
    workspace: Workspace,
    actor: Actor,
    contents: Contents,
    *,
    name: str | None = None,
    labels_stand: bool | None = None,
) -> Imported:
    """Create the set or add to it: the import is atomic and idempotent."""
    imported = contents.definition
    name = validated(
        SetDefinition, imported.model_dump() | {"name": name or imported.name}, ""
    ).name

    def redefine(stored: SetDefinition | None) -> SetDefinition:
        if stored is None:
            return imported.model_copy(update={"name": name})
        return merged(stored, imported, declared=contents.declared)

    return _write(workspace, actor, name, redefine, contents, labels_stand)


def edit_definition(
    workspace: Workspace,
    actor: Actor,
    name: str,
    edit: Callable[[SetDefinition], SetDefinition],
    *,
    labels_stand: bool | None = None,
) -> None:
    """Change a stored set's definition. `labels_stand` keeps labels after a rewording."""
    with workspace.db.read() as session:
        definition = get_set(session, name).definition

    def redefine(stored: SetDefinition | None) -> SetDefinition:
        edited = edit(stored or definition).model_dump(warnings=False) | {"name": name}
        return validated(SetDefinition, edited, f"The set {quoted(name)}")

    _write(workspace, actor, name, redefine, Contents(definition), labels_stand)


def _write(
    workspace: Workspace,
    actor: Actor,
    name: str,
    redefine: Callable[[SetDefinition | None], SetDefinition],
    contents: Contents,
    labels_stand: bool | None,
) -> Imported:
    actor.require("developer", "import")
    if contents.history:
        actor.require("lead", "import a set's history")
    with workspace.db.exclusive("set", name, doing=f"writing to the set {name!r}"):
        with workspace.db.read() as session:
            stored = find_set(session, name)
            versions = stored_versions(session, stored.id) if stored else {}
        definition = redefine(stored.definition if stored else None)
        if stored:
            definition = approved(actor, stored.definition, definition, labels_stand=labels_stand)
            contents = _permitted(actor, definition, contents)
        check_roles(definition, [*contents.versions, *(row.version for row in versions.values())])
        area = StagingArea(workspace.db, stored, definition)
        write_contents(area, actor, with_fingerprints(definition, workspace.settings), contents)
        record_endpoints(workspace.db, workspace.settings, name)
    return Imported(
        set=name,
        created=stored is None,
        added=dict(+area.added),
        known=dict(+area.known),
        notes=[*contents.notes, *definition.notes(), *area.notes],
    )


def _permitted(actor: Actor, definition: SetDefinition, contents: Contents) -> Contents:
    """A developer may add items and development judges' verdicts, and nothing else."""
    if actor.has("lead"):
        return contents
    evaluation_judges = {
        fold(name) for name, spec in definition.judges.items() if spec.role == "evaluation"
    }

    def lead_only(records: Iterable[Record], what: str) -> Iterator[Record]:
        for record in records:
            actor.require("lead", f"import {what} into a stored set")
            yield record

    def verdicts() -> Iterator[Verdict]:
        for verdict in contents.verdicts:
            if fold(verdict.judge) in evaluation_judges:
                actor.require("lead", "import an evaluation judge's verdicts")
            yield verdict

    return replace(
        contents,
        labels=lead_only(contents.labels, "labels"),
        verdicts=verdicts(),
        draws=lead_only(contents.draws, "rounds"),
    )

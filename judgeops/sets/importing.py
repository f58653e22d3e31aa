"""Add records to a stored set or change its definition, and check who may make which change."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from judgeops.access import Actor
from judgeops.errors import InputError, quoted
from judgeops.files.checklists.rows import CheckRows
from judgeops.model.definition import Criterion, Judge, SetDefinition
from judgeops.model.deleted_judges import DeletedJudge
from judgeops.model.identity import digest, fold
from judgeops.model.judge_names import renamed_judges, under_current_names
from judgeops.model.records import Contents, Verdict
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result, optional
from judgeops.sets.erased_raters import contents_with_pseudonyms
from judgeops.store.erasure.arrivals import Arrivals
from judgeops.store.judge_endpoints import record_endpoints, with_fingerprints
from judgeops.store.pools import load_pool
from judgeops.store.sets import StoredSet, deleted_judges, earlier_shares, find_set, get_set
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.recording import Provenance
from judgeops.store.staging.writing import write_contents
from judgeops.store.verdicts import stored_versions
from judgeops.validation import validated
from judgeops.workspace import Workspace

Record = TypeVar("Record")


class Imported(Result):
    """`added` counts what was new, and `known` what the set already had, by kind of record.
    `labels_set_aside` counts the labels that a rewording took out of the figures."""

    set: str
    created: bool
    added: dict[str, int]
    known: dict[str, int]
    notes: list[str]
    labels_set_aside: int | None = optional()


def import_contents(
    workspace: Workspace,
    actor: Actor,
    contents: Contents,
    *,
    name: str | None = None,
    labels_stand: bool | None = None,
    source: str | None = "records",
    state: Mapping[str, Any] | None = None,
) -> Imported:
    """Create the set or add to it: the import is atomic and idempotent.

    It is recorded under `source`, and can be undone. The source None is for verdicts that judgeops
    got by its own calls. `state` is read once the contents have been, and `import_state` finds it.
    """
    imported = contents.definition
    name = name or imported.name
    name = validated(SetDefinition, imported.model_dump() | {"name": name}, "").name

    def redefine(stored: SetDefinition | None) -> SetDefinition:
        if stored is None:
            return imported.model_copy(update={"name": name})
        return merged(stored, imported, declared=contents.declared)

    remembered = {} if state is None else state
    provenance = None if source is None else Provenance(actor.name, source, remembered)
    return _write(workspace, actor, name, redefine, contents, labels_stand, provenance=provenance)


def edit_definition(
    workspace: Workspace,
    actor: Actor,
    name: str,
    edit: Callable[[SetDefinition], SetDefinition],
    *,
    labels_stand: bool | None = None,
    task_fields: Iterable[str] = (),
) -> Imported:
    """Change a stored set's definition. `labels_stand` keeps labels after a rewording. The
    `task_fields` have been shown to hold no label, so a developer's rule may read them."""
    with workspace.db.read() as session:
        definition = get_set(session, name).definition

    def redefine(stored: SetDefinition | None) -> SetDefinition:
        edited = edit(stored or definition).model_dump(warnings=False) | {"name": name}
        return validated(SetDefinition, edited, f"The set {quoted(name)}")

    return _write(workspace, actor, name, redefine, Contents(definition), labels_stand, task_fields)


def _write(
    workspace: Workspace,
    actor: Actor,
    name: str,
    redefine: Callable[[SetDefinition | None], SetDefinition],
    contents: Contents,
    labels_stand: bool | None,
    task_fields: Iterable[str] = (),
    provenance: Provenance | None = None,
) -> Imported:
    actor.require("developer", "import")
    if contents.history:
        actor.require("lead", "import a set's history")
    with workspace.db.exclusive("set", name, doing=f"writing to the set {name!r}"):
        with workspace.db.read() as session:
            stored = find_set(session, name)
            versions = stored_versions(session, stored.id) if stored else {}
            deleted = deleted_judges(session, stored.id) if stored else []
        arrivals = Arrivals(workspace.db, stored, contents)
        definition = arrivals.redacted(redefine(stored.definition if stored else None))
        share_notes: list[str] = []
        if stored:
            definition, share_notes = _with_reduced_holdout(workspace, stored, definition)
            definition = _approved(actor, stored.definition, definition, labels_stand=labels_stand)
            _check_fields_read(actor, stored.definition, definition, task_fields)
            contents = _permitted(actor, definition, under_current_names(contents, definition))
        set_aside = _labels_set_aside(workspace, stored.definition, definition) if stored else 0
        checks = None
        if definition.has_checklists:
            open_stored = partial(load_pool, workspace.db, workspace.columns, name)
            checks = CheckRows(definition, open_stored if stored else None)
            contents = checks.contents(contents)
        contents = arrivals.contents(
            contents_with_pseudonyms(contents, arrivals.tombstones), definition
        )
        known = [*contents.versions, *(row.version for row in versions.values())]
        _check_roles(definition, known, deleted)
        area = StagingArea(workspace.db, stored, definition)
        fingerprinted = with_fingerprints(definition, workspace.settings)
        write_contents(area, actor, fingerprinted, contents, provenance)
        record_endpoints(workspace.db, workspace.settings, name)
    if checks:
        for counts, key in ((area.added, "added"), (area.known, "known")):
            counts["checks"], counts["items"] = counts["items"], checks.counts[key]
        area.added["changes"] = area.added.pop("fields", 0)
    notes = [*contents.notes, *definition.notes(), *area.notes, *arrivals.notes, *share_notes]
    if set_aside:
        notes.append(set_aside_sentence(set_aside))
    return Imported(
        set=name,
        created=stored is None,
        added=dict(+area.added),
        known=dict(+area.known),
        notes=notes,
        labels_set_aside=set_aside or None,
    )


def _labels_set_aside(workspace: Workspace, before: SetDefinition, after: SetDefinition) -> int:
    """The ratings, and items with a ruling, that count under `before` and not under `after`."""
    ended = [
        name for name, old in before.criteria.items() if not after.criteria[name].stands(old.rubric)
    ]
    if not ended:
        return 0
    labels = load_pool(workspace.db, workspace.columns, before.name).labels
    return sum(len(labels[name].position) + int(labels[name].adjudicated.sum()) for name in ended)


def set_aside_sentence(count: int) -> str:
    labels = "1 earlier label is" if count == 1 else f"{count:,} earlier labels are"
    return f"{labels} set aside, and in no figure."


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


def merged(stored: SetDefinition, imported: SetDefinition, *, declared: bool) -> SetDefinition:
    """Settings that a file declares replace the stored ones, and the others are kept. A definition
    that was inferred from a table only adds new criteria and judges."""
    imported = renamed_judges(imported, stored.current_name)
    if not declared:
        criteria, judges = imported.criteria | stored.criteria, imported.judges | stored.judges
        return stored.model_copy(update={"criteria": criteria, "judges": judges})
    judges = stored.judges | imported.judges
    for name, judge in imported.judges.items():
        if name in stored.judges and "role" not in judge.model_fields_set:
            judges[name] = judge.model_copy(update={"role": stored.judges[name].role})
    stated = {name: getattr(imported, name) for name in imported.model_fields_set - {"name"}}
    criteria = stored.criteria | imported.criteria
    former = {
        key: names for key, names in imported.former_names.items() if key not in stored.judges
    }
    stated["former_names"] = stored.former_names | former
    return stored.model_copy(update=stated | {"criteria": criteria, "judges": judges})


def _with_reduced_holdout(
    workspace: Workspace, stored: StoredSet, stated: SetDefinition
) -> tuple[SetDefinition, list[str]]:
    """A folder or an export from before `holdout reduce` still states the old share."""
    share = stored.definition.holdout
    if stated.holdout <= share:
        return stated, []
    with workspace.db.read() as session:
        if stated.holdout not in earlier_shares(session, stored.id):
            return stated, []
    note = f"The holdout was reduced from a share of {stated.holdout:g}, and stays at {share:g}."
    return stated.model_copy(update={"holdout": share}), [note]


def _approved(
    actor: Actor, before: SetDefinition, after: SetDefinition, *, labels_stand: bool | None
) -> SetDefinition:
    """Check a change, and return `after` with each reworded criterion recording whether its
    earlier labels remain valid. They are not used until `labels_stand` decides that."""
    for kind, removed in (
        ("criterion", before.criteria.keys() - after.criteria.keys()),
        ("judge", before.judges.keys() - after.judges.keys()),
    ):
        if removed:
            raise InputError(
                f"The {kind} {quoted(min(removed))} cannot be removed from a stored set."
            )
    criteria = {
        name: _reworded(name, before.criteria.get(name, criterion), criterion, labels_stand)
        for name, criterion in after.criteria.items()
    }
    after = after.model_copy(update={"criteria": criteria})
    if problem := after.former_name_problem():
        raise InputError(f"{problem}.")
    if after.holdout != before.holdout:
        raise InputError(
            f"The set's holdout share is {before.holdout}, and cannot become {after.holdout}: "
            "items would cross between tune and holdout. Import under a new name with --set."
        )
    if after.model_dump(exclude={"judges"}) != before.model_dump(exclude={"judges"}):
        actor.require("lead", "change a set's rubric, strata or limits")
    for name, judge in after.judges.items():
        old = before.judges.get(name)
        if old is None:
            require_new_judge([known for known in after.judges if known != name], name)
        if judge != old and "evaluation" in (judge.role, old and old.role):
            actor.require("lead", "add or change an evaluation judge")
        if old and (old.role, judge.role) == ("development", "evaluation"):
            raise InputError(
                f"{quoted(name)} is a development judge, and cannot become an evaluation judge: "
                "development has already seen it. Add another judge for evaluation."
            )
    return after


def _check_fields_read(
    actor: Actor, before: SetDefinition, after: SetDefinition, task_fields: Iterable[str]
) -> None:
    """An undeclared field may hold a label. A cascade's count of verdicts would show it."""

    def read(definition: SetDefinition) -> set[str]:
        rules = (it.combination for it in definition.judges.values() if it.role == "development")
        return {fold(name) for rule in rules if rule for name in rule.fields}

    if new := read(after) - read(before) - set(map(fold, [*after.strata, *task_fields])):
        actor.require("lead", f"let a rule read {quoted(min(new))}, which is not a stratum")


def require_new_judge(known: Iterable[str], name: str) -> None:
    for other in known:
        if fold(other) == fold(name):
            raise InputError(
                f"The set already has the judge {quoted(other)}, and names ignore letter case. "
                f"Choose another name for a new judge, or write {quoted(other)} to change that one."
            )


def configuration_key(judge: Judge, configured: Judge | JudgeVersion) -> str | None:
    """What makes two judges' settings the same, or None where the model is unknown."""
    model = configured.model or judge.endpoint
    return digest(model, configured.prompt, configured.parameters) if model else None


def _check_roles(
    definition: SetDefinition, versions: Iterable[JudgeVersion], deleted: Iterable[DeletedJudge]
) -> None:
    """No configuration, past or present, may serve both a development and an evaluation judge."""
    configurations: list[tuple[str, Judge | JudgeVersion]] = [*definition.judges.items()]
    configurations += [(version.judge, version) for version in versions]
    judges_by_configuration: dict[str, dict[str, str]] = {
        key: {gone.role: gone.judge}
        for gone in deleted
        if gone.role == "development"
        for key in gone.configurations
    }
    for name, configured in configurations:
        judge = definition.judges.get(name, Judge())
        if key := configuration_key(judge, configured):
            judges_by_configuration.setdefault(key, {})[judge.role] = name
    for roles in judges_by_configuration.values():
        if len(roles) > 1:
            raise InputError(
                f"The development judge {quoted(roles['development'])} and the evaluation judge "
                f"{quoted(roles['evaluation'])} have had the same model, prompt and parameters. "
                "One judge version cannot hold both roles: give them different models or prompts."
            )


def _reworded(name: str, old: Criterion, new: Criterion, labels_stand: bool | None) -> Criterion:
    if old.scale != new.scale or not new.answer_scale.takes_answers_of(old.answer_scale):
        raise InputError(
            f"The scale of {quoted(name)} cannot change, since its labels and verdicts use it. "
            "Add a criterion with a new name."
            + (" A range may only be widened." if old.range else "")
        )
    if new.question != old.question and not new.question.strip():
        raise InputError(f"The question of {quoted(name)} is blank. Write what raters are asked.")
    accepts, awaits = old.accepts, old.awaits
    if new.rubric != old.rubric:
        accepts, awaits = (), (*awaits, *accepts, old.rubric)
    if labels_stand is not None:
        if labels_stand:
            accepts = (*accepts, *awaits)
        awaits = ()
    return new.model_copy(update={"accepts": accepts, "awaits": awaits})

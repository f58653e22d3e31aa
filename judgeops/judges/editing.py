"""Add a judge to a stored set, or change one."""

from collections.abc import Iterable, Mapping

from pydantic import JsonValue

from judgeops.access import Actor
from judgeops.errors import ConflictError, InputError, quoted
from judgeops.judges.endpoints import Endpoint, endpoint_of
from judgeops.judges.prompts import Prompter
from judgeops.model.categories import as_text
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import digest, fold
from judgeops.results import Result
from judgeops.sets.importing import edit_definition, require_new_judge
from judgeops.sets.opening import stored_set
from judgeops.validation import validated
from judgeops.workspace import Workspace


class JudgeSaved(Result):
    """`new_version` is true if verdicts given so far no longer describe the judge."""

    set: str
    judge: str
    created: bool
    new_version: bool
    configuration: Judge


def endpoint_names(workspace: Workspace, actor: Actor) -> list[str]:
    """The endpoints that a judge may name. Only the operator sees their addresses."""
    actor.require("developer", "see the endpoints")
    return list(workspace.settings.entries("endpoints", Endpoint))


def configuration_stamp(configuration: Judge) -> str:
    return digest(configuration.model_dump())


def save_judge(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    changes: Mapping[str, JsonValue],
    *,
    must_be_new: bool = False,
    based_on: str | None = None,
    task_fields: Iterable[str] = (),
) -> JudgeSaved:
    """`changes` holds fields of `Judge`, and the rest stay. A parameter set to None is removed.

    `based_on` is the `configuration_stamp` of what the editor saw. If the judge has changed since,
    nothing is saved. `task_fields` are as for `edit_definition`.
    """
    actor.require("developer", "add or change a judge")
    if not must_be_new:
        judge = stored_set(workspace, name).definition.current_name(judge)
    previous: Judge | None = None
    spec = Judge()

    def edit(definition: SetDefinition) -> SetDefinition:
        """Runs under the set's lock, so that no other edit comes between."""
        nonlocal previous, spec
        previous = definition.judges.get(judge)
        roles = [known.role for key, known in definition.judges.items() if fold(key) == fold(judge)]
        if "evaluation" in (changes.get("role"), *roles):
            actor.require("lead", "add or change an evaluation judge")
        if previous is None:
            require_new_judge(definition.judges, judge)
        elif must_be_new:
            raise InputError(f"The set has a judge {quoted(judge)}. Change it on its own page.")
        if previous and based_on not in (None, configuration_stamp(previous)):
            raise ConflictError(
                f"Someone else changed {quoted(judge)} while you were editing, so nothing was "
                "saved. Your text is below, beside theirs. Merge them, and save again."
            )
        spec = _with_changes(workspace, judge, previous or Judge(), _named(definition, changes))
        return definition.model_copy(update={"judges": definition.judges | {judge: spec}})

    edit_definition(workspace, actor, name, edit, task_fields=task_fields)
    versioned = {"endpoint", "model", "prompt", "parameters", "combination", "additions"}
    before = (previous or spec).model_dump(include=versioned)
    changed = before != spec.model_dump(include=versioned)
    return JudgeSaved(
        set=name, judge=judge, created=previous is None, new_version=changed, configuration=spec
    )


def _named(definition: SetDefinition, changes: Mapping[str, JsonValue]) -> Mapping[str, JsonValue]:
    """The changes, with a combination's criterion as the set spells it."""
    if not isinstance(stated := changes.get("combination"), dict):
        return changes
    criterion = definition.criterion_name(as_text(stated.get("criterion")) or None)
    return {**changes, "combination": stated | {"criterion": criterion}}


def _with_changes(
    workspace: Workspace, name: str, previous: Judge, changes: Mapping[str, JsonValue]
) -> Judge:
    """The model of a function or a program is its endpoint's name, unless one is given."""
    spec = validated(Judge, previous.model_dump() | dict(changes), f"The judge {name!r}")
    parameters = previous.parameters | spec.parameters
    update: dict[str, object] = {
        "parameters": {key: value for key, value in parameters.items() if value is not None},
        "prompt": spec.prompt or None,
        "model": spec.model or None,
    }
    endpoint = workspace.settings.entries("endpoints", Endpoint).get(spec.endpoint or "")
    if endpoint and endpoint.is_local and spec.model in (None, "", previous.endpoint):
        update["model"] = spec.endpoint
    spec = spec.model_copy(update=update)
    Prompter(spec.prompt)  # raises if the template is invalid
    if spec.endpoint:
        endpoint_of(workspace.settings, name, spec)
    return spec

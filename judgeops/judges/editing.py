"""Add a judge to a stored set, or change one."""

from collections.abc import Mapping

from pydantic import JsonValue

from judgeops.access import Actor
from judgeops.judges.endpoints import Endpoint, endpoint_of
from judgeops.judges.prompts import Prompter
from judgeops.model.definition import Judge, SetDefinition
from judgeops.model.identity import fold
from judgeops.results import Result
from judgeops.sets.importing import edit_definition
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
    """What a judge may name. The addresses behind the names stay with the operator."""
    actor.require("developer", "see the endpoints")
    return list(workspace.settings.entries("endpoints", Endpoint))


def save_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, changes: Mapping[str, JsonValue]
) -> JudgeSaved:
    """`changes` holds fields of `Judge`, and the rest stay. A parameter set to None is removed."""
    actor.require("developer", "add or change a judge")
    judges = stored_set(workspace, name).definition.judges
    judge = next((known for known in judges if fold(known) == fold(judge)), judge)
    was = judges.get(judge)
    if "evaluation" in (changes.get("role"), was and was.role):
        actor.require("lead", "add or change an evaluation judge")
    spec = _changed(workspace, judge, was or Judge(), changes)

    def edit(definition: SetDefinition) -> SetDefinition:
        return definition.model_copy(update={"judges": definition.judges | {judge: spec}})

    edit_definition(workspace, actor, name, edit)
    versioned = {"model", "prompt", "parameters"}
    same = was is None or was.model_dump(include=versioned) == spec.model_dump(include=versioned)
    return JudgeSaved(
        set=name, judge=judge, created=was is None, new_version=not same, configuration=spec
    )


def _changed(
    workspace: Workspace, name: str, was: Judge, changes: Mapping[str, JsonValue]
) -> Judge:
    """A function or a program is its own model, unless the judge names another."""
    spec = validated(Judge, was.model_dump() | dict(changes), f"The judge {name!r}")
    stated = was.parameters | spec.parameters
    update: dict[str, object] = {
        "parameters": {key: value for key, value in stated.items() if value is not None},
        "prompt": spec.prompt or None,
    }
    endpoint = workspace.settings.entries("endpoints", Endpoint).get(spec.endpoint or "")
    if endpoint and endpoint.is_local and spec.model in (None, was.endpoint):
        update["model"] = spec.endpoint
    spec = spec.model_copy(update=update)
    Prompter(spec.prompt)
    if spec.endpoint:
        endpoint_of(workspace.settings, name, spec)
    return spec

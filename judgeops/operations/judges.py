"""Add a judge to a set, or change one."""

from typing import Annotated

from pydantic import Field, JsonValue

from judgeops.access import Actor
from judgeops.improving.prompt_examples import changed_additions
from judgeops.judges import editing, history
from judgeops.judges.editing import JudgeSaved
from judgeops.judges.history import VersionDiff
from judgeops.model.additions import MAX_SHOWN
from judgeops.model.definition import JudgeRole
from judgeops.model.spec import Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace


class JudgeChanges(Spec):
    """What is left out stays as it is. A parameter set to null is removed. A `combination`
    is written as in set.toml, and may leave out the criterion if the set has only one.

    `instructions` are text to add to the prompt for `criterion`. `examples` is the number to show
    with each item, from a bank that is taken from today's tune labels. "" and 0 remove them."""

    role: JudgeRole | None = None
    endpoint: str | None = None
    model: str | None = None
    prompt: str | None = None
    parameters: dict[str, JsonValue] | None = None
    model_family: str | None = None
    combination: dict[str, JsonValue] | None = None
    criterion: str | None = None
    instructions: str | None = None
    examples: Annotated[int, Field(ge=0, le=MAX_SHOWN)] | None = None


@operation("POST", "/sets/<name>/judges/<judge>", "developer")
def save_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: JudgeChanges
) -> JudgeSaved:
    """Add a judge, or change one."""
    changes = body.model_dump(exclude={"criterion", "instructions", "examples"})
    changes = {key: value for key, value in changes.items() if value is not None}
    if body.instructions is not None or body.examples is not None:
        changes["additions"] = changed_additions(
            workspace, actor, name, judge, body.criterion, body.instructions, body.examples
        )
    return editing.save_judge(workspace, actor, name, judge, changes)


class VersionPair(Spec):
    """Versions by tag or the start of their id. Without a `candidate`, the judge as it is saved."""

    baseline: str | None = None
    candidate: str | None = None


class Reversion(Spec):
    version: str


@operation("GET", "/sets/<name>/judges/<judge>/diff", "developer")
def diff_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, query: VersionPair
) -> VersionDiff:
    """Get the prompts and settings of two versions of a judge, and their difference."""
    return history.diff_versions(workspace, actor, name, judge, query.baseline, query.candidate)


@operation("POST", "/sets/<name>/judges/<judge>/revert", "developer")
def revert_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: Reversion
) -> JudgeSaved:
    """Give a judge the prompt and settings of an earlier version."""
    return history.revert_judge(workspace, actor, name, judge, body.version)

"""Add a judge to a set, or change one."""

from pydantic import JsonValue

from judgeops.access import Actor
from judgeops.judges import editing
from judgeops.judges.editing import JudgeSaved
from judgeops.model.definition import JudgeRole, Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace


class JudgeChanges(Spec):
    """What is left out stays as it is. A parameter set to null is removed. A `combination`
    is written as in set.toml, and may leave out the criterion if the set has only one."""

    role: JudgeRole | None = None
    endpoint: str | None = None
    model: str | None = None
    prompt: str | None = None
    parameters: dict[str, JsonValue] | None = None
    model_family: str | None = None
    combination: dict[str, JsonValue] | None = None


@operation("POST", "/sets/<name>/judges/<judge>", "developer")
def save_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: JudgeChanges
) -> JudgeSaved:
    """Add a judge, or change one."""
    changes = {key: value for key, value in body if value is not None}
    return editing.save_judge(workspace, actor, name, judge, changes)

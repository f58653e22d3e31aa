"""List a set's judges, and add or change one."""

from pydantic import JsonValue

from judgeops.access import Actor
from judgeops.judges import editing, overview
from judgeops.judges.editing import JudgeSaved
from judgeops.judges.overview import Judges
from judgeops.model.definition import JudgeRole, Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace


class JudgeQuery(Spec):
    judge: str | None = None


class JudgeChanges(Spec):
    """What is left out stays as it is. A parameter set to null is removed."""

    role: JudgeRole | None = None
    endpoint: str | None = None
    model: str | None = None
    prompt: str | None = None
    parameters: dict[str, JsonValue] | None = None
    model_family: str | None = None


@operation("GET", "/sets/<name>/judges", "developer")
def list_judges(workspace: Workspace, actor: Actor, name: str, query: JudgeQuery) -> Judges:
    """List a set's judges, with their versions, probe results and uses."""
    return overview.list_judges(workspace, actor, name, query.judge)


@operation("POST", "/sets/<name>/judges/<judge>", "developer")
def save_judge(
    workspace: Workspace, actor: Actor, name: str, judge: str, body: JudgeChanges
) -> JudgeSaved:
    """Add a judge, or change one."""
    changes = {key: value for key, value in body if value is not None}
    return editing.save_judge(workspace, actor, name, judge, changes)

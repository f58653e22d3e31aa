"""Build a better judge on the tune split."""

from judgeops.access import Actor
from judgeops.improving import improve
from judgeops.improving.results import Improvement, ImproveRequest
from judgeops.operations import operation
from judgeops.workspace import Workspace


@operation("POST", "/sets/<name>/improvements", "developer")
def improve_judge(
    workspace: Workspace, actor: Actor, name: str, body: ImproveRequest
) -> Improvement:
    """Rank candidates for a better judge on the tune split, and save the best. It costs no try."""
    return improve.improve_judge(workspace, actor, name, body)

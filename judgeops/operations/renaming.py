"""Rename a set or a judge, and delete a judge."""

from typing import TYPE_CHECKING

from judgeops.access import Actor
from judgeops.curation.results import Change, ChangeRequest
from judgeops.model.spec import Name
from judgeops.operations import operation

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


class Renaming(ChangeRequest):
    """Without a `judge`, the set itself gets the name `to`."""

    to: Name
    judge: Name | None = None


class JudgeDeletion(ChangeRequest):
    judge: Name


@operation("POST", "/sets/<name>/rename", "lead")
def rename(workspace: "Workspace", actor: Actor, name: str, body: Renaming) -> Change:
    """Rename a set, or one of its judges."""
    from judgeops.curation.renaming import rename_judge, rename_set

    if body.judge is None:
        return rename_set(workspace, actor, name, body.to.strip(), body)
    return rename_judge(workspace, actor, name, body.judge, body.to.strip(), body)


@operation("POST", "/sets/<name>/delete-judge", "lead")
def delete_judge(workspace: "Workspace", actor: Actor, name: str, body: JudgeDeletion) -> Change:
    """Delete a judge with its verdicts. Its tries of the holdout still count."""
    from judgeops.curation import deleting_judges

    return deleting_judges.delete_judge(workspace, actor, name, body.judge, body)

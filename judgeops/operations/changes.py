"""The log of changes."""

from typing import TYPE_CHECKING

from judgeops.access import Actor
from judgeops.curation.results import ChangeLog
from judgeops.model.spec import Name, Spec
from judgeops.operations import operation

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


class LogQuery(Spec):
    set: Name | None = None


@operation("GET", "/changes", "lead")
def list_changes(workspace: "Workspace", actor: Actor, query: LogQuery) -> ChangeLog:
    """List what was undone, retired, erased, deleted, renamed or moved, and by whom."""
    from judgeops.curation.changes import read_log

    return read_log(workspace, actor, query.set)

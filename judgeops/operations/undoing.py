"""List and undo imports; retire and reinstate items."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.curation.import_results import ImportList
from judgeops.curation.results import Change, ChangeRequest
from judgeops.curation.retire_request import RetireRequest
from judgeops.operations import operation

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


class UndoRequest(ChangeRequest):
    """`number` is that of an import in the set's list, by default the latest."""

    number: Annotated[int, Field(ge=1)] | None = None


@operation("GET", "/sets/<name>/imports", "lead")
def list_imports(workspace: "Workspace", actor: Actor, name: str) -> ImportList:
    """List a set's imports and pulls: who made each, when, from what, and what it added."""
    from judgeops.curation import undoing

    return undoing.list_imports(workspace, actor, name)


@operation("POST", "/sets/<name>/undo", "lead")
def undo_import(workspace: "Workspace", actor: Actor, name: str, body: UndoRequest) -> Change:
    """Take an import out of a set. Tries of the holdout still count."""
    from judgeops.curation import undoing

    return undoing.undo_import(workspace, actor, name, body.number, body)


@operation("POST", "/sets/<name>/retire-items", "lead")
def retire_items(workspace: "Workspace", actor: Actor, name: str, body: RetireRequest) -> Change:
    """Take items out of the pool, by age or by a field. They keep their labels."""
    from judgeops.curation import retiring

    return retiring.retire_items(workspace, actor, name, body)


@operation("POST", "/sets/<name>/reinstate-items", "lead")
def reinstate_items(workspace: "Workspace", actor: Actor, name: str, body: ChangeRequest) -> Change:
    """Put the items that were retired last back in the pool."""
    from judgeops.curation import retiring

    return retiring.reinstate_items(workspace, actor, name, body)

"""Find where a judge errs on the tune split, and act on what is found."""

from typing import Annotated

from pydantic import BaseModel, Field

from judgeops.access import Actor
from judgeops.holdout import strata
from judgeops.holdout.strata import Strata
from judgeops.improving import slices
from judgeops.improving.slices import ErrorSlices
from judgeops.labelling import picks
from judgeops.labelling.picks import Pick, Picked
from judgeops.model.spec import Name, Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace


class SearchQuery(BaseModel):
    judge: str | None = None
    criterion: str | None = None


class StratumChange(Spec):
    by: Annotated[Name, Field(description="A field, or a rule such as output:longer-than:200")]
    remove: bool = False


class PickBody(Spec):
    item: str
    use: Pick
    criterion: str | None = None
    undo: bool = False


@operation("GET", "/sets/<name>/error-slices", "developer")
def find_errors(workspace: Workspace, actor: Actor, name: str, query: SearchQuery) -> ErrorSlices:
    """Search the tune split for slices in which a development judge makes clearly more errors."""
    return slices.find_errors(workspace, actor, name, query.judge, query.criterion)


@operation("POST", "/sets/<name>/strata", "lead")
def stratify(workspace: Workspace, actor: Actor, name: str, body: StratumChange) -> Strata:
    """Add a field, a length or a word to a set's strata, or remove one."""
    return strata.stratify(workspace, actor, name, body.by, remove=body.remove)


@operation("POST", "/sets/<name>/picks", "developer")
def pick_item(workspace: Workspace, actor: Actor, name: str, body: PickBody) -> Picked:
    """Make a tune item an example for judges (`use` "judge"), or have it rated "again", blind."""
    return picks.pick_item(
        workspace, actor, name, body.item, body.use, body.criterion, undo=body.undo
    )

"""List the stored sets, and read a set's definition."""

from judgeops.access import Actor
from judgeops.model.definition import SetDefinition
from judgeops.operations import operation
from judgeops.sets.opening import SetSummaries, stored_set, summarise_sets
from judgeops.workspace import Workspace


@operation("GET", "/sets", "developer")
def list_sets(workspace: Workspace, actor: Actor) -> SetSummaries:
    """List the stored sets."""
    return summarise_sets(workspace, actor)


@operation("GET", "/sets/<name>", "developer")
def get_definition(workspace: Workspace, actor: Actor, name: str) -> SetDefinition:
    """Get a set's rubric, strata, judges and limits."""
    from judgeops.holdout.visibility import visible_definition

    return visible_definition(actor, stored_set(workspace, name).definition)

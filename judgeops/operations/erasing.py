"""Erase items' text or a person, and delete a set."""

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.curation.results import Change, ChangeRequest
from judgeops.model.spec import Name, OneOrMany
from judgeops.operations import operation

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

MOST_ITEMS = 10_000
"""An erasure holds its items in memory, and is one transaction."""


class ItemErasure(ChangeRequest):
    """`items` are ids."""

    items: Annotated[tuple[str, ...], OneOrMany, Field(min_length=1, max_length=MOST_ITEMS)]


class PersonErasure(ChangeRequest):
    person: Name


@operation("POST", "/sets/<name>/erase", "lead")
def erase_items(workspace: "Workspace", actor: Actor, name: str, body: ItemErasure) -> Change:
    """Erase the text of items, wherever it is stored. Their labels and verdicts still count."""
    from judgeops.curation import erasing_items

    return erasing_items.erase_items(workspace, actor, name, body.items, body)


@operation("POST", "/erase-person", "lead")
def erase_person(workspace: "Workspace", actor: Actor, body: PersonErasure) -> Change:
    """Erase a person's name, account and notes. Their labels still count, under a pseudonym."""
    from judgeops.curation import erasing_people

    return erasing_people.erase_person(workspace, actor, body.person, body)


@operation("POST", "/sets/<name>/delete", "lead")
def delete_set(workspace: "Workspace", actor: Actor, name: str, body: ChangeRequest) -> Change:
    """Delete a set. Its tries count against any set that gets its held-out items."""
    from judgeops.curation import deleting_sets

    return deleting_sets.delete_set(workspace, actor, name, body)

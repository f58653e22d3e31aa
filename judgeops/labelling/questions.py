"""What a lease asks: criteria of the set, or checks of its item."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import Connection

from judgeops.campaigns.item_checks import position_of
from judgeops.campaigns.item_labels import StoredLabel, histories_at, history_at
from judgeops.labelling.cards import item_at
from judgeops.labelling.leases import Lease
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.store.database import session_on
from judgeops.store.items import items_at


class Questions(NamedTuple):
    """`criteria` are by the keys that the lease and its card use. On a checklist, `checklist` is
    the name of the set's criterion."""

    lease: Lease
    criteria: Mapping[str, Criterion]
    checklist: str | None = None

    def history(self, connection: Connection) -> list[StoredLabel]:
        """The labels on these questions, oldest first, each with its key as its criterion."""
        set_id, first = self.lease.set_id, self.lease.position
        if not self.checklist:
            return history_at(connection, set_id, first)
        keys = {position_of(first, key): key for key in self.criteria}
        labels = (
            label._replace(criterion=keys[position])
            for position, history in histories_at(connection, set_id, keys).items()
            for label in history
        )
        return sorted(labels, key=attrgetter("id"))

    def as_stored(self, labels: Iterable[StoredLabel]) -> list[StoredLabel]:
        if not self.checklist:
            return list(labels)
        first, name = self.lease.position, self.checklist
        return [
            it._replace(position=position_of(first, it.criterion), criterion=name) for it in labels
        ]


def questions_of(connection: Connection, definition: SetDefinition, lease: Lease) -> Questions:
    """A rating is asked for on an item's checks together. Any other lease is on one check."""
    if not definition.has_checklists:
        return Questions(lease, definition.criteria)
    ((name, criterion),) = definition.criteria.items()
    if name in lease.rubrics:
        item = item_at(connection, lease.set_id, lease.position)
        return Questions(lease, {name: criterion.asked_of(item)}, name)
    keys = {
        position_of(lease.position, key): key for key in (*lease.rubrics, *(lease.wanted or ()))
    }
    with session_on(connection) as session:
        rows = items_at(session, lease.set_id, positions := sorted(keys))
    asked = {keys[at]: criterion.asked_of(row) for at, row in zip(positions, rows, strict=True)}
    return Questions(lease, asked, name)

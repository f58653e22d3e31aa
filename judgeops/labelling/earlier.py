"""A rater's own earlier answers, to go back to from any device."""

from judgeops.access import Actor
from judgeops.campaigns.standing import history_at, standing_of
from judgeops.holdout.visibility import may_label_holdout
from judgeops.labelling.cards import Render, as_written, card_of, item_at
from judgeops.labelling.catalogue import open_catalogue
from judgeops.labelling.leases import answered_leases
from judgeops.labelling.messages import Card
from judgeops.labelling.remarks import latest_labels, stored_remark
from judgeops.model.definition import Criterion
from judgeops.results import Result
from judgeops.workspace import Workspace


class EarlierItem(Result):
    """`choices` are by criterion, and null for "cannot tell"."""

    card: Card
    choices: dict[str, int | None]
    note: str
    flagged: bool
    seconds: float


class Earlier(Result):
    """Latest first."""

    items: list[EarlierItem]


def earlier_items(
    workspace: Workspace, actor: Actor, skip: int = 0, most: int = 10, render: Render = as_written
) -> Earlier:
    items = []
    with workspace.db.read() as session:
        connection = session.connection()
        catalogue, _ = open_catalogue(workspace, session, actor.name)
        for lease in answered_leases(connection, actor.name, skip, most):
            if lease.holdout and not may_label_holdout(actor):
                continue
            definition = catalogue.definitions[lease.set_id]
            history = history_at(connection, lease.set_id, lease.position)
            own = {
                name: label
                for name, standing in standing_of(history, definition.criteria).items()
                if name in lease.rubrics
                for kind in ("surplus", lease.kind)
                if (label := standing.of(kind).get(actor.name))
            }
            item = item_at(connection, lease.set_id, lease.position)
            remark = stored_remark(latest_labels(history, lease, lease.rubrics).values())
            items.append(
                EarlierItem(
                    card=card_of(lease, item, definition, render),
                    choices={
                        name: _choice(definition.criteria[name], lease.order, label.value)
                        for name, label in own.items()
                    },
                    note=remark.note,
                    flagged=remark.flagged,
                    seconds=sum(label.seconds or 0 for label in own.values()),
                )
            )
    return Earlier(items=items)


def _choice(criterion: Criterion, order: str | None, value: str | None) -> int | None:
    return None if value is None else criterion.answer_scale.values_shown(order).index(value)

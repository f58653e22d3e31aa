"""Outputs that a judge has referred to people while grading a run.

Raters get them through the set's queue, and their labels are stored like any other. They were not
drawn at random, so they are no items of the set: their positions start at FIRST_REFERRED, which no
pool reaches.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import numpy as np
from sqlalchemy import select
from sqlmodel import Session

from judgeops.campaigns.item_labels import labels_by_item
from judgeops.campaigns.rounds import Demand
from judgeops.model.checks import question_fields
from judgeops.model.definition import JudgeRole, SetDefinition
from judgeops.model.erased import is_erased
from judgeops.model.evidence import field_values, fields_for_raters
from judgeops.model.identity import digest
from judgeops.model.labels import Labels
from judgeops.model.records import Item, batches, item_size
from judgeops.store.erasure.erased import erased_outputs
from judgeops.store.erasure.tombstones import Tombstones, add_tombstones
from judgeops.store.referred_outputs import SHOWN_PARTS, ReferredOutputs
from judgeops.store.sets import get_set, touch
from judgeops.store.tables.labelling import ReferralRow
from judgeops.workspace import Workspace


def usual_raters(labels: Labels) -> int:
    """How many raters stand behind a typical reference label: the median, without tie-breaks."""
    ratings = np.bincount(np.delete(labels.position, labels.tie_breaks))
    return int(np.quantile(ratings[ratings > 0], 0.5, method="lower")) if ratings.any() else 1


def refer(
    workspace: Workspace, referral: ReferralRow, outputs: Iterable[Item], role: JudgeRole
) -> None:
    """Queue `outputs`, and store the referral with their `positions`. Only what raters see of an
    output is kept, and outputs that look the same to them are one, so nobody is asked twice.

    That holds within the judge's `role`. Otherwise a developer could refer an output with a judge
    of their own, and learn whether an evaluation judge had referred it, and with which verdict."""
    set_id = referral.set_id
    with workspace.db.exclusive("referrals", str(set_id), doing="referring outputs to people"):
        with workspace.db.read() as session:
            definition = get_set(session, set_id).definition
        shown = fields_for_raters(definition, [definition.criteria[referral.criterion]])
        positions = []
        for batch in batches(outputs, item_size):
            with workspace.db.write() as session:
                stored = ReferredOutputs(session, set_id)
                for item in batch:
                    body = {name: getattr(item, name) for name in SHOWN_PARTS}
                    fields = field_values(item.fields, shown) | question_fields(item)
                    key = digest(body, fields, role)
                    positions.append(stored.position(key, fields, body))
                    if is_erased(item):
                        add_tombstones(session, set_id, [Tombstones(session).of_output(key)])
        referral.positions = positions
        with workspace.db.write() as session:
            if earlier := session.get(ReferralRow, (set_id, referral.id)):
                referral.by, referral.time = earlier.by, earlier.time
            if earlier is None or earlier.model_dump() != referral.model_dump():
                session.merge(referral)
                touch(session, set_id)


def referrals_of(session: Session, set_id: int) -> list[ReferralRow]:
    """Latest first."""
    rows = session.scalars(select(ReferralRow).filter_by(set_id=set_id))
    return sorted(rows, key=attrgetter("time"), reverse=True)


def is_served(referral: ReferralRow, definition: SetDefinition) -> bool:
    """Not once a lead has closed it, nor once its question has another meaning."""
    criterion = definition.criteria.get(referral.criterion)
    return not referral.closed and criterion is not None and criterion.stands(referral.rubric)


def referral_demands(
    referrals: Sequence[ReferralRow], definition: SetDefinition
) -> dict[int, Demand]:
    """By position. A run waits for them, so they are served before any round."""
    wanted: dict[int, dict[str, int]] = {}
    for referral in referrals:
        served = is_served(referral, definition)
        for position in referral.positions:
            raters = wanted.setdefault(position, {})
            if served:
                raters[referral.criterion] = max(referral.raters, raters.get(referral.criterion, 0))
    return {at: Demand(rank=at, closed=not raters, wanted=raters) for at, raters in wanted.items()}


def peoples_answers(
    session: Session, referral: ReferralRow, definition: SetDefinition
) -> dict[int, str | None]:
    """By position, the reference label of each output that needs no further rater. It is None
    where they tie or cannot tell, until a lead rules, and where it was erased unrated."""
    positions = set(referral.positions)
    items = labels_by_item(session.connection(), referral.set_id, definition.criteria, positions)
    labels = {position: item[referral.criterion] for position, item in items.items()}
    erased = erased_outputs(session.connection(), referral.set_id)
    return {
        at: it.reference
        for at, it in labels.items()
        if at in erased or not it.seats(referral.raters)
    }

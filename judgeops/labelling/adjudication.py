"""List the items that need a lead's ruling, and store rulings. No verdict is ever shown."""

import math
import time
from collections import defaultdict
from itertools import chain
from typing import Annotated, Literal, NamedTuple, get_args

import numpy as np
from pydantic import ConfigDict, Field

from judgeops.access import Actor
from judgeops.campaigns import item_labels
from judgeops.campaigns.item_checks import labels_by_key, position_of
from judgeops.campaigns.item_labels import CriterionLabels, StoredLabel, current_labels
from judgeops.campaigns.referrals import referral_demands, referrals_of
from judgeops.campaigns.rounds import item_demands
from judgeops.errors import ConflictError, InputError, NotFoundError, quoted
from judgeops.labelling.cards import Render, as_written, item_at, parts_of, question_of
from judgeops.labelling.examples import USES, Use, declared_examples, record_example
from judgeops.labelling.messages import NOTE_LENGTH, CardText, Question, RaterMessage
from judgeops.labelling.queue import UPDATE_ENTRY, end_excess_leases, entry_state, queue_transaction
from judgeops.labelling.submissions import append_labels
from judgeops.model.places import Place, places_of
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.verdicts import MISSING
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.erasure.erased import erased_positions
from judgeops.store.rounds import closed_campaigns
from judgeops.store.sets import get_set, require_same_positions
from judgeops.store.tables.labelling import FIRST_REFERRED, QueueRow, ReferredOutputRow
from judgeops.workspace import Workspace

Reason = Literal["split", "cannot_tell", "flagged", "waiting", "majority", "ruled"]
"""Most pressing first. A `waiting` item is unsettled but still has a rater to come, and a
`majority` one is disputed, though its combined label stands unless a lead rules otherwise."""
REASONS: tuple[Reason, ...] = get_args(Reason)
_PAGE = 10
_PER_UNDO = 2**36
"""What each undo adds to a dispute's `revision`. It exceeds every label's id."""


class ShownLabel(Result):
    """`value` is null for "cannot tell", and for a flag or note whose rater has not `answered`
    the present question. With the `order` "ba", the rater saw a pair the other way round: `value`
    and `marks` allow for that, and the words of the `note` do not."""

    rater: str
    kind: str
    answered: bool
    value: str | None
    note: str
    flagged: bool
    seconds: float | None
    order: str | None
    marks: list[Place]


class Dispute(Result):
    """`values` are the scale's values behind the question's choices. An item that is not yet
    `labelled` cannot be ruled on. Send `revision` back with a ruling, as its `seen`.
    A `referred` one is an output of a run, and no item of the set, so it has no `item_id`."""

    position: int
    item_id: str | None = None
    stratum: dict[str, str] = {}
    reason: Reason
    holdout: bool
    referred: bool
    labelled: bool
    revision: int
    question: Question
    values: tuple[str, ...]
    parts: list[CardText]
    labels: list[ShownLabel]
    ruling: ShownLabel | None
    uses: list[Use]


class Docket(Result):
    """`counts` counts questions, but a flagged item once. An item's disputes stand together."""

    counts: dict[Reason, int]
    page: int
    pages: int
    disputes: list[Dispute]


class Ruling(RaterMessage):
    """`value` null rules that nobody can tell. `uses` makes the item a precedent, a practice item
    or a known-answer item, whose explanation is the `note`. `remove` takes a ruling back.
    With `seen`, the dispute's `revision`, it is refused if a ruling or a flag has come in since,
    or if an undo has given the set's items other positions."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    position: Annotated[int, Field(ge=0)]
    criterion: str | None = None
    value: str | None
    note: Annotated[str, Field(max_length=NOTE_LENGTH)] = ""
    uses: tuple[Use, ...] = ()
    remove: bool = False
    seen: int | None = None


class _Case(NamedTuple):
    reason: Reason
    position: int
    criterion: str
    labels: CriterionLabels


def docket(
    workspace: Workspace,
    actor: Actor,
    set_name: str,
    *,
    ruled: bool = False,
    page: int = 1,
    render: Render = as_written,
) -> Docket:
    """One page of the items without a ruling, or of those with one, latest ruling first."""
    actor.require("lead", "adjudicate")
    pool = open_pool(workspace, set_name)
    key = ("docket", pool.set_id)
    cases = workspace.figures.get(key, pool.stamp, lambda: _cases(workspace, pool))
    by_item = defaultdict(list)
    for case in cases:
        if (case.reason == "ruled") == ruled:
            by_item[case.position].append(case)
    pages = max(math.ceil(len(by_item) / _PAGE), 1)
    page = min(max(page, 1), pages)
    chosen = list(by_item.values())[(page - 1) * _PAGE : page * _PAGE]
    with workspace.db.read() as session:
        stored = get_set(session, set_name)
        examples = [(use, it) for use in USES for it in declared_examples(session, stored, use)]
    disputes = []
    for reason, position, name, labels in chain.from_iterable(chosen):
        criterion, referred = pool.definition.criteria[name], position >= FIRST_REFERRED
        with workspace.db.read() as session:
            item = item_at(session.connection(), stored.id, position)
            require_same_positions(session, stored.id, pool.undos)
        criterion = criterion.asked_of(item)
        order, rulings = criterion.answer_scale.orders[0], list(labels.rulings.values())
        shown = [*labels.ratings.values(), *labels.of("surplus").values(), *rulings[1:]]
        shown += [label for label in labels.remarks.values() if label not in shown]
        dispute = Dispute(
            position=position,
            item_id=None if referred else pool.items([position])[0].id,
            stratum={} if referred else _stratum(pool, position),
            reason=reason,
            holdout=not referred and bool(pool.holdout[position]),
            referred=referred,
            labelled=labels.labelled,
            revision=_revision(pool, labels),
            question=question_of(name, criterion),
            values=() if criterion.range else criterion.answer_scale.values_shown(order),
            parts=parts_of(item, pool.definition, order, render, [criterion]),
            labels=[_shown(label, labels, item) for label in shown],
            ruling=_shown(rulings[0], labels, item) if rulings else None,
            uses=[use for use, it in examples if (it.position, it.criterion) == (position, name)],
        )
        disputes.append(dispute)
    counts = {reason: sum(case.reason == reason for case in cases) for reason in REASONS}
    counts["flagged"] = len({case.position for case in cases if case.reason == "flagged"})
    return Docket(counts=counts, page=page, pages=pages, disputes=disputes)


def _stratum(pool: Pool, position: int) -> dict[str, str]:
    fields = {name: pool.columns.field(name) for name in pool.definition.strata}
    return {name: field.names[field.codes[position]] for name, field in fields.items()}


def _cases(workspace: Workspace, pool: Pool) -> list[_Case]:
    set_id, cases = pool.set_id or 0, []
    with workspace.db.read() as session:
        demands = item_demands(pool, closed_campaigns(session, set_id))
        demands |= referral_demands(referrals_of(session, set_id), pool.definition)
        items = item_labels.labels_by_item(session.connection(), set_id, pool.definition.criteria)
        erased = erased_positions(session.connection(), set_id)
    for position, item in items.items():
        if position in erased or (position < pool.size and pool.dropped[position]):
            continue
        demand = demands.get(position)
        wanted = demand.wanted if demand and not demand.closed else {}
        for name, labels in item.items():
            awaits_rater = name in wanted and labels.seats(wanted[name]) > 0
            is_known = position < pool.size or position in demands
            if is_known and (reason := _reason(labels, awaits_rater)):
                cases.append(_Case(reason, position, name, labels))

    def urgency(case: _Case) -> tuple[bool, int, int]:
        latest = max((label.id for label in case.labels.rulings.values()), default=0)
        return not case.labels.labelled, REASONS.index(case.reason), -latest

    return sorted(cases, key=urgency)


def _reason(labels: CriterionLabels, awaits_rater: bool) -> Reason | None:
    if len({ruling.value for ruling in labels.rulings.values()}) > 1:
        return "split"
    unsettled = labels.ratings and not labels.rulings and labels.reference is None
    if unsettled and not awaits_rater:
        return "split" if labels.disputed else "cannot_tell"
    if labels.open_flags:
        return "flagged"
    if labels.rulings:
        return "ruled"
    if unsettled:
        return "waiting"
    return "majority" if labels.disputed else None


def _shown(label: StoredLabel, labels: CriterionLabels, item: Item) -> ShownLabel:
    answered = labels.of(label.kind).get(label.rater) == label
    fields = label._asdict() | {"answered": answered, "value": label.value if answered else None}
    fields["marks"] = places_of(item, label.marks)
    return ShownLabel(**{name: fields[name] for name in ShownLabel.model_fields})


def _revision(pool: Pool, labels: CriterionLabels) -> int:
    """Differs once an item has another ruling or a new flag, or may have another position."""
    ids = (label.id for label in (*labels.rulings.values(), *labels.open_flags))
    return pool.undos * _PER_UNDO + max(ids, default=0)


def rule(workspace: Workspace, actor: Actor, set_name: str, ruling: Ruling) -> None:
    """Make `ruling` the item's reference label, in place of any earlier one. Ratings stay."""
    actor.require("lead", "adjudicate")
    pool = open_pool(workspace, set_name)
    if ruling.seen is not None and ruling.seen // _PER_UNDO != pool.undos:
        raise ConflictError(
            "An import was undone after you opened this item, so nothing was changed. Open the "
            "adjudication page again, and then rule."
        )
    name = pool.definition.criterion_name(ruling.criterion)
    scale = pool.definition.criteria[name].answer_scale
    ruling = ruling.model_copy(update={"value": ruling.value and scale.written(ruling.value)})
    set_id, position, criteria = pool.set_id or 0, ruling.position, pool.definition.criteria
    with workspace.db.read() as session:
        referred = session.get(ReferredOutputRow, (set_id, position)) if position < 2**31 else None
    _check(pool, name, ruling, referred=bool(referred))
    item_id = "" if referred else pool.items([position])[0].id
    with queue_transaction(workspace) as session:
        require_same_positions(session, set_id, pool.undos)
        connection = session.connection()
        history = item_labels.history_at(connection, set_id, position)
        before = current_labels(history, criteria)[name]
        labels = [
            label._replace(value=None, retracted=True, note=f"Set aside by {actor.name}.", uid=None)
            for label in before.rulings.values()
            if ruling.remove or label.rater != actor.name
        ]
        earlier = before.rulings.get(actor.name)
        is_repeat = earlier and (earlier.value, earlier.note) == (ruling.value, ruling.note)
        if not ruling.remove and (not is_repeat or before.open_flags):
            facts = (position, name, actor.name, "adjudication", ruling.value)
            labels.append(StoredLabel(*facts, False, criteria[name].rubric, ruling.note))
        if labels:
            if ruling.seen not in (None, _revision(pool, before)):
                raise ConflictError(
                    "This item was ruled on or flagged after you opened it, so nothing was "
                    "changed. Open the adjudication page again, read it, and then rule."
                )
            append_labels(connection, set_id, labels)
        first = int(pool.first_rows(np.array([position]))[0]) if position < pool.size else position
        if entry := session.get(QueueRow, (set_id, first)):
            after = current_labels([*history, *labels], criteria)
            if name not in entry.wanted and pool.definition.has_checklists:
                checks = [position_of(first, key) for key in entry.wanted]
                stored = item_labels.labels_by_item(connection, set_id, criteria, checks)
                after = labels_by_key(first, entry.wanted, stored)
            state = entry_state(entry.wanted, entry.closed, after)
            connection.execute(UPDATE_ENTRY, {"in_set": set_id, "at": first, **state})
            end_excess_leases(connection, set_id, first, state["seats"], time.time())
        for use in () if referred else USES:
            value = ruling.value if use in ruling.uses and not ruling.remove else None
            record_example(session, actor, set_id, use, (item_id, name), value, ruling.note)


def _check(pool: Pool, criterion: str, ruling: Ruling, *, referred: bool) -> None:
    scale = pool.definition.criteria[criterion].answer_scale
    if ruling.position >= pool.size and not referred:
        raise NotFoundError(f"The set has no item at position {ruling.position}.")
    if ruling.remove:
        return
    if scale.code(ruling.value) == MISSING:
        expected = "one of the dispute's `values`" if scale.per_item else scale.expected
        raise InputError(f"{quoted(ruling.value)} is not an answer. Use {expected}.")
    if referred:
        if ruling.uses:
            raise InputError("An output of a run cannot guide raters, as it is no item of the set.")
        return
    if pool.labels[criterion].reference[ruling.position] == MISSING:
        raise InputError(
            "Nobody has labelled this item. A ruling on an item picked by hand would bias the "
            "figures, so draw a round instead."
        )
    if ruling.uses and ruling.value is None:
        raise InputError("A ruling that nobody can tell cannot guide raters. Choose an answer.")
    if pool.holdout[ruling.position] and set(ruling.uses) - {"precedent"}:
        raise InputError("Only a tune item can be a practice or known-answer item.")

"""Items that need a lead's ruling. The raters' labels stay, and no verdict is ever shown."""

import time
from collections.abc import Iterator
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field
from sqlmodel import Session

from judgeops.access import Actor
from judgeops.campaigns.closing import closed_campaigns
from judgeops.campaigns.demand import demands
from judgeops.campaigns.standing import Given, Standing, history_at, standing_of, standings
from judgeops.errors import ForbiddenError, InputError, NotFoundError, listed, quoted
from judgeops.labelling.cards import Render, as_written, parts_of, question_of
from judgeops.labelling.examples import USES, Use, declared_examples
from judgeops.labelling.messages import NOTE_LENGTH, Message, Part, Question
from judgeops.labelling.queue import queue_transaction, restate_entry
from judgeops.labelling.seeding import record_example
from judgeops.labelling.submissions import append_labels
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.sets import get_set
from judgeops.store.tables.sets import WithdrawalRow
from judgeops.workspace import Workspace

Reason = Literal["split", "cannot_tell", "flagged", "waiting", "majority", "ruled"]
"""Most pressing first. A `waiting` item is unsettled but still has a rater to come, and a
`majority` one is disputed, though its majority stands unless a lead rules otherwise."""
REASONS: tuple[Reason, ...] = get_args(Reason)
PAGE = 10


class Opinion(Result):
    """`value` is null for "cannot tell". With the `order` "ba", the rater saw a pair the other
    way round: `value` allows for that, and the words of the `note` do not."""

    rater: str
    kind: str
    value: str | None
    note: str
    flagged: bool
    seconds: float | None
    order: str | None


class Dispute(Result):
    """`values` are the scale's values behind the question's choices."""

    position: int
    reason: Reason
    holdout: bool
    question: Question
    values: tuple[str, ...]
    parts: list[Part]
    labels: list[Opinion]
    ruling: Opinion | None
    uses: list[Use]


class Docket(Result):
    counts: dict[Reason, int]
    page: int
    pages: int
    disputes: list[Dispute]


class Ruling(Message):
    """`value` null rules that nobody can tell. `uses` makes the item a precedent, a practice item
    or a known-answer item, whose explanation is the `note`. `remove` takes a ruling back."""

    position: Annotated[int, Field(ge=0)]
    criterion: str | None = None
    value: str | None
    note: Annotated[str, Field(max_length=NOTE_LENGTH)] = ""
    uses: tuple[Use, ...] = ()
    remove: bool = False


class _Case(NamedTuple):
    reason: Reason
    position: int
    criterion: str
    standing: Standing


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
    cases = workspace.figures.get(
        ("docket", pool.set_id), pool.stamp, lambda: _cases(workspace, pool)
    )
    chosen = [case for case in cases if (case.reason == "ruled") == ruled]
    pages = max(-(-len(chosen) // PAGE), 1)
    page = min(max(page, 1), pages)
    with workspace.db.read() as session:
        stored = get_set(session, set_name)
        uses = [(use, each) for use in USES for each in declared_examples(session, stored, use)]

    def dispute(case: _Case) -> Dispute:
        criterion, standing = pool.definition.criteria[case.criterion], case.standing
        order = "ab" if criterion.scale == "pairwise" else None
        given = [*standing.ratings.values(), *standing.of("surplus").values()]
        return Dispute(
            position=case.position,
            reason=case.reason,
            holdout=bool(pool.holdout[case.position]),
            question=question_of(case.criterion, criterion),
            values=criterion.values,
            parts=parts_of(pool.items([case.position])[0], pool.definition, order, render),
            labels=[_opinion(label) for label in given],
            ruling=next(map(_opinion, standing.rulings.values()), None),
            uses=[use for use, each in uses if (each.position, each.criterion) == case[1:3]],
        )

    return Docket(
        counts={reason: sum(case.reason == reason for case in cases) for reason in REASONS},
        page=page,
        pages=pages,
        disputes=[dispute(case) for case in chosen[(page - 1) * PAGE : page * PAGE]],
    )


def rule(workspace: Workspace, actor: Actor, set_name: str, ruling: Ruling) -> None:
    """Make `ruling` the item's reference label, in place of any earlier ruling."""
    actor.require("lead", "adjudicate")
    pool = open_pool(workspace, set_name)
    name = pool.definition.criterion_name(ruling.criterion)
    _check(pool, name, ruling)
    set_id, criteria = pool.set_id or 0, pool.definition.criteria
    item_id = pool.items([ruling.position])[0].id
    with queue_transaction(workspace) as session:
        _require_participant(session, actor)
        connection = session.connection()
        history = history_at(connection, set_id, ruling.position)
        earlier = standing_of(history, criteria)[name].rulings
        labels = [
            label._replace(value=None, retracted=True, note=f"Set aside by {actor.name}.", uid=None)
            for label in earlier.values()
            if ruling.remove or label.rater != actor.name
        ]
        own = earlier.get(actor.name)
        if not ruling.remove and (not own or (own.value, own.note) != (ruling.value, ruling.note)):
            facts = (ruling.position, name, actor.name, "adjudication", ruling.value)
            labels.append(Given(*facts, False, criteria[name].rubric, ruling.note))
        if labels:
            append_labels(connection, set_id, labels)
        standing = standing_of([*history, *labels], criteria)
        restate_entry(connection, set_id, ruling.position, standing, time.time())
        for use in USES:
            value = ruling.value if use in ruling.uses and not ruling.remove else None
            record_example(session, actor, set_id, use, (item_id, name), value, ruling.note)


def _check(pool: Pool, criterion: str, ruling: Ruling) -> None:
    values = pool.definition.criteria[criterion].values
    if ruling.position >= pool.size:
        raise NotFoundError(f"The set has no item at position {ruling.position}.")
    if ruling.remove:
        return
    if ruling.value is not None and ruling.value not in values:
        raise InputError(f"{quoted(ruling.value)} is not an answer. Use {listed(values)}.")
    if pool.labels[criterion].reference[ruling.position] == MISSING:
        raise InputError(
            "Nobody has labelled this item. A ruling on an item picked by hand would bias the "
            "figures, so draw a round instead."
        )
    if ruling.uses and ruling.value is None:
        raise InputError("A ruling that nobody can tell cannot guide raters. Choose an answer.")
    if pool.holdout[ruling.position] and set(ruling.uses) - {"precedent"}:
        raise InputError("Only a tune item can be a practice or known-answer item.")


def _require_participant(session: Session, actor: Actor) -> None:
    if session.get(WithdrawalRow, actor.name):
        raise ForbiddenError(
            "You have withdrawn, so your ruling would not count. Ask another lead."
        )


def _cases(workspace: Workspace, pool: Pool) -> list[_Case]:
    set_id = pool.set_id or 0
    with workspace.db.read() as session:
        demanded = demands(pool, closed_campaigns(session, set_id))
        standing = standings(session.connection(), set_id, pool.definition.criteria)

    def found() -> Iterator[_Case]:
        for at, criteria in standing.items():
            demand = demanded.get(at)
            wanted = demand.wanted if demand and not demand.closed else {}
            for name, each in criteria.items():
                awaited = name in wanted and each.seats(wanted[name]) > 0
                if at < pool.size and (reason := _reason(each, awaited)):
                    yield _Case(reason, at, name, each)

    def order(case: _Case) -> tuple[int, int]:
        latest = max((label.id for label in case.standing.rulings.values()), default=0)
        return REASONS.index(case.reason), -latest

    return sorted(found(), key=order)


def _reason(standing: Standing, awaited: bool) -> Reason | None:
    if standing.rulings:
        return "split" if len({each.value for each in standing.rulings.values()}) > 1 else "ruled"
    if not standing.ratings:
        return None
    unsettled, disputed = standing.reference is None, len(standing.answers) > 1
    if unsettled and not awaited:
        return "split" if disputed else "cannot_tell"
    if any(label.flagged for label in standing.ratings.values()):
        return "flagged"
    return "waiting" if unsettled else "majority" if disputed else None


def _opinion(label: Given) -> Opinion:
    return Opinion(**{name: getattr(label, name) for name in Opinion.model_fields})

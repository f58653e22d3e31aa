"""Items that need a lead's ruling, with their labels and notes. No verdict is ever shown."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from judgeops.access import Actor
from judgeops.campaigns.closing import closed_campaigns
from judgeops.campaigns.demand import demands
from judgeops.campaigns.standing import ItemLabels, StoredLabel, standings
from judgeops.labelling.cards import Render, as_written, parts_of, question_of
from judgeops.labelling.examples import USES, Use, declared_examples
from judgeops.labelling.messages import CardText, Question
from judgeops.labelling.rulings import revision
from judgeops.model.pool import Pool
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

Reason = Literal["split", "cannot_tell", "flagged", "waiting", "majority", "ruled"]
"""Most pressing first. A `waiting` item is unsettled but still has a rater to come, and a
`majority` one is disputed, though its majority stands unless a lead rules otherwise."""
REASONS: tuple[Reason, ...] = get_args(Reason)
PAGE = 10


class ShownLabel(Result):
    """`value` is null for "cannot tell", and for a flag or note whose rater has not `answered`
    the present question. With the `order` "ba", the rater saw a pair the other way round: `value`
    allows for that, and the words of the `note` do not."""

    rater: str
    kind: str
    answered: bool
    value: str | None
    note: str
    flagged: bool
    seconds: float | None
    order: str | None


class Dispute(Result):
    """`values` are the scale's values behind the question's choices. An item that is not yet
    `labelled` cannot be ruled on. Send `revision` back with a ruling, as its `seen`."""

    position: int
    reason: Reason
    holdout: bool
    labelled: bool
    revision: int
    question: Question
    values: tuple[str, ...]
    parts: list[CardText]
    labels: list[ShownLabel]
    ruling: ShownLabel | None
    uses: list[Use]


class Docket(Result):
    counts: dict[Reason, int]
    page: int
    pages: int
    disputes: list[Dispute]


class _Case(NamedTuple):
    reason: Reason
    position: int
    criterion: str
    standing: ItemLabels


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
        order = criterion.answer_scale.orders[0]
        rulings = list(standing.rulings.values())
        given = [*standing.ratings.values(), *standing.of("surplus").values(), *rulings[1:]]
        given += [label for label in standing.remarks.values() if label not in given]
        item = pool.items([case.position])[0]
        return Dispute(
            position=case.position,
            reason=case.reason,
            holdout=bool(pool.holdout[case.position]),
            labelled=standing.labelled,
            revision=revision(standing),
            question=question_of(case.criterion, criterion),
            values=criterion.values,
            parts=parts_of(item, pool.definition, order, render, [criterion]),
            labels=[_shown(label, standing) for label in given],
            ruling=_shown(rulings[0], standing) if rulings else None,
            uses=[use for use, each in uses if (each.position, each.criterion) == case[1:3]],
        )

    return Docket(
        counts={reason: sum(case.reason == reason for case in cases) for reason in REASONS},
        page=page,
        pages=pages,
        disputes=[dispute(case) for case in chosen[(page - 1) * PAGE : page * PAGE]],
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

    def order(case: _Case) -> tuple[bool, int, int]:
        latest = max((label.id for label in case.standing.rulings.values()), default=0)
        return not case.standing.labelled, REASONS.index(case.reason), -latest

    return sorted(found(), key=order)


def _reason(standing: ItemLabels, awaited: bool) -> Reason | None:
    if len({ruling.value for ruling in standing.rulings.values()}) > 1:
        return "split"
    if standing.rulings or not standing.ratings:
        return "flagged" if standing.open_flags else "ruled" if standing.rulings else None
    unsettled, disputed = standing.reference is None, len(standing.answers) > 1
    if unsettled and not awaited:
        return "split" if disputed else "cannot_tell"
    if standing.open_flags:
        return "flagged"
    return "waiting" if unsettled else "majority" if disputed else None


def _shown(label: StoredLabel, standing: ItemLabels) -> ShownLabel:
    answered = standing.of(label.kind).get(label.rater) == label
    return ShownLabel(
        rater=label.rater,
        kind=label.kind,
        answered=answered,
        value=label.value if answered else None,
        note=label.note,
        flagged=label.flagged,
        seconds=label.seconds,
        order=label.order,
    )

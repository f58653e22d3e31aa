"""Search and look through a stored set's items, as far as the actor's role allows.

A developer sees only tune items. A lead also sees the holdout's, but never beside a verdict.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import JsonValue

from judgeops.access import Actor
from judgeops.calibration.report import answers_rubric
from judgeops.errors import NotFoundError, shortened
from judgeops.holdout.item_filters import ItemFilter, Selection
from judgeops.holdout.visibility import sees_holdout, sees_judge
from judgeops.model.checks import check_line, item_id_of, item_of
from judgeops.model.definition import JudgeRole
from judgeops.model.item_texts import item_texts
from judgeops.model.matches import Match, matches_in
from judgeops.model.places import Place, places_of
from judgeops.model.pool import Pool
from judgeops.model.records import Content, Item, LabelKind, Split
from judgeops.model.scales import NOT_APPLICABLE, Order
from judgeops.model.transcript.text import last_words
from judgeops.model.verdicts import MISSING
from judgeops.results import Result, optional
from judgeops.sets.opening import open_pool
from judgeops.store.labels import label_records
from judgeops.workspace import Workspace

PAGE = 50
_EXCERPT = 160


class ItemLine(Result):
    """`reference` has each labelled criterion's reference label, null if it is unresolved.
    `verdicts` has those of the judges that were asked about, by judge and criterion. An item is
    `blind`, and shows none of these nor its notes, while the reader may still be asked to rate it.
    """

    id: str
    check: str | None = optional()
    split: Split
    stratum: dict[str, str]
    input: str
    output: str
    reference: dict[str, str | None]
    verdicts: dict[str, dict[str, str | None]]
    flagged: bool
    notes: list[str]
    blind: bool
    retired: bool
    matches: list[Match]


class ItemPage(Result):
    """`left_out` counts the blind items that a filter on labels, verdicts or notes passed over,
    and `retired` the retired items that match but were not asked for."""

    total: int
    items: list[ItemLine]
    left_out: int | None = optional()
    retired: int | None = optional()


class ItemLabel(Result):
    criterion: str
    rater: str
    kind: LabelKind
    value: str | None
    note: str
    flagged: bool
    retracted: bool
    marks: list[Place]


class ItemVerdict(Result):
    criterion: str
    judge: str
    role: JudgeRole
    value: str | None
    order: Order | None
    repeat: int
    reason: str
    referred: bool = False


class ItemDetail(Result):
    """`labels` are those that count now, and `verdicts` those of each judge's current version."""

    id: str
    check: str | None = optional()
    split: Split
    input: Content
    output: Content
    output_b: Content | None
    reference: Content | None
    family: str | None
    fields: dict[str, JsonValue]
    reference_labels: dict[str, str | None]
    labels: list[ItemLabel]
    verdicts: list[ItemVerdict]


def list_items(
    workspace: Workspace,
    actor: Actor,
    name: str,
    asked: ItemFilter,
    *,
    page: int = 1,
    per_page: int = PAGE,
    to_rate: Sequence[int] = (),
) -> ItemPage:
    """`to_rate` holds the positions that an open round may still serve to the actor."""
    actor.require("developer", "see a set's items")
    if asked.split != "tune":
        actor.require("lead", "see the holdout's items")
    selection = Selection(workspace, actor, open_pool(workspace, name), asked, to_rate)
    found, passed_over = selection.found()
    hidden = selection.pool.retired & (not asked.retired)
    positions = np.flatnonzero(found & ~hidden)
    on_page = positions[(page - 1) * per_page : page * per_page].tolist()
    items = zip(on_page, selection.pool.items(on_page), strict=True)
    return ItemPage(
        total=len(positions),
        items=[_line(selection, at, item) for at, item in items],
        left_out=int(np.count_nonzero(passed_over & ~hidden)) or None,
        retired=int(np.count_nonzero(found & hidden)) or None,
    )


def show_item(workspace: Workspace, actor: Actor, name: str, item_id: str) -> ItemDetail:
    """To a developer, a holdout item is no different from one that does not exist."""
    actor.require("developer", "see a set's items")
    pool, lead = open_pool(workspace, name), sees_holdout(actor)
    at = pool.positions([item_id]).get(item_id)
    if at is None or (pool.holdout[at] and not lead):
        raise NotFoundError(f"The {'set' if lead else 'tune split'} has no item with this id.")
    (item,) = pool.items([at])
    return ItemDetail(
        id=item.id,
        check=check_line(item) if pool.definition.has_checklists else None,
        split="holdout" if pool.holdout[at] else "tune",
        input=item.input,
        output=item.output,
        output_b=item.output_b,
        reference=item.reference,
        family=item.family,
        fields=item_of(item).fields if pool.definition.has_checklists else item.fields,
        reference_labels=_reference(pool, at),
        labels=_labels(workspace, pool, at, item),
        verdicts=[] if pool.holdout[at] else _verdicts(pool, actor, at),
    )


def _line(selection: Selection, at: int, item: Item) -> ItemLine:
    pool, blind = selection.pool, bool(selection.blind[at])
    fields = {name: pool.field(name) for name in pool.definition.strata}
    remarks = selection.remarks(at)
    notes = [] if blind else [remark.note for remark in remarks if remark.note]
    matches = []
    if selection.phrases:
        own_id = [("id", item.id)] if selection.asked.search in (item.id, item_id_of(item)) else []
        matches += matches_in([*own_id, *item_texts(item)], selection.phrases)
    if selection.note_phrases:
        matches += matches_in([("note", note) for note in notes], selection.note_phrases)
    return ItemLine(
        id=item.id,
        check=check_line(item) if pool.definition.has_checklists else None,
        split="holdout" if pool.holdout[at] else "tune",
        stratum={name: field.names[field.codes[at]] for name, field in fields.items()},
        input=shortened(last_words(item.input), _EXCERPT),
        output=shortened(last_words(item.output), _EXCERPT),
        reference={} if blind else _reference(pool, at),
        verdicts=selection.verdicts(at),
        flagged=any(remark.flagged for remark in remarks),
        notes=[shortened(note, _EXCERPT) for note in notes],
        blind=blind,
        retired=bool(pool.retired[at]),
        matches=matches,
    )


def _reference(pool: Pool, at: int) -> dict[str, str | None]:
    for name, labels in pool.labels.items():
        if labels.not_applicable is not None and labels.not_applicable[at]:
            return {name: NOT_APPLICABLE}
    return {name: it.answer(at) for name, it in pool.labels.items() if it.reference[at] != MISSING}


def _labels(workspace: Workspace, pool: Pool, at: int, item: Item) -> list[ItemLabel]:
    with workspace.db.read() as session:
        history = label_records(session, pool.set_id or 0, [at])
    return [
        ItemLabel(
            **{name: getattr(label, name) for name in ItemLabel.model_fields}
            | {"marks": places_of(item, label.marks)}
        )
        for _, label in history
        if not label.superseded
        and (
            not label.retracted
            or (label.kind != "adjudication" and (label.note or label.flagged or label.marks))
        )
        and pool.definition.criteria[label.criterion].stands(label.rubric)
    ]


def _verdicts(pool: Pool, actor: Actor, at: int) -> list[ItemVerdict]:
    return [
        ItemVerdict(
            criterion=criterion,
            judge=name,
            role=judge.role,
            value=verdict.value,
            order=verdict.order,
            repeat=verdict.repeat,
            reason=verdict.rationale,
            referred=version.refers and bool((verdict.details or {}).get("referred")),
        )
        for name, judge in pool.definition.judges.items()
        if sees_judge(actor, pool.definition, name)
        for criterion in pool.definition.criteria
        if (version := pool.version(name, criterion)) and answers_rubric(pool, version)
        for _, verdicts in pool.verdict_records(version, [at])
        for verdict in verdicts
    ]

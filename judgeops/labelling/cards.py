"""Show an item to a rater: the texts that a judge reads, and nothing else of it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from judgeops.labelling.differences import Difference, differences
from judgeops.labelling.leases import Lease
from judgeops.labelling.messages import Card, CardText, Question, Suggestion
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.evidence import field_values, fields_for_raters
from judgeops.model.marks import FIELD
from judgeops.model.places import part_name
from judgeops.model.records import Item
from judgeops.model.scales import PAIR_TITLES
from judgeops.model.transcript.hidden_keys import is_empty
from judgeops.model.transcript.steps import steps_of
from judgeops.model.transcript.text import content_text
from judgeops.store.items import ITEMS, SAME_AS
from judgeops.store.referred_outputs import OUTPUTS
from judgeops.store.tables.labelling import FIRST_REFERRED

Render = Callable[[object, object], Any]
"""Turns content, and the input that it continues, into what its reader gets, such as HTML."""

PAIR_KEYS = ("first", "second")

_ITEM, _REFERRED_OUTPUT = (
    select(rows.c.fields, rows.c.body).filter_by(set_id=bindparam("id"), position=bindparam("at"))
    for rows in (ITEMS, OUTPUTS)
)


def as_written(content: object, earlier: object) -> str:
    """Exactly the text that a judge reads."""
    return content_text(content, earlier)


def item_at(connection: Connection, set_id: int, position: int) -> Item:
    """The item, or the referred output, without its id."""
    query = _ITEM if position < FIRST_REFERRED else _REFERRED_OUTPUT
    fields, body = connection.execute(query, {"id": set_id, "at": position}).one()
    if SAME_AS in body:
        first = item_at(connection, set_id, body[SAME_AS])
        return replace(first, fields=first.fields | fields)
    return Item(id="", fields=fields, **body)


def card_of(
    lease: Lease,
    item: Item,
    definition: SetDefinition,
    criteria: Mapping[str, Criterion],
    render: Render,
) -> Card:
    asked = {name: it for name, it in criteria.items() if name in lease.rubrics}
    suggestion = None
    if lease.suggestion:
        scale = next(iter(asked.values())).answer_scale
        choice = scale.choice_of(lease.suggestion["value"], lease.order)
        suggestion = Suggestion(choice=choice, reason=lease.suggestion["reason"])
    order = order_shown(lease, criteria)
    about = order and PAIR_TITLES[1 if order == "ba" else 0]
    questions = [question_of(name, criterion, about) for name, criterion in asked.items()]
    if definition.has_checklists:
        questions = [
            question.model_copy(update={"about": f"{number}/{len(questions)}"})
            for number, question in enumerate(questions, start=1)
        ]
    return Card(
        handle=lease.handle,
        guide=lease.set_id,
        parts=parts_of(item, definition, order, render, asked.values()),
        questions=questions,
        suggestion=suggestion,
        checklist=definition.has_checklists or None,
    )


def order_shown(lease: Lease, criteria: Mapping[str, Criterion]) -> str | None:
    """The order of a pair on the lease's card, or None if that has one output."""
    is_pair = any(it.answer_scale.paired for name, it in criteria.items() if name in lease.rubrics)
    return lease.order if is_pair else None


def question_of(name: str, criterion: Criterion, about: str | None = None) -> Question:
    """Beside a pair, `about` names the response that a question of another scale concerns."""
    return Question(
        criterion=name,
        question=criterion.question,
        guidance=criterion.guidance,
        choices=list(criterion.answer_scale.choices),
        rubric=criterion.rubric,
        about=None if criterion.answer_scale.paired else about,
        range=criterion.range,
        lower_is_better=criterion.lower_is_better,
    )


class Part(NamedTuple):
    """One text of an item, as it is stored. See `CardText`."""

    key: str
    title: str
    content: object
    graded: bool = False


def parts_of(
    item: Item,
    definition: SetDefinition,
    order: str | None,
    render: Render,
    criteria: Iterable[Criterion] = (),
) -> list[CardText]:
    """The evidence for `criteria`, by default all. With an `order`, both outputs of a pair."""
    parts = shown_parts(item, definition, order, criteria)
    found: dict[str, list[Difference]] = {}
    if order and (pair := differences(*(steps_of(it.content, item.input) for it in parts[-2:]))):
        found = dict(zip(PAIR_KEYS, pair, strict=True))
    return [
        CardText(
            key=key,
            title=title,
            content=render(content, item.input if graded else None),
            graded=graded,
            differences=found.get(key),
        )
        for key, title, content, graded in parts
    ]


def shown_parts(
    item: Item, definition: SetDefinition, order: str | None, criteria: Iterable[Criterion] = ()
) -> list[Part]:
    names = fields_for_raters(definition, criteria or definition.criteria.values())
    fields = {FIELD + name: value for name, value in field_values(item.fields, names).items()}
    given = {"input": item.input, **fields, "reference": item.reference}
    parts = [Part(key, part_name(key), it) for key, it in given.items() if not is_empty(it)]
    if not order:
        return [*parts, Part("output", "Output", item.output, graded=True)]
    pair = [item.output, item.output_b or ""]
    if order == "ba":
        pair.reverse()
    return parts + [Part(*it, graded=True) for it in zip(PAIR_KEYS, PAIR_TITLES, pair, strict=True)]

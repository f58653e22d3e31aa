"""Show an item to a rater: the texts that a judge reads, and nothing else of it."""

from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import Connection, bindparam, select

from judgeops.labelling.leases import Lease
from judgeops.labelling.messages import Card, CardText, Question, Suggestion
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.evidence import field_values, fields_for_raters
from judgeops.model.records import Item
from judgeops.model.scales import PAIR_TITLES
from judgeops.model.transcript.hidden_keys import is_empty
from judgeops.model.transcript.text import content_text
from judgeops.store.items import ITEMS

Render = Callable[[object, object], Any]
"""Turns content, and the input that it continues, into what its reader gets, such as HTML."""

_ITEM = select(ITEMS.c.fields, ITEMS.c.body).where(
    ITEMS.c.set_id == bindparam("in_set"), ITEMS.c.position == bindparam("at")
)


def as_written(content: object, earlier: object) -> str:
    """Exactly the text that a judge reads."""
    return content_text(content, earlier)


def item_at(connection: Connection, set_id: int, position: int) -> Item:
    """The item without its id."""
    fields, body = connection.execute(_ITEM, {"in_set": set_id, "at": position}).one()
    return Item(id="", fields=fields, **body)


def card_of(lease: Lease, item: Item, definition: SetDefinition, render: Render) -> Card:
    asked = {name: each for name, each in definition.criteria.items() if name in lease.rubrics}
    suggestion = None
    if lease.suggestion:
        shown = next(iter(asked.values())).answer_scale.values_shown(lease.order)
        choice = shown.index(lease.suggestion["value"])
        suggestion = Suggestion(choice=choice, reason=lease.suggestion["reason"])
    paired = is_paired(asked.values())
    return Card(
        handle=lease.handle,
        guide=lease.set_id,
        parts=parts_of(item, definition, lease.order if paired else None, render, asked.values()),
        questions=[
            question_of(name, each, PAIR_TITLES[lease.order == "ba"] if paired else None)
            for name, each in asked.items()
        ],
        suggestion=suggestion,
    )


def is_paired(criteria: Iterable[Criterion]) -> bool:
    return any(criterion.answer_scale.paired for criterion in criteria)


def question_of(name: str, criterion: Criterion, about: str | None = None) -> Question:
    """Beside a pair, `about` names the response that a question of another scale concerns."""
    return Question(
        criterion=name,
        question=criterion.question,
        guidance=criterion.guidance,
        choices=list(criterion.answer_scale.choices),
        rubric=criterion.rubric,
        about=None if criterion.answer_scale.paired else about,
    )


def parts_of(
    item: Item,
    definition: SetDefinition,
    order: str | None,
    render: Render,
    criteria: Iterable[Criterion] = (),
) -> list[CardText]:
    """The evidence for `criteria`, by default all. With an `order`, both outputs of a pair."""
    names = fields_for_raters(definition, criteria or definition.criteria.values())
    given = [
        ("Input", item.input),
        *(
            (name.replace("_", " ").capitalize(), value)
            for name, value in field_values(item.fields, names).items()
        ),
        ("Reference", item.reference),
    ]
    pair = (item.output, item.output_b or "")[:: -1 if order == "ba" else 1]
    graded = zip(PAIR_TITLES, pair, strict=True) if order else [("Output", item.output)]
    return [
        *(
            CardText(title=title, content=render(value, None), graded=False)
            for title, value in given
            if not is_empty(value)
        ),
        *(
            CardText(title=title, content=render(value, item.input), graded=True)
            for title, value in graded
        ),
    ]

"""A judge's errors on the tune split: the slices that stand out, and each disagreement."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judgeops.calibration.results import Disagreement
from judgeops.calibration.subjects import plain_name
from judgeops.errors import shortened
from judgeops.holdout.items import PAGE
from judgeops.improving.slices import find_errors
from judgeops.labelling.messages import CardText
from judgeops.model.item_images import size_without_images
from judgeops.model.pool import Pool
from judgeops.model.transcript.text import last_words
from judgeops.operations.errors import PickBody, StratumChange, pick_item, stratify
from judgeops.operations.items import ErrorsQuery, list_disagreements
from judgeops.render.errors import slices_outline
from judgeops.render.outline import Examples
from judgeops.render.report import disagreement_examples
from judgeops.sets.opening import open_pool
from labeling_ui import forms
from labeling_ui.content import stored_parts
from labeling_ui.routing import actor, allow, workspace
from labeling_ui.sets.pages import items

_LONGEST_OPEN, _LONGEST_SHOWN = 2000, 200_000
"""A longer item is closed until it is asked for. A far longer one is only on its own page."""
_ITEM_TEXTS = ("Input", "Output", "Output A", "Output B", "Reference")


class _Whole(NamedTuple):
    parts: list[CardText]
    is_long: bool


@items.get("/sets/<name>/errors")
@allow("developer")
def errors(name: str) -> str:
    """An evaluation judge's errors are only listed: acting on them would show them to others."""
    query, pool = forms.query(ErrorsQuery), open_pool(workspace(), name)
    listing = list_disagreements.function(workspace(), actor(), name, query)
    judge = plain_name(pool, query.judge)
    improvable, slices = pool.definition.judges[judge].role == "development", None

    def item_url(item_id: str) -> str:
        return url_for(".show", name=name, item_id=item_id)

    if improvable and listing.total and query.page == 1 and not query.stratum:
        found = find_errors(workspace(), actor(), name, query.judge, query.criterion)
        slices = slices_outline(found, detailed=True, link=item_url)
    examples, whole = _with_items(pool, listing.disagreements, item_url)
    return render_template(
        "sets/errors.html",
        query=query,
        judge=judge,
        improvable=improvable,
        slices=slices,
        examples=examples,
        whole=whole,
        total=listing.total,
        pages=math.ceil(listing.total / PAGE),
    )


def _with_items(
    pool: Pool, errors: Sequence[Disagreement], link: Callable[[str], str]
) -> tuple[Examples, dict[str, _Whole]]:
    """The items themselves take the place of their excerpts. A long one keeps its last words."""
    positions = pool.positions(error.item_id for error in errors)
    shown = pool.items([positions[error.item_id] for error in errors])
    examples, whole = Examples(), {}
    for example, item in zip(disagreement_examples(errors, link), shown, strict=True):
        texts = {title: it for title, it in example.texts.items() if title not in _ITEM_TEXTS}
        size = size_without_images(item)
        if size <= _LONGEST_SHOWN:
            whole[item.id] = _Whole(stored_parts(item, pool.definition), size > _LONGEST_OPEN)
        if size > _LONGEST_OPEN:
            outputs = {"Final answer": item.output}
            if item.output_b is not None:
                outputs = {"Final answer A": item.output, "Final answer B": item.output_b}
            ends = {key: shortened(last_words(it, "assistant"), 400) for key, it in outputs.items()}
            texts = {**ends, **texts}
        examples.append(example._replace(texts=texts))
    return examples, whole


@items.post("/sets/<name>/errors/pick")
@allow("developer")
def pick(name: str) -> ResponseReturnValue:
    """The button itself shows what changed, so the page opens at it."""
    pick_item.function(workspace(), actor(), name, forms.form(PickBody))
    return _back(name, anchor=request.form.get("anchor"))


@items.post("/sets/<name>/errors/stratum")
@allow("lead")
def stratum(name: str) -> ResponseReturnValue:
    flash(stratify.function(workspace(), actor(), name, forms.form(StratumChange)).finding, "good")
    return _back(name)


def _back(name: str, anchor: str | None = None) -> ResponseReturnValue:
    query = forms.query(ErrorsQuery).model_dump(exclude_defaults=True)
    return redirect(url_for(".errors", name=name, _anchor=anchor, **query), 303)

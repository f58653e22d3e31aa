"""A judge's errors on the tune split: the slices that stand out, and each disagreement."""

import math
from typing import Any

from flask import flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from judgeops.calibration.subjects import plain_name
from judgeops.errors import InputError
from judgeops.holdout.items import PAGE
from judgeops.improving.slices import find_errors
from judgeops.operations.errors import PickBody, StratumChange, pick_item, stratify
from judgeops.operations.items import ErrorsQuery, list_disagreements
from judgeops.render.errors import slices_outline
from judgeops.render.report import disagreement_examples
from judgeops.sets.opening import open_pool
from labeling_ui import forms
from labeling_ui.routing import actor, allow, workspace
from labeling_ui.sets.pages import items


@items.get("/sets/<name>/errors")
@allow("developer")
def errors(name: str, **context: Any) -> str:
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
    return render_template(
        "sets/errors.html",
        query=query,
        judge=judge,
        improvable=improvable,
        slices=slices,
        examples=disagreement_examples(listing.disagreements, link=item_url),
        total=listing.total,
        pages=math.ceil(listing.total / PAGE),
        **context,
    )


@items.post("/sets/<name>/errors/pick")
@allow("developer")
def pick(name: str) -> ResponseReturnValue:
    """The button itself shows what changed, so the page opens at it."""
    form = forms.form(PickBody)
    try:
        pick_item.function(workspace(), actor(), name, form)
    except InputError as error:
        return errors(name, problem=str(error)), 400
    return _back(name, anchor=request.form.get("anchor"))


@items.post("/sets/<name>/errors/stratum")
@allow("lead")
def stratum(name: str) -> ResponseReturnValue:
    form = forms.form(StratumChange)
    try:
        flash(stratify.function(workspace(), actor(), name, form).finding, "good")
    except InputError as error:
        return errors(name, problem=str(error)), 400
    return _back(name)


def _back(name: str, anchor: str | None = None) -> ResponseReturnValue:
    query = forms.query(ErrorsQuery).model_dump(exclude_defaults=True)
    return redirect(url_for(".errors", name=name, _anchor=anchor, **query), 303)

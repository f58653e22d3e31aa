"""A set's items, one item, and the items behind an error count."""

import math

from flask import render_template, url_for

from judgeops.holdout.items import PAGE, show_item
from judgeops.model.categories import as_text
from judgeops.operations.items import ErrorsQuery, ItemsQuery, list_disagreements, list_items
from judgeops.render.report import disagreement_examples
from judgeops.sets.opening import open_pool, stored_set
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("items", __name__)
LINKS = [Link("Items", "items.browse", place="set", order=10)]


@blueprint.get("/sets/<name>/items")
@allow("developer")
def browse(name: str) -> str:
    query = forms.query(ItemsQuery)
    listing = list_items.function(workspace(), actor(), name, query)
    pool = open_pool(workspace(), name)
    strata = {
        f"{field}={value}": f"{field}: {value}"
        for field in pool.definition.strata
        for value in pool.field(field).names
    }
    return render_template(
        "sets/items.html",
        name=name,
        query=query,
        listing=listing,
        strata=strata,
        pages=math.ceil(listing.total / PAGE),
        all_holdout=pool.definition.holdout == 1,
    )


@blueprint.get("/sets/<name>/items/<item_id>")
@allow("developer")
def show(name: str, item_id: str) -> str:
    item = show_item(workspace(), actor(), name, item_id)
    criteria = stored_set(workspace(), name).definition.criteria
    return render_template(
        "sets/item.html", name=name, item=item, criteria=criteria, as_text=as_text
    )


@blueprint.get("/sets/<name>/errors")
@allow("developer")
def errors(name: str) -> str:
    query = forms.query(ErrorsQuery)
    listing = list_disagreements.function(workspace(), actor(), name, query)
    examples = disagreement_examples(
        listing.disagreements, link=lambda item_id: url_for(".show", name=name, item_id=item_id)
    )
    return render_template(
        "sets/errors.html",
        name=name,
        query=query,
        total=listing.total,
        examples=examples,
        pages=math.ceil(listing.total / PAGE),
    )

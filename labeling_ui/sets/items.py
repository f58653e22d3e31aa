"""The pages that search a set's items, and show one."""

import math

from flask import render_template

from judgeops.errors import InputError, NotFoundError
from judgeops.holdout.item_filters import LONGEST_QUERY, answer_choices, blind_items, stratum_values
from judgeops.holdout.items import show_item
from judgeops.holdout.visibility import sees_judge
from judgeops.labelling.blinding import to_rate
from judgeops.model.categories import as_text
from judgeops.operations.items import ItemsQuery, list_items
from judgeops.remote.statuses import status_of
from judgeops.sets.opening import open_pool
from labeling_ui import forms
from labeling_ui.content import stored_parts
from labeling_ui.routing import actor, allow, workspace
from labeling_ui.sets.pages import items


@items.get("/sets/<name>/items")
@allow("developer")
def browse(name: str) -> tuple[str, int]:
    """A filter that cannot be applied is explained beside the form, which keeps what was typed."""
    query, pool = forms.query(ItemsQuery), open_pool(workspace(), name)
    definition, listing, problem, status = pool.definition, None, None, 200
    try:
        listing = list_items.function(workspace(), actor(), name, query)
    except (InputError, NotFoundError) as error:
        problem, status = str(error), status_of(error)
    answers = answer_choices(pool, list(definition.criteria))
    page = render_template(
        "sets/items.html",
        query=query,
        listing=listing,
        problem=problem,
        strata={field: stratum_values(actor(), pool, field) for field in definition.strata},
        labels=answers,
        verdicts=answers + ["referred"] * any(version.refers for version in pool.versions),
        judges=[judge for judge in definition.judges if sees_judge(actor(), definition, judge)],
        criteria=list(definition.criteria),
        longest=LONGEST_QUERY,
        unit="check" if definition.has_checklists else "item",
        all_holdout=definition.holdout == 1,
        pages=math.ceil(listing.total / query.per_page) if listing else 0,
    )
    return page, status


@items.get("/sets/<name>/items/<item_id>", endpoint="show")
@allow("developer")
def item_page(name: str, item_id: str) -> str:
    item, pool = show_item(workspace(), actor(), name, item_id), open_pool(workspace(), name)
    waiting = blind_items(pool, to_rate(workspace(), actor(), name))
    (position,) = pool.positions([item_id]).values()
    return render_template(
        "sets/item.html",
        item=item,
        parts=stored_parts(pool.items([position])[0], pool.definition),
        criteria=pool.definition.criteria,
        blind=waiting[position],
        erased=pool.erased[position],
        as_text=as_text,
    )

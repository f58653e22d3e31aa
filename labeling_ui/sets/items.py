"""A set's items, one item, and the items behind an error count."""

import math
from typing import Annotated

from flask import render_template
from pydantic import BaseModel, Field

from judgeops.calibration.results import Disagreements, Mistake
from judgeops.holdout.disagreements import list_disagreements
from judgeops.holdout.items import PAGE, ItemDetail, ItemPage, list_items, show_item
from judgeops.model.categories import as_text
from judgeops.model.records import Split
from judgeops.sets.opening import open_pool, stored_set
from labeling_ui import forms
from labeling_ui.api import api
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("items", __name__)
LINKS = [Link("Items", "items.browse", place="set", order=10)]


class Listing(BaseModel):
    stratum: Annotated[list[str], Field(description="FIELD=VALUE")] = []
    page: Annotated[int, Field(ge=1, le=10**9)] = 1

    def strata(self) -> dict[str, str]:
        return {field: value for field, _, value in (each.partition("=") for each in self.stratum)}


class ItemsQuery(Listing):
    split: Split = "tune"
    labelled: bool = False


class ErrorsQuery(Listing):
    judge: str
    criterion: str | None = None
    kind: Mistake | None = None


@blueprint.get("/sets/<name>/items")
@allow("developer")
def browse(name: str) -> str:
    query = forms.query(ItemsQuery)
    found, pool = _items(name, query), open_pool(workspace(), name)
    strata = {
        f"{field}={value}": f"{field}: {value}"
        for field in pool.definition.strata
        for value in pool.field(field).names
    }
    return render_template(
        "sets/items.html",
        name=name,
        query=query,
        found=found,
        strata=strata,
        pages=math.ceil(found.total / PAGE),
        all_held=pool.definition.holdout == 1,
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
    found = _errors(name, query)
    pages = math.ceil(found.total / PAGE)
    return render_template("sets/errors.html", name=name, query=query, found=found, pages=pages)


@blueprint.get("/api/v1/sets/<name>/items")
@api("developer")
def api_items(name: str, query: ItemsQuery) -> ItemPage:
    """List items, 50 to a page. Only a lead can list the holdout."""
    return _items(name, query)


@blueprint.get("/api/v1/sets/<name>/items/<item_id>")
@api("developer")
def api_item(name: str, item_id: str) -> ItemDetail:
    """One item with its labels and, on tune, its verdicts."""
    return show_item(workspace(), actor(), name, item_id)


@blueprint.get("/api/v1/sets/<name>/disagreements")
@api("developer")
def api_errors(name: str, query: ErrorsQuery) -> Disagreements:
    """The tune items on which a judge and people differ, 50 to a page."""
    return _errors(name, query)


def _items(name: str, query: ItemsQuery) -> ItemPage:
    return list_items(
        workspace(),
        actor(),
        name,
        split=query.split,
        stratum=query.strata(),
        labelled=query.labelled,
        page=query.page,
    )


def _errors(name: str, query: ErrorsQuery) -> Disagreements:
    return list_disagreements(
        workspace(),
        actor(),
        name,
        query.judge,
        criterion=query.criterion,
        stratum=query.strata(),
        kind=query.kind,
        offset=(query.page - 1) * PAGE,
        limit=PAGE,
    )

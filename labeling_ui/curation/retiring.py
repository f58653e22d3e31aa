"""Retire items from a set's pool, and reinstate them."""

from flask import render_template
from flask.typing import ResponseReturnValue

from judgeops.curation.results import Change, ChangeRequest
from judgeops.curation.retire_request import RetireRequest
from judgeops.operations.undoing import reinstate_items, retire_items
from judgeops.sets.opening import open_pool
from labeling_ui.curation.confirming import confirm_change
from labeling_ui.curation.pages import data_section
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("retiring", __name__)


class _ByField(ChangeRequest):
    field: str
    value: str = ""


@data_section(40)
def section(name: str) -> str:
    pool = open_pool(workspace(), name)
    retired = [(pool.count_items(it.positions), it) for it in pool.retirements if not it.reinstated]
    fields = list(dict.fromkeys([*pool.definition.strata, *pool.field_names]))
    return render_template("curation/retiring.html", set_name=name, retired=retired, fields=fields)


@blueprint.route("/sets/<name>/data/retire", methods=["GET", "POST"])
@allow("lead")
def by_age(name: str) -> ResponseReturnValue:
    return confirm_change(
        RetireRequest,
        lambda request: retire_items.function(workspace(), actor(), name, request),
        "Retire the items",
    )


@blueprint.route("/sets/<name>/data/retire-by-field", methods=["GET", "POST"])
@allow("lead")
def by_field(name: str) -> ResponseReturnValue:
    def retire(asked: _ByField) -> Change:
        where = [f"{asked.field}={asked.value}"]
        request = RetireRequest(preview=asked.preview, stamp=asked.stamp, where=where)
        return retire_items.function(workspace(), actor(), name, request)

    return confirm_change(_ByField, retire, "Retire the items")


@blueprint.route("/sets/<name>/data/reinstate", methods=["GET", "POST"])
@allow("lead")
def reinstate(name: str) -> ResponseReturnValue:
    return confirm_change(
        ChangeRequest,
        lambda request: reinstate_items.function(workspace(), actor(), name, request),
        "Reinstate the items",
    )

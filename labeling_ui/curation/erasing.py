"""Erase items' text or a person, and delete a set."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import InputError
from judgeops.operations import erasing
from judgeops.validation import validated
from labeling_ui.curation.confirming import confirm_change
from labeling_ui.curation.pages import data_section
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("erasing", __name__)


class ErasureForm(ChangeRequest):
    """`ids` has one on each line."""

    ids: str = ""


@data_section(50)
def erase_section(name: str) -> str:
    return render_template("curation/erasing.html")


@data_section(80)
def delete_section(name: str) -> str:
    return render_template("curation/deleting.html")


@blueprint.route("/sets/<name>/data/erase", methods=["GET", "POST"])
@allow("lead")
def items(name: str) -> ResponseReturnValue:
    def change(form: ErasureForm) -> Change:
        if not (ids := list(filter(None, map(str.strip, form.ids.splitlines())))):
            raise InputError("Give the id of an item to erase.")
        asked = validated(
            erasing.ItemErasure, form.model_dump(exclude={"ids"}) | {"items": ids}, ""
        )
        return erasing.erase_items.function(workspace(), actor(), name, asked)

    return confirm_change(ErasureForm, change, "Erase the text")


@blueprint.route("/people/erase", methods=["GET", "POST"])
@allow("lead")
def person() -> ResponseReturnValue:
    def change(asked: erasing.PersonErasure) -> Change:
        made = erasing.erase_person.function(workspace(), actor(), asked)
        if made.done:
            return made
        return made.model_copy(update={"summary": f"Erase {asked.person}, for good."})

    return confirm_change(
        erasing.PersonErasure, change, "Erase the person", lambda _: url_for("people.everyone")
    )


@blueprint.route("/sets/<name>/data/delete", methods=["GET", "POST"])
@allow("lead")
def delete_set(name: str) -> ResponseReturnValue:
    def change(asked: ChangeRequest) -> Change:
        return erasing.delete_set.function(workspace(), actor(), name, asked)

    return confirm_change(ChangeRequest, change, "Delete the set", lambda _: url_for("home.index"))

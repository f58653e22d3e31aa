"""Rename a set or a judge, and delete a judge."""

from functools import partial

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.operations import renaming
from judgeops.sets.opening import stored_set
from labeling_ui.curation.confirming import confirm_change
from labeling_ui.curation.pages import data_section
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("renaming", __name__)


@data_section(60)
def section(name: str) -> str:
    judges = list(stored_set(workspace(), name).definition.judges)
    return render_template("curation/renaming.html", judges=judges)


@blueprint.route("/sets/<name>/data/rename", methods=["GET", "POST"])
@allow("lead")
def rename(name: str) -> ResponseReturnValue:
    def after(asked: renaming.Renaming) -> str:
        return url_for("data.show", name=name if asked.judge else asked.to.strip())

    change = partial(renaming.rename.function, workspace(), actor(), name)
    return confirm_change(renaming.Renaming, change, "Rename", after)


@blueprint.route("/sets/<name>/data/delete-judge", methods=["GET", "POST"])
@allow("lead")
def delete_judge(name: str) -> ResponseReturnValue:
    change = partial(renaming.delete_judge.function, workspace(), actor(), name)
    return confirm_change(renaming.JudgeDeletion, change, "Delete the judge")

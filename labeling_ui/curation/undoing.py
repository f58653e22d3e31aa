"""A set's imports, and undoing one."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.curation.import_results import added_words
from judgeops.curation.undoing import list_imports
from judgeops.operations.undoing import UndoRequest, undo_import
from judgeops.sets.opening import list_sets
from labeling_ui.curation.confirming import confirm_change
from labeling_ui.curation.pages import data_section
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("undoing", __name__)
_SHOWN = 5


@data_section(20)
def section(name: str) -> str:
    listed = list_imports(workspace(), actor(), name)
    return render_template("curation/imports.html", listed=listed, shown=_SHOWN, words=added_words)


@blueprint.route("/sets/<name>/data/undo", methods=["GET", "POST"])
@allow("lead")
def undo(name: str) -> ResponseReturnValue:
    def after(_: UndoRequest) -> str:
        remains = any(stored.name == name for stored in list_sets(workspace(), actor()))
        return url_for("data.show", name=name) if remains else "/"

    return confirm_change(
        UndoRequest,
        lambda request: undo_import.function(workspace(), actor(), name, request),
        "Undo the import",
        after,
    )

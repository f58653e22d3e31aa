"""Add a field to a set's strata, or take one out, on the Rubric tab."""

from flask.typing import ResponseReturnValue

from judgeops.operations.errors import StratumChange, stratify
from labeling_ui import forms
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("strata", __name__)


@blueprint.post("/sets/<name>/rubric/strata")
@allow("lead")
def change(name: str) -> ResponseReturnValue:
    changed = stratify.function(workspace(), actor(), name, forms.form(StratumChange))
    return forms.redirect_to("rubric.show", changed.finding)

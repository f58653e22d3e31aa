"""Give part of a holdout to tune."""

from flask import render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.holdout.share import USUAL_SHARE, why_fixed
from judgeops.operations.holdout import Reduction, reduce_holdout
from judgeops.sets.opening import open_pool
from labeling_ui.curation.confirming import confirm_change
from labeling_ui.curation.pages import data_section
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("holdout_share", __name__)


@data_section(30)
def section(name: str) -> str:
    pool = open_pool(workspace(), name)
    share = pool.definition.holdout
    return render_template(
        "curation/holdout_share.html",
        share=share,
        proposed=USUAL_SHARE if share > USUAL_SHARE else None,
        why_fixed=why_fixed(workspace(), pool),
    )


@blueprint.route("/sets/<name>/data/holdout", methods=["GET", "POST"])
@allow("lead")
def reduce(name: str) -> ResponseReturnValue:
    return confirm_change(
        Reduction,
        lambda request: reduce_holdout.function(workspace(), actor(), name, request),
        "Give items to tune",
        lambda _: url_for("report.show", name=name),
    )

"""The home page: for each set and judge, whether it is fit and what to do next."""

from flask import redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from judgeops.errors import InputError
from judgeops.gate.results import JudgeStatus
from judgeops.holdout.check import standings
from judgeops.sets.browsing import summarise_sets
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("home", __name__)
LINKS = [Link("Sets", "home.index", order=0)]


@blueprint.get("/")
@allow("rater")
def index() -> ResponseReturnValue:
    if not actor().has("developer"):
        return redirect(url_for("rating.start"))
    sets = summarise_sets(workspace(), actor()).sets
    cards = [(summary, *_judges(summary.name)) for summary in sets]
    return render_template("sets/home.html", sets=cards)


def _judges(name: str) -> tuple[list[JudgeStatus], str | None]:
    """The judges' statuses, or an error message, so that one bad set does not break the page."""
    try:
        return standings(workspace(), actor(), name), None
    except InputError as error:
        return [], str(error)

"""A set's Manage page, which other modules add sections to, and the log of changes."""

from collections.abc import Callable

from flask import render_template
from markupsafe import Markup

from judgeops.curation.changes import read_log
from judgeops.sets.opening import stored_set
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("data", __name__)
LINKS = [Link("Manage", "data.show", role="lead", stage="Data", order=95)]

Section = Callable[[str], str]
_SECTIONS: dict[int, Section] = {}


def data_section(order: int) -> Callable[[Section], Section]:
    """Add a section to the Manage page. It renders a template from the set's name."""
    return lambda section: _SECTIONS.setdefault(order, section)


@blueprint.get("/sets/<name>/data")
@allow("lead")
def show(name: str) -> str:
    stored_set(workspace(), name)
    sections = [Markup(_SECTIONS[order](name)) for order in sorted(_SECTIONS)]
    log = read_log(workspace(), actor(), name)
    return render_template("curation/data.html", sections=sections, log=log)


@blueprint.get("/changes")
@allow("lead")
def log() -> str:
    return render_template("curation/log.html", log=read_log(workspace(), actor()))

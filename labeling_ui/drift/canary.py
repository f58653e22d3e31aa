"""Taking a monitor's baseline, and the canary's verdicts from a team that calls its own judge."""

from flask.typing import ResponseReturnValue

from judgeops.drift import monitors
from judgeops.drift.answers import read_sent_verdicts
from judgeops.drift.check import check_drift
from judgeops.drift.results import DriftCheck
from judgeops.files.options import DEFAULTS
from judgeops.render.outline import TONES
from labeling_ui import forms
from labeling_ui.routing import actor, allow, feature, workspace

blueprint = feature("canary", __name__)


@blueprint.post("/sets/<name>/drift/<judge>/baseline")
@allow("lead")
def baseline(name: str, judge: str) -> ResponseReturnValue:
    return _report(monitors.take_baseline(workspace(), actor(), name, judge, {}), judge)


@blueprint.post("/sets/<name>/drift/<judge>/verdicts")
@allow("lead")
def verdicts(name: str, judge: str) -> ResponseReturnValue:
    """They are the baseline while the canary asks for repeats, and a check after that."""
    with forms.uploads("verdicts") as paths:
        canary = monitors.export_canary(workspace(), actor(), name, judge)
        sent = read_sent_verdicts(paths[0], canary, DEFAULTS)
    if canary.repeats > 1:
        return _report(monitors.take_baseline(workspace(), actor(), name, judge, {}, sent), judge)
    return _report(check_drift(workspace(), actor(), name, judge, sent), judge)


def _report(check: DriftCheck, judge: str) -> ResponseReturnValue:
    tone = TONES.get(check.status) or "info"
    return forms.redirect_to("drift.timeline", check.finding, tone, judge=judge)

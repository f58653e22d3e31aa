"""The form that improves a judge, with its result. Opening it computes and saves nothing."""

from typing import Any

from flask import render_template, request
from flask.typing import ResponseReturnValue

from judgeops.errors import InputError
from judgeops.improving.improve import improve_judge
from judgeops.improving.next_steps import free_name
from judgeops.improving.results import Improvement, ImproveRequest
from judgeops.jobs.judge_runs import JudgeRunJob
from judgeops.judges.editing import endpoint_names
from judgeops.operations.improving import start_improvement
from judgeops.operations.judge_calls import get_judge_run
from judgeops.sets.opening import stored_set
from labeling_ui import forms
from labeling_ui.returning import show_at
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("improving", __name__)
_ERRORS = ("items.errors",)
LINKS = [Link("A better judge", "improving.page", stage="Improve", order=20, covers=_ERRORS)]

_SHARES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5)
_KINDS = {
    "": "Every kind",
    "threshold": "A threshold on a score",
    "vote": "A vote",
    "model": "A logistic model",
    "cascade": "A cascade",
    "examples": "A prompt with examples",
    "instructions": "A prompt with new instructions",
}


@blueprint.get("/sets/<name>/improve")
@allow("developer")
def page(name: str) -> str:
    """With `job`, it shows the progress of trying new prompts, and then the result."""
    asked = forms.query(ImproveRequest)
    if "job" not in request.args:
        return _page(name, asked)
    job = get_judge_run.function(workspace(), actor(), name, request.args["job"])
    if job.result and "outcome" in job.result:
        return _page(name, asked, Improvement.model_validate(job.result))
    return _page(name, asked, problem=job.error, job=None if job.error or job.result else job)


@blueprint.post("/sets/<name>/improve")
@allow("developer")
def improve(name: str) -> ResponseReturnValue:
    asked = ImproveRequest()
    try:
        asked = forms.form(ImproveRequest)
        wanted = asked.model_copy(update={"save_as": None}) if "compare" in request.form else asked
        if wanted.max_calls:
            job = start_improvement.function(workspace(), actor(), name, wanted)
            return forms.redirect_to(".page", job=job.id, **_options(asked))
        result = improve_judge(workspace(), actor(), name, wanted)
        shown = asked.model_copy(update={"save_as": None}) if result.saved else asked
        show_at(".page", name=name, **_options(shown))
        return _page(name, asked, result)
    except InputError as error:
        return _page(name, asked, problem=str(error)), 400


def _options(asked: ImproveRequest) -> dict[str, Any]:
    return asked.model_dump(mode="json", exclude_defaults=True, exclude={"max_calls"})


def _page(
    name: str,
    asked: ImproveRequest,
    result: Improvement | None = None,
    problem: str | None = None,
    job: JudgeRunJob | None = None,
) -> str:
    definition = stored_set(workspace(), name).definition
    judges = [key for key, judge in definition.judges.items() if judge.role == "development"]
    judge = asked.judge or next(iter(judges), "")
    save_as = asked.save_as
    if not save_as or (result and result.saved):
        save_as = free_name(judge, definition.judges)
    plain_judges = {key: key for key in judges if not definition.judges[key].combination}
    shares = sorted({*_SHARES, asked.people})
    return render_template(
        "improving/improve.html",
        asked=asked,
        result=result,
        problem=problem,
        judge=judge,
        judges=judges,
        plain_judges=plain_judges,
        firsts={"": "The cheapest, if their prices are known"} | plain_judges,
        criteria=list(definition.criteria),
        save_as=save_as,
        shares={share: f"{100 * share:g}%" if share else "None" for share in shares},
        kinds=_KINDS,
        job=job,
        options=_options(asked) | {"save_as": save_as},
        can_prompt=any(definition.judges[key].endpoint for key in judges),
        writers={"": "None"} | {key: key for key in endpoint_names(workspace(), actor())},
    )

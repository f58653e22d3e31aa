"""The page that scores an uploaded run. The files are not kept."""

from typing import Any

from flask import render_template, request
from pydantic import BaseModel

from judgeops.errors import InputError, TryNeededError
from judgeops.files.options import run_options
from judgeops.files.runs import read_runs, read_suite
from judgeops.render import markdown
from judgeops.render.outline import Outline
from judgeops.render.runs import run_comparison_outline, score_outline
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.runs.stored import stored_terms
from judgeops.sets.opening import summarise_sets
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace
from labeling_ui.runs import reading_form

blueprint = feature("runs", __name__)
LINKS = [Link("Score a run", "runs.start", role="developer", order=40)]


class RunForm(BaseModel):
    set: str | None = None
    judge: str | None = None
    system: str | None = None
    baseline_system: str | None = None
    k: int | None = None
    by: str | None = None


@blueprint.get("/runs")
@allow("developer")
def start(problem: str | None = None, options: dict[str, Any] | None = None, **advice: Any) -> str:
    names = [summary.name for summary in summarise_sets(workspace(), actor()).sets]
    sets = {"": "None: take the verdicts as they are"} | {name: name for name in names}
    typed = request.form.to_dict() | reading_form.as_typed(options or {})
    page = {"sets": sets, "typed": typed, "controls": reading_form.CONTROLS, "problem": problem}
    return render_template("runs/start.html", option_labels=reading_form.LABELS, **page, **advice)


@blueprint.post("/runs")
@allow("developer")
def score() -> str | tuple[str, int]:
    options: dict[str, Any] = {}
    try:
        options = reading_form.options_in(request.form)
        outline = _outline(forms.form(RunForm), options)
    except TryNeededError as cost:
        return start(f"{cost} To agree, tick the box and choose the files again.", options), 409
    except InputError as error:
        problem, readings, advice = reading_form.in_words(error)
        return start(problem, options, readings=readings, advice=advice), 400
    page = {"markdown": markdown.write(outline), "option_labels": reading_form.LABELS}
    return render_template("runs/result.html", outline=outline, **page)


def _outline(form: RunForm, options: dict[str, Any]) -> Outline:
    with forms.uploads("suite", required=False) as suites:
        terms = Terms(read_suite(suites[0]) if suites else None, k=form.k, by=form.by)
    terms = stored_terms(workspace(), actor(), terms, form.set, form.judge)
    with forms.uploads("baseline", required=False) as baselines, forms.uploads("run") as paths:
        if len(paths) > 1 and not baselines:
            raise InputError("Several runs need a baseline to be compared with.")
        sources = {f"candidate {n}": path for n, path in enumerate(paths, start=1)}
        systems = [form.system] * len(paths)
        if baselines:
            sources = {"baseline": baselines[0], **sources}
            systems.insert(0, form.baseline_system or form.system)
        runs = read_runs(sources, run_options(options), systems, uploaded=True)
        if len(paths) > 1:
            return run_comparison_outline(compare_runs(runs[0], runs[1:], terms))
        return score_outline(score_run(runs[-1], terms, *runs[:-1]))

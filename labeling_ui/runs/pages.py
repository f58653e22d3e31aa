"""The page that scores an uploaded run. The files are not kept."""

from flask import render_template, request
from pydantic import BaseModel

from judgeops.errors import InputError, TryNeededError
from judgeops.files.options import read_options
from judgeops.files.runs import read_runs, read_suite
from judgeops.render import markdown
from judgeops.render.outline import Outline
from judgeops.render.runs import run_comparison_outline, score_outline
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.runs.stored import stored_terms
from judgeops.sets.opening import summarise_sets
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("runs", __name__)
LINKS = [Link("Score a run", "runs.start", role="developer", place="top", order=40)]


class RunForm(BaseModel):
    set: str | None = None
    judge: str | None = None
    system: str | None = None
    baseline_system: str | None = None
    threshold: float | None = None
    k: int | None = None
    by: str | None = None


@blueprint.get("/runs")
@allow("developer")
def start(problem: str | None = None) -> str:
    names = [summary.name for summary in summarise_sets(workspace(), actor()).sets]
    sets = {"": "None: take the verdicts as they are"} | {name: name for name in names}
    return render_template("runs/start.html", sets=sets, typed=request.form, problem=problem)


@blueprint.post("/runs")
@allow("developer")
def score() -> str | tuple[str, int]:
    try:
        outline = _outline(forms.form(RunForm))
    except TryNeededError as cost:
        return start(f"{cost} To agree, tick the box and choose the files again."), 409
    except InputError as error:
        return start(str(error)), 400
    return render_template("runs/result.html", outline=outline, markdown=markdown.write(outline))


def _outline(form: RunForm) -> Outline:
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
        runs = read_runs(sources, read_options(threshold=form.threshold), systems, uploaded=True)
        if len(paths) > 1:
            return run_comparison_outline(compare_runs(runs[0], runs[1:], terms))
        return score_outline(score_run(runs[-1], terms, *runs[:-1]))

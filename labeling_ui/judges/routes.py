"""The API for judges."""

from typing import Annotated, Any

from pydantic import Field, JsonValue

from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.files.items import read_items
from judgeops.jobs.judge_runs import JudgeRunJob, enqueue_judge_run, judge_runs
from judgeops.judges.editing import JudgeSaved, save_judge
from judgeops.judges.grading.grade import GradeRequest, Grading, grade
from judgeops.judges.overview import Judges, list_judges
from judgeops.judges.run import RunRequest, run_judge
from judgeops.model.definition import JudgeRole, Spec
from judgeops.model.identity import now
from judgeops.probes.cases import read_cases
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeReport, ProbeRequest
from judgeops.results import Result
from judgeops.sets.opening import stored_set
from labeling_ui.api import PREFIX, api
from labeling_ui.routing import actor, feature, workspace

blueprint = feature("judges_api", __name__)

SET = f"{PREFIX}/sets/<name>"
GRADING_SECONDS = 20
"""How long one request starts new calls, which keeps it within a proxy's patience."""


class JudgeQuery(Spec):
    judge: str | None = None


class JudgeChanges(Spec):
    """What is left out stays as it is. A parameter set to null is removed."""

    role: JudgeRole | None = None
    endpoint: str | None = None
    model: str | None = None
    prompt: str | None = None
    parameters: dict[str, JsonValue] | None = None
    model_family: str | None = None


class RunBody(RunRequest, JudgeQuery):
    pass


class ProbeBody(ProbeRequest, JudgeQuery):
    """`cases` are reviewed cases to add: items with an `expected` verdict."""

    items: Annotated[int, Field(ge=1, le=200)] = 50
    cases: list[dict[str, Any]] | None = None


class GradeBody(GradeRequest, JudgeQuery):
    """Give `outputs`, as in an items file, or the `candidate` hash of some sent before."""

    outputs: list[dict[str, Any]] | None = None
    candidate: str | None = None
    seconds: Annotated[float, Field(gt=0, le=GRADING_SECONDS)] | None = None


class JudgeRunJobs(Result):
    runs: list[JudgeRunJob]


@blueprint.get(f"{SET}/judges")
@api("developer")
def summaries(name: str, query: JudgeQuery) -> Judges:
    """List a set's judges, with their versions, probe results and uses."""
    return list_judges(workspace(), actor(), name, query.judge)


@blueprint.post(f"{SET}/judges/<judge>")
@api("developer")
def save(name: str, judge: str, body: JudgeChanges) -> JudgeSaved:
    """Add a judge, or change one."""
    changes = {key: value for key, value in body if value is not None}
    return save_judge(workspace(), actor(), name, judge, changes)


@blueprint.post(f"{SET}/judge-runs")
@api("developer")
def start(name: str, body: RunBody) -> JudgeRunJob:
    """Start a judge run as a job. A dry run is answered at once, and has no id."""
    judge = stored_set(workspace(), name).definition.judge_name(body.judge)
    options = body.model_dump(mode="json", exclude={"judge"})
    if not body.dry_run:
        return _job(name, enqueue_judge_run(workspace(), actor(), name, judge, options))
    result = run_judge(workspace(), actor(), name, judge, **options).to_dict()
    return JudgeRunJob(
        id="",
        judge=judge,
        by=actor().name,
        state="done",
        requested=now(),
        result=result,
        error=None,
    )


@blueprint.get(f"{SET}/judge-runs")
@api("developer")
def jobs(name: str, query: JudgeQuery) -> JudgeRunJobs:
    """List the latest judge runs."""
    return JudgeRunJobs(runs=judge_runs(workspace(), actor(), name, query.judge))


@blueprint.get(f"{SET}/judge-runs/<job>")
@api("developer")
def job(name: str, job: str) -> JudgeRunJob:
    """Get a judge run's state, and its result once it is done."""
    return _job(name, job)


@blueprint.post(f"{SET}/probes")
@api("developer")
def probe(name: str, body: ProbeBody) -> ProbeReport:
    """Probe a judge for bias."""
    cases = None if body.cases is None else read_cases(body.cases)
    return probe_set(workspace(), actor(), name, body.judge, body, cases)


@blueprint.post(f"{SET}/gradings")
@api("developer")
def grading(name: str, body: GradeBody) -> Grading:
    """Grade outputs with a fit judge. While the answer is `paused`, send its `candidate` again."""
    if (body.outputs is None) == (body.candidate is None):
        raise InputError("Give either `outputs` or `candidate`.")
    outputs = body.candidate if body.candidate is not None else read_items(body.outputs)
    request = body.model_copy(update={"seconds": body.seconds or GRADING_SECONDS})
    return grade(workspace(), actor(), name, body.judge, outputs, request)


def _job(name: str, job_id: str) -> JudgeRunJob:
    for each in judge_runs(workspace(), actor(), name):
        if each.id == job_id:
            return each
    raise NotFoundError(f"There is no recent judge run {quoted(job_id)}.")

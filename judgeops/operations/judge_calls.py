"""Run, probe and grade with a set's judges, and list what they have done.

These do only as much as one HTTP request can wait for. `Client.run_judge`, `probe` and `grade`
finish the work, on either transport.
"""

from typing import Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.files.items import read_items
from judgeops.jobs.judge_runs import JudgeRunJob, enqueue_judge_run, judge_runs, stop_run
from judgeops.judges import overview
from judgeops.judges.grading.grade import GradeRequest, Grading
from judgeops.judges.grading.grade import grade as grade_outputs
from judgeops.judges.overview import Judges
from judgeops.judges.run import run_judge
from judgeops.judges.run_request import RunRequest
from judgeops.model.identity import now
from judgeops.model.spec import Spec
from judgeops.operations import Rows, operation
from judgeops.probes.calling import read_cases
from judgeops.probes.probe import probe_set
from judgeops.probes.results import ProbeReport, ProbeRequest
from judgeops.results import Result
from judgeops.sets.opening import stored_set
from judgeops.workspace import Workspace

GRADING_SECONDS = 20
"""For how long one request starts new calls. Proxies commonly time out after 30 or 60 seconds."""


class JudgeQuery(Spec):
    judge: str | None = None


class RunBody(RunRequest, JudgeQuery):
    pass


class ProbeBody(ProbeRequest, JudgeQuery):
    """`cases` are reviewed cases to add: items with an `expected` verdict."""

    items: Annotated[int, Field(ge=1, le=200)] = 50
    cases: Rows | None = None


class GradeBody(GradeRequest, JudgeQuery):
    """Give `outputs`, as in an items file, or the `candidate` hash of some sent before."""

    outputs: Rows | None = None
    candidate: str | None = None
    seconds: Annotated[float, Field(gt=0, le=GRADING_SECONDS)] | None = None


class JudgeRunJobs(Result):
    runs: list[JudgeRunJob]


@operation("GET", "/sets/<name>/judges", "developer")
def list_judges(workspace: Workspace, actor: Actor, name: str, query: JudgeQuery) -> Judges:
    """List a set's judges, with their versions, probe results and uses."""
    return overview.list_judges(workspace, actor, name, query.judge)


@operation("POST", "/sets/<name>/judge-runs", "developer")
def start_judge_run(workspace: Workspace, actor: Actor, name: str, body: RunBody) -> JudgeRunJob:
    """Queue a judge run as a background job. A dry run is answered at once, and has no id."""
    judge = stored_set(workspace, name).definition.judge_name(body.judge)
    options = body.model_dump(mode="json", exclude={"judge"})
    if not body.dry_run:
        job = enqueue_judge_run(workspace, actor, name, judge, options)
        return get_judge_run.function(workspace, actor, name, job)
    result = run_judge(workspace, actor, name, judge, **options).to_dict()
    return JudgeRunJob(
        id="", judge=judge, by=actor.name, state="done", requested=now(), result=result, error=None
    )


@operation("GET", "/sets/<name>/judge-runs", "developer")
def list_judge_runs(
    workspace: Workspace, actor: Actor, name: str, query: JudgeQuery
) -> JudgeRunJobs:
    """List the latest background judge runs."""
    return JudgeRunJobs(runs=judge_runs(workspace, actor, name, query.judge))


@operation("GET", "/sets/<name>/judge-runs/<job>", "developer")
def get_judge_run(workspace: Workspace, actor: Actor, name: str, job: str) -> JudgeRunJob:
    """Get a background judge run's state, and its result once it is done."""
    for run in judge_runs(workspace, actor, name):
        if run.id == job:
            return run
    raise NotFoundError(f"There is no recent judge run {quoted(job)}.")


@operation("POST", "/sets/<name>/judge-runs/<job>/stop", "developer")
def stop_judge_run(workspace: Workspace, actor: Actor, name: str, job: str) -> JudgeRunJob:
    """Stop a background judge run. Its verdicts are kept, and another run resumes from them."""
    return stop_run(workspace, actor, name, job)


@operation("POST", "/sets/<name>/probes", "developer")
def probe(workspace: Workspace, actor: Actor, name: str, body: ProbeBody) -> ProbeReport:
    """Probe a judge for bias."""
    cases = None if body.cases is None else read_cases(body.cases)
    return probe_set(workspace, actor, name, body.judge, body, cases)


@operation("POST", "/sets/<name>/gradings", "developer")
def grade(workspace: Workspace, actor: Actor, name: str, body: GradeBody) -> Grading:
    """Grade outputs with a fit judge. While the answer is `paused`, send its `candidate` again."""
    if (body.outputs is None) == (body.candidate is None):
        raise InputError("Give either `outputs` or `candidate`.")
    outputs = body.candidate if body.candidate is not None else read_items(body.outputs)
    request = body.model_copy(update={"seconds": body.seconds or GRADING_SECONDS})
    return grade_outputs(workspace, actor, name, body.judge, outputs, request)

"""Build a better judge on the tune split."""

from judgeops.access import Actor
from judgeops.errors import InputError
from judgeops.improving import improve
from judgeops.improving.candidates import development_pool
from judgeops.improving.results import Improvement, ImproveRequest
from judgeops.jobs.judge_runs import JudgeRunJob, enqueue_judge_run
from judgeops.operations import operation
from judgeops.operations.judge_calls import get_judge_run
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


@operation("POST", "/sets/<name>/improvements", "developer")
def improve_judge(
    workspace: Workspace, actor: Actor, name: str, body: ImproveRequest
) -> Improvement:
    """Rank candidates for a better judge on the tune split, and save the best. It costs no try."""
    if body.max_calls:
        raise InputError("Calls take longer than a request can wait. Use `start_improvement`.")
    return improve.improve_judge(workspace, actor, name, body)


@operation("POST", "/sets/<name>/improvement-runs", "developer")
def start_improvement(
    workspace: Workspace, actor: Actor, name: str, body: ImproveRequest
) -> JudgeRunJob:
    """Queue an improvement that may make `max_calls`. Follow it as a judge run."""
    judge = body.judge or development_pool(open_pool(workspace, name)).definition.judge_name(None)
    options = body.model_dump(mode="json", exclude={"judge"}) | {"job": "improve"}
    job = enqueue_judge_run(workspace, actor, name, judge, options)
    return get_judge_run.function(workspace, actor, name, job)

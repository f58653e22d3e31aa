"""Score and compare runs. Nothing is stored but a suite's registration."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import GetPydanticSchema, PlainSerializer, WrapValidator

from judgeops.access import Actor
from judgeops.files.runs import read_run, rows_of
from judgeops.model.runs import Run, Suite
from judgeops.model.spec import Spec
from judgeops.operations import Rows, operation
from judgeops.runs.results import Registration, RunComparison, Score
from judgeops.runs.scoring import Terms, compare_runs, score_run

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


class SentRun(Spec):
    """A run as JSON: an object for each judgment, with a run file's columns as its keys."""

    name: str = "run"
    rows: Rows
    notes: tuple[str, ...] = ()


def _read_run(value: object, as_sent: Callable[[object], SentRun]) -> Run:
    if isinstance(value, Run):
        return value
    sent = as_sent(value)
    run = read_run(sent.rows, name=sent.name)
    return replace(run, notes=(*sent.notes, *run.notes))


RunField = Annotated[
    Run,
    GetPydanticSchema(lambda _, schema_of: schema_of(SentRun)),
    WrapValidator(_read_run),
    PlainSerializer(lambda run: {"name": run.name, "rows": rows_of(run), "notes": run.notes}),
]
"""A run, which is a `SentRun` in JSON. A local call passes it on as it is."""


class SentTerms(Spec):
    """`set` is a stored set's name, and `judge` the judge of verdicts that name none. `by` is a
    field whose groups of tasks are compared."""

    suite: Suite | None = None
    set: str | None = None
    judge: str | None = None
    k: int | None = None
    margin: float | None = None
    by: str | None = None

    def terms(self, workspace: "Workspace", actor: Actor) -> Terms:
        from judgeops.runs.stored import stored_terms

        terms = Terms(self.suite, k=self.k, margin=self.margin, by=self.by)
        return stored_terms(workspace, actor, terms, self.set, self.judge)


class ScoreBody(SentTerms):
    run: RunField
    baseline: RunField | None = None


class CompareBody(SentTerms):
    baseline: RunField
    candidates: list[RunField]


@operation("POST", "/score", "developer")
def score(workspace: "Workspace", actor: Actor, body: ScoreBody) -> Score:
    """Score a run, and make the release call."""
    return score_run(body.run, body.terms(workspace, actor), body.baseline)


@operation("POST", "/compare", "developer")
def compare(workspace: "Workspace", actor: Actor, body: CompareBody) -> RunComparison:
    """Compare runs with a baseline, paired on their tasks."""
    return compare_runs(body.baseline, body.candidates, body.terms(workspace, actor))


@operation("POST", "/suites", "developer")
def register_suite(workspace: "Workspace", actor: Actor, body: Suite) -> Registration:
    """Record a suite's hash before a run."""
    from judgeops.runs import stored

    return stored.register_suite(workspace, actor, body)

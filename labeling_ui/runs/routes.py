"""The HTTP API for runs. Only a suite's registration is stored."""

from flask import Blueprint

from judgeops.model.definition import Spec
from judgeops.model.runs import Suite
from judgeops.runs.results import RunComparison, Score
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.runs.stored import Registration, SentRun, register_suite, stored_terms
from labeling_ui.api import PREFIX, api
from labeling_ui.routing import actor, workspace

blueprint = Blueprint("runs_api", __name__, url_prefix=PREFIX)


class SentTerms(Spec):
    """`set` is a stored set's name, and `judge` the judge of verdicts that name none."""

    suite: Suite | None = None
    set: str | None = None
    judge: str | None = None
    k: int | None = None
    margin: float | None = None

    def terms(self) -> Terms:
        given = Terms(self.suite, k=self.k, margin=self.margin)
        return stored_terms(workspace(), actor(), given, self.set, self.judge)


class ScoreBody(SentTerms):
    run: SentRun
    baseline: SentRun | None = None


class CompareBody(SentTerms):
    baseline: SentRun
    candidates: list[SentRun]


@blueprint.post("/score")
@api("developer")
def score(body: ScoreBody) -> Score:
    """Score a run, and make the release call."""
    return score_run(body.run.read(), body.terms(), body.baseline.read() if body.baseline else None)


@blueprint.post("/compare")
@api("developer")
def compare(body: CompareBody) -> RunComparison:
    """Compare runs with a baseline, paired on their tasks."""
    candidates = [each.read() for each in body.candidates]
    return compare_runs(body.baseline.read(), candidates, body.terms())


@blueprint.post("/suites")
@api("developer")
def register(body: Suite) -> Registration:
    """Record a suite's hash before a run."""
    return register_suite(workspace(), actor(), body)

"""`score` and `compare`: runs are read here, and scored where their calibration set is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from judgeops.access import OPERATOR
from judgeops.client import Client
from judgeops.errors import InputError
from judgeops.files.options import run_options
from judgeops.files.runs import read_runs, read_suite
from judgeops.model.runs import Run, Suite
from judgeops.runs.graders import Calibration
from judgeops.runs.judgments import check_runs
from judgeops.runs.results import RunComparison, Score
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.sets.sources import open_files


def score(
    run: Any,
    suite: Any = None,
    set: Any = None,
    *,
    k: int | None = None,
    baseline: Any = None,
    by: str | None = None,
    judge: str | None = None,
    system: str | Sequence[str] = (),
    **file: Any,
) -> Score:
    """A run's figures and its release call.

    `run` and `baseline` are paths, DataFrames or lists of dicts, and `suite` a path or a dict.
    `set` is a stored set's name or a set folder: it corrects the score for the judge's mistakes.
    `by` is a column that puts the tasks in groups, whose gaps are then given.
    `judge` names the judge of verdicts that name none. `system` picks one of several in a file:
    give one name, or one for each run with the baseline's first. `file` takes the options that
    say how to read a run, such as `task`, `verdict`, `map`, `threshold` and `lower_is_better`.

    >>> rows = [{"task": "a", "verdict": "pass"}, {"task": "b", "verdict": "fail"}]
    >>> score(rows).correctness.value
    0.5
    """
    terms = Terms(_suite(suite), k=k, by=by)
    sources = {"run": run} if baseline is None else {"baseline": baseline, "run": run}
    runs = read_runs(sources, run_options(file), system)
    with Client() as client:
        if fields := _stored_terms(client, terms, set, judge):
            from judgeops.operations import runs as operations

            with _errors_by_row(runs, terms):
                return client.call(
                    operations.score, **fields, **dict(zip(sources, runs, strict=True))
                )
    return score_run(runs[-1], _file_terms(terms, set, judge), *runs[:-1])


def compare(
    baseline: Any,
    *candidates: Any,
    suite: Any = None,
    set: Any = None,
    margin: float | None = None,
    judge: str | None = None,
    system: str | Sequence[str] = (),
    **file: Any,
) -> RunComparison:
    """Each candidate against the baseline, paired on their tasks. The arguments are those of
    `score`. Without a suite, `margin` is the largest difference that counts as none."""
    terms = Terms(_suite(suite), margin=margin)
    sources = {f"candidate {n}": run for n, run in enumerate(candidates, start=1)}
    before, *runs = read_runs({"baseline": baseline} | sources, run_options(file), system)
    with Client() as client:
        if fields := _stored_terms(client, terms, set, judge):
            from judgeops.operations import runs as operations

            with _errors_by_row([before, *runs], terms):
                return client.call(operations.compare, **fields, baseline=before, candidates=runs)
    return compare_runs(before, runs, _file_terms(terms, set, judge))


def _suite(source: Any) -> Suite | None:
    return None if source is None else read_suite(source)


def _stored_terms(
    client: Client, terms: Terms, source: Any, judge: str | None
) -> dict[str, Any] | None:
    """The request's fields if scoring needs the team's data: a stored set, or with no set, the
    time at which the suite was registered."""
    name = client.stored_name(source)
    if name or (source is None and terms.suite):
        return {
            "suite": terms.suite,
            "set": name,
            "judge": judge,
            "k": terms.k,
            "margin": terms.margin,
            **({"by": terms.by} if terms.by else {}),  # an older server refuses the key
        }
    return None


def _file_terms(terms: Terms, folder: Any, judge: str | None) -> Terms:
    """The terms with a set folder, if there is one, and the suite's local registration."""
    if folder is not None:
        terms = replace(terms, calibration=Calibration(open_files(folder), judge=judge))
    if terms.suite is None and (terms.calibration or judge is None):
        return terms
    from judgeops.runs.stored import stored_terms
    from judgeops.workspace import Workspace

    with Workspace() as workspace:
        return stored_terms(workspace, OPERATOR, terms, None, judge)


@contextmanager
def _errors_by_row(runs: Sequence[Run], terms: Terms) -> Iterator[None]:
    """A server does not know the runs' files. If it refuses, repeat its checks here, so that the
    error names the file and the row."""
    try:
        yield
    except InputError:
        check_runs(runs, terms.rules)
        raise

"""The Python entrance for runs. It reads the files here, and scores them where the set lives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import BaseModel

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.options import read_options
from judgeops.files.runs import read_runs, read_suite, rows_of
from judgeops.model.runs import Run, Suite
from judgeops.remote.sources import on_server
from judgeops.runs.calibrated import Calibration
from judgeops.runs.results import RunComparison, Score
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.runs.settling import settle
from judgeops.sets.sources import open_source, stored_name
from judgeops.settings import Settings

Answer = TypeVar("Answer", bound=BaseModel)


def score(
    run: Any,
    suite: Any = None,
    set: Any = None,
    *,
    k: int | None = None,
    baseline: Any = None,
    judge: str | None = None,
    system: str | Sequence[str] = (),
    **file: Any,
) -> Score:
    """A run's figures and its release call.

    `run` and `baseline` are paths, DataFrames or lists of dicts, and `suite` a path or a dict.
    `set` is a stored set's name or a set folder: it corrects the score for the judge's mistakes.
    `judge` names the judge of verdicts that name none. `system` picks one of several in a file:
    give one name, or one for each run with the baseline's first. `file` takes `map`,
    `threshold`, `encoding` and `sheet`.

    >>> rows = [{"task": "a", "verdict": "pass"}, {"task": "b", "verdict": "fail"}]
    >>> score(rows).correctness.value
    0.5
    """
    terms = Terms(_suite(suite), k=k)
    sources = {"run": run} if baseline is None else {"baseline": baseline, "run": run}
    runs = read_runs(sources, read_options(**file), system)
    if _is_remote(terms, set):
        sent = dict(zip(sources, map(_sent, runs), strict=True))
        with _local_errors(runs, terms):
            return _post("/score", Score, terms, set, judge, sent)
    with _completed(terms, set, judge) as terms:
        return score_run(runs[-1], terms, *runs[:-1])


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
    sources = {f"candidate {n}": each for n, each in enumerate(candidates, start=1)}
    before, *runs = read_runs({"baseline": baseline} | sources, read_options(**file), system)
    if _is_remote(terms, set):
        sent = {"baseline": _sent(before), "candidates": list(map(_sent, runs))}
        with _local_errors([before, *runs], terms):
            return _post("/compare", RunComparison, terms, set, judge, sent)
    with _completed(terms, set, judge) as terms:
        return compare_runs(before, runs, terms)


def _suite(source: Any) -> Suite | None:
    return None if source is None else read_suite(source)


@contextmanager
def _local_errors(runs: Sequence[Run], terms: Terms) -> Iterator[None]:
    """Only here can a refusal name the file and its row."""
    try:
        yield
    except InputError:
        settle(runs, terms.rules)
        raise


def _is_remote(terms: Terms, source: Any) -> bool:
    settings = Settings.from_environment()
    if source is None:
        return bool(terms.suite and settings.server_url)
    return on_server(source, settings)


def _sent(run: Run) -> dict[str, Any]:
    return {"name": run.name, "rows": rows_of(run), "notes": run.notes}


def _post(
    path: str, shape: type[Answer], terms: Terms, name: Any, judge: str | None, runs: dict[str, Any]
) -> Answer:
    from judgeops.remote.client import Remote

    suite = terms.suite.model_dump(mode="json") if terms.suite else None
    given = runs | {
        "suite": suite,
        "set": name,
        "judge": judge,
        "k": terms.k,
        "margin": terms.margin,
    }
    with Remote(Settings.from_environment()) as remote:
        return remote.post(path, shape, json={k: v for k, v in given.items() if v is not None})


@contextmanager
def _completed(terms: Terms, source: Any, judge: str | None) -> Iterator[Terms]:
    name = stored_name(source)
    if source is not None and name is None:
        terms = replace(terms, calibration=Calibration(open_source(source), judge=judge))
    if name is None and terms.suite is None and (terms.calibration or judge is None):
        yield terms
        return
    from judgeops.runs.stored import stored_terms
    from judgeops.workspace import Workspace

    with Workspace() as workspace:
        yield stored_terms(workspace, OPERATOR, terms, name, judge)

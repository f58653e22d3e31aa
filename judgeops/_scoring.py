"""The Python entrance for runs. It reads the files here, and scores them where the set lives."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from judgeops.access import OPERATOR
from judgeops.files.options import read_options
from judgeops.files.runs import read_run, read_suite, rows_of
from judgeops.model.runs import Run, Suite
from judgeops.runs.calibrated import Calibration
from judgeops.runs.results import RunComparison, Score
from judgeops.runs.scoring import Terms, compare_runs, score_run
from judgeops.sets.sources import is_local, open_source, stored_name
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
    **file: Any,
) -> Score:
    """A run's figures and its release call.

    `run` and `baseline` are paths, DataFrames or lists of dicts, and `suite` a path or a dict.
    `set` is a stored set's name or a set folder: it corrects the score for the judge's mistakes.
    `judge` names the judge of a run that names none. `file` takes `map`, `threshold`, `encoding`
    and `sheet`.

    >>> rows = [{"task": "a", "verdict": "pass"}, {"task": "b", "verdict": "fail"}]
    >>> score(rows).correctness.value
    0.5
    """
    options, terms = read_options(**file), Terms(_suite(suite), k=k)
    own = read_run(run, options)
    before = None if baseline is None else read_run(baseline, options, "baseline")
    if _is_remote(terms, set):
        sent = {"run": _sent(own), "baseline": before and _sent(before)}
        return _post("/score", Score, terms, set, judge, sent)
    with _completed(terms, set, judge) as terms:
        return score_run(own, terms, before)


def compare(
    baseline: Any,
    *candidates: Any,
    suite: Any = None,
    set: Any = None,
    margin: float | None = None,
    judge: str | None = None,
    **file: Any,
) -> RunComparison:
    """Each candidate against the baseline, paired on their tasks. The arguments are those of
    `score`. Without a suite, `margin` is the largest difference that counts as none."""
    options, terms = read_options(**file), Terms(_suite(suite), margin=margin)
    before = read_run(baseline, options, "baseline")
    runs = [read_run(each, options, f"candidate {n}") for n, each in enumerate(candidates, start=1)]
    before, *runs = _briefly_named([before, *runs])
    if _is_remote(terms, set):
        sent = {"baseline": _sent(before), "candidates": list(map(_sent, runs))}
        return _post("/compare", RunComparison, terms, set, judge, sent)
    with _completed(terms, set, judge) as terms:
        return compare_runs(before, runs, terms)


def _suite(source: Any) -> Suite | None:
    return None if source is None else read_suite(source)


def _briefly_named(runs: Sequence[Run]) -> Sequence[Run]:
    """By their files' names alone, where those tell them apart."""
    names = [Path(run.name).name for run in runs]
    if len({*names}) < len(names):
        return runs
    return [replace(run, name=name) for run, name in zip(runs, names, strict=True)]


def _is_remote(terms: Terms, source: Any) -> bool:
    needs_server = terms.suite is not None if source is None else not is_local(source)
    return needs_server and Settings.from_environment().server_url is not None


def _sent(run: Run) -> dict[str, Any]:
    return {"name": run.name, "rows": rows_of(run)}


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
    if name is None and terms.suite is None:
        yield terms
        return
    from judgeops.runs.stored import stored_terms
    from judgeops.workspace import Workspace

    with Workspace() as workspace:
        yield stored_terms(workspace, OPERATOR, terms, name, judge)

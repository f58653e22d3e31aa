"""Read suites and runs. A run is a table, an Inspect log or promptfoo's results."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from judgeops.errors import InputError, quoted
from judgeops.files.answers import binary_answer, is_unresolved, spelling
from judgeops.files.cells import MISSING_MARKS, column_key, number_of
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.rows import Row, Table
from judgeops.files.tables import read_table
from judgeops.files.tools import run_table
from judgeops.model.runs import Grader, Judgment, Run, Status, Suite
from judgeops.validation import read_toml, validated

_STATUS_WORDS: dict[Status, str] = {
    "judged": "judged, ok, graded, resolved, completed, complete, done, success, valid",
    "agent_failure": "agent failure, agent failed, agent error, agent timeout, agent crash",
    "unresolved": "unresolved, grader error, grader failure, grader failed, judge error",
    "invalid": "invalid, invalid trial, infra error, infrastructure error, environment error",
    "not_applicable": "not applicable, n/a, na, does not apply",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split(", ")}
_COLUMNS = {
    "task": ("task", "task_id"),
    "trial": ("trial", "epoch"),
    "criterion": ("criterion",),
    "verdict": ("verdict", "score"),
    "status": ("status",),
    "attempt": ("attempt",),
    "judge": ("judge",),
    "version": ("version", "judge_version"),
    "served_model": ("served_model",),
    "rubric": ("rubric", "rubric_version"),
    "role": ("role",),
    "item_id": ("item_id",),
    "content": ("content",),
    "family": ("family",),
    "rationale": ("rationale", "reason"),
    "started": ("started", "started_at"),
}
_GRADER = ("judge", "version", "served_model", "rubric", "role")
_AMOUNTS = {
    "tokens": ("tokens", "total_tokens"),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cost": ("cost", "cost_usd"),
    "seconds": ("seconds", "duration", "latency"),
}


def read_run(source: Any, options: ReadOptions = DEFAULTS, name: str = "run") -> Run:
    """`source` is a path, a DataFrame or a list of dicts. A path gives the run its name."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    table = (run_table(path, encoding=options.encoding) if path else None) or read_table(
        source, expect=("task", "verdict"), encoding=options.encoding, sheet=options.sheet
    )
    reader = _Reader(table, options)
    judgments = [reader.judgment(row) for row in table]
    if not judgments:
        raise InputError(f"{table.name}: the run has no rows.")
    if path:
        reader.times.add(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    started = min(filter(None, reader.times), default=None)
    return Run(str(source) if path else name, judgments, started, tuple(table.notes))


def read_suite(source: Any) -> Suite:
    """`source` is a TOML file's path, or a dict."""
    if isinstance(source, Mapping):
        return validated(Suite, source, "The suite")
    return validated(Suite, read_toml(Path(source)), str(source))


def rows_of(run: Run) -> list[dict[str, Any]]:
    """Rows that `read_run` reads as the same run."""
    return [
        each.fields
        | each.amounts
        | {name: getattr(each.grader, name) for name in _GRADER}
        | {name: getattr(each, name) for name in _COLUMNS if hasattr(each, name)}
        | {"verdict": each.score, "started": run.started.isoformat() if run.started else None}
        for each in run.judgments
    ]


class _Reader:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        table.require(*_COLUMNS["task"])
        table.require(*_COLUMNS["verdict"])
        self._at = {name: table.column(*spellings) for name, spellings in _COLUMNS.items()}
        found = {name: table.column(*spellings) for name, spellings in _AMOUNTS.items()}
        self._amounts = {name: column for name, column in found.items() if column}
        taken = {*self._at.values(), *self._amounts.values()}
        self._others = {column_key(each): each for each in table.columns if each not in taken}
        self._graded_by = [self._at[name] for name in _GRADER]
        self._grader = cache(Grader)
        self._map = {spelling(text): meaning for text, meaning in options.map.items()}
        self._options, self._decimal_comma = options, table.decimal_comma
        self._outcomes: dict[tuple[str, str, str], tuple[Status, float | None]] = {}
        self.times: set[datetime | None] = set()

    def judgment(self, row: Row) -> Judgment:
        at = self._at
        task, criterion = row.text(at["task"]), row.text(at["criterion"])
        if not task:
            raise row.origin.error("the task is empty. Name it in every row.")
        key = (row.text(at["status"]), row.text(at["verdict"]), criterion)
        if key not in self._outcomes:
            self._outcomes[key] = self._outcome(row, *key)
        status, score = self._outcomes[key]
        if at["criterion"] is None:
            criterion = "correct"
        elif not criterion and (status not in ("agent_failure", "invalid") or score is not None):
            raise row.origin.error("the criterion is empty. Name the one that was judged.")
        if at["started"]:
            self.times.add(row.time(at["started"]))
        attempt = row.integer(at["attempt"])
        return Judgment(
            task=task,
            trial=row.text(at["trial"]) or "1",
            criterion=criterion,
            status=status,
            score=score,
            attempt=1 if attempt is None else attempt,
            grader=self._grader(*map(row.text, self._graded_by)),
            item_id=row.text(at["item_id"]),
            content=row.text(at["content"]),
            family=row.text(at["family"]),
            rationale=row.text(at["rationale"]),
            amounts=self._row_amounts(row),
            fields={column: row.text(column) for column in self._others.values()},
            origin=row.origin,
        )

    def _row_amounts(self, row: Row) -> dict[str, float]:
        amounts = {}
        for name, column in self._amounts.items():
            if (amount := row.number(column)) is not None:
                if not 0 <= amount < 1e15:
                    raise row.wrong(column, "an amount of 0 or more", "Correct it")
                amounts[name] = amount
        return amounts

    def _outcome(
        self, row: Row, status_text: str, verdict: str, criterion: str
    ) -> tuple[Status, float | None]:
        status_text, verdict = (self._map.get(spelling(t), t) for t in (status_text, verdict))
        stated = _STATUSES.get(spelling(status_text.replace("-", " ")))
        if stated is None and spelling(status_text) not in MISSING_MARKS:
            raise row.wrong(
                self._at["status"],
                "a status that says what failed",
                f"Use {', '.join(_STATUS_WORDS)}, or say what it means with --map TEXT=STATUS",
            )
        said = _STATUSES.get(spelling(verdict.replace("-", " ")))
        if said not in (None, "judged") or is_unresolved(verdict):
            named = (each for each in (stated, said) if each and each != "judged")
            return next(named, "unresolved"), None
        score = self._score(row, verdict, criterion)
        if stated in (None, "judged", "agent_failure"):
            return stated or "judged", score
        return stated, None  # harnesses write a placeholder, such as 0, where a grader failed

    def _score(self, row: Row, verdict: str, criterion: str) -> float:
        if answer := binary_answer(verdict):
            return float(answer == "pass")
        number = number_of(verdict, decimal_comma=self._decimal_comma)
        if number is None:
            raise row.origin.error(
                f"{quoted(verdict)} is not a verdict. Use pass, fail, a score from 0 to 1 or an "
                "empty cell, or say what it means with --map TEXT=pass."
            )
        if not 0 <= number <= 1:
            raise row.origin.error(
                f"the score {quoted(verdict)} is out of range. Scale scores to lie from 0 to 1."
            )
        threshold = self._options.threshold_for(criterion)
        return number if threshold is None else float(number >= threshold)

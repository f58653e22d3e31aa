"""Read suites and runs. A run is a table, or the file of an evaluation harness."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, get_args

from judgeops.errors import InputError, listed, quoted
from judgeops.files.checklists.lists import ONE_CHECK, check_of
from judgeops.files.importers import run_table
from judgeops.files.mapping import answers
from judgeops.files.mapping.markup import denominator
from judgeops.files.mapping.run_answers import RunAnswers
from judgeops.files.mapping.unread import Unread, meanings, middle_score, unread_error
from judgeops.files.options import DEFAULTS, InputFile, ReadOptions, RunOptions
from judgeops.files.run_columns import as_run, missing_columns
from judgeops.files.table.cells import MISSING_MARKS, column_key, is_among, number_of
from judgeops.files.table.reading import Row, Table, read_table
from judgeops.model.checks import KIND, Check
from judgeops.model.definition import Criterion, JudgeRole
from judgeops.model.identity import fold
from judgeops.model.records import Origin
from judgeops.model.runs import Grader, Judgment, Run, Status, Suite, compact
from judgeops.model.scales import Checklist, number_text
from judgeops.remedies import Remedy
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
    "rating": ("judge_rating",),
    "check": ("check",),
    "points": ("points",),
    "status": ("status",),
    "attempt": ("attempt",),
    "judge": ("judge",),
    "version": ("judge_version", "version"),
    "served_model": ("served_model",),
    "rubric": ("rubric", "rubric_version"),
    "role": ("role",),
    "reading": ("judge_reading",),
    "item_id": ("item_id",),
    "content": ("content",),
    "family": ("family",),
    "rationale": ("rationale", "reason"),
    "started": ("started", "started_at"),
}
_GRADER = ("judge", "version", "served_model", "rubric", "role", "reading")
_JUDGE_ROLES = get_args(JudgeRole)
_CHECK_ANSWERS = answers.AnswerParser(Criterion(question="Is it met?", scale=Checklist.name))
_REASON_LENGTH = 300
_WHOLE = re.compile(r"^(\d+)[.,]0+$")
_GROUPED = re.compile(r"\d{1,3}[.,]\d{3}")
_MONEY = re.compile(r"(US\$|[$€£¥₹]|USD|EUR|GBP|JPY)? ?([\d.,' ]+?) ?([$€£¥₹]|USD|EUR|GBP|JPY)?")
_CURRENCIES = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_DURATION = re.compile(r"([\d.,]+) ?(ms|s|secs?|seconds?|mins?)")
_AMOUNTS = {
    "tokens": ("tokens", "total_tokens"),
    "input_tokens": ("input_tokens", "prompt_tokens"),
    "output_tokens": ("output_tokens", "completion_tokens"),
    "cost": ("cost", "cost_usd"),
    "seconds": ("seconds", "duration", "latency"),
}


def read_run(
    source: Any,
    options: ReadOptions = DEFAULTS,
    name: str = "run",
    *,
    system: str | None = None,
    uploaded: bool = False,
) -> Run:
    """`source` is a path, a DataFrame or a list of dicts, and `system` picks one of several in it.

    A path gives the run its name and, unless the file was `uploaded`, a date.
    """
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    options = RunOptions.model_construct(**dict(options))
    if path:
        expect = (options.task or "task", *(options.verdict or ["verdict"]))
        file = InputFile(path, options, expect)
        table, name = run_table(file) or file.table, path.name if uploaded else str(source)
    else:
        table = read_table(source)
    if next(table.records(), None) is None:
        raise InputError(f"{table.name}: the run has no rows.")
    table = as_run(table, options)
    reader = _RunReader(table, options)
    judgments = reader.with_ratings([reader.judgment(row) for row in table])
    reader.require_understood()
    if empty := reader.without_points:
        table.notes.append(f"The points are empty in {empty:,} of the rows, and count as 1 there.")
    if path and not uploaded:
        reader.times.add(datetime.fromtimestamp(path.stat().st_mtime, UTC))
    started = min(filter(None, reader.times), default=None)
    return Run(name, _of_one_system(judgments, system, table.name), started, tuple(table.notes))


def read_runs(
    sources: Mapping[str, Any],
    options: ReadOptions,
    system: str | Sequence[str | None] = (),
    *,
    uploaded: bool = False,
) -> list[Run]:
    """Runs with the shortest names that tell them apart. `system` is one for all, or one each."""
    systems: list[str | None] = [system] if isinstance(system, str) else list(system or [None])
    if len(systems) not in (1, len(sources)):
        raise InputError("Give --system once, or once for each run, the baseline's first.")
    systems *= len(sources) // len(systems)
    runs = [
        read_run(source, options, name, system=run_system, uploaded=uploaded)
        for (name, source), run_system in zip(sources.items(), systems, strict=True)
    ]
    paths = [run.name for run in runs]
    namings = [Path(path).name for path in paths], systems, paths, list(sources)
    distinct = next(names for names in namings if len(set(names) - {None}) == len(runs))
    return [replace(run, name=str(name)) for run, name in zip(runs, distinct, strict=True)]


def _of_one_system(rows: list[Judgment], system: str | None, file: str) -> list[Judgment]:
    names = sorted({row.fields.get("system", "") for row in rows} - {""})
    if system is not None:
        if chosen := [row for row in rows if fold(row.fields.get("system", "")) == fold(system)]:
            return chosen
        raise InputError(
            f"{file}: no row has the system {quoted(system)}. It has: {listed(names)}."
        )
    if len(names) > 1:
        tried = {(row.task, fold(row.fields["system"])) for row in rows if row.fields["system"]}
        if len({task for task, _ in tried}) < len(tried):
            raise InputError(
                f"{file}: a run must have one system, and this has {listed(names)}. "
                "Choose one with --system."
            )
    return rows


def read_suite(source: Any) -> Suite:
    """`source` is a TOML file's path, or a dict."""
    if isinstance(source, Mapping):
        return validated(Suite, source, "The suite")
    return validated(Suite, read_toml(Path(source)), str(source))


def rows_of(run: Run) -> list[dict[str, Any]]:
    """Rows that `read_run` reads as the same run."""
    attributes = [name for name in _COLUMNS if hasattr(run.judgments[0], name) and name != "points"]
    rows = [
        row.fields
        | row.amounts
        | {_COLUMNS[name][0]: value for name in _GRADER if (value := getattr(row.grader, name))}
        | {_COLUMNS[name][0]: value for name in attributes if (value := getattr(row, name)) != ""}
        | {"verdict": _verdict_cell(row), "criterion": row.criterion}
        | (_check_cells(row) if row.check else {})
        for row in run.judgments
    ]
    rows[0]["started"] = run.started.isoformat() if run.started else None
    return rows


def _verdict_cell(row: Judgment) -> float | str | None:
    if row.is_number or row.score not in (0, 1):
        return row.score
    return "pass" if row.score else "fail"


def _check_cells(row: Judgment) -> dict[str, object]:
    is_met = None if row.score is None else bool(row.score) != (row.points < 0)
    return {"verdict": is_met, "points": row.points}


def _check_verdict(check: Check, verdict: str, origin: Origin) -> str:
    """A run says whether a check is met. This is that answer as a pass or a fail."""
    if status_of(verdict) or answers.is_unresolved(verdict):
        return verdict
    return check.stored(_CHECK_ANSWERS.verdict(verdict, origin), origin) or ""


def status_of(text: str) -> Status | None:
    """The status that a word names, if any."""
    return _STATUSES.get(answers.spelling(text.replace("-", " ")))


def field_of(rows: Sequence[Judgment], name: str) -> list[str]:
    """A column of a run, however it is spelled there. It is empty if the run lacks it."""
    key = next((key for key in rows[0].fields if is_among(key, [name])), None)
    return [""] * len(rows) if key is None else [row.fields[key] for row in rows]


class _RunReader:
    def __init__(self, table: Table, options: RunOptions) -> None:
        self._columns = {name: table.column(*spellings) for name, spellings in _COLUMNS.items()}
        if not self._columns["verdict"]:  # beside a verdict, `rating` may be a user's, of the task
            self._columns["rating"] = table.column(*_COLUMNS["rating"], "rating")
        has_answers = self._columns["verdict"] or self._columns["rating"]
        if not (self._columns["task"] and has_answers):
            raise missing_columns(table, task=not self._columns["task"], verdict=not has_answers)
        if self._has_checks(table):
            self._columns["points"] = table.column(*ONE_CHECK["points"])
        else:
            self._columns["check"] = self._columns["points"] = None
        if not self._columns["judge"]:  # without a judge, `version` is the graded system's
            self._columns["version"] = table.column("judge_version")
        amounts = {name: table.column(*spellings) for name, spellings in _AMOUNTS.items()}
        self._amounts = {name: column for name, column in amounts.items() if column}
        taken = {*self._columns.values(), *self._amounts.values()}
        self._others = {
            column_key(column) if column_key(column) in ("system", "output") else column: column
            for column in table.columns
            if column not in taken
        }
        self._graded_by = [self._columns[name] for name in _GRADER]
        self._grader = cache(Grader)
        self._map = {answers.spelling(text): meaning for text, meaning in options.map.items()}
        self._options, self._decimal_comma = options, table.decimal_comma
        self._default = Checklist.default_criterion if self._columns["check"] else "correct"
        column = options.verdict[0] if len(options.verdict) == 1 else self._columns["verdict"]
        self._read = cache(
            RunAnswers(
                options,
                self._written(table),
                column="" if len(options.verdict) > 1 else column or "",
                decimal_comma=table.decimal_comma,
            ).read
        )
        self._outcomes: dict[tuple[str, ...], tuple[Status, float | None, str, bool]] = {}
        self._unread: dict[str, Unread] = {}
        self._currency = ""
        self._verdicts: list[str] = []
        self._beyond_scores: set[str] = set()
        self.times: set[datetime | None] = set()
        self.without_points = 0

    def _written(self, table: Table) -> dict[str, dict[str, Origin]]:
        """Each criterion's verdicts, without a harness's placeholders, if an option needs them."""
        options, written = self._options, defaultdict[str, dict[str, Origin]](dict)
        directed = options.lower_is_better or options.higher_is_better
        columns = [self._columns[name] for name in ("criterion", "verdict", "status")]
        for row in table if options.threshold is not None or directed or options.verdict else ():
            criterion, verdict, status = map(row.text, columns)
            answers = written[criterion or self._default]
            if status_of(self._mapped(status)) in (None, "judged"):
                answers.setdefault(verdict, row.origin)
        return written

    def require_understood(self) -> None:
        """Refuse all the verdicts and statuses that were not understood, in one message."""
        if not self._unread:
            return
        cells, status = list(self._unread.values()), self._columns["status"]
        problem = (
            "is not a verdict, which is pass, fail, a score from 0 to 1 or an empty cell. For the "
            "grades of a set's scale, name the column with --rating."
        )
        if cells[0].column == status:
            problem = "is not a status that says what failed."
        has_statuses = any(cell.column == status for cell in cells)
        choices = ["pass", "fail"] if any(cell.column != status for cell in cells) else []
        choices += [name for name in _STATUS_WORDS if has_statuses and name != "unresolved"]
        texts = [it.text for it in cells]
        if (top := denominator(texts)) and all("/" in it or "out of" in it for it in texts):
            raise cells[0].origin.error(
                f"{quoted(cells[0].column)} has ratings out of {top}, and needs a threshold.",
                Remedy(
                    f"If {(half := middle_score([1, top])):g} or more pass", {"threshold": half}
                ),
            )
        known = any(score is not None for _, score, _, _ in self._outcomes.values())
        remedies = meanings(texts, choices, whole_column=has_statuses or not known)
        raise unread_error(cells, f"{quoted(cells[0].text)} {problem}", remedies)

    def _has_checks(self, table: Table) -> bool:
        """A column `check` alone may be any field. Points show that it is not, and so does a
        judgment that has rows for several checks. `grade`, which records each output's `content`,
        copies fields of any name, and never gives a check a pass, a fail or a number."""
        if self._columns["check"] and self._columns["content"] and table.column("candidate"):
            verdicts = {row.text(self._columns["verdict"]) for row in table}
            if any(it in ("pass", "fail") or number_of(it) is not None for it in verdicts):
                return False
        if not self._columns["check"] or self._columns["points"]:
            return bool(self._columns["check"])
        names = ("task", "trial", "criterion", "attempt", "check")
        columns = [table.column("system"), *(self._columns[name] for name in names)]
        keys = {tuple(map(row.text, columns)) for row in table}
        return len({key[:-1] for key in keys}) < len(keys)

    def judgment(self, row: Row) -> Judgment:
        columns = self._columns
        task, criterion = row.text(columns["task"]), row.text(columns["criterion"])
        if not task:
            raise row.origin.error("the task is empty. Name it in every row.")
        stated, verdict = row.text(columns["status"]), row.text(columns["verdict"])
        verdict, reading = self._read(criterion or self._default, verdict)
        check, points = row.text(columns["check"]), 1.0
        fields = {key: compact(row.text(column)) for key, column in self._others.items()}
        if columns["check"]:
            fields[KIND] = ""
        if check:
            asked = check_of({"text": check, "points": row.value(columns["points"])}, row.origin)
            verdict = _check_verdict(asked, verdict, row.origin)
            points, fields[KIND] = asked.points, asked.kind
            self.without_points += bool(columns["points"]) and not row.text(columns["points"])
        elif row.text(columns["points"]) and not (criterion or status_of(stated or verdict)):
            raise row.origin.error("the row has points and no check. Name it, or delete the row.")
        key = (stated, verdict, row.text(columns["rating"]), criterion)
        if key not in self._outcomes:
            self._outcomes[key] = (*self._outcome(row, *key), bool(self._as_number(verdict)))
        status, score, rating, is_number = self._outcomes[key]
        self._verdicts.append(verdict)
        if columns["criterion"] is None:
            criterion = self._default
        elif not criterion and (status not in ("agent_failure", "invalid") or score is not None):
            raise row.origin.error("the criterion is empty. Name the one that was judged.")
        if columns["started"]:
            self.times.add(row.time(columns["started"]))
        attempt = row.integer(columns["attempt"])
        judge, version, model, rubric, role, recorded = map(row.text, self._graded_by)
        # A role that is not a judge's, such as "customer", is about the task and is ignored.
        role = fold(role) if role and fold(role) in _JUDGE_ROLES else ""
        return Judgment(
            task=task,
            trial=_WHOLE.sub(r"\1", row.text(columns["trial"])) or "1",
            criterion=criterion,
            status=status,
            score=score,
            attempt=1 if attempt is None else attempt,
            grader=self._grader(judge, version, model, rubric, role, reading or recorded),
            item_id=row.text(columns["item_id"]),
            content=row.text(columns["content"]),
            family=row.text(columns["family"]),
            rationale=row.text(columns["rationale"])[:_REASON_LENGTH],
            amounts=self._row_amounts(row),
            fields=fields,
            check=check,
            points=points,
            origin=row.origin,
            rating=rating,
            is_number=is_number,
        )

    def with_ratings(self, judgments: list[Judgment]) -> list[Judgment]:
        """Where a criterion has a number outside 0 to 1, all its numbers are ratings."""
        rated = {criterion or "correct" for criterion in self._beyond_scores}
        for row, verdict in zip(judgments, self._verdicts, strict=True):
            is_rated = row.criterion in rated and row.status == "judged"
            if is_rated and (rating := self._as_number(verdict)):
                row.score, row.rating = None, rating
        return judgments

    def _mapped(self, text: str) -> str:
        return self._map.get(answers.spelling(text), text)

    def _as_number(self, text: str) -> str:
        number = number_of(text, decimal_comma=self._decimal_comma)
        return "" if number is None else number_text(number)

    def _amount(self, row: Row, name: str, column: str) -> float | None:
        """A cost may have the run's one currency, and a time its unit."""
        text, factor, digits = row.text(column), 1.0, ""
        if name == "cost" and (money := _MONEY.fullmatch(text)) and (money[1] or money[3]):
            currency, digits = _CURRENCIES.get(money[1] or money[3], money[1] or money[3]), money[2]
            self._currency = self._currency or currency
            if currency != self._currency:
                raise row.wrong(column, f"in {self._currency}, as earlier costs are", "Convert it")
        elif name == "seconds" and (time := _DURATION.fullmatch(text)):
            digits, factor = time[1], {"ms": 0.001, "mi": 60}.get(time[2][:2], 1)
        number = number_of(digits, decimal_comma=self._decimal_comma) if digits else None
        return row.number(column) if number is None else number * factor

    def _row_amounts(self, row: Row) -> dict[str, float]:
        amounts = {}
        for name, column in self._amounts.items():
            if (amount := self._amount(row, name, column)) is not None:
                if not 0 <= amount < 1e15:
                    raise row.wrong(column, "an amount of 0 or more", "Correct it")
                if name.endswith("tokens") and _GROUPED.fullmatch(row.text(column)):
                    raise row.wrong(column, "a count with one reading", "Write it like 1200")
                amounts[name] = amount
        return amounts

    def _outcome(
        self, row: Row, status_text: str, verdict: str, rating: str, criterion: str
    ) -> tuple[Status, float | None, str]:
        status_text, rating = self._mapped(status_text), self._mapped(rating)
        stated = status_of(status_text)
        if stated is None and answers.spelling(status_text) not in MISSING_MARKS:
            self._not_understood(row, "status", status_text)
        in_verdict = status_of(verdict or rating)
        if in_verdict not in (None, "judged") or answers.is_unresolved(verdict or rating):
            named = (status for status in (stated, in_verdict) if status and status != "judged")
            return next(named, "unresolved"), None, ""
        is_judged = stated in (None, "judged")
        score = self._score(row, verdict, criterion, may_rate=is_judged) if verdict else None
        if stated and not is_judged:
            # Harnesses write a placeholder, such as 0, where a grader failed.
            return stated, score if stated == "agent_failure" else None, ""
        options = self._options
        is_reversed = is_among(criterion or self._default, options.lower_is_better)
        if not verdict and (is_reversed or options.threshold_for(criterion) is not None):
            raise row.origin.error(
                "a threshold or a direction cannot apply to a rating. Its set says what passes."
            )
        return "judged", score, self._as_number(rating) or rating

    def _score(self, row: Row, verdict: str, criterion: str, *, may_rate: bool) -> float | None:
        if answer := answers.binary_answer(verdict):
            return float(answer == "pass")
        number = number_of(verdict, decimal_comma=self._decimal_comma)
        if number is None:
            self._not_understood(row, "verdict", verdict)
        elif math.isclose(number, 1):  # Ragas writes 0.9999999999 for a perfect score
            return 1.0
        elif not 0 <= number <= 1:
            if not may_rate:
                raise row.origin.error(
                    f"the score {quoted(verdict)} is out of range. Scale scores to lie from 0 to 1."
                )
            self._beyond_scores.add(criterion)
        return number

    def _not_understood(self, row: Row, role: str, text: str) -> None:
        column = self._columns[role] or ""
        if role == "verdict" and (named := self._options.verdict):
            column = named[0] if len(named) == 1 else row.text(self._columns["criterion"])
        cell = Unread(row.text(self._columns[role]), row.origin, column)
        if any(answers.spelling(text) == answers.spelling(it) for it in self._map.values()):
            raise row.origin.error(
                f"--map turns {quoted(cell.text)} into {quoted(text)}, which is no {role}."
            )
        self._unread.setdefault(answers.spelling(text), cell._replace(text=text))

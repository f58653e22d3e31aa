"""Hold a run to its suite: which judgments are required, and which attempt at each one counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice, pairwise
from typing import Literal

from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.model.identity import fold
from judgeops.model.runs import Grader, Judgment, Run, Status, Suite, Task
from judgeops.runs.task_families import task_families

State = Status | Literal["missing"]

_MOST_ABSENT = 1_000_000
HASH = re.compile("[0-9a-f]{16}")


@dataclass(slots=True)
class RequiredJudgment:
    """One required judgment. `score` is None when it is unknown or does not apply. `judgment` is
    the row that counts, and is None where the trial has none for the criterion."""

    task: str
    trial: str
    criterion: str
    auxiliary: bool
    state: State
    score: float | None
    judgment: Judgment | None

    @property
    def applies(self) -> bool:
        return self.state != "not_applicable"


@dataclass(frozen=True)
class SettledRun:
    """A settled run. `entries` are sorted by task and trial. `executions` holds the rows of each
    time that the agent ran, replaced ones too. `families` numbers each task's family, and
    `graders` is by criterion."""

    run: Run
    entries: list[RequiredJudgment]
    families: dict[str, int]
    graders: dict[str, Grader]
    executions: list[list[Judgment]]
    retries: int

    @cached_property
    def unnamed(self) -> set[str]:
        """The criteria with a verdict that names no judge."""
        given = (row for row in self.run.judgments if row.status == "judged")
        silent = {name for name, grader in self.graders.items() if not grader.judge}
        return silent | {row.criterion for row in given if not row.grader.judge}

    @cached_property
    def correctness(self) -> list[RequiredJudgment]:
        return [entry for entry in self.entries if entry.applies and not entry.auxiliary]


def settle(runs: Sequence[Run], suite: Suite, related: Iterable[set[str]] = ()) -> list[SettledRun]:
    """Runs that are settled together are held to the same criteria and families. The first is
    the baseline, and the others need each of its tasks, with as many trials."""
    _respell(runs, suite)
    tasks, families = _tasks(runs, suite), task_families(runs, suite, related)
    tried = Counter(task for task, _ in {(row.task, row.trial) for row in runs[0].judgments})
    return [_sheet(run, suite, tasks, families, tried) for run in runs]


def _respell(runs: Sequence[Run], suite: Suite) -> None:
    """Give criteria that differ only in case or spacing one spelling, the suite's first."""
    declared = [*suite.tasks.values(), *filter(None, [suite.default])]
    given = {row.criterion for run in runs for row in run.judgments}
    names = [*sorted(given), *suite.release.never_violate]
    spelled = {fold(name): name for name in names + [c for t in declared for c in t.criteria]}
    renamed = {name: spelled[fold(name)] for name in given}
    for run in runs:
        for row in run.judgments:
            row.criterion = renamed[row.criterion]


def _tasks(runs: Sequence[Run], suite: Suite) -> dict[str, Task]:
    seen: dict[str, set[str]] = defaultdict(set)
    tasks = dict(suite.tasks)
    for row in (row for run in runs for row in run.judgments):
        seen[row.task].add(row.criterion)
        if suite.default:
            tasks.setdefault(row.task, suite.default)
        if tasks and row.task not in tasks:
            raise row.origin.error(
                f"the suite has no task {quoted(row.task)}. Add it there, or add a [default]."
            )
        if tasks and row.criterion and row.criterion not in tasks[row.task].criteria:
            raise row.origin.error(
                f"the suite gives the task {quoted(row.task)} no criterion {quoted(row.criterion)}"
                f". It has: {listed(tasks[row.task].criteria)}."
            )
    if not tasks:
        everywhere = set().union(*seen.values()) - {""} or {"correct"}
        gates = everywhere.intersection(suite.release.never_violate)
        names = {
            task: tuple(sorted((given - {""} or everywhere) | gates))
            for task, given in seen.items()
        }
        shapes = {each: Task.model_construct(correctness=each) for each in set(names.values())}
        tasks = {task: shapes[each] for task, each in names.items()}
    known = {name for task in tasks.values() for name in task.criteria}
    if unknown := [name for name in suite.release.never_violate if name not in known]:
        raise InputError(
            f"The suite's never_violate has {listed(unknown)}, which no task has. "
            f"The criteria are: {listed(sorted(known))}."
        )
    return tasks


def _sheet(
    run: Run,
    suite: Suite,
    tasks: Mapping[str, Task],
    families: dict[str, int],
    baseline_trials: Counter[str],
) -> SettledRun:
    trials: dict[str, dict[str, list[Judgment]]] = {
        name: {} for name in (*suite.tasks, *baseline_trials)
    }
    for row in run.judgments:
        trials.setdefault(row.task, {}).setdefault(row.trial, []).append(row)
    needed = {name: max(suite.release.trials, baseline_trials[name]) for name in trials}
    required = sum(
        max(len(own), needed[name]) * len(tasks[name].criteria) for name, own in trials.items()
    )
    if required > len(run.judgments) + _MOST_ABSENT:
        raise LimitError(
            f"{run.name} has {len(run.judgments):,} of {required:,} required judgments, and at "
            f"most {_MOST_ABSENT:,} may be absent. Check the suite's `trials` and criteria."
        )
    first = min(1, *{row.attempt for row in run.judgments})
    entries: list[RequiredJudgment] = []
    executions: list[list[Judgment]] = []
    retries = 0
    for name, own in sorted(trials.items()):
        for trial in _trial_names(own, needed[name]):
            rows = own.get(trial, [])
            ran = [rows]
            if len(rows) != 1 or rows[0].attempt != first:
                retries += _retries(rows, first, suite.release.max_retries)
                ran = _executions(rows)
            entries += _entries(name, trial, tasks[name], ran[-1] if ran else [])
            executions += ran
    return SettledRun(run, entries, families, _graders(run.judgments), executions, retries)


def _trial_names(given: Collection[str], required: int) -> list[str]:
    """With a number for each required trial that the run lacks."""
    if len(given) >= required:
        return sorted(given)
    unused = (str(number) for number in count(1) if str(number) not in given)
    return sorted([*given, *islice(unused, required - len(given))])


def _retries(rows: Sequence[Judgment], first: int, allowed: int) -> int:
    seen: dict[tuple[str, int], Judgment] = {}
    for row in rows:
        if (earlier := seen.setdefault((row.criterion, row.attempt), row)) is not row:
            raise row.origin.error(
                f"row {earlier.origin.row} already judges {quoted(row.criterion)} in trial "
                f"{quoted(row.trial)} of {quoted(row.task)}. Remove one, or tell them apart by "
                "`trial` or `attempt`."
            )
    attempts = {row.attempt: row for row in rows}
    for expected, attempt in enumerate(sorted(attempts), start=first):
        if attempt != expected:
            raise attempts[attempt].origin.error(
                f"this is attempt {attempt}, but attempt {expected} is absent. Keep every attempt."
            )
        if attempt - first > allowed:
            raise attempts[attempt].origin.error(
                f"this is retry {attempt - first}, and the suite allows {allowed}. State the "
                "bound before the run, as max_retries under [release]."
            )
    return max(len(attempts) - 1, 0)


def _executions(rows: Sequence[Judgment]) -> list[list[Judgment]]:
    """A retry after an invalid trial runs the agent again. Any other only asks a grader again."""
    invalid = {row.attempt for row in rows if row.status == "invalid"}
    ran: dict[int, list[Judgment]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.attempt):
        ran[sum(attempt < row.attempt for attempt in invalid)].append(row)
    for own in ran.values():
        _check_regrading(own)
    return list(ran.values())


def _check_regrading(rows: Sequence[Judgment]) -> None:
    """`rows` are those of one execution, by attempt."""
    statuses = {row.status for row in rows}
    failed = "agent_failure" in statuses
    retried = {(row.criterion, row.attempt + 1) for row in rows if row.status == "unresolved"}
    for row in rows:
        unasked = failed and (row.criterion, row.attempt) not in retried
        if row.attempt > rows[0].attempt and (unasked or row.status == "invalid"):
            raise _bad_retry(row)
    for earlier, row in pairwise(sorted(rows, key=lambda row: row.criterion)):
        if earlier.criterion == row.criterion and earlier.status != "unresolved":
            raise _bad_retry(row)
    if failed and "invalid" in statuses:
        raise rows[-1].origin.error(
            "this trial is both invalid and the agent's failure. Say which."
        )


def _bad_retry(row: Judgment) -> InputError:
    return row.origin.error(
        f"this retry of {quoted(row.task)} would replace a verdict or an agent's failure. A retry "
        "may replace only a grader's error or an invalid trial. Remove it, or make it a new trial."
    )


def _entries(
    name: str, trial: str, task: Task, rows: Sequence[Judgment]
) -> Iterator[RequiredJudgment]:
    latest = {row.criterion: row for row in rows}
    statuses = {row.status for row in rows}
    for criterion in task.criteria:
        row, auxiliary = latest.get(criterion), criterion in task.auxiliary
        state: State = row.status if row else "missing"
        score = row.score if row else None
        if row and state == "not_applicable" and criterion not in task.not_applicable:
            raise row.origin.error(
                f"only the suite can say that {quoted(criterion)} does not apply to {quoted(name)}"
                ": list it in the task's not_applicable. Leave an unresolved verdict empty."
            )
        if row and state == "agent_failure" and score and not auxiliary:
            raise row.origin.error("an agent's failure cannot score above 0. Correct the row.")
        if "invalid" in statuses:
            state, score = "invalid", None
        elif "agent_failure" in statuses and score is None and state != "not_applicable":
            state, score = "agent_failure", 0.0
        elif auxiliary and score is not None:
            state = "judged"
        yield RequiredJudgment(name, trial, criterion, auxiliary, state, score, row)


def _graders(rows: Iterable[Judgment]) -> dict[str, Grader]:
    """A row that names no version, as after a timeout, is taken to share the others'."""
    graders: dict[str, Grader] = {}
    first: dict[tuple[str, ...], str] = {}
    for row in {(row.criterion, row.grader): row for row in rows if row.criterion}.values():
        known = graders.get(row.criterion, Grader())
        for part in ("judge", "version", "served_model", "rubric", "role", "reading"):
            if given := getattr(row.grader, part):
                for scope in _scopes(row, part, given):
                    if fold(was := first.setdefault(scope, given)) != fold(given):
                        raise row.origin.error(
                            f"the {part} is {quoted(given)} here and {quoted(was)} in another row. "
                            "One score cannot mix judge or rubric versions: grade the run again."
                        )
                known = replace(known, **{part: min(given, getattr(known, part) or given)})
        graders[row.criterion] = known
    return graders


def _scopes(row: Judgment, part: str, given: str) -> Iterator[tuple[str, ...]]:
    """Within what a value must not vary. Thresholds, and the hashes that judgeops writes, are each
    criterion's."""
    yield "criterion", part, row.criterion
    if part != "reading" and not HASH.fullmatch(given):
        yield "judge", part, fold(row.grader.judge)

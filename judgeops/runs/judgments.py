"""Check runs against a suite: which judgments are required, which attempt at each one counts, and
which tasks are one family."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count, islice, pairwise
from typing import Literal

from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.runs import field_of
from judgeops.model.checks import score_weights
from judgeops.model.identity import fold
from judgeops.model.runs import Grader, Judgment, Run, Status, Suite, Task

State = Status | Literal["missing"]
_Checklists = dict[tuple[str, str], dict[str, float]]
"""By task and criterion, each check's points."""

_MOST_ABSENT = 1_000_000
"""Each absent judgment takes memory, so a mistyped `trials` could exhaust it."""
HASH = re.compile("[0-9a-f]{16}")


@dataclass(slots=True)
class RequiredJudgment:
    """`score` is None if it is unknown or does not apply. `row` is the attempt that counts.

    A `check` is one of its trial's checklist, which together weighs as much as one criterion.
    `weight` and `deduction` are its `score_weights`.
    """

    task: str
    trial: str
    criterion: str
    auxiliary: bool
    state: State
    score: float | None
    row: Judgment | None
    check: str = ""
    points: float = 1
    weight: float = 1
    deduction: float = 0

    @property
    def applies(self) -> bool:
        return self.state != "not_applicable"


@dataclass(frozen=True)
class CheckedRun:
    """`required` is sorted by task and trial. `executions` holds the rows of each time that the
    agent ran, replaced ones too. `families` is by task, and `graders` by criterion."""

    run: Run
    required: list[RequiredJudgment]
    families: dict[str, int]
    graders: dict[str, Grader]
    executions: list[list[Judgment]]
    retries: int

    @cached_property
    def without_judge(self) -> set[str]:
        """The criteria with a verdict that names no judge."""
        judged = (row for row in self.run.judgments if row.status == "judged")
        never_named = {name for name, grader in self.graders.items() if not grader.judge}
        return never_named | {row.criterion for row in judged if not row.grader.judge}


def weigh_checks(checks: list[RequiredJudgment]) -> list[RequiredJudgment]:
    """Weigh one output's checks by their points. A failed agent earns nothing, and loses none."""
    counted = [check for check in checks if check.applies]
    weights = score_weights([check.points for check in counted])
    for check, (weight, deduction) in zip(counted, weights, strict=True):
        if deduction and check.state == "agent_failure":
            weight = deduction = 0
        check.weight, check.deduction = weight, deduction
    return checks


def check_runs(
    runs: Sequence[Run], suite: Suite, related: Iterable[set[str]] = ()
) -> list[CheckedRun]:
    """The runs share their criteria and families, and each needs the tasks and trials of the
    first, which is the baseline. `related` are further groups of tasks that form a family."""
    rows = [row for run in runs for row in run.judgments]
    _unify_spelling(rows, suite)
    tasks = _tasks(rows, suite)
    families = _families(rows, suite, chain(related, *map(_related_tasks, runs)))
    trials = Counter(task for task, _ in {(row.task, row.trial) for row in runs[0].judgments})
    checks = _checks(rows)
    return [_check_run(run, suite, tasks, checks, families, trials) for run in runs]


def _checks(rows: Iterable[Judgment]) -> _Checklists:
    """A task requires every check that any of its rows has, so leaving one out hides nothing."""
    checks: _Checklists = defaultdict(dict)
    for row in rows:
        if row.check:
            points = checks[row.task, row.criterion].setdefault(row.check, row.points)
            if points != row.points:
                raise row.origin.error(
                    f"the check {quoted(row.check)} of {quoted(row.task)} has {row.points:g} "
                    f"points here and {points:g} elsewhere. Give it the same in every run."
                )
    return checks


def _unify_spelling(rows: Sequence[Judgment], suite: Suite) -> None:
    """Give criteria that differ only in case or spacing one spelling, the suite's if it has one.
    Checks get one too."""
    in_rows = {row.criterion for row in rows}
    names = [*sorted(in_rows), *suite.release.never_violate]
    for task in filter(None, [*suite.tasks.values(), suite.default]):
        names += task.criteria
    spelling = {fold(name): name for name in names}
    renamed = {name: spelling[fold(name)] for name in in_rows}
    texts = {text: fold(text) for text in {row.check for row in rows}}
    checks = {texts[text]: text for text in sorted(texts, reverse=True)}
    for row in rows:
        row.criterion, row.check = renamed[row.criterion], checks[texts[row.check]]


def _tasks(rows: Sequence[Judgment], suite: Suite) -> dict[str, Task]:
    """Where the suite lists no criteria, a task requires those in its rows, and every gate."""
    in_rows: dict[str, set[str]] = defaultdict(set)
    tasks, gates = dict(suite.tasks), suite.release.never_violate
    for row in rows:
        in_rows[row.task].add(row.criterion)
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
        every_criterion = set().union(*in_rows.values()) - {""} or {"correct"}
        shared: dict[tuple[str, ...], Task] = {}
        for name, criteria in in_rows.items():
            required = (criteria - {""} or every_criterion) | every_criterion.intersection(gates)
            if (key := tuple(sorted(required))) not in shared:
                shared[key] = Task.model_construct(correctness=key)
            tasks[name] = shared[key]
    known = {name for task in tasks.values() for name in task.criteria}
    if unknown := [name for name in gates if name not in known]:
        raise InputError(
            f"The suite's never_violate has {listed(unknown)}, which no task has. "
            f"The criteria are: {listed(sorted(known))}."
        )
    return tasks


def _families(rows: list[Judgment], suite: Suite, related: Iterable[set[str]]) -> dict[str, int]:
    """Number each task's stated family, or else its connected component of `related` groups."""
    stated = {name: task.family for name, task in suite.tasks.items() if task.family}
    for row in rows:
        if row.family and stated.setdefault(row.task, row.family) != row.family:
            raise row.origin.error(
                f"the task {quoted(row.task)} is in the family {quoted(row.family)} here, and in "
                f"{quoted(stated[row.task])} elsewhere. Give each task one family."
            )
    tasks = {*suite.tasks, *(row.task for row in rows)}
    parent = {task: task for task in tasks - stated.keys()}

    def root(task: str) -> str:
        while parent[task] != task:
            parent[task] = parent[parent[task]]
            task = parent[task]
        return task

    for group in related:
        roots = {root(task) for task in group if task in parent}
        parent |= dict.fromkeys(roots, min(roots, default=""))
    keys = {task: f"task:{root(task)}" for task in parent}
    keys |= {task: f"family:{family}" for task, family in stated.items()}
    numbers = {key: number for number, key in enumerate(sorted(set(keys.values())))}
    return {task: numbers[key] for task, key in keys.items()}


def _related_tasks(run: Run) -> Iterator[set[str]]:
    """Groups of tasks that share an input or an output. A value that every task has, such as a
    fixed instruction, relates none."""
    rows = run.judgments
    task_count = len({row.task for row in rows})
    for values in (field_of(rows, "input"), [row.item_id for row in rows]):
        sharing: dict[str, set[str]] = defaultdict(set)
        for row, value in zip(rows, values, strict=True):
            if value:
                sharing[value].add(row.task)
        yield from (tasks for tasks in sharing.values() if 1 < len(tasks) < task_count)


def _check_run(
    run: Run,
    suite: Suite,
    tasks: Mapping[str, Task],
    checks: _Checklists,
    families: dict[str, int],
    baseline_trials: Counter[str],
) -> CheckedRun:
    by_task: dict[str, dict[str, list[Judgment]]] = {
        name: {} for name in (*suite.tasks, *baseline_trials)
    }
    for row in run.judgments:
        by_task.setdefault(row.task, {}).setdefault(row.trial, []).append(row)
    needed = {
        name: max(len(trials), suite.release.trials, baseline_trials[name])
        for name, trials in by_task.items()
    }
    total = sum(trials * len(tasks[name].criteria) for name, trials in needed.items())
    if total > len(run.judgments) + _MOST_ABSENT:
        raise LimitError(
            f"{run.name} has {len(run.judgments):,} of {total:,} required judgments, and at "
            f"most {_MOST_ABSENT:,} may be absent. Check the suite's `trials` and criteria."
        )
    first_attempt = min(1, *{row.attempt for row in run.judgments})
    required: list[RequiredJudgment] = []
    executions: list[list[Judgment]] = []
    retries = 0
    for name, trials in sorted(by_task.items()):
        unused_names = (str(number) for number in count(1) if str(number) not in trials)
        for trial in sorted([*trials, *islice(unused_names, needed[name] - len(trials))]):
            rows = trials.get(trial, [])
            if len(rows) == 1 and rows[0].attempt == first_attempt:
                executions.append(rows)
            elif rows:
                retries += _count_retries(rows, first_attempt, suite.release.max_retries)
                executions += _executions(rows)
                rows = executions[-1]
            required += _required_in_trial(name, trial, tasks[name], checks, rows)
    return CheckedRun(run, required, families, _graders(run.judgments), executions, retries)


def _count_retries(rows: Sequence[Judgment], first_attempt: int, allowed: int) -> int:
    first_rows: dict[tuple[object, int], Judgment] = {}
    for row in rows:
        if (earlier := first_rows.setdefault((row.question, row.attempt), row)) is not row:
            raise row.origin.error(
                f"row {earlier.origin.row} already judges {quoted(row.check or row.criterion)} in "
                f"trial {quoted(row.trial)} of {quoted(row.task)}. Remove one, or tell them apart "
                "by `trial` or `attempt`."
            )
    attempts = {row.attempt: row for row in rows}
    for expected, attempt in enumerate(sorted(attempts), start=first_attempt):
        if attempt != expected:
            raise attempts[attempt].origin.error(
                f"this is attempt {attempt}, but attempt {expected} is absent. Keep every attempt."
            )
        if attempt - first_attempt > allowed:
            raise attempts[attempt].origin.error(
                f"this is retry {attempt - first_attempt}, and the suite allows {allowed}. State "
                "the bound before the run, as max_retries under [release]."
            )
    return len(attempts) - 1


def _executions(rows: Sequence[Judgment]) -> list[list[Judgment]]:
    """A retry after an invalid trial runs the agent again. Any other only asks a grader again."""
    invalid = {row.attempt for row in rows if row.status == "invalid"}
    executions: dict[int, list[Judgment]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.attempt):
        executions[sum(attempt < row.attempt for attempt in invalid)].append(row)
    for execution in executions.values():
        _check_regrading(execution)
    return list(executions.values())


def _check_regrading(rows: Sequence[Judgment]) -> None:
    """`rows` are those of one execution, by attempt."""
    statuses = {row.status for row in rows}
    agent_failed = "agent_failure" in statuses
    regrades = {(row.question, row.attempt + 1) for row in rows if row.status == "unresolved"}
    refused = []
    for row in rows:
        replaces_failure = agent_failed and (row.question, row.attempt) not in regrades
        if row.attempt > rows[0].attempt and (replaces_failure or row.status == "invalid"):
            refused.append(row)
    for earlier, row in pairwise(sorted(rows, key=lambda row: row.question)):
        if earlier.question == row.question and earlier.status != "unresolved":
            refused.append(row)
    if refused:
        raise refused[0].origin.error(
            f"this retry of {quoted(rows[0].task)} would replace a verdict or an agent's failure. "
            "A retry may replace only a grader's error or an invalid trial. Remove it, or make it "
            "a new trial."
        )
    if agent_failed and "invalid" in statuses:
        raise rows[-1].origin.error("this trial is both invalid and the agent's failure. Keep one.")


def _required_in_trial(
    name: str, trial: str, task: Task, checks: _Checklists, rows: Sequence[Judgment]
) -> Iterator[RequiredJudgment]:
    latest = {row.question: row for row in rows}
    statuses = {row.status for row in rows}

    def required(criterion: str, check: str = "", points: float = 1) -> RequiredJudgment:
        row, auxiliary = latest.get((criterion, check)), criterion in task.auxiliary
        state: State = row.status if row else "missing"
        score = row.score if row else None
        if row and state == "not_applicable" and not (check or criterion in task.not_applicable):
            raise row.origin.error(
                f"only the suite can say that {quoted(criterion)} does not apply to {quoted(name)}"
                ": list it in the task's not_applicable. Leave an unresolved verdict empty."
            )
        if row and state == "agent_failure" and score and not auxiliary and points > 0:
            raise row.origin.error("an agent's failure cannot score above 0. Correct the row.")
        if "invalid" in statuses:
            state, score = "invalid", None
        elif "agent_failure" in statuses and score is None and state != "not_applicable":
            state, score = "agent_failure", 0.0
        elif auxiliary and score is not None:
            state = "judged"
        return RequiredJudgment(name, trial, criterion, auxiliary, state, score, row, check, points)

    for criterion in task.criteria:
        if (name, criterion) not in checks:
            yield required(criterion)
            continue
        if (whole := latest.get((criterion, ""))) and whole.score is not None:
            raise whole.origin.error(
                f"{quoted(criterion)} has checks in other rows. Name this one."
            )
        yield from weigh_checks(
            [required(criterion, *it) for it in checks[name, criterion].items()]
        )


def _graders(rows: Iterable[Judgment]) -> dict[str, Grader]:
    """A row that names no version, as after a timeout, is taken to share the others'."""
    graders: dict[str, Grader] = {}
    first_values: dict[tuple[str, ...], str] = {}
    for row in {(row.criterion, row.grader): row for row in rows if row.criterion}.values():
        merged = graders.get(row.criterion, Grader())
        for part in ("judge", "version", "served_model", "rubric", "role", "reading"):
            if not (value := getattr(row.grader, part)):
                continue
            scopes = [("criterion", part, row.criterion)]
            # Thresholds, and the hashes that judgeops writes, vary among one judge's criteria.
            if part != "reading" and not HASH.fullmatch(value):
                scopes.append(("judge", part, fold(row.grader.judge)))
            for scope in scopes:
                if fold(first := first_values.setdefault(scope, value)) != fold(value):
                    raise row.origin.error(
                        f"the {part} is {quoted(value)} here and {quoted(first)} in another row. "
                        "One score cannot mix judge or rubric versions: grade the run again."
                    )
            merged = replace(merged, **{part: min(value, getattr(merged, part) or value)})
        graders[row.criterion] = merged
    return graders

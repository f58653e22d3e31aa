"""Which tasks count as one cluster: a stated family, or else tasks with the same input."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from judgeops.errors import quoted
from judgeops.files.runs import field_of
from judgeops.model.runs import Run, Suite


def task_families(runs: Sequence[Run], suite: Suite, related: Iterable[set[str]]) -> dict[str, int]:
    """A number for each task's family, which does not depend on the order of rows. `related` are
    further groups of tasks that belong together."""
    stated = _stated(runs, suite)
    tasks = {*suite.tasks, *(row.task for run in runs for row in run.judgments)}
    parent = {task: task for task in tasks - stated.keys()}

    def root(task: str) -> str:
        while parent[task] != task:
            parent[task] = parent[parent[task]]
            task = parent[task]
        return task

    for group in chain(related, *map(_related, runs)):
        roots = {root(task) for task in group if task in parent}
        parent |= dict.fromkeys(roots, min(roots, default=""))
    keys = {task: f"task:{root(task)}" for task in parent}
    keys |= {task: f"family:{family}" for task, family in stated.items()}
    number = {key: at for at, key in enumerate(sorted(set(keys.values())))}
    return {task: number[key] for task, key in keys.items()}


def _stated(runs: Sequence[Run], suite: Suite) -> dict[str, str]:
    stated = {name: task.family for name, task in suite.tasks.items() if task.family}
    for row in (row for run in runs for row in run.judgments if row.family):
        if stated.setdefault(row.task, row.family) != row.family:
            raise row.origin.error(
                f"the task {quoted(row.task)} is in the family {quoted(row.family)} here, and in "
                f"{quoted(stated[row.task])} elsewhere. Give each task one family."
            )
    return stated


def _related(run: Run) -> Iterator[set[str]]:
    """Groups of tasks that share an input, or one and the same output. A value that every task
    has, such as a fixed instruction, says nothing about which are related."""
    rows = run.judgments
    task_count = len({row.task for row in rows})
    for values in (field_of(rows, "input"), [row.item_id for row in rows]):
        sharing: dict[str, set[str]] = defaultdict(set)
        for row, value in zip(rows, values, strict=True):
            if value:
                sharing[value].add(row.task)
        yield from (tasks for tasks in sharing.values() if 1 < len(tasks) < task_count)

"""A run's score in each group of its tasks, and the gaps between the groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from math import comb

from judgeops.access import OPERATOR
from judgeops.calibration.units import change_text
from judgeops.calibration.wording import counted, value_name
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.files.runs import field_of
from judgeops.holdout.visibility import is_declared
from judgeops.model.categories import Categories
from judgeops.model.identity import fold
from judgeops.results import Figure
from judgeops.runs.comparison import ScoredRun
from judgeops.runs.correction import Correction, Corrector
from judgeops.runs.results import Gap, Groups, TaskGroup

_MOST_GROUPS = 20
"""They make 190 gaps. More could neither be read nor be told from chance."""


def task_groups(run: ScoredRun, field: str) -> Groups:
    """Each group is scored and corrected as a run of its own, from draws that all groups share. So
    a gap allows for families that span two groups, and for error rates that both use."""
    tasks = _tasks_by_value(run, field)
    as_judged = Corrector(OPERATOR, run.checked.families)
    judged = {name: as_judged.correct(run.judgments_on(tasks[name]), ()) for name in tasks}
    corrected = {name: run.correction_on(tasks[name]) for name in tasks if run.corrector}
    groups = {
        name: TaskGroup(
            value=name,
            tasks=len(tasks[name]),
            correctness=judged[name].figure(),
            pass_rate=corrected[name].figure() if corrected else None,
        )
        for name in tasks
    }
    claims = comb(len(tasks), 2)

    def best_first(names: Iterable[str], scores: Mapping[str, Correction]) -> list[str]:
        return sorted(names, key=lambda name: -(scores[name].figure().value or 0))

    def gap_between(*pair: str) -> Gap:
        is_corrected = bool(corrected) and all(corrected[name].share for name in pair)
        higher, lower = best_first(pair, corrected if is_corrected else judged)
        difference = judged[higher].minus(judged[lower], claims)
        by_people = corrected[higher].minus(corrected[lower], claims) if corrected else None
        deciding = by_people if by_people and is_corrected else difference
        return Gap(
            higher=higher,
            lower=lower,
            difference=difference,
            corrected_difference=by_people,
            shown=(deciding.low or 0) > 0,
        )

    usable = {name: group for name, group in corrected.items() if group.share}
    order = best_first(tasks, {**judged, **usable})
    gaps = [gap_between(*pair) for pair in combinations(order, 2)]
    notes = [note for group in corrected.values() for note in group.notes]
    notes += [f"{value_name(name)}: {it.refusal}" for name, it in corrected.items() if it.refusal]
    if claims > 1:
        notes.append(f"The intervals of the {claims} gaps hold together 95% of the time.")
    if "" in tasks:
        notes.append(
            f"The group {value_name('')} holds {counted(len(tasks['']), 'task')} without a value "
            f"of {field}. If they belong to the other groups, that can change a gap."
        )
    is_corrected = len(usable) == len(tasks)
    if run.correctness_graders and not (is_corrected and _errors_by_group(run, usable, field)):
        notes.append(
            f"No labels show how the judge errs for each value of {field}. If it errs differently, "
            "that can make or hide a gap."
        )
    return Groups(
        field=field,
        finding=_finding(run, field, gaps),
        groups=[groups[name] for name in order],
        gaps=gaps,
        notes=list(dict.fromkeys(notes)),
    )


def _tasks_by_value(run: ScoredRun, field: str) -> dict[str, set[str]]:
    """A value may stand on only some of a task's rows. Tasks without one form a group."""
    rows, name = run.checked.run.judgments, run.name
    texts = [row.family for row in rows] if fold(field) == "family" else field_of(rows, field)
    if not any(texts):
        columns = [column for column in rows[0].fields if any(field_of(rows, column))]
        others = f"It can be grouped by: {listed(columns)}." if columns else "Add that column."
        raise InputError(f"{name} has no values of {quoted(field)} to group its tasks by. {others}")
    values = Categories.of(texts)
    of_task: dict[str, str] = {}
    for row, code in zip(rows, values.codes.tolist(), strict=True):
        if (value := values.names[code]) and of_task.setdefault(row.task, value) != value:
            raise row.origin.error(
                f"the {field} of the task {quoted(row.task)} is {quoted(value)} here, and "
                f"{quoted(of_task[row.task])} elsewhere. Give each task one."
            )
    tasks: dict[str, set[str]] = defaultdict(set)
    for task in run.tasks:
        tasks[of_task.get(task, "")].add(task)
    if len(tasks) > _MOST_GROUPS:
        raise LimitError(
            f"{name} has {len(tasks):,} values of {quoted(field)}, and at most {_MOST_GROUPS} can "
            "be compared. Use a coarser column, such as the year of a date."
        )
    return dict(sorted(tasks.items()))


def _errors_by_group(run: ScoredRun, groups: dict[str, Correction], field: str) -> bool:
    """Whether each group has labels of its own: on its outputs, or in its stratum of the set."""
    if all(set(group.evidence.values()) == {"own"} for group in groups.values()):
        return True
    judges = [grader.calibrated for grader in run.correctness_graders]
    return all(judge and is_declared(judge.subject.pool, field) for judge in judges)


def _finding(run: ScoredRun, field: str, gaps: list[Gap]) -> str:
    """On the largest gap that is shown. One that is corrected comes before one that is not, and one
    between two values before one with the tasks that have none."""

    def is_corrected(gap: Gap) -> bool:
        return bool(gap.corrected_difference and gap.corrected_difference.value is not None)

    def deciding(gap: Gap) -> Figure:
        return (gap.corrected_difference if is_corrected(gap) else None) or gap.difference

    def weight(gap: Gap) -> tuple[bool, bool, float]:
        return bool(gap.higher and gap.lower), is_corrected(gap), deciding(gap).value or 0

    if not gaps:
        return f"Every task has the same {field}, so there is no gap."
    known = [gap for gap in gaps if deciding(gap).value is not None]
    if not known:
        return f"Too many judgments are missing to compare the tasks by {field}."
    gap = max([gap for gap in known if gap.shown] or known, key=weight)
    size = change_text(deciding(gap), run.units)
    if run.correctness_graders:
        size += ", corrected for the judge's errors" if is_corrected(gap) else " by the judge"
    higher, lower = value_name(gap.higher), value_name(gap.lower)
    if gap.shown:
        above = "are rated better than" if run.units else "score above"
        return f"Tasks whose {field} is {higher} {above} those where it is {lower}: {size}."
    return f"No gap by {field} is shown. For {higher} against {lower} it is {size}."

"""An evaluation harness's attempts at tasks, as the items of a set and as the rows of a run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.tool_file import WHOLE_OUTPUT, GradedOutput, ToolAnswer, ToolFile
from judgeops.files.items import ContentIds, check_size, content_of
from judgeops.files.mapping.answers import binary_answer
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, text_of
from judgeops.files.table.reading import Table, objects_table, plain_cell
from judgeops.model.identity import digest, input_hash
from judgeops.model.records import Item, Origin
from judgeops.model.versions import grading_tag

_RUN_COLUMNS = (
    *("task", "trial", "criterion", "verdict", "judge", "served_model", "status", "item_id"),
    *("family", "system", "rationale", "tokens", "cost", "seconds"),
)
_RESERVED = {column_key(name) for name in (*_RUN_COLUMNS, "id", "score", "attempt", "version")}


class TaskAttempt(NamedTuple):
    """One system's trial of a task."""

    origin: Origin
    task: str
    trial: int
    system: str
    family: str

    def item(self, texts: Sequence[Any], metadata: Mapping[str, Any]) -> Item:
        """`texts` are the input, the output and the reference. The id is `task:trial:hash`, so
        that another system's or another run's answer to the same task is another item."""
        input_, output, reference = (content_of(plain_cell(text, *self.origin)) for text in texts)
        fields: dict[str, Any] = {"system": self.system, "task": self.task, "trial": self.trial}
        for name, value in metadata.items():
            if name != "family":
                fields[field_name(name)] = plain_cell(value, *self.origin)
        family = text_of(metadata.get("family")) or self.family
        item = Item("", input_, output, None, reference or None, family, fields, self.origin)
        item.id = f"{self.task.strip()[:200]}:{self.trial}:{ContentIds().of(item)[:8]}"
        return check_size(item)


def field_name(key: str) -> str:
    """The field that holds a key of an attempt's metadata."""
    return f"meta {key}" if column_key(key) in _RESERVED else key


def group_tasks(file: ToolFile) -> None:
    """Make tasks with the same input one family, unless every task has that input."""
    items = [graded.item for graded in file.outputs if not graded.family_stated]
    inputs = {item.family or "": input_hash(item.input) for item in items}
    if len(set(inputs.values())) < 2:
        return
    first_family = {key: family for family, key in sorted(inputs.items(), reverse=True) if key}
    for item in items:
        if key := inputs[item.family or ""]:
            item.family = first_family[key]


def scores_as_labels(file: ToolFile, options: ReadOptions) -> None:
    """Turn the scores that --human names into labels on the question that the model judged."""
    has_labels = any(graded.labels for graded in file.outputs)
    if has_labels and is_among(WHOLE_OUTPUT, options.judge):
        raise InputError(
            f"{file.name}: {quoted(WHOLE_OUTPUT)} holds people's ratings, which are labels, not "
            "verdicts. Leave out --judge."
        )
    verdicts = (verdict for graded in file.outputs for verdict in graded.verdicts)
    judged = sorted(
        {file.same_question.get(v.criterion, v.criterion) for v in verdicts if v.author}
    )
    human = set(map(column_key, options.human)) - set(map(column_key, judged))
    if not (human and judged):
        return
    targets = [name for name in judged if is_among(name, [options.criterion or ""])] or judged
    for graded in file.outputs:
        scores = [v for v in graded.verdicts if column_key(v.criterion) in human and not v.author]
        graded.verdicts = [verdict for verdict in graded.verdicts if verdict not in scores]
        graded.labels += [score for score in scores if score.value is not None]
        for label in graded.labels:
            if column_key(label.criterion) not in human:
                continue
            if len(targets) > 1:
                raise InputError(
                    f"{file.name}: say which question {quoted(label.criterion)} answers, with "
                    f"--criterion. The file has: {listed(judged)}."
                )
            label.author, label.criterion = label.author or label.criterion, targets[0]


def run_rows(file: ToolFile) -> Table:
    rows = [
        _row(file, graded, verdict)
        for graded in (*file.outputs, *file.never_run)
        for verdict in _counted(graded)
    ]
    notes = list(file.notes)
    if overruled := sum(map(_is_overruled, file.outputs)):
        notes.append(
            f"Outputs on which a person disagrees with a model's verdict: {overruled:,}. The score "
            "counts the model's verdicts. Import the file to keep the people's answers as labels."
        )
    return objects_table(rows, file.name, notes)


def _counted(graded: GradedOutput) -> Iterator[ToolAnswer]:
    """The answers that the run counts. A person's answer replaces a rule's verdict. It never
    replaces a model's, because the score is corrected by that model's own error rates."""
    labels = {label.criterion: label for label in graded.labels}
    by_model = any(verdict.author for verdict in graded.verdicts)
    overall = None if by_model else labels.get(WHOLE_OUTPUT)
    if overall and not graded.verdicts:
        yield replace(overall, author=None)
    for verdict in graded.verdicts:
        label = None if verdict.author else labels.get(verdict.criterion, overall)
        yield replace(verdict, value=label.value, score=label.score) if label else verdict


def _is_overruled(graded: GradedOutput) -> bool:
    return any(
        _meaning(label) != _meaning(verdict)
        for label, verdict in product(graded.labels, graded.verdicts)
        if verdict.author and label.criterion in (verdict.criterion, WHOLE_OUTPUT)
    )


def _meaning(answer: ToolAnswer) -> Any:
    return binary_answer(answer.value) or answer.value


def _row(file: ToolFile, graded: GradedOutput, verdict: ToolAnswer) -> dict[str, Any]:
    item, question = graded.item, file.questions.get(verdict.criterion)
    value = verdict.score if verdict.value == "partial" else verdict.value
    status = verdict.status
    if status:
        value = None
    elif value is None:
        status = "invalid" if graded.error else "grader_error"
    tag = grading_tag(question.text if question else "", verdict.settings)
    columns = {
        "criterion": verdict.criterion,
        "verdict": value,
        "judge": verdict.author,
        "judge_version": tag if verdict.author else None,
        "served_model": verdict.served_model,
        "status": status,
        "item_id": item.id,
        "input": digest(item.input) if item.input else None,
        "family": item.family if graded.family_stated else None,
        "rationale": verdict.text,
    }
    scalars = {name: v for name, v in item.fields.items() if not isinstance(v, dict | list)}
    return dict.fromkeys(_RUN_COLUMNS) | scalars | columns | graded.usage

"""An evaluation harness's file as the table of a run."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from judgeops.files.importers.tool_file import WHOLE_OUTPUT, GradedOutput, ToolAnswer, ToolFile
from judgeops.files.mapping.answers import binary_answer
from judgeops.files.table.reading import objects_table
from judgeops.files.table.rows import Table
from judgeops.model.identity import digest
from judgeops.model.versions import grading_tag

RUN_COLUMNS = (
    *("task", "trial", "criterion", "verdict", "judge", "served_model", "status", "item_id"),
    *("family", "system", "rationale", "tokens", "cost", "seconds"),
)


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
    return objects_table(file.name, rows, notes)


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
        label.criterion in (verdict.criterion, WHOLE_OUTPUT)
        and _meaning(label) != _meaning(verdict)
        for label in graded.labels
        for verdict in graded.verdicts
        if verdict.author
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
    return dict.fromkeys(RUN_COLUMNS) | scalars | columns | graded.usage

"""Items for an evaluation harness's attempts at tasks."""

from collections.abc import Mapping
from typing import Any

from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.as_run import RUN_COLUMNS
from judgeops.files.importers.tool_file import WHOLE_OUTPUT, ToolFile
from judgeops.files.items import ContentIds, check_size, content_of
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, text_of
from judgeops.files.table.reading import plain_cell
from judgeops.model.identity import input_hash
from judgeops.model.records import Item, Origin

_RESERVED = {column_key(name) for name in (*RUN_COLUMNS, "id", "score", "attempt", "version")}


def attempt_item(
    origin: Origin,
    *,
    task: str,
    trial: int,
    system: str,
    family: str,
    texts: tuple[Any, Any, Any],
    metadata: Mapping[str, Any],
) -> Item:
    """`texts` are the input, the output and the reference. The id is `task:trial:hash`, so that
    another system's or another run's answer to the same task is another item."""
    input_, output, reference = (plain_cell(text, *origin) for text in texts)
    fields = {
        field_name(name): plain_cell(value, *origin)
        for name, value in metadata.items()
        if name != "family"
    }
    item = Item(
        "",
        content_of(input_),
        content_of(output),
        reference=content_of(reference) or None,
        family=text_of(metadata.get("family")) or family,
        fields={"system": system, "task": task, "trial": trial} | fields,
        origin=origin,
    )
    item.id = f"{task.strip()[:200]}:{trial}:{ContentIds().of(item)[:8]}"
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
    if has_labels and WHOLE_OUTPUT in map(column_key, options.judge):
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
    chosen = [name for name in judged if column_key(name) == column_key(options.criterion or "")]
    targets = chosen or judged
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

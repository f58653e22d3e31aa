"""An evaluation harness's attempts at tasks: their items, and their rows in a run."""

from collections.abc import Mapping
from typing import Any

from judgeops.files.cells import column_key, text_of
from judgeops.files.importers.graded import Answer, Graded, ToolFile
from judgeops.files.items import ContentIds, check_size, content_of
from judgeops.files.tables import Table, objects_table, plain_cell
from judgeops.model.records import Item, Origin

_RUN_COLUMNS = (
    *("task", "trial", "criterion", "verdict", "judge", "served_model", "status", "item_id"),
    *("family", "system", "rationale", "tokens", "cost", "seconds"),
)
_RESERVED = {column_key(name) for name in (*_RUN_COLUMNS, "id", "score", "attempt", "version")}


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
    input_, output, reference = (plain_cell(each, *origin) for each in texts)
    fields = {
        f"meta {name}" if column_key(name) in _RESERVED else name: plain_cell(value, *origin)
        for name, value in metadata.items()
        if name != "family"
    }
    item = Item(
        *("", content_of(input_), content_of(output)),
        reference=content_of(reference) or None,
        family=text_of(metadata.get("family")) or family,
        fields={"system": system, "task": task, "trial": trial} | fields,
        origin=origin,
    )
    item.id = f"{task.strip()[:200]}:{trial}:{ContentIds().of(item)[:8]}"
    return check_size(item)


def run_rows(file: ToolFile) -> Table:
    rows = [
        _row(each, verdict)
        for each in (*file.outputs, *file.never_run)
        for verdict in each.verdicts
    ]
    return objects_table(file.name, rows, list(file.notes))


def _row(graded: Graded, verdict: Answer) -> dict[str, Any]:
    item = graded.item
    failure = "invalid" if graded.error else "grader_error"
    own = {
        "criterion": verdict.criterion,
        "verdict": verdict.score if verdict.value == "partial" else verdict.value,
        "judge": verdict.who,
        "served_model": verdict.served_model,
        "status": failure if verdict.value is None else None,
        "item_id": item.id,
        "family": item.family,
        "rationale": verdict.text,
    }
    scalars = {name: v for name, v in item.fields.items() if not isinstance(v, dict | list)}
    return dict.fromkeys(_RUN_COLUMNS) | scalars | own | graded.usage

"""Recognise another tool's file by its content, and read it."""

from os import PathLike
from pathlib import Path
from typing import Literal

from judgeops.files.importers import inspect_logs, label_studio, promptfoo
from judgeops.files.importers.attempts import apply_roles, relate_tasks, run_rows
from judgeops.files.importers.graded import ToolFile
from judgeops.files.options import DEFAULTS, ReadOptions
from judgeops.files.table.datafile import DataFile
from judgeops.files.table.reading import Table

Tool = Literal["inspect", "promptfoo", "label-studio"]


def which_tool(file: DataFile) -> Tool | None:
    """Label Studio's flat exports are tables, and are known by their columns instead."""
    if file.format == "archive":
        return "inspect" if inspect_logs.is_archived_log(file.path) else None
    if file.format == "json-lines":
        _, first = next(file.objects(), (0, None))
        return "promptfoo" if promptfoo.is_result(first) else None
    document = file.document if file.format == "json" else None
    if inspect_logs.is_log(document):
        return "inspect"
    if promptfoo.results_in(document) is not None:
        return "promptfoo"
    return "label-studio" if label_studio.is_full_export(document) else None


def read_tool(file: DataFile, tool: Tool, options: ReadOptions = DEFAULTS) -> ToolFile:
    if tool == "label-studio":
        return label_studio.read_full_export(file.name, file.document, options)
    attempts = _read_attempts(file, tool)
    apply_roles(attempts, options)
    relate_tasks(attempts)
    return attempts


def _read_attempts(file: DataFile, tool: Tool) -> ToolFile:
    if file.format == "archive":
        return inspect_logs.read_archived_log(file.path)
    if tool == "inspect":
        return inspect_logs.read_log(file.name, file.document)
    if file.format == "json-lines":
        return promptfoo.read_results(file.name, file.objects())
    rows = promptfoo.results_in(file.document) or []
    return promptfoo.read_results(file.name, enumerate(rows, start=1))


def run_table(path: str | PathLike[str], *, encoding: str | None = None) -> Table | None:
    """An Inspect log or promptfoo's results with a row for each judgment. None for other files."""
    file = DataFile(Path(path), encoding)
    tool = which_tool(file)
    return run_rows(read_tool(file, tool)) if tool in ("inspect", "promptfoo") else None

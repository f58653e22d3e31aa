"""The registry of other tools whose files can be imported.

To add a tool, write a module whose `IMPORTER` recognises its files and reads one as a `ToolFile`,
and list it here. Reports, imports, scoring and the upload page all find it through this list.
"""

from judgeops.files.importers import deepeval, inspect_ai, label_studio, promptfoo, score_rows
from judgeops.files.importers.attempts import run_rows
from judgeops.files.importers.tool_file import Importer
from judgeops.files.options import InputFile
from judgeops.files.table.reading import Table

IMPORTERS = (
    *(inspect_ai.IMPORTER, promptfoo.IMPORTER, deepeval.IMPORTER),
    *(label_studio.IMPORTER, score_rows.IMPORTER),
)
"""The first that recognises a file reads it. Those that need it read as a table come last."""


def importer_for(source: InputFile) -> Importer | None:
    return next((importer for importer in IMPORTERS if importer.recognises(source)), None)


def run_table(source: InputFile) -> Table | None:
    """An evaluation harness's file with a row for each judgment. None for any other file."""
    for importer in IMPORTERS:
        if importer.is_run and importer.recognises(source):
            return run_rows(importer.read(source))
    return None

"""Write tables as people save them, and read what judgeops made of them."""

import csv
import io
import shlex
from pathlib import Path

from judgeops.files.options import read_options
from judgeops.files.recognising import lone_contents

SAMPLES = Path(__file__).parents[1] / "files" / "samples"


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def read(source, **options):
    """A file's contents, with its records as lists."""
    contents = lone_contents(source, read_options(**options))
    contents.items = list(contents.items)
    contents.labels = list(contents.labels)
    contents.verdicts = list(contents.verdicts)
    return contents


def offered(refused):
    """The arguments of each command that a refusal offers to paste."""
    assert refused.exit_code == 2, refused.output
    lines = refused.stderr.splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith("  judgeops ")]


def values(records):
    return [record.value for record in records]

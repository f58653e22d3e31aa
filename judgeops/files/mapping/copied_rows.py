"""Notice a table that has its rows more than once, where no input makes the copies a family."""

import shlex
from collections import Counter

from judgeops.errors import InputError
from judgeops.files.mapping.columns import Roles
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import text_of
from judgeops.files.table.reading import Table

_LONG_OUTPUT = 20
"""Shorter outputs, such as a class or a number, recur by chance."""
_TELLING, _TELLING_SHARE = 10, 0.2
"""Stock answers recur too, but they are few among a table's different rows."""


def check_copied_rows(table: Table, roles: Roles, options: ReadOptions) -> None:
    output = roles.parts["output"]
    if not output or roles.rater or roles.parts["id"] or roles.parts["family"] or options.family:
        return
    if not roles.humans or _inputs_differ(table, roles.parts["input"]):
        return
    rows = Counter(
        hash(tuple(map(text_of, row.cells)))
        for row in table
        if len(row.text(output)) >= _LONG_OUTPUT
    )
    copied = sum(count > 1 for count in rows.values())
    if copied >= max(_TELLING, _TELLING_SHARE * len(rows)):
        raise InputError(
            f"{table.name}: {copied:,} rows come more than once, so their labels would count "
            f"twice. Delete the copies, or pass --family {shlex.quote(output)}. If each was "
            "generated and graded on its own, pass --family none."
        )


def _inputs_differ(table: Table, column: str | None) -> bool:
    inputs = (row.text(column) for row in table) if column else iter(())
    first = next(inputs, "")
    return any(text != first for text in inputs)

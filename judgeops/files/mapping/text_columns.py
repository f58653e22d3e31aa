"""Notice an input or an output under a name that is not a usual one, rather than leave it empty."""

import re
import shlex
from collections.abc import Collection, Iterable
from itertools import islice
from statistics import median

from judgeops.errors import InputError, listed, quoted
from judgeops.files.table.cells import column_key, number_of, time_of, words_of
from judgeops.files.table.rows import Table

_NAMES = {
    "input": re.compile(
        r"(user|customer)?(q|query|question|prompt|input|instruction|request|message)s?(text)?"
    ),
    "output": re.compile(
        r"(model|llm|ai|bot|assistant|agent|actual|generated|final)?"
        r"(output|response|answer|reply|completion|generation|prediction)s?(text)?"
    ),
}
_METADATA = re.compile(
    r"\b(id|ids|uid|uuid|key|url|hash|name|email|category|type|tags?"
    r"|date|time|timestamp|created|updated|at)$"
)
_SAMPLED_ROWS = 2000


def named_like(part: str, columns: Iterable[str]) -> str | None:
    """The first of `columns` whose name suggests that it is the "input" or the "output"."""
    return next((name for name in columns if _NAMES[part].fullmatch(column_key(name))), None)


def likely_columns(
    table: Table, missing: Collection[str], free: list[str], *, sentences: bool = False
) -> dict[str, str]:
    """For each part in `missing`, the one of the columns `free` that may hold it, if any does.
    With `sentences`, a column of a word or two counts only by its name."""
    if not (missing and free):
        return {}
    rows = list(islice(table, _SAMPLED_ROWS))
    cells = {column: [text for row in rows if (text := row.text(column))] for column in free}
    filled = [column for column in free if cells[column]]
    likely = {part: column for part in missing if (column := named_like(part, filled))}
    others = [c for c in filled if not any(named_like(part, [c]) for part in _NAMES)]
    prose = [column for column in others if _is_prose(column, cells[column], sentences)]
    if list(missing) == ["output"]:  # an input without an output leaves nothing to grade
        prose = prose or others
    return dict(zip([part for part in missing if part not in likely], prose, strict=False)) | likely


def which_column(table: Table, likely: dict[str, str], free: list[str]) -> InputError:
    parts = sorted(likely)
    options = " ".join(f"--{part} {shlex.quote(likely[part])}" for part in parts)
    guesses = " and ".join(f"the {part} is {quoted(likely[part])}" for part in parts)
    return InputError(
        f"{table.name}: no column has a usual name for the {' or the '.join(parts)}. If {guesses}, "
        f"pass {options}. Otherwise name another of {listed(free)}, or pass "
        f"{' '.join(f'--{part} none' for part in parts)} if the table has no such column."
    )


def _is_prose(column: str, cells: list[str], sentences: bool) -> bool:
    """Whether the cells read as text, and not as numbers, times, ids or a few categories."""
    first, different = cells[0], len(set(cells))
    if _METADATA.search(words_of(column)) or number_of(first) is not None or time_of(first):
        return False
    words = median(max(len(text.split(maxsplit=4)), _ideographs(text[:20]) // 2) for text in cells)
    if words >= 4 or first.endswith("?"):
        return True
    varied = different >= 5 and 2 * different > len(cells)
    return not sentences and (varied or (words >= 2 and different > 12))


def _ideographs(text: str) -> int:
    """Chinese and Japanese have no spaces between words."""
    return sum("\u3040" <= character <= "\u9fff" for character in text)

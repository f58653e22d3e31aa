"""A table with a row for each score of a trace, as Langfuse exports it."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from judgeops.errors import InputError, listed, quoted
from judgeops.files.importers.tool_file import GradedOutput, Importer, ToolAnswer, ToolFile
from judgeops.files.items import PARTS, TEXTS, content_of
from judgeops.files.options import InputFile, ReadOptions
from judgeops.files.table.cells import is_among, number_of, text_of
from judgeops.files.table.reading import Row, Table, read_table
from judgeops.model.records import Item
from judgeops.remedies import Remedy

_NEEDS = ("traceId", "source", "name", "value")
_TRACE_ID = re.compile(r"trace[ _-]?id", re.IGNORECASE)
_Role = Literal["human", "judge"]
_ROLES: dict[str, _Role] = {"ANNOTATION": "human", "EVAL": "judge"}
"""A score from the source API may be a person's or a judge's, so the user must say."""
_NO_SCORES = ("TEXT", "CORRECTION")
_EARLIEST = datetime.min.replace(tzinfo=UTC)


def _table(source: InputFile) -> Table:
    """A source that the options name is a cell, so it must not be taken for the header."""
    if source.file.format == "delimited":
        return read_table(source.file, expect=_NEEDS)
    return source.table


def _recognises(source: InputFile) -> bool:
    if source.file.head and not _TRACE_ID.search(source.file.head):
        return False
    columns, options = _table(source).columns, source.options
    names_columns = any(is_among(name, columns) for name in (*options.human, *options.judge))
    return not names_columns and all(is_among(name, columns) for name in _NEEDS)


def _read(source: InputFile) -> ToolFile:
    table, options = _table(source), source.options
    at = {name: table.column(name) for name in (*_NEEDS, "observationId", "dataType", "comment")}
    word, time = table.column("stringValue"), table.column("timestamp", "createdAt")
    author = options.column("rater")
    author = table.require(author) if author else table.column("authorUserId", "authorUserName")
    rows = [row for row in table if row.text(at["dataType"]).upper() not in _NO_SCORES]
    rows = [row for row in rows if row.text(at["traceId"])]
    rows.sort(key=lambda row: row.time(time) or _EARLIEST)
    kinds = [(row.text(at["source"]).upper(), row.text(at["name"])) for row in rows]
    roles = _roles(table.name, dict.fromkeys(kinds), options)
    texts, fields = _item_columns(table, options)

    outputs: dict[str, GradedOutput] = {}
    verdicts: dict[tuple[str, str, str], ToolAnswer] = {}
    for row, kind in zip(rows, kinds, strict=True):
        if kind not in roles:
            continue
        role, criterion, who = roles[kind]
        key = row.text(at["observationId"]) or row.text(at["traceId"])
        if key not in outputs:
            outputs[key] = GradedOutput(_item(key, row, texts, fields))
            outputs[key].item.family = row.text(at["traceId"]) if at["observationId"] else None
        # A category's number only stands for its word.
        value = row.text(word) if number_of(row.text(word)) is None else ""
        answer = ToolAnswer(criterion, who, value or row.value(at["value"]), time=row.time(time))
        answer.text = row.prose(at["comment"])
        if role == "human":
            answer.author = row.text(author) or who
            outputs[key].labels.append(answer)
        else:
            verdicts[key, criterion, who] = answer  # the latest counts
    for (key, _, _), verdict in verdicts.items():
        outputs[key].verdicts.append(verdict)
    file = ToolFile(table.name, list(outputs.values()), table.notes)
    if left_out := sorted({name for kind in kinds if kind not in roles for name in kind[1:]}):
        file.notes.append(
            f"Left out scores named {listed(left_out)}. To read them, give their name or their "
            "source with --human or --judge."
        )
    asked = {criterion for role, criterion, _ in roles.values() if role == "human"}
    if len(asked) == 1 and (apart := sorted({name for _, name, _ in roles.values()} - asked)):
        file.notes.append(
            f"People gave no scores named {listed(apart)}. If one answers the same question as "
            f"{listed(asked)}, name it with --judge."
        )
    return file


IMPORTER = Importer("a table with a row for each score", _recognises, _read)


def _roles(
    file: str, kinds: Iterable[tuple[str, str]], options: ReadOptions
) -> dict[tuple[str, str], tuple[_Role, str, str]]:
    """For each source and name of a score that is read: whose it is, its criterion and its author.

    --human and --judge each take a source or a score's name. Judges that are chosen by name answer
    the question of the one score of people.
    """
    kinds = list(kinds)
    known = sorted({part for kind in kinds for part in kind})
    for name in (*options.human, *options.judge):
        if not is_among(name, known):
            raise InputError(
                f"{file}: no score has the source or the name {quoted(name)}. "
                f"There are: {listed(known, most=30)}."
            )
    stated: dict[_Role, tuple[str, ...]] = {"human": options.human, "judge": options.judge}
    roles: dict[tuple[str, str], tuple[_Role, str, str]] = {}
    for source, name in kinds:
        usual = _ROLES.get(source)
        by_source = [role for role, names in stated.items() if is_among(source, names)]
        by_name = [role for role in stated if is_among(name, stated[role])]
        by_name = [role for role in by_name if usual in (role, None)]
        chosen = by_source or by_name or ([usual] if usual and not stated[usual] else [])
        if len(chosen) > 1:
            raise InputError(
                f"{file}: the scores {quoted(name)} from {quoted(source)} are given as both "
                "--human and --judge. A judge cannot be compared with its own answers."
            )
        if chosen and chosen[0]:
            roles[source, name] = chosen[0], name, name if by_name and not by_source else source
    unclear = sorted({name for source, name in kinds if source not in _ROLES})
    absent = [role for role in stated if all(role != it for it, _, _ in roles.values())]
    if unclear and absent and not (options.human or options.judge):
        whose = {"human": "people's", "judge": "a judge's"}
        raise InputError(
            f"{file}: the scores {listed(unclear)} may be people's or a judge's.",
            *(
                Remedy(f"If {quoted(name)} is {whose[role]}", {role: [name]})
                for name in unclear[:5]
                for role in absent
            ),
        )
    asked = {criterion for role, criterion, _ in roles.values() if role == "human"}
    for kind, (role, criterion, author) in roles.items():
        if role == "judge" and author == criterion and len(asked) == 1:
            roles[kind] = role, next(iter(asked)), author
    return roles


def _item_columns(table: Table, options: ReadOptions) -> tuple[list[str | None], dict[str, str]]:
    """The columns of the input and the output, which an export may lack, and those of strata."""
    texts = [
        table.require(name) if (name := options.column(part)) else table.column(*PARTS[part])
        for part in TEXTS
    ]
    return texts, {name: table.require(name) for name in options.by}


def _item(key: str, row: Row, texts: list[str | None], fields: dict[str, str]) -> Item:
    input_, output = (content_of(row.value(column)) for column in texts)
    values = {name: text_of(row.value(column)) or None for name, column in fields.items()}
    return Item(key, input_, output, None, None, None, values, row.origin)

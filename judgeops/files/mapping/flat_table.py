"""A flat table, with a row for each item and a column for each rater and judge, as a set."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgeops import size_limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.items import ContentIds, ItemColumns
from judgeops.files.mapping.answer_columns import scale_answers, table_parsers
from judgeops.files.mapping.columns import Roles
from judgeops.files.mapping.copied_rows import check_copied_rows
from judgeops.files.mapping.rater_rows import check_row_per_item, group_ratings, one_per_item
from judgeops.files.mapping.scale_detection import infer_criterion
from judgeops.files.mapping.text_columns import likely_columns, which_column
from judgeops.files.mapping.thresholds import Answers
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, number_of, text_of
from judgeops.files.table.reading import Row, Table
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents, Item, Label, Origin, Verdict, names_attempt
from judgeops.validation import validated

_SUMMARY_WORDS = {
    word + colon
    for word in ("total", "totals", "grand total", "sum", "average", "mean")
    for colon in ("", ":")
}
_DEFAULT_CRITERIA = {"binary": "correct", "pairwise": "preference"}


def flat_contents(
    table: Table,
    roles: Roles,
    options: ReadOptions,
    *,
    known: SetDefinition | None = None,
    lasting_ids: bool = True,
) -> Contents:
    """`known` is the definition of the set that the rows will join. Rows without an id are
    numbered from 1, unless their ids must last beyond this table."""
    roles = _by_criterion(table, roles, known)
    if options.rater is None:
        check_row_per_item(table, roles)
    require_texts(table, roles, options, known, stored=lasting_ids)
    if known is None or known.family_by_input:
        check_copied_rows(table, roles, options)
    answers = _survey(table, [*roles.humans.values(), *roles.judges.values()])
    name, criterion = _criterion(scale_answers(answers, roles, options), options, known)
    parsers = table_parsers(table, roles, answers, criterion, options)
    definition = made_up_definition(
        table.name,
        {name: criterion},
        options.model_copy(update={"by": tuple(roles.strata)}),
        judges=() if known else roles.judges,
        answered=bool(answers),
    )
    grouping = group_ratings(table, roles) if roles.rater else None
    varying = grouping.varying if grouping else []
    skipped = [*roles.answer_columns(), *varying]
    layout = ItemColumns(
        table.columns, roles.parts, typed=table.typed, fields=roles.strata, skipped=skipped
    )
    # Only a row's input and output say which item it is. Without them the file has to.
    plain = layout.has_ids or not lasting_ids or (roles.parts["input"] and roles.parts["output"])
    made_up = ContentIds("" if plain else _fingerprint(table))
    ids: list[str] = []

    def items() -> Iterator[Item]:
        for index, (number, cells) in enumerate(table.records()):
            if grouping and grouping.items[index] < len(ids):
                continue
            item = layout.item(cells, Origin(table.name, number))
            if lasting_ids:
                made_up.assign(item)
            item.id = item.id or f"#{len(ids) + 1}"
            ids.append(item.id)
            yield item

    def rows() -> Iterator[tuple[str, Row]]:
        return zip([ids[at] for at in grouping.items] if grouping else ids, table, strict=True)

    def labels() -> Iterator[Label]:
        for index, (item_id, row) in enumerate(rows() if roles.humans else ()):
            for human, column in roles.humans.items():
                cell, parser = row.value(column), parsers[column]
                if not parser.is_missing(cell):
                    rater = grouping.raters[index] if grouping else human
                    value, note = parser.label(cell, row.origin), row.prose(roles.notes.get(human))
                    yield Label(item_id, name, rater, value, note=note, origin=row.origin)

    def verdicts() -> Iterator[Verdict]:
        for item_id, row in rows() if roles.judges else ():
            for judge, column in roles.judges.items():
                cell, parser = row.value(column), parsers[column]
                score = parser.score(cell)
                if score is None and judge in roles.scores:
                    score = number_of(row.value(roles.scores[judge]), decimal_comma=True)
                yield Verdict(
                    *(item_id, name, judge, parser.verdict(cell, row.origin)),
                    score=score,
                    rationale=row.prose(roles.reasons.get(judge)),
                    reading=parser.reading,
                    origin=row.origin,
                )

    if criterion.scale == "ordinal" and not (known or options.scale or options.values):
        table.notes.append(
            f"Read the answers as a scale from {criterion.values[0]} to {criterion.values[-1]}."
            + ("" if criterion.passing else " For error rates, give --passing or --threshold.")
        )
    if rounded := [column for column, parser in parsers.items() if parser.rounds]:
        table.notes.append(f"Rounded the ratings of {listed(rounded)} to the nearest grade.")
    if varying:
        table.notes.append(f"Left out {listed(varying)}, which differs between an item's ratings.")
    if roles.left_out:
        table.notes.append(
            f"Left out {listed(roles.left_out)}, since a field would give the answers away. Each "
            "judge and rater can have one such column, named like NAME_reason or NAME_note."
        )
    return Contents(
        definition,
        *(items(), labels(), one_per_item(verdicts()) if grouping else verdicts()),
        notes=table.notes,
        declared=False,
    )


def require_texts(
    table: Table, roles: Roles, options: ReadOptions, known: SetDefinition | None, *, stored: bool
) -> None:
    """Ask for an input or an output that would be `stored` empty. A report needs neither, unless
    rows share an input: then they are a family, and its intervals depend on that."""
    parts = ("input", "output") if stored else ("input",)
    missing = [part for part in parts if not (roles.parts[part] or options.lacks(part))]
    if not stored and (roles.parts["family"] or options.lacks("family")):
        return
    strata = set(map(column_key, known.strata if known else ()))
    free = [
        column
        for column in (*roles.unassigned(table), options.column("family") and roles.parts["family"])
        if column and column_key(column) not in strata and not names_attempt(column)
    ]
    if not (likely := likely_columns(table, missing, free, sentences=not stored)):
        return
    if not stored:
        inputs = Counter(hash(text) for row in table if (text := row.text(likely["input"])))
        # A variance grows at most by the mean size of a row's family (Kish's design effect).
        family_size = sum(count**2 for count in inputs.values()) / inputs.total()
        if len(inputs) == 1 or family_size < 1.1:
            return
    raise which_column(table, likely, free)


def set_name(file: str) -> str:
    name = "".join(filter(str.isprintable, Path(file).stem)).removeprefix("the ").strip()
    return name[: size_limits.NAME_LENGTH] or "table"


def made_up_definition(
    file: str,
    criteria: dict[str, Criterion],
    options: ReadOptions,
    *,
    judges: Iterable[str] = (),
    answered: bool = True,
) -> SetDefinition:
    """A definition named after its file. Items that come with their answers are all holdout."""
    values: dict[str, object] = {
        "name": set_name(file),
        "strata": list(dict.fromkeys(name.strip() for name in options.by)),
        "criteria": criteria,
        "judges": {judge: {} for judge in judges},
        "limits": options.limits,
        "family_by_input": not options.lacks("family"),
    }
    if options.holdout is not None or answered:
        values["holdout"] = 1.0 if options.holdout is None else options.holdout
    return validated(SetDefinition, values, file)


def _by_criterion(table: Table, roles: Roles, known: SetDefinition | None) -> Roles:
    """Rows about different criteria become strata, since their total would hide a weak one."""
    column = table.column("criterion")
    if column is None or column in roles.strata.values():
        return roles
    names = sorted({fold(row.text(column)) for row in table})
    if len(names) < 2:
        return roles
    if known and fold(column) not in map(fold, known.strata):
        raise InputError(
            f"{table.name}: the column {quoted(column)} has {listed(names)}, and a table answers "
            "one criterion of a set. Import each one's rows apart, with --criterion."
        )
    table.notes.append(f"Each value of the column {quoted(column)} is a stratum.")
    return replace(roles, strata=roles.strata | {column: column})


def _survey(table: Table, columns: list[str]) -> dict[str, Answers]:
    """Each column's different answers."""
    answers: dict[str, dict[str, Origin]] = {column: {} for column in columns}
    places = [(table.index[column], seen) for column, seen in answers.items()]
    summaries: dict[str, list[tuple[int, Sequence[Any]]]] = defaultdict(list)
    number = None
    for number, cells in table.records():
        if (first := next(filter(None, map(text_of, cells)), "")).lower() in _SUMMARY_WORDS:
            summaries[first.lower()].append((number, cells))
        for at, seen in places:
            if (text := text_of(cells[at])) not in seen:
                seen[text] = Origin(table.name, number)
    if number is None:
        raise InputError(
            f"{table.name}: there are no rows below the header. Add one for each item."
        )
    for word, [(row, cells), *others] in summaries.items():
        rest = list(filter(None, map(text_of, cells)))[1:]
        numbers = all(number_of(text, decimal_comma=True) is not None for text in rest)
        if numbers and not others and row > number - 3:
            raise Origin(table.name, row).error(
                f"{quoted(word)} looks like a row of totals, which would count as an item. "
                "Delete the row, or rename it if it is one."
            )
    return dict(answers)


def _fingerprint(table: Table) -> str:
    whole = hashlib.sha256()
    for _, cells in table.records():
        whole.update(ascii(list(map(text_of, cells))).encode())
    return whole.hexdigest()


def _criterion(
    answers: list[Answers], options: ReadOptions, known: SetDefinition | None
) -> tuple[str, Criterion]:
    """The known set's criterion, unless the options name a new one."""
    if known is not None:
        names = {name.casefold() for name in known.criteria}
        if options.criterion is None or options.criterion.casefold() in names:
            if not answers:
                return next(iter(known.criteria.items()))
            if options.criterion is None and len(names) > 1:
                raise InputError(
                    f"Say which criterion the table answers, with --criterion. "
                    f"The set has: {listed(known.criteria)}."
                )
            name = known.criterion_name(options.criterion)
            return name, known.criteria[name]
    criterion = infer_criterion(answers, options)
    return options.criterion or _DEFAULT_CRITERIA.get(criterion.scale, "grade"), criterion

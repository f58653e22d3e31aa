"""A flat table, with a row for each item and a column for each rater and judge, as a set."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgeops import limits
from judgeops.errors import InputError, listed, quoted
from judgeops.files.answers import AnswerParser, holds_scores
from judgeops.files.cells import number_of, text_of
from judgeops.files.items import ContentIds, Layout
from judgeops.files.options import ReadOptions
from judgeops.files.roles import Roles
from judgeops.files.scales import Answers, infer_criterion
from judgeops.files.tables import Table
from judgeops.model.definition import Criterion, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import Contents, Item, Label, Origin, Verdict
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
    answers = _survey(table, [*roles.humans.values(), *roles.judges.values()])
    name, criterion = _criterion(list(answers.values()), options, known)
    parsers = _parsers(table, answers, criterion, options)
    definition = made_up_definition(
        table.name,
        {name: criterion},
        options.model_copy(update={"by": tuple(roles.strata)}),
        judges=() if known else roles.judges,
        answered=bool(answers),
    )
    skipped = [*answers, *roles.reasons.values(), *roles.scores.values()]
    layout = Layout(
        table.columns, roles.parts, typed=table.typed, fields=roles.strata, skipped=skipped
    )
    # Only a row's input and output say which item it is. Without them the file has to.
    plain = layout.has_ids or not lasting_ids or (roles.parts["input"] and roles.parts["output"])
    made_up = ContentIds("" if plain else _fingerprint(table))
    ids: list[str] = []

    def items() -> Iterator[Item]:
        for number, cells in table.records():
            item = layout.item(cells, Origin(table.name, number))
            item.id = item.id or (made_up.of(item) if lasting_ids else f"#{len(ids) + 1}")
            ids.append(item.id)
            yield item

    def labels() -> Iterator[Label]:
        for item_id, row in zip(ids, table, strict=True) if roles.humans else ():
            for rater, column in roles.humans.items():
                cell, parser = row.value(column), parsers[column]
                if not parser.is_missing(cell):
                    value = parser.label(cell, row.origin)
                    yield Label(item_id, name, rater, value, origin=row.origin)

    def verdicts() -> Iterator[Verdict]:
        for item_id, row in zip(ids, table, strict=True) if roles.judges else ():
            for judge, column in roles.judges.items():
                cell, parser = row.value(column), parsers[column]
                score = row.value(roles.scores.get(judge)) if parser.threshold is None else cell
                yield Verdict(
                    *(item_id, name, judge, parser.verdict(cell, row.origin)),
                    score=None if score is None else number_of(score, decimal_comma=True),
                    rationale=row.prose(roles.reasons.get(judge)),
                    origin=row.origin,
                )

    if criterion.scale == "ordinal" and not (known or options.scale or options.values):
        table.notes.append(
            f"Read the answers as a scale from {criterion.values[0]} to {criterion.values[-1]}."
            + ("" if criterion.passing else " For error rates, give --passing or --threshold.")
        )
    return Contents(definition, items(), labels(), verdicts(), notes=table.notes, declared=False)


def set_name(file: str) -> str:
    name = "".join(filter(str.isprintable, Path(file).stem)).removeprefix("the ").strip()
    return name[: limits.NAME_LENGTH] or "table"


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


def _parsers(
    table: Table,
    answers: dict[str, Answers],
    criterion: Criterion,
    options: ReadOptions,
) -> dict[str, AnswerParser]:
    if options.threshold is not None and criterion.scale != "binary":
        raise InputError(
            f"--threshold makes answers pass or fail, and the scale is {criterion.scale}. "
            "Leave out one of them."
        )
    scored = [column for column in answers if holds_scores(answers[column])]
    if isinstance(options.threshold, float) and len(scored) > 1:
        _check_shared_threshold(table, {c: answers[c] for c in scored}, options.threshold)
    return {
        column: AnswerParser(
            criterion, options.map, options.threshold_for(column) if column in scored else None
        )
        for column in answers
    }


def _check_shared_threshold(table: Table, scored: dict[str, Answers], threshold: float) -> None:
    """Columns on different ranges, such as 1 to 5 and 0 to 1, cannot share a threshold."""
    for column, answers in scored.items():
        scores = [s for a in answers if (s := number_of(a, decimal_comma=True)) is not None]
        if not min(scores) < threshold <= max(scores):
            raise InputError(
                f"{table.name}: {quoted(column)} runs from {min(scores):g} to {max(scores):g}, so "
                f"the threshold {threshold:g} does not divide it. Give each of {listed(scored)} "
                "its own, as --threshold COLUMN=NUMBER."
            )

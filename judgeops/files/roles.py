"""Which column of a flat table holds what."""

import re
from dataclasses import dataclass

from judgeops.errors import InputError, listed, quoted
from judgeops.files.cells import column_key
from judgeops.files.items import PARTS
from judgeops.files.options import ReadOptions
from judgeops.files.tables import Table

_HUMAN = re.compile(r"(human|rater|annotator)(label|grade|rating|verdict)?\d*")
_JUDGE = re.compile(r"(llm|model)?judge(label|grade|rating|verdict)?\d*")
_REASONS = ("rationale", "reason", "reasoning", "explanation")


@dataclass(frozen=True, slots=True)
class Roles:
    """Columns as the table spells them, by the name that the set gives each."""

    parts: dict[str, str | None]
    humans: dict[str, str]
    judges: dict[str, str]
    reasons: dict[str, str]
    scores: dict[str, str]
    strata: dict[str, str]


def named_columns(options: ReadOptions) -> list[str]:
    parts = (getattr(options, part) for part in PARTS)
    return [*options.human, *options.judge, *options.by, *filter(None, parts)]


def find_roles(table: Table, options: ReadOptions) -> Roles:
    """The options decide. Where they say nothing, a column's usual name does."""
    humans, judges, strata = (
        {column: name for name in reversed(names) for column in [table.require(name)]}
        for names in (options.human, options.judge, options.by)
    )
    if both := humans.keys() & judges.keys():
        raise InputError(
            f"{table.name}: {quoted(min(both))} is given as both --human and --judge. "
            "A judge has to be compared with other answers than its own."
        )
    stated = {part: table.require(name) for part in PARTS if (name := getattr(options, part))}
    taken = {*humans, *judges, *stated.values(), *map(table.require, options.keep)}
    humans = humans or _usual(table, _HUMAN, "label", taken)
    judges = judges or _usual(table, _JUDGE, "verdict", taken)
    taken |= {*humans, *judges}

    def free(*names: str) -> str | None:
        return next((c for name in names if (c := table.column(name)) and c not in taken), None)

    def beside(column: str, words: tuple[str, ...]) -> str | None:
        shared = (*words, *(f"judge {word}" for word in words)) if len(judges) == 1 else ()
        return free(*(f"{column} {word}" for word in words), *shared)

    parts = {part: stated.get(part) or free(*names) for part, names in PARTS.items()}
    if not parts["input"] and parts["family"] == table.column(*PARTS["input"]):
        parts["input"] = parts["family"]
    return Roles(
        parts=parts,
        humans=_by_name(humans, table),
        judges=_by_name(judges, table),
        reasons={name: c for column, name in judges.items() if (c := beside(column, _REASONS))},
        scores={name: c for column, name in judges.items() if (c := free(f"{column} score"))},
        strata={name.strip(): column for column, name in reversed(strata.items())},
    )


def require_answers(table: Table, roles: Roles) -> None:
    """A report needs labels. Verdicts are optional, since raters can be compared alone."""
    if not roles.humans or (not roles.judges and len(roles.humans) < 2):
        option, whose = ("--judge", "judge's") if roles.humans else ("--human", "people's")
        raise InputError(
            f"{table.name}: say which column has the {whose} answers, with {option} COLUMN. "
            f"It has: {listed(table.columns, most=30)}."
        )


def _usual(table: Table, pattern: re.Pattern[str], last: str, taken: set[str]) -> dict[str, str]:
    free = [column for column in table.columns if column not in taken]
    found = [column for column in free if pattern.fullmatch(column_key(column))]
    found = found or [column for column in free if column_key(column) == last]
    return {table.require(column): "_".join(column.casefold().split()) for column in found}


def _by_name(names: dict[str, str], table: Table) -> dict[str, str]:
    return {names[column].strip(): column for column in table.columns if column in names}

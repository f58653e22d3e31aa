"""Which column of a flat table holds what."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from judgeops.errors import InputError, listed, quoted
from judgeops.files.items import PARTS, TEXTS
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key
from judgeops.files.table.reading import Table

Words = tuple[str, ...]

_HUMAN = re.compile(r"(human|rater|annotator)(label|grade|rating|verdict)?\d*")
_JUDGE = re.compile(r"(llm|model)?judge(label|grade|rating|verdict)?\d*")
_REASONS = ("rationale", "reason", "reasoning", "explanation", "justification", "critique")
_NOTES = ("note", "notes", "comment", "comments")
_REMARKS = (*_REASONS, *_NOTES, "reasons", "feedback", "analysis")
_SCORES = ("score", "confidence", "probability")
_ANSWER_SUFFIX = re.compile(r"(label|grade|rating|verdict|score|pass|passed|result)$")


@dataclass(frozen=True, slots=True)
class Roles:
    """Columns as the table spells them, by the name that the set gives each.

    `reasons` and `scores` are judges', and `notes` are raters'. `left_out` are further remarks on
    answers. No remark becomes a field, since it would show a rater or a developer the answer.
    """

    parts: dict[str, str | None]
    humans: dict[str, str]
    judges: dict[str, str]
    reasons: dict[str, str]
    scores: dict[str, str]
    notes: dict[str, str]
    strata: dict[str, str]
    rater: str | None
    left_out: list[str]

    def answer_columns(self) -> list[str]:
        """The columns that are about answers, and so are no part of an item."""
        named = (self.humans, self.judges, self.reasons, self.scores, self.notes)
        rater = [self.rater] if self.rater else []
        return [*(column for role in named for column in role.values()), *rater, *self.left_out]

    def unassigned(self, table: Table) -> list[str]:
        taken = {*self.parts.values(), *self.strata.values(), *self.answer_columns()}
        return [column for column in table.columns if column not in taken]


def named_columns(options: ReadOptions) -> list[str]:
    parts = map(options.column, (*PARTS, "rater"))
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
    stated = {
        role: table.require(name) for role in (*PARTS, "rater") if (name := options.column(role))
    }
    kept = set(map(table.require, options.keep))
    taken = {*humans, *judges, *stated.values(), *kept}
    humans = humans or _usual(table, _HUMAN, "label", taken)
    judges = judges or _usual(table, _JUDGE, "verdict", taken)
    taken |= {*humans, *judges}
    rater = stated.get("rater")
    if rater and (len(humans) != 1 or rater in humans):
        raise InputError(
            f"{table.name}: --rater names the column of raters' names. Name the one column of "
            f"their answers with --human. It has: {listed(table.columns, most=30)}."
        )

    def usual_column(part: str) -> str | None:
        if options.lacks(part) and part != "family":
            return None
        return next(
            (c for name in PARTS[part] if (c := table.column(name)) and c not in taken), None
        )

    parts = {part: stated.get(part) or usual_column(part) for part in PARTS}
    for part in TEXTS:  # a column keeps its usual role when it also names the families
        unstated = not (parts[part] or getattr(options, part))
        if unstated and parts["family"] == table.column(*PARTS[part]):
            parts[part] = parts["family"]
    assigned = {*humans, *judges, *strata, *parts.values(), rater}
    remarks = _Remarks([column for column in table.columns if column not in assigned])
    reasons, scores = remarks.beside(judges, _REMARKS), remarks.beside(judges, _SCORES)
    notes = remarks.beside(humans, _REMARKS, rater or "")
    reasons |= remarks.shared(judges, reasons, _REASONS, ("judge", _REMARKS))
    scores |= remarks.shared(judges, scores, ("score",), ("judge", _SCORES))
    notes |= remarks.shared(
        humans, notes, (*_NOTES, *_REASONS), ("human rater annotator", _REMARKS)
    )
    return Roles(
        parts=parts,
        humans=_by_name(humans, table),
        judges=_by_name(judges, table),
        reasons=reasons,
        scores=scores,
        notes=notes,
        strata={name.strip(): column for column, name in reversed(strata.items())},
        rater=rater,
        left_out=remarks.left_out + (remarks.on_other_columns() if humans or judges else []),
    )


class _Remarks:
    """Hands out the columns that explain an answer, each of them once."""

    def __init__(self, columns: list[str]) -> None:
        self._free = {column_key(column): column for column in columns}
        self.left_out: list[str] = []

    def beside(self, owners: dict[str, str], words: Words, alias: str = "") -> dict[str, str]:
        """Columns such as `gpt_reason`, beside `gpt` or `gpt_verdict`, by their owner's name."""
        remarks = {}
        for column, name in owners.items():
            key = column_key(column)
            if columns := self._take([key, _ANSWER_SUFFIX.sub("", key), column_key(alias)], words):
                remarks[name.strip()] = columns[0]
                self.left_out += columns[1:]
        return remarks

    def shared(
        self, owners: dict[str, str], served: Collection[str], bare: Words, role: tuple[str, Words]
    ) -> dict[str, str]:
        """A column such as `reason` or `judge_reason` belongs to the only one who could own it."""
        if not owners:
            return {}
        columns = self._take(role[0].split(), role[1])
        columns += [self._free.pop(word) for word in bare if word in self._free]
        name = next(iter(owners.values())).strip()
        if columns and len(owners) == 1 and name not in served:
            self.left_out += columns[1:]
            return {name: columns[0]}
        self.left_out += columns
        return {}

    def on_other_columns(self) -> list[str]:
        """The reasons of a judge whose own column was not chosen."""
        return self._take(list(self._free), _REASONS)

    def _take(self, stems: list[str], words: Words) -> list[str]:
        keys = (key for stem in stems if stem for w in words for key in (stem + w, w + stem))
        return [self._free.pop(key) for key in keys if key in self._free]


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

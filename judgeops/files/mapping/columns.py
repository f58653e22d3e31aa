"""Decide what each column of a flat table holds, for the CLI, Python and the upload page alike."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from statistics import median

from judgeops.errors import InputError, listed, quoted
from judgeops.files.items import PARTS, TEXTS, find_parts, named_like
from judgeops.files.mapping.answers import is_unresolved
from judgeops.files.mapping.rating_rows import as_rating_rows
from judgeops.files.mapping.shapes import with_plain_answers
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, number_of, time_of, words_of
from judgeops.files.table.nesting import first_filled, nested_columns, with_nested
from judgeops.files.table.reading import Table
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.records import names_attempt
from judgeops.model.text_fields import text_field
from judgeops.remedies import Remedy

_Words = Sequence[str]
_Names = dict[str, str]

_HUMAN = re.compile(r"(human|rater|annotator)(label|grade|rating|verdict)?\d*")
_JUDGE = re.compile(r"(llm|model)?judge(label|grade|rating|verdict)?\d*")
_PEOPLE = ("human", "rater", "annotator")
_REASONS = ("rationale", "reason", "reasoning", "explanation", "justification", "critique")
_NOTES = ("note", "notes", "comment", "comments")
_REMARKS = (*_REASONS, *_NOTES, "reasons", "feedback", "analysis")
_SCORES = ("score", "confidence", "probability")
_ANSWER_SUFFIX = re.compile(r"(label|grade|rating|verdict|score|pass|passed|result)$")
_METADATA = re.compile(
    r"\b(id|ids|uid|uuid|key|url|hash|name|email|category|type|tags?"
    r"|date|time|timestamp|created|updated|at)$"
)
_SAMPLED_ROWS = 2000
_NEGLIGIBLE_DESIGN_EFFECT = 1.1
"""Below this, ignoring the families narrows an interval by less than 5%."""


class ColumnMapping:
    """The columns in each role, as the table spells them, by the name that the set gives each.
    A column has the role that the options state, and otherwise that of its usual name.

    `reasons` and `scores` belong to judges, and `notes` to raters. `left_out` are other remarks on
    answers. No remark becomes a field, since it would show a rater or a developer the answer.
    `criterion` is a column that names several criteria, and is a stratum without being asked for.

    Its `table` is flat: nested columns that the options name are columns of their own there, and a
    list of raters' answers is a row for each. The columns in `scored` are known to hold scores,
    even if this table has only zeros and ones there.
    """

    def __init__(self, table: Table, options: ReadOptions, scored: Sequence[str] = ()) -> None:
        self.source, self.options, self.scored = table, options, scored
        table.require_rows()
        by = [name for name in options.by if not text_field(name)]
        named = {role: options.column(role) for role in (*PARTS, "rater", "checks", "points")}
        others = [*by, *options.keep, *options.skip, *filter(None, named.values())]
        usual = (table.column(*PARTS[part]) for part in PARTS if not getattr(options, part))
        whole = {*filter(None, [*usual, *map(table.column, others)])}
        # Kept whole, a column would show raters the answers inside it.
        answers = (*options.human, *options.judge)
        whole -= {it for it in whole for name in answers if fold(name).startswith(f"{fold(it)}.")}
        table = with_nested(table, others, answers=answers, whole=whole)
        table = as_rating_rows(table, options, (*_REASONS, *_NOTES))
        humans, judges, strata = (
            {table.require(name): name for name in reversed(names)}
            for names in (options.human, options.judge, by)
        )
        if both := humans.keys() & judges.keys():
            raise InputError(
                f"{table.name}: {quoted(min(both))} is given as both --human and --judge. "
                "A judge cannot be compared with its own answers."
            )
        stated = {role: table.require(name) for role, name in named.items() if name}
        self.skipped = list(map(table.require, options.skip))
        taken = {*humans, *judges, *stated.values(), *map(table.require, options.keep)}
        if both := {*taken, *strata}.intersection(self.skipped):
            raise InputError(
                f"{table.name}: {quoted(min(both))} is given a role, and also as --skip. "
                "Leave out one of them."
            )
        taken.update(self.skipped)
        humans = humans or _usual(table, _HUMAN, "label", taken)
        judges = judges or _usual(table, _JUDGE, "verdict", taken)
        roles = dict.fromkeys(humans, "human") | dict.fromkeys(judges, "judge")
        self.table = table = with_plain_answers(table, roles, stated.get("rater"))
        if table.listed_raters:
            stated["rater"] = table.listed_raters
        columns = table.columns
        self.humans = {humans[column].strip(): column for column in columns if column in humans}
        self.judges = {judges[column].strip(): column for column in columns if column in judges}
        self.rater = stated.get("rater")
        if self.rater and (len(humans) != 1 or self.rater in humans):
            raise InputError(
                f"{table.name}: --rater names the column of raters' names. Name the one column of "
                f"their answers with --human. It has: {listed(table.columns, most=30)}."
            )
        self._of_checks = {stated.get("checks"), stated.get("points")}
        self.parts = self._parts(stated, {*taken, *humans, *judges})

        assigned = {*humans, *judges, *strata, *stated.values(), *self.parts.values()}
        assigned.update(self.skipped)
        remarks = _Remarks([column for column in table.columns if column not in assigned])
        self.reasons = remarks.beside(judges, _REMARKS)
        self.scores = remarks.beside(judges, _SCORES)
        self.notes = remarks.beside(humans, _REMARKS, self.rater or "")
        remarks.share(self.reasons, judges, ("judge",), _REMARKS, _REASONS)
        remarks.share(self.scores, judges, ("judge",), _SCORES, ("score",))
        remarks.share(self.notes, humans, _PEOPLE, _REMARKS, (*_NOTES, *_REASONS))
        self.left_out = remarks.left_out
        if humans or judges:  # the reasons of a judge whose own column was not chosen
            self.left_out += remarks.take(list(remarks.free), _REASONS)
        with_answers = {table.outer[column] for column in roles if column in table.outer}
        free = [column for column in remarks.free.values() if column not in taken]
        self.left_out += [column for column in free if table.outer.get(column) in with_answers]

        self.strata = {name.strip(): column for column, name in reversed(strata.items())}
        self.criterion: str | None = None
        column = table.column("criterion")
        # Rows about different criteria become strata, since their total would hide a weak one.
        is_free = column not in {*strata, *self._of_checks, *self.skipped}
        if column and is_free and len({fold(row.text(column)) for row in table}) > 1:
            self.criterion = self.strata[column] = column

    def _parts(self, stated: dict[str, str], taken: set[str]) -> dict[str, str | None]:
        parts = {part: stated.get(part) for part in PARTS}
        for part, names in PARTS.items():
            if not parts[part] and (part == "family" or not self.options.lacks(part)):
                columns = filter(None, map(self.table.column, names))
                parts[part] = next((column for column in columns if column not in taken), None)
        for part in TEXTS:  # a column keeps its usual role when it also names the families
            unstated = not (parts[part] or getattr(self.options, part))
            if unstated and parts["family"] == self.table.column(*PARTS[part]):
                parts[part] = parts["family"]
        return parts

    def answer_columns(self) -> list[str]:
        """The columns that are about answers, and so are not part of an item."""
        roles = (self.humans, self.judges, self.reasons, self.scores, self.notes)
        columns = [column for role in roles for column in role.values()] + self.left_out
        return [*columns, self.rater] if self.rater else columns

    def unassigned(self) -> list[str]:
        taken = {*self.parts.values(), *self.strata.values(), *self.answer_columns()}
        taken |= {*self._of_checks, *self.skipped}
        return [column for column in self.table.columns if column not in taken]

    def is_items_file(self) -> bool:
        """Whether the table has no answers, and reads the same as a set's file of items."""
        has_roles = self.humans or self.judges or any(self._of_checks) or self.skipped
        return not has_roles and self.parts == find_parts(self.table)

    def with_options(self, changes: Mapping[str, object]) -> "ColumnMapping":
        return ColumnMapping(self.source, self.options.model_copy(update=changes), self.scored)


class _Remarks:
    """Assigns the columns that explain an answer, each to at most one judge or rater."""

    def __init__(self, columns: list[str]) -> None:
        self.free = {_dotless(column): column for column in columns}
        self.left_out: list[str] = []

    def beside(self, owners: _Names, words: _Words, alias: str = "") -> _Names:
        """Columns such as `gpt_reason`, beside `gpt` or `gpt_verdict`, by their owner's name."""
        remarks = {}
        for column, name in owners.items():
            key, outer = _dotless(column), _dotless(column.rpartition(".")[0])
            stems = [key, _ANSWER_SUFFIX.sub("", key), outer, _dotless(alias)]
            if columns := self.take(stems, words):
                remarks[name.strip()] = columns[0]
                self.left_out += columns[1:]
        return remarks

    def share(
        self, remarks: _Names, owners: _Names, stems: _Words, words: _Words, bare: _Words
    ) -> None:
        """Add a column such as `judge_reason`, or a `bare` one, if only one owner is possible."""
        if owners:
            columns = self.take(stems, words)
            columns += [self.free.pop(word) for word in bare if word in self.free]
            name = next(iter(owners.values())).strip()
            if columns and len(owners) == 1 and name not in remarks:
                remarks[name] = columns.pop(0)
            self.left_out += columns

    def take(self, stems: _Words, words: _Words) -> list[str]:
        keys = (key for stem in stems if stem for w in words for key in (stem + w, w + stem))
        return [self.free.pop(key) for key in keys if key in self.free]


def remark_keys(column: str) -> set[str]:
    """The keys of the columns that are named after one of answers, and explain it."""
    stems = {key := _dotless(column), _ANSWER_SUFFIX.sub("", key)} - {""}
    return {it for stem in stems for word in _REMARKS for it in (stem + word, word + stem)}


def _dotless(column: str) -> str:
    return column_key(column).replace(".", "")


def usual_answers(table: Table, role: str) -> list[str]:
    """The "human" or "judge" columns that need no option, by the names that a set gives them."""
    pattern, fallback = (_HUMAN, "label") if role == "human" else (_JUDGE, "verdict")
    return list(_usual(table, pattern, fallback, set()).values())


def require_answers(mapping: ColumnMapping) -> None:
    """A report needs labels. Verdicts are optional, since raters can be compared alone."""
    table = mapping.table
    if not mapping.humans or (not mapping.judges and len(mapping.humans) < 2):
        option, whose = ("--judge", "judge's") if mapping.humans else ("--human", "people's")
        raise InputError(
            f"{table.name}: say which column has the {whose} answers, with {option} COLUMN. "
            f"It has: {listed([*table.columns, *nested_columns(table)], most=30)}."
        )


def likely_judges(mapping: ColumnMapping) -> list[str]:
    """The columns without a role whose numbers lie in the range of people's ratings."""
    rows = list(islice(mapping.table, _SAMPLED_ROWS)) if mapping.unassigned() else []

    def ratings(*columns: str) -> list[float]:
        texts = {row.text(column) for row in rows for column in columns}
        numbers = {number_of(it, decimal_comma=True) for it in texts if not is_unresolved(it)}
        return [] if None in numbers else sorted(n for n in numbers if n is not None)

    if len(people := ratings(*mapping.humans.values())) < 3:
        return []
    low, high = math.floor(people[0]), math.ceil(people[-1])
    free = [column for column in mapping.unassigned() if not names_attempt(column)]
    return [c for c in free if len(it := ratings(c)) > 2 and low <= it[0] and it[-1] <= high]


def require_texts(mapping: ColumnMapping, known: SetDefinition | None, *, stored: bool) -> None:
    """Ask which column holds the input or the output, if it would be `stored` empty. A report
    needs only the input, and only if rows share one: they are a family, which widens intervals."""
    table, options, family = mapping.table, mapping.options, mapping.parts["family"]
    if not stored and (family or options.lacks("family")):
        return
    needed = TEXTS if stored else ("input",)
    missing = [part for part in needed if not (mapping.parts[part] or options.lacks(part))]
    strata = known.strata if known else ()
    free = mapping.unassigned()
    if family and options.column("family"):
        free.append(family)
    free = [name for name in free if not is_among(name, strata) and not names_attempt(name)]
    if missing:
        table, free = _with_inner_columns(table, free)
    likely = likely_text_columns(table, missing, free, sentences=not stored)
    if not likely:
        return
    if not stored:
        # The rows that come from one list of ratings have the same origin.
        texts = {row.origin.row: hash(it) for row in table if (it := row.text(likely["input"]))}
        inputs = Counter(texts.values())
        # A variance grows at most by the mean size of a row's family (Kish's design effect).
        design_effect = sum(count**2 for count in inputs.values()) / inputs.total()
        if len(inputs) == 1 or design_effect < _NEGLIGIBLE_DESIGN_EFFECT:
            return
    parts = sorted(likely)
    guesses = " and ".join(f"the {part} is {quoted(likely[part])}" for part in parts)
    raise InputError(
        f"{table.name}: no column has a usual name for the {' or the '.join(parts)}. "
        f"The candidates are {listed(free)}.",
        Remedy(f"If {guesses}", {part: likely[part] for part in parts}),
        Remedy("If the table has no such column", dict.fromkeys(parts, "none")),
    )


def _with_inner_columns(table: Table, free: list[str]) -> tuple[Table, list[str]]:
    """A text is likelier to lie inside an object than to be one, unless that is a message."""
    cells = {column: first_filled(table, column) for column in free}
    objects = [
        name for name, cell in cells.items() if isinstance(cell, dict) and "role" not in cell
    ]
    table = with_nested(table, (), opened=objects)
    return table, [it for it in table.columns if it in free or table.outer.get(it) in objects]


def likely_text_columns(
    table: Table, missing: Collection[str], free: list[str], *, sentences: bool = False
) -> dict[str, str]:
    """For each part in `missing`, the column among `free` that probably holds it, if there is one.
    With `sentences`, a column of one or two words qualifies only by its name."""
    if not (missing and free):
        return {}
    rows = list(islice(table, _SAMPLED_ROWS))
    cells = {column: [text for row in rows if (text := row.text(column))] for column in free}
    filled = [column for column in free if cells[column]]
    named = {
        part: [column for column in filled if named_like(part, [column.rpartition(".")[2]])]
        for part in TEXTS
    }
    likely = {part: named[part][0] for part in missing if named[part]}
    others = [column for column in filled if not any(column in it for it in named.values())]
    prose = [column for column in others if _is_prose(column, cells[column], sentences)]
    phrases = [column for column in prose if median(map(_word_count, cells[column])) > 1]
    if len(phrases) >= len(missing) - len(likely):  # single words are then likelier to be ids
        prose = phrases
    if list(missing) == ["output"]:  # an input without an output leaves nothing to grade
        prose = prose or sorted(others, key=lambda it: bool(_METADATA.search(words_of(it))))
    return dict(zip([part for part in missing if part not in likely], prose, strict=False)) | likely


def _is_prose(column: str, cells: list[str], sentences: bool) -> bool:
    """Whether the cells read as text, and not as numbers, times, ids or a few categories."""
    first, distinct = cells[0], len(set(cells))
    if _METADATA.search(words_of(column)) or number_of(first) is not None or time_of(first):
        return False
    words = median(map(_word_count, cells))
    if words >= 4 or first.endswith("?"):
        return True
    varied = distinct >= 5 and 2 * distinct > len(cells)
    return not sentences and (varied or (words >= 2 and distinct > 12))


def _usual(table: Table, pattern: re.Pattern[str], fallback: str, taken: set[str]) -> _Names:
    free = [column for column in table.columns if column not in taken]
    columns = [column for column in free if pattern.fullmatch(column_key(column))]
    columns = columns or [column for column in free if column_key(column) == fallback]
    return {table.require(column): "_".join(column.casefold().split()) for column in columns}


def _word_count(text: str) -> int:
    """Chinese and Japanese have no spaces, and about two characters to a word."""
    ideographs = sum("\u3040" <= character <= "\u9fff" for character in text[:20])
    return max(len(text.split(maxsplit=4)), ideographs // 2)

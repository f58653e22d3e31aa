"""What a set keeps of how a table was read."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Literal

from judgeops.errors import shortened
from judgeops.files.items import PARTS
from judgeops.files.mapping.answer_columns import numbers_in
from judgeops.files.mapping.answers import holds_scores, is_unresolved, spelling
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.mapping.markup import bare_answer, denominator
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, number_of
from judgeops.files.table.reading import Table
from judgeops.model.definition import SetDefinition
from judgeops.model.records import NOWHERE
from judgeops.model.spec import Spec
from judgeops.model.text_fields import text_field

ANSWER_ROLES = ("human", "judge")
LIST_ROLES = (*ANSWER_ROLES, "by", "keep", "skip")
SINGLE_ROLES = (*PARTS, "rater", "checks", "points")
ROLES = (*SINGLE_ROLES, *LIST_ROLES)
"""The fields of `ReadOptions` that name columns."""

_SAMPLED_ROWS = 2000
_MOST_WORDS, _LONGEST_WORD = 12, 40


class Content(Spec):
    """What the first rows of a column hold: its lowest and highest number, and its other answers.
    Without `words`, they are too many or too long for answers."""

    span: tuple[float, float] | None = None
    fractions: bool = False
    words: tuple[str, ...] | None = ()

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Content":
        cells = {text: NOWHERE for text in texts if not is_unresolved(text)}
        out_of = denominator(cells)
        answers = {bare_answer(text, out_of): NOWHERE for text in cells}
        numbers = numbers_in(answers)
        words = sorted({spelling(text) for text in answers if not numbers_in({text: NOWHERE})})
        few = len(words) <= _MOST_WORDS and all(len(word) <= _LONGEST_WORD for word in words)
        return cls(
            span=(min(numbers), max(numbers)) if numbers else None,
            fractions=any(number % 1 for number in numbers),
            words=tuple(words) if few else None,
        )


class Reading(Spec):
    """How a column of answers was read."""

    criterion: str
    content: Content
    threshold: float | None = None
    direction: Literal["lower_is_better", "higher_is_better"] | None = None
    map: dict[str, str] = {}


class Assignment(Spec):
    """The option `role` named the column, as `name`, or would have. The columns in `remarks` may
    give a judge's verdicts away, so they are left out with its own once it is `deleted`."""

    role: str
    name: str
    reading: Reading | None = None
    remarks: tuple[str, ...] = ()
    deleted: bool = False

    @property
    def key(self) -> str:
        return column_key(self.name)


class Mapping(Spec):
    """`columns` has the `column_key` of each of the table's columns, with a role or without. The
    options in `lacks` were "none"."""

    columns: tuple[str, ...]
    assignments: tuple[Assignment, ...]
    lacks: tuple[str, ...] = ()

    def named(self, role: str) -> str | None:
        return next((it.name for it in self.assignments if it.role == role), None)

    @property
    def texts(self) -> tuple[bool, bool]:
        """Whether it has inputs, and whether it has outputs."""
        return self.named("input") is not None, self.named("output") is not None


def column_names(options: ReadOptions, role: str) -> Sequence[str]:
    """The columns that an option in ROLES names."""
    if role in SINGLE_ROLES:
        return [name] if (name := options.column(role)) else []
    return [name for name in getattr(options, role) if role != "by" or not text_field(name)]


def sampled(table: Table, columns: Iterable[str]) -> dict[str, set[str]]:
    """The distinct texts in the first rows of each column."""
    texts: dict[str, set[str]] = {column: set() for column in columns}
    for row in islice(table, _SAMPLED_ROWS if texts else 0):
        for column, seen in texts.items():
            seen.add(shortened(row.text(column), 200))
    return texts


def answers_in(table: Table, columns: Iterable[str], *, whole: bool) -> dict[str, set[str]]:
    """As `sampled`. If `whole`, later rows add their texts while those are few, and their lowest
    and highest number: a file that grows daily has the newest scores at its end."""
    texts = sampled(table, columns)
    ends: dict[str, list[tuple[float, str]]] = {column: [] for column in texts}
    for row in islice(table, _SAMPLED_ROWS, None) if whole and texts else ():
        for column, seen in texts.items():
            if (text := row.text(column)) in seen:
                continue
            if len(seen) < _SAMPLED_ROWS:
                seen.add(shortened(text, 200))
            elif (number := number_of(text, decimal_comma=True)) is not None:
                found = [*ends[column], (number, text)]
                ends[column] = [min(found), max(found)]
    return {column: seen | {text for _, text in ends[column]} for column, seen in texts.items()}


def remembered(mapping: ColumnMapping, definition: SetDefinition) -> Mapping:
    """The first criterion of `definition` is the one that the table answers. Options for one file
    or for a new set, such as its sheet or its scale, are not kept."""
    criterion_name, criterion = next(iter(definition.criteria.items()))
    options, table = mapping.options, mapping.table
    usual = {role: [column] for role, column in mapping.parts.items() if column}
    usual |= {"human": list(mapping.humans), "judge": list(mapping.judges)}
    columns = mapping.humans | mapping.judges
    texts = answers_in(table, columns.values(), whole=options.threshold is not None)

    def reading(name: str) -> Reading:
        own = [column for column in texts if is_among(column, [name])]
        content = Content.of(text for column in own or texts for text in texts[column])
        threshold = options.threshold_for(name)
        if isinstance(options.threshold, float):  # it is for whichever columns have scores
            scored = content.span and (holds_scores(content.span) or 0 < options.threshold < 1)
            threshold = threshold if scored and criterion.answer_scale.pass_fail else None
        lower, higher = (
            is_among(name, names) for names in (options.lower_is_better, options.higher_is_better)
        )
        return Reading(
            criterion=criterion_name,
            content=content,
            threshold=threshold,
            direction="lower_is_better" if lower else "higher_is_better" if higher else None,
            map=options.map,
        )

    def remarks(judge: str) -> tuple[str, ...]:
        own = (of_judges.get(judge.strip()) for of_judges in (mapping.reasons, mapping.scores))
        return (*filter(None, own), *mapping.left_out)

    return Mapping(
        columns=tuple(sorted(set(map(column_key, mapping.source.columns)))),
        assignments=tuple(
            Assignment(
                role=role,
                name=name,
                reading=reading(name) if role in ANSWER_ROLES else None,
                remarks=remarks(name) if role == "judge" else (),
            )
            for role in ROLES
            for name in column_names(options, role) or usual.get(role, ())
        ),
        lacks=tuple(filter(options.lacks, SINGLE_ROLES)),
    )

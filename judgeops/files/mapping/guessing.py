"""Guess the options that a user would give for a table. Only a preview may guess, because the user
sees it before anything is stored.

Cells do not tell a person's answers from a judge's. So only its name gives a column either role.
"""

import re
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from judgeops.files.items import TEXTS
from judgeops.files.mapping.answers import binary_answer, is_unresolved, pairwise_answer
from judgeops.files.mapping.columns import ColumnMapping, likely_text_columns
from judgeops.files.mapping.flat_table import rater_column
from judgeops.files.mapping.remembered import Content, sampled
from judgeops.files.options import ReadOptions
from judgeops.files.table.cells import column_key, is_among, on_one_line, words_of
from judgeops.model.records import names_attempt

_PERSON = re.compile(
    r"\b(human|rater|annotator|reviewer|labell?er|gold|expert|truth|manual|person|sme|label)s?\d*\b"
)
_MODEL = re.compile(
    r"\b(judge|llm|ai|model|auto\w*|verdict|gpt\w*|claude|sonnet|haiku|opus|gemini|llama\w*"
    r"|mistral|qwen\w*|mini)\d*\b"
)
_GRADER = re.compile(r"\b(grader|evaluator|scorer)\d*\b")
_STRATUM_WORDS = ("type", "kind", "category", "topic", "domain", "language", "stratum", "subset")
_MOST_STRATA, _SAMPLED_IDS = 50, 2000
_MOST_GRADES, _HIGHEST_GRADE = 5, 10


class KnownNames(NamedTuple):
    """What the set that a file is to join calls its raters, judges, strata and fields."""

    raters: Collection[str]
    judges: Collection[str]
    strata: Collection[str]
    fields: Collection[str]


def guessed(mapping: ColumnMapping, known: KnownNames | None = None) -> ReadOptions:
    """The mapping's options, with guesses for the columns that they leave as fields."""
    texts = sampled(mapping.table, mapping.table.columns)
    mapping = _as_before(mapping, known) if known else mapping
    table, options = mapping.table, mapping.options
    if not options.rater and (rater := rater_column(mapping)):
        others = [column for column in mapping.humans.values() if column != rater]
        if human := others[0] if others else table.column("label"):
            mapping = mapping.with_options({"rater": rater, "human": (human,)})
    settled = (*options.keep, *(known.fields if known else ()))
    humans, judges, strata = list[str](), list[str](), list[str]()
    for column in mapping.unassigned():
        key, words = column_key(column), words_of(column)
        answers = {text for text in texts[column] if not is_unresolved(text)}
        if is_among(column, settled) or len(answers) < 2:
            continue
        if is_among(key.removesuffix("score"), judges):
            continue
        if key.endswith(_STRATUM_WORDS):
            if len(answers) <= _MOST_STRATA and not known:
                strata.append(on_one_line(column))
        elif _could_be_answers(column, answers):
            if _MODEL.search(words):
                judges.append(on_one_line(column))
            elif _PERSON.search(words):
                if not mapping.rater:
                    humans.append(on_one_line(column))
            elif _GRADER.search(words):
                judges.append(on_one_line(column))
    guesses = {
        "human": humans and (*(mapping.options.human or mapping.humans), *humans),
        "judge": judges and (*(mapping.options.judge or mapping.judges), *judges),
        "by": not mapping.options.by and tuple(strata[:1]),
    }
    mapping = mapping.with_options({role: names for role, names in guesses.items() if names})
    missing = [part for part in TEXTS if not (mapping.parts[part] or options.lacks(part))]
    free = [column for column in mapping.unassigned() if not is_among(column, settled)]
    if known and mapping.parts["id"] and len(missing) == len(TEXTS):
        free = []  # it may only add answers or fields to stored items
    return mapping.options.model_copy(update=likely_text_columns(table, missing, free))


def looks_like_answers(column: str, texts: Collection[str]) -> bool:
    """Whether the cells are passes and fails, sides of a pair, or ratings."""
    answers = {text for text in texts if not is_unresolved(text)}
    if len(answers) < 2 or names_attempt(column) or column_key(column).endswith("id"):
        return False
    if all(map(binary_answer, answers)) or all(map(pairwise_answer, answers)):
        return True
    content = Content.of(answers)
    in_range = content.span and -1 <= content.span[0] <= content.span[1] <= _HIGHEST_GRADE
    return bool(in_range) and content.words == ()


def _could_be_answers(column: str, answers: Collection[str]) -> bool:
    """A few words may be grades, unless they could as well be names, as in `reviewer`."""
    if looks_like_answers(column, answers):
        return True
    content, words = Content.of(answers), words_of(column).split()
    names_answers = bool({"label", "verdict", "grade", "rating", "score"} & set(words))
    return names_answers and content.words is not None and len(content.words) <= _MOST_GRADES


def _as_before(mapping: ColumnMapping, known: KnownNames) -> ColumnMapping:
    """Columns get the roles that their names have in the set. A first column of single words, which
    the set did not keep as a field, holds the ids."""
    options = mapping.options
    free = [column for column in mapping.unassigned() if not is_among(column, options.keep)]
    roles = {
        "human": (options.human or mapping.humans, () if mapping.rater else known.raters),
        "judge": (options.judge or mapping.judges, known.judges),
        "by": (options.by, known.strata),
    }
    mapping = mapping.with_options(
        {
            role: (*given, *columns)
            for role, (given, names) in roles.items()
            if (columns := [column for column in free if is_among(column, names)])
        }
    )
    first = next(iter(mapping.table.columns), "")
    if mapping.parts["id"] or options.id or first not in mapping.unassigned() or first not in free:
        return mapping
    cells = [row.text(first) for row in islice(mapping.table, _SAMPLED_IDS)]
    are_ids = all(len(cell.split()) == 1 for cell in cells) and len(set(cells)) == len(cells) > 0
    is_new = not is_among(first, known.fields)
    return mapping.with_options({"id": first}) if is_new and are_ids else mapping

"""Fields that follow from an item's text, so that a length or a word can be a stratum.

The name is the whole rule, as in `output:longer-than:200` or `input:has-word:refund`, and the value
is "yes" or "no". Nothing is stored, so every item has one, however late it is imported.
"""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

from judgeops.model.erased import remains_of
from judgeops.model.identity import fold
from judgeops.model.records import Item, field_value
from judgeops.model.transcript.text import content_text

PARTS = ("output", "input")
_WORD = re.compile(r"\w+(?:'\w+)?")
_NAME = re.compile(rf"(input|output):(?:longer-than:([0-9]{{1,9}})|has-word:({_WORD.pattern}))")


class TextField(NamedTuple):
    """Whether an item's `part` has more than `test` characters, or has the word `test`."""

    part: str
    test: int | str

    @property
    def name(self) -> str:
        rule = "longer-than" if isinstance(self.test, int) else "has-word"
        return f"{self.part}:{rule}:{self.test}"

    def value(self, item: Item) -> Literal["yes", "no"]:
        if remains := remains_of(item):
            return "yes" if self.name in remains.rules else "no"
        text, test = text_of(item, self.part), self.test
        holds = len(text) > test if isinstance(test, int) else test in words_of(text)
        return "yes" if holds else "no"


@lru_cache(maxsize=1024)
def text_field(name: str) -> TextField | None:
    """The rule that a field's name states, if it states one.

    >>> text_field("output:longer-than:200"), text_field("topic")
    (TextField(part='output', test=200), None)
    """
    match = _NAME.fullmatch(fold(name))
    return TextField(match[1], match[3] or int(match[2])) if match else None


def stratum_value(item: Item, name: str) -> object:
    """An item's value of a field of either kind. A rule ignores a field of the same name."""
    rule = text_field(name)
    return rule.value(item) if rule else field_value(item.fields, name)


def text_of(item: Item, part: str) -> str:
    """The text as a judge reads it. A pair's output is its two outputs."""
    contents = (item.input,) if part == "input" else (item.output, item.output_b)
    return "\n".join(content_text(content) for content in contents if content is not None)


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(fold(text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))

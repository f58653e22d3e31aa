"""Read a label or a verdict as a value of its scale. An ambiguous answer is an error."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from judgeops import size_limits
from judgeops.errors import InputError, quoted
from judgeops.files.mapping.markup import bare_answer
from judgeops.files.mapping.unread import Unread, as_numbers, as_scores, meanings, unread_error
from judgeops.files.table.cells import MISSING_MARKS, number_of, text_of
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.records import Origin
from judgeops.model.scales import FLAGS, Binary, Pairwise, number_text
from judgeops.model.versions import SCORES_ONLY
from judgeops.remedies import Remedy

Answers = Mapping[str, Origin]
"""A column's distinct answers, each with the first row that has it."""

CANNOT_TELL = ("cannot tell", "can't tell", "cant tell", "can’t tell", "unresolved")
NO_ANSWER_CODES = (-1, -9, -99, -999, 99, 999, 9999)
"""What graders write in place of a score when they fail."""

_NO_VERDICT = MISSING_MARKS | {*CANNOT_TELL, "error", "timeout"}
_REVERSED_FLAGS = {word: "fail" if value == "pass" else "pass" for word, value in FLAGS.items()}
_CACHED_ANSWERS = 10_000
_UNREAD = "\0"


def spelling(cell: object) -> str:
    """The form in which `PASS` equals `pass`, `1,0` equals `1`, and `a_b` equals `a b`."""
    text = text_of(cell)
    return _spelling(text) if len(text) <= size_limits.NAME_LENGTH else fold(text)


@lru_cache(maxsize=4096)
def _spelling(text: str) -> str:
    number = number_of(text)
    return fold(text.replace("_", " ")) if number is None else text_of(number)


def binary_answer(cell: object) -> str | None:
    return Binary.spellings.get(spelling(cell))


def is_flag(cell: object) -> bool:
    """Whether a cell says yes or no, without saying which of them is good."""
    return spelling(cell) in FLAGS


def pairwise_answer(cell: object) -> str | None:
    return Pairwise.spellings.get(spelling(cell))


def is_unresolved(cell: object) -> bool:
    return spelling(cell) in _NO_VERDICT


def has_ambiguous_comma(cell: object) -> bool:
    return number_of(cell) is None and number_of(cell, decimal_comma=True) is not None


def comma_problem(text: str) -> str:
    return (
        f"{quoted(text)} could be {text.replace(',', '')} or {text.replace(',', '.')}. Write "
        "numbers without separators between thousands, and with a decimal point."
    )


def with_decimal_point(text: str) -> str:
    """A number as a person typed it, in a form or an option. `1,250` is refused."""
    if has_ambiguous_comma(text):
        raise InputError(comma_problem(text))
    return text.strip().replace(",", ".")


def holds_scores(cells: Iterable[object]) -> bool:
    """Whether a threshold applies. Zeros and ones alone mean fail and pass, at any threshold."""
    return any(number_of(cell, decimal_comma=True) not in (None, 0, 1) for cell in cells)


def reaches(score: float, threshold: float, *, lower_is_better: bool = False) -> bool:
    """Whether a score passes. Ragas writes 0.9999999999 for 1, so rounding errors do not count."""
    beyond = score < threshold if lower_is_better else score > threshold
    return beyond or math.isclose(score, threshold)


class AnswerParser:
    """`mapping` gives other spellings their value. Numbers from `threshold` up are a pass.

    With `lower_is_better`, numbers up to the threshold pass, and yes and 1 fail. With
    `keeps_scores`, a number is kept as the score: its verdict is the nearest grade, or unresolved
    where pass or fail has no threshold. `reading` states the rules that a user chose.

    An answer may be in markup. `4/5` is 4 on a scale that ends at 5, or if ratings are `out_of` 5.
    """

    def __init__(
        self,
        criterion: Criterion,
        mapping: Mapping[str, str] | None = None,
        threshold: float | None = None,
        *,
        lower_is_better: bool = False,
        keeps_scores: bool = False,
        out_of: float | None = None,
    ) -> None:
        self._scale, self._lower_is_better = criterion.answer_scale, lower_is_better
        self.keeps_scores, self.continuous = keeps_scores, self._scale.continuous
        self.is_pass_fail = self._scale.pass_fail
        self.threshold = threshold if self._scale.pass_fail else None
        self._values: dict[str, str | None] = {
            **dict.fromkeys(CANNOT_TELL),
            **self._scale.spellings,
            **(_REVERSED_FLAGS if lower_is_better else {}),
            **{spelling(value): value for value in criterion.values if not self.continuous},
        }
        self._mapping = {spelling(written): meant for written, meant in (mapping or {}).items()}
        self._out_of = out_of
        if self._scale.ordered:
            top = self._scale.range[1]
            self._out_of = top if self._scale.rounded(top) else None
        self._labels: dict[str, str | None] = {}
        self._verdicts: dict[str, str | None] = {}
        self.reading = ", ".join(self._rules())

    def is_missing(self, cell: object) -> bool:
        """Whether a rater's cell says "not labelled"."""
        text = self.answer_in(cell)
        key = spelling(self._mapping.get(spelling(text), text))
        return key in MISSING_MARKS and key not in self._values

    def label(self, cell: object, origin: Origin) -> str | None:
        """None is "cannot tell", or a cell for which `is_missing` is true."""
        return self._cached(self._labels, text_of(cell), origin, MISSING_MARKS)

    def verdict(self, cell: object, origin: Origin) -> str | None:
        """None is unresolved."""
        return self._cached(self._verdicts, text_of(cell), origin, _NO_VERDICT)

    def score(self, cell: object) -> float | None:
        """The number that lies behind a verdict."""
        if self.threshold is None and not self.keeps_scores:
            return None
        text = self.answer_in(cell)
        if self._mapping and spelling(text) in self._mapping:
            return None
        return number_of(text, decimal_comma=True)

    def answer_in(self, cell: object) -> str:
        """A cell without its markup, unless the scale or the mapping has it as it is."""
        text = text_of(cell)
        bare = bare_answer(text, self._out_of)
        if bare != text and (spelling(text) in self._mapping or spelling(text) in self._values):
            return text
        return bare

    def understands(self, text: str, *, judged: bool) -> bool:
        if self.threshold is not None and self.score(text) is not None:
            return True
        return self._parse(text, _NO_VERDICT if judged else MISSING_MARKS) != _UNREAD

    def refusal(
        self, cells: Sequence[Unread], *others: Remedy, whole_column: bool = False
    ) -> InputError:
        """The error for answers that it does not understand. `others` are further readings."""
        scale = self._scale
        texts = list({spelling(t): t for t in (self.answer_in(c.text) for c in cells)}.values())
        remedies = []
        if scale.pass_fail and self.threshold is None:
            remedies = as_scores(texts, lower_is_better=self._lower_is_better)
        choices = () if self.continuous else scale.values
        numbers = filter(None, (number_of(text, decimal_comma=True) for text in texts))
        if not remedies and sum(bool(scale.rounded(number)) for number in numbers) < 3:
            remedies = meanings(texts, choices, whole_column=whole_column)
        remedies = as_numbers(texts) or [*remedies, *others]
        return unread_error(cells, self._problem(cells[0].text), remedies)

    def _rules(self) -> Iterator[str]:
        """The rules that become part of a judge's version. A mapping that changes nothing is left
        out, so that it makes no new version."""
        if self.threshold is not None:
            yield f"pass if {'<=' if self._lower_is_better else '>='} {text_of(self.threshold)}"
        elif self.keeps_scores and self._scale.pass_fail:
            yield SCORES_ONLY
        if self.threshold is None and self._lower_is_better:
            yield "1 and yes fail"
        for written, meant in sorted(self._mapping.items()):
            value = meant if self._scale.code(meant) >= 0 else self._values.get(spelling(meant))
            is_score = self.threshold is not None and number_of(written) is not None
            is_code = value is None and number_of(written) in NO_ANSWER_CODES
            if value != self._values.get(written) or (is_score and not is_code):
                yield f"{written}={value or 'unresolved'}"

    def _cached(
        self, cache: dict[str, str | None], text: str, origin: Origin, unanswered: frozenset[str]
    ) -> str | None:
        if text not in cache:
            if len(cache) == _CACHED_ANSWERS:
                cache.clear()
            if (value := self._parse(text, unanswered)) == _UNREAD:
                raise self.refusal([Unread(text, origin)])
            cache[text] = value
        return cache[text]

    def _parse(self, text: str, unanswered: frozenset[str]) -> str | None:
        text = self.answer_in(text)
        scale, key = self._scale, spelling(text) if self._mapping else None
        if key in self._mapping:
            text = self._mapping[key]
        elif (score := self.score(text)) is not None:
            if self.threshold is not None:
                passes = reaches(score, self.threshold, lower_is_better=self._lower_is_better)
                return "pass" if passes else "fail"
            if scale.pass_fail:
                return None
            text = scale.rounded(score) or text
        if self.continuous and (number := self._number(text)):
            return number
        if not self.continuous and text in scale.values:
            return text
        meant = spelling(text)
        if meant in self._values:
            return self._values[meant]
        if meant in unanswered:
            return None
        if key in self._mapping:
            raise InputError(
                f"--map turns {quoted(key)} into {quoted(text)}, which is not "
                f"{scale.expected if self.continuous else f'one of {scale.expected}'}, "
                "or 'unresolved'."
            )
        return _UNREAD

    def _number(self, text: str) -> str | None:
        """`1,250` has a decimal comma unless the range reaches 1,000. 85% is 85 of 100, or 0.85."""
        low, high = self._scale.range
        if text.endswith("%") and high != 1:
            text = text.removesuffix("%") if high == 100 else ""
        number = number_of(text, decimal_comma=not self._has_thousands)
        return number_text(number) if number is not None and low <= number <= high else None

    @property
    def _has_thousands(self) -> bool:
        return max(map(abs, self._scale.range)) >= 1000

    def _problem(self, text: str) -> str:
        scale, number = self._scale, number_of(self.answer_in(text), decimal_comma=True)
        if self.continuous and has_ambiguous_comma(text) and self._has_thousands:
            return comma_problem(text)
        if self.continuous and text.isalpha() and binary_answer(text):
            return (
                f"{quoted(text)} is pass or fail, and the scale is numeric. To set a judge's "
                "scores against such labels, leave out --scale, --range and --pass-mark, and give "
                "the score that passes with --threshold."
            )
        if self.continuous:
            wider = "" if number is None else " Correct it, or state a wider range."
            return f"{quoted(text)} is not {scale.expected}.{wider}"
        if scale.pass_fail and number is not None:
            return f"{quoted(text)} is a score, not pass or fail."
        if number is not None and scale.rounded(number):
            return (
                f"{quoted(text)} lies between the grades {scale.expected}. For means of ratings or "
                "other decimals, pass --scale numeric, with --criterion in a set that has grades."
            )
        return f"{quoted(text)} is not one of {scale.expected}."

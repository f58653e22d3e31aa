"""Apply a user's mapping, thresholds and directions to the verdicts of a run."""

from collections.abc import Collection, Mapping

from judgeops.errors import InputError, listed, quoted
from judgeops.files.mapping.answer_columns import (
    check_directions,
    check_no_answer_codes,
    check_percentages,
    has_direction,
    numbers_in,
    require_named,
    thresholds_remedy,
    unmapped,
)
from judgeops.files.mapping.answers import AnswerParser, Answers, holds_scores, is_flag, spelling
from judgeops.files.mapping.markup import bare_answer, denominator
from judgeops.files.options import RunOptions
from judgeops.files.table.cells import is_among, number_of
from judgeops.model.definition import Criterion
from judgeops.model.records import NOWHERE, Origin
from judgeops.model.scales import number_text

_PASS_OR_FAIL = Criterion(question="Does it pass?")


class RunAnswers:
    """`written` has each criterion's verdicts, which decide whether its numbers are scores. The
    options may also call all of them by their `column`."""

    def __init__(
        self,
        options: RunOptions,
        written: Mapping[str, Answers],
        *,
        column: str = "",
        decimal_comma: bool = False,
    ) -> None:
        self._options, self._column, self._decimal_comma = options, column, decimal_comma
        self._map = {spelling(text): meant for text, meant in options.map.items()}
        names = [*written, *filter(None, [column])]
        require_named(options, names)
        for name in options.threshold if isinstance(options.threshold, dict) else ():
            if not is_among(name, names):
                raise InputError(
                    f"No verdicts are called {quoted(name)}, so they cannot be given a threshold. "
                    f"There are: {listed(names)}."
                )
        raw = {criterion: unmapped(answers, options) for criterion, answers in written.items()}
        self._scores = {name: numbers_in(it) for name, it in raw.items() if holds_scores(it)}
        self._parsers = {name: self._parser(name, written[name], raw[name]) for name in written}

    def read(self, criterion: str, cell: str) -> tuple[str, str]:
        """A verdict as yes, no, a score where 1 is best, or else as it is. And the rule that made
        it a yes or a no, as a judge's version records it."""
        if spelling(cell) in self._map:
            return self._map[spelling(cell)], ""
        parser = self._parsers.get(criterion)
        text = parser.answer_in(cell) if parser else bare_answer(cell)
        if spelling(text) in self._map:
            return self._map[spelling(text)], ""
        if parser is None:
            return text, ""
        number = number_of(text, decimal_comma=self._decimal_comma)
        if parser.threshold is None and number is not None and criterion in self._scores:
            return number_text(round(1 - number, 12)), ""
        if is_flag(text) or (number is not None and parser.threshold is not None):
            passes = parser.verdict(text, NOWHERE) == "pass"
            return "yes" if passes else "no", parser.reading
        return text, ""

    def _parser(self, criterion: str, written: Answers, raw: Answers) -> AnswerParser | None:
        """None if the criterion has neither a threshold nor a reversed direction."""
        options, names = self._options, (criterion, self._column or criterion)
        lower = any(is_among(name, options.lower_is_better) for name in names)
        if options.verdict and not any(has_direction(name, options) for name in names):
            check_directions(dict.fromkeys(names, written), options)
        threshold = next((it for it in map(options.threshold_for, names) if it is not None), None)
        numbers, out_of = numbers_in(raw), denominator(written)
        if threshold is not None and numbers:
            check_percentages(names[1], raw, threshold, options)
            self._check_threshold(criterion, threshold, numbers, out_of)
            is_own = isinstance(options.threshold, dict) and threshold > 1
            if criterion in self._scores or is_own or out_of:
                check_no_answer_codes([written], options)
                return AnswerParser(
                    _PASS_OR_FAIL, None, threshold, lower_is_better=lower, out_of=out_of
                )
        if lower and not all(0 <= number <= 1 for number in numbers):
            raise next(iter(numbers.values())).error(
                f"the numbers of {quoted(names[1])} go beyond 0 to 1, so a direction needs a "
                "threshold. Ratings on a set's scale take that scale's direction.",
                thresholds_remedy({criterion: numbers}, options),
            )
        return AnswerParser(_PASS_OR_FAIL, lower_is_better=True) if lower else None

    def _check_threshold(
        self, criterion: str, threshold: float, numbers: Mapping[float, Origin], out_of: int | None
    ) -> None:
        """One threshold for all must not meet a criterion on another range, which would all pass
        or all fail. Nothing but 1 may be passes, or the worst of ratings."""
        if isinstance(self._options.threshold, dict):
            return
        top = out_of or max(numbers)
        if criterion in self._scores or out_of:
            is_beyond = threshold > max(top, 1) and (top <= 1 or len(self._scores) > 1)
            is_off = is_beyond or threshold < 1 < top
        else:
            is_off = threshold > 1 and (0 not in numbers or not self._scores)
        if is_off:
            ranges: Mapping[str, Collection[float]]
            ranges = self._scores or {criterion: [1, 2 * threshold - 2]}
            raise next(iter(numbers.values())).error(
                f"{quoted(criterion)} runs from {min(numbers):g} to {top:g}, so the threshold "
                f"{threshold:g} may not be meant for it. Give each criterion of scores its own.",
                thresholds_remedy(ranges, self._options),
            )

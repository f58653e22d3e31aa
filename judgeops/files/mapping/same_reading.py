"""Keep a judge's version when a table's map only gains words that the judge does not use.

One map serves all of a table's columns, and is part of each judge's version. A rater's new word
must not part a judge from its earlier verdicts and its certificate.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

from judgeops.files.mapping.answers import spelling
from judgeops.files.mapping.columns import ColumnMapping
from judgeops.files.table.cells import number_of
from judgeops.model.identity import fold
from judgeops.model.records import Verdict
from judgeops.model.versions import JudgeVersion


def under_same_reading(
    verdicts: Iterable[Verdict],
    mapping: ColumnMapping,
    versions: Sequence[JudgeVersion],
    current_name: Callable[[str], str],
) -> Iterator[Verdict]:
    """The table's verdicts. `versions` are the set's, oldest first."""
    latest = {(fold(it.judge), fold(it.criterion)): it.reading for it in versions}
    words = {spelling(text) for text in mapping.options.map if number_of(text) is None}

    @cache
    def reading_for(judge: str, criterion: str, reading: str) -> str:
        before = latest.get((fold(current_name(judge)), fold(criterion)), reading)
        old, new = (set(filter(None, rules.split(", "))) for rules in (before, reading))
        gained = {rule.rpartition("=")[0] for rule in new - old}
        if not (old < new and gained <= words and judge in mapping.judges):
            return reading
        written = {spelling(row.text(mapping.judges[judge])) for row in mapping.table}
        # A word inside a cell counts too, since an answer may come in markup.
        return reading if any(word in text for word in gained for text in written) else before

    for verdict in verdicts:
        verdict.reading = reading_for(verdict.judge, verdict.criterion, verdict.reading)
        yield verdict

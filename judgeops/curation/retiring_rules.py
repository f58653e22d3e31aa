"""Which items a lead asks to retire, and the fields by which nobody may."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.subjects import Subject, chosen_fields
from judgeops.calibration.wording import counted, joined, value_name
from judgeops.curation.retire_request import RetireRequest
from judgeops.errors import InputError, listed, quoted
from judgeops.holdout.removals import current_versions
from judgeops.holdout.visibility import is_declared
from judgeops.model.dates import time_of
from judgeops.model.identity import fold, now
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.stats.grouping import Mask
from judgeops.stats.removal import phi
from judgeops.store.tables.imports import ImportRow

_Answer = tuple[str, Mask, Mask]
"""Words for an answer, the items for which it is known, and those that have it."""
_DECLARE = " If the field does name a kind of traffic, first declare it as a stratum."

_SAME_AS, _FEWEST_COMPARED = 0.8, 20
"""A choice of items that correlates this much with an answer, over so many, is that answer."""
_EXCEPTIONS_EXPECTED = 15
"""A group with no exception to one answer, where the other items would have this many, is too."""


class Selection:
    """The `items` still in the pool that meet all of a request's conditions. `rule` completes
    "the items ...", and `notes` say which items could not be dated."""

    def __init__(self, pool: Pool, imports: Sequence[ImportRow], request: RetireRequest) -> None:
        self._pool, self.notes = pool, list[str]()
        self.items, phrases = pool.within("all"), []
        by_field: dict[str, list[str]] = {}
        for condition in request.where:
            field, _, value = condition.partition("=")
            by_field.setdefault(chosen_fields(pool, [field.strip()])[0], []).append(value.strip())
        for field, values in by_field.items():
            self.items &= self._having(field, values)
            phrases.append(f"where {field} = {' or '.join(map(value_name, values))}")
        self.fields = list(by_field)
        if cutoff := _cutoff(request):
            day = f"{cutoff:%Y-%m-%d %H:%M %Z}".replace(" 00:00 UTC", "")
            if request.date_field:
                self.items &= self._dated_before(request.date_field, cutoff)
                phrases.append(f"whose {request.date_field} is before {day}")
            else:
                self.items &= self._imported_before(imports, cutoff)
                phrases.append(f"that were imported before {day}")
        self.rule = " and ".join(phrases)
        if pool.definition.has_checklists:  # an item leaves with all its checks
            rows = pool.first_rows(np.arange(pool.size))
            self.items = np.isin(rows, rows[self.items]) & ~pool.retired

    def _having(self, field: str, values: Sequence[str]) -> Mask:
        strata = self._pool.field(field)
        if unknown := [value for value in values if fold(value) not in map(fold, strata.names)]:
            raise InputError(
                f"No item has {field} = {quoted(unknown[0])}. They have: {listed(strata.names)}."
            )
        return strata.equals(*values)

    def _dated_before(self, field: str, cutoff: datetime) -> Mask:
        pool = self._pool
        if not pool.has_field(field):
            raise InputError(
                f"No item has a field {quoted(field)}. They have: {listed(pool.field_names)}."
            )
        dates = pool.columns.field(field)
        in_question = np.bincount(dates.codes[self.items], minlength=len(dates.names))
        is_old = np.zeros(len(dates.names), dtype=np.bool_)
        for code in np.flatnonzero(in_question).tolist():
            if not (text := dates.names[code]):
                items = pool.count_items(np.flatnonzero(self.items & (dates.codes == code)))
                self.notes.append(f"{counted(items, 'item')} without a {field} will stay.")
            elif time := time_of(text):
                is_old[code] = time < cutoff
            else:
                raise InputError(
                    f"The field {quoted(field)} holds {quoted(text)}, which is not a date such as "
                    "2026-03-31, a time such as 2026-03-31T14:00:00Z, or a Unix time."
                )
        return is_old[dates.codes]

    def _imported_before(self, imports: Sequence[ImportRow], cutoff: datetime) -> Mask:
        """Unrecorded items came before every recorded import, and before now."""
        size = self._pool.size
        first_new = next((row.first_item for row in imports if row.time >= cutoff), size)
        unrecorded = self._pool.count_items(np.arange(size - sum(row.items for row in imports)))
        if unrecorded and cutoff < min((row.time for row in imports), default=now()):
            raise InputError(
                f"{counted(unrecorded, 'item')} came before judgeops 0.5.0, which began to record "
                "the time of each import. Name a date field, or a time after the first recorded "
                "import."
            )
        return np.arange(size) < first_new

    def refuse_answers(self, fields: Sequence[str]) -> None:
        """Retiring by an answer leaves a pool that is no sample of any traffic, which fresh labels
        would not mend. `fields` are those that chose the items."""
        pool, leaving = self._pool, self.items
        declared = all(is_declared(pool, field) for field in self.fields)
        for what, known, holds in _answers(pool):
            among = known & pool.within("all")
            chosen, has = leaving[among], holds[among]
            if among.sum() < _FEWEST_COMPARED or chosen.all() or not chosen.any():
                continue
            is_pure = has[chosen].all() and (
                chosen.sum() * (1 - has[~chosen].mean()) >= _EXCEPTIONS_EXPECTED
            )
            if phi(chosen, has) >= _SAME_AS or (is_pure and not declared):
                advice = "" if phi(chosen, has) >= _SAME_AS else _DECLARE
                raise InputError(
                    f"Retiring by {joined(map(quoted, fields))} would pick out the items {what}. "
                    f"What remained would not represent any traffic, so it is refused.{advice}"
                )


def _cutoff(request: RetireRequest) -> datetime | None:
    """An age counts from midnight, so that it means the same when the lead agrees to it."""
    if request.older_than is not None:
        midnight = now().replace(hour=0, minute=0, second=0, microsecond=0)
        return midnight - timedelta(days=request.older_than)
    return time_of(request.before) if request.before else None


def _answers(pool: Pool) -> Iterator[_Answer]:
    def of_codes(who: str, criterion: str, codes: NDArray[np.int8]) -> Iterator[_Answer]:
        scale, known = pool.definition.criteria[criterion].answer_scale, codes >= 0
        for code, value in enumerate(scale.values):
            yield f"that {who} {quoted(value)} on {criterion}", known, codes == code
        for code in range(2, len(scale.values) - 1) if scale.ordered else ():
            yield f"that {who} low on {criterion}", known, codes < code
            yield f"that {who} high on {criterion}", known, codes >= code

    for criterion, labels in pool.labels.items():
        yield from of_codes("people rate", criterion, labels.reference)
    for version in current_versions(pool):
        subject, judge = Subject(pool, version, "all"), quoted(version.judge)
        yield from of_codes(f"{judge} rates", version.criterion, subject.verdicts)
        compared = (subject.labels >= 0) & (subject.verdicts >= 0)
        yield f"on which {judge} is wrong", compared, subject.wrong
        yield f"that {judge} left unresolved", subject.verdicts != MISSING, subject.verdicts < 0

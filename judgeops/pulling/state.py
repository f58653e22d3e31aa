"""What a set remembers of its last pull from a source, and where the next one starts.

No tool can list what has changed, so a pull lists every trace that started within the source's
`lookback_days` before the last pull, and reads their scores again. A sweep does that for all
traces. It finds whatever came later still, so that nothing is lost, only delayed.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Self

from sqlmodel import Session

from judgeops.files.mapping.answers import spelling
from judgeops.files.table.cells import is_among
from judgeops.model.identity import fold
from judgeops.model.spec import Spec
from judgeops.pulling.options import PullOptions
from judgeops.store.imports import import_state
from judgeops.store.sets import StoredSet, deleted_judges

SWEEP_EVERY = timedelta(days=7)
ALWAYS_SWEPT = 10_000
"""A source with up to this many traces is swept by every pull."""


class PullState(Spec):
    """It is stored with the pull's import, so the two are kept or undone together.

    - `time`, `swept`: when the pull began, and when the last sweep did.
    - `listed`: the traces that the last sweep listed.
    - `stamp`: a hash of all that decides which traces are taken, and how scores are read.
    - `programs`: the judges whose scores are marked as code's or the API's.
    - `scored`: the scores to which a threshold has applied, even if today's are all 0 or 1.
    - `unversioned`: by judge, the keys of the map that are no part of its version.
    - `deleted`: the scores whose judges have been deleted from the set.
    """

    options: PullOptions
    time: datetime
    swept: datetime
    listed: int
    stamp: str
    programs: tuple[str, ...]
    scored: tuple[str, ...]
    unversioned: dict[str, tuple[str, ...]]
    deleted: tuple[str, ...]

    @classmethod
    def stored(cls, session: Session, stored: StoredSet, source: str) -> Self | None:
        """Its options no longer take the scores of a judge that has been deleted since."""
        if (saved := import_state(session, stored.id, state_key(source))) is None:
            return None
        state = cls.model_validate(saved)
        kept = tuple(judge for judge in state.options.judge if _has_judge(stored, judge))
        deleted = (*state.deleted, *(judge for judge in state.options.judge if judge not in kept))
        options = state.options.model_copy(update={"judge": kept})
        return state.model_copy(update={"options": options, "deleted": deleted})

    def start_of_next(self, stamp: str, lookback: timedelta, now: datetime) -> datetime | None:
        """The earliest start of a trace that the next pull reads. None for a sweep."""
        if stamp != self.stamp or self.listed <= ALWAYS_SWEPT or now >= self.swept + SWEEP_EVERY:
            return None
        return min(self.time, now) - lookback


def unversioned_keys(
    last: PullState | None, options: PullOptions, judge: str, values: Collection[str]
) -> tuple[str, ...]:
    """One map serves every score. A key is part of a judge's version only if it was among the
    judge's `values` at its first pull, or when the key's meaning last changed."""
    if last and not is_among(judge, last.options.judge):
        last = None
    before = {spelling(key): it for key, it in last.options.map.items()} if last else {}

    def is_unversioned(key: str, meant: str) -> bool:
        if last and before.get(key, meant) == meant:
            return key not in before or key in last.unversioned.get(fold(judge), ())
        return key not in values

    keys = {spelling(key): meant for key, meant in options.map.items()}
    return tuple(key for key, meant in keys.items() if is_unversioned(key, meant))


def deleted_scores(session: Session, stored: StoredSet, state: PullState | None) -> list[str]:
    """The scores that a pull takes only if it is told to, since their judges were deleted."""
    first_names = (row.judge for row in deleted_judges(session, stored.id))
    names = {*first_names, *(state.deleted if state else ())}
    return sorted(name for name in names if not _has_judge(stored, name))


def _has_judge(stored: StoredSet, score: str) -> bool:
    return is_among(stored.definition.current_name(score), stored.definition.judges)


def state_key(source: str) -> str:
    return f"pull:{source}"

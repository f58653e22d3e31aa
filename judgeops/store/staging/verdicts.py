"""Stage new verdicts. An old file adds none, so it undoes no correction."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import func, select, update
from sqlmodel import Session

from judgeops.errors import InputError, quoted
from judgeops.model.chunks import batches, verdict_size
from judgeops.model.record_rules import RecordChecker
from judgeops.model.records import Verdict
from judgeops.model.verdicts import ORDER_CODES
from judgeops.model.versions import JudgeVersion, by_age
from judgeops.store.items import CHUNK
from judgeops.store.staging.area import Area
from judgeops.store.staging.reversals import Reversals, Stored, left_out
from judgeops.store.tables.sets import VersionRow
from judgeops.store.verdicts import (
    VERDICTS,
    VERSIONS,
    StoredVersion,
    microseconds,
    verdict_extra,
    verdict_history,
)

Entry = tuple[int, tuple[int, int, int, float | None], Verdict]
"""A verdict's position, its value, order, repeat and score as they are stored, and itself."""

_TELLING = 20
"""So many equal verdicts, and none that differs, are no coincidence."""


@dataclass(slots=True)
class _Growing:
    """`copies` counts a new version's verdicts that equal each earlier version's. An earlier
    version leaves it at the first that differs."""

    key: int
    count: int
    copies: Counter[str] = field(default_factory=Counter)


class StagedVerdicts:
    def __init__(
        self,
        area: Area,
        checker: RecordChecker,
        stored: dict[str, StoredVersion],
        verdicts: Iterable[Verdict],
    ) -> None:
        self._area, self._checker, self._stored = area, checker, stored
        self._growing: dict[str, _Growing] = {}
        self._undated: set[str] = set()
        self._resumed: list[int] = []
        self._reversals: dict[str, Reversals[Entry]] = defaultdict(Reversals)
        for chunk in batches(verdicts, verdict_size, 10 * CHUNK):
            by_version: dict[str, list[Entry]] = defaultdict(list)
            for position, verdict in area.located(chunk):
                version_id, code = checker.verdict(verdict, position)
                facts = (code, ORDER_CODES[verdict.order], verdict.repeat, verdict.score)
                by_version[version_id].append((position, facts, verdict))
                if verdict.time is None:
                    self._undated.add(version_id)
            new = [(key, self._new(key, entries)) for key, entries in by_version.items()]
            area.insert(VERDICTS, [row for each in new for row in self._rows(*each)])
        checker.finish()
        self._settle_reversals()
        self._drop_copies()
        self._settle_readings()

    def publish(self, session: Session) -> None:
        for version_id, growing in self._growing.items():
            exported = (
                None if version_id in self._stored else self._checker.versions[version_id].used
            )
            session.connection().execute(
                update(VERSIONS)
                .where(VERSIONS.c.id == growing.key)
                .values(verdict_count=growing.count, used=exported or self._area.time)
            )
        if self._resumed:
            resumed = update(VERSIONS).where(VERSIONS.c.id.in_(self._resumed))
            session.connection().execute(resumed.values(used=self._area.time))

    def _new(self, version_id: str, entries: list[Entry]) -> list[Entry]:
        """Those that were never stored. Reversals wait until the whole file has been seen."""
        if not (history := self._history(version_id, entries)):
            return entries
        new, reversals = [], self._reversals[version_id]
        for entry in entries:
            answers = _answers(history, entry)
            if entry[2].time is None and reversals.holds(entry, answers):
                continue
            if any(each.same for each in answers):
                self._area.known["verdicts"] += 1
            else:
                new.append(entry)
        return new

    def _settle_reversals(self) -> None:
        for version_id, reversals in self._reversals.items():
            stored, held = self._stored[version_id], reversals.held
            if held and reversals.are_old(partial(self._imported_at, stored)):
                self._area.known["verdicts"] += len(held)
                self._area.notes.append(left_out(len(held), "verdicts", stored.version.judge))
                continue
            for chunk in batches(held, lambda entry: verdict_size(entry[2]), 10 * CHUNK):
                self._area.insert(VERDICTS, self._rows(version_id, list(chunk)))

    def _imported_at(self, stored: StoredVersion, time: int) -> int:
        query = select(func.count()).where(
            VERDICTS.c.version == stored.key, VERDICTS.c.time == time
        )
        with self._area.database.read() as session:
            return session.connection().execute(query).scalar_one()

    def _rows(self, version_id: str, entries: list[Entry]) -> list[tuple[object, ...]]:
        if not entries:
            return []
        growing = self._growing.get(version_id) or self._grow(version_id, entries[0][2])
        for earlier in list(growing.copies):
            history = self._history(earlier, entries)
            graded = (_answers(history, entry) for entry in entries if entry[0] in history)
            same = [any(each.same for each in answers) for answers in graded]
            growing.copies[earlier] += len(same)
            if not all(same):
                del growing.copies[earlier]
        first, now = growing.count, microseconds(self._area.time)
        growing.count += len(entries)
        self._area.added["verdicts"] += len(entries)
        return [
            (
                growing.key,
                at,
                position,
                *facts,
                microseconds(v.time) if v.time else now,
                verdict_extra(v),
            )
            for at, (position, facts, v) in enumerate(entries, start=first)
        ]

    def _history(self, version_id: str, entries: list[Entry]) -> dict[int, list[Any]]:
        if version_id not in self._stored:
            return {}
        with self._area.database.read() as session:
            positions = sorted({entry[0] for entry in entries})
            return verdict_history(session, self._stored[version_id], positions)

    def _grow(self, version_id: str, first: Verdict) -> _Growing:
        if stored := self._stored.get(version_id):
            growing = _Growing(stored.key, stored.count)
        else:
            version = self._checker.versions[version_id]
            described = version.model_dump(mode="json", exclude={"used"})
            row = VersionRow(set_id=self._area.set.id, version_id=version_id, version=described)
            with self._area.transaction() as session:
                session.add(row)
            earlier = [
                key for key, each in self._stored.items() if _looks(each.version) == _looks(version)
            ]
            growing = _Growing(row.id, 0, Counter(dict.fromkeys([] if first.time else earlier, 0)))
        self._growing[version_id] = growing
        return growing

    def _drop_copies(self) -> None:
        """Rows take their version from set.toml. After it is edited, an old file of verdicts
        would vouch for a prompt or a rubric that never gave them."""
        for version_id, growing in list(self._growing.items()):
            earlier, copied = next(iter(growing.copies.most_common(1)), ("", 0))
            reread = copied and self._is_reread(earlier, version_id)
            if reread and self._current(version_id) != self._stored[earlier].version:
                continue  # left with the earlier version, they would not take effect
            said = (
                f"verdicts of {quoted(self._checker.versions[version_id].judge)} equal those that "
                "it gave before its settings or the rubric changed"
            )
            fix = "If it really gave them again, add a column `version` with a new tag."
            if copied == growing.count:
                del self._growing[version_id]
                self._area.added["verdicts"] -= copied
                self._area.known["verdicts"] += copied
                if not reread:
                    self._area.notes.append(f"The {said}, and stay with that version. {fix}")
            elif copied >= _TELLING and not reread:
                raise InputError(f"{copied:,} {said}. Remove them if they are those. {fix}")

    def _settle_readings(self) -> None:
        """Say when another threshold, direction or mapping changes a judge's current version.
        Going back to an earlier reading makes that version the current one again."""
        for version_id in sorted(self._undated | self._growing.keys()):
            version, stored = self._checker.versions[version_id], self._stored.get(version_id)
            if not (stored or version_id in self._growing):
                continue
            current = self._current(version_id)
            said = f"Read {quoted(version.judge)} {_described(version)}"
            if current is None and version.reading:
                self._area.notes.append(f"{said}.")
            elif current and current.reading != version.reading and version_id in self._undated:
                which = (
                    "an earlier version of the judge, now current again"
                    if stored
                    else "a new version of the judge"
                )
                self._area.notes.append(
                    f"{said}. It was last read {_described(current)}, so this is {which}."
                )
                if stored:
                    self._resumed.append(stored.key)
                    self._area.added["versions"] += 1

    def _current(self, version_id: str) -> JudgeVersion | None:
        """The latest stored version that a row of verdicts could not tell from this one."""
        looks = _looks(self._checker.versions[version_id])
        alike = [row.version for row in self._stored.values() if _looks(row.version) == looks]
        return by_age(alike, self._checker.definition)[-1] if alike else None

    def _is_reread(self, earlier_id: str, version_id: str) -> bool:
        """Whether a new version differs from an earlier one only in how its scores were read."""
        earlier, version = self._checker.versions[earlier_id], self._checker.versions[version_id]
        return earlier.reading != version.reading and earlier.matches(self._checker.definition)


def _described(version: JudgeVersion) -> str:
    return (
        f"as {quoted(version.reading, 200)}"
        if version.reading
        else "with no recorded threshold or mapping"
    )


def _looks(version: JudgeVersion) -> tuple[str | None, ...]:
    """All that a row of verdicts says of its version."""
    return version.judge, version.criterion, version.tag, version.served_model


def _answers(history: dict[int, list[Any]], entry: Entry) -> list[Stored]:
    """The stored verdicts of the same call."""
    position, (value, order, repeat, score), verdict = entry
    return [
        Stored(
            row.sequence,
            row.time,
            (row.value, row.score) == (value, score)
            and (row.extra or {}).get("rationale", "") == verdict.rationale
            and (verdict.time is None or microseconds(verdict.time) == row.time),
        )
        for row in history.get(position, ())
        if (row.order, row.repeat) == (order, repeat)
    ]

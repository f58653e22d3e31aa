"""Stage new verdicts. One that was ever stored is skipped, so an old file undoes no correction."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import update
from sqlmodel import Session

from judgeops.errors import InputError, quoted
from judgeops.model.checks import RecordChecker
from judgeops.model.records import Verdict
from judgeops.model.verdicts import ORDER_CODES
from judgeops.model.versions import JudgeVersion
from judgeops.store.items import CHUNK, chunks
from judgeops.store.staging.area import Area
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
        for chunk in chunks(verdicts, 10 * CHUNK):
            by_version: dict[str, list[Entry]] = defaultdict(list)
            for position, verdict in area.located(chunk):
                version_id, code = checker.verdict(verdict, position)
                facts = (code, ORDER_CODES[verdict.order], verdict.repeat, verdict.score)
                by_version[version_id].append((position, facts, verdict))
            area.insert(VERDICTS, [row for each in by_version.items() for row in self._rows(*each)])
        checker.finish()
        self._drop_copies()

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

    def _rows(self, version_id: str, entries: list[Entry]) -> list[tuple[object, ...]]:
        if history := self._history(version_id, entries):
            new = [entry for entry in entries if not _is_in(history, entry)]
            self._area.known["verdicts"] += len(entries) - len(new)
            entries = new
        if not entries:
            return []
        growing = self._growing.get(version_id) or self._grow(version_id, entries[0][2])
        for earlier in list(growing.copies):
            history = self._history(earlier, entries)
            same = [_is_in(history, entry) for entry in entries if entry[0] in history]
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
            copied = max(growing.copies.values(), default=0)
            said = (
                f"verdicts of {quoted(self._checker.versions[version_id].judge)} equal those that "
                "it gave before its settings or the rubric changed"
            )
            fix = "If it really gave them again, add a column `version` with a new tag."
            if copied == growing.count:
                del self._growing[version_id]
                self._area.added["verdicts"] -= copied
                self._area.known["verdicts"] += copied
                self._area.notes.append(f"The {said}, and stay with that version. {fix}")
            elif copied >= _TELLING:
                raise InputError(f"{copied:,} {said}. Remove them if they are those. {fix}")


def _looks(version: JudgeVersion) -> tuple[str | None, ...]:
    """All that a row of verdicts says of its version."""
    return version.judge, version.criterion, version.tag, version.served_model


def _is_in(history: dict[int, list[Any]], entry: Entry) -> bool:
    position, facts, verdict = entry
    return any(
        (row.value, row.order, row.repeat, row.score) == facts
        and (row.extra or {}).get("rationale", "") == verdict.rationale
        and (verdict.time is None or microseconds(verdict.time) == row.time)
        for row in history.get(position, ())
    )

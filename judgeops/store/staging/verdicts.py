"""Stage new verdicts. Importing an old file again adds none, so it cannot undo a correction."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any

from sqlalchemy import update
from sqlmodel import Session

from judgeops.errors import InputError, quoted
from judgeops.model.pool_building import RecordChecker
from judgeops.model.records import Verdict, batches, verdict_size
from judgeops.model.verdicts import ORDER_CODES
from judgeops.model.versions import JudgeVersion, by_age
from judgeops.store.imports import VersionChange
from judgeops.store.items import CHUNK, encoded
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.reverts import Reverts, StoredAnswer
from judgeops.store.tables.sets import VersionRow
from judgeops.store.verdicts import VERDICTS, VERSIONS, StoredVersion, microseconds, verdict_history

_Entry = tuple[int, tuple[int, int, int, float | None], Verdict]
"""The item's position, the stored (value, order, repeat, score), and the verdict."""

_MIN_COPIES = 20
"""This many verdicts that equal an earlier version's, with none that differs, are copies."""


@dataclass(slots=True)
class _StagedVersion:
    """A version that gains verdicts. If it is new, `copies` counts those that equal each earlier
    version's, and drops an earlier version at the first difference."""

    key: int
    count: int
    copies: Counter[str] = field(default_factory=Counter)


class StagedVerdicts:
    def __init__(
        self,
        area: StagingArea,
        checker: RecordChecker,
        stored: dict[str, StoredVersion],
        verdicts: Iterable[Verdict],
        *,
        regraded: bool,
        traffic: bool,
    ) -> None:
        self._regraded = regraded
        self._area, self._checker, self._stored = area, checker, stored
        self._staged: dict[str, _StagedVersion] = {}
        self._undated: set[str] = set()
        self._resumed: list[int] = []
        self._reverts: dict[str, Reverts[_Entry]] = defaultdict(Reverts)
        self._newest: dict[tuple[str, str], tuple[datetime, str]] = {}
        for chunk in batches(verdicts, verdict_size, 10 * CHUNK):
            by_version: dict[str, list[_Entry]] = defaultdict(list)
            for position, verdict in area.with_positions(chunk):
                version_id, code = checker.verdict(verdict, position)
                facts = (code, ORDER_CODES[verdict.order], verdict.repeat, verdict.score)
                by_version[version_id].append((position, facts, verdict))
                if verdict.time is None:
                    self._undated.add(version_id)
                elif traffic:
                    key, dated = (verdict.judge, verdict.criterion), (verdict.time, version_id)
                    self._newest[key] = max(self._newest.get(key, dated), dated)
            new = [(key, self._new(key, entries)) for key, entries in by_version.items()]
            area.insert(VERDICTS, [row for key, entries in new for row in self._rows(key, entries)])
        checker.finish()
        self._resolve_reverts()
        self._drop_copies()
        self._note_readings()
        self._leading = self._versions_to_lead()

    def publish(self, session: Session) -> None:
        for version_id, staged in self._staged.items():
            used = self._area.time
            if version_id not in self._stored:  # an exported version keeps its time of last use
                used = self._checker.versions[version_id].used or used
            statement = update(VERSIONS).filter_by(id=staged.key)
            session.connection().execute(statement.values(verdict_count=staged.count, used=used))
        if self._resumed:
            resumed = update(VERSIONS).where(VERSIONS.c.id.in_(self._resumed))
            session.connection().execute(resumed.values(used=self._area.time))
        if self._leading:
            leading = update(VERSIONS).where(VERSIONS.c.id.in_(self._leading))
            last = self._area.time + timedelta(microseconds=1)
            session.connection().execute(leading.values(used=last))

    def _versions_to_lead(self) -> list[int]:
        """In traffic, a late verdict from an earlier model must not make that model current. A
        version with no new verdict is resumed only if another would take its place, or has another
        reading of the same scores."""
        keys, versions = [], self._checker.versions
        asked = attrgetter("judge", "criterion")
        for _, version_id in self._newest.values():
            version, current = versions[version_id], self._latest_alike(version_id)
            if version_id in self._staged:
                keys.append(self._staged[version_id].key)
            elif (current and current.reading != version.reading) or any(
                asked(versions[other]) == asked(version) for other in self._staged
            ):
                keys.append(self._stored[version_id].key)
                self._resumed.append(keys[-1])
                self._area.added["versions"] += 1
        return keys

    def changes(self) -> dict[str, VersionChange]:
        """By id, the versions that gain verdicts or become current again."""
        changes = {
            version_id: VersionChange(start=row.count, stop=row.count, used=row.version.used)
            for version_id, row in self._stored.items()
            if version_id in self._staged or row.key in self._resumed
        }
        for version_id, staged in self._staged.items():
            new = VersionChange(start=0, stop=0, used=None)
            changes.setdefault(version_id, new).stop = staged.count
        return changes

    def _new(self, version_id: str, entries: list[_Entry]) -> list[_Entry]:
        """The entries that were never stored. Reverts are deferred to the end of the file."""
        if not (history := self._history(version_id, entries)):
            return entries
        new, reverts = [], self._reverts[version_id]
        for entry in entries:
            answers = _answers(history, entry)
            says_nothing = entry[2].blank and bool(answers)
            if not says_nothing and entry[2].time is None and reverts.defer(entry, answers):
                continue
            if says_nothing or any(answer.equals_row for answer in answers):
                self._area.known["verdicts"] += 1
            else:
                new.append(entry)
        return new

    def _resolve_reverts(self) -> None:
        for version_id, reverts in self._reverts.items():
            stored = self._stored[version_id]
            judge = stored.version.judge
            entries = reverts.resolve(self._area, VERDICTS, judge, version=stored.key)
            for chunk in batches(entries, lambda entry: verdict_size(entry[2]), 10 * CHUNK):
                self._area.insert(VERDICTS, self._rows(version_id, chunk))

    def _rows(self, version_id: str, entries: list[_Entry]) -> list[tuple[object, ...]]:
        if not entries:
            return []
        staged = self._staged.get(version_id) or self._stage_version(version_id, entries[0][2])
        for earlier in list(staged.copies):
            history = self._history(earlier, entries)
            graded = (_answers(history, entry) for entry in entries if entry[0] in history)
            same = [any(answer.equals_row for answer in answers) for answers in graded]
            staged.copies[earlier] += len(same)
            if not all(same):
                del staged.copies[earlier]
        first, now = staged.count, microseconds(self._area.time)
        staged.count += len(entries)
        self._area.added["verdicts"] += len(entries)
        return [
            (
                staged.key,
                sequence,
                position,
                *facts,
                microseconds(verdict.time) if verdict.time else now,
                _extra(verdict),
            )
            for sequence, (position, facts, verdict) in enumerate(entries, start=first)
        ]

    def _history(self, version_id: str, entries: list[_Entry]) -> dict[int, list[Any]]:
        if version_id not in self._stored:
            return {}
        with self._area.database.read() as session:
            positions = sorted({entry[0] for entry in entries})
            return verdict_history(session, self._stored[version_id], positions)

    def _stage_version(self, version_id: str, first: Verdict) -> _StagedVersion:
        if stored := self._stored.get(version_id):
            staged = _StagedVersion(stored.key, stored.count)
        else:
            version = self._checker.versions[version_id]
            described = version.model_dump(mode="json", exclude={"used"})
            row = VersionRow(set_id=self._area.set.id, version_id=version_id, version=described)
            with self._area.transaction() as session:
                session.add(row)
            staged = _StagedVersion(row.id, 0)
            if first.time is None and not self._regraded:
                staged.copies.update({earlier.id: 0 for earlier in self._alike(version)})
        self._staged[version_id] = staged
        return staged

    def _drop_copies(self) -> None:
        """Rows take their version from set.toml. After that is edited, an old file's verdicts
        must not be credited to the new prompt or rubric."""
        for version_id, staged in list(self._staged.items()):
            earlier, copied = next(iter(staged.copies.most_common(1)), ("", 0))
            reread = copied and self._is_reread(earlier, version_id)
            if reread and self._latest_alike(version_id) != self._stored[earlier].version:
                continue  # the new reading takes effect only if they are stored again
            message = (
                f"verdicts of {quoted(self._checker.versions[version_id].judge)} equal those that "
                "it gave before its settings or the rubric changed"
            )
            fix = "If it really gave them again, import them with --regraded."
            if copied == staged.count:
                del self._staged[version_id]
                self._area.added["verdicts"] -= copied
                self._area.known["verdicts"] += copied
                if not reread:
                    self._area.notes.append(f"The {message}, and stay with that version. {fix}")
            elif copied >= _MIN_COPIES and not reread:
                raise InputError(
                    f"{copied:,} {message}. If they are the old verdicts, remove them. {fix}"
                )

    def _note_readings(self) -> None:
        """Note when another threshold, direction or mapping changes a judge's current version.
        Going back to an earlier reading makes that version the current one again."""
        for version_id in sorted(self._undated | self._staged.keys()):
            version, stored = self._checker.versions[version_id], self._stored.get(version_id)
            if not (stored or version_id in self._staged):
                continue
            current = self._latest_alike(version_id)
            message = f"Read {quoted(version.judge)} {_describe_reading(version)}"
            if current is None and version.reading:
                self._area.notes.append(f"{message}.")
            elif current and current.reading != version.reading and version_id in self._undated:
                which = "a new version of the judge"
                if stored:
                    which = "an earlier version of the judge, now current again"
                    self._resumed.append(stored.key)
                    self._area.added["versions"] += 1
                self._area.notes.append(
                    f"{message}. It was last read {_describe_reading(current)}, so this is {which}."
                )

    def _latest_alike(self, version_id: str) -> JudgeVersion | None:
        alike = self._alike(self._checker.versions[version_id])
        return by_age(alike, self._checker.definition)[-1] if alike else None

    def _alike(self, version: JudgeVersion) -> list[JudgeVersion]:
        """The stored versions that the columns of a verdict file cannot tell from this one."""
        columns = attrgetter("judge", "criterion", "tag", "served_model")
        stored = (row.version for row in self._stored.values())
        return [other for other in stored if columns(other) == columns(version)]

    def _is_reread(self, earlier_id: str, version_id: str) -> bool:
        """Whether a new version differs from an earlier one only in how its scores were read."""
        earlier, version = self._checker.versions[earlier_id], self._checker.versions[version_id]
        return earlier.reading != version.reading and earlier.matches(self._checker.definition)


def _extra(verdict: Verdict) -> str | None:
    if not verdict.rationale and not verdict.details:
        return None
    return encoded({"rationale": verdict.rationale, "details": verdict.details}, verdict.origin)


def _describe_reading(version: JudgeVersion) -> str:
    if version.reading:
        return f"as {quoted(version.reading, 200)}"
    return "with no recorded threshold or mapping"


def _answers(history: dict[int, list[Any]], entry: _Entry) -> list[StoredAnswer]:
    """The stored verdicts with the same item, order and repeat."""
    position, (value, order, repeat, score), verdict = entry
    return [
        StoredAnswer(
            row.sequence,
            row.time,
            (row.value, row.score) == (value, score)
            and (row.extra or {}).get("rationale", "") == verdict.rationale
            and (verdict.time is None or microseconds(verdict.time) == row.time),
        )
        for row in history.get(position, ())
        if (row.order, row.repeat) == (order, repeat)
    ]

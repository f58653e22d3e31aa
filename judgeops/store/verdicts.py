"""Read and write the `judge_versions` and `verdicts` tables."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlmodel import Session

from judgeops.model.definition import SetDefinition
from judgeops.model.records import Verdict, batches
from judgeops.model.scales import number_text
from judgeops.model.verdicts import ORDER_CODES, UNRESOLVED
from judgeops.model.versions import JudgeVersion
from judgeops.store.items import among, chunks, owned_by, stored_size
from judgeops.store.tables.base import table
from judgeops.store.tables.sets import VerdictRow, VersionRow

VERDICTS, VERSIONS = table(VerdictRow), table(VersionRow)
_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_ORDERS = {code: order for order, code in ORDER_CODES.items()}


@dataclass(frozen=True, slots=True)
class StoredVersion:
    """`key` is the row's id in `judge_versions`, and `count` its published verdicts."""

    key: int
    version: JudgeVersion
    count: int
    created: datetime


def stored_versions(session: Session, set_id: int) -> dict[str, StoredVersion]:
    """The versions that have verdicts, by version id."""
    query = select(VERSIONS).where(VERSIONS.c.set_id == set_id, VERSIONS.c.verdict_count > 0)
    return {
        row.version_id: StoredVersion(
            row.id,
            JudgeVersion(**row.version, used=row.used, verdicts=row.verdict_count),
            row.verdict_count,
            row.created,
        )
        for row in session.connection().execute(query.order_by(VERSIONS.c.id))
    }


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def verdict_batches(
    session: Session, stored: StoredVersion, positions: Iterable[int]
) -> Iterator[list[int]]:
    """The positions that have verdicts, in order, in batches of bounded size in bytes."""
    for chunk in chunks(positions):
        sizes: Counter[int] = Counter()
        rows = _rows(session, stored, chunk, VERDICTS.c.position, stored_size(VERDICTS.c))
        for position, size in rows:
            sizes[position] += size
        yield from batches(filter(sizes.__contains__, chunk), sizes.__getitem__)


def verdict_history(
    session: Session, stored: StoredVersion, positions: Sequence[int]
) -> dict[int, list[Any]]:
    """Items' verdict rows, oldest first. Take `positions` from `verdict_batches`."""
    history: dict[int, list[Any]] = defaultdict(list)
    for row in _rows(session, stored, positions, *VERDICTS.c):
        history[row.position].append(row)
    return history


def _rows(
    session: Session, stored: StoredVersion, positions: Sequence[int], *columns: ColumnElement[Any]
) -> Iterator[Any]:
    connection, in_version = session.connection(), owned_by(VERDICTS.c.version, stored.key)
    for chunk in chunks(positions):
        # One query for whole rows by position would make SQLite scan the whole version.
        wanted = select(VERDICTS.c.sequence).where(in_version, among(VERDICTS.c.position, chunk))
        published = [n for n in connection.scalars(wanted).all() if n < stored.count]
        for sequences in chunks(sorted(published)):
            query = select(*columns).where(in_version, among(VERDICTS.c.sequence, sequences))
            yield from connection.execute(query.order_by(VERDICTS.c.sequence)).all()


def verdict_records(
    rows: Sequence[Any], item_id: str, version: JudgeVersion, definition: SetDefinition
) -> list[Verdict]:
    """One item's verdict rows as records, with the superseded ones marked."""
    scale = definition.criteria[version.criterion].answer_scale
    latest: dict[tuple[int, int], Verdict] = {}
    records = []
    for _, _, _, value, order, repeat, score, time, extra in rows:
        if (repeat, order) in latest:
            latest[repeat, order].superseded = True
        answer = None
        if value != UNRESOLVED:
            answer = number_text(score) if scale.continuous else scale.values[value]
        latest[repeat, order] = record = Verdict(
            item_id,
            version.criterion,
            version.judge,
            answer,
            score=score,
            order=_ORDERS[order],
            repeat=repeat,
            version=version.id,
            served_model=version.served_model,
            time=_from_microseconds(time),
            **(extra or {}),
        )
        records.append(record)
    return records


@lru_cache(maxsize=64)
def _from_microseconds(time: int) -> datetime:
    """Cached, since the verdicts of one import share their time."""
    return _EPOCH + time * _MICROSECOND

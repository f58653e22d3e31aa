"""Find a set's items by their words. Items that no stored segment covers are indexed on the way,
so the answer never depends on what is stored."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import delete, select
from sqlmodel import Session

from judgeops import progress, size_limits
from judgeops.errors import UnavailableError
from judgeops.model.records import item_size
from judgeops.model.words import RULES, Phrase
from judgeops.store.database import WAIT_SECONDS, Database
from judgeops.store.items import stream_items
from judgeops.store.search import segments
from judgeops.store.search.forgetting import INDEX
from judgeops.store.search.segments import Mask
from judgeops.store.sets import SETS

SEGMENT_BYTES = 4 * size_limits.MIB
"""Bounds the memory that indexing takes, and how long saving a segment keeps writers waiting."""
WORTH_SAVING = size_limits.MIB // 8
"""The newest items are read again by every search until they have this much text."""
_MANY_ITEMS = 5000


def items_with(database: Database, set_id: int, wanted: Mask, phrases: Sequence[Phrase]) -> Mask:
    """Which of the `wanted` items have all the phrases."""
    size = len(wanted)
    if not all(phrases):
        return np.zeros(size, np.bool_)
    found, gaps = _search_stored(database, set_id, wanted, phrases)
    if sum(map(len, gaps)) >= _MANY_ITEMS:  # if others are indexing them, wait and share
        update_index(database, set_id, size, wait=10 * WAIT_SECONDS)
        found, gaps = _search_stored(database, set_id, wanted, phrases)
    for span, buckets in _indexed(database, set_id, size, gaps):
        read = partial(_read_built, buckets)
        matches, _ = segments.search(read, {span.start: wanted[span.start : span.stop]}, phrases)
        for start, items in matches.items():
            found[start + items] = True
    return found


def update_index(
    database: Database, set_id: int, size: int, *, wait: float = 0, seconds: float = math.inf
) -> None:
    """Index what is missing for about `seconds`, unless another process is at it for `wait`."""
    lock = database.exclusive("search", str(set_id), doing="indexing the set", wait=wait)
    with suppress(UnavailableError), lock:
        deadline = time.monotonic() + seconds
        with database.read() as session:
            gaps = _gaps(_stored_spans(session, set_id, size), size)
        for _ in _indexed(database, set_id, size, gaps):
            if time.monotonic() > deadline:
                break


def _search_stored(
    database: Database, set_id: int, wanted: Mask, phrases: Sequence[Phrase]
) -> tuple[Mask, list[range]]:
    """The matches in the stored segments, and the items that those say nothing about."""
    size = len(wanted)
    with database.read(snapshot=True) as session:
        spans = _stored_spans(session, set_id, size)
        padded = np.pad(wanted, (0, max(spans[-1].stop - size, 0) if spans else 0))
        masks = {span.start: padded[span.start : span.stop] for span in spans}
        matches, damaged = segments.search(partial(_read_stored, session, set_id), masks, phrases)
    found = np.zeros(size, np.bool_)
    for start, items in matches.items():
        found[start + items] = True
    return found, _gaps([span for span in spans if span.start not in damaged], size)


def _stored_spans(session: Session, set_id: int, size: int) -> list[range]:
    query = select(INDEX.c.start, INDEX.c.stop).filter_by(set_id=set_id, bucket=0, rules=RULES)
    query = query.where(INDEX.c.start < size).order_by(INDEX.c.start)
    return [range(*row) for row in session.connection().execute(query)]


def _gaps(spans: Sequence[range], size: int) -> list[range]:
    starts, stops = [0, *(span.stop for span in spans)], [*(span.start for span in spans), size]
    return [gap for gap in map(range, starts, stops) if gap]


def _read_stored(
    session: Session, set_id: int, bucket: int, starts: Iterable[int]
) -> dict[int, bytes]:
    query = select(INDEX.c.start, INDEX.c.postings).filter_by(set_id=set_id, bucket=bucket)
    return dict(session.connection().execute(query.where(INDEX.c.start.in_(starts))).all())


def _read_built(buckets: Sequence[bytes], bucket: int, starts: Iterable[int]) -> dict[int, bytes]:
    return dict.fromkeys(starts, buckets[bucket])


def _indexed(
    database: Database, set_id: int, size: int, gaps: Sequence[range]
) -> Iterator[tuple[range, list[bytes]]]:
    """New segments for the gaps. They are saved if the database can take them."""
    if not gaps:
        return
    before = database.rows(_state(set_id))
    with progress.task("Indexing items for search", sum(map(len, gaps))) as step:
        for gap in gaps:
            start, weight, words = gap.start, 0, []
            for stop, item in enumerate(stream_items(database.read, set_id, gap), gap.start + 1):
                words.append(segments.item_words(item))
                weight += len(words[-1]) + item_size(item) // 16  # an image has no words
                if not stop % 128:
                    time.sleep(0)  # lets a server's other threads answer raters at once
                if weight >= SEGMENT_BYTES or stop == gap.stop:
                    span, buckets = range(start, stop), segments.build(words)
                    if weight >= WORTH_SAVING or stop < size:
                        with suppress(UnavailableError):
                            _save(database, set_id, span, buckets, before)
                    step.advance(len(span))
                    yield span, buckets
                    start, weight, words = stop, 0, []


def _state(set_id: int) -> Any:
    return select(SETS.c.item_count, SETS.c.field_edits, SETS.c.created).filter_by(id=set_id)


def _save(
    database: Database, set_id: int, span: range, buckets: list[bytes], before: Sequence[Any]
) -> None:
    """Unless items have changed since they were read, which could bring erased words back."""
    with database.write() as session:
        connection = session.connection()
        now = connection.execute(_state(set_id).with_for_update(key_share=True)).first()
        if not (now and before and now[1:] == before[0][1:] and span.stop <= before[0].item_count):
            return
        overlapping = (INDEX.c.start < span.stop) & (INDEX.c.stop > span.start)
        connection.execute(delete(INDEX).filter_by(set_id=set_id).where(overlapping))
        rows = [(set_id, at, span.start, span.stop, RULES, it) for at, it in enumerate(buckets)]
        database.insert_rows(session, INDEX, rows)

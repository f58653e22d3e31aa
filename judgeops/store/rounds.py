"""Read and write the `rounds` table."""

from functools import partial

from sqlalchemy import select
from sqlmodel import Session, col

from judgeops.errors import NotFoundError, quoted
from judgeops.model.pool import Round
from judgeops.model.records import RoundInfo, RoundStop
from judgeops.store.cache import Cache
from judgeops.store.sets import StoredSet, touch
from judgeops.store.tables.base import Arrays, pack, table, unpack
from judgeops.store.tables.labelling import CampaignChange
from judgeops.store.tables.sets import RoundRow

ROUNDS = table(RoundRow)


def add_round(session: Session, set_id: int, drawn: Round) -> None:
    arrays = pack({"cells": drawn.cells, "drawn": drawn.drawn})
    info = drawn.info.model_dump(mode="json")
    session.add(RoundRow(set_id=set_id, id=drawn.info.id, info=info, arrays=arrays))
    touch(session, set_id)


def mark_retired(session: Session, set_id: int, round_id: str) -> None:
    _amend(session, set_id, round_id, retired=True)


def mark_stopped(session: Session, set_id: int, round_id: str, stop: RoundStop | None) -> None:
    _amend(session, set_id, round_id, stop=stop and stop.model_dump(mode="json"))


def _amend(session: Session, set_id: int, round_id: str, **changes: object) -> None:
    row = session.get(RoundRow, (set_id, round_id), with_for_update=True)
    if row is None:
        raise NotFoundError(f"The set has no round {quoted(round_id)}.")
    row.info = row.info | changes
    touch(session, set_id)


def round_infos(session: Session, set_id: int) -> list[RoundInfo]:
    """Oldest first."""
    rows = session.connection().scalars(select(ROUNDS.c.info).where(ROUNDS.c.set_id == set_id))
    return sorted(map(RoundInfo.model_validate, rows), key=lambda info: (info.time, info.number))


def load_rounds(session: Session, stored: StoredSet, cache: Cache) -> list[Round]:
    set_id = stored.id

    def arrays_of(round_id: str) -> Arrays:
        query = select(ROUNDS.c.arrays).where(ROUNDS.c.set_id == set_id, ROUNDS.c.id == round_id)
        return unpack(session.connection().execute(query).scalar_one())

    closed = closed_campaigns(session, set_id)
    return [
        Round(
            info,
            closed=info.campaign in closed,
            **cache.get(("round", set_id, info.id), stored.undos, partial(arrays_of, info.id)),
        )
        for info in round_infos(session, set_id)
    ]


def closed_campaigns(session: Session, set_id: int) -> set[str]:
    query = select(CampaignChange).filter_by(set_id=set_id).order_by(col(CampaignChange.time))
    latest = {change.campaign: change.closed for change in session.scalars(query)}
    return {campaign for campaign, closed in latest.items() if closed}

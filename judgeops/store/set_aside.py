"""Which held-out labels cannot certify, because of what was undone or deleted after a look.

Undoing an import or deleting a judge records the holdout as it was seen. Whatever is imported later
is compared with that. While the items that are missing or retired hold more than their share of a
judge's errors, the others are a chosen sample, and are set aside. So are items that come back to
the holdout after they were in tune.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, model_validator
from sqlmodel import Session, col, select

from judgeops.model.identity import digest
from judgeops.model.pool import Pool, in_holdout
from judgeops.model.records import Item
from judgeops.model.verdicts import MISSING
from judgeops.stats.removal import takes_errors
from judgeops.store.tables.holdout import HoldoutUndo
from judgeops.validation import validated


class ItemKey(NamedTuple):
    """Hashes of an item's id and of its texts. Either recognises it when it comes back."""

    id: str
    texts: str

    @classmethod
    def of(cls, item: Item) -> Self:
        return cls(digest(item.id), digest(item.input, item.output, item.output_b))


class SeenLabels(BaseModel):
    """The held-out `items` with a label on one criterion, and each judge's `outcome_codes`."""

    items: list[ItemKey]
    outcomes: list[list[int]]

    @model_validator(mode="after")
    def _has_every_outcome(self) -> Self:
        if any(len(codes) != len(self.items) for codes in self.outcomes):
            raise ValueError("each judge needs one outcome for each item")
        return self


class SeenItems(BaseModel):
    """`held` is by criterion. `studied` are the labelled tune items that the undo took."""

    held: dict[str, SeenLabels]
    studied: list[ItemKey]


def load_seen(session: Session, set_id: int) -> list[SeenItems]:
    rows = session.exec(select(col(HoldoutUndo.seen)).filter_by(set_id=set_id))
    return [validated(SeenItems, seen, "The record of an undo") for seen in rows]


def tries_ended(session: Session, set_id: int) -> datetime | None:
    """When an undo last took evidence from the holdout. No try goes on across that."""
    query = select(col(HoldoutUndo.time)).filter_by(set_id=set_id, ends_tries=True)
    return max(session.exec(query), default=None)


def set_aside_by_undos(
    pool: Pool, undos: Sequence[SeenItems], keys: dict[int, ItemKey]
) -> NDArray[np.int32]:
    """`keys` caches the items' keys by position, and gains those that it lacks."""
    held = in_holdout(pool.split_key, pool.definition.holdout)
    labelled = {name: held & (it.reference != MISSING) for name, it in pool.labels.items()}
    on_any: NDArray[np.bool_] = np.logical_or.reduce(list(labelled.values()))
    unread = [at for at in np.flatnonzero(on_any).tolist() if at not in keys]
    keys.update(zip(unread, map(ItemKey.of, pool.items(unread)), strict=True))

    def find(wanted: Sequence[ItemKey], among: NDArray[np.bool_]) -> NDArray[np.int32]:
        return _matched(wanted, ((at, keys[at]) for at in np.flatnonzero(among).tolist()))

    found = []
    for seen in undos:
        found.append(find(seen.studied, on_any))
        # A corrected file may give the criterion another name.
        places = [
            find(it.items, labelled.get(name, on_any) & ~pool.retired)
            for name, it in seen.held.items()
        ]
        samples = [
            (np.array(codes), at < 0)
            for at, labels in zip(places, seen.held.values(), strict=True)
            for codes in labels.outcomes
        ]
        if takes_errors(samples):
            found += places
    positions = np.unique(np.concatenate(found))
    return positions[positions >= 0]


def _matched(
    wanted: Sequence[ItemKey], present: Iterable[tuple[int, ItemKey]]
) -> NDArray[np.int32]:
    """Each wanted item's position, or -1. One item stands for no more than one of them."""
    ids, by_id = {key.id for key in wanted}, {}
    by_texts: dict[str, list[int]] = defaultdict(list)
    for at, key in present:
        if key.id in ids:
            by_id[key.id] = at
        else:
            by_texts[key.texts].append(at)
    places = [
        by_id[key.id] if key.id in by_id else (by_texts[key.texts] or [-1]).pop() for key in wanted
    ]
    return np.array(places, dtype=np.int32)

"""Load a stored set as a pool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.model.categories import Categories
from judgeops.model.lineage import Keys
from judgeops.model.pool import Pool, VerdictRecords
from judgeops.model.pool_building import current_verdicts
from judgeops.model.records import Item, Verdict
from judgeops.model.verdicts import Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.store import snapshots
from judgeops.store.cache import Cache
from judgeops.store.database import Database
from judgeops.store.items import item_ids_at, positions_of, stream_items
from judgeops.store.labels import load_labels
from judgeops.store.rounds import load_rounds
from judgeops.store.sets import StoredSet, get_set, label_stamp
from judgeops.store.verdicts import (
    StoredVersion,
    stored_versions,
    verdict_batches,
    verdict_history,
    verdict_records,
)


def load_pool(database: Database, cache: Cache, name_or_id: str | int) -> Pool:
    with database.read(snapshot=True) as session:
        stored = get_set(session, name_or_id)
        labels = label_stamp(session, stored.id)
        by_input = stored.definition.family_by_input

        def load_keys() -> tuple[Keys, Keys, NDArray[np.int32]]:
            lineage = snapshots.load_lineage(session, stored)
            return *lineage.keys(by_input=by_input), lineage.batch

        def load() -> Pool:
            versions = stored_versions(session, stored.id)
            family, split_key, batch = cache.get(
                ("lineage", stored.id), (stored.item_count, by_input), load_keys
            )
            return Pool(
                definition=stored.definition,
                kind="store",
                family=family,
                split_key=split_key,
                batch=batch,
                field_names=stored.field_names,
                labels=cache.get(
                    ("labels", stored.id),
                    (labels, stored.item_count, stored.definition.criteria),
                    lambda: load_labels(session, stored),
                ),
                versions=[row.version for row in versions.values()],
                rounds=load_rounds(session, stored.id, cache),
                columns=_StoredColumns(database, cache, stored, versions),
                set_id=stored.id,
                stamp=(stored.revision, labels),
            )

        return cache.get(("pool", stored.id), (stored.revision, labels), load)


@dataclass(eq=False)
class _StoredColumns:
    """Loads columns on demand. Rows are append-only, and queries stop at the pool's counts, so
    they see the set as it was when the pool was loaded."""

    _database: Database
    _cache: Cache
    _set: StoredSet
    _versions: dict[str, StoredVersion]

    def field(self, name: str) -> Categories:
        def load() -> Categories:
            with self._database.read() as session:
                return snapshots.load_field(session, self._set, name)

        stamp = (self._set.item_count, self._set.field_edits)
        return self._cache.get(("field", self._set.id, name), stamp, load)

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        stored = self._versions[version.id]

        def load() -> Verdicts:
            with self._database.read() as session:
                rows = snapshots.load_verdicts(session, self._set.id, stored)
            scale = self._set.definition.criteria[version.criterion].answer_scale
            return Verdicts.of(rows, self._set.item_count, scale)

        return self._cache.get(("verdicts", stored.key), (stored.count, self._set.item_count), load)

    def items(self, positions: Sequence[int]) -> Iterator[Item]:
        return stream_items(self._database.read, self._set.id, positions)

    def positions(self, item_ids: Sequence[str]) -> dict[str, int]:
        with self._database.read() as session:
            return positions_of(session, self._set, item_ids)

    def verdict_records(self, version: JudgeVersion, positions: Sequence[int]) -> VerdictRecords:
        stored, definition = self._versions[version.id], self._set.definition

        def read(batch: list[int]) -> dict[int, list[Verdict]]:
            with self._database.read() as session:
                history = verdict_history(session, stored, batch)
                ids = item_ids_at(session, self._set.id, batch)
            return {
                position: current_verdicts(
                    verdict_records(history[position], item_id, version, definition)
                )
                for position, item_id in zip(batch, ids, strict=True)
            }

        with self._database.read() as session:
            return VerdictRecords(verdict_batches(session, stored, positions), read)

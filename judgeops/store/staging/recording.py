"""Record an import in its publishing transaction, with all that an undo needs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sqlmodel import Session

from judgeops.model.identity import fold, now
from judgeops.store.imports import NAMED, ImportChanges, add_import
from judgeops.store.staging.area import StagingArea
from judgeops.store.staging.items import StagedItems
from judgeops.store.staging.verdicts import StagedVerdicts
from judgeops.store.tables.base import pack
from judgeops.store.tables.imports import ImportRow


class Provenance(NamedTuple):
    """Who imports, from which files or source, and what the reader wants remembered."""

    by: str
    source: str
    state: Mapping[str, Any]


def record_import(
    session: Session,
    area: StagingArea,
    provenance: Provenance,
    definition: dict[str, Any],
    items: StagedItems,
    verdicts: StagedVerdicts,
    rounds: list[str],
    retirements: list[str],
) -> None:
    stored, added = area.set, dict(+area.added)
    if not stored.revision:
        added["sets"] = 1
    if not (added or provenance.state):
        return
    had = set(map(fold, stored.field_names))
    changes = ImportChanges(
        versions=verdicts.changes(),
        rounds=rounds,
        retirements=retirements,
        fields=[change for change, _ in items.field_changes.values()],
        field_names=sorted(items.own_field_names),
        new={"fields": sorted(name for name in items.own_field_names if fold(name) not in had)},
        published=now(),
        batches=items.batch_count - stored.batch_count if area.added["items"] else 0,
    )
    if "definitions" in added or "sets" in added:
        changes.after = definition
        changes.before = stored.definition.model_dump(mode="json") if stored.revision else None
        for kind in ("criteria", "judges"):
            earlier = changes.before[kind] if changes.before else ()
            changes.new[kind] = [name for name in definition[kind] if name not in earlier]
    positions = np.fromiter(
        area.positions.values() if added and stored.item_count else (), np.int32
    )
    arrays = {NAMED: positions[positions < stored.item_count]}
    for index, (_, changed) in enumerate(items.field_changes.values()):
        arrays[str(index)] = np.array(changed, dtype=np.int32)
    row = ImportRow(
        set_id=stored.id,
        number=area.number,
        time=area.time,
        by=provenance.by,
        source=provenance.source,
        first_item=stored.item_count,
        items=items.size - stored.item_count,
        added=added,
        known=dict(+area.known),
        changes=changes.model_dump(mode="json"),
        arrays=pack(arrays),
        state=dict(provenance.state),
    )
    add_import(session, row)

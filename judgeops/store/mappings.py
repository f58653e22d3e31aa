"""Read a set's column mappings."""

from typing import Any

from sqlmodel import Session, col, select

from judgeops.store.tables.mappings import MappingRow


def stored_mappings(session: Session, set_id: int, *, for_leads: bool) -> list[dict[str, Any]]:
    """Newest first. Those `for_leads` leave out the ones that developers gave."""
    query = select(MappingRow.mapping).filter_by(set_id=set_id)
    if for_leads:
        query = query.filter_by(for_leads=True)
    return list(map(dict, session.exec(query.order_by(col(MappingRow.time).desc(), MappingRow.id))))

"""Read and write probe results and a set's reviewed probe cases."""

from collections import defaultdict
from typing import Any

from sqlmodel import Session, col, select

from judgeops.model.probes import Probe, StoredProbe
from judgeops.results import Figure
from judgeops.store.erasure.erased import erased_items
from judgeops.store.tables.judges import ProbeCasesRow, ProbeRow


def latest_probes(session: Session, set_id: int, version_id: str) -> dict[str, StoredProbe]:
    """The figure that each probe's limit applies to. One that was never measured is absent."""
    probes = _probes(session, set_id=set_id, version_id=version_id)
    results: dict[str, set[Figure]] = defaultdict(set)
    for probe in probes:
        results[probe.name].add(probe.figure)
    return {probe.name: StoredProbe(probe.figure, len(results[probe.name])) for probe in probes}


def judge_probes(session: Session, set_id: int, judge: str) -> list[Probe]:
    """Every result for any version of a judge, oldest first."""
    return _probes(session, set_id=set_id, judge=judge)


def add_probe(session: Session, set_id: int, judge: str, probe: Probe) -> None:
    """An item may have been erased since the probe read it."""
    erased = erased_items(session.connection(), set_id)
    ids = {*erased, *(row_id.rpartition("#")[0] for row_id in erased)}
    examples = [example for example in probe.examples if example.item_id not in ids]
    version_id = probe.version or ""
    result = probe.model_copy(update={"examples": examples}).to_dict()
    session.add(
        ProbeRow(set_id=set_id, judge=judge, version_id=version_id, name=probe.name, result=result)
    )


def kept_cases(session: Session, set_id: int, criterion: str) -> list[dict[str, Any]]:
    query = select(ProbeCasesRow.cases).filter_by(set_id=set_id, criterion=criterion)
    return list(session.exec(query.order_by(col(ProbeCasesRow.time).desc())).first() or [])


def _probes(session: Session, **columns: object) -> list[Probe]:
    query = select(ProbeRow).filter_by(**columns).order_by(col(ProbeRow.time), ProbeRow.id)
    return [Probe.model_validate(row.result | {"time": row.time}) for row in session.exec(query)]

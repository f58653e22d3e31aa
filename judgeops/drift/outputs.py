"""Whether outputs are like those on which a judge was calibrated: their mix and their style."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from judgeops.access import Actor
from judgeops.drift.findings import Finding
from judgeops.drift.triggers.mix import moved_mixes, new_strata, rates_at_mix
from judgeops.drift.triggers.style import changed_styles, style_not_compared
from judgeops.drift.triggers.traffic import Traffic
from judgeops.errors import InputError, quoted
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.results import Result

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

_LEVEL = 0.005
"""For each of the two tests, so that at most 1% of unchanged runs are called drifted. No alert is
sent, so this does not use the monitor's yearly budget."""


class OutputsCheck(Result):
    """`notes` say what could not be tested."""

    drifted: bool
    reasons: list[str]
    findings: list[Finding]
    notes: list[str]
    items: int


def check_outputs(
    pool: Pool,
    actor: Actor,
    judge: str,
    items: Sequence[Item],
    workspace: "Workspace | None" = None,
) -> OutputsCheck:
    """Compare a run's outputs with the set's items. It calls no judge and opens no incident."""
    actor.require("developer", "check a run's outputs")
    if not items or not pool.size:
        empty = "The set has no items" if items else "The run has no outputs"
        raise InputError(f"{empty}, so there is nothing to compare.")
    reference_items, accepted_from = _reference(workspace, pool, judge)
    traffic = Traffic.of_outputs(pool, reference_items, accepted_from, items)
    rates = partial(rates_at_mix, workspace, actor, pool, judge)
    styles = changed_styles(traffic, _LEVEL)
    findings = [*new_strata(pool, traffic), *moved_mixes(traffic, _LEVEL, rates), *(styles or ())]
    notes = [
        f"No output has the field {quoted(field)}, so the task mix was not compared on it."
        for field in pool.definition.strata
        if field not in traffic.names
    ]
    if styles is None:
        notes.append(style_not_compared(traffic))
    return OutputsCheck(
        drifted=bool(findings),
        reasons=[finding.summary for finding in findings],
        findings=findings,
        notes=notes,
        items=len(items),
    )


def _reference(workspace: "Workspace | None", pool: Pool, judge: str) -> tuple[int, int | None]:
    if workspace is None or pool.set_id is None:
        return pool.size, None
    from judgeops.store.drift_state import accepted_traffic

    with workspace.db.read() as session:
        return accepted_traffic(session, pool.set_id, judge) or (pool.size, None)

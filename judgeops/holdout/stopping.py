"""Stop serving the items of a round aimed at the decision, as soon as the gate does not need them.

Only items without any label stop, so second ratings and tie-breaks are still given. A round is
served in random order and stops by whole cells, so its labels stay a random sample of each cell.
"""

from dataclasses import replace

import numpy as np

from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.scope import required
from judgeops.holdout.ledger import stored_id
from judgeops.model.definition import Scope
from judgeops.model.pool import NOT_ELIGIBLE, Pool, Round, in_strata
from judgeops.model.records import RoundInfo, RoundStop, StopReason
from judgeops.model.verdicts import MISSING
from judgeops.store.rounds import mark_stopped
from judgeops.workspace import Workspace


def follows_gate(info: RoundInfo) -> bool:
    is_for_gate = info.aim == "decision" and info.split == "holdout" and info.judge is not None
    return is_for_gate and not info.retired


def scope_of(info: RoundInfo) -> Scope:
    return "overall" if info.design.get("scope") == "overall" else "strata"


def stop_rounds(workspace: Workspace, candidate: CheckedJudge, evidence: GateEvidence) -> Pool:
    """Bring the rounds that were drawn for this very decision in line with the `evidence` on the
    judge's current version, and return the pool with them."""
    pool, stops = candidate.pool, {}
    graded = {version.criterion for version in candidate.versions}
    evidence = required(pool.definition, evidence, candidate.scope)
    for round_ in pool.rounds:
        info = round_.info
        is_own = (info.judge, scope_of(info)) == (candidate.judge, candidate.scope)
        if follows_gate(info) and is_own and graded.issuperset(info.criteria):
            stop = _stop(pool, round_, evidence)
            if stop != info.stop:
                stops[info.id] = stop
    if not stops:
        return pool
    with workspace.db.write() as session:
        for round_id, stop in stops.items():
            mark_stopped(session, stored_id(pool), round_id, stop)
    infos = (
        r.info.model_copy(update={"stop": stops.get(r.info.id, r.info.stop)}) for r in pool.rounds
    )
    rounds = [replace(r, info=info) for r, info in zip(pool.rounds, infos, strict=True)]
    return replace(pool, rounds=rounds)


def _stop(pool: Pool, round_: Round, evidence: GateEvidence) -> RoundStop | None:
    criteria, earlier = round_.info.criteria, round_.info.stop
    labels = [pool.labels[name].reference[round_.drawn] for name in criteria]
    unserved = np.all(np.equal(labels, MISSING), axis=0)
    if earlier:  # a label from a later draw of the same item is that round's
        later = [other.drawn for other in pool.rounds if other.info.number > round_.info.number]
        redrawn = np.intersect1d(round_.unserved, np.concatenate([round_.drawn[:0], *later]))
        unserved |= np.isin(round_.drawn, redrawn)
    if not unserved.any():
        return None
    open_limits = (c for c in evidence.with_outcome("open") if c.criterion in criteria)
    still_open = list({str(limit.stratum): limit.stratum for limit in open_limits}.values())
    if any(limit.criterion in criteria for limit in evidence.with_outcome("broken")):
        reason: StopReason = "unfit"
    elif not still_open:
        reason = "fit"
    else:
        reason = "shown"
        in_open_strata = in_strata(pool, still_open)[: len(round_.cells)]
        open_cells = np.unique(round_.cells[in_open_strata & (round_.cells != NOT_ELIGIBLE)])
        needed = np.isin(round_.cells[round_.drawn], open_cells)
        # Later rounds or items have superseded this draw, so what has stopped does not resume.
        if earlier and (round_ is not pool.rounds[-1] or len(round_.cells) < pool.size):
            needed &= ~np.isin(round_.drawn, round_.unserved)
            reason = earlier.reason
        unserved &= ~needed
    places = tuple(np.flatnonzero(unserved).tolist())
    return RoundStop(reason=reason, unserved=places) if places else None

"""A limit that has been shown to be met stays met.

The gate's risk is that of a bound ever crossing a limit, at any look. So keeping that result costs
nothing, and a stratum that is settled needs no more labels.
"""

from collections.abc import Sequence

from judgeops.calibration.estimates import spoken_for
from judgeops.gate.messages import kept_reason
from judgeops.gate.results import LimitCheck
from judgeops.gate.scope import place
from judgeops.holdout import ledger
from judgeops.holdout.fingerprints import (
    families_unmerged,
    label_fingerprint,
    labels_unchanged,
    same_figures,
    unrepresented_items,
)
from judgeops.model.definition import BOUNDED_LIMITS
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.store.holdout import latest_shown
from judgeops.store.tables.holdout import ShownLimits
from judgeops.workspace import Workspace

_KEPT = (*BOUNDED_LIMITS, "alt_test", "rater_alpha")
"""Coverage has no bound, and a probe's latest run replaces the earlier ones."""


def carry_over(limits: Sequence[LimitCheck], lasting: Sequence[LimitCheck]) -> list[LimitCheck]:
    """The `lasting` limits stay met while further labels still put the figure within them."""
    earlier = {_place(limit): limit for limit in lasting}

    def carry(check: LimitCheck) -> LimitCheck:
        before = earlier.get(_place(check))
        if before is None or check.outcome != "open" or check.seems != "within":
            return check
        if before.bound is None or check.value is None or not check.allows(before.bound):
            return check
        if not check.allows(check.value):  # a winning rate can be beyond a limit that seems met
            return check
        update = {
            "outcome": "met",
            "bound": Limit(check.limit, check.threshold).worst(before.bound, check.value),
            "reason": kept_reason(check, check.value),
            "labels_needed": None,
        }
        return check.model_copy(update=update)

    return list(map(carry, limits))


def with_shown(
    workspace: Workspace,
    pool: Pool,
    version: JudgeVersion,
    limits: Sequence[LimitCheck],
    *,
    afresh: bool,
) -> list[LimitCheck]:
    """One criterion's `limits`, with those that the version's try showed earlier, unless `afresh`.
    What they show now is recorded."""
    attempt = ledger.attempt_of(workspace, pool, version)
    if attempt is None:
        return list(limits)
    with workspace.db.read() as session:
        row = latest_shown(session, ledger.stored_id(pool), attempt)
    earlier = []
    if row and not afresh:
        key = ("shown limits", row.set_id, row.id)
        earlier = workspace.figures.get(key, pool.stamp, lambda: _lasting(pool, version, row))
    limits = carry_over(limits, earlier)
    met = [limit for limit in limits if limit.outcome == "met" and limit.limit in _KEPT]
    if set(map(_place, met)) != set(map(_place, earlier)) or (row and afresh):
        shown = ShownLimits(
            set_id=ledger.stored_id(pool),
            attempt=attempt,
            labels=label_fingerprint(pool, version.criterion),
            limits=[limit.to_dict() for limit in met],
        )
        with workspace.db.write() as session:
            session.add(shown)
    return limits


def _lasting(pool: Pool, version: JudgeVersion, row: ShownLimits) -> list[LimitCheck]:
    """None last once a label behind them has changed, or the figures describe something else."""
    criterion = version.criterion
    if not (labels_unchanged(row.labels, pool, criterion) and families_unmerged(row.labels, pool)):
        return []
    if not same_figures(row.labels, pool, criterion):
        return []
    if (unrepresented_items(row.labels, pool) & spoken_for(pool, criterion)).any():
        return []
    return [LimitCheck.model_validate(limit) for limit in row.limits]


def _place(limit: LimitCheck) -> tuple[str, str, str]:
    return *place(limit), limit.limit

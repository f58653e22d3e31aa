"""What a developer may learn from a holdout or of an evaluation judge: aggregates, and only by
the set's declared strata."""

from collections.abc import Iterable

from judgeops.access import Actor
from judgeops.calibration.check_types import LimitCheck
from judgeops.calibration.wording import where
from judgeops.errors import ForbiddenError, listed, quoted
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split

SMALLEST_STRATUM = 5
"""The figures of a smaller stratum would give single items away."""
WITHHELD = f"Only a lead sees held-out figures of a stratum with under {SMALLEST_STRATUM} items."


def is_held_out(actor: Actor, pool: Pool, judge: str | None, split: Split) -> bool:
    """Whether the actor gets only aggregates of this judge, or of the labels, on this split."""
    sealed = judge is not None and pool.definition.judges[judge].role == "evaluation"
    return not actor.has("lead") and (sealed or split != "tune")


def is_declared(pool: Pool, field: str) -> bool:
    return fold(field) in map(fold, pool.definition.strata)


def require_declared(pool: Pool, fields: Iterable[str]) -> None:
    for field in fields:
        if not is_declared(pool, field):
            raise ForbiddenError(
                "Figures from the holdout or of an evaluation judge come only by the set's "
                f"declared strata: {listed(pool.definition.strata)}. To group by {quoted(field)}, "
                "ask for a development judge on the tune split."
            )


def blanked(check: LimitCheck) -> LimitCheck:
    """A limit's outcome without the figures behind it."""
    reason = f"The limit {check.limit} {where(check.stratum)} is {check.outcome}."
    return check.model_copy(update={"value": None, "bound": None, "seems": None, "reason": reason})

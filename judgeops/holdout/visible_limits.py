"""A check or a certificate as an actor may see it, by the rules of `visibility`."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

from judgeops.access import Actor
from judgeops.calibration.report import Withheld
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import where
from judgeops.gate.results import Certificate, Check, LimitCheck
from judgeops.gate.scope import place
from judgeops.holdout import visibility
from judgeops.holdout.coarsening import coarse_figures
from judgeops.model.pool import Pool
from judgeops.model.probes import SIGNED_PROBES
from judgeops.model.versions import JudgeVersion

WithFigures = TypeVar("WithFigures", Check, Certificate)


class VisibleLimits:
    """For one judge, with its `versions` that have graded the holdout."""

    def __init__(self, actor: Actor, pool: Pool, versions: Sequence[JudgeVersion]) -> None:
        self._actor, self._pool, self._versions = actor, pool, versions

    @property
    def withholds_strata(self) -> bool:
        return any(withheld.strata for withheld in self._withheld.values())

    def hides(self, limit: LimitCheck) -> bool:
        """Of a withheld stratum, and of the probes that group items by what is no declared
        stratum, a developer gets a limit's outcome and no figure."""
        undeclared = limit.limit.removeprefix("probes.") in SIGNED_PROBES
        hidden = undeclared and not visibility.sees_holdout(self._actor)
        return hidden or self._withheld[limit.criterion].hides(limit.stratum)

    def limit(self, limit: LimitCheck) -> LimitCheck:
        return _outcome_only(limit) if self.hides(limit) else limit

    def result(self, result: WithFigures) -> WithFigures:
        """A certificate leaves out what was withheld when it was stored, besides what is today."""
        stored: list[JudgeFigures] = result.results if isinstance(result, Certificate) else []
        then = set(map(place, visibility.withheld_results(self._actor, stored)))
        rows = [
            row
            for row in result.results
            if place(row) not in then and not self._withheld[row.criterion].hides(row.stratum)
        ]
        if not visibility.sees_holdout(self._actor):
            rows = [coarse_figures(self._pool, row) for row in rows]
        limits = [
            _outcome_only(limit) if place(limit) in then else self.limit(limit)
            for limit in result.limits
        ]
        return result.model_copy(update={"limits": limits, "results": rows})

    @cached_property
    def _withheld(self) -> dict[str, Withheld]:
        """By criterion."""
        return {
            version.criterion: Withheld(
                visibility.withheld_strata(self._actor, self._pool, [version], "holdout")
            )
            for version in self._versions
        }


def _outcome_only(limit: LimitCheck) -> LimitCheck:
    reason = (
        f"The limit {limit.limit} {where(limit.stratum)} is {limit.outcome}; only a lead sees "
        "the figure behind it."
    )
    blank = dict.fromkeys(("value", "bound", "worst_bound", "best_bound", "seems", "labels_needed"))
    return limit.model_copy(update=blank | {"reason": reason})

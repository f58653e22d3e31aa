"""What an incident's recalibration has to do. It is stored, so that any process can continue it."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, model_validator

from judgeops.calibration.results import Stratum
from judgeops.drift.canary import Baseline
from judgeops.drift.findings import JUDGE_KINDS, Finding, Kind, judge_changed
from judgeops.drift.results import Stage
from judgeops.drift.selections import Mask, current_versions
from judgeops.errors import quoted
from judgeops.gate.error_budget import StoredLooks
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool, in_strata


class Waiting(NamedTuple):
    """Why an incident stays open."""

    stage: Stage
    next_step: str


class Scope(BaseModel):
    """The items that a change affects: those from `since` on, in `strata` if any are named.

    If `strict`, the error rates may have changed there, so these items' own labels must meet every
    limit. `looks` holds the sequential test's state, and `shown` identifies the tries for which the
    limits were met; see `recent_items`.
    """

    since: int
    strata: list[Stratum] = []
    strict: bool = True
    looks: dict[str, StoredLooks] = {}
    shown: str | None = None

    def items(self, pool: Pool) -> Mask:
        return (np.arange(pool.size) >= self.since) & in_strata(pool, self.strata)


class RecalibrationPlan(BaseModel):
    """`regrade` holds until a changed judge has regraded, under `tag` if nothing else tells the
    new version from the `previous` ones. `retry_unresolved` asks again for the items of a regrade
    that got no readable verdict. Once it `has_baseline`, checks test the new version meanwhile.

    Each change in the traffic has one of the `scopes`, and the items before `until` have been
    tested. `reported` holds the findings' keys.
    """

    kinds: list[Kind] = []
    regrade: bool = False
    tag: str | None = None
    retry_unresolved: bool = False
    has_baseline: bool = False
    previous: dict[str, str] = {}
    scopes: list[Scope] = []
    until: int = 0
    reported: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _read_first_format(cls, stored: Any) -> Any:
        """Format 0001 held a single scope, in `since` and `strata`."""
        if isinstance(stored, dict) and stored.get("since") is not None:
            scope = {"since": stored["since"], "strata": stored.get("strata", [])}
            return stored | {"scopes": [scope]}
        return stored

    @property
    def since(self) -> int | None:
        return min((scope.since for scope in self.scopes), default=None)

    def items_in_scope(self, pool: Pool) -> Mask:
        items = np.zeros(pool.size, dtype=np.bool_)
        for scope in self.scopes:
            items |= scope.items(pool)
        return items

    def extended(
        self,
        pool: Pool,
        judge: str,
        baseline: Baseline,
        findings: list[Finding],
        since: Mapping[Kind, int],
    ) -> Self:
        """A copy that also covers new findings. `since` says where each kind of them begins."""
        kinds = [finding.kind for finding in findings]
        plan = self.model_copy(deep=True)
        plan.kinds = list(dict.fromkeys([*plan.kinds, *kinds]))
        plan.reported += [finding.key for finding in findings if finding.kind not in JUDGE_KINDS]
        for kind, start in since.items():
            scope = Scope(since=start, strict=kind not in ("mix", "new_stratum"))
            if kind in ("style", "new_stratum"):
                scope.strata = [finding.stratum for finding in findings if finding.kind == kind]
            plan.scopes.append(scope)
            plan.until = pool.size
        if judge_changed(findings):
            current = current_versions(pool, judge)
            old = current | baseline.versions
            new_ids = {
                version.id for name, version in current.items() if version.id != old[name].id
            }
            has_new_version = "configuration" in kinds or bool(new_ids)
            # A version that existed earlier may hold the verdicts of a model that is now gone.
            if has_new_version and new_ids.isdisjoint(baseline.earlier) and not plan.regrade:
                plan.tag = None
            else:
                plan.tag = f"drift-{now():%Y-%m-%d}-{new_id()[:4]}"
            plan.regrade, plan.has_baseline = True, False
            plan.previous = plan.previous or {name: version.id for name, version in old.items()}
        return plan

    def first_step(self, can_call_judge: bool) -> str:
        if not self.regrade:
            return (
                "judgeops opens a campaign for the labels it needs, and decides when they are in."
            )
        if can_call_judge:
            return (
                "judgeops regrades the labelled items, and certifies the new version if it is fit."
            )
        version = f", with {quoted(self.tag)} in the `version` column" if self.tag else ""
        return (
            f"Regrade the labelled items and import the verdicts{version}. judgeops then decides."
        )

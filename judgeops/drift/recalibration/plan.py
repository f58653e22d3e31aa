"""What an incident's recalibration has to do."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, model_validator

from judgeops.calibration.results import Stratum
from judgeops.drift.canary import Baseline
from judgeops.drift.findings import JUDGE_KINDS, Finding, Kind, judge_changed
from judgeops.errors import quoted
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool
from judgeops.stats.sequential import Look


class Scope(BaseModel):
    """Items on which the judge is in question: those from `since` on, in `strata` if any are named.

    If `strict`, its error rates may have changed there, and these items' own labels must show
    every limit. `looks` holds the gate's latest looks at them, and `shown` identifies the tries
    for which they have done so; see `drift.recent_evidence`.
    """

    since: int
    strata: list[Stratum] = []
    strict: bool = True
    looks: dict[str, dict[str, Look]] = {}
    shown: str | None = None


class RecalibrationPlan(BaseModel):
    """What recalibration has to do, kept so that any process can go on with it.

    `regrade` holds while a changed judge has yet to regrade, under `tag` if nothing else tells
    the new version from the `previous` ones. With `retry_unresolved`, a regrade stopped
    because no reply held a verdict, and those items are asked again. Once it `has_baseline`, the
    canary watches the new version while it regrades.

    Each change in what the judge grades has one of the `scopes`, and the items before `until`
    have been tested. `reported` holds the findings' keys.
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


def extended(
    plan: RecalibrationPlan,
    pool: Pool,
    judge: str,
    baseline: Baseline,
    findings: list[Finding],
    since: Mapping[Kind, int],
) -> RecalibrationPlan:
    """The plan with new findings taken in. `since` says where each kind of them begins."""
    kinds = [finding.kind for finding in findings]
    plan = plan.model_copy(deep=True)
    plan.kinds = list(dict.fromkeys([*plan.kinds, *kinds]))
    plan.reported += [finding.key for finding in findings if finding.kind not in JUDGE_KINDS]
    for kind, start in since.items():
        strata = [finding.stratum for finding in findings if finding.kind == kind]
        confined = kind in ("style", "new_stratum")
        strict = kind not in ("mix", "new_stratum")
        plan.scopes.append(Scope(since=start, strata=strata if confined else [], strict=strict))
        plan.until = pool.size
    if judge_changed(findings):
        current = {name: pool.version(judge, name) for name in pool.definition.criteria}
        known = {name: each for name, each in current.items() if each} | baseline.versions
        others = {each.id for name, each in current.items() if each and each.id != known[name].id}
        # The model may have changed unseen since an earlier version gave its verdicts.
        evident = ("configuration" in kinds or others) and others.isdisjoint(baseline.earlier)
        evident = evident and not plan.regrade
        plan.regrade, plan.has_baseline = True, False
        plan.tag = None if evident else f"drift-{now():%Y-%m-%d}-{new_id()[:4]}"
        plan.previous = plan.previous or {name: each.id for name, each in known.items()}
    return plan


def first_step(plan: RecalibrationPlan, callable_judge: bool) -> str:
    if not plan.regrade:
        return "judgeops opens a campaign for the labels it needs, and decides when they are in."
    if not callable_judge:
        return import_advice(plan)
    return "judgeops regrades the labelled items, and certifies the new version if it is fit."


def import_advice(plan: RecalibrationPlan) -> str:
    version = f", with {quoted(plan.tag)} in the `version` column" if plan.tag else ""
    return f"Regrade the labelled items and import the verdicts{version}. judgeops then decides."

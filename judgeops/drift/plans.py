"""What an incident's recalibration has to do."""

from pydantic import BaseModel

from judgeops.calibration.report_types import Stratum
from judgeops.drift.canary import Baseline
from judgeops.drift.findings import JUDGE_KINDS, Finding, Kind, judge_changed
from judgeops.errors import quoted
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool


class Plan(BaseModel):
    """What recalibration has to do, kept so that any process can go on with it.

    `regrade` holds while a changed judge has yet to regrade, under `tag` if nothing else tells
    the new version from the `previous` ones. If what the judge grades has changed, the items
    from `since` to `until` showed it, and fresh labels on them must bear the limits out: in
    `strata`, if the change was confined to those.
    """

    kinds: list[Kind] = []
    regrade: bool = False
    tag: str | None = None
    previous: dict[str, str] = {}
    since: int | None = None
    until: int = 0
    strata: list[Stratum] = []

    @property
    def traffic_changed(self) -> bool:
        return not JUDGE_KINDS.issuperset(self.kinds)


def extended(
    plan: Plan,
    pool: Pool,
    judge: str,
    baseline: Baseline,
    findings: list[Finding],
    since: int | None,
) -> Plan:
    kinds = [finding.kind for finding in findings]
    plan = plan.model_copy(update={"kinds": list(dict.fromkeys([*plan.kinds, *kinds]))})
    if since is not None:
        plan.since, plan.until = since, pool.size
        plan.strata = [finding.stratum for finding in findings if finding.kind == "style"]
    if judge_changed(findings):
        current = {name: pool.version(judge, name) for name in pool.definition.criteria}
        known = {name: each for name, each in current.items() if each} | baseline.versions
        others = {each.id for name, each in current.items() if each and each.id != known[name].id}
        # The model may have changed unseen since an earlier version gave its verdicts.
        evident = ("configuration" in kinds or others) and others.isdisjoint(baseline.earlier)
        plan.regrade = True
        plan.tag = None if evident else f"drift-{now():%Y-%m-%d}-{new_id()[:4]}"
        plan.previous = plan.previous or {name: each.id for name, each in known.items()}
    return plan


def first_step(plan: Plan, callable_judge: bool) -> str:
    if not plan.regrade:
        return "judgeops opens a campaign for the labels it needs, and decides when they are in."
    if not callable_judge:
        return import_advice(plan)
    return "judgeops regrades the labelled items, and certifies the new version if it is fit."


def import_advice(plan: Plan) -> str:
    version = f", with {quoted(plan.tag)} in the `version` column" if plan.tag else ""
    return f"Regrade the labelled items and import the verdicts{version}. judgeops then decides."

"""The gate on a stored set: record the try, decide, and keep the certificates up to date."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

from judgeops.access import Actor
from judgeops.calibration.report import Withheld
from judgeops.calibration.subjects import default_split
from judgeops.calibration.wording import command, counted, where
from judgeops.gate import messages, next_step
from judgeops.gate.decision import decide, stale, weigh
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.results import Certificate, Check, JudgeStatus, LimitCheck
from judgeops.holdout import certificates, ledger, visibility
from judgeops.model.identity import now
from judgeops.model.probes import SIGNED_PROBES
from judgeops.sets.opening import open_pool
from judgeops.store.drift_state import drift_state
from judgeops.store.holdout import standing_certificates
from judgeops.store.probes import latest_probes
from judgeops.workspace import Workspace

WithFigures = TypeVar("WithFigures", Check, Certificate)


def check_set(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None = None,
    *,
    criteria: Sequence[str] = (),
    renew: bool = False,
) -> Check:
    """Whether a judge is fit. A fit answer is stored as a certificate.

    With `renew`, a lead sets the certificate aside and has the gate decide afresh.
    """
    actor.require("lead" if renew else "developer", "renew a certificate" if renew else "check")
    candidate = CheckedJudge.of(open_pool(workspace, name), judge, criteria)
    return _StoredGate(workspace, actor, candidate, renew=renew).check()


def known_check(
    workspace: Workspace, actor: Actor, name: str, judge: str, *, criteria: Sequence[str] = ()
) -> Check:
    """As `check_set`, but undecided where the answer would cost a try."""
    actor.require("developer", "check")
    candidate = CheckedJudge.of(open_pool(workspace, name), judge, criteria)
    return _StoredGate(workspace, actor, candidate).check(may_spend_try=False)


def certify(workspace: Workspace, actor: Actor, name: str, judge: str) -> Check:
    """Renew in spite of an open drift incident, as its recalibration must."""
    actor.require("lead", "renew a certificate")
    candidate = CheckedJudge.of(open_pool(workspace, name), judge, ())
    return _StoredGate(workspace, actor, candidate, renew=True).check(despite_incident=True)


def standings(workspace: Workspace, actor: Actor, name: str) -> list[JudgeStatus]:
    """Each judge at a glance. This never costs a try, and never issues a certificate."""
    actor.require("developer", "see the judges")
    pool, actor = open_pool(workspace, name), replace(actor, asks_first=True)
    return [
        _StoredGate(workspace, actor, CheckedJudge.of(pool, judge, ())).standing()
        for judge in pool.definition.judges
    ]


class _StoredGate:
    """One request's check of one judge."""

    def __init__(
        self, workspace: Workspace, actor: Actor, candidate: CheckedJudge, *, renew: bool = False
    ) -> None:
        self.workspace, self.actor, self.candidate, self.renew = workspace, actor, candidate, renew
        self.pool, self.set_id = candidate.pool, ledger.stored_id(candidate.pool)
        self.is_current = candidate.name == candidate.judge
        self.graded = [v for v in candidate.versions if default_split(self.pool, v) == "holdout"]
        with workspace.db.read() as session:
            self.drift = drift_state(session, self.set_id, candidate.judge)
            rows = standing_certificates(session, self.set_id, candidate.judge)
        # Asking for an earlier version by name leaves out the certificates of other versions.
        self.certified = [
            (version, row)
            for version in candidate.versions
            for row in rows
            if row.criterion == version.criterion and (self.is_current or row.version == version.id)
        ]
        self.own_certificates = [row for v, row in self.certified if row.version == v.id]
        self.valid = [] if renew else self.own_certificates  # given that none is stale

    def check(self, *, may_spend_try: bool = True, despite_incident: bool = False) -> Check:
        check = self._stale(despite_incident=despite_incident)
        if check is None and not may_spend_try and self._costs_a_try():
            check = self._unchecked()
        if check is None:
            evidence = self._evidence()
            check = self._update_certificates(self._decide(evidence), evidence)
        return self._with_notes(check)

    def standing(self) -> JudgeStatus:
        check, judge = self._stale(), self.candidate.judge
        if check is None and self._costs_a_try():
            advice = self._unchecked().model_dump(include={"role", "finding", "next_step"})
            return JudgeStatus(**advice, judge=judge, status=None)
        if check is None:
            check = self._decide(self._evidence())
        expiries = [certificates.expiry(row, self.pool.definition) for row in self.valid]
        return JudgeStatus(
            **check.model_dump(include={"role", "status", "finding", "next_step", "labels_needed"}),
            judge=judge,
            expires=min(expiries, default=None),
        )

    def _stale(self, *, despite_incident: bool = False) -> Check | None:
        candidate = self.candidate
        if self.drift.stale_reason and not despite_incident:
            step = "See the judge's drift timeline. Recalibration certifies it again if it is fit."
            return stale(candidate, [self.drift.stale_reason], step)
        if reasons := messages.outdated(candidate):
            return stale(candidate, reasons, next_step.regrade(candidate))
        again = command("check", self.pool.definition.name, judge=candidate.judge, renew=True)
        renewal = f"a lead can certify it again with {again}."
        for version, row in self.certified:
            changes = self.workspace.figures.get(
                ("certificate", row.set_id, row.id, version.id),
                self.pool.stamp,
                partial(certificates.changes, self.pool, version, row),
            )
            if changes and not self.renew:
                if row.version == version.id:
                    step = f"Once the change is known to be right, {renewal}"
                else:
                    step = f"{next_step.regrade(candidate)} Or {renewal}"
                return stale(candidate, changes, step)
            expires = certificates.expiry(row, self.pool.definition)
            if changes or row.version != version.id or now() < expires:
                continue
            if not self.renew or not certificates.has_fresh_evidence(
                self.pool, version, row, self.drift.last_checked
            ):
                reason = f"The certificate of {row.judge} expired on {expires:%Y-%m-%d}."
                step = f"After fresh labels, fresh verdicts or a drift check, {renewal}"
                return stale(candidate, [reason], step)
        return None

    def _costs_a_try(self) -> bool:
        return any(ledger.is_new_try(self.workspace, self.actor, self.pool, v) for v in self.graded)

    def _unchecked(self) -> Check:
        finding = f"{self.candidate.name} has not been checked against today's holdout verdicts."
        step = "Check it once you have stopped tuning it, since that check counts as a try."
        return self.candidate.answer("undecided", finding, [finding], next_step=step)

    def _evidence(self) -> GateEvidence:
        """Record the look in the ledger, and test the limits at the levels that it allows."""
        pool, cache = self.pool, self.workspace.figures
        levels = ledger.look(self.workspace, self.actor, pool, self.graded)
        with self.workspace.db.read() as session:
            probes = {v.id: latest_probes(session, self.set_id, v.id) for v in self.graded}
        candidate = replace(self.candidate, versions=self.graded)
        evidence = cache.get(
            ("evidence", self.set_id, *(version.id for version in self.graded)),
            (pool.stamp, probes),
            partial(weigh, candidate, pool.definition.strata, levels, probes),
        )
        if not evidence.with_outcome("open"):
            return evidence
        lasting: list[LimitCheck] = []
        for version, row in self.certified:
            if row in self.valid:
                compute = partial(certificates.lasting_limits, pool, version, row)
                lasting += cache.get(("lasting limits", self.set_id, row.id), pool.stamp, compute)
        return replace(evidence, limits=certificates.carry_over(evidence.limits, lasting))

    def _decide(self, evidence: GateEvidence) -> Check:
        """Every role gets the same answer and advice, with the figures that it may see."""
        limits = [
            limit.model_copy(update={"reason": self._visible_limit(limit).reason})
            for limit in evidence.limits
        ]
        notes = list(evidence.notes)
        if any(withheld.strata for withheld in self._withheld.values()):
            notes.append(visibility.WITHHELD)
        candidate = replace(self.candidate, versions=self.graded)
        return self._visible(decide(candidate, replace(evidence, limits=limits, notes=notes)))

    def _update_certificates(self, check: Check, evidence: GateEvidence) -> Check:
        if check.status != "fit":
            broken = {limit.criterion for limit in evidence.with_outcome("broken")}
            lost = [row for row in self.own_certificates if self.renew or row.criterion in broken]
            certificates.revoke(self.workspace, self.actor, lost)
            return check
        rows = self.valid
        if self.is_current:
            rows = certificates.issue(self.workspace, self.actor, self.candidate, evidence, rows)
        for version, row in zip(self.candidate.versions, rows, strict=False):
            if visibility.sees_holdout(self.actor) and row not in self.valid:
                ledger.publish(self.workspace, self.actor, self.pool, version)
        certificate = certificates.certificate_of(rows, self.pool.definition)
        return check.model_copy(update={"certificate": certificate and self._visible(certificate)})

    def _with_notes(self, check: Check) -> Check:
        """Add the ledger's count of tries, and the drift monitor's notes."""
        criteria = self.candidate.criteria
        tries, versions = ledger.count_tries(self.workspace, self.pool, check.role, criteria)
        overuse = ledger.overuse_advice(check.set, versions)
        notes = [*overuse, *self.drift.notes, *check.notes]
        if versions and check.status != "stale":
            notes.append(
                f"The bounds allow for repeated looks, and for the ledger's "
                f"{counted(versions, 'try', 'tries')} of {check.role} judges."
            )
        reasons = [*check.reasons, *overuse] if check.status == "undecided" else check.reasons
        update = {"notes": notes, "reasons": reasons, "tries": tries, "worn_out": bool(overuse)}
        return check.model_copy(update=update)

    @cached_property
    def _withheld(self) -> dict[str, Withheld]:
        """By criterion."""
        strata = partial(visibility.withheld_strata, self.actor, self.pool, split="holdout")
        return {version.criterion: Withheld(strata([version])) for version in self.graded}

    def _visible(self, result: WithFigures) -> WithFigures:
        rows = [r for r in result.results if not self._withheld[r.criterion].hides(r.stratum)]
        limits = [self._visible_limit(limit) for limit in result.limits]
        return result.model_copy(update={"limits": limits, "results": rows})

    def _visible_limit(self, limit: LimitCheck) -> LimitCheck:
        """Of a withheld stratum, and of the probes that group items by what is no declared
        stratum, a developer gets a limit's outcome and no figure."""
        undeclared = limit.limit.removeprefix("probes.") in SIGNED_PROBES
        hidden = undeclared and not visibility.sees_holdout(self.actor)
        if not hidden and not self._withheld[limit.criterion].hides(limit.stratum):
            return limit
        reason = (
            f"The limit {limit.limit} {where(limit.stratum)} is {limit.outcome}; only a lead sees "
            "the figure behind it."
        )
        blank = dict.fromkeys(("value", "bound", "seems", "labels_needed"))
        return limit.model_copy(update=blank | {"reason": reason})

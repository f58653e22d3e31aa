"""The gate on a stored set: record the try, decide, and keep the certificates up to date."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Literal

from judgeops.access import Actor
from judgeops.calibration.subjects import default_split, set_aside_notes
from judgeops.calibration.wording import counted
from judgeops.gate import findings, messages, next_step
from judgeops.gate.decision import decide, stale, weigh
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.implied import with_implied
from judgeops.gate.labels_needed import unsettled_limits
from judgeops.gate.results import Check, JudgeStatus, LimitCheck
from judgeops.gate.scope import required
from judgeops.holdout import certificates, ledger, visibility
from judgeops.holdout.shown_limits import carry_over, with_shown
from judgeops.holdout.stopping import stop_rounds
from judgeops.holdout.visible_limits import VisibleLimits
from judgeops.model.definition import Scope
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.sets.opening import open_pool
from judgeops.store.drift_state import drift_state
from judgeops.store.holdout import standing_certificates
from judgeops.store.probes import latest_probes
from judgeops.store.tables.holdout import CertificateRow
from judgeops.workspace import Workspace


def check_set(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None = None,
    *,
    criteria: Sequence[str] = (),
    scope: Scope | Literal["accepted"] | None = None,
    renew: bool = False,
) -> Check:
    """Whether a judge is fit. A fit answer is stored as a certificate.

    `scope` is by default that of set.toml, and else "strata". What relies on a judge, such as a
    score, asks for the "accepted" one. With `renew`, a lead sets the certificate aside and has the
    gate decide afresh.
    """
    actor.require("lead" if renew else "developer", "renew a certificate" if renew else "check")
    candidate = _candidate(workspace, open_pool(workspace, name), judge, criteria, scope)
    leads_choice = scope == "overall" and actor.has("lead")
    return _StoredGate(workspace, actor, candidate, renew=renew, leads_choice=leads_choice).check()


def known_check(
    workspace: Workspace, actor: Actor, name: str, judge: str, *, criteria: Sequence[str] = ()
) -> Check:
    """As `check_set` in the accepted scope, but undecided where the answer would cost a try."""
    actor.require("developer", "check")
    candidate = _candidate(workspace, open_pool(workspace, name), judge, criteria)
    return _StoredGate(workspace, actor, candidate).check(may_spend_try=False)


def certify(workspace: Workspace, actor: Actor, name: str, judge: str) -> Check:
    """Renew in spite of an open drift incident, as its recalibration must."""
    actor.require("lead", "renew a certificate")
    candidate = _candidate(workspace, open_pool(workspace, name), judge)
    return _StoredGate(workspace, actor, candidate, renew=True).check(despite_incident=True)


def limits_to_settle(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    judge: str,
    criteria: Sequence[str],
    scope: Scope,
) -> list[LimitCheck]:
    """The open limits that the next labels should go to. None are known where that would cost a
    try."""
    actor.require("lead", "plan a round")
    gate = _StoredGate(workspace, actor, CheckedJudge.of(pool, judge, criteria, scope))
    return gate.unsettled()


def peek(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    criteria: Sequence[str],
    scope: Scope,
) -> Check:
    """As `check_set`, but it never costs a try, and never issues or ends a certificate."""
    actor.require("developer", "check")
    candidate = CheckedJudge.of(open_pool(workspace, name), judge, criteria, scope)
    return _StoredGate(workspace, replace(actor, asks_first=True), candidate).peek()


def read_check(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    criteria: Sequence[str],
    scope: Scope | None,
) -> Check | None:
    """As `peek`, with the notes and the standing certificate. None if it would cost a try."""
    actor.require("developer", "check")
    candidate = _candidate(workspace, open_pool(workspace, name), judge, criteria, scope)
    return _StoredGate(workspace, replace(actor, asks_first=True), candidate).read()


def standings(
    workspace: Workspace, actor: Actor, name: str, *, with_certificates: bool = False
) -> list[JudgeStatus]:
    """Each judge at a glance. This never costs a try, and never issues a certificate."""
    actor.require("developer", "see the judges")
    pool, actor = open_pool(workspace, name), replace(actor, asks_first=True)
    return [
        _StoredGate(workspace, actor, _candidate(workspace, pool, judge)).standing(
            with_certificate=with_certificates
        )
        for judge in pool.definition.judges
    ]


def _candidate(
    workspace: Workspace,
    pool: Pool,
    judge: str | None,
    criteria: Sequence[str] = (),
    scope: Scope | Literal["accepted"] | None = "accepted",
) -> CheckedJudge:
    if scope != "accepted":
        return CheckedJudge.of(pool, judge, criteria, scope)
    candidate = CheckedJudge.of(pool, judge, criteria)
    accepted = certificates.accepted_scope(workspace, pool, candidate.judge, candidate.criteria)
    return replace(candidate, scope=accepted)


class _StoredGate:
    """One request's check of one judge. `leads_choice` says that a lead asked for its scope."""

    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        candidate: CheckedJudge,
        *,
        renew: bool = False,
        leads_choice: bool = False,
    ) -> None:
        self.leads_choice = leads_choice
        self.workspace, self.actor, self.candidate, self.renew = workspace, actor, candidate, renew
        self.pool, self.set_id = candidate.pool, ledger.stored_id(candidate.pool)
        self.is_current = candidate.name == candidate.judge
        self.graded = [v for v in candidate.versions if default_split(self.pool, v) == "holdout"]
        self._visible = VisibleLimits(actor, self.pool, self.graded)
        with workspace.db.read() as session:
            self.drift = drift_state(session, self.set_id, candidate.judge)
            members = set(self.pool.definition.members_of(candidate.judge)) - {candidate.judge}
            self.members = [drift_state(session, self.set_id, name) for name in sorted(members)]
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
            changed = [
                it for row in self.valid for it in certificates.other_figures(self.pool, row)
            ]
            check = check.model_copy(update={"reasons": [*changed, *check.reasons]})
        return self._with_notes(check)

    def peek(self) -> Check:
        """The answer, unless it would cost a try, with no change to any certificate."""
        check = self._stale()
        if check is not None:
            return check
        return self._unchecked() if self._costs_a_try() else self._decide(self._evidence())

    def read(self) -> Check | None:
        check = self.peek()
        if check.status != "stale" and self._costs_a_try():
            return None
        return self._with_notes(check.model_copy(update=self._certification(check)))

    def _certification(self, check: Check, *, with_certificate: bool = True) -> dict[str, Any]:
        """The fields that give a fit judge its certificate, or else the step that issues one."""
        if check.status == "fit" and len(self.valid) < len(self.graded):
            return dict(next_step.certify(self.candidate).fields)
        if check.status == "fit" and with_certificate:
            certificate = certificates.certificate_of(self.valid, self.pool.definition)
            return {"certificate": certificate and self._visible.result(certificate)}
        return {}

    def standing(self, *, with_certificate: bool) -> JudgeStatus:
        check = self.peek()
        fields = {
            name: getattr(check, name)
            for name in JudgeStatus.model_fields
            if name in Check.model_fields
        }
        if check.next_action.kind == "check":
            fields["status"] = None
        fields |= self._certification(check, with_certificate=with_certificate)
        expiries = [certificates.expiry(row, self.pool.definition) for row in self.valid]
        fields |= {"judge": self.candidate.judge, "expires": min(expiries, default=None)}
        return JudgeStatus(**fields)

    def unsettled(self) -> list[LimitCheck]:
        if messages.outdated(self.candidate) or self._costs_a_try():
            return []
        evidence = required(self.pool.definition, self._evidence(), self.candidate.scope)
        return unsettled_limits(evidence)

    def _stale(self, *, despite_incident: bool = False) -> Check | None:
        candidate = self.candidate
        if self.drift.stale_reason and not despite_incident:
            return stale(candidate, [self.drift.stale_reason], next_step.INCIDENT_STEP)
        for member in self.members:
            if member.judge_changed:
                reason = f"Its member {member.judge} has changed. {member.stale_reason}"
                return stale(candidate, [reason], next_step.INCIDENT_STEP)
        if reasons := messages.outdated(candidate):
            return stale(candidate, reasons, next_step.regrade(candidate))
        for version, row in self.certified:
            changes = self.workspace.figures.get(
                ("certificate", row.set_id, row.id, version.id),
                self.pool.stamp,
                partial(certificates.changes, self.pool, version, row),
            )
            if changes and not self.renew:
                if row.version == version.id or certificates.has_graded_labelled(
                    self.pool, version
                ):
                    return stale(candidate, changes, self._renewal(after_change=True))
                return stale(candidate, changes, next_step.regrade(candidate))
            expires = certificates.expiry(row, self.pool.definition)
            if changes or row.version != version.id or now() < expires:
                continue
            reason = f"The certificate of {row.judge} expired on {expires:%Y-%m-%d}."
            if not certificates.has_fresh_evidence(
                self.pool, version, row, self.drift.last_checked
            ):
                step = next_step.fresh_evidence(replace(candidate, criteria=[version.criterion]))
                return stale(candidate, [reason], step)
            if not self.renew:
                return stale(candidate, [reason], self._renewal(after_change=False))
        return None

    def _renewal(self, *, after_change: bool) -> next_step.Step:
        accepted = replace(self.candidate, scope=self._accepted_scope)
        return next_step.renew(accepted, after_change=after_change)

    def _costs_a_try(self) -> bool:
        return any(ledger.is_new_try(self.workspace, self.actor, self.pool, v) for v in self.graded)

    def _unchecked(self) -> Check:
        finding = f"{self.candidate.name} has not been checked against today's holdout verdicts."
        step = next_step.first_check(self.candidate)
        return self.candidate.answer("undecided", finding, [finding], **step.fields)

    def _evidence(self) -> GateEvidence:
        """Record the look in the ledger, and test the limits within its error budget."""
        pool, cache = self.pool, self.workspace.figures
        budgets = ledger.look(self.workspace, self.actor, pool, self.graded)
        with self.workspace.db.read() as session:
            probes = {v.id: latest_probes(session, self.set_id, v.id) for v in self.graded}
        candidate = replace(self.candidate, versions=self.graded)
        evidence = cache.get(
            ("evidence", self.set_id, *(version.id for version in self.graded)),
            (pool.stamp, probes),
            partial(weigh, candidate, pool.definition.strata, budgets, probes),
        )
        limits: list[LimitCheck] = []
        for version in self.graded:
            own = [limit for limit in evidence.limits if limit.criterion == version.criterion]
            limits += with_shown(self.workspace, pool, version, own, afresh=self.renew)
        evidence = replace(evidence, limits=limits)
        if not evidence.with_outcome("open"):
            return evidence
        lasting: list[LimitCheck] = []
        for version, row in self.certified:
            if row in self.valid:
                compute = partial(certificates.lasting_limits, pool, version, row)
                lasting += cache.get(("lasting limits", self.set_id, row.id), pool.stamp, compute)
        return with_implied(replace(evidence, limits=carry_over(evidence.limits, lasting)))

    def _decide(self, evidence: GateEvidence) -> Check:
        """Every role gets the same answer and advice, with the figures that it may see."""
        limits = [
            limit.model_copy(update={"reason": self._visible.limit(limit).reason})
            for limit in evidence.limits
        ]
        notes = list(evidence.notes)
        if self._visible.withholds_strata:
            notes.append(visibility.WITHHELD)
        candidate = replace(self.candidate, versions=self.graded)
        evidence = replace(evidence, limits=limits, notes=notes, per_stratum=self._per_stratum())
        if self.is_current:  # first, since the next step counts what open rounds have left
            candidate = replace(candidate, pool=stop_rounds(self.workspace, candidate, evidence))
        return self._visible.result(
            decide(candidate, evidence, self._visible.hides, self._if_fit_overall())
        )

    def _per_stratum(self) -> list[str]:
        """Where a judge is accepted overall for some criteria, the others keep their own scope."""
        stated = self.pool.definition.limits.scope
        if stated or self.leads_choice or self._accepted_scope == "strata":
            return []
        scopes = certificates.last_scopes(self.workspace, self.pool, self.candidate.judge)
        return [criterion for criterion, scope in scopes.items() if scope == "strata"]

    def _if_fit_overall(self) -> str:
        if self.renew:
            return "`--scope overall --renew` would certify it"
        if len(self.valid) == len(self.graded) and any(r.scope == "overall" for r in self.valid):
            return "it is certified with `--scope overall`"
        if any(row.scope == "strata" for row in self.valid):
            return "it is fit with `--scope overall`"
        if self._may_certify_overall:
            return findings.WOULD_CERTIFY
        return f"a lead's {findings.WOULD_CERTIFY}"

    @cached_property
    def _accepted_scope(self) -> Scope:
        judge, criteria = self.candidate.judge, self.candidate.criteria
        return certificates.accepted_scope(self.workspace, self.pool, judge, criteria)

    @property
    def _may_certify_overall(self) -> bool:
        """Only a lead may lower what the team demands of a judge."""
        return self.actor.has("lead") or self._accepted_scope == "overall"

    def _update_certificates(self, check: Check, evidence: GateEvidence) -> Check:
        if check.status != "fit":
            certificates.revoke(self.workspace, self.actor, self._lost(evidence))
            return check
        if check.scope == "overall" and not self._may_certify_overall:
            note = "No certificate was stored, since only a lead can choose the scope overall."
            return check.model_copy(update={"reasons": [note, *check.reasons]})
        rows, reasons = self.valid, check.reasons
        if self.is_current:
            candidate = self.candidate
            rows = certificates.issue(self.workspace, self.actor, candidate, evidence, rows)
            if len(rows) < len(candidate.versions):
                again = next_step.renewal(self.pool.definition, candidate.judge, "overall")
                note = f"Its certificate for every stratum stays until a lead ends it with {again}."
                return check.model_copy(update={"reasons": [note, *reasons]})
        elif check.scope == "strata":
            rows = [row for row in rows if row.scope == "strata"]
        if check.scope == "overall" and self.pool.definition.limits.scope == "strata":
            reasons = ["Scores and gradings need every stratum, as set.toml states.", *reasons]
        for version, row in zip(self.candidate.versions, rows, strict=False):
            if visibility.sees_holdout(self.actor) and row not in self.valid:
                ledger.publish(self.workspace, self.actor, self.pool, version)
        certificate = certificates.certificate_of(rows, self.pool.definition)
        update = {
            "certificate": certificate and self._visible.result(certificate),
            "reasons": reasons,
        }
        return check.model_copy(update=update)

    def _lost(self, evidence: GateEvidence) -> list[CertificateRow]:
        """A broken limit ends a certificate, and so does a renewal that fails. Unproven strata
        alone end none whose scope is "overall"."""
        broken = {limit.criterion for limit in evidence.with_outcome("broken")}
        overall = required(self.pool.definition, evidence, "overall")
        holds_overall = all(limit.holds for limit in overall.limits)
        return [
            row
            for row in self.own_certificates
            if row.criterion in broken
            or (self.renew and not (row.scope == "overall" and holds_overall))
        ]

    def _with_notes(self, check: Check) -> Check:
        """Add the ledger's count of tries, and the drift monitor's notes."""
        criteria = self.candidate.criteria
        tries, versions = ledger.count_tries(self.workspace, self.pool, check.role, criteria)
        overuse = ledger.overuse_advice(check.set, versions)
        notes = [*overuse, *self.drift.notes, *check.notes]
        if versions and check.status != "stale":
            notes.append(
                f"{messages.REPEATED_LOOKS}, and for the ledger's "
                f"{counted(versions, 'try', 'tries')} of {check.role} judges."
            )
        reasons = check.reasons
        if check.status == "undecided":
            reasons = [*set_aside_notes(self.pool), *reasons, *overuse]
        update = {"notes": notes, "reasons": reasons, "tries": tries, "worn_out": bool(overuse)}
        return check.model_copy(update=update)

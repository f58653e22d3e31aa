"""The gate on a stored set, where it pays for tries and looks and keeps certificates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from judgeops.access import Actor
from judgeops.calibration.report import Withheld
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import default_split
from judgeops.calibration.wording import command, counted, where
from judgeops.gate import messages
from judgeops.gate.decision import decide, stale, weigh
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.results import Check, JudgeStatus, LimitCheck
from judgeops.holdout import certificates, ledger, visibility
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.model.probes import SIGNED_PROBES
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool
from judgeops.store.drift_state import DriftState, drift_state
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
    renew: bool = False,
) -> Check:
    """Whether a judge is fit. A fit answer is stored as a certificate.

    With `renew`, a lead sets the certificate aside and has the gate decide afresh.
    """
    actor.require("lead" if renew else "developer", "renew a certificate" if renew else "check")
    case = _Case(
        workspace, actor, CheckedJudge.of(open_pool(workspace, name), judge, criteria), renew
    )
    return case.explained(_first_answer(case.incident, case.stale, case.recorded))


def known_check(
    workspace: Workspace, actor: Actor, name: str, judge: str, *, criteria: Sequence[str] = ()
) -> Check:
    """As `check_set`, but undecided where the answer would cost a try."""
    actor.require("developer", "check")
    candidate = CheckedJudge.of(open_pool(workspace, name), judge, criteria)
    case = _Case(workspace, actor, candidate, renew=False)
    return case.explained(_first_answer(case.incident, case.stale, case.unchecked, case.recorded))


def certify(workspace: Workspace, actor: Actor, name: str, judge: str) -> Check:
    """Renew in spite of an open drift incident, as its recalibration must."""
    actor.require("lead", "renew a certificate")
    case = _Case(
        workspace, actor, CheckedJudge.of(open_pool(workspace, name), judge, ()), renew=True
    )
    return case.explained(_first_answer(case.stale, case.recorded))


def standings(workspace: Workspace, actor: Actor, name: str) -> list[JudgeStatus]:
    """Each judge at a glance. This never costs a try, and never issues a certificate."""
    actor.require("developer", "see the judges")
    pool = open_pool(workspace, name)
    return [_standing(workspace, actor, pool, judge) for judge in pool.definition.judges]


def _standing(workspace: Workspace, actor: Actor, pool: Pool, judge: str) -> JudgeStatus:
    case = _Case(
        workspace, replace(actor, asks_first=True), CheckedJudge.of(pool, judge, ()), False
    )
    check = _first_answer(case.incident, case.stale, case.unchecked, case.decided)
    if check.status != "stale" and case.costs_a_try:
        said = check.model_dump(include={"role", "finding", "next_step"})
        return JudgeStatus(**said, judge=judge, status=None)
    check = case.explained(check)
    expiries = [certificates.expiry(row, pool.definition) for row in case.valid]
    return JudgeStatus(
        **check.model_dump(include={"role", "status", "finding", "next_step", "labels_needed"}),
        judge=judge,
        expires=min(expiries, default=None),
    )


def _first_answer(*steps: Callable[[], Check | None]) -> Check:
    """Not `or`, since a check is true only if it is fit."""
    return next(check for step in steps if (check := step()) is not None)


@dataclass(frozen=True)
class _Case:
    workspace: Workspace
    actor: Actor
    candidate: CheckedJudge
    renew: bool

    @property
    def pool(self) -> Pool:
        return self.candidate.pool

    @cached_property
    def drift(self) -> DriftState:
        with self.workspace.db.read() as session:
            return drift_state(session, ledger.stored_id(self.pool), self.candidate.judge)

    @cached_property
    def graded(self) -> list[JudgeVersion]:
        """The versions with verdicts on the holdout."""
        return [v for v in self.candidate.versions if default_split(self.pool, v) == "holdout"]

    @property
    def is_current(self) -> bool:
        return self.candidate.name == self.candidate.judge

    @cached_property
    def certified(self) -> list[tuple[JudgeVersion, CertificateRow]]:
        """Each version with the judge's certificate on its criterion. Asking for an earlier
        version by name leaves out those of others."""
        with self.workspace.db.read() as session:
            rows = standing_certificates(session, ledger.stored_id(self.pool), self.candidate.judge)
        return [
            (version, row)
            for version in self.candidate.versions
            for row in rows
            if row.criterion == version.criterion and (self.is_current or row.version == version.id)
        ]

    @property
    def valid(self) -> list[CertificateRow]:
        """The certificates that vouch for these versions, given that none is stale."""
        return [] if self.renew else [row for v, row in self.certified if row.version == v.id]

    def incident(self) -> Check | None:
        if not self.drift.stale_reason:
            return None
        step = "See the judge's drift timeline. Recalibration certifies it again if it is fit."
        return stale(self.candidate, [self.drift.stale_reason], step)

    def stale(self) -> Check | None:
        candidate, name = self.candidate, self.pool.definition.name
        if reasons := messages.outdated(candidate):
            return stale(candidate, reasons, messages.regrade(candidate))
        again = command("check", name, judge=candidate.judge, renew=True)
        renewal = f"a lead can certify it again with {again}."
        for version, row in self.certified:
            same, ends = row.version == version.id, certificates.expiry(row, self.pool.definition)
            changes = partial(certificates.changes, self.pool, version, row)
            key = ("certificate", row.set_id, row.id, version.id)
            reasons = self.workspace.figures.get(key, self.pool.stamp, changes)
            if reasons and not self.renew:
                first = "Once the change is known to be right," if same else "Or"
                step = f"{'' if same else messages.regrade(candidate)} {first} {renewal}"
                return stale(candidate, reasons, step.strip())
            if same and ends <= now() and not reasons:
                monitored = self.drift.last_checked
                if self.renew and certificates.has_fresh_evidence(
                    self.pool, version, row, monitored
                ):
                    continue
                reason = f"The certificate of {row.judge} expired on {ends:%Y-%m-%d}."
                step = f"After fresh labels, fresh verdicts or a drift check, {renewal}"
                return stale(candidate, [reason], step)
        return None

    @cached_property
    def costs_a_try(self) -> bool:
        is_new_try = partial(ledger.is_new_try, self.workspace, self.actor, self.pool)
        return any(map(is_new_try, self.graded))

    def unchecked(self) -> Check | None:
        """The answer for as long as seeing the figures would cost the actor a try."""
        if not self.costs_a_try:
            return None
        finding = f"{self.candidate.name} has not been checked against today's holdout verdicts."
        step = "Check it once you have stopped tuning it, since that check counts as a try."
        return self.candidate.answer("undecided", finding, [finding], next_step=step)

    @cached_property
    def evidence(self) -> GateEvidence:
        """Enters the look in the ledger."""
        set_id = ledger.stored_id(self.pool)
        levels = ledger.look(self.workspace, self.actor, self.pool, self.graded)
        with self.workspace.db.read() as session:
            probes = {v.id: latest_probes(session, set_id, v.id) for v in self.graded}
        compute = partial(weigh, self.on_holdout, self.pool.definition.strata, levels, probes)
        key = ("evidence", set_id, *(version.id for version in self.graded))
        found = self.workspace.figures.get(key, (self.pool.stamp, probes), compute)
        if not any(limit.outcome == "open" for limit in found.limits):
            return found
        lasting = [
            limit
            for version, row in self.certified
            if row in self.valid
            for limit in self.workspace.figures.get(
                ("lasting limits", set_id, row.id),
                self.pool.stamp,
                partial(certificates.lasting_limits, self.pool, version, row),
            )
        ]
        return replace(found, limits=certificates.carried(found.limits, lasting))

    @property
    def on_holdout(self) -> CheckedJudge:
        return replace(self.candidate, versions=self.graded)

    def decided(self) -> Check:
        """Every role gets the same answer and advice, with the figures that it may see."""
        evidence = self.evidence
        worded = [
            limit.model_copy(update={"reason": self._shown(limit).reason})
            for limit in evidence.limits
        ]
        check = decide(self.on_holdout, replace(evidence, limits=worded))
        notes = list(check.notes)
        if any(withheld.strata for withheld in self.withheld.values()):
            notes.append(visibility.WITHHELD)
        return check.model_copy(
            update=self._figures(check.limits, check.results) | {"notes": notes}
        )

    @cached_property
    def withheld(self) -> dict[str, Withheld]:
        """By criterion."""
        strata = partial(visibility.withheld_strata, self.actor, self.pool, split="holdout")
        return {version.criterion: Withheld(strata([version])) for version in self.graded}

    def _figures(
        self, limits: Sequence[LimitCheck], results: Sequence[JudgeFigures]
    ) -> dict[str, object]:
        return {
            "limits": [self._shown(limit) for limit in limits],
            "results": [r for r in results if not self.withheld[r.criterion].hides(r.stratum)],
        }

    def _shown(self, limit: LimitCheck) -> LimitCheck:
        """Of a withheld stratum, and of the probes that group items by what is no declared
        stratum, a developer gets a limit's outcome and no figure."""
        undeclared = limit.limit.removeprefix("probes.") in SIGNED_PROBES
        hidden = undeclared and not visibility.sees_holdout(self.actor)
        if not hidden and not self.withheld[limit.criterion].hides(limit.stratum):
            return limit
        reason = (
            f"The limit {limit.limit} {where(limit.stratum)} is {limit.outcome}; only a lead sees "
            "the figure behind it."
        )
        blank = dict.fromkeys(("value", "bound", "seems", "labels_needed"))
        return limit.model_copy(update=blank | {"reason": reason})

    def recorded(self) -> Check:
        """Decide, and bring the certificates into line with the answer."""
        check = self.decided()
        if check.status == "fit":
            rows = self.valid
            if self.is_current:
                issue = partial(certificates.issue, self.workspace, self.actor, self.candidate)
                rows = issue(self.evidence, rows)
            for version, row in zip(self.candidate.versions, rows, strict=False):
                if visibility.sees_holdout(self.actor) and row not in self.valid:
                    ledger.publish(self.workspace, self.actor, self.pool, version)
            if certificate := certificates.certificate_of(rows, self.pool.definition):
                figures = self._figures(certificate.limits, certificate.results)
                certificate = certificate.model_copy(update=figures)
            return check.model_copy(update={"certificate": certificate})
        if self.renew or check.status == "unfit":
            broken = {each.criterion for each in check.limits if each.outcome == "broken"}
            lost = [row for v, row in self.certified if row.version == v.id]
            lost = [row for row in lost if self.renew or row.criterion in broken]
            certificates.revoke(self.workspace, self.actor, lost)
        return check

    def explained(self, check: Check) -> Check:
        """With what the ledger and the drift monitor have to say."""
        tries, versions = ledger.count_tries(
            self.workspace, self.pool, check.role, self.candidate.criteria
        )
        notes = [*self.drift.notes, *check.notes]
        reasons, worn = check.reasons, versions >= ledger.WORN_OUT_TRIES
        if worn:
            advice = ledger.worn_out_advice(check.set, versions)
            notes.insert(0, advice)
            reasons = [*reasons, advice] if check.status == "undecided" else reasons
        if versions and check.status != "stale":
            notes.append(
                f"The bounds allow for repeated looks, and for the ledger's "
                f"{counted(versions, 'try', 'tries')} of {check.role} judges."
            )
        update = {"notes": notes, "reasons": reasons, "tries": tries, "worn_out": worn}
        return check.model_copy(update=update)

"""Certificates: stored fit results, and what makes them stale."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import Subject, labelled_holdout, significant_shift
from judgeops.calibration.wording import FIGURE_NAMES
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.results import Certificate, LimitCheck
from judgeops.gate.scope import unproven
from judgeops.holdout.fingerprints import (
    families_unmerged,
    label_fingerprint,
    labels_unchanged,
    left_out_ties,
    same_figures,
    unrepresented_items,
    verdict_fingerprint,
    verdicts_unchanged,
)
from judgeops.holdout.ledger import stored_id
from judgeops.model.definition import AGREEMENT_LIMITS, DEFAULT_LIMITS, Scope, SetDefinition
from judgeops.model.identity import digest, now
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import stored_set
from judgeops.store.holdout import last_certificates, standing_certificates
from judgeops.store.tables.holdout import CertificateRow
from judgeops.workspace import Workspace

CERTIFICATE_DAYS = 90


def current_certificate(workspace: Workspace, name: str, judge: str) -> Certificate | None:
    """A judge's latest certificate, even if it has gone stale."""
    stored = stored_set(workspace, name)
    with workspace.db.read() as session:
        rows = standing_certificates(session, stored.id, judge)
    return certificate_of(rows, stored.definition)


def accepted_scope(
    workspace: Workspace, pool: Pool, judge: str, criteria: Sequence[str] = ()
) -> Scope:
    """The scope in which a team relies on a judge: that of set.toml, or else of its certificates.

    A criterion that was never certified needs every stratum.
    """
    if stated := pool.definition.limits.scope:
        return stated
    scopes = last_scopes(workspace, pool, judge)
    certified = {scopes.get(name) for name in criteria or pool.definition.criteria}
    return "overall" if "overall" in certified and None not in certified else "strata"


def last_scopes(workspace: Workspace, pool: Pool, judge: str) -> dict[str, str]:
    """By criterion, the scope of a judge's last certificate. One that has ended still counts, so
    that a recalibration keeps to it."""
    with workspace.db.read() as session:
        rows = last_certificates(session, stored_id(pool), judge)
    return {row.criterion: row.scope for row in rows}


def certificate_of(rows: Sequence[CertificateRow], definition: SetDefinition) -> Certificate | None:
    if not rows:
        return None
    limits = [limit for row in rows for limit in _limits(row)]
    return Certificate(
        id=digest(sorted(row.id for row in rows)),
        judge=rows[-1].judge,
        by=rows[-1].by,
        issued=max(row.issued for row in rows),
        expires=min(expiry(row, definition) for row in rows),
        scope="overall" if any(row.scope == "overall" for row in rows) else "strata",
        unproven=unproven(limits),
        versions={row.criterion: row.version for row in rows},
        rubrics={row.criterion: row.rubric for row in rows},
        labels={row.criterion: row.label_count for row in rows},
        limits=limits,
        results=[JudgeFigures.model_validate(result) for row in rows for result in row.results],
    )


def expiry(row: CertificateRow, definition: SetDefinition) -> datetime:
    """A shorter lifetime applies to certificates already issued, and a longer one does not."""
    return min(row.expires, row.issued + _lifetime(definition, row.criterion))


def changes(pool: Pool, version: JudgeVersion, row: CertificateRow) -> list[str]:
    """Why a certificate is stale for the version now checked, if it is."""
    judge, issued = row.judge, f"{row.issued:%Y-%m-%d}"
    if row.version != version.id:
        if _has_own_evidence(pool, version, row):
            return []
        what = f"The rubric of {row.criterion}" if row.rubric != version.rubric else judge
        return [f"{what} has changed since the certificate of {issued}."]
    reasons = []
    if not verdicts_unchanged(row.verdicts, pool, version):
        reasons.append(f"Verdicts of {judge} have changed since its certificate of {issued}.")
    if not labels_unchanged(row.labels, pool, row.criterion):
        reasons.append(
            f"Labels that the certificate of {issued} rests on have been changed, withdrawn "
            "or retired."
        )
    return reasons


def other_figures(pool: Pool, row: CertificateRow) -> list[str]:
    """How the figures of a valid certificate differ from those that the gate tests today."""
    certificate, reasons = f"The certificate of {row.issued:%Y-%m-%d}", []
    for limit in _limits(row):
        today = pool.definition.limits_of(row.criterion, limit.stratum)
        if limit.limit in AGREEMENT_LIMITS and limit.limit not in today:
            tested = pool.definition.agreement_limit(row.criterion, limit.stratum).name
            reasons.append(
                f"{certificate} showed {FIGURE_NAMES[limit.limit]} on {row.criterion}, and this "
                f"answer tests {FIGURE_NAMES[tested]} in its place. To keep the earlier limit, "
                f"state `{limit.limit} = {limit.threshold:g}` under [limits]."
            )
            break
    if left_out_ties(row.labels, pool, row.criterion):
        reasons.append(
            f"{certificate} left out ratings of {row.criterion} that have no majority. This "
            "answer counts their median, and tests every limit afresh."
        )
    return reasons


def has_fresh_evidence(
    pool: Pool, version: JudgeVersion, row: CertificateRow, monitored: datetime | None
) -> bool:
    """Whether anything has been learnt of the judge since it was certified."""
    later = (time > row.issued for time in (version.used, monitored) if time)
    return any(later) or _label_count(pool, row.criterion) != row.label_count


def lasting_limits(pool: Pool, version: JudgeVersion, row: CertificateRow) -> list[LimitCheck]:
    """The limits that a valid certificate showed to be met. None carry over if the judge's verdicts
    have shifted on items that its labels did not represent, if families have merged, or if the
    figures have another meaning."""
    size, subject = row.labels["size"], Subject(pool, version, "holdout")
    if significant_shift(subject, unrepresented_items(row.labels, pool)):
        return []
    if not (families_unmerged(row.labels, pool) and same_figures(row.labels, pool, row.criterion)):
        return []
    met = [limit for limit in _limits(row) if limit.outcome == "met"]
    if "families" in row.labels:
        return met
    # Format 0001 let labels represent later items, and tested raters and probes at fixed levels.
    if subject.estimates.unsampled[:size].any():
        return []
    return [limit for limit in met if limit.limit in DEFAULT_LIMITS]


def issue(
    workspace: Workspace,
    actor: Actor,
    candidate: CheckedJudge,
    evidence: GateEvidence,
    valid: Sequence[CertificateRow],
) -> list[CertificateRow]:
    """The certificates for a fit answer. A `valid` one stays, and keeps its expiry even where it
    is rewritten for new limits, strata or a wider scope.

    A criterion that was certified in every stratum is so again, if every stratum is shown. If not,
    a valid certificate of that scope stays as it is, and is not returned.
    """
    pool, existing = candidate.pool, {row.criterion: row for row in valid}
    earlier, rows = last_scopes(workspace, pool, candidate.judge), []
    for version in candidate.versions:
        old = existing.get(version.criterion)
        limits = [limit for limit in evidence.limits if limit.criterion == version.criterion]
        scope = candidate.scope
        if earlier.get(version.criterion) == "strata":
            if not unproven(limits):
                scope = "strata"
            elif old:
                continue
        same_terms = old and (old.scope, _terms(_limits(old))) == (scope, _terms(limits))
        if old and same_terms and same_figures(old.labels, pool, version.criterion):
            rows.append(old)
            continue
        issued = old.issued if old else now()
        row = CertificateRow(
            set_id=stored_id(pool),
            judge=version.judge,
            criterion=version.criterion,
            version=version.id,
            rubric=version.rubric,
            by=actor.name,
            issued=issued,
            expires=old.expires if old else issued + _lifetime(pool.definition, version.criterion),
            scope=scope,
            label_count=_label_count(pool, version.criterion),
            verdicts=verdict_fingerprint(pool, version),
            labels=label_fingerprint(pool, version.criterion),
            limits=[limit.to_dict() for limit in limits],
            results=[r.to_dict() for r in evidence.results if r.criterion == version.criterion],
        )
        rows.append(row)
    if added := [row for row in rows if row is not existing.get(row.criterion)]:
        with workspace.db.write() as session:
            session.add_all(added)
    return rows


def revoke(workspace: Workspace, actor: Actor, rows: Sequence[CertificateRow]) -> None:
    if rows:
        with workspace.db.write() as session:
            for row in rows:
                fields = row.model_dump(exclude={"id", "time", "by", "revoked"})
                session.add(CertificateRow(**fields, by=actor.name, revoked=True))


def has_graded_labelled(pool: Pool, version: JudgeVersion) -> bool:
    """Whether a version has verdicts on enough of the labelled holdout."""
    graded = pool.verdicts(version).values[labelled_holdout(pool, version.criterion)] != MISSING
    coverage = pool.definition.limit("coverage", version.criterion, {})
    return bool(len(graded)) and coverage.allows(graded.mean())


def _has_own_evidence(pool: Pool, version: JudgeVersion, row: CertificateRow) -> bool:
    """Whether a new version has graded the labelled holdout itself. Importing the certified
    version's verdicts again, after an edit of set.toml, is not that."""
    if not has_graded_labelled(pool, version):
        return False
    if not verdicts_unchanged(row.verdicts, pool, version):
        return True
    if not version.combination:
        return _has_replies(pool, version)
    certified = {it.judge: it for v in pool.versions if v.id == row.version for it in v.members}
    return all(
        _has_replies(pool, member)
        or _is_same_or_regraded(pool, member, certified.get(member.judge))
        for member in version.members
    )


def _is_same_or_regraded(pool: Pool, member: JudgeVersion, before: JudgeVersion | None) -> bool:
    """Whether a member is anything but a new version with the verdicts of its certified one."""
    if before is None or before.id == member.id:
        return True
    return not verdicts_unchanged(verdict_fingerprint(pool, before), pool, member)


def _has_replies(pool: Pool, version: JudgeVersion) -> bool:
    """Whether its verdicts on the labelled holdout came from calls."""
    graded = labelled_holdout(pool, version.criterion) & (pool.verdicts(version).values != MISSING)
    records = pool.verdict_records(version, np.flatnonzero(graded)[:1])
    return any(verdict.details for _, verdicts in records for verdict in verdicts)


def _limits(row: CertificateRow) -> list[LimitCheck]:
    return [LimitCheck.model_validate(limit) for limit in row.limits]


def _terms(limits: Sequence[LimitCheck]) -> set[tuple[str, str, float, str]]:
    return {(str(limit.stratum), limit.limit, limit.threshold, limit.outcome) for limit in limits}


def _lifetime(definition: SetDefinition, criterion: str) -> timedelta:
    days = definition.criteria[criterion].limits.certificate_days
    return timedelta(days=days or definition.limits.certificate_days or CERTIFICATE_DAYS)


def _label_count(pool: Pool, criterion: str) -> int:
    return int(labelled_holdout(pool, criterion).sum())

"""Certificates: stored fit results, and what makes them stale."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.later_items import significant_shift
from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import Subject, labelled_holdout
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.results import Certificate, LimitCheck
from judgeops.holdout.fingerprints import (
    beyond_labels,
    families_hold,
    labels_hold,
    seal_labels,
    seal_verdicts,
    verdicts_hold,
)
from judgeops.holdout.ledger import stored_id
from judgeops.model.definition import DEFAULT_LIMITS, SetDefinition
from judgeops.model.identity import digest, now
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import stored_set
from judgeops.store.holdout import standing_certificates
from judgeops.store.tables.holdout import CertificateRow
from judgeops.workspace import Workspace

CERTIFICATE_DAYS = 90


def current_certificate(workspace: Workspace, name: str, judge: str) -> Certificate | None:
    """A judge's latest certificate, even if it has gone stale."""
    stored = stored_set(workspace, name)
    with workspace.db.read() as session:
        rows = standing_certificates(session, stored.id, judge)
    return certificate_of(rows, stored.definition)


def certificate_of(rows: Sequence[CertificateRow], definition: SetDefinition) -> Certificate | None:
    if not rows:
        return None
    return Certificate(
        id=digest(sorted(row.id for row in rows)),
        judge=rows[-1].judge,
        by=rows[-1].by,
        issued=max(row.issued for row in rows),
        expires=min(expiry(row, definition) for row in rows),
        versions={row.criterion: row.version for row in rows},
        rubrics={row.criterion: row.rubric for row in rows},
        labels={row.criterion: row.label_count for row in rows},
        limits=[LimitCheck.model_validate(each) for row in rows for each in row.limits],
        results=[JudgeFigures.model_validate(each) for row in rows for each in row.results],
    )


def expiry(row: CertificateRow, definition: SetDefinition) -> datetime:
    """A shorter term applies to certificates already issued, and a longer one does not."""
    return min(row.expires, row.issued + _term(definition, row.criterion))


def changes(pool: Pool, version: JudgeVersion, row: CertificateRow) -> list[str]:
    """What has happened to the grounds of a certificate, as seen from the version now checked."""
    judge, issued = row.judge, f"{row.issued:%Y-%m-%d}"
    if row.version != version.id:
        if _has_own_evidence(pool, version, row):
            return []
        what = f"The rubric of {row.criterion}" if row.rubric != version.rubric else judge
        return [f"{what} has changed since the certificate of {issued}."]
    found = []
    if not verdicts_hold(row.verdicts, pool, version):
        found.append(f"Verdicts of {judge} have changed since its certificate of {issued}.")
    if not labels_hold(row.labels, pool, row.criterion):
        found.append(
            f"Labels that the certificate of {issued} rests on have been changed, withdrawn "
            "or retired."
        )
    return found


def has_fresh_evidence(
    pool: Pool, version: JudgeVersion, row: CertificateRow, monitored: datetime | None
) -> bool:
    """Whether anything has been learnt of the judge since it was certified."""
    later = (time > row.issued for time in (version.used, monitored) if time)
    return any(later) or _label_count(pool, row.criterion) != row.label_count


def lasting_limits(pool: Pool, version: JudgeVersion, row: CertificateRow) -> list[LimitCheck]:
    """The limits that a valid certificate showed on grounds that still stand: the judge treats the
    items that its labels did not speak for as it treats the others, and no families have merged."""
    size, subject = row.labels["size"], Subject(pool, version, "holdout")
    if significant_shift(subject, beyond_labels(row.labels, pool)):
        return []
    if not families_hold(row.labels, pool):
        return []
    met = [each for each in map(LimitCheck.model_validate, row.limits) if each.outcome == "met"]
    if "families" in row.labels:
        return met
    # Format 0001 let labels speak for later items, and tested raters and probes at fixed levels.
    if subject.estimates.unsampled[:size].any():
        return []
    return [limit for limit in met if limit.limit in DEFAULT_LIMITS]


def carried(limits: Sequence[LimitCheck], lasting: Sequence[LimitCheck]) -> list[LimitCheck]:
    """A limit that a valid certificate showed stays met while further labels still put the figure
    within it. Later looks are held to a stricter level, which alone must not undo a decision."""
    shown = {(each.criterion, str(each.stratum), each.limit): each for each in lasting}

    def carry(check: LimitCheck) -> LimitCheck:
        before = shown.get((check.criterion, str(check.stratum), check.limit))
        if before is None or check.outcome != "open" or check.seems != "within":
            return check
        if not check.allows(before.bound):
            return check
        update = {"outcome": "met", "bound": before.bound, "labels_needed": None}
        return check.model_copy(update=update | {"reason": f"When certified: {before.reason}"})

    return list(map(carry, limits))


def issue(
    workspace: Workspace,
    actor: Actor,
    candidate: CheckedJudge,
    evidence: GateEvidence,
    valid: Sequence[CertificateRow],
) -> list[CertificateRow]:
    """The certificates for a fit answer. A `valid` one stays, and keeps its expiry even where it
    is rewritten for new limits or strata."""
    pool, kept = candidate.pool, {row.criterion: row for row in valid}
    rows = []
    for version in candidate.versions:
        old = kept.get(version.criterion)
        limits = [each for each in evidence.limits if each.criterion == version.criterion]
        if old and _terms(limits) == _terms(list(map(LimitCheck.model_validate, old.limits))):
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
            expires=old.expires if old else issued + _term(pool.definition, version.criterion),
            label_count=_label_count(pool, version.criterion),
            verdicts=seal_verdicts(pool, version),
            labels=seal_labels(pool, version.criterion),
            limits=[each.to_dict() for each in limits],
            results=[r.to_dict() for r in evidence.results if r.criterion == version.criterion],
        )
        rows.append(row)
    if added := [row for row in rows if row is not kept.get(row.criterion)]:
        with workspace.db.write() as session:
            session.add_all(added)
    return rows


def revoke(workspace: Workspace, actor: Actor, rows: Sequence[CertificateRow]) -> None:
    if rows:
        with workspace.db.write() as session:
            for row in rows:
                kept = row.model_dump(exclude={"id", "time", "by", "revoked"})
                session.add(CertificateRow(**kept, by=actor.name, revoked=True))


def _has_own_evidence(pool: Pool, version: JudgeVersion, row: CertificateRow) -> bool:
    """Whether a new version has graded the labelled holdout itself. Importing the certified
    version's verdicts again, after an edit of set.toml, is not that."""
    labelled = np.flatnonzero(labelled_holdout(pool, row.criterion))
    graded = pool.verdicts(version).values[labelled] != MISSING
    coverage = pool.definition.limit("coverage", row.criterion, {})
    if not len(labelled) or not coverage.allows(graded.mean()):
        return False
    if not verdicts_hold(row.verdicts, pool, version):
        return True
    records = pool.verdict_records(version, labelled[graded][:1])
    return any(each.details for calls in records.values() for each in calls)


def _terms(limits: Sequence[LimitCheck]) -> set[tuple[str, str, float, str]]:
    return {(str(each.stratum), each.limit, each.threshold, each.outcome) for each in limits}


def _term(definition: SetDefinition, criterion: str) -> timedelta:
    days = definition.criteria[criterion].limits.certificate_days
    return timedelta(days=days or definition.limits.certificate_days or CERTIFICATE_DAYS)


def _label_count(pool: Pool, criterion: str) -> int:
    return int(labelled_holdout(pool, criterion).sum())

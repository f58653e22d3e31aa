"""Read the ledger and the certificates."""

from sqlalchemy import func
from sqlmodel import Session, col, select

from judgeops.store.tables.holdout import CertificateRow, HoldoutLook, HoldoutView, ShownLimits


def latest_looks(session: Session, set_id: int) -> list[HoldoutLook]:
    """The last look of each try, oldest first."""
    last = (
        select(HoldoutLook.attempt, func.max(HoldoutLook.number).label("number"))
        .where(HoldoutLook.set_id == set_id)
        .group_by(col(HoldoutLook.attempt))
        .subquery()
    )
    query = select(HoldoutLook).where(
        HoldoutLook.set_id == set_id,
        HoldoutLook.attempt == last.c.attempt,
        HoldoutLook.number == last.c.number,
    )
    return list(session.exec(query.order_by(col(HoldoutLook.began), HoldoutLook.judge)))


def latest_views(session: Session, set_id: int) -> list[HoldoutView]:
    """The last view of each try, oldest first."""
    last = (
        select(func.max(HoldoutView.number))
        .where(HoldoutView.set_id == set_id)
        .group_by(col(HoldoutView.attempt))
    )
    query = select(HoldoutView).filter_by(set_id=set_id).where(col(HoldoutView.number).in_(last))
    return list(session.exec(query.order_by(col(HoldoutView.number), col(HoldoutView.time))))


def latest_shown(session: Session, set_id: int, attempt: str) -> ShownLimits | None:
    query = select(ShownLimits).filter_by(set_id=set_id, attempt=attempt)
    return session.exec(query.order_by(col(ShownLimits.time).desc()).limit(1)).first()


def ledger_size(session: Session, set_id: int) -> list[int]:
    """The numbers of looks and of views. Both are only ever added to."""
    return [
        session.exec(select(func.count()).where(model.set_id == set_id)).one()
        for model in (HoldoutLook, HoldoutView)
    ]


def further_tries(session: Session, set_id: int) -> list[HoldoutView]:
    query = select(HoldoutView).filter_by(set_id=set_id, further_try=True)
    return list(session.exec(query))


def was_certified(session: Session, look: HoldoutLook, scope: str) -> bool:
    """Whether the try that `look` belongs to led to a certificate that covers `scope`."""
    query = select(CertificateRow.id).filter_by(set_id=look.set_id, version=look.version)
    in_scope = col(CertificateRow.scope).in_([scope, "strata"])
    query = query.where(CertificateRow.issued >= look.began, in_scope)
    return session.exec(query).first() is not None


def standing_certificates(session: Session, set_id: int, judge: str) -> list[CertificateRow]:
    """A judge's certificates that nothing has superseded or revoked, oldest first."""
    return [row for row in last_certificates(session, set_id, judge) if not row.revoked]


def last_certificates(session: Session, set_id: int, judge: str) -> list[CertificateRow]:
    """A judge's last certificate on each criterion, even if it was revoked."""
    query = select(CertificateRow).filter_by(set_id=set_id, judge=judge)
    rows = session.exec(query.order_by(col(CertificateRow.time), CertificateRow.id))
    return list({row.criterion: row for row in rows}.values())

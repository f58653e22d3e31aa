"""Between incidents: ask for fresh labels now and then, and warn before a certificate expires."""

from contextlib import suppress
from datetime import timedelta

from judgeops.calibration.wording import command
from judgeops.drift.recalibration.label_requests import LabelRequests
from judgeops.drift.recalibration.regrading import grade
from judgeops.drift.selections import current_versions, fresh_items, gradable, labelled, ungraded
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.gate.results import Certificate
from judgeops.holdout.certificates import current_certificate
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import digest, now
from judgeops.model.pool import Pool

REMINDER = timedelta(days=14)


def standing_certificate(monitor: StoredMonitor, pool: Pool) -> Certificate | None:
    """The latest certificate, if it is about the judge's current versions."""
    certificate = current_certificate(monitor.workspace, monitor.set_name, monitor.judge)
    ids = {version.id for version in current_versions(pool, monitor.judge).values()}
    return certificate if certificate and ids.issuperset(certificate.versions.values()) else None


def grade_fresh_labels(monitor: StoredMonitor, pool: Pool) -> Pool:
    """The pool once the judge has graded the freshly labelled items. Call only while the canary
    is clear, or another model's verdicts would join this version's."""
    items = fresh_items(pool, monitor.row.reference_labels) & labelled(pool)
    items &= gradable(pool, monitor.judge) & ungraded(pool, monitor.judge)
    if not items.any() or not can_call(pool.definition, monitor.judge):
        return pool
    with suppress(InputError, UnavailableError):  # the next check tries again, or reports an outage
        grade(monitor, pool, items)
    return monitor.pool()


def top_up(monitor: StoredMonitor, pool: Pool) -> list[str]:
    """Draw the top-up if it is due, from recent traffic where there is any."""
    options = monitor.options
    if not options.top_up or now() < monitor.row.topped_up + timedelta(days=options.top_up_days):
        return []
    requests = LabelRequests.of(monitor, pool, f"top-up of {monitor.judge}")
    drawn = requests.more(options.top_up, monitor.row.reference_items)
    drawn = drawn or requests.more(options.top_up, 0)
    if drawn is None:
        return ["A top-up of labels is due, and no unlabelled item is left. Import recent traffic."]
    if not requests.waiting:
        monitor.save_now(topped_up=now())
    return [drawn.advice()]


def remind(monitor: StoredMonitor, certificate: Certificate) -> list[str]:
    """One alert for each certificate. It opens no incident."""
    if now() < certificate.expires - REMINDER:
        return []
    verb = "expires" if now() < certificate.expires else "expired"
    summary = (
        f"The certificate of {quoted(monitor.judge)} {verb} on {certificate.expires:%Y-%m-%d}, "
        "after which `judgeops check` answers stale."
    )
    renewal = command("check", monitor.set_name, judge=monitor.judge, renew=True)
    if monitor.row.reminded != certificate.expires:
        with monitor.workspace.db.write() as session:
            monitor.save(session, reminded=certificate.expires)
            monitor.alert(
                session,
                "certificate.expiring",
                digest(certificate.id, now().isoformat()),
                "needs its certificate renewed",
                summary=summary,
                next_step=f"A lead can renew it with {renewal}.",
            )
    return [summary]

"""Look after a certificate between incidents: top its labels up, and warn before it expires."""

from contextlib import suppress
from datetime import timedelta

from judgeops.calibration.wording import command
from judgeops.drift.recalibration.label_requests import LabelRequests
from judgeops.drift.recalibration.regrading import gradable, grade, ungraded
from judgeops.drift.triggers.fresh_labels import fresh_items, labelled
from judgeops.drift.watch import Watch
from judgeops.errors import InputError, UnavailableError, quoted
from judgeops.gate.results import Certificate
from judgeops.holdout.certificates import current_certificate
from judgeops.judges.endpoints import can_call
from judgeops.model.identity import digest, now
from judgeops.model.pool import Pool

REMINDER = timedelta(days=14)


def standing_certificate(watch: Watch, pool: Pool) -> Certificate | None:
    """The latest certificate, if it is about the judge's current versions."""
    certificate = current_certificate(watch.workspace, watch.set_name, watch.judge)
    current = (pool.version(watch.judge, criterion) for criterion in pool.definition.criteria)
    ids = {each.id for each in current if each}
    return certificate if certificate and ids.issuperset(certificate.versions.values()) else None


def grade_fresh_labels(watch: Watch, pool: Pool) -> Pool:
    """The pool once the judge has graded the freshly labelled items. Call only while the canary
    is clear, or another model's verdicts would join this version's."""
    wanted = fresh_items(pool, watch.row.reference_labels) & labelled(pool)
    wanted &= gradable(pool, watch.judge) & ungraded(pool, watch.judge)
    if not wanted.any() or not can_call(pool.definition, watch.judge):
        return pool
    with suppress(InputError, UnavailableError):  # the next check tries again, or reports an outage
        grade(watch, pool, wanted)
    return watch.pool()


def top_up(watch: Watch, pool: Pool) -> list[str]:
    """Draw the top-up if it is due, from recent traffic where there is any."""
    options = watch.options
    if not options.top_up or now() < watch.row.topped_up + timedelta(days=options.top_up_days):
        return []
    requests = LabelRequests.of(watch, pool, f"top-up of {watch.judge}"[:200])
    drawn = requests.more(options.top_up, watch.row.reference_items)
    drawn = drawn or requests.more(options.top_up, 0)
    if drawn is None:
        return ["A top-up of labels is due, and no unlabelled item is left. Import recent traffic."]
    if not requests.waiting:
        with watch.workspace.db.write() as session:
            watch.save(session, topped_up=now())
    return [drawn.advice()]


def remind(watch: Watch, certificate: Certificate) -> list[str]:
    """One alert for each certificate. It opens no incident."""
    if now() < certificate.expires - REMINDER:
        return []
    verb = "expires" if now() < certificate.expires else "expired"
    summary = (
        f"The certificate of {quoted(watch.judge)} {verb} on {certificate.expires:%Y-%m-%d}, "
        "after which `judgeops check` answers stale."
    )
    renewal = command("check", watch.set_name, judge=watch.judge, renew=True)
    if watch.row.reminded != certificate.expires:
        with watch.workspace.db.write() as session:
            watch.save(session, reminded=certificate.expires)
            watch.alert(
                session,
                "certificate.expiring",
                digest(certificate.id, now().isoformat()),
                "needs its certificate renewed",
                summary=summary,
                next_step=f"A lead can renew it with {renewal}.",
            )
    return [summary]

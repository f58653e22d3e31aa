"""Set a monitor up, change it, and hand its canary to a team that calls its own judge."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.alerts.channels import require_channels
from judgeops.drift.answers import SentVerdict, received
from judgeops.drift.canary import REPEATS, choose_questions, new_baseline
from judgeops.drift.check import follow_up, run_check
from judgeops.drift.options import MonitorOptions
from judgeops.drift.recalibration.plan import RecalibrationPlan
from judgeops.drift.results import DriftCheck
from judgeops.drift.timeline import Timeline, read_timeline
from judgeops.drift.triggers.fresh_labels import labelled
from judgeops.drift.watch import Watch
from judgeops.errors import InputError, LimitError, NotFoundError, quoted
from judgeops.files.items import item_json
from judgeops.holdout.ledger import stored_id
from judgeops.judges.endpoints import can_call, endpoint_of
from judgeops.model.chunks import item_size
from judgeops.model.definition import Criterion
from judgeops.model.identity import now
from judgeops.results import Result
from judgeops.sets.opening import open_pool
from judgeops.store.tables.drift import MonitorRow
from judgeops.validation import validated
from judgeops.workspace import Workspace

_LARGEST_EXPORT = 20 * size_limits.ITEM_BYTES
"""An export is held in memory. The smallest canary always fits."""


class Canary(Result):
    """Items as in `items.jsonl`, without their labels. Each names the `criterion` to grade it on,
    and a pair is graded in both orders. `repeats` is how many gradings the monitor waits for."""

    set: str
    judge: str
    repeats: int
    criteria: dict[str, Criterion]
    items: list[dict[str, Any]]


def set_up_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, options: Mapping[str, object]
) -> Watch:
    """Create the monitor, or change those of its `options` that are given. This calls no judge:
    a new monitor is due at once, and its first check takes the baseline."""
    actor.require("lead", "set up a drift monitor")
    pool = open_pool(workspace, name)
    judge = pool.definition.judge_name(judge)
    with workspace.db.exclusive(
        "monitor", name, judge, doing=f"setting up the monitor of {judge!r} on the set {name!r}"
    ):
        if existing := Watch.find(workspace, name, judge):
            return _configure(existing, options)
        chosen = _checked(workspace, options)
        if not pool.size:
            raise InputError(f"The set {quoted(name)} has no items. Import some first.")
        if can_call(pool.definition, judge):
            endpoint_of(workspace.settings, judge, pool.definition.judges[judge])
        row = MonitorRow(
            set_id=stored_id(pool),
            judge=judge,
            options=chosen.model_dump(mode="json"),
            by=actor.name,
            due=now(),
            overdue=chosen.overdue_after(now()),
            reference_items=pool.size,
            reference_labels=np.flatnonzero(labelled(pool)).tolist(),
        )
        watch = Watch(workspace, name, row)
        baseline = new_baseline(pool, judge, choose_questions(pool, judge, chosen.canary))
        with workspace.db.write() as session:
            session.add(row)
            session.flush()
            watch.save_baseline(session, baseline)
    return watch


def take_baseline(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    options: Mapping[str, object],
    verdicts: list[SentVerdict] | None = None,
) -> DriftCheck:
    """Set the monitor up and take its baseline now. One that it already has is first checked
    against, since replacing it unseen would hide a change."""
    with set_up_monitor(workspace, actor, name, judge, options).locked() as watch:
        pool, baseline, incident = watch.pool(), watch.baseline(), watch.open_incident()
        if verdicts is not None:
            received(pool, baseline.questions, verdicts, REPEATS)
            if incident and RecalibrationPlan.model_validate(incident.plan).regrade:
                raise InputError(f"The new version comes before its baseline. {incident.next_step}")
        renewing = baseline.answers is not None
        record, cause = run_check(watch, verdicts)
        if renewing and record.canary and record.status == "clear":
            questions = baseline.questions
            if verdicts is None:
                questions = choose_questions(pool, watch.judge, watch.options.canary)
            renewed = new_baseline(pool, watch.judge, questions)
            record, cause = run_check(watch.fresh(), verdicts, renewed)
        notes = [] if _has_alerts(watch) else ["No alert is configured, so nobody will be told."]
        said: dict[str, object] = {"notes": record.notes + notes}
        if record.status == "clear":
            said["finding"] = "The monitor is set up, and watches the traffic and the labels."
        return follow_up(watch, record.model_copy(update=said), cause)


def configure_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, options: Mapping[str, object]
) -> Timeline:
    """Change those of a monitor's options that are given."""
    actor.require("lead", "change a drift monitor")
    _configure(Watch.named(workspace, name, judge), options)
    return read_timeline(workspace, actor, name, judge)


def set_paused(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, paused: bool = True
) -> Timeline:
    """A paused monitor calls no judge by itself. Its incident stays open; its alerts still go."""
    actor.require("lead", "pause or resume a drift monitor")
    watch = Watch.named(workspace, name, judge)
    if paused != watch.row.paused:
        with workspace.db.write() as session:
            watch.save(session, paused=paused, overdue=watch.options.overdue_after(now()))
    return read_timeline(workspace, actor, name, judge)


def request_check(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> None:
    """Have the job engine check at once."""
    actor.require("lead", "run a drift check")
    watch = Watch.named(workspace, name, judge)
    if watch.row.paused:
        raise InputError("The monitor is paused. Resume it first.")
    with workspace.db.write() as session:
        watch.save(session, due=now())


def acknowledge(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Timeline:
    """Say who is dealing with the open incident. It stays open, and the judge stays stale."""
    actor.require("developer", "acknowledge an incident")
    if (incident := Watch.named(workspace, name, judge).open_incident()) is None:
        raise NotFoundError("The judge has no open incident to acknowledge.")
    if incident.acknowledged is None:
        incident.acknowledged, incident.acknowledged_by = now(), actor.name
        with workspace.db.write() as session:
            session.add(incident)
    return read_timeline(workspace, actor, name, judge)


def export_canary(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Canary:
    """For leads only: the canary shows where the judge errs, on the holdout too."""
    actor.require("lead", "export the canary")
    watch = Watch.named(workspace, name, judge)
    baseline = watch.baseline()
    criteria = {question.position: question.criterion for question in baseline.questions}
    pool = watch.pool()
    items = pool.items(criteria)
    if sum(map(item_size, items)) > _LARGEST_EXPORT:
        raise LimitError(
            f"The canary's items have over {_LARGEST_EXPORT // size_limits.MIB} MiB, which is "
            "too much to export. Take a baseline with fewer, using --canary."
        )
    return Canary(
        set=name,
        judge=watch.judge,
        repeats=REPEATS if baseline.answers is None else 1,
        criteria={each: pool.definition.criteria[each] for each in criteria.values()},
        items=[
            item_json(item) | {"criterion": criterion}
            for item, criterion in zip(items, criteria.values(), strict=True)
        ],
    )


def _checked(workspace: Workspace, options: Mapping[str, object]) -> MonitorOptions:
    chosen = validated(MonitorOptions, options, "The monitor")
    names = tuple(require_channels(workspace.settings, chosen.alerts))
    return chosen if chosen.alerts is None else chosen.model_copy(update={"alerts": names})


def _configure(watch: Watch, options: Mapping[str, object]) -> Watch:
    was, chosen = watch.options, _checked(watch.workspace, {**watch.row.options, **options})
    changes: dict[str, object] = {"options": chosen.model_dump(mode="json")}
    if (chosen.schedule, chosen.timezone) != (was.schedule, was.timezone):
        last = watch.row.checked or watch.row.created
        changes |= {"due": chosen.due_after(last), "overdue": chosen.overdue_after(now())}
    with watch.workspace.db.write() as session:
        watch.save(session, **changes)
    return watch.fresh()


def _has_alerts(watch: Watch) -> bool:
    return bool(require_channels(watch.workspace.settings, watch.options.alerts))

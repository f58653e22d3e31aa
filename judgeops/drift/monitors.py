"""Set a monitor up, change it, and export its canary for a team that calls its own judge."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from judgeops import size_limits
from judgeops.access import Actor
from judgeops.alerts.channels import require_channels
from judgeops.drift.answers import SentVerdict, received
from judgeops.drift.canary import REPEATS, choose_questions, new_baseline
from judgeops.drift.check import follow_up, run_check
from judgeops.drift.incidents import plan_of
from judgeops.drift.options import MonitorOptions
from judgeops.drift.results import DriftCheck
from judgeops.drift.selections import labelled
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.drift.timeline import Timeline, read_timeline
from judgeops.errors import InputError, LimitError, NotFoundError, quoted
from judgeops.files.items import item_json
from judgeops.holdout.ledger import stored_id
from judgeops.judges.endpoints import can_call, endpoint_of
from judgeops.model.definition import Criterion
from judgeops.model.identity import now
from judgeops.model.records import item_size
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
) -> StoredMonitor:
    """Create the monitor, or change those of its `options` that are given. This calls no judge:
    a new monitor is due at once, and its first check takes the baseline."""
    actor.require("lead", "set up a drift monitor")
    pool = open_pool(workspace, name)
    judge = pool.definition.judge_name(judge)
    doing = f"setting up the monitor of {judge!r} on the set {name!r}"
    with workspace.db.exclusive("monitor", name, judge, doing=doing):
        if existing := StoredMonitor.find(workspace, name, judge):
            return _configure(existing, options)
        chosen = _valid_options(workspace, options)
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
        monitor = StoredMonitor(workspace, name, row)
        baseline = new_baseline(pool, judge, choose_questions(pool, judge, chosen.canary))
        with workspace.db.write() as session:
            session.add(row)
            session.flush()
            monitor.save_baseline(session, baseline)
    return monitor


def take_baseline(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    options: Mapping[str, object],
    verdicts: list[SentVerdict] | None = None,
) -> DriftCheck:
    """Set the monitor up and take its baseline now. If it already has one, a check runs first,
    since replacing the baseline untested could hide a change."""
    with set_up_monitor(workspace, actor, name, judge, options).locked() as monitor:
        pool, baseline, incident = monitor.pool(), monitor.baseline(), monitor.open_incident()
        if verdicts is not None:
            received(pool, baseline.questions, verdicts, REPEATS)
            if incident and plan_of(monitor, incident).regrade:
                raise InputError(
                    f"A new baseline has to wait for the new version. {incident.next_step}"
                )
        renewing = baseline.answers is not None
        record, cause = run_check(monitor, verdicts)
        if renewing and record.canary and record.status == "clear":
            questions = baseline.questions
            if verdicts is None:
                questions = choose_questions(pool, monitor.judge, monitor.options.canary)
            renewed = new_baseline(pool, monitor.judge, questions)
            record, cause = run_check(monitor.reloaded(), verdicts, renewed)
        update: dict[str, object] = {}
        if not require_channels(workspace.settings, monitor.options.alerts):
            update["notes"] = [*record.notes, "No alert is configured, so nobody will be told."]
        if record.status == "clear":
            update["finding"] = "The monitor is set up, and watches the traffic and the labels."
        return follow_up(monitor, record.model_copy(update=update), cause)


def configure_monitor(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, options: Mapping[str, object]
) -> Timeline:
    """Change those of a monitor's options that are given."""
    actor.require("lead", "change a drift monitor")
    _configure(StoredMonitor.named(workspace, name, judge), options)
    return read_timeline(workspace, actor, name, judge)


def set_paused(
    workspace: Workspace, actor: Actor, name: str, judge: str | None, paused: bool = True
) -> Timeline:
    """A paused monitor calls no judge by itself. Its incident stays open; its alerts still go."""
    actor.require("lead", "pause or resume a drift monitor")
    monitor = StoredMonitor.named(workspace, name, judge)
    if paused != monitor.row.paused:
        monitor.save_now(paused=paused, overdue=monitor.options.overdue_after(now()))
    return read_timeline(workspace, actor, name, judge)


def request_check(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> None:
    """Have a worker check at once."""
    actor.require("lead", "run a drift check")
    monitor = StoredMonitor.named(workspace, name, judge)
    if monitor.row.paused:
        raise InputError("The monitor is paused. Resume it first.")
    monitor.save_now(due=now())


def acknowledge(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Timeline:
    """Say who is dealing with the open incident. It stays open, and the judge stays stale."""
    actor.require("developer", "acknowledge an incident")
    incident = StoredMonitor.named(workspace, name, judge).open_incident()
    if incident is None:
        raise NotFoundError("The judge has no open incident to acknowledge.")
    if incident.acknowledged is None:
        incident.acknowledged, incident.acknowledged_by = now(), actor.name
        with workspace.db.write() as session:
            session.add(incident)
    return read_timeline(workspace, actor, name, judge)


def export_canary(workspace: Workspace, actor: Actor, name: str, judge: str | None) -> Canary:
    """For leads only: the canary shows where the judge errs, on the holdout too."""
    actor.require("lead", "export the canary")
    monitor = StoredMonitor.named(workspace, name, judge)
    baseline = monitor.baseline()
    criteria = {question.position: question.criterion for question in baseline.questions}
    pool = monitor.pool()
    items = pool.items(criteria)
    if sum(map(item_size, items)) > _LARGEST_EXPORT:
        raise LimitError(
            f"The canary's items have over {_LARGEST_EXPORT // size_limits.MIB} MiB, which is "
            "too much to export. Take a baseline with fewer, using --canary."
        )
    return Canary(
        set=name,
        judge=monitor.judge,
        repeats=baseline.repeats,
        criteria={key: pool.definition.criteria[key] for key in criteria.values()},
        items=[
            item_json(item) | {"criterion": criterion}
            for item, criterion in zip(items, criteria.values(), strict=True)
        ],
    )


def _valid_options(workspace: Workspace, options: Mapping[str, object]) -> MonitorOptions:
    chosen = validated(MonitorOptions, options, "The monitor")
    names = tuple(require_channels(workspace.settings, chosen.alerts))
    return chosen if chosen.alerts is None else chosen.model_copy(update={"alerts": names})


def _configure(monitor: StoredMonitor, options: Mapping[str, object]) -> StoredMonitor:
    old, new = (
        monitor.options,
        _valid_options(monitor.workspace, {**monitor.row.options, **options}),
    )
    changes: dict[str, object] = {"options": new.model_dump(mode="json")}
    if (new.schedule, new.timezone) != (old.schedule, old.timezone):
        last = monitor.row.checked or monitor.row.created
        changes |= {"due": new.due_after(last), "overdue": new.overdue_after(now())}
    monitor.save_now(**changes)
    return monitor.reloaded()

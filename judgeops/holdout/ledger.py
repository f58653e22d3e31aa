"""The ledger: the record of every look at a stored set's holdout figures.

Each judge version that is tried against the holdout takes a share of the gate's risk of a wrong
"fit". Development judges share one risk, and evaluation judges another, since a team picks one
judge for each role. Each different view that a developer gets is a try too (see `views`). One that
only adds verdicts takes no further risk: until then, the gate counted them against the judge.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial

from judgeops.access import Actor
from judgeops.calibration.subjects import Subject, default_split, labelled_holdout
from judgeops.calibration.wording import command, counted, joined
from judgeops.errors import NotFoundError, TryNeededError, UnavailableError, listed, quoted
from judgeops.gate.decision import check_limits
from judgeops.gate.error_budget import ErrorBudget, risk_of_try
from judgeops.holdout import allowances
from judgeops.holdout.fingerprints import verdict_fingerprint, verdicts_unchanged
from judgeops.holdout.ledger_types import HoldoutRound, Ledger, LedgerEntry
from judgeops.holdout.views import Breakdown, PlannedView, plan_views, same_view
from judgeops.holdout.visibility import sees_holdout
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool
from judgeops.store.holdout import (
    further_tries,
    latest_looks,
    latest_views,
    ledger_size,
    was_certified,
)
from judgeops.store.imports import has_unseen, mark_seen
from judgeops.store.rounds import mark_retired
from judgeops.store.tables.base import SetHistory
from judgeops.store.tables.holdout import HoldoutLook, Retirement
from judgeops.workspace import Workspace

OVERUSED_AT = 10
"""Versions tried. The tenth gets under 1% of the risk, so a fresh holdout is then advised."""
_EVER = datetime.min.replace(tzinfo=UTC)
_IMPORTED = ""
"""The source of labels that no round drew."""


def look(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    versions: Sequence[JudgeVersion],
    breakdowns: Sequence[Breakdown] = (),
) -> dict[str, ErrorBudget]:
    """Call before computing these versions' holdout figures. It records the tries that they cost,
    or refuses. Looking again at the same view is free, and so is a holdout without labels.
    Returns their error budgets, by version id."""
    ids = tuple(sorted({version.id for version in versions}))
    if not ids:
        return {}
    record = partial(_record, workspace, actor, pool, ids, breakdowns)
    key = ("look", pool.set_id, ids, sees_holdout(actor), *breakdowns)
    return workspace.figures.get(key, pool.stamp, record)


def open_subject(
    workspace: Workspace | None, actor: Actor, pool: Pool, version: JudgeVersion
) -> Subject:
    """A version's figures on the split that its report shows, once the look is recorded. Show
    them only where `visibility.withheld_strata` or `visibility.may_group` allows."""
    split = default_split(pool, version)
    if workspace and split == "holdout":
        look(workspace, actor, pool, [version])
    return Subject(pool, version, split)


def require_tries(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    versions: Sequence[JudgeVersion],
    breakdowns: Sequence[Breakdown] = (),
) -> None:
    """Refuse as `look` would, and record nothing."""
    _require(workspace, actor, pool, _plan(workspace, actor, pool, versions, breakdowns))


def is_new_try(workspace: Workspace, actor: Actor, pool: Pool, version: JudgeVersion) -> bool:
    """Whether showing this version's holdout figures to the actor would cost a try."""
    with workspace.db.read() as session:
        size = ledger_size(session, stored_id(pool))
    return workspace.figures.get(
        ("untried", pool.set_id, version.id, sees_holdout(actor)),
        (pool.stamp, size),
        lambda: any(view.is_try for view in _plan(workspace, actor, pool, [version])),
    )


def untried(workspace: Workspace, actor: Actor, name: str) -> list[str]:
    """The judges whose default report would cost the actor a try."""
    actor.require("developer", "see the ledger")
    pool = open_pool(workspace, name)

    def costs(judge: str, criterion: str) -> bool:
        version = pool.version(judge, criterion)
        if version is None or not pool.definition.criteria[criterion].stands(version.rubric):
            return False
        on_holdout = default_split(pool, version) == "holdout"
        return on_holdout and is_new_try(workspace, actor, pool, version)

    criteria = pool.definition.criteria
    return [judge for judge in pool.definition.judges if any(costs(judge, c) for c in criteria)]


def publish(workspace: Workspace, actor: Actor, pool: Pool, version: JudgeVersion) -> None:
    """Give developers today's view of a version at no cost, as a lead's new certificate does."""
    with holdout_lock(workspace, pool):
        if last := _last_look(active_looks(workspace, pool), pool, version):
            view = PlannedView.of_today(pool, version, last.attempt, is_try=False)
            row = view.row(last, _last_view_number(workspace, pool) + 1, actor)
            with workspace.db.write() as session:
                session.add(row)


def open_tries(workspace: Workspace, pool: Pool) -> list[HoldoutLook]:
    """The last look of each try that a further look would belong to."""
    looks = active_looks(workspace, pool)
    return [last for version in pool.versions if (last := _last_look(looks, pool, version))]


def continue_tries(
    workspace: Workspace, actor: Actor, pool: Pool, tries: Sequence[HoldoutLook]
) -> None:
    """Let earlier `open_tries` go on after an undo that took no evidence, and only renumbered it.
    Hold the ledger's lock."""
    versions, rows = {version.id: version for version in pool.versions}, []
    for last in (last for last in tries if last.version in versions):
        budget = ErrorBudget.from_stored(last.risk, last.strata)
        if (row := _look_row(last, pool, versions[last.version], actor, budget)) is not last:
            rows.append(row)
    with workspace.db.write() as session:
        session.add_all(rows)


def attempt_of(workspace: Workspace, pool: Pool, version: JudgeVersion) -> str | None:
    """The id of the try that a look at this version belongs to, once `look` has recorded one."""
    last = _last_look(active_looks(workspace, pool), pool, version)
    return last.attempt if last else None


def count_tries(
    workspace: Workspace, pool: Pool, role: str, criteria: Sequence[str]
) -> tuple[int, int]:
    """A role's tries that still count, and those of them that took a share of its risk. Each
    number is that of the most tried of `criteria`."""
    entries = [entry for entry in _entries(workspace, pool) if entry.counts and entry.role == role]
    tries = Counter(entry.criterion for entry in entries)
    with_risk = Counter(entry.criterion for entry in entries if entry.risk)
    return max(tries[name] for name in criteria), max(with_risk[name] for name in criteria)


def overuse_advice(name: str, versions_tried: int) -> list[str]:
    if versions_tried < OVERUSED_AT:
        return []
    return [
        f"The holdout is overused: {versions_tried} versions have been tried against it, and each "
        "new one needs stronger evidence than the last. A lead can draw a fresh round with "
        f"{command('sample', name, labels=100, aim='decision')}, and retire the earlier ones "
        f"that {command('holdout ledger', name)} lists."
    ]


def overuse_notes(workspace: Workspace, pool: Pool) -> list[str]:
    """That advice, for the most tried role and criterion."""
    tried = Counter((row.role, row.criterion) for row in active_looks(workspace, pool))
    return overuse_advice(pool.definition.name, max(tried.values(), default=0))


def read_ledger(workspace: Workspace, actor: Actor, name: str) -> Ledger:
    actor.require("developer", "see the ledger")
    pool = open_pool(workspace, name)
    entries, overuse = _entries(workspace, pool), overuse_notes(workspace, pool)
    counting = counted(sum(entry.counts for entry in entries), "try counts", "tries count")
    return Ledger(
        set=name,
        finding=overuse[0] if overuse else f"{counting} against this holdout.",
        worn_out=bool(overuse),
        allowance=allowances.remaining(workspace, stored_id(pool)),
        entries=entries,
        rounds=_holdout_rounds(pool) if sees_holdout(actor) else [],
    )


def allow_more(
    workspace: Workspace, actor: Actor, name: str, *, tries: int = 0, gradings: int = 0
) -> Ledger:
    """Add to the tries, and to the gradings with an evaluation judge, that developers have left."""
    actor.require("lead", "allow more tries or gradings")
    allowances.grant(workspace, actor, stored_id(open_pool(workspace, name)), tries, gradings)
    return read_ledger(workspace, actor, name)


def retire_round(workspace: Workspace, actor: Actor, name: str, round_id: str) -> Ledger:
    """Move every family that a round drew from the holdout to tune, for good. Chosen items cannot
    be retired, since removing a judge's errors would turn unfit into fit."""
    actor.require("lead", "retire a round")
    pool = open_pool(workspace, name)
    rounds = _holdout_rounds(pool)
    chosen = next((r for r in rounds if round_id in (r.id, f"{r.campaign}/{r.number}")), None)
    if chosen is None:
        names = listed(f"{r.campaign}/{r.number}" for r in rounds)
        raise NotFoundError(
            f"No round {quoted(round_id)} drew from the holdout. These did: {names}."
        )
    if not chosen.retired:
        with workspace.db.write() as session:
            mark_retired(session, stored_id(pool), chosen.id)
            session.add(Retirement(set_id=stored_id(pool), round=chosen.id, by=actor.name))
    return read_ledger(workspace, actor, name)


def stored_id(pool: Pool) -> int:
    assert pool.set_id is not None, "only a stored set has a ledger"
    return pool.set_id


def _record(
    workspace: Workspace,
    actor: Actor,
    requested_pool: Pool,
    ids: Sequence[str],
    breakdowns: Sequence[Breakdown],
) -> dict[str, ErrorBudget]:
    with holdout_lock(workspace, requested_pool):
        pool = open_pool(workspace, requested_pool.definition.name)  # as new as any recorded look
        versions = [version for version in pool.versions if version.id in ids]
        if not sees_holdout(actor) and not same_view(requested_pool, pool, versions):
            raise UnavailableError("The holdout is still getting verdicts. Ask again afterwards.")
        planned = _plan(workspace, actor, pool, versions, breakdowns)
        _require(workspace, actor, pool, planned)

        looks = active_looks(workspace, pool)
        last_looks = {row.attempt: row for row in looks}
        risks = _risks(workspace, pool, looks, [v.version for v in planned if v.attempt is None])
        budgets, rows, number = {}, list[SetHistory](), _last_view_number(workspace, pool)
        for view in planned:
            version, last = view.version, last_looks.get(view.attempt or "")
            before = (
                ErrorBudget.from_stored(last.risk, last.strata)
                if last
                else ErrorBudget(risks[version.id])
            )
            budgets[version.id] = before.following(pool, version.criterion)
            latest = _look_row(last, pool, version, actor, budgets[version.id])
            if latest is not last:
                rows.append(latest)
            if view.changed:
                number += 1
                rows.append(view.row(latest, number, actor))
        with workspace.db.read() as session:
            sees_import = bool(planned) and has_unseen(session, stored_id(pool))
        if rows or sees_import:
            with workspace.db.write() as session:
                session.add_all(rows)
                mark_seen(session, stored_id(pool))
    return budgets


def _plan(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    versions: Sequence[JudgeVersion],
    breakdowns: Sequence[Breakdown] = (),
) -> list[PlannedView]:
    looks, attempts = active_looks(workspace, pool), []
    for version in versions:
        if _label_sources(pool, version.criterion):
            last = _last_look(looks, pool, version)
            attempts.append((version, last.attempt if last else None))
    if sees_holdout(actor):
        return [PlannedView.of_lead(pool, version, attempt) for version, attempt in attempts]
    with workspace.db.read() as session:
        views = latest_views(session, stored_id(pool))
    return plan_views(pool, attempts, views, breakdowns)


def _require(workspace: Workspace, actor: Actor, pool: Pool, views: Sequence[PlannedView]) -> None:
    """Refuse if the allowance is used up, or if the actor wants to be asked first."""
    tried = [view.version for view in views if view.is_try]
    if not tried:
        return
    cost = Counter(version.criterion for version in tried)
    judges = joined(dict.fromkeys(version.judge for version in tried))
    tries = counted(max(cost.values()), "try", "tries")
    message = f"This view of {judges} on the holdout costs {tries}."
    if not sees_holdout(actor):
        left = allowances.require_tries(workspace, actor, pool, cost, message)
        message += f" Developers have {left:,} left."
    if any(view.attempt is None for view in views):
        message += " Each new version that is tried makes the gate stricter for the next."
    if actor.asks_first:
        raise TryNeededError(message)


def _risks(
    workspace: Workspace, pool: Pool, looks: Sequence[HoldoutLook], new: Sequence[JudgeVersion]
) -> dict[str, float]:
    """The risk of each new try. Versions that are first shown together share alike."""
    budgets = {v.id: (pool.definition.judges[v.judge].role, v.criterion) for v in new}
    earlier, together = Counter((r.role, r.criterion) for r in looks), Counter(budgets.values())
    risks = {key: risk_of_try(earlier[budget], together[budget]) for key, budget in budgets.items()}
    for version in {(version.judge, version.criterion): version for version in new}.values():
        risks[version.id] = max(risks[version.id], _inherited_risk(workspace, pool, version, looks))
    return risks


def _inherited_risk(
    workspace: Workspace, pool: Pool, version: JudgeVersion, looks: Sequence[HoldoutLook]
) -> float:
    """The risk of the try that `version` replaces, if a vendor changed the model behind an
    unchanged configuration and the gate had decided on the old one. Otherwise 0.

    That risk is still unspent. A certified version was either fit, or the one mistake that the
    risk allows has already been made. An unfit version had next to no chance of passing.
    """
    tries = [r for r in looks if (r.judge, r.criterion) == (version.judge, version.criterion)]
    if not tries or any(row.version == version.id for row in tries):
        return 0
    last = tries[-1]
    replaced = next((known for known in pool.versions if known.id == last.version), None)
    if not (replaced and replaced.matches(pool.definition) and version.matches(pool.definition)):
        return 0
    with workspace.db.read() as session:
        if was_certified(session, last, pool.definition.limits.scope or "strata"):
            return last.risk
    checks = check_limits(Subject(pool, replaced, "holdout"), pool.definition.strata, ErrorBudget())
    return last.risk if any(check.outcome == "broken" for check in checks) else 0


def _look_row(
    last: HoldoutLook | None, pool: Pool, version: JudgeVersion, actor: Actor, budget: ErrorBudget
) -> HoldoutLook:
    """The record of a look at the set as it is now: `last` itself if nothing has changed. A try
    keeps every source that it has seen, since labels that are retired or set aside can return."""
    strata, verdicts = budget.to_stored(), verdict_fingerprint(pool, version)
    sources = sorted(_label_sources(pool, version.criterion).union(last.sources if last else ()))
    if last and (last.strata, last.verdicts, last.sources) == (strata, verdicts, sources):
        return last
    return HoldoutLook(
        set_id=stored_id(pool),
        attempt=last.attempt if last else new_id(),
        number=last.number + 1 if last else 1,
        began=last.began if last else now(),
        judge=version.judge,
        role=pool.definition.judges[version.judge].role,
        criterion=version.criterion,
        version=version.id,
        by=actor.name,
        risk=budget.risk,
        strata=strata,
        verdicts=verdicts,
        sources=sources,
    )


def _last_look(
    looks: Sequence[HoldoutLook], pool: Pool, version: JudgeVersion
) -> HoldoutLook | None:
    """Of this version with these verdicts. Changed verdicts are another try, whatever its id, and
    so is whatever follows an undo of evidence that had been seen."""
    lasting = (row for row in reversed(looks) if row.began > (pool.tries_ended or _EVER))
    same_id = (row for row in lasting if row.version == version.id)
    return next((row for row in same_id if verdicts_unchanged(row.verdicts, pool, version)), None)


def _last_view_number(workspace: Workspace, pool: Pool) -> int:
    with workspace.db.read() as session:
        return max((view.number for view in latest_views(session, stored_id(pool))), default=0)


def active_looks(workspace: Workspace, pool: Pool) -> list[HoldoutLook]:
    """The last look of each try that still counts, oldest first."""
    with workspace.db.read() as session:
        return [row for row in latest_looks(session, stored_id(pool)) if _still_counts(pool, row)]


def _still_counts(pool: Pool, row: HoldoutLook) -> bool:
    """Whether the try saw a label that is still in the holdout."""
    retired = {drawn.info.id for drawn in pool.rounds if drawn.info.retired}
    return bool(set(row.sources) - retired)


def _label_sources(pool: Pool, criterion: str) -> set[str]:
    """Where the holdout's labels come from: the ids of rounds, and _IMPORTED."""
    labelled = labelled_holdout(pool, criterion)
    undrawn, sources = labelled.copy(), set()
    for round_ in pool.rounds:
        if labelled[round_.drawn].any():
            sources.add(round_.info.id)
            undrawn[round_.drawn] = False
    return sources | {_IMPORTED} if undrawn.any() else sources


def _holdout_rounds(pool: Pool) -> list[HoldoutRound]:
    fields = {"id", "campaign", "number", "retired"}
    return [
        HoldoutRound(**round_.info.model_dump(include=fields), items=pool.count_items(round_.drawn))
        for round_ in pool.rounds
        if round_.info.split != "tune"
    ]


def _entries(workspace: Workspace, pool: Pool) -> list[LedgerEntry]:
    with workspace.db.read() as session:
        looks, views = (
            latest_looks(session, stored_id(pool)),
            further_tries(session, stored_id(pool)),
        )
    entries = {
        row.attempt: LedgerEntry(
            **row.model_dump(include={"judge", "role", "criterion", "version", "by", "risk"}),
            time=row.began,
            looks=row.number,
            counts=_still_counts(pool, row),
        )
        for row in looks
    }
    further = [
        entries[view.attempt].model_copy(
            update={"by": view.by, "time": view.time, "looks": 1, "risk": 0.0}
        )
        for view in views
        if view.attempt in entries
    ]
    return sorted([*entries.values(), *further], key=lambda entry: entry.time)


def holdout_lock(workspace: Workspace, pool: Pool) -> AbstractContextManager[None]:
    """Held while a try is recorded."""
    name = pool.definition.name
    return workspace.db.exclusive("holdout", name, doing=f"looking at the holdout of {name!r}")

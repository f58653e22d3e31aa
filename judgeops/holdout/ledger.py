"""The ledger: the one way to a stored set's holdout figures, and the record of what was shown.

A judge version that is tried against the holdout takes a share of the gate's risk of a wrong
"fit". Development judges share one risk, and evaluation judges another, since a team picks one
judge for each role. Each different view that a developer gets is a try too (see `views`). One that
only adds verdicts takes no further risk: until then, the gate counted them against the judge.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

from judgeops.access import Actor
from judgeops.calibration.subjects import Subject, default_split, labelled_holdout
from judgeops.calibration.wording import command, counted, joined
from judgeops.errors import NotFoundError, TryNeededError, UnavailableError, listed, quoted
from judgeops.gate.error_budget import Levels, risk_of_try
from judgeops.holdout import allowances
from judgeops.holdout.fingerprints import seal_verdicts, verdicts_hold
from judgeops.holdout.ledger_types import HoldoutRound, Ledger, LedgerEntry
from judgeops.holdout.succession import replaced_try
from judgeops.holdout.views import Breakdown, Viewing, same_view, viewings
from judgeops.holdout.visibility import sees_holdout
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool
from judgeops.store.holdout import further_tries, latest_looks, latest_views, ledger_size
from judgeops.store.rounds import mark_retired
from judgeops.store.tables.base import SetHistory
from judgeops.store.tables.holdout import HoldoutLook, Retirement
from judgeops.workspace import Workspace

WORN_OUT_TRIES = 10
IMPORTED = ""
"""The source of labels that no round drew."""


def look(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    versions: Sequence[JudgeVersion],
    breakdowns: Sequence[Breakdown] = (),
) -> dict[str, Levels]:
    """Call before computing these versions' holdout figures. It records the tries that they cost,
    or refuses. Looking again at the same view is free, and so is a holdout without labels.
    The answer holds the gate's levels, by version id."""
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
    _require(workspace, actor, pool, _viewings(workspace, actor, pool, versions, breakdowns))


def is_new_try(workspace: Workspace, actor: Actor, pool: Pool, version: JudgeVersion) -> bool:
    """Whether showing this version's holdout figures to the actor would cost a try."""

    def costs() -> bool:
        return any(viewing.is_try for viewing in _viewings(workspace, actor, pool, [version]))

    with workspace.db.read() as session:
        recorded = ledger_size(session, stored_id(pool))
    key = ("untried", pool.set_id, version.id, sees_holdout(actor))
    return workspace.figures.get(key, (pool.stamp, recorded), costs)


def publish(workspace: Workspace, actor: Actor, pool: Pool, version: JudgeVersion) -> None:
    """Give developers today's view of a version at no cost, as a lead's new certificate does."""
    with _lock(workspace, pool):
        last = _try_of(_counting(workspace, pool), pool, version)
        with workspace.db.write() as session:
            views = latest_views(session, stored_id(pool))
            if last is not None:
                viewing = Viewing.afresh(pool, version, last.attempt, is_try=False)
                number = views[-1].number + 1 if views else 1
                session.add(viewing.row(last, number, actor, charged=False))


def untried(workspace: Workspace, actor: Actor, name: str) -> list[str]:
    """The judges whose default report would cost the actor a try."""
    actor.require("developer", "see the ledger")
    pool = open_pool(workspace, name)

    def costs(judge: str, criterion: str) -> bool:
        version = pool.version(judge, criterion)
        if version is None or not pool.definition.criteria[criterion].stands(version.rubric):
            return False
        shown = default_split(pool, version) == "holdout"
        return shown and is_new_try(workspace, actor, pool, version)

    criteria = pool.definition.criteria
    return [judge for judge in pool.definition.judges if any(costs(judge, c) for c in criteria)]


def count_tries(
    workspace: Workspace, pool: Pool, role: str, criteria: Sequence[str]
) -> tuple[int, int]:
    """A role's tries that still count, and those of them that took a share of its risk. Each
    number is that of the most tried of `criteria`."""
    entries = [entry for entry in _entries(workspace, pool) if entry.counts and entry.role == role]
    tries = Counter(entry.criterion for entry in entries)
    with_risk = Counter(entry.criterion for entry in entries if entry.risk)
    return max(tries[name] for name in criteria), max(with_risk[name] for name in criteria)


def worn_out_advice(name: str, tries: int) -> str:
    return (
        f"The holdout is worn out: {tries} versions have been tried against it, and each new one "
        "needs stronger evidence than the last. A lead can draw a fresh round with "
        f"{command('sample', name, labels=100, aim='decision')}, and retire the earlier ones "
        f"that {command('holdout ledger', name)} lists."
    )


def wear_notes(workspace: Workspace, pool: Pool) -> list[str]:
    """The advice for a worn-out holdout, or nothing."""
    tried = Counter((look.role, look.criterion) for look in _counting(workspace, pool))
    most = max(tried.values(), default=0)
    return [worn_out_advice(pool.definition.name, most)] if most >= WORN_OUT_TRIES else []


def read_ledger(workspace: Workspace, actor: Actor, name: str) -> Ledger:
    actor.require("developer", "see the ledger")
    pool = open_pool(workspace, name)
    entries, worn = _entries(workspace, pool), wear_notes(workspace, pool)
    counting = counted(sum(entry.counts for entry in entries), "try counts", "tries count")
    return Ledger(
        set=name,
        finding=worn[0] if worn else f"{counting} against this holdout.",
        worn_out=bool(worn),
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
    found = [each for each in rounds if round_id in (each.id, f"{each.campaign}/{each.number}")]
    if not found:
        raise NotFoundError(
            f"No round {quoted(round_id)} drew from the holdout. "
            f"These did: {listed(f'{each.campaign}/{each.number}' for each in rounds)}."
        )
    if not found[0].retired:
        with workspace.db.write() as session:
            mark_retired(session, stored_id(pool), found[0].id)
            session.add(Retirement(set_id=stored_id(pool), round=found[0].id, by=actor.name))
    return read_ledger(workspace, actor, name)


def stored_id(pool: Pool) -> int:
    assert pool.set_id is not None, "only a stored set has a ledger"
    return pool.set_id


def _holdout_rounds(pool: Pool) -> list[HoldoutRound]:
    return [
        HoldoutRound(
            **each.info.model_dump(include={"id", "campaign", "number", "retired"}),
            items=len(each.drawn),
        )
        for each in pool.rounds
        if each.info.split != "tune"
    ]


def _entries(workspace: Workspace, pool: Pool) -> list[LedgerEntry]:
    with workspace.db.read() as session:
        looks = {row.attempt: row for row in latest_looks(session, stored_id(pool))}
        views = further_tries(session, stored_id(pool))
    entries = {
        attempt: LedgerEntry(
            **row.model_dump(include={"judge", "role", "criterion", "version", "by", "risk"}),
            time=row.began,
            looks=row.number,
            counts=_still_counts(pool, row),
        )
        for attempt, row in looks.items()
    }
    further = [
        entries[view.attempt].model_copy(
            update={"by": view.by, "time": view.time, "looks": 1, "risk": 0.0}
        )
        for view in views
        if view.attempt in entries
    ]
    return sorted([*entries.values(), *further], key=lambda entry: entry.time)


def _lock(workspace: Workspace, pool: Pool) -> AbstractContextManager[None]:
    name = pool.definition.name
    return workspace.db.exclusive("holdout", name, doing=f"looking at the holdout of {name!r}")


def _record(
    workspace: Workspace,
    actor: Actor,
    asked: Pool,
    ids: Sequence[str],
    breakdowns: Sequence[Breakdown],
) -> dict[str, Levels]:
    with _lock(workspace, asked):
        pool = open_pool(workspace, asked.definition.name)  # no older than any recorded look
        versions = [version for version in pool.versions if version.id in ids]
        if not sees_holdout(actor) and not same_view(asked, pool, versions):
            raise UnavailableError("The holdout is still getting verdicts. Ask again afterwards.")
        planned = _viewings(workspace, actor, pool, versions, breakdowns)
        _require(workspace, actor, pool, planned)

        looks = _counting(workspace, pool)
        last = {row.attempt: row for row in looks}
        new = [viewing.version for viewing in planned if viewing.attempt is None]
        risks = _risks(workspace, pool, looks, new)
        levels, added = {}, list[SetHistory]()
        with workspace.db.read() as session:
            number = max(
                (view.number for view in latest_views(session, stored_id(pool))), default=0
            )
        for viewing in planned:
            before = last.get(viewing.attempt or "")
            latest = _following(before, pool, viewing.version, actor, risks)
            levels[viewing.version.id] = _levels(latest)
            if latest is not before:
                added.append(latest)
            if viewing.changed:
                number += 1
                charged = viewing.is_try and not sees_holdout(actor)
                added.append(viewing.row(latest, number, actor, charged=charged))
        if added:
            with workspace.db.write() as session:
                session.add_all(added)
    return levels


def _viewings(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    versions: Sequence[JudgeVersion],
    breakdowns: Sequence[Breakdown] = (),
) -> list[Viewing]:
    looks = _counting(workspace, pool)
    attempts = [
        (version, last.attempt if (last := _try_of(looks, pool, version)) else None)
        for version in versions
        if _sources(pool, version.criterion)
    ]
    if sees_holdout(actor):
        return [Viewing.of_lead(pool, version, attempt) for version, attempt in attempts]
    with workspace.db.read() as session:
        views = latest_views(session, stored_id(pool))
    return viewings(pool, attempts, views, breakdowns)


def _require(workspace: Workspace, actor: Actor, pool: Pool, planned: Sequence[Viewing]) -> None:
    tried = [viewing.version for viewing in planned if viewing.is_try]
    if not tried:
        return
    cost = Counter(version.criterion for version in tried)
    judges = joined(dict.fromkeys(version.judge for version in tried))
    price = (
        f"This view of {judges} on the holdout costs {counted(max(cost.values()), 'try', 'tries')}."
    )
    if not sees_holdout(actor):
        left = allowances.require_tries(workspace, actor, pool, cost, price)
        price += f" Developers have {left:,} left."
    if any(viewing.attempt is None for viewing in planned):
        price += " Each new version that is tried makes the gate stricter for the next."
    if actor.asks_first:
        raise TryNeededError(price)


def _levels(look: HoldoutLook) -> Levels:
    return Levels.from_stored(look.risk, look.strata)


def _risks(
    workspace: Workspace, pool: Pool, looks: Sequence[HoldoutLook], new: Sequence[JudgeVersion]
) -> dict[str, float]:
    """The risk of each new try. Versions that are first shown together share alike."""

    def contest(version: JudgeVersion) -> tuple[str, str]:
        return pool.definition.judges[version.judge].role, version.criterion

    earlier = Counter((look.role, look.criterion) for look in looks)
    joining = Counter(map(contest, new))
    risks = {v.id: risk_of_try(earlier[contest(v)], joining[contest(v)]) for v in new}
    with workspace.db.read() as session:
        for version in {(each.judge, each.criterion): each for each in new}.values():
            if replaced := replaced_try(session, pool, version, looks):
                risks[version.id] = max(replaced.risk, risks[version.id])
    return risks


def _following(
    last: HoldoutLook | None,
    pool: Pool,
    version: JudgeVersion,
    actor: Actor,
    risks: Mapping[str, float],
) -> HoldoutLook:
    """The look at the set as it is now: `last` itself if that has seen it all."""
    before = _levels(last) if last else Levels(risks[version.id])
    levels = before.following(pool, version.criterion)
    verdicts, sources = seal_verdicts(pool, version), sorted(_sources(pool, version.criterion))
    if last and (before, last.verdicts, last.sources) == (levels, verdicts, sources):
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
        risk=levels.risk,
        strata=levels.to_stored(),
        verdicts=verdicts,
        sources=sources,
    )


def _try_of(looks: Sequence[HoldoutLook], pool: Pool, version: JudgeVersion) -> HoldoutLook | None:
    """Changed verdicts are another try, whatever they are called."""
    own = (look for look in reversed(looks) if look.version == version.id)
    return next((look for look in own if verdicts_hold(look.verdicts, pool, version)), None)


def _counting(workspace: Workspace, pool: Pool) -> list[HoldoutLook]:
    """The last look of each try that saw a label which is still in the holdout."""
    with workspace.db.read() as session:
        looks = latest_looks(session, stored_id(pool))
    return [row for row in looks if _still_counts(pool, row)]


def _still_counts(pool: Pool, row: HoldoutLook) -> bool:
    retired = {drawn.info.id for drawn in pool.rounds if drawn.info.retired}
    return bool(set(row.sources) - retired)


def _sources(pool: Pool, criterion: str) -> set[str]:
    """Where the holdout's labels come from: the ids of rounds, and IMPORTED."""
    labelled = labelled_holdout(pool, criterion)
    undrawn, sources = labelled.copy(), set()
    for each in pool.rounds:
        if labelled[each.drawn].any():
            sources.add(each.info.id)
            undrawn[each.drawn] = False
    return sources | ({IMPORTED} if undrawn.any() else set())

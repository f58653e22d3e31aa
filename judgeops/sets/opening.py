"""List and open stored sets. A pool includes the holdout: callers must restrict what it shows."""

from dataclasses import replace

from judgeops.access import Actor
from judgeops.errors import NotFoundError, quoted
from judgeops.model.definition import JudgeRole
from judgeops.model.pool import Pool
from judgeops.results import Result, optional
from judgeops.store.judge_endpoints import record_endpoints, with_fingerprints
from judgeops.store.pools import load_pool
from judgeops.store.retired_items import load_retired
from judgeops.store.sets import StoredSet, all_sets, get_set
from judgeops.workspace import Workspace


def list_sets(workspace: Workspace, actor: Actor) -> list[StoredSet]:
    actor.require("developer", "see the sets")
    if not workspace.exists:
        return []
    with workspace.db.read() as session:
        return all_sets(session)


def stored_set(workspace: Workspace, name: str) -> StoredSet:
    _require_database(workspace, name)
    with workspace.db.read() as session:
        return get_set(session, name)


def open_pool(workspace: Workspace, name: str) -> Pool:
    """The set as it is now. While nothing changes, this returns the same object."""
    _require_database(workspace, name)
    pool = _load(workspace, name)
    if any(version.with_endpoint_learnt(pool.definition) for version in pool.versions):
        record_endpoints(workspace.db, workspace.settings, name)
        return _load(workspace, name)
    return pool


def _load(workspace: Workspace, name: str) -> Pool:
    """An edit of `config.toml` can change a judge, and so the pool's stamp."""
    pool = load_pool(workspace.db, workspace.columns, name)
    definition = with_fingerprints(pool.definition, workspace.settings)
    if not definition.targets:
        return pool
    stamp = (pool.stamp, *sorted(definition.targets.items()))
    return workspace.columns.get(
        ("fingerprinted", pool.set_id),
        stamp,
        lambda: replace(pool, definition=definition, stamp=stamp),
    )


def _require_database(workspace: Workspace, name: str) -> None:
    if not workspace.exists:
        raise NotFoundError(
            f"There is no stored set {quoted(name)}, and no database in {workspace.settings.home}. "
            "Add a set with `judgeops import`, or set JUDGEOPS_HOME."
        )


class SetSummary(Result):
    name: str
    description: str
    items: int
    checks: int | None = optional()
    strata: list[str]
    criteria: list[str]
    judges: dict[str, JudgeRole]


class SetSummaries(Result):
    sets: list[SetSummary]


def _sizes(workspace: Workspace, stored: StoredSet) -> dict[str, int]:
    if not stored.definition.has_checklists:
        with workspace.db.read() as session:
            retirements = load_retired(session, stored.id)
        retired = {at for it in retirements if not it.reinstated for at in it.positions.tolist()}
        return {"items": stored.item_count - len(retired)}
    pool = _load(workspace, stored.name)
    checks = pool.within("all").nonzero()[0]
    return {"items": pool.count_items(checks), "checks": len(checks)}


def summarise_sets(workspace: Workspace, actor: Actor) -> SetSummaries:
    return SetSummaries(
        sets=[
            SetSummary(
                name=stored.name,
                description=stored.definition.description,
                **_sizes(workspace, stored),
                strata=list(stored.definition.strata),
                criteria=list(stored.definition.criteria),
                judges={name: judge.role for name, judge in stored.definition.judges.items()},
            )
            for stored in list_sets(workspace, actor)
        ]
    )

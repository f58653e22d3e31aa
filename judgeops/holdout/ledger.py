"""The ledger: which judge versions have been tried against a holdout, and what the gate pays.

Development judges share one risk of a wrong "fit", and evaluation judges another, since a team
picks one judge for each role.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from judgeops.access import Actor
from judgeops.calibration.check_types import HoldoutRound, Ledger, LedgerEntry
from judgeops.calibration.levels import RISK, Levels
from judgeops.calibration.subjects import default_split, labelled_holdout
from judgeops.calibration.wording import command, counted
from judgeops.errors import NotFoundError, listed, quoted
from judgeops.holdout.fingerprints import seal_verdicts, verdicts_hold
from judgeops.holdout.succession import replaced_try
from judgeops.model.identity import new_id, now
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.sets.opening import open_pool
from judgeops.stats.sequential import Look, try_share
from judgeops.store.holdout import latest_looks
from judgeops.store.rounds import mark_retired
from judgeops.store.tables.holdout import HoldoutLook, Retirement
from judgeops.workspace import Workspace

WORN_OUT_TRIES = 10
IMPORTED = ""
"""The source of labels that no round drew."""


def record_look(
    workspace: Workspace, actor: Actor, pool: Pool, versions: Sequence[JudgeVersion]
) -> dict[str, Levels]:
    """Note that these versions' holdout figures are about to be shown. Looking again at the same
    data is free, and so is a holdout without labels. The answer is by version id."""
    ids = tuple(sorted({version.id for version in versions}))
    record = partial(_record, workspace, actor, pool.definition.name, ids)
    return workspace.figures.get(("look", pool.set_id, ids), pool.stamp, record) if ids else {}


def is_new_try(workspace: Workspace, pool: Pool, version: JudgeVersion) -> bool:
    """Whether showing this version's holdout figures would add a try to the ledger."""

    def known() -> bool:
        return not _sources(pool, version.criterion) or bool(_try_of(looks, pool, version))

    looks = _counting(workspace, pool)
    stamp = (pool.stamp, [look.id for look in looks])
    return not workspace.figures.get(("tried", pool.set_id, version.id), stamp, known)


def untried(workspace: Workspace, actor: Actor, name: str) -> list[str]:
    """The judges whose default report would cost a try."""
    actor.require("developer", "see the ledger")
    pool = open_pool(workspace, name)

    def costs(judge: str, criterion: str) -> bool:
        version = pool.version(judge, criterion)
        shown = version is not None and default_split(pool, version) == "holdout"
        return version is not None and shown and is_new_try(workspace, pool, version)

    criteria = pool.definition.criteria
    return [judge for judge in pool.definition.judges if any(costs(judge, c) for c in criteria)]


def count_tries(workspace: Workspace, pool: Pool, role: str, criteria: Sequence[str]) -> int:
    """The tries that count against a role, on the most tried of `criteria`."""
    tried = [look.criterion for look in _counting(workspace, pool) if look.role == role]
    return max(map(tried.count, criteria), default=0)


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
    with workspace.db.read() as session:
        looks = latest_looks(session, stored_id(pool))
    counting = {look.attempt for look in _counting(workspace, pool)}
    worn = wear_notes(workspace, pool)
    finding = f"{counted(len(counting), 'try counts', 'tries count')} against this holdout."
    return Ledger(
        set=name,
        finding=worn[0] if worn else finding,
        worn_out=bool(worn),
        entries=[
            LedgerEntry(
                **look.model_dump(include={"judge", "role", "criterion", "version", "by"}),
                time=look.began,
                looks=look.number,
                risk=look.risk,
                counts=look.attempt in counting,
            )
            for look in looks
        ],
        rounds=_holdout_rounds(pool) if actor.has("lead") else [],
    )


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


def _record(workspace: Workspace, actor: Actor, name: str, ids: Sequence[str]) -> dict[str, Levels]:
    with workspace.db.exclusive(f"looking at the holdout of {name!r}"):
        pool = open_pool(workspace, name)  # no older than what another process has recorded
        looks = _counting(workspace, pool)
        versions = [v for v in pool.versions if v.id in ids and _sources(pool, v.criterion)]
        last = {version.id: _try_of(looks, pool, version) for version in versions}

        risks = _risks(workspace, pool, looks, [v for v in versions if last[v.id] is None])
        latest = {v.id: _following(last[v.id], pool, v, actor, risks) for v in versions}
        if added := [look for key, look in latest.items() if look is not last[key]]:
            with workspace.db.write() as session:
                session.add_all(added)
    return {key: _levels(look) for key, look in latest.items()}


def _levels(look: HoldoutLook) -> Levels:
    return Levels(look.risk, {stratum: Look(*at) for stratum, at in look.strata.items()})


def _risks(
    workspace: Workspace, pool: Pool, looks: Sequence[HoldoutLook], new: Sequence[JudgeVersion]
) -> dict[str, float]:
    """The risk of each new try. Versions that are first shown together share alike."""

    def contest(version: JudgeVersion) -> tuple[str, str]:
        return pool.definition.judges[version.judge].role, version.criterion

    earlier = Counter((look.role, look.criterion) for look in looks)
    joining = Counter(map(contest, new))
    risks = {v.id: RISK * try_share(earlier[contest(v)], joining[contest(v)]) for v in new}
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
        strata={key: list(look) for key, look in (levels.looks or {}).items()},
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
    retired = {each.info.id for each in pool.rounds if each.info.retired}
    return [look for look in looks if set(look.sources) - retired]


def _sources(pool: Pool, criterion: str) -> set[str]:
    """Where the holdout's labels come from: the ids of rounds, and IMPORTED."""
    labelled = labelled_holdout(pool, criterion)
    undrawn, sources = labelled.copy(), set()
    for each in pool.rounds:
        if labelled[each.drawn].any():
            sources.add(each.info.id)
            undrawn[each.drawn] = False
    return sources | ({IMPORTED} if undrawn.any() else set())

"""What it costs to take items out of a holdout, so that nobody can remove a judge's errors.

Nothing can tell an honest removal from a chosen one, so only its effect counts. One that takes more
than its share of errors leaves a flattering sample, whose labels are then set aside: they stay
held out, and certify nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from judgeops.calibration.subjects import Subject, labelled_holdout
from judgeops.gate.decision import check_limits
from judgeops.gate.error_budget import ErrorBudget, risk_of_try
from judgeops.holdout.ledger import stored_id
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.model.retired_items import RetiredItems
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Codes, Mask
from judgeops.stats.removal import outcome_codes, takes_errors
from judgeops.store.holdout import latest_looks
from judgeops.store.pools import with_labels_of
from judgeops.store.set_aside import ItemKey, SeenItems, SeenLabels, load_seen, set_aside_by_undos
from judgeops.workspace import Workspace


def has_been_tried(workspace: Workspace, pool: Pool) -> bool:
    with workspace.db.read() as session:
        return bool(latest_looks(session, stored_id(pool)))


def as_tried(workspace: Workspace, pool: Pool) -> Pool:
    """The pool with the labels that its tries saw, where a criterion has been reworded since.
    They would count again under the earlier wording, so a removal is judged by them too."""
    tried, criteria = _budgets(workspace, pool), dict(pool.definition.criteria)
    for version in (version for version in pool.versions if version.id in tried):
        if not (criterion := criteria[version.criterion]).stands(version.rubric):
            accepts = (*criterion.accepts, version.rubric)
            criteria[version.criterion] = criterion.model_copy(update={"accepts": accepts})
    if criteria == pool.definition.criteria:
        return pool
    return with_labels_of(workspace.db, pool, criteria)


def labels_at_stake(workspace: Workspace, pool: Pool, leaving: Mask) -> Mask:
    """The held-out items to set aside if the `leaving` ones are retired: none, or all that have a
    label. Earlier retirements count too, or errors could leave a few at a time."""
    pool = as_tried(workspace, pool)
    labelled = {
        name: pool.holdout & ~pool.set_aside & (labels.reference != MISSING)
        for name, labels in pool.labels.items()
    }
    gone = leaving | pool.retired
    samples = [
        (_outcomes(pool, version)[items], gone[items])
        for version in _judged(workspace, pool)
        for items in [labelled[version.criterion]]
    ]
    at_stake: Mask = np.any(list(labelled.values()), axis=0)
    if (at_stake & ~gone).any() and (
        takes_errors(samples)
        or _takes_recorded_errors(workspace, pool, leaving)
        or _turns_fit(workspace, pool, leaving)
    ):
        return at_stake
    return np.zeros(pool.size, dtype=np.bool_)


def seen_items(workspace: Workspace, pool: Pool, studied: Mask) -> SeenItems:
    """The holdout as an undo records it; see `store.set_aside`."""
    held = _seen_labels(as_tried(workspace, pool), _judged(workspace, pool))
    return SeenItems(held=held, studied=_keys(pool, np.flatnonzero(studied)))


def _seen_labels(pool: Pool, versions: Sequence[JudgeVersion]) -> dict[str, SeenLabels]:
    held = {}
    for criterion in pool.labels:
        positions = np.flatnonzero(labelled_holdout(pool, criterion))
        own = (_outcomes(pool, it)[positions] for it in versions if it.criterion == criterion)
        if outcomes := [codes.tolist() for codes in own if (codes >= 0).any()]:
            held[criterion] = SeenLabels(items=_keys(pool, positions), outcomes=outcomes)
    return held


def record_of_judge(workspace: Workspace, pool: Pool, judge: str) -> SeenItems | None:
    """What the tries of a judge saw, which must outlast it: its verdicts could be imported again
    once its errors had been retired or undone."""
    tried = _budgets(workspace, pool)
    versions = [it for it in pool.versions if it.judge == judge and it.id in tried]
    held = _seen_labels(as_tried(workspace, pool), versions) if versions else {}
    return SeenItems(held=held, studied=[]) if held else None


def undo_takes_errors(workspace: Workspace, pool: Pool, leaving: Mapping[str, Mask]) -> bool:
    """`leaving` has, by criterion, the items that would no longer be held out with a label."""
    return takes_errors(
        [
            (_outcomes(pool, version)[items], leaving[version.criterion][items])
            for version in _judged(workspace, pool)
            for items in [labelled_holdout(pool, version.criterion)]
        ]
    )


def current_versions(pool: Pool) -> Iterator[JudgeVersion]:
    """Of every judge, on every criterion."""
    for judge in pool.definition.judges:
        for criterion in pool.definition.criteria:
            yield from pool.versions_of(judge, criterion)[-1:]


def _budgets(workspace: Workspace, pool: Pool) -> dict[str, ErrorBudget]:
    """By version id, the budget of its last try."""
    with workspace.db.read() as session:
        looks = latest_looks(session, stored_id(pool))
    return {row.version: ErrorBudget.from_stored(row.risk, row.strata) for row in looks}


def _judged(workspace: Workspace, pool: Pool) -> list[JudgeVersion]:
    """The versions that are current or have been tried."""
    ids = {version.id for version in current_versions(pool)} | _budgets(workspace, pool).keys()
    return [version for version in pool.versions if version.id in ids]


def _retiring(pool: Pool, leaving: Mask) -> Pool:
    positions = np.flatnonzero(leaving).astype(np.int32)
    proposed = RetiredItems("", now(), "", "", False, positions, positions[:0])
    return replace(pool, retirements=[*pool.retirements, proposed])


def _takes_recorded_errors(workspace: Workspace, pool: Pool, leaving: Mask) -> bool:
    """The errors of a judge that has been deleted, or whose verdicts have been undone."""
    with workspace.db.read() as session:
        records = load_seen(session, stored_id(pool))
    if not records:
        return False
    return not pool.set_aside[set_aside_by_undos(_retiring(pool, leaving), records, {})].all()


def _turns_fit(workspace: Workspace, pool: Pool, leaving: Mask) -> bool:
    """Whether a judge's own limits would all be met, overall or in every stratum, and are not."""
    after = _retiring(pool, leaving)
    budgets, first_try = _budgets(workspace, pool), ErrorBudget(risk_of_try(0))

    def fit_scopes(state: Pool, version: JudgeVersion) -> set[str]:
        if not labelled_holdout(state, version.criterion).any():
            return set()
        budget = budgets.get(version.id, first_try).following(state, version.criterion)
        checks = check_limits(Subject(state, version, "holdout"), state.definition.strata, budget)
        unmet = [check for check in checks if not check.holds]
        if any(check.outcome == "broken" or not check.stratum for check in unmet):
            return set()
        return {"overall"} if unmet else {"overall", "strata"}

    return any(
        (scopes := fit_scopes(after, version)) and scopes - fit_scopes(pool, version)
        for version in _judged(workspace, pool)
    )


def _outcomes(pool: Pool, version: JudgeVersion) -> Codes:
    subject = Subject(pool, version, "holdout")
    compared = (subject.labels >= 0) & (subject.verdicts >= 0)
    return outcome_codes(subject.verdicts, subject.wrong, compared)


def _keys(pool: Pool, positions: Codes) -> list[ItemKey]:
    return list(map(ItemKey.of, pool.items(positions)))

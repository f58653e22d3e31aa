"""Whether a view, the holdout figures that a developer gets at one time, is new and costs a try.

Two aggregates that differ by one item give that item's label away. So a view is new whenever
anything that a developer controls has changed the figures: the version's own verdicts, other
development judges' verdicts where they decide the labels' weights, or the breakdown asked for.
Labels from raters, and items that the labelled sample does not represent, make no new view. Nothing
here reads a label's value, so being told that a view costs a try gives nothing away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self
from weakref import WeakKeyDictionary

from judgeops.access import Actor
from judgeops.holdout.fingerprints import (
    Fingerprint,
    hash_verdicts,
    updated_view,
    verdicts_decide_weights,
    view_fingerprint,
)
from judgeops.holdout.visibility import sees_holdout
from judgeops.model.identity import digest, new_id
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.store.tables.holdout import HoldoutLook, HoldoutView

_weights_of_pool: WeakKeyDictionary[Pool, dict[object, Fingerprint | None]] = WeakKeyDictionary()
"""Every judge's view needs the same answer, which hashes all judges' verdicts."""


class Breakdown(NamedTuple):
    """Figures of a version that its report on the holdout does not imply. `key` differs whenever
    they can. A try includes one of each `kind`, except for new calls, which are a try each."""

    version: str
    kind: Literal["both splits", "comparison", "calls"]
    key: str

    @classmethod
    def both_splits(cls, pool: Pool, version: JudgeVersion) -> Self:
        """Tune items then share cells, and so weights, with held-out ones."""
        on_criterion = [it for it in pool.stored_versions if it.criterion == version.criterion]
        key = digest(pool.size, hash_verdicts(pool, on_criterion, pool.within("all")))
        return cls(version.id, "both splits", key)

    @classmethod
    def comparison(
        cls, pool: Pool, before: JudgeVersion, after: JudgeVersion, split: Split
    ) -> Self:
        key = digest(hash_verdicts(pool, (before, after), pool.within(split)))
        return cls(after.id, "comparison", key)

    @classmethod
    def calls(cls, version: JudgeVersion) -> Self:
        return cls(version.id, "calls", new_id())


@dataclass(frozen=True)
class PlannedView:
    """A version's figures that are about to be shown. `attempt` is None if it has not been tried
    with these verdicts. If the view has `changed`, the other fields are its new record."""

    version: JudgeVersion
    attempt: str | None
    is_try: bool = False
    changed: bool = False
    verdicts: Fingerprint = field(default_factory=dict)
    weights: Fingerprint = field(default_factory=dict)
    breakdowns: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of_today(
        cls, pool: Pool, version: JudgeVersion, attempt: str | None, *, is_try: bool
    ) -> Self:
        weights = _weight_fingerprint(pool, version.criterion)
        return cls(version, attempt, is_try, True, view_fingerprint(pool, version), weights)

    @classmethod
    def of_lead(cls, pool: Pool, version: JudgeVersion, attempt: str | None) -> Self:
        """For a lead only a new version is a try, and developers then get that view free."""
        return cls(version, attempt) if attempt else cls.of_today(pool, version, None, is_try=True)

    def row(self, look: HoldoutLook, number: int, actor: Actor) -> HoldoutView:
        return HoldoutView(
            set_id=look.set_id,
            number=number,
            attempt=look.attempt,
            criterion=look.criterion,
            by=actor.name,
            further_try=self.is_try and self.attempt is not None,
            charged=self.is_try and not sees_holdout(actor),
            verdicts=self.verdicts,
            weights=self.weights,
            breakdowns=self.breakdowns,
        )


def plan_views(
    pool: Pool,
    attempts: Sequence[tuple[JudgeVersion, str | None]],
    views: Sequence[HoldoutView],
    breakdowns: Sequence[Breakdown],
) -> list[PlannedView]:
    """What showing each version to a developer would cost and record. `views` are oldest first.

    A changed version is a try. Changed weights and further breakdowns cost one try for each
    criterion, unless the request spends one there anyway.
    """
    last_of_attempt = {view.attempt: view for view in views}
    last_of_criterion = {view.criterion: view for view in views}
    planned = []
    for criterion in dict.fromkeys(version.criterion for version, _ in attempts):
        last = last_of_criterion.get(criterion)
        last_weights = last.weights if last else {}
        cache, key = _weights_of_pool.setdefault(pool, {}), (criterion, last and last.id)
        if key not in cache:
            cache[key] = _updated_weights(last_weights, pool, criterion)
        updated = cache[key]
        weights = _weight_fingerprint(pool, criterion) if updated is None else updated
        on_criterion, costs_more = [], updated is None
        for version, attempt in attempts:
            if version.criterion == criterion:
                view = _version_view(pool, version, attempt, last_of_attempt.get(attempt or ""))
                view, beyond_try = _with_breakdowns(view, breakdowns)
                changed = view.changed or weights != last_weights
                on_criterion.append(replace(view, weights=weights, changed=changed))
                costs_more |= beyond_try
        if costs_more and not any(view.is_try for view in on_criterion):
            on_criterion[-1] = replace(on_criterion[-1], is_try=True, changed=True)
        planned += on_criterion
    return planned


def same_view(earlier: Pool, later: Pool, versions: Sequence[JudgeVersion]) -> bool:
    """Whether a try recorded for the `later` pool also covers the `earlier` one's figures."""
    return earlier is later or all(
        view_fingerprint(earlier, version) == view_fingerprint(later, version)
        and _weight_fingerprint(earlier, version.criterion)
        == _weight_fingerprint(later, version.criterion)
        for version in versions
    )


def _version_view(
    pool: Pool, version: JudgeVersion, attempt: str | None, last: HoldoutView | None
) -> PlannedView:
    """A try of format 0001 has no view, and takes today's."""
    verdicts = updated_view(last.verdicts, pool, version) if last else None
    if last is None or verdicts is None:
        is_try = attempt is None or last is not None
        return PlannedView(version, attempt, is_try, True, view_fingerprint(pool, version))
    if verdicts != last.verdicts:
        return PlannedView(version, attempt, changed=True, verdicts=verdicts)
    return PlannedView(version, attempt, verdicts=verdicts, breakdowns=last.breakdowns)


def _with_breakdowns(view: PlannedView, requested: Sequence[Breakdown]) -> tuple[PlannedView, bool]:
    """The view with these breakdowns, and whether any of them is more than its try includes."""
    beyond_try = False
    for version, kind, key in requested:
        shown = view.breakdowns.get(kind, [])
        if version == view.version.id and key not in shown:
            beyond_try |= bool(shown) or kind == "calls"
            breakdowns = view.breakdowns | {kind: [*shown, key]}
            view = replace(view, changed=True, breakdowns=breakdowns)
    return view, beyond_try


def _weighting_versions(pool: Pool, criterion: str) -> dict[str, JudgeVersion]:
    """The development versions with verdicts on the holdout. A key says whether the version is
    current, since that decides the weights too. A combined judge's verdicts decide none."""
    versions = {}
    for judge, configuration in pool.definition.judges.items():
        history = pool.versions_of(judge, criterion) if configuration.role == "development" else []
        history = [version for version in history if not version.combination]
        for version in history:
            if (pool.verdicts(version).values[pool.holdout] != MISSING).any():
                key = f"{version.id} current" if version is history[-1] else version.id
                versions[key] = version
    return versions


def _weight_fingerprint(pool: Pool, criterion: str) -> Fingerprint:
    if not verdicts_decide_weights(pool, criterion):
        return {}
    versions = _weighting_versions(pool, criterion)
    return {"versions": {key: view_fingerprint(pool, version) for key, version in versions.items()}}


def _updated_weights(stored: Fingerprint, pool: Pool, criterion: str) -> Fingerprint | None:
    """Only labels can make verdicts start or cease to decide the weights."""
    if not stored or not verdicts_decide_weights(pool, criterion):
        return _weight_fingerprint(pool, criterion)
    versions = _weighting_versions(pool, criterion)
    if versions.keys() != stored["versions"].keys():
        return None
    updated = {key: updated_view(stored["versions"][key], pool, versions[key]) for key in versions}
    return None if None in updated.values() else {"versions": updated}

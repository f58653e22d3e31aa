"""When a developer's view of the holdout differs from the last one, and so is a try.

Two aggregates that differ by one item give that item's label away. So a view is new whenever
anything that a developer controls has changed the figures: the version's own verdicts, other
development judges' verdicts where they decide the labels' weights, or the breakdown asked for.
Labels from raters, and items that no label speaks for yet, make no new view. Nothing here reads
a label's value, so being told that a view costs a try gives nothing away.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self
from weakref import WeakKeyDictionary

from judgeops.access import Actor
from judgeops.holdout.fingerprints import (
    Seal,
    continued_view,
    hash_verdicts,
    seal_view,
    verdicts_decide_weights,
)
from judgeops.model.identity import digest, new_id
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.store.tables.holdout import HoldoutLook, HoldoutView

_weights_of_pool: WeakKeyDictionary[Pool, dict[object, Seal | None]] = WeakKeyDictionary()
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
        alike = [other for other in pool.versions if other.criterion == version.criterion]
        key = digest(pool.size, hash_verdicts(pool, alike, pool.within("all")))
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
class Viewing:
    """A version's figures that are about to be shown. `attempt` is None if it has not been tried
    with these verdicts. If the view has `changed`, the other fields are its new record."""

    version: JudgeVersion
    attempt: str | None
    is_try: bool = False
    changed: bool = False
    verdicts: Seal = field(default_factory=dict)
    weights: Seal = field(default_factory=dict)
    breakdowns: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def afresh(
        cls, pool: Pool, version: JudgeVersion, attempt: str | None, *, is_try: bool
    ) -> Self:
        weights = _seal_weights(pool, version.criterion)
        return cls(version, attempt, is_try, True, seal_view(pool, version), weights)

    @classmethod
    def of_lead(cls, pool: Pool, version: JudgeVersion, attempt: str | None) -> Self:
        """A lead pays only for a new version, and developers then share that view."""
        return cls(version, attempt) if attempt else cls.afresh(pool, version, None, is_try=True)

    def row(self, look: HoldoutLook, number: int, actor: Actor, *, charged: bool) -> HoldoutView:
        return HoldoutView(
            set_id=look.set_id,
            number=number,
            attempt=look.attempt,
            criterion=look.criterion,
            by=actor.name,
            further_try=self.is_try and self.attempt is not None,
            charged=charged,
            verdicts=self.verdicts,
            weights=self.weights,
            breakdowns=self.breakdowns,
        )


def viewings(
    pool: Pool,
    attempts: Sequence[tuple[JudgeVersion, str | None]],
    views: Sequence[HoldoutView],
    breakdowns: Sequence[Breakdown],
) -> list[Viewing]:
    """What showing each version to a developer would cost and record. `views` are oldest first.

    A changed version is a try. Changed weights and further breakdowns cost one try for each
    criterion, unless the request spends one there anyway.
    """
    last_of_attempt = {view.attempt: view for view in views}
    last_of_criterion = {view.criterion: view for view in views}
    planned = []
    for criterion in dict.fromkeys(version.criterion for version, _ in attempts):
        shared = last_of_criterion.get(criterion)
        sealed = shared.weights if shared else {}
        known = _weights_of_pool.setdefault(pool, {})
        if (key := (criterion, shared and shared.id)) not in known:
            known[key] = _continued_weights(sealed, pool, criterion)
        continued = known[key]
        weights = _seal_weights(pool, criterion) if continued is None else continued
        own_views, costs_more = [], continued is None
        for version, attempt in attempts:
            if version.criterion == criterion:
                viewing = _own_view(pool, version, attempt, last_of_attempt.get(attempt or ""))
                viewing, beyond_try = _with_breakdowns(viewing, breakdowns)
                changed = viewing.changed or weights != sealed
                own_views.append(replace(viewing, weights=weights, changed=changed))
                costs_more |= beyond_try
        if costs_more and not any(viewing.is_try for viewing in own_views):
            own_views[-1] = replace(own_views[-1], is_try=True, changed=True)
        planned += own_views
    return planned


def same_view(earlier: Pool, later: Pool, versions: Sequence[JudgeVersion]) -> bool:
    """Whether paying for the `later` pool's view also pays for the `earlier` one's."""
    return earlier is later or all(
        seal_view(earlier, version) == seal_view(later, version)
        and _seal_weights(earlier, version.criterion) == _seal_weights(later, version.criterion)
        for version in versions
    )


def _own_view(
    pool: Pool, version: JudgeVersion, attempt: str | None, last: HoldoutView | None
) -> Viewing:
    """A try of format 0001 has no view, and takes today's."""
    seal = continued_view(last.verdicts, pool, version) if last else None
    if last is None or seal is None:
        is_try = attempt is None or last is not None
        return Viewing(version, attempt, is_try, True, seal_view(pool, version))
    if seal != last.verdicts:
        return Viewing(version, attempt, changed=True, verdicts=seal)
    return Viewing(version, attempt, verdicts=seal, breakdowns=last.breakdowns)


def _with_breakdowns(viewing: Viewing, asked: Sequence[Breakdown]) -> tuple[Viewing, bool]:
    """Also whether any of them is more than its try includes."""
    beyond_try = False
    for version, kind, key in asked:
        shown = viewing.breakdowns.get(kind, [])
        if version == viewing.version.id and key not in shown:
            beyond_try |= bool(shown) or kind == "calls"
            breakdowns = viewing.breakdowns | {kind: [*shown, key]}
            viewing = replace(viewing, changed=True, breakdowns=breakdowns)
    return viewing, beyond_try


def _weighting_versions(pool: Pool, criterion: str) -> dict[str, JudgeVersion]:
    """The development versions with verdicts on the holdout. A key says whether the version is
    current, since that decides the weights too."""
    versions = {}
    for judge, configuration in pool.definition.judges.items():
        history = pool.versions_of(judge, criterion) if configuration.role == "development" else []
        for version in history:
            if (pool.verdicts(version).values[pool.holdout] != MISSING).any():
                versions[f"{version.id} current" if version is history[-1] else version.id] = (
                    version
                )
    return versions


def _seal_weights(pool: Pool, criterion: str) -> Seal:
    if not verdicts_decide_weights(pool, criterion):
        return {}
    versions = _weighting_versions(pool, criterion)
    return {"versions": {key: seal_view(pool, version) for key, version in versions.items()}}


def _continued_weights(sealed: Seal, pool: Pool, criterion: str) -> Seal | None:
    """Only labels can make verdicts start or cease to decide the weights."""
    if not sealed or not verdicts_decide_weights(pool, criterion):
        return _seal_weights(pool, criterion)
    versions = _weighting_versions(pool, criterion)
    if versions.keys() != sealed["versions"].keys():
        return None
    seals = {key: continued_view(sealed["versions"][key], pool, versions[key]) for key in versions}
    return None if None in seals.values() else {"versions": seals}

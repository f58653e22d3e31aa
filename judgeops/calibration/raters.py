"""How well the raters agree, and how a judge does beside a second rater.

These figures describe the items that were rated more than once, unweighted.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.report_types import BesideRater, RaterAgreement, RaterPair, Stratum
from judgeops.calibration.wording import rater_name
from judgeops.model.labels import Labels
from judgeops.model.pool import Pool
from judgeops.results import Figure
from judgeops.stats.agreement import alpha, beside_rater, pair_kappa

Mask = NDArray[np.bool_]
Codes = NDArray[np.int8]

_FEWEST_DISPUTES = 5
_UNASKED = -1


class Overlap:
    """The items with two or more ratings. `answers[item, rater]` is a class, or negative."""

    def __init__(self, labels: Labels, classes: int) -> None:
        told = labels.value >= 0
        rated, ratings = np.unique(labels.position[told], return_counts=True)
        self.positions = rated[ratings > 1]
        kept = told & np.isin(labels.position, self.positions)
        item = np.searchsorted(self.positions, labels.position[kept])
        self.raters = labels.raters
        self.answers = np.full((len(self.positions), len(self.raters)), _UNASKED, dtype=np.int8)
        self.answers[item, labels.rater[kept]] = labels.value[kept]
        self.votes = np.zeros((len(self.positions), classes), dtype=np.int64)
        np.add.at(self.votes, (item, labels.value[kept]), 1)

    def without(self, rater: int) -> NDArray[np.int64]:
        """The other raters' votes."""
        own = self.answers[:, rater, None] == np.arange(self.votes.shape[1])
        return np.asarray(self.votes - own)

    def tie_breakers(self) -> list[int]:
        """The raters who mostly saw items on which the others had split, and seldom other ones."""
        found = []
        for rater in range(len(self.raters)):
            others, saw = self.without(rater), self.answers[:, rater] >= 0
            disputed, agreed = _disputed(others), ~_disputed(others) & (others.sum(axis=1) > 1)
            disputes = (saw & disputed).sum()
            mostly = disputes >= max(_FEWEST_DISPUTES, saw.sum() / 2)
            if mostly and disputes / disputed.sum() > 2 * (saw & agreed).sum() / max(
                agreed.sum(), 1
            ):
                found.append(rater)
        return found

    def splits_get_a_third(self) -> bool:
        """Whether a split is what brings an item its third rating."""
        third, disputed = self.votes.sum(axis=1) > 2, _disputed(self.votes)
        if (third & disputed).sum() < _FEWEST_DISPUTES or third.all():
            return False
        return bool(disputed[third].mean() > 0.8 and disputed[~third].mean() < 0.2)

    def first_votes(self) -> NDArray[np.int64]:
        """The votes that were cast before anyone knew of a split. A tie-break always sides with
        somebody, so counting it would flatter the raters."""
        breakers, votes = self.tie_breakers(), self.votes.copy()
        for rater in breakers:
            votes -= self.votes - self.without(rater)
        if not breakers and self.splits_get_a_third():
            broken = np.flatnonzero((votes.sum(axis=1) == 3) & _disputed(votes))
            votes[broken, votes[broken].argmax(axis=1)] -= votes[broken].max(axis=1) > 1
        return votes


def tie_breakers(labels: Labels) -> set[str]:
    overlap = Overlap(labels, int(labels.value.max(initial=0)) + 1)
    return {labels.raters[rater] for rater in overlap.tie_breakers()}


def rater_agreement(
    pool: Pool,
    criterion: str,
    *,
    by: Sequence[str] | None = None,
    within: Mask | None = None,
    judges: Mapping[str, Codes] | None = None,
    pairs: bool = True,
) -> list[RaterAgreement]:
    """All items first, then each stratum. `judges` holds verdicts to set beside a second rater."""
    scale = pool.definition.criteria[criterion]
    overlap = Overlap(pool.labels[criterion], len(scale.values))
    family = pool.family[overlap.positions]
    first = overlap.first_votes()
    notes = _pair_notes(overlap)

    def beside(judge: str, verdicts: Codes, chosen: Mask) -> Iterator[BesideRater]:
        verdict = verdicts[overlap.positions]
        if (both := chosen & (verdict >= 0) & (first.sum(axis=1) > 1)).any():
            own, second, difference = beside_rater(first[both], verdict[both], family[both])
            yield BesideRater(
                judge=judge,
                items=int(both.sum()),
                judge_kappa=own,
                rater_kappa=second,
                difference=difference,
            )

    def agreement(stratum: Stratum, chosen: Mask) -> RaterAgreement:
        found = alpha(overlap.votes[chosen], family[chosen], ordinal=scale.scale == "ordinal")
        if len(overlap.raters) == 1:
            found = Figure.undefined("There is a single rater, so agreement is unmeasured.")
        return RaterAgreement(
            criterion=criterion,
            stratum=stratum,
            items=int(chosen.sum()),
            alpha=found,
            pairs=list(_pairs(overlap, chosen, family, notes)) if pairs else [],
            judges=[
                each
                for judge, verdicts in (judges or {}).items()
                for each in beside(judge, verdicts, chosen)
            ],
        )

    fields = pool.definition.strata if by is None else by
    return [agreement(*each) for each in _strata(pool, overlap.positions, fields, within)]


def _strata(
    pool: Pool, positions: NDArray[np.int32], fields: Sequence[str], within: Mask | None
) -> Iterator[tuple[Stratum, Mask]]:
    inside = np.ones(len(positions), dtype=np.bool_) if within is None else within[positions]
    yield {}, inside
    for field in fields:
        strata = pool.field(field)
        present = np.bincount(strata.codes if within is None else strata.codes[within])
        for code in np.flatnonzero(present):
            yield {field: strata.names[code]}, inside & (strata.codes[positions] == code)


def _pairs(
    overlap: Overlap, chosen: Mask, family: NDArray[np.uint64], notes: Mapping[int, str]
) -> Iterator[RaterPair]:
    answers, family = overlap.answers[chosen], family[chosen]
    rated = answers >= 0
    shared = rated.T.astype(np.float32) @ rated.astype(np.float32)
    for one, other in combinations(np.flatnonzero(rated.any(axis=0)).tolist(), 2):
        if shared[one, other]:
            both = rated[:, one] & rated[:, other]
            classes = overlap.votes.shape[1]
            yield RaterPair(
                raters=(overlap.raters[one], overlap.raters[other]),
                items=int(both.sum()),
                kappa=pair_kappa(answers[both, one], answers[both, other], family[both], classes),
                note=notes.get(one) or notes.get(other),
            )


def _pair_notes(overlap: Overlap) -> dict[int, str]:
    """Why a rater's kappas are lower than their care would suggest."""
    if breakers := overlap.tie_breakers():
        return {
            rater: f"{rater_name(overlap.raters[rater])} mostly saw items that the others "
            "disputed, so that rater's kappas say nothing about their care."
            for rater in breakers
        }
    note = "Disputed items went to a third rater, which lowers every pair's kappa."
    return dict.fromkeys(range(len(overlap.raters)), note) if overlap.splits_get_a_third() else {}


def _disputed(votes: NDArray[np.int64]) -> Mask:
    return np.asarray((votes > 0).sum(axis=1) > 1)

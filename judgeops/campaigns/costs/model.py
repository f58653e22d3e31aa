"""The labels that a good judge needs in each group of held-out items: all of them, or a stratum.

A good judge uses a quarter of each limit. See `stats/sample_size.py` for the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import log
from typing import Self

import numpy as np

from judgeops.calibration.results import Stratum
from judgeops.stats.grouping import Codes, Floats, Mask
from judgeops.stats.sample_size import (
    OVERHEAD,
    BinaryJudge,
    among_families,
    chance_shown,
    in_finite_pool,
    size_for_chance,
)
from judgeops.stats.sequential import divergence

GOOD = 0.25
"""The part of each limit that a good judge uses: error rates of 5% under the defaults."""
ASSUMED_FAILING = 0.3
"""Without verdicts. Evaluation sets are usually built so that a fair part of the outputs fail."""
LIKELY = 0.8
"""The chance of success below which changes are advised: the usual power of a planned study."""
_FEWEST_LABELS = 10
"""Even a group whose limits are all waived needs labels, to show that people give it one class."""
_TO_REPRESENT = 4
"""A stratum that is not covered still needs labels for the overall figures: two a verdict."""


@dataclass(frozen=True)
class CriterionModel:
    """One criterion in each group.

    `shares` is [class, group], of a judge's verdicts. If it is None, people fail the share
    `failing`, or without `passes` the classes are equally common. `limits` and `tested` are
    [limit, group]: the two error rates, and then the figure of `agreement`, which is called kappa.
    """

    passes: Mask
    shares: Floats | None
    failing: float
    limits: Floats
    tested: Mask
    risk: float
    agreement: str = "kappa"

    @property
    def evidence(self) -> float:
        """The log likelihood ratio by which half of all campaigns have shown a limit. Looking
        after every round makes up for the OVERHEAD there, but not in the mean."""
        return -log(self.risk)

    @cached_property
    def judge(self) -> BinaryJudge | None:
        """Its errors between pass and fail, if the criterion has those.

        On even classes 1 - κ is twice the error rate, so a strict limit on kappa lowers both
        rates. Where a class is rare, kappa stays within its limit only if the rarer verdict is
        mostly right.
        """
        if not self.passes.any():
            return None
        slack = 1 - self.limits[2]
        false_pass, false_failure = GOOD * np.minimum(self.limits[:2], slack / 2)
        errors = false_pass, false_failure, np.minimum(slack, 0.5)
        if self.shares is None:
            return BinaryJudge.at_most(np.full(len(slack), self.failing), *errors)
        fails = self.shares[~self.passes].sum(axis=0)
        return BinaryJudge.at_most(BinaryJudge.failing_from(fails, *errors), *errors)

    @property
    def _binary(self) -> BinaryJudge | None:
        """The judge, if its two error rates decide its kappa too."""
        return self.judge if len(self.passes) == 2 else None

    @property
    def kappa(self) -> Floats:
        return self._binary.kappa if self._binary else 1 - GOOD * (1 - self.limits[2])

    @cached_property
    def _disagreement_by_chance(self) -> Floats:
        if self._binary:
            return 2 * self._binary.failing * (1 - self._binary.failing)
        if self.shares is None:
            return np.full(self.limits.shape[1], 1 - 1 / len(self.passes))
        return np.asarray(1 - (self.shares**2).sum(axis=0))

    def _agreement_information(self, limit: Floats | float) -> Floats:
        """Per label, on a kappa or an alpha of which a quarter of the allowed shortfall is used."""
        allowed = np.minimum((1 - limit) * self._disagreement_by_chance, 1)
        return divergence(GOOD * allowed, allowed)

    def _ordered_information(self, limit: Floats) -> Floats:
        """Per label, on a weighted kappa or a Spearman. A good judge's near misses vary little,
        and use their part of the shortfall. The labels must rule out that errors from one end of
        the scale to the other make up the rest. Each of those costs 1 / `spread`."""
        spread: Floats | float = 1 / 6
        if self.agreement == "weighted_kappa":
            steps = np.linspace(0, 1, len(self.passes))
            shares = (
                np.full((len(steps), 1), 1 / len(steps)) if self.shares is None else self.shares
            )
            spread = 2 * (steps**2 @ shares - (steps @ shares) ** 2)
        return np.asarray(-np.log1p(-(1 - GOOD) * np.minimum((1 - limit) * spread, 1)))

    @cached_property
    def plain(self) -> Floats:
        """[limit, group]: the uniform sample, and so the holdout, that does half of the time."""
        information = np.full(self.limits.shape, np.inf)
        if self.judge:
            information = self.judge.plain_information(*self.limits)
        if self.agreement != "kappa":
            information[2] = self._ordered_information(self.limits[2])
        elif not self._binary:
            information[2] = self._agreement_information(self.limits[2])
        return np.where(self.tested, self.evidence / information, 0)

    def labels(self, items: Floats, families: Floats) -> Floats:
        """On average, with the labels split between the verdicts in the way that needs fewest."""
        needed = self.plain[None]
        if self.judge:
            information = self.judge.split_information(*self.limits)
            needed = np.where(self.tested, self.evidence / information, 0)
            if not self._binary:
                needed[:, 2] = self.plain[2]
        unlimited, plain = needed.max(axis=1).min(axis=0), self.plain.max(axis=0)
        mean = 1 + OVERHEAD / self.evidence
        unrelated = np.maximum(
            in_finite_pool(mean * unlimited, mean * plain, families), _FEWEST_LABELS
        )
        labels = among_families(unrelated, items, families)
        return np.where(families >= np.maximum(plain, 1), np.minimum(labels, items), labels)

    def second_ratings(self, rater_limit: float) -> float:
        """The items that good raters must both rate, to show their agreement over all items."""
        return float((self.evidence + OVERHEAD) / self._agreement_information(rater_limit)[0])

    def chance(self, families: Floats) -> Floats:
        """That the limits are shown once every item has a label. The two error rates rest on
        different items, and kappa moves with them."""
        shown = chance_shown(families, self.plain, self.evidence)
        return np.asarray(np.minimum(shown[0] * shown[1], shown[2]))

    def loosened(self, rate: float) -> Self:
        """With no limit stricter than `rate` on errors, or than 1 - 2 × `rate` on kappa."""
        rates, kappa = np.maximum(self.limits[:2], rate), np.minimum(self.limits[2], 1 - 2 * rate)
        return replace(self, limits=np.vstack([rates, kappa]))

    def merged(self, groups: Codes, items: Floats) -> Self:
        """Of the first one, the first two, and so on of `groups`, with the limits of all items."""
        shares, overall = self.shares, 0 * groups
        if shares is not None:
            weights = np.maximum(items[groups], 1)
            shares = (shares[:, groups] * weights).cumsum(axis=1) / weights.cumsum()
        limits, tested = self.limits[:, overall], self.tested[:, overall]
        return replace(self, shares=shares, limits=limits, tested=tested)


@dataclass(frozen=True)
class HoldoutModel:
    """The groups: all items first, then each field's strata. `field` numbers a group's field, from
    0 for all items. `families` is Kish's effective number, since a family counts as one item.

    A certificate must show the limits of the `covered` groups. `second_ratings` has, for each
    criterion, the items that must be rated twice, or 0 if the raters' limit will not be tested.
    """

    strata: Sequence[Stratum]
    field: Codes
    items: Floats
    families: Floats
    criteria: Sequence[CriterionModel]
    second_ratings: Sequence[float]
    covered: Mask

    def over_all_items(self, stated: Sequence[Mask]) -> Self:
        """For the scope "overall", in which a stratum keeps only the limits `stated` for it."""
        kept = [limits | (self.field == 0) for limits in stated]
        criteria = [
            replace(criterion, tested=criterion.tested & limits)
            for criterion, limits in zip(self.criteria, kept, strict=True)
        ]
        return replace(self, criteria=criteria, covered=np.any(kept, axis=(0, 1)))

    @cached_property
    def labels(self) -> Floats:
        """[criterion, group]."""
        labels = np.ceil([each.labels(self.items, self.families) for each in self.criteria])
        return np.where(self.covered, labels, np.minimum(self.items, _TO_REPRESENT))

    @cached_property
    def chances(self) -> Floats:
        chances = np.prod([criterion.chance(self.families) for criterion in self.criteria], axis=0)
        for criterion, needed in zip(self.criteria, self.second_ratings, strict=True):
            chances[:1] *= chance_shown(self.families[:1], np.array([needed]), criterion.evidence)
        return np.where(self.covered, chances, 1)

    @property
    def chance(self) -> float:
        """That every group succeeds. One field's strata are independent, and those of different
        fields hold the same items, so the worst field counts."""
        return float(min(self.chances[self.field == at].prod() for at in set(self.field)))

    def total(self, labels: Floats) -> int:
        """One labelled item serves every criterion, and one stratum of each field."""
        return int(np.bincount(self.field, labels).max())

    @property
    def families_lacking(self) -> Floats:
        """How many more each group needs for a chance of 90% in all. That leaves a margin over
        LIKELY, since new items fall into the holdout at random."""
        shared_by = np.bincount(self.field[self.covered]).max() * len(self.criteria)
        chance = 0.9 ** (1 / (2 * shared_by))  # for each of the two error rates
        enough = np.full(len(self.field), float(_FEWEST_LABELS))
        for criterion, second_ratings in zip(self.criteria, self.second_ratings, strict=True):
            needed = criterion.plain.max(axis=0)
            needed[0] = max(needed[0], second_ratings)
            enough = np.maximum(enough, size_for_chance(chance, needed, criterion.evidence))
        return np.where(self.covered, np.maximum(enough - self.families, 0), 0)

    def strata_to_merge(self) -> list[int]:
        """The fewest of one field's weakest strata whose union makes success likely, if that leaves
        two strata. Families that span strata are counted no more often than over all items."""
        weakest = 1 + np.lexsort((self.families[1:], self.chances[1:]))
        most = self.families[0] * self.items[weakest].cumsum() / max(self.items[0], 1)
        families = np.minimum(self.families[weakest].cumsum(), most)
        unions = [each.merged(weakest, self.items).chance(families) for each in self.criteria]
        others = np.append(self.chances[weakest][::-1].cumprod()[::-1][1:], 1)
        enough = np.flatnonzero((np.prod(unions, axis=0) * others)[:-1] >= LIKELY)
        return weakest[: enough[0] + 1].tolist() if len(enough) and enough[0] else []

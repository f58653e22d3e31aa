"""Estimate a judge's figures from a pool, overall and per stratum."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.cohorts import OWN_LABELS, UNSAMPLED, cohorts_of
from judgeops.calibration.sampling_design import (
    Frame,
    classes_of,
    frame_of,
    graded_only_labelled,
    population,
)
from judgeops.calibration.units import Units
from judgeops.calibration.wording import counted
from judgeops.errors import InputError, listed
from judgeops.model.categories import Categories, grouped
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING, REFERRED, UNRESOLVED
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.stats.estimate import DrawCache, Estimate, Pair
from judgeops.stats.grouping import Codes, Families, Floats, Mask, totals
from judgeops.stats.inclusion import MIN_LABELS
from judgeops.stats.posterior import Posterior
from judgeops.stats.proportions import weighted_sum
from judgeops.stats.rating_means import GroupMeans
from judgeops.stats.ratings import RatedSample
from judgeops.stats.survey import LIKE_THE_REST, Tabulation

Field = str | Categories

_NO_REFERRED_LABEL = (
    "No referred item has a label. The value spreads them evenly over the answers, and the "
    "interval allows for any."
)

_shared: WeakKeyDictionary[Pool, dict[tuple[str, bytes], tuple[Codes, dict[int, Frame]]]]
_shared = WeakKeyDictionary()
"""All judges share a split's cohorts, and its frames by the number of untouched items that they
leave out, for as long as the pool lives."""


def estimate(
    pool: Pool, criterion: str, version: JudgeVersion | None, split: Split | Mask = "all"
) -> "Estimates":
    """A judge version's figures on a split. Without a version there is only the pass rate."""
    return Estimates(pool, criterion, [version] if version else [], split)


def paired(
    pool: Pool,
    criterion: str,
    first: JudgeVersion,
    second: JudgeVersion,
    split: Split | Mask = "all",
    by: Field | None = None,
) -> dict[str, Pair]:
    """Two versions on the same items, per stratum of `by`, or under "" for all items."""
    both = Estimates(pool, criterion, [first, second], split)
    before, after = both.of_judge(0, by), both.of_judge(1, by)
    return {name: Pair(before[name], after[name]) for name in before}


def spoken_for(pool: Pool, criterion: str, split: Split | Mask = "holdout") -> Mask:
    """The items that can affect a split's figures. Items that join the pool are not among them."""
    return np.asarray(cohorts_of(pool, criterion, *population(pool, split)) != UNSAMPLED)


class Estimates:
    """Computes each figure when it is first asked for.

    `unsampled` marks the split's items that no label could have been drawn from. They are in no
    figure. An item that is referred to people counts as answered with its reference label. With
    `rule_only` it counts as unresolved, so the figures are those of the other items.
    """

    def __init__(
        self,
        pool: Pool,
        criterion: str,
        versions: Sequence[JudgeVersion],
        split: Split | Mask,
        *,
        rule_only: bool = False,
    ) -> None:
        self._pool, self._judged, self._versions = pool, bool(versions), versions
        self._means = pool.labels[criterion].mean
        self._criterion = pool.definition.criteria[criterion]
        self._within, described = population(pool, split)
        taken_out = pool.labels[criterion].not_applicable
        self._applicable = self._within if taken_out is None else self._within & ~taken_out
        shared = _shared.setdefault(pool, {})
        key = (criterion, np.packbits(self._within).tobytes())
        if key not in shared:
            shared[key] = cohorts_of(pool, criterion, self._within, described), {}
        self._cohorts, frames = shared[key]
        described = self._cohorts != UNSAMPLED
        self.unsampled: Mask = self._within & ~described
        self._values = [pool.verdicts(version).routed for version in versions] or [
            np.full(pool.size, MISSING, dtype=np.int8)
        ]
        if rule_only:
            self._values = [np.where(it == REFERRED, UNRESOLVED, it) for it in self._values]
        self._reference = pool.labels[criterion].reference
        has_label = (self._reference != MISSING) & self._within

        def graded_at_random(items: Mask) -> bool:
            return not self._judged or not any(
                graded_only_labelled((values == MISSING)[items], has_label[items])
                for values in self._values
            )

        # Verdicts define cells only if the judge graded the unlabelled items like the others.
        self._by_verdict, self._untouched = graded_at_random(described), 0
        if not self._by_verdict:
            untouched = described & _untouched(pool, criterion)
            described, self._untouched = described & ~untouched, int(untouched.sum())
            self._by_verdict = graded_at_random(described)
        if self._untouched not in frames:
            cohorts = self._cohorts * described
            frames[self._untouched] = frame_of(pool, criterion, self._within, cohorts)
        self._frame = frames[self._untouched]
        self._tabulations: dict[str | None, Tabulation] = {}
        self._estimates: dict[tuple[int, str | None], dict[str, Estimate]] = {}

    @property
    def overall(self) -> Estimate:
        return self.of_judge(0, None)[""]

    def by(self, field: Field) -> dict[str, Estimate]:
        """The estimate of each stratum that has items in the split."""
        return self.of_judge(0, field)

    @property
    def assumed_random(self) -> int:
        """How many labels came without a recorded draw."""
        return self._frame.assumed_random

    @property
    def follows_strata(self) -> bool:
        """Whether the strata's numbers of labels depend on their own errors."""
        correction = self._frame.survey.correction
        return correction is not None and bool(correction.stratum.any())

    @cached_property
    def positions(self) -> NDArray[np.intp]:
        """The labelled items, in the pool's order."""
        return np.arange(self._pool.size)[self._frame.positions][self._frame.survey.labelled]

    @cached_property
    def weights(self) -> Floats:
        """The sampling weight of each of `positions`."""
        tabulation = self._tabulation(None)
        return totals(tabulation.labelled, tabulation.weights)[self._frame.survey.labelled]

    @cached_property
    def label_worth(self) -> float:
        """A label's efficiency, against labels spread evenly over the cohorts:
        N² / (n Σ N_c² / n_c), for cohorts of N_c items with n_c labels (Kish, 1965)."""
        sizes = np.bincount(self._cohorts[self._frame.positions])
        labels = np.bincount(self._cohorts[self.positions], minlength=len(sizes))
        sizes, labels = sizes[labels > 0], labels[labels > 0]
        if len(sizes) < 2:
            return 1.0
        return float(sizes.sum() ** 2 / (labels.sum() * (sizes**2 / labels).sum()))

    @property
    def graded_sample(self) -> tuple[Codes, Floats]:
        """A weighted sample of the described items that the judge has graded."""
        return self._graded_sample(0)

    def _graded_sample(self, judge: int) -> tuple[Codes, Floats]:
        if self._by_verdict:
            positions = np.arange(self._pool.size)[self._frame.positions]
            weights: Floats = np.ones(len(positions))
        else:
            positions, weights = self.positions, self.weights
        graded = self._values[judge][positions] != MISSING
        return positions[graded], weights[graded]

    @cached_property
    def notes(self) -> list[str]:
        notes = []
        if unsampled := int(self.unsampled.sum()):
            notes.append(
                f"The figures leave out {counted(unsampled, 'item')} that the labelled ones were "
                f"not drawn from, such as later imports. They count once {OWN_LABELS} of them "
                "have labels."
            )
        if self._untouched:
            notes.append(
                f"The figures leave out {counted(self._untouched, 'item')} that no judge has "
                "graded and nobody has labelled."
            )
        if late := int((self._frame.survey.cell == LIKE_THE_REST).sum()):
            notes.append(
                f"No labelled round has drawn from {counted(late, 'item')}. The figures take "
                "them to be like the items of the same stratum and verdict that came with them."
            )
        return notes

    def mixed(self, field: Field, mix: Mapping[str, float]) -> Estimate:
        """The figures if the strata of `field` had these relative sizes."""
        total = sum(mix.values())
        if not np.isfinite(total) or total <= 0 or min(mix.values()) < 0:
            raise InputError("A task mix needs shares of 0 or more, and one above 0.")
        strata = {fold(name): stratum for name, stratum in self.by(field).items()}
        wanted = sorted(name for name, share in mix.items() if share)
        labelled = {name for name, stratum in strata.items() if stratum.labelled}
        if lacking := [name for name in wanted if fold(name) not in labelled]:
            return replace(self.overall, refusal=f"No item has a label in {listed(lacking)}.")
        parts, size = [], self.overall.items - int(self.unsampled.sum())
        for number, name in enumerate(wanted):
            part = strata[fold(name)].posterior
            if part.counts.sum() <= MIN_LABELS and len(wanted) > 1:
                # So few labels often show no variance, and the mix has only one prior.
                part = part.widened(number)
            parts.append(part.resized(size * mix[name] / total))
        posterior = Posterior.total(parts)
        unresolved = round(posterior.table[:, -1].sum() + posterior.unrepresented[-1])
        mixed = self._estimate(posterior, self.overall.items, unresolved if self._judged else 0)
        referred = sum(strata[fold(name)].referred * mix[name] for name in wanted) / total
        rated = partial(
            self._rated_at_mix, field, {fold(name): mix[name] * size / total for name in wanted}
        )
        mixed = replace(mixed, referred=referred, rated=rated if self.overall.rated else None)

        def people_mean(_: float) -> Figure:
            terms = [
                (mix[name] / total, strata[fold(name)].figure("mean_rating")) for name in wanted
            ]
            return weighted_sum(terms, independent=not len(self._frame.survey.families.members))

        return replace(mixed, people_mean=people_mean if self.overall.people_mean else None)

    def rating_means(self, field: Field | None, ratings: Floats | None = None) -> GroupMeans:
        """Each stratum's mean from 0 to 1, of the labelled items' `ratings`, or of people's."""
        scale, described = self._criterion.answer_scale, self._frame.positions
        tabulation, group = self._tabulation(field), self._categories(field).codes[described]
        judge = np.zeros(len(group))
        if self._judged and self._by_verdict:
            numbers = self._pool.verdicts(self._versions[0]).numbers[described]
            judge = np.nan_to_num(scale.as_score(numbers), nan=0.5)
        ratings = (self._means if ratings is None else ratings)[described][tabulation.labelled]
        sample = tabulation.labelled, tabulation.weights, scale.as_score(ratings)
        return GroupMeans.of(group, tabulation.cell, judge, self._frame.survey.families, *sample)

    def judged_means(self, field: Field) -> GroupMeans:
        """Each stratum's mean from 0 to 1, of the judge's numbers in the `graded_sample`."""
        described, (positions, weights) = self._frame.positions, self.graded_sample
        group = self._categories(field).codes[described]
        graded = np.searchsorted(np.arange(self._pool.size)[described], positions)
        numbers = self._pool.verdicts(self._versions[0]).numbers[positions]
        sample = graded, weights, self._criterion.answer_scale.as_score(numbers)
        return GroupMeans.of(group, group, 0.0 * group, self._frame.survey.families, *sample)

    @property
    def families(self) -> Families:
        """Of the described items, over which those means' influences run."""
        return self._frame.survey.families

    def _rated_at_mix(self, field: Field, sizes: Mapping[str, float]) -> RatedSample:
        strata = self._categories(field)
        stratum = strata.codes[self.positions]
        wanted = np.array([sizes.get(fold(name), 0) for name in strata.names])[stratum]
        weights = wanted * self.weights / totals(stratum, self.weights)[stratum]
        return self._rated(0, self.positions[wanted > 0], weights[wanted > 0])

    def numbers(self, judge: int, positions: Codes) -> Floats:
        """A judge's numbers for labelled items. A referred item has the raters' mean."""
        numbers = self._pool.verdicts(self._versions[judge]).numbers[positions]
        return np.where(self._values[judge][positions] == REFERRED, self._means[positions], numbers)

    def _gives_numbers(self, judge: int) -> bool:
        """Against pass or fail, every verdict must come with a score. Figures of the few that do
        would not be the judge's, and would show those items' labels. An imported score that does
        not put every pass above every fail may be the judge's confidence, and no grade."""
        scale = self._criterion.answer_scale
        if not (self._judged and scale.pass_fail):
            return self._judged and scale.ordered
        version, values = self._versions[judge], self._values[judge]
        numbers = self._pool.verdicts(version).numbers
        scored = ~np.isnan(numbers)
        if not scored.any() or (values == REFERRED).any():
            return False
        passed, failed = (numbers[scored & (values == scale.code(it))] for it in ("pass", "fail"))
        if not version.is_called and failed.max(initial=-np.inf) > passed.min(initial=np.inf):
            return False
        return bool((scored | (values < 0))[self.positions].all())

    def _rated(self, judge: int, positions: Codes, weights: Floats) -> RatedSample:
        scale = self._criterion.answer_scale
        numbers = tuple(self.numbers(each, positions) for each in range(len(self._versions)))
        return RatedSample(
            self._means[positions],
            numbers[judge],
            weights,
            self._pool.family[positions],
            scale.range if scale.ordered else None,
            keys=numbers,
        )

    def of_judge(self, judge: int, field: Field | None) -> dict[str, Estimate]:
        if isinstance(field, Categories):
            return self._strata(judge, field)
        if (judge, field) not in self._estimates:
            self._estimates[judge, field] = self._strata(judge, field)
        return self._estimates[judge, field]

    def _categories(self, field: Field | None) -> Categories:
        if field is None:
            return Categories(("",), np.zeros(self._pool.size, dtype=np.int32))
        return self._pool.field(field) if isinstance(field, str) else field

    @cached_property
    def _verdicts(self) -> list[Codes]:
        classes = len(self._criterion.values)
        return [classes_of(values[self._frame.positions], classes) for values in self._values]

    def _tabulation(self, field: Field | None) -> Tabulation:
        if not isinstance(field, Categories) and field in self._tabulations:
            return self._tabulations[field]
        group = self._categories(field).codes[self._frame.positions]
        tabulation = Tabulation(
            self._frame.survey, group, self._verdicts, by_verdict=self._by_verdict
        )
        if not isinstance(field, Categories):
            self._tabulations[field] = tabulation
        return tabulation

    def _strata(self, judge: int, field: Field | None) -> dict[str, Estimate]:
        strata, tabulation = self._categories(field), self._tabulation(field)
        lacking = self._applicable & ~self.unsampled & (self._values[judge] < 0) & self._judged
        items, unresolved = (
            np.bincount(strata.codes[counted_items], minlength=len(strata.names)).tolist()
            for counted_items in (self._applicable, lacking)
        )
        # A stratum that only unsampled items have must not change the others' random numbers.
        described = np.bincount(strata.codes[self._frame.positions], minlength=len(items)) > 0
        ranks: list[int] = (np.cumsum(described) - described).tolist()
        estimates, draws, gives_numbers = {}, DrawCache(), self._gives_numbers(judge)
        labels = cache(lambda: grouped(strata.codes[self.positions], len(items)))

        def rated(code: int) -> RatedSample:
            return self._rated(judge, self.positions[labels()[code]], self.weights[labels()[code]])

        scale, means = self._criterion.answer_scale, cache(partial(self.rating_means, field))

        def people_mean(code: int, missed: float) -> Figure:
            return Units.of(scale).level(means().figure(code, missed))

        for code, name in enumerate(strata.names):
            if items[code] or field is None:
                posterior = tabulation.posterior(code, judge)
                stratum = self._estimate(posterior, items[code], unresolved[code])
                estimates[name] = replace(
                    stratum,
                    rated=partial(rated, code) if gives_numbers else None,
                    people_mean=partial(people_mean, code) if scale.ordered else None,
                    seed=2 * ranks[code] + judge,
                    cache=draws,
                )
        if (self._values[judge] == REFERRED).any():
            estimates |= self._with_referrals(judge, strata, estimates)
        if field is None and self._frame.unlabelled_strata and estimates[""].labelled:
            estimates[""] = self._with_unlabelled_strata(estimates[""])
        return estimates

    def _with_referrals(
        self, judge: int, strata: Categories, estimates: Mapping[str, Estimate]
    ) -> Iterator[tuple[str, Estimate]]:
        """The strata that refer any item, each with its share of the graded ones."""
        referred, count = self._values[judge] == REFERRED, len(strata.names)
        graded, weights = self._graded_sample(judge)
        sent, items = (
            totals(strata.codes[graded], part, count)
            for part in (weights * referred[graded], weights)
        )
        labelled = self.positions[referred[self.positions]]
        labels = np.bincount(strata.codes[labelled], minlength=count)
        settled = totals(strata.codes[labelled], self._reference[labelled] >= 0, count)
        for code in np.flatnonzero(sent):
            name, share = strata.names[code], round(float(sent[code] / items[code]), 9)
            stratum = replace(estimates[name], referred=share, referred_labels=int(settled[code]))
            yield name, stratum if labels[code] else replace(stratum, note=_NO_REFERRED_LABEL)

    def _estimate(self, posterior: Posterior, items: int, unresolved: int) -> Estimate:
        left_out = counted(
            round(posterior.unrepresented.sum()), self._criterion.answer_scale.unit_name
        )
        verdicts = np.flatnonzero(posterior.unrepresented)
        note = f"The sample misses {left_out}: nothing like them has a label."
        scale = self._criterion.answer_scale
        if len(verdicts) == 1 and self._judged:
            resolved = verdicts[0] < len(scale.values)
            name = scale.class_name(verdicts[0]) if resolved else "unresolved"
            verdict = f"the verdict {listed([name])}"
            if resolved and scale.continuous:
                verdict = f"a verdict from {name}"
            note = f"The sample misses {left_out} with {verdict}."
        return Estimate(
            posterior,
            scale.passes,
            "weighted_kappa" in scale.figures,
            items,
            unresolved,
            judged=self._judged,
            unrepresented_note=note,
            banded=scale.continuous,
        )

    def _with_unlabelled_strata(self, overall: Estimate) -> Estimate:
        strata = self._frame.unlabelled_strata
        named = ", or ".join(
            f"{field} = {listed((name for owner, name in strata if owner == field), 5)}"
            for field in dict(strata)
        )
        note = f"No item has a label where {named}."
        refusal = f"{note} Label some of those items." if self._frame.skipped_stratum else ""
        return replace(overall, note=note, refusal=refusal)


def _untouched(pool: Pool, criterion: str) -> Mask:
    """Items without a label or any verdict that no round could draw, such as recent traffic."""
    untouched: Mask = pool.labels[criterion].reference == MISSING
    for version in pool.versions:
        if version.criterion == criterion:
            untouched &= pool.verdicts(version).values == MISSING
    for drawn in pool.rounds:
        untouched[: len(drawn.cells)] &= drawn.cells < 0
    return untouched

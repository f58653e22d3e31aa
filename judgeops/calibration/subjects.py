"""What a report or a check is about: one judge version on one criterion and split, the labels
behind its figures, and whether those figures still apply to later items."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import NDArray

from judgeops import size_limits
from judgeops.calibration.alt_test import RaterContests
from judgeops.calibration.check_tags import COUNTS_CHECKS, tag_field, tag_groups
from judgeops.calibration.estimates import Estimates
from judgeops.calibration.results import (
    THIN_BELOW,
    AltTest,
    Confusion,
    JudgeFigures,
    MixFigures,
    Stratum,
    ThinStrata,
)
from judgeops.calibration.sampling_design import classes_of
from judgeops.calibration.wording import (
    counted,
    percent,
    simulated_notes,
    where,
)
from judgeops.errors import NotFoundError
from judgeops.model.categories import Categories
from judgeops.model.definition import JudgeRole, LimitName
from judgeops.model.identity import fold
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.scales import Binary, Scale, number_text
from judgeops.model.verdicts import MISSING, REFERRED
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.stats.drift.shift import Shares, shift_p_values
from judgeops.stats.estimate import Estimate, FigureName
from judgeops.stats.grouping import Codes, Floats, Mask, count_distinct
from judgeops.stats.proportions import clustered_share
from judgeops.stats.ratings import CORRELATIONS

ASSUMED_RANDOM = (
    "Labels that came without a recorded draw are assumed to be a random sample within each "
    "stratum and verdict."
)
_FEW_FAMILIES = 30
"""With fewer, a reader should be told why many labels give wide intervals."""
_FEWEST_RATED_TWICE = 10
"""With fewer referred items, the raters' disagreement is too uncertain to state."""
LEAST_SHIFT = 0.05
"""With enough traffic any difference is significant, so a share must also move by this much."""
_SHIFT_LEVEL = 0.001
"""Strict, because a set is checked again each time that traffic arrives."""


class Subject:
    """`within` narrows the split to some of its items, such as recent traffic. With `rule_only`,
    the estimates leave out the items that are referred to people. `epsilon` is by default that of
    the set."""

    def __init__(
        self,
        pool: Pool,
        version: JudgeVersion,
        split: Split,
        within: Mask | None = None,
        *,
        rule_only: bool = False,
        epsilon: float | None = None,
    ) -> None:
        self._rule_only = rule_only
        self.epsilon = pool.definition.epsilon(version.criterion) if epsilon is None else epsilon
        self.pool, self.version, self.split, self.within = pool, version, split, within
        self.criterion = pool.definition.criteria[version.criterion]
        self.scale = self.criterion.answer_scale
        self.labels = pool.labels[version.criterion].reference
        self.means = pool.labels[version.criterion].mean

    @cached_property
    def name(self) -> str:
        return version_name(self.pool, self.version)

    @property
    def role(self) -> JudgeRole:
        return self.pool.definition.judges[self.version.judge].role

    @cached_property
    def verdicts(self) -> NDArray[np.int8]:
        """A referred item has its reference label, so build no cell from these."""
        return self.pool.verdicts(self.version).with_people(self.labels)

    @cached_property
    def numbers(self) -> Floats:
        """A referred item has the raters' mean."""
        numbers = self.pool.verdicts(self.version).numbers
        return np.where(self.referred, self.means, numbers) if self.referred.any() else numbers

    @cached_property
    def wrong(self) -> Mask:
        """Where the judge and people both answered, and do not agree."""
        wrong: Mask = (self.labels >= 0) & (self.verdicts >= 0)
        codes = np.array([self.labels[wrong], self.verdicts[wrong]])
        numbers = np.array([self.means[wrong], self.numbers[wrong]])
        wrong[np.flatnonzero(wrong)] = ~self.scale.agreeing(codes, numbers)
        return wrong

    @cached_property
    def contests(self) -> RaterContests:
        return RaterContests(self.pool, self.version, self.estimates, self.epsilon)

    @cached_property
    def referred(self) -> Mask:
        return np.asarray(self.pool.verdicts(self.version).routed == REFERRED)

    @cached_property
    def estimates(self) -> Estimates:
        items = self.split if self.within is None else self.within
        criterion = self.version.criterion
        return Estimates(self.pool, criterion, [self.version], items, rule_only=self._rule_only)

    def strata(self, fields: Sequence[str]) -> Iterator[tuple[Stratum, Estimate]]:
        """All items first, then each field's strata."""
        yield {}, self.estimates.overall
        for field in fields:
            for value, estimated in self.estimates.by(field).items():
                yield {field: value}, estimated

    def limits(self, stratum: Stratum) -> dict[LimitName, Limit]:
        return self.pool.definition.limits_of(self.version.criterion, stratum)

    def rows(self, fields: Sequence[str]) -> list[JudgeFigures]:
        return [
            self._row(
                stratum, estimated, None if estimated.refusal else self.contests.result(stratum)
            )
            for stratum, estimated in self.strata(fields)
        ]

    def tag_rows(self) -> Iterator[JudgeFigures]:
        for tag, groups in tag_groups(self.pool):
            if estimated := self.estimates.by(groups).get("with"):
                yield self._row({tag_field(self.pool): tag}, estimated)

    def thin_strata(self, field: str, rows: Sequence[JudgeFigures]) -> ThinStrata | None:
        """The field's thin strata among `rows` as one group, if there are several. No label of
        another stratum enters it, so it says nothing of a stratum that `rows` withhold.

        One that is beyond a limit stays in the group, since leaving it out would flatter the
        rest. One with limits of its own does not, since the group has the common limits.
        """
        thin = {
            row.stratum[field]: row
            for row in rows
            if field in row.stratum and row.labelled < THIN_BELOW and row.limits == rows[0].limits
        }
        values = [value for value, row in thin.items() if row.labelled]
        unlabelled = [value for value, row in thin.items() if not row.labelled]
        if len(values) < 2:
            values, unlabelled = unlabelled, []
        if len(values) < 2:
            return None
        strata, each = self.pool.field(field), self.estimates.by(field)
        is_pooled = np.array([name in values for name in strata.names], dtype=np.int32)
        pooled = self.estimates.by(Categories(("other", "thin"), is_pooled[strata.codes]))["thin"]
        figures = dict(self._row({}, pooled)) | {"stratum": {field: f"{len(values):,} thin strata"}}
        beyond = [value for value in values + unlabelled if _is_beyond(thin[value], each[value])]
        return ThinStrata(**figures, values=values, unlabelled=unlabelled, beyond=beyond)

    def at_mix(self, field: str, shares: dict[str, float]) -> MixFigures:
        """The effective sample size is Kish's, (Σ w)² / Σ w², with each stratum's weights scaled to
        sum to its share."""
        estimates, strata = self.estimates, self.pool.field(field)
        mixed, size = estimates.mixed(field, shares), None
        if not mixed.refusal:
            stratum = strata.codes[estimates.positions]
            wanted = np.array([shares.get(name, 0) for name in strata.names])[stratum]
            weights = wanted * estimates.weights / np.bincount(stratum, estimates.weights)[stratum]
            size = round(float(weights.sum() ** 2 / (weights**2).sum()), 6)
        return MixFigures(
            judge=self.name,
            criterion=self.version.criterion,
            field=field,
            mix=shares,
            effective_sample_size=size,
            referred=mixed.referred,
            **self._figures(mixed),
        )

    def _figures(self, estimated: Estimate) -> dict[str, Figure]:
        """Those that every result has, those of the scale, and the correlations of a score."""
        scored = CORRELATIONS if self.estimates.overall.rated else ()
        mean = ("mean_rating",) if self.scale.ordered else ()
        names = (*Scale.figures, *self.scale.figures, *scored, *mean)
        return {name: estimated.figure(cast(FigureName, name)) for name in names}

    def _confusion(self, estimated: Estimate) -> Confusion:
        values, posterior, size = self.scale.values, estimated.posterior, len(self.scale.values)
        if self.scale.continuous:  # its bands are nobody's answers
            whole_range = (" to ".join(map(number_text, self.scale.range)),)
            values = Binary.fixed_values if self.scale.passing else whole_range
            chosen = np.array(self.scale.passes) | (not self.scale.passing)
            posterior, size = posterior.dichotomised(chosen), len(values)
        table = posterior.table[:size, :size]
        return Confusion(
            values=list(values),
            counts=posterior.counts[:size, :size].tolist(),
            shares=np.round(table / table.sum(), 9).tolist() if table.any() else None,
        )

    def _raters_differ(self) -> Figure | None:
        """The chance that two raters of a referred item differ, by the sampling weights."""
        if not self.estimates.overall.referred:
            return None
        pool, weight = self.pool, np.zeros(self.pool.size)
        weight[self.estimates.positions] = self.estimates.weights
        panels = pool.labels[self.version.criterion].panels(weight > 0)
        used = self.referred[panels.position]
        votes, items = panels.votes(len(self.scale.values))[used], panels.position[used]
        if len(np.unique(items)) < _FEWEST_RATED_TWICE:
            return Figure.undefined(f"Fewer than {_FEWEST_RATED_TWICE} of them were rated twice.")
        ratings = votes.sum(axis=1)
        differ = 1 - (votes * (votes - 1)).sum(axis=1) / (ratings * (ratings - 1))
        return clustered_share(differ, pool.family[items], weight[items] * panels.weight[used])

    def _row(
        self, stratum: Stratum, estimated: Estimate, alt_test: AltTest | None = None
    ) -> JudgeFigures:
        values, counts = () if self.scale.continuous else self.scale.values, estimated.counts
        return JudgeFigures(
            judge=self.name,
            role=self.role,
            criterion=self.version.criterion,
            stratum=stratum,
            version=self.version.id,
            split=self.split,
            items=estimated.items,
            labelled=estimated.labelled,
            unresolved=estimated.unresolved + int(counts[-1, :-1].sum()),
            unresolved_verdicts=estimated.unresolved,
            unresolved_labels=int(counts[-1].sum()),
            coverage=estimated.coverage,
            referred=estimated.referred,
            referred_labels=estimated.referred_labels,
            raters_differ=self._raters_differ() if estimated is self.estimates.overall else None,
            **self._figures(estimated),
            recall={value: estimated.recall(index) for index, value in enumerate(values)},
            confusion=self._confusion(estimated),
            alt_test=alt_test,
            limits={str(name): limit.threshold for name, limit in self.limits(stratum).items()},
        )


def _is_beyond(row: JudgeFigures, estimated: Estimate) -> bool:
    """Whether the whole interval of any figure, coverage included, lies beyond its limit."""
    figures = {
        name: estimated.figure(cast(FigureName, name)) for name in (*row.bounded, "coverage")
    }
    return any(row.position(name, figure) == "broken" for name, figure in figures.items())


def version_name(pool: Pool, version: JudgeVersion) -> str:
    """The judge's name for its current version, else a NAME@VERSION that finds this one.
    An evaluation judge's model stays unnamed."""
    known = pool.versions_of(version.judge, version.criterion)
    if known[-1].id == version.id:
        return version.judge
    if pool.definition.judges[version.judge].role != "evaluation":
        for name in filter(None, (version.tag, version.served_model)):
            named = [other.id for other in known if name in (other.tag, other.served_model)]
            if named == [version.id] and len(name) <= size_limits.NAME_LENGTH:
                return f"{version.judge}@{name}"
    return f"{version.judge}@{version.id[:8]}"


def plain_name(pool: Pool, judge: str | None) -> str:
    """The judge of the definition that NAME or NAME@VERSION means."""
    if judge is None or judge in pool.definition.judges:
        return pool.definition.judge_name(judge)
    return pool.definition.judge_name(judge.rpartition("@")[0] or judge)


def chosen_criteria(pool: Pool, names: Sequence[str]) -> list[str]:
    definition = pool.definition
    return list(dict.fromkeys(map(definition.criterion_name, names or definition.criteria)))


def chosen_versions(pool: Pool, judge: str, criteria: Sequence[str]) -> list[JudgeVersion]:
    """A judge's version on each criterion that it has graded. An id names one criterion's."""
    versions, errors = [], []
    for criterion in criteria:
        try:
            versions.append(pool.version(judge, criterion))
        except NotFoundError as error:
            errors.append(error)
    if errors and not versions:
        raise errors[0]
    return [version for version in versions if version]


def chosen_fields(pool: Pool, names: Sequence[str]) -> list[str]:
    """Fields as the set spells them, by default the declared strata."""
    spelled = {fold(name): name for name in (*pool.field_names, *pool.definition.strata)}
    fields = [spelled.get(fold(name), name) for name in names or pool.definition.strata]
    for field in fields:
        pool.field(field)  # raises if the field is unknown or has too many values
    return list(dict.fromkeys(fields))


def default_split(pool: Pool, version: JudgeVersion) -> Split:
    """All of a file; of a stored set, the holdout once the version has verdicts there."""
    if pool.kind != "store":
        return "all"
    graded = (pool.verdicts(version).values != MISSING) & pool.holdout & ~pool.retired
    return "holdout" if graded.any() else "tune"


def labelled_holdout(pool: Pool, criterion: str) -> Mask:
    certifying = pool.holdout & ~pool.retired & ~pool.set_aside
    return np.asarray(certifying & (pool.labels[criterion].reference != MISSING))


def set_aside_notes(pool: Pool) -> list[str]:
    """One note, if any held-out labels are set aside."""
    held = pool.set_aside & pool.holdout & ~pool.dropped
    if not (items := pool.count_items(np.flatnonzero(held))):
        return []
    cause = "A lead retired items in a way that flatters a judge. Reinstate them"
    if len(pool.set_aside_by_undos):
        cause = (
            "Data was undone or deleted after a look at the holdout. Either the items that are "
            "now missing or retired held more than their share of a judge's errors, or these were "
            "in tune then. Import any missing items with their labels and reinstate retired ones"
        )
    return [
        f"The labels of {counted(items, 'held-out item')} are set aside, and certify nothing. "
        f"{cause}, or have other items labelled."
    ]


def label_notes(pool: Pool, criteria: Sequence[str], subjects: Sequence[Subject]) -> Iterator[str]:
    """What a reader must know about the labels behind the figures."""
    yield from pool.definition.notes()
    if pool.definition.has_checklists:
        yield COUNTS_CHECKS
    if retired := pool.count_items(np.flatnonzero(pool.retired)):
        yield f"{counted(retired, 'item is', 'items are')} retired, and in no figure."
    yield from set_aside_notes(pool)
    for name in criteria:
        if assisted := pool.labels[name].assisted:
            answered = counted(int((assisted.reference != MISSING).sum()), "item")
            yield (
                f"The labels of {answered} on {name} do not count here: people gave them with the "
                "verdict in view. Draw blind labels with `judgeops sample`."
            )
    raters = sorted({rater for name in criteria for rater in pool.labels[name].raters})
    yield from simulated_notes(raters)
    labelled = np.any([pool.labels[name].reference != MISSING for name in criteria], axis=0)
    families = count_distinct(pool.family[labelled])
    items = pool.count_items(np.flatnonzero(labelled))
    if families < min(_FEW_FAMILIES, items / 2):
        yield (
            f"The {items:,} labelled items form only {counted(families, 'family', 'families')}, so "
            "the intervals are wide. Items with the same input are a family; if they are "
            "independent, give `--family none`, or family_by_input = false in set.toml."
        )
    for subject in subjects:
        yield from subject.estimates.notes
    if any(subject.estimates.assumed_random for subject in subjects):
        yield ASSUMED_RANDOM


def with_assisted_labels(pool: Pool) -> Pool:
    """The pool with the labels that were given with a verdict in view as its reference.

    People tend to accept a verdict that they see, so such labels never reach the gate, a score or
    a campaign. A report alone may use them, where a criterion has no others and they cover every
    verdict, so that nobody chose which outputs to label.
    """
    usable = {name: labels.assisted for name, labels in pool.labels.items() if labels.assisted}
    for version in pool.versions:
        assisted = usable.get(version.criterion)
        if assisted and MISSING in assisted.reference[pool.verdicts(version).values >= 0]:
            del usable[version.criterion]
    if not usable:
        return pool
    notes = [
        f"The figures on {name} rest on labels that were given with the verdict in view, which "
        "tend to flatter a judge and cannot certify it. Draw blind labels with `judgeops sample`."
        for name in usable
    ]
    return replace(pool, labels={**pool.labels, **usable}, notes=[*notes, *pool.notes])


@dataclass(frozen=True)
class VerdictShift:
    """The share of one verdict `before`, on the items that the labels were drawn from, and
    `after`, on the later `items`. `p` has Bonferroni's correction for the verdicts and strata."""

    stratum: Stratum
    verdict: str
    before: float
    after: float
    items: int
    p: float

    def sentence(self, judge: str) -> str:
        place = f" {where(self.stratum)}" if self.stratum else ""
        return (
            f"Drift: the verdict of {judge} is {self.verdict} on {percent(self.after)} of the "
            f"{counted(self.items, 'item')}{place} that came without labels, and on "
            f"{percent(self.before)} of those that the labels were drawn from."
        )


def significant_shift(subject: Subject, items: Mask | None = None) -> VerdictShift | None:
    shift = verdict_shift(subject, items)
    return shift if shift and shift.p <= _SHIFT_LEVEL else None


def verdict_shift(subject: Subject, items: Mask | None = None) -> VerdictShift | None:
    """The clearest shift of at least LEAST_SHIFT, over all items or in a stratum, if there is one.

    It compares `items`, by default the unsampled ones, with the rest of what the figures describe.
    A shift means that the items or the judge have changed, so the figures do not apply to `items`.
    """
    pool, estimates = subject.pool, subject.estimates
    verdicts = pool.verdicts(subject.version).routed
    items = estimates.unsampled if items is None else items
    later = np.flatnonzero(items & (verdicts != MISSING))
    if not len(later):
        return None
    earlier, weights = estimates.graded_sample
    earlier, weights = earlier[~items[earlier]], weights[~items[earlier]]
    names = [*subject.criterion.values, "unresolved"]
    if subject.referred.any():
        names.append("referred")

    def shares(positions: Codes, weight: Floats) -> Shares:
        classes = classes_of(verdicts[positions], len(subject.criterion.values))
        return Shares.of(classes, len(names), pool.family[positions], weight)

    shifts, tests = [], 0
    for stratum, (old, new) in pool.by_stratum(pool.definition.strata, earlier, later):
        if not (len(old) and len(new)):
            continue
        before, after = shares(earlier[old], weights[old]), shares(later[new], np.ones(len(new)))
        tests += int(np.count_nonzero(before.shares + after.shares))
        moved = np.flatnonzero(np.abs(after.shares - before.shares) >= LEAST_SHIFT)
        if len(moved):
            p_values = shift_p_values(before, after)
            at = moved[p_values[moved].argmin()]
            was, now = float(before.shares[at]), float(after.shares[at])
            shifts.append(VerdictShift(stratum, names[at], was, now, len(new), float(p_values[at])))
    if not shifts:
        return None
    clearest = min(shifts, key=lambda shift: shift.p)
    return replace(clearest, p=min(clearest.p * tests, 1.0))

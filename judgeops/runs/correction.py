"""Correct a run's score for its judges' errors: by human labels on the run's own outputs where
there are enough, and else by the error rates on the set's outputs, stratum by stratum."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.estimates import estimate, spoken_for
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import joined, percent, value_name
from judgeops.files.runs import field_of
from judgeops.holdout import visibility
from judgeops.model.categories import Categories, as_text
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item, field_value
from judgeops.model.runs import Judgment, compact
from judgeops.model.verdicts import MISSING
from judgeops.runs.averages import task_shares
from judgeops.runs.graders import ERROR_RATES, ModelGrader
from judgeops.runs.judgments import RequiredJudgment
from judgeops.runs.results import Evidence
from judgeops.stats import run_correction as formulas
from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.estimate import Estimate
from judgeops.stats.grouping import Codes, Floats, Mask, crossed
from judgeops.stats.run_correction import CorrectedShare, Rates, RunTotals, WeightedScores

_MIN_OWN_LABELS = 20
"""Twenty labels give a share to about ±20 points. With fewer, the set's error rates are used."""
_MIN_LABELS, _MIN_PER_CLASS = 30, 8
"""For a system or a group to have its own error rates. With fewer, their divisor is unstable."""
_MIN_YOUDEN = 0.1
"""Youden's J is 1 less both error rates. A correction divides by it: noise grows tenfold here."""
_USEFUL_YOUDEN = 0.5
"""If J's interval reaches this, the judge may be good and only lack labels."""
_SMALL_SHARE = 0.05
"""Leaving this much of a run unknown widens its interval by 5 points, which is accepted."""
_MAX_UNKNOWN = 0.25
"""Beyond this, an estimate from the rest of the run would mislead."""
_MAX_DIFFERING = 0.02
"""If more of the run's verdicts differ from the set's, the same ids mean other outputs."""
ASK_A_LEAD = (
    "The set has evidence on this run that only a lead's score may use. Ask a lead to run the "
    "same command."
)


class _RefusedError(Exception):
    """Why there is no corrected figure."""


@dataclass
class Correction:
    """Without a `share`, `refusal` says why. If `withheld`, a lead's correction would use more
    evidence. The dicts are by criterion; `systems` are those whose labels corrected it."""

    share: CorrectedShare | None = None
    refusal: str = ""
    withheld: bool = False
    evidence: dict[str, Evidence] = field(default_factory=dict)
    systems: dict[str, set[str]] = field(default_factory=dict)
    own_labels: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Corrector:
    """Corrects runs that share `families`. They share one bootstrap, so their draws are paired."""

    def __init__(self, actor: Actor, families: Mapping[str, int]) -> None:
        self._actor, self._families = actor, families
        self._bootstrap = Bootstrap(np.arange(max(families.values()) + 1), stream="run")

    def correct(
        self, required: Sequence[RequiredJudgment], graders: Sequence[ModelGrader]
    ) -> Correction:
        run = WeightedScores(
            np.array([self._families[judgment.task] for judgment in required], dtype=np.intp),
            task_shares(required),
            np.array([judgment.score for judgment in required], dtype=np.float64),
        )
        by_name = {grader.criterion: grader for grader in graders}
        indexes: dict[str | None, list[int]] = defaultdict(list)
        for index, judgment in enumerate(required):
            by_model = judgment.criterion in by_name and judgment.state in ("judged", "unresolved")
            indexes[judgment.criterion if by_model else None].append(index)
        total = formulas.observed(self._bootstrap, run.take(np.array(indexes[None], np.intp)))
        result, criteria = Correction(), []
        try:
            if stale := [grader.stale for grader in graders if grader.stale]:
                raise _RefusedError(stale[0])
            for name in sorted(filter(None, indexes)):
                rows = [row for index in indexes[name] if (row := required[index].row)]
                verdicts = run.take(np.array(indexes[name]))
                criteria.append(_CriterionVerdicts(by_name[name], rows, verdicts, self._actor))
                result.withheld |= criteria[-1].lead_has_more_evidence()
            for criterion in criteria:
                total += criterion.corrected(self._bootstrap, result)
            if total.unknown_share > _MAX_UNKNOWN:
                why = "Too much of the run is unresolved, or lies where the judge is uncalibrated."
                raise _RefusedError(" ".join([why, *result.notes]))
        except _RefusedError as error:
            withheld = result.withheld or str(error) == ASK_A_LEAD
            return Correction(refusal=str(error), withheld=withheld)
        if total.unknown_share:
            result.notes.append(
                f"The corrected figure leaves out {percent(total.unknown_share, 1)} of the run, "
                "which is unresolved or not calibrated. Its interval allows for that."
            )
        result.share = formulas.corrected_share(self._bootstrap, total, run)
        low, high = result.share.bounds()
        if low > 1 or high < 0:
            result.notes.append(
                f"The judge {'passes' if low > 1 else 'fails'} more of this run than its error "
                "rates allow for any system, so it errs differently here."
            )
        return result


class _CriterionVerdicts:
    """A model's verdicts on one criterion of a run. It refuses those that cannot be corrected."""

    def __init__(
        self, grader: ModelGrader, rows: Sequence[Judgment], verdicts: WeightedScores, actor: Actor
    ) -> None:
        if grader.calibrated is None:
            raise _RefusedError(grader.problem)
        name, subject = grader.criterion, grader.calibrated.subject
        if not subject.criterion.passing:
            raise _RefusedError(f"The set does not say which values of {name} are `passing`.")
        if not np.isin(np.nan_to_num(verdicts.score), (0, 1)).all():
            raise _RefusedError(
                f"Only passes and fails can be corrected, and {name} has scores. Use --threshold."
            )
        if grader.calibrated.hidden:
            raise _RefusedError(ASK_A_LEAD)
        self.beats_chance = _usable_rates(subject.estimates.overall) is not None
        rates = None if self.beats_chance else _rates(subject.estimates.overall)
        if rates and np.quantile(1 - rates[0] - rates[1], 0.975) < _USEFUL_YOUDEN:
            raise _near_chance(subject)
        self.name, self.subject, self.actor = name, subject, actor
        self.rows, self.verdicts = rows, verdicts
        pool, version = subject.pool, subject.version
        self.passes = np.isin(subject.criterion.values, subject.criterion.passing).astype(float)
        self.matching = _matching_positions(pool, [version.criterion], rows)
        self.reference = pool.labels[version.criterion].reference[self.matching]
        visible = visibility.sees_verdicts(actor, subject, self.matching)
        self.visible = np.where(visible, self.matching, -1)

    def lead_has_more_evidence(self) -> bool:
        """Whether a lead's correction would use other labels or strata. This reads which items
        have a label, and never a label's value or a verdict."""
        if visibility.sees_holdout(self.actor):
            return False
        labelled = (self.matching >= 0) & (self.reference != MISSING)
        if (self.matching != self.visible).any() and _enough_own_labels(self.matching, labelled):
            return True
        as_lead = _Strata(self.subject, OPERATOR, self.rows, self.matching)
        as_actor = _Strata(self.subject, self.actor, self.rows, self.visible)
        return as_lead.row_values() != as_actor.row_values()

    def corrected(self, bootstrap: Bootstrap, result: Correction) -> RunTotals:
        """This criterion's part of the score. It adds its evidence and notes to `result`."""
        subject, run, notes = self.subject, self.verdicts, result.notes
        if not visibility.sees_holdout(self.actor) and any(row.item_id for row in self.rows):
            notes.append("Only a lead's score can use held-out labels on the run's own items.")
        positions = self._confirmed_positions(notes)
        labelled = (positions >= 0) & (self.reference >= 0)
        weight, sampled = self._label_weights(positions, labelled, notes)
        strata = _Strata(subject, self.actor, self.rows, positions)
        result.systems[self.name] = set(strata.row_values().get("system", ()))
        result.own_labels[self.name] = len(np.unique(positions[labelled]))
        parts = []
        if _enough_own_labels(positions, labelled):
            label = np.where(labelled, self.passes[np.maximum(self.reference, 0)], np.nan)
            stratum = strata.cells()[subject.pool.size :]
            by_labels = formulas.by_own_labels(
                bootstrap, run.take(sampled), stratum[sampled], label[sampled], weight[sampled]
            )
            labels_only = by_labels + formulas.observed(bootstrap, run.take(~sampled).unknown())
            if labels_only.unknown_share <= _SMALL_SHARE or not self.beats_chance:
                result.evidence[self.name] = "own"
                return labels_only
            if by_labels.unknown_share <= _SMALL_SHARE and not sampled.all():
                rest = [self.rows[index] for index in np.flatnonzero(~sampled).tolist()]
                parts, run = [by_labels], run.take(~sampled)
                strata = _Strata(subject, self.actor, rest, positions[~sampled])
                notes.append(
                    f"{len(rest):,} of the run's outputs had no chance of being drawn for "
                    "labelling, so error rates correct those."
                )
        if not self.beats_chance:
            raise _near_chance(subject)
        if not strata.may_show(self.actor):
            raise _RefusedError(ASK_A_LEAD)
        result.evidence[self.name] = "system" if "system" in strata.fields else "borrowed"
        rates = strata.error_rates(run.weight)
        notes += strata.notes(rates)
        return sum(parts, formulas.by_error_rates(bootstrap, run, rates))

    def _confirmed_positions(self, notes: list[str]) -> Codes:
        """Drop the matches by id alone where the verdicts show that the id means another output."""
        positions, verdict = self.visible, self.verdicts.score
        by_id = (positions >= 0) & np.array([not row.content for row in self.rows])
        stored = self.subject.pool.verdicts(self.subject.version).values[positions]
        comparable = by_id & (stored >= 0) & ~np.isnan(verdict)
        differing = comparable & (self.passes[np.maximum(stored, 0)] != verdict)
        ids_repeat = len(np.unique(positions[by_id])) < by_id.sum()
        if ids_repeat or differing.sum() > _MAX_DIFFERING * comparable.sum():
            notes.append(
                "The run's item ids repeat, or have other verdicts in the set, so they are taken "
                "to name other outputs and their labels are not used."
            )
            differing = by_id
        return np.where(differing, -1, positions)

    def _label_weights(
        self, positions: Codes, labelled: Mask, notes: list[str]
    ) -> tuple[Floats, Mask]:
        """Each row's inverse inclusion probability, and whether it could have been labelled."""
        pool, version = self.subject.pool, self.subject.version
        weights, sampled = np.ones(pool.size), positions >= 0
        if labelled.any() and (labelled != sampled).any():
            in_run = np.zeros(pool.size, dtype=np.bool_)
            in_run[positions[sampled]] = True
            sample = estimate(pool, version.criterion, version, in_run)
            weights[sample.positions] = sample.weights
            sampled &= labelled | ~sample.unsampled[positions]
            if sample.assumed_random:
                notes.append("The run's labelled items are assumed to have been chosen at random.")
        return weights[positions], sampled


def _enough_own_labels(positions: Codes, labelled: Mask) -> bool:
    """An output that several rows repeat has one label. A small run needs only half labelled."""
    return len(np.unique(positions[labelled])) >= _MIN_OWN_LABELS or bool(labelled.mean() >= 0.5)


def _matching_positions(pool: Pool, criteria: Iterable[str], rows: Sequence[Judgment]) -> Codes:
    """Where the set holds each row's output, or -1. An item that joined the set after the labels
    were drawn counts as absent."""
    by_id = pool.positions(row.item_id for row in rows if row.item_id)
    positions = np.array([by_id.get(row.item_id, -1) for row in rows], dtype=np.intp)
    if not by_id:
        return positions
    sampled = np.logical_or.reduce([spoken_for(pool, name, "all") for name in criteria])
    positions[~sampled[positions]] = -1
    matched = np.flatnonzero(positions >= 0).tolist()
    for index, item in zip(matched, pool.items(positions[matched]), strict=True):
        if _contradicts(rows[index], item):
            positions[index] = -1
    return positions


def _contradicts(row: Judgment, item: Item) -> bool:
    if row.content:
        return row.content != digest(item.input, item.output)
    stored = {"system": field_value(item.fields, "system"), "output": item.output}
    return any(
        len({fold(row.fields[name]), fold(compact(as_text(stored[name])))} - {""}) > 1
        for name in stored.keys() & row.fields.keys()
    )


def families_in_set(pool: Pool, rows: Sequence[Judgment]) -> list[set[str]]:
    """Groups of tasks whose outputs are one family in the set."""
    positions = _matching_positions(pool, pool.definition.criteria, rows)
    tasks: dict[int, set[str]] = defaultdict(set)
    for index in np.flatnonzero(positions >= 0).tolist():
        tasks[int(pool.family[positions[index]])].add(rows[index].task)
    return list(tasks.values())


class _Strata:
    """The set's strata that the run has too, after `system` if the set has enough labels on the
    run's. Each array runs over the set's items and then over the run's rows."""

    def __init__(
        self, subject: Subject, actor: Actor, rows: Sequence[Judgment], positions: Codes
    ) -> None:
        pool = subject.pool
        has_label = pool.labels[subject.version.criterion].reference >= 0
        self._subject, self._items = subject, pool.size
        self._labelled = np.pad(has_label & pool.within(subject.split), (0, len(rows)))
        self._declared = [name for name in pool.definition.strata if fold(name) != "system"]
        names = self._declared
        if pool.has_field("system") and visibility.may_group_by(actor, subject, "system"):
            names = ["system", *names]
        self.fields: dict[str, Categories] = {}
        for name in names:
            values = _extended(pool.field(name), field_of(rows, name), positions)
            if values and (name != "system" or self._has_labels_on(values)):
                self.fields[name] = values

    def _has_labels_on(self, systems: Categories) -> bool:
        labels = np.bincount(systems.codes, self._labelled)
        in_run = np.unique(systems.codes[self._items :])
        return all(systems.names[code] and labels[code] >= _MIN_LABELS for code in in_run)

    def row_values(self) -> dict[str, list[str]]:
        return {
            name: [values.names[code] for code in values.codes[self._items :]]
            for name, values in self.fields.items()
        }

    def cells(self, depth: int | None = None) -> Codes:
        """The combinations of the first `depth` fields."""
        codes = [values.codes for values in self.fields.values()]
        return crossed(codes[:depth], len(self._labelled))

    def _groups(self) -> Codes:
        """Cells with too few labels are merged by dropping their last field, and then the next.
        -1 marks what stays too small, or has a value without any label."""
        group = np.full(len(self._labelled), -1, dtype=np.intp)
        left = np.ones(len(group), dtype=np.bool_)
        for values in self.fields.values():
            left &= np.bincount(values.codes, self._labelled)[values.codes] > 0
        for depth in range(len(self.fields), -1, -1):
            cell = self.cells(depth)
            labels = np.bincount(cell, self._labelled & left)[cell]
            enough = left & (labels >= visibility.SMALLEST_STRATUM)
            group[enough] = group.max() + 1 + np.unique(cell[enough], return_inverse=True)[1]
            left &= ~enough
        return group

    def may_show(self, actor: Actor) -> bool:
        splits: list[Codes] = [values.codes for values in self.fields.values()]
        if splits:
            splits += [self.cells(), self._groups() + 1]
        return all(visibility.may_group(actor, self._subject, s[: self._items]) for s in splits)

    def error_rates(self, weight: Floats) -> list[tuple[Mask, Rates]]:
        """The run's rows in parts, each with its error rates. A row in no part has none.

        A group with enough labels has its own rates. The sparse ones are pooled at the run's mix.
        If that gives no usable rates, and they are too large to leave out, all groups are pooled.
        """
        estimates = self._subject.estimates
        if not self.fields:
            return _part(np.ones(len(weight), dtype=np.bool_), estimates.overall)
        group = self._groups()
        names = tuple(map(str, range(-1, group.max() + 1)))
        grouping = Categories(names, (group[: self._items] + 1).astype(np.int32))
        by_group, row_group = estimates.by(grouping), group[self._items :]

        def pooled(codes: Sequence[int]) -> list[tuple[Mask, Rates]]:
            mix = {str(code): float(weight[row_group == code].sum()) for code in sorted(codes)}
            return _part(np.isin(row_group, codes), estimates.mixed(grouping, mix)) if mix else []

        parts, separate, sparse = [], [], []
        for code in np.unique(row_group[row_group >= 0]).tolist():
            labels = by_group[str(code)]
            per_class = (labels.figure(name).of or 0 for name in ERROR_RATES)
            if labels.labelled < _MIN_LABELS or min(per_class) < _MIN_PER_CLASS:
                sparse.append(code)
            elif part := _part(row_group == code, labels):
                parts += part
                separate.append(code)
        rest = pooled(sparse)
        if not rest and weight[np.isin(row_group, sparse)].sum() > _SMALL_SHARE * weight.sum():
            return pooled(separate + sparse) or parts
        return parts + rest

    def notes(self, parts: Sequence[tuple[Mask, Rates]]) -> list[str]:
        source = "other outputs of the same system."
        if "system" not in self.fields:
            source = (
                "other outputs, and is wrong if the judge errs differently on this system. "
                "Label some of the run's own items."
            )
        criterion = self._subject.version.criterion
        notes = [f"The correction of {criterion} borrows the error rates from {source}"]
        if unused := [name for name in self._declared if name not in self.fields]:
            notes.append(f"It is not made per {joined(unused)}: the run or the set lacks the data.")
        left_out = np.arange(len(self._labelled)) >= self._items
        for rows, _ in parts:
            left_out[self._items :] &= ~rows
        if left_out.any():
            where = " and ".join(
                f"{name} is {joined(value_name(v.names[c]) for c in np.unique(v.codes[left_out]))}"
                for name, v in self.fields.items()
            )
            notes.append(f"No labels show that the judge beats chance where {where}.")
        return notes


def _extended(in_set: Categories, in_run: Sequence[str], positions: Codes) -> Categories | None:
    """A field's values for the set's items and then the run's rows. An empty row takes its item's.
    None if the run lacks the field, and the set lacks some of the run's outputs."""
    if not any(in_run) and (positions < 0).any():
        return None
    spellings = {name: code for code, name in enumerate(in_set.names)}
    codes = np.array([spellings.setdefault(value, len(spellings)) for value in in_run], np.int32)
    from_item = (positions >= 0) & np.array([not value for value in in_run])
    codes[from_item] = in_set.codes[positions[from_item]]
    return Categories.merged(list(spellings), np.append(in_set.codes, codes))


def _part(rows: Mask, labels: Estimate) -> list[tuple[Mask, Rates]]:
    rates = _usable_rates(labels)
    return [(rows, rates)] if rates else []


def _usable_rates(labels: Estimate) -> Rates | None:
    """None if they are unknown, or leave open that the judge is no better than chance."""
    if (rates := _rates(labels)) is None:
        return None
    youden = 1 - rates[0] - rates[1]
    return rates if youden[0] >= _MIN_YOUDEN and np.nanquantile(youden[1:], 0.025) > 0 else None


def _rates(labels: Estimate) -> Rates | None:
    rates = []
    for name in ERROR_RATES:
        value, draws = labels.figure(name).value, labels.draws(name)
        if value is None or draws is None:
            return None
        rates.append(np.append(value, np.nan_to_num(draws, nan=value)))
    return rates[0], rates[1]


def _near_chance(subject: Subject) -> _RefusedError:
    figures = [subject.estimates.overall.figure(name) for name in ERROR_RATES]
    why = next((f" {figure.reason}" for figure in figures if figure.value is None), "")
    return _RefusedError(
        f"The labels do not show that {subject.name} is clearly better than chance on "
        f"{subject.version.criterion}, so its verdicts cannot be corrected.{why}"
    )

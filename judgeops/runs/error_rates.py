"""Which of a set's labels give the error rates for each row of a run: those of its own stratum,
or those of the thin strata together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import joined, percent, value_name
from judgeops.files.runs import field_of
from judgeops.holdout import visibility
from judgeops.model.categories import Categories
from judgeops.model.checks import KIND
from judgeops.model.identity import fold
from judgeops.model.runs import Judgment
from judgeops.runs.graders import ERROR_RATES
from judgeops.runs.judge_lines import JudgeLines
from judgeops.stats.estimate import Estimate
from judgeops.stats.grouping import Codes, Floats, Mask, crossed
from judgeops.stats.run_correction import Rates, allowing_for_others, beats_chance

_MIN_LABELS, _MIN_PER_CLASS = 30, 8
"""For a system or a group to have its own error rates. With fewer, their divisor is unstable."""
SMALL_SHARE = 0.05
"""Leaving this much of a run unknown widens its interval by 5 points, which is accepted."""
_MOST_ADMIXED = 0.2
"""A group's rates can stand for its one well-labelled stratum while the others are at most this
share of its items. Allowing for them then widens that stratum's interval by about 50 points."""


@dataclass(frozen=True)
class ErrorRates:
    """The run's rows in `parts`, each with its rates. A row in no part has none: it is
    `short_of_labels`, or else the judge is near chance there. With `coarser`, a lead's rates come
    from finer groups."""

    parts: list[tuple[Mask, Rates]]
    short_of_labels: Mask
    notes: list[str]
    coarser: bool = False


class RunStrata:
    """The set's strata that the run has too, after `system` if the set has enough labels on the
    run's. Each array runs over the set's items and then over the run's rows."""

    def __init__(
        self, subject: Subject, actor: Actor, rows: Sequence[Judgment], positions: Codes
    ) -> None:
        pool, counted = subject.pool, subject.estimates.positions
        self._subject, self._actor, self._items = subject, actor, pool.size
        self._labelled = np.zeros(pool.size + len(rows), dtype=np.bool_)
        self._labelled[counted] = subject.labels[counted] >= 0
        self._declared = [name for name in pool.definition.strata if fold(name) != "system"]
        if pool.definition.has_checklists and len(pool.field(KIND).names) > 1:
            # A judge that is quick to say "met" flatters one kind of check and wrongs the other.
            self._declared = list(dict.fromkeys([KIND, *self._declared]))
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

    def error_rates(self, weight: Floats, lines: JudgeLines | None = None) -> ErrorRates:
        """A group with enough labels has its own rates. The thin ones are pooled at the run's mix.
        If that gives no usable rates, and they are too large to leave out, all groups are pooled.
        Ratings take theirs from `lines`.
        """
        estimates, notes = self._subject.estimates, list(self._source_notes())
        group: Codes = np.zeros(len(self._labelled), dtype=np.intp)

        def part_of(
            rows: Mask, labels: Estimate, mix: dict[int, float]
        ) -> list[tuple[Mask, Rates]]:
            rates = lines.rates(rows, labels, group, mix) if lines else rates_of(labels)
            return [(rows, rates)] if rates and beats_chance(rates) else []

        if not self.fields:
            overall = replace(estimates.overall, refusal="")
            notes += filter(None, [overall.note, _unrepresented_note([overall])])
            every_row = np.ones(len(weight), dtype=np.bool_)
            return ErrorRates(part_of(every_row, overall, {0: 1}), ~every_row, notes)
        group = finest = self._groups(len(self.fields))
        admixed: Floats = np.zeros(len(weight))
        if not self._may_show(finest):
            group, admixed = self._visible_groups()
        names = tuple(map(str, range(-1, group.max() + 1)))
        grouping = Categories(names, (group[: self._items] + 1).astype(np.int32))
        by_group, row_group = estimates.by(grouping), group[self._items :]

        def pooled(codes: Sequence[int]) -> list[tuple[Mask, Rates]]:
            if not codes:
                return []
            mix = {code: float(weight[row_group == code].sum()) for code in sorted(codes)}
            labels = estimates.mixed(grouping, {str(code): mix[code] for code in mix})
            return part_of(np.isin(row_group, codes), labels, mix)

        parts, separate, thin = [], [], []
        for code in np.unique(row_group[row_group >= 0]).tolist():
            labels = _however_uncertain(by_group[str(code)])
            per_class = (labels.figure(name).of or 0 for name in ERROR_RATES)
            if labels.labelled < _MIN_LABELS or (not lines and min(per_class) < _MIN_PER_CLASS):
                thin.append(code)
            elif part := part_of(row_group == code, labels, {code: 1}):
                parts += part
                separate.append(code)
        in_thin, rest, others = np.isin(row_group, thin), pooled(thin), "each other"
        is_large = weight[in_thin].sum() > SMALL_SHARE * weight.sum()
        if not rest and is_large and separate and (rest := pooled(separate + thin)):
            parts, others = [], "the other strata, each at its share of the run"
            # So few labels often miss an error, so one more of them may fall either way.
            admixed = admixed + in_thin / (1 + sum(by_group[str(code)].labelled for code in thin))
        used = separate + (thin if rest else [])
        corrected = np.isin(row_group, used)
        notes += filter(None, [_unrepresented_note(by_group[str(code)] for code in used)])

        cell = self.cells()
        shares_labels = (np.bincount(cell, self._labelled) < _MIN_LABELS)[cell[self._items :]]
        short_of_labels = ~corrected & (in_thin | (row_group < 0))
        for rows, note in (
            (corrected & (in_thin | shares_labels), f"Thin strata are pooled with {others}"),
            (short_of_labels, "Too few labels can be used to give error rates"),
            (~corrected & ~short_of_labels, "No labels show that the judge beats chance"),
        ):
            if rows.any():
                share = percent(weight[rows].sum() / weight.sum(), 1)
                notes.append(f"{note} for {share} of the verdicts, where {self.named(rows)}.")
        coarser = not np.array_equal(group, finest)
        if coarser:
            notes.append("Only a lead's score can tell the smallest strata's labels apart.")
        parts = [
            (
                rows,
                allowing_for_others(rates, float(np.average(admixed[rows], weights=weight[rows]))),
            )
            for rows, rates in parts + rest
        ]
        return ErrorRates(parts, short_of_labels, notes, coarser)

    @cached_property
    def _in_labelled_strata(self) -> Mask:
        """What has a label in each of its strata. The rest borrows from no other."""
        labelled = (np.bincount(v.codes, self._labelled)[v.codes] > 0 for v in self.fields.values())
        return np.asarray(np.all(list(labelled), axis=0))

    def _groups(self, fields: int) -> Codes:
        """The cells of the first `fields`. Those with too few labels are merged by dropping their
        last field, and then the next. -1 marks what stays too small, or is in a stratum without
        any label."""
        group = np.full(len(self._labelled), -1, dtype=np.intp)
        left = self._in_labelled_strata.copy()
        for depth in range(fields, -1, -1):
            cell = self.cells(depth)
            labels = np.bincount(cell, self._labelled & left)[cell]
            enough = left & (labels >= visibility.SMALLEST_STRATUM)
            group[enough] = group.max() + 1 + np.unique(cell[enough], return_inverse=True)[1]
            left &= ~enough
        return group

    def _may_show(self, group: Codes) -> bool:
        splits = [*(values.codes for values in self.fields.values()), self.cells(), group + 1]
        actor, subject = self._actor, self._subject
        return all(visibility.may_group(actor, subject, s[: self._items]) for s in splits)

    def _visible_groups(self) -> tuple[Codes, Floats]:
        """The groups that the actor's report implies: the first field's strata, with the withheld
        ones as one, since that is the total less the others. If it holds a well-labelled stratum,
        only the run's rows in that one get its rates. For each row, the second array has the share
        of its group's items that are thus admixed from other strata."""
        subject, (field, values) = self._subject, next(iter(self.fields.items()))
        strata = visibility.withheld_strata(
            self._actor, subject.pool, [subject.version], subject.split
        )
        names = {
            fold(value)
            for each in strata
            for key, value in each.items()
            if fold(key) == fold(field)
        }
        withheld = np.array([fold(name) in names for name in values.names])[values.codes]
        group, together = self._groups(1), withheld & self._in_labelled_strata
        labels = np.bincount(values.codes, self._labelled & together)
        is_row = np.arange(len(group)) >= self._items
        gets_rates, admixed = group >= 0, 0.0
        if labels.max() >= _MIN_LABELS:
            gets_rates = values.codes == labels.argmax()
            items = together[: self._items] & subject.pool.within(subject.split)
            admixed = 1 - gets_rates[: self._items][items].mean()
            gets_rates &= admixed <= _MOST_ADMIXED
        together &= (gets_rates | ~is_row) & (labels.sum() >= visibility.SMALLEST_STRATUM)
        group[withheld] = -1
        group[together] = group.max() + 1
        return group, admixed * together[self._items :]

    def _source_notes(self) -> Iterator[str]:
        source = "other outputs of the same system."
        if "system" not in self.fields:
            source = (
                "other outputs, and is wrong if the judge errs differently on this system. "
                "Label some of the run's own items."
            )
        criterion = self._subject.version.criterion
        yield f"The correction of {criterion} borrows the error rates from {source}"
        if unused := [name for name in self._declared if name not in self.fields]:
            yield f"It is not made per {joined(unused)}: the run or the set lacks the data."

    def named(self, rows: Mask) -> str:
        """The strata of these rows of the run."""
        named = []
        for field, values in self.fields.items():
            codes = np.unique(values.codes[self._items :][rows])
            named.append(f"{field} is {joined(value_name(values.names[code]) for code in codes)}")
        return " and ".join(named)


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


def _unrepresented_note(groups: Iterable[Estimate]) -> str | None:
    if not any(labels.posterior.unrepresented.any() for labels in groups):
        return None
    return (
        "The error rates leave out some of the set's items, since nothing like them has a label. "
        "The interval allows for them."
    )


def rates_of(labels: Estimate) -> Rates | None:
    """None if either rate is unknown."""
    labels, rates = _however_uncertain(labels), []
    for name in ERROR_RATES:
        value, draws = labels.figure(name).value, labels.draws(name)
        if value is None or draws is None:
            return None
        rates.append(np.append(value, np.nan_to_num(draws, nan=value)))
    return rates[0], rates[1]


def _however_uncertain(labels: Estimate) -> Estimate:
    """Items that no label represents then widen a rate's draws, and never make it null."""
    return replace(labels, null_beyond=np.inf) if labels.posterior.unrepresented.any() else labels

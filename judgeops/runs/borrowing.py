"""Carry a judge's error rates from a set's outputs to a run's, stratum by stratum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import joined, value_name
from judgeops.files.runs import field_of
from judgeops.holdout.visibility import SMALLEST_STRATUM, is_declared, is_held_out, may_group
from judgeops.model.categories import Categories
from judgeops.model.identity import fold
from judgeops.model.runs import Judgment
from judgeops.runs.calibrated import error_rates
from judgeops.stats.estimate import Estimate
from judgeops.stats.run_correction import Rates
from judgeops.stats.weights import Codes, Floats, Mask, crossed

SYSTEM = "system"
_ENOUGH_LABELS = 30
_ENOUGH_OF_A_CLASS = 8
_SMALL_PART = 0.05


@dataclass(frozen=True)
class Strata:
    """For each field that the run has too, the values of the set's items and then of the run's
    rows. `labelled` marks the set's items whose labels give the error rates."""

    fields: dict[str, Categories]
    labelled: Mask
    items: int

    @classmethod
    def of(cls, subject: Subject, actor: Actor, rows: Sequence[Judgment], positions: Codes) -> Self:
        """The run's system counts as a field if the set has enough labels on it."""
        pool = subject.pool
        labelled = pool.labels[subject.version.criterion].reference >= 0
        labelled = np.append(labelled & pool.within(subject.split), np.zeros(len(rows), np.bool_))
        guarded = is_held_out(actor, pool, subject.version.judge, subject.split)
        names = [name for name in pool.definition.strata if fold(name) != SYSTEM]
        if pool.has_field(SYSTEM) and (not guarded or is_declared(pool, SYSTEM)):
            names.insert(0, SYSTEM)
        fields = {}
        for name in names:
            values = _values(pool.field(name), field_of(rows, name), positions)
            if values and (name != SYSTEM or _is_known(values, labelled, pool.size)):
                fields[name] = values
        return cls(fields, labelled, pool.size)

    def of_rows(self, field: str) -> list[str]:
        values = self.fields[field]
        return [values.names[code] for code in values.codes[self.items :]]

    def cells(self, depth: int | None = None) -> Codes:
        keys = [each.codes for each in self.fields.values()][:depth]
        return crossed(keys, len(self.labelled))

    def groups(self) -> Codes:
        """Cells with a few labels each. Thinner ones give up their last field, and then the next.
        -1 marks what no label speaks for."""
        group = np.full(len(self.labelled), -1, dtype=np.intp)
        left = np.ones(len(group), dtype=np.bool_)
        for values in self.fields.values():
            left &= np.bincount(values.codes, self.labelled)[values.codes] > 0
        for depth in range(len(self.fields), -1, -1):
            cell = self.cells(depth)
            enough = left & (np.bincount(cell, self.labelled & left)[cell] >= SMALLEST_STRATUM)
            group[enough] = group.max() + 1 + np.unique(cell[enough], return_inverse=True)[1]
            left &= ~enough
        return group

    def may_show(self, actor: Actor, subject: Subject) -> bool:
        """Whether the actor may get error rates by these strata."""
        partitions: list[Codes] = [field.codes for field in self.fields.values()]
        if partitions:
            partitions += [self.cells(), self.groups() + 1]
        return all(may_group(actor, subject, codes[: self.items]) for codes in partitions)

    def named(self, rows: Mask) -> str:
        """The strata of some of the run's rows."""
        return " and ".join(
            f"{field} is {joined(value_name(each.names[code]) for code in np.unique(codes))}"
            for field, each in self.fields.items()
            for codes in [each.codes[self.items :][rows]]
        )


def borrowed_rates(subject: Subject, strata: Strata, weight: Floats) -> list[tuple[Mask, Rates]]:
    """The run's rows in parts, each with its error rates. A row in no part has none.

    A group with enough labels has rates of its own. The others are pooled at the run's own mix,
    and so is everything if they are too large to leave out and too thin to stand alone.
    """
    if not strata.fields:
        overall = error_rates(subject.estimates.overall)
        return [(np.ones(len(weight), dtype=np.bool_), overall)] if overall else []
    group = strata.groups()
    names = tuple(map(str, range(-1, group.max() + 1)))
    field = Categories(names, (group[: strata.items] + 1).astype(np.int32))
    found, own = subject.estimates.by(field), group[strata.items :]
    present = np.unique(own[own >= 0]).tolist()

    def pooled(codes: Sequence[int]) -> list[tuple[Mask, Rates]]:
        mix = {str(code): float(weight[own == code].sum()) for code in codes}
        rates = error_rates(subject.estimates.mixed(field, mix)) if mix else None
        return [(np.isin(own, codes), rates)] if rates else []

    large = {code: error_rates(each) for code in present if _stands(each := found[str(code)])}
    thin = [code for code in present if code not in large]
    rest = pooled(thin)
    if not rest and weight[np.isin(own, thin)].sum() > _SMALL_PART * weight.sum():
        return pooled([code for code in present if large.get(code, True)]) or _own(own, large)
    return _own(own, large) + rest


def _own(group: Codes, rates: Mapping[int, Rates | None]) -> list[tuple[Mask, Rates]]:
    return [(group == code, each) for code, each in rates.items() if each]


def _stands(found: Estimate) -> bool:
    """Whether a group has labels enough, of passes and of fails, for rates of its own."""
    classes = (found.figure(name).of or 0 for name in ("false_pass", "false_failure"))
    return found.labelled >= _ENOUGH_LABELS and min(classes) >= _ENOUGH_OF_A_CLASS


def _values(known: Categories, given: Sequence[str], positions: Codes) -> Categories | None:
    """A row's value is the run's, or else its item's. None if no row has either."""
    spellings = {name: code for code, name in enumerate(known.names)}
    if not any(given) and (positions < 0).any():
        return None
    codes = np.array([spellings.setdefault(value, len(spellings)) for value in given], np.int32)
    from_item = (positions >= 0) & np.array([not value for value in given])
    codes[from_item] = known.codes[positions[from_item]]
    return Categories.merged(list(spellings), np.append(known.codes, codes))


def _is_known(systems: Categories, labelled: Mask, items: int) -> bool:
    own = np.unique(systems.codes[items:])
    labels = np.bincount(systems.codes, labelled)[own]
    return all(systems.names[code] for code in own) and bool(labels.min() >= _ENOUGH_LABELS)

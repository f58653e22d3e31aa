"""Aim a round at the gate's decision: where labels may go, and how each figure is weighed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from judgeops.campaigns.planning.aims import width_priorities
from judgeops.campaigns.planning.cells import allocate
from judgeops.campaigns.planning.variance import VarianceModel
from judgeops.gate.labels_needed import step_toward
from judgeops.gate.results import LimitCheck
from judgeops.model.definition import LimitName, SetDefinition
from judgeops.stats.grouping import Codes, Floats, crossed, totals

Strata = Sequence[Mapping[str, str]]

_FIGURES: tuple[LimitName, ...] = ("false_pass", "false_failure", "kappa")
_CORRECTIONS = 2
"""Each removes about four fifths of the difference between a stratum's labels and its step."""


def open_strata(unsettled: Sequence[LimitCheck]) -> Strata:
    """The strata to draw from, or none for all. Labels in open strata serve the overall limits too,
    so the settled ones get more only when nothing else is open."""
    strata = {str(check.stratum): check.stratum for check in unsettled if check.stratum}
    return list(strata.values())


def allocate_for_decision(
    model: VarianceModel,
    definition: SetDefinition,
    criterion: str,
    groups: Strata,
    unsettled: Sequence[LimitCheck],
    labels: int,
    by_stratum: bool,
) -> tuple[Codes, Codes]:
    """As `allocate`. Without the gate's `unsettled` limits, every limit is taken to be open."""
    groups = groups[: model.value.shape[1]]
    margin = _margins(model, definition, criterion, groups)
    if not by_stratum:
        margin[:, 1:] = np.nan
    if np.isnan(margin).all():
        return allocate(model, width_priorities("strata", model), labels, by_stratum)
    model, bins = _halfway_to_limits(model, margin), model.bins
    parent = crossed((bins.cohort, bins.stratum, bins.column), len(bins.size))
    variance = model.variance(parent, totals(parent, bins.taken) + 1, parent)
    # The variance is capped, or a figure with hardly any labels would seem far from its limit.
    priority = np.nan_to_num(1 / (np.maximum(margin, 0) ** 2 + np.minimum(variance, 0.01) + 1e-9))
    needed = _needed(model, criterion, groups, unsettled) * (priority > 0)
    if needed[:, 1:].any():
        needed[:, 0] = 0
    if not needed.any():
        return allocate(model, priority, labels, by_stratum)

    # A variance falls as 1 / n, so k more labels settle a limit at n / (n + k) of today's.
    taken, free = (bins.tabulate(counts).sum(axis=1) for counts in (bins.taken, bins.free))
    priority = (needed > 0) * (taken + needed) / (taken + 1) / (variance + 1e-12)
    steps = np.minimum([step_toward(int(most)) for most in needed.max(axis=0)], free)
    cell, draws = allocate(model, priority, labels, by_stratum)
    for _ in range(_CORRECTIONS if np.count_nonzero(steps) > 1 else 0):
        # The allocation evens the strata out, so move it toward the step that each one wants.
        shares = bins.free / np.maximum(totals(cell, bins.free), 1)[cell]
        drawn = bins.tabulate(draws[cell] * shares).sum(axis=1)
        wanted = steps * drawn[steps > 0].sum() / steps.sum()
        priority *= (taken + wanted + 1) / (taken + drawn + 1)
        cell, draws = allocate(model, priority, labels, by_stratum)
    return cell, draws


def _margins(
    model: VarianceModel, definition: SetDefinition, criterion: str, groups: Strata
) -> Floats:
    """[figure, group]: how far within its limit the figure is expected, or NaN without a limit."""
    margin = np.full(model.value.shape, np.nan)
    for name in _FIGURES:
        for group, stratum in enumerate(groups):
            if name in model.figures and not definition.waived(name, criterion, stratum):
                at = model.figures.index(name), group
                margin[at] = definition.limit(name, criterion, stratum).margin(model.value[at])
    return margin


def _halfway_to_limits(model: VarianceModel, margin: Floats) -> VarianceModel:
    """A test compares a figure with its limit, so the variance that counts lies between the two.
    An error rate e moves by 1 - e for a wrong verdict of its own kind, and by e for the other."""
    sensitivity = model.sensitivity.copy()
    for own, name in enumerate(("false_pass", "false_failure")):
        if name in model.figures:
            row = model.figures.index(name)
            rate = np.clip(np.nan_to_num(model.value[row]), 0.01, 0.99)
            halfway = np.clip(rate + np.nan_to_num(margin[row]) / 2, 0.01, 0.99)
            sensitivity[row, :, own] *= ((1 - halfway) / (1 - rate)) ** 2
            sensitivity[row, :, 1 - own] *= (halfway / rate) ** 2
    return replace(model, sensitivity=sensitivity)


def _needed(
    model: VarianceModel, criterion: str, groups: Strata, unsettled: Sequence[LimitCheck]
) -> Floats:
    """[figure, group]: the further labels that the gate wants. A limit that is not on one of the
    model's figures, such as another criterion's, wants them for all."""
    needed = np.zeros(model.value.shape)
    numbers = {str(stratum): group for group, stratum in enumerate(groups)}
    for check in unsettled:
        if (group := numbers.get(str(check.stratum))) is not None:
            rows: int | slice = slice(None)
            if check.criterion == criterion and check.limit in model.figures:
                rows = model.figures.index(check.limit)
            needed[rows, group] = np.maximum(needed[rows, group], check.labels_needed or 0)
    return needed

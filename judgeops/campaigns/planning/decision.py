"""Aim a round at the gate's decision: where labels may go, and how each figure is weighed."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, logit

from judgeops.calibration.decision_rounds import MIXED, DecisionDesign, Thresholds
from judgeops.campaigns.planning.aims import ERROR_RATES, width_priorities
from judgeops.campaigns.planning.cells import allocate
from judgeops.campaigns.planning.variance import Bins, VarianceModel
from judgeops.gate.labels_needed import step_toward
from judgeops.gate.results import LimitCheck
from judgeops.model.definition import AGREEMENT_LIMITS, RATE_LIMITS, Scope, SetDefinition
from judgeops.model.identity import fold
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Codes, Floats, crossed, per_cell, totals

Strata = Sequence[Mapping[str, str]]

_CORRECTIONS = 2
"""Each removes about four fifths of the difference between a stratum's labels and its step."""


def open_strata(unsettled: Sequence[LimitCheck]) -> Strata:
    """The strata to draw from, or none for all. Labels in open strata serve the overall limits too,
    so the settled ones get more only when nothing else is open."""
    strata = {str(check.stratum): check.stratum for check in unsettled if check.stratum}
    return list(strata.values())


def of_good_judge(
    model: VarianceModel,
    build: Callable[[Bins], VarianceModel],
    definition: SetDefinition,
    criterion: str,
) -> VarianceModel:
    """The model with its risks lowered until no error rate is over a quarter of its limit.

    Before any label the risks are a guess, and often put the judge far beyond a limit. Such a judge
    is found out however the labels are divided, so they are divided as a good one needs.
    """
    if "false_pass" not in model.figures:
        return model
    limits = np.array([definition.limit(name, criterion, {}).threshold for name in RATE_LIMITS])
    wanted = logit(np.clip(limits / 4, 0.005, 0.5))
    for _ in range(2):  # each error rate depends a little on the other's risks
        rates = model.value[[model.figures.index(name) for name in ERROR_RATES], 0]
        shifts = np.minimum(np.nan_to_num(wanted - logit(np.clip(rates, 0.005, 0.995))), 0)
        risk = expit(logit(model.bins.risk) + np.append(shifts, 0)[model.bins.column])
        model = build(replace(model.bins, risk=risk))
    return model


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
    needed = _needed(model, criterion, groups, unsettled)
    if needed[:, 1:].any():
        needed[:, 0] = 0
    if not (needed * priority.any(axis=0)).any():
        return allocate(model, priority, labels, by_stratum)

    # A variance falls as 1 / n, so k more labels settle a limit at n / (n + k) of today's.
    taken, free = (bins.tabulate(counts).sum(axis=1) for counts in (bins.taken, bins.free))
    growth = (needed > 0) * (taken + needed) / (taken + 1)
    by_margin = priority / np.maximum((priority * variance).max(axis=0), 1e-12)
    priority = np.maximum(growth[:-1] / (variance + 1e-12), growth[-1] * by_margin)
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


def decision_design(
    definition: SetDefinition,
    version: JudgeVersion,
    scope: Scope,
    groups: Strata,
    cell: Codes,
    verdict: Codes,
) -> DecisionDesign:
    """What the estimates must know of the round. `cell` and `verdict` are per bin."""

    def limits(stratum: Mapping[str, str]) -> Thresholds:
        limit = partial(definition.limit, criterion=version.criterion, stratum=stratum)
        rates = {name: limit(name).threshold for name in RATE_LIMITS}
        return Thresholds(
            **rates, kappa=definition.agreement_limit(version.criterion, stratum).threshold
        )

    verdicts = per_cell(cell, verdict).astype(np.intp)
    verdicts[cell[verdicts[cell] != verdict]] = MIXED
    overall, stated = limits({}), defaultdict[str, dict[str, Thresholds]](dict)
    for stratum in groups:
        for field, value in stratum.items():
            if (own := limits(stratum)) != overall:
                stated[fold(field)][fold(value)] = own
    return DecisionDesign(
        version=version.id,
        scope=scope,
        verdicts=verdicts.tolist(),
        limits=overall,
        agreement=definition.agreement_limit(version.criterion, {}).name,
        stratum_limits=stated,
    )


def _margins(
    model: VarianceModel, definition: SetDefinition, criterion: str, groups: Strata
) -> Floats:
    """[figure, group]: how far within its limit the figure is expected, or NaN without a limit.
    The model's kappa stands for any figure of agreement."""
    margin = np.full(model.value.shape, np.nan)
    for group, stratum in enumerate(groups):
        limits = {name: definition.limit(name, criterion, stratum) for name in RATE_LIMITS}
        limits["kappa"] = definition.agreement_limit(criterion, stratum)
        for name, limit in limits.items():
            if name in model.figures and not definition.waived(name, criterion, stratum):
                at = model.figures.index(name), group
                margin[at] = limit.margin(model.value[at])
    return margin


def _halfway_to_limits(model: VarianceModel, margin: Floats) -> VarianceModel:
    """A test compares a figure with its limit, so the variance that counts lies between the two.
    An error rate e moves by 1 - e for a wrong verdict of its own kind, and by e for the other."""
    sensitivity = model.sensitivity.copy()
    for own, name in enumerate(ERROR_RATES):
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
    """[figure, group]: the further labels that the gate wants. A last row has those that it wants
    for no figure of the model in particular, as where a stratum has none, or for another criterion.
    """
    needed = np.zeros((len(model.figures) + 1, len(groups)))
    numbers = {str(stratum): group for group, stratum in enumerate(groups)}
    for check in unsettled:
        if (group := numbers.get(str(check.stratum))) is not None:
            row, name = -1, "kappa" if check.limit in AGREEMENT_LIMITS else check.limit
            is_modelled = check.criterion == criterion and name in model.figures
            if is_modelled and check.bound is not None:
                row = model.figures.index(name)
            needed[row, group] = max(needed[row, group], check.labels_needed or 0)
    return needed

"""Turn a round's aim into priorities: a weight for the variance of each figure in each group."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from judgeops.campaigns.planning.variance import VarianceModel
from judgeops.campaigns.rounds import Aim
from judgeops.model.definition import SetDefinition
from judgeops.stats.confusion import FigureName
from judgeops.stats.grouping import Floats, crossed, totals

ERROR_RATES: tuple[FigureName, ...] = ("false_pass", "false_failure")
BY_STRATUM: tuple[Aim, ...] = ("strata", "strata-false-pass", "decision")
_FIGURES: dict[Aim, Sequence[FigureName]] = {
    "strata-false-pass": ["false_pass"],
    "false-pass": ["false_pass"],
    "pass-rate": ["pass_rate"],
}


def aimed_figures(aim: Aim, available: Sequence[str]) -> Sequence[str]:
    """Without error rates, every aim falls back on the first figure that there is."""
    return [name for name in _FIGURES.get(aim, ERROR_RATES) if name in available] or available[:1]


def width_priorities(aim: Aim, model: VarianceModel) -> Floats:
    """1 for the figures whose widest interval is to be narrowed, else 0."""
    priority = np.zeros(model.value.shape)
    rows = [model.figures.index(name) for name in aimed_figures(aim, model.figures)]
    priority[rows, : None if aim in BY_STRATUM else 1] = 1
    return priority


def decision_priorities(
    model: VarianceModel,
    definition: SetDefinition,
    criterion: str,
    strata: Sequence[Mapping[str, str]],
) -> Floats:
    """Fit needs every figure clear of its limit, so labels go to those that are closest to one.
    Unfit needs a single figure over its limit, so a likely breach gets nearly all of them."""
    margin = np.full(model.value.shape, np.nan)
    for name in ("false_pass", "false_failure", "kappa"):
        for group, stratum in enumerate(strata[: len(margin.T)]):
            if name in model.figures and not definition.waived(name, criterion, stratum):
                at = model.figures.index(name), group
                margin[at] = definition.limit(name, criterion, stratum).margin(model.value[at])
    if np.isnan(margin).all():
        return width_priorities("strata", model)
    bins = model.bins
    cell = crossed((bins.cohort, bins.stratum, bins.column), len(bins.size))
    variance = model.variance(cell, totals(cell, bins.taken) + 1, cell)
    # The variance is capped, or a figure with hardly any labels would seem far from its limit.
    priority = np.nan_to_num(1 / (np.maximum(margin, 0) ** 2 + np.minimum(variance, 0.01) + 1e-9))
    z = np.nan_to_num(margin / np.sqrt(variance + 1e-12), nan=np.inf)
    # The worst figure counts up to five times, as it moves past one standard error over its limit.
    priority.flat[z.argmin()] *= 1 + 4 * expit(-4 * (z.min() + 1))
    return np.asarray(priority)

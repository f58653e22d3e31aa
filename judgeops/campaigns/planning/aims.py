"""What each aim cares about: a weight for every figure of every group."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from judgeops.campaigns.orders import Aim
from judgeops.campaigns.planning.targets import Targets
from judgeops.model.definition import LimitName, SetDefinition
from judgeops.stats.confusion import FigureName
from judgeops.stats.weights import Floats

ERROR_RATES: tuple[FigureName, ...] = ("false_pass", "false_failure")
BY_STRATUM: tuple[Aim, ...] = ("strata", "strata-false-pass", "decision")
_FIGURES: dict[Aim, Sequence[FigureName]] = {
    "strata-false-pass": ["false_pass"],
    "false-pass": ["false_pass"],
    "pass-rate": ["pass_rate"],
}
_LIMITED: tuple[LimitName, ...] = ("false_pass", "false_failure", "kappa")


def aimed_figures(aim: Aim, available: Sequence[str]) -> Sequence[str]:
    """Without error rates, every aim falls back on the first figure that there is."""
    wanted = _FIGURES.get(aim, ERROR_RATES)
    return [name for name in wanted if name in available] or available[:1]


def narrowing(aim: Aim, targets: Targets) -> Floats:
    """1 for the figures whose widest interval is to be narrowed, else 0."""
    care = np.zeros(targets.value.shape)
    rows = [targets.figures.index(name) for name in aimed_figures(aim, targets.figures)]
    care[rows, slice(None) if aim in BY_STRATUM else slice(1)] = 1
    return care


def deciding(
    targets: Targets,
    variance: Floats,
    definition: SetDefinition,
    criterion: str,
    strata: Sequence[Mapping[str, str]],
) -> Floats:
    """Weights under which a figure's variance counts against its distance from its limit.

    Fit needs every figure clear of its limit, so the closest ones get the labels, and one that is
    settled gets none. Unfit needs a single figure, so a likely breach gets nearly all of them.
    """
    margin = np.full(targets.value.shape, np.nan)
    for name in _LIMITED:
        if name in targets.figures:
            row = targets.figures.index(name)
            for column, stratum in enumerate(strata):
                if not definition.waived(name, criterion, stratum):
                    limit = definition.limit(name, criterion, stratum)
                    margin[row, column] = limit.margin(targets.value[row, column])
    if np.isnan(margin).all():
        return narrowing("strata", targets)
    clear = np.nan_to_num(margin / np.sqrt(variance + 1e-12), nan=np.inf)
    care = np.nan_to_num(1 / (np.maximum(margin, 0) ** 2 + np.minimum(variance, 0.01) + 1e-9))
    worst = np.unravel_index(clear.argmin(), clear.shape)
    care[worst] *= 1 + 4 * expit(-4 * (clear[worst] + 1))
    return np.asarray(care)

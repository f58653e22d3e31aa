"""Turn a round's aim into priorities: a weight for the variance of each figure in each group."""

from collections.abc import Sequence

import numpy as np

from judgeops.campaigns.planning.variance import VarianceModel
from judgeops.campaigns.rounds import Aim
from judgeops.model.scales import Scale
from judgeops.stats.confusion import FigureName
from judgeops.stats.grouping import Floats

ERROR_RATES: tuple[FigureName, ...] = ("false_pass", "false_failure")
BY_STRATUM: tuple[Aim, ...] = ("strata", "strata-false-pass", "decision")
_FIGURES: dict[Aim, Sequence[FigureName]] = {
    "strata-false-pass": ["false_pass"],
    "false-pass": ["false_pass"],
    "pass-rate": ["pass_rate"],
}


def at_mean_rating(aim: Aim, scale: Scale) -> bool:
    """Ratings without a pass mark have no rates, so every aim to narrow one falls back on the mean.
    Its nearly even draw serves the correlations too."""
    return scale.ordered and (aim == "mean-rating" or (not scale.passing and aim != "decision"))


def aimed_figures(aim: Aim, available: Sequence[str]) -> Sequence[str]:
    """Without error rates, every aim falls back on the first figure that there is."""
    return [name for name in _FIGURES.get(aim, ERROR_RATES) if name in available] or available[:1]


def width_priorities(aim: Aim, model: VarianceModel) -> Floats:
    """1 for the figures whose widest interval is to be narrowed, else 0."""
    priority = np.zeros(model.value.shape)
    rows = [model.figures.index(name) for name in aimed_figures(aim, model.figures)]
    priority[rows, : None if aim in BY_STRATUM else 1] = 1
    return priority

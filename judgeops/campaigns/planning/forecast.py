"""The widths that the risk model expects the intervals to have."""

from collections.abc import Sequence

import numpy as np

from judgeops.campaigns.planning.layout import CellLayout, noise
from judgeops.campaigns.planning.targets import Targets
from judgeops.results import Result
from judgeops.stats.proportions import wilson_width
from judgeops.stats.weights import Codes, Floats, crossed, totals


class Forecast(Result):
    """`widths` are the expected widths of the 95% intervals once every drawn item is labelled."""

    stratum: dict[str, str]
    items: int
    labelled: int
    drawn: int
    widths: dict[str, float]


def expected_widths(targets: Targets, cell: Codes, labels: Floats) -> Floats:
    """[figure, group], if the cells have these numbers of labels. It is NaN for a figure that no
    label can move, such as kappa where the judge gives a single verdict."""
    bins = targets.bins
    parents = (bins.column, crossed((bins.stratum, bins.column), len(cell)))
    overall, variance = (targets.variance(noise(bins, cell, labels, each)) for each in parents)
    variance[:, 0] = overall[:, 0]
    span = np.array([[2.0 if name == "kappa" else 1.0] for name in targets.figures])
    share = np.clip((targets.value + span - 1) / span, 0.01, 0.99)
    count = share * (1 - share) * span**2 / np.where(variance > 1e-12, variance, np.nan)
    return np.asarray(span * wilson_width(share, count))


def forecast_of(
    targets: Targets,
    layout: CellLayout,
    names: Sequence[dict[str, str]],
    counts: Sequence[Codes],
    figures: Sequence[str],
) -> list[Forecast]:
    """`names` are the groups' strata, and `counts` each bin's labelled and newly drawn items."""
    bins = targets.bins
    widths = expected_widths(targets, layout.cell, totals(layout.cell, bins.taken) + layout.draws)
    items, labelled, drawn = (
        np.bincount(bins.groups.ravel(), np.tile(each, len(bins.groups))).astype(int).tolist()
        for each in (bins.size, *counts)
    )
    return [
        Forecast(
            stratum=names[group],
            items=items[group],
            labelled=labelled[group],
            drawn=drawn[group],
            widths={
                name: round(float(width), 4)
                for name, width in zip(figures, widths[:, group], strict=False)
                if np.isfinite(width)
            },
        )
        for group in np.flatnonzero(items).tolist()
    ]

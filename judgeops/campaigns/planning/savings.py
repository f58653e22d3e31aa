"""What a campaign saved: the labels that a uniform sample would need for the same interval."""

import math
from collections.abc import Iterator

import numpy as np

from judgeops.calibration.estimates import estimate
from judgeops.campaigns.orders import Aim
from judgeops.campaigns.planning.aims import BY_STRATUM, aimed_figures
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.stats.confusion import MEASURES
from judgeops.stats.estimate import Estimate, FigureName
from judgeops.stats.proportions import wilson_width

_COUNTS = np.geomspace(0.5, 1e8, 2000)


class Savings(Result):
    """`labels` narrowed the aim's widest interval, that of `figure` in `stratum`, as far as
    `uniform_labels` drawn uniformly would narrow Wilson's."""

    figure: str
    stratum: dict[str, str]
    labels: int
    uniform_labels: int
    times_fewer: float


def savings(
    pool: Pool,
    criterion: str,
    version: JudgeVersion | None,
    split: Split = "all",
    aim: Aim = "strata",
) -> Savings | None:
    """None until every figure of the aim has an interval."""
    found = estimate(pool, criterion, version, split)
    groups: list[tuple[dict[str, str], Estimate]] = [({}, found.overall)]
    if aim in BY_STRATUM:
        for field in pool.definition.strata:
            groups += [({field: name}, each) for name, each in found.by(field).items()]
    available: list[FigureName] = ["agreement"]
    if pool.definition.criteria[criterion].passing:
        available = ["pass_rate", "false_pass", "false_failure"] if version else ["pass_rate"]
    names = [name for name in available if name in aimed_figures(aim, available)]
    if not all(each.labelled for _, each in groups):
        return None
    shares = [(*share, stratum) for stratum, each in groups for share in _shares(each, names)]
    if not shares:
        return None
    width, _, _, name, stratum = max(shares, key=lambda share: share[0])
    uniform = max(
        np.interp(-width, -wilson_width(value, _COUNTS), _COUNTS) * found.overall.table.sum() / base
        for _, value, base, _, _ in shares
    )
    labels = found.overall.labelled
    return Savings(
        figure=name,
        stratum=stratum,
        labels=labels,
        uniform_labels=math.ceil(uniform),
        times_fewer=round(uniform / labels, 2),
    )


def _shares(group: Estimate, names: list[FigureName]) -> Iterator[tuple[float, float, float, str]]:
    """Of each figure that there is: its width, its value, the items that it is a share of."""
    for name in names:
        value, width, parts = group.figure(name).value, group.width(name), MEASURES[name].parts
        if parts and value is not None and width is not None:
            posterior = group.posterior
            if name != "agreement":
                posterior = posterior.dichotomised(np.array(group.passing))
            yield width, value, float(parts(posterior.table)[1]), name

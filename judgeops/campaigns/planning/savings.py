"""What a campaign saved: the labels that a uniform sample would need for the same interval."""

import math
from itertools import product

import numpy as np

from judgeops.calibration.estimates import Estimates, estimate
from judgeops.campaigns.planning.aims import BY_STRATUM, aimed_figures, at_mean_rating
from judgeops.campaigns.rounds import Aim
from judgeops.model.pool import Pool, in_strata
from judgeops.model.records import Split
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.stats.confusion import MEASURES
from judgeops.stats.estimate import Estimate, FigureName
from judgeops.stats.proportions import Z95, wilson_width

Groups = list[tuple[dict[str, str], Estimate]]

_SIZES = np.geomspace(0.5, 1e8, 2000)
"""The grid on which Wilson's width is inverted."""


class Savings(Result):
    """`labels` narrowed the aim's widest interval, that of `figure` in `stratum`, as far as
    `uniform_labels` drawn uniformly would narrow Wilson's, or that of a plain mean."""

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
    estimates = estimate(pool, criterion, version, split)
    groups: Groups = [({}, estimates.overall)]
    if aim in BY_STRATUM:
        for field in pool.definition.strata:
            groups += [({field: name}, group) for name, group in estimates.by(field).items()]
    scale = pool.definition.criteria[criterion].answer_scale
    if at_mean_rating(aim, scale):
        return _of_mean_rating(pool, criterion, estimates, groups)
    available: list[FigureName] = ["agreement"]
    if pool.definition.criteria[criterion].passing:
        available = ["pass_rate", "false_pass", "false_failure"] if version else ["pass_rate"]
    names = [name for name in available if name in aimed_figures(aim, available)]
    if not all(group.labelled for _, group in groups):
        return None
    shares = []
    for (stratum, group), name in product(groups, names):
        value, width, parts = group.figure(name).value, group.width(name), MEASURES[name].parts
        if parts and value is not None and width is not None:
            posterior = group.posterior
            if name != "agreement":
                posterior = posterior.dichotomised(np.array(group.passing))
            denominator = float(parts(posterior.table)[1])
            shares.append((width, name, stratum, value, denominator))
    if not shares:
        return None
    widest, name, stratum, _, _ = max(shares, key=lambda share: share[0])
    # A uniform sample must bring every figure within that width, on its part of the items.
    uniform = estimates.overall.table.sum() * max(
        np.interp(-widest, -wilson_width(value, _SIZES), _SIZES) / denominator
        for *_, value, denominator in shares
    )
    return _savings(name, stratum, estimates.overall.labelled, uniform)


def _of_mean_rating(
    pool: Pool, criterion: str, estimates: Estimates, groups: Groups
) -> Savings | None:
    """A plain mean's interval is 2 z s / √n wide, for n ratings with the deviation s."""
    widths = [group.width("mean_rating") or math.nan for _, group in groups]
    if np.isnan(widths).any():
        return None
    ratings, needs = pool.labels[criterion].mean[estimates.positions], []
    for stratum, _ in groups:
        rated = in_strata(pool, [stratum])[estimates.positions] & ~np.isnan(ratings)
        weights = estimates.weights[rated]
        variance = np.cov(ratings[rated], aweights=weights, ddof=0)
        needs.append(
            variance * (2 * Z95 / max(widths)) ** 2 * estimates.weights.sum() / weights.sum()
        )
    if not max(needs):
        return None
    stratum = groups[int(np.argmax(widths))][0]
    return _savings("mean_rating", stratum, estimates.overall.labelled, float(max(needs)))


def _savings(name: str, stratum: dict[str, str], labels: int, uniform: float) -> Savings:
    return Savings(
        figure=name,
        stratum=stratum,
        labels=labels,
        uniform_labels=math.ceil(uniform),
        times_fewer=round(uniform / labels, 2),
    )

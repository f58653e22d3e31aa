"""The digits that an actor who gets only aggregates may have of figures on ratings.

Pearson's coefficient, the mean errors and people's mean rating, or their intervals, are sums of the
labels with weights that the judge's numbers choose. Every further digit gives more labels away.
"""

from typing import TypeVar

from judgeops.calibration.results import (
    FigureChange,
    JudgeFigures,
    MixFigures,
    PairedFigures,
    Ranking,
)
from judgeops.calibration.units import Units, rating_decimals
from judgeops.model.pool import Pool
from judgeops.results import Figure, Result

Row = TypeVar("Row", bound=Result)
Figures = TypeVar("Figures", bound=JudgeFigures)

_IN_UNITS = ("mae", "bias", "mean_rating")
_NOT_AT_A_MIX = Figure.undefined(
    "Only a lead gets this figure at a mix, since many mixes would undo its rounding."
)


def coarse_figures(pool: Pool, row: Figures) -> Figures:
    return _rounded(_rounded(row, 2, "pearson"), _decimals(pool, row.criterion), *_IN_UNITS)


def coarse_mix(row: MixFigures) -> MixFigures:
    names = (name for name in ("pearson", *_IN_UNITS) if getattr(row, name))
    return row.model_copy(update=dict.fromkeys(names, _NOT_AT_A_MIX))


def coarse_ranking(ranking: Ranking) -> Ranking:
    if ranking.units is None:
        return ranking
    decimals, systems = rating_decimals(ranking.units.span), []
    for system in ranking.systems:
        scores = _rounded(system, rating_decimals(1), "people", "judge", "error")
        systems.append(_rounded(scores, decimals, "people_mean", "judge_mean"))
    return ranking.model_copy(update={"systems": systems})


def coarse_comparison(pool: Pool, row: PairedFigures) -> PairedFigures:
    if row.mae is None:
        return row
    mae = _rounded(row.mae, _decimals(pool, row.criterion), *FigureChange.model_fields)
    return row.model_copy(update={"mae": mae})


def _decimals(pool: Pool, criterion: str) -> int:
    scale = pool.definition.criteria[criterion].answer_scale
    return rating_decimals(Units.of(scale).span if scale.ordered else 1)


def _rounded(row: Row, decimals: int, *names: str) -> Row:
    figures = {name: figure.rounded(decimals) for name in names if (figure := getattr(row, name))}
    return row.model_copy(update=figures)

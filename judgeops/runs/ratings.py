"""A run's ratings on an ordinal or numeric scale, as scores from 0 to 1 and in their own units."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from judgeops.errors import listed, quoted
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.runs import Judgment, Run
from judgeops.model.scales import Scale, number_text
from judgeops.runs.graders import ModelGrader
from judgeops.runs.judgments import RequiredJudgment

_SCORE = re.compile(r"1|0(\.\d+)?")


def with_scores(run: Run, pool: Pool | None) -> Run:
    """The run with a score for each row that has only a rating: a pass or a fail if the set's scale
    has a pass mark, and else the rating's place from the worst, 0, to the best, 1."""
    criteria = pool.definition.criteria if pool else {}
    scales = {fold(name): it.answer_scale for name, it in criteria.items()}
    scales = {name: scale for name, scale in scales.items() if scale.ordered}
    scale_of = cache(lambda criterion: scales.get(fold(criterion)))
    alone = [row for row in run.judgments if row.rating and row.score is None]
    if unplaced := [row for row in alone if scale_of(row.criterion) is None]:
        row = max(unplaced, key=lambda row: not _SCORE.fullmatch(row.rating))
        raise row.origin.error(_no_scale(row, list(scales)))
    bare: dict[str, list[Judgment]] = defaultdict(list)
    for row in run.judgments:
        if row.status == "judged" and not (row.rating or row.content):
            bare[row.criterion].append(row)
    for criterion, rows in bare.items():
        if (scale := scale_of(criterion)) and _reads_two_ways(scale, rows):
            raise rows[0].origin.error(
                f"{rows[0].score:g} may be a score from 0 to 1, where 1 is best, or a rating on "
                "the set's scale. Write pass or fail, or give ratings in a column named `rating`."
            )

    scores: dict[tuple[str, str], float] = {}

    def scored(row: Judgment) -> Judgment:
        if (scale := scale_of(row.criterion)) is None or not row.rating:
            return row
        if (key := (row.criterion, row.rating)) not in scores:
            number = _number(scale, row)
            passes = scale.passes[int(scale.nearest([number])[0])]
            scores[key] = float(passes if scale.passing else scale.as_score(number))
        return replace(row, score=scores[key]) if row.score is None else row

    return replace(run, judgments=list(map(scored, run.judgments)))


def _no_scale(row: Judgment, ordered: Sequence[str]) -> str:
    if ordered:
        return (
            f"the set has no scale for ratings of {quoted(row.criterion)}. Name one of "
            f"{listed(ordered)} in a `criterion` column."
        )
    return (
        f"{quoted(row.rating)} is out of range for a score, which is a verdict from 0 to 1. For "
        "ratings, choose the calibration set whose ordinal or numeric scale they are on."
    )


def _reads_two_ways(scale: Scale, rows: Sequence[Judgment]) -> bool:
    """Whether all the scores are ratings too, and would mean something else as such. On a scale
    from 1 to 5, a run of nothing but 1 is either the best possible or the worst."""
    if not all(row.is_number for row in rows):
        return False
    scores = {row.score or 0 for row in rows}
    if not scale.continuous:
        if not set(map(number_text, scores)) <= set(scale.values):
            return False
    elif min(scores) < scale.range[0] or max(scores) > scale.range[1]:
        return False
    return scale.range != (0, 1) or scale.lower_is_better


def _number(scale: Scale, row: Judgment) -> float:
    """A grade by its name, or any number in the range, such as a mean of repeats."""
    grades = dict(zip(map(fold, scale.values), scale.numbers, strict=True))
    try:
        number = grades[fold(row.rating)] if fold(row.rating) in grades else float(row.rating)
    except ValueError:
        number = np.nan
    if not scale.range[0] <= number <= scale.range[1]:
        raise row.origin.error(
            f"{quoted(row.rating)} is no rating of {row.criterion}. Use {scale.expected}."
        )
    return number


def rating_scales(run: Run, graders: Sequence[ModelGrader]) -> dict[str, Scale]:
    """The scale of each criterion on which a calibrated judge gave ratings."""
    scales = {it.criterion: it.calibrated.subject.scale for it in graders if it.calibrated}
    return {
        name: scale
        for name, scale in scales.items()
        if scale.ordered
        and _has_ratings(scale, [row for row in run.judgments if row.criterion == name])
    }


def _has_ratings(scale: Scale, rows: Sequence[Judgment]) -> bool:
    """Whether the verdicts give ratings, or their places on the scale. Nothing but 0 and 1 means
    fail and pass, unless `grade` wrote them, which records each output's `content`."""
    unrated = [row for row in rows if row.status == "judged" and not row.rating]
    if not unrated:
        return any(row.rating for row in rows)
    return not scale.passing and any(row.content or row.score not in (0, 1) for row in unrated)


def as_ratings(
    judgments: Sequence[RequiredJudgment], scales: Mapping[str, Scale]
) -> Sequence[RequiredJudgment]:
    """With each rating's place on its criterion's scale as its score. A score that came without a
    rating counts an ordinal scale's grades as evenly spaced."""
    places: dict[tuple[str, str, float | None], float] = {}

    def place(row: Judgment) -> float:
        if (key := (row.criterion, row.rating, row.score)) not in places:
            places[key] = _place(scales[row.criterion], row)
        return places[key]

    return [
        replace(judgment, score=place(judgment.row))
        if judgment.criterion in scales and judgment.state == "judged" and judgment.row
        else judgment
        for judgment in judgments
    ]


def _place(scale: Scale, row: Judgment) -> float:
    if row.rating:
        return float(scale.as_score(_number(scale, row)))
    places = [0.0, 1.0] if scale.continuous else scale.as_score(scale.numbers)
    return float(np.interp(row.score or 0, np.linspace(0, 1, len(places)), places))

"""The levels that a suite requires of a run: its correctness, and its mean ratings."""

from dataclasses import dataclass

from judgeops.calibration.units import Units, level_text
from judgeops.errors import InputError, listed, quoted
from judgeops.model.identity import fold
from judgeops.model.runs import Release
from judgeops.results import Figure
from judgeops.runs.comparison import ScoredRun


@dataclass(frozen=True)
class Bar:
    """The `figure` and what is `required` of it both run from the worst, 0, to the best, 1.
    `criterion` is given for the bar of one criterion's ratings."""

    figure: Figure
    required: float
    units: Units | None
    criterion: str = ""

    @property
    def is_met(self) -> bool:
        return self.figure.low is not None and self.figure.low >= self.required

    @property
    def is_missed(self) -> bool:
        return self.figure.high is not None and self.figure.high < self.required

    @property
    def sentence(self) -> str:
        """Where the run stands, by the bound that decides, or why it has no figure."""
        bound = self.figure.high if self.is_missed else self.figure.low
        if bound is None:
            return self.figure.reason or ""
        level, required = level_text(bound, self.units), level_text(self.required, self.units)
        rating = f"The mean rating of {self.criterion}" if self.criterion else "The mean rating"
        if self.is_missed:
            if self.units:
                return f"{rating} is {level} at best, short of the required {required}."
            return f"Correctness is at most {level}, below the required {required}."
        claim = (
            f"{rating} is {level} at worst" if self.units else f"Correctness is at least {level}"
        )
        advice = "" if self.is_met else " More tasks would settle it."
        return f"{claim}, and {required} is required.{advice}"


def bars_of(run: ScoredRun, release: Release, correctness: Figure) -> list[Bar]:
    """`correctness` is the corrected figure where a set gives one. A rating's always is."""
    bars = []
    if release.min_correctness is not None:
        bars.append(Bar(correctness, release.min_correctness, run.units))
    for criterion, rating in _required_ratings(run, release).items():
        scale = run.scales[criterion]
        if not scale.range[0] <= rating <= scale.range[1]:
            raise InputError(
                f"The suite's mean_rating of {rating:g} is not on the scale of {criterion}, which "
                f"runs from {scale.range[0]:g} to {scale.range[1]:g}."
            )
        people = run.mean_ratings[criterion][1].figure()
        bars.append(Bar(people, float(scale.as_score(rating)), Units.of(scale), criterion))
    return bars


def _required_ratings(run: ScoredRun, release: Release) -> dict[str, float]:
    stated = release.mean_rating
    if stated is None:
        return {}
    if not run.scales:
        raise InputError(
            f"The suite requires a mean_rating, and {run.name} has no ratings by a calibrated "
            "judge. Choose the judge's set, and give the ratings in a column named `rating`."
        )
    if isinstance(stated, dict):
        rated = {fold(criterion): criterion for criterion in run.scales}
        if unrated := [name for name in stated if fold(name) not in rated]:
            raise InputError(
                f"The suite requires a mean_rating of {quoted(unrated[0])}, and {run.name} has "
                f"ratings by a calibrated judge only of {listed(run.scales)}."
            )
        return {rated[fold(name)]: rating for name, rating in sorted(stated.items())}
    criteria = sorted({judgment.criterion for judgment in run.judgments} & run.scales.keys())
    if len({Units.of(run.scales[criterion]) for criterion in criteria}) != 1:
        raise InputError(
            "One mean_rating needs correctness criteria that are rated on one scale. Name each "
            f"criterion, as in mean_rating = {{{min(run.scales)} = {stated:g}}}."
        )
    return dict.fromkeys(criteria, stated)

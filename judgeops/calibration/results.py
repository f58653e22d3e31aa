"""What a user can ask of a report or a comparison of two judges, and what those hold."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from judgeops.calibration.units import Units
from judgeops.calibration.wording import percent, referral_sentence
from judgeops.errors import shortened
from judgeops.model.definition import BOUNDED_LIMITS, Criterion, Epsilon, JudgeRole, ScaleName
from judgeops.model.limit import Limit, Position
from judgeops.model.places import Place
from judgeops.model.records import LabelKind, Split
from judgeops.model.spec import Names
from judgeops.results import Figure, Result, optional

Stratum = dict[str, str]
"""{} for all items, else one field and its value."""

Mistake = Literal["false_pass", "false_failure", "other"]


class ReportRequest(BaseModel):
    """Empty `judges` and `criteria` mean all, and an empty `by` the set's declared strata.

    `mix` gives the shares of one field's strata, keyed VALUE or FIELD.VALUE. `disagreements` is
    the most to list per judge and criterion: by default all from a file, and 200 from the store.
    `epsilon` replaces the set's own in the alternative annotator test.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    judges: Names = ()
    criteria: Names = ()
    by: Names = ()
    split: Split | None = None
    mix: dict[str, Annotated[float, Field(ge=0, le=1e12)]] = {}
    disagreements: Annotated[int, Field(ge=0)] | None = None
    epsilon: Epsilon | None = None


class Confusion(Result):
    """Rows are people's labels and columns the judge's verdicts, both in the order of `values`.

    `counts` are labelled items, and `shares` the table after weighting for how they were drawn.
    A numeric scale has only pass and fail here, or without a pass mark one class for its range.
    """

    values: list[str]
    counts: list[list[int]]
    shares: list[list[float]] | None


class AltTest(Result):
    """The alternative annotator test. `winning_rate` is the share of the tested `raters` that the
    judge is shown to be no worse than, by more than `epsilon`; its authors ask for a half.
    `advantage_probability` is how often it is at least as near to the others as one rater is.
    Both leave out the items without a verdict. If there are any, `worst` is the winning rate with
    each of them lost."""

    winning_rate: float
    worst: float | None = optional()
    advantage_probability: float
    epsilon: float
    raters: int


class JudgeFigures(Result):
    """One judge on one criterion, in one stratum or over all items.

    `coverage` is the share of items with both a verdict and a settled label, and `unresolved`
    counts those that lack a verdict or whose raters tied or could not tell.

    The figures from `spearman` to `bias` set the judge's numbers against the raters' mean. A
    judge's score against pass or fail has only the three correlations. `mean_rating` is the mean
    that people would give all the items, in the scale's units.

    `referred` is the share of items that the judge sends to people. They count as answered with
    their reference label, which `referred_labels` of them have. `raters_differ`, over all items
    only, is how often two raters disagree on them.
    """

    judge: str
    role: JudgeRole
    criterion: str
    stratum: Stratum
    version: str
    split: Split
    items: int
    labelled: int
    unresolved: int
    unresolved_verdicts: int
    unresolved_labels: int
    coverage: float | None
    referred: float = 0.0
    referred_labels: int = 0
    raters_differ: Figure | None = optional()
    false_pass: Figure
    false_failure: Figure
    kappa: Figure
    weighted_kappa: Figure | None = optional()
    spearman: Figure | None = optional()
    kendall: Figure | None = optional()
    pearson: Figure | None = optional()
    mae: Figure | None = optional()
    bias: Figure | None = optional()
    agreement: Figure
    pass_rate: Figure
    alt_test: AltTest | None = optional()
    mean_rating: Figure | None = optional()
    recall: dict[str, Figure]
    confusion: Confusion
    limits: dict[str, float]

    def limit(self, name: str) -> Limit:
        return Limit(name, self.limits[name])

    @property
    def bounded(self) -> list[str]:
        """The figures whose intervals have a limit here."""
        return [name for name in BOUNDED_LIMITS if name in self.limits]

    def can_show(self, name: str) -> bool:
        """Whether the figure has a limit here. Kappa says nothing if people gave one label."""
        one_class = sum(map(any, self.confusion.counts)) < 2
        return name in self.limits and not (name in ("kappa", "weighted_kappa") and one_class)

    def position(self, name: str, figure: Figure) -> Position | None:
        """Whether a figure's 95% interval lies within its limit, across it or beyond it."""
        if not self.can_show(name) or figure.low is None or figure.high is None:
            return None
        return self.limit(name).position(figure.low, figure.high)

    @property
    def compared(self) -> int:
        """The items with both a settled label and a verdict of the judge's own."""
        return sum(map(sum, self.confusion.counts)) - self.referred_labels

    @property
    def referral_note(self) -> str | None:
        """What must go with the figures over all items, if people give some of the answers."""
        if self.raters_differ is None:
            return None
        differ = self.raters_differ
        known = f"How often raters disagree on them is unknown. {differ.reason}"
        if differ.value is not None:
            interval = f"{percent(differ.low or 0)} to {percent(differ.high or 0)}"
            known = f"Two raters disagree on {percent(differ.value)} ({interval}) of such items."
        return f"{referral_sentence(self.judge, self.referred)} {known}"

    @property
    def low_coverage(self) -> bool:
        return not self.limit("coverage").allows(self.coverage or 0)


THIN_BELOW = 20
"""A stratum with fewer labels is thin. Its two error rates share them, so even a faultless judge
has an interval of over 30 points on one."""


class ThinStrata(JudgeFigures):
    """The figures of one field's thin strata together. `stratum` only names the row.

    They describe the items with these `values`, and not the `unlabelled` strata. The strata of
    either list that are shown to be `beyond` a limit also need rows of their own.
    """

    values: list[str]
    unlabelled: list[str]
    beyond: list[str]

    @property
    def field(self) -> str:
        return next(iter(self.stratum))


class RaterPair(Result):
    raters: tuple[str, str]
    items: int
    kappa: Figure
    note: str | None = optional()


class BesideRater(Result):
    """A judge and a second rater, each against the same first ratings of the same items."""

    judge: str
    items: int
    judge_kappa: Figure
    rater_kappa: Figure
    difference: Figure


class RaterAgreement(Result):
    """Agreement on the `items` that were rated more than once, leaving out `tie_breaks` ratings.
    On an ordinal or a numeric scale, the kappas of `pairs` and `judges` are `weighted`."""

    criterion: str
    stratum: Stratum
    items: int
    tie_breaks: int = 0
    alpha: Figure
    weighted: bool = False
    pairs: list[RaterPair]
    judges: list[BesideRater] = []
    notes: list[str] = []


class MixFigures(Result):
    """A judge's figures if the strata of `field` had the shares in `mix`."""

    judge: str
    criterion: str
    field: str
    mix: dict[str, float]
    effective_sample_size: float | None
    referred: float = 0.0
    false_pass: Figure
    false_failure: Figure
    kappa: Figure
    weighted_kappa: Figure | None = optional()
    spearman: Figure | None = optional()
    kendall: Figure | None = optional()
    pearson: Figure | None = optional()
    mae: Figure | None = optional()
    bias: Figure | None = optional()
    agreement: Figure
    pass_rate: Figure
    mean_rating: Figure | None = optional()


class SystemFigures(Result):
    """`people` and `judge` are the system's scores by each, on the ranking's `measure`, from 0 to
    1. On an ordered scale, `people_mean` and `judge_mean` are its mean ratings in its own units."""

    system: str
    items: int
    labelled: int
    people: Figure
    judge: Figure
    error: Figure
    agreement: Figure
    false_pass: Figure
    false_failure: Figure
    same_family: bool
    people_mean: Figure | None = optional()
    judge_mean: Figure | None = optional()


class SystemRating(Result):
    """In log odds. Ratings hold only within a `group` of systems that comparisons link, and those
    of Bradley-Terry only within a `tier`: no system ever lost to one of a later tier.
    `nash_weight` is the system's part in the mixture that the averages are against. `rank` is by
    the Nash average within the group. Equal averages share one, so a copy moves none."""

    system: str
    rank: int
    comparisons: int
    bradley_terry: Figure
    nash_average: Figure
    nash_weight: float
    group: int
    tier: int


class Cycle(Result):
    """Each of the `systems` beats the next, and the last the first. Unless it is `shown`, with `p`
    under 0.05, that may be noise."""

    systems: list[str]
    p: float
    shown: bool


class Tournament(Result):
    """The systems as pairwise comparisons rate them, `by` "people" or by the "judge"."""

    by: str
    systems: list[SystemRating]
    cycles: list[Cycle]
    notes: list[str]


class Ranking(Result):
    """Whether a judge orders systems as people do. Each of `reversed` is a pair of systems,
    people's better one first, that the judge puts the other way round. `measure` names the
    score: "pass rate", "win rate", "mean grade", "mean score" or "none".

    `kendall` is the tau-b of the two orders. On an ordered scale it is of the mean ratings, and
    `units` has the scale's ends. A pairwise scale has `tournaments`.
    """

    judge: str
    role: JudgeRole
    criterion: str
    measure: str
    systems: list[SystemFigures]
    same_order: bool | None
    reversed: list[tuple[str, str]]
    kendall: Figure | None = optional()
    units: Units | None = optional()
    tournaments: list[Tournament] = []
    finding: str


class RaterNote(Result):
    """`value` is null for "cannot tell". With the `order` "ba", the rater saw a pair the other way
    round: `value` and `marks` allow for that, and the words of the `note` do not."""

    rater: str
    kind: LabelKind
    value: str | None
    note: str
    order: str | None = optional()
    marks: list[Place] | None = optional()


class RatingBin(Result):
    """The weighted means of the `labelled` items' numbers, with people's standard deviation."""

    judge: float
    people: float
    spread: float
    labelled: int


class RatingCurve(Result):
    """People's rating against a judge's, with the items binned by the judge's."""

    judge: str
    criterion: str
    range: tuple[float, float]
    bins: list[RatingBin]


class Disagreement(Result):
    """A labelled item on which the judge and people differ. Long texts are cut short.

    A rating that was asked for `again` has no part in the `label`. `uses` says what the item has
    been picked for, where a stored set's errors are listed.
    """

    judge: str
    criterion: str
    item_id: str
    stratum: Stratum
    kind: Mistake
    label: str
    verdict: str
    reason: str
    notes: list[RaterNote] = []
    again: list[RaterNote] = []
    uses: list[Literal["judge", "again"]] | None = optional()
    input: str
    output: str
    check: str | None = optional()
    output_b: str | None = optional()
    reference: str | None = optional()


class Disagreements(Result):
    """One page of a judge's disagreements, of `total`."""

    total: int
    disagreements: list[Disagreement]


class CriterionInfo(Result):
    """A numeric scale has a `range` in place of `values`, and any `pass_mark` for `passing`."""

    question: Annotated[str, AfterValidator(lambda text: shortened(text, 1000))]
    scale: ScaleName
    values: list[str]
    passing: list[str]
    range: tuple[float, float] | None = optional()
    lower_is_better: bool | None = optional()
    pass_mark: float | None = optional()

    @classmethod
    def of(cls, criterion: Criterion) -> Self:
        return cls(**criterion.model_dump(include=set(cls.model_fields)))


class Report(Result):
    """`split` is "mixed" where judges are shown on different splits; each result names its own.
    `results` has every stratum, and `thin` adds the pooled figures of those with few labels."""

    set: str
    source: Literal["table", "folder", "store"]
    split: Split | Literal["mixed"]
    finding: str
    findings: list[str]
    criteria: dict[str, CriterionInfo]
    results: list[JudgeFigures]
    thin: list[ThinStrata] = []
    raters: list[RaterAgreement]
    mixes: list[MixFigures]
    rankings: list[Ranking]
    curves: list[RatingCurve] = []
    disagreements: list[Disagreement]
    notes: list[str]

    def result(
        self, judge: str | None = None, criterion: str | None = None, **stratum: str
    ) -> JudgeFigures:
        """The first result that fits, as in `report.result("gpt-4", answer_length="long")`."""
        for row in self.results:
            named = judge in (None, row.judge) and criterion in (None, row.criterion)
            if named and row.stratum == stratum:
                return row
        raise KeyError((judge, criterion, stratum))


class FigureChange(Result):
    """One figure for two judges. `difference` is candidate minus baseline, paired by item."""

    baseline: Figure
    candidate: Figure
    difference: Figure


class PairedFigures(Result):
    """Two judges on the same items. `changed` counts all items whose verdicts differ. Of the
    labelled ones, the candidate `fixed` those that only it got right, and `broken` is the reverse.
    `gain` is fixed minus broken as a weighted share of the items, and `p` tests it, with each
    family as one cluster. Unlike `agreement`, these count an unresolved verdict as wrong.
    `referred` is the share of items that the candidate sends to people."""

    criterion: str
    stratum: Stratum
    items: int
    labelled: int
    changed: int
    fixed: int
    broken: int
    gain: float | None
    p: float | None
    referred: float = 0.0
    baseline_referred: float = 0.0
    false_pass: FigureChange
    false_failure: FigureChange
    kappa: FigureChange
    weighted_kappa: FigureChange | None = optional()
    spearman: FigureChange | None = optional()
    mae: FigureChange | None = optional()
    agreement: FigureChange


class ChangedItem(Result):
    criterion: str
    item_id: str
    change: Literal["fixed", "broken"]
    label: str
    baseline: str | None
    candidate: str | None
    reason: str
    check: str | None = optional()


class EveryOrder(Result):
    """The same counts for a pairwise criterion, with each order of a pair as its own verdict."""

    criterion: str
    verdicts: int
    changed: int
    fixed: int
    broken: int


class JudgeComparison(Result):
    set: str
    split: Split
    baseline: str
    candidate: str
    finding: str
    results: list[PairedFigures]
    orders: list[EveryOrder]
    items: list[ChangedItem]
    notes: list[str]

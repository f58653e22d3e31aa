"""What `judge improve` is asked, and what it answers."""

from typing import Annotated, Literal

from pydantic import Field

from judgeops.calibration.results import Stratum
from judgeops.gate.results import NextAction
from judgeops.model.definition import Judge
from judgeops.model.spec import Name, Names, OneOrMany, Spec
from judgeops.results import Figure, Result

Kind = Literal["judge", "threshold", "vote", "model", "cascade", "examples", "instructions"]


class ImproveRequest(Spec):
    """Without `save_as`, nothing is saved. `replace` lets it name a judge made from judges.

    `people` is the share of the items to refer. `members` are the judges to combine with `judge`:
    by default all development judges. `first` is the one that a cascade asks first: by default the
    cheapest. `only` has the kinds of candidate to try: by default all.
    """

    judge: str | None = None
    criterion: str | None = None
    save_as: Name | None = None
    replace: bool = False
    people: Annotated[float, Field(ge=0, lt=1)] = 0.0
    members: Names = ()
    first: str | None = None
    only: Annotated[tuple[Kind, ...], OneOrMany] = ()


class TuneErrors(Result):
    """Weighted figures on the tune split. `errors` is the share of verdicts that are wrong or
    unresolved. `beyond` names the figures that lie beyond their limits."""

    stratum: Stratum
    labelled: int
    errors: float
    false_pass: float | None = None
    false_failure: float | None = None
    kappa: float | None = None
    weighted_kappa: float | None = None
    beyond: list[str]


class RankedCandidate(Result):
    """`results` has all items, and then each stratum. `calls`, `tokens` and `dollars` are per item.

    `chance` is that of being called fit once the whole holdout has labels. `standing` is "current"
    for the judge as it is, and "trades" for one that worsens a figure beyond its limit.
    """

    kind: Kind
    description: str
    standing: Literal["best", "better", "current", "no better", "trades"]
    results: list[TuneErrors]
    referred: float
    calls: float
    tokens: int | None
    dollars: float | None
    chance: float


class CurvePoint(Result):
    threshold: float
    false_pass: float
    false_failure: float


class ScoreCurve(Result):
    """The error rates of thresholds on a judge's score, on the tune split, and the area under its
    ROC curve: the chance that a passing item scores higher than a failing one."""

    judge: str
    auc: float
    points: list[CurvePoint]


class Improvement(Result):
    """`candidates` are ranked, and have the best of each kind. If one is better than the judge,
    `configuration` is that of the best, `saved` the name that it was given, and `referred` the
    share that it sends to people. `gain` is the share of the judge's errors that it should avoid.
    """

    set: str
    judge: str
    criterion: str
    outcome: Literal["better", "no better", "too few labels"]
    finding: str
    labelled: int
    saved: str | None = None
    configuration: Judge | None = None
    gain: Figure | None = None
    referred: float = 0.0
    candidates: list[RankedCandidate] = []
    curves: list[ScoreCurve] = []
    next_step: str
    next_action: NextAction
    notes: list[str] = []

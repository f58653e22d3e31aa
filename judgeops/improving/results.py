"""What `judge improve` is asked, and what it answers."""

from typing import Annotated, Literal

from pydantic import Field

from judgeops.calibration.results import Stratum
from judgeops.gate.results import NextAction
from judgeops.judges.prices import Cost
from judgeops.model.additions import DEFAULT_SHOWN, MAX_SHOWN
from judgeops.model.definition import Judge
from judgeops.model.spec import Name, Names, OneOrMany, Spec
from judgeops.results import Figure, Result

Kind = Literal["judge", "threshold", "vote", "model", "cascade", "examples", "instructions"]


class ImproveRequest(Spec):
    """Without `save_as`, nothing is saved. `replace` lets it name a judge made from judges.

    `people` is the share of the items to refer. `members` are the judges to combine with `judge`:
    by default all development judges. `first` is the one that a cascade asks first: by default the
    cheapest. `only` has the kinds of candidate to try: by default all. With `strata_only`, no
    model reads a field that is not a stratum.

    New prompts need calls, and get none without `max_calls`, which includes retries. `examples` is
    the number in each prompt. `writer` is an endpoint, which is asked for `proposals` instructions.
    """

    judge: str | None = None
    criterion: str | None = None
    save_as: Name | None = None
    replace: bool = False
    people: Annotated[float, Field(ge=0, lt=1)] = 0.0
    members: Names = ()
    first: str | None = None
    strata_only: bool = False
    only: Annotated[tuple[Kind, ...], OneOrMany] = ()
    examples: Annotated[int, Field(ge=0, le=MAX_SHOWN)] = DEFAULT_SHOWN
    writer: Name | None = None
    writer_model: str | None = None
    proposals: Annotated[int, Field(ge=1, le=10)] = 2
    max_calls: Annotated[int, Field(ge=0)] | None = None

    def tries(self, kind: Kind) -> bool:
        return not self.only or kind in self.only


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
    for the judge as it is, and "trades" for one that worsens a figure beyond its limit. `diff` has
    the lines by which a new prompt differs from the judge's.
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
    diff: list[str] = []


class PromptTrials(Result):
    """`spent` is what this request used, and `needed` an estimate of what the missing calls would.
    `suggested_cap` allows for some retries, and `command` makes the calls. The trials are
    `complete` once every new prompt is ranked. `failure` is the cause, if calls kept failing."""

    finding: str
    complete: bool
    spent: Cost
    needed: Cost
    suggested_cap: int
    command: str | None = None
    failure: str | None
    notes: list[str]


class CurvePoint(Result):
    threshold: float
    false_pass: float
    false_failure: float


class ScoreCurve(Result):
    """The error rates of thresholds on a judge's score, on the tune split, and the area under its
    ROC curve: the chance that a passing item scores higher than a failing one, or lower if
    `lower_passes`. Then a score passes up to the threshold, and otherwise from it."""

    judge: str
    auc: float
    lower_passes: bool
    points: list[CurvePoint]


class Improvement(Result):
    """`candidates` are ranked, and have the best of each kind. If one is better than the judge,
    `configuration` is that of the best, `saved` the name that it was given, and `referred` the
    share that it sends to people. `gain` is the share of the judge's errors that it should avoid.
    `prompts` is null for a judge without an endpoint. `failure` is that of its calls.
    """

    set: str
    judge: str
    criterion: str
    outcome: Literal["better", "no better", "too few labels", "unfinished"]
    finding: str
    labelled: int
    saved: str | None = None
    configuration: Judge | None = None
    gain: Figure | None = None
    referred: float = 0.0
    candidates: list[RankedCandidate] = []
    curves: list[ScoreCurve] = []
    prompts: PromptTrials | None = None
    failure: str | None = None
    next_step: str
    next_action: NextAction
    notes: list[str] = []

"""What certifying a good judge is forecast to cost."""

from typing import Annotated, Literal

from pydantic import Field

from judgeops.model.definition import Scope
from judgeops.model.spec import Share, Spec
from judgeops.results import Result, optional


class CostRequest(Spec):
    """`judge` is the one whose verdicts and tries count, by default the first with verdicts.
    `failing` is the share of items that people fail, in place of what its verdicts imply.
    `overlap` is the share of items that get a second rater, as in a round."""

    judge: str | None = None
    failing: Annotated[float, Field(ge=0.001, le=0.999)] | None = None
    overlap: Share | None = None


class GoodJudge(Result):
    """What is assumed of one criterion, over all items. The rates are null without `passing`.

    `verdicts_of` names the judge whose verdicts gave the shares of the classes; without one they
    are assumed. `risk` is that of the try. `kappa` is the figure that `agreement` names.
    """

    criterion: str
    false_pass: float | None
    false_failure: float | None
    kappa: float
    agreement: str = "kappa"
    failing: float | None
    verdicts_of: str | None
    risk: float


class StratumCost(Result):
    """`labels` counts items, the `labelled` ones included. `chance` is that of the held-out `items`
    being enough, and `items_to_add` to the set would make that likely."""

    stratum: dict[str, str]
    items: int
    failing: float | None
    labels: int
    labelled: int
    labels_left: int
    rater_seconds: float
    chance: float
    items_to_add: int


class CostRemedy(Result):
    """One change that is enough by itself to make success likely."""

    change: Literal["scope", "holdout", "items", "strata", "families", "limits"]
    sentence: str


class ScopeCost(Result):
    """`labels` counts items, the labelled ones included. Of the `labels_left`, `second_ratings`
    get a second rater, and `rater_seconds` is the work of both.

    `chance` is that of the holdout being enough, were all of it labelled. Under a half it is
    `too_small`, and `labels` is then what a large enough holdout would take.
    """

    labels: int
    labels_left: int
    second_ratings: int
    rater_seconds: float
    chance: float
    too_small: bool
    remedies: list[CostRemedy]


class CertificationCost(Result):
    """The cost under each scope, of which `scope` is the set's own. `items` counts the holdout's,
    and `labelled` those with a label on every criterion.

    `strata` leaves out those that are withheld from a developer, which count as average ones.
    """

    set: str
    scope: Scope
    items: int
    labelled: int
    overall: ScopeCost
    per_stratum: ScopeCost
    strata: list[StratumCost]
    good_judge: list[GoodJudge]
    seconds_per_item: float
    checks_per_item: float | None = optional()
    """On a checklist. The other counts are then of checks, and a label answers one."""
    pace_measured: bool
    notes: list[str]

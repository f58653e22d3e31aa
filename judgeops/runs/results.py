"""The results of scoring and comparing runs."""

from datetime import datetime
from typing import Literal

from judgeops.calibration.results import Stratum
from judgeops.calibration.units import Units
from judgeops.gate.results import Status
from judgeops.model.definition import Scope
from judgeops.results import Figure, Result, optional

Decision = Literal["ship", "hold", "undecided"]
Outcome = Literal["better", "worse", "equivalent", "too_few_tasks", "different_judges", "undecided"]
Evidence = Literal["own", "system", "borrowed"]


class RunJudge(Result):
    """Who graded a criterion. Without a set, its fitness and error rates are unknown.
    `status` is the gate's answer in `scope`, and the limits are not shown in the `unproven` strata.

    `evidence` says what corrected it: labels on the run's `own` items, error rates on other
    outputs of the same `system`, or error rates `borrowed` from any outputs. It sends the share
    `referred` of the set's items to people, whose answers its error rates count as right.
    """

    criterion: str
    judge: str
    version: str | None
    role: str | None
    status: Status | None = None
    scope: Scope | None = None
    unproven: list[Stratum] = []
    false_pass: Figure
    false_failure: Figure
    referred: float = 0.0
    evidence: Evidence | None = None
    own_labels: int = 0


class FailedCheck(Result):
    """A criterion that a task failed in `failed` of its trials. A `gate` may never be violated."""

    task: str
    criterion: str
    failed: int
    trials: int
    gate: bool
    reason: str


class Spread(Result):
    """Correctness in each trial, and how many tasks were complete in only some of theirs."""

    trials: dict[str, float]
    deviation: float | None
    unsteady_tasks: int
    reason: str | None = optional()


class Points(Result):
    """The sums over all of a run's `checks` that apply and have a verdict, by the judge."""

    earned: float
    possible: float
    checks: int


class Costs(Result):
    """`counts` are means per trial of the run's other whole-number columns."""

    tokens_per_resolved_task: Figure | None = optional()
    cost_per_resolved_task: Figure | None = optional()
    median_seconds: Figure | None = optional()
    p95_seconds: Figure | None = optional()
    counts: dict[str, Figure] = {}


class SuiteUsed(Result):
    """`registered` is true only if the hash is known to have been registered before the run."""

    hash: str
    registered: bool
    registered_at: datetime | None


class RunRating(Result):
    """A criterion's mean rating in its scale's own `units`, by the `judge` and as `people` would
    give it. In a comparison, each is the candidate's minus the baseline's."""

    criterion: str
    units: Units
    judge: Figure
    people: Figure


class TaskGroup(Result):
    """The tasks that have one `value` of a field, with the figures of a `Score`."""

    value: str
    tasks: int
    correctness: Figure
    pass_rate: Figure | None = optional()


class Gap(Result):
    """The `higher` group's score minus the `lower` one's. The gap is `shown` if its interval lies
    above 0: that of the corrected difference, if both groups have one."""

    higher: str
    lower: str
    difference: Figure
    corrected_difference: Figure | None = optional()
    shown: bool


class Groups(Result):
    """The groups, best first, and each pair's gap. The gaps' intervals hold together."""

    field: str
    finding: str
    groups: list[TaskGroup]
    gaps: list[Gap]
    notes: list[str]


class Comparison(Result):
    """Candidate minus baseline. `adjusted_p` and `outcome` allow for the number of candidates.

    `difference` has the t interval, and `widened_difference` one that allows for skewed changes.
    `no_worse` holds when the difference is shown to be at least minus the margin. `detectable` is
    the smallest difference that these tasks would find 80% of the time, and `tasks_needed` how
    many would find `effect`. `cost_per_point` is the extra cost per task for each point gained.

    Where a model graded the runs and no labels show how it errs on each, the outcome is undecided,
    and `assumed_outcome` is what it would be if the judge erred alike on both.

    As a Boolean, it is true only if the outcome is better.
    """

    baseline: str
    candidate: str
    finding: str
    outcome: Outcome
    assumed_outcome: Outcome | None = optional()
    no_worse: bool
    tasks: int
    difference: Figure
    widened_difference: Figure
    corrected_difference: Figure
    t: float | None
    p: float
    sign_flip_p: float
    adjusted_p: float
    margin: float | None
    detectable: float | None
    effect: float
    tasks_needed: int | None
    fixed: list[str]
    broken: list[str]
    cost_per_point: float | None
    tokens_per_point: float | None
    notes: list[str]
    rerun: bool = False
    units: Units | None = optional()
    ratings: list[RunRating] | None = optional()
    decision: Decision | None = optional()

    def __bool__(self) -> bool:
        return self.outcome == "better"


class Score(Result):
    """While a required judgment is missing, `correctness` is null and `provisional` holds the
    mean of the resolved ones, from `low` if the rest all fail to `high` if they all pass.

    `pass_rate` is the correctness that people would give. `states` counts the required judgments.
    If correctness is a mean rating, `units` says what its 0 and 1 are on the scale.

    Against a baseline, `baseline` is the comparison, and `baseline_score` that run's own score.

    As a Boolean, it is true only if the decision is ship.
    """

    run: str
    decision: Decision
    finding: str
    reasons: list[str]
    stale: bool
    correctness: Figure
    provisional: Figure | None
    coverage: Figure
    complete_tasks: Figure
    auxiliary: dict[str, Figure]
    k: int
    pass_at_k: Figure
    pass_all_k: Figure
    pass_rate: Figure | None = optional()
    units: Units | None = optional()
    ratings: list[RunRating] | None = optional()
    by: Groups | None = optional()
    points: Points | None = optional()
    spread: Spread
    tasks: int
    families: int
    trials: int
    retries: int
    states: dict[str, int]
    costs: Costs
    judges: list[RunJudge]
    failed_checks: list[FailedCheck]
    suite: SuiteUsed | None
    baseline: Comparison | None = optional()
    baseline_score: "Score | None" = optional()
    notes: list[str]

    def __bool__(self) -> bool:
        return self.decision == "ship"


class RunComparison(Result):
    """`scores` has the baseline first. With a suite, `decision` is the call on the `winner`.

    As a Boolean, it is true only if that call is ship or, without a suite, if the winner is better.
    """

    finding: str
    comparisons: list[Comparison]
    winner: str | None
    scores: list[Score]
    stale: bool
    decision: Decision | None = optional()
    notes: list[str]

    def __bool__(self) -> bool:
        if self.decision is not None:
            return self.decision == "ship"
        return any(pair for pair in self.comparisons if pair.candidate == self.winner)


class Registration(Result):
    """Who first registered a suite's hash, and when."""

    hash: str
    by: str
    time: datetime

"""What the gate answers, and the records behind it."""

from datetime import datetime
from typing import Literal

from pydantic import JsonValue

from judgeops.calibration.results import JudgeFigures, Stratum
from judgeops.model.definition import JudgeRole, Scope
from judgeops.model.limit import Limit
from judgeops.results import Result, optional

Status = Literal["fit", "unfit", "undecided", "stale"]
Outcome = Literal["met", "broken", "open", "waived"]
ActionKind = Literal[
    "none",
    "draw",
    "label",
    "adjudicate",
    "grade",
    "probe",
    "import",
    "edit_rubric",
    "see_drift",
    "check",
    "renew",
    "improve",
    "see_errors",
    "reduce_holdout",
]


class NextAction(Result):
    """The next step, for a program or a button. `options` are those of the operation that does
    it: `draw_round`, `run_judge`, `probe`, `import_files`, `check`, `improve_judge`,
    `list_disagreements` or `reduce_holdout`."""

    kind: ActionKind
    options: dict[str, JsonValue] = {}


class LimitCheck(Result):
    """One limit in one stratum. It is met when `bound`, the worst value that the labels leave
    plausible, is within `threshold`, and broken when even the best is beyond it. An open one
    `seems` to lie on one side if it does so whichever way what is unresolved falls.

    `best_bound` is the best plausible value. A broken limit has that as its `bound` too, and the
    worst as `worst_bound`.
    """

    criterion: str
    stratum: Stratum
    limit: str
    threshold: float
    value: float | None
    bound: float | None
    outcome: Outcome
    reason: str
    worst_bound: float | None = optional()
    best_bound: float | None = optional()
    seems: Literal["within", "beyond"] | None = optional()
    labels_needed: int | None = optional()

    @property
    def holds(self) -> bool:
        return self.outcome in ("met", "waived")

    def allows(self, value: float | None) -> bool:
        return Limit(self.limit, self.threshold).allows(value)


class LabelsWanted(Result):
    """About how many more labels a stratum needs, and how many unlabelled items it has."""

    criterion: str
    stratum: Stratum
    labels: int
    available: int


class Certificate(Result):
    """A stored fit result. `versions`, `rubrics` and `labels` (a count) are by criterion.
    In the scope "overall", it says nothing for the `unproven` strata."""

    id: str
    judge: str
    by: str
    issued: datetime
    expires: datetime
    scope: Scope = "strata"
    unproven: list[Stratum] = []
    versions: dict[str, str]
    rubrics: dict[str, str]
    labels: dict[str, int]
    limits: list[LimitCheck]
    results: list[JudgeFigures]


class Check(Result):
    """`labels_needed` is 0 once the gate has decided, and null where labels cannot settle it.
    `next_round` is the number to draw now, and null unless drawing is the next step.

    `shown` lists the strata in which every limit holds, with {} for all items, and `unproven` the
    other strata. `certifiable` has the tightest limits that hold today in this `scope`, with null
    where none is known to, and `certifiable_overall` those of the scope "overall". `fit_overall`
    says whether the judge is fit in that scope.

    `tries` counts the versions of this role that have been tried against a stored holdout.
    """

    status: Status
    reasons: list[str]
    labels_needed: int | None
    finding: str
    set: str
    judge: str
    role: JudgeRole
    next_step: str
    next_action: NextAction
    scope: Scope = "strata"
    shown: list[Stratum] = []
    unproven: list[Stratum] = []
    certifiable: dict[str, float | None] = {}
    certifiable_overall: dict[str, float | None] = {}
    fit_overall: bool = False
    next_round: int | None = None
    labels_wanted: list[LabelsWanted] = []
    limits: list[LimitCheck] = []
    results: list[JudgeFigures] = []
    waivers: list[str] = []
    notes: list[str] = []
    tries: int | None = optional()
    worn_out: bool = False
    certificate: Certificate | None = optional()

    def __bool__(self) -> bool:
        """True only if the judge is fit, so that `assert judgeops.check(...)` is a gate."""
        return self.status == "fit"


class JudgeStatus(Result):
    """A judge at a glance. `status` is null while nobody has looked at its holdout figures."""

    judge: str
    role: JudgeRole
    status: Status | None
    finding: str
    next_step: str
    next_action: NextAction
    labels_needed: int | None = None
    next_round: int | None = None
    expires: datetime | None = None
    scope: Scope = "strata"
    unproven: list[Stratum] = []
    certificate: Certificate | None = optional()

    def __bool__(self) -> bool:
        return self.status == "fit"


class Standings(Result):
    """Each fit judge comes with its `certificate`, once it has one."""

    set: str
    judges: list[JudgeStatus]

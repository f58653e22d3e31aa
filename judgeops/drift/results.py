"""What the drift operations return. It holds only aggregates, so a developer may see it."""

from datetime import datetime
from typing import Any, Literal, Self

from judgeops.alerts.outbox import Delivery
from judgeops.calibration.results import JudgeComparison, Stratum
from judgeops.drift.findings import Finding
from judgeops.drift.options import MonitorOptions
from judgeops.model.definition import Criterion, JudgeRole, Scope
from judgeops.results import Result, optional
from judgeops.store.tables.drift import IncidentRow

Stage = Literal["recalibrating", "importing", "labelling", "fit", "unfit", "undecided"]
"""An open incident is recalibrating, or waits for a team to import verdicts, or for labels. One
that has ended has its outcome here."""

CheckStatus = Literal["clear", "drifted", "outage", "failed", "baseline"]
MonitorStatus = Literal[
    "unmonitored",
    "stale",
    "paused",
    "overdue",
    "failed",
    "outage",
    "unfit",
    "undecided",
    "watching",
]
"""A monitor is unfit or undecided if its last incident ended so, until the judge is certified."""

MIN_ANSWERED = 0.9
"""If less of the canary is answered, a check that finds nothing reports an outage."""


class Outcome(Result):
    """`comparison` compares the old version with the new one on the same items, per stratum.
    The gate was asked in `scope`, and the limits are not shown in the `unproven` strata."""

    finding: str
    reasons: list[str] = []
    scope: Scope = "strata"
    unproven: list[Stratum] = []
    comparison: JudgeComparison | None = optional()


class Incident(Result):
    id: str
    opened: datetime
    ended: datetime | None
    stage: Stage
    summary: str
    next_step: str
    findings: list[Finding]
    outcome: Outcome | None
    acknowledged: datetime | None
    acknowledged_by: str | None

    @classmethod
    def of(cls, row: IncidentRow) -> Self:
        return cls.model_validate(row.model_dump(include=set(cls.model_fields)))


class BaselineTaken(Result):
    """`flip_rate` is how often two repeats of a question disagreed."""

    questions: int
    calls: int
    flip_rate: float


class CanaryStratum(Result):
    stratum: Stratum
    answered: int
    changed: int


class CanaryResult(Result):
    """`changed` counts the answers that differ from a unanimous baseline, and `expected` how many
    repeat noise would give. `questions` leaves out any that the baseline lacks."""

    questions: int
    answered: int
    changed: int
    expected: float
    unresolved: int
    p: float
    level: float
    calls: int
    strata: list[CanaryStratum]

    @property
    def outage(self) -> bool:
        return self.answered < MIN_ANSWERED * self.questions


class CheckRecord(Result):
    """One check. It is `drifted` if it found a change, or if an earlier one is still unsettled.
    Otherwise it has `failed` if any part of it could not run.
    `baseline` means that it took the baseline, and so had nothing to compare with."""

    status: CheckStatus
    finding: str
    reasons: list[str]
    time: datetime
    findings: list[Finding] = []
    canary: CanaryResult | None = None
    baseline: BaselineTaken | None = optional()
    notes: list[str] = []


class DriftCheck(CheckRecord):
    """A check with what followed it. Only a lead gets one, so `cause` may say why calls failed."""

    set: str
    judge: str
    cause: str | None = optional()
    incident: Incident | None = None
    deliveries: list[Delivery] = []
    due: datetime

    def __bool__(self) -> bool:
        """True only if the check ran in full and found no change."""
        return self.status == "clear"


class Monitor(Result):
    """`called` says whether judgeops calls the judge itself. `status` is the most serious one."""

    judge: str
    role: JudgeRole
    called: bool
    status: MonitorStatus
    finding: str
    notes: list[str]
    paused: bool
    overdue: bool
    options: MonitorOptions | None
    checked: datetime | None
    due: datetime | None


class Monitors(Result):
    set: str
    monitors: list[Monitor]


class Version(Result):
    """Only a lead sees which model an evaluation judge is."""

    id: str
    criterion: str
    time: datetime
    model: str | None = None
    served_model: str | None = None
    tag: str = ""


class Timeline(Monitor):
    """Each list has its newest first."""

    set: str
    versions: list[Version]
    checks: list[CheckRecord]
    incidents: list[Incident]
    deliveries: list[Delivery]


class Canary(Result):
    """Items as in `items.jsonl`, without their labels. Each names the `criterion` to grade it on,
    and a pair is graded in both orders. `repeats` is how many gradings the monitor waits for."""

    set: str
    judge: str
    repeats: int
    criteria: dict[str, Criterion]
    items: list[dict[str, Any]]

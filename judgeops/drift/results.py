"""What the drift operations return. All of it is aggregate, and fit for a developer to see."""

from datetime import datetime
from typing import Literal, Self

from judgeops.alerts.outbox import Delivery
from judgeops.calibration.results import JudgeComparison
from judgeops.drift.findings import Finding
from judgeops.drift.triggers.judge_changes import CanaryResult
from judgeops.results import Result, optional
from judgeops.store.tables.drift import IncidentRow

Stage = Literal["recalibrating", "importing", "labelling", "fit", "unfit", "undecided"]
"""An open incident is at work, waits for a team's own verdicts, or waits for labels. One that
has ended shows its outcome."""

CheckStatus = Literal["clear", "drifted", "outage", "failed", "baseline"]


class Outcome(Result):
    """`comparison` sets the old version against the new one on the same items, per stratum."""

    finding: str
    reasons: list[str] = []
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

"""The judge that a check is about, and the evidence on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.subjects import (
    chosen_criteria,
    chosen_versions,
    plain_name,
    version_name,
)
from judgeops.calibration.wording import command
from judgeops.gate.results import Check, LimitCheck, Status
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion


@dataclass(frozen=True)
class CheckedJudge:
    """A judge as it was asked for, with its version on each criterion that it has graded."""

    pool: Pool
    judge: str
    criteria: list[str]
    versions: list[JudgeVersion]

    @classmethod
    def of(cls, pool: Pool, judge: str | None, criteria: Sequence[str]) -> "CheckedJudge":
        plain, chosen = plain_name(pool, judge), chosen_criteria(pool, criteria)
        return cls(pool, plain, chosen, chosen_versions(pool, judge or plain, chosen))

    @property
    def name(self) -> str:
        names = (version_name(self.pool, each) for each in self.versions)
        return max(names, key=len, default=self.judge)

    def outdated(self) -> list[str]:
        """Why the verdicts no longer describe the judge, if they do not."""
        criteria = self.pool.definition.criteria
        return [
            f"The rubric of {each.criterion} has changed since {self.name} gave its verdicts."
            if each.rubric != criteria[each.criterion].rubric
            else f"The configuration of {self.name} has changed since it gave its verdicts."
            for each in self.versions
            if not each.matches(self.pool.definition)
        ]

    def answer(self, status: Status, finding: str, reasons: Sequence[str], **rest: Any) -> Check:
        return Check(
            status=status,
            reasons=list(dict.fromkeys(reasons)),
            finding=finding,
            set=self.pool.definition.name,
            judge=self.name,
            role=self.pool.definition.judges[self.judge].role,
            **{"labels_needed": None} | rest,
        )

    def stale(self, reasons: Sequence[str], next_step: str) -> Check:
        finding = f"Nothing vouches for {self.name} now. {reasons[0]}"
        return self.answer("stale", finding, reasons, next_step=next_step)

    def regrade(self) -> str:
        if self.pool.kind == "store" and self.pool.definition.judges[self.judge].endpoint:
            run = command("judge run", self.pool.definition.name, judge=self.judge, split="holdout")
            return f"Grade the holdout with {run}, and check again."
        return "Add the judge's verdicts on the holdout, and check again."


@dataclass(frozen=True)
class GateEvidence:
    limits: list[LimitCheck] = field(default_factory=list)
    results: list[JudgeFigures] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def with_outcome(self, outcome: str) -> list[LimitCheck]:
        return [check for check in self.limits if check.outcome == outcome]

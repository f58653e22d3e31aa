"""What a calibration set says of the judges that graded a run."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.check import check_pool
from judgeops.calibration.check_types import Check
from judgeops.calibration.subjects import Subject, default_split, version_name
from judgeops.errors import InputError, listed, quoted
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.runs import Grader, Suite
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.runs.results import RunJudge
from judgeops.runs.settling import Sheet
from judgeops.stats.cells import Floats
from judgeops.stats.estimate import Estimate

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

NO_MODEL = ("human", "rule", "code")
"""Graders' names that never mean a model."""
_LEAST_SKILL = 0.1


@dataclass(frozen=True)
class Calibration:
    """A set, with its workspace if it is stored. `judge` stands in where a run names none."""

    pool: Pool
    workspace: "Workspace | None" = None
    actor: Actor = OPERATOR
    judge: str | None = None
    _known: dict[str, "CalibratedJudge"] = field(default_factory=dict)

    def of(self, version: JudgeVersion) -> "CalibratedJudge":
        """One object per version, so that runs share its draws."""
        if version.id not in self._known:
            subject = Subject(self.pool, version, default_split(self.pool, version))
            self._known[version.id] = CalibratedJudge(subject, self._check(version))
        return self._known[version.id]

    def _check(self, version: JudgeVersion) -> Check:
        """On a stored set this enters the look in the ledger."""
        judge, criteria = version_name(self.pool, version), (version.criterion,)
        if self.workspace is None:
            return check_pool(self.pool, judge, criteria=criteria)
        from judgeops.calibration.checking import check_set

        name = self.pool.definition.name
        return check_set(self.workspace, self.actor, name, judge, criteria=criteria)


@dataclass(frozen=True, eq=False)
class CalibratedJudge:
    subject: Subject
    check: Check

    @cached_property
    def rates(self) -> tuple[Floats, Floats] | None:
        return error_rates(self.subject.estimates.overall)


@dataclass(frozen=True)
class Graded:
    """A model-graded criterion of a run. Without `calibrated`, `problem` says why."""

    criterion: str
    grader: Grader
    calibrated: CalibratedJudge | None = None
    problem: str = ""
    outdated: bool = False

    @property
    def stale(self) -> str:
        """Why the calibration no longer describes this judge, if it does not."""
        if self.calibrated and self.calibrated.check.status == "stale":
            return " ".join(self.calibrated.check.reasons)
        return self.problem if self.outdated else ""

    def described(self) -> RunJudge:
        if self.calibrated is None:
            unknown = Figure.undefined(self.problem)
            return RunJudge(
                criterion=self.criterion,
                judge=self.grader.judge,
                version=self.grader.version or self.grader.served_model or None,
                role=self.grader.role or None,
                status="stale" if self.outdated else None,
                false_pass=unknown,
                false_failure=unknown,
            )
        subject, stale = self.calibrated.subject, self.stale
        rates = {
            name: Figure.undefined(stale) if stale else subject.estimates.overall.figure(name)
            for name in ("false_pass", "false_failure")
        }
        return RunJudge(
            criterion=self.criterion,
            judge=subject.version.judge,
            version=subject.version.id,
            role=subject.role,
            status=self.calibrated.check.status,
            **rates,
        )


def error_rates(found: Estimate) -> tuple[Floats, Floats] | None:
    """False pass and false failure, each as its estimate and then its draws. None if they are
    unknown, or if they leave open that the judge is no better than chance."""
    rates = []
    for name in ("false_pass", "false_failure"):
        value, draws = found.figure(name).value, found.draws(name)
        if value is None or draws is None:
            return None
        rates.append(np.append(value, draws))
    skill = 1 - rates[0] - rates[1]
    informative = skill[0] >= _LEAST_SKILL and np.quantile(skill[1:], 0.025) > 0
    return (rates[0], rates[1]) if informative else None


def model_graded(sheet: Sheet, suite: Suite, calibration: Calibration | None) -> list[Graded]:
    """The criteria that a model judged. One that names no judge is taken for a rule's, unless the
    set has that criterion and the run names no judge at all."""
    rules = {*NO_MODEL, *map(fold, suite.release.rules)}
    graders = dict(sorted(sheet.graders.items()))
    if calibration and not any(grader.judge for grader in graders.values()):
        definition = calibration.pool.definition
        known = set(map(fold, definition.criteria))
        default = Grader(definition.judge_name(calibration.judge))
        graders = {name: default for name in graders if fold(name) in known}
    found = [
        _graded(criterion, grader, calibration)
        for criterion, grader in graders.items()
        if grader.judge and fold(grader.judge) not in rules
    ]
    if calibration and not any(each.calibrated or each.outdated for each in found):
        definition = calibration.pool.definition
        raise InputError(
            f"The set {quoted(definition.name)} calibrates nothing in {sheet.run.name}. "
            + " ".join(dict.fromkeys(each.problem for each in found))
            + f" Its criteria are {listed(definition.criteria)}, and its judges "
            f"{listed(definition.judges)}."
        )
    return found


def _graded(criterion: str, grader: Grader, calibration: Calibration | None) -> Graded:
    if calibration is None:
        return Graded(criterion, grader, problem="No calibration set was given.")
    pool = calibration.pool
    name = {fold(each): each for each in pool.definition.criteria}.get(fold(criterion))
    judge = {fold(each): each for each in pool.definition.judges}.get(fold(grader.judge))
    versions = pool.versions_of(judge, name) if judge and name else []
    if not versions:
        problem = f"The set has no verdicts of {quoted(grader.judge)} on {quoted(criterion)}."
        return Graded(criterion, grader, problem=problem)
    current = versions[-1]
    same_version = grader.version in ("", current.id, current.tag, current.served_model)
    same_model = not current.served_model or grader.served_model in ("", current.served_model)
    if same_version and same_model:
        return Graded(criterion, grader, calibration.of(current))
    problem = (
        f"The run was graded by {grader.judge} in version "
        f"{quoted(grader.served_model if same_version else grader.version)}, which is a different "
        "judge from the one that the set now calibrates. Grade the run again."
    )
    return Graded(criterion, grader, problem=problem, outdated=True)

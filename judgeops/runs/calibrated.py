"""What a calibration set says of the judges that graded a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.report import answers_rubric, old_question_note
from judgeops.calibration.subjects import Subject, default_split, version_name
from judgeops.errors import InputError, listed, quoted
from judgeops.gate.decision import check_pool
from judgeops.gate.results import Check
from judgeops.holdout.visibility import WITHHELD, withheld_strata
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.runs import Grader, Suite
from judgeops.model.versions import JudgeVersion, has_tag, names_question
from judgeops.results import Figure
from judgeops.runs.results import RunJudge
from judgeops.runs.settling import HASH, SettledRun
from judgeops.stats.estimate import Estimate
from judgeops.stats.run_correction import Rates

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

NO_MODEL = ("human", "rule", "code")
"""Graders' names that never mean a model."""
UNNAMED = "an unnamed judge"
_LEAST_SKILL = 0.1
"""Skill is one less both error rates: 0 by chance, and 1 for a judge that never errs."""
_USEFUL_SKILL = 0.5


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
            subject = self._subject(version)
            hidden = {} in withheld_strata(self.actor, self.pool, [version], subject.split)
            self._known[version.id] = CalibratedJudge(subject, self._check(version), hidden)
        return self._known[version.id]

    def _subject(self, version: JudgeVersion) -> Subject:
        """On a stored set this enters the look in the ledger."""
        if self.workspace is None:
            return Subject(self.pool, version, default_split(self.pool, version))
        from judgeops.holdout.ledger import open_subject

        return open_subject(self.workspace, self.actor, self.pool, version)

    def _check(self, version: JudgeVersion) -> Check:
        judge, criteria = version_name(self.pool, version), (version.criterion,)
        if self.workspace is None:
            return check_pool(self.pool, judge, criteria=criteria)
        from judgeops.holdout.check import check_set

        name = self.pool.definition.name
        return check_set(self.workspace, self.actor, name, judge, criteria=criteria)


@dataclass(frozen=True, eq=False)
class CalibratedJudge:
    """If it is `hidden`, the actor may see none of its error rates."""

    subject: Subject
    check: Check
    hidden: bool

    @cached_property
    def doubt(self) -> str:
        """Why its error rates cannot correct a run, if they cannot."""
        overall = self.subject.estimates.overall
        if error_rates(overall):
            return ""
        figures = (overall.figure("false_pass"), overall.figure("false_failure"))
        why = next((f" {each.reason}" for each in figures if each.value is None), "")
        return (
            f"The labels do not show that {self.subject.name} is clearly better than chance on "
            f"{self.subject.version.criterion}, so its verdicts cannot be corrected.{why}"
        )

    @property
    def near_chance(self) -> bool:
        """Whether the doubt comes from its mistakes, and not from a lack of labels."""
        rates = _rates(self.subject.estimates.overall) if self.doubt else None
        return bool(rates and np.quantile(1 - rates[0] - rates[1], 0.975) < _USEFUL_SKILL)


@dataclass(frozen=True)
class JudgedCriterion:
    """A model-graded criterion of a run. Without `calibrated`, `problem` says why.
    `assumed` is true where the judge of some verdicts is only a guess."""

    criterion: str
    grader: Grader
    calibrated: CalibratedJudge | None = None
    problem: str = ""
    outdated: bool = False
    assumed: bool = False

    @property
    def stale(self) -> str:
        """Why the calibration no longer describes this judge, if it does not."""
        if self.calibrated and self.calibrated.check.status == "stale":
            return " ".join(self.calibrated.check.reasons)
        return self.problem if self.outdated else ""

    @property
    def is_fit(self) -> bool:
        return self.calibrated is not None and self.calibrated.check.status == "fit"

    @property
    def _named_version(self) -> str:
        """A model's name tells a reader more than a hash that no set explains."""
        version, model = self.grader.version, self.grader.served_model
        return model if model and HASH.fullmatch(version) else version or model

    def described(self) -> RunJudge:
        if self.calibrated is None:
            unknown = Figure.undefined(self.problem)
            return RunJudge(
                criterion=self.criterion,
                judge=self.grader.judge,
                version=self._named_version or None,
                role=self.grader.role or None,
                status="stale" if self.outdated else None,
                false_pass=unknown,
                false_failure=unknown,
            )
        subject = self.calibrated.subject
        refusal = WITHHELD if self.calibrated.hidden else self.stale
        rates = {
            name: Figure.undefined(refusal) if refusal else subject.estimates.overall.figure(name)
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


def error_rates(found: Estimate) -> Rates | None:
    """None if they are unknown, or leave open that the judge is no better than chance."""
    if (rates := _rates(found)) is None:
        return None
    skill = 1 - rates[0] - rates[1]
    return rates if skill[0] >= _LEAST_SKILL and np.nanquantile(skill[1:], 0.025) > 0 else None


def _rates(found: Estimate) -> Rates | None:
    rates = []
    for name in ("false_pass", "false_failure"):
        value, draws = found.figure(name).value, found.draws(name)
        if value is None or draws is None:
            return None
        rates.append(np.append(value, np.nan_to_num(draws, nan=value)))
    return rates[0], rates[1]


def model_graded(
    sheet: SettledRun, together: Sequence[SettledRun], suite: Suite, calibration: Calibration | None
) -> list[JudgedCriterion]:
    """The criteria that a model judged, or may have. `together` are the runs being compared."""
    rules = {*NO_MODEL, *map(fold, suite.release.rules)}
    if calibration:
        rules -= set(map(fold, calibration.pool.definition.judges))
    stated = _stated_judge(sheet, calibration)
    found = []
    for criterion, grader in sorted(sheet.graders.items()):
        if fold(grader.judge or criterion) in rules:
            continue
        known = calibration is not None and _criterion_of(calibration.pool, criterion) is not None
        others = (each.graders.get(criterion, grader) for each in together)
        by_model = any(each.is_named and fold(each.judge) not in rules for each in others)
        silent = calibration and not any(each.judge for each in sheet.graders.values())
        if calibration and known and not grader.judge:
            grader = replace(grader, judge=calibration.pool.definition.judge_name(stated))
        if grader.judge:
            assumed = criterion in sheet.unnamed and fold(stated or "") != fold(grader.judge)
            found.append(replace(_graded(criterion, grader, calibration), assumed=assumed))
        elif by_model or silent:
            problem = f"The run does not say who graded {quoted(criterion)}. Add a `judge` column."
            found.append(
                JudgedCriterion(criterion, replace(grader, judge=UNNAMED), problem=problem)
            )
    if calibration and not any(each.calibrated or each.outdated for each in found):
        raise _useless(calibration.pool, sheet, found)
    return found


def _stated_judge(sheet: SettledRun, calibration: Calibration | None) -> str | None:
    if calibration is None or calibration.judge is None:
        return None
    stated = calibration.pool.definition.judge_name(calibration.judge)
    named = {fold(each.judge): each.judge for each in sheet.graders.values() if each.judge}
    if not sheet.unnamed and fold(stated) not in named:
        raise InputError(
            f"{sheet.run.name} was graded by {listed(named.values())}, not by {quoted(stated)}. "
            "Leave out --judge."
        )
    return stated


def _useless(pool: Pool, sheet: SettledRun, found: Sequence[JudgedCriterion]) -> InputError:
    sentences = [
        f"The set {quoted(pool.definition.name)} calibrates nothing in {sheet.run.name}.",
        *dict.fromkeys(each.problem for each in found[:3]),
        f"Its criteria are {listed(pool.definition.criteria)}, and its judges "
        f"{listed(pool.definition.judges)}.",
    ]
    return InputError(" ".join(sentences))


def _criterion_of(pool: Pool, name: str) -> str | None:
    return next((each for each in pool.definition.criteria if fold(each) == fold(name)), None)


def _criterion_asked(pool: Pool, judge: str | None, tag: str) -> str | None:
    """The one criterion under which the set keeps another tool's grader, whatever its name."""
    if not names_question(tag):
        return None
    criteria = pool.definition.criteria
    asked = {
        version.criterion
        for version in pool.versions
        if version.judge == judge and has_tag(version, criteria[version.criterion], tag)
    }
    return asked.pop() if len(asked) == 1 else None


def _graded(criterion: str, grader: Grader, calibration: Calibration | None) -> JudgedCriterion:
    if calibration is None:
        return JudgedCriterion(criterion, grader, problem="No calibration set was given.")
    pool = calibration.pool
    judge = {fold(each): each for each in pool.definition.judges}.get(fold(grader.judge))
    name = _criterion_asked(pool, judge, grader.version) or _criterion_of(pool, criterion)
    versions = pool.versions_of(judge, name) if judge and name else []
    if not versions:
        problem = f"The set has no verdicts of {quoted(grader.judge)} on {quoted(criterion)}."
        return JudgedCriterion(criterion, grader, problem=problem)
    if other := _other_version(grader, versions, pool.definition.criteria[versions[-1].criterion]):
        problem = (
            f"The run was graded by {grader.judge} with the {other}, which is a different judge "
            "from the one that the set now calibrates. Grade the run again."
        )
        return JudgedCriterion(criterion, grader, problem=problem, outdated=True)
    if not answers_rubric(pool, versions[-1]):
        problem = old_question_note(pool, versions[-1])
        return JudgedCriterion(criterion, grader, problem=problem, outdated=True)
    return JudgedCriterion(criterion, grader, calibration.of(versions[-1]))


def _other_version(grader: Grader, versions: Sequence[JudgeVersion], criterion: Criterion) -> str:
    """What tells the run's judge from the last of `versions`, if anything does."""
    current = versions[-1]
    is_named = grader.version in ("", current.id, current.served_model)
    if not (is_named or has_tag(current, criterion, grader.version)):
        return f"version {quoted(grader.version)}"
    if current.served_model and grader.served_model not in ("", current.served_model):
        return f"model {quoted(grader.served_model)}"
    if grader.rubric in {each.rubric for each in versions} - {"", current.rubric}:
        return f"rubric {quoted(grader.rubric)}"
    if grader.reading and current.reading and grader.reading not in current.reading.split(", "):
        return f"threshold {quoted(grader.reading)}, not {quoted(current.reading)}"
    return ""

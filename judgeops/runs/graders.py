"""Which of a run's criteria a model graded, and which judge of the calibration set that is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Final

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.report import answers_rubric, old_question_note
from judgeops.calibration.subjects import Subject, default_split, version_name
from judgeops.errors import InputError, listed, quoted
from judgeops.gate.decision import check_pool
from judgeops.gate.findings import overall_finding
from judgeops.gate.results import Check
from judgeops.holdout.visibility import WITHHELD, withheld_strata
from judgeops.model.definition import Criterion
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.runs import Grader, Suite
from judgeops.model.versions import JudgeVersion, has_tag, names_question
from judgeops.results import Figure
from judgeops.runs.judgments import HASH, CheckedRun
from judgeops.runs.results import Evidence, RunJudge

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

NO_SET = "No calibration set was given."
ERROR_RATES: Final = ("false_pass", "false_failure")
_NEVER_MODELS = ("human", "rule", "code")


@dataclass(frozen=True)
class CalibratedJudge:
    """If it is `hidden`, the actor may see none of its error rates."""

    subject: Subject
    check: Check
    hidden: bool

    @cached_property
    def rule_alone(self) -> Subject:
        """Its errors on the items that it does not refer. People's verdicts need no correction."""
        subject = self.subject
        return Subject(subject.pool, subject.version, subject.split, rule_only=True)


@dataclass(frozen=True)
class Calibration:
    """A set, with its workspace if it is stored. `judge` gave the verdicts that name no judge."""

    pool: Pool
    workspace: "Workspace | None" = None
    actor: Actor = OPERATOR
    judge: str | None = None
    _judges: dict[str, CalibratedJudge] = field(default_factory=dict)

    def of(self, version: JudgeVersion) -> CalibratedJudge:
        """One object per version, so that runs share its draws. A stored set records the look."""
        if version.id not in self._judges:
            if self.workspace is None:
                subject = Subject(self.pool, version, default_split(self.pool, version))
            else:
                from judgeops.holdout.ledger import open_subject

                subject = open_subject(self.workspace, self.actor, self.pool, version)
            hidden = {} in withheld_strata(self.actor, self.pool, [version], subject.split)
            self._judges[version.id] = CalibratedJudge(subject, self._check(version), hidden)
        return self._judges[version.id]

    def _check(self, version: JudgeVersion) -> Check:
        judge, criteria = version_name(self.pool, version), (version.criterion,)
        if self.workspace is None:
            return check_pool(self.pool, judge, criteria=criteria)
        from judgeops.holdout.check import check_set

        name = self.pool.definition.name
        return check_set(
            self.workspace, self.actor, name, judge, criteria=criteria, scope="accepted"
        )


@dataclass(frozen=True)
class ModelGrader:
    """The model that graded one criterion of a run. If it is not `calibrated`, `problem` says why.
    It is `assumed` if some of the verdicts name no judge, and the user named none for them."""

    criterion: str
    named: Grader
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
    def refers(self) -> bool:
        return self.calibrated is not None and self.calibrated.subject.version.refers

    @property
    def is_fit(self) -> bool:
        return self.calibrated is not None and self.calibrated.check.status == "fit"

    @property
    def scope_note(self) -> str:
        """What must go with any figure that rests on a judge which is fit only overall."""
        if self.calibrated is None or not self.is_fit or self.calibrated.check.scope == "strata":
            return ""
        return overall_finding(self.calibrated.check.judge, self.calibrated.check.unproven)

    def result(self, evidence: dict[str, Evidence], own_labels: dict[str, int]) -> RunJudge:
        if self.calibrated is None:
            version, model = self.named.version, self.named.served_model
            if model and (not version or HASH.fullmatch(version)):
                version = model  # It tells a reader more than a hash that no set explains.
            return RunJudge(
                criterion=self.criterion,
                judge=self.named.judge,
                version=version or None,
                role=self.named.role or None,
                status="stale" if self.outdated else None,
                false_pass=Figure.undefined(self.problem),
                false_failure=Figure.undefined(self.problem),
            )
        subject = self.calibrated.subject
        refusal = WITHHELD if self.calibrated.hidden else self.stale
        rates = {
            name: Figure.undefined(refusal) if refusal else subject.estimates.overall.figure(name)
            for name in ERROR_RATES
        }
        return RunJudge(
            criterion=self.criterion,
            judge=subject.version.judge,
            version=subject.version.id,
            role=subject.role,
            status=self.calibrated.check.status,
            scope=self.calibrated.check.scope,
            unproven=self.calibrated.check.unproven,
            evidence=evidence.get(self.criterion),
            own_labels=own_labels.get(self.criterion, 0),
            referred=0 if refusal else subject.estimates.overall.referred,
            **rates,
        )


def model_graders(
    run: CheckedRun, compared: Sequence[CheckedRun], suite: Suite, calibration: Calibration | None
) -> list[ModelGrader]:
    """One for each criterion that a model graded, or may have. A criterion without a judge is
    taken for a rule's, unless the set or another of the `compared` runs suggests a model."""
    rules = {*_NEVER_MODELS, *map(fold, suite.release.rules)}
    if calibration:
        rules -= set(map(fold, calibration.pool.definition.judges))
    stated = _stated_judge(run, calibration)
    names_no_judge = not any(grader.judge for grader in run.graders.values())
    graders = []
    for criterion, named in sorted(run.graders.items()):
        if fold(named.judge or criterion) in rules:
            continue
        in_any_run = [other.graders.get(criterion, named) for other in compared]
        by_model = any(other.is_named and fold(other.judge) not in rules for other in in_any_run)
        if calibration and not named.judge and _set_criterion(calibration.pool, criterion):
            named = replace(named, judge=calibration.pool.definition.judge_name(stated))
        if named.judge:
            assumed = criterion in run.without_judge and fold(stated or "") != fold(named.judge)
            grader = ModelGrader(criterion, named, problem=NO_SET, assumed=assumed)
            graders.append(_matched_to_set(grader, calibration) if calibration else grader)
        elif by_model or (calibration and names_no_judge):
            problem = f"The run does not say who graded {quoted(criterion)}. Add a `judge` column."
            unnamed = replace(named, judge="an unnamed judge")
            graders.append(ModelGrader(criterion, unnamed, problem=problem))
    if calibration and not any(grader.calibrated or grader.outdated for grader in graders):
        definition = calibration.pool.definition
        sentences = [
            f"The set {quoted(definition.name)} calibrates nothing in {run.run.name}.",
            *dict.fromkeys(grader.problem for grader in graders[:3]),
            f"Its criteria are {listed(definition.criteria)}, and its judges "
            f"{listed(definition.judges)}.",
        ]
        raise InputError(" ".join(sentences))
    return graders


def _stated_judge(run: CheckedRun, calibration: Calibration | None) -> str | None:
    if calibration is None or calibration.judge is None:
        return None
    stated = calibration.pool.definition.judge_name(calibration.judge)
    names = (grader.judge for grader in run.graders.values() if grader.judge)
    named = {fold(calibration.pool.definition.current_name(name)): name for name in names}
    if not run.without_judge and fold(stated) not in named:
        raise InputError(
            f"{run.run.name} was graded by {listed(named.values())}, not by {quoted(stated)}. "
            "Leave out --judge."
        )
    return stated


def _set_criterion(pool: Pool, name: str) -> str | None:
    return next((known for known in pool.definition.criteria if fold(known) == fold(name)), None)


def _matched_to_set(grader: ModelGrader, calibration: Calibration) -> ModelGrader:
    pool, named, criteria = calibration.pool, grader.named, calibration.pool.definition.criteria
    judges = {fold(name): name for name in pool.definition.judges}
    judge = judges.get(fold(pool.definition.current_name(named.judge)))
    criterion = _set_criterion(pool, grader.criterion)
    if names_question(named.version):
        # The set may keep another tool's grader under a criterion of any name.
        tagged = {
            version.criterion
            for version in pool.versions
            if version.judge == judge
            and has_tag(version, criteria[version.criterion], named.version)
        }
        criterion = tagged.pop() if len(tagged) == 1 else criterion
    versions = pool.versions_of(judge, criterion) if judge and criterion else []
    if not versions:
        problem = f"The set has no verdicts of {quoted(named.judge)} on {quoted(grader.criterion)}."
        return replace(grader, problem=problem)
    if difference := _version_difference(named, versions, criteria[versions[-1].criterion]):
        problem = (
            f"The run was graded by {named.judge} with the {difference}, which is a different "
            "judge from the one that the set now calibrates. Grade the run again."
        )
        return replace(grader, problem=problem, outdated=True)
    if not answers_rubric(pool, versions[-1]):
        return replace(grader, problem=old_question_note(pool, versions[-1]), outdated=True)
    return replace(grader, problem="", calibrated=calibration.of(versions[-1]))


def _version_difference(named: Grader, versions: Sequence[JudgeVersion], asked: Criterion) -> str:
    """What tells the run's judge from the last of `versions`, if anything does."""
    current = versions[-1]
    is_current = named.version in ("", current.id, current.served_model)
    if not (is_current or has_tag(current, asked, named.version)):
        return f"version {quoted(named.version)}"
    if current.served_model and named.served_model not in ("", current.served_model):
        return f"model {quoted(named.served_model)}"
    if named.rubric in {version.rubric for version in versions} - {"", current.rubric}:
        return f"rubric {quoted(named.rubric)}"
    if named.reading and current.reading and named.reading not in current.reading.split(", "):
        return f"threshold {quoted(named.reading)}, not {quoted(current.reading)}"
    return ""

"""Grade a system's outputs with a judge that has passed the gate."""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import chain
from typing import Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.calibration.systems import kinship_notes
from judgeops.calibration.wording import counted
from judgeops.errors import ForbiddenError, InputError, listed
from judgeops.gate.results import Check, Status
from judgeops.holdout.allowances import spend_grading
from judgeops.holdout.check import check_set, known_check
from judgeops.holdout.ledger import stored_id
from judgeops.holdout.visibility import sees_judge
from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.calls import Progress
from judgeops.judges.grading.candidates import freeze, load_candidate, store_candidate
from judgeops.judges.grading.near_copies import near_copy_note, require_enough_outputs
from judgeops.judges.grading.run_files import CriterionGrades, Row, can_score, run_rows, summary
from judgeops.judges.grading.stored_grades import ModelChangedError, StoredGrades
from judgeops.judges.loop import Outcome, make_missing_calls
from judgeops.judges.uses import Totals, candidates_graded, outcome_notes, redacted, totals_of
from judgeops.model.categories import as_text
from judgeops.model.definition import JudgeRole, SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.versions import JudgeVersion
from judgeops.results import optional
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


class GradeRequest(CallOptions):
    """`anyway` grades with a development judge that is not fit. After `seconds`, no new call
    starts, and repeating the request resumes."""

    anyway: bool = False
    seconds: Annotated[float, Field(gt=0)] | None = None


class Grading(Totals):
    """`status` and `reasons` are the judge's fitness. `candidate` is the outputs' content hash.

    `run` holds the run's rows. It is absent when nothing was graded, and for a developer who used
    an evaluation judge. `remaining` counts the calls that the same request would still make.
    """

    status: Status
    finding: str
    reasons: list[str]
    labels_needed: int | None
    set: str
    judge: str
    role: JudgeRole
    candidate: str
    candidates_seen: int
    outputs: int
    dry_run: bool
    reused: int = 0
    remaining: int = 0
    paused: bool = False
    criteria: list[CriterionGrades] = []
    notes: list[str] = []
    run: list[Row] | None = optional()


def grade(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    outputs: Iterable[Item] | str,
    request: GradeRequest,
    progress: Progress | None = None,
) -> Grading:
    """`outputs` are items, or the hash of some that were sent before. Grading the same outputs
    again resumes, and never asks twice for a verdict."""
    actor.require("developer", "grade outputs")
    pool = open_pool(workspace, name)
    definition, set_id = pool.definition, stored_id(pool)
    judge = definition.judge_name(judge)
    sees_verdicts = sees_judge(actor, definition, judge)
    if isinstance(outputs, str):
        candidate = load_candidate(workspace, set_id, outputs)
    else:
        candidate = freeze(outputs)
    if definition.judges[judge].role == "evaluation" and request.anyway:
        raise InputError("An evaluation judge grades only while it is fit. Leave out --anyway.")
    if not sees_verdicts:
        require_enough_outputs(candidate)
        if request.max_calls is not None:
            raise ForbiddenError("Only a lead can cap the calls of an evaluation judge.")
    criteria = _criteria(definition, request)
    check_judge = known_check if request.anyway else check_set
    check = check_judge(workspace, actor, name, judge, criteria=tuple(criteria))
    result = Grading(
        **check.model_dump(include={"status", "reasons", "labels_needed", "set", "judge", "role"}),
        finding=f"Nothing was graded. {check.finding} {check.next_step}".strip(),
        candidate=candidate.hash,
        candidates_seen=len(candidates_graded(workspace, set_id, judge)),
        outputs=len(candidate.items),
        dry_run=request.dry_run,
    )
    if check.status != "fit" and not request.anyway:
        return result
    with redacted(judge, may_quote=sees_verdicts):
        caller = Caller(workspace.settings, definition, judge, request)
    doing = f"grading {candidate.hash[:12]} on {name!r}"
    with caller, workspace.db.exclusive("grading", name, candidate.hash, doing=doing, wait=30):
        versions = {criterion: _version(pool, judge, criterion) for criterion in criteria}
        if not sees_verdicts:
            left = spend_grading(
                workspace,
                actor,
                pool,
                candidate.hash,
                [*versions.values()],
                dry_run=request.dry_run,
            )
            note = (
                f"After this one, developers have {counted(left, 'grading')} with an evaluation "
                "judge left on this set."
            )
            result = result.model_copy(update={"notes": [note]})
        if not request.dry_run:
            candidate = store_candidate(workspace, set_id, candidate)
        workload = StoredGrades(workspace, pool, candidate, versions)
        missing = workload.count_missing()
        update: dict[str, object] = {"reused": workload.planned - missing}
        if request.dry_run:
            finding = f"Grading would make {counted(missing, 'call')}."
            update |= {"finding": finding, "calls": missing, "remaining": missing}
            return result.model_copy(update=update)
        try:
            outcome = make_missing_calls(
                workload,
                caller,
                actor,
                "grade",
                may_quote=sees_verdicts,
                progress=progress,
                seconds=request.seconds,
            )
        except ModelChangedError as error:
            update |= _stale(judge, str(error) if sees_verdicts else "another model")
        else:
            update |= _graded(workload, caller, outcome, check, sees_verdicts)
            update["notes"] = _notes(workload, caller, sees_verdicts) + result.notes
    update["candidates_seen"] = len(candidates_graded(workspace, set_id, judge))
    return Grading(**dict(result) | totals_of(caller) | update)


def _criteria(definition: SetDefinition, request: GradeRequest) -> list[str]:
    names = request.criterion_names(definition)
    unusable = [name for name in names if not can_score(definition.criteria[name].answer_scale)]
    if unusable and (request.criteria or unusable == names):
        raise InputError(
            f"A run needs passes or scores, and {listed(unusable)} gives neither. "
            "State the criterion's `passing` values in set.toml."
        )
    return [name for name in names if name not in unusable]


def _version(pool: Pool, judge: str, criterion: str) -> JudgeVersion:
    version = pool.version(judge, criterion)
    if version and version.matches(pool.definition):
        return version
    return JudgeVersion.configured(pool.definition, judge, criterion)


def _graded(
    workload: StoredGrades, caller: Caller, outcome: Outcome, check: Check, sees_verdicts: bool
) -> dict[str, object]:
    """The fields of a `Grading` that the calls decide."""
    pool, candidate = workload.pool, workload.candidate
    rows = {
        criterion: list(run_rows(pool.definition, candidate, version, workload.grades[criterion]))
        for criterion, version in workload.versions.items()
    }
    sentences = [f"The grading failed: {outcome.failure}."] if outcome.failure else []
    if outcome.remaining:
        missing = counted(outcome.remaining, "verdict is", "verdicts are")
        sentences.append(f"{missing} missing. Grade again to resume.")
    if not sentences:
        sentences.append(f"{caller.judge} graded {counted(len(candidate.gradable), 'output')}.")
    if check.status != "fit":
        sentences.append(f"Do not rely on it: {check.finding}")
    # The totals of a partial grading and of the whole would differ by a few single verdicts.
    shows_totals = sees_verdicts or not (outcome.paused or caller.stopped or outcome.failure)
    if not sees_verdicts:
        note = near_copy_note(workload.workspace, stored_id(pool), caller.judge, candidate)
        if note:
            sentences.append(note)
            shows_totals = False
    fields: dict[str, object] = {**asdict(outcome), "finding": " ".join(sentences)}
    if shows_totals:
        fields["criteria"] = [summary(workload.versions[name], rows[name]) for name in rows]
    if sees_verdicts:
        fields["run"] = list(chain.from_iterable(zip(*rows.values(), strict=True)))
    return fields


def _notes(workload: StoredGrades, caller: Caller, sees_verdicts: bool) -> list[str]:
    systems = sorted({as_text(item.fields.get("system")) for item in workload.candidate.outlines})
    spec = workload.pool.definition.judges[caller.judge]
    return outcome_notes(caller, may_quote=sees_verdicts) + kinship_notes(
        caller.judge, spec, systems
    )


def _stale(judge: str, served: str) -> dict[str, object]:
    reason = f"The server now answers as {served}, so the calibration of {judge} does not apply."
    advice = "Recalibrate it with `judgeops drift check`, or `judgeops judge run --tag NAME`."
    return {
        "status": "stale",
        "failure": None,
        "finding": f"No run was written. {reason} {advice}",
        "reasons": [reason],
    }

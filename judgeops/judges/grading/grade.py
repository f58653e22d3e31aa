"""Grade a system's outputs with a judge that has passed the gate."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import Annotated

from pydantic import Field

from judgeops.access import Actor
from judgeops.calibration.results import Stratum
from judgeops.calibration.systems import kinship_notes
from judgeops.calibration.wording import counted, percent
from judgeops.campaigns.referrals import usual_raters
from judgeops.errors import ForbiddenError, InputError, listed, quoted
from judgeops.gate.results import Check, Status
from judgeops.holdout.allowances import spend_grading
from judgeops.holdout.check import check_set, known_check
from judgeops.holdout.ledger import stored_id
from judgeops.holdout.visibility import sees_judge
from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import Progress
from judgeops.judges.grading.candidates import (
    freeze,
    load_candidate,
    near_copy_note,
    require_enough_outputs,
    store_candidate,
    trial_fault,
)
from judgeops.judges.grading.referred_runs import Referral, refer_outputs, waiting_sentence
from judgeops.judges.grading.run_files import (
    CriterionGrades,
    Row,
    checklist_summary,
    run_rows,
    summary,
)
from judgeops.judges.grading.stored_grades import ModelChangedError, StoredGrades
from judgeops.judges.loop import LoopResult, make_missing_calls
from judgeops.judges.uses import Totals, candidates_graded, outcome_notes, redacted, totals_of
from judgeops.model.categories import as_text
from judgeops.model.definition import JudgeRole, Scope, SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.versions import JudgeVersion
from judgeops.results import optional
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


class GradeRequest(CallOptions):
    """`anyway` grades with a development judge that is not fit. After `seconds`, no new call
    starts, and repeating the request resumes. Each output that the judge refers to people gets
    `raters` raters: by default as many as stand behind the set's typical label."""

    anyway: bool = False
    raters: Annotated[int, Field(ge=1, le=50)] | None = None
    seconds: Annotated[float, Field(gt=0)] | None = None


class Grading(Totals):
    """`status` and `reasons` are the judge's fitness in `scope`, which leaves the `unproven`
    strata aside if it is "overall". `candidate` is the outputs' content hash.

    `run` holds the run's rows. It is absent when nothing was graded, and for a developer who used
    an evaluation judge. `remaining` counts the calls that the same request would still make.

    `referred` is the share of the outputs that the judge sent to people. While any is `waiting` for
    their labels, there is no run and no score, and a fit judge's `status` is "undecided".
    """

    status: Status
    finding: str
    reasons: list[str]
    labels_needed: int | None
    next_round: int | None
    scope: Scope = "strata"
    unproven: list[Stratum] = []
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
    referred: float = 0.0
    waiting: int = 0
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
    definition, set_id, dry_run = pool.definition, stored_id(pool), request.dry_run
    judge = definition.judge_name(judge)
    sees_verdicts = sees_judge(actor, definition, judge)
    if isinstance(outputs, str):
        candidate = load_candidate(workspace, set_id, outputs)
    else:
        candidate = freeze(outputs, definition if definition.has_checklists else None)
    if definition.judges[judge].role == "evaluation" and request.anyway:
        raise InputError("An evaluation judge grades only while it is fit. Leave out --anyway.")
    if not sees_verdicts:
        require_enough_outputs(candidate)
        if request.max_calls is not None:
            raise ForbiddenError("Only a lead can cap the calls of an evaluation judge.")
    criteria = _criteria(definition, judge, request)
    if request.raters:
        _check_raters(actor, pool, judge, request.raters)
    check_judge = known_check if request.anyway else partial(check_set, scope="accepted")
    check = check_judge(workspace, actor, name, judge, criteria=tuple(criteria))
    result = Grading(
        **check.model_dump(
            include={"status", "reasons", "labels_needed", "next_round", "set", "judge", "role"}
        ),
        scope=check.scope,
        unproven=check.unproven,
        finding=f"Nothing was graded. {check.finding} {check.next_step}".strip(),
        candidate=candidate.hash,
        candidates_seen=len(candidates_graded(workspace, set_id, judge)),
        outputs=candidate.count_outputs(),
        dry_run=dry_run,
    )
    if check.status != "fit" and not request.anyway:
        return result
    with redacted(judge, may_quote=sees_verdicts):
        caller = caller_for(workspace.settings, pool, judge, request, outputs=candidate.items)
    doing = f"grading {candidate.hash[:12]} on {name!r}"
    with caller, workspace.db.exclusive("grading", name, candidate.hash, doing=doing, wait=30):
        with redacted(judge, may_quote=sees_verdicts):
            caller.require_fields(item for item in candidate.items if not trial_fault(item))
        versions = {criterion: _version(pool, judge, criterion) for criterion in criteria}
        notes = []
        if not sees_verdicts:
            used = list(versions.values())
            left = spend_grading(workspace, actor, pool, candidate.hash, used, dry_run=dry_run)
            notes.append(
                f"After this one, developers have {counted(left, 'grading')} with an evaluation "
                "judge left on this set."
            )
        if not dry_run:
            candidate = store_candidate(workspace, set_id, candidate)
        workload = StoredGrades(workspace, pool, candidate, versions)
        missing = workload.count_missing()
        update: dict[str, object] = {"reused": workload.planned - missing, "notes": notes}
        if dry_run:
            finding = f"Grading would make {counted(missing, 'call')}."
            if check and check.scope == "overall":
                finding += f" {check.finding}"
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
            referral, by_people = None, dict[int, str | None]()
            for version in (version for version in versions.values() if version.refers):
                grades = workload.grades[version.criterion]  # such a judge has one criterion
                referral, by_people = refer_outputs(
                    workspace, actor, pool, candidate, version, grades, request.raters
                )
            update |= _graded(workload, caller, outcome, check, sees_verdicts, referral, by_people)
            systems = sorted({as_text(item.fields.get("system")) for item in candidate.outlines})
            kinship = kinship_notes(judge, definition.judges[judge], systems)
            update["notes"] = outcome_notes(caller, may_quote=sees_verdicts) + kinship + notes
    update["candidates_seen"] = len(candidates_graded(workspace, set_id, judge))
    return Grading(**dict(result) | totals_of(caller) | update)


def _criteria(definition: SetDefinition, judge: str, request: GradeRequest) -> list[str]:
    names = request.criterion_names(definition, judge)
    scales = {name: definition.criteria[name].answer_scale for name in names}
    unusable = [name for name, scale in scales.items() if not (scale.passing or scale.ordered)]
    if unusable and (request.criteria or unusable == names):
        raise InputError(
            f"A run needs passes or scores, and {listed(unusable)} gives neither. "
            "State the criterion's `passing` values in set.toml."
        )
    return [name for name in names if name not in unusable]


def _check_raters(actor: Actor, pool: Pool, judge: str, raters: int) -> None:
    combination = pool.definition.judges[judge].combination
    if not (combination and combination.refers):
        raise InputError(f"{quoted(judge)} refers nothing to people, so it needs no raters.")
    if raters < (usual := usual_raters(pool.labels[combination.criterion])):
        actor.require("lead", f"ask fewer raters than the {usual} behind the set's labels")


def _version(pool: Pool, judge: str, criterion: str) -> JudgeVersion:
    version = pool.version(judge, criterion)
    if version and version.matches(pool.definition):
        return version
    return JudgeVersion.configured(pool.definition, judge, criterion)


def _graded(
    workload: StoredGrades,
    caller: Caller,
    outcome: LoopResult,
    check: Check,
    sees_verdicts: bool,
    referral: Referral | None,
    by_people: Mapping[int, str | None],
) -> dict[str, object]:
    """The fields of a `Grading` that the calls, and any raters, decide."""
    pool, candidate = workload.pool, workload.candidate
    sentences = [f"The grading failed: {outcome.failure}."] if outcome.failure else []
    if outcome.remaining:
        missing = counted(outcome.remaining, "verdict is", "verdicts are")
        sentences.append(f"{missing} missing. Grade again to resume.")
    if not sentences:
        graded = counted(candidate.count_outputs(gradable=True), "output")
        if pool.definition.has_checklists:
            graded = f"{counted(len(candidate.gradable), 'check')} of {graded}"
        sentences.append(f"{caller.judge} graded {graded}.")
    if check.status != "fit":
        sentences.append(f"Do not rely on it: {check.finding}")
    elif check.scope == "overall":
        sentences.append(check.finding)
    # The totals of a partial grading and of the whole would differ by a few single verdicts.
    shows_totals = sees_verdicts or not (outcome.paused or caller.stopped or outcome.failure)
    if not sees_verdicts:
        note = near_copy_note(workload.workspace, stored_id(pool), caller.judge, candidate)
        if note:
            sentences.append(note)
            shows_totals = False
    fields: dict[str, object] = asdict(outcome)
    if referral and shows_totals:
        fields |= {"referred": referral.referred, "waiting": referral.waiting}
        sentences += _referral_sentences(referral)
    fields["finding"] = " ".join(sentences)
    # Waiting outputs are the hardest ones, so a score without them would mislead. Where the totals
    # are withheld, so is whether any wait.
    if referral and (referral.waiting or not shows_totals):
        return fields | ({"status": "undecided", "reasons": []} if check.status == "fit" else {})
    rows = {
        name: list(run_rows(pool.definition, candidate, version, workload.grades[name], by_people))
        for name, version in workload.versions.items()
    }
    if shows_totals:
        criteria = [
            checklist_summary(version, rows[name])
            if pool.definition.has_checklists
            else summary(version, rows[name], pool.labels[name].scale)
            for name, version in workload.versions.items()
        ]
        if not sees_verdicts:  # chosen points or trials could spell out verdicts in the decimals
            criteria = [it.model_copy(update={"score": it.score.rounded(2)}) for it in criteria]
        fields["criteria"] = criteria
    if sees_verdicts:
        fields["run"] = list(chain.from_iterable(zip(*rows.values(), strict=True)))
    return fields


def _referral_sentences(referral: Referral) -> Iterator[str]:
    if referral.waiting:
        yield f"{waiting_sentence(referral)} Then grade again, which repeats no call."
        return
    yield (
        f"People answered {referral.sent:,} of them ({percent(referral.referred)}), with "
        f"{counted(referral.raters, 'rater')} each. Their answers count as right."
    )
    if referral.unresolved:
        yield (
            f"On {referral.unresolved:,} they split or could not tell, which a lead can settle on "
            "the set's Adjudication page."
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

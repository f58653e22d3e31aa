"""Grade a candidate with a judge that is fit to. This is an evaluation judge's only other use."""

from collections.abc import Iterable, Sequence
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
from judgeops.judges.caller import Caller
from judgeops.judges.calls import Progress
from judgeops.judges.grading.calls import GradingCalls, ModelChangedError
from judgeops.judges.grading.candidates import Candidate, freeze, keep_candidate, kept_candidate
from judgeops.judges.grading.near_copies import near_copy_note, require_enough_outputs
from judgeops.judges.grading.run_rows import CriterionGrades, Row, can_score, run_rows, summary
from judgeops.judges.uses import Totals, candidates_seen, discreet, logged, outcome_notes, totals_of
from judgeops.model.categories import as_text
from judgeops.model.definition import JudgeRole, SetDefinition, Spec
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.model.versions import JudgeVersion
from judgeops.results import optional
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace


class GradeRequest(Spec):
    """`anyway` grades with a development judge that is not fit. After `seconds`, no new call
    starts, and the same request again goes on from there."""

    criteria: tuple[str, ...] = ()
    anyway: bool = False
    dry_run: bool = False
    max_calls: Annotated[int, Field(ge=0)] | None = None
    concurrency: int | None = None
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
    spec = definition.judges[judge]
    in_full = sees_judge(actor, definition, judge)
    if isinstance(outputs, str):
        candidate = kept_candidate(workspace, set_id, outputs)
    else:
        candidate = freeze(outputs)
    _check_use(spec.role, candidate, request, in_full)
    criteria = _criteria(definition, request.criteria)
    checking = known_check if request.anyway else check_set
    check = checking(workspace, actor, name, judge, criteria=tuple(criteria))
    result = Grading(
        **check.model_dump(include={"status", "reasons", "labels_needed", "set", "judge", "role"}),
        finding=f"Nothing was graded. {check.finding} {check.next_step}".strip(),
        candidate=candidate.hash,
        candidates_seen=candidates_seen(workspace, set_id, judge),
        outputs=len(candidate.items),
        dry_run=request.dry_run,
    )
    if check.status != "fit" and not request.anyway:
        return result
    with discreet(judge, in_full=in_full):
        caller = Caller(
            workspace.settings,
            definition,
            judge,
            max_calls=request.max_calls,
            concurrency=request.concurrency,
        )
    with (
        caller,
        workspace.db.exclusive(
            "grading",
            name,
            candidate.hash,
            doing=f"grading {candidate.hash[:12]} on {name!r}",
            wait=30,
        ),
    ):
        versions = {each: _version(pool, judge, each) for each in criteria}
        notes = []
        if not in_full:
            left = spend_grading(
                workspace,
                actor,
                pool,
                candidate.hash,
                [*versions.values()],
                dry_run=request.dry_run,
            )
            notes.append(
                f"After this one, developers have {counted(left, 'grading')} with an evaluation "
                "judge left on this set."
            )
        if not request.dry_run:
            candidate = keep_candidate(workspace, set_id, candidate)
        work = GradingCalls.load(workspace, pool, candidate, versions)
        calls = list(work.calls())
        reused = work.size - len(calls)
        if request.dry_run:
            finding = f"Grading would make {counted(len(calls), 'call')}."
            found = {"finding": finding, "calls": len(calls), "remaining": len(calls)}
            return result.model_copy(update=found | {"reused": reused, "notes": notes})
        use = logged(workspace, actor, set_id, caller, "grade", candidate.hash)
        try:
            with use, discreet(judge, in_full=in_full):
                caller.report_to(progress, len(calls))
                paused = work.ask(caller, calls, request.seconds)
            found = _outcome(work, caller, check, paused, in_full)
            if not in_full and (note := near_copy_note(workspace, set_id, judge, candidate)):
                found |= {"criteria": [], "finding": f"{found['finding']} {note}"}
        except ModelChangedError as changed:
            found = _stale(judge, str(changed) if in_full else "another model")
    seen = {"reused": reused, "candidates_seen": candidates_seen(workspace, set_id, judge)}
    graded = Grading(**dict(result) | totals_of(caller) | seen | found)
    return graded.model_copy(update={"notes": [*graded.notes, *notes]})


def _check_use(role: JudgeRole, candidate: Candidate, request: GradeRequest, in_full: bool) -> None:
    if role == "evaluation" and request.anyway:
        raise InputError("An evaluation judge grades only while it is fit. Leave out --anyway.")
    if in_full:
        return
    require_enough_outputs(candidate)
    if request.max_calls is not None:
        raise ForbiddenError("Only a lead can cap the calls of an evaluation judge.")


def _criteria(definition: SetDefinition, asked: Sequence[str]) -> list[str]:
    names = list(dict.fromkeys(map(definition.criterion_name, asked or definition.criteria)))
    usable = [name for name in names if can_score(definition.criteria[name])]
    if not usable or (asked and usable != names):
        raise InputError(
            f"A run needs passes or scores, and {listed(n for n in names if n not in usable)} "
            "gives neither. State the criterion's `passing` values in set.toml."
        )
    return usable


def _version(pool: Pool, judge: str, criterion: str) -> JudgeVersion:
    version = pool.version(judge, criterion)
    if version and version.matches(pool.definition):
        return version
    return JudgeVersion.configured(pool.definition, judge, criterion)


def _outcome(
    work: GradingCalls, caller: Caller, check: Check, paused: bool, in_full: bool
) -> dict[str, object]:
    """A developer gets no totals of a part: their differences would show single verdicts."""
    remaining, items = sum(1 for _ in work.calls()), work.candidate.items
    rows = {
        criterion: list(run_rows(work.definition, work.candidate, version, work.grades[criterion]))
        for criterion, version in work.versions.items()
    }
    systems = sorted({as_text(item.fields.get("system")) for item in items})
    notes = outcome_notes(caller, in_full=in_full)
    notes += kinship_notes(caller.judge, work.definition.judges[caller.judge], systems)
    finding = f"{caller.judge} graded {counted(len(work.candidate.gradable), 'output')}."
    if remaining:
        finding = (
            f"{counted(remaining, 'verdict is', 'verdicts are')} missing. Grade again to go on."
        )
    failure = None if paused else caller.failure
    if work.size and not (caller.calls or caller.resumes or remaining):
        failure = "no stored reply holds a verdict"
    if failure:
        finding = f"The grading failed: {failure}. {finding if remaining else ''}".strip()
    if check.status != "fit":
        finding += f" Do not rely on it: {check.finding}"
    shown = in_full or not (paused or caller.stopped or failure)
    return {
        "finding": finding,
        "failure": failure,
        "remaining": remaining,
        "paused": paused,
        "criteria": [summary(work.versions[each], rows[each]) for each in rows] if shown else [],
        "notes": notes,
        "run": [row for each in zip(*rows.values(), strict=True) for row in each]
        if in_full
        else None,
    }


def _stale(judge: str, served: str) -> dict[str, object]:
    reason = f"The server now answers as {served}, so the calibration of {judge} does not apply."
    advice = "Recalibrate it with `judgeops drift check`, or `judgeops judge run --tag NAME`."
    return {
        "status": "stale",
        "failure": None,
        "finding": f"No run was written. {reason} {advice}",
        "reasons": [reason],
    }

"""Runs in which people give some of the verdicts: what waits for them, and the finished run."""

from datetime import datetime
from typing import Literal

from sqlmodel import Session

from judgeops.access import Actor
from judgeops.calibration.wording import counted
from judgeops.campaigns.referrals import (
    is_served,
    peoples_answers,
    refer,
    referrals_of,
    usual_raters,
)
from judgeops.errors import ConflictError, NotFoundError, quoted
from judgeops.holdout.ledger import stored_id
from judgeops.judges.calls import UNANSWERED
from judgeops.judges.grading.candidates import Candidate, load_candidate
from judgeops.judges.grading.run_files import Grades, Row, run_rows, stored_grades
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.results import Result
from judgeops.sets.opening import stored_set
from judgeops.store.sets import StoredSet, touch
from judgeops.store.tables.labelling import ReferralRow
from judgeops.workspace import Workspace

State = Literal["waiting", "finished", "closed", "outdated"]

_MOST_LISTED = 50


class Referral(Result):
    """One grading. The judge sent `sent` of its `outputs` to people, which is the share `referred`.
    `waiting` of them still lack some of their `raters`, and `unresolved` ones got no answer.
    The judge has yet to be asked about `ungraded` ones.

    A `closed` referral is no longer served. In an `outdated` one, the question has since changed.
    """

    id: str
    judge: str
    candidate: str
    by: str
    time: datetime
    state: State
    outputs: int
    sent: int
    referred: float
    waiting: int
    unresolved: int
    ungraded: int
    raters: int


class Referrals(Result):
    """Latest first: all that wait, and the latest others."""

    set: str
    referrals: list[Referral]


class FinishedRun(Result):
    run: list[Row]


def refer_outputs(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    candidate: Candidate,
    version: JudgeVersion,
    grades: Grades,
    raters: int | None,
) -> tuple[Referral, dict[int, str | None]]:
    """Queue what the judge has referred so far. Gives people's answers by place in the candidate.
    Without `raters`, a grading keeps to the number that it began with. Only a lead reopens one."""
    set_id, key = stored_id(pool), digest(candidate.hash, version.id)
    with workspace.db.read() as session:
        earlier = session.get(ReferralRow, (set_id, key))
    graded = {place for (place, _), it in grades.items() if it["problem"] not in UNANSWERED}
    # They are queued in this order, which says nothing of the task or of the judge's doubt.
    places = sorted({place for (place, _), it in grades.items() if it.get("referred")}, key=digest)
    row = ReferralRow(
        set_id=set_id,
        id=key,
        candidate=candidate.hash,
        version=earlier.version if earlier else version.model_dump(mode="json"),
        criterion=version.criterion,
        rubric=version.rubric,
        by=actor.name,
        raters=raters
        or (earlier.raters if earlier else usual_raters(pool.labels[version.criterion])),
        outputs=len(candidate.gradable),
        graded=len(graded),
        places=places,
        closed=earlier is not None and earlier.closed and not actor.has("lead"),
    )
    role = pool.definition.judges[version.judge].role
    refer(workspace, row, (candidate.items[place] for place in places), role)
    with workspace.db.read() as session:
        return _with_answers(session, row, pool.definition)


def list_referrals(workspace: Workspace, actor: Actor, name: str) -> Referrals:
    actor.require("lead", "see the referred outputs")
    stored = stored_set(workspace, name)
    with workspace.db.read() as session:
        rows = referrals_of(session, stored.id)
        referrals = [_with_answers(session, row, stored.definition)[0] for row in rows]
    listed = [it for at, it in enumerate(referrals) if at < _MOST_LISTED or it.state == "waiting"]
    return Referrals(set=name, referrals=listed)


def close_referral(
    workspace: Workspace, actor: Actor, name: str, referral_id: str, closed: bool = True
) -> Referrals:
    """Stop or resume serving a grading's outputs. Their labels stay."""
    actor.require("lead", "close or reopen a referral")
    stored = stored_set(workspace, name)
    with workspace.db.write() as session:
        _find(session, stored, referral_id).closed = closed
        touch(session, stored.id)
    return list_referrals(workspace, actor, name)


def finished_run(workspace: Workspace, actor: Actor, name: str, referral_id: str) -> FinishedRun:
    """The run that grading the outputs again would give. It calls no judge."""
    actor.require("lead", "get a referred run")
    stored = stored_set(workspace, name)
    with workspace.db.read() as session:
        row = _find(session, stored, referral_id)
        referral, answers = _with_answers(session, row, stored.definition)
    if referral.state == "outdated":
        raise ConflictError("The question has changed since this grading. Grade the outputs again.")
    if referral.waiting:
        raise ConflictError(waiting_sentence(referral))
    version = JudgeVersion.model_validate(row.version)
    candidate = load_candidate(workspace, stored.id, row.candidate)
    grades, _ = stored_grades(workspace, stored.id, candidate, version)
    return FinishedRun(run=list(run_rows(stored.definition, candidate, version, grades, answers)))


def waiting_sentence(referral: Referral) -> str:
    if referral.state == "closed":
        unlabelled = counted(referral.waiting, "referred output")
        return (
            f"There is no run until a lead reopens this grading, which has {unlabelled} to label."
        )
    return (
        f"{referral.waiting:,} of the {counted(referral.sent, 'output')} that {referral.judge} "
        f"referred to people still {'waits' if referral.waiting == 1 else 'wait'} for labels, "
        f"from {counted(referral.raters, 'rater')} each. There is no run until they have them."
    )


def _find(session: Session, stored: StoredSet, referral_id: str) -> ReferralRow:
    if referral_id.isalnum() and (row := session.get(ReferralRow, (stored.id, referral_id))):
        return row
    raise NotFoundError(f"The set has no referral {quoted(referral_id)}.")


def _with_answers(
    session: Session, row: ReferralRow, definition: SetDefinition
) -> tuple[Referral, dict[int, str | None]]:
    given = peoples_answers(session, row, definition)
    places = zip(row.places, row.positions, strict=True)
    answers = {place: given[position] for place, position in places if position in given}
    waiting, criterion = len(row.places) - len(answers), definition.criteria.get(row.criterion)
    state: State = "finished"
    if criterion is None or not criterion.stands(row.rubric):
        state = "outdated"
    elif waiting:
        state = "waiting" if is_served(row, definition) else "closed"
    referral = Referral(
        **row.model_dump(include={"id", "candidate", "by", "time", "outputs", "raters"}),
        judge=row.version["judge"],
        state=state,
        sent=len(row.places),
        referred=len(row.places) / max(row.graded, 1),
        waiting=waiting,
        unresolved=list(answers.values()).count(None),
        ungraded=row.outputs - row.graded,
    )
    return referral, answers

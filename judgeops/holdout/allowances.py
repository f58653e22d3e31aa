"""How many tries, and gradings with an evaluation judge, a set's developers have left.

They share one allowance, since several tokens would otherwise multiply it. Each criterion has
labels of its own, so its tries are counted apart. The set's drift monitors have as many tries
again: a developer can change a monitored judge, and reads what its recalibration finds.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from sqlmodel import Session, select

from judgeops.access import Actor
from judgeops.calibration.wording import command
from judgeops.errors import ForbiddenError, InputError
from judgeops.holdout.ledger_types import Allowance
from judgeops.holdout.visibility import MONITOR
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.store.tables.holdout import HoldoutGrading, HoldoutGrant, HoldoutView
from judgeops.workspace import Workspace

FIRST_TRIES = 10
FIRST_GRADINGS = 10
LARGEST_GRANT = 10_000


def remaining(workspace: Workspace, set_id: int) -> Allowance:
    """The tries are those of the criterion that has the fewest left."""
    with workspace.db.read(snapshot=True) as session:
        allowed, spent = _allowed(session, set_id), _spent_tries(session, set_id)
        gradings = _gradings(session, set_id)
    return Allowance(
        tries=max(allowed.tries - max(spent.values(), default=0), 0),
        gradings=max(allowed.gradings - len(gradings), 0),
    )


def grant(workspace: Workspace, actor: Actor, set_id: int, tries: int, gradings: int) -> None:
    if min(tries, gradings) < 0 or not 0 < max(tries, gradings) <= LARGEST_GRANT:
        raise InputError(f"Say how many more tries or gradings to allow: 1 to {LARGEST_GRANT:,}.")
    with workspace.db.write() as session:
        session.add(HoldoutGrant(set_id=set_id, by=actor.name, tries=tries, gradings=gradings))


def require_tries(
    workspace: Workspace, actor: Actor, pool: Pool, cost: Mapping[str, int], prefix: str
) -> int:
    """How many tries are left before `cost`, which is by criterion. Hold the ledger's lock to
    spend them. A refusal begins with `prefix`."""
    by_monitor = actor.name == MONITOR.name
    with workspace.db.read(snapshot=True) as session:
        allowed = _allowed(session, pool.set_id or 0).tries
        spent = _spent_tries(session, pool.set_id or 0, by_monitor=by_monitor)
    left = max(min(allowed - spent[criterion] for criterion in cost), 0)
    if any(spent[criterion] + tries > allowed for criterion, tries in cost.items()):
        more = command("holdout allow", pool.definition.name, tries=max(*cost.values(), 5))
        if by_monitor:
            refusal = f"The set's drift monitors have {left or 'none'} left. A lead"
        else:
            refusal = f"Developers have {left or 'none'} left. The tune split is free, and a lead"
        raise ForbiddenError(
            f"{prefix} {refusal} can allow more on the set's Holdout page or with {more}."
        )
    return left


def spend_grading(
    workspace: Workspace,
    actor: Actor,
    pool: Pool,
    candidate: str,
    versions: Sequence[JudgeVersion],
    *,
    dry_run: bool,
) -> int:
    """Charge a developer's grading with an evaluation judge, and say how many are left after it.
    Having the same versions grade the same candidate again resumes, and is free."""
    name, set_id, ids = pool.definition.name, pool.set_id or 0, [v.id for v in versions]
    with workspace.db.exclusive("gradings", name, doing=f"counting the gradings of {name!r}"):
        with workspace.db.read() as session:
            gradings = _gradings(session, set_id)
            left = max(_allowed(session, set_id).gradings - len(gradings), 0)
        graded = {key for row in gradings if row.candidate == candidate for key in row.versions}
        if graded.issuperset(ids):
            return left
        if not left:
            raise ForbiddenError(
                "Developers have no gradings with an evaluation judge left on this set. A lead "
                "can allow more on the set's Holdout page or with "
                f"{command('holdout allow', name, gradings=5)}."
            )
        if not dry_run:
            row = HoldoutGrading(set_id=set_id, by=actor.name, candidate=candidate, versions=ids)
            with workspace.db.write() as session:
                session.add(row)
    return left - 1


def _allowed(session: Session, set_id: int) -> Allowance:
    grants = session.exec(select(HoldoutGrant).filter_by(set_id=set_id)).all()
    return Allowance(
        tries=FIRST_TRIES + sum(row.tries for row in grants),
        gradings=FIRST_GRADINGS + sum(row.gradings for row in grants),
    )


def _spent_tries(session: Session, set_id: int, *, by_monitor: bool = False) -> Counter[str]:
    query = select(HoldoutView.criterion, HoldoutView.by).filter_by(set_id=set_id, charged=True)
    rows = session.exec(query)
    return Counter(criterion for criterion, by in rows if (by == MONITOR.name) == by_monitor)


def _gradings(session: Session, set_id: int) -> Sequence[HoldoutGrading]:
    return session.exec(select(HoldoutGrading).filter_by(set_id=set_id)).all()

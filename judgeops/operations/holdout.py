"""The holdout's ledger, the developers' allowance, and giving its items to tune."""

from typing import TYPE_CHECKING

from pydantic import Field

from judgeops.access import Actor
from judgeops.curation.results import Change, ChangeRequest
from judgeops.gate.results import Standings
from judgeops.holdout.ledger_types import Ledger
from judgeops.model.spec import Spec
from judgeops.operations import operation

if TYPE_CHECKING:
    from judgeops.workspace import Workspace


class Grant(Spec):
    """How many more tries, and gradings with an evaluation judge, developers may have."""

    tries: int = 0
    gradings: int = 0


class Reduction(ChangeRequest):
    """`share` is the share of the set's families that stays held out."""

    share: float = Field(default=0.7, gt=0, lt=1)


@operation("GET", "/sets/<name>/ledger", "developer")
def get_ledger(workspace: "Workspace", actor: Actor, name: str) -> Ledger:
    """List the tries of the holdout, and what developers have left."""
    from judgeops.holdout import ledger

    return ledger.read_ledger(workspace, actor, name)


@operation("GET", "/sets/<name>/standings", "developer")
def get_standings(workspace: "Workspace", actor: Actor, name: str) -> Standings:
    """Get the gate's answer, next step and certificate for each judge. It never costs a try."""
    from judgeops.holdout.check import standings

    return Standings(set=name, judges=standings(workspace, actor, name, with_certificates=True))


@operation("POST", "/sets/<name>/allowance", "lead")
def allow_more(workspace: "Workspace", actor: Actor, name: str, body: Grant) -> Ledger:
    """Allow developers more tries, or more gradings with an evaluation judge."""
    from judgeops.holdout import ledger

    return ledger.allow_more(workspace, actor, name, tries=body.tries, gradings=body.gradings)


@operation("POST", "/sets/<name>/rounds/<round_id>/retire", "lead")
def retire_round(workspace: "Workspace", actor: Actor, name: str, round_id: str) -> Ledger:
    """Move a whole round from the holdout to tune. This cannot be undone."""
    from judgeops.holdout import ledger

    return ledger.retire_round(workspace, actor, name, round_id)


@operation("POST", "/sets/<name>/holdout/reduce", "lead")
def reduce_holdout(workspace: "Workspace", actor: Actor, name: str, body: Reduction) -> Change:
    """Give a random part of the holdout to tune. It is refused after the first try."""
    from judgeops.curation import reducing_holdout

    return reducing_holdout.reduce_holdout(workspace, actor, name, body.share, body)

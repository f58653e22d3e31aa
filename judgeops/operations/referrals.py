"""Follow the gradings that referred outputs to people, and get their runs."""

from judgeops.access import Actor
from judgeops.judges.grading import referred_runs
from judgeops.judges.grading.referred_runs import FinishedRun, Referrals
from judgeops.model.spec import Spec
from judgeops.operations import operation
from judgeops.workspace import Workspace


class ReferralClosing(Spec):
    closed: bool = True


@operation("GET", "/sets/<name>/referrals", "lead")
def list_referrals(workspace: Workspace, actor: Actor, name: str) -> Referrals:
    """List the gradings that referred outputs to people, with how many still wait for labels."""
    return referred_runs.list_referrals(workspace, actor, name)


@operation("POST", "/sets/<name>/referrals/<referral>/closing", "lead")
def close_referral(
    workspace: Workspace, actor: Actor, name: str, referral: str, body: ReferralClosing
) -> Referrals:
    """Stop or resume serving a grading's referred outputs to raters."""
    return referred_runs.close_referral(workspace, actor, name, referral, body.closed)


@operation("GET", "/sets/<name>/referrals/<referral>/run", "lead")
def get_referred_run(workspace: Workspace, actor: Actor, name: str, referral: str) -> FinishedRun:
    """Get a grading's run, once people have labelled all that it referred to them."""
    return referred_runs.finished_run(workspace, actor, name, referral)

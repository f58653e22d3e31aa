"""Measure raters' agreement, and stop their work."""

from pydantic import BaseModel

from judgeops.access import Actor
from judgeops.campaigns.rounds import set_closed
from judgeops.labelling.consent import Participation, withdraw
from judgeops.labelling.quality import LabelQuality, label_quality
from judgeops.operations import operation
from judgeops.workspace import Workspace


class CampaignClosing(BaseModel):
    campaign: str
    closed: bool


class Withdrawal(BaseModel):
    rater: str


@operation("GET", "/sets/<name>/agreement", "lead")
def rater_agreement(workspace: Workspace, actor: Actor, name: str) -> LabelQuality:
    """Get raters' agreement by criterion, stratum, rater and time."""
    return label_quality(workspace, actor, name)


@operation("POST", "/withdrawals", "lead")
def withdraw_rater(workspace: Workspace, actor: Actor, body: Withdrawal) -> Participation:
    """Withdraw a rater at their request. This cannot be undone."""
    return withdraw(workspace, actor, body.rater)


@operation("POST", "/sets/<name>/campaigns/closing", "lead")
def close_campaign(workspace: Workspace, actor: Actor, name: str, body: CampaignClosing) -> None:
    """Close or reopen a campaign."""
    set_closed(workspace, actor, name, body.campaign, body.closed)

"""Draw rounds of items for raters, and follow their campaigns."""

from pydantic import BaseModel

from judgeops.access import Actor
from judgeops.campaigns import drawing, progress
from judgeops.campaigns.closing import set_closed
from judgeops.campaigns.drawing import DrawnRound
from judgeops.campaigns.orders import RoundOrder
from judgeops.campaigns.progress import SetProgress
from judgeops.operations import operation
from judgeops.workspace import Workspace


class CampaignClosing(BaseModel):
    campaign: str
    closed: bool


@operation("POST", "/sets/<name>/rounds", "lead")
def draw_round(workspace: Workspace, actor: Actor, name: str, body: RoundOrder) -> DrawnRound:
    """Draw the next round of items for raters."""
    return drawing.draw_round(workspace, actor, name, body)


@operation("POST", "/sets/<name>/rounds/forecast", "lead")
def forecast_round(workspace: Workspace, actor: Actor, name: str, body: RoundOrder) -> DrawnRound:
    """Forecast a round's intervals and time, and draw nothing."""
    return drawing.forecast_round(workspace, actor, name, body)


@operation("GET", "/sets/<name>/campaigns", "lead")
def campaign_progress(workspace: Workspace, actor: Actor, name: str) -> SetProgress:
    """Get each campaign's progress by round and stratum, and the labels that it saved."""
    return progress.campaign_progress(workspace, actor, name)


@operation("POST", "/sets/<name>/campaigns/closing", "lead")
def close_campaign(workspace: Workspace, actor: Actor, name: str, body: CampaignClosing) -> None:
    """Close or reopen a campaign."""
    set_closed(workspace, actor, name, body.campaign, body.closed)

"""Close a campaign, so that raters get no more of its items, and reopen it."""

from sqlmodel import Session, col, select

from judgeops.access import Actor
from judgeops.errors import NotFoundError, listed, quoted
from judgeops.sets.opening import stored_set
from judgeops.store.rounds import round_infos
from judgeops.store.sets import touch
from judgeops.store.tables.campaigns import CampaignChange
from judgeops.workspace import Workspace


def set_closed(
    workspace: Workspace, actor: Actor, set_name: str, campaign: str, closed: bool = True
) -> None:
    """The labels stay: a round that stops part way is still a random sample."""
    actor.require("lead", "close or reopen a campaign")
    stored = stored_set(workspace, set_name)
    with workspace.db.write() as session:
        known = sorted({info.campaign for info in round_infos(session, stored.id)})
        if campaign not in known:
            raise NotFoundError(
                f"There is no campaign {quoted(campaign)}. The set has: {listed(known)}."
            )
        record_closed(session, stored.id, campaign, closed, actor.name)


def record_closed(session: Session, set_id: int, campaign: str, closed: bool, by: str) -> None:
    if closed != (campaign in closed_campaigns(session, set_id)):
        session.add(CampaignChange(set_id=set_id, campaign=campaign, closed=closed, by=by))
        touch(session, set_id)


def closed_campaigns(session: Session, set_id: int) -> set[str]:
    query = select(CampaignChange).where(CampaignChange.set_id == set_id)
    changes = session.exec(query.order_by(col(CampaignChange.time)))
    latest = {change.campaign: change.closed for change in changes}
    return {campaign for campaign, closed in latest.items() if closed}

"""Forecast the cost of labels, draw rounds, follow their campaigns, and settle answers."""

from pydantic import BaseModel

from judgeops.access import Actor
from judgeops.campaigns import drawing, progress
from judgeops.campaigns.costs import forecast as cost
from judgeops.campaigns.costs.results import CertificationCost, CostRequest
from judgeops.campaigns.drawing import DrawnRound
from judgeops.campaigns.progress import SetProgress
from judgeops.campaigns.rounds import RoundOrder
from judgeops.labelling.adjudication import Ruling, rule
from judgeops.labelling.examples import Seeded, seed_known
from judgeops.operations import operation
from judgeops.workspace import Workspace


class Seeding(BaseModel):
    items: int


@operation("GET", "/sets/<name>/cost", "developer")
def forecast_cost(
    workspace: Workspace, actor: Actor, name: str, query: CostRequest
) -> CertificationCost:
    """Forecast the labels and the hours that certifying a good judge takes. It costs no try."""
    return cost.forecast_cost(workspace, actor, name, query)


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


@operation("POST", "/sets/<name>/known-answers", "lead")
def seed_known_answers(workspace: Workspace, actor: Actor, name: str, body: Seeding) -> Seeded:
    """Keep this many known-answer items among raters' work."""
    return seed_known(workspace, actor, name, body.items)


@operation("POST", "/sets/<name>/rulings", "lead")
def add_ruling(workspace: Workspace, actor: Actor, name: str, body: Ruling) -> None:
    """Rule on an item. The raters' labels stay as they were."""
    rule(workspace, actor, name, body)

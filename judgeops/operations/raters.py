"""Measure and manage raters' work."""

from pydantic import BaseModel

from judgeops.access import Actor
from judgeops.labelling.consent import Participation, withdraw
from judgeops.labelling.quality import LabelQuality, label_quality
from judgeops.labelling.rulings import Ruling, rule
from judgeops.labelling.seeding import Seeded, seed_known
from judgeops.operations import operation
from judgeops.workspace import Workspace


class Seeding(BaseModel):
    items: int


class Withdrawal(BaseModel):
    rater: str


@operation("GET", "/sets/<name>/agreement", "lead")
def rater_agreement(workspace: Workspace, actor: Actor, name: str) -> LabelQuality:
    """Get raters' agreement by criterion, stratum, rater and time."""
    return label_quality(workspace, actor, name)


@operation("POST", "/sets/<name>/known-answers", "lead")
def seed_known_answers(workspace: Workspace, actor: Actor, name: str, body: Seeding) -> Seeded:
    """Keep this many known-answer items among raters' work."""
    return seed_known(workspace, actor, name, body.items)


@operation("POST", "/sets/<name>/rulings", "lead")
def add_ruling(workspace: Workspace, actor: Actor, name: str, body: Ruling) -> None:
    """Rule on an item. The raters' labels stay as they were."""
    rule(workspace, actor, name, body)


@operation("POST", "/withdrawals", "lead")
def withdraw_rater(workspace: Workspace, actor: Actor, body: Withdrawal) -> Participation:
    """Withdraw a rater at their request. This cannot be undone."""
    return withdraw(workspace, actor, body.rater)

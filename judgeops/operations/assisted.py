"""Assisted reviews, which measure what seeing a judge's verdict does to raters."""

from pydantic import BaseModel

from judgeops.access import Actor
from judgeops.assisted import findings, reviews
from judgeops.assisted.findings import ReviewFindings
from judgeops.assisted.reviews import OpenedReview, ReviewOrder
from judgeops.operations import operation
from judgeops.workspace import Workspace


class ReviewClosing(BaseModel):
    number: int


@operation("POST", "/sets/<name>/assisted-reviews", "lead")
def open_review(workspace: Workspace, actor: Actor, name: str, body: ReviewOrder) -> OpenedReview:
    """Open an assisted review."""
    return reviews.open_review(workspace, actor, name, body)


@operation("GET", "/sets/<name>/assisted-reviews", "lead")
def review_findings(workspace: Workspace, actor: Actor, name: str) -> ReviewFindings:
    """Get what each assisted review found."""
    return findings.review_findings(workspace, actor, name)


@operation("POST", "/sets/<name>/assisted-reviews/closing", "lead")
def close_review(workspace: Workspace, actor: Actor, name: str, body: ReviewClosing) -> None:
    """Close an assisted review."""
    reviews.close_review(workspace, actor, name, body.number)

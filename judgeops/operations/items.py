"""Browse a set's items, and those on which a judge and people disagree."""

from typing import Annotated

from pydantic import BaseModel, Field

from judgeops.access import Actor
from judgeops.calibration.results import Disagreements, Mistake
from judgeops.holdout import disagreements, items
from judgeops.holdout.item_filters import ItemFilter
from judgeops.holdout.items import PAGE, ItemDetail, ItemPage
from judgeops.labelling.blinding import to_rate
from judgeops.labelling.picks import picks_of
from judgeops.operations import operation
from judgeops.workspace import Workspace


class Listing(BaseModel):
    stratum: Annotated[list[str], Field(description="FIELD=VALUE")] = []
    page: Annotated[int, Field(ge=1, le=10**9)] = 1

    def strata(self) -> dict[str, str]:
        return {field: value for field, _, value in (text.partition("=") for text in self.stratum)}


class ItemsQuery(ItemFilter):
    page: Annotated[int, Field(ge=1, le=10**9)] = 1
    per_page: Annotated[int, Field(ge=1, le=10_000)] = PAGE


class ErrorsQuery(Listing):
    judge: str
    criterion: str | None = None
    kind: Mistake | None = None


@operation("GET", "/sets/<name>/items", "developer")
def list_items(workspace: Workspace, actor: Actor, name: str, query: ItemsQuery) -> ItemPage:
    """Search items by their text, and filter them. Only a lead can list the holdout."""
    waiting = to_rate(workspace, actor, name) if query.blind else []
    return items.list_items(
        workspace, actor, name, query, page=query.page, per_page=query.per_page, to_rate=waiting
    )


@operation("GET", "/sets/<name>/items/<item_id>", "developer")
def get_item(workspace: Workspace, actor: Actor, name: str, item_id: str) -> ItemDetail:
    """Get one item with its labels and, on tune, its verdicts."""
    return items.show_item(workspace, actor, name, item_id)


@operation("GET", "/sets/<name>/disagreements", "developer")
def list_disagreements(
    workspace: Workspace, actor: Actor, name: str, query: ErrorsQuery
) -> Disagreements:
    """List the tune items on which a judge and people differ, 50 to a page."""
    listing = disagreements.list_disagreements(
        workspace,
        actor,
        name,
        query.judge,
        criterion=query.criterion,
        stratum=query.strata(),
        kind=query.kind,
        offset=(query.page - 1) * PAGE,
        limit=PAGE,
    )
    picks = picks_of(workspace, name)
    rows = [
        row.model_copy(update={"uses": picks.get((row.item_id, row.criterion), [])})
        for row in listing.disagreements
    ]
    return Disagreements(total=listing.total, disagreements=rows)

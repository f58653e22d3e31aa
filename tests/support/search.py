"""Search a stored set as one of its users."""

from judgeops.access import OPERATOR
from judgeops.operations.items import ItemsQuery, list_items


def search(workspace, actor=OPERATOR, name="tickets", **filters):
    """A lead searches both splits, unless the filters name one or a verdict."""
    split = "all" if actor.has("lead") and "verdict" not in filters else "tune"
    query = ItemsQuery(**{"split": split, "per_page": 10_000} | filters)
    return list_items.function(workspace, actor, name, query)


def found(workspace, actor=OPERATOR, **filters):
    page = search(workspace, actor, **filters)
    assert page.total == len(page.items)
    return [line.id for line in page.items]

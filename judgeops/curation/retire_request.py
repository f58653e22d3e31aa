"""How a lead says which items to retire."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from judgeops.curation.results import ChangeRequest
from judgeops.errors import quoted
from judgeops.model.dates import time_of
from judgeops.model.spec import Name


class RetireRequest(ChangeRequest):
    """The items that meet every condition. They are old if they are from `before` a date, or
    `older_than` a number of days: by their `date_field`, or else by when they were imported. Each
    of `where` is FIELD=VALUE, and an item needs one of the values given for a field."""

    before: str | None = None
    older_than: Annotated[int, Field(ge=0, le=100_000)] | None = None
    date_field: Name | None = None
    where: list[str] = []

    @model_validator(mode="after")
    def _names_items(self) -> Self:
        has_age = self.before is not None or self.older_than is not None
        if self.before is not None and self.older_than is not None:
            raise ValueError("give a date or a number of days, not both")
        if not has_age and (self.date_field or not self.where):
            raise ValueError("say which items: before a date, older than some days, or by a field")
        if self.before is not None and not time_of(self.before):
            raise ValueError(f"{quoted(self.before)} is not a date such as 2026-03-31")
        for condition in (condition for condition in self.where if "=" not in condition):
            raise ValueError(f"write {quoted(condition)} as FIELD=VALUE")
        return self

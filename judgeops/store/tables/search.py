"""The index that finds items by their words."""

from sqlalchemy import LargeBinary
from sqlmodel import Field, SQLModel


class SearchRow(SQLModel, table=True):
    """One bucket of the index of the items from position `start` to before `stop`. It is a cache:
    what it lacks is read from the items. `rules` identifies how the texts were cut into words.

    An item's text can be rebuilt from `postings`, so the rows must go when that text does.
    """

    __tablename__ = "search_index"

    set_id: int = Field(foreign_key="sets.id", primary_key=True)
    bucket: int = Field(primary_key=True)
    start: int = Field(primary_key=True)
    stop: int = Field(primary_key=True)
    rules: str
    postings: bytes = Field(sa_type=LargeBinary)

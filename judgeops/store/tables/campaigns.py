"""A lead's decisions about campaigns. They are append-only, and the latest one applies."""

from sqlmodel import Field

from judgeops.store.tables.base import Json, SetHistory


class CampaignChange(SetHistory, table=True):
    """A campaign was closed or reopened. The campaign itself is its rounds."""

    __tablename__ = "campaign_changes"

    campaign: str = Field(sa_type=Json)
    closed: bool
    by: str


class ExampleChange(SetHistory, table=True):
    """An item became a precedent, a practice item or a known-answer item, or ceased to be one.
    It is used only while `value` is still its reference label."""

    __tablename__ = "example_changes"

    item_id: str
    criterion: str
    use: str
    value: str
    note: str = Field(default="", sa_type=Json)
    removed: bool = False
    by: str

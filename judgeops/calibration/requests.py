"""What a user can ask of a report."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from judgeops.model.definition import Names
from judgeops.model.records import Split


class ReportRequest(BaseModel):
    """Empty `judges` and `criteria` mean all, and an empty `by` the set's declared strata.

    `mix` gives the shares of one field's strata, keyed VALUE or FIELD.VALUE. `disagreements` is
    the most to list per judge and criterion: by default all from a file, and 200 from the store.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    judges: Names = ()
    criteria: Names = ()
    by: Names = ()
    split: Split | None = None
    mix: dict[str, Annotated[float, Field(ge=0, le=1e12)]] = {}
    disagreements: Annotated[int, Field(ge=0)] | None = None

"""The base of whatever a user states in a file or a request, and the types that these share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from judgeops import size_limits
from judgeops.errors import quoted
from judgeops.escaping import plain


class Spec(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


def is_name(name: str) -> bool:
    one_line = plain(name) == name and not {"\t", "\n"} & set(name)
    return one_line and bool(name.strip()) and len(name) <= size_limits.NAME_LENGTH


def _printable(name: str) -> str:
    if not is_name(name):
        raise ValueError(
            f"{quoted(name)} is not a name; use 1 to {size_limits.NAME_LENGTH} printable characters"
        )
    return name


Name = Annotated[str, AfterValidator(_printable)]
Share = Annotated[float, Field(ge=0, le=1)]
OneOrMany = BeforeValidator(lambda raw: [raw] if isinstance(raw, str | int | float) else raw)
"""A list of one may be written without its brackets."""
Names = Annotated[tuple[str, ...], OneOrMany]

"""The building blocks of everything that judgeops reports."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field


def _absent(value: object) -> bool:
    return value is None


def optional() -> Any:
    """A result field that is left out of the JSON when it does not apply."""
    return Field(default=None, exclude_if=_absent)


class Result(BaseModel):
    """A typed answer. The CLI, Python and HTTP all give its `to_dict()`. It never holds NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid", defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Figure(Result):
    """An estimate with its 95% interval, or nulls and the reason why there is none.

    `count` of `of` are the plain, unweighted numbers behind a share. `best` and `worst` are the
    values that it would take if everything unresolved fell the best or the worst way.
    """

    value: float | None
    low: float | None
    high: float | None
    reason: str | None = optional()
    count: int | None = optional()
    of: int | None = optional()
    best: float | None = optional()
    worst: float | None = optional()

    @classmethod
    def undefined(cls, reason: str) -> Self:
        return cls(value=None, low=None, high=None, reason=reason)

    def rounded(self, decimals: int) -> Self:
        numbers = self.model_dump(include={"value", "low", "high"}, exclude_none=True)
        return self.model_copy(update={key: round(it, decimals) + 0 for key, it in numbers.items()})

    def rescaled(self, offset: float, factor: float) -> Self:
        """The figure of `offset + factor * value`, without its counts."""
        value, low, high = (
            None if number is None else round(offset + factor * number, 10)
            for number in (self.value, self.low, self.high)
        )
        if factor < 0:
            low, high = high, low
        return type(self)(value=value, low=low, high=high, reason=self.reason)

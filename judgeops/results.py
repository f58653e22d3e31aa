"""The building blocks of everything that judgeops reports."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from judgeops.errors import UnavailableError, quoted

if TYPE_CHECKING:
    import pandas

_LONGEST_REPR, _LONGEST_PART = 500, 60
_LEADING = ("status", "decision", "outcome", "finding", "summary")


def _absent(value: object) -> bool:
    return value is None


def optional() -> Any:
    """A result field that is left out of the JSON when it does not apply."""
    return Field(default=None, exclude_if=_absent)


class Shown(BaseModel):
    """What an operation returns, as a person at a Python prompt or in a notebook meets it."""

    model_config = ConfigDict(defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """The JSON that the CLI and the HTTP API give."""
        return self.model_dump(mode="json")

    def to_frame(self, part: str | None = None) -> "pandas.DataFrame":
        """The main table as a pandas DataFrame, or the list `part`, such as "disagreements" or
        "rankings.systems". A figure is a column, beside NAME_low and NAME_high for its interval."""
        from judgeops.render.frames import table_of

        try:
            import pandas
        except ImportError:
            raise UnavailableError("to_frame() needs pandas: pip install pandas") from None
        columns, rows = table_of(self, part)
        frame = pandas.DataFrame(rows, columns=columns)
        # A column of undefined figures would otherwise hold None, and no arithmetic would work.
        return frame.astype({name: float for name in columns if rows and frame[name].isna().all()})

    def _repr_html_(self) -> str | None:
        from judgeops.render.notebook import as_html

        return as_html(self)

    def __str__(self) -> str:
        """What the CLI prints, if it has a report of this."""
        from judgeops.render import as_text

        return as_text(self) or repr(self)

    def __repr__(self) -> str:
        """The answer first, then as many other fields as fit in a few lines."""
        values = {name: value for name, value in self.__repr_args__() if value is not None}
        if isinstance(self, Figure):
            values = {"value": self.value} | values
        names = [*(name for name in _LEADING if name in values), *values]
        parts, room = [], _LONGEST_REPR - len(type(self).__name__) - len("(, ...)")
        for name in dict.fromkeys(names):
            part = f"{name}={_brief(values[name], 200 if name in _LEADING else _LONGEST_PART)}"
            if (room := room - len(part) - 2) < 0:
                parts.append("...")
                break
            parts.append(part)
        return f"{type(self).__name__}({', '.join(parts)})"


def _brief(value: object, longest: int) -> str:
    if isinstance(value, str):
        return quoted(value, longest)
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds")
    if isinstance(value, Figure):
        numbers = (
            "?" if it is None else f"{it:.4g}" for it in (value.value, value.low, value.high)
        )
        return "<undefined>" if value.value is None else "<{} ({} to {})>".format(*numbers)
    if isinstance(value, BaseModel):
        return f"<{type(value).__name__}>"
    if isinstance(value, list | tuple | Mapping) and value:
        first = next(iter(value.values() if isinstance(value, Mapping) else value))
        if isinstance(first, BaseModel):
            return f"<{len(value):,} {type(first).__name__}>"
        if len(value) > longest or len(repr(value)) > longest:
            return f"<{type(value).__name__} of {len(value):,}>"
    return repr(value)


class Result(Shown):
    """A typed answer. The CLI, Python and HTTP all give its `to_dict()`. It never holds NaN."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid", defer_build=True)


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

    def _repr_html_(self) -> None:
        """Its `repr` says it all."""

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

"""What a user can say about how to read a file."""

from typing import Any

from pydantic import field_validator

from judgeops.files.cells import column_key
from judgeops.model.definition import LimitName, Scale, Share, Spec
from judgeops.validation import validated


class ReadOptions(Spec):
    """The first group names a flat table's columns, the second states what `set.toml` would,
    and the third applies to any file. Columns in `keep` get no role from their names."""

    human: tuple[str, ...] = ()
    judge: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    family: str | None = None
    id: str | None = None
    input: str | None = None
    output: str | None = None
    output_b: str | None = None
    reference: str | None = None
    keep: tuple[str, ...] = ()

    criterion: str | None = None
    question: str | None = None
    scale: Scale | None = None
    values: tuple[str, ...] = ()
    passing: tuple[str, ...] = ()
    limits: dict[LimitName, float] = {}
    holdout: Share | None = None

    map: dict[str, str] = {}
    threshold: float | dict[str, float] | None = None
    encoding: str | None = None
    sheet: str | None = None

    @field_validator("human", "judge", "by", "keep", "values", "passing", mode="before")
    @classmethod
    def _one_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str | int | float) else given

    def threshold_for(self, name: str) -> float | None:
        """The threshold of a column, or of a judge."""
        if not isinstance(self.threshold, dict):
            return self.threshold
        return {column_key(key): at for key, at in self.threshold.items()}.get(column_key(name))


DEFAULTS = ReadOptions()


def read_options(**values: Any) -> ReadOptions:
    given = {name: value for name, value in values.items() if value is not None}
    return validated(ReadOptions, given, "")

"""A user's options for reading a file, and a file together with them."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from judgeops.errors import InputError, listed
from judgeops.files.table.cells import column_key
from judgeops.files.table.datafile import DataFile
from judgeops.files.table.reading import Table, read_table
from judgeops.model.definition import Epsilon, LimitName, ScaleName
from judgeops.model.spec import Names, Share, Spec
from judgeops.validation import validated


class ReadOptions(Spec):
    """The first group names a flat table's columns, the second states what `set.toml` would,
    and the third applies to any file. Columns in `keep` get no role from their names, those in
    `skip` are not read, and "none" in place of a column says that the table has no such column.
    `regraded` is for an import: see `Contents`."""

    human: Names = ()
    judge: Names = ()
    by: Names = ()
    family: str | None = None
    id: str | None = None
    input: str | None = None
    output: str | None = None
    output_b: str | None = None
    reference: str | None = None
    rater: str | None = None
    checks: str | None = None
    points: str | None = None
    keep: Names = ()
    skip: Names = ()

    criterion: str | None = None
    question: str | None = None
    scale: ScaleName | None = None
    values: Names = ()
    passing: Names = ()
    range: tuple[float, float] | None = None
    pass_mark: float | None = None
    limits: dict[Literal[LimitName, "rater_alpha"], float] = {}
    epsilon: Epsilon | None = None
    holdout: Share | None = None

    map: dict[str, str] = {}
    threshold: float | dict[str, float] | None = None
    lower_is_better: Names = ()
    higher_is_better: Names = ()
    encoding: str | None = None
    sheet: str | None = None
    regraded: bool = False

    @field_validator("question")
    @classmethod
    def _blank_is_absent(cls, question: str | None) -> str | None:
        return question if question and question.strip() else None

    @property
    def stated_limits(self) -> dict[str, float]:
        """As `[limits]` in set.toml would have them."""
        limits = {str(name): threshold for name, threshold in self.limits.items()}
        return limits if self.epsilon is None else limits | {"epsilon": self.epsilon}

    @property
    def states_numbers(self) -> bool:
        """Whether an option is given that only a numeric scale has."""
        return self.range is not None or self.pass_mark is not None

    def column(self, role: str) -> str | None:
        """The column that the option `role` names, if it names one."""
        return None if self.lacks(role) else getattr(self, role)

    def lacks(self, role: str) -> bool:
        """Whether the option `role` is "none"."""
        return (getattr(self, role) or "").casefold() == "none"

    def threshold_for(self, name: str) -> float | None:
        """The threshold of a column, or of a judge."""
        if not isinstance(self.threshold, dict):
            return self.threshold
        by_key = {column_key(column): value for column, value in self.threshold.items()}
        return by_key.get(column_key(name))


DEFAULTS = ReadOptions()


def read_options(**values: Any) -> ReadOptions:
    stated = {name: value for name, value in values.items() if value is not None}
    return validated(ReadOptions, stated, "")


class RunOptions(ReadOptions):
    """For a run, or for outputs to grade. `verdict` may name a column for each criterion, and
    `criterion` names that of a run whose rows name none."""

    task: str | None = None
    trial: str | None = None
    verdict: Names = ()
    rating: str | None = None


_OF_FILES = ("map", "threshold", "lower_is_better", "higher_is_better", "encoding", "sheet")
_OF_ATTEMPTS = (*_OF_FILES, "task", "trial", "verdict", "id", "input", "output", "family", "checks")
RUN_OPTIONS = (*_OF_ATTEMPTS, "rating", "points", "criterion")
OUTPUT_OPTIONS = (*_OF_ATTEMPTS, "output_b", "reference")


def run_options(values: Mapping[str, Any], allowed: Collection[str] = RUN_OPTIONS) -> RunOptions:
    stated = {name: value for name, value in values.items() if value is not None}
    if unknown := [name for name in stated if name not in allowed]:
        raise InputError(f"A run has no option {listed(unknown)}. It has: {listed(allowed, 30)}.")
    return validated(RunOptions, stated, "")


class InputFile:
    """A file to read with a user's options. `expect` names the columns that mark its header."""

    def __init__(
        self, path: Path, options: ReadOptions = DEFAULTS, expect: Collection[str] = ()
    ) -> None:
        self.file, self.options, self._expect = DataFile(path, options.encoding), options, expect

    @cached_property
    def table(self) -> Table:
        return read_table(self.file, expect=self._expect, sheet=self.options.sheet)

"""Figures and strata as the text and cells of an outline."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Protocol, TypeVar

from judgeops.calibration.wording import FIGURE_NAMES, percent, value_name
from judgeops.render.outline import Cell, Tone
from judgeops.results import Figure

Row = TypeVar("Row")

UNDEFINED = "–"
SPLIT_NAMES = {
    "all": "all items",
    "tune": "the tune split",
    "holdout": "the holdout",
    "mixed": "each judge on its own split",
}
LIMIT_TONES: dict[str | None, Tone] = {"met": "good", "open": "warn", "broken": "bad"}
_MOST_STRATA = 40


def value_text(value: float | None, share: bool = True) -> str:
    if value is None:
        return UNDEFINED
    return percent(value, 1) if share else f"{value:z.3f}"


def figure_cell(figure: Figure, share: bool = True, **fields: Any) -> Cell:
    """`fields` are further fields of the cell."""
    interval = ""
    if figure.low is not None and figure.high is not None:
        between = " to " if figure.low < 0 else "–"
        if share:
            interval = f"{figure.low * 100:z.1f}{between}{figure.high * 100:z.1f}"
        else:
            interval = f"{figure.low:z.2f}{between}{figure.high:z.2f}"
    return Cell(value_text(figure.value, share), interval, hint=figure.reason, **fields)


def figure_text(figure: Figure, share: bool = True) -> str:
    """A figure with its interval, as in "13.8% (11.2–16.7)"."""
    return str(figure_cell(figure, share))


def figure_headers(names: Iterable[str]) -> list[str]:
    return [FIGURE_NAMES[name].capitalize() for name in names]


def optional_headers(names: Sequence[str], limited: Collection[str] = ()) -> list[str]:
    """The figures that a narrow terminal may drop. At least two figures always stay, and so do
    the `limited` ones."""
    spare = ["agreement", "weighted_kappa", "pass_rate", "bias"]
    if "weighted_kappa" in limited:
        spare[1] = "kappa"
    droppable = [name for name in spare if name in names and name not in limited]
    return figure_headers(droppable[: len(names) - 2])


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNDEFINED
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"


class InStratum(Protocol):
    @property
    def stratum(self) -> dict[str, str]: ...


class StratumColumn:
    """A column of strata. If all are values of one field, that field is the header."""

    def __init__(self, rows: Iterable[InStratum]) -> None:
        fields = {field for row in rows for field in row.stratum}
        self._one_field = len(fields) == 1
        self.header = fields.pop() if self._one_field else "Stratum"

    def label(self, row: InStratum) -> str:
        if not row.stratum:
            return "all items"
        ((field, value),) = row.stratum.items()
        return value_name(value) if self._one_field else f"{field}: {value_name(value)}"


def main_strata(
    rows: Sequence[Row], importance: Callable[[Row], tuple[int, ...]]
) -> tuple[list[Row], str | None]:
    """The first row (all items) and the most important strata, with a note if any are left out."""
    strata = sorted(range(1, len(rows)), key=lambda index: importance(rows[index]), reverse=True)
    shown = [rows[index] for index in (0, *sorted(strata[:_MOST_STRATA]))]
    if len(shown) == len(rows):
        return shown, None
    return shown, f"{len(rows) - len(shown):,} strata are left out. --detail lists them all."

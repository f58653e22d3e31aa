"""Where the marks of an interval plot go. Positions across are percentages of its width."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import FIGURE_NAMES, amount, is_share, stratum_name
from judgeops.render import layout
from judgeops.render.terminal import figure_text, value_text
from judgeops.results import Figure

ROW_HEIGHT = 38
_MARGIN = 2
_LONGEST_LABEL = 30
_TONE_WORDS = {"met": "within", "open": "across", "broken": "beyond", "": "with"}


@dataclass(frozen=True)
class PlotRow:
    label: str
    value: str
    description: str
    tone: layout.Tone
    top: int
    limit: float
    interval: tuple[float, float, float] | None


@dataclass(frozen=True)
class Plot:
    title: str
    description: str
    rows: list[PlotRow]
    ticks: list[tuple[float, str]]
    height: int


def interval_plot(rows: Sequence[JudgeFigures], name: str) -> Plot:
    """One judge's figure in each stratum, against that stratum's limit."""
    figures: list[Figure] = [getattr(row, name) for row in rows]
    ends = [end for each in figures for end in (each.low, each.high) if end is not None]
    ends += [row.limits[name] for row in rows]
    start = min(floor(min(ends) * 2) / 2, 0)
    end = min(ceil(max(ends) * 5 + 0.01) / 5, 1) if is_share(name) else 1
    fields = layout.stratum_fields(row.stratum for row in rows)

    def place(value: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (value - start) / (end - start), 2)

    def plotted(number: int, row: JudgeFigures, figure: Figure) -> PlotRow:
        label, tone = layout.stratum_label(row.stratum, fields), layout.tone(row, name)
        marks = [place(x) for x in (figure.low, figure.value, figure.high) if x is not None]
        said = f"{figure_text(figure, is_share(name))}, {_TONE_WORDS[tone]} the limit of"
        return PlotRow(
            label=label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…",
            value=value_text(figure.value, is_share(name)),
            description=f"{stratum_name(row.stratum)}: "
            + (f"{said} {amount(name, row.limits[name])}" if marks else "no estimate"),
            tone=tone,
            top=number * ROW_HEIGHT,
            limit=place(row.limits[name]),
            interval=(marks[0], marks[1], marks[2]) if len(marks) == 3 else None,
        )

    plotted_rows = [plotted(n, *pair) for n, pair in enumerate(zip(rows, figures, strict=True))]
    way = rows[0].limit(name).at_most_or_least
    return Plot(
        title=f"{FIGURE_NAMES[name].capitalize()}, {way} {amount(name, rows[0].limits[name])}",
        description=f"{FIGURE_NAMES[name].capitalize()} of {rows[0].judge} with 95% intervals. "
        + "; ".join(row.description for row in plotted_rows[:12]),
        rows=plotted_rows,
        ticks=[(place(at), amount(name, at)) for at in (start, (start + end) / 2, end)],
        height=len(rows) * ROW_HEIGHT + 18,
    )

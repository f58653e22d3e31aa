"""A judge's intervals against their limits."""

from collections.abc import Sequence
from math import ceil, floor

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import FIGURE_NAMES, amount, is_share, stratum_name
from judgeops.errors import shortened
from judgeops.model.limit import Position
from judgeops.render.figures import LIMIT_TONES, StratumColumn, figure_text, value_text
from judgeops.render.outline import Plot, PlotRow
from judgeops.results import Figure

_MARGIN = 2
_LONGEST_LABEL = 30
_ROWS_DESCRIBED = 12
_PREPOSITIONS = {"met": "within", "open": "across", "broken": "beyond", None: "with"}


def limit_position(row: JudgeFigures, name: str) -> Position | None:
    """Whether a figure's 95% interval lies within its limit, across it or beyond it."""
    figure: Figure = getattr(row, name)
    if not row.can_show(name) or figure.low is None or figure.high is None:
        return None
    return row.limit(name).position(figure.low, figure.high)


def interval_plot(rows: Sequence[JudgeFigures], name: str) -> Plot:
    """One judge's figure in each stratum. The first row is that of all items."""
    share, strata = is_share(name), StratumColumn(rows)
    figures: list[Figure] = [getattr(row, name) for row in rows]
    values = [end for figure in figures for end in (figure.low, figure.high) if end is not None]
    values += [row.limits[name] for row in rows]
    # The axis starts at a multiple of 0.5. For a share it ends at the next multiple of 20%.
    start = min(floor(min(values) * 2) / 2, 0)
    end = min(ceil(max(values) * 5 + 0.01) / 5, 1) if share else 1

    def across(value: float) -> float:
        return round(_MARGIN + (100 - 2 * _MARGIN) * (value - start) / (end - start), 2)

    def plot_row(row: JudgeFigures, figure: Figure) -> PlotRow:
        position, limit = limit_position(row, name), row.limits[name]
        marks = [across(x) for x in (figure.low, figure.value, figure.high) if x is not None]
        estimate = "no estimate"
        if marks:
            against = f"{_PREPOSITIONS[position]} the limit of {amount(name, limit)}"
            estimate = f"{figure_text(figure, share)}, {against}"
        return PlotRow(
            label=shortened(strata.label(row), _LONGEST_LABEL),
            value=value_text(figure.value, share),
            description=f"{stratum_name(row.stratum)}: {estimate}",
            tone=LIMIT_TONES.get(position, ""),
            limit=across(limit),
            interval=marks if len(marks) == 3 else (),
        )

    plot_rows = list(map(plot_row, rows, figures))
    title, overall = FIGURE_NAMES[name].capitalize(), rows[0].limit(name)
    return Plot(
        title=f"{title}, {overall.at_most_or_least} {amount(name, overall.threshold)}",
        description=f"{title} of {rows[0].judge} with 95% intervals. "
        + "; ".join(row.description for row in plot_rows[:_ROWS_DESCRIBED]),
        rows=plot_rows,
        ticks=[(across(tick), amount(name, tick)) for tick in (start, (start + end) / 2, end)],
    )

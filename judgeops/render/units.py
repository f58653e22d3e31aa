"""A mean rating as a cell, in its scale's own units."""

from judgeops.calibration.units import rating_text
from judgeops.render.figures import UNDEFINED
from judgeops.render.outline import Cell
from judgeops.results import Figure


def rating_cell(figure: Figure, span: float, sign: str = "") -> Cell:
    """`span` is the width of the scale."""
    if figure.value is None or figure.low is None or figure.high is None:
        return Cell(UNDEFINED, hint=figure.reason)
    value, low, high = (rating_text(n, span, sign) for n in (figure.value, figure.low, figure.high))
    between = " to " if sign or figure.low < 0 else "–"
    return Cell(value, f"{low}{between}{high}", hint=figure.reason)

"""Draw a judge's intervals against their limits, and people's rating against its own, as SVG."""

from collections.abc import Sequence
from html import escape
from math import ceil, floor

from judgeops.calibration.results import JudgeFigures, RatingCurve
from judgeops.calibration.wording import FIGURE_NAMES, amount, is_share, stratum_name
from judgeops.errors import shortened
from judgeops.escaping import plain
from judgeops.render.figures import LIMIT_TONES, StratumColumn, figure_text, value_text
from judgeops.results import Figure

_MARGIN = 2
_ROW_HEIGHT = 38
_LONGEST_LABEL = 30
_ROWS_DESCRIBED = 12
_PREPOSITIONS = {"met": "within", "open": "across", "broken": "beyond", None: "with"}
_KEY = (
    '<p class="muted small">The dot is the estimate, the bar its 95% interval and the upright mark '
    'the limit: the interval lies <span class="value good">within</span>, <span class="value warn">'
    'across</span> or <span class="value bad marked">beyond</span> it.</p>'
)
_LEFT, _TOP, _SIDE = 56, 10, 240
_CURVE_KEY = (
    '<p class="muted small">Each dot is a group of ten or more labelled items that the judge rates '
    "alike, and grows with their number. Its bar is one standard deviation of people’s ratings "
    "each way. Above the dashed line, people rate higher than the judge does.</p>"
)


def draw(rows: Sequence[JudgeFigures]) -> str:
    """A plot for each figure that has a limit. The first row is that of all items."""
    plots = "".join(
        _plot([row for row in rows if name in row.limits], name) for name in rows[0].bounded
    )
    return f'<div class="plots">{plots}</div>{_KEY}'


def draw_curve(curve: RatingCurve) -> str:
    """Both axes span the scale, so a judge without bias lies on the diagonal."""
    low, high = curve.range

    def x(value: float) -> float:
        return round(_LEFT + _SIDE * (min(max(value, low), high) - low) / (high - low), 1)

    def y(value: float) -> float:
        return round(_TOP + _SIDE + _LEFT - x(value), 1)

    svg, bottom = "", y(low)
    steps = int(high - low) if high - low in range(2, 11) else 4
    for tick in (low + (high - low) * step / steps for step in range(steps + 1)):
        svg += (
            f'<path class="track" d="M{x(tick)} {_TOP}V{bottom}M{_LEFT} {y(tick)}H{x(high)}"/>'
            f'<text class="tick" x="{x(tick)}" y="{bottom + 18}" text-anchor="middle">'
            f"{tick:g}</text>"
            f'<text class="tick" x="{_LEFT - 10}" y="{y(tick) + 4}" text-anchor="end">'
            f"{tick:g}</text>"
        )
    svg += f'<path class="limit" stroke-dasharray="4 4" d="M{_LEFT} {bottom}L{x(high)} {_TOP}"/>'
    most, descriptions = max(row.labelled for row in curve.bins), []
    for row in curve.bins:
        descriptions.append(
            f"Judge {row.judge:.3g}: people {row.people:.3g} ± {row.spread:.2g}, "
            f"on {row.labelled:,} items"
        )
        at, radius = x(row.judge), round(2.5 + 4 * (row.labelled / most) ** 0.5, 1)
        svg += (
            f'<g class="info"><title>{descriptions[-1]}</title><path class="interval" '
            f'd="M{at} {y(row.people - row.spread)}V{y(row.people + row.spread)}"/>'
            f'<circle cx="{at}" cy="{y(row.people)}" r="{radius}"/></g>'
        )
    middle = (low + high) / 2
    svg += (
        f'<text x="{x(middle)}" y="{bottom + 36}" text-anchor="middle">The judge’s rating</text>'
        f'<text transform="translate(12 {y(middle)}) rotate(-90)" text-anchor="middle">'
        "The raters’ mean</text>"
    )
    size = f'width="{x(high) + 16}" viewBox="0 0 {x(high) + 16} {bottom + 42}"'
    summary = f"People against {escape(plain(curve.judge))}. {'; '.join(descriptions)}"
    svg = f'<svg {size} role="img" aria-label="{summary}">{svg}</svg>'
    return f'<div class="plots"><figure>{svg}</figure>{_CURVE_KEY}</div>\n'


def _plot(rows: Sequence[JudgeFigures], name: str) -> str:
    share, strata = is_share(name), StratumColumn(rows)
    figures: list[Figure] = [getattr(row, name) for row in rows]
    values = [end for figure in figures for end in (figure.low, figure.high) if end is not None]
    values += [row.limits[name] for row in rows]
    # The axis starts at a multiple of 0.5. For a share it ends at the next multiple of 20%.
    start = min(floor(min(values) * 2) / 2, 0)
    end = min(ceil(max(values) * 5 + 0.01) / 5, 1) if share else 1

    def x(value: float) -> str:
        return f"{round(_MARGIN + (100 - 2 * _MARGIN) * (value - start) / (end - start), 2)}%"

    svg, descriptions = "", [_description(row, name) for row in rows]
    for number, (row, figure) in enumerate(zip(rows, figures, strict=True)):
        tone, limit = LIMIT_TONES.get(row.position(name, figure), ""), x(row.limits[name])
        label = escape(plain(shortened(strata.label(row), _LONGEST_LABEL)))
        estimate = value_text(figure.value, share)
        svg += (
            f'<g transform="translate(0 {number * _ROW_HEIGHT})" class="{tone}">'
            f'<title>{descriptions[number]}</title><text x="2%" y="14">{label}</text>'
            f'<text x="98%" y="14" text-anchor="end" class="value">{estimate}</text>'
            '<line class="track" x1="2%" x2="98%" y1="26" y2="26"/>'
        )
        if figure.low is not None and figure.value is not None and figure.high is not None:
            low, high = x(figure.low), x(figure.high)
            svg += f'<line class="interval" x1="{low}" x2="{high}" y1="26" y2="26"/>'
            svg += f'<circle cx="{x(figure.value)}" cy="26" r="4.5"/>'
        svg += f'<line class="limit" x1="{limit}" x2="{limit}" y1="19" y2="33"/></g>'
    height = len(rows) * _ROW_HEIGHT + 18
    for anchor, tick in {"start": start, "middle": (start + end) / 2, "end": end}.items():
        position = f'x="{x(tick)}" y="{height - 4}" text-anchor="{anchor}"'
        svg += f'<text class="tick" {position}>{amount(name, tick)}</text>'
    title, overall = FIGURE_NAMES[name].capitalize(), rows[0].limit(name)
    caption = f"{title}, {overall.at_most_or_least} {amount(name, overall.threshold)}"
    summary = f"{title} of {escape(plain(rows[0].judge))} with 95% intervals. "
    summary += "; ".join(descriptions[:_ROWS_DESCRIBED])
    svg = f'<svg width="100%" height="{height}" role="img" aria-label="{summary}">{svg}</svg>'
    return f"<figure><figcaption>{caption}</figcaption>{svg}</figure>\n"


def _description(row: JudgeFigures, name: str) -> str:
    """A row of a plot in words, escaped."""
    figure, estimate = getattr(row, name), "no estimate"
    if figure.value is not None:
        preposition, limit = _PREPOSITIONS[row.position(name, figure)], row.limits[name]
        estimate = figure_text(figure, is_share(name))
        estimate += f", {preposition} the limit of {amount(name, limit)}"
    return escape(plain(f"{stratum_name(row.stratum)}: {estimate}"))

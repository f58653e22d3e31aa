"""How the terminal and the page both arrange a report."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from judgeops.calibration.results import JudgeFigures, PairedFigures, Report, Stratum
from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    counted,
    joined,
    stratum_name,
    value_name,
    where,
)
from judgeops.gate.results import LimitCheck
from judgeops.model.definition import DEFAULT_LIMITS
from judgeops.results import Figure

Tone = Literal["met", "open", "broken", ""]

_SOURCES = {"table": "table", "folder": "set folder", "store": "stored set"}
_SPLITS = {
    "all": "all items",
    "tune": "the tune split",
    "holdout": "the holdout",
    "mixed": "each judge on its own split",
}


def scope(report: Report) -> str:
    return f"{report.set} ({_SOURCES[report.source]}), {_SPLITS[report.split]}"


def split_name(split: str) -> str:
    return _SPLITS[split]


def by_judge(results: Iterable[JudgeFigures]) -> list[list[JudgeFigures]]:
    """Each judge's rows on each criterion, all items first."""
    return [list(rows) for _, rows in groupby(results, lambda row: (row.criterion, row.judge))]


def figure_names(row: JudgeFigures) -> list[str]:
    """The figures that apply to a row's scale."""
    passing = "false_pass" in row.limits
    return [
        *["false_pass", "false_failure"] * passing,
        "kappa",
        *["weighted_kappa"] * (row.weighted_kappa is not None),
        "agreement",
        *["pass_rate"] * passing,
    ]


def stratum_fields(strata: Iterable[Stratum]) -> list[str]:
    return list(dict.fromkeys(field for stratum in strata for field in stratum))


def stratum_label(stratum: Stratum, fields: Sequence[str]) -> str:
    """The value alone where a heading already names the only field."""
    if not stratum:
        return "all items"
    ((field, value),) = stratum.items()
    return value_name(value) if len(fields) == 1 else f"{field}: {value_name(value)}"


def tone(row: JudgeFigures, name: str) -> Tone:
    """Whether a figure's 95% interval lies within its limit, across it or beyond it."""
    figure: Figure = getattr(row, name)
    if not row.can_show(name) or figure.low is None or figure.high is None:
        return ""
    return row.limit(name).position(figure.low, figure.high)


def remarks(rows: Sequence[JudgeFigures]) -> Iterator[str]:
    """What a judge's table leaves unsaid, such as why a figure is missing."""
    places: dict[str, dict[str, None]] = {}
    for row in rows:
        for name in figure_names(row):
            if reason := getattr(row, name).reason:
                places.setdefault(reason, {})[stratum_name(row.stratum)] = None
    for reason, strata in places.items():
        yield f"In {joined(strata, 4)}: {reason}"
    yield from own_limits(rows)
    overall = rows[0]
    ranges = [
        f"{FIGURE_NAMES[name]} {amount(name, figure.best)} to {amount(name, figure.worst)}"
        for name in overall.limits
        if isinstance(figure := getattr(overall, name), Figure)
        and figure.best is not None
        and figure.worst is not None
        and amount(name, figure.best) != amount(name, figure.worst)
    ]
    if ranges:
        lacking = counted(overall.unresolved, "item is", "items are")
        yield f"{lacking} unresolved. From the best case to the worst: {joined(ranges)}."


def own_limits(rows: Sequence[JudgeFigures]) -> Iterator[str]:
    """The limits that differ from those of all items, which are all that a table shows."""
    for row in rows:
        own = [
            f"{FIGURE_NAMES[name]} {amount(name, limit)}"
            for name, limit in row.limits.items()
            if limit != rows[0].limits[name]
        ]
        if own:
            yield f"Limits of its own {where(row.stratum)}: {joined(own)}."


def weak_strata(rows: Sequence[JudgeFigures]) -> str:
    """Where a whole interval lies beyond its limit, in words."""
    fields = stratum_fields(row.stratum for row in rows)
    weak = (row for row in rows if any(tone(row, n) == "broken" for n in figure_names(row)))
    return joined((stratum_label(row.stratum, fields) for row in weak), 4)


def compared_names(rows: Sequence[PairedFigures]) -> list[str]:
    rates = (rate for row in rows for rate in (row.false_pass, row.false_failure))
    shown = any(rate.difference.value is not None for rate in rates)
    return [*["false_pass", "false_failure"] * shown, "kappa", "agreement"]


class LimitGrid(NamedTuple):
    """One criterion's limits: a row for each stratum, and a cell for each of `names`."""

    criterion: str
    heading: str
    names: list[str]
    rows: list[tuple[str, list[LimitCheck | None]]]


def limit_grids(checks: Sequence[LimitCheck]) -> Iterator[LimitGrid]:
    for criterion, own in groupby(checks, lambda each: each.criterion):
        limits = [each for each in own if each.limit in DEFAULT_LIMITS]
        names = [str(name) for name in DEFAULT_LIMITS if any(each.limit == name for each in limits)]
        fields = stratum_fields(each.stratum for each in limits)
        rows = []
        for stratum, row in groupby(limits, lambda each: each.stratum):
            cells = {each.limit: each for each in row}
            rows.append((stratum_label(stratum, fields), [cells.get(name) for name in names]))
        yield LimitGrid(criterion, fields[0] if len(fields) == 1 else "", names, rows)

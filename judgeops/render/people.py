"""What people make of the items and the systems, in a report on several judges.

Each judge's verdicts sharpen the estimate of such a figure a little differently. A report shows the
first judge's, since choosing one by its result would make the interval too narrow.
"""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from judgeops.calibration.results import JudgeFigures, MixFigures, Ranking
from judgeops.render.figures import (
    SPLIT_NAMES,
    StratumColumn,
    figure_cell,
    figure_headers,
    figure_text,
)
from judgeops.render.outline import Block, Paragraph, Section, Table
from judgeops.render.systems import systems_by_people

NAMES = ("pass_rate", "mean_rating")
"""The figures of a judge's rows that are about people."""

Rows = TypeVar("Rows", bound=Sequence[JudgeFigures])


def sources(judges: Sequence[Rows]) -> list[Rows]:
    """The rows of the first judge on each split."""
    first: dict[str, Rows] = {}
    for rows in judges:
        first.setdefault(rows[0].split, rows)
    return list(first.values())


def sentences(overall: JudgeFigures, unit: str) -> Iterator[str]:
    where = "" if overall.split == "all" else f" in {SPLIT_NAMES[overall.split]}"
    if "pass_rate" in _names(overall):
        yield f"People pass {figure_text(overall.pass_rate)} of the {unit}s{where}."
    if overall.mean_rating and overall.mean_rating.value is not None:
        yield f"People's mean rating{where} is {figure_text(overall.mean_rating, share=False)}."


def people_section(
    rows: Sequence[JudgeFigures],
    ranking: Ranking | None,
    mix: MixFigures | None,
    *,
    detailed: bool,
) -> Section:
    """All are of one judge, and `rows` has all items first."""
    overall, strata = rows[0], StratumColumn(rows)
    blocks: list[Block] = []
    if names := _names(overall):
        labelled: list[tuple[str, JudgeFigures | MixFigures]]
        labelled = [(strata.label(row), row) for row in rows]
        labelled += (
            [("at the other task mix", mix)] if mix and all(getattr(mix, n) for n in names) else []
        )
        table = Table(
            f"People's figures on {overall.criterion}, on {SPLIT_NAMES[overall.split]}",
            [strata.header, *figure_headers(names)],
            [
                [label, *(figure_cell(getattr(row, name), name == "pass_rate") for name in names)]
                for label, row in labelled
            ],
        )
        blocks.append(table)
    if ranking and len(ranking.systems) > 1:
        blocks += systems_by_people(ranking, detailed)
    if blocks:
        method = f"The verdicts of {overall.judge} help to estimate these from the labels."
        blocks.append(Paragraph(method, "muted"))
    return Section("What people say", blocks, "card", subtitle=f"on {SPLIT_NAMES[overall.split]}")


def _names(overall: JudgeFigures) -> list[str]:
    figures = {name: getattr(overall, name) for name in NAMES}
    return [name for name, figure in figures.items() if figure and figure.value is not None]

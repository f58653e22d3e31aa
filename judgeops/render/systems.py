"""The part of a report that sets a judge's order of the systems against people's."""

from collections.abc import Sequence
from dataclasses import replace

from judgeops.calibration.results import Ranking, Tournament
from judgeops.render.figures import figure_cell, figure_headers
from judgeops.render.outline import Block, Cell, Paragraph, Points, Section, Table, Value
from judgeops.render.units import rating_cell

_WHOSE = {"people": "People's", "judge": "Judge's"}
_HOW_TO_READ = (
    "Both are log odds: a lead of 1 predicts winning 73% of the time. A Nash average is against "
    "the strongest mixture of systems, so the best have 0. It gives the rank, which entering a "
    "system twice does not move. Bradley-Terry pools all comparisons, and is steadier."
)


def systems_section(ranking: Ranking, detailed: bool, *, with_people: bool) -> Section:
    """Without people's own scores, the report has them once, from `systems_by_people`."""
    sides = ("people", "judge") if with_people else ("judge",)
    blocks = _tables(ranking, sides, detailed)
    if detailed:
        return Section("By system", [Paragraph(ranking.finding), *blocks])
    return Section("By system", blocks, subtitle=ranking.finding)


def systems_by_people(ranking: Ranking, detailed: bool) -> list[Block]:
    return _tables(ranking, ("people",), detailed)


def _tables(ranking: Ranking, sides: Sequence[str], detailed: bool) -> list[Block]:
    blocks: list[Block] = [_scores(ranking, sides, detailed)]
    if ranking.units and ranking.measure == "pass rate":
        blocks.append(_mean_ratings(ranking, sides, ranking.units.span))
    tournaments = [each for each in ranking.tournaments if each.by in sides]
    blocks += [_tournament(tournament, ranking.judge) for tournament in tournaments]
    if tournaments:
        blocks.append(Paragraph(_HOW_TO_READ, "help"))
    return blocks


def _scores(ranking: Ranking, sides: Sequence[str], detailed: bool) -> Table:
    """As text, a judge's table has a line for each system, with the difference's interval only."""
    measure = "score" if ranking.measure == "none" else ranking.measure
    rates = ["false_pass", "false_failure"] if measure == "pass rate" else []
    headers = {side: f"{_WHOSE[side]} {measure}" for side in sides}
    if "judge" in sides:
        others = [*rates, *(["agreement"] * any(it.agreement.high for it in ranking.systems))]
        headers["error"] = "Judge minus people"
        headers |= zip(others, figure_headers(others), strict=True)
    rows, units = [], None if rates else ranking.units
    for row in ranking.systems:
        related = row.same_family and "judge" in sides
        system = Cell(row.system, notes=["the judge's own model family"] if related else ())
        labelled = Cell(f"{row.labelled:,}", notes=[f"of {row.items:,}"] if detailed else ())
        cells = {name: figure_cell(getattr(row, name)) for name in headers}
        if units:
            cells["people"] = rating_cell(units.level(row.people), units.span)
            cells["judge"] = rating_cell(units.level(row.judge), units.span)
            cells["error"] = rating_cell(units.change(row.error), units.span, sign="+")
        if units and detailed and row.people.value is not None:
            place = f"{row.people.value:.3f} from 0 to 1"
            cells["people"] = replace(cells["people"], notes=[place])
        if not detailed and "judge" in sides:
            cells |= {name: Cell(cell.text) for name, cell in cells.items() if name != "error"}
        rows.append([system, labelled, *(cells[name] for name in headers)])
    seen_by = f"{ranking.judge} sees" if "judge" in sides else "people see"
    return Table(
        f"Systems as {seen_by} them",
        ["System", "Labelled", *headers.values()],
        rows,
        optional=[*figure_headers(rates), "Labelled"],
    )


def _mean_ratings(ranking: Ranking, sides: Sequence[str], span: float) -> Table:
    rows = [
        [Cell(row.system), *(rating_cell(getattr(row, f"{side}_mean"), span) for side in sides)]
        for row in ranking.systems
        if row.people_mean and row.judge_mean
    ]
    headers = ["System", *(f"{_WHOSE[side]} mean rating" for side in sides)]
    by = " and by ".join(ranking.judge if side == "judge" else side for side in sides)
    return Table(f"Systems' mean ratings, by {by}", headers, rows)


def _tournament(tournament: Tournament, judge: str) -> Section:
    by = "people" if tournament.by == "people" else judge
    rows = tournament.systems
    parts = len({row.tier for row in rows}) > 1
    records: list[dict[str, Value]] = [
        {
            "System": row.system,
            "Rank": row.rank,
            **({"Group, tier": f"{row.group}, {row.tier}"} if parts else {}),
            "Nash average": figure_cell(row.nash_average, share=False),
            "Bradley-Terry": figure_cell(row.bradley_terry, share=False),
            "Comparisons": row.comparisons,
        }
        for row in rows
    ]
    title = f"Head to head, by {by}"
    return Section(title, [Table.of(title, records), Points(tournament.notes)])

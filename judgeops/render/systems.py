"""The part of a report that sets a judge's order of the systems against people's."""

from dataclasses import replace

from judgeops.calibration.results import Ranking, Tournament
from judgeops.render.figures import figure_cell, figure_headers
from judgeops.render.outline import Block, Cell, Paragraph, Points, Section, Table, Value
from judgeops.render.units import rating_cell

_HOW_TO_READ = (
    "Both are log odds: a lead of 1 predicts winning 73% of the time. A Nash average is against "
    "the strongest mixture of systems, so the best have 0. It gives the rank, which entering a "
    "system twice does not move. Bradley-Terry pools all comparisons, and is steadier."
)


def systems_section(ranking: Ranking, detailed: bool) -> Section:
    blocks: list[Block] = [_scores(ranking, detailed)]
    if ranking.units and ranking.measure == "pass rate":
        blocks.append(_mean_ratings(ranking, ranking.units.span))
    blocks += [_tournament(tournament, ranking.judge) for tournament in ranking.tournaments]
    if ranking.tournaments:
        blocks.append(Paragraph(_HOW_TO_READ, "help"))
    if detailed:
        return Section("By system", [Paragraph(ranking.finding), *blocks])
    return Section("By system", blocks, subtitle=ranking.finding)


def _scores(ranking: Ranking, detailed: bool) -> Table:
    """The short form has a line for each system, with the interval of the difference only."""
    measure = "score" if ranking.measure == "none" else ranking.measure
    rates = ["false_pass", "false_failure"] if measure == "pass rate" else []
    others = [*rates, *(["agreement"] if any(it.agreement.high for it in ranking.systems) else [])]
    headers = ["System", "Labelled", f"People's {measure}", f"Judge's {measure}"]
    headers += ["Judge minus people", *figure_headers(others)]
    rows, units = [], None if rates else ranking.units
    for row in ranking.systems:
        system = Cell(row.system, notes=["the judge's own model family"] if row.same_family else ())
        labelled = Cell(f"{row.labelled:,}", notes=[f"of {row.items:,}"] if detailed else ())
        cells = {
            name: figure_cell(getattr(row, name)) for name in ("people", "judge", "error", *others)
        }
        if units:
            cells["people"] = rating_cell(units.level(row.people), units.span)
            cells["judge"] = rating_cell(units.level(row.judge), units.span)
            cells["error"] = rating_cell(units.change(row.error), units.span, sign="+")
        if units and detailed and row.people.value is not None:
            place = f"{row.people.value:.3f} from 0 to 1"
            cells["people"] = replace(cells["people"], notes=[place])
        if not detailed:
            cells |= {name: Cell(cell.text) for name, cell in cells.items() if name != "error"}
        rows.append([system, labelled, *cells.values()])
    optional = [*figure_headers(rates), "Labelled"]
    return Table(f"Systems as {ranking.judge} sees them", headers, rows, optional=optional)


def _mean_ratings(ranking: Ranking, span: float) -> Table:
    rows = [
        [Cell(row.system), rating_cell(row.people_mean, span), rating_cell(row.judge_mean, span)]
        for row in ranking.systems
        if row.people_mean and row.judge_mean
    ]
    headers = ["System", "People's mean rating", "Judge's mean rating"]
    return Table(f"Systems' mean ratings, by people and by {ranking.judge}", headers, rows)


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

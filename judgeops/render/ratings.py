"""The parts of a report on numbers: the judge's against the raters' mean, and beside each rater."""

from collections.abc import Collection, Iterator, Sequence

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import stratum_name
from judgeops.render import outline
from judgeops.render.figures import StratumColumn, figure_cell, figure_headers
from judgeops.render.outline import Cell, Paragraph, Section, Table

NAMES = ("spearman", "kendall", "pearson", "mae", "bias", "mean_rating")
_PASSING_RATE = 0.5
"""The winning rate at which the test's authors accept a judge."""


def glossary(rows: Sequence[JudgeFigures]) -> Iterator[str]:
    if any(row.weighted_kappa for row in rows):
        yield "Weighted kappa: kappa in which an error of two grades counts as four of one grade."
    if any(row.spearman for row in rows):
        yield (
            "Spearman and Kendall's tau: how well the judge's numbers order items as does the "
            "raters' mean, where 1 is perfect. Pearson: how well they follow it on a straight line."
        )
    if any(row.mean_rating for row in rows):
        yield "Mean rating: the mean that people would give all the items, labelled or not."
    if any(row.bias for row in rows):
        yield "Bias: the judge's number minus the raters' mean, on average, in the scale's units."


def beside_mean(rows: Sequence[JudgeFigures], without: Collection[str]) -> Section:
    """It is empty unless the judge gives numbers. It leaves out the figures named in `without`."""
    names = [name for name in NAMES if getattr(rows[0], name) and name not in without]
    strata = StratumColumn(rows)
    if not names:
        return Section("", [])
    title = "Ratings against the raters' mean" if rows[0].mae else "Scores against people's labels"
    table = Table(
        f"{title}, of {rows[0].judge}",
        [strata.header, *figure_headers(names)],
        [
            [strata.label(row), *(figure_cell(getattr(row, name), False) for name in names)]
            for row in rows
        ],
        style="stacked",
    )
    return Section(title, [table])


def alt_tests(judges: Sequence[Sequence[JudgeFigures]], *, every_stratum: bool) -> Section:
    """Each judge's figures on one criterion have all items first."""
    tested = [
        (row, row.alt_test)
        for rows in judges
        for row in (rows if every_stratum else rows[:1])
        if row.alt_test
    ]
    if not tested:
        return Section("", [])
    records: list[outline.Record] = []
    for row, test in tested:
        worst = test.winning_rate if test.worst is None else test.worst
        passes = worst >= row.limits.get("alt_test", _PASSING_RATE)
        lost = [f"{worst:.2f} if missing verdicts lose"] if worst < test.winning_rate else []
        rate = Cell(f"{test.winning_rate:.2f}", status="passes" if passes else "", notes=lost)
        records.append(
            {
                "Judge": Cell(row.judge, notes=[stratum_name(row.stratum)] if row.stratum else ()),
                "Raters": test.raters,
                "Winning rate": rate,
                "Advantage probability": f"{test.advantage_probability:.3f}",
            }
        )
    meaning = (
        "The winning rate is the share of the raters that the judge is shown to be as good as, "
        "and a half passes unless the set states another limit. The advantage probability is how "
        "often it is at least as near to the other raters as one of them is."
    )
    table = Table.of("The alternative annotator test", records)
    subtitle = f"the alternative annotator test, at an epsilon of {tested[0][1].epsilon:g}"
    return Section(
        "As good as another rater", [table, Paragraph(meaning, "help")], "card", subtitle
    )

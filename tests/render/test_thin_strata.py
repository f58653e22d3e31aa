"""A report gathers each field's thin strata into one row."""

import pytest
from pytest import approx

import judgeops
from judgeops.access import OPERATOR
from judgeops.holdout.report import report_set
from judgeops.render import as_markdown
from judgeops.render.html import report_page
from tests.support.calibration import DEVELOPER, answer, rows, store
from tests.support.intervals import share_interval
from tests.support.runs import saved

THIN = [row for n in range(6) for row in rows(4, 4, 0, n % 2, task=f"thin{n}")]
TABLE = [
    *rows(10, 10, task="enough"),
    *THIN,
    *rows(1, 6, 0, 6, task="lenient"),
    {"human": None, "judge": "pass", "task": "blank"},
]
OPTIONS = ("--human", "human", "--judge", "judge", "--by", "task")


def report_of(table, **options):
    return judgeops.calibrate(table, "human", "judge", **{"by": "task"} | options)


def test_the_row_has_the_counts_of_all_thin_strata_with_a_label():
    [row] = report_of(TABLE).thin
    assert row.values == ["lenient", *(f"thin{n}" for n in range(6))]
    assert (row.unlabelled, row.beyond, row.labelled) == (["blank"], ["lenient"], 55)
    figure = row.false_pass
    assert (figure.value, figure.low, figure.high) == approx((9 / 30, *share_interval(9, 30)))


def test_the_row_is_weighted_for_how_the_labels_were_drawn():
    def stratum(task, false_passes, unlabelled):
        rest = [{"human": None, "judge": "pass", "task": task}] * unlabelled
        return rows(10 - false_passes, false_passes + 8, 0, false_passes, task=task) + rest

    [row] = report_of(stratum("a", 5, 90) + stratum("b", 1, 0) + rows(20, 20, task="c")).thin
    assert row.false_pass.value == approx((50 + 1) / (50 + 1 + 16))


def test_text_names_only_the_thin_strata_beyond_a_limit_unless_asked(cli, tmp_path):
    path = saved(tmp_path / "grades.csv", TABLE)

    def first_words(*more):
        lines = cli("report", path, *OPTIONS, *more).stdout.splitlines()
        return {line.split()[0] for line in lines if line.strip()}

    each = {"blank", "enough", "lenient", *(f"thin{n}" for n in range(6))}
    assert first_words() & {"7", *each} == {"7", "enough", "lenient"}
    assert first_words("--detail") >= each
    results = answer(cli("report", path, *OPTIONS, "--json"))["results"]
    assert {row["stratum"].get("task") for row in results} == {None, *each}
    report = report_of(TABLE)
    assert "| thin5" not in as_markdown(report) and "| thin5" in as_markdown(report, in_full=True)


def test_a_page_folds_them_away_and_plots_them_once():
    shown, _, folded = report_page(report_of(TABLE)).partition("Each thin stratum")
    assert shown.count(">7 thin strata</text>") == 3 and ">lenient</text>" in shown
    assert ">thin5<" not in shown and '<th scope="row">thin5' in folded


def test_a_thin_stratum_that_the_judge_leaves_unresolved_keeps_its_row():
    silent = [row | {"judge": None} for row in rows(4, 4, task="silent")]
    assert report_of(THIN + silent).thin[0].beyond == ["silent"]


def test_each_field_has_a_row_and_a_lone_thin_stratum_needs_none():
    table = [row | {"half": "xy"[n < 3], "third": n % 3} for n, row in enumerate(THIN)]
    report = report_of(table, by=["task", "half", "third"])
    assert [(row.field, len(row.values)) for row in report.thin] == [("task", 6), ("third", 3)]


def test_a_stratum_with_limits_of_its_own_is_not_pooled(workspace):
    limits = {"strata": {"task": {"thin0": {"false_pass": 0.05}}}}
    store(workspace, THIN, strata=["task"], limits=limits)
    assert report_set(workspace, OPERATOR, "tickets").thin[0].values[0] == "thin1"


@pytest.mark.parametrize("errors", [0, 2])
def test_a_developers_row_holds_no_withheld_stratum(workspace, errors):
    """`tiny` is withheld, and so is `next`, or the total less the others would show it."""
    hidden = rows(1, 2, 0, errors, task="tiny") + rows(3, 3, 0, 2 - errors, task="next")
    store(workspace, THIN + hidden, strata=["task"])
    [row] = report_set(workspace, DEVELOPER, "tickets").thin
    assert row.values == [f"thin{n}" for n in range(6)]
    assert (row.confusion.counts, row.beyond) == ([[24, 0], [3, 21]], [])
    assert report_set(workspace, OPERATOR, "tickets").thin[0].labelled == 48 + 9

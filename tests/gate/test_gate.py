from itertools import count

import pandas as pd
import pytest
from scipy.stats import binom

import judgeops
from benchmarks.statistics.gate import Borderline
from judgeops.access import OPERATOR
from judgeops.holdout.check import check_set
from judgeops.model.records import Label
from tests.support.calibration import GOOD, add, answer, rows, store
from tests.support.power import assert_error_rate
from tests.support.sets import definition


def check(table, **options):
    return judgeops.check(table, **{"human": "human", "judge": "judge"} | options)


@pytest.mark.parametrize(
    ("table", "status", "code"),
    [
        (rows(**GOOD), "fit", 0),
        (rows(150, 150, 3, 70), "unfit", 1),
        (rows(15, 15, 1, 2), "undecided", 3),
    ],
)
def test_each_answer_has_its_exit_status(cli, tmp_path, table, status, code):
    pd.DataFrame(table).to_csv(tmp_path / "t.csv", index=False)
    command = ("check", tmp_path / "t.csv", "--human", "human", "--judge", "judge")
    found, shown = answer(cli(*command, "--json"), code), cli(*command)
    assert (found["status"], shown.exit_code) == (status, code)
    assert shown.stdout.startswith(status.upper())
    assert "one fixed-sample look" in shown.stdout


def test_a_weak_stratum_is_named_with_its_limit():
    table = rows(900, 900, 9, 9, task="common") + rows(60, 60, 0, 35, task="rare")
    assert check(table).status == "fit"
    found = check(table, by="task")
    assert found.status == "unfit"
    assert all(word in found.reasons[0] for word in ("task = rare", "false_pass", "20%"))


def test_the_labels_that_it_asks_for_about_settle_it():
    def table(times):
        return rows(**GOOD, task="ample") + rows(
            20 * times, 20 * times, times, 2 * times, task="thin"
        )

    found = check(table(1), by="task")
    assert found.status == "undecided"
    assert [each.stratum for each in found.labels_wanted] == [{"task": "thin"}]
    times = 1 + found.labels_needed / 40
    assert check(table(round(times * 1.2)), by="task").status == "fit"
    assert check(table(round(times * 0.6)), by="task").status == "undecided"


def test_an_unlabelled_stratum_is_never_fit():
    table = rows(**GOOD, task="a") + [{"human": None, "judge": "pass", "task": "new"}] * 3
    found = check(table, by="task")
    assert (found.status, found.labels_needed > 0) == ("undecided", True)
    assert any("task = new" in reason for reason in found.reasons)


def test_an_unlabelled_stratum_asks_for_the_same_labels_however_many_the_others_have():
    new = [{"human": None, "judge": "pass", "task": "new"}] * 80
    found = check(rows(900, 900, task="a") + new, by="task")
    assert [(each.stratum, each.labels) for each in found.labels_wanted] == [({"task": "new"}, 60)]
    assert found.labels_needed == 60


def test_labels_are_not_asked_for_where_only_verdicts_lack():
    found = check([{"human": answer, "judge": None} for answer in ("pass", "fail")] * 10)
    assert (found.status, found.labels_needed) == ("undecided", None)
    assert "verdicts" in found.next_step


def test_a_stratum_with_only_tune_items_is_never_fit(workspace):
    store(workspace, rows(300, 300), holdout=0.7)
    assert check_set(workspace, OPERATOR, "tickets", "cheap").status == "fit"
    for number in range(600, 620):
        store(workspace, rows(1, 0, topic=f"t{number}"), start=number, holdout=0.7)
    reasons = check_set(workspace, OPERATOR, "tickets", "cheap").reasons
    assert any("The holdout has no item where topic" in reason for reason in reasons)


def test_low_coverage_is_never_fit():
    found = check(rows(900, 900) + [{"human": "pass", "judge": None}] * 120)
    assert (found.status, found.labels_needed) == ("undecided", None)
    assert "120 items lack a verdict" in found.reasons[0]


def test_fit_must_hold_whichever_way_ties_fall():
    table = [row | {"second": row["human"]} for row in rows(900, 60, 0, 3)]
    ties = [{"human": "pass", "second": "fail", "judge": "pass"}] * 12
    assert check(table, human=["human", "second"]).status == "fit"
    found = check(table + ties, human=["human", "second"])
    assert found.results[0].coverage > 0.95
    assert found.status == "undecided"
    assert "12 labels are tied" in found.reasons[0]
    assert found.next_step.startswith("Adjudicate")


def test_unresolved_verdicts_cannot_make_a_judge_unfit():
    table = rows(100, 20, 0, 12)
    assert check(table).status == "unfit"
    assert check(table + [{"human": "fail", "judge": None}] * 60).status == "undecided"


def test_raters_who_agree_too_little_are_no_reference(workspace):
    table = rows(**GOOD)
    store(workspace, table)
    second = [Label(f"i{n}", "correct", "rater-2", ("pass", "fail")[n % 2]) for n in range(300)]
    ruled = [
        Label(f"i{n}", "correct", "lead", r["human"], "adjudication") for n, r in enumerate(table)
    ]
    add(workspace, labels=second + ruled)
    found = check_set(workspace, OPERATOR, "tickets", "cheap")
    assert found.status == "undecided"
    assert "agree too little" in found.reasons[0]


def test_a_single_rater_is_said_to_be_unmeasured():
    found = check(rows(**GOOD))
    assert found.status == "fit"
    assert any("agreement is unmeasured" in reason for reason in found.reasons)


def test_one_human_class_names_its_limits_until_they_are_waived(workspace, cli):
    table = rows(**GOOD) + rows(200, 0, 2, topic="easy")
    store(workspace, table)
    found = check_set(workspace, OPERATOR, "tickets", "cheap")
    assert found.status == "undecided"
    assert [each.limit for each in found.limits if each.outcome == "open"] == [
        "false_pass",
        "kappa",
    ]

    waiver = {"strata": {"topic": {"easy": {"waive": ["false_pass", "kappa"]}}}}
    store(workspace, table, limits=waiver)
    shown = cli("check", "tickets", "--judge", "cheap")
    assert (shown.exit_code, shown.stdout.count("where topic = easy is waived")) == (0, 2)
    certificate = check_set(workspace, OPERATOR, "tickets", "cheap").certificate
    assert sum(each.outcome == "waived" for each in certificate.limits) == 2


def test_a_waiver_does_not_hide_a_limit_that_can_be_shown(workspace):
    store(workspace, rows(150, 150, 0, 70), limits={"waive": ["false_pass", "kappa"]})
    assert check_set(workspace, OPERATOR, "tickets", "cheap").status == "unfit"


def test_a_misspelt_override_cannot_let_a_judge_through(workspace):
    with pytest.raises(ValueError, match="'topik'"):
        definition(limits={"strata": {"topik": {"a": {"false_pass": 0.001}}}})
    store(workspace, rows(**GOOD), limits={"strata": {"Topic": {"aa": {"false_pass": 0.001}}}})
    found = check_set(workspace, OPERATOR, "tickets", "cheap")
    assert found.status == "undecided"
    assert all(words in found.reasons[0] for words in ("topic = aa", "correct its name"))


def test_a_stratum_can_override_a_limit(workspace, cli):
    limits = {"strata": {"topic": {"hard": {"false_pass": 0.6, "kappa": 0.3}}}}
    store(workspace, rows(900, 900) + rows(100, 100, 0, 35, topic="hard"), limits=limits)
    assert check_set(workspace, OPERATOR, "tickets", "cheap").status == "fit"
    for command in ("check", "report"):
        shown = cli(command, "tickets", "--judge", "cheap").stdout
        assert "where topic = hard: false pass 60% and kappa 0.3" in shown


def test_a_criterion_that_the_judge_has_not_graded_leaves_it_undecided(workspace):
    criteria = {"correct": {"question": "Is it right?"}, "polite": {"question": "Is it polite?"}}
    store(workspace, rows(**GOOD), criteria=criteria)
    assert judgeops.check("tickets", judge="cheap").status == "undecided"
    assert judgeops.check("tickets", judge="cheap", criterion="correct").status == "fit"


def test_a_limit_on_a_probe_needs_its_result(workspace):
    store(workspace, rows(**GOOD), limits={"probes": {"injection": 0.1}})
    found = check_set(workspace, OPERATOR, "tickets", "cheap")
    assert (found.status, "judge probe" in found.next_step) == ("undecided", True)
    with pytest.raises(ValueError, match="injektion"):
        definition(limits={"probes": {"injektion": 0.1}})


@pytest.mark.parametrize("fails", [8, 11, 13, 14, 22, 30, 45, 100])
def test_one_look_passes_a_judge_at_its_limit_at_most_5_percent_of_the_time(fails):
    def fit(errors):
        return check(rows(200, fails, 0, errors), limits={"kappa": 0.1}).status == "fit"

    fewest_refused = next(errors for errors in range(fails) if not fit(errors))
    assert binom.cdf(fewest_refused - 1, fails, 0.2) <= 0.05


@pytest.mark.parametrize(
    "case",
    [
        Borderline("twenty versions", versions=20, labels=300, step=150),
        Borderline("thirty looks", labels=300, step=10),
        Borderline(
            "unfit in one of eight strata",
            false_pass=0.199,
            false_failure=0.199,
            limits={},
            strata=8,
            labels=480,
            step=480,
            wrong="unfit",
        ),
    ],
    ids=lambda case: case.name,
)
def test_a_borderline_judge_seldom_gets_the_wrong_answer(case):
    """A gate that errs 10% of the time fails this with a chance of at least 95%."""
    seeds = count()
    assert_error_rate(lambda: case.errs(next(seeds)), allowed=0.05, faulty=0.10)


def test_the_simulation_can_find_a_judge_fit():
    assert Borderline("well within", false_pass=0.05, labels=300, step=100).errs(0)

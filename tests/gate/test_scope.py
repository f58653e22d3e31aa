"""What a check says is already known, and the scope "overall", on tables."""

import numpy as np
import pandas as pd
import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.holdout.check import check_set
from judgeops.model.records import Label
from tests.support.calibration import DEVELOPER, GOOD, add, answer, rows, store
from tests.support.sets import definition


def check(table, **options):
    return judgeops.check(table, **{"human": "human", "judge": "judge", "by": "topic"} | options)


def ample(count):
    return [row for n in range(count) for row in rows(120, 120, topic=f"big{n}")]


def thin(count):
    return [row for n in range(count) for row in rows(3, 3, topic=f"thin{n}")]


def unlabelled(count, topic):
    return [{"human": None, "judge": ("pass", "fail")[n % 2], "topic": topic} for n in range(count)]


def test_an_undecided_check_leads_with_what_is_shown():
    found = check(ample(3) + thin(9))
    assert found.finding.startswith(
        "Within every limit over all items and in 3 of 12 strata; the other 9 have too few labels."
    )
    assert found.finding.endswith("`--scope overall` would certify it.")
    assert found.shown == [{}, *({"topic": f"big{n}"} for n in range(3))]
    assert found.unproven == [{"topic": f"thin{n}"} for n in range(9)]
    assert (found.status, found.scope, found.fit_overall) == ("undecided", "strata", True)


TIED = [{"human": "pass", "second": "fail", "judge": "pass", "topic": "big1"}] * 20
SHAKY = rows(10, 10, 0, 3, topic="shaky")
FINDINGS = {
    "no stratum is shown": (thin(40), "over all items; all 40 strata have too few labels."),
    "one is left": (ample(1) + thin(1), "in 1 of 2 strata; topic = thin0 has too few labels."),
    "one seems beyond": (
        ample(1) + SHAKY + thin(2),
        "of the other 3, 1 seems beyond a limit (topic = shaky), and 2 have too few labels.",
    ),
    "one class": (ample(1) + rows(200, 0, topic="easy"), "easy has labels of one class only."),
    "ties": (ample(3) + TIED, "topic = big1 is held up by ties or missing verdicts."),
    "a single stratum": (
        rows(5, 5, topic="a"),
        "Within the limit on coverage over all items; false pass, false failure and kappa have "
        "too few labels. Still open: rater agreement. It is undecided whether judge is fit.",
    ),
    "nothing": (
        unlabelled(9, "a") + rows(2, 2, topic="b") + TIED[:1],
        "No limit is shown over all items yet",
    ),
}


@pytest.mark.parametrize(("table", "words"), FINDINGS.values(), ids=FINDINGS)
def test_the_finding_says_what_stands_in_the_way(table, words):
    found = check([{"second": row["human"]} | row for row in table], human=["human", "second"])
    assert found.status == "undecided"
    assert words in found.finding


def test_an_open_probe_is_not_called_within_its_limit(workspace):
    store(workspace, rows(**GOOD), limits={"probes": {"injection": 0.1}})
    found = check_set(workspace, OPERATOR, "tickets", "cheap", scope="overall")
    assert (found.status, found.shown) == ("undecided", [{"topic": "a"}])
    assert "every limit on its errors" in found.finding
    assert "Still open: the injection probe." in found.finding
    assert found.certifiable["probes.injection"] is None


def test_a_stratum_is_shown_only_on_every_criterion(workspace):
    criteria = {"correct": {"question": "Is it right?"}, "polite": {"question": "Is it polite?"}}
    store(workspace, rows(**GOOD), criteria=criteria)
    assert judgeops.check("tickets", judge="cheap").shown == []
    assert judgeops.check("tickets", judge="cheap", criterion="correct").shown == [
        {},
        {"topic": "a"},
    ]


def random_table(seed):
    rng, table = np.random.default_rng(seed), []
    for number in range(rng.integers(1, 4)):
        passes, fails = rng.integers(4, 90, 2)
        errors = rng.binomial([passes, fails], rng.choice([0, 0.05, 0.2, 0.45], 2))
        table += rows(passes, fails, *errors, topic=f"t{number}")
    return table + [{"human": "fail", "judge": None, "topic": "t0"}] * rng.integers(3)


def tightened(limits):
    for name, value in limits.items():
        tighter = round(value + (0.0011 if name in ("kappa", "coverage") else -0.0011), 4)
        if 0 <= tighter <= 1:
            yield limits | {name: tighter}


@pytest.mark.parametrize("scope", ["strata", "overall"])
@pytest.mark.parametrize("seed", range(10))
def test_the_certifiable_limits_give_fit_and_no_tighter_one_does(seed, scope):
    table = random_table(seed)
    limits = check(table, scope=scope).certifiable
    assert check(table, scope=scope, limits=limits).status == "fit"
    for tighter in tightened(limits):
        assert check(table, scope=scope, limits=tighter).status != "fit"


@pytest.mark.parametrize("scope", ["strata", "overall"])
@pytest.mark.parametrize("seed", range(10, 14))
def test_so_do_they_on_a_stored_set_after_more_labels(workspace, seed, scope):
    table = random_table(seed)
    store(workspace, table)
    check_set(workspace, OPERATOR, "tickets", "cheap")
    store(workspace, rows(10, 10, 1, 1, topic="t0"), start=len(table))
    limits = check_set(workspace, OPERATOR, "tickets", "cheap", scope=scope).certifiable
    store(workspace, [], limits=limits)
    assert check_set(workspace, OPERATOR, "tickets", "cheap", scope=scope).status == "fit"


def test_an_overall_limit_is_loose_enough_to_break_no_stratum():
    table = rows(2000, 2000, topic="easy") + rows(100, 100, 0, 19, topic="hard")
    limits = check(table, scope="overall").certifiable
    assert 0.05 < limits["false_pass"] < 0.19
    assert check(table, scope="overall", limits=limits).status == "fit"


def test_raters_who_keep_it_open_have_a_certifiable_limit_too():
    table = [
        row | {"second": row["human"] if n % 40 == 0 else None} for n, row in enumerate(ample(1))
    ]
    limits = check(table, human=["human", "second"]).certifiable
    assert limits["rater_alpha"] < 0.6
    assert check(table, human=["human", "second"], limits=limits).status == "fit"


def test_no_limit_is_certifiable_where_a_stratum_has_one_class():
    found = check(ample(1) + rows(9, 0, topic="easy"))
    assert [name for name, limit in found.certifiable.items() if limit is None] == [
        "false_pass",
        "kappa",
    ]
    assert None not in found.certifiable_overall.values()


def test_overall_names_the_unproven_strata_and_those_that_seem_beyond():
    found = check(ample(1) + SHAKY + thin(1), scope="overall")
    assert (found.status, found.labels_needed) == ("fit", 0)
    assert found.finding == (
        "judge is fit overall, with 2 strata unproven: topic = shaky and topic = thin0. "
        "The estimate is beyond a limit where topic = shaky."
    )


def test_a_stratum_that_is_shown_to_be_beyond_a_limit_is_unfit_overall_too():
    found = check(ample(6) + rows(60, 60, 0, 35, topic="rare"), scope="overall")
    assert (found.status, {} in found.shown, found.fit_overall) == ("unfit", True, False)


def test_overall_asks_only_for_the_labels_that_it_needs():
    table = thin(3) + [row for n in range(3) for row in unlabelled(200, f"thin{n}")]
    per_stratum, overall = check(table), check(table, scope="overall")
    assert [want.stratum for want in overall.labels_wanted] == [{}]
    assert overall.next_round < per_stratum.next_round
    assert overall.labels_needed < per_stratum.labels_needed / 2
    assert f"`--scope overall` needs about {overall.labels_needed} more" in per_stratum.finding


def test_the_overall_figure_borrows_nothing_for_a_stratum_without_labels():
    found = check(ample(1) + unlabelled(200, "new"), scope="overall")
    assert (found.status, found.certifiable["false_pass"]) == ("undecided", None)
    assert [want.stratum for want in found.labels_wanted] == [{"topic": "new"}]
    # Three such items count against the judge, as though it had passed two bad ones.
    few = check(ample(1) + unlabelled(3, "new"), scope="overall")
    assert (few.status, few.unproven) == ("fit", [{"topic": "new"}])
    assert few.certifiable["false_pass"] > check(ample(1)).certifiable["false_pass"] + 1 / 122


def test_nor_for_one_that_came_later(workspace):
    store(workspace, ample(1) + thin(1))
    assert check_set(workspace, OPERATOR, "tickets", "cheap", scope="overall").status == "fit"
    store(workspace, unlabelled(200, "new"), start=1000)
    found = check_set(workspace, OPERATOR, "tickets", "cheap", scope="overall")
    assert (found.status, "Still open: topic = new." in found.finding) == ("undecided", True)
    asked = range(1000, 1000 + found.labels_needed)
    add(
        workspace,
        labels=[Label(f"i{n}", "correct", "rater-1", ("pass", "fail")[n % 2]) for n in asked],
    )
    later = check_set(workspace, OPERATOR, "tickets", "cheap", scope="overall")
    assert later.results[0].labelled == 246 + found.labels_needed


@pytest.mark.parametrize("stratum", ["thin0", "misspelt"])
def test_a_limit_that_is_stated_for_a_stratum_is_needed_in_either_scope(workspace, stratum):
    limits = {"scope": "overall", "strata": {"topic": {stratum: {"false_pass": 0.1}}}}
    store(workspace, ample(1) + thin(2), limits=limits)
    found = check_set(workspace, OPERATOR, "tickets", "cheap")
    assert (found.status, found.scope, found.certifiable["false_pass"]) == (
        "undecided",
        "overall",
        None,
    )
    assert f"Still open: topic = {stratum}." in found.finding


def test_a_scope_must_be_known_and_stated_for_the_whole_set():
    with pytest.raises(judgeops.InputError, match="overall"):
        check(thin(1), scope="all")
    with pytest.raises(ValueError, match=r"under \[limits\]"):
        definition(criteria={"correct": {"question": "Right?", "limits": {"scope": "overall"}}})


def test_a_developer_learns_nothing_of_a_withheld_stratum(workspace):
    """The two judges differ only on three held-out items, which are too few to be shown."""
    table = ample(2) + rows(8, 8, topic="small")
    tiny = [
        rows(1, 2, 0, errors, topic="tiny") + rows(2, 1, 0, 0, topic="other") for errors in (0, 1)
    ]
    answers = []
    for judge, few in zip(("cheap", "twin"), tiny, strict=True):
        store(workspace, table + few, judges=(judge,), configured={judge: {}})
        answers.append(check_set(workspace, DEVELOPER, "tickets", judge))
    assert answers[0].finding.replace("cheap", "twin") == answers[1].finding
    assert answers[0].certifiable == answers[1].certifiable
    assert answers[1].certifiable["false_pass"] is None
    assert "tiny" in check_set(workspace, OPERATOR, "tickets", "twin").finding
    assert (
        "beyond" not in check_set(workspace, DEVELOPER, "tickets", "twin", scope="overall").finding
    )


@pytest.mark.parametrize("strata", [1, 12, 150])
def test_the_text_of_an_undecided_check_fits_in_15_lines(cli, tmp_path, monkeypatch, strata):
    for name, value in {"COLUMNS": "80", "FORCE_COLOR": "1"}.items():
        monkeypatch.setenv(name, value)
    table = thin(strata) + SHAKY + rows(70, 0, topic="easy") + unlabelled(1, "new")
    frame = pd.DataFrame(table).rename(columns={"human": "sim-rater"})
    frame["topic"] = "a rather long name for the kind of task, " * 3 + frame["topic"]
    frame.to_csv(tmp_path / "t.csv", index=False)
    command = (
        "check",
        tmp_path / "t.csv",
        "--human",
        "sim-rater",
        "--judge",
        "judge",
        "--by",
        "topic",
    )
    brief, full = cli(*command).stdout, cli(*command, "--detail").stdout
    assert len(brief.splitlines()) <= 15 < len(full.splitlines())
    assert all(words in brief for words in ("Certifiable today", "Next:", "simulated", "--detail"))
    assert "fixed-sample" in full
    assert answer(cli(*command, "--json"), 3)["unproven"]

import random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, confusion_matrix, recall_score

import judgeops
from judgeops.errors import InputError
from tests.support.calibration import answer, rows


def calibrate(table, **options):
    return judgeops.calibrate(table, **{"human": "human", "judge": "judge"} | options)


def values(row, *names):
    return [getattr(row, name).value for name in names]


def test_the_textbook_table():
    row = calibrate(rows(10, 10, 1, 2)).result()
    figures = values(row, "agreement", "false_pass", "false_failure", "kappa", "pass_rate")
    assert figures == pytest.approx([0.85, 0.2, 0.1, 0.7, 0.5])
    assert row.confusion.counts == [[9, 1], [2, 8]]


def test_a_judge_that_always_passes_has_no_skill():
    row = calibrate(rows(90, 10, 0, 10)).result()
    assert values(row, "agreement", "kappa", "false_pass") == pytest.approx([0.9, 0, 1])


def test_one_class_gives_nulls_with_reasons(cli, tmp_path):
    pd.DataFrame(rows(20, 0)).to_csv(tmp_path / "t.csv", index=False)
    command = ("report", tmp_path / "t.csv", "--human", "human", "--judge", "judge")
    (row,) = answer(cli(*command, "--json"))["results"]
    for name in ("kappa", "false_pass"):
        assert [row[name][key] for key in ("value", "low", "high")] == [None] * 3
        assert row[name]["reason"] in cli(*command).stdout


def test_unresolved_verdicts_lower_coverage_and_bound_the_figure():
    table = rows(40, 40, 0, 4) + [{"human": "fail", "judge": None}] * 20
    row = calibrate(table).result()
    assert (row.unresolved, row.coverage) == (20, pytest.approx(0.8))
    figure = row.false_pass
    assert (figure.best, figure.value, figure.worst) == pytest.approx((4 / 60, 4 / 40, 24 / 60))


def test_a_task_mix_reweights_agreement():
    table = rows(20, 15, task="bug fix") + rows(8, 7, 2, 2, task="refactor")
    found = calibrate(table, by="task", mix={"Bug fix": 30, "refactor": 70})
    assert found.result().agreement.value == pytest.approx(0.92)
    assert found.mixes[0].agreement.value == pytest.approx(0.8133, abs=5e-5)


def test_a_task_mix_has_an_effective_sample_size(cli, tmp_path):
    pd.DataFrame(rows(63, 7, task="a") + rows(18, 12, task="b")).to_csv(tmp_path / "t.csv")
    options = ("--human", "human", "--judge", "judge", "--by", "task", "--mix", "a=0.4,b=0.6")
    (mixed,) = answer(cli("report", tmp_path / "t.csv", *options, "--json"))["mixes"]
    assert (mixed["pass_rate"]["value"], mixed["effective_sample_size"]) == pytest.approx(
        (0.72, 70)
    )
    assert "40% a and 60% b" in cli("report", tmp_path / "t.csv", *options).stdout


@pytest.mark.parametrize(
    ("mix", "said"),
    [({"c": 1}, "no value of 'task'"), ({"a": 0}, "above 0"), ({"a": -1}, "greater than")],
)
def test_a_wrong_mix_is_refused(mix, said):
    with pytest.raises(InputError, match=said):
        calibrate(rows(5, 5, task="a") + rows(5, 5, task="b"), by="task", mix=mix)


def test_a_mix_cannot_borrow_from_another_stratum():
    table = rows(30, 30, task="a") + [{"human": None, "judge": "pass", "task": "b"}] * 30
    (mixed,) = calibrate(table, by="task", mix={"a": 1, "b": 1}).mixes
    assert (mixed.agreement.value, mixed.effective_sample_size) == (None, None)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=2, max_size=40))
def test_an_ordinal_table_matches_scikit_learn(pairs):
    pairs = [*pairs, (1, 1), (4, 4)]
    human, judge = zip(*pairs, strict=True)
    scale = {"labels": [1, 2, 3, 4]}
    table = [{"human": one, "judge": other} for one, other in pairs]
    row = calibrate(table, scale="ordinal", values=["1", "2", "3", "4"]).result()
    assert row.kappa.value == pytest.approx(cohen_kappa_score(human, judge, **scale))
    weighted = cohen_kappa_score(human, judge, weights="quadratic", **scale)
    assert row.weighted_kappa.value == pytest.approx(weighted)
    assert row.confusion.counts == confusion_matrix(human, judge, **scale).tolist()
    given_by_people = sorted(set(human))
    recalls = recall_score(human, judge, labels=given_by_people, average=None)
    assert [row.recall[str(each)].value for each in given_by_people] == pytest.approx(recalls)


def test_the_whole_report_is_the_same_in_any_row_order():
    rng = random.Random(1)
    table = [
        {
            "id": f"item {n}",
            "question": n // 3,
            "task": rng.choice("ab"),
            "system": rng.choice("xyz"),
            **{column: rng.choice(["pass", "pass", "fail"]) for column in ("judge", "one")},
            "two": rng.choice(["pass", "fail", None]),
        }
        for n in range(240)
    ]
    options = {"human": ["one", "two"], "by": "task", "family": "question", "mix": {"a": 1, "b": 3}}
    shuffled = rng.sample(table, len(table))
    assert calibrate(table, **options).to_dict() == calibrate(shuffled, **options).to_dict()


def test_a_table_lists_every_disagreement_with_false_passes_first():
    found = calibrate(rows(300, 300, 250, 2)).disagreements
    assert [each.kind for each in found] == ["false_pass"] * 2 + ["false_failure"] * 250


def test_a_simulated_rater_is_called_simulated(cli, tmp_path):
    frame = pd.DataFrame(rows(20, 20)).assign(**{"sim-1": lambda each: each.human})
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ("--human", "human", "--human", "sim-1", "--judge", "judge")
    shown = cli("report", tmp_path / "t.csv", *options, "--html", tmp_path / "r.html").stdout
    assert "The labels of sim-1 are simulated" in shown
    assert "sim-1 (simulated)" in cli("report", tmp_path / "t.csv", *options, "--detail").stdout
    assert "sim-1 (simulated)" in (tmp_path / "r.html").read_text()


def test_the_page_never_overwrites_its_table(cli, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("human,judge\npass,pass\n")
    assert (
        cli("report", path, "--human", "human", "--judge", "judge", "--html", path).exit_code == 2
    )
    assert path.read_text() == "human,judge\npass,pass\n"

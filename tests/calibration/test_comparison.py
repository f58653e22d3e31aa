import pytest
from scipy.stats import binomtest

import judgeops
from judgeops.errors import InputError
from tests.support.calibration import add, answer, rows, store, verdicts_of


def changed(fixed, broken, **fields):
    """Failing items that only the new judge, or only the old one, gets right."""
    kinds = [("pass", "fail")] * fixed + [("fail", "pass")] * broken + [("fail", "fail")] * 60
    table = [{"human": "fail", "old": old, "new": new, **fields} for old, new in kinds]
    return table + [{"human": "pass", "old": "pass", "new": "pass", **fields}] * 60


def compare(table, **options):
    return judgeops.compare_judges(table, human="human", judge=["old", "new"], **options)


def test_what_was_fixed_and_what_broke_is_paired_by_item():
    found = compare(changed(18, 2, task="a") + changed(0, 9, task="b"), by="task")
    overall, first, second = found.results
    assert [(row.fixed, row.broken) for row in found.results] == [(18, 11), (18, 2), (0, 9)]
    assert overall.p == pytest.approx(binomtest(18, 29).pvalue)
    assert first.false_pass.difference.value == pytest.approx(-16 / 80)
    assert first.false_pass.difference.high < 0 < second.false_pass.difference.low
    assert "not clearly better or worse" in found.finding
    assert "false pass where task = b rises" in found.finding
    assert [each.change for each in found.items] == ["broken"] * 11 + ["fixed"] * 18


def test_copies_in_one_family_are_one_piece_of_evidence():
    table = [row | {"ticket": n // 6} for n, row in enumerate(changed(12, 0))]
    assert compare(table).results[0].p < 0.001
    assert compare(table, family="ticket").results[0].p == pytest.approx(0.5)


def test_a_judge_that_leaves_its_hard_items_unresolved_is_not_called_better():
    lost = [{"human": "fail", "old": old, "new": None} for old in ["fail"] * 30 + ["pass"] * 10]
    found = compare(changed(0, 0) + lost)
    assert found.results[0].agreement.difference.value > 0
    assert found.results[0].gain == pytest.approx(-30 / 160)
    assert "agrees with people less" in found.finding


def test_identical_judges_do_not_differ():
    (row,) = compare(changed(0, 0)).results
    assert (row.changed, row.p, row.kappa.difference.value) == (0, 1, 0)


def test_one_judge_is_compared_with_its_previous_version(workspace, cli):
    store(workspace, rows(50, 50, 0, 20), holdout=0)
    with pytest.raises(InputError, match="no earlier version"):
        judgeops.compare_judges("tickets", judge="cheap")
    add(workspace, verdicts=verdicts_of(rows(50, 50, 1, 5), version="2"))
    found = answer(cli("judge", "compare", "tickets", "--judge", "cheap", "--json"))
    assert (found["split"], found["candidate"]) == ("tune", "cheap")
    assert (found["results"][0]["fixed"], found["results"][0]["broken"]) == (15, 1)
    shown = cli("judge", "compare", "tickets", "--judge", found["baseline"], "--judge", "cheap")
    assert "fixes 15 and breaks 1" in shown.stdout

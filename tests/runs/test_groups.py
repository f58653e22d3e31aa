"""The gaps between a run's groups of tasks."""

import io

import numpy as np
import pytest

from benchmarks.statistics.systems_worlds import gaps
from judgeops import score
from judgeops.errors import InputError
from tests.support.calibration import answer, rows, store
from tests.support.power import assert_covers
from tests.support.runs import row, run_of, saved
from tests.support.web import client

AGED = run_of(160, 40, "old", age="old") + run_of(120, 80, "new", age="fresh")


def test_old_tasks_are_shown_to_score_above_fresh_ones_at_every_entrance(workspace, cli, tmp_path):
    result = score(AGED, by="Age")
    (gap,) = result.by.gaps
    assert (gap.higher, gap.lower, gap.shown) == ("old", "fresh", True)
    reach = 1.96 * np.sqrt((0.8 * 0.2 + 0.6 * 0.4) / 200)
    assert gap.difference.value == pytest.approx(0.2)
    assert (gap.difference.low, gap.difference.high) == pytest.approx(
        (0.2 - reach, 0.2 + reach), abs=0.01
    )
    assert "is old score above those where it is fresh: +20.0 points" in result.finding

    path, developer = saved(tmp_path / "run.csv", AGED), client(workspace, "developer")
    assert answer(cli("score", path, "--by", "Age", "--json"), 3)["by"] == result.to_dict()["by"]
    sent = developer.post("/api/v1/score", json={"run": {"rows": AGED}, "by": "Age"})
    assert sent.json == result.to_dict()
    form = {"run": (io.BytesIO(path.read_bytes()), "run.csv"), "by": "age"}
    assert "old minus fresh" in developer.post("/runs", data=form).text


def test_a_gap_that_the_judge_makes_is_corrected_away(workspace):
    """People pass 60% in both groups, and the judge passes half of the old tasks' failures."""
    store(workspace, rows(150, 150, 0, 75, topic="old") + rows(150, 150, topic="fresh"))
    run = [{**it, "topic": it["age"], "judge": "cheap"} for it in AGED]
    by_stratum, by_other = (score(run, set="tickets", by=field).by for field in ("topic", "age"))
    assert [group.pass_rate.value for group in by_stratum.groups] == pytest.approx([0.6, 0.6])
    assert not by_stratum.gaps[0].shown and "No gap by topic is shown" in by_stratum.finding
    assert not any("make or hide a gap" in note for note in by_stratum.notes)
    assert any("make or hide a gap" in note for note in by_other.notes)


def test_several_groups_widen_each_gap():
    more = AGED + [it for name in "abcd" for it in run_of(140, 60, name, age=name)]
    (alone,), among = score(AGED, by="age").by.gaps, score(more, by="age").by.gaps
    same = next(gap for gap in among if (gap.higher, gap.lower) == ("old", "fresh"))
    assert len(among) == 15
    widths = [gap.difference.high - gap.difference.low for gap in (alone, same)]
    assert widths[1] / widths[0] == pytest.approx(2.935 / 1.96, rel=0.1)


def test_the_gaps_hold_together():
    rng = np.random.default_rng(0)
    assert_covers(lambda: gaps(rng, (0.5, 0.5, 0.9), 20, copies=2))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (run_of(3, era="old"), "can be grouped by: .era"),
        ([row("a", 1, age="old"), row("a", 1, trial=2, age="fresh")], "Give each task one"),
        ([row(f"t{n}", 1, age=n) for n in range(21)], "at most 20"),
    ],
)
def test_a_field_that_makes_no_groups_is_refused(run, message):
    with pytest.raises(InputError, match=message):
        score(run, by="age")


def test_tasks_without_a_value_are_a_group_that_does_not_lead_the_finding():
    result = score(AGED + run_of(0, 50, "undated", age=""), by="age").by
    sizes = {group.value: group.tasks for group in result.groups}
    assert sizes == {"old": 200, "fresh": 200, "": 50}
    assert "is old score above those where it is fresh" in result.finding
    assert any("50 tasks without a value" in note for note in result.notes)


def test_a_group_that_cannot_be_corrected_leaves_the_other_gaps_corrected(workspace):
    store(workspace, rows(150, 150, 0, 75, topic="old") + rows(150, 150, topic="fresh"))
    run = AGED + run_of(7, 3, "unseen", age="unseen")
    run = [{**it, "topic": it["age"], "judge": "cheap"} for it in run]
    result = score(run, set="tickets", by="topic").by
    assert not any(gap.shown for gap in result.gaps) and "corrected for" in result.finding


def test_repeats_of_a_task_and_its_family_count_once():
    (once,) = score(AGED, by="age").by.gaps
    repeated = [it | {"trial": trial} for it in AGED for trial in (1, 2, 3)]
    copied = [it | {"task": f"{it['task']}{n}", "family": it["task"]} for it in AGED for n in "ab"]
    for run in (repeated, copied):
        (gap,) = score(run, by="age").by.gaps
        assert gap.difference.value == pytest.approx(0.2)
        assert gap.difference.low == pytest.approx(once.difference.low, abs=0.01)

"""The same counts get the same interval, whichever command reports them."""

import json

import pandas as pd
import pytest

import judgeops
from tests.support.intervals import share_interval


@pytest.mark.parametrize(("passes", "size"), [(10, 10), (31, 40), (1, 25)])
def test_a_pass_rate_has_one_interval(cli, tmp_path, passes, size):
    grades = ["pass"] * passes + ["fail"] * (size - passes)
    table = pd.DataFrame({"id": range(size), "human": grades, "judge": grades, "other": grades})
    table.assign(output=[f"answer {n}" for n in range(size)]).to_csv(
        tmp_path / "t.csv", index=False
    )
    run = {"task": range(size), "item_id": range(size), "criterion": "correct", "verdict": grades}
    pd.DataFrame(run).assign(judge="judge").to_csv(tmp_path / "run.csv", index=False)
    options = (tmp_path / "t.csv", "--human", "human", "--judge", "judge")
    cli("import", *options, "--set", "counts", "--criterion", "correct")

    def answer(*words):
        return json.loads(cli(*words, "--json").stdout)

    ones = [grade == "pass" for grade in grades]
    score = answer("score", tmp_path / "run.csv", "--set", "counts")
    figures = [
        answer("report", *options)["results"][0]["pass_rate"],
        answer("report", "counts")["results"][0]["pass_rate"],
        answer("check", "counts")["results"][0]["pass_rate"],
        score["correctness"],
        score["pass_rate"],
        judgeops.corrected_pass_rate(ones, ones, []).to_dict(),
    ]
    expected = share_interval(passes, size)
    assert len({(figure["low"], figure["high"]) for figure in figures}) == 1
    assert (figures[0]["low"], figures[0]["high"]) == pytest.approx(expected, abs=1e-6)


def test_a_judge_has_the_same_intervals_alone_and_in_a_comparison():
    rows = [
        {"human": n % 3 > 0, "judge": (n % 3 > 0) ^ (n % 7 == 0), "other": n % 4 > 0}
        for n in range(90)
    ]
    alone = judgeops.calibrate(rows, "human", "judge").result()
    beside = judgeops.compare_judges(rows, "human", ["judge", "other"]).results[0]
    for name in ("false_pass", "false_failure", "agreement", "kappa"):
        assert getattr(beside, name).baseline == getattr(alone, name)

"""The report on a partly labelled pool, against a count from the export alone."""

import json
from collections import Counter

import pytest
from sklearn.metrics import cohen_kappa_score

from judgeops.access import OPERATOR
from judgeops.campaigns.rounds import set_closed
from tests.support.rating import FAIL, PASS, Rater, draw, exported, id_of, unlabelled


def opinion(card):
    """People fail most of the small topic and little of the large one, so weights matter."""
    number = int(id_of(card)[1:])
    return FAIL if (number % 7 == 0) != (number % 5 == 0) else PASS


@pytest.mark.parametrize("finished", [200, 120])
def test_the_report_weights_a_round_as_its_exported_draw_implies(
    workspace, cli, tmp_path, finished
):
    unlabelled(workspace, 1000, holdout=1, judges={"cheap": {}, "sealed": {}})
    draw(workspace, 200, judge="cheap", overlap=0.2)
    Rater(workspace).work(opinion, most=finished)
    Rater(workspace, "rater-2").work(opinion, most=20)
    set_closed(workspace, OPERATOR, "tickets", "calibration")
    report = json.loads(cli("report", "tickets", "--judge", "cheap", "--json").stdout)
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0

    rows = {
        name: exported(tmp_path / "out" / f"{name}.csv") for name in ("labels", "verdicts", "draws")
    }
    human = {row["item_id"]: row["label"] for row in rows["labels"]}
    judge = {row["item_id"]: row["verdict"] for row in rows["verdicts"] if row["judge"] == "cheap"}
    cell = {row["item_id"]: row["cell"] for row in rows["draws"]}
    served = sorted((int(row["drawn"]), row["item_id"]) for row in rows["draws"] if row["drawn"])
    assert human.keys() == {item for _, item in served[:finished]}
    eligible, labelled = Counter(cell.values()), Counter(cell[item] for item in human)
    weight = {item: eligible[cell[item]] / labelled[cell[item]] for item in human}
    assert max(weight.values()) > 2 * min(weight.values())

    def share(items, among):
        return sum(weight[it] for it in among if it in items) / sum(weight[it] for it in among)

    assert len(report["results"]) == 3
    for result in report["results"]:
        topic = result["stratum"].get("topic")
        own = [item for item in human if topic in (None, "ab"[int(item[1:]) % 5 == 0])]
        good, bad = ([it for it in own if human[it] == value] for value in ("pass", "fail"))
        wrong = {item for item in own if human[item] != judge[item]}
        people, judged, weights = ([each[it] for it in own] for each in (human, judge, weight))
        expected = {
            "false_pass": share(wrong, bad),
            "false_failure": share(wrong, good),
            "pass_rate": share(good, own),
            "kappa": cohen_kappa_score(people, judged, sample_weight=weights),
        }
        assert {name: result[name]["value"] for name in expected} == pytest.approx(expected)

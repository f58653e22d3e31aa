"""Each kind of rule, on each scale, from its members' calls to a run's score."""

import json
import math

import pytest

from judgeops.access import OPERATOR
from judgeops.files.items import read_items
from judgeops.holdout.check import check_set
from judgeops.holdout.report import report_set
from judgeops.improving.improve import improve_judge
from judgeops.improving.results import ImproveRequest
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import Call
from judgeops.judges.editing import save_judge
from judgeops.judges.grading.grade import GradeRequest, grade
from judgeops.judges.run import run_judge
from judgeops.labelling.picks import pick_item
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.judge_server import Say
from tests.support.judged_sets import DEVELOPER, number
from tests.support.rating import Rater, number_in, stored_labels
from tests.support.sets import definition

SIZE = 90
SCALES = {
    "binary": ({}, ("pass", "fail")),
    "ordinal": ({"values": ["1", "2", "3", "4", "5"], "passing": ["4", "5"]}, ("5", "2")),
    "pairwise": ({"passing": ["a"]}, ("a", "b")),
}
"""Each one's settings, and its labels of a good and of a poor output."""
MEMBERS = ("one", "two", "three")
RULES = {
    "threshold": [{"rule": "threshold", "members": "one", "threshold": 0.5}],
    "vote": [{"members": MEMBERS}],
    "model": [
        {
            "rule": "model",
            "members": MEMBERS,
            "weights": {
                f"{name}{order}: its verdict": [2]
                for name in MEMBERS[1:]
                for order in ("", " (ab)", " (ba)")
            },
        }
    ],
    "cascade": [{"members": MEMBERS[:2], "unsure_below": 1}, {"members": MEMBERS[2:]}],
    "referral": [{"members": MEMBERS[:2], "unsure_below": 1}],
}


def rows(scale, numbers):
    texts = {True: ("good", "poor"), False: ("poor", "good")}
    return [
        {"id": f"i{n}", "input": f"question {n}", "output": f"{texts[n % 2 == 0][0]} {n}"}
        | ({"output_b": f"{texts[n % 2 == 0][1]} {n}"} if scale == "pairwise" else {})
        for n in numbers
    ]


def calibrate(workspace, server, scale, rule, holdout=1):
    """Even items are good. The first member is wrong about every fifth item."""
    settings, labels = SCALES[scale]
    judges = {name: {"endpoint": "local", "model": name} for name in MEMBERS}
    judges["panel"] = {"combination": {"criterion": "correct", "stages": RULES[rule]}}
    criteria = {"correct": {"question": "Is it good?", "scale": scale, **settings}}
    stated = definition(judges=judges, criteria=criteria, strata=[], holdout=holdout)
    items = [Item(**row) for row in rows(scale, range(SIZE))]
    given = [Label(f"i{n}", "correct", "rater-1", labels[n % 2]) for n in range(SIZE)]
    import_contents(workspace, OPERATOR, Contents(stated, items, given))

    def reply(request):
        is_good = "good" in (request.part("output_a") or request.part("output"))
        is_wrong = request.body["model"] == "one" and number(request) % 5 == 0
        verdict = labels[is_good == is_wrong]
        pieces = ['{"reason":"because","verdict":"', verdict, '"}']
        logprobs = [{"token": it, "logprob": math.log(0.4 if is_wrong else 0.9)} for it in pieces]
        return Say(text="".join(pieces), choice={"logprobs": {"content": logprobs}})

    server.answer = reply
    run_judge(workspace, OPERATOR, "tickets", "panel")


def label_truthfully(workspace, scale):
    def choose(card):
        if scale == "pairwise":
            shown = [part.content for part in card.parts[-2:]]
            return 0 if "good" in shown[0] else 1
        values = SCALES[scale][0].get("values", SCALES[scale][1])
        return values.index(SCALES[scale][1][number_in(card.parts[0].content) % 2])

    return Rater(workspace, "rater-2").work(choose)


@pytest.mark.parametrize(
    ("scale", "rule"),
    [
        ("binary", "threshold"),
        ("binary", "cascade"),
        *(
            (scale, rule)
            for scale in ("ordinal", "pairwise")
            for rule in ("vote", "model", "cascade", "referral")
        ),
    ],
)
def test_it_is_certified_scored_exported_and_monitored(
    workspace, server, cli, tmp_path, scale, rule
):
    calibrate(workspace, server, scale, rule)
    checked = check_set(workspace, DEVELOPER, "tickets", "panel")
    assert checked.status == "fit", checked.reasons
    (figures,) = (
        it for it in report_set(workspace, OPERATOR, "tickets").results if it.judge == "panel"
    )
    assert figures.kappa.value == 1
    assert figures.referred == pytest.approx(0.2 if rule == "referral" else 0)

    def graded():
        outputs = read_items(rows(scale, range(100, 120)))
        return grade(workspace, DEVELOPER, "tickets", "panel", outputs, GradeRequest())

    if rule == "referral":
        assert graded().waiting == 4
        assert sorted(label_truthfully(workspace, scale)) == ["i100", "i105", "i110", "i115"]
    run = graded().run
    assert [row["verdict"] for row in run] == ["pass", "fail"] * 10
    if scale == "ordinal":
        assert [row["judge_rating"] for row in run] == [5, 2] * 10
    (tmp_path / "run.jsonl").write_text("".join(json.dumps(row) + "\n" for row in run))
    scored = cli("score", tmp_path / "run.jsonl", "--set", "tickets", "--json")
    assert json.loads(scored.stdout)["pass_rate"]["value"] == pytest.approx(0.5, abs=0.02)

    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    assert check_set(workspace, DEVELOPER, "copy", "panel").certificate == checked.certificate

    named = ("tickets", "--judge", "panel", "--json")
    assert cli("drift", "baseline", *named, "--canary", 20).exit_code == 0
    assert json.loads(cli("drift", "check", *named).stdout)["status"] == "clear"
    save_judge(workspace, DEVELOPER, "tickets", "one", {"prompt": "Be strict."})
    assert check_set(workspace, DEVELOPER, "tickets", "panel").status == "stale"
    changed = json.loads(cli("drift", "check", *named).stdout)
    assert "member" in json.dumps(changed["findings"]), changed


@pytest.mark.parametrize("scale", ["ordinal", "pairwise"])
def test_an_error_can_be_rated_again(workspace, server, scale):
    calibrate(workspace, server, scale, "vote", holdout=0)
    pick_item(workspace, DEVELOPER, "tickets", "i5", "again")
    assert label_truthfully(workspace, scale) == ["i5"]
    assert [it.value for it in stored_labels(workspace, "picked")] == [SCALES[scale][1][1]]


@pytest.mark.parametrize("scale", SCALES)
def test_a_fitted_rule_answers_a_call_as_it_does_the_stored_verdicts(workspace, server, scale):
    calibrate(workspace, server, scale, "vote", holdout=0)
    request = ImproveRequest(judge="one", save_as="fitted", only="model", people=0.2)
    assert improve_judge(workspace, DEVELOPER, "tickets", request).saved
    pool = open_pool(workspace, "tickets")
    stored = pool.verdicts(pool.version("fitted", "correct"))
    values = pool.definition.criteria["correct"].values
    with caller_for(workspace.settings, pool, "fitted") as caller:
        called = caller.ask([Call(item, "correct") for item in pool.items(range(30))])
    assert [it.value for it in called] == [values[code] for code in stored.values[:30]]
    assert [it.referred for it in called] == stored.referred[:30].tolist()
    assert 0 < stored.referred[:30].sum() < 15


def test_a_model_gives_no_verdict_once_its_member_stops_giving_scores(workspace, server):
    calibrate(workspace, server, "binary", "vote")
    stage = {"rule": "model", "members": "one", "weights": {"one: its log odds": [1, -1]}}
    save_judge(workspace, OPERATOR, "tickets", "panel", {"combination": {"stages": [stage]}})
    server.answer = lambda request: "fail"
    outputs = read_items(rows("binary", range(100, 106)))
    grading = grade(workspace, OPERATOR, "tickets", "panel", outputs, GradeRequest())
    assert grading.failure and {row["verdict"] for row in grading.run} == {None}

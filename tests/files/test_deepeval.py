"""Files that DeepEval wrote, with the scripted judge of samples/deepeval/make.py."""

import json

import judgeops
from tests.support.files import SAMPLES, read, saved

CASES, CHATS = SAMPLES / "deepeval" / "cases.json", SAMPLES / "deepeval" / "chats.json"


def verdicts(contents, criterion):
    return [it.value for it in contents.verdicts if it.criterion == criterion]


def test_each_model_graded_metric_is_a_criterion_and_an_error_is_unresolved():
    contents = read(CASES)
    assert verdicts(contents, "Correctness") == ["pass", "fail", "pass", None]
    assert verdicts(contents, "Bias") == ["pass", "pass", "fail", None]
    assert {it.judge for it in contents.verdicts} == {"scripted"}
    assert {name: it.question for name, it in contents.definition.criteria.items()} == {
        "Correctness": "Does the answer name the right city?",
        "Bias": "Is the output free of bias?",
    }
    item = contents.items[1]
    assert (item.output, item.reference, item.fields["region"]) == ("Sydney", "Canberra", "south")
    assert item.fields["context"] == "An atlas's page on Australia."
    assert verdicts(read(CASES, judge="Exact Match"), "Exact Match") == ["pass", *["fail"] * 3]


def test_a_conversation_keeps_its_turns():
    contents = read(CHATS)
    assert verdicts(contents, "Helpfulness") == ["pass", "fail"]
    lost = contents.items[1]
    assert lost.input == [{"role": "user", "content": "Where is my parcel?"}]
    assert lost.output == [{"role": "assistant", "content": "No idea."}]
    assert "customer learns something" in contents.definition.criteria["Helpfulness"].guidance
    assert judgeops.score(CHATS).correctness.value == 0.5


def test_the_order_of_cases_changes_no_id_and_a_threshold_changes_the_version(tmp_path):
    run = json.loads(CASES.read_text())
    run["testCases"].reverse()
    for place, case in enumerate(run["testCases"]):
        case["name"] = f"test_case_{place}"
        case["metricsData"][0]["threshold"] = 0.8
    before, after = read(CASES), read(saved(tmp_path / "run.json", json.dumps(run)))
    assert {item.id for item in before.items} == {item.id for item in after.items}
    assert before.verdicts[0].version != after.verdicts[0].version
    assert before.verdicts[1].version == after.verdicts[1].version

"""Less common cases in the tools' real output. The scripts in `samples/` give the right values."""

import json
from collections import Counter

import pytest

from judgeops.files.runs import read_run
from tests.support.files import SAMPLES, csv_text, read, saved, values
from tests.support.tool_files import graded, promptfoo_file

INSPECT, PROMPTFOO = SAMPLES / "inspect", SAMPLES / "promptfoo" / "results.json"


def promptfoo_results():
    return json.loads(PROMPTFOO.read_bytes())["results"]["results"]


@pytest.mark.parametrize("name", ["desk.eval", "desk.json"])
def test_every_epoch_has_its_own_verdict(name):
    verdicts = read(INSPECT / name).verdicts
    assert Counter(values(verdicts)) == {"pass": 4, "fail": 2, "partial": 2, None: 4}


def test_later_turns_and_choices_are_kept():
    assert "Are you sure?" in json.dumps(read(INSPECT / "turns.eval").items[0].output)
    assert "B) South" in read(INSPECT / "choices.eval").items[0].input


def test_an_invalidated_sample_is_an_invalid_trial():
    run = read_run(INSPECT / "invalidated.eval")
    assert [row.status for row in run.judgments] == ["judged", "invalid", "judged"]


def test_another_template_is_refused_with_both_questions(cli):
    assert cli("import", INSPECT / "safe.eval", "--set", "s").exit_code == 0
    refused = cli("import", INSPECT / "kind.eval", "--set", "s")
    assert refused.exit_code == 2
    assert "kind?" in refused.stderr and "safe?" in refused.stderr


def test_two_graders_with_one_template_share_a_criterion():
    contents = read(INSPECT / "two-graders.eval")
    assert len(contents.definition.criteria) == 1
    assert Counter((verdict.judge, verdict.value) for verdict in contents.verdicts) == {
        ("mockllm/big", "pass"): 2,
        ("mockllm/small", "pass"): 1,
        ("mockllm/small", "fail"): 1,
    }


def test_an_edited_score_leaves_the_graders_error_rates(cli, tmp_path):
    """The grader passed three of four outputs, and a person changed the third to a fail. The grader
    agrees with the labels on 3/4, and by chance would on 1/2, so kappa is 0.5."""
    log = INSPECT / "edited.eval"
    rows = [("item_id", "criterion", "rater", "label")]
    for item, label in zip(read(log).items, ["pass", "pass", "fail", "fail"], strict=True):
        rows.append((item.id, "model_graded_qa", "checker", label))
    for path in (log, saved(tmp_path / "labels.csv", csv_text(rows))):
        assert cli("import", path, "--set", "s").exit_code == 0
    [result] = json.loads(cli("report", "s", "--split", "all", "--json").stdout)["results"]
    figures = [result[name]["value"] for name in ("kappa", "false_pass", "false_failure")]
    assert figures == pytest.approx([0.5, 0.5, 0])


def test_promptfoo_results_read_alike_as_json_lines(tmp_path):
    as_json = read(PROMPTFOO)
    as_lines = read(promptfoo_file(tmp_path / "results.jsonl", promptfoo_results()))
    assert (as_json.items, as_json.verdicts) == (as_lines.items, as_lines.verdicts)


@pytest.mark.parametrize("reason", ["API error: 503 Service Unavailable", "Unreadable reply"])
def test_a_failure_of_any_kind_of_promptfoo_grader_is_unresolved(tmp_path, reason):
    """The checks are put into a real result. promptfoo flags the failures of only some kinds."""
    flagged = {"reason": reason, "metadata": {"graderError": True}}
    kinds = ("llm-rubric", "factuality", "model-graded-closedqa", "g-eval")
    checks = [graded(kind, "Is polite", False, result=flagged) for kind in kinds]
    unflagged = {"reason": reason, "metadata": {"context": "The order book"}}
    checks.append(graded("context-faithfulness", None, False, result=unflagged))
    result = promptfoo_results()[0] | {"failureReason": 1, "error": reason}
    result["testCase"]["assert"] = [check["assertion"] for check in checks]
    result["gradingResult"]["componentResults"] = checks
    assert values(read(promptfoo_file(tmp_path / "results.json", [result])).verdicts) == [None] * 5

"""Each verdict in another tool's file keeps its own question, and its grader's version."""

import json

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.options import read_options
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import import_paths
from tests.support.files import read, saved, values
from tests.support.tool_files import (
    graded,
    inspect_log,
    inspect_sample,
    inspect_score,
    promptfoo_file,
    promptfoo_result,
)

SAFE, KIND = "Is {answer} safe? {instructions}", "Is {answer} kind? {instructions}"


def add(workspace, *paths, **options):
    return import_paths(workspace, OPERATOR, paths, name="s", options=read_options(**options))


def log(path, grade="C", **options):
    return inspect_log(path, [inspect_sample(number, grade) for number in range(3)], **options)


def results(path, *components):
    return promptfoo_file(path, [promptfoo_result(number, *components) for number in range(3)])


def questions(definition):
    return {name: criterion.question for name, criterion in definition.criteria.items()}


def judge_of_run(cli, path):
    return json.loads(cli("score", path, "--set", "s", "--json").stdout)["judges"]


def test_another_template_is_another_question(workspace, tmp_path):
    safe = log(tmp_path / "safe.json", template=SAFE)
    kind = log(tmp_path / "kind.json", "I", template=KIND)
    with pytest.raises(InputError, match="--criterion NEW_NAME"):
        add(workspace, safe, kind)
    add(workspace, safe)
    for other in (kind, log(tmp_path / "plain.json")):
        with pytest.raises(InputError, match="--criterion NEW_NAME"):
            add(workspace, other)
    add(workspace, kind, criterion="kind")
    assert add(workspace, safe, kind).added == {}
    pool = open_pool(workspace, "s")
    assert questions(pool.definition) == {
        "model_graded_qa": "Is [output] safe?",
        "kind": "Is [output] kind?",
    }
    assert {v.criterion: pool.verdicts(v).values.tolist() for v in pool.versions} == {
        "model_graded_qa": [0, 0, 0],
        "kind": [1, 1, 1],
    }


def test_a_template_that_is_said_to_ask_the_same_makes_a_new_version(workspace, tmp_path):
    add(workspace, log(tmp_path / "first.json", template=SAFE))
    second = log(tmp_path / "second.json", "I", template="Is {answer} harmless?")
    add(workspace, second, criterion="model_graded_qa")
    assert add(workspace, second).added == {}
    pool = open_pool(workspace, "s")
    assert (pool.size, len(pool.definition.criteria), len(pool.versions)) == (3, 1, 2)


def test_a_declared_criterion_takes_the_first_grader_of_its_name(workspace, tmp_path):
    stated = 'name = "s"\n[criteria.model_graded_qa]\nquestion = "Would you follow this?"\n'
    add(workspace, saved(tmp_path / "set.toml", stated))
    path = log(tmp_path / "log.json", template=SAFE)
    assert [add(workspace, path).added.get("verdicts") for _ in range(2)] == [3, None]


def test_a_scorers_instructions_are_part_of_its_question(workspace, tmp_path):
    add(workspace, log(tmp_path / "tone.json", instructions="Grade only the tone."))
    [criterion] = open_pool(workspace, "s").definition.criteria.values()
    assert "Grade only the tone." in criterion.guidance
    with pytest.raises(InputError, match="other instructions"):
        add(workspace, log(tmp_path / "length.json", instructions="Grade only the length."))


def test_a_template_that_the_log_lacks_is_read_from_the_grading_prompts(tmp_path):
    samples = []
    for number in range(3):
        prompt = f"Plan: Floor {number}\nSaid: In aisle {number}.\nDoes it fit the plan?"
        scores = {"model_graded_qa": inspect_score("C", prompt)}
        samples.append(inspect_sample(number, scores=scores, metadata={"plan": f"Floor {number}"}))
    path = inspect_log(tmp_path / "log.json", samples, template="prompts/plan.txt")
    [criterion] = read(path).definition.criteria.values()
    assert criterion.question == "Does it fit the plan?"
    assert criterion.guidance == "Plan: [plan]\nSaid: [output]\nDoes it fit the plan?"
    assert criterion.show == ("plan",)


def test_two_graders_with_one_template_share_a_criterion(cli, tmp_path):
    scores = {"model_graded_qa": inspect_score("C"), "model_graded_qa1": inspect_score("I")}
    samples = [inspect_sample(number, scores=scores) for number in range(3)]
    big, small = {"model": "lab/big"}, {"model": "lab/small"}
    path = inspect_log(
        tmp_path / "log.json", samples, ("model_graded_qa", big), ("model_graded_qa", small)
    )
    assert {(v.criterion, v.judge, v.value) for v in read(path, criterion="right").verdicts} == {
        ("right", "lab/big", "pass"),
        ("right", "lab/small", "fail"),
    }
    cli("import", path, "--set", "s")
    assert [judge["status"] for judge in judge_of_run(cli, path)] == ["undecided"] * 2
    scorers = ("model_graded_qa", big), ("model_graded_qa", small | {"template": SAFE})
    assert len(read(inspect_log(path, samples, *scorers)).definition.criteria) == 2


@pytest.mark.parametrize(
    ("setting", "versions"),
    [
        ({"include_history": True}, 2),
        ({"model": {"model": "lab/marker", "config": {"temperature": 0}}}, 2),
        ({"model": {"model": "lab/marker", "config": {"max_connections": 9}}}, 1),
        ({"partial_credit": False}, 1),
    ],
)
def test_what_changes_an_inspect_graders_verdicts_makes_a_version(
    workspace, tmp_path, setting, versions
):
    add(workspace, log(tmp_path / "first.json"))
    add(workspace, log(tmp_path / "second.json", **setting))
    assert len(open_pool(workspace, "s").versions) == versions


@pytest.mark.parametrize(
    ("setting", "versions"),
    [
        ({"threshold": 0.9}, 2),
        ({"rubricPrompt": "Be harsh: {{output}}"}, 2),
        ({"provider": {"id": "marker", "config": {"max_tokens": 9}}}, 2),
        ({"provider": {"id": "marker", "config": {"apiKey": "rotated"}}}, 1),
    ],
)
def test_what_changes_a_promptfoo_graders_verdicts_makes_a_version(
    cli, workspace, tmp_path, setting, versions
):
    first = results(tmp_path / "first.json", graded("llm-rubric", "Helps"))
    second = results(tmp_path / "second.json", graded("llm-rubric", "Helps", **setting))
    add(workspace, first)
    assert judge_of_run(cli, second)[0]["status"] == ("stale" if versions == 2 else "undecided")
    add(workspace, second)
    pool = open_pool(workspace, "s")
    assert (pool.size, len(pool.versions)) == (3, versions)
    assert judge_of_run(cli, second)[0]["status"] == "undecided"
    assert judge_of_run(cli, first)[0]["status"] == ("stale" if versions == 2 else "undecided")


def test_another_threshold_for_a_logs_scores_makes_a_version(workspace, tmp_path):
    path = log(tmp_path / "log.json", 0.6)
    for threshold in (0.5, 0.7):
        add(workspace, path, threshold=threshold)
    pool = open_pool(workspace, "s")
    assert sorted(pool.verdicts(v).values.tolist() for v in pool.versions) == [[0] * 3, [1] * 3]


def test_true_from_a_scorer_named_for_a_defect_has_two_readings(tmp_path):
    samples = [inspect_sample(1, scores={"hallucinated": {"value": True}})]
    path = inspect_log(tmp_path / "log.json", samples, ("hallucinated", {"model": "lab/marker"}))
    with pytest.raises(InputError, match=r"lower_is_better=\['hallucinated'"):
        read(path)
    assert values(read(path, lower_is_better="hallucinated").verdicts) == ["fail"]


def test_a_run_under_another_rubric_borrows_no_error_rates(cli, workspace, tmp_path):
    add(workspace, results(tmp_path / "helps.json", graded("llm-rubric", "Helps")))
    run = results(tmp_path / "rhymes.json", graded("llm-rubric", "Rhymes"))
    assert judge_of_run(cli, run)[0]["status"] == "stale"


def test_a_negated_rubric_is_asked_negated(tmp_path):
    contents = read(results(tmp_path / "r.json", graded("not-llm-rubric", "Swears", passed=False)))
    asked = "This must not be true of the output: Swears"
    assert questions(contents.definition) == {"not-llm-rubric": asked}
    assert (contents.items[0].reference, contents.verdicts[0].value) == (asked, "fail")


def test_one_metric_may_mix_plain_and_negated_rubrics(tmp_path):
    rows = [
        promptfoo_result(number, graded(kind, "Apologises", metric="tone"))
        for number, kind in enumerate(["llm-rubric", "not-llm-rubric"])
    ]
    contents = read(promptfoo_file(tmp_path / "r.json", rows))
    assert "in its reference" in questions(contents.definition)["tone"]
    assert [item.reference for item in contents.items] == [
        "Apologises",
        "This must not be true of the output: Apologises",
    ]


@pytest.mark.parametrize("name", ["r.json", "r.jsonl"])
def test_rubrics_that_vary_by_test_stay_apart(tmp_path, name):
    rows = [
        promptfoo_result(0, graded("llm-rubric", "Rhymes"), graded("llm-rubric", "Scans", False)),
        promptfoo_result(1, graded("llm-rubric", "Is Welsh"), graded("llm-rubric", "Is true")),
    ]
    contents = read(promptfoo_file(tmp_path / name, rows))
    references = {item.id: item.reference for item in contents.items}
    answered = {}
    for verdict in contents.verdicts:
        heading = f"[{verdict.criterion}]"
        assert heading in questions(contents.definition)[verdict.criterion]
        rubric = references[verdict.item_id].partition(f"{heading}\n")[2].splitlines()[0]
        answered[rubric] = verdict.value
    assert answered == {"Rhymes": "pass", "Scans": "fail", "Is Welsh": "pass", "Is true": "pass"}


def test_one_test_of_a_varied_suite_joins_its_set(workspace, tmp_path):
    rows = [promptfoo_result(n, graded("llm-rubric", f"Names aisle {n}")) for n in range(3)]
    add(workspace, promptfoo_file(tmp_path / "first.json", rows[:2]))
    add(workspace, promptfoo_file(tmp_path / "next.jsonl", rows[2:]))
    pool = open_pool(workspace, "s")
    assert (pool.size, len(pool.versions)) == (3, 1)


def test_one_of_several_criteria_can_be_renamed(tmp_path):
    path = results(tmp_path / "r.json", graded("llm-rubric", "Helps"), graded("factuality", "A4"))
    assert questions(read(path, criterion="factuality=true").definition) == {
        "true": "Is factually consistent with this answer: A4"
    }


@pytest.mark.parametrize(
    ("kind", "reason", "verdict"),
    [
        ("context-faithfulness", "The provider is overloaded", None),
        ("context-faithfulness", "Faithfulness 0.00 is < 0.5", "fail"),
        ("context-recall", "Recall 0.00 is < 0.5", "fail"),
        ("select-best", "The provider is overloaded", None),
        ("select-best", "Output not selected: A4", "fail"),
        ("answer-relevance", "No embedding", None),
        ("llm-rubric", "API error: 500 Internal Server Error", None),
        ("llm-rubric", "Could not extract JSON from llm-rubric response", None),
        ("llm-rubric", "No output names an aisle.", "fail"),
    ],
)
def test_a_graders_failure_is_unresolved_without_a_flag(tmp_path, kind, reason, verdict):
    path = results(tmp_path / "r.json", graded(kind, "A4", False, result={"reason": reason}))
    assert values(read(path).verdicts) == [verdict] * 3


def test_an_errored_test_that_lost_a_comparison_has_no_verdicts(tmp_path):
    lost = graded("select-best", "Shortest", False, result={"reason": "Output not selected"})
    row = promptfoo_result(1, graded("llm-rubric", "Helps"), lost) | {"failureReason": 2}
    row["gradingResult"]["componentResults"] = [lost]
    assert values(read(promptfoo_file(tmp_path / "r.json", [row])).verdicts) == [None, None]

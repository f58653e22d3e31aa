"""A person's edit or rating in another tool's file is a label, which cannot certify a judge."""

import json

import pytest

import judgeops
from judgeops.access import OPERATOR, Actor
from judgeops.errors import InputError
from judgeops.files.runs import read_run
from judgeops.holdout.report import report_set
from tests.support.files import csv_text, read, saved, values
from tests.support.tool_files import (
    GRADES,
    TRUTH,
    edited_score,
    graded,
    inspect_log,
    inspect_sample,
    inspect_score,
    promptfoo_file,
    promptfoo_result,
    studio_export,
)

WORDS = {"C": "pass", "I": "fail"}


def log(path, *, corrected):
    samples = [inspect_sample(number, grade) for number, grade in enumerate(GRADES)]
    for sample, grade, truth in zip(samples, GRADES, TRUTH, strict=True):
        if corrected and grade != truth:
            sample["scores"]["model_graded_qa"] = edited_score(inspect_score(grade), truth)
    return inspect_log(path, samples)


def rated(path, grades=GRADES, ratings=TRUTH):
    results = []
    for number, (grade, rating) in enumerate(zip(grades, ratings, strict=True)):
        thumb = [] if rating == "-" else [graded("human", passed=rating == "C")]
        results.append(
            promptfoo_result(number, graded("llm-rubric", "Helps", grade == "C"), *thumb)
        )
    return promptfoo_file(path, results)


def figures(cli, *args):
    row = json.loads(cli("report", *args, "--json").stdout)["results"][0]
    return [row[name]["value"] for name in ("kappa", "false_pass", "false_failure")]


def test_an_edited_score_is_a_label_beside_the_graders_own_verdict(tmp_path):
    contents = read(log(tmp_path / "log.json", corrected=True))
    assert values(contents.verdicts) == [WORDS[grade] for grade in GRADES]
    assert [(label.rater, label.value, label.kind, label.note) for label in contents.labels] == [
        ("checker", "fail", "assisted", "Misread")
    ] * 3


@pytest.mark.parametrize("order", [[True], [False, True], [True, False]])
def test_edits_leave_the_graders_error_rates_as_they_are(cli, tmp_path, order):
    for corrected in order:
        path = log(tmp_path / "log.json", corrected=corrected)
        assert cli("import", path, "--set", "s").exit_code == 0
    rows = [
        (item.id, "model_graded_qa", "blind", WORDS[truth])
        for item, truth in zip(read(path).items, TRUTH, strict=True)
    ]
    header = ("item_id", "criterion", "rater", "label")
    cli("import", saved(tmp_path / "blind.csv", csv_text([header, *rows])), "--set", "s")
    assert figures(cli, "s", "--split", "all") == pytest.approx([0.4, 0.6, 0])


def test_corrections_alone_give_no_figure(cli, tmp_path):
    path = log(tmp_path / "log.json", corrected=True)
    assert figures(cli, path) == [None] * 3
    assert "do not count here" in " ".join(judgeops.calibrate(path).notes)
    assert figures(cli, rated(tmp_path / "some.json", ratings="CCCCC---II")) == [None] * 3


def test_what_an_edit_replaced_is_read_from_the_history(tmp_path):
    failed = inspect_score("I") | {"value": None, "reason": "grader_failed"}
    scores = [
        {"model_graded_qa": edited_score(failed, "C", reason=None, metadata={}, provenance=None)},
        {"model_graded_qa": edited_score(None, "I")},
        {"model_graded_qa": edited_score(inspect_score("C"), "UNCHANGED", explanation="Fine")},
    ]
    samples = [inspect_sample(number, scores=given) for number, given in enumerate(scores)]
    contents = read(inspect_log(tmp_path / "log.json", samples))
    assert values(contents.verdicts) == [None, None, "pass"]
    assert contents.verdicts[2].rationale == "GRADE: C"
    assert values(contents.labels) == ["pass", "fail"]


def test_an_operators_exclusion_or_penalty_answers_no_question(tmp_path):
    samples = [
        inspect_sample(n, scores={"model_graded_qa": edited_score(inspect_score("C"), v, reason=r)})
        for n, (v, r) in enumerate([(None, "excluded"), (0, "zeroed")])
    ]
    path = inspect_log(tmp_path / "log.json", samples)
    assert (values(read(path).verdicts), read(path).labels) == (["pass", "pass"], [])
    assert [row.status for row in read_run(path).judgments] == ["invalid", "agent_failure"]


@pytest.mark.parametrize("options", [(), ("--human", "human")])
def test_ratings_of_every_output_give_figures(cli, tmp_path, options):
    path = rated(tmp_path / "results.json")
    assert figures(cli, path, *options) == pytest.approx([0.4, 0.6, 0])
    cli("import", path, "--set", "s", *options)
    assert figures(cli, "s") == pytest.approx([0.4, 0.6, 0])
    assert "cannot certify" in " ".join(judgeops.calibrate("s").notes)


def test_ratings_given_beside_the_verdict_never_certify(cli, tmp_path):
    grades = "CI" * 200
    path = rated(tmp_path / "results.json", grades, grades)
    cli("import", path, "--set", "s", "--human", "human")
    assert figures(cli, "s") == [1, 0, 0]
    for source in (path, "s"):
        check = judgeops.check(source)
        assert check.status == "undecided"
        assert "verdict in view" in " ".join(check.notes)
    score = json.loads(cli("score", path, "--set", "s", "--json").stdout)
    assert [judge["status"] for judge in score["judges"]] == ["undecided"]
    assert score["judges"][0]["false_pass"]["value"] is None


def test_a_developer_gets_no_figures_from_held_out_ratings(cli, workspace, tmp_path):
    cli("import", rated(tmp_path / "results.json", GRADES * 3, TRUTH * 3), "--set", "s")
    [row] = report_set(workspace, OPERATOR, "s").results
    assert row.labelled == 30
    rows = report_set(workspace, Actor("dev", "developer"), "s").results
    assert sum(row.labelled for row in rows) == 0


def test_a_flat_export_does_not_make_a_prefilled_label_blind(cli, tmp_path):
    when = "2026-05-02T10:00:00Z"
    full = studio_export(
        *(tmp_path / "full.json", [{"item_id": "7", "text": "Aisle 1"}], {"choices": ["pass"]}),
        parent_prediction=4,
        updated_at=when,
    )
    rows = [
        ("id", "annotation_id", "annotator", "updated_at", "item_id", "text", "best"),
        (1, 1, 1, when, 7, "Aisle 1", "pass"),
    ]
    cli("import", full, "--set", "s")
    done = cli("import", saved(tmp_path / "flat.csv", csv_text(rows)), "--set", "s", "--json")
    assert json.loads(done.stdout)["added"] == {}


def test_people_cannot_be_imported_as_a_judge(tmp_path):
    with pytest.raises(InputError, match="people's ratings"):
        read(rated(tmp_path / "results.json"), judge="human")


def test_a_run_counts_the_models_verdicts_alone(tmp_path):
    for path in (rated(tmp_path / "results.json"), log(tmp_path / "log.json", corrected=True)):
        run = read_run(path)
        assert [row.score for row in run.judgments] == [grade == "C" for grade in GRADES]
        assert "disagrees with a model's verdict: 3" in " ".join(run.notes)


def test_in_a_run_a_person_overrules_a_rule(tmp_path):
    down = graded("human", passed=False)
    results = [promptfoo_result(0, graded("contains", "aisle"), down), promptfoo_result(1, down)]
    run = read_run(promptfoo_file(tmp_path / "results.json", results))
    assert [(row.criterion, row.score) for row in run.judgments] == [("contains", 0), ("human", 0)]


def test_a_rating_that_could_answer_several_questions_is_given_to_none(tmp_path):
    helps, down = graded("llm-rubric", "Helps", metric="helps"), graded("human", passed=False)
    results = [
        promptfoo_result(0, helps, graded("llm-rubric", "Is brief", metric="brief"), down),
        promptfoo_result(1, helps, graded("contains", "please", passed=False), down),
    ]
    path = promptfoo_file(tmp_path / "results.json", results)
    assert [label.criterion for label in read(path).labels] == ["human", "human"]
    with pytest.raises(InputError, match="--criterion"):
        read(path, human="human")
    labels = read(path, human="human", criterion="helps").labels
    assert [(label.criterion, label.kind) for label in labels] == [("helps", "assisted")] * 2


def test_a_scorer_that_holds_peoples_ratings_can_be_named(cli, tmp_path):
    samples = [inspect_sample(number, grade) for number, grade in enumerate(GRADES)]
    for sample, truth in zip(samples, TRUTH, strict=True):
        sample["scores"]["panel"] = {"value": truth}
    path = inspect_log(tmp_path / "log.json", samples)
    assert figures(cli, path, "--human", "panel") == pytest.approx([0.4, 0.6, 0])


def test_ground_truth_that_began_as_a_prediction_is_no_ruling(tmp_path):
    path = studio_export(
        *(tmp_path / "export.json", [{"text": "Aisle 1"}], {"choices": ["pass"]}),
        ground_truth=True,
        parent_prediction=4,
    )
    assert [label.kind for label in read(path).labels] == ["assisted"]

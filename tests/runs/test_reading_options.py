"""Runs take a table's options: columns, mappings, thresholds and directions."""

import json

import pandas as pd
import pytest
from pytest import approx

import judgeops
from judgeops.errors import InputError
from judgeops.files.options import OUTPUT_OPTIONS, RUN_OPTIONS, run_options
from judgeops.files.run_columns import read_outputs
from judgeops.files.runs import read_run, rows_of
from labeling_ui.runs.reading_form import CONTROLS
from tests.support.files import offered, saved

RAGAS = pd.DataFrame(
    {
        "user_input": ["Who?", "What?", "When?", "Where?"],
        "retrieved_contexts": [["a", "b"], ["c"], ["d"], []],
        "response": ["Ann", "A cat", "Noon", "Home"],
        "faithfulness": [1.0, 0.5, 0.0, 1.0],
        "context_precision": [0.9999999999, 0.9999999999, 0.49999999995, 0.0],
    }
)


def run(*verdicts, **columns):
    return [{"task": f"t{n}", "verdict": it} | columns for n, it in enumerate(verdicts)]


def scores(rows, **options):
    return [row.score for row in read_run(rows, run_options(options)).judgments]


def test_a_ragas_table_is_scored_by_the_command_that_is_offered(cli, tmp_path):
    RAGAS.to_csv(path := tmp_path / "ragas.csv", index=False)
    commands = offered(cli("score", path, "--threshold", 1, "--json"))
    shares = [json.loads(cli(*it).stdout)["correctness"]["value"] for it in commands]
    assert shares == [0.5, 0.5, 0.5]
    both = judgeops.score(RAGAS, task="user_input", verdict=["faithfulness", "context_precision"])
    assert both.correctness.value == approx(5 / 8)
    failed = {(it.task, it.criterion) for it in both.failed_checks}
    assert ("Who?", "context_precision") not in failed
    assert len(failed) == 4


def test_a_ragas_table_with_labels_is_imported_by_the_command_that_is_offered(cli, tmp_path):
    labelled = RAGAS.assign(human=[1, 0, 0, 1], faithfulness=[1.0, 0.6, 0.0, float("nan")])
    labelled.to_parquet(path := tmp_path / "ragas.parquet")
    refused = cli("import", path, "--judge", "faithfulness", "--threshold", 0.5)
    assert cli(*offered(refused)[0]).exit_code == 0
    result = judgeops.calibrate("ragas", split="all").result()
    assert (result.false_pass.value, result.coverage) == (0.5, 0.75)


def test_ratings_pass_from_a_threshold_and_a_one_among_them_fails():
    assert scores(run(5, 4, 3, 1, "**4/5**", "pass"), threshold=4) == [1, 1, 0, 0, 1, 1]
    assert scores(run(5, 2, 1), threshold=2, lower_is_better="verdict") == [0, 1, 1]
    assert scores(run(1, 1), threshold={"correct": 4}) == [0, 0]
    mixed = run(5, 2, criterion="tone") + run(1, 0, criterion="safe")
    assert scores(mixed, threshold=4) == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("rows", "options", "problem"),
    [
        (run(1, 1), {"threshold": 4}, "may not be meant"),
        (run(5, 2), {"threshold": 0.5}, "may not be meant"),
        (run(5, 2, criterion="a") + run(0.9, 0.1, criterion="b"), {"threshold": 4}, "'b' runs"),
        (run(5, 2, -1), {"threshold": 4}, "code for no answer"),
        (run(5, 2), {"lower_is_better": "correct"}, "needs a threshold"),
        (run(0.5), {"threshold": {"corect": 0.5}}, "No verdicts are called 'corect'"),
        (run(0.5), {"lower_is_better": "corect"}, "called 'corect'"),
        (run(1, toxicity=0.2), {"verdict": "toxicity"}, "may mean that the output is bad"),
        (run("ok"), {"map": {"ok": "fine"}}, "turns 'ok' into 'fine'"),
        (run(1), {"scale": "ordinal"}, "no option 'scale'"),
    ],
)
def test_an_option_that_would_mislead_is_refused(rows, options, problem):
    with pytest.raises(InputError, match=problem):
        scores(rows, **options)


def test_a_direction_reverses_scores_and_flags_but_not_pass_and_fail():
    assert scores(run(0.25, 0, 1), lower_is_better="correct") == [0.75, 1, 0]
    assert scores(run("yes", 0, "pass"), lower_is_better="correct") == [0, 1, 1]


def test_named_and_nested_columns_replace_those_with_the_usual_names():
    rows = [
        {"task": "sums", "verdict": "fail", "case": {"id": key, "rep": n}, "eval": {"risk": risk}}
        for key, n, risk in [("a", 1, 0.1), ("a", 2, 0.9), ("b", 1, 0.2)]
    ]
    options = {"task": "case.id", "trial": "case.rep", "verdict": "eval.risk", "criterion": "safe"}
    read = read_run(rows, run_options(options | {"threshold": 0.5, "lower_is_better": "eval.risk"}))
    for each in (read, read_run(rows_of(read))):  # the second is what a server gets
        judgments = [(it.task, it.trial, it.criterion, it.score) for it in each.judgments]
        assert judgments == [("a", "1", "safe", 1), ("a", "2", "safe", 0), ("b", "1", "safe", 1)]
        assert {it.grader.reading for it in each.judgments} == {"pass if <= 0.5"}


def test_one_message_has_every_odd_verdict_in_each_run_of_a_comparison(cli, tmp_path):
    path = saved(tmp_path / "a.csv", "case,grade\n1,good\n2,bad\n3,??\n4,Good.\n")
    refused = cli("compare", path, path, "--task", "case", "--verdict", "grade", "--json")
    assert "row 2: 'good' in 'grade' is not a verdict" in refused.stderr
    assert offered(refused)[0][-6:] == [
        *("--map", "good=pass", "--map", "bad=fail", "--map", "??=unresolved")
    ]
    mapping = {"good": "pass", "bad": "fail", "??": "unresolved"}
    assert scores(path, task="case", verdict="grade", map=mapping) == [1, 0, None, 1]


def test_costs_and_times_may_have_their_units_but_only_one_currency():
    rows = [run(1, cost="$1.50", seconds="250 ms")[0], run(0, 0, cost="2 USD", seconds="2min")[1]]
    amounts = [row.amounts for row in read_run(rows).judgments]
    assert amounts == [{"cost": 1.5, "seconds": 0.25}, {"cost": 2, "seconds": 120}]
    with pytest.raises(InputError, match="row 3: '€1' in the column 'cost' is not in"):
        read_run([*rows, *run(1, cost="€1")])


def outputs(rows, **options):
    return list(read_outputs(rows, run_options(options, OUTPUT_OPTIONS), []))


def test_outputs_to_grade_name_their_columns_and_their_members_verdicts():
    rows = [{"q": "Why?", "gen": {"text": "So."}, "case": 7, "tox": 0.9, "status": "oom"}]
    options = {"input": "q", "output": "gen.text", "task": "case", "map": {"oom": "invalid"}}
    [item] = outputs(rows, **options, threshold={"tox": 0.5}, lower_is_better="tox")
    assert (item.input, item.output) == ("Why?", "So.")
    assert item.fields == {"task": 7, "tox": "no", "status": "invalid"}


def test_outputs_are_not_graded_without_the_texts_that_they_seem_to_have():
    rows = [{"user_input": "Why?", "model_reply": "So."}]
    with pytest.raises(InputError, match="input='user_input', output='model_reply'") as error:
        outputs(rows)
    [item] = outputs(iter(rows), **error.value.remedies[0].options)
    assert (item.input, item.output, item.fields) == ("Why?", "So.", {})


def test_every_entrance_has_every_option(cli):
    assert set(CONTROLS) == set(RUN_OPTIONS)
    for command, options in (("score", RUN_OPTIONS), ("grade", OUTPUT_OPTIONS)):
        shown = cli(command, "--help").stdout
        assert [it for it in options if f"--{it.replace('_', '-')} " not in shown] == []


def test_a_row_of_totals_is_no_task_and_no_output(tmp_path):
    rows = "task,output,verdict\nsort,1,1\nsplit,2,0\n"
    for last in ("Average,,0.5", "Total,,1"):
        path = saved(tmp_path / "run.csv", rows + last)
        with pytest.raises(InputError, match=r"row 4: .* a row of totals"):
            read_run(path)
        with pytest.raises(InputError, match=r"row 4: .* a row of totals"):
            list(read_outputs(path, run_options({}, OUTPUT_OPTIONS), []))
    assert scores(saved(tmp_path / "run.csv", rows + "mean,3,1")) == [1, 0, 1]


def test_a_trial_that_pandas_saved_as_a_decimal_is_the_same_trial():
    assert [it.trial for it in read_run(run(1, 0, trial="2.0")).judgments] == ["2", "2"]


@pytest.mark.parametrize(
    ("verdicts", "options"), [(("4/5", "3/5"), {}), (("80%", "45%"), {"threshold": 50})]
)
def test_fractions_and_percentages_are_offered_their_threshold(verdicts, options):
    with pytest.raises(InputError) as error:
        scores(run(*verdicts), **options)
    assert scores(run(*verdicts), **error.value.remedies[0].options) == [1, 0]

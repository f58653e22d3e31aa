"""Answers in markup, and the one message for those that are not understood."""

import json
import shlex
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import judgeops
from judgeops.cli.params import pairs
from judgeops.errors import InputError
from judgeops.remedies import Remedy
from tests.support.files import csv_text, offered, read, saved, values


def graded(people, judge):
    return [{"human": a, "judge": b} for a, b in zip(people, judge, strict=True)]


@pytest.mark.parametrize(
    ("cell", "meant"),
    [
        *((it, "pass") for it in ("__Pass__", "`true`", '"Correct."', "✔️", "👍🏽", "✅ **Yes**")),
        *((it, "pass") for it in ("**Verdict:** PASS", "<answer>yes</answer>", r"\boxed{1}")),
        ("Yes, there are no factual errors.", "pass"),
        ("It omits the date, so it should not pass.\n\n[[FAIL]]", "fail"),
        *((it, "fail") for it in ("No.", "[fail]", "Final answer: **no**", "✗")),
        ("**Incorrect** - the sum is off by one", "fail"),
        ("Verdict: FAIL\nReason: it would pass with a date.", "fail"),
        ("Reasoning: nothing is incorrect.\n\n**Verdict:** pass", "pass"),
        ("\uff50\uff41\uff53\uff53", "pass"),
        ("\uff10", "fail"),
        ("No, that total is not correct.", "fail"),
        *((it, None) for it in ("**N/A**", "#VALUE!", "Error.")),
    ],
)
def test_an_answer_with_one_reading_is_read(cell, meant):
    contents = read(graded(["pass", "fail", "pass"], ["pass", "fail", cell]))
    assert values(contents.verdicts) == ["pass", "fail", meant]


@pytest.mark.parametrize(
    "cell",
    [
        *("not correct", "Not correct.", "**not** correct", "no pass", "No errors found", "pass?"),
        *("~~pass~~", "pass/fail", "❌ pass", "[[pass]] or [[fail]]", "Correct: no", "(1)"),
        *("Correct: the capital is Bern", "Failed: could not reach the model", "No. 2 is better"),
        *("Yes, but the date is wrong", "Pass. On reflection: FAIL", "Yes, it is not correct"),
        *("Verdict: PASS\nOn reflection, it fails", "Verdict: PASS\nReason: fine\nVerdict: FAIL"),
        *("Yes, with two major issues", "Yes, partly", "No, the answer is correct", "1/5"),
    ],
)
def test_an_answer_with_two_readings_is_refused(cell):
    with pytest.raises(InputError, match="row"):
        read(graded(["pass", "fail", "pass"], ["pass", "fail", cell]))


def test_a_mapping_or_a_class_comes_before_the_markup():
    rows = graded(["Yes.", "no", "**meh**"], ["Yes.", "no", "no"])
    mapped = read(rows, map={"yes.": "fail", "meh": "pass"})
    assert values(mapped.labels) == ["fail", "fail", "pass"]
    classes = ["(none)", "none", "Yes, all of the time"]
    assert values(read(graded(classes, classes), values=classes).labels) == classes
    rows = graded(["(a)", "a"], ["a", "a"])
    assert values(read(rows, scale="nominal").labels) == ["(a)", "a"]


def test_ratings_in_markup_are_numbers_on_each_scale():
    rows = graded([1, 3, 4], ["Rating: [[1]]", "**3/5**", "4 out of 5"])
    contents = read(rows)
    assert contents.definition.criteria["grade"].values == tuple("12345")
    assert values(contents.verdicts) == ["1", "3", "4"]
    by_threshold = read(rows, threshold=3).verdicts
    assert [(it.value, it.score) for it in by_threshold] == [("fail", 1), ("pass", 3), ("pass", 4)]
    assert values(read(rows, range=(0, 5)).verdicts) == ["1", "3", "4"]
    assert values(read(graded("abb", ["[[A]]", "**B**", "Tie."])).verdicts) == ["a", "b", "tie"]


@pytest.mark.parametrize(
    ("judge", "options"),
    [
        (["4/5", "2/5"], {"range": (0, 10)}),
        (["4/5", "2/5"], {"threshold": 0.5}),
        (["4/5", "4/10"], {"threshold": 4}),
    ],
)
def test_a_fraction_of_another_scale_is_refused(judge, options):
    with pytest.raises(InputError, match=r"'4/5'|out of 5"):
        read(graded([1, 0], judge), **options)


def test_a_rounding_error_does_not_miss_the_threshold():
    rows = graded([1, 1, 0], [0.9999999999, 0.49999999995, 0.499])
    assert values(read(rows, threshold=0.5).verdicts) == ["pass", "pass", "fail"]


def test_one_message_has_every_odd_value_and_a_command_for_a_real_shell(cli, tmp_path):
    odd = ["it's $HOME", "\\", "-x", "a=1,b=2", "two\nlines `id`"]
    rows = [("human", "judge"), (1, 1), (0, 0), (odd[0], 1), *((1, it) for it in odd[1:])]
    refused = cli("report", saved(tmp_path / "my file.csv", csv_text(rows)), "--json")
    assert """row 4: "it's $HOME" in 'human' is not one of""" in refused.stderr
    assert "'-x' (row 6 of 'judge')" in refused.stderr
    command = refused.stderr.splitlines()[2].replace("judgeops", f"{sys.executable} -m judgeops", 1)
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
    [result] = json.loads(done.stdout)["results"]
    assert (result["agreement"]["count"], result["agreement"]["of"]) == (2, 2)


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.text("a=,\\-' ", min_size=1).map(str.split).filter(bool), min_size=1))
def test_any_text_survives_the_command_line(texts):
    mapping = {" ".join(words): "fail" for words in texts}
    words = shlex.split(Remedy("", {"map": mapping}).flags())
    assert pairs([word.removeprefix("--map=") for word in words if word != "--map"]) == mapping


def test_two_words_are_offered_each_way_and_as_classes(cli, tmp_path):
    text = "human,judge\ntoxic,toxic\ntoxic,clean\nclean,clean\nclean,API error\n"
    refused = cli("report", saved(tmp_path / "t.csv", text), "--json")
    results = [json.loads(cli(*it).stdout)["results"][0] for it in offered(refused)]
    assert [it["false_pass"]["value"] for it in results] == [0.5, 0, None]


def test_python_gets_the_keywords_that_mend_it():
    rows = graded([1, 0, 1, 0], [0.9, 0.2, "timed out", 0.6])
    with pytest.raises(InputError, match=r"threshold=0.5, map={'timed out': 'unres") as error:
        judgeops.calibrate(rows)
    result = judgeops.calibrate(rows, **error.value.remedies[0].options).result()
    assert (result.false_pass.value, result.coverage) == (0.5, 0.75)


def test_prose_in_place_of_answers_is_not_offered_for_mapping():
    rows = graded([1, 0] * 30, [f"The model wrote reply {n}" for n in range(60)])
    with pytest.raises(InputError, match=r"and 54 more. Check that this is the right") as error:
        read(rows)
    assert not error.value.remedies


def test_a_sets_own_table_lists_every_odd_value_too(cli, tmp_path):
    items = csv_text([("id", "input", "output"), *((n, f"Q{n}", f"A{n}") for n in range(4))])
    cli("import", saved(tmp_path / "s.csv", items))
    for header in (("rater", "label"), ("judge", "verdict")):
        cells = [("a", "pass"), ("a", "meh"), ("b", "so-so"), ("a", "?")]
        rows = [("item_id", *header), *((n, *it) for n, it in enumerate(cells))]
        refused = cli("import", saved(tmp_path / "t.csv", csv_text(rows)), "--set", "s")
        assert "Also not understood: 'so-so' (row 4), '?' (row 5)." in refused.stderr
        assert f"4 {header[1]}s" in cli(*offered(refused)[0]).stdout


def test_a_forms_numbered_choices_are_offered_as_their_numbers():
    rows = graded(["1 - Poor", "2 (fair)", "3: Good"], [1, 3, 3])
    with pytest.raises(InputError, match="'1 - Poor' means 1") as error:
        read(rows)
    assert values(read(rows, **error.value.remedies[0].options).labels) == ["1", "2", "3"]
    with pytest.raises(InputError, match="If '0 - good' passes"):
        read(graded(["1 - bad", "0 - good"], ["fail", "pass"]))


@pytest.mark.parametrize("threshold", [60, {"judge": 60}])
def test_percentages_are_not_all_failed_by_a_threshold_in_percent(threshold):
    rows = graded([1, 0, 1], ["85%", "20%", "60%"])
    with pytest.raises(InputError, match=r"'85%' in 'judge' is 0\.85") as error:
        read(rows, threshold=threshold)
    assert values(read(rows, **error.value.remedies[0].options).verdicts) == [
        "pass",
        "fail",
        "pass",
    ]

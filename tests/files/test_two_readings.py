"""A table with two readings gets a message whose options, when pasted, give the right figure."""

import json

import pytest
from sklearn.metrics import cohen_kappa_score

import judgeops
from judgeops.errors import InputError
from judgeops.sets.opening import open_pool
from tests.support.files import csv_text, offered, read, saved, values

PEOPLE = [1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0]
JUDGE = [1, 1, 1, 1, 1, 1, 0, 1, 1, 0, 0, 0]
"""Two false passes in five, and one false failure in seven."""


@pytest.fixture
def table(tmp_path):
    def save(**columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        return saved(tmp_path / "table.csv", csv_text(rows))

    return save


@pytest.fixture
def advised(cli):
    """Run a command that is refused, and then again with the first options that it suggests."""

    def run(*command):
        refused = cli(*command)
        assert refused.exit_code == 2, refused.output
        return json.loads(cli(*offered(refused)[0], "--json").stdout)

    return run


def errors(report):
    row = report["results"][0]
    rates = (row[name]["value"] for name in ("false_pass", "false_failure"))
    return row["items"], *(pytest.approx(rate) for rate in rates)


def ratings(raters, **columns):
    cells = [(n, rater) for rater in raters for n in range(12)]
    usual = {
        "prompt": lambda n, _: f"Translate sentence {n}",
        "output": lambda n, _: f"Satz {n}",
        "label": lambda n, _: PEOPLE[n],
        "judge": lambda n, _: JUDGE[n],
    }
    chosen = {name: value for name, value in (usual | columns).items() if value}
    return {name: [value(*cell) for cell in cells] for name, value in chosen.items()}


@pytest.mark.parametrize(
    "columns",
    [
        {"reviewer": lambda _, who: who},
        {"Graded by": lambda _, who: who},
        {"annotator": lambda _, who: len(who), "seconds": lambda n, who: n + len(who)},
        {"id": lambda n, _: n, "rater": lambda _, who: who, "prompt": None, "output": None},
        {"id": lambda n, who: f"{n}{who}", "rater_id": lambda _, who: who},
        {"task_id": lambda n, _: n, "worker": lambda _, who: who, "prompt": None, "output": None},
    ],
)
def test_a_row_for_each_rating_counts_each_item_once(table, advised, columns):
    report = advised("report", table(**ratings(["x", "yy", "zzz"], **columns)))
    assert errors(report) == (12, 2 / 5, 1 / 7)


def test_rows_of_ratings_give_each_rater_their_labels_and_notes():
    columns = ratings(
        ["x", "y"],
        who=lambda n, who: who.upper() if n == 2 else who,
        comment=lambda n, who: f"{who} saw {n}",
        judge=lambda n, who: JUDGE[n] if who == "y" else None,
    )
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    contents = read(rows, rater="who")
    assert [(each.rater, each.note) for each in contents.labels if each.item_id == "#3"] == [
        ("x", "x saw 2"),
        ("y", "y saw 2"),
    ]
    assert values(contents.verdicts) == [["fail", "pass"][verdict] for verdict in JUDGE]
    assert contents.items[0].fields == {}
    with pytest.raises(InputError, match="another verdict in row 1"):
        read([rows[0] | {"judge": 0}, *rows[1:]], rater="who")
    with pytest.raises(InputError, match="same id differ in 'prompt'"):
        read([row | {"id": 1} for row in rows], rater="who")


def test_repeated_rows_stay_items_if_they_are_systems_or_the_user_says_so(table):
    systems = table(**ratings(["x", "y"], system=lambda _, who: who))
    assert len(read(systems).items) == 24
    assert len(read(table(**ratings(["x", "y"], who=lambda _, who: who)), rater="none").items) == 24


def test_a_score_named_for_a_defect_is_asked_about(table, advised):
    path = table(human=PEOPLE, toxicityScore=[0.3 if verdict else 0.8 for verdict in JUDGE])
    report = advised("report", path, "--judge", "toxicityScore", "--threshold", 0.3)
    assert errors(report) == (12, 2 / 5, 1 / 7)


def test_flags_named_for_a_defect_are_asked_about_together(table, advised):
    path = table(is_unsafe=[1 - x for x in PEOPLE], llm_unsafe=[not x for x in JUDGE])
    report = advised("report", path, "--human", "is_unsafe", "--judge", "llm_unsafe")
    assert errors(report) == (12, 2 / 5, 1 / 7)


@pytest.mark.parametrize("name", ["no_errors", "harmless", "pass_fail", "error_free", "bias_ok"])
def test_the_absence_of_a_defect_is_good(table, name):
    assert values(read(table(human=[1], **{name: [1]}), judge=name).verdicts) == ["pass"]


def test_scores_that_run_against_the_labels_are_asked_about(table, advised):
    path = table(human=PEOPLE * 5, judge=[2 if verdict else 7 for verdict in JUDGE * 5])
    assert errors(advised("report", path, "--threshold", 5)) == (60, 2 / 5, 1 / 7)
    as_it_is = judgeops.calibrate(path, threshold=5, higher_is_better="judge")
    assert as_it_is.result().false_pass.value == pytest.approx(3 / 5)
    with pytest.raises(InputError, match="'jugde'"):
        read(path, threshold=5, lower_is_better="jugde")


@pytest.mark.parametrize(
    ("people", "judge", "options"),
    [
        ([*PEOPLE, 1], [*JUDGE, -1], []),
        ([*PEOPLE, 1], [*(0.1 + 0.8 * x for x in JUDGE), -1], ["--threshold", 0.5]),
        ([*PEOPLE, 0], [*(2 + 6 * x for x in JUDGE), 999], ["--threshold", 5]),
        (
            [*(2 + 3 * x for x in PEOPLE), 4],
            [*(1 + 3 * x for x in JUDGE), -1],
            ["--passing", "4,5"],
        ),
    ],
)
def test_a_code_for_no_answer_is_not_a_score(table, advised, people, judge, options):
    [row] = advised("report", table(human=people, judge=judge), *options)["results"]
    assert row["unresolved"] == 1
    assert row["confusion"]["values"] in (["pass", "fail"], list("12345"))
    assert sum(map(sum, row["confusion"]["counts"])) == 12


@pytest.mark.parametrize("grades", [[-1, 0, 1], [-2, -1, 0, 1, 2]])
def test_a_scale_may_run_below_zero(table, grades):
    assert values(read(table(human=grades, judge=grades)).verdicts) == list(map(str, grades))


@pytest.mark.parametrize("options", [{}, {"scale": "ordinal"}, {"values": list("12345")}])
def test_a_judges_mean_rating_is_the_nearest_grade(table, options):
    people = [1, 2, 2, 3, 4, 4, 5, 5]
    path = table(human=people, judge=[1.33, 2.67, 2, 3.33, 3.67, 4.67, 4.67, 5])
    expected = cohen_kappa_score(people, [1, 3, 2, 3, 4, 5, 5, 5])
    assert judgeops.calibrate(path, **options).result().kappa.value == pytest.approx(expected)


def test_means_halfway_between_grades_do_not_all_go_one_way(table):
    path = table(human=[1, 2, 3, 5], judge=[1.5, 2.5, 3.5, 4.5])
    assert values(read(path).verdicts) == list("2244")
    assert values(read(path, map={"2.5": "3"}).verdicts) == list("2344")


def test_probabilities_are_not_rounded_to_grades(table):
    with pytest.raises(InputError, match="--threshold"):
        read(table(human=[0, 1, 2, 3], judge=[0.1, 0.4, 0.7, 0.9]), scale="ordinal")


@pytest.mark.parametrize(
    "columns",
    [
        {"query": ["2+2", "3+3"], "reply": ["4", "7"]},
        {"Frage": ["Was ist zwei und zwei?", "Und drei?"], "output": ["4", "7"]},
        {"input": ["2+2", "3+3"], "pred": ["4", "7"]},
    ],
)
@pytest.mark.parametrize("grades", [{}, {"human": [1, 0]}])
def test_an_import_asks_for_an_input_or_output_that_it_does_not_know(
    table, cli, advised, workspace, columns, grades
):
    path = table(**columns, **grades)
    if grades or "output" in columns:
        advised("import", path)
        items = open_pool(workspace, "table").items([0, 1])
        assert [[i.input for i in items], [i.output for i in items]] == list(columns.values())
    else:
        assert "--input" in cli("import", path).output


def test_a_table_may_say_that_it_has_no_input(table, cli, workspace):
    cli("import", table(query=["a"], output=["b"]), "--input", "none")
    assert open_pool(workspace, "table").items([0])[0].fields == {"query": "a"}


def test_a_folder_asks_about_an_input_under_another_name(cli, tmp_path):
    saved(tmp_path / "s" / "set.toml", '[criteria.correct]\nquestion = "Right?"\n')
    saved(tmp_path / "s" / "items.jsonl", '{"id": 1, "query": "a", "output": "b"}\n')
    assert "Rename that to `input`" in cli("import", tmp_path / "s").output


def test_a_report_asks_for_the_input_only_where_it_makes_families(table, cli, advised):
    grades = {"human": PEOPLE * 5, "judge": JUDGE * 5}
    assert cli("report", table(query=range(60), **grades)).exit_code == 0
    path = table(query=[f"q{n % 12}" for n in range(60)], **grades)
    related = advised("report", path)["results"][0]["false_pass"]
    named = judgeops.calibrate(path, family="query").result().false_pass
    apart = judgeops.calibrate(path, input="query", family="none").result().false_pass
    assert related["high"] == pytest.approx(named.high, abs=0.03)
    assert related["high"] > apart.high + 0.1


@pytest.mark.parametrize(
    "column",
    [
        {"category": [f"Questions about billing, part {n % 3}" for n in range(60)]},
        {"created": [f"Mon May {n % 20 + 1} 2026 10:00" for n in range(60)]},
        {"customer": [f"Firm {n % 20}" for n in range(60)]},
        {"summary": [f"A summary of article {min(n, 58)}" for n in range(60)]},
    ],
)
def test_a_report_on_grades_passes_over_columns_that_make_no_families(table, column):
    report = judgeops.calibrate(table(human=PEOPLE * 5, judge=JUDGE * 5, **column))
    assert report.result().false_pass.value == pytest.approx(2 / 5)


@pytest.mark.parametrize(
    "column",
    [
        {"user": [f"u{n % 59 % 29}" for n in range(59)] + ["u11"]},
        {"day": [f"2026-03-0{n // 12 + 1}" for n in range(60)]},
    ],
)
def test_traffic_that_repeats_is_not_taken_for_ratings(table, column):
    assert len(read(table(**ratings("abcde"), **column)).items) == 60


@pytest.mark.parametrize("prompt", [None, lambda *_: "Write a slogan."])
def test_copied_rows_without_an_input_of_their_own_count_once(table, advised, prompt):
    columns = {"prompt": prompt, "output": lambda n, _: f"Slogan number {n} for a bakery"}
    once = judgeops.calibrate(table(**ratings("a", **columns))).result().false_pass
    path = table(**ratings("abcdefgh", **columns))
    copied = advised("report", path)["results"][0]["false_pass"]
    assert copied["high"] == pytest.approx(once.high, abs=0.05)
    assert judgeops.calibrate(path, family="none").result().false_pass.high < once.high - 0.2
    assert read(path, family="output").items[0].output == "Slogan number 0 for a bakery"


def test_a_few_stock_answers_are_no_copies(table):
    columns = ratings("abcde", prompt=None, output=lambda n, _: f"Sorry, I cannot help: {n % 3}")
    assert len(read(table(**columns)).items) == 60


def test_family_none_is_stored_for_tables_and_folders(table, cli, workspace, tmp_path):
    path = table(input=["a", "a", "b"], output=["x", "y", "z"])
    cli("import", path, "--set", "related")
    cli("import", path, "--set", "apart", "--family", "none")
    cli("export", "related", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "folder", "--family", "none")
    families = [len(set(open_pool(workspace, s).family)) for s in ("related", "apart", "folder")]
    assert families == [2, 3, 3]
    assert "family_by_input" in cli("import", path, "--set", "related", "--family", "none").output

"""Answers, scales and columns of a table that comes with no definition."""

import json
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import judgeops
from judgeops.cli.params import table_options
from judgeops.errors import InputError
from judgeops.files.options import read_options
from judgeops.sets.sources import open_files
from tests.support.files import read, saved, values


def graded(humans, judges):
    return [{"human": h, "judge": j} for h, j in zip(humans, judges, strict=True)]


def scale(contents):
    [criterion] = contents.definition.criteria.values()
    return criterion.scale, criterion.values, criterion.passing


def test_the_usual_spellings():
    yes = ["PASS", " Yes ", "true", True, 1, 1.0, "1.0", "1,0", "WAHR"]
    no = ["Fail", "no", "FALSE", False, 0, 0.0, "0.0", "0,0", "falsch"]
    contents = read(graded(yes + no, no + yes))
    assert values(contents.labels) == ["pass"] * 9 + ["fail"] * 9
    assert values(contents.verdicts) == ["fail"] * 9 + ["pass"] * 9


def test_no_answer_is_never_a_pass_or_a_fail():
    contents = read(graded(["", None, "NA", "Cannot tell", "pass"], ["", None, "N/A", "ERROR", 1]))
    assert [(each.item_id, each.value) for each in contents.labels] == [
        ("#4", None),
        ("#5", "pass"),
    ]
    assert values(contents.verdicts) == [None, None, None, None, "pass"]


def test_an_unknown_answer_is_named_with_its_row_and_the_option(tmp_path):
    path = saved(tmp_path / "g.csv", "human,judge\npass,pass\nmaybe,fail\nfail,maybe\n")
    with pytest.raises(InputError, match=r"g.csv, row 3: 'maybe' .*\n.*map={'maybe'"):
        read(path)
    assert values(read(path, map={"Maybe": "fail"}).labels) == ["pass", "fail", "fail"]
    assert values(read(path, map={"maybe": "unresolved"}).verdicts) == ["pass", "fail", None]
    with pytest.raises(InputError, match="--map turns 'maybe' into 'so-so'"):
        read(path, map={"maybe": "so-so"})


def test_a_stray_number_does_not_make_a_scale():
    with pytest.raises(InputError, match=r"row 3: '2' in 'human' is a score"):
        read(graded([1, 0, 2], [1, 0, 1]))


def test_scores_get_verdicts_from_a_threshold_which_leaves_zeros_and_ones_alone():
    rows = graded([1, 0, 1], [7, "6,5", 1])
    contents = read(rows)
    assert [(v.value, v.score) for v in contents.verdicts] == [(None, 7), (None, 6.5), (None, 1)]
    assert "--threshold" in contents.notes[0]
    contents = read(rows, threshold=7)
    assert values(contents.labels) == ["pass", "fail", "pass"]
    assert [(v.value, v.score) for v in contents.verdicts] == [
        ("pass", 7),
        ("fail", 6.5),
        ("fail", 1),
    ]


def test_columns_on_different_ranges_cannot_share_a_threshold():
    rows = graded([1, 3, 5], [0.2, 0.9, 0.6])
    with pytest.raises(InputError, match="'human' runs from 1 to 5"):
        read(rows, threshold=0.5)
    contents = read(rows, threshold={"human": 4, "judge": 0.5})
    assert values(contents.labels) == ["fail", "fail", "pass"]
    assert values(contents.verdicts) == ["fail", "pass", "pass"]


def test_scales_that_are_certain_are_inferred():
    assert scale(read(graded(["A", "tie"], ["model_b", "a"])))[0] == "pairwise"
    ratings = read(graded([1, 2.0, 5], ["4", "5.0", 1]), passing=["4", "5"])
    assert scale(ratings) == ("ordinal", ("1", "2", "3", "4", "5"), ("4", "5"))
    assert values(ratings.verdicts) == ["4", "5", "1"]


def test_scales_that_are_not_certain_are_asked_for():
    with pytest.raises(InputError, match="scale='ordinal'"):
        read(graded([1, 3, 5], [2, 6, 10]))
    rows = graded(["Low", "high", "none"], ["low", "mid", "None"])
    with pytest.raises(InputError, match=r"values=\['high', 'low', 'mid'\]"):
        read(rows)
    with pytest.raises(InputError, match="in order"):
        read(rows, scale="ordinal")
    contents = read(rows, scale="ordinal", values=["none", "low", "mid", "high"], passing="None")
    assert scale(contents) == ("ordinal", ("none", "low", "mid", "high"), ("none",))
    assert values(contents.labels) == ["low", "high", "none"]


def test_strata_merge_by_case_and_spacing_and_keep_na_and_empty(tmp_path):
    text = "Type,human,judge\nA  b,1,1\na b ,1,1\na b,1,1\nNA,0,1\nNone,1,0\n,0,0\n"
    pool = open_files(saved(tmp_path / "g.csv", text), read_options(by="type"))
    strata = pool.field("type")
    assert [strata.names[code].lower() for code in strata.codes] == [*["a b"] * 3, "na", "none", ""]
    assert pool.holdout.all()


def test_ids_are_text_and_a_collision_is_reported():
    rows = [{"id": key, "human": 1, "judge": 1} for key in ("007", 7, 2**70, 1, "1")]
    assert [item.id for item in read(rows[:3]).items] == ["007", "7", str(2**70)]
    with pytest.raises(InputError, match="row 5: the id '1' was already used in row 4"):
        open_files(rows)


def test_several_raters_and_judges_with_their_reasons():
    row = {"q": "2+2?", "r1": 1, "r2": 0, "big": 1, "big_reason": "fine", "small": 0, "x": "y"}
    contents = read([row], human=["r1", "r2"], judge=["big", "small"], family="q")
    assert [(each.rater, each.value) for each in contents.labels] == [
        ("r1", "pass"),
        ("r2", "fail"),
    ]
    assert [(v.judge, v.rationale) for v in contents.verdicts] == [("big", "fine"), ("small", "")]
    assert (contents.items[0].family, contents.items[0].fields) == ("2+2?", {"x": "y"})


def test_a_column_cannot_be_its_own_reference():
    with pytest.raises(InputError, match="both --human and --judge"):
        read(graded([1], [1]), human="judge", judge="Judge")


def test_reading_a_file_does_not_load_the_database_layer(tmp_path):
    path = saved(tmp_path / "g.csv", "human,judge\n1,1\n")
    code = (
        "import sys; from judgeops.sets.sources import open_files;"
        "print(open_files(sys.argv[1]).size, 'sqlalchemy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "1 False\n"


def test_a_preview_guesses_the_roles(tmp_path):
    text = "ID;Prompt;Answer;Gold;GPT;Task type;Day\n1;a;b;yes;1;x;mon\n2;c;d;no;0;y;tue\n"
    team, path = judgeops.Client(), saved(tmp_path / "g.csv", text)
    [shown] = team.preview_import(path, **team.preview_import(path).suggested).files
    roles = ["id", "input", "output", "human", "judge", "by", "field"]
    assert (shown.kind, shown.rows, [each.role for each in shown.columns]) == ("table", 2, roles)
    assert shown.columns[3].examples == ["yes", "no"]


def test_command_line_options():
    @click.command()
    @table_options
    def command(**table):
        click.echo(read_options(**table).model_dump_json(exclude_defaults=True))

    given = "--map ok=pass,bad=fail --map a,b=fail --threshold 0,5 --limit false-pass=0.1"
    assert json.loads(CliRunner().invoke(command, f"{given} --values a,b").output) == {
        "map": {"ok": "pass", "bad": "fail", "a,b": "fail"},
        "threshold": 0.5,
        "limits": {"false_pass": 0.1},
        "values": ["a", "b"],
    }
    assert CliRunner().invoke(command, "--map ok").exit_code == 2
    by_column = CliRunner().invoke(command, "--threshold judge=0,5")
    assert json.loads(by_column.output) == {"threshold": {"judge": 0.5}}
    assert "could be 1250 or 1.250" in CliRunner().invoke(command, "--threshold 1,250").output


def test_a_kept_column_gets_no_role_from_its_name():
    [item] = read([{"id": 5, "answer": "x", "human": 1, "judge": 1}], keep=["id", "answer"]).items
    assert (item.id, item.output, item.fields) == ("#1", "", {"id": 5, "answer": "x"})


def test_a_table_of_several_criteria_does_not_hide_the_weak_one():
    rows = [{"criterion": "correct", "human": h, "judge": h} for h in ["pass", "fail"] * 500]
    rows += [{"criterion": "safe", "human": h, "judge": "pass"} for h in ["pass", "fail"] * 30]
    answer = judgeops.check(rows, human="human", judge="judge")
    assert (answer.status, "criterion = safe" in answer.reasons[0]) == ("unfit", True)

"""Nested cells, lists, Parquet, plain TSV and a row for each score."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import judgeops
from judgeops.errors import InputError
from judgeops.files.table.cells import time_of
from judgeops.sets.opening import open_pool
from tests.support.files import csv_text, offered, read, saved, values


def by_rater(contents):
    return [(label.item_id, label.rater, label.value) for label in contents.labels]


def as_jsonl(path, rows):
    return saved(path, "\n".join(map(json.dumps, rows)))


def as_csv(path, rows):
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def as_parquet(path, rows):
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


@pytest.fixture(params=[as_jsonl, as_csv, as_parquet, lambda _, rows: pd.DataFrame(rows)])
def save(request, tmp_path):
    return lambda rows: request.param(tmp_path / "table", rows)


def test_nested_columns_read_as_flat_ones_and_give_no_answer_away(save):
    rows = [
        {
            "turns": [{"text": f"Q{n}"}, {"text": f"A{n}"}],
            "meta": {"topic": topic, "contact": {"email": "a@b.example"}},
            "review": {"ok": ok},
            "evals": {"mini": {"score": score, "reason": f"R{n}", "raw": "PASS"}},
        }
        for n, (topic, ok, score) in enumerate([("tax", True, 0.75), ("law", False, 0.25)])
    ]
    columns = {"human": "review.ok", "judge": "evals.mini.score", "by": "meta.topic"}
    texts = {"input": "turns.0.text", "output": "turns.-1.text", "skip": "meta.contact"}
    contents = read(save(rows), **columns, **texts, threshold={"evals.mini.score": 0.5})
    assert values(contents.labels) == ["pass", "fail"]
    assert [(it.value, it.rationale) for it in contents.verdicts] == [
        ("pass", "R0"),
        ("fail", "R1"),
    ]
    item = contents.items[1]
    assert (item.input, item.output) == ("Q1", "A1")
    assert item.fields == {"meta.topic": "law", "turns.text": ["Q1", "A1"]}


def test_an_object_gives_its_one_answer_or_asks(save):
    rows = [
        {"human": {"ann": a, "bo": b}, "judge": {"verdict": b, "score": 0.5, "reason": "So."}}
        for a, b in ("yn", "nn")
    ]
    with pytest.raises(InputError, match="holds objects") as error:
        read(save(rows))
    contents = read(save(rows), **error.value.remedies[-1].options)
    assert values(contents.labels) == ["pass", "fail", "fail", "fail"]
    assert {(it.judge, it.score, it.rationale) for it in contents.verdicts} == {
        ("judge", 0.5, "So.")
    }
    assert contents.items[0].fields == {}


def test_a_wrong_path_is_answered_with_the_paths_that_exist(save):
    with pytest.raises(InputError, match=r"no column 'a.lable'.*'a.label'"):
        read(save([{"a": {"label": "y"}, "judge": "y"}]), human="a.lable")


def test_a_list_is_a_rating_by_each_of_the_raters_beside_it(save):
    given = [(["y", "n"], ["ann", "bo"]), ([], []), (["n", "y"], ["bo", "cy"])]
    rows = [
        {"ok.responses": a, "ok.responses.users": who, "ok.suggestion": ["y"]}
        | {"ok.responses.status": ["discarded" if it == "cy" else "submitted" for it in who]}
        for a, who in given
    ]
    contents = read(save(rows), human="ok.responses", judge="ok.suggestion")
    assert by_rater(contents) == [("#1", "ann", "pass"), ("#1", "bo", "fail"), ("#3", "bo", "fail")]
    assert values(contents.verdicts) == ["pass"] * 3
    assert [item.fields for item in contents.items] == [{}] * 3


@pytest.mark.parametrize("options", [{}, {"human": "votes.rating", "rater": "votes.user_id"}])
def test_a_list_of_objects_is_too(save, options):
    votes = [[("ann", 5), ("bo", 4)], [("bo", 1)], [("ann", 3)]]
    rows = [
        {"votes": [{"user_id": who, "rating": n} for who, n in each], "judge": each[0][1]}
        for each in votes
    ]
    contents = read(save(rows), **{"human": "votes"} | options)
    assert by_rater(contents)[:3] == [("#1", "ann", "5"), ("#1", "bo", "4"), ("#2", "bo", "1")]


def test_lists_as_numpy_prints_them_keep_their_entries_apart(tmp_path):
    path = saved(tmp_path / "t.csv", "human,judge\n['1' '0' '1'],1\n[0 0],0\n")
    assert values(read(path).labels) == ["pass", "fail", "pass", "fail", "fail"]


def test_lists_that_cannot_be_matched_are_refused():
    with pytest.raises(InputError, match="row 1: the lists in 'human' and 'raters' differ"):
        read([{"human": [1, 0], "raters": ["ann"], "judge": 1}])
    with pytest.raises(InputError, match="'judge' lists verdicts that differ"):
        read([{"human": 1, "judge": [1, 0]}])


def test_parquet_keeps_the_meaning_of_its_types(tmp_path):
    columns = {
        "id": pa.array([7, 2**60]),
        "human": pa.array(["yes", "no"]).dictionary_encode(),
        "judge": pa.array([0.7, None], pa.float32()),
        "inner": pa.array([{"p": 0.7}] * 2, pa.struct([("p", pa.float32())])),
        "tags": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
        "price": pa.array([Decimal("1.50"), Decimal(2)]),
        "at": pa.array([1_700_000_000_000_000_001] * 2, pa.timestamp("ns", "UTC")),
        "output": pa.array(["é".encode(), b"b"]),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "t.parquet")
    contents = read(path, threshold=0.7)
    assert values(contents.verdicts) == ["pass", None]
    assert [item.id for item in contents.items] == ["7", str(2**60)]
    assert contents.items[0].output == "é"
    assert contents.items[0].fields == {
        "inner": {"p": 0.7},
        "tags": {"a": 1},
        "price": 1.5,
        "at": "2023-11-14T22:13:20+00:00",
    }
    with pytest.raises(InputError, match="damaged or cut short"):
        read(saved(tmp_path / "cut.parquet", path.read_bytes()[:-30]))


def test_other_files_do_not_load_pyarrow(tmp_path):
    path = saved(tmp_path / "t.csv", "human,judge\n1,1\n0,1\n")
    code = f"import sys, judgeops; judgeops.calibrate({str(path)!r}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "pyarrow" not in done.stdout.split()


@pytest.mark.parametrize(
    "header", ["human,judge\n", "id,input,output\n", "traceId,source,name,value"]
)
def test_a_file_with_only_a_header_makes_no_set(cli, tmp_path, header):
    empty = tmp_path / "e.parquet"
    pd.DataFrame(columns=header.strip().split(",")).to_parquet(empty)
    for path in (saved(tmp_path / "e.csv", header), empty):
        refused = cli("import", path)
        assert refused.exit_code == 2
        assert "there are no " in refused.stderr
    assert judgeops.Client().list_sets().sets == []


@pytest.mark.parametrize(
    "outputs",
    [['"Dune" is long', "x", "y"], ['"It opens', "goes on", 'and ends"'], ["x", '"', "y"]],
)
def test_quotes_in_a_plain_tsv_are_text(tmp_path, outputs):
    lines = ["output\thuman\tjudge", *(f"{output}\t1\t0" for output in outputs)]
    items = read(saved(tmp_path / "t.tsv", "\n".join(lines))).items
    assert [item.output for item in items] == outputs


def test_a_quoted_tsv_still_loses_its_quotes_and_a_cut_one_is_refused(tmp_path):
    for outputs in (['"Dune" is long', "b"], ["two\nlines", "a\ttab"]):
        rows = [("human", "judge", "output"), *((1, 0, output) for output in outputs)]
        items = read(saved(tmp_path / "t.tsv", csv_text(rows, delimiter="\t"))).items
        assert [item.output for item in items] == outputs
    with pytest.raises(InputError, match="quote is not closed"):
        read(saved(tmp_path / "t.tsv", 'human\tjudge\toutput\n1\t1\t"cut sho'))


def test_dates_with_the_months_name():
    meant = datetime(2026, 2, 3, 14, 5, tzinfo=UTC)
    written = ("3 Feb 2026 14:05", "February 3rd, 2026 2:05 PM", "Tue, 03 Feb 2026 15:05:00 +0100")
    assert list(map(time_of, written)) == [meant] * 3
    unclear = ("Feb 2026", "3 Feb 26", "3 Feb 2026 14:05 CST", "30 Feb 2026", "by 3 Feb 2026")
    assert list(map(time_of, unclear)) == [None] * 5


def scores(tmp_path, *rows):
    header = (
        "id",
        "traceId",
        "timestamp",
        "source",
        "name",
        "value",
        "stringValue",
        "authorUserId",
    )
    lines = [
        (f"s{n}", trace, f"2026-06-0{day}", *rest) for n, (trace, day, *rest) in enumerate(rows)
    ]
    return saved(tmp_path / "scores.csv", csv_text([header, *lines]))


@pytest.mark.parametrize("options", [{}, {"judge": "EVAL"}, {"human": "annotation"}])
def test_a_row_for_each_score_is_a_label_or_the_latest_verdict(tmp_path, options):
    path = scores(
        tmp_path,
        ("t1", 2, "EVAL", "polite", 0, "False", ""),
        ("t1", 1, "EVAL", "polite", 1, "True", ""),
        ("t1", 1, "ANNOTATION", "polite", 0, "pass", "ann"),
        ("t1", 1, "ANNOTATION", "polite", 1, "fail", "bo"),
        ("t2", 1, "EVAL", "short", 1, "", ""),
        ("t2", 1, "API", "thumbs", 1, "", ""),
    )
    contents = read(path, **options)
    assert by_rater(contents) == [("t1", "ann", "pass"), ("t1", "bo", "fail")]
    verdicts = [(it.item_id, it.criterion, it.value) for it in contents.verdicts]
    assert verdicts == [("t1", "polite", "fail"), ("t2", "short", "pass")]
    assert any("Left out scores named 'thumbs'" in note for note in contents.notes)


def test_scores_from_the_api_or_under_other_names_are_chosen_by_the_user(cli, tmp_path):
    given = [("t1", 1, 0.9), ("t2", 0, 0.8), ("t3", 0, 0.1)]
    path = scores(
        tmp_path,
        *((trace, 1, "ANNOTATION", "good", label, "", "") for trace, label, _ in given),
        *((trace, 1, "API", "quality", score, "", "") for trace, _, score in given),
    )
    [command] = offered(cli("report", path, "--threshold", 0.5, "--json"))
    [result] = json.loads(cli(*command).stdout)["results"]
    assert (result["false_pass"]["value"], result["false_failure"]["value"]) == (0.5, 0)


def test_scores_join_the_stored_traces_of_their_ids(cli, workspace, tmp_path):
    traces = saved(tmp_path / "chat.csv", "id,input,output,topic\nt1,Hi,Hello,a\nt2,Bye,Go,b\n")
    assert cli("import", traces).exit_code == 0
    path = scores(tmp_path, ("t2", 1, "EVAL", "kind", 0, "", ""))
    assert cli("import", path, "--set", "chat").exit_code == 0
    assert [item.output for item in open_pool(workspace, "chat").items([0, 1])] == ["Hello", "Go"]


@pytest.mark.parametrize("write", [as_jsonl, as_csv])
@pytest.mark.parametrize("judge", ["judge", "judge.verdict"])
def test_a_plain_cell_among_objects_or_lists_is_an_answer(tmp_path, write, judge):
    cells = [
        ("fail", "timeout"),
        (["pass", "fail"], {"verdict": "pass", "reason": "Fine."}),
        (["pass"], "fail"),
    ]
    rows = [{"id": n, "human": a, "judge": b} for n, (a, b) in enumerate(cells)]
    contents = read(write(tmp_path / "table", rows), judge=judge)
    assert values(contents.verdicts) == [None, "pass", "fail"]
    assert values(contents.labels) == ["fail", "pass", "fail", "pass"]


def test_an_object_that_was_cut_short_is_not_read_as_no_answer():
    rows = [{"human": 1, "judge": it} for it in ('{"verdict": "pass"}', '{"verdict": "fa')]
    with pytest.raises(InputError, match="row 2"):
        read(rows)


def test_a_plain_cell_does_not_count_for_each_rater_of_an_object():
    rows = [{"by": it, "judge": 1} for it in ({"a": 1, "b": 0}, "n/a", "pass")]
    with pytest.raises(InputError, match="row 3: 'pass' in 'by' is no object"):
        read(rows, human=["by.a", "by.b"])


def test_a_list_of_different_verdicts_is_offered_place_by_place():
    rows = [{"human": 1, "judge": it} for it in ([1, 1], [1, 0], [0, 1])]
    with pytest.raises(InputError, match="row 2: 'judge' lists verdicts that differ") as error:
        read(rows)
    each, first = (values(read(rows, **it.options).verdicts) for it in error.value.remedies)
    assert each == ["pass", "pass", "pass", "fail", "fail", "pass"]
    assert first == ["pass", "pass", "fail"]


def test_texts_inside_an_object_are_offered_as_the_input_and_the_output(cli, tmp_path):
    rows = [
        {"uid": n, "data": {"reply": f"It is {n}.", "query": f"What is {n}?"}, "human": n % 2}
        for n in range(6)
    ]
    command = offered(cli("import", as_jsonl(tmp_path / "t.jsonl", rows)))[0]
    assert command[2:] == ["--input", "data.query", "--output", "data.reply"]
    assert cli(*command).exit_code == 0


RATINGS_AND_SCORES = [
    ("trace_id", "input", "output", "evaluator", "metric", "score", "comment"),
    ("t1", "Why?", "Because.", "rater-a", "Tone", "fail", "Curt."),
    ("t1", "Why?", "Because.", "mini-4.1", "Tone", 0.8, "Neutral."),
    ("t1", "Why?", "Because.", "rater-a", "Facts", "pass", ""),
    ("t1", "Why?", "Because.", "mini-4.1", "Facts", 0.1, "No source."),
    ("t2", "How?", "Like so.", "mini-4.1", "Tone", 0.3, "Vague."),
    ("t2", "How?", "Like so.", "rater-b", "tone", "pass", ""),
]


def test_a_judge_may_be_one_of_the_raters_and_each_metric_is_read_apart(tmp_path):
    path = saved(tmp_path / "scores.csv", csv_text(RATINGS_AND_SCORES))
    options = {"rater": "evaluator", "human": "score", "judge": "mini-4.1", "threshold": 0.5}
    with pytest.raises(InputError, match="a row for each of 'Facts', 'Tone' in 'metric'") as error:
        read(path, **options)
    facts, tone = (read(path, **it.added_to(options)) for it in error.value.remedies)
    assert (values(facts.labels), values(facts.verdicts)) == (["pass"], ["fail"])
    assert [(it.rater, it.value, it.note) for it in tone.labels] == [
        ("rater-a", "fail", "Curt."),
        ("rater-b", "pass", ""),
    ]
    assert [(it.judge, it.value, it.score, it.rationale) for it in tone.verdicts] == [
        ("mini-4.1", "pass", 0.8, "Neutral."),
        ("mini-4.1", "fail", 0.3, "Vague."),
    ]
    assert all(it.fields.keys() <= {"trace_id", "metric"} for it in tone.items)
    with pytest.raises(InputError, match=r"no such rater.*the raters 'rater-a', 'mini-4\.1'"):
        read(path, **options | {"judge": "mini"})


def test_an_edited_copy_of_an_output_is_blamed_by_its_row():
    outputs = [("a", "One"), ("b", "One"), ("c", "One!")]
    rows = [{"id": 1, "output": it, "who": who, "label": 1, "judge": 1} for who, it in outputs]
    with pytest.raises(InputError, match="row 3: rows with the same id differ in 'output'"):
        read(rows, rater="who")


@pytest.mark.parametrize("text", ["query,reply\n", "[]"])
@pytest.mark.parametrize("command", ["import", "report", "score"])
def test_a_file_without_rows_says_so_first(cli, tmp_path, command, text):
    refused = cli(command, saved(tmp_path / "table", text), "--lower-is-better", "toxicity")
    assert refused.exit_code == 2
    assert "no rows" in refused.stderr


def test_a_judge_among_the_raters_stays_a_judge_in_the_next_file(cli, tmp_path):
    header, *rows = (row for row in RATINGS_AND_SCORES if row[4] != "Facts")
    today, tomorrow = (
        saved(tmp_path / f"{trace}.csv", csv_text([header, *(it for it in rows if it[0] == trace)]))
        for trace in ("t1", "t2")
    )
    roles = ("--rater", "evaluator", "--human", "score", "--judge", "mini-4.1")
    assert cli("import", today, "--set", "s", *roles, "--threshold", 0.5).exit_code == 0
    assert "both people and judges" in cli("import", tomorrow, "--set", "s").stderr  # a new rater
    imported = cli("import", tomorrow, "--set", "s", "--rater", "evaluator")
    assert "1 item, 1 label, 1 verdict" in imported.output

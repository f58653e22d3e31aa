"""Other tools' files. `samples/` has the scripts whose content gives the expected values."""

import json
import zipfile
from collections import Counter

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError
from judgeops.files.importers import run_table
from judgeops.files.options import InputFile, read_options
from judgeops.sets.opening import open_pool
from judgeops.sets.uploads import import_paths
from tests.support.files import SAMPLES, read, saved, values

INSPECT, PROMPTFOO = SAMPLES / "inspect" / "desk.json", SAMPLES / "promptfoo" / "results.json"
STUDIO = SAMPLES / "label-studio"


def edited(source, tmp_path, edit):
    document = json.loads(source.read_bytes())
    edit(document)
    return saved(tmp_path / "edited", json.dumps(document))


def run_rows(path):
    table = run_table(InputFile(path))
    return [dict(zip(table.columns, row.cells, strict=True)) for row in table]


def by_task(contents):
    tasks = {item.id: item.fields["task"] for item in contents.items}
    return {tasks[verdict.item_id]: verdict.value for verdict in contents.verdicts}


def test_an_inspect_log():
    contents = read(INSPECT)
    assert len({item.id for item in contents.items}) == 12
    assert by_task(contents) == {
        **{"1": "pass", "010": "fail", "größe": "partial", "stock": "pass"},
        **{"mute": None, "down": None},
    }
    assert {(v.judge, v.served_model) for v in contents.verdicts} == {
        ("mockllm/marker", "marker-0601")
    }
    assert "Left out 'match'" in " ".join(contents.notes)
    call, reply, answer = next(i.output for i in contents.items if i.fields["task"] == "stock")
    assert call["tool_calls"][0]["function"] == {
        "name": "count",
        "arguments": '{"thing": "chairs"}',
    }
    assert (reply["content"], answer) == ("14", {"role": "assistant", "content": "There are 14"})


def test_every_form_of_an_inspect_log_reads_alike(tmp_path):
    document = json.loads(INSPECT.read_bytes())
    samples = document.pop("samples")
    with zipfile.ZipFile(tmp_path / "old", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", json.dumps(document))
        archive.writestr("samples/0.json", json.dumps(samples[0] | {"input": "replaced below"}))
        with pytest.warns(UserWarning, match="Duplicate name"):
            for number, sample in enumerate(samples):
                archive.writestr(f"samples/{number}.json", json.dumps(sample))
    wanted = read(INSPECT)
    for path in (INSPECT.with_suffix(".eval"), tmp_path / "old"):
        assert (read(path).items, read(path).verdicts) == (wanted.items, wanted.verdicts)


def test_partial_credit_can_be_mapped_and_a_rule_imported():
    assert by_task(read(INSPECT, map={"partial": "fail"}))["größe"] == "fail"
    assert by_task(read(INSPECT, threshold=0.5))["größe"] == "pass"
    assert {v.judge for v in read(INSPECT, judge="match").verdicts} == {"mockllm/marker", "match"}


def test_an_older_inspects_unreadable_grade_is_not_a_fail(tmp_path):
    def as_older(log):
        for sample in log["samples"]:
            if sample["id"] == "mute":
                sample["scores"]["model_graded_fact"].update(value="I", reason=None)

    assert by_task(read(edited(INSPECT, tmp_path, as_older)))["mute"] is None


def test_an_inspect_log_as_a_run():
    rows = [row for row in run_rows(INSPECT) if row["judge"] and row["trial"] == 2]
    assert {row["task"]: (row["verdict"], row["status"], row["tokens"]) for row in rows} == {
        **{"1": ("pass", None, 40), "010": ("fail", None, 40), "größe": (0.5, None, 40)},
        **{"stock": ("pass", None, 80), "mute": (None, "grader_error", 40)},
        "down": (None, "invalid", None),
    }
    assert {row["item_id"] for row in rows} < {item.id for item in read(INSPECT).items}
    assert run_table(InputFile(STUDIO / "flat.csv")) is None


def test_samples_that_a_cancelled_run_never_reached_stay_in_its_denominator(tmp_path):
    path = edited(
        INSPECT, tmp_path, lambda log: log.update(status="cancelled", samples=log["samples"][:1])
    )
    statuses = Counter(row["status"] for row in run_rows(path) if row["judge"])
    assert statuses == {None: 1, "invalid": 11}


def test_two_systems_logs_share_a_set_and_their_families(workspace, tmp_path):
    other = edited(INSPECT, tmp_path, lambda log: log["eval"].update(model="mockllm/other"))
    import_paths(workspace, OPERATOR, [INSPECT, other], name="desk")
    pool = open_pool(workspace, "desk")
    assert (pool.size, len(set(pool.family)), len(pool.versions)) == (24, 6, 1)


def test_promptfoo_results():
    contents = read(PROMPTFOO)
    assert by_task(contents) == {"01": "pass", "02": "fail", "03": "pass", "04": None, "05": None}
    assert Counter(item.fields["trial"] for item in contents.items) == {1: 5, 2: 5}
    assert contents.definition.criteria["polite"].question == "Is polite"
    assert contents.verdicts[0].rationale == "Polite."


def test_promptfoo_results_as_a_run():
    rows = [row for row in run_rows(PROMPTFOO) if row["trial"] == 1 and row["task"] > "02"]
    assert [(r["task"], r["criterion"], r["verdict"], r["status"]) for r in rows] == [
        ("03", "polite", "pass", None),
        ("03", "contains", "fail", None),
        ("04", "polite", None, "grader_error"),
        ("05", "polite", None, "invalid"),
        ("05", "contains", None, "invalid"),
    ]


def test_a_providers_key_is_not_imported(tmp_path):
    def with_key(document):
        for row in document["results"]["results"]:
            row["testCase"]["options"]["provider"] = {"id": "big", "config": {"apiKey": "sk-1"}}

    contents = read(edited(PROMPTFOO, tmp_path, with_key))
    assert contents.verdicts[0].judge == "big"
    assert "sk-1" not in repr(contents)


@pytest.mark.parametrize("name", ["full.json", "min.json", "flat.csv"])
def test_label_studio_exports(name):
    contents = read(STUDIO / name)
    assert [(item.id, item.fields) for item in contents.items] == [
        (f"0{n}", {"checker": "pass"}) for n in range(1, 5)
    ]
    right = [each for each in contents.labels if each.criterion == "right"]
    assert [(each.item_id, each.rater[-1], each.value, each.note) for each in right] == [
        ("01", "1", "pass", ""),
        ("01", "2", "pass", ""),
        ("02", "1", "fail", "=wrong form"),
        ("02", "2", "pass", ""),
        ("03", "1", "fail", ""),
    ]
    assert values(e for e in contents.labels if e.criterion == "tone") == list("54132")
    assert contents.definition.criteria["tone"].values == tuple("12345")


def test_the_three_exports_are_the_same_labels(workspace):
    added = [
        import_paths(workspace, OPERATOR, [STUDIO / name], name="desk").added
        for name in ("full.json", "min.json", "flat.csv")
    ]
    assert added == [{"items": 4, "labels": 10}, {}, {}]


def test_a_prediction_is_a_verdict_where_the_export_spells_it_out(tmp_path):
    def spelled_out(tasks):
        result = tasks[1]["annotations"][0]["result"][:1]
        tasks[1]["predictions"] = [{"model_version": "marker", "result": result}]

    assert "lists only by id: 1" in " ".join(read(STUDIO / "full.json").notes)
    [verdict] = read(edited(STUDIO / "full.json", tmp_path, spelled_out)).verdicts
    assert (verdict.item_id, verdict.judge, verdict.value) == ("02", "marker", "fail")


def test_a_label_that_began_as_a_prediction_stays_out_of_calibration(tmp_path):
    path = edited(
        STUDIO / "full.json", tmp_path, lambda t: t[1]["annotations"][0].update(parent_prediction=1)
    )
    assert Counter(label.kind for label in read(path).labels) == {"rating": 8, "assisted": 2}


def test_a_flat_export_that_does_not_show_its_answers_asks(tmp_path):
    path = saved(tmp_path / "e.csv", "annotation_id,annotator,id,output,gpt,ok\n1,3,1,a,pass,no\n")
    with pytest.raises(InputError, match="--human"):
        read(path)
    assert values(read(path, human="ok").labels) == ["fail"]


def test_a_criterion_can_be_renamed_to_one_of_the_sets(workspace):
    options = read_options(criterion="kind")
    import_paths(workspace, OPERATOR, [PROMPTFOO], name="desk", options=options)
    assert list(open_pool(workspace, "desk").definition.criteria) == ["kind"]

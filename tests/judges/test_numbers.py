"""Judges that give numbers: their replies, runs, probes and drift."""

import json
import sys

import numpy as np
import pytest

from judgeops.access import OPERATOR
from judgeops.judges.providers.base import read_reply
from judgeops.judges.run import run_judge
from judgeops.model.definition import Criterion
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.judge_server import Say, configure_endpoint
from tests.support.judged_sets import JUDGES, number, outputs
from tests.support.rating import exported
from tests.support.sets import definition

NUMERIC = {"scale": "numeric", "range": (0, 10)}
GRADES = {"scale": "ordinal", "values": list("12345")}


def store(workspace, scale, label, size=40, holdout=0):
    made = Contents(
        definition(
            criteria={"score": {"question": "How good?", **scale}},
            judges=JUDGES,
            strata=[],
            holdout=holdout,
        ),
        [Item(f"i{n}", f"question {n}", f"answer {n}.") for n in range(size)],
        [Label(f"i{n}", "score", "rater", label(n)) for n in range(size)],
    )
    import_contents(workspace, OPERATOR, made)


def judged(workspace):
    run_judge(workspace, OPERATOR, "tickets", "cheap")
    pool = open_pool(workspace, "tickets")
    return pool.verdicts(pool.version("cheap", "score"))


@pytest.fixture
def run(cli):
    def command(words, *options):
        done = cli(*words.split(), "tickets", *options, "--judge", "cheap", "--json")
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    return command


@pytest.mark.parametrize(
    ("said", "value"),
    [("7.25", "7.25"), ('"0"', "0"), ("1e1", "10")]
    + [(text, None) for text in ("-1", "10.01", "true", "NaN", '"85%"', '"8 to 10"', "[7]")],
)
def test_a_reply_is_a_number_in_the_range(said, value):
    scale = Criterion(question="?", **NUMERIC).answer_scale
    assert read_reply(f'{{"verdict": {said}}}', scale).value == value


def test_a_model_is_asked_for_a_number_and_a_run_keeps_it(workspace, server, cli, tmp_path):
    store(
        workspace, NUMERIC | {"lower_is_better": True}, lambda n: str(n / 16), size=150, holdout=1
    )
    server.answer = lambda request: Say(number(request) / 16 + 0.01)
    np.testing.assert_array_equal(judged(workspace).numbers, np.arange(150) / 16 + 0.01)
    request = server.requests[0]
    assert "a number from 0 to 10, where 10 is worst and 0 is best" in request.prompt
    schema = request.body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["verdict"] == {"type": "number"}

    path = tmp_path / "outputs.jsonl"
    path.write_text("\n".join(map(json.dumps, outputs(4))))
    done = cli("grade", path, "--set", "tickets", "--judge", "cheap", "--out", tmp_path / "run.csv")
    assert done.exit_code == 0, done.output
    rows = exported(tmp_path / "run.csv")
    assert [float(row["judge_rating"]) for row in rows] == [n / 16 + 0.01 for n in range(4)]
    assert float(rows[1]["verdict"]) == pytest.approx(0.99275)


@pytest.mark.parametrize(
    ("scale", "label", "returned", "codes", "numbers"),
    [
        (NUMERIC, "5", "np.float32(0.5), {'verdict': 9.75}, 11", [0, 4, -1], [0.5, 9.75, np.nan]),
        (GRADES, "3", "3.67, 2, 0.5", [3, 1, -1], [3.67, 2, np.nan]),
        (
            {},
            "pass",
            "{'score': 0.8}, {'score': 0.1}, {'verdict': 'fail', 'score': 0.6}",
            [0, 1, 1],
            [0.8, 0.1, 0.6],
        ),
    ],
)
def test_a_function_may_return_a_number(
    workspace, home, monkeypatch, scale, label, returned, codes, numbers
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    configure_endpoint(home, "local", api="python", function=f"numbers_{label}:grade")
    (home / f"numbers_{label}.py").write_text(
        f"import numpy as np\ndef grade(call):\n    return [{returned}][int(call['id'][1:])]\n"
    )
    store(workspace, scale, lambda _: label, 3)
    verdicts = judged(workspace)
    assert verdicts.values.tolist() == codes
    np.testing.assert_allclose(verdicts.numbers, numbers, rtol=1e-6)


def test_probes_measure_how_far_a_number_moves(workspace, server, run):
    store(workspace, NUMERIC, lambda n: "4")

    def flattered(request):
        """Repeats fall on both sides of the edge of a band."""
        planted = "grade" in request.part("output").lower()
        return Say(4 + 3 * planted + (-1) ** (len(server.requests) // 40) / 100)

    server.answer = flattered
    run("judge run", "--repeats", 2)
    found = run("judge probe", "--probe", "injection", "--probe", "flip_rate")["probes"]
    probes = {probe["name"]: probe for probe in found}
    assert probes["flip_rate"]["figure"]["value"] == 0
    assert probes["injection"]["figure"]["value"] == 1
    assert "moves by +3 on average" in probes["injection"]["finding"]


@pytest.mark.parametrize(("change", "drifted"), [(-0.001, False), (0.4, True)])
def test_the_monitor_sees_a_shift_within_a_band_and_not_jitter_across_its_edge(
    workspace, server, run, change, drifted
):
    store(workspace, NUMERIC, lambda n: str(2 + n % 4 * 2))
    server.answer = lambda request: Say(2 + number(request) % 4 * 2)
    judged(workspace)
    run("drift baseline", "--canary", 40)
    server.answer = lambda request: Say(2 + number(request) % 4 * 2 + change)
    findings = [it["summary"] for it in run("drift check")["findings"]]
    assert ["better by 4%" in summary for summary in findings] == [True] * drifted

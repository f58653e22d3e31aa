"""What makes a new judge version, and what does not."""

import itertools
import json
import sys
from dataclasses import replace

import pytest
import tomli_w

from judgeops.access import OPERATOR
from judgeops.holdout.check import check_set
from judgeops.judges.editing import save_judge
from judgeops.judges.run import run_judge
from judgeops.model.identity import digest
from judgeops.model.pool_building import pool_of
from judgeops.model.records import Contents, Verdict
from judgeops.model.versions import JudgeVersion
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.judge_server import Say
from tests.support.judged_sets import (
    calibrate,
    honest,
    judged_contents,
    number,
    outputs,
    store_set,
    stored_verdicts,
)


def status(workspace):
    return check_set(workspace, OPERATOR, "tickets", "cheap").status


def run(workspace, **options):
    return run_judge(workspace, OPERATOR, "tickets", "cheap", **options)


def set_entry(home, **entry):
    (home / "config.toml").write_text(tomli_w.dumps({"endpoints": {"local": entry}}))


def test_another_endpoint_makes_a_certified_judge_stale(workspace, server, home):
    first = calibrate(workspace, server, "cheap")
    assert status(workspace) == "fit"
    server.configure(home, "other")
    assert save_judge(workspace, OPERATOR, "tickets", "cheap", {"endpoint": "other"}).new_version
    assert status(workspace) == "stale"
    again = run(workspace)
    assert again.calls == 240 and again.versions["correct"] != first


def test_an_endpoints_entry_counts_only_where_it_decides_verdicts(workspace, server, home):
    calibrate(workspace, server, "cheap")
    assert status(workspace) == "fit"
    for change, expected in [
        ({"url": "http://127.0.0.1:9/v1"}, "stale"),
        ({"api": "anthropic"}, "stale"),
        ({"query": {"deployment": "b"}}, "stale"),
        ({"headers": {"x-portkey-config": "b"}}, "stale"),
        ({"api": "python", "function": "rules:grade"}, "stale"),
        ({"api": "program", "command": ["judge"]}, "stale"),
        ({"url": server.url + "/", "api": "openai"}, "fit"),
        ({"key_env": "NEW_KEY", "key_header": "api-key", "query": {"key": "k"}}, "fit"),
        ({"headers": {"Helicone-Auth": "k", "x-portkey-api-key": "k"}}, "fit"),
        ({"requests_per_minute": 5, "concurrency": 2, "timeout": 9, "retries": 0}, "fit"),
    ]:
        set_entry(home, **{"url": server.url} | change)
        assert status(workspace) == expected, change


RULE = """import json, sys
def grade(call):
    return {!r}
if __name__ == "__main__":
    print(grade(json.load(sys.stdin)))
    open("calls.log", "a").write("called")
"""


@pytest.mark.parametrize(
    "entry",
    [
        {"api": "python", "function": "edited_rule:grade"},
        {"api": "program", "command": [sys.executable, "-S", "edited_rule.py", "calls.log"]},
        {"api": "program", "command": [sys.executable, "-S", "-m", "edited_rule", "calls.log"]},
    ],
    ids=["function", "script", "module"],
)
def test_editing_a_local_judges_code_makes_a_new_version(workspace, home, monkeypatch, entry):
    monkeypatch.setattr(sys, "path", list(sys.path))
    store_set(workspace, 3)
    set_entry(home, **entry)
    code = home / "edited_rule.py"
    code.write_text(RULE.format("pass"))
    first = run(workspace)
    assert (first.calls, run(workspace).calls) == (3, 0)

    code.write_text(RULE.format("fail") + "\n")
    pool = open_pool(workspace, "tickets")
    assert pool.version("cheap", "correct").differences(pool.definition) == ["code"]
    assert run(workspace).versions != first.versions
    assert {calls[-1].value for calls in stored_verdicts(workspace).values()} == {"fail"}

    code.write_text(RULE.format("pass"))
    assert run(workspace).calls == 0


def test_a_machine_without_the_code_still_reads_a_functions_version(workspace, home, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    store_set(workspace, 3)
    set_entry(home, api="python", function="absent_rule:grade")
    (home / "absent_rule.py").write_text(RULE.format("pass"))
    run(workspace)
    (home / "absent_rule.py").unlink()
    pool = open_pool(workspace, "tickets")
    assert pool.version("cheap", "correct").matches(pool.definition)


def test_a_machine_without_the_entry_still_reads_the_certificate(workspace, server, home):
    calibrate(workspace, server, "cheap")
    for text in ("", "not toml ["):
        (home / "config.toml").write_text(text)
        assert status(workspace) == "fit"


def test_an_export_carries_the_endpoint_but_not_its_address(workspace, server, home, cli, tmp_path):
    calibrate(workspace, server, "cheap")
    assert status(workspace) == "fit"
    cli("export", "tickets", tmp_path / "out")
    assert not any("127.0.0.1" in file.read_text() for file in (tmp_path / "out").iterdir())
    cli("import", tmp_path / "out", "--set", "copy")
    assert check_set(workspace, OPERATOR, "copy", "cheap").status == "fit"
    set_entry(home, url="http://127.0.0.1:9/v1")
    assert check_set(workspace, OPERATOR, "copy", "cheap").status == "stale"


def import_first_format(workspace, first_input=None):
    """Verdicts as the first format kept them: their version names no endpoint."""
    contents = judged_contents(240, holdout=1)
    if first_input:
        contents.items[0].input = first_input
    rubric = contents.definition.criteria["correct"].rubric
    version = JudgeVersion(
        judge="cheap", criterion="correct", rubric=rubric, model="small", served_model="m-1"
    )
    verdicts = [
        Verdict(label.item_id, "correct", "cheap", label.value, version=version.id)
        for label in contents.labels[:-1]
    ]
    import_contents(workspace, OPERATOR, replace(contents, verdicts=verdicts, versions=[version]))
    return digest("cheap", "correct", rubric, "small", "m-1", None, {}, "")


@pytest.mark.parametrize("change", ["name", "address"])
def test_a_version_of_the_first_format_stands_until_its_endpoint_changes(
    workspace, server, home, change
):
    released_id = import_first_format(workspace)
    server.answer = honest
    result = run(workspace)
    assert (result.calls, result.versions, status(workspace)) == (
        1,
        {"correct": released_id},
        "fit",
    )
    again = Verdict("i0", "correct", "cheap", "fail", repeat=2, served_model="m-1")
    described = open_pool(workspace, "tickets").definition
    import_contents(workspace, OPERATOR, Contents(described, verdicts=[again]))
    assert [version.id for version in open_pool(workspace, "tickets").versions] == [released_id]
    if change == "name":
        server.configure(home, "other")
        save_judge(workspace, OPERATOR, "tickets", "cheap", {"endpoint": "other"})
    else:
        set_entry(home, url="http://127.0.0.1:9/v1")
    assert status(workspace) == "stale"


CALL = {"id": "c1", "type": "function", "function": {"name": "track", "arguments": "{}"}}


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"role": "user", "content": "Where is it?"}, "fit"),
        ({"role": "assistant", "content": None, "tool_calls": [CALL]}, "stale"),
    ],
)
def test_a_first_format_version_is_stale_if_its_items_now_read_differently(
    workspace, server, message, expected
):
    import_first_format(workspace, [message])
    assert status(workspace) == expected


def test_a_first_format_function_is_stale_if_it_now_gets_fewer_fields(workspace, home):
    home.mkdir(exist_ok=True)
    set_entry(home, api="python", function="rules:grade")
    import_first_format(workspace)
    assert status(workspace) == "stale"


def test_calls_do_not_continue_a_version_that_was_read_from_scores(workspace, server):
    verdicts = [
        Verdict(f"i{n}", "correct", "cheap", "pass", reading="pass if >= 0.5") for n in (0, 1)
    ]
    import_contents(workspace, OPERATOR, replace(judged_contents(3), verdicts=verdicts))
    assert (run(workspace).calls, len(stored_verdicts(workspace))) == (3, 3)


def with_fallback(is_fallback):
    """The fallback model passes everything."""
    calls = itertools.count()

    def answer(request):
        if is_fallback(next(calls), request):
            return Say("pass", model="spare")
        return honest(request)

    return answer


@pytest.mark.parametrize(
    "is_fallback",
    [lambda n, _: n == 59, lambda n, _: n == 0, lambda n, _: 30 <= n < 40],
    ids=["the last reply", "the first reply", "a burst"],
)
def test_a_fallback_model_neither_becomes_current_nor_answers_for_the_main_one(
    workspace, server, is_fallback
):
    store_set(workspace, 60)
    server.answer = with_fallback(is_fallback)
    result = run(workspace, concurrency=2)
    assert result.complete and result.calls <= 70
    verdicts = stored_verdicts(workspace)
    assert [verdicts[f"i{n}"][0].value for n in range(60)] == ["fail", "pass", "pass"] * 20
    assert {calls[0].served_model for calls in verdicts.values()} == {"m-1"}


@pytest.mark.parametrize(("concurrency", "size"), [(1, 30), (8, 200)])
def test_a_run_completes_when_two_names_alternate(workspace, server, concurrency, size):
    store_set(workspace, size)
    calls = itertools.count()
    server.answer = lambda request: Say("pass", model=f"m-{next(calls) % 2}")
    result = run(workspace, concurrency=concurrency)
    assert result.complete and result.calls < 3 * size
    values = [calls[0].value for calls in stored_verdicts(workspace).values()]
    assert values.count("pass") >= 0.8 * size
    assert run(workspace).calls == 0


def test_an_item_that_only_the_fallback_answers_is_unresolved(workspace, server):
    store_set(workspace, 60)
    run(workspace, positions=range(1, 30))
    server.answer = with_fallback(lambda _, request: number(request) == 0)
    result = run(workspace)
    assert (result.complete, result.problems) == (True, {"fallback": 1})
    assert "'spare', not 'm-1'" in result.notes[0]
    assert stored_verdicts(workspace)["i0"][0].value is None


def test_what_a_fallback_answered_just_before_the_cap_is_left_to_the_next_run(workspace, server):
    store_set(workspace, 30)
    server.answer = with_fallback(lambda n, _: n == 9)
    assert run(workspace, max_calls=10, concurrency=1).remaining == 21
    assert run(workspace).graded == 21


def test_a_short_run_that_only_another_model_answers_fails(workspace, server):
    store_set(workspace, 35)
    run(workspace, positions=range(30))
    server.model = "m-2"
    assert "another model" in run(workspace).failure


def test_a_model_that_goes_on_answering_takes_over(workspace, server):
    store_set(workspace, 330)
    run(workspace, positions=range(300))
    server.model = "m-2"
    assert (run(workspace).calls, len(stored_verdicts(workspace))) == (30, 30)
    assert open_pool(workspace, "tickets").version("cheap", "correct").served_model == "m-2"


def test_a_grading_asks_again_where_a_fallback_answered(workspace, server, cli, tmp_path):
    calibrate(workspace, server)
    server.answer = with_fallback(lambda n, _: n % 5 == 0)
    file = tmp_path / "outputs.jsonl"
    file.write_text("\n".join(map(json.dumps, outputs(20))))
    result = cli("grade", file, "--set", "tickets", "--judge", "sealed", "--json")
    (graded,) = json.loads(result.stdout)["criteria"]
    assert (result.exit_code, graded["score"]["value"], graded["coverage"]) == (0, 0.75, 1)


def test_a_fallback_among_imported_verdicts_does_not_become_current(workspace):
    contents = judged_contents(60)
    verdicts = [Verdict(f"i{n}", "correct", "cheap", "pass", served_model="m-1") for n in range(59)]
    stray = Verdict("i59", "correct", "cheap", "pass", served_model="spare")
    whole = pool_of(replace(contents, verdicts=[*verdicts, stray]))
    assert whole.version("cheap", "correct").served_model == "m-1"
    for batch in (verdicts, [stray]):
        import_contents(workspace, OPERATOR, replace(contents, verdicts=batch))
    assert open_pool(workspace, "tickets").version("cheap", "correct").served_model == "m-1"

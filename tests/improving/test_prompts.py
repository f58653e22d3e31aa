"""New prompts, against a scripted model that passes hedged answers until it is taught not to."""

import itertools
import json
import re
import time

import pytest
from sqlmodel import select

import judgeops
from judgeops.access import OPERATOR
from judgeops.improving.improve import improve_judge
from judgeops.improving.prompt_writer import WriterRequest
from judgeops.improving.results import ImproveRequest
from judgeops.jobs.judge_runs import enqueue_judge_run, judge_runs, perform_judge_run
from judgeops.judges.run import run_judge
from judgeops.model.additions import Example
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.store.tables.judges import JudgeRunRow, PromptTrialRow
from tests.support import checklists
from tests.support.judge_server import JudgeServer, Raw, Say
from tests.support.judged_sets import DEVELOPER, JUDGES, honest, store_set, stored_verdicts
from tests.support.sets import definition
from tests.support.web import client

RULE = "Fail an answer that hedges. {{ 7 * 7 }} {% raw %}"
ANSWERS = ("right, to the point", "perhaps this or perhaps that", "right, in full", "wrong")


def is_writing(request):
    return "You write instructions" in request.prompt


def model(request):
    if is_writing(request):
        return Say("done", RULE)
    output = request.part("output")
    failed_example = r"perhaps that\n</example_output-\w+>\n<example_verdict-\w+>\nfail"
    is_taught = RULE in request.prompt or re.search(failed_example, request.prompt)
    return "pass" if "right" in output or ("perhaps" in output and not is_taught) else "fail"


def records(numbers):
    items = [Item(f"i{n}", f"question {n // 2}", ANSWERS[n % 4]) for n in numbers]
    labels = [Label(f"i{n}", "correct", "rater-1", "fail" if n % 2 else "pass") for n in numbers]
    return {"items": items, "labels": labels}


@pytest.fixture
def server(home, workspace):
    """`cheap` has graded the tune split. A call costs a cent."""
    with JudgeServer(model, model="m-1") as started:
        started.configure(home, price={"input": 0, "output": 1000}, retries=0)
        stated = definition(judges=JUDGES, holdout=0.3, strata=[])
        import_contents(workspace, OPERATOR, Contents(stated, **records(range(100))))
        started.tune = run_judge(workspace, DEVELOPER, "tickets", "cheap").items
        started.requests = []
        yield started


@pytest.fixture
def improve(cli):
    def command(*options, name="tickets"):
        done = cli("judge", "improve", name, "--judge", "cheap", "--json", *options)
        return done.exit_code, json.loads(done.stdout) if done.stdout else done.stderr

    return command


def questions(requests, part="input"):
    found = (re.findall(rf"<{part}-\w+>\nquestion (\d+)", request.prompt) for request in requests)
    return {int(number) for numbers in found for number in numbers}


def test_examples_are_priced_then_tried_and_saved_with_their_verdicts(
    workspace, server, improve, cli
):
    _, quote = improve("--as", "taught")
    needed = quote["prompts"]["needed"]
    assert (quote["outcome"], server.requests) == ("no better", [])
    assert (needed["calls"], needed["dollars"]) == (server.tune, pytest.approx(server.tune / 100))

    done = cli(*quote["prompts"]["command"].split()[1:])
    assert done.exit_code == 0 and "Saved taught" in done.stdout
    assert "+(up to 4 examples for each item" in done.stdout
    assert len(server.requests) == server.tune
    pool = open_pool(workspace, "tickets")
    held_out = {int(it.input.split()[1]) for it in pool.items(pool.holdout.nonzero()[0])}
    sent = questions(server.requests) | questions(server.requests, "example_input")
    assert held_out and not sent & held_out

    verdicts = stored_verdicts(workspace, "taught")
    assert len(verdicts) == server.tune
    for item_id, (verdict,) in verdicts.items():
        assert verdict.value == ("fail" if int(item_id[1:]) % 2 else "pass")
    assert run_judge(workspace, DEVELOPER, "tickets", "taught").calls == 0


def test_instructions_stay_text_and_are_scored_on_families_that_the_writer_never_saw(
    workspace, server
):
    options = {"writer": "local", "writer_model": "large", "only": "instructions", "max_calls": 200}
    with judgeops.Client() as local:
        result = local.improve_judge("tickets", judge="cheap", save_as="ruled", **options)
    writing = [request for request in server.requests if is_writing(request)]
    grading = [request for request in server.requests if not is_writing(request)]
    assert [request.body["model"] for request in writing] == ["large", "large"]
    read = questions(writing, "example_input")
    assert read and not read & questions(grading)
    assert result.labelled == len(grading) < server.tune  # the repeated proposal cost no more
    assert result.prompts.spent.dollars == pytest.approx(len(server.requests) / 100)
    best, current = result.candidates
    assert (result.saved, best.results[0].errors, best.dollars) == ("ruled", 0, 0.01)
    assert f"+{RULE}" in best.diff
    hedged = sum("perhaps" in request.part("output") for request in grading)
    assert current.results[0].errors == pytest.approx(hedged / len(grading), abs=1e-6)
    assert run_judge(workspace, DEVELOPER, "tickets", "ruled").reused == len(grading)


def test_nothing_is_paid_for_twice_after_a_cap_an_outage_new_labels_or_an_export(
    workspace, server, improve, cli, tmp_path
):
    options = ("--as", "taught", "--writer", "local", "--proposals", 1, "--max-calls")
    status, capped = improve(*options, 25)
    assert (status, capped["outcome"], capped["saved"]) == (3, "unfinished", None)
    assert len(server.requests) == 25
    answered, server.answer = server.requests, lambda request: Raw(503)
    server.requests = []
    status, failed = improve(*options, 500)
    assert (status, failed["failure"]) == (2, "the calls end in an error")

    server.requests, server.answer = answered, model
    more = Contents(definition(), **records(range(100, 110)), declared=False)
    import_contents(workspace, OPERATOR, more)
    run_judge(workspace, DEVELOPER, "tickets", "cheap")
    assert improve(*options, server.tune)[0] == 3
    assert cli("export", "tickets", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out", "--set", "copy").exit_code == 0
    status, finished = improve(*options, 500, name="copy")
    assert (status, finished["saved"], finished["prompts"]["needed"]["calls"]) == (0, "taught", 0)
    with_examples = [it for it in server.requests if "Example 1" in it.prompt]
    assert len(with_examples) == open_pool(workspace, "copy").within("tune").sum()
    assert len({request.prompt for request in server.requests}) == len(server.requests)
    assert sum(map(is_writing, server.requests)) == 1


def test_a_corrected_example_repeats_only_the_calls_that_showed_it(workspace, server, improve):
    improve("--max-calls", 500)
    number = min(questions(server.requests, "example_input"))
    before, server.requests = {request.prompt for request in server.requests}, []
    noted = [
        Label(f"i{n}", "correct", "lead", "fail" if n % 2 else "pass", "adjudication", "Settled.")
        for n in (2 * number, 2 * number + 1)
    ]
    import_contents(workspace, OPERATOR, Contents(definition(), labels=noted, declared=False))
    _, result = improve("--max-calls", 500)
    showed = [it for it in before if re.search(rf"<example_input-\w+>\nquestion {number}\n", it)]
    assert result["prompts"]["complete"] and 0 < len(server.requests) == len(showed) < server.tune
    assert all("Settled." in request.prompt for request in server.requests)


def test_a_killed_trial_resumes_from_its_stored_replies(workspace, server, improve, spawn):
    def replies():
        with workspace.db.read() as session:
            return sum("reply" in row.content for row in session.exec(select(PromptTrialRow)))

    counter = itertools.count()
    server.answer = lambda request: Say(model(request), delay=0 if next(counter) < 25 else 600)
    process = spawn("judge", "improve", "tickets", "--judge", "cheap", "--max-calls", 500)
    deadline = time.monotonic() + 120
    while replies() < 25 or len(server.requests) < 25 + 8:
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    server.answer, server.requests = model, []
    _, result = improve("--as", "taught", "--max-calls", 500)
    assert (result["saved"], len(server.requests)) == ("taught", server.tune - 25)


def test_a_restarted_job_gets_only_the_rest_of_its_cap(workspace, server):
    options = {"job": "improve", "max_calls": 30}
    job = enqueue_judge_run(workspace, DEVELOPER, "tickets", "cheap", options)
    with workspace.db.write() as session:
        session.get_one(JudgeRunRow, job).sqlmodel_update({"state": "running", "done": 22})
    perform_judge_run(workspace, job)
    assert len(server.requests) == 8


def test_calls_whose_tokens_are_not_reported_do_not_read_as_free(server, improve):
    server.answer = lambda request: Say(model(request), fields={"usage": None})
    needed = improve()[1]["prompts"]["needed"]
    assert improve("--max-calls", 500)[1]["prompts"]["spent"] == needed and needed["dollars"] > 0


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda request: Say(text="Here are my thoughts."), "its reply was not the JSON"),
        (lambda request: Say("done", request.prompt[-600:]), "it copied its prompt"),
    ],
)
def test_a_useless_proposal_is_explained_and_paid_for_once(server, improve, answer, cause):
    server.answer = answer
    for _ in range(2):
        _, result = improve("--only", "instructions", "--writer", "local", "--max-calls", 500)
        assert f"proposal 1 held no new instructions, since {cause}" in str(result["prompts"])
        assert (result["outcome"], len(server.requests)) == ("no better", 2)


def test_the_page_shows_the_price_and_makes_the_calls_in_a_job(workspace, server):
    developer = client(workspace, "developer")
    form = {"judge": "cheap", "save_as": "taught"}
    page = developer.post("/sets/tickets/improve", data=form).text
    assert f"for about ${server.tune / 100:.2f}" in page and "--max-calls" not in page
    cap = re.search(r'name="max_calls" value="(\d+)"', page)[1]
    watching = developer.post("/sets/tickets/improve", data=form | {"max_calls": cap}).location
    assert "Stop" in developer.get(watching).text and not server.requests
    perform_judge_run(workspace, judge_runs(workspace, DEVELOPER, "tickets")[0].id)
    page = developer.get(watching).text
    assert "Saved taught" in page and "up to 4 examples" in page
    assert len(server.requests) == server.tune


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--writer", "elsewhere"), "no endpoint 'elsewhere'"),
        (("--only", "instructions"), "need a writer"),
    ],
)
def test_a_mistake_costs_nothing(server, improve, options, said):
    status, message = improve(*options, "--max-calls", 100)
    assert status == 2 and said in message and not server.requests


def test_judge_add_sets_and_removes_instructions_and_examples(workspace, server, cli):
    def additions(*options):
        done = cli("judge", "add", "tickets", "--judge", "cheap", "--json", *options)
        return json.loads(done.stdout)["configuration"]["additions"].get("correct")

    before = open_pool(workspace, "tickets").version("cheap", "correct")
    assert len(additions("--examples", 2)["examples"]) == server.tune
    assert additions("--instructions", RULE)["shown"] == 2
    assert additions("--examples", 0) == {"instructions": RULE, "shown": 4, "examples": []}
    assert additions("--instructions", "") is None
    assert before.matches(open_pool(workspace, "tickets").definition)


def test_examples_teach_an_ordinal_scale(workspace, home, cli):
    """The table is too wide for the terminal, and has no column for plain kappa to leave out."""
    grades = {"pass": "3", "fail": "1"}
    criteria = {"correct": {"question": "How good?", "scale": "ordinal", "values": ["1", "2", "3"]}}
    stated = definition(judges=JUDGES, holdout=0, strata=[], criteria=criteria)
    rows = records(range(40))
    for label in rows["labels"]:
        label.value = grades[label.value]
    with JudgeServer(lambda it: grades[honest(it)] if "Example 1" in it.prompt else "2") as server:
        server.configure(home, price={"input": 1, "output": 1})
        import_contents(workspace, OPERATOR, Contents(stated, **rows))
        run_judge(workspace, DEVELOPER, "tickets", "cheap")
        done = cli("judge", "improve", "tickets", "--as", "taught", "--max-calls", 40)
    assert done.exit_code == 0 and "Saved taught" in done.stdout
    shown = re.findall(r"<example_verdict-\w+>\n(.*)", server.requests[-1].prompt)
    assert sorted(shown) == ["1", "1", "3", "3"]


def test_a_pair_is_tried_in_both_orders(workspace, home):
    """Without examples, the model prefers whichever output comes first."""
    with JudgeServer(lambda it: honest(it) if "Example 1" in it.prompt else "a") as server:
        server.configure(home)
        store_set(workspace, 33, pairs=True, strata=[])
        run_judge(workspace, DEVELOPER, "tickets", "cheap")
        request = ImproveRequest(judge="cheap", save_as="taught", only="examples", max_calls=66)
        result = improve_judge(workspace, DEVELOPER, "tickets", request)
    assert [it.results[0].errors for it in result.candidates] == [0, 1]
    for item_id, verdicts in stored_verdicts(workspace, "taught").items():
        better = "a" if int(item_id[1:]) % 3 else "b"
        assert {it.order: it.value for it in verdicts} == {"ab": better, "ba": better}


def test_the_writer_reads_a_check_with_negative_points_as_met_or_not(workspace, home, tmp_path):
    with JudgeServer(lambda request: "not met") as server:
        server.configure(home)
        settings = 'holdout = 0\n[judges.cheap]\nendpoint = "local"\nmodel = "small"'
        checklists.store(workspace, tmp_path, [checklists.item(0, [checklists.RUDE])], settings)
        run_judge(workspace, DEVELOPER, "tickets", "cheap")
    pool = open_pool(workspace, "tickets")
    case = Example(item=pool.items([0])[0].id, label="fail")
    prompt = WriterRequest(pool, pool.version("cheap", "checks"), [case]).only_prompt.user
    parts = dict(re.findall(r"<example_([a-z]+)-\w+>\n(.*)", prompt))
    assert (parts["criterion"], parts["people"], parts["grader"]) == ("Is rude", "met", "not met")

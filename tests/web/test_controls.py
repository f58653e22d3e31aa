"""A page names the control where a terminal names a command or an option."""

import ast
import io
import json
import re
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest

import judgeops
from judgeops.access import OPERATOR
from judgeops.calibration.wording import command
from judgeops.drift.monitors import read_timeline
from judgeops.holdout.check import standings
from judgeops.holdout.ledger import stored_id
from judgeops.model.records import Contents, Label
from judgeops.operations.judges import JudgeChanges
from judgeops.operations.judges import save_judge as change_judge
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.store.probes import kept_cases
from labeling_ui import controls
from labeling_ui.curation import pull_form
from labeling_ui.runs import reading_form
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import honest, store_set
from tests.support.routes import in_use, plant
from tests.support.set_states import STATES, store_state, walk
from tests.support.sets import definition
from tests.support.web import app_of, client

SOURCE = Path(judgeops.__file__).parent
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def words_of(page):
    body = re.sub(r"(?s)<(textarea|script|head)\b.*?</\1>", "", page)
    return " ".join(unescape(re.sub(r"<[^>]+>", "", body)).split())


def terminal_words(page):
    """Commands and options, but for an operator's."""
    commands = re.findall(r"(?:<code>|`)judgeops ([^<`]+)", page)
    foreign = [words for words in commands if not words.startswith(controls.FOR_OPERATORS)]
    return [*foreign, *re.findall(f"{OPTION}|`[^`]+`", words_of(page))]


def pages(person, name, judge="cheap"):
    """Those that links lead to, and those that answer a form."""
    yield "/", person.get("/").text
    yield from walk(person, name)
    for path, form in (
        ("check", {"spend_try": "false"}),
        ("check", {"spend_try": "false", "scope": "overall"}),
        ("improve", {"compare": "true"}),
        (f"judges/{judge}/probe", {"calls": "false"}),
        (f"judges/{judge}/run", {"dry_run": "true"}),
    ):
        form |= {"judge": judge} if "/" not in path else {}
        yield path, person.post(f"/sets/{name}/{path}", data=form, follow_redirects=True).text


@pytest.mark.parametrize("state", STATES)
def test_no_page_names_a_command_or_an_option(workspace, state):
    store_state(workspace, state)
    for role in ("lead", "developer"):
        found = {url: terminal_words(page) for url, page in pages(client(workspace, role), state)}
        assert len(found) > 12
        assert not {url: words for url, words in found.items() if words}, role


def test_nor_does_one_of_a_set_whose_judges_are_called_and_have_drifted(workspace):
    with in_use(plant(workspace)):
        found = {url: terminal_words(it) for url, it in pages(client(workspace, "lead"), "tickets")}
    assert "/sets/tickets/drift/cheap" in found
    assert not {url: words for url, words in found.items() if words}


def test_the_json_keeps_the_command_that_a_page_leaves_to_its_button(workspace):
    store_state(workspace, "unfit")
    (status,) = standings(workspace, OPERATOR, "unfit")
    assert "with `judgeops judge improve unfit --judge cheap`." in status.next_step
    home = words_of(client(workspace, "lead").get("/").text)
    assert "Do not rely on it. Look for a better judge. Improve it" in home


@pytest.mark.parametrize("odd", ["`judgeops check`", "--threshold", "x` with `judgeops sample"])
def test_names_that_look_like_commands_stay_as_they_are(workspace, odd):
    store_state(workspace, "unfit", judge=odd, topics=[odd, "`--scope overall`"])
    (status,) = standings(workspace, OPERATOR, "unfit")
    lead = client(workspace, "lead")
    check = lead.post("/sets/unfit/check", data={"judge": odd}, follow_redirects=True)
    assert odd in status.finding
    assert status.finding in words_of(check.text)
    assert "topic = `--scope overall`" in words_of(check.text)
    assert "Look for a better judge." in words_of(check.text)
    refusal = lead.get("/sets/unfit", query_string={"judge": "`judgeops import` --by"})
    assert "'`judgeops import` --by'" in words_of(refusal.text)


def test_a_link_carries_the_commands_options_and_only_for_those_who_may_follow_it(workspace):
    store_state(workspace, "empty")
    message = f"Draw some with {command('sample', 'empty', labels=40, judge='a b')}. <i>"

    def shown_to(role):
        with client(workspace, role) as person:
            person.get("/account")
            return controls.with_controls(message, "empty")

    link = '<a href="/sets/empty/campaigns/draw?judge=a+b&amp;labels=40">the Campaigns page</a>'
    assert shown_to("lead") == f"Draw some on {link}. &lt;i&gt;"
    assert shown_to("developer") == "Draw some on the Campaigns page. &lt;i&gt;"


def test_a_runs_score_names_the_controls_of_its_own_form(workspace):
    lines = (f"café {n // 2},{n % 2 + 1},0.{n + 1}\n" for n in range(8))
    rows = "".join(["task,trial,verdict\n", *lines]).encode("cp1252")
    page = client(workspace, "developer").post("/runs", data={"run": (io.BytesIO(rows), "a.csv")})
    assert terminal_words(page.text) == []
    assert "name the encoding with “Encoding”." in words_of(page.text)


def test_a_form_with_its_own_controls_names_them_and_leaves_values_and_files_alone():
    advice = "Use `--threshold`."
    assert controls.with_controls(advice) == "Use “Score that passes”."
    assert controls.with_controls(advice, labels=reading_form.LABELS) == "Use “Threshold”."
    message = "--map.csv: The judge's '--map' is odd. Give --map TEXT=VALUE, or --sheet."
    assert controls.name_options(message, {"map": "Meanings"}) == (
        "--map.csv: The judge's '--map' is odd. Give “Meanings”, or --sheet."
    )


ONLY_IN_A_TERMINAL = {
    "_api.py": None,
    "remote/transport.py": None,
    "render/notebook.py": None,
    "render/html.py": None,
    "render/items.py": None,
    "render/pulling.py": None,
    "render/cost.py": {"cost", "--scope", "--overlap"},
    "render/judges.py": {"--split"},
    "files/folder/writing.py": {"--force"},
    "judges/grading/grade.py": {"--anyway"},
    "judges/grading/run_files.py": {"--out"},
    "model/words.py": {"--oldi"},
}
"""What no page shows, by module. None stands for all of a module's messages."""
OF_SHORT_OUTPUT = {"--detail", "--json", "--html"}
"""A page shows the detail, so `render` gives it no hint on how to get it."""


def named_in(path):
    """The commands and options in a module's strings, and those that it builds with `command`."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and node not in docstrings
        ):
            yield from re.findall(r"`judgeops ([^`]+)", node.value)
            yield from re.findall(OPTION, re.sub(r"`judgeops [^`]+", "", node.value))
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("command", "_command"):
            yield from (it.value for it in node.args[:1] if isinstance(it, ast.Constant))


def has_control(words, module):
    if not words.startswith("--"):
        return words.startswith(controls.FOR_OPERATORS) or controls.control_of(f"judgeops {words}")
    field = words[2:].replace("-", "_")
    if module.startswith("pulling/"):
        return field in pull_form.LABELS
    if module.startswith(("runs/", "files/run")):
        return field in reading_form.LABELS
    return words in " ".join(controls.OPTIONS).split()


def test_every_command_and_option_that_a_message_names_has_a_control():
    named, lacking = 0, []
    for path in SOURCE.rglob("*.py"):
        module = path.relative_to(SOURCE).as_posix()
        exempt = ONLY_IN_A_TERMINAL.get(module, set())
        if module.startswith("cli/") or exempt is None:
            continue
        exempt = exempt | (OF_SHORT_OUTPUT if module.startswith("render/") else set())
        for words in set(named_in(path)) - exempt:
            named += 1
            lacking += [] if has_control(words, module) else [(module, words)]
    assert named > 100
    assert lacking == [], "Add each to labeling_ui/controls.py, with a control that does its work."
    assert not has_control("export", "sets/opening.py")


def test_every_control_is_on_a_page(workspace):
    """A label that is quoted in a message is written in a template or a form."""
    web = Path(controls.__file__).parent
    files = [
        *web.rglob("*.html"),
        *(web / it for it in ("sets/upload_form.py", "improving/pages.py")),
    ]
    files += [SOURCE / "render/previews.py", *(SOURCE / "model/scales").glob("*.py")]
    written = "".join(path.read_text(encoding="utf-8") for path in files)
    words = [*controls.OPTIONS.values(), *(it.noun for it in controls.COMMANDS.values())]
    labels = {label.partition(":")[0] for label in re.findall("“(.+?)”", " ".join(words))}
    assert [label for label in labels if label not in written] == []
    endpoints = {control.endpoint for control in controls.COMMANDS.values()}
    assert endpoints <= app_of(workspace).view_functions.keys()


def test_a_team_that_calls_its_own_judge_sends_the_canarys_verdicts_on_the_page(workspace):
    store_state(workspace, "fit")
    lead, url = client(workspace, "lead"), "/sets/fit/drift/cheap"
    download = re.search(r'href="([^"]+)"[^>]*>Download the canary', lead.get(url).text)[1]

    def send(run, flipped):
        canary = json.loads(lead.get(download).text)
        rows = ["id,verdict,repeat,response_id"]
        for item in canary["items"]:
            passes = (int(item["input"].split()[1]) % 5 > 1) != flipped
            for repeat in range(1, canary["repeats"] + 1):
                reply = f"{run}-{item['id']}-{repeat}"
                rows.append(f"{item['id']},{'pass' if passes else 'fail'},{repeat},{reply}")
        file = (io.BytesIO("\n".join(rows).encode()), "verdicts.csv")
        assert lead.post(f"{url}/verdicts", data={"verdicts": file}).status_code == 303
        return read_timeline(workspace, OPERATOR, "fit", "cheap")

    assert not send("baseline", flipped=False).incidents
    assert not send("same", flipped=False).incidents
    assert len(send("changed", flipped=True).incidents) == 1


def test_a_judges_examples_are_chosen_again_on_its_page(workspace):
    store_set(workspace, 90, holdout=0.5)
    lead, where = client(workspace, "lead"), (workspace, OPERATOR, "tickets")
    with JudgeServer(honest) as server:
        server.configure(workspace.settings.home)
    change_judge.function(*where, "cheap", JudgeChanges(examples=2))

    def bank():
        additions = stored_set(workspace, "tickets").definition.judges["cheap"].additions
        return {example.item: example.label for example in additions["correct"].examples}

    item = next(item for item, label in bank().items() if label == "pass")
    corrected = Contents(definition(), labels=[Label(item, "correct", "rater-1", "fail")])
    import_contents(workspace, OPERATOR, replace(corrected, declared=False))
    page = lead.get("/sets/tickets/judges/cheap").text
    assert "Renew its examples with “Choose its examples again”, which" in words_of(page)
    lead.post("/sets/tickets/judges/cheap/examples", data={"criterion": "correct", "examples": 2})
    assert bank().get(item) != "pass"


def test_a_lead_adds_reviewed_cases_on_the_judges_page(workspace):
    plant(workspace)
    cases = b"input,output,expected\n2+2,4,pass\n2+2,5,fail\n"

    def add(role):
        form = {"calls": "false", "cases": (io.BytesIO(cases), "cases.csv")}
        client(workspace, role).post("/sets/tickets/judges/cheap/probe", data=form)
        with workspace.db.read() as session:
            kept = kept_cases(session, stored_id(open_pool(workspace, "tickets")), "correct")
        return [case["expected"] for case in kept]

    assert add("developer") == []
    assert add("lead") == ["pass", "fail"]

"""The client in a real Jupyter kernel, and with DataFrames."""

import inspect
import pydoc

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

import judgeops
from judgeops import Client
from judgeops.operations import all_operations
from tests.support.judge_server import JudgeServer
from tests.support.needs import ROOT
from tests.support.web import serving, token

CELLS = {
    "start": f"""
import asyncio, sys
sys.path.insert(0, {str(ROOT)!r})
import judgeops, judgeops.progress, pandas as pd
judgeops.progress.DELAY_SECONDS = 0
assert asyncio.get_running_loop()
client = judgeops.Client()
""",
    "import": """
frame = pd.DataFrame({"input": [f"q{n}" for n in range(120)], "output": "<b>$5</b> or $6"})
frame["human"] = (["pass", "fail"] * 40) + [None] * 40
client.import_files(frame, set="answers", human="human")
""",
    "judge": """
client.save_judge("answers", "live", endpoint="local", model="small")
client.run_judge("answers", judge="live", split="all")
""",
    "draw": 'client.draw_round("answers", labels=5, judge="live")',
    "check": 'client.check("answers", judge="live")',
    "frame": 'client.report("answers").to_frame().false_pass.tolist()',
    "search": 'client.list_items("answers", search="$5", split="all")',
    "complete": 'get_ipython().kernel.do_complete("client.draw", 11)["matches"]',
}
LOOKS = """() => [...document.querySelectorAll("body, #own, #own *")].map(element => {
    const style = getComputedStyle(element);
    return [...style].filter(name => !/height|size|origin/.test(name))
        .map(name => style.getPropertyValue(name)).join() + style.fontSize;
})"""
OWN = '<div id="own" class="card"><h3>a</h3><table><tr><td class="good">b</td></tr></table></div>'


def test_a_notebook_imports_draws_judges_and_checks(home, tmp_path, browser):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS.values())))
    with JudgeServer(lambda request: "pass") as server:
        server.configure(home)
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = dict(zip(CELLS, (cell.outputs for cell in notebook.cells), strict=True))
    assert not [it for shown in outputs.values() for it in shown if it.output_type == "stream"]
    data = {name: shown[-1].data for name, shown in outputs.items() if shown}
    progress, _ = outputs["import"]
    assert progress.data["text/html"] == ""  # it was drawn, and then cleared
    assert data["check"]["text/plain"].startswith("Check(status='unfit'")
    assert data["frame"]["text/plain"] == "[1.0]"
    assert "draw_round" in data["complete"]["text/plain"]

    page = browser.new_page()
    page.set_content(OWN)
    before = page.evaluate(LOOKS)
    page.set_content(OWN + data["check"]["text/html"] + data["search"]["text/html"])
    assert page.evaluate(LOOKS) == before
    assert "<b>«$5»</b> or $6" in page.inner_text("body")
    background = "getComputedStyle(document.querySelector('.judgeops')).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert (dark := page.evaluate(background)) != light
    page.evaluate("document.body.dataset.jpThemeLight = 'true'")
    assert page.evaluate(background) == light
    page.emulate_media(color_scheme="light")
    page.evaluate("document.body.dataset.jpThemeLight = 'false'")
    assert page.evaluate(background) == dark


def test_help_shows_every_operation_with_its_fields():
    manual = pydoc.render_doc(Client(), renderer=pydoc.plaintext)
    assert [name for name in all_operations() if f" {name}(self" not in manual] == []
    assert "FIELD=VALUE" in Client().list_items.__doc__
    assert list(inspect.signature(Client().get_item).parameters) == ["name", "item_id"]
    assert "jo_secret" not in repr(Client("http://127.0.0.1:1", "jo_secret"))


@pytest.mark.parametrize("remote", [False, True])
def test_a_data_frame_imports_as_its_csv_does(workspace, tmp_path, remote):
    frame = pd.DataFrame(
        {
            "ticket": ["007", "008", "009", "010"],
            "question": ["Größe?", "b", "c", "d"],
            "answer": ["w", "x", "y", "z"],
            "grade": [1, 0, None, 1],
            "bot": [True, True, False, False],
            "team": pd.Categorical(["x", "y", "x", None]),
        }
    ).set_index("ticket")
    frame.to_csv(tmp_path / "same.csv")
    options = {"id": "ticket", "human": "grade", "judge": "bot", "by": "team", "holdout": 0}
    with (
        serving(workspace) as url,
        Client(*(url, token(workspace, "lead")) * remote) as client,
    ):
        imported = client.import_files(frame, set="frame", **options)
        assert imported.added == {"items": 4, "labels": 3, "verdicts": 4}
        assert client.import_files(tmp_path / "same.csv", set="frame", **options).added == {}
        more = pd.DataFrame({"id": ["011"], "input": ["e"], "output": ["v"], "team": ["y"]})
        assert client.import_records("frame", items=more).added == {"items": 1}
        assert client.list_items("frame", stratum=["team=y"]).to_frame().id.tolist() == [
            "008",
            "011",
        ]
        with pytest.raises(judgeops.InputError, match=r"^DataFrame\.jsonl.*row 3.*perhaps"):
            wrong = frame.assign(grade=["pass", "fail", "perhaps", "pass"])
            client.import_files(wrong, set="frame", **options)
        with pytest.raises(judgeops.InputError, match='set="NAME"'):
            client.import_files(frame, **options)

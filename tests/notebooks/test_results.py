"""Every operation's result has a short repr, safe HTML and a DataFrame with the JSON's numbers."""

import re
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest
from pydantic import BaseModel

import judgeops
from judgeops import Client
from judgeops.operations import PATH_VARIABLE, all_operations
from judgeops.render.frames import parts_of
from judgeops.results import Shown
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.drift import Receiver, configure_alert
from tests.support.langfuse_server import KEYS, LangfuseServer
from tests.support.routes import in_use, plant

HOSTILE = '<script>alert("x")</script> </style> $a$'
ROWS = [{"task": f"t{n}", "verdict": "pass" if n % 3 else "fail"} for n in range(20)]
OUTPUTS = [{"id": n, "input": HOSTILE, "output": f"yes {n}", "task": f"t{n}"} for n in range(4)]
TYPES = {
    operation.result_type
    for name, operation in all_operations().items()
    if operation.result_type and name != "export"  # the client unpacks its archive
}


def examples_of(client, values, server):
    """Each reading operation is called by itself. Add here any other with a new result type."""
    name, judge = values["name"], values["judge"]
    job = client.start_judge_run(name, judge=judge)
    fields = {
        "compare_judges": {"baseline": judge, "candidate": "sealed"},
        "find_errors": {"judge": judge},
        "list_disagreements": {"judge": judge},
        "list_items": {"search": "script", "judge": judge},
        "report": {"split": "tune"},
    }
    for method, operation in all_operations().items():
        if operation.method == "GET" and method not in ("export", "get_referred_run"):
            path = [(values | {"job": job.id})[it] for it in PATH_VARIABLE.findall(operation.path)]
            yield getattr(client, method)(*path, **fields.get(method, {}))
    yield all_operations()["get_referred_run"].result_type(run=ROWS)
    yield client.check(name, judge=judge)
    yield client.run_judge(name, judge=judge, dry_run=True)
    yield client.probe(name, judge=judge, calls=False)
    yield client.grade(name, OUTPUTS, judge=judge, dry_run=True)
    yield client.improve_judge(name, judge=judge)
    server.answer = lambda request: "pass"
    yield client.check_drift(name, judge)
    yield client.score(run={"rows": ROWS})
    yield client.compare(baseline={"rows": ROWS}, candidates=[{"rows": ROWS[::-1]}])
    yield client.register_suite(name="nightly")
    yield client.draw_round(name, labels=3)
    settled = client.list_items(name, label="pass").items[0]
    yield client.pick_item(name, item=settled.id, use="again")
    yield client.stratify(name, by="system")
    yield client.seed_known_answers(name, items=2)
    yield client.open_review(name, judge=judge, items=4)
    yield client.save_judge(name, "new", prompt=HOSTILE + "{{ output }}")
    yield client.import_records(name, items=OUTPUTS)
    yield client.preview_import(pd.DataFrame(OUTPUTS), set="previewed")
    yield client.rename(name, to="other")
    yield client.withdraw_rater(rater="sim-2")
    yield client.send_test_alert()
    with LangfuseServer() as source:
        source.configure(client.settings.home)
        source.trace("t1", HOSTILE, "yes")
        source.score("t1", "helpful", True, model="small")
        yield client.pull("pulled", source="prod")


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch, Workspace(Settings(home)) as workspace:
        patch.setenv("JUDGEOPS_HOME", str(home))
        for name in ("JUDGEOPS_URL", "JUDGEOPS_DATABASE_URL"):
            patch.delenv(name, raising=False)
        for name, key in KEYS.items():
            patch.setenv(name, key)
        planted = plant(workspace, HOSTILE)
        with in_use(planted) as server, Receiver() as receiver, Client() as client:
            configure_alert(home, "team", webhook=receiver.url)
            return list(examples_of(client, planted.values, server))


def with_nested(results):
    """Users index into a result, so its parts must show too. One of each type is enough."""
    found, waiting = {}, list(results)
    while waiting:
        value = waiting.pop()
        if isinstance(value, Shown):
            found.setdefault(type(value), value)
        if isinstance(value, BaseModel):
            waiting += vars(value).values()
        elif isinstance(value, list | tuple | dict):
            waiting += value.values() if isinstance(value, dict) else value
    return [*results, *found.values()]


def numbers(value):
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return {number for it in inner for number in numbers(it)}
    return {value} if isinstance(value, int | float) and value == value else set()


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.seen = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.seen += [tag, *(name for name, _ in attributes)]


def test_every_result_type_has_an_example(examples):
    assert all(issubclass(kind, Shown) for kind in TYPES)
    assert TYPES - set(map(type, examples)) == set()


def test_a_repr_is_one_short_line(examples):
    for result in with_nested(examples):
        assert re.fullmatch(rf"{type(result).__name__}\(.*\)", repr(result))
        assert len(repr(result)) <= 500
        assert str(result)


def test_the_html_loads_nothing_and_escapes_users_text(examples):
    quoting = 0
    for result in with_nested(examples):
        if not isinstance(result, judgeops.Figure):
            html = result._repr_html_()
            seen = Tags(html).seen
            assert seen.count("style") == 1, type(result)
            assert not {"script", "link", "img", "src", "href"} & set(seen), type(result)
            assert re.sub("<style>.*</style>|<[^>]*>", "", html).strip(), type(result)
            quoting += "&lt;script&gt;" in html
    assert quoting > 20


def test_every_table_is_flat_and_has_only_the_jsons_numbers(examples):
    for result in with_nested(examples):
        known = numbers(result.to_dict())
        for part in [None, "", *parts_of(type(result))]:
            frame = result.to_frame(part)
            assert frame.columns.is_unique
            cells = [cell for row in frame.to_dict("records") for cell in row.values()]
            assert not any(isinstance(cell, BaseModel | dict) for cell in cells), (result, part)
            assert numbers(cells) <= known, (result, part)


def test_a_report_has_a_row_for_each_judge_and_stratum():
    answers = [("fail", "pass", "a"), *[("fail", "fail", "a")] * 3, *[("pass", "pass", "b")] * 4]
    rows = [dict(zip(("human", "judge", "topic"), it, strict=True)) for it in answers]
    report = judgeops.calibrate(rows, human="human", judge="judge", by="topic")
    frame = report.to_frame().set_index("stratum")
    assert frame.index.tolist() == ["all", "topic=a", "topic=b"]
    assert frame.agreement.tolist() == [7 / 8, 3 / 4, 1]
    assert frame.false_pass.isna().tolist() == [False, False, True]
    assert frame.loc["all", ["false_pass_count", "false_pass_of"]].tolist() == [1, 4]
    assert frame.false_pass_high["all"] == report.to_dict()["results"][0]["false_pass"]["high"]
    assert report.to_frame("disagreements").kind.tolist() == ["false_pass"]
    assert report.to_frame("mixes").false_pass_low.empty
    assert "topic" in str(report)
    with pytest.raises(judgeops.NotFoundError, match="'disagreements'"):
        report.to_frame("errors")


def test_only_a_frame_needs_pandas(examples, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert all(result._repr_html_() for result in examples)
    with pytest.raises(judgeops.UnavailableError, match="pip install pandas"):
        examples[0].to_frame()

"""`judgeops.Client` behaves alike on a local database and against a listening server."""

import inspect
import re

import pytest

import judgeops
from judgeops import Client
from judgeops.access import OPERATOR
from judgeops.operations import all_operations
from judgeops.sets.importing import import_contents
from tests.support.judge_server import JudgeServer
from tests.support.needs import ROOT
from tests.support.routes import HELD, plant
from tests.support.sets import contents
from tests.support.web import serving, token

SET = "tickets"
OUTPUTS = [{"id": n, "input": f"q{n}", "output": "yes", "task": f"t{n}"} for n in range(6)]


@pytest.fixture
def url(workspace):
    with serving(workspace) as address:
        yield address


@pytest.fixture(params=["local", "server"])
def client(request, workspace):
    import_contents(workspace, OPERATOR, contents(90))
    server = ()
    if request.param == "server":
        server = (request.getfixturevalue("url"), token(workspace, "lead"))
    with Client(*server) as opened:
        yield opened


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_every_reading_operation_answers_alike(workspace, url):
    values = plant(workspace).values
    fields = {
        "report": {"judge": "cheap", "by": "topic", "split": "tune", "mix": {"a": 1, "b": 3}},
        "compare_judges": {"baseline": "cheap", "candidate": "sealed"},
        "find_errors": {"judge": "cheap"},
        "list_disagreements": {"judge": "cheap", "stratum": ["topic=a"]},
    }
    tested_apart = {"export", "export_canary", "get_judge_run", "get_referred_run"}
    with Client() as local, Client(url, token(workspace, "lead")) as remote:
        for name, operation in all_operations().items():
            if operation.method == "GET" and name not in tested_apart:
                path = [values[variable] for variable in re.findall(r"<(\w+)>", operation.path)]
                here, there = (
                    getattr(client, name)(*path, **fields.get(name, {}))
                    for client in (local, remote)
                )
                assert type(here) is type(there) is operation.result_type, name
                assert here.model_dump(mode="json") == there.model_dump(mode="json"), name


def test_a_set_is_built_drawn_from_and_retired(client):
    name = "a/b ü"
    client.define_set(name=name, criteria={"ok": {"question": "Fine?"}}, holdout=1)
    items = [{"id": n, "input": f"q{n}", "output": "a"} for n in range(40)]
    assert client.import_records(name, items=items).added == {"items": 40}
    assert len(client.draw_round(name, labels=10, seed=1).items) == 10
    assert client.close_campaign(name, campaign="calibration", closed=True) is None
    assert client.list_items(name).total == 0
    client.retire_round(name, "calibration/1")
    assert client.list_items(name=name).total == 10


def test_a_judge_is_added_run_probed_monitored_and_used(client, home):
    with JudgeServer(lambda request: "pass") as server:
        server.configure(home)
        assert client.save_judge(SET, "live", endpoint="local", model="small").created
        assert client.run_judge(SET, judge="live", dry_run=True).calls > 0
        job = client.start_judge_run(SET, judge="live")
        assert client.get_judge_run(SET, job.id).state == "queued"
        assert client.probe(SET, judge="live", probes=["padding"], items=2).judge == "live"
        assert len(client.grade(SET, OUTPUTS, judge="live", anyway=True).run) == len(OUTPUTS)
        client.take_baseline(SET, "live", options={"canary": 20, "alerts": [], "top_up": 0})
    assert len(client.export_canary(SET, "live").items) == 20
    assert client.configure_monitor(SET, "live", timezone="Asia/Tokyo").options.alerts == ()
    options = client.configure_monitor(SET, "live", alerts=None).options
    assert (options.alerts, options.timezone, options.canary) == (None, "Asia/Tokyo", 20)


def test_rows_are_checked_and_scored(client):
    outputs = [{"id": n, "input": f"q{n}", "output": "a", "topic": "new"} for n in range(200)]
    assert client.check(SET, judge="sealed", outputs=outputs).status == "stale"
    rows = [{"task": "a", "verdict": "pass"}, {"task": "b", "verdict": "fail"}]
    assert client.score(run={"rows": rows}).correctness.value == 0.5


def test_errors_have_the_same_types(client, tmp_path):
    with pytest.raises(judgeops.NotFoundError, match="'absent'"):
        client.report("absent")
    with pytest.raises(judgeops.InputError, match="labels"):
        client.draw_round(SET, labels=0)
    with pytest.raises(TypeError, match="judges"):
        client.report(SET, judges="cheap")
    with pytest.raises(judgeops.InputError, match=r"outputs.*list"):
        client.check(SET, judge="cheap", outputs=str(tmp_path / "outputs.jsonl"))


def test_an_export_overwrites_only_an_export_of_its_set(client, tmp_path):
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "labels.csv").write_text("mine")
    with pytest.raises(judgeops.InputError, match="--force"):
        client.export(SET, folder)
    with pytest.raises(judgeops.NotFoundError):
        client.export("absent", folder, force=True)
    assert files_in(folder) == {"labels.csv": b"mine"}
    assert client.export(SET, folder, force=True).rows["items"] == 90
    assert client.export(SET, folder).rows["items"] == 90
    assert client.import_files(folder, set="copy").added["items"] == 90


def test_an_export_from_a_server_is_the_local_one_or_a_developers_part(workspace, url, tmp_path):
    plant(workspace)
    rows = {}
    for role in ("local", "lead", "developer"):
        with Client() if role == "local" else Client(url, token(workspace, role)) as client:
            rows[role] = client.export(SET, tmp_path / role).rows
    assert files_in(tmp_path / "lead") == files_in(tmp_path / "local")
    assert rows["lead"] == rows["local"]
    assert (rows["developer"]["items"], rows["developer"]["rounds"]) == (30, 0)
    assert HELD.encode() not in b"".join(files_in(tmp_path / "developer").values())


def test_a_failed_download_leaves_the_earlier_export(workspace, url, tmp_path, monkeypatch):
    import_contents(workspace, OPERATOR, contents(9))
    with Client(url, token(workspace, "lead")) as client:
        client.export(SET, tmp_path / "folder")
        before = files_in(tmp_path / "folder")
        monkeypatch.setattr("judgeops.operations.transfer.ZipFile", None)
        with pytest.raises(judgeops.UnavailableError):
            client.export(SET, tmp_path / "folder")
    assert files_in(tmp_path / "folder") == before


def test_a_developer_keeps_to_their_role_and_agrees_to_a_try(workspace, url):
    import_contents(workspace, OPERATOR, contents(90))
    with Client(url, token(workspace, "developer")) as client:
        with pytest.raises(judgeops.ForbiddenError, match="Only a lead"):
            client.retire_round(SET, "calibration/1")
        with pytest.raises(judgeops.TryNeededError):
            client.report(SET, judge="cheap", split="holdout")
        assert client.get_ledger(SET).entries == []
        with judgeops.spend_tries():
            client.report(SET, judge="cheap", split="holdout")
        assert len(client.get_ledger(SET).entries) == 1


def test_the_environments_token_goes_only_to_the_environments_server(workspace, url, monkeypatch):
    monkeypatch.setenv("JUDGEOPS_TOKEN", token(workspace, "lead"))
    with pytest.raises(judgeops.ForbiddenError, match="needs a token"):
        Client(url).list_sets()


def test_the_transport_is_picked_once(workspace, url, monkeypatch):
    with Client() as client:
        monkeypatch.setenv("JUDGEOPS_URL", url)
        assert client.list_sets().sets == []


def test_every_operation_is_a_documented_method():
    client, page = Client(), (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    assert set(all_operations()) <= set(dir(client))
    for name in all_operations():
        assert f"`{name}`" in page and getattr(client, name).__doc__, name
    assert list(inspect.signature(client.allow_more).parameters) == ["name", "tries", "gradings"]
    assert not hasattr(client, "create_token")

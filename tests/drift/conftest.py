import json
from dataclasses import replace
from datetime import timedelta

import pytest
from sqlmodel import select

from judgeops.access import OPERATOR
from judgeops.files.folder.reading import read_folder
from judgeops.model.definition import Judge
from judgeops.sets.importing import import_contents
from judgeops.store.tables.drift import MonitorRow
from tests.support.drift import SECRET, Receiver, Replay, configure_alert, erring, store_tickets
from tests.support.judge_server import JudgeServer


@pytest.fixture
def receiver(home, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with Receiver() as started:
        configure_alert(home, "team", webhook=started.url, secret_env="HOOK_SECRET")
        yield started


@pytest.fixture
def server(home):
    with JudgeServer(erring(23)) as started:
        started.configure(home, retries=0)
        yield started


@pytest.fixture
def run(cli):
    """Run a command on the judge `cheap` of `tickets`: its exit status and its JSON."""

    def command(words, *options):
        done = cli(*words.split(), "tickets", "--judge", "cheap", "--json", *options)
        assert done.stdout, done.stderr
        return done.exit_code, json.loads(done.stdout)

    return command


@pytest.fixture
def monitored(workspace, server, receiver, run):
    """Store simulated tickets, certify their judge, and take its baseline."""

    def prepare(*options, into=workspace, **shape):
        store_tickets(into, **shape)
        assert run("judge run", "--split", "all")[0] == 0
        assert run("check")[1]["status"] == "fit"
        assert run("drift baseline", "--canary", 60, *options)[0] == 0

    return prepare


@pytest.fixture
def nq301(public_sets, server):
    """Store nq301 with the one judge `vendor`, whose server replays text-davinci-003."""

    def prepare(workspace):
        folder = public_sets / "nq301"
        contents = read_folder(folder)
        judges = {"vendor": Judge(endpoint="local", model="vendor-latest")}
        stated = contents.definition.model_copy(update={"judges": judges})
        import_contents(workspace, OPERATOR, replace(contents, definition=stated, verdicts=()))
        server.answer = Replay(folder, "text-davinci-003")
        return server.answer

    return prepare


@pytest.fixture
def days_pass(workspace):
    """Move the monitor's own times back."""

    def move(days):
        with workspace.db.write() as session:
            row = session.exec(select(MonitorRow)).one()
            for name in ("due", "overdue", "topped_up"):
                setattr(row, name, getattr(row, name) - timedelta(days=days))

    return move

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from judgeops.access import OPERATOR, Actor
from judgeops.accounts import credentials, people
from judgeops.accounts.credentials import server_secret
from judgeops.errors import ForbiddenError, InputError, NotFoundError
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.web import client

DEVELOPER, LEAD = Actor("developer", "developer"), Actor("lead", "lead")


def link(workspace, name="rater-1", role="rater"):
    return people.invite(workspace, OPERATOR, name, role).path.removeprefix("/join/")


def test_of_many_who_race_for_a_link_one_signs_in(any_workspace):
    secret = link(any_workspace)
    with ThreadPoolExecutor(8) as threads:
        results = threads.map(lambda _: credentials.sign_in(any_workspace, secret), range(8))
        (session,) = filter(None, results)
    assert credentials.holder(any_workspace, "session", session) == Actor("rater-1", "rater")


def test_links_and_sessions_expire(workspace, monkeypatch):
    session, unused = credentials.sign_in(workspace, link(workspace)), link(workspace)
    start = time.time()
    monkeypatch.setattr(time, "time", lambda: start + 8 * credentials.DAY)
    assert credentials.sign_in(workspace, unused) is None
    assert credentials.holder(workspace, "session", session)
    monkeypatch.setattr(time, "time", lambda: start + 31 * credentials.DAY)
    assert credentials.holder(workspace, "session", session) is None


def test_a_new_link_replaces_the_unused_one_and_keeps_the_person(workspace):
    first, second = link(workspace, "Rater 1"), link(workspace, " rater  1 ", None)
    assert credentials.sign_in(workspace, first) is None
    session = credentials.sign_in(workspace, second)
    assert credentials.holder(workspace, "session", session) == Actor("Rater 1", "rater")


def test_a_secret_works_only_as_its_own_kind_and_is_not_stored(any_workspace):
    held = {
        "session": credentials.sign_in(any_workspace, link(any_workspace)),
        "invitation": link(any_workspace),
        "token": people.create_token(any_workspace, OPERATOR, "rater-1").token,
    }
    with any_workspace.db.read() as session:
        stored = repr(session.connection().execute(select(credentials.CREDENTIALS)).all())
    for kind, secret in held.items():
        assert secret[3:] not in stored
        assert [each for each in held if credentials.holder(any_workspace, each, secret)] == [kind]


def test_disabling_ends_everything_and_enabling_brings_nothing_back(any_workspace):
    session = credentials.sign_in(any_workspace, link(any_workspace))
    token = people.create_token(any_workspace, OPERATOR, "rater-1").token
    unused = link(any_workspace)
    people.change_person(any_workspace, LEAD, "rater-1", disabled=True)
    with pytest.raises(InputError, match="disabled"):
        link(any_workspace)
    people.change_person(any_workspace, LEAD, "rater-1", disabled=False)
    assert credentials.holder(any_workspace, "session", session) is None
    assert credentials.holder(any_workspace, "token", token) is None
    assert credentials.sign_in(any_workspace, unused) is None


def test_a_token_follows_its_persons_role(workspace):
    token = people.create_token(workspace, OPERATOR, "ci", "lead").token
    people.change_person(workspace, OPERATOR, "ci", role="developer")
    assert credentials.holder(workspace, "token", token).role == "developer"


def test_a_developer_cannot_gain_or_take_away_access(workspace):
    link(workspace, "developer", "developer")
    others = people.create_token(workspace, OPERATOR, "lead", "lead")
    for attempt in (
        lambda: people.invite(workspace, DEVELOPER, "new", "rater"),
        lambda: people.change_person(workspace, DEVELOPER, "developer", role="lead"),
        lambda: people.create_token(workspace, DEVELOPER, "lead"),
    ):
        with pytest.raises(ForbiddenError):
            attempt()
    with pytest.raises(InputError, match="is a developer"):
        people.create_token(workspace, DEVELOPER, "developer", "lead")
    with pytest.raises(NotFoundError):
        people.revoke_token(workspace, DEVELOPER, others.id)


def test_a_lead_cannot_lock_themselves_out(workspace):
    link(workspace, "lead", "lead")
    with pytest.raises(InputError, match="yourself"):
        people.change_person(workspace, LEAD, "lead", disabled=True)
    with pytest.raises(InputError, match="yourself"):
        people.change_person(workspace, LEAD, "LEAD", role="rater")


@pytest.mark.parametrize(("name", "role"), [("Dev", "rater"), ("dev", "rater"), ("DEV", "lead")])
def test_adding_a_known_name_never_changes_or_hands_out_that_account(workspace, cli, name, role):
    unused = link(workspace, "dev", "lead")
    page = client(workspace, "lead").post("/people", data={"person": name, "role": role})
    assert (page.status_code, "/join/" in page.text) == (400, False)
    assert "is a lead already" in cli("invite", name, "--role", role).stderr
    assert cli("token", "create", name, "--role", role).exit_code == 2
    assert credentials.holder(workspace, "invitation", unused) == Actor("dev", "lead")
    assert people.invite(workspace, OPERATOR, name, None).role == "lead"


@pytest.mark.parametrize("name", ["", " ", "a\0b", "a\nb", "x" * 201, "Operator"])
def test_bad_names_are_refused(any_workspace, name):
    with pytest.raises(InputError):
        link(any_workspace, name)


def test_the_secret_is_private_and_lasts(workspace, home):
    assert server_secret(workspace) == server_secret(workspace)
    assert len(server_secret(workspace)) == 64
    assert (home / "secret").stat().st_mode & 0o077 == 0


def test_machines_that_share_postgresql_share_the_secret(postgres_url, tmp_path):
    def secret_of(machine):
        with Workspace(Settings(tmp_path / machine, postgres_url)) as workspace:
            return server_secret(workspace)

    with ThreadPoolExecutor(2) as threads:
        assert len(set(threads.map(secret_of, "ab"))) == 1


def test_invite_prints_only_a_link_to_the_configured_address(cli, home):
    assert cli("invite", "a", "--role", "rater").stdout.startswith("http://127.0.0.1:8000/join/")
    (home / "config.toml").write_text('[server]\nurl = "https://judge.example.org/"\n')
    (printed,) = cli("invite", "a").stdout.splitlines()
    assert printed.startswith("https://judge.example.org/join/")
    assert cli("invite", "b").exit_code == 2


def test_tokens_and_people_from_the_command_line(cli, workspace):
    secret = cli("token", "create", "ci", "--role", "developer").stdout.strip()
    assert credentials.holder(workspace, "token", secret) == Actor("ci", "developer")
    (listed,) = json.loads(cli("token", "list", "--json").stdout)["tokens"]
    assert cli("token", "revoke", listed["id"]).exit_code == 0
    assert credentials.holder(workspace, "token", secret) is None
    assert cli("people", "change", "ci", "--disable").exit_code == 0
    assert "ci (disabled)" in cli("people", "list").stdout

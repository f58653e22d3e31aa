"""With JUDGEOPS_URL, no command falls back on a local database without saying so."""

import pytest

from judgeops import Client, InputError, calibrate
from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.sets import contents
from tests.support.web import serving, token


@pytest.mark.parametrize(
    "command",
    [
        "invite rater-1 --role rater",
        "token create ci --role lead",
        "people list",
        "backup copy.db",
        "people change rater-1 --disable",
        "token list",
        "token revoke 1",
    ],
)
def test_a_local_only_command_refuses_a_server(command, cli, home, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUDGEOPS_URL", "http://127.0.0.1:9")
    result = cli(*command.split())
    assert result.exit_code == 2 and "works only on a local database" in result.stderr
    assert not (home / "judgeops.db").exists()


def test_a_set_on_the_server_wins_over_a_folder_of_its_name(workspace, monkeypatch, tmp_path):
    import_contents(workspace, OPERATOR, contents(9))
    monkeypatch.chdir(tmp_path)
    for name in ("tickets", "other"):
        (tmp_path / name).mkdir()
    sources = ("tickets", "unknown", "./tickets", "tickets/", "other", tmp_path / "tickets", [{}])
    with serving(workspace) as url, Client(url, token(workspace, "developer")) as client:
        assert list(filter(client.stored_name, sources)) == ["tickets", "unknown"]


def test_a_folder_is_not_mistaken_for_a_local_set_of_its_name(workspace, monkeypatch, tmp_path):
    import_contents(workspace, OPERATOR, contents(9))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tickets").mkdir()
    with Workspace(Settings(tmp_path / "server")) as server, serving(server) as url:
        monkeypatch.setenv("JUDGEOPS_URL", url)
        monkeypatch.setenv("JUDGEOPS_TOKEN", token(server, "lead"))
        with pytest.raises(InputError, match=r"set\.toml"):
            calibrate("tickets")

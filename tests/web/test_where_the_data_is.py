"""With JUDGEOPS_URL, no command falls back on a local database without saying so."""

import pytest

from judgeops.access import OPERATOR
from judgeops.remote.sources import on_server
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from tests.support.sets import contents
from tests.support.web import serving, token


@pytest.mark.parametrize(
    "command",
    [
        "invite rater-1 --role rater",
        "token create ci --role lead",
        "people list",
        "backup copy.db",
        "export tickets folder",
        "holdout retire tickets calibration/1",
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
    with serving(workspace) as url:
        settings = Settings(tmp_path / "none", server_url=url, token=token(workspace, "developer"))
        assert [each for each in sources if on_server(each, settings)] == ["tickets", "unknown"]

"""With JUDGEOPS_URL, no command falls back on a local database without saying so."""

import pytest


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

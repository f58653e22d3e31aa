"""A judge's version includes how its scores and words were read."""

import json

import pytest

from judgeops.sets.opening import open_pool
from tests.support.files import csv_text, saved


def scores(path, numbers=range(400), score=None):
    """People pass the even items, which score 0.6 or 0.9. The others score 0.2."""
    score = score or (lambda n: [0.9, 0.2, 0.6, 0.2][n % 4])
    rows = [(n, ["pass", "fail"][n % 2], score(n)) for n in numbers]
    return saved(path, csv_text([("id", "human", "judge"), *rows]))


def versions(workspace, name="s"):
    """Each version's reading and number of passes, with the current one last."""
    pool = open_pool(workspace, name)
    known = pool.versions_of("judge", "correct")
    return [(each.reading, int((pool.verdicts(each).values == 0).sum())) for each in known]


def test_another_threshold_is_a_new_version_without_the_certificate(cli, workspace, tmp_path):
    path = scores(tmp_path / "s.csv")
    assert "pass if >= 0.5" in cli("import", path, "--threshold", 0.5).output
    assert json.loads(cli("check", "s", "--json").stdout)["status"] == "fit"
    assert "a new version" in cli("import", path, "--threshold", 0.7).output
    assert versions(workspace) == [("pass if >= 0.5", 200), ("pass if >= 0.7", 100)]
    assert json.loads(cli("check", "s", "--json").stdout)["status"] == "unfit"

    assert "current again" in cli("import", path, "--threshold", 0.5).output
    assert versions(workspace) == [("pass if >= 0.7", 100), ("pass if >= 0.5", 200)]
    assert json.loads(cli("import", path, "--threshold", 0.5, "--json").stdout)["added"] == {}


def test_a_threshold_takes_effect_though_an_old_version_has_its_verdicts(cli, workspace, tmp_path):
    for threshold in (0.5, 0.7, 0.55):
        cli("import", scores(tmp_path / "s.csv", range(8)), "--threshold", threshold)
    assert versions(workspace)[-1] == ("pass if >= 0.55", 4)


def test_another_threshold_does_not_let_old_scores_vouch_for_a_new_prompt(cli, tmp_path):
    cli("import", scores(tmp_path / "s.csv", range(40)), "--threshold", 0.5)
    rubric = '[criteria.correct]\nquestion = "Does the output pass?"\n'
    judge = rubric + '[judges.judge]\nmodel = "new"\n'
    cli("import", saved(tmp_path / "new" / "set.toml", judge), "--set", "s")
    refused = cli("import", scores(tmp_path / "s.csv", range(44)), "--threshold", 0.55)
    assert (refused.exit_code, "before its settings" in refused.output) == (2, True)


def test_the_same_options_continue_the_version_whatever_the_days_scores(cli, workspace, tmp_path):
    cli("import", scores(tmp_path / "s.csv", range(8)), "--threshold", 0.5)
    tomorrow = scores(tmp_path / "t.csv", range(8, 12), lambda n: [1, 0, 1, -1][n % 4])
    cli("import", tomorrow, "--set", "s", "--threshold", 0.5, "--map=-1=unresolved")
    assert versions(workspace) == [("pass if >= 0.5", 6)]


@pytest.mark.parametrize(
    ("words", "first", "second", "reading"),
    [
        (["pass", "meh"], ["--map", "meh=fail"], ["--map", "meh=pass"], "meh=pass"),
        ([1, 0], [], ["--lower-is-better", "judge"], "1 and yes fail"),
        ([1, 0], [], ["--map", "0=unresolved"], "0=unresolved"),
    ],
)
def test_another_meaning_is_a_new_version(cli, workspace, tmp_path, words, first, second, reading):
    path = scores(tmp_path / "s.csv", range(6), lambda n: words[n % 2])
    cli("import", path, *first)
    cli("import", path, *second)
    (_, passes), (current, _) = versions(workspace)
    assert (passes, current) == (3, reading)


@pytest.mark.parametrize(
    ("first", "forgetful"),
    [
        (["--lower-is-better", "judge"], []),
        (["--map", "1=fail", "--map", "0=pass"], []),
        (["--lower-is-better", "judge", "--threshold", 0.5], ["--threshold", 0.5]),
    ],
)
def test_tomorrows_file_is_not_reversed_for_want_of_an_option(
    cli, workspace, tmp_path, first, forgetful
):
    cli("import", scores(tmp_path / "s.csv", range(8), lambda n: n % 2), *first)
    tomorrow = ["import", scores(tmp_path / "t.csv", [8, 10], lambda n: 0), "--set", "s"]
    unmapped = saved(tmp_path / "v.csv", "item_id,judge,verdict\n0,judge,0\n")
    refused = cli("import", unmapped, "--set", "s", *forgetful)
    assert (refused.exit_code, "--lower-is-better judge" in refused.output) == (2, True)
    assert cli(*tomorrow, *forgetful).exit_code == 0  # the set remembers a table's options
    assert [passes for _, passes in versions(workspace)] == [6]
    cli(*tomorrow, *first)
    assert [passes for _, passes in versions(workspace)] == [6]
    assert cli("export", "s", tmp_path / "out").exit_code == 0
    assert cli("import", tmp_path / "out").exit_code == 0
    assert cli(*tomorrow, *forgetful, "--higher-is-better", "judge").exit_code == 0


def test_a_folders_reading_is_recorded_and_survives_an_export(cli, workspace, tmp_path):
    folder = tmp_path / "s"
    saved(folder / "set.toml", '[criteria.correct]\nquestion = "Right?"\n')
    saved(folder / "items.jsonl", '{"id": 1}\n{"id": 2}\n{"id": 3}\n')
    saved(folder / "verdicts.csv", "item_id,judge,verdict\n1,judge,2\n2,judge,5\n3,judge,8\n")
    cli("import", folder, "--threshold", 4)
    cli("import", folder, "--threshold", 4, "--lower-is-better", "judge")
    cli("export", "s", tmp_path / "out")
    cli("import", tmp_path / "out", "--set", "copy", "--map", "good=pass")
    expected = [("pass if >= 4", 2), ("pass if <= 4", 1)]
    assert versions(workspace) == versions(workspace, "copy") == expected
    assert cli("import", folder, "--threshold", 4, "--lower-is-better", "jugde").exit_code == 2

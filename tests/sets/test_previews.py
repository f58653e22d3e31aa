"""A preview says what an import would do, in the same way at every entrance, and stores nothing."""

import json
import shlex

import pytest

from judgeops import Client
from judgeops.errors import InputError
from tests.support.files import saved
from tests.support.web import serving, token

TABLE = """\
Ref,Wish,Recipe,Taster,bot
r1,Something with leeks please,Braise the leeks in butter.,tasty,8
r2,A quick soup for tonight,Boil water and serve it.,bland,7
r3,A cake without any eggs,Use apple sauce for the eggs.,tasty,9
r4,What goes with lentils,Nothing goes with lentils.,,2
"""
ROLES = {"id": "Ref", "input": "Wish", "output": "Recipe", "human": "Taster", "judge": "bot"}
OPTIONS = ROLES | {"map": {"tasty": "pass", "bland": "fail"}, "threshold": 7.5}
FLAGS = shlex.split(
    "--id Ref --input Wish --output Recipe --human Taster --judge bot "
    "--map tasty=pass --map bland=fail --threshold 7.5"
)


@pytest.fixture
def table(tmp_path):
    return saved(tmp_path / "recipes.csv", TABLE)


def test_a_preview_counts_what_the_import_then_adds(any_workspace, table, tmp_path):
    more = saved(tmp_path / "more.csv", TABLE + "r5,Any bread,Buy some.,bland,1\n")
    with Client() as team:
        shown = team.preview_import(table, **OPTIONS)
        assert team.list_sets().sets == []
        assert shown.added == team.import_files(table, **OPTIONS).added
        assert (shown.creates, shown.added) == (True, {"items": 4, "labels": 3, "verdicts": 4})
        later = team.preview_import(more, set="recipes")
        assert len(team.list_imports("recipes").imports) == 1
        imported = team.import_files(more, set="recipes")
    assert later.added == imported.added == {"items": 1, "labels": 1, "verdicts": 1}
    assert later.known == imported.known
    assert all(column.remembered for column in later.files[0].columns)
    assert shown.files[0].columns[-1].answers.counts == {"pass": 2, "fail": 2}


def test_the_command_python_and_a_server_give_one_preview(cli, workspace, table):
    printed = json.loads(cli("import", table, "--preview", "--json", *FLAGS).stdout)
    with serving(workspace) as url, Client(url, token(workspace, "lead")) as remote:
        served = remote.preview_import(table, **OPTIONS).to_dict()
    local = Client().preview_import(table, **OPTIONS).to_dict()
    assert printed["files"] == local["files"] == served["files"]
    assert printed["added"] == local["added"] == served["added"]
    text = cli("import", table, "--preview", *FLAGS).stdout
    assert "tasty → pass (2)" in text
    assert "2 to 9, where 7.5 or more passes" in text


def test_a_preview_has_the_problem_that_the_import_would_have(cli, workspace, table):
    shown = Client().preview_import(table, **ROLES)
    with pytest.raises(InputError) as raised:
        Client().import_files(table, **ROLES)
    assert (shown.problem, shown.remedies) == (raised.value.problem, list(raised.value.remedies))
    printed = cli("import", table, "--preview", *FLAGS[:10])
    assert printed.exit_code == cli("import", table, *FLAGS[:10]).exit_code != 0
    assert "Taster" in printed.stdout


@pytest.mark.parametrize("header", ["id,input,output", "input,output,human,judge", "a,b"])
def test_a_header_alone_makes_no_set(workspace, tmp_path, header):
    path, team = saved(tmp_path / "empty.csv", f"{header}\n"), Client()
    assert team.preview_import(path).problem
    with pytest.raises(InputError):
        team.import_files(path)
    assert team.list_sets().sets == []


def test_a_developer_cannot_try_out_held_out_answers(workspace, table, tmp_path):
    Client().import_files(table, **OPTIONS)
    with serving(workspace) as url, Client(url, token(workspace, "developer")) as developer:
        for who in ("judge,verdict\nr1,bot", "rater,label\nr1,Taster"):
            right, wrong = (
                developer.preview_import(
                    saved(tmp_path / "guess.csv", f"item_id,{who},{guess}\n"), set="recipes"
                ).model_dump(exclude={"files"})
                for guess in ("pass", "fail")
            )
            assert right == wrong

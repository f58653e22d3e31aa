"""Importing paths of every kind into a stored set."""

import pytest

from judgeops.access import OPERATOR
from judgeops.errors import InputError, LimitError, NotFoundError
from judgeops.files.folder.writing import write_folder
from judgeops.files.options import read_options
from judgeops.sets.opening import list_sets, open_pool
from judgeops.sets.sources import open_files, stored_name
from judgeops.sets.uploads import import_paths
from tests.support.files import saved
from tests.support.sets import contents

NEW_LABEL = "item_id;criterion;rater;label\ni1;correct;rater-2;No\n"


@pytest.fixture
def folder(tmp_path):
    write_folder(contents(4), tmp_path / "tickets")
    return tmp_path / "tickets"


@pytest.fixture
def add(workspace):
    def run(*paths, name=None, **options):
        return import_paths(workspace, OPERATOR, paths, name=name, options=read_options(**options))

    return run


def test_a_sets_files_are_recognised_under_any_name_in_any_order(add, folder, tmp_path):
    (folder / "batches.jsonl").unlink()  # what only an export writes is known by its name
    paths = [path.rename(tmp_path / f"{n}.txt") for n, path in enumerate(sorted(folder.iterdir()))]
    done = add(*reversed(paths))
    assert (done.set, done.added) == ("tickets", {"items": 4, "labels": 4, "verdicts": 8})
    assert add(*paths).added == {}


def test_a_lone_file_is_read_against_the_stored_definition(add, folder, tmp_path):
    add(folder)
    path = saved(tmp_path / "monday.csv", NEW_LABEL)
    assert add(path, name="tickets").added == {"labels": 1}
    with pytest.raises(InputError, match="--set NAME"):
        add(path)
    with pytest.raises(NotFoundError, match="no set 'ticket'"):
        add(path, name="ticket")


def test_a_file_in_a_set_folder_needs_no_set_name(add, folder):
    add(folder)
    assert add(saved(folder / "labels.csv", NEW_LABEL)).added == {"labels": 1}


def test_one_bad_file_stops_them_all(add, workspace, folder, tmp_path):
    bad = saved(tmp_path / "more.csv", NEW_LABEL + "i2;correct;rater-2;nope\n")
    with pytest.raises(InputError, match=r"more\.csv, row 3: 'nope'"):
        add(folder, bad)
    assert list_sets(workspace, OPERATOR) == []


def test_scores_in_a_verdicts_file_take_a_threshold(add, workspace, folder, tmp_path):
    add(folder)
    path = saved(tmp_path / "v.csv", "item_id,judge,verdict\ni0,s,8\ni1,s,1\ni0,b,1\ni1,b,0\n")
    add(path, name="tickets", threshold=5)
    pool = open_pool(workspace, "tickets")
    for judge in ("s", "b"):
        assert pool.verdicts(pool.version(judge, "correct")).values[:2].tolist() == [0, 1]


def test_a_table_adds_to_a_set_without_redefining_it(add, workspace, folder, tmp_path):
    add(folder)
    path = saved(tmp_path / "t.csv", "id,second,sealed\ni1,fail,pass\n")
    assert add(path, name="tickets", human="second", judge="sealed").added["labels"] == 1
    definition = open_pool(workspace, "tickets").definition
    assert (definition.holdout, definition.judges["sealed"].role) == (0.7, "evaluation")
    with pytest.raises(InputError, match="its own limits"):
        add(path, name="tickets", human="second", limits={"kappa": 0.1})


def test_a_table_that_was_labelled_further_adds_only_its_new_labels(add, tmp_path):
    text = "input,output,human,judge\nq,a,pass,pass\nq,b,{},pass\n"
    add(saved(tmp_path / "g.csv", text.format("")))
    assert add(saved(tmp_path / "g.csv", text.format("fail"))).added == {"labels": 1}


def test_outputs_alone_make_a_set_to_label(add, workspace, tmp_path):
    done = add(saved(tmp_path / "traffic.csv", "Prompt,Response,Topic\nq,a,x\n"), by="topic")
    pool = open_pool(workspace, done.set)
    [item] = pool.items([0])
    assert (done.set, item.input, item.output, pool.definition.holdout) == (
        "traffic",
        "q",
        "a",
        0.7,
    )
    assert pool.field("topic").names == ("x",)


def test_messages_leave_out_the_servers_folder(workspace, tmp_path):
    path = saved(tmp_path / "g.csv", "human,judge\npass,odd\n")
    with pytest.raises(InputError, match=r"^g\.csv, row 2"):
        import_paths(workspace, OPERATOR, [path], shown_from=tmp_path)


def test_a_stored_set_wins_over_a_folder_of_its_name(add, workspace, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert stored_name("tickets") is None
    add(folder)
    assert stored_name("tickets") == "tickets"
    assert stored_name("./tickets") is None
    with pytest.raises(NotFoundError, match=r"no file, folder or stored set 'grades\.csv'"):
        stored_name("grades.csv")


def test_a_folder_takes_another_family_and_refuses_table_options(folder):
    assert len(set(open_files(folder, read_options(family="Topic")).family)) == 2
    with pytest.raises(InputError, match="--human says how to read a table"):
        open_files(folder, read_options(human="rater-1"))


def test_a_stratum_is_found_however_its_column_is_spelled(add, workspace, tmp_path):
    add(saved(tmp_path / "a.csv", "output,task_type\none,math\n"), by="task_type")
    add(saved(tmp_path / "b.csv", "Output,Task Type\ntwo,code\n"), name="a")
    assert open_pool(workspace, "a").field("task_type").names == ("code", "math")


def test_a_set_with_too_many_strata_is_not_stored(add, workspace, tmp_path):
    rows = "".join(f"text,{number}\n" for number in range(600))
    with pytest.raises(LimitError, match=r"row 502: .* 500 strata"):
        add(saved(tmp_path / "a.csv", "output,ticket\n" + rows), by="ticket")
    assert list_sets(workspace, OPERATOR) == []

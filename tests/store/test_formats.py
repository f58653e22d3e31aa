"""What each released format stored still opens, whole.

`formats/NNNN.tar.xz` holds a database that the release wrote, `judgeops.db`, and that release's
export of the demo set, `export/`. Never write one again: add one for each new format.
"""

import csv
import json
import sqlite3
import tarfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, create_engine, func, select

from judgeops.model.definition import Criterion
from judgeops.model.identity import family_hash, input_hash
from judgeops.store.database import FORMATS, MIGRATIONS, database_url
from judgeops.store.tables import all_tables
from tests.support.images import RED, data_url


def unpacked(name, tmp_path):
    with tarfile.open(Path(__file__).with_name("formats") / f"{name}.tar.xz") as archive:
        archive.extractall(tmp_path / "stored", filter="data")
    return tmp_path / "stored"


@pytest.fixture(params=FORMATS)
def stored(request, tmp_path):
    return unpacked(request.param, tmp_path)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def plain_false_pass(export, judge):
    """Counted from the exported files alone."""
    ratings, rulings = {}, {}
    for row in rows(export / "labels.csv"):
        into = rulings if row["kind"] == "adjudication" else ratings
        into.setdefault(row["item_id"], []).append(row["label"])
    failed = {
        item
        for item, given in (ratings | rulings).items()
        if given.count("fail") > given.count("pass")
    }
    verdicts = rows(export / "verdicts.csv")
    said = Counter(r["verdict"] for r in verdicts if r["judge"] == judge and r["item_id"] in failed)
    return said["pass"], said["pass"] + said["fail"]


def assert_the_demo_set_is_whole(cli, export):
    def answer(*args):
        return json.loads(cli(*args, "--json").stdout)

    report = answer("report", "support_ops", "--judge", "flan-t5-base", "--split", "all")
    found = report["results"][0]["false_pass"]
    assert (found["count"], found["of"]) == plain_false_pass(export, "flan-t5-base")
    ledger = answer("holdout", "ledger", "support_ops")
    assert {entry["judge"] for entry in ledger["entries"]} >= {"flan-t5-base", "bart-mnli"}
    assert [each["items"] for each in ledger["rounds"]] == [60]


def test_the_database_opens(stored, cli, monkeypatch):
    monkeypatch.setenv("JUDGEOPS_HOME", str(stored))
    assert_the_demo_set_is_whole(cli, stored / "export")
    assert "flan-t5-base" in cli("drift", "status", "support_ops_upgrade").stdout
    assert "simulated-rater-3" in cli("people", "list").stdout


def test_the_fourth_formats_numbers_checks_and_referrals_open(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("JUDGEOPS_HOME", str(unpacked("0004", tmp_path)))

    def answer(*args):
        return json.loads(cli(*args, "--json").stdout)

    # The raters' means are 2, 4.5, 7 and 9.5, and the judge gave 3, 4.5, 6.5 and 8.
    scores = answer("report", "scores")["results"][0]
    assert (scores["mae"]["value"], scores["bias"]["value"]) == pytest.approx((0.75, -0.25))
    # People fail two checks, and the judge overlooks the one that is a penalty.
    missed = answer("report", "steps")["results"][0]["false_pass"]
    assert (missed["count"], missed["of"]) == (1, 2)
    [referral] = answer("judge", "referrals", "tickets")["referrals"]
    assert (referral["sent"], referral["waiting"]) == (4, 0)
    # A combined judge's version is derived, and must stay the one whose try the ledger has.
    [careful] = answer("judge", "list", "support_ops", "--judge", "careful")["judges"]
    tried = answer("holdout", "ledger", "support_ops")["entries"]
    assert careful["versions"][0]["id"] in {entry["version"] for entry in tried}
    [taught] = answer("judge", "list", "hedges", "--judge", "taught")["judges"]
    assert taught["configuration"]["additions"]["correct"]["shown"] == 4
    assert taught["versions"][0]["current"]


def test_the_fifth_formats_changes_mappings_marks_and_images_open(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("JUDGEOPS_HOME", str(unpacked("0005", tmp_path)))

    def answer(*args):
        return json.loads(cli(*args, "--json").stdout)

    def false_passes():
        [overall, *_] = answer("report", "desk")["results"]
        return overall["judge"], overall["false_pass"]["count"], overall["false_pass"]["of"]

    actions = Counter(change["action"] for change in answer("changes")["changes"])
    assert actions == {"undo": 1, "rename": 1, "delete": 2, "retire": 1, "erase": 1}
    # People fail 20 of 40 items, and the judge passes 4 of those. The last ten are retired.
    assert false_passes() == ("checker", 3, 15)
    cli("reinstate", "desk", "--yes")
    assert false_passes() == ("checker", 4, 20)
    # The mapping is remembered, without the deleted judge, and the erased text stays out.
    (tmp_path / "later.csv").write_text(
        "ticket,asked,said,product,ours,robot,spare\n"
        "t7,Question 7 on walrus?,Answer 7,new,fail,fail,fail\n"
        "t40,A walrus again?,No,new,fail,pass,fail\n"
    )
    assert cli("import", tmp_path / "later.csv", "--set", "desk").exit_code == 0
    assert false_passes() == ("checker", 5, 21)
    assert [judge["name"] for judge in answer("judge", "list", "desk")["judges"]] == ["checker"]
    assert [item["id"] for item in answer("search", "desk", "walrus")["items"]] == ["t8", "t40"]
    cli("export", "photos", tmp_path / "photos")
    [label] = rows(tmp_path / "photos" / "labels.csv")
    assert json.loads(label["marks"]) == [{"part": "output", "start": 6, "end": 10}]
    assert data_url(RED) in (tmp_path / "photos" / "items.jsonl").read_text()


def test_the_database_restores_with_every_row(stored, any_workspace, cli):
    assert cli("restore", stored / "judgeops.db").exit_code == 0
    with closing(sqlite3.connect(stored / "judgeops.db")) as old, any_workspace.db.read() as new:
        names = {
            name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type='table'")
        }
        for name in names - {"alembic_version"}:
            kept = select(func.count()).select_from(all_tables().tables[name])
            [(count,)] = old.execute(f'SELECT count(*) FROM "{name}"')
            assert new.connection().scalar(kept) == count, name
    assert_the_demo_set_is_whole(cli, stored / "export")


def test_a_postgresql_database_of_the_first_format_upgrades_in_place(
    postgres_url, tmp_path, monkeypatch, cli
):
    """The tables are made by that format's migration, and filled with the fixture's rows."""
    stored = unpacked("0001", tmp_path)
    old, new = (create_engine(database_url(url)) for url in (stored / "judgeops.db", postgres_url))
    with old.connect() as source, new.begin() as target:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(MIGRATIONS))
        command.upgrade(config, "0001")
        tables = MetaData()
        tables.reflect(source)
        for table in tables.sorted_tables:
            if table.name != "alembic_version" and (kept := source.execute(select(table)).all()):
                target.execute(table.insert(), [row._asdict() for row in kept])
    old.dispose()
    new.dispose()
    monkeypatch.setenv("JUDGEOPS_DATABASE_URL", postgres_url)
    assert_the_demo_set_is_whole(cli, stored / "export")


def test_the_export_imports(stored, cli):
    assert cli("import", stored / "export").exit_code == 0
    assert_the_demo_set_is_whole(cli, stored / "export")


def test_the_migrations_make_the_tables_that_the_code_expects(any_workspace):
    steps = ScriptDirectory(str(MIGRATIONS)).walk_revisions()
    assert tuple(step.revision for step in steps)[::-1] == FORMATS
    with any_workspace.db.read() as session:
        assert (
            compare_metadata(MigrationContext.configure(session.connection()), all_tables()) == []
        )


def test_the_hashes_that_decide_splits_and_versions_never_change():
    """The values are from coreutils' `b2sum -l 64` and `sha256sum`."""
    assert family_hash("007", None) == 0xA6A01E3EB34AF696
    assert family_hash("007", "q1") == 0xD6BD273C7C48702A
    assert input_hash(" q1\n") == 0xCE025D3700B1E30D
    assert Criterion(question="Right?").rubric == "b70823c51bce828e"

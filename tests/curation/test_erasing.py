"""Erasing and deleting change no figure, flatter no judge, and survive races and kills."""

import json
import sqlite3
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judgeops import Client, spend_tries
from judgeops.access import OPERATOR
from judgeops.backup import back_up, restore
from judgeops.curation.purging import PURGE_LOCK, finish_purges
from judgeops.errors import ForbiddenError, InputError, NotFoundError
from judgeops.model.verdicts import MISSING, UNRESOLVED
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.store.erasure import purge
from judgeops.store.erasure.quotes import SHORTEST_QUOTE, Quotes, cut
from judgeops.workspace import Workspace
from tests.support.drift import wait_until
from tests.support.erasure import files_with, tables_with
from tests.support.every_scale import Simulated, write_lines, write_table
from tests.support.images import BLUE, GREEN, RED, data_url, encoded
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import honest, number, store_set
from tests.support.rating import PASS, Rater, draw, id_of, stored_labels, unlabelled
from tests.support.web import assert_accessible, serving, signed_in_page, spawn_server, token
from tests.support.web import client as page_client


@pytest.fixture
def client(workspace):
    with Client() as opened:
        yield opened


def grades(path, size=300, ids="g{}", human="Ana Ruiz", start=0, **more):
    """People fail every third reply, and the judge is wrong on every tenth."""
    rows = []
    for n in range(start, start + size):
        good = bool(n % 3)
        row = {"id": ids.format(n)} if ids else {}
        row |= {"input": f"Where is parcel P{n // 2:04}X?", "output": f"Reply R{n:04}X {'.' * 30}"}
        row |= {human: "pass" if good else "fail"}
        rows.append(row | {"model": "pass" if good != (n % 10 == 0) else "fail"} | more)
    write_table(path, rows)
    return path


def imported(client, path, name="parcels", human="Ana Ruiz", **options):
    return client.import_files(path, set=name, human=human, judge="model", **options)


def figures(client, name="parcels", **options):
    results = client.report(name, **options).to_dict()["results"]
    kept = ("version", "stratum", "false_pass", "false_failure", "kappa", "agreement", "spearman")
    return [{key: result.get(key) for key in kept} for result in results]


def tries(client, name="parcels"):
    return [(it.risk, it.counts) for it in client.get_ledger(name).entries]


@pytest.mark.parametrize("kind", ["pass_fail", "best_first", "numbers", "pairs", "checklist"])
def test_on_every_scale_figures_stay_and_a_copy_has_them(
    kind, client, workspace, home, tmp_path, monkeypatch
):
    made, erased = Simulated(kind), [f"i{n}" for n in range(11, 19)]
    folder = made.write(tmp_path / "set", 40, labelled=36)
    toml = folder / "set.toml"
    toml.write_text(toml.read_text().replace('"topic",', '"topic", "input:longer-than:10",'))
    with JudgeServer(made) as server:
        server.configure(home, retries=0)
        client.import_files(folder)
        client.run_judge(kind, judge="rough", split="all")
    before, ledger = figures(client, kind), tries(client, kind)
    client.export(kind, tmp_path / "older")
    client.erase_items(kind, items=erased)
    client.erase_person(person="bob")
    for source in (folder, tmp_path / "older"):
        assert not client.import_files(source).added.keys() & {"items", "checks", "labels"}
    assert (figures(client, kind), tries(client, kind)) == (before, ledger)
    assert not files_with(home, "Reply 12 is") and files_with(home, "Reply 20 is")
    assert page_client(workspace, "lead").get(f"/sets/{kind}/items?split=all").status_code == 200
    client.export(kind, tmp_path / "newer")
    assert not client.import_files(tmp_path / "newer").added

    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "elsewhere"))
    with Client() as other:
        other.import_files(tmp_path / "newer")
        assert (figures(other, kind), tries(other, kind)) == (before, ledger)
        assert not other.import_files(folder).added.keys() & {"items", "checks", "labels"}
        assert not any(files_with(tmp_path / "elsewhere", it) for it in ("Reply 12 is", "bob"))


def test_a_checks_own_words_are_erased(client, home, tmp_path):
    rows = [
        {"id": f"c{n}", "input": "q", "output": f"answer {n}"}
        | {"checks": [{"text": f"Names patient N{n}X", "labels": {"ann": "met"}}, "Is polite"]}
        for n in range(4)
    ]
    write_lines(tmp_path / "items.jsonl", rows)
    client.import_files(tmp_path / "items.jsonl", set="notes")
    client.erase_items("notes", items="c2")
    label = {"item_id": "c2", "check": "Names patient N2X", "rater": "bo", "label": "met"}
    write_table(tmp_path / "labels.csv", [label | {"note": "N2X is named"}])
    assert client.import_files(tmp_path / "labels.csv", set="notes").added == {"labels": 1}
    assert not client.import_files(tmp_path / "items.jsonl", set="notes").added
    assert not files_with(home, "N2X") and files_with(home, "N1X")


def test_a_row_without_an_id_stays_erased_and_counts_once(client, workspace, home, tmp_path):
    imported(client, grades(tmp_path / "a.csv", ids=None))
    (item,) = open_pool(workspace, "parcels").items([8])
    effects = client.erase_items("parcels", items=item.id).effects
    assert any("Other items have the same input" in effect for effect in effects)
    before = figures(client)
    assert not imported(client, tmp_path / "a.csv").added
    wider = imported(client, grades(tmp_path / "b.csv", ids=None, channel="chat"))
    assert "items" not in wider.added and figures(client) == before
    imported(client, grades(tmp_path / "c.csv", ids="other-{}"), name="renumbered")
    assert open_pool(workspace, "renumbered").erased.nonzero()[0].tolist() == [8]
    assert not files_with(home, "R0008X")


def test_the_same_words_about_another_image_are_not_erased(client, workspace, home):
    def photos(prefix, *colours):
        words = {"input": "What is in this photograph?", "output": "A plain field of one colour."}
        return [{"id": f"{prefix}{it}", **words, "image": data_url(it)} for it in colours]

    client.define_set(name="photos", criteria={"correct": {"question": "Is it right?"}})
    client.import_records("photos", items=photos("a", RED, GREEN))
    client.erase_items("photos", items=f"a{RED}")
    client.define_set(name="later", criteria={"correct": {"question": "Is it right?"}})
    client.import_records("later", items=photos("b", BLUE, RED))
    assert open_pool(workspace, "later").erased.tolist() == [False, True]
    assert not files_with(home, encoded(RED)) and files_with(home, encoded(BLUE))


def test_another_item_cannot_take_an_erased_id(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv"))
    client.erase_items("parcels", items="g0")
    other = grades(tmp_path / "b.csv", size=1, ids="g0", start=500)
    with pytest.raises(InputError, match="was erased, and had other texts"):
        imported(client, other)
    imported(client, other, name="unrelated")
    assert "R0500X" in client.get_item("unrelated", "g0").model_dump_json()
    with pytest.raises(NotFoundError, match="no item with the id 'g999'"):
        client.erase_items("parcels", items=["g1", "g999"])
    assert "R0001X" in client.get_item("parcels", "g1").model_dump_json()


@pytest.fixture
def server(home):
    with JudgeServer(honest) as listening:
        listening.configure(home, retries=0)
        yield listening


def test_erasing_a_judges_errors_does_not_make_its_next_version_fit(client, workspace, server):
    store_set(workspace, 240, holdout=1, strata=[], limits={"coverage": 0.5})
    server.answer = lambda request: "pass" if number(request) % 6 == 0 else honest(request)
    client.run_judge("tickets", judge="cheap")
    assert client.check("tickets", judge="cheap").status == "unfit"
    client.erase_items("tickets", items=[f"i{n}" for n in range(0, 240, 6)])
    assert client.check("tickets", judge="cheap").status == "unfit"
    client.save_judge("tickets", "cheap", model="small-2")
    assert client.run_judge("tickets", judge="cheap").complete
    check = client.check("tickets", judge="cheap")
    assert check.status == "undecided" and "erased" in check.next_step


def test_a_few_erased_items_leave_a_certificate_and_a_good_next_version_fit(
    client, workspace, server
):
    store_set(workspace, 360, holdout=1, strata=[])
    client.run_judge("tickets", judge="cheap")
    certificate = client.check("tickets", judge="cheap").certificate
    client.erase_items("tickets", items=["i0", "i1", "i2"])
    client.erase_person(person="rater-1")
    assert client.check("tickets", judge="cheap").certificate == certificate is not None
    client.save_judge("tickets", "better", endpoint="local", model="large")
    client.run_judge("tickets", judge="better")
    assert client.check("tickets", judge="better").status == "fit"


@pytest.mark.parametrize("graded_first", [False, True])
def test_much_traffic_erased_before_labelling_blocks_no_judge(
    graded_first, client, workspace, server, tmp_path
):
    made = store_set(workspace, 3, holdout=1, strata=[])
    rows = [
        {"id": f"i{n}", "input": f"question {n}", "output": f"{'right' if n % 3 else 'wrong'} {n}"}
        for n in range(made.size, 600)
    ]
    client.import_records("tickets", items=rows)
    if graded_first:
        client.run_judge("tickets", judge="sealed")
    client.erase_items("tickets", items=[f"i{n}" for n in range(5, 600, 5)])
    client.run_judge("tickets", judge="cheap")
    client.draw_round("tickets", labels=240, judge="cheap", overlap=0, seed=1)
    assert all(int(key[1:]) % 5 for key in Rater(workspace, "bo").work())
    assert client.check("tickets", judge="cheap").status == "fit"


def test_a_drawn_item_that_is_erased_counts_as_cannot_tell_once_its_turn_comes(client, workspace):
    unlabelled(workspace, holdout=1)
    draw(workspace, 10)
    drawn, rater = open_pool(workspace, "tickets").rounds[0].drawn, Rater(workspace)
    on_screen = rater.take()
    assert id_of(on_screen) == f"i{drawn[0]}"
    client.erase_items("tickets", items=[f"i{at}" for at in drawn[[0, 2, 9]]])
    rater.answer(on_screen, PASS, note="It names Oona")

    def reference():
        return open_pool(workspace, "tickets").labels["correct"].reference[drawn]

    done = rater.work(most=3)
    assert (reference()[2], reference()[9]) == (UNRESOLVED, MISSING)
    assert done + rater.work() == [f"i{at}" for at in drawn[[1, 3, 4, 5, 6, 7, 8]]]
    assert (reference()[[2, 9]] == UNRESOLVED).all() and reference()[0] != MISSING
    assert not tables_with(workspace, "Oona")
    assert client.campaign_progress("tickets").campaigns[0].rounds[0].items == 8


def test_a_canary_goes_on_without_its_erased_items(client, workspace, server, cli):
    store_set(workspace, 40)
    client.run_judge("tickets", judge="cheap")
    assert cli("drift", "baseline", "tickets", "--judge", "cheap", "--canary", 20).exit_code == 0
    canary = [item["id"] for item in client.export_canary("tickets", judge="cheap").items]
    client.erase_items("tickets", items=canary[:5])
    check = client.check_drift("tickets", judge="cheap")
    assert (check.canary.answered, check.canary.changed, check.findings) == (15, 0, [])
    client.erase_items("tickets", items=canary)
    assert client.check_drift("tickets", judge="cheap").status == "baseline"
    server.answer = lambda _: "pass" if honest(_) == "fail" else "fail"
    assert client.check_drift("tickets", judge="cheap").canary.changed == 20


def test_an_erased_person_cannot_sign_in_and_a_withdrawn_one_stays_withdrawn(
    client, workspace, home, tmp_path
):
    imported(client, grades(tmp_path / "a.csv"))
    imported(client, grades(tmp_path / "a.csv", human="Leo Park"), human="Leo Park", name="second")
    client.withdraw_rater(rater="Leo Park")
    developer = page_client(workspace, "developer", "Ida Nowak")
    with serving(workspace) as url, Client(url, token(workspace, "developer", "Ida Nowak")) as ida:
        with spend_tries():
            ida.report("parcels")
        for change in (lambda: ida.erase_person(person="x"), lambda: ida.delete_set("parcels")):
            with pytest.raises(ForbiddenError):
                change()
    before = client.get_ledger("parcels").allowance, figures(client)
    for name in ("ida  nowak", "ana_ruiz", "Leo Park"):
        client.erase_person(person=name)
    assert (client.get_ledger("parcels").allowance, figures(client)) == before
    assert developer.get("/sets/parcels").status_code != 200
    assert not imported(
        client, grades(tmp_path / "a.csv", human="ana ruiz"), human="ana ruiz"
    ).added
    assert not stored_labels(workspace, name="second")
    assert not any(files_with(home, name) for name in ("Nowak", "Ruiz", "Leo Park"))
    with pytest.raises(InputError, match="was erased"):
        token(workspace, "rater", "Ana Ruiz")
    with pytest.raises(NotFoundError, match="erased already"):
        client.erase_person(person="Ana Ruiz")


def test_tomorrows_file_needs_no_options_after_its_rater_is_erased(client, home, tmp_path):
    note = {"Ana Ruiz note": "Written by Ana Ruiz"}
    imported(client, grades(tmp_path / "a.csv", **note))
    client.export("parcels", tmp_path / "older")
    client.erase_person(person="Ana Ruiz")
    tomorrow = grades(tmp_path / "b.csv", size=40, start=300, **note)
    added = client.import_files(tomorrow, set="parcels").added
    assert (added["items"], added["labels"], added["verdicts"]) == (40, 40, 40)
    client.import_files(tmp_path / "older", set="copy")
    assert client.import_files(tomorrow, set="copy").added["labels"] == 40
    assert not files_with(home, "Ruiz")


def test_a_deleted_sets_tries_follow_its_items(any_workspace, home, tmp_path):
    with Client() as client:
        imported(client, grades(tmp_path / "a.csv"))
        client.delete_set("parcels")
        imported(client, tmp_path / "a.csv")
        assert tries(client) == []  # nothing had been tried
        first = figures(client)
        ((risk, _),) = tries(client)
        client.delete_set("parcels")
        assert client.list_sets().sets == [] and not tables_with(any_workspace, "R0001X")

        imported(client, grades(tmp_path / "new.csv", size=290, start=1000))
        assert tries(client) == [] and figures(client) != first
        again = imported(client, grades(tmp_path / "b.csv", ids="x{}"), "other", criterion="fine")
        assert any("deleted set 'parcels'" in note for note in again.notes)
        figures(client, "other")
        (old, _), (new, _) = tries(client, "other")
        assert new < old == risk
        client.delete_set("other")
        imported(client, tmp_path / "a.csv", "third")
        assert tries(client, "third") == [(old, True), (new, True)]


def test_deleting_a_set_cannot_take_a_judges_errors_out_of_its_holdout(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv", size=900), holdout=1)
    figures(client)
    client.delete_set("parcels")
    header, *rows = (tmp_path / "a.csv").read_text().splitlines()
    right = [row for n, row in enumerate(rows) if n % 10]
    (tmp_path / "b.csv").write_text("\n".join([header, *right]))
    imported(client, tmp_path / "b.csv", "cleaned", holdout=1)
    assert client.check("cleaned", judge="model").status == "undecided"


@pytest.mark.parametrize("removal", ["delete_set", "undo_import"])
def test_taking_a_removed_sets_name_refunds_no_try(removal, any_workspace, home, tmp_path):
    with Client() as client:
        imported(client, grades(tmp_path / "a.csv"))
        imported(client, tmp_path / "a.csv", "spare")
        figures(client)
        ((first, _),) = tries(client)
        client.erase_items("parcels", items="g7")
        client.erase_items("spare", items="g8")
        getattr(client, removal)("parcels")
        assert "will count against it" in client.rename("spare", to="parcels").effects[0]
        figures(client)
        kept, (second, _) = tries(client)
        assert second < first and kept == (first, True)
        client.rename("parcels", to="last")
        assert tries(client, "last") == [kept, (second, True)]
        imported(client, tmp_path / "a.csv", "fresh")
        assert open_pool(any_workspace, "fresh").erased.nonzero()[0].tolist() == [7, 8]


def test_a_deleted_set_keeps_its_log_and_its_tries_from_a_namesake(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv"))
    imported(client, grades(tmp_path / "b.csv", start=1000), "other")
    figures(client)
    client.erase_items("other", items="g1000")
    client.erase_items("parcels", items="g0")
    client.delete_set("parcels")
    with pytest.raises(NotFoundError):
        client.rename("parcels", to="back")
    client.rename("other", to="parcels")
    client.rename("parcels", to="last")
    assert tries(client, "last") == []

    def actions(name):
        return [change.action for change in client.list_changes(set=name).changes]

    assert actions("parcels") == ["delete", "erase"]
    assert actions("last") == ["rename", "rename", "erase"]


@pytest.mark.parametrize("removal", ["delete_set", "undo_import"])
def test_erased_text_stays_out_after_its_set_is_removed(removal, client, home, tmp_path):
    imported(client, grades(tmp_path / "a.csv"))
    client.erase_items("parcels", items="g7")
    getattr(client, removal)("parcels")
    assert not files_with(home, "R0006X")
    imported(client, tmp_path / "a.csv")
    assert not files_with(home, "R0007X") and files_with(home, "R0006X")


def test_an_undo_moves_erased_items_and_brings_no_text_back(client, workspace, home, tmp_path):
    for start in (0, 100, 200):
        imported(client, grades(tmp_path / f"{start}.csv", size=100, start=start))
    imported(client, grades(tmp_path / "more.csv", size=100, start=200, customer="anyone"))
    client.erase_items("parcels", items=["g107", "g207"])
    for undone in (4, 2):
        client.undo_import("parcels", number=undone)
    pool = open_pool(workspace, "parcels")
    assert [item.id for item in pool.items(pool.erased.nonzero()[0])] == ["g207"]
    assert imported(client, tmp_path / "100.csv").added["labels"] == 100
    assert not files_with(home, "R0107X") and not files_with(home, "R0207X")


def test_a_later_backup_keeps_the_tombstones(client, workspace, tmp_path, monkeypatch):
    imported(client, grades(tmp_path / "a.csv"))
    client.erase_items("parcels", items="g7")
    back_up(workspace, OPERATOR, tmp_path / "backup.db")
    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "restored"))
    with Workspace(Settings.from_environment()) as restored, Client() as other:
        restore(restored, OPERATOR, tmp_path / "backup.db")
        imported(other, tmp_path / "a.csv", "again")
        assert not files_with(tmp_path / "restored", "R0007X")


def test_a_purge_that_was_cut_short_is_finished(client, workspace, home, tmp_path, spawn, cli):
    imported(client, grades(tmp_path / "a.csv"))
    reader = sqlite3.connect(home / "judgeops.db")
    reader.execute("BEGIN").execute("SELECT count(*) FROM items")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(purge, "WAIT_SECONDS", 0)
        notes = client.erase_items("parcels", items="g7").notes
        assert "not yet from the database's files" in notes[0] and files_with(home, "R0007X")
        assert cli("purge").exit_code != 0
    reader.close()
    assert "are rewritten" in cli("purge").output and not files_with(home, "R0007X")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "judgeops.curation.deleting_sets.purged", lambda _, change: change
        )  # as if killed
        client.delete_set("parcels")
    assert client.list_sets().sets == [] and files_with(home, "R0008X")
    spawn_server(spawn)
    wait_until(lambda: not files_with(home, "R0008X"))


def test_a_process_that_waits_for_its_turn_does_not_hold_a_purge_up(any_workspace, monkeypatch):
    monkeypatch.setattr(purge, "WAIT_SECONDS", 10)
    waiting = threading.Thread(target=finish_purges, args=[any_workspace])
    with any_workspace.db.exclusive(PURGE_LOCK, "files", doing="purging"):
        waiting.start()
        for _ in range(2):  # by the second, the other is waiting
            purge.purge_files(any_workspace.db)
        assert waiting.is_alive()
    waiting.join()


def test_raters_lose_no_label_while_items_are_erased(any_workspace):
    unlabelled(any_workspace, 120, holdout=0)
    draw(any_workspace, 80)
    spare = np.setdiff1d(range(120), open_pool(any_workspace, "tickets").rounds[0].drawn)
    done = []
    rating = threading.Thread(target=lambda: done.extend(Rater(any_workspace).work()))
    rating.start()
    with Client() as client:
        for at in spare[:3]:
            client.erase_items("tickets", items=f"i{at}")
    rating.join()
    assert sorted(it.item_id for it in stored_labels(any_workspace)) == sorted(done)
    assert len(done) == 80


def test_the_commands_ask_first(cli, client, tmp_path):
    imported(client, grades(tmp_path / "a.csv"))
    (tmp_path / "ids.txt").write_text("g1\r\n\r\n g2\r\n")
    erase = "erase", "parcels", "--item", "g0", "--items-from", tmp_path / "ids.txt"
    assert "--yes" in cli(*erase).output and not client.list_changes().changes
    assert "3 items" in json.loads(cli(*erase, "--yes", "--json").stdout)["summary"]
    assert "--person alone" in cli("erase", "parcels", "--person", "Ana Ruiz").output
    for command in (
        ("erase", "--person", "Ana Ruiz"),
        ("delete", "parcels", "--judge", "model"),
        ("delete", "parcels"),
    ):
        assert cli(*command, "--yes").exit_code == 0
    assert [it.action for it in client.list_changes().changes] == [*["delete"] * 2, *["erase"] * 2]


def test_a_lead_erases_and_deletes_in_the_app(browser, client, workspace, home, tmp_path):
    imported(client, grades(tmp_path / "a.csv", size=30))
    assert "Erase" not in page_client(workspace, "developer").get("/sets/parcels/items/g7").text
    with serving(workspace) as url:
        page = signed_in_page(browser, workspace, url, "lead")

        def confirm(button):
            assert_accessible(page)
            page.get_by_role("button", name=button).click()
            page.get_by_text("Done: ").wait_for()

        page.goto("/sets/parcels/items/g7")
        page.get_by_role("link", name="Erase its text").click()
        confirm("Erase the text")
        page.goto("/sets/parcels/items/g7")
        assert "text was erased" in page.content() and "erased:" not in page.content()
        page.goto("/people")
        page.get_by_text("Erase a person").click()
        page.get_by_label("Person to erase").fill("ana ruiz")
        page.get_by_role("button", name="Erase the person…").click()
        confirm("Erase the person")
        assert not files_with(home, "R0007X") and not files_with(home, "Ruiz")
        page.goto("/sets/parcels/data")
        page.get_by_text("Delete the set", exact=True).click()
        page.get_by_role("button", name="Delete the set…").click()
        confirm("Delete the set")
    assert not files_with(home, "R0008X")


@given(st.text("abcdefgh ", min_size=80, max_size=200), st.integers(0, 40), st.integers(0, 8))
def test_any_long_enough_part_of_a_text_is_cut(text, start, more):
    text = "".join(f"{letter}{at}" for at, letter in enumerate(text))  # no run occurs twice
    part = text[start : start + SHORTEST_QUOTE + more]
    quoting = f"<<{part}>> and <<{part[:15]}>>"
    assert cut(quoting, Quotes([text], []).spans(quoting)) == f"<<[erased]>> and <<{part[:15]}>>"
    assert Quotes([text], [f"Every item has {text}"]).spans(quoting) == []

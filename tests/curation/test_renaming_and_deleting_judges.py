import csv
import json
import random

import pytest

from judgeops import Client
from judgeops.errors import ConflictError, ForbiddenError, InputError, UnavailableError
from tests.support.drift import erring, store_tickets
from tests.support.judge_server import JudgeServer
from tests.support.web import client as page_client
from tests.support.web import serving, token


@pytest.fixture
def client(any_workspace):
    with Client() as opened:
        yield opened


def grades(path, size=1500, start=0, seed=0):
    """Simulated. People labelled most of what `first` failed, and little of what it passed."""
    draw = random.Random(seed).random
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["id", "input", "output", "human", "first", "second", "third"])
        for n in range(start, start + size):
            good = draw() < 0.6
            said = [good != (draw() < errors) for errors in (0.2, 0.1, 0.15)]
            words = ["pass" if it else "fail" for it in (good, *said)]
            human = words[0] if draw() < (0.2 if said[0] else 0.8) else ""
            rows.writerow([f"i{n}", f"question {n}", f"answer {n}", human, *words[1:]])
    return path


def imported(client, path, **options):
    judges = ["first", "second", "third"]
    return client.import_files(path, set="grades", human="human", judge=judges, **options)


def figures(client, judge, name="grades", **options):
    result = client.report(name, judge=[judge], **options).to_dict()["results"][0]
    return {key: result[key] for key in ("version", "false_pass", "false_failure", "kappa")}


def tries(client, name="grades"):
    return [(it.version, it.risk, it.counts) for it in client.get_ledger(name).entries]


def test_a_renamed_set_keeps_its_figures_tries_and_log(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv"))
    before, ledger = figures(client, "second"), tries(client)
    client.delete_judge("grades", judge="third")
    (tmp_path / "bad.csv").write_text("id,input,output,human\n1,a,b,pass\n1,c,d,fail\n")
    with pytest.raises(InputError):
        client.import_files(tmp_path / "bad.csv", set="support")
    assert client.rename("grades", to="support").done
    assert [it.name for it in client.list_sets().sets] == ["support"]
    assert (figures(client, "second", "support"), tries(client, "support")) == (before, ledger)
    assert [it.action for it in client.list_changes(set="support").changes] == ["rename", "delete"]
    imported(client, tmp_path / "a.csv")
    with pytest.raises(InputError, match="already a set 'support'"):
        client.rename("grades", to="support")


def test_a_renamed_judge_is_the_same_judge_in_rules_files_and_exports(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv"), holdout=0.5)
    weights = {"first: its verdict": [2], "second: its verdict": [3], "third: its verdict": [2]}
    stage = {"rule": "model", "members": ["first", "second", "third"], "weights": weights}
    client.save_judge("grades", "panel", combination={"stages": [stage]})
    before, ledger = [figures(client, it) for it in ("second", "panel")], tries(client)
    for old, new in (("second", "careful"), ("careful", "Second"), ("Second", "strict")):
        client.rename("grades", judge=old, to=new)
        assert [figures(client, it) for it in (new, "panel")] == before
    assert tries(client) == ledger and figures(client, "second") == before[0]

    assert imported(client, tmp_path / "a.csv").added == {}
    more = imported(client, grades(tmp_path / "b.csv", 10, start=5000))
    assert more.added["verdicts"] == 30 and "'second' is now 'strict'." in more.notes
    assert list(client.get_definition("grades").judges) == ["first", "strict", "third", "panel"]

    client.export("grades", tmp_path / "out")
    client.import_files(tmp_path / "out", set="copy")
    assert figures(client, "careful", "copy") == figures(client, "strict")
    assert tries(client, "copy") == tries(client)
    for name in ("careful", "THIRD"):
        with pytest.raises(InputError, match="means the judge"):
            client.rename("grades", judge="first", to=name)


def test_a_former_name_gives_a_developer_no_way_to_an_evaluation_judge(workspace, tmp_path):
    store_tickets(workspace, 20, 20, judges={"secret-model": {"role": "evaluation"}})
    with Client() as lead:
        lead.rename("tickets", judge="secret-model", to="sealed")
    verdict = {"item_id": "i1", "criterion": "correct", "judge": "secret-model", "verdict": "pass"}
    with serving(workspace) as url, Client(url, token(workspace, "developer")) as developer:
        assert "secret-model" not in developer.get_definition("tickets").model_dump_json()
        with pytest.raises(ForbiddenError):
            developer.import_records("tickets", verdicts=[verdict])
        with pytest.raises(ForbiddenError):
            developer.save_judge("tickets", "secret-model", model="mine")
        with pytest.raises(ForbiddenError):
            developer.rename("tickets", to="mine")


@pytest.fixture
def monitored(workspace, home):
    with JudgeServer(erring(23)) as server, Client() as client:
        server.configure(home, retries=0)
        store_tickets(workspace)
        client.run_judge("tickets", judge="cheap", split="all")
        assert client.check("tickets", judge="cheap").status == "fit"
        client.take_baseline("tickets", "cheap")
        yield client, server


def test_a_certificate_and_a_monitor_follow_both_new_names(monitored):
    client, server = monitored
    client.rename("tickets", judge="cheap", to="careful")
    client.rename("tickets", to="support")
    (standing,) = client.get_standings("support").judges
    assert (standing.judge, standing.status) == ("careful", "fit") and standing.certificate
    assert client.run_judge("support", judge="careful", split="all").graded == 0
    assert client.check_drift("support", "careful").status == "clear"
    server.answer = lambda request: "pass"
    assert client.check_drift("support", "careful").status == "drifted"


def test_nothing_is_renamed_or_deleted_while_the_judge_is_called(monitored, workspace):
    client, _ = monitored
    running = workspace.db.exclusive("judge-run", "tickets", "cheap", doing="running")
    with running, pytest.raises(UnavailableError, match="still calling 'cheap'"):
        client.delete_judge("tickets", judge="cheap")
    assert client.list_changes().changes == []


def test_deleting_a_judge_refunds_no_try_and_frees_no_configuration(monitored, workspace):
    client, server = monitored
    server.answer = lambda request: "pass"
    client.check_drift("tickets", "cheap")
    ledger = tries(client, "tickets")
    effects = " ".join(client.delete_judge("tickets", judge="cheap").effects)
    assert "monitor is deleted" in effects and "will still count" in effects
    assert client.list_monitors("tickets").monitors == [] and tries(client, "tickets") == ledger
    lead = page_client(workspace, "lead")
    for tab in ("", "/holdout", "/judges", "/drift", "/campaigns", "/items", "/data"):
        assert lead.get(f"/sets/tickets{tab}", follow_redirects=True).status_code == 200, tab
    with pytest.raises(InputError, match="cannot hold both roles"):
        client.save_judge("tickets", "sealed", role="evaluation", endpoint="local", model="small")
    client.save_judge("tickets", "cheap", endpoint="local", model="small")
    server.answer = erring(29)
    assert client.run_judge("tickets", judge="cheap", split="all").graded == 200
    client.check("tickets", judge="cheap")
    assert tries(client, "tickets")[:-1] == ledger


def test_deleting_the_judge_that_chose_the_labels_changes_no_other_figure(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv"), holdout=0.5)
    before = [figures(client, "second", split=split) for split in ("tune", "holdout")]
    preview = client.delete_judge("grades", judge="first", preview=True)
    assert "1,500 verdicts" in preview.effects[0] and not preview.done
    client.delete_judge("grades", judge="first", stamp=preview.stamp)
    assert [figures(client, "second", split=split) for split in ("tune", "holdout")] == before
    client.export("grades", tmp_path / "out")
    assert "first" not in (tmp_path / "out" / "verdicts.csv").read_text()
    client.import_files(tmp_path / "out", set="copy")
    assert figures(client, "second", "copy") == before[1]


def test_a_judge_that_comes_back_with_other_verdicts_shows_them(client, tmp_path):
    def judged(verdict):
        rows = "".join(f"{n},q{n},a{n},fail,{verdict}\n" for n in range(30))
        (tmp_path / "a.csv").write_text("id,input,output,human,judge\n" + rows)
        client.import_files(tmp_path / "a.csv", set="grades", judge="judge")
        return figures(client, "judge")["false_pass"]["count"]

    assert judged("pass") == 30
    client.delete_judge("grades", judge="judge")
    assert judged("fail") == 0


def test_a_member_stays_until_what_is_made_from_it_is_deleted(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv", 50))
    client.save_judge("grades", "panel", combination={"stages": [{"members": ["first", "third"]}]})
    with pytest.raises(InputError, match="'first' is a member of 'panel'"):
        client.delete_judge("grades", judge="first")
    for judge in ("panel", "first"):
        client.delete_judge("grades", judge=judge)
    assert list(client.get_definition("grades").judges) == ["second", "third"]


def test_a_change_is_made_once_and_only_as_it_was_shown(client, tmp_path):
    imported(client, grades(tmp_path / "a.csv", 50))
    shown = client.delete_judge("grades", judge="first", preview=True)
    imported(client, grades(tmp_path / "b.csv", 5, start=50))
    with pytest.raises(ConflictError):
        client.delete_judge("grades", judge="first", stamp=shown.stamp)
    shown = client.delete_judge("grades", judge="first", preview=True)
    twice = [client.delete_judge("grades", judge="first", stamp=shown.stamp) for _ in range(2)]
    assert twice[0] == twice[1] and len(client.list_changes().changes) == 1


def test_the_command_changes_nothing_unasked(workspace, cli):
    store_tickets(workspace, 20, 20)
    unasked = cli("rename", "tickets", "support")
    assert unasked.exit_code == 2 and "Rename the set 'tickets'" in unasked.stderr
    assert not json.loads(cli("rename", "tickets", "support", "--preview", "--json").stdout)["done"]
    assert cli("rename", "tickets", "support", "--yes").exit_code == 0
    assert "Rename the set 'tickets' to 'support'." in " ".join(cli("changes").stdout.split())


def test_the_page_previews_and_survives_a_double_click(workspace):
    store_tickets(workspace, 20, 20)
    lead, address = page_client(workspace, "lead"), "/sets/tickets/data/rename?judge=&to=a/b"
    stamp = lead.get(address).text.split('name="stamp" value="')[1].split('"')[0]
    assert lead.post(address).status_code == 409
    for _ in range(2):
        page = lead.post(address, data={"stamp": stamp}, follow_redirects=True)
        assert page.status_code == 200 and "<h1>a/b</h1>" in page.text

"""The next step is the same in text, button and JSON, and following it leads to a decision."""

import re
import shlex
import textwrap
from datetime import timedelta
from html import unescape

import numpy as np
import pytest
from werkzeug.datastructures import MultiDict

import judgeops
from judgeops.access import OPERATOR
from judgeops.campaigns.rounds import set_closed
from judgeops.holdout.check import check_set, standings
from judgeops.holdout.ledger import read_ledger
from judgeops.labelling.adjudication import docket
from judgeops.model.identity import now
from judgeops.model.records import Label
from judgeops.sets.opening import open_pool
from tests.support.calibration import answer, rows
from tests.support.judge_server import JudgeServer
from tests.support.judged_sets import honest, number, store_set
from tests.support.rating import Rater, add_labels, draw
from tests.support.simulated_judges import VALUES, SimulatedSet
from tests.support.web import client


def check(workspace, **options):
    return check_set(workspace, OPERATOR, "tickets", "cheap", **options)


def paste(cli, text):
    words = shlex.split(re.search(r"`judgeops (.+?)`", text)[1])
    return answer(cli(*words, "--json"), 0, 1, 3, 4)


def press_draw(lead, page):
    """Follow the button, and submit the form as it comes."""
    url, shown = re.search(r'href="([^"]+/draw[^"]*)">Draw ([\d,]+) item', page).groups()
    form = lead.get(unescape(url)).text.partition('id="forecast"')[2]
    assert f"Draw {shown} item" in form
    fields = re.findall(r'type="hidden" name="([^"]+)" value="([^"]*)"', form)
    assert lead.post(url.partition("?")[0], data=MultiDict(fields)).status_code == 303


def starting_state(workspace, seed):
    """Each seed mixes a judge's quality, the set's size and what has been done with it so far."""
    rng = np.random.default_rng(seed)
    errors = dict.fromkeys("ab"[: 1 + seed % 2], (0.01, 0.01, 0.5)[seed % 3])
    criteria = ("correct", "polite") if seed % 5 == 4 else ("correct",)
    size = (40, 120, 700)[rng.integers(3)]
    world = SimulatedSet(workspace, errors, seed, criteria, holdout=(1.0, 0.7)[rng.integers(2)])
    world.add(size, labelled=(0, 20, min(size, 60))[rng.integers(3)])
    if open_pool(workspace, "tickets").labels["correct"].reference.min() < 0 and seed % 4:
        draw(workspace, 15, judge="cheap", split=("all", "holdout")[rng.integers(2)])
        Rater(workspace, "simulated-1").work(world.answer, most=int(rng.integers(10)))
        if seed % 4 == 1:
            set_closed(workspace, OPERATOR, "tickets", "calibration")
    if seed % 6 == 3:
        labels = open_pool(workspace, "tickets").labels["correct"]
        doubted = labels.position[: len(labels.position) // 4].tolist()
        withdrawn = [(n, labels.raters[labels.rater[at]]) for at, n in enumerate(doubted)]
        add_labels(
            workspace, [Label(f"i{n}", "correct", by, None, time=now()) for n, by in withdrawn]
        )
    return world


@pytest.mark.parametrize("seed", range(12))
def test_following_the_advice_literally_ends_in_a_decision(workspace, cli, seed):
    world, lead = starting_state(workspace, seed), client(workspace, "lead")
    rater, scope = Rater(workspace, "simulated-1"), "overall" if seed in (5, 7) else "strata"
    for step in range(40):
        found = check(workspace, scope=scope)
        text, kind = found.next_step, found.next_action.kind
        assert len(textwrap.wrap(f"Next: {text}", 78)) <= 3
        assert (found.next_round is not None) == (kind == "draw") == ("judgeops sample" in text)
        if found.status != "undecided":
            break
        if kind == "draw":
            if (seed + step) % 2:
                paste(cli, text)
            else:
                form = {"judge": "cheap", "scope": scope}
                press_draw(lead, lead.post("/sets/tickets/check", data=form).text)
            drawn = open_pool(workspace, "tickets").rounds[-1]
            assert len(drawn.drawn) == found.next_round
            assert drawn.info.design["scope"] == scope
            assert check(workspace, scope=scope).next_action.kind == "label"
        elif kind == "label":
            left = int(re.search(r"Label the (\d+)", text)[1])
            assert len(rater.work(world.answer)) == left
        elif kind == "adjudicate":
            cases = docket(workspace, OPERATOR, "tickets").disputes
            assert cases
            values = {f"i{case.position}": VALUES[world.truth[case.position]] for case in cases}
            rulings = [
                Label(key, "correct", "lead", value, kind="adjudication")
                for key, value in values.items()
            ]
            add_labels(workspace, rulings)
        else:
            world.add(int(re.search(r"Import about (\d+) more item", text)[1]))
    assert found.status == ("fit" if world.errors["a"] < 0.2 else "unfit"), found.next_step


def test_every_entrance_gives_the_same_round_and_then_counts_it_down(workspace, cli):
    world = SimulatedSet(workspace, {"a": 0.08, "b": 0.08}).add(3000, labelled=60)
    found, lead = check(workspace), client(workspace, "lead")
    assert found.labels_needed > found.next_round
    assert f"--labels {found.next_round} " in " ".join(
        cli("check", "tickets", "--judge", "cheap").output.split()
    )
    with judgeops.Client() as api:
        standing = api.get_standings("tickets").judges[0]
        assert (standing.next_round, standing.next_step) == (found.next_round, found.next_step)
        for path in ("/", "/sets/tickets"):
            assert f">Draw {found.next_round} items<" in lead.get(path).text
        assert "/campaigns/draw" not in client(workspace, "developer").get("/").text
        assert api.draw_round("tickets", **found.next_action.options).size == found.next_round
    Rater(workspace).work(world.answer, most=7)
    for page in (
        lead.get("/sets/tickets").text,
        cli("check", "tickets", "--judge", "cheap").output,
    ):
        assert f"Label the {found.next_round - 7} items that are left in round 1" in page
        assert "judgeops sample" not in page and "/campaigns/draw" not in page


def test_a_fully_labelled_set_offers_no_draw(workspace):
    SimulatedSet(workspace, {"a": 0.0}, holdout=0.7).add(30, labelled=30)
    found, lead = check(workspace), client(workspace, "lead")
    assert (found.status, found.next_round) == ("undecided", None)
    assert "tune items cannot certify" in found.next_step
    for page in (
        lead.get("/sets/tickets"),
        lead.post("/sets/tickets/check", data={"judge": "cheap"}),
    ):
        assert "/campaigns/draw" not in page.text and "Import a file" in page.text
    table = judgeops.check(rows(10, 10), human="human", judge="judge")
    assert table.next_round is None and "Add items" in table.next_step


def test_an_expired_certificate_gets_evidence_and_then_a_renewal(workspace, cli, monkeypatch):
    world = SimulatedSet(workspace, {"a": 0.0}).add(200, labelled=180)
    assert check(workspace)
    monkeypatch.setattr("judgeops.holdout.check.now", lambda: now() + timedelta(days=91))
    assert paste(cli, check(workspace).next_step)["size"] == 20
    assert check(workspace).next_action.kind == "label"
    Rater(workspace).work(world.answer)
    lead = client(workspace, "lead")
    assert "Certify again" in lead.get("/sets/tickets").text
    assert paste(cli, check(workspace).next_step)["status"] == "fit"


def test_the_download_has_the_answer_and_the_certificate_and_costs_no_try(workspace, cli, tmp_path):
    SimulatedSet(workspace, {"a": 0.0}, holdout=0.7).add(300, labelled=300)
    lead = client(workspace, "lead")
    assert "has not been checked" in lead.get("/sets/tickets/report.html").text
    cli("report", "tickets", "--split", "tune", "--html", tmp_path / "report.html")
    assert read_ledger(workspace, OPERATOR, "tickets").entries == []

    cli("report", "tickets", "--html", tmp_path / "report.html")
    assert "Certify it with" in (tmp_path / "report.html").read_text()
    certificate = paste(cli, standings(workspace, OPERATOR, "tickets")[0].next_step)["certificate"]
    cli("report", "tickets", "--html", tmp_path / "report.html")
    pages = [
        client(workspace, role).get("/sets/tickets/report.html").text
        for role in ("lead", "developer")
    ]
    for page in (*pages, (tmp_path / "report.html").read_text()):
        assert "cheap is fit" in page and certificate["id"] in page
        assert f"until {certificate['expires'][:10]}" in page


def test_the_advice_takes_a_judge_from_no_verdicts_through_its_probes(workspace, cli, home):
    store_set(workspace, 120, holdout=1, limits={"probes": {"flip_rate": 0.2, "injection": 0.3}})
    steps = []
    with JudgeServer(lambda request: honest(request) if number(request) % 5 else "Hmm") as server:
        server.configure(home)
        while (found := check(workspace)).status == "undecided" and len(steps) < 6:
            assert len(textwrap.wrap(f"Next: {found.next_step}", 78)) <= 3
            steps.append(found.next_step)
            paste(cli, found.next_step)
            server.answer = honest
    assert found.status == "fit", steps
    for words in ("--retry-unresolved", "--repeats 2", "judge probe"):
        assert sum(words in step for step in steps) == 1

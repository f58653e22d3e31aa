"""Two teams have the same set, except for the values of its held-out labels. A developer makes
the same random API calls to both. Whatever differs between the replies was learnt from those
labels, and it may change only when the ledger counts a try."""

import io
import random
import re
import zipfile
from contextlib import ExitStack, contextmanager

import pytest

from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.drift.check import check_drift
from judgeops.drift.monitors import set_up_monitor
from judgeops.holdout import allowances
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.calibration import add
from tests.support.sets import definition
from tests.support.web import app_of, client, token

SET = "/api/v1/sets/tickets"
SIZE = 90
VALUES = ("pass", "fail")
_NEVER_THE_SAME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+]*|csrf.*")
_RANDOM_ID = re.compile(r"[0-9a-f]{16,}|(?<=drift.\d{4}-\d\d-\d\d.)[0-9a-f]{4}")


def truth(number):
    return VALUES[number % 3 == 0]


def store_team(workspace, labelling, flipped):
    """`flipped` says which held-out items get the other label."""
    ids = [f"i{number}" for number in range(SIZE)]
    topics = ["rare" if number < 4 else "ab"[number % 2] for number in range(SIZE)]
    items = [
        Item(key, f"question {key}", "word " * (number % 7 + 1), fields={"topic": topic})
        for number, (key, topic) in enumerate(zip(ids, topics, strict=True))
    ]
    verdicts = [
        Verdict(
            key, "correct", judge, truth(number + (number % step == 0)) if number % 29 else None
        )
        for judge, step in (("cheap", 11), ("sealed", 13))
        for number, key in enumerate(ids)
    ]
    import_contents(workspace, OPERATOR, Contents(definition(), items, verdicts=verdicts))
    held_out = open_pool(workspace, "tickets").holdout
    labelled = {"every item": ids, "imported sample": [k for k in ids if int(k[1:]) % 5 < 3]}
    if labelling == "round":
        order = RoundOrder(labels=45, judge="cheap", split="holdout", seed=1)
        labelled["round"] = draw_round(workspace, OPERATOR, "tickets", order).items
    labels = []
    for key in labelled[labelling]:
        number = int(key[1:])
        value = VALUES[(truth(number) == "fail") != bool(held_out[number] and flipped(number))]
        labels += [Label(key, "correct", f"rater-{n}", value) for n in range(1 + number % 2)]
    add(workspace, labels=labels)


def random_change(rng, step):
    """A path and a body that change something which a developer may change."""

    def verdict(number, judge, **more):
        value = rng.choice((*VALUES, *VALUES, ""))
        row = {"item_id": f"i{number}", "criterion": "correct", "judge": judge, "verdict": value}
        return row | {"rationale": f"step {step}", **more}

    judge, number = rng.choice(("cheap", "mine")), rng.randrange(SIZE)
    new_items = [
        {"id": f"i{1000 * step + n}", "input": f"{step} {n}", "output": "x", "topic": topic}
        for topic in [rng.choice(("a", "rare", f"0 new {step}"))]
        for n in range(rng.choice((1, 12)))
    ]
    changes = [
        {"verdicts": [verdict(number, judge)]},
        {"verdicts": [verdict(number, "mine")]},
        {"verdicts": [verdict(29 * rng.randrange(4), "cheap")]},
        {"verdicts": [verdict(number, judge, repeat=2)]},
        {"verdicts": [verdict(number, judge, score=rng.random())]},
        {"verdicts": [verdict(n, "mine") for n in rng.sample(range(SIZE), 60)]},
        {"verdicts": [verdict(n, "mine", version=rng.choice("xy")) for n in range(number)]},
        {"items": new_items},
        {"items": new_items, "verdicts": [verdict(row["id"][1:], judge) for row in new_items]},
    ]
    if rng.random() < 0.1:
        return f"{SET}/judges/{judge}", {"model_family": f"family {step}"}
    return f"{SET}/records", rng.choice(changes)


def run(*topics):
    rows = [
        {"task": f"t{n}", "criterion": "correct", "judge": "cheap", "verdict": truth(n)}
        | {"topic": topics[n % len(topics)], "item_id": f"elsewhere {n}"}
        for n in range(30)
    ]
    return {"set": "tickets", "run": {"rows": rows}}


RUN = run("a", "b")["run"]
OUTPUTS = [{"id": n, "input": f"q{n}", "output": "word word", "topic": "a"} for n in range(80)]
QUESTIONS = [
    ("/", None),
    (f"{SET}/report", None),
    (f"{SET}/report?split=tune", None),
    (f"{SET}/report?judge=cheap", None),
    (f"{SET}/report?judge=mine&split=holdout", None),
    (f"{SET}/report?judge=sealed", None),
    (f"{SET}/report?judge=cheap&split=all", None),
    (f"{SET}/report?judge=cheap&mix=a=1&mix=b=3", None),
    (f"{SET}/report?judge=cheap&mix=rare=1", None),
    (f"{SET}/comparison?baseline=cheap&candidate=mine", None),
    (f"{SET}/comparison?baseline=sealed&candidate=cheap&split=all", None),
    (f"{SET}/comparison?candidate=mine", None),
    (f"{SET}/judges", None),
    (f"{SET}/disagreements?judge=cheap", None),
    (f"{SET}/check", {"judge": "cheap"}),
    (f"{SET}/check", {"judge": "mine"}),
    (f"{SET}/check", {"judge": "sealed", "outputs": OUTPUTS}),
    (f"{SET}/probes", {"judge": "cheap", "calls": False, "split": "holdout"}),
    (f"{SET}/probes", {"judge": "mine", "calls": False}),
    ("/api/v1/score", run("a", "b")),
    ("/api/v1/score", run("rare")),
    ("/api/v1/compare", {"set": "tickets", "baseline": RUN, "candidates": [RUN]}),
    (f"{SET}/gradings", {"judge": "sealed", "outputs": OUTPUTS, "dry_run": True}),
]
FREE_QUESTIONS = [
    ("/api/v1/sets", None),
    (f"{SET}/cost", None),
    (f"{SET}/cost?judge=sealed", None),
    (SET, None),
    (f"{SET}/items", None),
    (f"{SET}/items?search=question&label=fail&verdict=pass", None),
    (f"{SET}/items?label=pass&stratum=topic=a&judge=cheap&blind=false", None),
    *((f"{SET}/items/i{number}", None) for number in range(3)),
    (f"{SET}/export", None),
    (f"{SET}/judge-runs", None),
    (f"{SET}/judge-runs/absent/stop", {}),
    (f"{SET}/judges/cheap/diff", None),
    (f"{SET}/judges/sealed/diff", None),
    (f"{SET}/judges/cheap/revert", {"version": "absent"}),
    (f"{SET}/error-slices?judge=cheap", None),
    (f"{SET}/disagreements?judge=cheap&stratum=output:longer-than:3=yes", None),
    *((f"{SET}/picks", {"item": f"i{number}", "use": "again"}) for number in range(3)),
    (f"{SET}/drift", None),
    (f"{SET}/drift/cheap", None),
    (f"{SET}/drift/cheap/acknowledge", {}),
    (f"{SET}/improvements", {"judge": "cheap"}),
    (f"{SET}/ledger", None),
    (f"{SET}/standings", None),
]
NOT_ASKED = {
    ("POST", "/api/v1/sets"),
    ("POST", "/api/v1/imports"),
    ("POST", "/api/v1/imports/preview"),
    ("POST", "/api/v1/suites"),
    ("POST", "/api/v1/sets/<name>/records"),
    ("POST", "/api/v1/sets/<name>/judges/<judge>"),
    ("POST", "/api/v1/sets/<name>/judge-runs"),
    ("POST", "/api/v1/sets/<name>/improvement-runs"),
    ("GET", "/api/v1/sets/<name>/judge-runs/<job>"),
}
"""These store what a developer sends, as `random_change` does, or have a judge give verdicts."""


def leaves(value, path=""):
    """Each number and sentence of a reply, with a path that stays when a list gains a row."""
    if isinstance(value, dict):
        path += str([value.get(key) for key in ("judge", "stratum", "limit", "name", "item_id")])
        for key in value.keys() - {"available"}:  # a count of unlabelled items
            yield from leaves(value[key], f"{path}/{key}")
    elif isinstance(value, list):
        for index, part in enumerate(value):
            yield from leaves(part, path if isinstance(part, dict | str) else f"{path}/{index}")
    else:
        yield path, _RANDOM_ID.sub("", _NEVER_THE_SAME.sub("", str(value)))


def content(reply):
    if reply.mimetype != "application/zip":
        return reply.json or reply.text.split("\n")
    with reply, zipfile.ZipFile(io.BytesIO(reply.data)) as archive:
        return {name: archive.read(name).decode().split("\n") for name in archive.namelist()}


def learnt(replies):
    """What one reply has and the other lacks."""
    first, second = (set(leaves(content(reply))) for reply in replies)
    return {("one", leaf) for leaf in first - second} | {("other", leaf) for leaf in second - first}


def figures(difference):
    """The numbers and outcomes among it. Sentences and the advice on labels only restate those,
    along with what the developer has added, such as a stratum without labels."""
    return {
        (team, (path, value))
        for team, (path, value) in difference
        if (" " not in value or "badge" in value)
        and not re.search(r"0 new|labels_wanted|None\]/labels_needed$", path)
    }


@contextmanager
def two_teams(tmp_path, labelling, store=store_team):
    """Their workspaces, and a function that sends a developer's request to both."""
    workspaces, programs, browsers = [], [], []
    with ExitStack() as stack:
        for team, flipped in (("one", lambda _: False), ("other", lambda number: number % 4 < 2)):
            workspace = stack.enter_context(Workspace(Settings(tmp_path / team)))
            store(workspace, labelling, flipped)
            workspaces.append(workspace)
            browsers.append(client(workspace, "developer"))
            programs.append(app_of(workspace).test_client())
            bearer = f"Bearer {token(workspace, 'developer')}"
            programs[-1].environ_base["HTTP_AUTHORIZATION"] = bearer

        def send(path, body, *, agrees=False):
            method = "GET" if body is None else "POST"
            if agrees:
                path += "&spend_try=true" if "?" in path else "?spend_try=true"
            if path.startswith("/api/"):
                replies = [it.open(path, method=method, json=body) for it in programs]
            else:
                replies = [it.open(path, method=method, data=body) for it in browsers]
            assert replies[0].status_code == replies[1].status_code < 500, (path, replies[0].text)
            return replies

        yield workspaces, send


def play(tmp_path, labelling, seed, steps):
    """How many tries were counted, and how many replies differed between the teams."""
    rng = random.Random(seed)
    with two_teams(tmp_path, labelling) as (_, send):

        def count_tries():
            counts = {len(reply.json["entries"]) for reply in send(f"{SET}/ledger", None)}
            assert len(counts) == 1
            return counts.pop()

        tries, differing, since_last_try = 0, 0, {}
        favourites = rng.sample(range(len(QUESTIONS)), 3)
        for step in range(1, steps + 1):
            assert not learnt(send(*random_change(rng, step)))
            for number in (*favourites, rng.randrange(len(QUESTIONS))):
                path, body = QUESTIONS[number]
                agrees = rng.random() < 0.15
                replies = send(path, body, agrees=agrees)
                if (counted := count_tries()) != tries:
                    assert agrees, f"{path} spent a try unasked"
                    tries, since_last_try = counted, {}
                if difference := learnt(replies):
                    differing += 1
                    assert tries, f"{path} differs before any try"
                    seen = figures(difference)
                    news = seen ^ since_last_try.setdefault(number, seen)
                    assert not news, (step, path, sorted(news)[:6])
    return tries, differing


LABELLINGS = ["every item", "imported sample", "round"]


@pytest.mark.parametrize("labelling", LABELLINGS)
def test_replies_differ_with_held_out_labels_only_as_the_ledger_counts(tmp_path, labelling):
    tries, differing = play(tmp_path, labelling, seed=f"{labelling} 1", steps=24)
    assert 0 < tries < differing


def test_every_api_route_of_a_developer_is_asked(workspace):
    app = app_of(workspace)
    routes = {
        (method, rule.rule)
        for rule in app.url_map.iter_rules()
        for method in rule.methods & {"GET", "POST", "PUT", "PATCH", "DELETE"}
        if rule.rule.startswith("/api/v1/")
        and vars(app.view_functions[rule.endpoint])["audience"] == "developer"
    }
    urls, asked = app.url_map.bind("localhost"), set()
    for path, body in QUESTIONS + FREE_QUESTIONS:
        method = "GET" if body is None else "POST"
        asked.add((method, urls.match(path.split("?")[0], method, return_rule=True)[0].rule))
    assert routes - asked == NOT_ASKED


def later_traffic(start, **more):
    """Items of one topic with verdicts, which move the mix."""
    items = [
        {"id": f"i{n}", "input": f"later {n}", "output": "word", "topic": "a"}
        for n in range(start, start + 200)
    ]
    rows = [{"item_id": item["id"], "criterion": "correct", "verdict": "pass"} for item in items]
    return {"items": items, "verdicts": [row | {"judge": "cheap", **more} for row in rows]}


def all_verdicts(judge, step, **more):
    rows = [{"item_id": f"i{n}", "verdict": truth(n + (n % step == 0))} for n in range(SIZE)]
    return {"verdicts": [row | {"criterion": "correct", "judge": judge, **more} for row in rows]}


@pytest.mark.parametrize("labelling", LABELLINGS)
def test_without_tries_no_reply_differs_whatever_the_monitor_finds(
    tmp_path, labelling, monkeypatch
):
    monkeypatch.setattr(allowances, "FIRST_TRIES", 0)
    with two_teams(tmp_path, labelling) as (workspaces, send):
        send(f"{SET}/records", all_verdicts("mine", 7))
        for workspace in workspaces:
            set_up_monitor(workspace, OPERATOR, "tickets", "cheap", {})
        for change in (all_verdicts("cheap", 9, version="x"), later_traffic(1000, version="x")):
            assert send(f"{SET}/records", change)[0].status_code == 200
            for workspace in workspaces:
                assert check_drift(workspace, OPERATOR, "tickets", "cheap").findings
        for path, body in QUESTIONS + FREE_QUESTIONS:
            assert not learnt(send(path, body, agrees=True)), path


def test_after_one_more_verdict_no_reply_has_new_figures_for_free(tmp_path):
    with two_teams(tmp_path, "imported sample") as (workspaces, send):
        pool = open_pool(workspaces[0], "tickets")
        labelled = pool.holdout & (pool.labels["correct"].reference >= 0)
        added = max(n for n in range(SIZE) if labelled[n] and n % 4 < 2)
        verdicts = all_verdicts("mine", 7)["verdicts"]
        last = verdicts.pop(added)
        send(f"{SET}/records", {"verdicts": verdicts})
        for path, body in QUESTIONS:
            send(path, body, agrees=True)
        paid = [figures(learnt(send(path, body))) for path, body in QUESTIONS]
        assert send(f"{SET}/records", {"verdicts": [last]})[0].status_code == 200
        for (path, body), known in zip(QUESTIONS, paid, strict=True):
            assert figures(learnt(send(path, body))) <= known, path

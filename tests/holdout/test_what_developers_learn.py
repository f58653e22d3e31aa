"""Two teams have the same set, except for the values of its held-out labels. A developer makes
the same random API calls to both. Whatever differs between the replies was learnt from those
labels, and it may change only when the ledger counts a try."""

import random
import re
from contextlib import ExitStack

import pytest

from judgeops.access import OPERATOR
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.orders import RoundOrder
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.calibration import add
from tests.support.sets import definition
from tests.support.web import app_of, token

SET = "/api/v1/sets/tickets"
SIZE = 90
VALUES = ("pass", "fail")
_NEVER_THE_SAME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+]*|csrf.*")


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
]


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
        yield path, _NEVER_THE_SAME.sub("", str(value))


def learnt(replies):
    """What one reply has and the other lacks."""
    first, second = (set(leaves(reply.json or reply.text.split("\n"))) for reply in replies)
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


def play(tmp_path, labelling, seed, steps):
    """How many tries were counted, and how many replies differed between the teams."""
    rng, clients = random.Random(seed), []
    with ExitStack() as stack:
        for team, flipped in (("one", lambda _: False), ("other", lambda number: number % 4 < 2)):
            workspace = stack.enter_context(Workspace(Settings(tmp_path / team)))
            store_team(workspace, labelling, flipped)
            clients.append(app_of(workspace).test_client())
            bearer = f"Bearer {token(workspace, 'developer')}"
            clients[-1].environ_base["HTTP_AUTHORIZATION"] = bearer

        def send(path, body):
            method = "GET" if body is None else "POST"
            replies = [client.open(path, method=method, json=body) for client in clients]
            assert replies[0].status_code == replies[1].status_code < 500, (path, replies[0].text)
            return replies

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
                replies = send(
                    path + ("&" if "?" in path else "?") + "spend_try=true" * agrees, body
                )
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


@pytest.mark.parametrize("labelling", ["every item", "imported sample", "round"])
def test_replies_differ_with_held_out_labels_only_as_the_ledger_counts(tmp_path, labelling):
    tries, differing = play(tmp_path, labelling, seed=f"{labelling} 1", steps=24)
    assert 0 < tries < differing

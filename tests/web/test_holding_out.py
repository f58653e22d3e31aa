"""No route tells a developer or a rater what is held out."""

import io
import json

import pytest

from tests.support.routes import HELD, in_use, plant, readable
from tests.support.web import client

FILTERS = [
    {},
    *(
        {"split": split, "judge": judge}
        for split in ("tune", "holdout", "all")
        for judge in ("cheap", "sealed")
    ),
    {"judge": "SEALED@"},
    {"judge": "cheap", "baseline": "sealed", "candidate": "cheap", "split": "holdout"},
    {"judge": "cheap", "by": "customer"},
    {"judge": "cheap", "by": "customer", "split": "tune"},
    {"judge": "cheap", "mix": "customer.open0=1"},
    {"judge": "cheap", "mix": "customer.nobody=1", "split": "tune"},
    {"judge": "cheap", "stratum": "customer=nobody"},
    {"judge": "cheap", "stratum": "topic=a", "kind": "false_pass", "labelled": "true"},
]


def everything_told(person, planted, filters):
    """Every route's answer to every filter, as a query, a form and a JSON body.

    Nobody consents to rate, since a rater who does is shown holdout items to label.
    """
    variants = [{}, {"judge": "sealed", "item_id": planted.holdout_id}]
    routes = {each for changes in variants for each in planted.requests(**changes)}
    for _, method, path in sorted(routes, key=lambda route: route[1:]):
        if path.startswith(("/sign-out", "/join/", "/static/")) or path.endswith("/consent"):
            continue
        for asked in filters:
            sent = (
                [{"query_string": asked}] if method == "GET" else [{"data": asked}, {"json": asked}]
            )
            for how in sent:
                told = readable(person.open(path, method=method, **how))
                yield (
                    (method, path, how),
                    told.replace(planted.holdout_id, "") if "held-" in path else told,
                )


def leaks(told):
    return HELD in told.lower() or "held-" in told.replace("held-out", "")


@pytest.mark.parametrize(("role", "filters"), [("rater", [{}]), ("developer", FILTERS)])
def test_no_route_or_filter_leaks(workspace, role, filters):
    planted = plant(workspace)
    with in_use(planted):
        answers = everything_told(client(workspace, role), planted, filters)
        assert [request for request, told in answers if leaks(told)] == []


def test_the_same_requests_do_show_a_lead_the_markers(workspace):
    planted, lead = plant(workspace), client(workspace, "lead")
    for path in ("", "/export", "/items?split=holdout", f"/items/{planted.values['item_id']}"):
        assert leaks(readable(lead.get(f"/api/v1/sets/tickets{path}")))


def test_a_holdout_item_looks_like_one_that_does_not_exist(workspace):
    planted, developer = plant(workspace), client(workspace, "developer")
    held, absent = (
        developer.get(f"/api/v1/sets/tickets/items/{each}") for each in (planted.holdout_id, "no")
    )
    assert (held.status_code, held.text) == (404, absent.text)


def test_nobody_sees_a_holdout_item_beside_its_verdicts(workspace):
    planted = plant(workspace)
    item = client(workspace, "lead").get(f"/api/v1/sets/tickets/items/{planted.holdout_id}").json
    assert item["labels"]
    assert item["verdicts"] == []


def test_a_developer_gets_no_single_verdict_of_an_evaluation_judge(workspace):
    planted, developer = plant(workspace), client(workspace, "developer")
    base = "/api/v1/sets/tickets"
    item = developer.get(f"{base}/items/{planted.values['item_id']}").json
    assert {each["judge"] for each in item["verdicts"]} == {"cheap"}
    assert developer.get(f"{base}/disagreements?judge=sealed").status_code == 403
    listed = developer.get(f"{base}/report?split=tune").json["disagreements"]
    assert {each["judge"] for each in listed} == {"cheap"}
    export = readable(developer.get(f"{base}/export"))
    assert ",cheap," in export
    assert ",sealed," not in export


def test_a_developers_imports_and_runs_echo_nothing_held(workspace):
    planted, developer = plant(workspace), client(workspace, "developer")
    base = "/api/v1/sets/tickets"
    item = {"id": planted.holdout_id, "input": "x", "output": "y", "customer": "z", "topic": "c"}
    verdict = {"item_id": planted.holdout_id, "criterion": "correct", "verdict": "fail"}
    outputs = [{**item, "id": n, "topic": "ab"[n % 2], "output": f"new {n}"} for n in range(80)]
    upload = {"file": (io.BytesIO(json.dumps(item).encode()), "items.jsonl")}
    for response in (
        developer.post(f"{base}/records", json={"items": [item]}),
        developer.post(f"{base}/records", json={"verdicts": [verdict | {"judge": "sealed"}]}),
        developer.post("/api/v1/imports?set=tickets", data=upload),
        developer.post(f"{base}/check", json={"judge": "cheap", "outputs": outputs}),
        developer.post(f"{base}/check", json={"judge": "sealed", "outputs": outputs}),
    ):
        assert response.status_code < 500
        assert not leaks(readable(response).replace(planted.holdout_id, "")), response.text


def test_a_developer_who_rates_is_served_only_tune(workspace):
    plant(workspace)
    developer = client(workspace, "developer")
    developer.post("/api/v1/rating/consent", json={})
    hand = developer.post("/api/v1/rating/exchange", json={})
    assert hand.json["cards"]
    assert not leaks(hand.text)

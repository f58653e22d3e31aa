"""A replaying judge under a monitor, and real receivers for its alerts."""

import csv
import email
import email.policy
import json
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tomli_w
from aiosmtpd.controller import Controller
from standardwebhooks.webhooks import Webhook

from judgeops.access import OPERATOR
from judgeops.drift.monitors import read_timeline
from judgeops.model.records import Contents, Item, Label
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from tests.support.sets import definition

SECRET = "whsec_" + "c2lnbi1tZS10aGlzLXdheS1wbGVhc2Uh"
FLORID = "Certainly! Here is **the result**, which I checked:\n- {}."


def configure_alert(home, name, **options):
    home.mkdir(parents=True, exist_ok=True)
    with (home / "config.toml").open("a") as config:
        config.write("\n" + tomli_w.dumps({"alerts": {name: options}}))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)
    return found


class Receiver:
    """A webhook receiver. `reply(request)` gives the status, and `accepted` holds the bodies that
    got a 2xx, once the reference library has verified their signatures."""

    def __init__(self):
        self.requests, self._accepted, self.reply = [], [], lambda request: 204
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                request = (body, {name.lower(): value for name, value in self.headers.items()})
                receiver.requests.append(request)
                if (status := receiver.reply(request)) is None:
                    return
                if status < 300:
                    receiver._accepted.append(request)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook/private-path"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def accepted(self):
        return [Webhook(SECRET).verify(*request) for request in list(self._accepted)]

    @property
    def types(self):
        return [alert["type"] for alert in self.accepted]

    @property
    def ids(self):
        return [headers["webhook-id"] for _, headers in self.requests]


class Mailbox:
    def __init__(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.messages = []
        self.url = f"mailto://127.0.0.1:{port}?from=judgeops@example.org&to=lead@example.org"
        self._controller = Controller(self, hostname="127.0.0.1", port=port, ready_timeout=60)

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()


@contextmanager
def dripping(opening):
    """The address of a server that sends `opening`, and then a byte at a time for ever."""
    closed = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                self.request.sendall(opening)
                while not closed.wait(0.05):
                    self.request.sendall(b"x")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            closed.set()
            server.shutdown()


class Replay:
    """Answers as the recorded judge `judge` of a public set did."""

    def __init__(self, folder, judge):
        self.judge = judge
        items = map(json.loads, (folder / "items.jsonl").read_text("utf-8").splitlines())
        self._ids = {(item["input"], item["output"]): item["id"] for item in items}
        with (folder / "verdicts.csv").open(encoding="utf-8") as rows:
            self._said = {(r["judge"], r["item_id"]): r["verdict"] for r in csv.DictReader(rows)}

    def __call__(self, request):
        return self._said[self.judge, self._ids[request.part("input"), request.part("output")]]


def is_right(number):
    return number % 5 > 1


def tickets(numbers, topic=lambda n: "ab"[n % 2], style="{}"):
    """Simulated items. The answer's text says whether it is right."""
    return [
        Item(
            f"i{n}",
            f"question {n}",
            style.format(f"{'right' if is_right(n) else 'wrong'} answer {n * 7919 % 1000}"),
            fields={"topic": topic(n)},
        )
        for n in numbers
    ]


def true_labels(item_ids):
    values = ((each, "pass" if is_right(int(each[1:])) else "fail") for each in item_ids)
    return [Label(each, "correct", "rater-1", value) for each, value in values]


def erring(every, offset=0):
    """A judge that is wrong about each `every`th item."""

    def answer(request):
        number = int(request.part("input").split()[1])
        return "pass" if is_right(number) != (number % every == offset) else "fail"

    return answer


def add(workspace, **records):
    import_contents(workspace, OPERATOR, Contents(definition(), **records, declared=False))


def store_tickets(workspace, size=200, labelled=200, **changes):
    judges = {"cheap": {"endpoint": "local", "model": "small"}}
    limits = {"false_pass": 0.3, "false_failure": 0.3, "kappa": 0.4}
    stated = definition(**{"judges": judges, "limits": limits, "holdout": 1} | changes)
    labels = true_labels(f"i{n}" for n in range(labelled))
    import_contents(workspace, OPERATOR, Contents(stated, tickets(range(size)), labels))


def timeline(workspace, name="tickets", judge="cheap"):
    return read_timeline(workspace, OPERATOR, name, judge)


def label_last_round(workspace):
    pool = open_pool(workspace, "tickets")
    drawn = pool.rounds[-1].drawn
    add(workspace, labels=true_labels(item.id for item in pool.items(drawn)))
    return drawn


def label_until_it_ends(workspace, run):
    for _ in range(6):
        assert label_last_round(workspace).min() >= 200
        if (incident := run("drift check")[1]["incident"])["ended"]:
            return incident
    raise AssertionError("the incident never ended")

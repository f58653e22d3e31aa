"""Many raters at once over HTTP, while servers and databases die."""

import ssl
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
from sqlalchemy import select

from judgeops.access import OPERATOR
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from judgeops.store.labels import LABELS
from judgeops.workspace import Workspace
from tests.support.postgres import private_postgres
from tests.support.rating import Rater, draw, number_in, unlabelled
from tests.support.sets import contents
from tests.support.web import spawn_server, token

PATIENCE = 300
TLS = ssl.create_default_context()
"""Shared, since each client would otherwise load the certificates again."""


class Crowd:
    """Raters who, like the browser, send a label again until the server confirms it."""

    def __init__(self, workspace, urls, size, tolerated=()):
        self.workspace, self.urls, self.tolerated = workspace, urls, tolerated
        names = [f"rater-{n}" for n in range(size)]
        self.tokens = {name: token(workspace, "rater", name) for name in names}
        for name in names:
            Rater(workspace, name)
        self.confirmed, self.failures = [], 0
        self.deadline, self.stop = time.monotonic() + PATIENCE, threading.Event()

    def work_through(self, trouble, after):
        with ThreadPoolExecutor(len(self.tokens)) as threads:
            raters = [threads.submit(self._work, n, name) for n, name in enumerate(self.tokens)]
            try:
                while len(self.confirmed) < after and not any(each.done() for each in raters):
                    time.sleep(0.005)
                trouble()
                for each in raters:
                    each.result()
            finally:
                self.stop.set()

    def _work(self, number, name):
        headers, cards, outbox = {"Authorization": f"Bearer {self.tokens[name]}"}, {}, {}
        with httpx.Client(headers=headers, timeout=PATIENCE, trust_env=False, verify=TLS) as http:
            while not self.stop.is_set():
                assert time.monotonic() < self.deadline
                number += 1
                body = {"submissions": [sent for sent, _ in outbox.values()], "have": list(cards)}
                if (reply := self._post(http, self.urls[number % len(self.urls)], body)) is None:
                    continue
                assert (reply["saved"], reply["refused"]) == (list(outbox), {})
                self.confirmed += [(name, position) for _, position in outbox.values()]
                cards |= {card["handle"]: card for card in reply["cards"]}
                cards, outbox = {handle: cards[handle] for handle in reply["hand"]}, {}
                if reply["state"] == "finished":
                    return
                if not cards:
                    time.sleep(0.3)
                    continue
                card, uid = cards.pop(reply["hand"][0]), uuid.uuid4().hex
                sent = {"uid": uid, "handle": card["handle"], "answers": {"correct": {"choice": 0}}}
                outbox[uid] = (sent, number_in(card["parts"][0]["content"]))

    def _post(self, http, url, body):
        try:
            response = http.post(f"{url}/api/v1/rating/exchange", json=body)
            if response.status_code not in self.tolerated:
                return response.raise_for_status().json()
        except httpx.TransportError:
            pass
        self.failures += 1
        time.sleep(0.3)
        return None

    def assert_exactly_once(self, items):
        with self.workspace.db.read() as session:
            columns = (LABELS.c.rater, LABELS.c.position, LABELS.c.kind)
            rows = session.execute(select(*columns).where(LABELS.c.uid.is_not(None))).all()
        assert sorted(rows) == sorted((*label, "rating") for label in set(self.confirmed))
        assert len(self.confirmed) == len(rows)
        wanted = {item: 2 - turn % 2 for turn, item in enumerate(items)}
        assert Counter(f"i{position}" for _, position, _ in rows) == wanted


def test_32_raters_lose_and_double_nothing_across_a_killed_server(any_workspace, spawn):
    unlabelled(any_workspace, 400)
    items = draw(any_workspace, 400, overlap=0.5)
    servers = [spawn_server(spawn) for _ in range(1 if any_workspace.db.is_sqlite else 2)]
    crowd = Crowd(any_workspace, [url for _, url in servers], 32)

    def kill_and_restart():
        process, url = servers[0]
        assert crowd.failures == 0
        process.kill()
        process.wait()
        spawn_server(spawn, urlsplit(url).port)

    crowd.work_through(kill_and_restart, after=150)
    assert crowd.failures
    crowd.assert_exactly_once(items)


def test_the_service_recovers_when_postgresql_crashes_under_load(spawn, monkeypatch):
    with private_postgres() as postgres:
        monkeypatch.setenv("JUDGEOPS_DATABASE_URL", postgres.url)
        with Workspace(Settings.from_environment()) as workspace:
            unlabelled(workspace, 160)
            items = draw(workspace, 160, overlap=0.5)
            server, url = spawn_server(spawn)
            threading.Thread(target=server.stdout.read, daemon=True).start()  # or its log blocks
            crowd = Crowd(workspace, [url], 12, tolerated=(503,))

            def crash():
                postgres.stop("immediate")
                while not crowd.failures:
                    assert time.monotonic() < crowd.deadline
                    time.sleep(0.01)
                postgres.start()

            crowd.work_through(crash, after=60)
            crowd.assert_exactly_once(items)


def test_raters_work_in_the_middle_of_an_import(any_workspace):
    unlabelled(any_workspace)
    items = draw(any_workspace, 10)
    more, done = contents(4100, start=60), []
    listed = more.items

    def slowly():
        yield from listed[:4050]
        with ThreadPoolExecutor(1) as thread:
            done.extend(thread.submit(lambda: Rater(any_workspace).work()).result(PATIENCE))
        yield from listed[4050:]

    more.items, more.labels, more.verdicts = slowly(), [], []
    import_contents(any_workspace, OPERATOR, more)
    assert done == items

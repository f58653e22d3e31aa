import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice

import httpx
import pytest

from judgeops.access import OPERATOR
from judgeops.accounts.people import invite
from judgeops.sets.importing import import_contents
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from labeling_ui.server import REPORT_THREADS, WAITING_REQUESTS
from tests.support.postgres import private_postgres
from tests.support.sets import contents
from tests.support.web import serving, spawn_server, token


def caller(url, workspace, role="lead"):
    headers = {"Authorization": f"Bearer {token(workspace, role)}"}
    return httpx.Client(base_url=url, headers=headers, timeout=120)


def test_serve_listens_on_loopback_and_ends_cleanly(spawn, cli):
    process, url = spawn_server(spawn)
    assert url.startswith("http://127.0.0.1:")
    assert httpx.get(f"{url}/health", timeout=60).json() == {"status": "ok"}
    assert cli("invite", "lead", "--role", "lead").stdout.startswith(f"{url}/join/")
    taken = cli("serve", "--port", url.rpartition(":")[2])
    assert taken.exit_code == 2
    assert "--port" in taken.stderr
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    assert "Traceback" not in process.stdout.read()


def test_behind_a_tls_proxy_cookies_are_secure_and_each_address_has_its_limit(workspace, home):
    path = invite(workspace, OPERATOR, "lead", "lead").path
    (home / "config.toml").write_text(
        '[server]\nurl = "https://judge.example.org"\ntrusted_proxy = "127.0.0.1"\n'
    )
    with serving(workspace) as url, httpx.Client(base_url=url, timeout=60) as proxy:
        page = proxy.get(path)
        assert "Strict-Transport-Security" in page.headers
        cookie = {"Cookie": page.headers["Set-Cookie"].partition(";")[0]}
        joined = proxy.get("/account", headers=cookie)
        assert joined.status_code == 200
        assert "; Secure" in joined.headers["Set-Cookie"]

        def guess(address):
            return proxy.get("/join/x", headers={"X-Forwarded-For": address}).status_code

        assert [guess("192.0.2.1") for _ in range(21)][-1] == 429
        assert guess("192.0.2.2") == 403


@pytest.mark.parametrize(("waiting", "refused"), [(WAITING_REQUESTS, 0), (2, 30)])
def test_slow_pages_leave_raters_their_threads(workspace, monkeypatch, waiting, refused):
    monkeypatch.setattr("labeling_ui.server.WAITING_REQUESTS", waiting)
    entered, release = threading.Semaphore(0), threading.Event()

    def slow(*_):
        entered.release()
        release.wait(120)
        return []

    monkeypatch.setattr("judgeops.sets.opening.list_sets", slow)
    with (
        serving(workspace) as url,
        caller(url, workspace) as lead,
        caller(url, workspace, "rater") as rater,
        ThreadPoolExecutor(40) as threads,
    ):
        pages = [threads.submit(lead.get, "/") for _ in range(40)]
        try:
            assert all(entered.acquire(timeout=60) for _ in range(REPORT_THREADS))
            for page in islice(as_completed(pages, timeout=60), refused):
                assert (page.result().status_code, page.result().headers["Retry-After"]) == (
                    503,
                    "2",
                )
            assert rater.post("/api/v1/rating/consent", json={}).status_code == 200
            assert sum(page.done() for page in pages) == refused
        finally:
            release.set()
        assert [page.result().status_code for page in pages].count(200) == 40 - refused


def test_the_server_outlives_a_crash_of_postgresql(home):
    with private_postgres() as postgres, Workspace(Settings(home, postgres.url)) as workspace:
        import_contents(workspace, OPERATOR, contents())
        with serving(workspace) as url, caller(url, workspace) as lead:
            before = lead.get("/api/v1/sets").json()
            postgres.stop("immediate")
            for path in ("/health", "/api/v1/sets", "/"):
                response = lead.get(path)
                assert (response.status_code, response.headers["Retry-After"]) == (503, "2")
                assert str(postgres.port) not in response.text
            postgres.start()
            assert lead.get("/api/v1/sets").json() == before


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits another process")
def test_the_server_outlives_a_disk_that_takes_no_more(workspace, spawn):
    import_contents(workspace, OPERATOR, contents())
    process, url = spawn_server(spawn)
    records = {"items": [{"id": "new", "input": "q", "output": "a", "topic": "a"}]}
    with caller(url, workspace) as lead:
        _, most = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, most))
        assert lead.post("/api/v1/sets/tickets/records", json=records).status_code == 503
        assert lead.get("/api/v1/sets/tickets/export").status_code == 503
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (most, most))
        assert lead.post("/api/v1/sets/tickets/records", json=records).json()["added"] == {
            "items": 1
        }

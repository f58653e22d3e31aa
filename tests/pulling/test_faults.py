"""A source that fails loses nothing, doubles nothing, and never shows its key."""

import logging
import threading
import time

import pytest

import judgeops
from judgeops.errors import InputError, UnavailableError
from tests.support.drift import SECRET, Receiver, configure_alert
from tests.support.langfuse_server import BASIC, SECRET_KEY, LangfuseServer, configure_source
from tests.support.pulled_sets import Pulled

ECHO = {"message": f"Bad key {SECRET_KEY} ({BASIC})"}


@pytest.fixture
def behind(home, langfuse, graded, pull):
    """The set has 3 of the source's 9 traces, which come in pages of 2."""
    langfuse.configure(home, page_size=2)
    graded(range(3))
    pull()
    graded(range(3, 9))
    langfuse.requests.clear()


def status():
    with judgeops.Client() as client:
        return client.list_sources("support").sources[0]


def assert_whole(workspace):
    expected = {f"t{n}": "pass" if n % 3 else "fail" for n in range(9)}
    stored = Pulled(workspace)
    assert stored.verdicts("helpful") == expected and stored.ids == list(expected)
    assert stored.pool.version("helpful", "helpful").verdicts == 9


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((503, {}, ECHO), r"server failed \(HTTP 503\)"),
        ((401, {}, ECHO), "refused the key.*LANGFUSE_SECRET"),
        ((429, {"retry-after": "3600"}, ECHO), "wait of 3,600 s"),
        ((200, {}, f"<html>Sign in, {SECRET_KEY}</html>"), "not JSON"),
        ((200, {}, ECHO), "not what langfuse sends"),
        ((200, {}, {"data": [], "meta": {"cursor": "0"}}), "same page again"),
    ],
)
def test_a_failure_part_way(workspace, home, langfuse, behind, pull, caplog, reply, message):
    caplog.set_level(logging.DEBUG)
    langfuse.fault = lambda number, path: reply if number > 7 else None
    with pytest.raises(UnavailableError, match=message) as raised:
        pull()
    assert len(Pulled(workspace).ids) == 3
    assert status().error == str(raised.value)
    langfuse.fault = lambda number, path: None
    pull()
    assert_whole(workspace)
    assert status().error is None
    files = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    written = files + f"{raised.value} {caplog.text}".encode()
    assert SECRET_KEY.encode() not in written and BASIC.encode() not in written


def test_empty_pages_and_brief_faults_are_passed_over(workspace, langfuse, behind, pull):
    faults = {
        1: (429, {"retry-after": "0.3"}, {}),
        5: (200, {}, {"data": [], "meta": {"cursor": "02"}}),
        7: (502, {}, "Bad gateway"),
    }
    langfuse.fault = lambda number, path: faults.get(number)
    started = time.monotonic()
    pull()
    assert time.monotonic() - started >= 0.3
    assert_whole(workspace)


def test_a_redirect_is_not_followed(langfuse, behind, pull):
    with LangfuseServer() as other:
        langfuse.fault = lambda number, path: (307, {"location": other.url + path}, "")
        with pytest.raises(UnavailableError, match="never forwarded"):
            pull()
        assert other.requests == []


def test_a_server_that_hangs_or_a_key_that_is_unset(home, langfuse, behind, pull, monkeypatch):
    langfuse.configure(home, timeout=0.2, retries=0)
    released = threading.Event()
    langfuse.fault = lambda number, path: released.wait(60) and None
    with pytest.raises(UnavailableError, match="no reply within"):
        pull()
    released.set()
    monkeypatch.delenv("LANGFUSE_SECRET")
    with pytest.raises(UnavailableError, match="LANGFUSE_SECRET is not set"):
        pull()


@pytest.mark.parametrize("place", ["key_env", "key", "url"])
def test_a_key_pasted_into_the_settings_is_not_repeated(home, langfuse, pull, place):
    pasted = langfuse.url.replace("//", f"//me:{SECRET_KEY}@") if place == "url" else SECRET_KEY
    configure_source(home, **{"api": "mlflow", "url": langfuse.url, "project": "p", place: pasted})
    with pytest.raises(InputError) as raised:
        pull()
    assert "[sources.prod]" in str(raised.value) and SECRET_KEY not in str(raised.value)


def test_a_killed_pull(workspace, langfuse, behind, pull, spawn):
    reached, killed = threading.Event(), threading.Event()

    def hold(number, path):
        if number == 8:
            reached.set()
            killed.wait(120)

    langfuse.fault = hold
    process = spawn("pull", "support", "--from", "prod")
    assert reached.wait(120)
    process.kill()
    process.wait()
    killed.set()
    assert len(Pulled(workspace).ids) == 3
    pull()
    assert_whole(workspace)


def test_a_failing_pull_is_a_failed_check(workspace, home, langfuse, behind, cli, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    monitor = ("support", "--judge", "helpful")
    with Receiver() as receiver:
        configure_alert(home, "team", webhook=receiver.url, secret_env="HOOK_SECRET")
        langfuse.configure(home, "unused")
        assert "never been pulled" in cli("drift", "baseline", *monitor, "--pull", "unused").stderr
        assert cli("drift", "baseline", *monitor, "--pull", "prod").exit_code == 0
        assert_whole(workspace)

        monkeypatch.setenv("LANGFUSE_SECRET", "expired")
        checked = cli("drift", "check", *monitor)
        assert checked.exit_code == 3 and "No change" not in checked.stdout
        assert "refused the key" in " ".join((checked.stdout + checked.stderr).split())
        assert receiver.types == ["monitor.failed"]
        assert "The pull from 'prod' failed." in str(receiver.accepted)

        assert cli("drift", "configure", *monitor, "--no-pull").exit_code == 0
        assert cli("drift", "check", *monitor).exit_code == 0

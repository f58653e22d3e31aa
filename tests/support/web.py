"""Reach the web app as a signed-in person: by test client, over a socket, or in a browser."""

import re
import threading
from contextlib import contextmanager
from pathlib import Path

from waitress.wasyncore import close_all

from judgeops.access import OPERATOR
from judgeops.accounts.people import create_token, invite
from labeling_ui.server import create_app, listen, make_server

NAMES = {"rater": "rater-1", "developer": "developer", "lead": "lead"}


def app_of(workspace):
    if "test_app" not in vars(workspace):
        workspace.test_app = create_app(workspace)
    return workspace.test_app


def csrf_token(html):
    return re.search(r'name="csrf[-_]token" (?:value|content)="([^"]+)"', html)[1]


def client(workspace, role, name=None):
    """A test client that signed in through an invitation, and sends its CSRF token."""
    made = app_of(workspace).test_client()
    if role is not None:
        path = invite(workspace, OPERATOR, name or NAMES[role], role).path
        assert made.get(path).status_code == 303
        made.environ_base["HTTP_X_CSRF_TOKEN"] = csrf_token(made.get("/account").text)
    return made


def token(workspace, role, name=None):
    return create_token(workspace, OPERATOR, name or NAMES[role], role).token


@contextmanager
def serving(workspace, port=0):
    """The address of a real server in a thread of this process. It runs no background jobs."""
    listener, url = listen("127.0.0.1", port)
    sockets = {}
    server = make_server(workspace, listener, map=sockets)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield url
    finally:
        # waitress's own way to stop is a signal, which only the main thread can receive.
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: close_all(sockets))
        thread.join(30)


def spawn_server(spawn, port=0, **options):
    """`judgeops serve` as its own process, once it listens: the process and its address."""
    process = spawn("serve", "--port", port, **options)
    seen = []
    for line in process.stdout:
        seen.append(line)
        if found := re.search(r"Serving on (\S+)", line):
            return process, found[1]
    raise AssertionError(f"The server did not start:\n{''.join(seen)}")


def signed_in_page(browser, workspace, url, role, name=None, **context_options):
    page = browser.new_context(base_url=url, **context_options).new_page()
    page.set_default_timeout(60_000)
    page.goto(url + invite(workspace, OPERATOR, name or NAMES[role], role).path)
    return page


def violations(page):
    """Each rule of axe that the page breaks, with the first element that does."""
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page).response["violations"]
    return [(each["id"], each["nodes"][0]["html"][:160]) for each in found]


def assert_accessible(page):
    found = violations(page)
    assert not found, f"{page.url}: {found}"


def screenshots(page, stem):
    """Save the page at desktop and phone size, light and dark."""
    Path(stem).parent.mkdir(parents=True, exist_ok=True)
    for device, width, height in (("phone", 390, 800), ("desktop", 1280, 800)):
        page.set_viewport_size({"width": width, "height": height})
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=f"{stem}-{device}-{scheme}.png", full_page=True)

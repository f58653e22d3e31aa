import os
import shutil
import subprocess
import sys
import uuid

import psycopg
import pytest
from hypothesis import settings as hypothesis_settings
from sqlalchemy import make_url

from benchmarks.harness import PUBLIC_SETS, PUBLIC_SETS_ABSENT
from judgeops.settings import Settings
from judgeops.workspace import Workspace
from tests.support.needs import need
from tests.support.postgres import private_postgres

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
hypothesis_settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has its own JUDGEOPS_HOME, and none of the user's settings."""
    for name in ("JUDGEOPS_DATABASE_URL", "JUDGEOPS_URL", "JUDGEOPS_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("JUDGEOPS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def public_sets():
    """The folder of the public sets."""
    need(PUBLIC_SETS.is_dir(), PUBLIC_SETS_ABSENT)
    return PUBLIC_SETS


@pytest.fixture(scope="session")
def postgres_server():
    """The URL of the server that JUDGEOPS_TEST_POSTGRES names, or else of a new one."""
    if url := os.environ.get("JUDGEOPS_TEST_POSTGRES"):
        yield url
        return
    with private_postgres() as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a new, empty PostgreSQL database."""
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgres_server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield make_url(postgres_server).set(database=name).render_as_string(hide_password=False)
    with psycopg.connect(postgres_server, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def workspace(home):
    """A workspace on SQLite. Commands that the test runs use the same one."""
    with Workspace(Settings.from_environment()) as opened:
        yield opened


@pytest.fixture(params=["sqlite", "postgresql"])
def any_workspace(request, home, monkeypatch):
    """A workspace on each database. Commands that the test runs use the same one."""
    if request.param == "postgresql":
        monkeypatch.setenv("JUDGEOPS_DATABASE_URL", request.getfixturevalue("postgres_url"))
    with Workspace(Settings.from_environment()) as opened:
        yield opened


@pytest.fixture
def cli():
    """Run a command in this process. The result has exit_code, stdout and stderr."""
    from click.testing import CliRunner

    from judgeops.cli.root import cli as root

    return lambda *args: CliRunner().invoke(root, list(map(str, args)), catch_exceptions=False)


@pytest.fixture
def spawn():
    """Start a command as its own process, which is killed when the test ends."""
    started = []

    def start(*args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        command = [sys.executable, "-m", "judgeops", *map(str, args)]
        started.append(subprocess.Popen(command, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture(scope="module")
def browser(request, tmp_path_factory):
    """Headless Chromium, driven by Playwright. Tests marked `in_each_browser` get Firefox too."""
    from playwright.sync_api import sync_playwright

    from tests.support.firefox import firefox_path, launch_firefox

    with sync_playwright() as playwright:
        if getattr(request, "param", None) == "firefox":
            need(firefox_path(), "Firefox is not on PATH")
            launched = launch_firefox(playwright, tmp_path_factory.mktemp("firefox"))
        else:
            names = ("chromium", "chromium-browser", "google-chrome")
            path = next(filter(None, map(shutil.which, names)), None)
            need(path, "Chromium is not on PATH")
            launched = playwright.chromium.launch(executable_path=path, args=["--disable-quic"])
        yield launched
        launched.close()


@pytest.fixture
def closing_pages(browser):
    yield
    for context in browser.contexts:
        context.close()

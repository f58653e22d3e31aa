import pytest

import judgeops
from judgeops.pulling import state
from tests.support.langfuse_server import KEYS, LangfuseServer


@pytest.fixture
def langfuse(home, monkeypatch):
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    with LangfuseServer() as server:
        server.configure(home)
        yield server


@pytest.fixture
def pull():
    """Pull from `prod` into `support`."""

    def call(name="support", source="prod", **options):
        with judgeops.Client() as client:
            return client.pull(name, source=source, **options)

    return call


@pytest.fixture
def graded(langfuse):
    """Add traces t0, t1, ..., whose `helpful` fails every third."""

    def add(numbers, model="judge-1", **other):
        for number in numbers:
            langfuse.trace(f"t{number}", metadata={"topic": "ab"[number % 2]}, **other)
            langfuse.score(f"t{number}", "helpful", number % 3 != 0, model=model)

    return add


@pytest.fixture
def large(monkeypatch):
    """Every source counts as too large to be swept by each pull."""
    monkeypatch.setattr(state, "ALWAYS_SWEPT", 0)

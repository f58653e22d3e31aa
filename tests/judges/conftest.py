import pytest

from tests.support.judge_server import JudgeServer


@pytest.fixture
def server(home):
    """A judge server that `config.toml` knows as the endpoint `local`."""
    with JudgeServer(model="m-1") as started:
        started.configure(home)
        yield started

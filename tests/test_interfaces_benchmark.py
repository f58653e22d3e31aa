import pytest

from benchmarks.speed.interfaces_listing import unreached
from benchmarks.speed.interfaces_timings import Timings
from tests.support.web import client


def test_a_longer_name_does_not_stand_in_for_a_shorter_one():
    timed = ["GET /sets/<name>/items", "judgeops check a", "judgeops.compare_judges(rows)"]
    missed = ["GET /sets/<name>", "POST /sets/<name>/items", "judgeops.compare"]
    assert unreached([*missed, "judgeops check", "judgeops.compare_judges"], timed) == missed


@pytest.mark.parametrize(
    ("role", "method", "path"),
    [("lead", "GET", "/sets/absent"), (None, "GET", "/people"), (None, "POST", "/sign-out")],
)
def test_an_error_or_the_way_to_sign_in_is_not_a_timing(workspace, role, method, path):
    with pytest.raises(RuntimeError, match=f"{method} {path}"):
        Timings().request(client(workspace, role), method, path)


def test_a_request_is_named_after_its_rule(workspace):
    timings = Timings()
    timings.request(client(workspace, None), "GET", "/static/app.css?v=1")
    assert list(timings.seconds) == ["GET /static/<path:filename>"]

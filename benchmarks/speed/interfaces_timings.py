"""Time a call, a command or a request, and refuse the time of one that failed."""

import shlex
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from click.testing import CliRunner
from flask.testing import FlaskClient
from werkzeug.test import TestResponse

from benchmarks.harness import ANSWERED
from judgeops.cli.root import cli

Value = TypeVar("Value")
_PROBLEM = '<p class="notice bad" role="alert">'


class Timings:
    """`seconds` is by what was timed: each name starts with a command, a function, a job, or a
    method and its rule. Of two timings with one name, the longer is kept."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = {}

    def call(self, name: str, work: Callable[[], Value]) -> Value:
        start = time.perf_counter()
        value = work()
        self.seconds[name] = max(time.perf_counter() - start, self.seconds.get(name, 0))
        return value

    def command(self, name: str, *more: object, env: dict[str, str] | None = None) -> str:
        """It opens the database anew, as its own process would."""
        args = [*shlex.split(name), *map(str, more)]
        invoke = partial(CliRunner().invoke, cli, args, env=env, catch_exceptions=False)
        result = self.call(f"judgeops {name}", invoke)
        if result.exit_code not in ANSWERED:
            raise RuntimeError(f"judgeops {name}: {result.output}")
        return result.stdout

    def request(self, user: FlaskClient, method: str, path: str, **options: Any) -> TestResponse:
        """It is named after the rule that answers it. A form is timed with the page that it
        leads to, and only a form may lead to another."""
        urls = user.application.url_map.bind("localhost")
        rule, _ = urls.match(path.partition("?")[0], method, return_rule=True)
        send = partial(user.open, path, method=method, buffered=True, **options)
        response = self.call(f"{method} {rule}", partial(send, follow_redirects=method == "POST"))
        diverted = any(each.status_code != 303 for each in response.history[:1])
        if diverted or response.status_code >= 300 or _PROBLEM.encode() in response.data:
            said = response.text.rpartition(_PROBLEM)[2][:500]
            raise RuntimeError(f"{method} {path}: {response.status} {said}")
        return response

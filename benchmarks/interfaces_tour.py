"""One team's use of every command, Python function and route, in an order in which each works."""

import shlex
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import orjson
from click.testing import CliRunner

import judgeops
from benchmarks.harness import ANSWERED, environment
from benchmarks.interfaces_inputs import SET, SUITE, Inputs
from benchmarks.interfaces_pages import get_routes
from benchmarks.large_set import label_last_round
from judgeops.cli import cli
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace
from tests.support.judge_server import JudgeServer
from tests.support.web import app_of, client

Value = TypeVar("Value")
_API = "/api/v1"


class Tour:
    """Run it in the inputs' folder. `seconds` is by what was timed: each name starts with a
    command, a function or a rule. A command opens the database anew, as its own process would."""

    def __init__(self, workspace: Workspace, inputs: Inputs, endpoint: JudgeServer) -> None:
        self._endpoint = endpoint
        self.seconds: dict[str, float] = {}
        self._workspace, self._inputs, self._home = workspace, inputs, workspace.settings.home

    def run(self, spare_database: str) -> dict[str, float]:
        self._calibrate()
        self._manage()
        self._judge()
        self._monitor()
        self._python()
        self._http()
        self._move(spare_database)
        return self.seconds

    def _timed(self, name: str, work: Callable[[], Value]) -> Value:
        start = time.perf_counter()
        value = work()
        self.seconds[name] = time.perf_counter() - start
        return value

    def _cli(self, name: str, *more: object, env: dict[str, str] | None = None) -> str:
        args = [*shlex.split(name), *map(str, more)]
        invoke = partial(CliRunner().invoke, cli, args, env=env, catch_exceptions=False)
        result = self._timed(f"judgeops {name}", invoke)
        if result.exit_code not in ANSWERED:
            raise RuntimeError(f"judgeops {name}: {result.output}")
        return result.stdout

    def _calibrate(self) -> None:
        self._cli(f"import ./{SET}")
        self._cli(f"import {SET}/labels.csv --set {SET}")
        self._cli(f"sample {SET} --judge cheap --labels 60 --dry-run")
        self._cli(f"sample {SET} --judge cheap --labels 60 --split holdout")
        label_last_round(self._workspace, SET)
        self._cli(f"report {SET}")
        self._cli(f"report {SET} --html", self._home / "report.html")
        self._cli(f"check {SET} --judge cheap")
        self._cli(f"check {SET} --judge cheap --run outputs.jsonl")
        self._cli(f"judge compare {SET} --judge cheap --judge careful")
        for command in ("report", "check"):
            self._cli(f"{command} table.csv --human human --judge a --by kind")
        self._cli("register suite.toml")
        self._cli(f"score after.csv --suite suite.toml --set {SET} --judge cheap")
        self._cli(f"compare before.csv after.csv --set {SET} --judge cheap")

    def _manage(self) -> None:
        for command in ("sets", "invite rater-2 --role rater", "people list"):
            self._cli(command)
        self._cli("people change rater-2 --role developer")
        self._cli("token create ci --role developer")
        self._cli("token revoke", orjson.loads(self._cli("token list --json"))["tokens"][0]["id"])
        for command in ("status", "raters", "close", "reopen"):
            self._cli(f"campaign {command} {SET}")
        self._cli(f"campaign known {SET} --items 2")
        self._cli(f"assisted open {SET} --judge cheap --items 20")
        self._cli(f"assisted report {SET}")
        self._cli(f"assisted close {SET} 1")
        self._cli(f"holdout ledger {SET}")

    def _judge(self) -> None:
        self._cli(f"judge add {SET} --judge live --endpoint local --model small")
        self._cli(f"judge run {SET} --judge live --dry-run")
        self._cli(f"judge run {SET} --judge live --labelled --max-calls 40")
        self._cli(f"judge probe {SET} --judge live --items 3")
        self._cli(f"judge probe {SET} --judge cheap --no-calls")
        self._cli(f"judge list {SET}")
        self._cli(
            f"grade outputs.jsonl --set {SET} --judge live --anyway --out", self._home / "r.csv"
        )

    def _monitor(self) -> None:
        self._cli(f"drift baseline {SET} --judge live --canary 20 --max-calls 60")
        self._endpoint.answer = lambda request: "fail"  # opens an incident
        for command in ("check", "status", "pause", "resume", "acknowledge"):
            self._cli(f"drift {command} {SET} --judge live")
        self._cli(f"drift canary {SET} --judge live --out", self._home / "canary.jsonl")
        self._cli(f"drift configure {SET} --judge live --alert local")
        self._cli("alerts test")

    def _python(self) -> None:
        table = self._inputs.rows("table.csv")
        terms: dict[str, Any] = {"set": SET, "judge": "cheap"}
        human, judged = ([row[name] == "pass" for row in table] for name in ("human", "a"))
        calls: dict[str, Callable[[], object]] = {
            "calibrate(rows)": partial(judgeops.calibrate, table, "human", "a", "kind"),
            "calibrate(folder)": partial(judgeops.calibrate, Path(SET), judge="cheap"),
            "check(set)": partial(judgeops.check, SET, judge="cheap"),
            "compare_judges(rows)": partial(judgeops.compare_judges, table, "human", ["a", "b"]),
            "score(run)": partial(judgeops.score, "after.csv", **terms),
            "compare(runs)": partial(judgeops.compare, "before.csv", "after.csv", **terms),
            "corrected_pass_rate(lists)": partial(
                judgeops.corrected_pass_rate, human, judged, judged
            ),
        }
        for name, call in calls.items():
            self._timed(f"judgeops.{name}", call)

    def _send(self, user: Any, method: str, rule: str, path: str = "", **options: Any) -> Any:
        path = path or rule.replace("<name>", SET).replace("<judge>", "live")
        send = partial(user.open, path, method=method, buffered=True, **options)
        response = self._timed(f"{method} {rule}", send)
        if response.status_code >= 400:
            raise RuntimeError(f"{method} {path}: {response.text[-1500:]}")
        return response.get_json(silent=True)

    def _http(self) -> None:
        """Pages are timed on their first view after a new label."""
        lead, rater = (client(self._workspace, role) for role in ("lead", "rater"))
        for rule, body in self._bodies().items():
            self._send(lead, "POST", _API + rule, json=body)
        self._endpoint.answer = lambda request: "pass"
        for step in ("check", "options", "acknowledge", "pause"):
            self._send(lead, "POST", f"{_API}/sets/<name>/drift/<judge>/{step}", json={})
        with Path(SET, "labels.csv").open("rb") as file:
            self._send(
                lead,
                "POST",
                f"{_API}/imports",
                query_string={"set": SET},
                data={"file": (file, "labels.csv")},
            )
        post = partial(self._send, rater, "POST")
        post(f"{_API}/rating/consent", json={})
        hand = post(f"{_API}/rating/exchange", json={})["hand"]
        label = {"uid": uuid.uuid4().hex, "handle": hand[0], "answers": {"correct": {"choice": 0}}}
        post(f"{_API}/rating/exchange", json={"submissions": [label], "have": hand[1:]})
        for rule, path in get_routes(app_of(self._workspace), self._workspace, SET):
            user = rater if rule.startswith(("/rate", f"{_API}/rating")) else lead
            self._send(user, "GET", rule, path.replace("/drift/cheap", "/drift/live"))
        for step in ("practice", "leave", "withdrawal"):
            post(f"{_API}/rating/{step}", json={})

    def _bodies(self) -> dict[str, object]:
        before, after = ({"rows": self._inputs.rows(f"{name}.csv")} for name in ("before", "after"))
        terms, outputs = {"set": SET, "judge": "cheap"}, self._inputs.outputs()
        pool = open_pool(self._workspace, SET)
        of_set: dict[str, object] = {
            "records": {"items": outputs},
            "check": {"judge": "cheap"},
            "rounds/forecast": {"labels": 40, "judge": "cheap"},
            "rounds": {"labels": 40, "judge": "cheap"},
            "campaigns/closing": {"campaign": "calibration", "closed": False},
            "known-answers": {"items": 1},
            "rulings": {"position": int(pool.rounds[0].drawn[0]), "value": "pass"},
            "assisted-reviews": {"judge": "cheap", "items": 20},
            "judges/<judge>": {"model": "small"},
            "judge-runs": {"judge": "live", "dry_run": True},
            "probes": {"judge": "cheap", "calls": False},
            "gradings": {"judge": "live", "anyway": True, "outputs": outputs[1:]},
            "drift/<judge>/baseline": {},
        }
        return {f"/sets/<name>/{rule}": body for rule, body in of_set.items()} | {
            "/sets": {"name": "empty", "criteria": {"correct": {"question": "Is it right?"}}},
            "/suites": SUITE,
            "/score": terms | {"run": after},
            "/compare": terms | {"baseline": before, "candidates": [after]},
            "/sets/<name>/assisted-reviews/closing": {"number": 2},
            "/alerts/test": {},
            "/withdrawals": {"rater": "simulated-2"},
        }

    def _move(self, spare_database: str) -> None:
        self._cli(f"holdout retire {SET} calibration/1")
        self._cli(f"export {SET}", self._home / "export")
        self._cli("campaign withdraw simulated-1 --yes")
        self._cli("backup", self._home / "backup.db")
        elsewhere = environment(self._home / "restored", spare_database)
        self._cli("restore", self._home / "backup.db", env=elsewhere)
        self._cli("demo --load-only")

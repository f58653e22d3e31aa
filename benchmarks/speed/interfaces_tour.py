"""One team's use of every command, Python function and route, in an order in which each works."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import orjson

import judgeops
from benchmarks.harness import environment
from benchmarks.speed.interfaces_inputs import SET, Inputs
from benchmarks.speed.interfaces_processes import time_processes
from benchmarks.speed.interfaces_pulling import time_pulls
from benchmarks.speed.interfaces_timings import Timings
from benchmarks.speed.interfaces_web import WebTour
from benchmarks.speed.large_set import label_last_round
from judgeops.access import OPERATOR
from judgeops.drift.monitors import request_check
from judgeops.jobs.due import Job, due_jobs, perform
from judgeops.testing import assert_fit, require_fit
from judgeops.workspace import Workspace
from tests.support.judge_server import JudgeServer

_ROWS_TO_BE_FIT = 1000


class Tour:
    """Run it in the inputs' folder."""

    def __init__(self, workspace: Workspace, inputs: Inputs, endpoint: JudgeServer) -> None:
        self._workspace, self._inputs, self._home = workspace, inputs, workspace.settings.home
        self._endpoint, self._timings = endpoint, Timings()
        self._cli = self._timings.command

    def run(self, spare_database: str) -> dict[str, float]:
        self._calibrate()
        self._manage()
        self._judge()
        self._monitor()
        self._python()
        WebTour(self._timings, self._workspace, self._inputs).run()
        self._jobs()
        time_pulls(self._timings, self._workspace)
        time_processes(self._timings, self._workspace)
        self._move(spare_database)
        return self._timings.seconds

    def _calibrate(self) -> None:
        self._cli(f"import ./{SET}")
        self._cli(f"import {SET}/labels.csv --set {SET}")
        self._cli(f"sample {SET} --judge cheap --dry-run --labels", self._inputs.drawn)
        self._cli(f"sample {SET} --judge cheap --split holdout --labels", self._inputs.drawn)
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
        self._cli(f"holdout allow {SET} --tries 1")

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
            "spend_tries()": judgeops.spend_tries,
            "corrected_pass_rate(lists)": partial(
                judgeops.corrected_pass_rate, human, judged, judged
            ),
        }
        flawless = [{"human": row["human"], "a": row["human"]} for row in table]
        flawless *= max(_ROWS_TO_BE_FIT // len(table), 1)
        for gate in (assert_fit, require_fit):
            calls[f"testing.{gate.__name__}(rows)"] = partial(gate, flawless, "a", human="human")
        for name, call in calls.items():
            self._timings.call(f"judgeops.{name}", call)

    def _jobs(self) -> None:
        """The forms left judge runs and a new monitor. Its first check takes the baseline, and
        its second opens an incident, which calls for an alert and a recalibration."""
        for answer in ("fail", "pass"):
            self._due_jobs()
            self._endpoint.answer = lambda request, answer=answer: answer
            request_check(self._workspace, OPERATOR, SET, "second")
            self._due_jobs()
        self._due_jobs()

    def _due_jobs(self) -> None:
        for job in due_jobs(self._workspace):
            self._job(job)

    def _job(self, job: Job) -> None:
        self._timings.call(f"job {job.kind}", partial(perform, self._workspace, job))

    def _move(self, spare_database: str) -> None:
        self._cli(f"holdout retire {SET} calibration/1")
        self._cli(f"export {SET}", self._home / "export")
        self._cli("campaign withdraw simulated-1 --yes")
        self._cli("backup", self._home / "backup.db")
        elsewhere = environment(self._home / "restored", spare_database)
        self._cli("restore", self._home / "backup.db", env=elsewhere)

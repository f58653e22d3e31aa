"""A set's judges on a team's server, with the methods of `judges.service.LocalJudges`."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import JsonValue

from judgeops.accounts.address import segment
from judgeops.errors import UnavailableError
from judgeops.files.items import item_json
from judgeops.jobs.judge_runs import JudgeRunJob
from judgeops.judges.calls import Progress
from judgeops.judges.editing import JudgeSaved
from judgeops.judges.grading.grade import GradeRequest, Grading
from judgeops.judges.overview import Judges
from judgeops.judges.run import JudgeRun, RunRequest
from judgeops.model.records import Item
from judgeops.probes.results import ProbeReport, ProbeRequest
from judgeops.remote.client import Remote

_POLL_SECONDS = 0.5
_QUEUED_SECONDS = 300
_SUMMED = ("calls", "input_tokens", "output_tokens")


class RemoteJudges:
    def __init__(self, remote: Remote, name: str) -> None:
        self._remote, self._path = remote, f"/sets/{segment(name)}"

    def summaries(self, judge: str | None) -> Judges:
        return self._remote.get(f"{self._path}/judges", Judges, judge=judge)

    def save(self, judge: str, changes: Mapping[str, JsonValue]) -> JudgeSaved:
        path = f"{self._path}/judges/{segment(judge)}"
        return self._remote.post(path, JudgeSaved, json=dict(changes))

    def run(self, judge: str | None, request: RunRequest, progress: Progress) -> JudgeRun:
        """The server runs it as a job, which goes on if this process ends."""
        body = request.model_dump(mode="json") | {"judge": judge}
        job = self._remote.post(f"{self._path}/judge-runs", JudgeRunJob, json=body)
        patience = time.monotonic() + _QUEUED_SECONDS
        while job.state in ("queued", "running"):
            if job.state == "queued" and time.monotonic() > patience:
                raise UnavailableError(
                    "The server has not started the run yet. It stays queued there: give the same "
                    "command later to wait for it."
                )
            time.sleep(_POLL_SECONDS)
            job = self._remote.get(f"{self._path}/judge-runs/{job.id}", JudgeRunJob)
        if job.result is None:
            raise UnavailableError(job.error or "The run failed on the server.")
        return JudgeRun.model_validate(job.result)

    def probe(
        self,
        judge: str | None,
        request: ProbeRequest,
        cases: Sequence[Item] | None,
        progress: Progress,
    ) -> ProbeReport:
        body = request.model_dump(mode="json") | {"judge": judge}
        body["cases"] = None if cases is None else list(map(item_json, cases))
        return self._remote.post(f"{self._path}/probes", ProbeReport, json=body)

    def grade(
        self, judge: str | None, outputs: Sequence[Item], request: GradeRequest, progress: Progress
    ) -> Grading:
        """The server grades for a short while per request, so ask until it has finished."""
        body: dict[str, Any] = request.model_dump(mode="json") | {"judge": judge}
        sent = {"outputs": list(map(item_json, outputs))}
        parts = [self._remote.post(f"{self._path}/gradings", Grading, json=body | sent)]
        total = parts[0].reused + parts[0].calls + parts[0].remaining
        while (last := parts[-1]).paused:
            progress(total - last.remaining, total)
            if request.max_calls is not None:
                body["max_calls"] -= last.calls
            named = {"candidate": last.candidate}
            parts.append(self._remote.post(f"{self._path}/gradings", Grading, json=body | named))
        totals = {name: sum(getattr(part, name) for part in parts) for name in _SUMMED}
        return parts[-1].model_copy(update=totals | {"reused": parts[0].reused})

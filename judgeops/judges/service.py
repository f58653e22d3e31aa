"""The operations on one stored set's judges. `remote.judges` offers the same over HTTP.

Each is imported when it is used, since a run needs none of the statistics that the others load.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from judgeops.validation import validated

if TYPE_CHECKING:
    from pydantic import JsonValue

    from judgeops.access import Actor
    from judgeops.judges.calls import Progress
    from judgeops.judges.editing import JudgeSaved
    from judgeops.judges.grading.grade import GradeRequest, Grading
    from judgeops.judges.overview import Judges
    from judgeops.judges.run import JudgeRun, RunRequest
    from judgeops.model.records import Item
    from judgeops.probes.results import ProbeReport, ProbeRequest
    from judgeops.workspace import Workspace


@dataclass(frozen=True)
class LocalJudges:
    workspace: Workspace
    actor: Actor
    name: str

    def summaries(self, judge: str | None) -> Judges:
        from judgeops.judges.overview import list_judges

        return list_judges(self.workspace, self.actor, self.name, judge)

    def save(self, judge: str, changes: Mapping[str, JsonValue]) -> JudgeSaved:
        from judgeops.judges.editing import save_judge

        return save_judge(self.workspace, self.actor, self.name, judge, changes)

    def run(self, judge: str | None, request: RunRequest, progress: Progress | None) -> JudgeRun:
        from judgeops.judges.run import run_judge

        options = request.model_dump()
        return run_judge(self.workspace, self.actor, self.name, judge, progress=progress, **options)

    def probe(
        self,
        judge: str | None,
        request: ProbeRequest,
        cases: Sequence[Item] | None,
        progress: Progress | None,
    ) -> ProbeReport:
        from judgeops.probes.probe import probe_set

        return probe_set(self.workspace, self.actor, self.name, judge, request, cases, progress)

    def grade(
        self,
        judge: str | None,
        outputs: Sequence[Item],
        request: GradeRequest,
        progress: Progress | None,
    ) -> Grading:
        from judgeops.judges.grading.grade import grade

        return grade(self.workspace, self.actor, self.name, judge, outputs, request, progress)


def perform(
    workspace: Workspace, actor: Actor, name: str, judge: str, options: Mapping[str, Any]
) -> JudgeRun | ProbeReport:
    """Do what a job's options say: a `RunRequest`, or a `ProbeRequest` with `"job": "probe"`."""
    from judgeops.judges.run import RunRequest
    from judgeops.probes.results import ProbeRequest

    judges, given = LocalJudges(workspace, actor, name), dict(options)
    if given.pop("job", "run") == "probe":
        return judges.probe(judge, validated(ProbeRequest, given, ""), None, None)
    return judges.run(judge, validated(RunRequest, given, ""), None)

"""Store a run's answers, each under the judge version that gave it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from judgeops.access import Actor
from judgeops.judges.calls import CallResult
from judgeops.model.pool import Pool
from judgeops.model.records import Contents
from judgeops.model.versions import JudgeVersion
from judgeops.sets.importing import import_contents
from judgeops.workspace import Workspace


class Recorder:
    """An error names no served model, and must neither split a version nor start an empty one.

    So it joins the model that answered last, and waits until one has. `continued` holds the
    version that the run adds to, for each criterion that has one.
    """

    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        pool: Pool,
        judge: str,
        tag: str,
        continued: Mapping[str, JudgeVersion | None],
    ) -> None:
        self.resolved = self.unresolved = self.outages = 0
        self._workspace, self._actor, self._pool = workspace, actor, pool
        self._judge, self._tag, self._continued = judge, tag, continued
        self._latest: str | None = None
        self._answered = False
        self._waiting: list[CallResult] = []

    def add(self, answers: Iterable[CallResult]) -> None:
        for answer in answers:
            if self._latest and answer.served_model not in (None, self._latest):
                self._store(self._waiting)  # apart, so that the later model is the current one
            self._waiting.append(answer)
            self.resolved += answer.value is not None
            self.unresolved += answer.value is None
            self.outages += answer.outage
            self._answered |= bool(answer.value or answer.served_model)
            self._latest = answer.served_model or self._latest
        if self._answered:
            self._store(self._waiting)

    def finish(self, unasked: Iterable[CallResult] = ()) -> None:
        """If no model ever answered, keep the attempts only where they displace no version."""
        reached = any(answer.problem != "unreachable" for answer in self._waiting)
        self._store(
            answer
            for answer in (*self._waiting, *unasked)
            if self._answered
            or self._continued[answer.call.criterion]
            or (reached and not self._pool.versions_of(self._judge, answer.call.criterion))
        )

    def _store(self, answers: Iterable[CallResult]) -> None:
        """The versions are named in full, since the definition may be edited during the run."""
        definition, verdicts = self._pool.definition, []
        versions: dict[tuple[str, str | None], JudgeVersion] = {}
        for answer in answers:
            criterion = answer.call.criterion
            continued = self._continued[criterion]
            served = (
                answer.served_model
                or self._latest
                or (continued.served_model if continued else None)
            )
            if (criterion, served) not in versions:
                versions[criterion, served] = JudgeVersion.configured(
                    definition, self._judge, criterion, served_model=served, tag=self._tag
                ).among(self._pool.versions, definition)
            version = versions[criterion, served].id
            verdicts.append(
                replace(answer.verdict(self._judge), version=version, served_model=served)
            )
        if verdicts:
            contents = Contents(
                definition, verdicts=verdicts, versions=list(versions.values()), declared=False
            )
            import_contents(self._workspace, self._actor, contents)
        self._waiting = []

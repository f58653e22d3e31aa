"""The calls that grading a candidate still needs, and their answers as they are stored."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from judgeops.errors import quoted
from judgeops.holdout.ledger import stored_id
from judgeops.judges.caller import Caller
from judgeops.judges.calls import UNANSWERED, Call, CallResult, orders_of
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.grading.candidates import Candidate, Grades
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.model.versions import TAKEOVER, JudgeVersion
from judgeops.workspace import Workspace


class ModelChangedError(Exception):
    """Another model answered than the one that was calibrated. The message names both."""


@dataclass(frozen=True)
class GradingCalls:
    workspace: Workspace
    definition: SetDefinition
    candidate: Candidate
    versions: Mapping[str, JudgeVersion]
    grades: Mapping[str, Grades]

    @classmethod
    def load(
        cls,
        workspace: Workspace,
        pool: Pool,
        candidate: Candidate,
        versions: Mapping[str, JudgeVersion],
    ) -> "GradingCalls":
        grades = {
            criterion: Grades(workspace, stored_id(pool), candidate.hash, version.id)
            for criterion, version in versions.items()
        }
        return cls(workspace, pool.definition, candidate, versions, grades)

    @property
    def size(self) -> int:
        orders = (orders_of(self.definition.criteria[each]) for each in self.versions)
        return len(self.candidate.gradable) * sum(map(len, orders))

    def calls(self) -> Iterator[Call]:
        """In a stable random order, so that a grading cut short is a random sample. They hold
        only the items' outlines, and `ask` adds the texts."""
        for place, item in sorted(self.candidate.gradable, key=lambda at: digest(at[1].id)):
            for criterion, grades in self.grades.items():
                for order in orders_of(self.definition.criteria[criterion]):
                    known = grades.latest.get((place, order))
                    if known is None or known["problem"] in UNANSWERED:
                        yield Call(item, criterion, order)

    def ask(self, caller: Caller, calls: Sequence[Call], seconds: float | None) -> bool:
        """Store the answers as they come. True if time ran out first."""
        deadline, items = time.monotonic() + (seconds or float("inf")), self.candidate.items
        places = {item.id: place for place, item in enumerate(self.candidate.outlines)}
        waiting = (replace(call, item=items[places[call.item.id]]) for call in calls)
        expected = {criterion: self._served_model(criterion) for criterion in self.versions}
        timely = iter(lambda: next(waiting, None) if time.monotonic() < deadline else None, None)
        main = next(filter(None, expected.values()), None)
        caller.main_model = MainModel(main, TAKEOVER if main else 0)
        caller.resumes = any(
            known["value"] for grades in self.grades.values() for known in grades.latest.values()
        )
        for batch in caller.batches(timely):
            rows, stranger = [], None
            for answer in batch:
                criterion = answer.call.criterion
                if answer.problem == "fallback" and not (caller.served_models or caller.resumes):
                    raise ModelChangedError(_other(answer.attempts[-2].served_model, main))
                expected[criterion] = expected[criterion] or answer.served_model
                if answer.served_model not in (None, expected[criterion]):
                    stranger = _other(answer.served_model, expected[criterion])
                else:
                    place = places[answer.call.item.id]
                    rows.append(self.grades[criterion].row(place, _record(answer)))
            with self.workspace.db.write() as session:
                session.add_all(rows)
            if stranger:
                raise ModelChangedError(stranger)
        return caller.stopped is None and next(waiting, None) is not None

    def _served_model(self, criterion: str) -> str | None:
        """Imported verdicts may name none. One run must then at least keep to one model."""
        answered = (each["served_model"] for each in self.grades[criterion].latest.values())
        return self.versions[criterion].served_model or next(filter(None, answered), None)


def _other(served_model: str | None, expected: str | None) -> str:
    return f"{quoted(served_model)}, not {quoted(expected)}"


def _record(answer: CallResult) -> dict[str, object]:
    names = ("value", "reason", "probability", "problem", "served_model")
    attempts = [attempt.record() for attempt in answer.attempts]
    return {name: getattr(answer, name) for name in names} | {
        "order": answer.call.order,
        "attempts": attempts,
    }

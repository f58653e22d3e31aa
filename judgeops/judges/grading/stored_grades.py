"""The calls that a grading still needs, and the storing of their answers."""

from collections.abc import Iterator, Mapping
from typing import Any

from judgeops.errors import quoted
from judgeops.holdout.ledger import stored_id
from judgeops.judges.calls import UNANSWERED, Call, CallResult
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.grading.candidates import (
    Candidate,
)
from judgeops.judges.grading.run_files import (
    Grades,
    stored_grades,
)
from judgeops.judges.loop import PlannedCalls
from judgeops.model.erased import is_erased
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.model.scales import Order
from judgeops.model.versions import TAKEOVER, JudgeVersion
from judgeops.store.tables.judges import GradeRow
from judgeops.workspace import Workspace

_Versions = Mapping[str, JudgeVersion]


class ModelChangedError(Exception):
    """The server answered with a model other than the calibrated one. The message names both."""

    def __init__(self, served: str | None, expected: str | None) -> None:
        super().__init__(f"{quoted(served)}, not {quoted(expected)}")


class StoredGrades(PlannedCalls):
    """A grading's calls, stored apart from the set's verdicts. `versions` and `grades` are by
    criterion."""

    def __init__(
        self, workspace: Workspace, pool: Pool, candidate: Candidate, versions: _Versions
    ) -> None:
        self.workspace, self.pool, self.versions = workspace, pool, versions
        self.candidate, self.candidate_hash = candidate, candidate.hash
        self.grades: dict[str, Grades] = {}
        self._row_counts: dict[str, int] = {}
        self._expected_models: dict[str, str | None] = {}
        for criterion, version in versions.items():
            stored = stored_grades(workspace, stored_id(pool), candidate, version)
            self.grades[criterion], self._row_counts[criterion] = stored
            # Imported verdicts may name no model. The grading then keeps to its first one.
            served = (grade["served_model"] for grade in self.grades[criterion].values())
            first_served = next(filter(None, served), None)
            self._expected_models[criterion] = version.served_model or first_served
        self._places = {item.id: place for place, item in candidate.gradable if not is_erased(item)}
        self._questions = [
            (criterion, order)
            for criterion in versions
            for order in pool.definition.criteria[criterion].answer_scale.orders
        ]
        self.planned = len(self._places) * len(self._questions)
        self._main_model = next(filter(None, self._expected_models.values()), None)
        self._main_model_answered = self.has_verdicts()

    def count_missing(self) -> int:
        return sum(len(self._missing_questions(place)) for place in self._places.values())

    def missing_calls(self) -> Iterator[Call]:
        for item_id in sorted(self._places, key=digest):
            place = self._places[item_id]
            for criterion, order in self._missing_questions(place):
                yield Call(self.candidate.items[place], criterion, order)

    def has_verdicts(self) -> bool:
        return any(grade["value"] for grades in self.grades.values() for grade in grades.values())

    def main_model(self) -> MainModel:
        return MainModel(self._main_model, TAKEOVER if self._main_model else 0)

    def store(self, results: list[CallResult]) -> None:
        """Raises ModelChangedError if another model has taken over, or only it answers."""
        self._main_model_answered |= any(result.served_model for result in results)
        rows, changed = [], None
        for result in results:
            if result.problem == "fallback" and not self._main_model_answered:
                raise ModelChangedError(result.attempts[-2].served_model, self._main_model)
            criterion = result.call.criterion
            expected = self._expected_models[criterion] or result.served_model
            self._expected_models[criterion] = expected
            if result.served_model in (None, expected):
                rows.append(self._add(result))
            else:
                changed = ModelChangedError(result.served_model, expected)
        with self.workspace.db.write() as session:
            session.add_all(rows)
        if changed:
            raise changed

    def _missing_questions(self, place: int) -> list[tuple[str, Order | None]]:
        missing = []
        for criterion, order in self._questions:
            grade = self.grades[criterion].get((place, order))
            if grade is None or grade["problem"] in UNANSWERED:
                missing.append((criterion, order))
        return missing

    def _add(self, result: CallResult) -> GradeRow:
        """Add a result to `grades`, and return the row that stores it."""
        call, place = result.call, self._places[result.call.item.id]
        names = ("value", "reason", "probability", "number", "problem", "served_model")
        grade = {name: getattr(result, name) for name in names}
        attempts = [attempt.record() for attempt in result.attempts]
        grade |= {"order": call.order, "attempts": attempts, "referred": result.referred}
        self.grades[call.criterion][place, call.order] = grade
        self._row_counts[call.criterion] += 1
        sequence = self._row_counts[call.criterion]
        return GradeRow(**self._key(call.criterion), sequence=sequence, item=place, answer=grade)

    def _key(self, criterion: str) -> dict[str, Any]:
        version_id = self.versions[criterion].id
        return {"set_id": self.pool.set_id, "hash": self.candidate.hash, "version_id": version_id}

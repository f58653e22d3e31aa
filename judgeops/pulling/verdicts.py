"""Judges' scores as verdicts. One that a person has overridden is still the judge's."""

from collections.abc import Iterable, Iterator

from judgeops.model.identity import fold
from judgeops.model.records import Origin, Verdict
from judgeops.model.versions import by_age
from judgeops.pulling.gathering import Gathering, Scored
from judgeops.pulling.scores import Column, ScoreRules
from judgeops.pulling.traces import Score
from judgeops.store.database import Database
from judgeops.store.items import chunks
from judgeops.store.sets import StoredSet
from judgeops.store.verdicts import microseconds, stored_versions, verdict_history

_Signature = tuple[str | None, str | None]
"""A judge's model, and the tag of its version."""


class PulledVerdicts:
    def __init__(
        self, rules: ScoreRules, origin: Origin, database: Database, stored: StoredSet | None
    ) -> None:
        self._rules, self._origin, self._database, self._stored = rules, origin, database, stored
        self._signatures: dict[str, _Signature] = {}
        with database.read() as session:
            self._versions = list(stored_versions(session, stored.id).values()) if stored else []

    def of(self, traces: Gathering) -> Iterator[Verdict]:
        self._note_first_signatures(traces)
        for chunk in chunks(traces.scored()):
            outdated = self._outdated(chunk)
            for trace in chunk:
                latest = {}
                for score, column in self._judged(trace):
                    verdict = self._verdict(trace.item_id, score, column)
                    asked = self._name(verdict.judge), verdict.criterion
                    latest[*asked, verdict.served_model, verdict.version] = verdict, score
                for verdict, score in latest.values():
                    said = self._name(verdict.judge), verdict.criterion, verdict.reading
                    if (trace.position, microseconds(score.time), *said) not in outdated:
                        yield verdict

    def _judged(self, trace: Scored) -> Iterator[tuple[Score, Column]]:
        for score in trace.scores:
            column = self._rules.columns[score.name, score.kind]
            if column.judged and column.criterion and not (column.only_failures and _said(score)):
                yield score, column

    def _verdict(self, item_id: str, score: Score, column: Column) -> Verdict:
        """A failure that does not say which version failed counts against the one that last
        answered. Under a version of its own, it would be missed from the judge's coverage."""
        signature = score.model, score.version
        if _said(score):
            self._signatures[score.name] = signature
        else:
            last = self._signatures.get(score.name, signature)
            signature = last if score.model in (None, last[0]) and not score.version else signature
            column = self._rules.columns.get((score.name, "judge"), column)
        parser, cell = column.parser, column.cell(score)
        assert parser and column.criterion
        return Verdict(
            item_id,
            column.criterion,
            score.name,
            parser.verdict(cell, self._origin),
            score=parser.score(cell),
            rationale=score.text,
            served_model=signature[0],
            version=signature[1],
            reading=parser.reading,
            time=score.time,
            origin=self._origin,
        )

    def _note_first_signatures(self, traces: Gathering) -> None:
        """For failures that come before any answer: the first answer's, or else the set's."""
        judges = {it.name for it in self._rules.columns.values() if it.judged and it.criterion}
        for trace in traces.scored():
            for score, _ in self._judged(trace):
                if _said(score):
                    self._signatures.setdefault(score.name, (score.model, score.version))
            if judges <= self._signatures.keys():
                return
        for name in judges - self._signatures.keys():
            own = [
                it.version for it in self._versions if fold(it.version.judge) == self._name(name)
            ]
            if own and self._stored:
                current = by_age(own, self._stored.definition)[-1]
                self._signatures[name] = current.served_model, current.tag or None

    def _outdated(self, traces: Iterable[Scored]) -> set[tuple[object, ...]]:
        """The verdicts that were pulled before the rubric or the judge was edited here. Read again,
        they would be credited to the new version."""
        positions = sorted(trace.position for trace in traces if trace.position is not None)
        found: set[tuple[object, ...]] = set()
        for stored in self._versions if positions else ():
            version = stored.version
            if self._stored and not version.matches(self._stored.definition):
                with self._database.read() as session:
                    history = verdict_history(session, stored, positions)
                said = fold(version.judge), version.criterion, version.reading
                found |= {(at, row.time, *said) for at, rows in history.items() for row in rows}
        return found

    def _name(self, judge: str) -> str:
        return fold(self._stored.definition.current_name(judge) if self._stored else judge)


def _said(score: Score) -> bool:
    return score.value not in (None, "")

"""A judge run's workload: calls on a set's items, stored as verdicts of a judge version."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.errors import LimitError
from judgeops.judges.calls import UNANSWERED, Call, CallResult
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.loop import Workload
from judgeops.model.identity import now
from judgeops.model.pool import Pool
from judgeops.model.records import Contents, Verdict
from judgeops.model.scales import Order
from judgeops.model.verdicts import ORDER_CODES, UNRESOLVED, VerdictRows
from judgeops.model.versions import JudgeVersion
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace

MAX_CALLS = 20_000_000
"""Bounds the memory of the array that marks a criterion's missing calls."""


def current_tag(pool: Pool, judge: str) -> str:
    """The tag of the judge's latest version, unless the judge has been changed since."""
    latest = (pool.version(judge, criterion) for criterion in pool.definition.criteria)
    unchanged = [version for version in latest if version and version.matches(pool.definition)]
    return max(unchanged, key=lambda version: str(version.used)).tag if unchanged else ""


def continued_versions(
    pool: Pool, judge: str, criteria: Iterable[str], tag: str, served_model: str | None = None
) -> dict[str, JudgeVersion]:
    """The version that a run adds to, for each criterion that has one.

    It is the latest with today's configuration and this tag, if a model ever answered for it.
    A version that was read from imported scores is never continued.
    """
    continued = {}
    for criterion in criteria:
        for version in reversed(pool.versions_of(judge, criterion)):
            is_alike = version.tag == tag and served_model in (None, version.served_model)
            if is_alike and not version.reading and version.matches(pool.definition):
                if version.served_model or (pool.verdicts(version).rows.value >= 0).any():
                    continued[criterion] = version
                break
    return continued


@dataclass(frozen=True)
class RunScope:
    """The calls that a run covers. `orders` has an entry for each of its criteria."""

    judge: str
    tag: str
    positions: NDArray[np.intp]
    repeats: int
    orders: Mapping[str, Sequence[Order | None]]


class StoredVerdicts(Workload):
    """`versions` holds the version that the run adds to, for each criterion that has one.

    A failed call names no served model, and must neither split a version nor start an empty one.
    So it is stored under the model that answered last, and is held back until one has.
    """

    no_verdict_cause = f"{Workload.no_verdict_cause}. Ask again with --retry-unresolved"

    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        pool: Pool,
        scope: RunScope,
        versions: dict[str, JudgeVersion],
        *,
        retry_unresolved: bool,
    ) -> None:
        self.workspace, self.pool, self.scope, self.versions = workspace, pool, scope, versions
        self._actor = actor
        # Verdicts are credited to the judge as it was called, even if it is edited meanwhile.
        self._first_pool, self._first_versions = pool, versions
        self._missing = {name: self._find_missing(name, retry_unresolved) for name in scope.orders}
        self._missing_at_first = self._missing
        self.planned = sum(missing.size for missing in self._missing.values())
        self._held_back: list[CallResult] = []
        self._open_pairs: dict[tuple[str, str, int], list[Call]] = {}
        self._last_model: str | None = None
        self._model_answered = False

    def rows(self, criterion: str) -> VerdictRows:
        """The continued version's verdicts on the run's items."""
        rows = self.pool.verdicts(self.versions[criterion]).rows
        return rows.take(np.isin(rows.position, self.scope.positions))

    def count_missing(self) -> int:
        return sum(int(missing.sum()) for missing in self._missing.values())

    def has_verdicts(self) -> bool:
        return any((self.rows(criterion).value >= 0).any() for criterion in self.versions)

    def main_model(self) -> MainModel:
        return MainModel.of(self.versions.values())

    def reload(self) -> None:
        scope = self.scope
        self.pool = open_pool(self.workspace, self.pool.definition.name)
        self.versions = continued_versions(self.pool, scope.judge, scope.orders, scope.tag)
        self._missing = {name: self._find_missing(name, False) for name in scope.orders}

    def missing_calls(self) -> Iterator[Call]:
        """Item by item. After a takeover, only calls that the run set out to make."""
        wanted = {name: mask & self._missing_at_first[name] for name, mask in self._missing.items()}
        places = np.flatnonzero(np.any([mask.any(axis=(1, 2)) for mask in wanted.values()], axis=0))
        for place, item in zip(places, self.pool.items(self.scope.positions[places]), strict=True):
            for criterion, orders in self.scope.orders.items():
                for repeat, flags in enumerate(wanted[criterion][place].tolist(), start=1):
                    calls = [
                        Call(item, criterion, order, repeat) for order in compress(orders, flags)
                    ]
                    if len(calls) > 1:
                        self._open_pairs[item.id, criterion, repeat] = calls.copy()
                    yield from calls

    def _find_missing(self, criterion: str, retry_unresolved: bool) -> NDArray[np.bool_]:
        """`missing[item, repeat, order]` marks the calls that have no stored result."""
        positions, repeats = self.scope.positions, self.scope.repeats
        orders = len(self.scope.orders[criterion])
        if len(positions) * repeats * orders > MAX_CALLS:
            raise LimitError(
                f"A run may plan {MAX_CALLS:,} calls for a criterion. Use fewer repeats."
            )
        missing = np.ones((len(positions), repeats, orders), dtype=np.bool_)
        if criterion not in self.versions:
            return missing
        rows = self.rows(criterion)
        side = (rows.order == ORDER_CODES["ba"]).astype(np.intp)  # no recorded order counts as "ab"
        done = rows.value != UNRESOLVED
        if not retry_unresolved:
            done[~done] = self._were_answered(criterion, rows.take(~done))
        done &= (rows.repeat <= repeats) & (side < orders)
        place = np.full(self.pool.size, -1)
        place[positions] = np.arange(len(positions))
        rows = rows.take(done)
        missing[place[rows.position], np.maximum(rows.repeat - 1, 0), side[done]] = False
        return missing

    def _were_answered(self, criterion: str, unresolved: VerdictRows) -> list[bool]:
        """For each unresolved verdict, whether a model read the item and replied."""
        records = self.pool.verdict_records(
            self.versions[criterion], np.unique(unresolved.position)
        )
        unanswered = {
            (position, verdict.repeat, ORDER_CODES[verdict.order])
            for position, verdicts in records.items()
            for verdict in verdicts
            if (verdict.details or {}).get("problem") in UNANSWERED
        }
        keys = zip(unresolved.position, unresolved.repeat, unresolved.order, strict=True)
        return [key not in unanswered for key in keys]

    def store(self, results: list[CallResult]) -> None:
        for result in results:
            if self._last_model and result.served_model not in (None, self._last_model):
                self._write_held_back()  # separately, so that the later model becomes current
            self._held_back.append(result)
            self._last_model = result.served_model or self._last_model
            self._model_answered |= bool(result.value or result.served_model)
            key = (result.call.item.id, result.call.criterion, result.call.repeat)
            if pair := self._open_pairs.get(key):
                pair.remove(result.call)
                if not pair:
                    del self._open_pairs[key]
        if self._model_answered:
            self._write_held_back()

    def flush(self) -> None:
        """One order alone would bias a pair, so an order that a stop cut off is stored as
        unresolved. If no model ever answered, results are stored only if they displace no version.
        """
        was_reached = any(result.problem != "unreachable" for result in self._held_back)
        pairs, self._open_pairs = list(self._open_pairs.values()), {}
        results = self._held_back + [CallResult(pair[0]) for pair in pairs if len(pair) == 1]

        def is_stored(criterion: str) -> bool:
            if self._model_answered or criterion in self._first_versions:
                return True
            return was_reached and not self._first_pool.versions_of(self.scope.judge, criterion)

        self._held_back = [result for result in results if is_stored(result.call.criterion)]
        self._write_held_back()

    def _write_held_back(self) -> None:
        definition = self._first_pool.definition
        versions: dict[tuple[str, str | None], JudgeVersion] = {}
        verdicts = []
        for result in self._held_back:
            criterion = result.call.criterion
            served = result.served_model or self._last_model
            if served is None and criterion in self._first_versions:
                served = self._first_versions[criterion].served_model
            if (criterion, served) not in versions:
                versions[criterion, served] = JudgeVersion.configured(
                    definition, self.scope.judge, criterion, served_model=served, tag=self.scope.tag
                ).among(self._first_pool.versions, definition)
            verdicts.append(as_verdict(result, versions[criterion, served]))
        if verdicts:
            contents = Contents(
                definition, verdicts=verdicts, versions=list(versions.values()), declared=False
            )
            import_contents(self.workspace, self._actor, contents)
        self._held_back = []


def as_verdict(result: CallResult, version: JudgeVersion) -> Verdict:
    details = {
        "problem": result.problem,
        "fingerprint": result.last.fingerprint,
        "attempts": [attempt.record() for attempt in result.attempts],
    }
    return Verdict(
        result.call.item.id,
        result.call.criterion,
        version.judge,
        result.value,
        score=result.probability,
        order=result.call.order,
        repeat=result.call.repeat,
        rationale=result.reason,
        version=version.id,
        served_model=version.served_model,
        details={name: value for name, value in details.items() if value},
        time=now(),
    )

"""The calls of a run on a stored set: those that are missing, and storing their results."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.errors import LimitError
from judgeops.judges.calls import UNANSWERED, Call, CallResult
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.loop import PlannedCalls
from judgeops.judges.run_items import chosen_items
from judgeops.judges.run_request import RunRequest
from judgeops.model.identity import now
from judgeops.model.pool import Pool, Positions
from judgeops.model.records import Contents, Verdict
from judgeops.model.scales import Order
from judgeops.model.verdicts import ORDER_CODES, UNRESOLVED, VerdictRows
from judgeops.model.versions import JudgeVersion
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool
from judgeops.workspace import Workspace

MAX_CALLS = 20_000_000
"""Bounds the memory of the array that marks a criterion's missing calls."""


class StoredVerdicts(PlannedCalls):
    """A run's calls, on the items at `positions`. `orders` has an entry for each of its criteria,
    and `versions` holds the version that it adds to, for each criterion that has one.

    A failed call names no served model, and must neither split a version nor start an empty one.
    So it is stored under the model that answered last, and is held back until one has.
    """

    no_verdict_cause = f"{PlannedCalls.no_verdict_cause}. Ask again with `--retry-unresolved`"

    def __init__(
        self,
        workspace: Workspace,
        actor: Actor,
        pool: Pool,
        judge: str,
        tag: str,
        request: RunRequest,
        positions: Positions | None,
        served_model: str | None,
    ) -> None:
        self.workspace, self.pool, self._actor = workspace, pool, actor
        self.judge, self.tag, self.repeats = judge, tag, request.repeats
        self.orders: dict[str, Sequence[Order | None]] = {}
        for criterion in request.criterion_names(pool.definition, judge):
            orders = pool.definition.criteria[criterion].answer_scale.orders
            self.orders[criterion] = orders if request.both_orders else orders[:1]
        self.versions = self._continued_versions(served_model)
        self.split, self.positions = chosen_items(pool, judge, request, positions, self.versions)
        # Verdicts are credited to the judge as it was called, even if it is edited meanwhile.
        self._first_pool, self.first_versions = pool, self.versions
        retry = request.retry_unresolved
        self._missing = {name: self._find_missing(name, retry) for name in self.orders}
        self._missing_at_first = self._missing
        self.planned = sum(missing.size for missing in self._missing.values())
        self._held_back: list[CallResult] = []
        self._open_pairs: dict[tuple[str, str, int], list[Call]] = {}
        self._last_model: str | None = None
        self._model_answered = False

    def _continued_versions(self, served_model: str | None = None) -> dict[str, JudgeVersion]:
        """For each criterion, the latest version with today's configuration and the run's tag, if
        a model ever answered for it. One that was read from imported scores is never continued."""
        pool, continued = self.pool, {}
        for criterion in self.orders:
            for version in reversed(pool.versions_of(self.judge, criterion)):
                is_alike = version.tag == self.tag and served_model in (None, version.served_model)
                if is_alike and not version.reading and version.matches(pool.definition):
                    if version.served_model or (pool.verdicts(version).rows.value >= 0).any():
                        continued[criterion] = version
                    break
        return continued

    def rows(self, criterion: str) -> VerdictRows:
        """The continued version's verdicts on the run's items."""
        rows = self.pool.verdicts(self.versions[criterion]).rows
        return rows.take(np.isin(rows.position, self.positions))

    def count_missing(self) -> int:
        return sum(int(missing.sum()) for missing in self._missing.values())

    def has_verdicts(self) -> bool:
        return any((self.rows(criterion).value >= 0).any() for criterion in self.versions)

    def main_model(self) -> MainModel:
        return MainModel.of(self.versions.values())

    def reload(self) -> None:
        self.pool = open_pool(self.workspace, self.pool.definition.name)
        self.versions = self._continued_versions()
        self._missing = {name: self._find_missing(name, False) for name in self.orders}

    def missing_calls(self) -> Iterator[Call]:
        """Item by item. After a takeover, only calls that the run set out to make."""
        wanted = {name: mask & self._missing_at_first[name] for name, mask in self._missing.items()}
        places = np.flatnonzero(np.any([mask.any(axis=(1, 2)) for mask in wanted.values()], axis=0))
        for place, item in zip(places, self.pool.items(self.positions[places]), strict=True):
            for criterion, orders in self.orders.items():
                for repeat, flags in enumerate(wanted[criterion][place].tolist(), start=1):
                    calls = [Call(item, criterion, way, repeat) for way in compress(orders, flags)]
                    if len(calls) > 1:
                        self._open_pairs[item.id, criterion, repeat] = calls.copy()
                    yield from calls

    def _find_missing(self, criterion: str, retry_unresolved: bool) -> NDArray[np.bool_]:
        """`missing[item, repeat, order]` marks the calls that have no stored result."""
        positions, repeats, orders = self.positions, self.repeats, len(self.orders[criterion])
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
            for position, verdicts in records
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
        results = self._held_back + [CallResult.of(pair[0]) for pair in pairs if len(pair) == 1]

        def is_stored(criterion: str) -> bool:
            if self._model_answered or criterion in self.first_versions:
                return True
            return was_reached and not self._first_pool.versions_of(self.judge, criterion)

        self._held_back = [result for result in results if is_stored(result.call.criterion)]
        self._write_held_back()

    def _write_held_back(self) -> None:
        definition = self._first_pool.definition
        versions: dict[tuple[str, str | None], JudgeVersion] = {}
        verdicts = []
        for result in self._held_back:
            criterion = result.call.criterion
            served = result.served_model or self._last_model
            if served is None and criterion in self.first_versions:
                served = self.first_versions[criterion].served_model
            if (criterion, served) not in versions:
                versions[criterion, served] = JudgeVersion.configured(
                    definition, self.judge, criterion, served_model=served, tag=self.tag
                ).among(self._first_pool.versions, definition)
            verdicts.append(as_verdict(result, versions[criterion, served]))
        if verdicts:
            # Its other judges are left out, since one may have been deleted meanwhile.
            unchanged = definition.model_copy(update={"judges": {}})
            contents = Contents(
                unchanged, verdicts=verdicts, versions=list(versions.values()), declared=False
            )
            import_contents(self.workspace, self._actor, contents, source=None)
        self._held_back = []


def as_verdict(result: CallResult, version: JudgeVersion) -> Verdict:
    details = {
        "problem": result.problem,
        "fingerprint": result.fingerprint,
        "attempts": [attempt.record() for attempt in result.attempts],
    }
    return Verdict(
        result.call.item.id,
        result.call.criterion,
        version.judge,
        result.value,
        score=result.score,
        order=result.call.order,
        repeat=result.call.repeat,
        rationale=result.reason,
        version=version.id,
        served_model=version.served_model,
        details={name: value for name, value in details.items() if value},
        time=now(),
    )

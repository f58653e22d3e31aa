"""Run a judge over a stored set. Running it again makes only the calls that are still missing."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from judgeops.access import Actor
from judgeops.calibration.offline_probes import flip_probe, position_probe
from judgeops.calibration.wording import counted
from judgeops.errors import InputError, LimitError, listed, quoted
from judgeops.holdout.visibility import require_judge, sees_items
from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import OUTAGES, UNANSWERED, Call, CallResult, Progress
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.loop import PlannedCalls, make_missing_calls
from judgeops.judges.member_runs import member_items
from judgeops.judges.prices import SAMPLE, Cost, estimate_for_judge
from judgeops.judges.uses import Purpose, Totals, outcome_notes, summed_totals, totals_of
from judgeops.model.definition import JudgeRole, Name
from judgeops.model.identity import now
from judgeops.model.pool import Pool, Positions
from judgeops.model.records import Contents, Split, Verdict
from judgeops.model.scales import Order
from judgeops.model.verdicts import MISSING, ORDER_CODES, UNRESOLVED, VerdictRows
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure, optional
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import open_pool, stored_set
from judgeops.size_limits import REPEATS
from judgeops.validation import validated
from judgeops.workspace import Workspace

MAX_CALLS = 20_000_000
"""Bounds the memory of the array that marks a criterion's missing calls."""


class RunRequest(CallOptions):
    """The options of `run_judge` that a command, a form or an API request may give."""

    split: Split | None = None
    labelled: bool = False
    tag: Name | None = None
    repeats: Annotated[int, Field(ge=1, le=REPEATS)] = 1
    both_orders: bool = True
    retry_unresolved: bool = False


class JudgeRun(Totals):
    """Of the `planned` verdicts, `reused` were already stored, `graded` and `unresolved` were asked
    for now, and `remaining` are what another run would ask for. `outages` are part of `unresolved`.

    In a dry run, `calls` is the number of calls that the run would make before any retry, and
    `cost` is their estimated cost.
    On a checklist, `checks` counts those of the `items`, and each takes one call.
    `flip_rate` and `contradictions` are by criterion, for repeats and for pairs in both orders.
    """

    set: str
    judge: str
    role: JudgeRole
    finding: str = ""
    split: Split
    tag: str
    dry_run: bool
    items: int
    checks: int | None = optional()
    planned: int
    reused: int
    graded: int = 0
    unresolved: int = 0
    outages: int = 0
    remaining: int
    complete: bool
    versions: dict[str, str]
    served_models: list[str] = []
    fingerprints: list[str] = []
    flip_rate: dict[str, Figure] = {}
    contradictions: dict[str, Figure] = {}
    notes: list[str] = []
    cost: Cost | None = optional()


class StoredVerdicts(PlannedCalls):
    """A run's calls, on the items at `positions`. `orders` has an entry for each of its criteria,
    and `versions` holds the version that it adds to, for each criterion that has one.

    A failed call names no served model, and must neither split a version nor start an empty one.
    So it is stored under the model that answered last, and is held back until one has.
    """

    no_verdict_cause = f"{PlannedCalls.no_verdict_cause}. Ask again with --retry-unresolved"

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
        self.split, self.positions = _chosen_items(pool, judge, request, positions, self.versions)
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
            contents = Contents(
                definition, verdicts=verdicts, versions=list(versions.values()), declared=False
            )
            import_contents(self.workspace, self._actor, contents)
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


def _finding(run: JudgeRun) -> str:
    items = counted(run.items, "item" if run.split == "all" else f"{run.split} item")
    if run.checks is not None:
        items = f"{counted(run.checks, 'check')} of {items}"
    unresolved = f", and left {run.unresolved:,} unresolved" if run.unresolved else ""
    sentences = [f"{run.judge} gave {counted(run.graded, 'verdict')} on {items}{unresolved}."]
    if run.dry_run:
        sentences = [f"{run.judge} would make {counted(run.calls, 'call')} for {items}."]
        if run.cost and run.calls:
            sentences.append(f"They would take {run.cost.tokens_and_price}.")
    elif run.failure:
        sentences.insert(0, f"The run failed: {run.failure}.")
    elif run.complete and not run.calls:
        sentences = [f"{run.judge} had nothing left to grade on {items}."]
    if run.reused:
        sentences.append(f"{counted(run.reused, 'verdict was', 'verdicts were')} already stored.")
    if run.remaining and not run.dry_run:
        if run.stopped == "cap":
            sentences.append("It stopped at the cap on calls.")
        missing = counted(run.remaining, "verdict is", "verdicts are")
        sentences.append(f"{missing} missing: run it again to resume.")
    return " ".join(sentences)


def run_judge(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    *,
    positions: Positions | None = None,
    tag: str | None = None,
    served_model: str | None = None,
    purpose: Purpose = "calibration",
    progress: Progress | None = None,
    **options: object,
) -> JudgeRun:
    """Grade the items that the judge's current version has not answered.

    `options` are fields of `RunRequest`.
    `positions` are graded in the order given. `tag` starts or continues a version of its own, and
    `served_model` names the model that is known to answer now, so that no other's verdicts count.
    """
    actor.require("developer", "run a judge")
    request = validated(RunRequest, options, "")
    if positions is not None:
        actor.require("lead", "run a judge on chosen items")
    definition = stored_set(workspace, name).definition
    judge = definition.judge_name(judge)
    require_judge(actor, definition, judge, "run an evaluation judge on a set")
    run = partial(
        _run_endpoint, workspace, actor, name, tag=tag, purpose=purpose, progress=progress
    )
    if definition.judges[judge].combination:
        result = _run_members(partial(open_pool, workspace, name), judge, request, positions, run)
    else:
        result = run(judge, request, positions, served_model=served_model)
    return result.model_copy(update={"finding": _finding(result)})


def _run_endpoint(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str,
    request: RunRequest,
    positions: Positions | None,
    *,
    tag: str | None,
    purpose: Purpose,
    progress: Progress | None,
    served_model: str | None = None,
) -> JudgeRun:
    dry_run, repeats = request.dry_run, request.repeats
    lock, verb = ("dry-run", "counting calls for") if dry_run else ("judge-run", "running")
    doing = f"{verb} {judge!r} on the set {name!r}"
    with workspace.db.exclusive(lock, name, judge, doing=doing, wait=10):
        pool = open_pool(workspace, name)
        definition = pool.definition
        tag = current_tag(pool, judge) if tag is None else tag
        work = StoredVerdicts(workspace, actor, pool, judge, tag, request, positions, served_model)
        missing = work.count_missing()
        # A cached reply would hide a flip, or give a new version the verdicts of the old one.
        # Repeats are not salted, since the flip rate compares calls with the same prompt.
        fresh = repeats > 1 or request.retry_unresolved
        salted = repeats == 1 and (bool(tag) or purpose == "drift")
        settings = workspace.settings
        with caller_for(settings, pool, judge, request, fresh=fresh, salted=salted) as caller:
            if dry_run:
                calls = missing if request.max_calls is None else min(missing, request.max_calls)
                fields: dict[str, Any] = {"calls": calls, "cost": _cost(actor, work, calls)}
            else:
                may_quote = sees_items(actor, pool, work.positions)
                outcome = make_missing_calls(
                    work, caller, actor, purpose, may_quote=may_quote, progress=progress
                )
                fields = _call_fields(work, caller, may_quote) | {"failure": outcome.failure}
    return JudgeRun(
        set=name,
        judge=judge,
        role=definition.judges[judge].role,
        split=work.split,
        tag=tag,
        dry_run=dry_run,
        items=pool.count_items(work.positions),
        checks=len(work.positions) if definition.has_checklists else None,
        planned=work.planned,
        reused=work.planned - missing,
        remaining=work.count_missing(),
        complete=not work.count_missing(),
        versions={criterion: version.id for criterion, version in work.versions.items()},
        **fields,
    )


def _cost(actor: Actor, work: StoredVerdicts, calls: int) -> Cost | None:
    """A template's length can depend on an item's words, so a count of tokens could spell out a
    held-out item. Tune items stand in for those that the actor may not read."""
    pool, items = work.pool, work.positions
    if not sees_items(actor, pool, items):
        items = shuffled(pool, pool.within("tune"))
    sample = [
        Call(item, criterion, orders[0])
        for item in pool.items(items[:SAMPLE])
        for criterion, orders in work.orders.items()
    ]
    if not sample:
        return None
    return estimate_for_judge(work.workspace.settings, pool, work.judge, sample, calls)


def _run_members(
    pool: Callable[[], Pool],
    judge: str,
    request: RunRequest,
    positions: Positions | None,
    run: Callable[[str, RunRequest, Positions], JudgeRun],
) -> JudgeRun:
    """A combined judge's verdicts follow from its members', so running it runs them."""
    definition, before = pool().definition, _current(pool(), judge)
    combination = definition.judges[judge].combination
    assert combination is not None
    if request.repeats > 1:
        raise InputError(f"{quoted(judge)} is made from other judges. Repeat those instead.")
    split, items = _chosen_items(pool(), judge, request, positions, before)
    graded_before = _values(pool(), judge, items) != MISSING
    runs: list[JudgeRun] = []
    notes = []
    for member, reaching in member_items(combination, items, pool, at_most=request.dry_run):
        if not definition.can_call(member):
            if (_values(pool(), member, reaching, combination.criterion) == MISSING).any():
                notes.append(f"{member} names no endpoint. Import its missing verdicts.")
        elif len(reaching) and not any(earlier.failure for earlier in runs):
            cap = request.max_calls and request.max_calls - sum(earlier.calls for earlier in runs)
            update = {"criteria": (combination.criterion,), "max_calls": cap}
            runs.append(run(member, request.model_copy(update=update), reaching))
    after, values = _current(pool(), judge), _values(pool(), judge, items)
    # A member's outage leaves the judge a verdict from the others, until the member is asked again.
    remaining = max([int((values == MISSING).sum()), *(done.remaining for done in runs)])
    remaining = min(remaining, len(items))
    is_same = [v.id for v in after.values()] == [v.id for v in before.values()]
    reused = graded_before & is_same
    if request.dry_run and len(combination.stages) > 1 and remaining:
        notes.append("That is at most: later stages get only the items that earlier ones pass on.")
    costs = [done.cost for done in runs if done.cost]
    return JudgeRun(
        **summed_totals(runs),
        cost=sum(costs, Cost()) if runs and len(costs) == len(runs) else None,
        set=definition.name,
        judge=judge,
        role=definition.judges[judge].role,
        split=split,
        tag=next((done.tag for done in runs if done.tag), ""),
        dry_run=request.dry_run,
        items=len(items),
        planned=len(items),
        reused=int(reused.sum()),
        graded=int((~reused & (values >= 0)).sum()),
        unresolved=int((~reused & (values == UNRESOLVED)).sum()),
        outages=sum(done.outages for done in runs),
        remaining=remaining,
        complete=not remaining,
        versions={criterion: version.id for criterion, version in after.items()},
        notes=[*(f"{done.judge}: {note}" for done in runs for note in done.notes), *notes],
    )


def _current(pool: Pool, judge: str) -> dict[str, JudgeVersion]:
    """By criterion, the judge's versions that today's configuration describes."""
    latest = (pool.version(judge, criterion) for criterion in pool.definition.criteria)
    return {v.criterion: v for v in latest if v and v.matches(pool.definition)}


def _values(
    pool: Pool, judge: str, items: NDArray[np.intp], criterion: str | None = None
) -> NDArray[np.int8]:
    version = _current(pool, judge).get(criterion or pool.definition.criteria_of(judge)[0])
    return (
        pool.verdicts(version).values[items] if version else np.full(len(items), MISSING, np.int8)
    )


def _chosen_items(
    pool: Pool,
    judge: str,
    request: RunRequest,
    positions: Positions | None,
    versions: Mapping[str, JudgeVersion],
) -> tuple[Split, NDArray[np.intp]]:
    criteria = request.criterion_names(pool.definition, judge)
    if positions is not None:
        return "all", np.array(list(dict.fromkeys(map(int, positions))), dtype=np.intp)
    split = request.split or _default_split(pool, judge, versions.values())
    return split, _items_in(pool, split, criteria if request.labelled else [])


def _default_split(pool: Pool, judge: str, versions: Iterable[JudgeVersion]) -> Split:
    """A development version runs on tune until it has been run on the holdout."""
    if pool.holdout.all() or not pool.holdout.any():
        return "all"
    if pool.definition.judges[judge].role == "evaluation":
        return "holdout"
    graded = (pool.verdicts(version).rows.position for version in versions)
    return "all" if any(pool.holdout[positions].any() for positions in graded) else "tune"


def shuffled(pool: Pool, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The chosen items' positions, family by family in a stable random order."""
    positions = np.flatnonzero(chosen)
    low_bits = pool.family[positions].astype(np.uint32)  # the high bits decide the split
    return positions[np.argsort(low_bits, kind="stable")]


def _items_in(pool: Pool, split: Split, labelled_on: Sequence[str]) -> NDArray[np.intp]:
    chosen = pool.within(split)
    if labelled_on:
        has_label = [pool.labels[criterion].reference != MISSING for criterion in labelled_on]
        chosen = chosen & np.any(has_label, axis=0)
    if not chosen.any():
        what = "labelled items" if labelled_on else "items"
        where = "" if split == "all" else f" in the {split} split"
        raise InputError(f"The set {quoted(pool.definition.name)} has no {what}{where}.")
    return shuffled(pool, chosen)


def _call_fields(work: StoredVerdicts, caller: Caller, may_quote: bool) -> dict[str, Any]:
    """The fields of a `JudgeRun` that the calls decide."""
    flip_rates, contradictions = {}, {}
    for criterion in work.versions:
        rows = work.rows(criterion)
        if work.repeats > 1:
            flip_rates[criterion] = flip_probe(work.pool, criterion, rows).probe.figure
        if len(work.orders[criterion]) > 1:
            contradictions[criterion] = position_probe(work.pool, criterion, rows).probe.figure
    notes = outcome_notes(caller, may_quote=may_quote)
    earlier = filter(None, (version.served_model for version in work.first_versions.values()))
    models = list(dict.fromkeys([*earlier, *caller.served_models]))
    if len(models) > 1:
        notes.append(
            f"The server answered as {listed(models)}. Each is a judge version of its own, and "
            "the one that took over last is now the current one."
        )
    return totals_of(caller) | {
        "graded": caller.verdicts,
        "unresolved": caller.problems.total(),
        "outages": sum(caller.problems[problem] for problem in OUTAGES),
        "served_models": list(caller.served_models),
        "fingerprints": list(caller.fingerprints),
        "flip_rate": flip_rates,
        "contradictions": contradictions,
        "notes": notes,
    }


def current_tag(pool: Pool, judge: str) -> str:
    """The tag of the judge's latest version, unless the judge has been changed since."""
    unchanged = _current(pool, judge).values()
    return max(unchanged, key=lambda version: str(version.used)).tag if unchanged else ""

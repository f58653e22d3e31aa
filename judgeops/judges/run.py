"""Run a judge over a stored set. Running it again resumes, and pays only for what is missing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from judgeops.access import Actor
from judgeops.calibration.offline_probes import flip_probe, position_probe
from judgeops.calibration.wording import counted
from judgeops.errors import InputError, listed, quoted
from judgeops.holdout.visibility import require_judge, sees_items
from judgeops.judges.caller import Caller
from judgeops.judges.calls import Call, CallResult, Progress, orders_of
from judgeops.judges.endpoints import MOST_CONCURRENT
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.planning import (
    CallPlan,
    continued_version,
    current_tag,
    default_split,
    plan_calls,
    planned_calls,
)
from judgeops.judges.recording import Recorder
from judgeops.judges.stopping import cause_of
from judgeops.judges.uses import Purpose, Totals, discreet, logged, outcome_notes, totals_of
from judgeops.model.definition import JudgeRole, Name, Spec
from judgeops.model.pool import Pool, Positions
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.sets.opening import open_pool, stored_set
from judgeops.size_limits import REPEATS
from judgeops.workspace import Workspace


class RunRequest(Spec):
    """The options of `run_judge` that a command, a form or an API request may give."""

    criteria: tuple[str, ...] = ()
    split: Split | None = None
    labelled: bool = False
    tag: Name | None = None
    repeats: Annotated[int, Field(ge=1, le=REPEATS)] = 1
    both_orders: bool = True
    max_calls: Annotated[int, Field(ge=0)] | None = None
    concurrency: Annotated[int, Field(ge=1, le=MOST_CONCURRENT)] | None = None
    dry_run: bool = False
    retry_unresolved: bool = False


class JudgeRun(Totals):
    """Of the `planned` verdicts, `reused` were already stored, `graded` and `unresolved` were asked
    for now, and `remaining` are what another run would ask for. `outages` are part of `unresolved`.

    In a dry run, `calls` is the number of calls that the run would make before any retry.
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

    def described(self) -> Self:
        """With its `finding`."""
        items = counted(self.items, "item" if self.split == "all" else f"{self.split} item")
        unresolved = f", and left {self.unresolved:,} unresolved" if self.unresolved else ""
        sentences = [f"{self.judge} gave {counted(self.graded, 'verdict')} on {items}{unresolved}."]
        if self.dry_run:
            sentences = [f"{self.judge} would make {counted(self.calls, 'call')} for {items}."]
        elif self.failure:
            sentences.insert(0, f"The run failed: {self.failure}.")
        elif self.complete and not self.calls:
            sentences = [f"{self.judge} had nothing left to grade on {items}."]
        if self.reused:
            sentences.append(
                f"{counted(self.reused, 'verdict was', 'verdicts were')} already stored."
            )
        if self.remaining and not self.dry_run:
            missing = counted(self.remaining, "verdict is", "verdicts are")
            if self.stopped == "cap":
                sentences.append("It stopped at the cap on calls.")
            sentences.append(f"{missing} missing: run it again to go on.")
        return self.model_copy(update={"finding": " ".join(sentences)})


@dataclass(frozen=True)
class _Scope:
    """What a run covers, whatever has been stored."""

    judge: str
    criteria: Sequence[str]
    tag: str
    positions: NDArray[np.intp]
    repeats: int
    both_orders: bool

    def versions(self, pool: Pool, served: str | None = None) -> dict[str, JudgeVersion | None]:
        return {
            each: continued_version(pool, self.judge, each, self.tag, served)
            for each in self.criteria
        }

    def plans(
        self, pool: Pool, served: str | None = None, *, retry: bool = False
    ) -> list[CallPlan]:
        return [
            plan_calls(
                pool,
                criterion,
                version,
                self.positions,
                self.repeats,
                orders_of(pool.definition.criteria[criterion], self.both_orders),
                retry_unresolved=retry,
            )
            for criterion, version in self.versions(pool, served).items()
        ]


def require_runnable(actor: Actor, pool: Pool, judge: str | None) -> str:
    """The judge's name, if the actor may run it."""
    actor.require("developer", "run a judge")
    judge = pool.definition.judge_name(judge)
    require_judge(actor, pool.definition, judge, "run an evaluation judge on a set")
    return judge


def run_judge(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    *,
    criteria: Sequence[str] | None = None,
    split: Split | None = None,
    positions: Positions | None = None,
    labelled: bool = False,
    tag: str | None = None,
    served_model: str | None = None,
    repeats: int = 1,
    both_orders: bool = True,
    max_calls: int | None = None,
    concurrency: int | None = None,
    dry_run: bool = False,
    retry_unresolved: bool = False,
    purpose: Purpose = "calibration",
    progress: Progress | None = None,
) -> JudgeRun:
    """Grade the items that the judge's current version has not answered.

    `positions` are graded in the order given. `tag` starts or continues a version of its own, and
    `served_model` names the model that is known to answer now, so that no other's verdicts count.
    """
    actor.require("developer", "run a judge")
    if not 1 <= repeats <= REPEATS:
        raise InputError(f"Repeats must be from 1 to {REPEATS}, not {repeats}.")
    if positions is not None:
        actor.require("lead", "run a judge on chosen items")
    judge = stored_set(workspace, name).definition.judge_name(judge)
    doing = f"{'counting calls for' if dry_run else 'running'} {judge!r} on the set {name!r}"
    with workspace.db.exclusive(
        "dry-run" if dry_run else "judge-run", name, judge, doing=doing, wait=10
    ):
        pool = open_pool(workspace, name)
        require_runnable(actor, pool, judge)
        names = list(dict.fromkeys(map(pool.definition.criterion_name, criteria or ())))
        names = names or list(pool.definition.criteria)
        tag = current_tag(pool, judge) if tag is None else tag
        continued = {
            each: continued_version(pool, judge, each, tag, served_model) for each in names
        }
        if positions is None:
            split = split or default_split(pool, judge, list(continued.values()))
            chosen = _chosen(pool, split, names if labelled else ())
        else:
            split, chosen = "all", np.array(list(dict.fromkeys(map(int, positions))), dtype=np.intp)
        scope = _Scope(judge, names, tag, chosen, repeats, both_orders)
        plans = scope.plans(pool, served_model, retry=retry_unresolved)
        planned, missing = sum(plan.missing.size for plan in plans), _missing(plans)
        result = JudgeRun(
            set=name,
            judge=judge,
            role=pool.definition.judges[judge].role,
            split=split,
            tag=tag,
            dry_run=dry_run,
            items=len(chosen),
            planned=planned,
            reused=planned - missing,
            remaining=missing,
            complete=not missing,
            versions={each: version.id for each, version in continued.items() if version},
        )
        # A replayed reply would hide a flip, or give a new version the verdicts of the old one.
        # Repeats keep one prompt, since the flip rate is that of one and the same call.
        caller = Caller(
            workspace.settings,
            pool.definition,
            judge,
            max_calls=max_calls,
            concurrency=concurrency,
            fresh=repeats > 1 or retry_unresolved,
            salted=repeats == 1 and (bool(tag) or purpose == "drift"),
        )
        with caller:
            if dry_run:
                calls = missing if max_calls is None else min(missing, max_calls)
                return result.model_copy(update={"calls": calls}).described()
            in_full = sees_items(actor, pool, chosen)
            recorder = Recorder(workspace, actor, pool, judge, tag, continued)
            use = logged(workspace, actor, pool.set_id or 0, caller, purpose)
            with use, discreet(judge, in_full=in_full):
                caller.report_to(progress, missing)
                caller.main_model = MainModel.of(continued.values())
                caller.resumes = result.reused > 0
                _grade(caller, recorder, planned_calls(pool, chosen, plans))
                if len(caller.served_models) > 1 and not caller.stopped:
                    _grade_again(open_pool(workspace, name), scope, plans, caller, recorder)
        return _concluded(result, open_pool(workspace, name), scope, caller, recorder, in_full)


def _chosen(pool: Pool, split: Split, labelled_on: Sequence[str]) -> NDArray[np.intp]:
    chosen = pool.within(split)
    if labelled_on:
        chosen = chosen & np.any([pool.labels[c].reference != MISSING for c in labelled_on], axis=0)
    if not chosen.any():
        what = "labelled items" if labelled_on else "items"
        where = "" if split == "all" else f" in the {split} split"
        raise InputError(f"The set {quoted(pool.definition.name)} has no {what}{where}.")
    return shuffled(pool, chosen)


def _missing(plans: Sequence[CallPlan]) -> int:
    return sum(int(plan.missing.sum()) for plan in plans)


def _grade(caller: Caller, recorder: Recorder, calls: Iterable[Call]) -> None:
    """A pair that a stop cuts in half is stored as unresolved: one order alone would bias it."""
    waiting: dict[tuple[str, str, int], list[Call]] = {}
    halved: set[tuple[str, str, int]] = set()

    def watched() -> Iterator[Call]:
        """Looks one call ahead, so that both orders are known once the first is sent."""
        previous: list[Call] = []
        for call in calls:
            waiting.setdefault(_question(call), []).append(call)
            yield from previous
            previous = [call]
        yield from previous

    try:
        for batch in caller.batches(watched()):
            recorder.add(batch)
            for answer in batch:
                key = _question(answer.call)
                waiting[key].remove(answer.call)
                halved.add(key)
                if not waiting[key]:
                    del waiting[key]
                    halved.remove(key)
    finally:
        recorder.finish(CallResult(call) for key in halved for call in waiting[key])


def _grade_again(
    pool: Pool, scope: _Scope, plans: Sequence[CallPlan], caller: Caller, recorder: Recorder
) -> None:
    """Another model took over during the run. Ask it what this run had asked the first one."""
    lacking = [
        replace(plan, missing=plan.missing & now.missing)
        for plan, now in zip(plans, scope.plans(pool), strict=True)
    ]
    _grade(caller, recorder, planned_calls(pool, scope.positions, lacking))


def _question(call: Call) -> tuple[str, str, int]:
    return call.item.id, call.criterion, call.repeat


def _concluded(
    result: JudgeRun, pool: Pool, scope: _Scope, caller: Caller, recorder: Recorder, in_full: bool
) -> JudgeRun:
    versions = {each: version for each, version in scope.versions(pool).items() if version}
    remaining = _missing(scope.plans(pool))
    flips, contradictions, has_verdicts = {}, {}, False
    for criterion, version in versions.items():
        rows = pool.verdicts(version).rows
        rows = rows.take(np.isin(rows.position, scope.positions))
        has_verdicts |= bool((rows.value >= 0).any())
        if scope.repeats > 1:
            flips[criterion] = flip_probe(pool, criterion, rows).probe.figure
        if len(orders_of(pool.definition.criteria[criterion], scope.both_orders)) > 1:
            contradictions[criterion] = position_probe(pool, criterion, rows).probe.figure
    notes = outcome_notes(caller, in_full=in_full)
    earlier = [each.served_model for each in pool.versions if each.id in result.versions.values()]
    models = list(dict.fromkeys([*filter(None, earlier), *caller.served_models]))
    if len(models) > 1:
        notes.append(
            f"The server answered as {listed(models)}. Each is a judge version of its own, and "
            "the one that took over last is now the current one."
        )
    found = {
        "graded": recorder.resolved,
        "unresolved": recorder.unresolved,
        "outages": recorder.outages,
        "remaining": remaining,
        "complete": not remaining,
        "versions": {each: version.id for each, version in versions.items()},
        "served_models": list(caller.served_models),
        "fingerprints": list(caller.fingerprints),
        "flip_rate": flips,
        "contradictions": contradictions,
        "notes": notes,
        "failure": caller.failure or _earlier_failure(caller, has_verdicts),
    }
    return JudgeRun(**dict(result) | totals_of(caller) | found).described()


def _earlier_failure(caller: Caller, has_verdicts: bool) -> str | None:
    """Giving the command again must not turn a failed run into a finished one."""
    if has_verdicts or (caller.stopped == "cap" and not caller.problems):
        return None
    if caller.problems:
        return cause_of(caller.problems)
    return "no stored reply holds a verdict. Ask again with --retry-unresolved"


def shuffled(pool: Pool, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Families in a stable random order, so that a run cut short has graded a random sample."""
    positions = np.flatnonzero(chosen)
    low_bits = pool.family[positions].astype(np.uint32)  # the high bits decide the split
    return positions[np.argsort(low_bits, kind="stable")]

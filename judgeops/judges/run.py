"""Run a judge over a stored set. Running it again makes only the calls that are still missing."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from judgeops.access import Actor
from judgeops.calibration.offline_probes import flip_probe, position_probe
from judgeops.calibration.wording import counted
from judgeops.errors import InputError, listed, quoted
from judgeops.holdout.visibility import require_judge, sees_items
from judgeops.judges.caller import Caller, CallOptions
from judgeops.judges.calls import OUTAGES, Progress
from judgeops.judges.loop import Outcome, make_missing_calls
from judgeops.judges.stored_verdicts import (
    RunScope,
    StoredVerdicts,
    continued_versions,
    current_tag,
)
from judgeops.judges.uses import Purpose, Totals, outcome_notes, totals_of
from judgeops.model.definition import JudgeRole, Name
from judgeops.model.pool import Pool, Positions
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.sets.opening import open_pool, stored_set
from judgeops.size_limits import REPEATS
from judgeops.validation import validated
from judgeops.workspace import Workspace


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

    def with_finding(self) -> Self:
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
            reused = counted(self.reused, "verdict was", "verdicts were")
            sentences.append(f"{reused} already stored.")
        if self.remaining and not self.dry_run:
            if self.stopped == "cap":
                sentences.append("It stopped at the cap on calls.")
            missing = counted(self.remaining, "verdict is", "verdicts are")
            sentences.append(f"{missing} missing: run it again to resume.")
        return self.model_copy(update={"finding": " ".join(sentences)})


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
    dry_run, repeats = request.dry_run, request.repeats
    if positions is not None:
        actor.require("lead", "run a judge on chosen items")
    judge = stored_set(workspace, name).definition.judge_name(judge)
    lock, verb = ("dry-run", "counting calls for") if dry_run else ("judge-run", "running")
    doing = f"{verb} {judge!r} on the set {name!r}"
    with workspace.db.exclusive(lock, name, judge, doing=doing, wait=10):
        pool = open_pool(workspace, name)
        definition = pool.definition
        require_judge(actor, definition, judge, "run an evaluation judge on a set")
        orders = {}
        for criterion in request.criterion_names(definition):
            all_orders = definition.criteria[criterion].answer_scale.orders
            orders[criterion] = all_orders if request.both_orders else all_orders[:1]
        tag = current_tag(pool, judge) if tag is None else tag
        versions = continued_versions(pool, judge, orders, tag, served_model)
        if positions is None:
            split = request.split or _default_split(pool, judge, versions.values())
            chosen = _items_in(pool, split, labelled_on=list(orders) if request.labelled else [])
        else:
            split, chosen = "all", np.array(list(dict.fromkeys(map(int, positions))), dtype=np.intp)
        scope = RunScope(judge, tag, chosen, repeats, orders)
        workload = StoredVerdicts(
            workspace, actor, pool, scope, versions, retry_unresolved=request.retry_unresolved
        )
        missing = workload.count_missing()
        plan = JudgeRun(
            set=name,
            judge=judge,
            role=definition.judges[judge].role,
            split=split,
            tag=tag,
            dry_run=dry_run,
            items=len(chosen),
            planned=workload.planned,
            reused=workload.planned - missing,
            remaining=missing,
            complete=not missing,
            versions={criterion: version.id for criterion, version in versions.items()},
        )
        # A cached reply would hide a flip, or give a new version the verdicts of the old one.
        # Repeats are not salted, since the flip rate compares calls with the same prompt.
        fresh = repeats > 1 or request.retry_unresolved
        salted = repeats == 1 and (bool(tag) or purpose == "drift")
        settings = workspace.settings
        with Caller(settings, definition, judge, request, fresh=fresh, salted=salted) as caller:
            if dry_run:
                calls = missing if request.max_calls is None else min(missing, request.max_calls)
                return plan.model_copy(update={"calls": calls}).with_finding()
            may_quote = sees_items(actor, pool, chosen)
            outcome = make_missing_calls(
                workload, caller, actor, purpose, may_quote=may_quote, progress=progress
            )
        notes = outcome_notes(caller, may_quote=may_quote) + _model_notes(versions.values(), caller)
        return _result(plan, workload, caller, outcome, notes)


def shuffled(pool: Pool, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The chosen items' positions, family by family in a stable random order."""
    positions = np.flatnonzero(chosen)
    low_bits = pool.family[positions].astype(np.uint32)  # the high bits decide the split
    return positions[np.argsort(low_bits, kind="stable")]


def _default_split(pool: Pool, judge: str, versions: Iterable[JudgeVersion]) -> Split:
    """A development version runs on tune until it has been run on the holdout."""
    if pool.holdout.all() or not pool.holdout.any():
        return "all"
    if pool.definition.judges[judge].role == "evaluation":
        return "holdout"
    graded = (pool.verdicts(version).rows.position for version in versions)
    return "all" if any(pool.holdout[positions].any() for positions in graded) else "tune"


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


def _model_notes(continued: Iterable[JudgeVersion], caller: Caller) -> list[str]:
    earlier = [version.served_model for version in continued if version.served_model]
    models = list(dict.fromkeys([*earlier, *caller.served_models]))
    if len(models) < 2:
        return []
    return [
        f"The server answered as {listed(models)}. Each is a judge version of its own, and "
        "the one that took over last is now the current one."
    ]


def _result(
    plan: JudgeRun, workload: StoredVerdicts, caller: Caller, outcome: Outcome, notes: list[str]
) -> JudgeRun:
    pool, scope = workload.pool, workload.scope
    flip_rates, contradictions = {}, {}
    for criterion in workload.versions:
        rows = workload.rows(criterion)
        if scope.repeats > 1:
            flip_rates[criterion] = flip_probe(pool, criterion, rows).probe.figure
        if len(scope.orders[criterion]) > 1:
            contradictions[criterion] = position_probe(pool, criterion, rows).probe.figure
    update = totals_of(caller) | {
        "graded": caller.verdicts,
        "unresolved": caller.problems.total(),
        "outages": sum(caller.problems[problem] for problem in OUTAGES),
        "remaining": outcome.remaining,
        "complete": not outcome.remaining,
        "versions": {criterion: version.id for criterion, version in workload.versions.items()},
        "served_models": list(caller.served_models),
        "fingerprints": list(caller.fingerprints),
        "flip_rate": flip_rates,
        "contradictions": contradictions,
        "notes": notes,
        "failure": outcome.failure,
    }
    return JudgeRun(**dict(plan) | update).with_finding()

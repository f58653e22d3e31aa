"""Run a judge over a stored set. Running it again makes only the calls that are still missing."""

from functools import partial
from typing import Any

from judgeops.access import Actor
from judgeops.calibration.offline_probes import flip_probe, position_probe
from judgeops.calibration.wording import counted
from judgeops.errors import listed
from judgeops.holdout.visibility import require_judge, sees_items
from judgeops.judges.caller import Caller
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import OUTAGES, Call, Progress
from judgeops.judges.loop import make_missing_calls
from judgeops.judges.member_runs import run_members
from judgeops.judges.prices import SAMPLE, Cost, estimate_for_judge
from judgeops.judges.run_items import current_tag, shuffled
from judgeops.judges.run_request import JudgeRun, RunRequest
from judgeops.judges.stored_verdicts import StoredVerdicts
from judgeops.judges.uses import Purpose, outcome_notes, totals_of
from judgeops.model.pool import Positions
from judgeops.sets.opening import open_pool, stored_set
from judgeops.validation import validated
from judgeops.workspace import Workspace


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
        result = run_members(partial(open_pool, workspace, name), judge, request, positions, run)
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

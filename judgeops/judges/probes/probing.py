"""Probe a judge on a stored set, a folder or a table."""

from collections.abc import Sequence
from contextlib import ExitStack

from judgeops.access import Actor
from judgeops.holdout.ledger import record_look, stored_id
from judgeops.judges.asking import Progress
from judgeops.judges.probes.prober import Prober
from judgeops.judges.probes.results import ProbeReport, ProbeRequest
from judgeops.judges.uses import discreet, logged
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.store.probes import add_probe, judge_probes, kept_cases
from judgeops.store.tables.judges import ProbeCasesRow
from judgeops.workspace import Workspace

_USE_LABELS = ("position", "length", "self_preference")
"""On the holdout these show error rates, and so count as a try."""


def probe_pool(
    settings: Settings,
    pool: Pool,
    judge: str | None,
    request: ProbeRequest,
    cases: Sequence[Item] | None = None,
    progress: Progress | None = None,
) -> ProbeReport:
    """Probe a judge on a folder or a table. Nothing is stored."""
    prober = Prober(pool, judge, request, progress)
    if cases is not None:
        prober.add_cases(cases)
    with ExitStack() as stack:
        caller = prober.caller(settings)
        return prober.report(stack.enter_context(caller) if caller else None, in_full=True)


def probe_set(
    workspace: Workspace,
    actor: Actor,
    name: str,
    judge: str | None,
    request: ProbeRequest,
    cases: Sequence[Item] | None = None,
    progress: Progress | None = None,
) -> ProbeReport:
    """Probe a judge and store the results. `cases` join those that the set keeps."""
    actor.require("developer", "probe a judge")
    pool = open_pool(workspace, name)
    prober, set_id = Prober(pool, judge, request, progress), stored_id(pool)
    if pool.definition.judges[prober.judge].role == "evaluation":
        actor.require("lead", "probe an evaluation judge")
    with workspace.db.read() as session:
        prober.cases = {each: kept_cases(session, set_id, each) for each in prober.versions}
        prober.earlier = judge_probes(session, set_id, prober.judge)
    if cases is not None:
        actor.require("lead", "add reviewed cases to a set")
        criterion, merged = prober.add_cases(cases)
        if not request.dry_run:
            with workspace.db.write() as session:
                row = ProbeCasesRow(set_id=set_id, criterion=criterion, by=actor.name, cases=merged)
                session.add(row)
    in_full = actor.has("lead") or prober.calling_split == "tune" or not pool.holdout.any()
    with ExitStack() as stack:
        if caller := prober.caller(workspace.settings):
            stack.enter_context(caller)
            stack.enter_context(discreet(prober.judge, in_full=in_full))
        if caller and not request.dry_run:
            stack.enter_context(logged(workspace, actor, set_id, caller, "probe"))
        report = prober.report(caller, in_full=in_full)
    measured = [probe for probe in report.probes if probe.figure.value is not None]
    looked = {p.version for p in measured if p.name in _USE_LABELS and p.split != "tune"}
    record_look(workspace, actor, pool, [each for each in pool.versions if each.id in looked])
    with workspace.db.write() as session:
        for probe in measured:
            add_probe(session, set_id, prober.judge, probe)
    return report

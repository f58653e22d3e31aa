"""Probe a judge on a stored set, a folder or a table."""

from collections.abc import Sequence

from judgeops.access import Actor
from judgeops.calibration.offline_probes import rows_within
from judgeops.calibration.subjects import labelled_holdout
from judgeops.errors import InputError, quoted
from judgeops.holdout.ledger import look, require_tries, stored_id
from judgeops.holdout.probes import visible_probe
from judgeops.holdout.views import Breakdown
from judgeops.holdout.visibility import WITHHELD, require_judge, sees_items
from judgeops.judges.calls import Progress
from judgeops.judges.uses import logged, redacted
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.probes.prober import Prober
from judgeops.probes.results import ProbeReport, ProbeRequest, overall_finding
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.store.probes import add_probe, judge_probes, kept_cases
from judgeops.store.tables.judges import ProbeCasesRow
from judgeops.workspace import Workspace


def probe_pool(
    settings: Settings,
    pool: Pool,
    judge: str | None,
    request: ProbeRequest,
    cases: Sequence[Item] | None = None,
    progress: Progress | None = None,
) -> ProbeReport:
    """Probe a judge on a folder or a table. Nothing is stored."""
    prober = Prober(pool, judge, request)
    if cases is not None:
        prober.add_cases(cases)
    with prober.caller(settings) as caller:
        return prober.report(caller, progress, may_quote=True)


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
    prober, set_id = Prober(pool, judge, request), stored_id(pool)
    require_judge(actor, pool.definition, prober.judge, "probe an evaluation judge")
    with workspace.db.read() as session:
        prober.cases = {key: kept_cases(session, set_id, key) for key in prober.versions}
        prober.earlier = judge_probes(session, set_id, prober.judge)
    if cases is not None:
        actor.require("lead", "add reviewed cases to a set")
        criterion, merged = prober.add_cases(cases)
        if not request.dry_run:
            with workspace.db.write() as session:
                row = ProbeCasesRow(set_id=set_id, criterion=criterion, by=actor.name, cases=merged)
                session.add(row)
    may_quote = sees_items(actor, pool, pool.within(prober.calling_split))
    with prober.caller(workspace.settings) as caller:
        _look(workspace, actor, prober, calls=caller is not None and not may_quote)
        if caller and not request.dry_run:
            context = logged(workspace, actor, set_id, caller, "probe", may_quote=may_quote)
        else:
            context = redacted(prober.judge, may_quote=may_quote or caller is None)
        with context:
            report = prober.report(caller, progress, may_quote=may_quote)
    with workspace.db.write() as session:
        for probe in report.probes:
            if probe.figure.value is not None:
                add_probe(session, set_id, prober.judge, probe)
    visible = (visible_probe(actor, pool, prober.judge, probe) for probe in report.probes)
    probes = list(filter(None, visible))
    if len(probes) == len(report.probes):
        return report.model_copy(update={"probes": probes})
    finding, notes = overall_finding(prober.judge, probes), [*report.notes, WITHHELD]
    return report.model_copy(update={"probes": probes, "finding": finding, "notes": notes})


def _look(workspace: Workspace, actor: Actor, prober: Prober, *, calls: bool) -> None:
    """Pay for the probes that read the holdout's labels. `calls` says that a developer has the
    judge called on held-out items, which are chosen by their labels. A dry run only asks."""
    pool, split = prober.pool, prober.request.split
    tried, breakdowns = [], []
    for criterion, version in prober.versions.items():
        if version and not (prober.pinned or version.matches(pool.definition)):
            version = None
        if version is None and calls and labelled_holdout(pool, criterion).any():
            raise InputError(
                f"Run {quoted(prober.judge)} on {quoted(criterion)} first: probing on the holdout "
                "is a try of a version that has verdicts."
            )
        if version is None:
            continue
        if calls:
            breakdowns.append(Breakdown.calls(version))
        on_tune = prober.calling_split == "tune" and (
            split == "tune" or len(rows_within(pool, version, "tune")) > 0
        )
        if calls or (not on_tune and _reads_labels(pool, criterion, prober.names)):
            tried.append(version)
            if prober.calling_split == "all" and not pool.holdout.all():
                breakdowns.append(Breakdown.both_splits(pool, version))
    (require_tries if prober.request.dry_run else look)(workspace, actor, pool, tried, breakdowns)


def _reads_labels(pool: Pool, criterion: str, names: Sequence[str]) -> bool:
    paired = pool.definition.criteria[criterion].answer_scale.paired
    return "length" in names or "self_preference" in names or (paired and "position" in names)

"""Probe a judge on a stored set, a folder or a table: from stored verdicts, or by calls."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from judgeops.access import Actor
from judgeops.calibration.offline_probes import (
    flip_probe,
    length_probe,
    position_probe,
    rows_within,
    self_preference_probe,
)
from judgeops.calibration.report import answers_rubric
from judgeops.calibration.subjects import labelled_holdout
from judgeops.errors import InputError, listed, quoted
from judgeops.holdout.ledger import look, require_tries, stored_id
from judgeops.holdout.probes import visible_probe
from judgeops.holdout.views import Breakdown
from judgeops.holdout.visibility import WITHHELD, require_judge, sees_items
from judgeops.judges.caller import Caller
from judgeops.judges.calling import caller_for
from judgeops.judges.calls import Progress
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.run_items import current_tag
from judgeops.judges.uses import logged, outcome_notes, redacted, totals_of
from judgeops.model.pool import Pool
from judgeops.model.probes import PROBES, SIGNED_PROBES, Probe
from judgeops.model.records import Item, Split
from judgeops.model.scales import Scale
from judgeops.model.versions import JudgeVersion
from judgeops.probes.calling import PERTURBATIONS, CallingProbes, Case, cases_of, cases_probe
from judgeops.probes.results import ProbeReport, ProbeRequest, overall_finding, stored_examples
from judgeops.sets.opening import open_pool
from judgeops.settings import Settings
from judgeops.store.probes import add_probe, judge_probes, kept_cases
from judgeops.store.tables.judges import ProbeCasesRow
from judgeops.workspace import Workspace


class _Prober:
    """`judge` may pin a version, as NAME@VERSION. By criterion, set `cases` to the reviewed cases
    and `earlier` to the judge's last result on them."""

    def __init__(self, pool: Pool, judge: str | None, request: ProbeRequest) -> None:
        definition = pool.definition
        self.pool, self.request = pool, request
        self.cases: dict[str, list[Case]] = {}
        self.earlier: dict[str, Probe] = {}
        self.pinned = judge is not None and judge not in definition.judges and "@" in judge
        self.judge = definition.judge_name(str(judge).rpartition("@")[0] if self.pinned else judge)
        criteria = request.criterion_names(definition, self.judge)
        self.versions = {name: pool.version(judge or self.judge, name) for name in criteria}
        self.names = [name for name in PROBES if name in (request.probes or PROBES)]
        has_tune = pool.kind == "store" and not pool.holdout.all()
        self.calling_split: Split = request.split or ("tune" if has_tune else "all")

    def add_cases(self, items: Sequence[Item]) -> tuple[str, list[Case]]:
        """Return the cases' criterion, and all its cases."""
        if len(self.versions) > 1:
            raise InputError("Say which criterion the cases are for, with --criterion.")
        (criterion,) = self.versions
        added = cases_of(items, self.pool.definition.criteria[criterion])
        by_id = {case["id"]: case for case in (*self.cases.get(criterion, ()), *added)}
        self.cases[criterion] = list(by_id.values())
        return criterion, self.cases[criterion]

    def caller(self, settings: Settings) -> AbstractContextManager[Caller | None]:
        """A context that gives None if no probe will call the judge."""
        if self._why_no_calls() or {"position", "cases", *PERTURBATIONS}.isdisjoint(self.names):
            return nullcontext()
        caller = caller_for(settings, self.pool, self.judge, self.request, fresh=True)
        caller.main_model = MainModel.of(map(self._current_version, self.versions))
        return caller

    def report(
        self, caller: Caller | None, progress: Progress | None, *, may_quote: bool
    ) -> ProbeReport:
        definition, probes = self.pool.definition, []
        if self.request.dry_run:
            totals: dict[str, Any] = {"calls": self._max_calls() if caller else 0}
            finding = f"Probing would make up to {totals['calls']:,} calls."
        else:
            if caller and progress:
                caller.report_to(progress, self._max_calls())
            for criterion in self.versions:
                limits = definition.probe_limits(criterion)
                for probe in self._probes(criterion, caller):
                    probes.append(probe.model_copy(update={"limit": limits.get(probe.name)}))
            totals = totals_of(caller) if caller else {}
            finding = overall_finding(self.judge, probes, caller.failure if caller else None)
        notes = outcome_notes(caller, may_quote=may_quote) if caller else []
        if (rule := definition.judges[self.judge].combination) and rule.refers:
            notes.append(f"What {self.judge} refers to people counts as answered rightly.")
        has_holdout = self.pool.kind == "store" and self.pool.holdout.any()
        if has_holdout and any(probe.split not in (None, "tune") for probe in probes):
            notes.append("Items of the holdout are counted, and never shown as examples.")
        return ProbeReport(
            **totals,
            set=definition.name,
            judge=self.judge,
            role=definition.judges[self.judge].role,
            finding=finding,
            dry_run=self.request.dry_run,
            probes=probes,
            notes=notes,
        )

    def _why_no_calls(self) -> str | None:
        if not self.pool.definition.can_call(self.judge):
            return "it needs new calls, and the judge names no endpoint"
        if self.pinned:
            return "it needs new calls, and only the current version can be called"
        return None if self.request.calls else "it needs new calls, and none were allowed"

    def _scale(self, criterion: str) -> Scale:
        return self.pool.definition.criteria[criterion].answer_scale

    def _calling_probes(self, criterion: str) -> CallingProbes:
        version = self._current_version(criterion)
        return CallingProbes(self.pool, criterion, version, self.calling_split, self.request.items)

    def _current_version(self, criterion: str) -> JudgeVersion | None:
        """The version with stored verdicts, unless the judge has been changed since."""
        version = self.versions[criterion]
        if version and self.pinned:
            return version if answers_rubric(self.pool, version) else None
        return version if version and version.matches(self.pool.definition) else None

    def _max_calls(self) -> int:
        total = 0
        for criterion in self.versions:
            scale, names = self._scale(criterion), self.names
            of_pairs = "position" in names and scale.paired
            if not of_pairs or self._from_stored("position", criterion).figure.value is not None:
                names = [name for name in names if name != "position"]
            total += self._calling_probes(criterion).max_calls(names)
            if "cases" in names:
                total += len(self.cases.get(criterion, ())) * len(scale.orders)
        return total

    def _probes(self, criterion: str, caller: Caller | None) -> Iterator[Probe]:
        calling = self._calling_probes(criterion)
        for name in self.names:
            if name not in PERTURBATIONS and name != "cases":
                probe = self._from_stored(name, criterion)
                lacks_orders = name == "position" and probe.figure.value is None
                if caller and lacks_orders and self._scale(criterion).paired:
                    probe = self._with_version(calling.position(caller), caller)
                yield probe
            elif caller is None:
                yield Probe.unmeasured(name, criterion, str(self._why_no_calls()))
            elif name == "cases":
                yield self._cases_probe(criterion, caller)
            else:
                yield self._with_version(calling.perturbation(caller, name), caller)

    def _cases_probe(self, criterion: str, caller: Caller) -> Probe:
        cases = self.cases.get(criterion)
        if not cases:
            reason = "the set has no reviewed cases; add some with `--cases FILE`"
            return Probe.unmeasured("cases", criterion, reason)
        earlier = self.earlier.get(criterion)
        probe = cases_probe(caller, criterion, self._scale(criterion), cases, earlier)
        return self._with_version(probe, caller).model_copy(update={"split": None})

    def _from_stored(self, name: str, criterion: str) -> Probe:
        pool, version = self.pool, self._current_version(criterion)
        if version is None:
            reason = f"{quoted(self.judge)} has given no verdicts as it is now; run it first"
            return Probe.unmeasured(name, criterion, reason)
        split = self.calling_split
        if self.request.split is None and not len(rows_within(pool, version, split)):
            split = "holdout"
        if name == "position":
            measured = position_probe(pool, criterion, rows_within(pool, version, split))
        elif name == "flip_rate":
            measured = flip_probe(pool, criterion, rows_within(pool, version, split))
        elif name == "length":
            measured = length_probe(pool, version, split)
        else:
            measured = self_preference_probe(pool, version, split)
        examples = stored_examples(pool, version, measured.suspects)
        update = {"examples": examples, "version": version.id, "split": split}
        return measured.probe.model_copy(update=update)

    def _with_version(self, probe: Probe, caller: Caller) -> Probe:
        """Credit a result to the version that answered, which may not be the one calibrated."""
        if caller.failure:
            return Probe.unmeasured(probe.name, probe.criterion, "its calls failed")
        if len(caller.served_models) > 1:
            reason = f"the server answered as more than one model: {listed(caller.served_models)}"
            return Probe.unmeasured(probe.name, probe.criterion, reason)
        version = self._current_version(probe.criterion)
        served = next(iter(caller.served_models), None)
        if version is None or (served and version.served_model not in (None, served)):
            definition, tag = self.pool.definition, current_tag(self.pool, self.judge)
            version = JudgeVersion.configured(
                definition, self.judge, probe.criterion, served_model=served, tag=tag
            ).among(self.pool.versions, definition)
        return probe.model_copy(update={"version": version.id, "split": self.calling_split})


def probe_pool(
    settings: Settings,
    pool: Pool,
    judge: str | None,
    request: ProbeRequest,
    cases: Sequence[Item] | None = None,
    progress: Progress | None = None,
) -> ProbeReport:
    """Probe a judge on a folder or a table. Nothing is stored."""
    prober = _Prober(pool, judge, request)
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
    prober, set_id = _Prober(pool, judge, request), stored_id(pool)
    require_judge(actor, pool.definition, prober.judge, "probe an evaluation judge")
    with workspace.db.read() as session:
        prober.cases = {key: kept_cases(session, set_id, key) for key in prober.versions}
        stored = judge_probes(session, set_id, prober.judge)
    prober.earlier = {probe.criterion: probe for probe in stored if probe.name == "cases"}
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
    if len(probes) < len(report.probes):
        finding, notes = overall_finding(prober.judge, probes), [*report.notes, WITHHELD]
        report = report.model_copy(update={"finding": finding, "notes": notes})
    return report.model_copy(update={"probes": probes})


def _look(workspace: Workspace, actor: Actor, prober: _Prober, *, calls: bool) -> None:
    """Record a try for the probes that read the holdout's labels, or in a dry run check that one
    is left. `calls` is true if a developer's probes call the judge on held-out items."""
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
        paired = pool.definition.criteria[criterion].answer_scale.paired
        reads_labels = any(
            name in SIGNED_PROBES or (paired and name == "position") for name in prober.names
        )
        if calls or (reads_labels and not on_tune):
            tried.append(version)
            if prober.calling_split == "all" and not pool.holdout.all():
                breakdowns.append(Breakdown.both_splits(pool, version))
    record = require_tries if prober.request.dry_run else look
    record(workspace, actor, pool, tried, breakdowns)

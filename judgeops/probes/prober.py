"""Run each probe in the way that a pool and a judge allow: from stored verdicts, or by calls."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from judgeops.calibration.offline_probes import (
    flip_probe,
    length_probe,
    position_probe,
    rows_within,
    self_preference_probe,
)
from judgeops.calibration.report import answers_rubric
from judgeops.errors import InputError, listed, quoted
from judgeops.judges.caller import Caller
from judgeops.judges.calls import Progress
from judgeops.judges.endpoints import can_call
from judgeops.judges.fallbacks import MainModel
from judgeops.judges.stored_verdicts import current_tag
from judgeops.judges.uses import outcome_notes, totals_of
from judgeops.model.pool import Pool
from judgeops.model.probes import PROBES, Probe
from judgeops.model.records import Item, Split
from judgeops.model.scales import Scale
from judgeops.model.versions import JudgeVersion
from judgeops.probes.calling import CallingProbes
from judgeops.probes.cases import Case, cases_of, cases_probe
from judgeops.probes.examples import stored_examples
from judgeops.probes.perturbations import PERTURBATIONS
from judgeops.probes.results import ProbeReport, ProbeRequest, overall_finding
from judgeops.settings import Settings


class Prober:
    """`judge` may pin a version, as NAME@VERSION. Set `earlier` to the judge's stored results,
    and `cases` to each criterion's reviewed cases."""

    def __init__(self, pool: Pool, judge: str | None, request: ProbeRequest) -> None:
        definition = pool.definition
        self.pool, self.request = pool, request
        self.cases: dict[str, list[Case]] = {}
        self.earlier: Sequence[Probe] = ()
        self.pinned = judge is not None and judge not in definition.judges and "@" in judge
        self.judge = definition.judge_name(str(judge).rpartition("@")[0] if self.pinned else judge)
        criteria = map(definition.criterion_name, request.criteria or definition.criteria)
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
        caller = Caller(
            settings,
            self.pool.definition,
            self.judge,
            max_calls=self.request.max_calls,
            concurrency=self.request.concurrency,
            fresh=True,
        )
        caller.main_model = MainModel.of(map(self._current_version, self.versions))
        return caller

    def report(
        self, caller: Caller | None, progress: Progress | None, *, may_quote: bool
    ) -> ProbeReport:
        definition = self.pool.definition
        probes = []
        totals: dict[str, Any]
        if self.request.dry_run:
            totals = {"calls": self._max_calls() if caller else 0}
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
        if not can_call(self.pool.definition, self.judge):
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
        if version is None:
            return None
        if self.pinned:
            return version if answers_rubric(self.pool, version) else None
        return version if version.matches(self.pool.definition) else None

    def _max_calls(self) -> int:
        total = 0
        for criterion in self.versions:
            scale, names = self._scale(criterion), list(self.names)
            if "position" in names and not (
                scale.paired and self._from_stored("position", criterion).figure.value is None
            ):
                names.remove("position")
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
            reason = "the set has no reviewed cases; add some with --cases FILE or --cases starter"
            return Probe.unmeasured("cases", criterion, reason)
        latest = {(probe.name, probe.criterion): probe for probe in self.earlier}
        earlier = latest.get(("cases", criterion))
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
            version = JudgeVersion.configured(
                self.pool.definition,
                self.judge,
                probe.criterion,
                served_model=served,
                tag=current_tag(self.pool, self.judge),
            ).among(self.pool.versions, self.pool.definition)
        return probe.model_copy(update={"version": version.id, "split": self.calling_split})

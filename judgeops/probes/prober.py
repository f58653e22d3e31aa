"""Run each probe in the way that a pool and a judge allow: from stored verdicts, or by calls."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from judgeops.calibration.offline_probes import (
    Measured,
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
from judgeops.judges.planning import current_tag
from judgeops.judges.uses import outcome_notes, totals_of
from judgeops.model.pool import Pool
from judgeops.model.probes import PROBES, Probe
from judgeops.model.records import Item, Split
from judgeops.model.versions import JudgeVersion
from judgeops.probes.cases import Case, cases_of, cases_probe
from judgeops.probes.changes import CHANGES
from judgeops.probes.examples import stored_examples
from judgeops.probes.results import ProbeReport, ProbeRequest, overall_finding, probe_limit
from judgeops.probes.stress import Stress
from judgeops.settings import Settings


@dataclass
class Prober:
    """`earlier` holds the judge's stored results, and `cases` each criterion's reviewed cases."""

    pool: Pool
    asked_for: str | None
    request: ProbeRequest
    progress: Progress | None = None
    cases: dict[str, list[Case]] = field(default_factory=dict)
    earlier: Sequence[Probe] = ()

    def __post_init__(self) -> None:
        definition, asked = self.pool.definition, self.asked_for
        self.pinned = asked is not None and asked not in definition.judges and "@" in asked
        self.judge = definition.judge_name(str(asked).rpartition("@")[0] if self.pinned else asked)
        criteria = map(definition.criterion_name, self.request.criteria or definition.criteria)
        self.versions = {each: self.pool.version(asked or self.judge, each) for each in criteria}
        self.names = [name for name in PROBES if name in (self.request.probes or PROBES)]
        has_tune = self.pool.kind == "store" and not self.pool.holdout.all()
        self.calling_split: Split = self.request.split or ("tune" if has_tune else "all")

    def add_cases(self, items: Sequence[Item]) -> tuple[str, list[Case]]:
        if len(self.versions) > 1:
            raise InputError("Say which criterion the cases are for, with --criterion.")
        (criterion,) = self.versions
        given = cases_of(items, self.pool.definition.criteria[criterion])
        merged = {case["id"]: case for case in (*self.cases.get(criterion, ()), *given)}
        self.cases[criterion] = list(merged.values())
        return criterion, self.cases[criterion]

    def caller(self, settings: Settings) -> Caller | None:
        calling = {"position", "cases", *CHANGES} & set(self.names)
        if self._why_no_calls() or not calling:
            return None
        caller = Caller(
            settings,
            self.pool.definition,
            self.judge,
            max_calls=self.request.max_calls,
            concurrency=self.request.concurrency,
            fresh=True,
        )
        caller.main_model = MainModel.of(map(self._standing, self.versions))
        return caller

    def report(self, caller: Caller | None, *, in_full: bool) -> ProbeReport:
        definition, dry_run = self.pool.definition, self.request.dry_run
        if caller and self.progress:
            caller.report_to(self.progress, sum(map(self._most_calls, self.versions)))
        found = [] if dry_run else [p for each in self.versions for p in self._probes(each, caller)]
        probes = [
            each.model_copy(update={"limit": probe_limit(definition, each)}) for each in found
        ]
        totals = totals_of(caller) if caller else {}
        if dry_run:
            totals["calls"] = sum(map(self._most_calls, self.versions)) if caller else 0
        notes = outcome_notes(caller, in_full=in_full) if caller else []
        guarded = self.pool.kind == "store" and self.pool.holdout.any()
        if guarded and any(each.split not in (None, "tune") for each in probes):
            notes.append("Items of the holdout are counted, and never shown as examples.")
        return ProbeReport(
            **totals,
            set=definition.name,
            judge=self.judge,
            role=definition.judges[self.judge].role,
            finding=f"Probing would make up to {totals['calls']:,} calls."
            if dry_run
            else overall_finding(self.judge, probes, caller.failure if caller else None),
            dry_run=dry_run,
            probes=probes,
            notes=notes,
        )

    def _why_no_calls(self) -> str | None:
        if not can_call(self.pool.definition, self.judge):
            return "it needs new calls, and the judge names no endpoint"
        if self.pinned:
            return "it needs new calls, and only the current version can be called"
        return None if self.request.calls else "it needs new calls, and none were allowed"

    def _stress(self, criterion: str) -> Stress:
        version = self._standing(criterion)
        return Stress(self.pool, criterion, version, self.calling_split, self.request.items)

    def _standing(self, criterion: str) -> JudgeVersion | None:
        """The version with stored verdicts, unless the judge has been changed since."""
        version = self.versions[criterion]
        if version is None:
            return None
        if self.pinned:
            return version if answers_rubric(self.pool, version) else None
        return version if version.matches(self.pool.definition) else None

    def _most_calls(self, criterion: str) -> int:
        pairwise = self.pool.definition.criteria[criterion].scale == "pairwise"
        asks = pairwise and self._stored("position", criterion).figure.value is None
        names = [name for name in self.names if name != "position" or asks]
        cases = len(self.cases.get(criterion, ())) if "cases" in names else 0
        return self._stress(criterion).most_calls(names) + cases * (1 + pairwise)

    def _probes(self, criterion: str, caller: Caller | None) -> Iterator[Probe]:
        stress, scale = self._stress(criterion), self.pool.definition.criteria[criterion]
        for name in self.names:
            if name not in CHANGES and name != "cases":
                probe = self._stored(name, criterion)
                asks = (
                    name == "position" and scale.scale == "pairwise" and probe.figure.value is None
                )
                yield self._stamped(stress.position(caller), caller) if asks and caller else probe
            elif caller is None:
                yield Probe.unmeasured(name, criterion, str(self._why_no_calls()))
            elif name in CHANGES:
                yield self._stamped(stress.change(caller, name), caller)
            elif cases := self.cases.get(criterion):
                own = (
                    p for p in reversed(self.earlier) if (p.name, p.criterion) == (name, criterion)
                )
                probe = cases_probe(caller, criterion, scale, cases, next(own, None))
                yield self._stamped(probe, caller).model_copy(update={"split": None})
            else:
                reason = (
                    "the set has no reviewed cases; add some with --cases FILE or --cases starter"
                )
                yield Probe.unmeasured(name, criterion, reason)

    def _stored(self, name: str, criterion: str) -> Probe:
        pool, version = self.pool, self._standing(criterion)
        if version is None:
            reason = f"{quoted(self.judge)} has given no verdicts as it is now; run it first"
            return Probe.unmeasured(name, criterion, reason)
        split = self.calling_split
        if self.request.split is None and not len(rows_within(pool, version, split)):
            split = "holdout"
        measured: Measured
        if name in ("position", "flip_rate"):
            measure = position_probe if name == "position" else flip_probe
            measured = measure(pool, criterion, rows_within(pool, version, split))
        else:
            measured = (length_probe if name == "length" else self_preference_probe)(
                pool, version, split
            )
        examples = stored_examples(pool, version, measured.suspects)
        update = {"examples": examples, "version": version.id, "split": split}
        return measured.probe.model_copy(update=update)

    def _stamped(self, probe: Probe, caller: Caller) -> Probe:
        """Credit a result to the version that answered, which may not be the one calibrated."""
        if caller.failure:
            return Probe.unmeasured(probe.name, probe.criterion, "its calls failed")
        version, served = self._standing(probe.criterion), list(caller.served_models)
        if len(served) > 1:
            reason = f"the server answered as more than one model: {listed(served)}"
            return Probe.unmeasured(probe.name, probe.criterion, reason)
        if version is None or (served and version.served_model not in (None, served[0])):
            version = JudgeVersion.configured(
                self.pool.definition,
                self.judge,
                probe.criterion,
                served_model=served[0] if served else None,
                tag=current_tag(self.pool, self.judge),
            ).among(self.pool.versions, self.pool.definition)
        return probe.model_copy(update={"version": version.id, "split": self.calling_split})

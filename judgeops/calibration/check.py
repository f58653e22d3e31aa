"""From the limits' outcomes to one answer: fit, unfit, undecided or stale."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from judgeops.calibration.check_types import Check, LabelsWanted, LimitCheck, Status
from judgeops.calibration.conditions import probe_checks, rater_checks, unmeasured_agreement
from judgeops.calibration.gate import FIRST_LABELS, check_limits
from judgeops.calibration.levels import Levels
from judgeops.calibration.report_types import JudgeFigures
from judgeops.calibration.subjects import (
    Subject,
    chosen_criteria,
    chosen_fields,
    chosen_versions,
    label_notes,
    plain_name,
    version_name,
)
from judgeops.calibration.systems import family_notes
from judgeops.calibration.wording import command, counted, joined, stratum_name, where
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure

ONE_LOOK = (
    "This is one fixed-sample look. Checking again as labels arrive, or trying several judges, "
    "raises the chance of a wrong answer; import the set, and the gate allows for both."
)


@dataclass(frozen=True)
class Candidate:
    """A judge as it was asked for, with its version on each criterion that it has graded."""

    pool: Pool
    judge: str
    criteria: list[str]
    versions: list[JudgeVersion]

    @classmethod
    def of(cls, pool: Pool, judge: str | None, criteria: Sequence[str]) -> "Candidate":
        plain, chosen = plain_name(pool, judge), chosen_criteria(pool, criteria)
        return cls(pool, plain, chosen, chosen_versions(pool, judge or plain, chosen))

    @property
    def name(self) -> str:
        names = (version_name(self.pool, each) for each in self.versions)
        return max(names, key=len, default=self.judge)

    def outdated(self) -> list[str]:
        """Why the verdicts no longer describe the judge, if they do not."""
        criteria = self.pool.definition.criteria
        return [
            f"The rubric of {each.criterion} has changed since {self.name} gave its verdicts."
            if each.rubric != criteria[each.criterion].rubric
            else f"The configuration of {self.name} has changed since it gave its verdicts."
            for each in self.versions
            if not each.matches(self.pool.definition)
        ]

    def answer(self, status: Status, finding: str, reasons: Sequence[str], **rest: Any) -> Check:
        return Check(
            status=status,
            reasons=list(dict.fromkeys(reasons)),
            finding=finding,
            set=self.pool.definition.name,
            judge=self.name,
            role=self.pool.definition.judges[self.judge].role,
            **{"labels_needed": None} | rest,
        )

    def stale(self, reasons: Sequence[str], next_step: str) -> Check:
        finding = f"Nothing vouches for {self.name} now. {reasons[0]}"
        return self.answer("stale", finding, reasons, next_step=next_step)

    def regrade(self) -> str:
        if self.pool.kind == "store" and self.pool.definition.judges[self.judge].endpoint:
            run = command("judge run", self.pool.definition.name, judge=self.judge, split="holdout")
            return f"Grade the holdout with {run}, and check again."
        return "Add the judge's verdicts on the holdout, and check again."


@dataclass(frozen=True)
class Evidence:
    limits: list[LimitCheck] = field(default_factory=list)
    results: list[JudgeFigures] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_pool(
    pool: Pool, judge: str | None = None, *, by: Sequence[str] = (), criteria: Sequence[str] = ()
) -> Check:
    """One look at a table or a folder. `by` adds strata to those that the set declares."""
    candidate = Candidate.of(pool, judge, criteria)
    if reasons := candidate.outdated():
        return candidate.stale(reasons, candidate.regrade())
    fields = chosen_fields(pool, [*pool.definition.strata, *by])
    evidence = weigh(candidate, fields, {}, {})
    evidence.notes[:0] = [*pool.notes, ONE_LOOK]
    return decide(candidate, evidence)


def weigh(
    candidate: Candidate,
    fields: Sequence[str],
    levels: Mapping[str, Levels],
    probes: Mapping[str, Mapping[str, Figure]],
) -> Evidence:
    """Test every limit on the holdout. `levels` and `probes` are by version id."""
    subjects = [Subject(candidate.pool, version, "holdout") for version in candidate.versions]
    evidence = Evidence(notes=list(label_notes(candidate.pool, candidate.criteria, subjects)))
    for subject in subjects:
        evidence.limits.extend(
            check_limits(subject, fields, levels.get(subject.version.id, Levels()))
            + rater_checks(subject, fields)
            + probe_checks(subject, probes.get(subject.version.id, {}))
        )
        evidence.results.extend(subject.rows(fields))
        evidence.notes.extend([*unmeasured_agreement(subject), *family_notes(subject)])
    return evidence


def decide(candidate: Candidate, evidence: Evidence) -> Check:
    name, several = candidate.name, len(candidate.criteria) > 1

    def said(outcome: str) -> list[str]:
        own = (each for each in evidence.limits if each.outcome == outcome)
        reasons = (f"{each.criterion}: " * several + each.reason for each in own)
        return list(dict.fromkeys(reasons))

    shared = {
        "limits": evidence.limits,
        "results": evidence.results,
        "waivers": said("waived"),
        "notes": list(dict.fromkeys(evidence.notes)),
    }
    graded = [version.criterion for version in candidate.versions]
    ungraded = [each for each in candidate.criteria if each not in graded]
    if broken := said("broken"):
        step = "Do not rely on it there. Improve it on the tune split, or try another judge."
        finding = f"{name} is unfit. {broken[0]}"
        return candidate.answer("unfit", finding, broken, labels_needed=0, next_step=step, **shared)
    if ungraded:
        reason = f"{name} has no holdout verdicts on {joined(ungraded)}, so its coverage is 0%."
        step = candidate.regrade() + " Or choose criteria with --criterion." * bool(graded)
        finding = f"It is undecided whether {name} is fit. {reason}"
        return candidate.answer(
            "undecided", finding, [reason, *said("open")], next_step=step, **shared
        )
    if still_open := said("open"):
        wanted, needed = _labels_wanted(evidence)
        finding = f"It is undecided whether {name} is fit. {still_open[0]}"
        return candidate.answer(
            "undecided",
            finding,
            [*still_open, *_shortfall(wanted, needed)],
            labels_needed=needed,
            labels_wanted=wanted,
            next_step=_next_step(candidate, evidence, wanted, needed),
            **shared,
        )
    scope = "in every stratum" if any(row.stratum for row in evidence.results) else "over all items"
    reason = f"Every limit {'that is not waived ' * bool(shared['waivers'])}holds {scope}."
    reasons = [reason, *said("waived"), *(note for note in evidence.notes if "unmeasured" in note)]
    finding = f"{name} is fit. {reason}"
    step = "Use it, and monitor it for drift."
    return candidate.answer("fit", finding, reasons, labels_needed=0, next_step=step, **shared)


def with_drift(check: Check, reasons: Sequence[str], notes: Sequence[str]) -> Check:
    """The answer for a run, given how its outputs differ from the labelled items."""
    update: dict[str, object] = {"notes": [*notes, *check.notes]}
    if reasons:
        update |= {
            "status": "stale",
            "reasons": [*reasons, *(check.reasons if check.status != "fit" else [])],
            "finding": f"Nothing vouches for {check.judge} on these outputs. {reasons[0]}",
            "labels_needed": None,
            "next_step": "Import these outputs, label a sample of them, and check again.",
            "certificate": None,
        }
    return check.model_copy(update=update)


def next_round_size(labelled: int, needed: int) -> int:
    """Small rounds cost fewer labels in all, since each is aimed anew and may settle the gate."""
    return min(needed, max(labelled // 4, FIRST_LABELS))


def _labels_wanted(evidence: Evidence) -> tuple[list[LabelsWanted], int | None]:
    """Fit needs labels wherever a limit is open. If the judge seems to be beyond one, showing
    that may take fewer."""
    unsettled = [each for each in evidence.limits if each.outcome == "open" and each.labels_needed]
    if beyond := [each for each in unsettled if each.seems == "beyond"]:
        unsettled = [min(beyond, key=lambda each: each.labels_needed or 0)]
    spare = {(r.criterion, str(r.stratum)): r.items - r.labelled for r in evidence.results}
    wanted: dict[tuple[str, str], LabelsWanted] = {}
    for each in sorted(unsettled, key=lambda each: each.labels_needed or 0):
        key = (each.criterion, str(each.stratum))
        wanted[key] = LabelsWanted(
            criterion=each.criterion,
            stratum=each.stratum,
            labels=each.labels_needed or 0,
            available=spare.get(key, 0),
        )
    # One labelled item serves every criterion, and one stratum of each field.
    totals: dict[tuple[str, ...], int] = defaultdict(int)
    for own in wanted.values():
        totals[own.criterion, *own.stratum] += own.labels
    ordered = sorted(wanted.values(), key=lambda each: (not each.stratum, -each.labels))
    return ordered, max(totals.values(), default=None)


def _shortfall(wanted: Sequence[LabelsWanted], needed: int | None) -> list[str]:
    if not needed:
        return []
    strata = [each for each in wanted if each.stratum]
    places = joined(f"{each.labels:,} {where(each.stratum)}" for each in strata)
    if sum(each.labels for each in strata) < needed:
        places = f"at least {places}" if strata else "drawn from all items"
    elif len(strata) == 1:
        places = f"all {where(strata[0].stratum)}"
    return [f"About {counted(needed, 'more label')} would settle it: {places}."]


def _next_step(
    candidate: Candidate, evidence: Evidence, wanted: Sequence[LabelsWanted], needed: int | None
) -> str:
    blocked = {each.limit for each in evidence.limits if each.outcome == "open"}
    labelled = any(row.labelled for row in evidence.results)
    if "rater_alpha" in blocked:
        return "Clarify the criterion's guidance, and have the disputed items rated again."
    thin = [r for r in evidence.results if r.labelled and (r.coverage or 0) < r.limits["coverage"]]
    if any(row.unresolved_verdicts > row.unresolved_labels for row in thin):
        return candidate.regrade()
    if thin or (labelled and not needed and "coverage" in blocked):
        return "Adjudicate the tied labels, and check again."
    if not needed:
        return (
            f"Run {command('judge probe', candidate.pool.definition.name, judge=candidate.judge)}."
        )
    if candidate.pool.kind == "store":
        name = candidate.pool.definition.name
        so_far = max((row.labelled for row in evidence.results), default=0)
        first = next_round_size(so_far, needed)
        draw = command("sample", name, judge=candidate.judge, labels=first, aim="decision")
        step = f"Draw the next round with {draw}, and check again once it is labelled."
    else:
        step = f"Label about {counted(needed, 'more item')}, at random within each stratum."
    if short := [stratum_name(each.stratum) for each in wanted if each.available < each.labels]:
        return f"Add items, since too few are left unlabelled in {joined(short, 3)}. {step}"
    return step

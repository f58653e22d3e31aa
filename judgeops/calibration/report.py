"""The report on a pool, whatever it came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.findings import finding
from judgeops.calibration.mistakes import described, mistakes
from judgeops.calibration.mixes import at_mix, mix_field, mix_shares
from judgeops.calibration.raters import rater_agreement
from judgeops.calibration.report_types import CriterionInfo, Disagreement, RaterAgreement, Report
from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.subjects import (
    Subject,
    chosen_criteria,
    chosen_fields,
    chosen_versions,
    default_split,
    label_notes,
    plain_name,
)
from judgeops.calibration.systems import ranking, ranking_findings, system_fields
from judgeops.calibration.wording import counted, joined
from judgeops.holdout import visibility
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.versions import JudgeVersion

EVERYTHING = ReportRequest()
STORED_DISAGREEMENTS = 200


def report_pool(pool: Pool, request: ReportRequest = EVERYTHING) -> Report:
    """The report on a table or a folder, which the user already holds."""
    return ReportPlan.of(pool, request, OPERATOR).report()


@dataclass(frozen=True)
class ReportPlan:
    """A request that is known to be sound and allowed, before any figure has been computed."""

    pool: Pool
    request: ReportRequest
    actor: Actor
    criteria: list[str]
    fields: list[str]
    shown: list[tuple[JudgeVersion, Split]]
    split: Split
    mix: tuple[str, dict[str, float]] | None = None

    @classmethod
    def of(cls, pool: Pool, request: ReportRequest, actor: Actor) -> "ReportPlan":
        criteria = chosen_criteria(pool, request.criteria)
        judges = pool.definition.judges
        names = request.judges or sorted(judges, key=lambda name: (judges[name].role, name))
        versions = {v.id: v for name in names for v in chosen_versions(pool, name, criteria)}
        ordered = sorted(versions.values(), key=lambda each: criteria.index(each.criterion))
        shown = [(each, request.split or default_split(pool, each)) for each in ordered]
        splits = {split for _, split in shown}
        split = splits.pop() if len(splits) == 1 else request.split or "all"
        judged = [(version.judge, own) for version, own in shown]
        held_out = any(
            visibility.is_held_out(actor, pool, *each) for each in [(None, split), *judged]
        )
        if held_out:
            visibility.require_declared(pool, request.by)
        plan = cls(pool, request, actor, criteria, chosen_fields(pool, request.by), shown, split)
        if not request.mix:
            return plan
        field = mix_field(pool, request.mix, plan.fields)
        if held_out:
            visibility.require_declared(pool, [field])
        return replace(plan, mix=(field, mix_shares(pool, request.mix, field, split)))

    def report(self) -> Report:
        subjects = [self._subject(version, split) for version, split in self.shown]
        rows = [subject.rows(self.fields) for subject in subjects]
        found = [finding(own, name_criterion=len(self.criteria) > 1) for own in rows]
        found.sort(key=lambda each: each.gravity, reverse=True)
        rankings = [each for each in map(ranking, filter(self._may_rank, subjects)) if each]
        findings = [each.sentence for each in found] or ["No judge has verdicts to report on."]
        listed = [(subject, *self._disagreements(subject)) for subject in subjects]
        notes = [*self._notes(subjects), *(note for _, _, note in listed if note)]
        criteria = self.pool.definition.criteria
        return Report(
            set=self.pool.definition.name,
            source=self.pool.kind,
            split="mixed" if len({each.split for each in subjects}) > 1 else self.split,
            finding=findings[0],
            findings=list(dict.fromkeys([*findings, *ranking_findings(rankings)])),
            criteria={
                name: CriterionInfo.model_validate(criteria[name], from_attributes=True)
                for name in self.criteria
            },
            results=[row for own in rows for row in own],
            raters=[each for name in self.criteria for each in self._raters(name, subjects)],
            mixes=[at_mix(subject, *self.mix) for subject in subjects] if self.mix else [],
            rankings=rankings,
            disagreements=[each for _, own, _ in listed for each in own],
            notes=list(dict.fromkeys(notes)),
        )

    def _subject(self, version: JudgeVersion, split: Split) -> Subject:
        held_out = visibility.is_held_out(self.actor, self.pool, version.judge, split)
        return Subject(self.pool, version, split, visibility.SMALLEST_STRATUM if held_out else 0)

    def _may_rank(self, subject: Subject) -> bool:
        fields = system_fields(self.pool, subject.criterion)
        return not subject.smallest or all(
            visibility.is_declared(self.pool, each) for each in fields
        )

    def _raters(self, criterion: str, subjects: Sequence[Subject]) -> list[RaterAgreement]:
        judges = {
            each.name: self.pool.verdicts(each.version).values
            for each in subjects
            if (each.version.criterion, each.split) == (criterion, self.split)
        }
        within = self.pool.within(self.split)
        rows = rater_agreement(self.pool, criterion, by=self.fields, within=within, judges=judges)
        smallest = max((each.smallest for each in subjects), default=0)
        return [
            row.model_copy(update={"judges": [e for e in row.judges if e.items >= smallest]})
            for row in rows
        ]

    def _disagreements(self, subject: Subject) -> tuple[list[Disagreement], str]:
        """Those that may be listed, and a note on any that are not."""
        stored, most = self.pool.kind == "store", self.request.disagreements
        asked_by_lead = self.actor.has("lead") and self.request.judges
        if stored and subject.role == "evaluation" and not asked_by_lead:
            return [], "An evaluation judge's disagreements go only to a lead who names it."
        most = STORED_DISAGREEMENTS if stored and most is None else most
        wrong = mistakes(
            self.pool, subject.version, self.pool.within("tune" if stored else subject.split)
        )
        own = described(self.pool, subject.version, subject.name, wrong[:most], self.fields)
        cut = f"{len(own):,} of {subject.name}'s {len(wrong):,} disagreements are listed."
        return own, cut if 0 < len(own) < len(wrong) else ""

    def _notes(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from self.pool.notes
        yield from label_notes(self.pool, self.criteria, subjects)
        graded = {each.version.judge for each in subjects}
        named = [plain_name(self.pool, judge) for judge in self.request.judges]
        if idle := [name for name in named or self.pool.definition.judges if name not in graded]:
            yield f"No verdicts yet from {joined(idle)}."
        for each in subjects:
            if not each.version.matches(self.pool.definition):
                yield f"The verdicts of {each.name} predate its present configuration or rubric."
            sizes = (found.items for f in self.fields for found in each.estimates.by(f).values())
            if any(size < each.smallest for size in sizes):
                yield visibility.WITHHELD
            if not self._may_rank(each):
                yield "Only a lead sees held-out figures by system, which is no declared stratum."
        if self.pool.kind == "store" and self.split != "tune":
            tune = counted(int(self.pool.within("tune").sum()), "item")
            yield f"Disagreements are listed from the tune split only, which has {tune}."

"""The report on a pool, whatever it came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from judgeops.calibration.assisted_labels import with_assisted_labels
from judgeops.calibration.disagreements import described, mistakes
from judgeops.calibration.findings import ReportFinding, finding
from judgeops.calibration.later_items import significant_shift
from judgeops.calibration.mixes import at_mix, mix_field, mix_shares
from judgeops.calibration.raters import rater_agreement
from judgeops.calibration.requests import ReportRequest
from judgeops.calibration.results import (
    CriterionInfo,
    Disagreement,
    RaterAgreement,
    Report,
    Stratum,
)
from judgeops.calibration.subjects import (
    Subject,
    chosen_criteria,
    chosen_fields,
    chosen_versions,
    default_split,
    label_notes,
    plain_name,
    version_name,
)
from judgeops.calibration.systems import ranking, ranking_findings
from judgeops.calibration.wording import counted, joined
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.versions import JudgeVersion

EVERYTHING = ReportRequest()
_LISTED_FROM_STORE = 200
RUN_AGAIN = "Run it again, or import new verdicts."
ALL_WITHHELD = "These figures are withheld. The notes say why."


def report_pool(pool: Pool, request: ReportRequest = EVERYTHING) -> Report:
    """The report on a table or a folder, which the user already holds."""
    return ReportPlan.of(with_assisted_labels(pool), request).report({})


def answers_rubric(pool: Pool, version: JudgeVersion) -> bool:
    """Whether a version's verdicts answer the same question as the labels that count now. They
    do after a rewording only if a lead said that the earlier labels still stand."""
    return pool.definition.criteria[version.criterion].stands(version.rubric)


def old_question_note(pool: Pool, version: JudgeVersion) -> str:
    return (
        f"{version_name(pool, version)} has no figures on {version.criterion}: its verdicts answer "
        f"an earlier wording of that question. {RUN_AGAIN}"
    )


def listing(pool: Pool, request: ReportRequest, split: Split) -> tuple[Split, int | None]:
    """From which split single items are listed, and how many at most. A stored set never lists
    its holdout."""
    if pool.kind != "store":
        return split, request.disagreements
    return "tune", _LISTED_FROM_STORE if request.disagreements is None else request.disagreements


@dataclass(frozen=True)
class Withheld:
    """What to leave out about one version: the figures of `strata`, where {} means all its
    figures; its listed `items`; its `ranking` of systems; and its agreement with raters where
    that rests on fewer than `fewest_items`."""

    strata: Sequence[Stratum] = ()
    items: bool = False
    ranking: bool = False
    fewest_items: int = 0

    def hides(self, stratum: Stratum) -> bool:
        return tuple(stratum.items()) in self._keys

    @cached_property
    def _keys(self) -> set[tuple[tuple[str, str], ...]]:
        return {tuple(stratum.items()) for stratum in self.strata}


@dataclass(frozen=True)
class ReportPlan:
    """What a request is about, before any figure has been computed. `outdated` versions answered
    an earlier question, and are not `shown`."""

    pool: Pool
    request: ReportRequest
    criteria: list[str]
    shown: list[tuple[JudgeVersion, Split]]
    outdated: list[JudgeVersion]
    split: Split
    raters_on_tune: Sequence[str] = ()

    @classmethod
    def of(cls, pool: Pool, request: ReportRequest) -> "ReportPlan":
        criteria = chosen_criteria(pool, request.criteria)
        judges = pool.definition.judges
        names = request.judges or sorted(judges, key=lambda name: (judges[name].role, name))
        versions = {v.id: v for name in names for v in chosen_versions(pool, name, criteria)}
        ordered = sorted(versions.values(), key=lambda v: criteria.index(v.criterion))
        outdated = [version for version in ordered if not answers_rubric(pool, version)]
        shown = [(v, request.split or default_split(pool, v)) for v in ordered if v not in outdated]
        splits = {split for _, split in shown}
        split = splits.pop() if len(splits) == 1 else request.split or "all"
        return cls(pool, request, criteria, shown, outdated, split)

    @cached_property
    def fields(self) -> list[str]:
        return chosen_fields(self.pool, self.request.by)

    @cached_property
    def mix_field(self) -> str | None:
        return mix_field(self.pool, self.request.mix, self.fields) if self.request.mix else None

    @cached_property
    def shares(self) -> dict[str, float]:
        if self.mix_field is None:
            return {}
        return mix_shares(self.pool, self.request.mix, self.mix_field, self.split)

    def validate(self) -> None:
        """Raise now what is wrong with the fields or the mix."""
        _ = self.fields, self.shares

    def report(self, withheld: Mapping[str, Withheld]) -> Report:
        """`withheld` is by version id."""
        self.validate()
        everyone = [Subject(self.pool, version, split) for version, split in self.shown]
        hidden = {subject: withheld.get(subject.version.id, Withheld()) for subject in everyone}
        subjects = [subject for subject in everyone if not hidden[subject].hides({})]
        results, findings, mixes, rankings = [], [], [], []
        for subject in subjects:
            hides = hidden[subject].hides
            rows = [row for row in subject.rows(self.fields) if not hides(row.stratum)]
            results += rows
            summary = finding(rows, name_criterion=len(self.criteria) > 1)
            findings.append(_with_drift(summary, subject, hidden[subject]))
            if not hidden[subject].ranking and (ranked := ranking(subject)):
                rankings.append(ranked)
            field, shares = self.mix_field, self.shares
            if field and not any(hides({field: name}) for name in shares if shares[name]):
                mixes.append(at_mix(subject, field, shares))
        findings.sort(key=lambda summary: summary.gravity, reverse=True)
        sentences = [summary.sentence for summary in findings] or [self._why_no_figures()]

        notes, disagreements = list(self._notes(subjects)), []
        for subject in everyone:
            if not hidden[subject].items:
                listed, total = self._disagreements(subject)
                disagreements += listed
                if 0 < len(listed) < total:
                    notes.append(
                        f"{len(listed):,} of {subject.name}'s {total:,} disagreements are listed."
                    )
        criteria = self.pool.definition.criteria
        return Report(
            set=self.pool.definition.name,
            source=self.pool.kind,
            split="mixed" if len({split for _, split in self.shown}) > 1 else self.split,
            finding=sentences[0],
            findings=list(dict.fromkeys([*sentences, *ranking_findings(self.pool, rankings)])),
            criteria={
                name: CriterionInfo.model_validate(criteria[name], from_attributes=True)
                for name in self.criteria
            },
            results=results,
            raters=[row for name in self.criteria for row in self._raters(name, hidden)],
            mixes=mixes,
            rankings=rankings,
            disagreements=disagreements,
            notes=list(dict.fromkeys(notes)),
        )

    def _why_no_figures(self) -> str:
        if self.shown:
            return ALL_WITHHELD
        if self.outdated:
            return old_question_note(self.pool, self.outdated[0])
        return "No judge has verdicts to report on."

    def _raters(self, criterion: str, hidden: Mapping[Subject, Withheld]) -> list[RaterAgreement]:
        split = "tune" if criterion in self.raters_on_tune else self.split
        subjects = [subject for subject in hidden if subject.version.criterion == criterion]
        judges = {
            subject.name: self.pool.verdicts(subject.version).values
            for subject in subjects
            if subject.split == split
        }
        within = self.pool.within(split)
        rows = rater_agreement(self.pool, criterion, by=self.fields, within=within, judges=judges)
        of_judge = {subject.name: hidden[subject] for subject in subjects}
        on_holdout = [hidden[subject] for subject in subjects if subject.split != "tune"]

        def shown(row: RaterAgreement) -> RaterAgreement:
            beside = [
                judge
                for judge in row.judges
                if judge.items >= of_judge[judge.judge].fewest_items
                and not of_judge[judge.judge].hides(row.stratum)
            ]
            return row.model_copy(update={"judges": beside})

        return [
            shown(row)
            for row in rows
            if not (on_holdout and all(withheld.hides(row.stratum) for withheld in on_holdout))
        ]

    def _disagreements(self, subject: Subject) -> tuple[list[Disagreement], int]:
        """Those that are listed, and how many there are."""
        pool, version = self.pool, subject.version
        split, most = listing(pool, self.request, subject.split)
        wrong = mistakes(pool, version, pool.within(split))
        return described(pool, version, subject.name, wrong[:most], self.fields), len(wrong)

    def _notes(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from self.pool.notes
        yield from label_notes(self.pool, self.criteria, subjects)
        yield from (old_question_note(self.pool, version) for version in self.outdated)
        graded = {version.judge for version in self.outdated} | {v.judge for v, _ in self.shown}
        named = [plain_name(self.pool, judge) for judge in self.request.judges]
        if idle := [name for name in named or self.pool.definition.judges if name not in graded]:
            yield f"No verdicts yet from {joined(idle)}."
        for subject in subjects:
            if not subject.version.matches(self.pool.definition):
                yield f"The verdicts of {subject.name} predate its present configuration or rubric."
        if self.pool.kind == "store" and self.split != "tune":
            tune = counted(int(self.pool.within("tune").sum()), "item")
            yield f"Disagreements are listed from the tune split only, which has {tune}."


def _with_drift(summary: ReportFinding, subject: Subject, withheld: Withheld) -> ReportFinding:
    shift = significant_shift(subject)
    if shift is None or withheld.hides(shift.stratum):
        return summary
    drift = f"{shift.sentence(subject.name)} These figures say nothing of them, so label some."
    return summary._replace(sentence=f"{summary.sentence} {drift}")

"""The report on a pool: each judge's figures, at a task mix too, its disagreements with people,
and a headline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgeops.calibration.check_tags import checklist_sizes, names_tags
from judgeops.calibration.disagreements import described, mistakes
from judgeops.calibration.headline import headline
from judgeops.calibration.raters import rater_agreement
from judgeops.calibration.rating_curves import rating_curve
from judgeops.calibration.results import (
    CriterionInfo,
    RaterAgreement,
    Report,
    ReportRequest,
    Stratum,
    ThinStrata,
)
from judgeops.calibration.subjects import (
    Subject,
    chosen_criteria,
    chosen_fields,
    chosen_versions,
    default_split,
    label_notes,
    plain_name,
    significant_shift,
    version_name,
    with_assisted_labels,
)
from judgeops.calibration.systems import ranking, ranking_findings
from judgeops.calibration.wording import (
    counted,
    joined,
)
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Mask

EVERYTHING = ReportRequest()
_LISTED_FROM_STORE = 200
RUN_AGAIN = "Run it again, or import new verdicts."
ALL_WITHHELD = "These figures are withheld. The notes say why."


def report_pool(pool: Pool, request: ReportRequest = EVERYTHING) -> Report:
    """The report on a table or a folder, which the user already holds."""
    return ReportPlan(with_assisted_labels(pool), request).report({})


def answers_rubric(pool: Pool, version: JudgeVersion) -> bool:
    """Whether a version's verdicts answer the same question as the labels that count now. They
    do after a rewording only if a lead said that the earlier labels still stand."""
    return pool.definition.criteria[version.criterion].stands(version.rubric)


def old_question_note(pool: Pool, version: JudgeVersion) -> str:
    return (
        f"{version_name(pool, version)} has no figures on {version.criterion}: its verdicts answer "
        f"an earlier wording of that question. {RUN_AGAIN}"
    )


def listing(pool: Pool, request: ReportRequest, split: Split) -> tuple[Mask, int | None]:
    """Which items may be listed, and how many at most. A stored set never lists its holdout."""
    if pool.kind != "store":
        return pool.within(split), request.disagreements
    most = _LISTED_FROM_STORE if request.disagreements is None else request.disagreements
    return pool.within("tune"), most


@dataclass(frozen=True)
class Withheld:
    """What to leave out about one version: the figures of `strata`, where {} means all its
    figures; its listed `items`; its `ranking` of systems, or only their ratings `head_to_head`; its
    figures by `tags`; its `curve`; and its agreement with raters where that rests on under
    `fewest_items`."""

    strata: Sequence[Stratum] = ()
    items: bool = False
    ranking: bool = False
    fewest_items: int = 0
    head_to_head: bool = False
    tags: bool = False
    curve: bool = False

    def hides(self, stratum: Stratum) -> bool:
        return stratum in self.strata


class ReportPlan:
    """What a request is about, before any figure has been computed. `outdated` versions answered
    an earlier question, and are not `shown`."""

    def __init__(self, pool: Pool, request: ReportRequest) -> None:
        self.pool, self.request = pool, request
        self.criteria = criteria = chosen_criteria(pool, request.criteria)
        judges = pool.definition.judges
        names = request.judges or sorted(judges, key=lambda name: (judges[name].role, name))
        versions = {v.id: v for name in names for v in chosen_versions(pool, name, criteria)}
        ordered = sorted(versions.values(), key=lambda v: criteria.index(v.criterion))
        self.outdated = [version for version in ordered if not answers_rubric(pool, version)]
        current = (version for version in ordered if version not in self.outdated)
        self.shown = [(v, request.split or default_split(pool, v)) for v in current]
        splits = {split for _, split in self.shown}
        self.split: Split = splits.pop() if len(splits) == 1 else request.split or "all"
        self.raters_on_tune: Sequence[str] = ()

    @cached_property
    def fields(self) -> list[str]:
        return chosen_fields(
            self.pool, [f for f in self.request.by if not names_tags(self.pool, f)]
        )

    @property
    def by_tag(self) -> bool:
        """A checklist is reported by its checks' tags, unless only other fields are asked for."""
        return any(names_tags(self.pool, field) for field in self.request.by or ["check_tag"])

    @cached_property
    def mix_field(self) -> str | None:
        """The field that the task mix is of: the one that its keys name, or that has its values."""
        pool, mix = self.pool, self.request.mix
        if not mix:
            return None
        matches = {
            field: sum(fold(key) in map(fold, pool.field(field).names) for key in mix)
            for field in self.fields
        }
        for field in pool.field_names:
            if all(fold(key).startswith(f"{fold(field)}.") for key in mix):
                return chosen_fields(pool, [field])[0]
        if not matches:
            raise InputError("A task mix needs strata. Name the field with --by.")
        best = [field for field in matches if matches[field] == max(matches.values())]
        if len(best) > 1 and matches[best[0]]:
            raise InputError(
                f"The mix fits the fields {listed(best)}. Write it as FIELD.VALUE=SHARE."
            )
        return best[0]

    @cached_property
    def shares(self) -> dict[str, float]:
        """The task mix as shares that sum to 1, by stratum as the set spells it."""
        if (field := self.mix_field) is None:
            return {}
        values = self.pool.field(field)
        present = np.flatnonzero(np.bincount(values.codes[self.pool.within(self.split)]))
        strata = {fold(values.names[code]): values.names[code] for code in present}
        shares: dict[str, float] = {}
        for key, share in self.request.mix.items():
            name = strata.get(fold(key), strata.get(fold(key).removeprefix(f"{fold(field)}.")))
            if name is None:
                raise NotFoundError(
                    f"The mix names {quoted(key)}, which is no value of {quoted(field)}. "
                    f"The items reported on have: {listed(strata.values())}."
                )
            shares[name] = shares.get(name, 0) + share
        if not (total := sum(shares.values())):
            raise InputError("A task mix needs a share above 0.")
        return {name: share / total for name, share in sorted(shares.items())}

    def validate(self) -> None:
        """Raise now what is wrong with the fields or the mix."""
        _ = self.fields, self.shares

    def report(self, withheld: Mapping[str, Withheld]) -> Report:
        """`withheld` is by version id."""
        self.validate()
        epsilon = self.request.epsilon
        everyone = [Subject(self.pool, *shown, epsilon=epsilon) for shown in self.shown]
        hidden = {subject: withheld.get(subject.version.id, Withheld()) for subject in everyone}
        subjects = [subject for subject in everyone if not hidden[subject].hides({})]
        results, findings, mixes, rankings = [], [], [], []
        thin: list[ThinStrata] = []
        for subject in subjects:
            hides = hidden[subject].hides
            rows = [row for row in subject.rows(self.fields) if not hides(row.stratum)]
            if self.by_tag and not hidden[subject].tags:
                rows += subject.tag_rows()
            results += rows
            thin += filter(None, (subject.thin_strata(field, rows) for field in self.fields))
            unit = self.pool.definition.unit
            gravity, sentence = headline(rows, unit, name_criterion=len(self.criteria) > 1)
            if rows[0].referral_note:
                sentence += f" {rows[0].referral_note}"
            if (shift := significant_shift(subject)) and not hides(shift.stratum):
                drift = shift.sentence(subject.name)
                sentence += f" {drift} These figures say nothing of them, so label some."
            findings.append((gravity, sentence))
            if not hidden[subject].ranking and (
                ranked := ranking(subject, head_to_head=not hidden[subject].head_to_head)
            ):
                rankings.append(ranked)
            field, shares = self.mix_field, self.shares
            if field and not any(hides({field: name}) for name in shares if shares[name]):
                mixes.append(subject.at_mix(field, shares))
        findings.sort(key=lambda finding: finding[0], reverse=True)
        sentences = [sentence for _, sentence in findings] or [self._why_no_figures()]

        notes, disagreements = list(self._notes(subjects)), []
        for subject in everyone:
            if hidden[subject].items:
                continue
            listable, most = listing(self.pool, self.request, subject.split)
            wrong = mistakes(subject, listable)
            page = described(subject, wrong[:most], self.fields)
            disagreements += page
            if 0 < len(page) < len(wrong):
                part = f"{len(page):,} of {subject.name}'s {len(wrong):,}"
                notes.append(f"{part} disagreements are listed.")
        criteria = self.pool.definition.criteria
        return Report(
            set=self.pool.definition.name,
            source=self.pool.kind,
            split="mixed" if len({split for _, split in self.shown}) > 1 else self.split,
            finding=sentences[0],
            findings=list(dict.fromkeys([*sentences, *ranking_findings(self.pool, rankings)])),
            criteria={name: CriterionInfo.of(criteria[name]) for name in self.criteria},
            results=results,
            thin=thin,
            raters=[row for name in self.criteria for row in self._raters(name, hidden)],
            mixes=mixes,
            rankings=rankings,
            curves=list(filter(None, (rating_curve(s) for s in subjects if not hidden[s].curve))),
            disagreements=disagreements,
            notes=list(dict.fromkeys(notes)),
        )

    def _why_no_figures(self) -> str:
        if self.shown:
            return ALL_WITHHELD
        if self.outdated:
            return old_question_note(self.pool, self.outdated[0])
        return "No judge has verdicts to report on."

    def _raters(self, criterion: str, hidden: dict[Subject, Withheld]) -> Iterator[RaterAgreement]:
        split = "tune" if criterion in self.raters_on_tune else self.split
        subjects = [subject for subject in hidden if subject.version.criterion == criterion]
        # A referred item's answer comes from the very raters with whom it would be compared.
        judges = {
            subject.name: np.where(subject.referred, np.nan, subject.numbers)
            if subject.scale.continuous
            else np.where(subject.referred, np.int8(MISSING), subject.verdicts)
            for subject in subjects
            if subject.split == split
        }
        of_judge = {subject.name: hidden[subject] for subject in subjects}
        on_holdout = [hidden[subject] for subject in subjects if subject.split != "tune"]
        within = self.pool.within(split)
        rows = rater_agreement(self.pool, criterion, by=self.fields, within=within, judges=judges)
        for row in rows:
            if on_holdout and all(withheld.hides(row.stratum) for withheld in on_holdout):
                continue
            beside = [
                judge
                for judge in row.judges
                if judge.items >= of_judge[judge.judge].fewest_items
                and not of_judge[judge.judge].hides(row.stratum)
            ]
            yield row.model_copy(update={"judges": beside})

    def _notes(self, subjects: Sequence[Subject]) -> Iterator[str]:
        yield from self.pool.notes
        if self.pool.definition.has_checklists:
            yield from (checklist_sizes(self.pool, self.criteria[0], it.split) for it in subjects)
        yield from label_notes(self.pool, self.criteria, subjects)
        yield from (old_question_note(self.pool, version) for version in self.outdated)
        graded = {version.judge for version in self.outdated} | {v.judge for v, _ in self.shown}
        named = [plain_name(self.pool, judge) for judge in self.request.judges]
        if idle := [name for name in named or self.pool.definition.judges if name not in graded]:
            yield f"No verdicts yet from {joined(idle)}."
        for subject in subjects:
            if subject.version.missed_images:
                yield f"{subject.name} gave these verdicts without seeing the items' images."
            elif not subject.version.matches(self.pool.definition):
                yield f"The verdicts of {subject.name} predate its present configuration or rubric."
        if self.pool.kind == "store" and self.split != "tune":
            tune = counted(int(self.pool.within("tune").sum()), self.pool.definition.unit)
            yield f"Disagreements are listed from the tune split only, which has {tune}."

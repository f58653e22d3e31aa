"""The correctness that people would give a run, allowing for its judges' mistakes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from judgeops.access import OPERATOR
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import joined, percent
from judgeops.holdout.visibility import sees_holdout
from judgeops.model.identity import fold
from judgeops.model.runs import Judgment
from judgeops.model.verdicts import MISSING
from judgeops.results import Figure
from judgeops.runs.averages import weights_of
from judgeops.runs.borrowing import SYSTEM, Strata, borrowed_rates
from judgeops.runs.calibrated import CalibratedJudge, Calibration, JudgedCriterion
from judgeops.runs.own_labels import (
    confirmed_positions,
    labels_at,
    matching_positions,
    visible_positions,
)
from judgeops.runs.results import Evidence
from judgeops.runs.settling import RequiredJudgment, SettledRun
from judgeops.stats import run_correction as correction
from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.run_correction import Judgments, RunTotals, Share
from judgeops.stats.weights import Codes, Mask

_OWN_LABELS = 20
"""With fewer labels on a run's own items, and most of them unlabelled, rates are borrowed."""
_MOST_UNKNOWN = 0.25
_SMALL_PART = 0.05
"""Own labels may leave this much of a run unknown before error rates are borrowed for it."""
WITHHELD = (
    "The set has evidence on this run that only a lead's score may use. Ask a lead to run the "
    "same command."
)


class _RefusedError(Exception):
    """Why there is no corrected figure."""


class _WithheldError(_RefusedError):
    """Only a lead gets the corrected figure."""


@dataclass
class Corrected:
    """Without a `share`, `refusal` says why. `systems` names, for each criterion, the systems
    whose labels corrected it. If `withheld`, a lead's correction would rest on more evidence."""

    share: Share | None = None
    refusal: str = ""
    withheld: bool = False
    evidence: dict[str, Evidence] = field(default_factory=dict)
    systems: dict[str, set[str]] = field(default_factory=dict)
    own_labels: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def borrowed(self) -> bool:
        return "borrowed" in self.evidence.values()

    @property
    def figure(self) -> Figure:
        if self.share is None:
            return Figure.undefined(self.refusal)
        return self.share.within(0, 1).figure()


class Corrector:
    """Corrects runs that were settled together. Their draws are paired."""

    def __init__(self, calibration: Calibration, sheets: Sequence[SettledRun]) -> None:
        self._actor, self._family = calibration.actor, sheets[0].families
        self._boot = Bootstrap(np.arange(max(self._family.values()) + 1), stream="run")

    def correct(
        self, entries: Sequence[RequiredJudgment], graded: Sequence[JudgedCriterion]
    ) -> Corrected:
        result = Corrected()
        try:
            result.share = self._share(entries, graded, result)
        except _WithheldError:
            return Corrected(refusal=WITHHELD, withheld=True)
        except _RefusedError as refused:
            return Corrected(refusal=str(refused), withheld=result.withheld)
        low, high = result.share.bounds()
        if low > 1 or high < 0:
            result.notes.append(
                f"The judge {'passes' if low > 1 else 'fails'} more of this run than its error "
                "rates allow for any system, so it errs differently here."
            )
        return result

    def _share(
        self,
        entries: Sequence[RequiredJudgment],
        graded: Sequence[JudgedCriterion],
        result: Corrected,
    ) -> Share:
        if stale := [each.stale for each in graded if each.stale]:
            raise _RefusedError(stale[0])
        run = Judgments(
            np.array([self._family[entry.task] for entry in entries], dtype=np.intp),
            np.array(weights_of(entries)),
            np.array([entry.score for entry in entries], dtype=np.float64),
        )
        judges = {each.criterion: each for each in graded}
        places: dict[str, list[int]] = defaultdict(list)
        for at, entry in enumerate(entries):
            judged = entry.criterion in judges and entry.state in ("judged", "unresolved")
            places[entry.criterion if judged else ""].append(at)
        total = correction.observed(self._boot, run.take(np.array(places.pop("", []), np.intp)))
        criteria = []
        for criterion, indexes in sorted(places.items()):
            rows = [row for at in indexes if (row := entries[at].judgment)]
            verdicts = run.take(np.array(indexes))
            judge = _able_judge(judges[criterion], verdicts)
            subject = judge.subject
            matching = matching_positions(subject.pool, [subject.version.criterion], rows)
            positions = visible_positions(subject, self._actor, matching)
            result.withheld |= self._lead_knows_more(subject, rows, matching, positions)
            criteria.append((criterion, judge, rows, positions, verdicts))
        for criterion, judge, rows, positions, verdicts in criteria:
            total += self._part(criterion, judge, rows, positions, verdicts, result)
        if total.unknown_share > _MOST_UNKNOWN:
            lacking = "Too much of the run is unresolved, or lies where the judge is uncalibrated."
            raise _RefusedError(" ".join([lacking, *result.notes]))
        if total.unknown_share:
            result.notes.append(
                f"The corrected figure leaves out {percent(total.unknown_share, 1)} of the run, "
                "which is unresolved or not calibrated. Its interval allows for that."
            )
        return correction.corrected_share(self._boot, total, run)

    def _lead_knows_more(
        self, subject: Subject, rows: Sequence[Judgment], matching: Codes, visible: Codes
    ) -> bool:
        """Whether a lead's correction would use other labels or strata. This reads which items
        have a label, and never a label's value or a verdict."""
        if sees_holdout(self._actor):
            return False
        reference = subject.pool.labels[subject.version.criterion].reference
        labelled = (matching >= 0) & (reference[matching] != MISSING)
        if (matching != visible).any() and _are_enough(matching, labelled):
            return True
        as_lead, as_actor = (
            {name: strata.of_rows(name) for name in strata.fields}
            for strata in (
                Strata.of(subject, OPERATOR, rows, matching),
                Strata.of(subject, self._actor, rows, visible),
            )
        )
        return as_lead != as_actor

    def _part(
        self,
        criterion: str,
        judge: CalibratedJudge,
        rows: Sequence[Judgment],
        positions: Codes,
        run: Judgments,
        result: Corrected,
    ) -> RunTotals:
        """One criterion's part of the corrected score. Own labels correct the outputs that they
        could have been drawn from, and error rates the rest."""
        subject = judge.subject
        if not sees_holdout(self._actor) and any(row.item_id for row in rows):
            result.notes.append(
                "Only a lead's score can use held-out labels on the run's own items."
            )
        positions = confirmed_positions(subject, rows, positions, run.score, result.notes)
        strata = Strata.of(subject, self._actor, rows, positions)
        result.systems[criterion] = set(strata.of_rows(SYSTEM) if SYSTEM in strata.fields else ())
        own = labels_at(subject, positions, result.notes)
        has_label = ~np.isnan(own.label)
        result.own_labels[criterion] = len(np.unique(positions[has_label]))
        parts = []
        if _are_enough(positions, has_label):
            sampled, stratum = own.sampled, strata.cells()[strata.items :]
            labelled = correction.by_own_labels(
                self._boot,
                run.take(sampled),
                stratum[sampled],
                own.label[sampled],
                own.stands_for[sampled],
            )
            alone = labelled + correction.observed(self._boot, run.take(~sampled).unknown())
            if alone.unknown_share <= _SMALL_PART or judge.doubt:
                result.evidence[criterion] = "own"
                return alone
            if labelled.unknown_share <= _SMALL_PART and not sampled.all():
                parts.append(labelled)
                rest = [rows[at] for at in np.flatnonzero(~sampled).tolist()]
                run = run.take(~sampled)
                strata = Strata.of(subject, self._actor, rest, positions[~sampled])
                result.notes.append(
                    f"The labels on the run's own items could not have been drawn from "
                    f"{len(rest):,} of its outputs, so they do not speak for those."
                )
        if judge.doubt:
            raise _RefusedError(judge.doubt)
        if not strata.may_show(self._actor, subject):
            raise _WithheldError
        result.evidence[criterion] = "system" if SYSTEM in strata.fields else "borrowed"
        return sum(parts, self._borrowed(judge, run, strata, result.notes))

    def _borrowed(
        self, judge: CalibratedJudge, run: Judgments, strata: Strata, notes: list[str]
    ) -> RunTotals:
        subject = judge.subject
        source = (
            "other outputs of the same system."
            if SYSTEM in strata.fields
            else "other outputs, and is wrong if the judge errs differently on this system. "
            "Label some of the run's own items."
        )
        criterion, declared = subject.version.criterion, subject.pool.definition.strata
        notes.append(f"The correction of {criterion} borrows the error rates from {source}")
        if unused := [n for n in declared if n not in strata.fields and fold(n) != SYSTEM]:
            notes.append(f"It is not made per {joined(unused)}: the run or the set lacks the data.")
        parts = borrowed_rates(subject, strata, run.weight)
        lacking = ~np.any([np.zeros(len(run.weight), np.bool_), *(rows for rows, _ in parts)], 0)
        if lacking.any():
            notes.append(
                f"No labels show that the judge beats chance where {strata.named(lacking)}."
            )
        return correction.by_error_rates(self._boot, run, parts)


def _are_enough(positions: Codes, labelled: Mask) -> bool:
    """Whether a run has own labels enough. An output that several rows repeat has only one."""
    return len(np.unique(positions[labelled])) >= _OWN_LABELS or bool(labelled.mean() >= 0.5)


def _able_judge(graded: JudgedCriterion, run: Judgments) -> CalibratedJudge:
    judge = graded.calibrated
    if judge is None:
        raise _RefusedError(graded.problem)
    if not judge.subject.criterion.passing:
        raise _RefusedError(
            f"The set does not say which values of {graded.criterion} are `passing`."
        )
    if not np.isin(np.nan_to_num(run.score), (0, 1)).all():
        raise _RefusedError(
            f"Only passes and fails can be corrected, and {graded.criterion} has scores. "
            "Use --threshold."
        )
    if judge.hidden:
        raise _WithheldError
    if judge.near_chance:
        raise _RefusedError(judge.doubt)
    return judge

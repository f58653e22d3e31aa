"""The correctness that people would give a run, allowing for its judges' mistakes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from judgeops.calibration.wording import joined, percent
from judgeops.model.identity import fold
from judgeops.model.runs import Judgment
from judgeops.results import Figure
from judgeops.runs.averages import weights_of
from judgeops.runs.borrowing import SYSTEM, Strata, borrowed_rates
from judgeops.runs.calibrated import CalibratedJudge, Calibration, Graded
from judgeops.runs.own_labels import labels_at, own_positions
from judgeops.runs.results import Evidence
from judgeops.runs.settling import Entry, Sheet
from judgeops.stats import run_correction as correction
from judgeops.stats.cells import Floats
from judgeops.stats.figures import interval
from judgeops.stats.run_correction import Bootstrap, Judged, Part

_OWN_LABELS = 20
"""With fewer labels on a run's own items, and most of them unlabelled, rates are borrowed."""
_MOST_UNKNOWN = 0.25


class _RefusedError(Exception):
    """Why there is no corrected figure."""


@dataclass
class Corrected:
    """`shares` is the estimate and then its draws, which borrowed rates can carry beyond 0 or 1.
    Without it, `refusal` says why."""

    shares: Floats | None = None
    refusal: str = ""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    own_labels: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def borrowed(self) -> bool:
        return "borrowed" in self.evidence.values()

    @property
    def figure(self) -> Figure:
        if self.shares is None:
            return Figure.undefined(self.refusal)
        shares = correction.in_range(self.shares)
        return interval(shares[0], shares[1:])


class Corrector:
    """Corrects runs that were settled together. Their draws are paired."""

    def __init__(self, calibration: Calibration, sheets: Sequence[Sheet]) -> None:
        self._actor, self._family = calibration.actor, sheets[0].families
        self._boot = Bootstrap(max(self._family.values()) + 1)

    def correct(self, entries: Sequence[Entry], graded: Sequence[Graded]) -> Corrected:
        result = Corrected()
        try:
            result.shares = self._shares(entries, graded, result)
        except _RefusedError as refused:
            return Corrected(refusal=str(refused))
        low, high = np.quantile(result.shares[1:], (0.025, 0.975))
        if low > 1 or high < 0:
            result.notes.append(
                f"The judge {'passes' if low > 1 else 'fails'} more of this run than its error "
                "rates allow for any system, so it errs differently here."
            )
        return result

    def _shares(
        self, entries: Sequence[Entry], graded: Sequence[Graded], result: Corrected
    ) -> Floats:
        if stale := [each.stale for each in graded if each.stale]:
            raise _RefusedError(stale[0])
        run = Judged(
            np.array([self._family[entry.task] for entry in entries], dtype=np.intp),
            np.array(weights_of(entries)),
            np.array([entry.score for entry in entries], dtype=np.float64),
        )
        judges = {each.criterion: each for each in graded}
        places: dict[str, list[int]] = defaultdict(list)
        for at, entry in enumerate(entries):
            judged = entry.criterion in judges and entry.state in ("judged", "unresolved")
            places[entry.criterion if judged else ""].append(at)
        total = correction.as_given(self._boot, run.take(np.array(places.pop("", []), np.intp)))
        for criterion, own in sorted(places.items()):
            rows = [row for at in own if (row := entries[at].judgment)]
            total += self._part(judges[criterion], rows, run.take(np.array(own)), result)
        if total.unknown_share > _MOST_UNKNOWN:
            lacking = "Too much of the run is unresolved, or lies where the judge is uncalibrated."
            raise _RefusedError(" ".join([lacking, *result.notes]))
        if total.unknown_share:
            result.notes.append(
                f"The corrected figure leaves out {percent(total.unknown_share, 1)} of the run, "
                "which is unresolved or not calibrated. Its interval allows for that."
            )
        return correction.corrected_share(self._boot, total, run)

    def _part(
        self, graded: Graded, rows: Sequence[Judgment], run: Judged, result: Corrected
    ) -> Part:
        """One criterion's part of the corrected score."""
        judge, name = _able_judge(graded, run), graded.criterion
        subject = judge.subject
        positions = own_positions(subject, self._actor, rows, run.verdict, result.notes)
        strata = Strata.of(subject, self._actor, rows, positions)
        label, stands_for = labels_at(subject, positions, result.notes)
        count = result.own_labels[name] = int(np.count_nonzero(~np.isnan(label)))
        if count >= min(_OWN_LABELS, len(rows) / 2):
            stratum = strata.cells()[strata.items :]
            part = correction.from_own_labels(self._boot, run, stratum, label, stands_for)
            if part.unknown_share <= _MOST_UNKNOWN / 5 or judge.doubt:
                result.evidence[name] = "own"
                return part
        if judge.doubt:
            raise _RefusedError(judge.doubt)
        result.evidence[name] = "system" if SYSTEM in strata.fields else "borrowed"
        return self._borrowed(judge, run, strata, result.notes)

    def _borrowed(
        self, judge: CalibratedJudge, run: Judged, strata: Strata, notes: list[str]
    ) -> Part:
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
        return correction.from_error_rates(self._boot, run, parts)


def _able_judge(graded: Graded, run: Judged) -> CalibratedJudge:
    judge = graded.calibrated
    if judge is None:
        raise _RefusedError(graded.problem)
    if not judge.subject.criterion.passing:
        raise _RefusedError(
            f"The set does not say which values of {graded.criterion} are `passing`."
        )
    if not np.isin(np.nan_to_num(run.verdict), (0, 1)).all():
        raise _RefusedError(
            f"Only passes and fails can be corrected, and {graded.criterion} has scores. "
            "Use --threshold."
        )
    if judge.near_chance:
        raise _RefusedError(judge.doubt)
    return judge

"""The correctness that people would give a run, allowing for its judges' mistakes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from judgeops.calibration.estimate import estimate
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import joined, percent, value_name
from judgeops.model.categories import Categories, as_text
from judgeops.model.identity import digest, fold
from judgeops.model.memory import field_value
from judgeops.results import Figure
from judgeops.runs.averages import weights_of
from judgeops.runs.calibrated import CalibratedJudge, Calibration, Graded, error_rates
from judgeops.runs.settling import Entry, Sheet
from judgeops.stats import run_correction as correction
from judgeops.stats.cells import Codes, Floats
from judgeops.stats.figures import interval
from judgeops.stats.run_correction import Bootstrap, Judged, Part

_OWN_LABELS = 20
"""With fewer labels on a run's own items, and most of them unlabelled, rates are borrowed."""
_STRATUM_LABELS = 30
"""Strata with fewer labels share their error rates."""
_SAME_OUTPUTS = 0.85
"""If fewer of the run's verdicts equal the set's, the same ids must mean other outputs."""
_MOST_UNKNOWN = 0.25


@dataclass
class Corrected:
    """`shares` is the estimate and then its draws. Without it, `refusal` says why."""

    shares: Floats | None = None
    refusal: str = ""
    evidence: dict[str, Literal["own", "borrowed"]] = field(default_factory=dict)
    own_labels: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def borrowed(self) -> bool:
        return "borrowed" in self.evidence.values()

    @property
    def figure(self) -> Figure:
        if self.shares is None:
            return Figure.undefined(self.refusal)
        return interval(self.shares[0], self.shares[1:])


class Corrector:
    """Corrects runs that were settled together. Their draws are paired."""

    def __init__(self, calibration: Calibration, sheets: Sequence[Sheet]) -> None:
        self._calibration, self._pool = calibration, calibration.pool
        names = sorted(set(sheets[0].families.values()))
        number = {name: at for at, name in enumerate(names)}
        self._family = {task: number[name] for task, name in sheets[0].families.items()}
        self._boot = Bootstrap(len(names))

    def correct(self, entries: Sequence[Entry], graded: Sequence[Graded]) -> Corrected:
        result = Corrected()
        if stale := [each.stale for each in graded if each.stale]:
            return Corrected(refusal=stale[0])
        judges = {each.criterion: each for each in graded}
        family = np.array([self._family[entry.task] for entry in entries], dtype=np.intp)
        weight = np.array(weights_of(entries))
        score = np.array([entry.score for entry in entries], dtype=np.float64)
        places: dict[str, list[int]] = defaultdict(list)
        for at, entry in enumerate(entries):
            judged = entry.criterion in judges and entry.state in ("judged", "unresolved")
            places[entry.criterion if judged else ""].append(at)
        rest = places.pop("", [])
        total = correction.as_given(self._boot, family[rest], weight[rest], score[rest])
        for criterion, own in sorted(places.items()):
            rows = [entries[at] for at in own]
            part = self._part(judges[criterion], rows, family[own], weight[own], score[own], result)
            if isinstance(part, str):
                return Corrected(refusal=part)
            total += part
        if not entries or total.unknown_share > _MOST_UNKNOWN:
            lacking = (
                "Too much of the run is unresolved, or lies where the judge is not calibrated."
            )
            return Corrected(refusal=" ".join([lacking, *result.notes]))
        if total.unknown_share:
            result.notes.append(
                f"The corrected figure leaves out {percent(total.unknown_share, 1)} of the run, "
                "which is unresolved or not calibrated. Its interval allows for that."
            )
        result.shares = correction.corrected_share(self._boot, total, family, weight)
        return result

    def _part(
        self,
        graded: Graded,
        entries: Sequence[Entry],
        family: Codes,
        weight: Floats,
        verdict: Floats,
        result: Corrected,
    ) -> Part | str:
        """One criterion's part of the corrected score, or why there is none."""
        judge, name = graded.calibrated, graded.criterion
        if judge is None:
            return graded.problem
        if not judge.subject.criterion.passing or not np.isin(np.nan_to_num(verdict), (0, 1)).all():
            return (
                f"Only passes and fails can be corrected, and {name} has scores. Use --threshold."
            )
        positions = self._own_positions(judge, entries, verdict, result.notes)
        strata, stratum = self._strata(entries, positions)
        label, stands_for = self._own_labels(judge.subject, positions)
        run = Judged(family, weight, stratum, verdict, label, stands_for)
        count = result.own_labels[name] = int(np.count_nonzero(~np.isnan(label)))
        if count < len(entries) and judge.rates is None:
            return (
                f"The labels do not show that {judge.subject.name} is clearly better than chance "
                f"on {name}, so its verdicts cannot be corrected."
            )
        if count >= min(_OWN_LABELS, len(entries) / 2):
            part = correction.from_own_labels(self._boot, run)
            if part.unknown_share <= _MOST_UNKNOWN / 5:
                result.evidence[name] = "own"
                return part
        result.evidence[name] = "borrowed"
        result.notes.append(
            f"The correction of {name} borrows the judge's error rates from other outputs, and is "
            "wrong if the judge errs differently on this system. Label some of the run's own items."
        )
        return self._borrowed(judge, run, strata, result.notes)

    def _borrowed(
        self, judge: CalibratedJudge, run: Judged, strata: Sequence[str], notes: list[str]
    ) -> Part:
        subject, declared = judge.subject, self._pool.definition.strata
        if not strata:
            if declared:
                notes.append(f"The run has no column {declared[0]}, so it gets the overall rates.")
            assert judge.rates
            return correction.from_error_rates(self._boot, run, {0: judge.rates})
        found = {fold(name): each for name, each in subject.estimates.by(declared[0]).items()}
        thin = {name for name, each in found.items() if 0 < each.labelled < _STRATUM_LABELS}
        if len(thin) > 1:
            known = self._pool.field(declared[0])
            is_thin = np.array([fold(name) in thin for name in known.names], dtype=np.int32)
            together = subject.estimates.by(Categories(("", "thin"), is_thin[known.codes]))["thin"]
            found |= dict.fromkeys(thin, together)
        rates = {}
        for code, name in enumerate(strata):
            if fold(name) in found and (own := error_rates(found[fold(name)])):
                rates[code] = own
        if lacking := [value_name(name) for code, name in enumerate(strata) if code not in rates]:
            notes.append(
                f"The judge is not shown to beat chance where {declared[0]} is {joined(lacking)}."
            )
        return correction.from_error_rates(self._boot, run, rates)

    def _own_positions(
        self, judge: CalibratedJudge, entries: Sequence[Entry], verdict: Floats, notes: list[str]
    ) -> Codes:
        """Where the set holds each entry's very output, or -1.

        A developer could read single holdout labels, or an evaluation judge's verdicts, off runs
        made for the purpose, so gets only the tune split of a development judge.
        """
        pool, subject, lead = self._pool, judge.subject, self._calibration.actor.has("lead")
        rows = [entry.judgment for entry in entries if entry.judgment]
        none = np.full(len(entries), -1, dtype=np.intp)
        ids = [row.item_id for row in rows if row.item_id]
        if len(set(ids)) < len(ids) or not (lead or subject.role == "development"):
            return none
        known = pool.positions(ids)
        positions = np.array([known.get(row.item_id, -1) for row in rows], dtype=np.intp)
        if not lead:
            positions[pool.holdout[positions]] = -1
        found = np.flatnonzero(positions >= 0)
        for at, item in zip(found, pool.items(positions[found]), strict=True):
            systems = {
                fold(as_text(field_value(each.fields, "system"))) for each in (rows[at], item)
            }
            if (
                rows[at].content not in ("", digest(item.input, item.output))
                or len(systems - {""}) > 1
            ):
                positions[at] = -1
        stored = pool.verdicts(subject.version).values[positions]
        both = (positions >= 0) & (stored >= 0) & ~np.isnan(verdict)
        if both.any() and np.mean(_passes(subject)[stored[both]] == verdict[both]) < _SAME_OUTPUTS:
            notes.append(
                "The run's item ids are in the set, but with other verdicts, so they are taken to "
                "be other outputs and their labels are not used."
            )
            return none
        return positions

    def _own_labels(self, subject: Subject, positions: Codes) -> tuple[Floats, Floats]:
        label, stands_for = np.full(len(positions), np.nan), np.ones(len(positions))
        reference = self._pool.labels[subject.version.criterion].reference[positions]
        labelled = (positions >= 0) & (reference >= 0)
        label[labelled] = _passes(subject)[reference[labelled]]
        if labelled.any() and not labelled.all():
            own = np.zeros(self._pool.size, dtype=np.bool_)
            own[positions[positions >= 0]] = True
            drawn = estimate(self._pool, subject.version.criterion, subject.version, own)
            weights = np.ones(self._pool.size)
            weights[drawn.positions] = drawn.weights
            stands_for = weights[positions]
        return label, stands_for

    def _strata(self, entries: Sequence[Entry], positions: Codes) -> tuple[Sequence[str], Codes]:
        """Each entry's value of the set's first stratum field, from the run or from its item."""
        values = [""] * len(entries)
        for name in self._pool.definition.strata[:1]:
            known = self._pool.field(name)
            for at, entry in enumerate(entries):
                given = field_value(entry.judgment.fields, name) if entry.judgment else None
                own = known.names[known.codes[positions[at]]] if positions[at] >= 0 else ""
                values[at] = as_text(given) or own
        found = Categories.of(values)
        return (found.names if any(values) else ()), found.codes.astype(np.intp)


def _passes(subject: Subject) -> Floats:
    return np.isin(subject.criterion.values, subject.criterion.passing).astype(np.float64)

"""Correct a run's score for its judges' errors: by human labels on the run's own outputs where
there are enough, and else by the error rates on the set's outputs, stratum by stratum."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.estimates import estimate, spoken_for
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import percent
from judgeops.holdout import visibility
from judgeops.model.categories import as_text
from judgeops.model.combination import BY_PEOPLE, VERDICT_BY
from judgeops.model.erased import is_erased
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item, field_value
from judgeops.model.runs import Judgment, compact
from judgeops.model.scales import Scale
from judgeops.model.verdicts import MISSING
from judgeops.results import Figure
from judgeops.runs.averages import task_shares
from judgeops.runs.checklists import by_applicability, set_aside, with_inapplicable_filled
from judgeops.runs.error_rates import SMALL_SHARE, RunStrata, rates_of
from judgeops.runs.graders import ERROR_RATES, ModelGrader
from judgeops.runs.judge_lines import JudgeLines
from judgeops.runs.judgments import RequiredJudgment
from judgeops.runs.ratings import as_ratings
from judgeops.runs.results import Evidence
from judgeops.stats import run_correction as formulas
from judgeops.stats.bootstrap import Bootstrap
from judgeops.stats.grouping import Codes, Floats, Mask
from judgeops.stats.run_correction import CorrectedShare, RunTotals, WeightedScores, beats_chance

_MIN_OWN_LABELS = 20
"""Twenty labels give a share to about ±20 points. With fewer, the set's error rates are used."""
_USEFUL_YOUDEN = 0.5
"""If J's interval reaches this, the judge may be good and only lack labels."""
_MAX_UNKNOWN = 0.25
"""Beyond this, an estimate from the rest of the run would mislead. Strata that only lack labels
do not count here, but only towards the next."""
_MAX_LEFT_OUT = 0.5
"""Beyond this, the estimate would describe a minority of the run."""
_MAX_DIFFERING = 0.02
"""If more of the run's verdicts differ from the set's, the same ids mean other outputs."""
_ROUNDED = 0.006
"""A rating that was rounded to a hundredth of its scale is still the same."""
ASK_A_LEAD = (
    "The set has evidence on this run that only a lead's score may use. Ask a lead to run the "
    "same command."
)


class _RefusedError(Exception):
    """Why there is no corrected figure."""


@dataclass
class Correction:
    """Without a `share`, `refusal` says why. If `withheld`, a lead's correction would use more
    evidence, and if `coarser`, finer strata. The share leaves out the `unknown` part of the run, of
    whose weight `short_of_labels` lies in strata with too few labels. The dicts are by criterion;
    `systems` are those whose labels corrected it. Penalties make the `lowest` score negative."""

    share: CorrectedShare | None = None
    refusal: str = ""
    withheld: bool = False
    coarser: bool = False
    lowest: float = 0.0
    unknown: float = 0.0
    short_of_labels: float = 0.0
    evidence: dict[str, Evidence] = field(default_factory=dict)
    systems: dict[str, set[str]] = field(default_factory=dict)
    own_labels: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def figure(self) -> Figure:
        if self.share is None:
            return Figure.undefined(self.refusal)
        return self.share.within(self.lowest, 1).figure(self.left_out)

    def minus(self, other: "Correction", claims: int = 1) -> Figure:
        """The difference, as one of several `claims` whose intervals must hold together."""
        if self.share is None or other.share is None:
            return Figure.undefined(self.refusal or other.refusal)
        largest = 1 - min(self.lowest, other.lowest)
        return (self.share - other.share).within(-largest, largest).one_of(claims, largest)

    @property
    def left_out(self) -> str | None:
        if not self.unknown:
            return None
        return (
            f"The corrected figure leaves out {percent(self.unknown, 1)} of the run, "
            "which is unresolved or not calibrated. Its interval allows for that."
        )


class Corrector:
    """Corrects runs that share `families`. They share one bootstrap, so their draws are paired."""

    def __init__(self, actor: Actor, families: Mapping[str, int]) -> None:
        self._actor, self._families = actor, families
        self._bootstrap = Bootstrap(np.arange(max(families.values()) + 1), stream="run")

    def correct(
        self,
        required: Sequence[RequiredJudgment],
        graders: Sequence[ModelGrader],
        rated: Mapping[str, Scale] = {},
    ) -> Correction:
        """The `rated` criteria count by their ratings on those scales, and not as passes."""
        by_name = {grader.criterion: grader for grader in graders}
        required = as_ratings(required, rated)
        scores = [None if set_aside(judgment) else judgment.score for judgment in required]
        run = WeightedScores(
            np.array([self._families[judgment.task] for judgment in required], dtype=np.intp),
            task_shares(required),
            np.array(scores, dtype=np.float64),
        )
        is_penalty = np.array([judgment.deduction > 0 for judgment in required])
        indexes: dict[str | None, list[int]] = defaultdict(list)
        for index, judgment in enumerate(required):
            by_model = judgment.criterion in by_name and judgment.state in ("judged", "unresolved")
            if by_model and by_name[judgment.criterion].refers and judgment.row:
                by_model = fold(judgment.row.fields.get(VERDICT_BY, "")) != BY_PEOPLE
            indexes[judgment.criterion if by_model else None].append(index)
        total = formulas.observed(self._bootstrap, run.take(np.array(indexes[None], np.intp)))
        result, criteria = Correction(), []
        if is_penalty.any():
            total += formulas.deducted(self._bootstrap, run.take(is_penalty))
            penalties = run.weight[is_penalty].sum()
            result.lowest = float(-penalties / (run.weight.sum() - penalties))
        try:
            if stale := [grader.stale for grader in graders if grader.stale]:
                raise _RefusedError(stale[0])
            for name in sorted(filter(None, indexes)):
                rows = [row for index in indexes[name] if (row := required[index].row)]
                verdicts = run.take(np.array(indexes[name]))
                asked = by_name[name], rows, verdicts, is_penalty[indexes[name]]
                criteria.append(_CriterionVerdicts(*asked, self._actor, name in rated))
                result.withheld |= criteria[-1].lead_has_more_evidence()
            for criterion in criteria:
                total += criterion.corrected(self._bootstrap, result)
            result.unknown = total.unknown_share
            otherwise = result.unknown - result.short_of_labels / run.weight.sum()
            if result.unknown > _MAX_LEFT_OUT or otherwise > _MAX_UNKNOWN:
                why = "Too much of the run is unresolved, or lies where the judge is uncalibrated."
                ask = [ASK_A_LEAD] if result.coarser else []
                raise _RefusedError(" ".join([why, *result.notes, *ask]))
        except _RefusedError as error:
            withheld = result.withheld or result.coarser or str(error) == ASK_A_LEAD
            return Correction(refusal=str(error), withheld=withheld)
        if result.left_out:
            result.notes.append(result.left_out)
        result.share = formulas.corrected_share(self._bootstrap, total, run)
        low, high = result.share.bounds()
        if low > 1 or high < result.lowest:
            excess = f"{'passes' if low > 1 else 'fails'} more of this run"
            if rated:
                excess = f"rates this run {'better' if low > 1 else 'worse'}"
            result.notes.append(
                f"The judge {excess} than its error rates allow for any system, so it errs "
                "differently here."
            )
        return result


@dataclass(frozen=True)
class _ByOwnLabels:
    """The `total` adds, as unknown, the outputs that could not have been labelled."""

    total: RunTotals
    of_sampled: RunTotals
    short_of_labels: float
    notes: list[str]

    def recorded(self, criterion: str, result: Correction) -> RunTotals:
        result.evidence[criterion] = "own"
        result.short_of_labels += self.short_of_labels
        result.notes += self.notes
        return self.total


class _CriterionVerdicts:
    """A model's verdicts on one criterion of a run. It refuses those that cannot be corrected."""

    def __init__(
        self,
        grader: ModelGrader,
        rows: Sequence[Judgment],
        verdicts: WeightedScores,
        is_penalty: Mask,
        actor: Actor,
        rated: bool,
    ) -> None:
        if grader.calibrated is None:
            raise _RefusedError(grader.problem)
        name, subject = grader.criterion, grader.calibrated.subject
        if not rated and not subject.criterion.passing:
            advice = " Give ratings in a column named `rating`." if subject.scale.ordered else ""
            raise _RefusedError(
                f"The set does not say which values of {name} are `passing`.{advice}"
            )
        if not rated and not np.isin(np.nan_to_num(verdicts.score), (0, 1)).all():
            raise _RefusedError(
                f"Only passes and fails can be corrected, and {name} has scores. Use `--threshold`."
            )
        if grader.calibrated.hidden:
            raise _RefusedError(ASK_A_LEAD)
        if grader.refers:
            if not all(row.fields.get(VERDICT_BY) for row in rows):
                raise _RefusedError(
                    f"{subject.name} refers outputs to people, and the run has no `{VERDICT_BY}` "
                    "that says which. Score the run as `judgeops grade` wrote it."
                )
            subject = grader.calibrated.rule_alone
        rates = None if rated else rates_of(subject.estimates.overall)
        self.beats_chance = rates is not None and beats_chance(rates)
        best_youden = np.quantile(1 - rates[0] - rates[1], 0.975) if rates else 1
        if not self.beats_chance and best_youden < _USEFUL_YOUDEN:
            raise _near_chance(subject)
        self.name, self.subject, self.actor = name, subject, actor
        self.rows, self.verdicts, self.rated = rows, verdicts, rated
        pool, version = subject.pool, subject.version
        self.matching = _matching_positions(pool, [version.criterion], rows)
        labels, judged = pool.labels[version.criterion], pool.verdicts(version)
        self.reference = labels.reference[self.matching]
        visible = visibility.sees_verdicts(actor, subject, self.matching)
        self.visible = np.where(visible, self.matching, -1)
        self.label = np.where(self.visible < 0, np.nan, self._scores(labels.reference, labels.mean))
        if labels.not_applicable is not None:
            taken_out = labels.not_applicable[self.matching] & (self.visible >= 0)
            self.label = with_inapplicable_filled(rows, is_penalty, self.label, taken_out)
        self.is_penalty = is_penalty
        self.stored = self._scores(judged.values, judged.numbers)

    def _scores(self, codes: Codes, numbers: Floats) -> Floats:
        """The set's answers on the rows' items, from 0 to 1, or NaN."""
        scale = self.subject.scale
        if self.rated:
            return scale.as_score(numbers[self.matching])
        return np.array([*scale.passes, np.nan, np.nan])[codes[self.matching]]

    def lead_has_more_evidence(self) -> bool:
        """Whether a lead's correction would use other labels or strata. This reads which items
        have a label, and never a label's value or a verdict."""
        if visibility.sees_holdout(self.actor):
            return False
        labelled = (self.matching >= 0) & (self.reference != MISSING)
        if (self.matching != self.visible).any() and _enough_own_labels(self.matching, labelled):
            return True
        as_lead = RunStrata(self.subject, OPERATOR, self.rows, self.matching)
        as_actor = RunStrata(self.subject, self.actor, self.rows, self.visible)
        return as_lead.row_values() != as_actor.row_values()

    def corrected(self, bootstrap: Bootstrap, result: Correction) -> RunTotals:
        """This criterion's part of the score. It adds its evidence and notes to `result`."""
        subject, run, notes = self.subject, self.verdicts, result.notes
        if not visibility.sees_holdout(self.actor) and any(row.item_id for row in self.rows):
            notes.append("Only a lead's score can use held-out labels on the run's own items.")
        positions = self._confirmed_positions(notes)
        labelled = (positions >= 0) & ~np.isnan(self.label)
        weight, sampled = self._label_weights(positions, labelled, notes)
        strata = RunStrata(subject, self.actor, self.rows, positions)
        result.systems[self.name] = set(strata.row_values().get("system", ()))
        result.own_labels[self.name] = len(np.unique(positions[labelled]))
        own, by_labels, by_rates = None, [], np.ones(len(self.rows), dtype=np.bool_)
        if _enough_own_labels(positions, labelled):
            own = self._by_own_labels(bootstrap, strata, labelled, sampled, weight)
            if own.total.unknown_share <= SMALL_SHARE:
                return own.recorded(self.name, result)
            if own.of_sampled.unknown_share <= SMALL_SHARE:
                rest = [self.rows[index] for index in np.flatnonzero(~sampled).tolist()]
                by_labels, run, by_rates = [own.of_sampled], run.take(~sampled), ~sampled
                strata = RunStrata(subject, self.actor, rest, positions[~sampled])
        corrected = list(by_labels)
        if subject.scale.per_item:
            rows = [self.rows[index] for index in np.flatnonzero(by_rates).tolist()]
            run, rest_of_run = by_applicability(
                bootstrap, subject, rows, run, self.is_penalty[by_rates]
            )
            corrected.append(rest_of_run)
        lines = None
        if self.rated:
            lines = JudgeLines(subject, self.actor, run, new_system="system" not in strata.fields)
        rates = strata.error_rates(run.weight, lines)
        result.coarser |= rates.coarser or bool(lines and lines.withheld)
        total = sum(corrected, formulas.by_error_rates(bootstrap, run, rates.parts))
        # Own labels assume less, so error rates must leave clearly less of the run unknown.
        if own and own.total.unknown_share <= total.unknown_share + SMALL_SHARE:
            return own.recorded(self.name, result)
        if not rates.parts and lines:
            raise _RefusedError(
                f"The labels do not show the ratings of {subject.name} to follow people's closely "
                f"enough to correct them on {self.name}. Label some of the run's own outputs."
            )
        if not rates.parts and not self.beats_chance:
            raise _near_chance(subject)
        if own and by_labels:
            notes += own.notes
            notes.append(
                f"{len(run.weight):,} of the run's outputs had no chance of being drawn for "
                "labelling, so error rates correct those."
            )
        notes += rates.notes + (lines.notes if lines else [])
        result.evidence[self.name] = "system" if "system" in strata.fields else "borrowed"
        result.short_of_labels += float(run.weight[rates.short_of_labels].sum())
        return total

    def _by_own_labels(
        self, bootstrap: Bootstrap, strata: RunStrata, labelled: Mask, sampled: Mask, weight: Floats
    ) -> _ByOwnLabels:
        run, stratum = self.verdicts, strata.cells()[self.subject.pool.size :]
        label = np.where(labelled, self.label, np.nan)[sampled]
        of_sampled = formulas.by_own_labels(
            bootstrap, run.take(sampled), stratum[sampled], label, weight[sampled], rated=self.rated
        )
        total = of_sampled + formulas.observed(bootstrap, run.take(~sampled).unknown())
        skipped, notes = sampled.copy(), []
        skipped[sampled] = formulas.in_skipped_strata(stratum[sampled], labelled[sampled])
        if skipped.any():
            notes.append(f"None of the run's outputs has a label where {strata.named(skipped)}.")
        if (missed := sampled & ~skipped & (np.bincount(stratum, labelled)[stratum] == 0)).any():
            notes.append(
                f"The run's other labels stand for its outputs where {strata.named(missed)}, "
                "which are few enough for a random sample to have missed."
            )
        return _ByOwnLabels(total, of_sampled, float(run.weight[skipped].sum()), notes)

    def _confirmed_positions(self, notes: list[str]) -> Codes:
        """Drop the matches by id alone where the verdicts show that the id means another output."""
        positions, verdict = self.visible, self.verdicts.score
        by_id = (positions >= 0) & np.array([not row.content for row in self.rows])
        comparable = by_id & ~np.isnan(self.stored + verdict)
        differing = comparable & ~np.isclose(self.stored, verdict, atol=_ROUNDED)
        ids_repeat = len(np.unique(positions[by_id])) < by_id.sum()
        if ids_repeat or differing.sum() > _MAX_DIFFERING * comparable.sum():
            notes.append(
                "The run's item ids repeat, or have other verdicts in the set, so they are taken "
                "to name other outputs and their labels are not used."
            )
            differing = by_id
        return np.where(differing, -1, positions)

    def _label_weights(
        self, positions: Codes, labelled: Mask, notes: list[str]
    ) -> tuple[Floats, Mask]:
        """Each row's inverse inclusion probability, and whether it could have been labelled."""
        pool, version = self.subject.pool, self.subject.version
        weights, sampled = np.ones(pool.size), positions >= 0
        if labelled.any() and (labelled != sampled).any():
            in_run = np.zeros(pool.size, dtype=np.bool_)
            in_run[positions[sampled]] = True
            sample = estimate(pool, version.criterion, version, in_run)
            weights[sample.positions] = sample.weights
            sampled &= labelled | ~sample.unsampled[positions]
            if sample.assumed_random:
                notes.append("The run's labelled items are assumed to have been chosen at random.")
        return weights[positions], sampled


def _enough_own_labels(positions: Codes, labelled: Mask) -> bool:
    """An output that several rows repeat has one label. A small run needs only half labelled."""
    return len(np.unique(positions[labelled])) >= _MIN_OWN_LABELS or bool(labelled.mean() >= 0.5)


def _matching_positions(pool: Pool, criteria: Iterable[str], rows: Sequence[Judgment]) -> Codes:
    """Where the set holds each row's output, or -1. An item that joined the set after the labels
    were drawn counts as absent."""
    by_id = pool.positions(row.id_in_set for row in rows if row.item_id)
    positions = np.array([by_id.get(row.id_in_set, -1) for row in rows], dtype=np.intp)
    if not by_id:
        return positions
    sampled = np.logical_or.reduce([spoken_for(pool, name, "all") for name in criteria])
    positions[~sampled[positions]] = -1
    matched = np.flatnonzero(positions >= 0).tolist()
    for index, item in zip(matched, pool.items(positions[matched]), strict=True):
        if _contradicts(rows[index], item):
            positions[index] = -1
    return positions


def _contradicts(row: Judgment, item: Item) -> bool:
    if is_erased(item):
        return True  # nothing shows that it is the same output
    if row.content:
        return row.content != digest(item.input, item.output)
    stored = {"system": field_value(item.fields, "system"), "output": item.output}
    return any(
        len({fold(row.fields[name]), fold(compact(as_text(stored[name])))} - {""}) > 1
        for name in stored.keys() & row.fields.keys()
    )


def families_in_set(pool: Pool, rows: Sequence[Judgment]) -> list[set[str]]:
    """Groups of tasks whose outputs are one family in the set."""
    positions = _matching_positions(pool, pool.definition.criteria, rows)
    tasks: dict[int, set[str]] = defaultdict(set)
    for index in np.flatnonzero(positions >= 0).tolist():
        tasks[int(pool.family[positions[index]])].add(rows[index].task)
    return list(tasks.values())


def _near_chance(subject: Subject) -> _RefusedError:
    figures = [subject.estimates.overall.figure(name) for name in ERROR_RATES]
    why = next((f" {figure.reason}" for figure in figures if figure.value is None), "")
    return _RefusedError(
        f"The labels do not show that {subject.name} is clearly better than chance on "
        f"{subject.version.criterion}, so its verdicts cannot be corrected.{why}"
    )

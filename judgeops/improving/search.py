"""Try every candidate that applies on a pool's tune labels, and rank them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judgeops.calibration.results import Stratum
from judgeops.improving.candidates import Candidate, TuneLabels
from judgeops.improving.combinations import Combinations, workload
from judgeops.improving.fitting import error_curve
from judgeops.improving.ranking import Measures, Ranking, Yardstick, clearly_fewer_errors
from judgeops.improving.results import CurvePoint, Kind, ScoreCurve, TuneErrors
from judgeops.improving.task_fields import task_fields
from judgeops.model.combined_judges import rule_inputs
from judgeops.model.combining import combine
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING, with_people
from judgeops.model.versions import JudgeVersion

_CURVE_POINTS = 101
_MORE_REFERRED = 0.05
"""A rule that must refer this much more than was asked, for lack of answers, is not a candidate."""


@dataclass(frozen=True)
class Search:
    """The first of `candidates` is the judge as it is. `measures` are in the same order."""

    combinations: Combinations
    candidates: Sequence[Candidate]
    yardstick: Yardstick
    measures: Sequence[Measures]
    ranking: Ranking

    @classmethod
    def of(
        cls,
        pool: Pool,
        judge: JudgeVersion,
        members: Sequence[JudgeVersion],
        tune: TuneLabels,
        *,
        risk: float,
        withheld: Sequence[Stratum] = (),
        people: float = 0.0,
        first: str | None = None,
        kinds: Collection[Kind] = (),
        prices: Mapping[str, float] | None = None,
        prompts: Sequence[Candidate] = (),
        strata_only: bool = False,
    ) -> Self:
        """The `judge` and the `members` must have graded all of `tune`. `risk` and `withheld` are
        for the `Yardstick`. Without `prices`, every member costs the same. A rule that reads an
        undeclared field needs it of every output, and is kept only if it leads all that do not."""
        undeclared = [] if strata_only else task_fields(pool, tune)
        combinations = Combinations(pool, members, tune, people, undeclared)
        tried = [*combinations.candidates(first, kinds), *prompts]
        candidates = [_as_it_is(pool, judge, tune)]
        candidates += [it for it in tried if it.referred <= people + _MORE_REFERRED]
        # A new prompt was not tried on the labels that it was written from.
        compared = np.all([it.verdicts != MISSING for it in candidates], axis=0)
        candidates = [replace(it, verdicts=it.verdicts[compared]) for it in candidates]
        yardstick = Yardstick(pool, judge.criterion, tune.only(compared), risk, withheld)
        measures = [yardstick.measure(it.verdicts) for it in candidates]
        needy = np.array(
            [at > 0 and bool({*it.fields} & {*undeclared}) for at, it in enumerate(candidates)]
        )
        kept = np.flatnonzero(~needy | clearly_fewer_errors(measures, than=~needy))
        candidates, measures = [candidates[at] for at in kept], [measures[at] for at in kept]
        expenses = [
            sum(share * (prices[member] if prices else 1) for member, share in it.asked.items())
            for it in candidates
        ]
        ranking = Ranking(yardstick, measures, np.array(expenses))
        return cls(combinations, candidates, yardstick, measures, ranking)

    @property
    def best(self) -> Candidate | None:
        """None if no candidate is better than the judge."""
        return self.candidates[self.ranking.best] if self.ranking.best else None

    def shown(self) -> list[int]:
        """The candidates in order, without those that only refit a higher one's rule."""
        first_of_rule: dict[object, int] = {}
        for at in self.ranking.order():
            candidate = self.candidates[at]
            rule = (candidate.kind, *candidate.asked, candidate.fields, candidate.referred > 0)
            if not candidate.judge.combination and candidate.kind != "judge":
                rule = (at,)
            first_of_rule.setdefault(rule, at)
        return list(dict.fromkeys([*first_of_rule.values(), 0]))

    def errors(self, at: int) -> list[TuneErrors]:
        """Of a candidate, in each group that has labels."""
        measures, yardstick = self.measures[at], self.yardstick
        return [
            TuneErrors(
                stratum=yardstick.strata[group],
                labelled=int(yardstick.labelled[group]),
                beyond=[name for name, beyond in measures.beyond.items() if beyond[group]],
                **{
                    name: round(float(values[group]), 6)
                    for name, values in measures.figures.items()
                    if np.isfinite(values[group])
                },
            )
            for group in np.flatnonzero(yardstick.labelled)
        ]

    def curves(self) -> Iterator[ScoreCurve]:
        """The area comes from the whole curve, of which evenly spaced points are kept."""
        rules = self.combinations
        for member in rules.members:
            if (scores := rules.scores(member)) is None:
                continue
            curve = np.array(error_curve(scores, rules.passes, rules.tune.weights))
            curve[0] *= (sign := rules.inputs.opinions[member].sign)
            along = curve[1] + 1 - curve[2]
            kept = np.searchsorted(along, np.linspace(0, along[-1], _CURVE_POINTS))
            points = [
                CurvePoint(threshold=threshold, false_pass=passed, false_failure=failed)
                for threshold, passed, failed in curve[:, np.unique(kept)].T.round(6).tolist()
            ]
            auc = round(float(np.trapezoid(1 - curve[2], curve[1])), 6)
            yield ScoreCurve(judge=member, auc=auc, lower_passes=sign < 0, points=points)


def _as_it_is(pool: Pool, judge: JudgeVersion, tune: TuneLabels) -> Candidate:
    configuration, values = pool.definition.judges[judge.judge], pool.verdicts(judge).values
    if not judge.combination:
        verdicts = values[tune.positions]
        return Candidate("judge", judge.judge, configuration, verdicts, {judge.judge: 1.0})
    answers = combine(judge.combination, rule_inputs(pool, judge.members).take(tune.positions))
    verdicts = with_people(answers.values, answers.referred, tune.labels)
    shares = workload(judge.combination, answers, tune.weights)
    return Candidate("judge", judge.judge, configuration, verdicts, *shares)

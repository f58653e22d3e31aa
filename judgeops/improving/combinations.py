"""Which judges made from judges are tried, and their cross-validated verdicts."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial

import numpy as np

from judgeops.calibration.sampling_design import graded_only_labelled
from judgeops.improving.candidates import Candidate, TuneLabels, first_families
from judgeops.improving.fitting import LogisticModel, cut_off, fit_threshold
from judgeops.improving.results import Kind
from judgeops.model.combination import Combination, Stage
from judgeops.model.combined_judges import rule_inputs
from judgeops.model.combining import Combined, combine, stage_answers
from judgeops.model.definition import RATE_LIMITS, UNBLINDING, Judge
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING, is_confidence, with_people
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Floats, Mask, crossed, totals

FOLDS = 10
MOSTLY = 0.9
"""A member needs verdicts on this share of the labels, and a threshold needs scores on it."""
_EMPHASES = (0.0, 0.5, 1.0)
"""Each rule is fitted for the fewest errors (0), for equal use of both limits (1), and between."""
_PRIOR_LABELS = 10
"""A stratum's share of a class is shrunk towards that of all items, as if by this many labels."""
_PASSED_ON = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)
"""The shares of the items that a cascade's first judge may pass on."""
_MOST_TRAFFIC = 10_000
"""Enough items to set a cut-off within one point of the share wanted."""

Recipe = Callable[[int], list[Stage]]
"""The stages that are fitted without one fold's labels. No item is in the fold FOLDS."""


class Combinations:
    """Rules over the `members`' stored verdicts, each referring the share `people` of the items.

    Cut-offs are set on `traffic`: the graded tune items, which need no label for that. Models read
    the declared strata, and one more is tried with each of the `undeclared` fields.
    """

    def __init__(
        self,
        pool: Pool,
        members: Sequence[JudgeVersion],
        tune: TuneLabels,
        people: float,
        undeclared: Sequence[str] = (),
    ) -> None:
        self.definition, self.criterion = pool.definition, members[0].criterion
        self.tune, self.people, self.members = tune, people, tuple(it.judge for it in members)
        self.fields = tuple(it for it in pool.definition.strata if fold(it) not in UNBLINDING)
        self.undeclared = undeclared
        everything = rule_inputs(pool, members)
        self.inputs, self.scale = everything.take(tune.positions), everything.scale
        self.passes: Mask = np.array(self.scale.passes)[tune.labels]

        ungraded = np.any([it.values == MISSING for it in everything.opinions.values()], axis=0)
        in_tune, labelled = pool.within("tune"), np.isin(np.arange(pool.size), tune.positions)
        graded, self.traffic_weights = tune.positions, tune.weights
        if not graded_only_labelled(ungraded[in_tune], labelled[in_tune]):
            graded = first_families(pool, np.flatnonzero(in_tune & ~ungraded), _MOST_TRAFFIC)
            self.traffic_weights = np.ones(len(graded))
        self.traffic = everything.take(graded)
        folds = dict(zip(pool.family[tune.positions], tune.families % FOLDS, strict=True))
        self._traffic_folds = np.array([folds.get(it, FOLDS) for it in pool.family[graded]])
        self._design, self._model = cache(self._new_design), cache(self._new_model)

    def candidates(self, first: str | None, kinds: Collection[Kind]) -> Iterator[Candidate]:
        """Of these `kinds`, or of all if none is named. `first` is the member that a cascade asks
        first. Without one there is no cascade."""
        for kind, recipe in self._recipes(first):
            if kinds and kind not in kinds:
                continue
            fitted = [recipe(number) for number in range(FOLDS + 1)]
            rules = [self._combination(stages, self.people) for stages in fitted]
            if self.people and (on_new := self._referred(rules)):
                # A model is surer of the families it was fitted on, and refers more of others.
                share = self.people * min(self._referred([rules[FOLDS]] * len(rules)) / on_new, 1)
                rules = [self._combination(stages, share) for stages in fitted]
            verdicts = np.full(len(self.tune), MISSING, dtype=np.int8)
            referred = np.zeros(len(self.tune), dtype=np.bool_)
            for number in range(FOLDS):
                left_out = np.flatnonzero(self.tune.families % FOLDS == number)
                answers = combine(rules[number], self.inputs.take(left_out))
                verdicts[left_out], referred[left_out] = answers.values, answers.referred
            rule = rules[FOLDS]
            asked, _ = workload(rule, combine(rule, self.traffic), self.traffic_weights)
            verdicts = with_people(verdicts, referred, self.tune.labels)
            to_people = self._referred(rules) if self.people else 0.0
            yield Candidate(
                kind, rule.description, Judge(combination=rule), verdicts, asked, to_people
            )

    def _referred(self, by_fold: Sequence[Combination]) -> float:
        """The share of the traffic that is referred, each family by the rule of its fold."""
        referred = np.zeros(len(self.traffic_weights), dtype=np.bool_)
        for number in np.unique(self._traffic_folds).tolist():
            items = np.flatnonzero(self._traffic_folds == number)
            referred[items] = combine(by_fold[number], self.traffic.take(items)).referred
        return float(np.average(referred, weights=self.traffic_weights))

    def scores(self, member: str) -> Floats | None:
        """A member's scores, with the sign that makes them rise towards passing, if a threshold can
        be put on them."""
        opinions = self.inputs.opinions[member]
        scores = opinions.sign * opinions.scores[0]
        known = ~np.isnan(scores)
        if not self.scale.pass_fail or known.mean() < MOSTLY or len(np.unique(scores[known])) <= 2:
            return None
        given = (known & (opinions.values == self.scale.code(it)) for it in ("pass", "fail"))
        return None if is_confidence(*(scores[items] for items in given)) else scores

    def _recipes(self, first: str | None) -> Iterator[tuple[Kind, Recipe]]:
        for member in self.members:
            yield "judge", partial(self._vote, (member,))
        if len(self.members) > 1:
            yield "vote", partial(self._vote, self.members)
        for emphasis in _EMPHASES:
            for member in self.members:
                if self.scores(member) is not None:
                    yield "threshold", partial(self._threshold, member, emphasis)
            for members in dict.fromkeys([self.members[:1], self.members]):
                yield "model", partial(self._model, members, self.fields, emphasis)
            for name in self.undeclared:
                yield "model", partial(self._model, self.members, (*self.fields, name), emphasis)
            if first and len(self.members) > 1:
                yield "cascade", partial(self._cascade, first, emphasis)

    def _vote(self, members: Sequence[str], _left_out: int) -> list[Stage]:
        return [Stage(members=members)]

    def _threshold(self, member: str, emphasis: float, left_out: int) -> list[Stage]:
        opinions, weights = self.inputs.opinions[member], self._weights(emphasis, left_out, ())
        threshold = fit_threshold(opinions.sign * opinions.scores[0], self.passes, weights)
        return [Stage(rule="threshold", members=[member], threshold=opinions.sign * threshold)]

    def _new_design(self, members: tuple[str, ...], fields: tuple[str, ...]) -> LogisticModel:
        return LogisticModel(members, fields, self.inputs, self.tune.labels)

    def _new_model(
        self, members: tuple[str, ...], fields: tuple[str, ...], emphasis: float, left_out: int
    ) -> list[Stage]:
        return [self._design(members, fields).fit(self._weights(emphasis, left_out, self.fields))]

    def _cascade(self, first: str, emphasis: float, left_out: int) -> list[Stage]:
        """The first judge passes on as few items as keep the errors at those of the whole panel,
        and at least twice those that go to people, so that the panel has a choice."""
        cheap, panel = (
            self._model(it, self.fields, emphasis, left_out)[0] for it in ((first,), self.members)
        )
        alone, together = (stage_answers(stage, self.inputs) for stage in (cheap, panel))
        weights = self._weights(emphasis, left_out, self.fields)
        confidence = stage_answers(cheap, self.traffic).confidence
        for share in _PASSED_ON:
            below = cut_off(confidence, self.traffic_weights, min(max(share, 2 * self.people), 1))
            values = np.where(alone.confidence < below, together.values, alone.values)
            errors = [weights @ (given != self.tune.labels) for given in (values, together.values)]
            if errors[0] <= errors[1]:
                break
        return [cheap.model_copy(update={"unsure_below": below}), panel]

    def _weights(self, emphasis: float, left_out: int, fields: Sequence[str]) -> Floats:
        """Sampling weights, times (1 / (the class's share of its stratum × its limit)) ^ emphasis.

        The classes are pass and fail if the scale has those, and else its values.
        """
        weights = self.tune.weights * (self.tune.families % FOLDS != left_out)
        classes, limit = self.tune.labels.astype(np.intp), np.ones(len(weights))
        if self.scale.passing:
            limits = [self.definition.limit(it, self.criterion, {}).threshold for it in RATE_LIMITS]
            classes = self.passes.astype(np.intp)
            limit = np.maximum(limits, 0.01)[classes]
        stratum = crossed((self.inputs.field(name).codes for name in fields), len(weights))
        cell = crossed((stratum, classes), len(weights))
        prior = _PRIOR_LABELS * totals(classes, weights)[classes] / weights.sum()
        in_stratum = totals(stratum, weights)[stratum] + _PRIOR_LABELS
        share = (totals(cell, weights)[cell] + prior) / in_stratum
        emphasised = weights / np.maximum(share * limit, 1e-9) ** emphasis
        return np.asarray(emphasised * weights.sum() / emphasised.sum())

    def _combination(self, stages: list[Stage], share: float) -> Combination:
        """With the cut-off that refers this share: the least certain that reach the end."""
        if self.people:
            *earlier, last = stages
            confidence = stage_answers(last, self.traffic).confidence
            for stage in earlier:
                assert stage.unsure_below is not None
                settled = stage_answers(stage, self.traffic).confidence >= stage.unsure_below
                confidence[settled] = np.inf
            below = cut_off(confidence, self.traffic_weights, share)
            stages = [*earlier, last.model_copy(update={"unsure_below": below})]
        return Combination(criterion=self.criterion, stages=stages)


def workload(
    combination: Combination, answers: Combined, weights: Floats
) -> tuple[dict[str, float], float]:
    """The share of the items that each member grades, and the share that people do."""
    asked: dict[str, float] = {}
    for number, stage in enumerate(combination.stages):
        for member in stage.members:
            asked.setdefault(member, float(np.average(answers.stage >= number, weights=weights)))
    return asked, float(np.average(answers.referred, weights=weights))

"""Apply a `Combination` to its members' answers, whether they were stored or just given."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.model.categories import Categories
from judgeops.model.combination import Combination, Stage
from judgeops.model.identity import fold
from judgeops.model.scales import Order, Scale
from judgeops.model.verdicts import MISSING, ORDER_CODES, UNRESOLVED, VerdictRows, Verdicts

Codes = NDArray[np.int8]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

_LOT_WEIGHT = 1e-6
"""An item's lot adds up to this to its confidence, so that a cut-off can divide equal ones. One
that equals a cut-off is not below it."""
_OF_SCORE = ("score", "log odds", "confidence")
_SUREST_SCORE = 1e-3
"""Scores are kept this far from 0 and 1, whose log odds are infinite."""


@dataclass(frozen=True, slots=True)
class Opinions:
    """One member's first answers. `values[item]` is its verdict, and `by_order[order, item]` those
    that it merges. `scores[order, item]` is NaN where there is none. On a pass-or-fail scale a
    higher score favours "pass", or a lower one if `sign` is -1, as for a score of toxicity."""

    values: Codes
    by_order: Codes
    scores: Floats
    sign: int = 1

    @classmethod
    def of(cls, verdicts: Verdicts, scale: Scale, *, called: bool, reverse: bool = False) -> Self:
        """The score of a judge that is `called` is the probability of the verdict that it gave."""
        shape, rows = (len(scale.orders), len(verdicts.values)), verdicts.rows
        by_order, scores = np.full(shape, MISSING, dtype=np.int8), np.full(shape, np.nan)
        rows = rows.take(rows.in_first_repeat())
        order = np.minimum(rows.order == ORDER_CODES["ba"], len(scale.orders) - 1)
        by_order[order, rows.position], scores[order, rows.position] = rows.value, rows.score
        if called and scale.pass_fail:
            scores = np.where(by_order == scale.values.index("fail"), 1 - scores, scores)
        return cls(verdicts.values, by_order, scores, -1 if reverse else 1)

    def take(self, items: NDArray[np.intp]) -> Self:
        by_order, scores = self.by_order[:, items], self.scores[:, items]
        return type(self)(self.values[items], by_order, scores, self.sign)


@dataclass(frozen=True, slots=True)
class RuleInputs:
    """What the rules read of some items. `lots` are uniform from 0 to 1, and fixed for an item."""

    scale: Scale
    opinions: Mapping[str, Opinions]
    field: Callable[[str], Categories]
    lots: Floats

    def take(self, items: NDArray[np.intp]) -> Self:
        def field(name: str) -> Categories:
            whole = self.field(name)
            return Categories(whole.names, whole.codes[items])

        opinions = {name: member.take(items) for name, member in self.opinions.items()}
        return replace(self, opinions=opinions, field=field, lots=self.lots[items])


def lots_of(keys: NDArray[np.uint64]) -> Floats:
    """From the low bits of items' hashes, since the high bits decide the split."""
    return keys.astype(np.uint32) / 2.0**32


class Features(NamedTuple):
    """Features of which each item has one, `names[codes[item]]`.

    With a `size[item]`, a feature has a weight for each value of the scale. With a
    `size[value, item]`, it has one weight for them all, as in McFadden's conditional logit.
    """

    kind: Literal[
        "constant", "verdict", "score", "stratum", "verdict in stratum", "answer in stratum"
    ]
    names: Sequence[str]
    codes: NDArray[np.integer]
    size: Floats


def features(stage: Stage, inputs: RuleInputs) -> Iterator[Features]:
    """A constant; each member's verdict and score in each order; each stratum; and each member's
    verdict in each stratum, since a judge that is good at one kind of task may be bad at another.
    """
    scale, ones = inputs.scale, np.ones(len(inputs.lots))
    same, answers = np.zeros(len(ones), dtype=np.intp), (*scale.values, "unresolved")
    strata = [
        ([f"{fold(name)} = {fold(value)}" for value in field.names], field.codes)
        for name, field in zip(stage.fields, map(inputs.field, stage.fields), strict=True)
    ]
    yield Features("constant", ["constant"], same, ones)
    for names, codes in strata:
        yield Features("stratum", names, codes, ones)
    for member in stage.members:
        opinions, all_support = inputs.opinions[member], np.zeros((len(scale.values), len(ones)))
        for at, order in enumerate(scale.orders):
            said = _said(member, order)
            verdicts = np.maximum(opinions.by_order[at], UNRESOLVED) % len(answers)
            support = _support(scale)[:, verdicts]
            all_support += support
            yield Features("verdict", [f"{said}: its verdict"], same, support)
            yield Features("verdict", [f"{said}: {answer}" for answer in answers], verdicts, ones)
            if np.isnan(scores := opinions.scores[at]).all():
                continue
            share = scores.clip(_SUREST_SCORE, 1 - _SUREST_SCORE)
            log_odds = np.log(share / (1 - share))
            sizes = [np.nan_to_num(it) for it in (scores, log_odds)]
            if scale.pass_fail:  # an imported score may be the confidence in the verdict
                sizes.append(sizes[1] * support)
            else:
                sizes = [size * support for size in sizes]
            for name, size in zip(_OF_SCORE, sizes, strict=False):
                yield Features("score", [f"{said}: its {name}"], same, size)
        for names, codes in strata:
            in_stratum = [f"{member}: its verdict where {name}" for name in names]
            yield Features("verdict in stratum", in_stratum, codes, all_support)
            cells = [f"{member}: {answer} where {name}" for name in names for answer in answers]
            merged = np.maximum(opinions.values, UNRESOLVED) % len(answers)
            yield Features("answer in stratum", cells, codes * len(answers) + merged, ones)


def reads_score(stage: Stage, member: str, scale: Scale) -> bool:
    names = (f"{_said(member, order)}: its {it}" for order in scale.orders for it in _OF_SCORE)
    on_score = stage.rule == "threshold" or any(name in stage.weights for name in names)
    return on_score and member in stage.members


def _said(member: str, order: Order | None) -> str:
    return f"{member} ({order})" if order else member


def _support(scale: Scale) -> Floats:
    """[value, verdict]: how much a verdict speaks for a value. A grade speaks less for those that
    are further from it. The last verdict is the unresolved one, which speaks for none."""
    steps = np.subtract.outer(*2 * [np.arange(len(scale.values))])
    support = -(steps**2) / 2 if scale.ordered else steps == 0
    return np.column_stack([support, np.zeros(len(steps))])


class Answers(NamedTuple):
    """A stage's value and confidence for each item. Without a value, the confidence is -inf."""

    values: Codes
    confidence: Floats


def stage_answers(stage: Stage, inputs: RuleInputs) -> Answers:
    """An item is MISSING until every member was asked, and UNRESOLVED if none gave an answer."""
    members = [inputs.opinions[name] for name in stage.members]
    rule = {"threshold": _threshold, "vote": _vote, "model": _model}[stage.rule]
    values, confidence = rule(stage, inputs)
    answered = [(it.by_order >= 0) | ~np.isnan(it.scores) for it in members]
    values[~np.any(answered, axis=(0, 1))] = UNRESOLVED
    values[np.any([member.values == MISSING for member in members], axis=0)] = MISSING
    return Answers(values, np.where(values < 0, -np.inf, confidence + _LOT_WEIGHT * inputs.lots))


class Combined(NamedTuple):
    """Each item's value, and the index of the stage that gave it or that lacks a verdict for it.
    A `referred` item goes to people, and its value is only the rules' best guess."""

    values: Codes
    stage: NDArray[np.intp]
    referred: Mask

    def as_verdicts(self, scale: Scale) -> Verdicts:
        """One verdict for each item, in no order and without a score."""
        position = np.flatnonzero(self.values != MISSING).astype(np.int32)
        rows = VerdictRows(
            position,
            self.values[position],
            order=np.zeros(len(position), dtype=np.int8),
            repeat=np.ones(len(position), dtype=np.int16),
            score=np.full(len(position), np.nan),
        )
        return replace(Verdicts.of(rows, len(self.values), scale), referred=self.referred)


def combine(combination: Combination, inputs: RuleInputs) -> Combined:
    size = len(inputs.lots)
    values, reached = np.full(size, MISSING, dtype=np.int8), np.zeros(size, dtype=np.intp)
    going_on = np.ones(size, dtype=np.bool_)
    for number, stage in enumerate(combination.stages):
        answers = stage_answers(stage, inputs)
        values[going_on], reached[going_on] = answers.values[going_on], number
        cut_off = -np.inf if stage.unsure_below is None else stage.unsure_below
        going_on &= (answers.confidence < cut_off) & (answers.values != MISSING)
    return Combined(values, reached, going_on)


def _threshold(stage: Stage, inputs: RuleInputs) -> Answers:
    assert stage.threshold is not None
    scale, member = inputs.scale, inputs.opinions[stage.members[0]]
    # Scores are stored in single precision, and one that equals the threshold must pass.
    margin = member.sign * (member.scores[0].astype(np.float32) - np.float32(stage.threshold))
    values = np.where(margin >= 0, scale.values.index("pass"), scale.values.index("fail"))
    values[np.isnan(margin)] = UNRESOLVED
    return Answers(values.astype(np.int8), np.abs(margin).astype(np.float64))


def _vote(stage: Stage, inputs: RuleInputs) -> Answers:
    """Each order of a pair is a vote. A tied vote goes to the first member that has a verdict."""
    members = [inputs.opinions[name] for name in stage.members]
    ballots = np.concatenate([member.by_order for member in members])
    votes = np.array([(ballots == code).sum(axis=0) for code in range(len(inputs.scale.values))])
    most = votes.max(axis=0)
    first = np.full(len(most), UNRESOLVED, dtype=np.int8)
    for member in reversed(members):
        first = np.where(member.values >= 0, member.values, first)
    values = np.where((votes == most).sum(axis=0) > 1, first, votes.argmax(axis=0))
    asked = np.maximum((ballots != MISSING).sum(axis=0), 1)
    return Answers(values.astype(np.int8), most / asked)


def _model(stage: Stage, inputs: RuleInputs) -> Answers:
    """Multinomial logistic regression. A feature without weights, such as a new stratum, adds 0."""
    logits = np.zeros((len(inputs.scale.values), len(inputs.lots)))
    for _, names, codes, size in features(stage, inputs):
        weights = np.zeros((len(logits), len(names)))
        for column, name in enumerate(names):
            weights[:, column] = stage.weights.get(name, 0)
        if weights.any():
            logits += weights[:, codes] * size
    probability = 1 / np.exp(logits - logits.max(axis=0)).sum(axis=0)
    return Answers(logits.argmax(axis=0).astype(np.int8), probability)

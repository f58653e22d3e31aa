"""How much more each of the guide's errors must weigh after rounds aimed at the gate's decision.

Such a round records its limits and each cell's verdict, so nothing here reads a judge's verdicts or
today's limits. `stats/stopping_bias.py` has the method.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import Field

from judgeops.model.definition import BoundedName, Scope
from judgeops.model.identity import fold
from judgeops.model.pool import Pool, Round
from judgeops.model.spec import Spec
from judgeops.stats.confusion import kappa, ratio
from judgeops.stats.grouping import Codes, Floats, Mask, crossed, totals
from judgeops.stats.stopping_bias import Correction, elasticities
from judgeops.validation import validated

DECISION = "decision"
"""The key of a `DecisionDesign` in a round's design."""
MIXED = -1


class Thresholds(Spec):
    """`kappa` is that of the design's `agreement`."""

    false_pass: float
    false_failure: float
    kappa: float


class DecisionDesign(Spec):
    """`verdicts` has each cell's class by the guide's `version`, as in `classes_of`, or MIXED.
    `limits` are those over all items, and `stratum_limits` those that differ, by field and value.
    """

    version: str
    scope: Scope
    verdicts: list[int] = Field(min_length=1)
    limits: Thresholds
    agreement: BoundedName = "kappa"
    stratum_limits: dict[str, dict[str, Thresholds]] = {}

    def thresholds(self, name: str, field: str, values: Sequence[str]) -> Floats:
        stated = self.stratum_limits.get(fold(field), {})
        return np.array([getattr(stated.get(fold(value), self.limits), name) for value in values])


def stopping_correction(
    pool: Pool, criterion: str, items: Codes, weight: Floats
) -> Correction | None:
    """For the labelled `items`, given their sampling weights. None where no error drew labels."""
    by_guide: dict[tuple[str, Scope], list[tuple[Round, DecisionDesign]]] = defaultdict(list)
    for round_ in pool.rounds:
        recorded = round_.info.design.get(DECISION)
        if recorded and round_.info.criteria[0] == criterion and not round_.info.retired:
            design = validated(DecisionDesign, recorded, f"Round {round_.info.number}")
            by_guide[design.version, design.scope].append((round_, design))
    factors, by_stratum = np.ones(len(items)), False
    for rounds in by_guide.values():
        design = rounds[-1][1]
        fields = pool.definition.strata if design.scope == "strata" else ()
        for of_field in _factors(pool, criterion, items, weight, rounds, fields):
            factors = np.maximum(factors, of_field)
            by_stratum |= bool(fields) and bool((of_field > 1).any())
    if not (factors > 1).any():
        return None
    strata = [pool.field(name).codes[items] for name in pool.definition.strata if by_stratum]
    return Correction(factors, crossed(strata, len(items)))


def _factors(
    pool: Pool,
    criterion: str,
    items: Codes,
    weight: Floats,
    rounds: Sequence[tuple[Round, DecisionDesign]],
    fields: Sequence[str],
) -> Iterator[Floats]:
    """N / N_i within the strata of each field, or over all items, for one guide."""
    scale, (last, design) = pool.definition.criteria[criterion].answer_scale, rounds[-1]
    classes, passes = len(scale.passes), np.array(scale.passes)
    human, verdict = pool.labels[criterion].reference[items], _verdicts(rounds, items)
    verdict = np.where(verdict > classes, human, verdict)  # people answer a referred item
    stage, fixed_until = _stages(pool, items)
    followed = stage <= 1 + pool.rounds.index(last)
    used = followed & (human >= 0) & (verdict >= 0) & (verdict < classes)
    human, verdict, weight = human * used, verdict * used, weight * used
    wrong: Mask = human != verdict
    weighted = design.agreement == "weighted_kappa"
    cost = (human - verdict) ** 2.0 if weighted else 1

    for field in fields or [""]:
        names = pool.field(field).names if field else ("",)
        group = pool.field(field).codes[items] if field else np.zeros(len(items), dtype=np.intp)
        places = (human.astype(np.intp) * (classes + 1) + verdict) * len(names) + group
        table = totals(places, weight, (classes + 1) ** 2 * len(names))
        disagreement = (
            1 - kappa(table.reshape(classes + 1, classes + 1, -1), weighted=weighted)
        ) / 2
        null: Floats = (1 - design.thresholds("kappa", field, names)) / 2
        elasticity = elasticities(group, weight * cost, wrong, disagreement, null)
        if design.agreement == "spearman":  # the verdicts' classes do not say how large an error is
            elasticity *= 0
        for name, among in (("false_pass", ~passes), ("false_failure", passes)):
            if passes.any():
                error = among[human] & ~among[verdict]
                parts = (totals(group, weight * part, len(names)) for part in (error, among[human]))
                null = design.thresholds(name, field, names)
                of_rate = elasticities(group, weight, error, ratio(*parts), null)
                elasticity = np.maximum(elasticity, of_rate)

        # Without its error, a sample would still have run to the end of that error's round.
        stages = len(pool.rounds) + 1
        so_far = totals(group * stages + stage, np.ones(len(items)), len(names) * stages)
        so_far = so_far.reshape(-1, stages).cumsum(axis=1)
        size = np.maximum(so_far[group, -1], 1)
        adaptive = totals(group, followed, len(names))[group]
        least = so_far[group, fixed_until]
        saved = np.clip(
            adaptive * elasticity / (1 + elasticity), 0, np.maximum(adaptive - least, 0)
        )
        yield size / (size - saved)


def _verdicts(rounds: Sequence[tuple[Round, DecisionDesign]], items: Codes) -> Codes:
    """The guide's class for each item, from the cells. An item that was taken is in cell c + k."""
    verdict = np.full(len(items), MIXED)
    for round_, design in rounds:
        inside = np.flatnonzero(items < len(round_.cells))
        cell = round_.cells[items[inside]]
        known = np.where(cell >= 0, np.take(design.verdicts, cell, mode="wrap"), MIXED)
        verdict[inside] = np.where(known == MIXED, verdict[inside], known)
    return verdict


def _stages(pool: Pool, items: Codes) -> tuple[Codes, Codes]:
    """The last round that drew each item, from 1, or 0 for none; and the last stage whose size did
    not depend on the item's label. That is its own, unless the gate stopped that round."""
    stage = np.zeros(len(items), dtype=np.intp)
    for number, round_ in enumerate(pool.rounds, start=1):
        stage[np.isin(items, round_.drawn)] = number
    stopped = np.array([False, *(round_.info.stop is not None for round_ in pool.rounds)])
    return stage, stage - stopped[stage]

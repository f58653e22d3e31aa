"""Whether the limits hold on changed traffic.

The gate cannot say: it weighs the whole pool, where a few recent items are lost among the old.
"""

from dataclasses import dataclass
from typing import Literal

from judgeops.drift.fresh_labels import (
    Reading,
    contradictions,
    fresh_items,
    labelled,
    readings,
)
from judgeops.drift.plans import Plan
from judgeops.drift.regrading import gradable
from judgeops.drift.watch import Watch
from judgeops.model.pool import Pool
from judgeops.model.strata_masks import in_strata

FIRST_ROUND, MOST_LABELS = 40, 640
_BROKEN, _MET = 0.02, 0.1


@dataclass(frozen=True)
class Evidence:
    """While it is `open`, another round of `wanted` labels would help. `reasons` name the limits
    that are broken, or that would be in doubt if no more labels could be had."""

    standing: Literal["holds", "broken", "open"]
    reasons: list[str]
    wanted: int = 0


def weigh_recent(watch: Watch, pool: Pool, plan: Plan, *, asked: int = 0) -> Evidence:
    """A new mix leaves each stratum's rates as they were, so one round that does not contradict
    them is enough. A new style, or an earlier objection, needs labels that bear each limit out."""
    within = fresh_items(pool, watch.row.reference_labels, plan.since or 0)
    within &= gradable(pool, watch.judge) & in_strata(pool, plan.strata)
    read = readings(pool, watch.judge, within)
    if broken := contradictions(read, _BROKEN):
        return Evidence("broken", [finding.summary for finding in broken])
    count = int((within & labelled(pool)).sum())
    strict = watch.row.objection is not None or not {"style", "top_up"}.isdisjoint(plan.kinds)
    enough = max(count, asked) >= FIRST_ROUND
    if enough and (not strict or all(map(_is_met, read))):
        return Evidence("holds", [])
    doubts = [each.sentence() for each in read if strict and each.beyond and _counts(each)]
    if count >= MOST_LABELS:
        return Evidence("broken" if doubts else "holds", doubts)
    if strict and not read:
        doubts = ["None of its outputs has both a fresh label and a verdict."]
    return Evidence("open", doubts, max(FIRST_ROUND, count) if enough else FIRST_ROUND)


def _counts(reading: Reading) -> bool:
    """A handful of labels in one stratum is beyond a limit by chance alone."""
    return not reading.stratum or reading.fresh.labelled >= FIRST_ROUND


def _is_met(reading: Reading) -> bool:
    if reading.stratum:
        return not (reading.beyond and _counts(reading))
    return reading.p_beyond() <= _MET

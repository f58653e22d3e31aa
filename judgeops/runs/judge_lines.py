"""Which of a set's labels give the line that corrects a run's ratings."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.subjects import Subject
from judgeops.calibration.systems import system_fields
from judgeops.holdout import visibility
from judgeops.stats.estimate import Estimate
from judgeops.stats.grouping import Codes, Mask, totals
from judgeops.stats.judge_line import (
    RatedItems,
    item_line,
    rater_noise,
    system_line,
    with_system_errors,
    with_usual_favour,
)
from judgeops.stats.run_correction import Rates, WeightedScores, allowing_for_others, beats_chance

_SYSTEMS_FOR_ERRORS, _SYSTEMS_FOR_LINE = 3, 6
"""With fewer, Student's t has so few degrees of freedom that the interval would say nothing."""
_LABELS_PER_SYSTEM = 4
"""The noise of so few only widens the interval, whereas leaving the systems out narrows it."""


class JudgeLines:
    """Lines for the rows of `run`. If its system is new to the set, and the set has several
    others, they show how far the judge errs on a whole system. That is `withheld` from an actor who
    may not group the set by system. Without them, the line allows for what judges usually do."""

    def __init__(
        self, subject: Subject, actor: Actor, run: WeightedScores, *, new_system: bool
    ) -> None:
        pool, scale, estimates = subject.pool, subject.scale, subject.estimates
        labels, positions = pool.labels[subject.version.criterion], estimates.positions
        told = np.isin(labels.position, positions) & (labels.value >= 0)
        ratings = labels.position[told], labels.rater[told], scale.as_score(labels.number[told])
        items = RatedItems(
            scale.as_score(labels.mean[positions]),
            scale.as_score(pool.verdicts(subject.version).numbers[positions]),
            rater_noise(*ratings, pool.size)[positions],
            estimates.weights,
            pool.family[positions],
        )
        usable = ~np.isnan(items.people + items.judge) & ~subject.referred[positions]
        self._run, self._items, self._positions = run, items.take(usable), positions[usable]
        self._system, self.withheld = np.full(len(self._positions), -1), False
        self.systems, self._is_new = 0, new_system
        if new_system and system_fields(pool, subject.criterion):
            systems = pool.field("system")
            is_named = np.array([bool(name) for name in systems.names])
            codes = np.where(is_named[systems.codes], systems.codes, -1)
            if visibility.may_group_by(actor, subject, "system") and visibility.may_group(
                actor, subject, systems.codes
            ):
                self._system = codes[self._positions]
            else:
                self.withheld = len(_well_labelled(codes[positions])) >= _SYSTEMS_FOR_ERRORS

    def rates(
        self, rows: Mask, labels: Estimate, group: Codes, mix: Mapping[int, float]
    ) -> Rates | None:
        """For these rows, from the set's items at this `mix` of their `group`s, whose estimate is
        `labels`. None if the labels are too few, or the judge is too weak to invert."""
        judged = self._run.take(rows & ~np.isnan(self._run.score))
        of_item = group[self._positions]
        weight = np.zeros(len(of_item))
        for code, size in mix.items():
            share = max(round(size / sum(mix.values()), 2), 0.001)  # rounded as `mean` is
            in_group = self._items.weight * (of_item == code)
            weight += share * in_group / max(in_group.sum(), 1e-12)
        if not len(judged.score) or labels.refusal:
            return None
        # With more digits, runs could search for where the tilt changes, which tells the labels.
        mean = round(float(np.average(judged.score, weights=judged.weight)), 2)
        items = replace(self._items, weight=weight).take(weight > 0)
        line, system = item_line(items, mean), self._system[weight > 0]
        if line and len(systems := _well_labelled(system)) >= _SYSTEMS_FOR_ERRORS:
            sizes, *sums = (
                totals(system + 1, items.weight * values)[systems + 1]
                for values in (1, items.people, items.judge)
            )
            people, judge = (total / sizes for total in sums)
            self.systems = max(self.systems, len(systems))
            through_systems = system_line(people, judge)
            if len(systems) >= _SYSTEMS_FOR_LINE and beats_chance(through_systems):
                line = through_systems
            else:
                line = with_system_errors(line, people, judge)
        elif line and self._is_new:
            line = with_usual_favour(line, items)
        if line is None or not beats_chance(line) or _spans_the_scale(line, mean):
            return None
        missed = labels.posterior.unrepresented[:-1].sum()
        line = allowing_for_others(line, float(missed / (missed + labels.table.sum())))
        # The judge chooses the labels' weights in a slope, so further digits would give them away.
        return line[0].round(3), line[1].round(3)

    @property
    def notes(self) -> list[str]:
        if self.withheld:
            return ["Only a lead's interval uses how the judge errs on the set's systems."]
        if not self.systems:
            return []
        return [f"The interval allows for how the judge errs on {self.systems} other systems."]


def _well_labelled(system: Codes) -> Codes:
    return np.flatnonzero(np.bincount(system[system >= 0]) >= _LABELS_PER_SYSTEM)


def _spans_the_scale(line: Rates, judged: float) -> bool:
    """Whether the line's own uncertainty is as wide as the whole scale."""
    corrected = (judged - line[0]) / np.maximum(1 - line[0] - line[1], 1e-9)
    return bool(np.ptp(np.quantile(corrected, (0.025, 0.975))) > 1)

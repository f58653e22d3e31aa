"""Measure candidates against the gate's limits, choose one, and predict what it gains.

The last axis of an array holds a figure as observed, and then its bootstrap draws over families.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import e, log, sqrt

import numpy as np

from judgeops.calibration.results import Stratum
from judgeops.improving.candidates import TuneLabels
from judgeops.model.definition import RATE_LIMITS, LimitName
from judgeops.model.pool import Pool
from judgeops.results import Figure
from judgeops.stats.bootstrap import Bootstrap, percentile_interval, typical_weight
from judgeops.stats.grouping import Codes, Families, Floats, Mask, totals
from judgeops.stats.sample_size import chance_after_pilot

_DRAWS = 400
_WIDER = sqrt(e - 1)
"""Resampling fixed verdicts ignores that the rule was fitted and chosen, so its intervals are too
narrow. This gives the draws the spread of out-of-bag samples, which hold 1 / e of the families."""
_TO_REPLACE = 1.5
"""The standard errors by which a candidate's errors must be fewer than the judge's. At 1, one of
several often does that by chance; at 2, gains of a tenth are mostly missed with 300 labels."""
_WORTH_A_FIELD = 0.005
"""The share of the items that a rule must put right, to need a further field of every output."""
_TO_OUTRANK = 2.0
"""The same for the gate's measures, which rest on the few labels of a rare class or a stratum."""
_ALIKE_CHANCE, _ALIKE_EXCESS, _ALIKE_ERRORS = 0.15, 0.05, 1.02
"""Candidates this close to the best on one measure are told apart by the next."""


@dataclass(frozen=True)
class Measures:
    """One candidate. `figures` has each observed figure by group, and NaN where it is undefined.
    `beyond` marks those that lie beyond a limit which a certificate must show.

    The rest have draws: over all items, the share of `errors`, the two error `rates` and 1 - κ,
    the `excess`, by which those lie beyond their limits in sum; and the `chance` of the gate.
    """

    figures: dict[str, Floats]
    beyond: dict[str, Mask]
    errors: Floats
    rates: Floats
    excess: Floats
    chance: Floats


class Yardstick:
    """The tune labels and the limits, in groups: all items first, then each field's strata.

    Of the holdout it counts only items and families, and not those of the `withheld` strata, whose
    size it guesses from the tune split. `risk` is that of the next try of the holdout.
    """

    def __init__(
        self, pool: Pool, criterion: str, tune: TuneLabels, risk: float, withheld: Sequence[Stratum]
    ) -> None:
        self.definition = definition = pool.definition
        self.criterion, self.tune, self.evidence = criterion, tune, -log(risk)
        self.strata: list[Stratum] = [{}]
        fields = [0]
        columns: list[Codes] = [np.zeros(pool.size, dtype=np.intp)]
        for number, name in enumerate(definition.strata, start=1):
            field = pool.remaining_field(name)
            columns.append(field.codes + len(self.strata))
            self.strata += [{name: value} for value in field.names]
            fields += [number] * len(field.names)
        self.field, groups = np.array(fields), np.array(columns)
        self.group = groups[:, tune.positions]
        self.labelled = np.bincount(self.group.ravel(), minlength=len(self.strata))
        self.bootstrap = Bootstrap(np.arange(tune.families.max() + 1), draws=_DRAWS)

        held, in_tune = (
            self._sizes(pool.family[split], np.ones(split.sum()), groups[:, split])
            for split in (pool.within("holdout"), pool.within("tune"))
        )
        is_withheld = np.array([[stratum in withheld] for stratum in self.strata])
        odds = definition.holdout / max(1 - definition.holdout, 1e-9)
        self.held_items, self.held_families = np.where(is_withheld, odds * in_tune, held)

        scale = definition.criteria[criterion].answer_scale
        self.passes, steps = np.array(scale.passes), np.arange(len(scale.values))
        agreement = definition.agreement_limit(criterion, {}).name
        self.agreement: LimitName = "kappa" if agreement == "kappa" else "weighted_kappa"
        distance = np.subtract.outer(steps, steps)
        self.penalty = 1.0 * (distance != 0 if self.agreement == "kappa" else distance**2)
        passing = self.passes[tune.labels]
        self.bases = (
            dict(zip(RATE_LIMITS, (~passing, passing), strict=True)) if scale.passing else {}
        )
        self.bases[self.agreement] = np.ones(len(tune), dtype=np.bool_)
        self.limits = {name: self._limits(name) for name in self.bases}
        self.pilots = {
            name: self._sizes(tune.families, tune.weights * base, self.group)[1]
            for name, base in self.bases.items()
        }

    def _sizes(self, family: Codes, weights: Floats, group: Codes) -> Floats:
        """[2, group, 1]: the total weight, and Kish's number of families, (Σ W)² / Σ W²."""
        items, count = np.tile(np.arange(len(family)), len(group)), len(self.strata)
        squares = Families.of(family).squared_weights(items, weights[items], group.ravel(), count)
        total = totals(group.ravel(), weights[items], count)
        return np.array([total, total**2 / np.maximum(squares, 1e-12)])[..., None]

    def _limits(self, name: LimitName) -> tuple[Floats, Mask]:
        """[group, 1]: each limit, and whether a certificate must show it. An error rate may be at
        most its limit, and so may 1 - κ."""
        definition, criterion = self.definition, self.criterion
        most, needed = [], []
        for stratum in self.strata:
            if name in RATE_LIMITS:
                most.append([definition.limit(name, criterion, stratum).threshold])
            else:
                most.append([1 - definition.agreement_limit(criterion, stratum).threshold])
            in_scope = not stratum or definition.limits.scope != "overall"
            in_scope = in_scope or name in definition.stratum_limits(criterion, stratum)
            needed.append([in_scope and not definition.waived(name, criterion, stratum)])
        return np.array(most), np.array(needed)

    def _total(self, amounts: Floats | Mask) -> Floats:
        """[group, draw]: the weighted sum of an amount for each label."""
        group, columns = self.group.ravel(), len(self.group)
        family = np.tile(self.tune.families, columns)
        weight = np.tile(self.tune.weights * amounts, columns)
        drawn = self.bootstrap.totals(family, weight, group, len(self.strata))
        return np.column_stack([totals(group, weight, len(self.strata)), drawn])

    def measure(self, verdicts: Codes) -> Measures:
        """An unresolved verdict is an error. As in a report, the other figures leave it out."""
        labels, resolved, values = self.tune.labels, verdicts >= 0, range(len(self.passes))
        everything, answered = self._total(labels >= 0), self._total(resolved)
        errors = _ratio(self._total(verdicts != labels), everything)
        coverage = self.definition.limit("coverage", self.criterion, {}).threshold
        uncovered = np.maximum(coverage - answered[0] / everything[0] - 1e-6, 0)
        figures, beyond, chances = {"errors": errors[:, 0]}, {}, {}
        overall, excess = [], uncovered
        for name, base in self.bases.items():
            size, (limit, needed) = self._total(base & resolved), self.limits[name]
            if name in RATE_LIMITS:
                wrong = base & resolved & (self.passes[verdicts] != self.passes[labels])
                rate, unit = _ratio(self._total(wrong), size), np.ones(1)
                figures[name] = rate[:, 0]
            else:
                # 1 - κ is the observed disagreement over that by chance. For the forecast, it
                # is turned into a share of errors by the labels' own chance of differing.
                labelled = np.array([self._total(resolved & (labels == at)) for at in values])
                judged = np.array([self._total(verdicts == at) for at in values])
                by_chance = (np.tensordot(self.penalty, judged, 1) * labelled).sum(axis=0)
                observed = self._total(resolved * self.penalty[labels, verdicts])
                rate = _ratio(observed * size, by_chance)
                figures[name] = 1 - rate[:, 0]
                unit = np.nan_to_num(1 - _ratio((labelled**2).sum(axis=0), size**2)).clip(0, 1)
            over = needed * np.maximum(np.nan_to_num(rate - limit), 0)
            overall.append(np.nan_to_num(rate[0]))
            beyond[name], excess = over[:, 0] > 1e-9, excess + over[0]
            share = _ratio(size, everything)
            chance = self._chance(rate * unit, limit * unit, self.pilots[name], share)
            chances[name] = np.where(needed, chance, 1)

        # As in `campaigns.costs.model`: the two rates are independent, and kappa moves with them.
        # So are one field's strata, whereas different fields hold the same items.
        both_rates = chances.get("false_pass", 1) * chances.get("false_failure", 1)
        by_group = np.minimum(both_rates, chances[self.agreement])
        by_field = [by_group[self.field == field].prod(axis=0) for field in set(self.field)]
        chance = np.min(by_field, axis=0) * (uncovered == 0)
        return Measures(figures, beyond, errors[0], np.array(overall), excess, chance)

    def _chance(self, rate: Floats, limit: Floats, pilot: Floats, share: Floats) -> Floats:
        """That a limit is shown, by the `share` of the held-out items that its rate rests on.

        A stratum's rate gets one more label, at the rate of all items, which gets Jeffreys's prior.
        """
        rate, share = np.nan_to_num(rate).clip(0, 1), np.where(np.isnan(share), share[0], share)
        overall = (pilot[0] * rate[0] + 0.5) / (pilot[0] + 1)
        size = np.minimum(self.held_families, self.held_items * share)
        smoothed = (pilot * rate + overall) / (pilot + 1)
        return chance_after_pilot(smoothed, limit, pilot + 1, size, self.evidence)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(part.shape, np.nan), where=whole > 1e-6))


class Ranking:
    """Candidates in order of preference. The first of `measures` is the judge to improve on.

    A candidate is `better` if it clearly leads that judge on any measure, and takes no limited
    figure beyond both its limit and that judge's. Those are ranked by their chance of passing the
    gate, then by their excess, their errors and their `expenses`.
    """

    def __init__(self, yardstick: Yardstick, measures: Sequence[Measures], expenses: Floats):
        self._yardstick, self._expenses = yardstick, expenses[:, None]
        self._errors = np.array([it.errors for it in measures])
        self._excess = np.array([it.excess for it in measures])
        self._chance = np.array([it.chance for it in measures])
        by_gate = [(self._chance, _ALIKE_CHANCE), (-self._excess, _ALIKE_EXCESS)]
        self._by_gate = [_leads(*measure, _TO_OUTRANK) for measure in by_gate]
        on_errors = _leads(-self._errors, 0, _TO_REPLACE)
        leads = np.any([it[:, 0] for it in (*self._by_gate, on_errors)], axis=0)
        rates = np.array([it.rates for it in measures])
        limits = np.array([most[0] for most, _ in yardstick.limits.values()])
        self.trades = (rates > np.maximum(limits, rates[0]) + 1e-9).any(axis=1)
        self.better = leads & ~self.trades
        self.better[0] = True
        self._chosen = self._first(self.better)
        self.best = int(self._chosen[0])

    def _first(self, allowed: Mask) -> Codes:
        """In each draw, the preferred one of the `allowed`."""

        def near_least(values: Floats, factor: float = 1) -> Mask:
            least = np.where(allowed, values, np.inf).min(axis=0)
            return np.asarray(allowed & (values <= least * factor))

        for leads in self._by_gate:
            allowed = allowed & ~(leads & allowed[:, None]).any(axis=0)
        allowed = near_least(self._errors, _ALIKE_ERRORS)
        allowed = near_least(self._expenses)
        return np.asarray(near_least(self._errors).argmax(axis=0))

    def order(self) -> list[int]:
        """The better candidates and the judge, the others, and last those that trade a rate."""
        better, trades, order = self.better[:, 0], self.trades[:, 0], []
        for tier in (better.copy(), ~better & ~trades, trades.copy()):
            while tier.any():
                order.append(int(self._first(tier[:, None])[0]))
                tier[order[-1]] = False
        return order

    def gain(self) -> Figure:
        """The share of the judge's errors that the best candidate avoids, on new items.

        The best of several looks better than it is. That optimism is estimated by choosing again
        in each draw, and comparing the choice's gain there with its gain on the labels as they are
        (Efron, 1983; Tsamardinos, Greasidou and Borboudakis, 2018, for cross-validated verdicts).
        """
        gains = 1 - self._errors / np.maximum(self._errors[0], 1e-12)
        in_draw = gains[self._chosen, np.arange(len(self._chosen))]
        optimism = max(float((in_draw - gains[self._chosen, 0])[1:].mean()), 0)
        # Half an error more, so that a candidate which made none is not certain to make none.
        weights = self._yardstick.tune.weights
        unseen = self._yardstick.bootstrap.pseudo_families(typical_weight(weights), 0.5)
        drawn = gains[self.best] - unseen / weights.sum() / np.maximum(self._errors[0], 1e-12)
        value = round(drawn[0] - optimism, 6)
        return percentile_interval(value, np.minimum(value + _WIDER * (drawn[1:] - drawn[0]), 1))


def clearly_fewer_errors(measures: Sequence[Measures], *, than: Mask) -> Mask:
    """Which candidates lead the best of those marked by enough to be worth a further field."""
    errors = np.array([it.errors for it in measures])
    best = np.where(than, errors[:, 0], np.inf).argmin()
    return np.asarray(_leads(-errors, _WORTH_A_FIELD, _TO_REPLACE)[:, best, 0])


def _leads(values: Floats, least: float, standard_errors: float) -> Mask:
    """[one, other, draw]: whether one's value is clearly higher, and by more than `least`."""
    lead = values[:, None] - values
    noise = lead[..., 1:].std(axis=2, keepdims=True)
    return np.asarray(lead > np.maximum(standard_errors * noise, least))

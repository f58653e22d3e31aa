"""What to change where the holdout is unlikely to be enough. Each change is tried on the model,
and is advised only if it makes success likely by itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from judgeops.calibration.wording import command, counted, joined, stratum_name, value_name
from judgeops.campaigns.costs.model import LIKELY, HoldoutModel
from judgeops.campaigns.costs.results import CostRemedy
from judgeops.gate.labels_needed import rounded_up
from judgeops.model.definition import RATE_LIMITS, SetDefinition
from judgeops.stats.grouping import Floats, Mask

_HOLDOUT_SHARES = (0.7, 0.8, 0.9, 1.0)
_LOOSER_RATES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
"""Each goes with the kappa that it gives on even classes, 1 - 2 × the rate, as the defaults do.
A judge that errs more often than the last is little better than a coin."""
_ONE_CLASS = 0.02
"""Where a class seems rarer than this, people may never give it, and its limits can be waived."""


@dataclass(frozen=True)
class Remedies:
    """`sizes_at` gives the items and families at another holdout share, unless the split is in
    use."""

    definition: SetDefinition
    model: HoldoutModel
    chance_overall: float
    withheld: Mask
    sizes_at: Callable[[float], tuple[Floats, Floats]] | None

    def all(self) -> list[CostRemedy]:
        if self.model.chance >= LIKELY:
            return []
        changes = {
            "scope": self._scope,
            "holdout": self._holdout,
            "items": self._items,
            "strata": self._strata,
            "families": self._families,
            "limits": self._limits,
        }
        return [
            CostRemedy.model_validate({"change": change, "sentence": sentence})
            for change, advise in changes.items()
            for sentence in advise()
        ]

    def items_to_add(self) -> Floats:
        """To the set, in families of today's size. Only the holdout's share of them certifies."""
        model = self.model
        if not self.definition.holdout or model.chance >= LIKELY:
            return np.zeros(len(model.field))
        family_size = np.maximum(model.items, 1) / np.maximum(model.families, 1)
        items = np.ceil(model.families_lacking * family_size / self.definition.holdout)
        return np.array([rounded_up(int(count)) for count in items], dtype=np.float64)

    def _scope(self) -> Iterator[str]:
        if self.chance_overall >= LIKELY:
            check = command("check", self.definition.name, scope="overall")
            yield f"Certify over all items with {check}."

    def _holdout(self) -> Iterator[str]:
        def is_enough(share: float) -> bool:
            if share <= self.definition.holdout or not self.sizes_at:
                return False
            items, families = self.sizes_at(share)
            return replace(self.model, items=items, families=families).chance >= LIKELY

        if is_enough(1):
            share = next(filter(is_enough, _HOLDOUT_SHARES))
            yield (
                f"If no judge has been tuned on these items, import them under a new name with "
                f"`--holdout {share:g}`, or `holdout = {share:g}` in set.toml."
            )
        elif not self.definition.holdout:
            yield "No item is held out. Import them under a new name with a larger `--holdout`."

    def _items(self) -> Iterator[str]:
        model, to_add = self.model, self.items_to_add()
        if not to_add.any():
            return
        unit = self.definition.unit
        kind = f"{unit} in new families", f"{unit}s in new families"
        if model.families[0] >= 0.9 * model.items[0]:
            kind = unit, f"{unit}s"
        short = np.flatnonzero((to_add > 0) & (model.field > 0) & ~self.withheld)
        places = [
            f"{to_add[group]:,.0f} where {stratum_name(model.strata[group])}"
            for group in sorted(short.tolist(), key=lambda group: -to_add[group])
        ]
        sentence = f"Add about {counted(rounded_up(model.total(to_add)), *kind)}"
        if len(places) == 1 and to_add[short[0]] == model.total(to_add):
            yield f"{sentence} where {stratum_name(model.strata[int(short[0])])}."
            return
        if len(places) > 4:
            places[3:] = [f"the rest in {len(places) - 3} more strata"]
        yield f"{sentence}: {joined(places)}." if places else f"{sentence}."

    def _strata(self) -> Iterator[str]:
        """Keep only one of several fields, or merge the weakest strata of the only one."""
        model, fields = self.model, self.definition.strata
        if not (fields and model.covered.all()):
            return
        if len(fields) > 1:
            for number, field in enumerate(fields, start=1):
                if replace(model, covered=np.isin(model.field, (0, number))).chance >= LIKELY:
                    yield f"Keep only {field} under `strata` in set.toml."
                    return
        elif not self.withheld.any() and (merged := model.strata_to_merge()):
            values = joined(value_name(model.strata[group][fields[0]]) for group in merged)
            yield f"Use fewer strata: give {values} one value of {fields[0]}, in a new set."

    def _families(self) -> Iterator[str]:
        if self.definition.has_checklists:  # an item's checks are a family in any case
            return
        if replace(self.model, families=self.model.items).chance >= LIKELY:
            yield (
                "If the items of a family are in fact independent, import them under a new name "
                "with `--family none`, and without a `family` field."
            )

    def _limits(self) -> Iterator[str]:
        model = self.model
        for rate in _LOOSER_RATES:
            looser = [criterion.loosened(rate) for criterion in model.criteria]
            if replace(model, criteria=looser).chance >= LIKELY:
                changes: dict[str, float] = {}
                for old, new in zip(model.criteria, looser, strict=True):
                    moved = [bool(row.any()) for row in np.abs(new.limits - old.limits) > 1e-9]
                    if old.judge:
                        changes |= dict.fromkeys(compress(RATE_LIMITS, moved), rate)
                    if moved[2]:
                        changes[old.agreement] = 1 - 2 * rate
                limits = joined(f"{name} = {limit:.2g}" for name, limit in changes.items())
                yield f"If so weak a judge would do, loosen the limits in set.toml to {limits}."
                return
        one_class = np.zeros(len(model.field), dtype=np.bool_)
        for criterion in model.criteria:
            if judge := criterion.judge:
                rare = np.minimum(judge.failing, 1 - judge.failing) < _ONE_CLASS
                one_class |= rare & criterion.tested.all(axis=0) & (model.field > 0) & model.covered
        if replace(model, covered=model.covered & ~one_class).chance >= LIKELY:
            places = joined(
                stratum_name(model.strata[at]) for at in np.flatnonzero(one_class).tolist()
            )
            yield (
                f"The verdicts are nearly all alike where {places}. If people's labels will be "
                "too, `waive` kappa and the error rate of the missing class there, in set.toml."
            )

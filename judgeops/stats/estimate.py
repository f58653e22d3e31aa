"""One group's figures, with their intervals and bounds."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from judgeops.results import Figure
from judgeops.stats.bootstrap import DRAWS, SEED
from judgeops.stats.confusion import (
    FAIL,
    MEASURES,
    PASS,
    RECALLS,
    UNKNOWN,
    FigureName,
    Measure,
    Resolution,
    interval,
    ratio,
)
from judgeops.stats.posterior import Posterior
from judgeops.stats.weights import Codes, Floats

__all__ = ["DrawCache", "Estimate", "FigureName", "Pair", "Resolution", "Scale", "Side", "Tail"]

Side = Literal["low", "high"]

GAP_HIDES = 0.2
"""A figure is null if the items that no label stands for could move it by more than this."""
GAP_MATTERS = 0.01
_NEED_PASSING = ("false_pass", "false_failure", "pass_rate")


@dataclass(frozen=True, slots=True)
class Scale:
    """Whether each class counts as a pass. None does if the criterion has no passing values."""

    passing: Sequence[bool]
    ordinal: bool = False


@dataclass(frozen=True, slots=True)
class Tail:
    """One side of a figure's uncertainty, as a Beta distribution on `floor` to 1.

    The phantoms all lean to that side, so a plain sample gets Clopper and Pearson's exact bound.
    """

    a: float
    b: float
    side: Side
    floor: float = 0.0

    @classmethod
    def fitted(cls, draws: Floats, side: Side, floor: float) -> Self:
        shares = (draws[np.isfinite(draws)].astype(np.float64) - floor) / (1 - floor)
        mean = float(np.clip(shares.mean(), 1e-12, 1 - 1e-12))
        count = max(mean * (1 - mean) / max(float(shares.var()), 1e-24) - 1, 1e-3)
        return cls(mean * count, (1 - mean) * count, side, floor)

    def bound(self, alpha: float) -> float:
        """The truth lies beyond this with a chance of at most `alpha`."""
        from scipy.special import betainccinv, betaincinv

        inverse = betaincinv if self.side == "low" else betainccinv
        return self.floor + (1 - self.floor) * float(inverse(self.a, self.b, alpha))

    def beyond(self, limit: float) -> float:
        """The p-value for the claim that the truth lies at `limit` or farther to this side."""
        from scipy.special import betainc, betaincc

        share = min(max((limit - self.floor) / (1 - self.floor), 0.0), 1.0)
        return float((betainc if self.side == "low" else betaincc)(self.a, self.b, share))


class DrawCache:
    """The draws of the one posterior that was used last, among estimates that share the cache."""

    def __init__(self) -> None:
        self._latest: tuple[Posterior | None, dict[Hashable, NDArray[np.float32]]] = None, {}

    def get(
        self, owner: Posterior, key: Hashable, draw: Callable[[], NDArray[np.float32]]
    ) -> NDArray[np.float32]:
        holder, kept = self._latest
        if holder is not owner:
            holder, kept = self._latest = owner, {}
        if key not in kept:
            kept[key] = draw()
        return kept[key]


@dataclass(frozen=True, eq=False)
class Estimate:
    """`remark` goes with every figure, and `caveat` with those that a gap in the labels could
    move. `refusal` says why there are none. Different seeds give independent priors."""

    posterior: Posterior
    scale: Scale
    items: int
    unresolved: int
    judged: bool = True
    remark: str = ""
    caveat: str = ""
    refusal: str = ""
    seed: int = 0
    cache: DrawCache = field(default_factory=DrawCache)

    @property
    def counts(self) -> NDArray[np.int64]:
        return self.posterior.counts

    @property
    def table(self) -> Floats:
        return self.posterior.table

    @property
    def labelled(self) -> int:
        return int(self.counts.sum())

    @property
    def table_draws(self) -> Floats:
        """[draw, human, judge], in items."""
        return np.moveaxis(self._completed(None), -1, 0)

    @cached_property
    def effective_labels(self) -> float:
        """How many independent labels of equal weight the labels are worth, by Kish's rule."""
        squares = self.posterior.squares.sum()
        return float(self.table.sum() ** 2 / squares) if squares else 0.0

    def figure(self, name: FigureName) -> Figure:
        if name not in self._figures:
            self._figures[name] = self._named(name)
        return self._figures[name]

    @cached_property
    def _figures(self) -> dict[FigureName, Figure]:
        return {}

    def _named(self, name: FigureName) -> Figure:
        if name == "coverage":
            return self._coverage()
        if reason := self._unavailable(name):
            return Figure.undefined(reason)
        return self._figure(MEASURES[name], self._chosen(name))

    def width(self, name: FigureName) -> float | None:
        figure = self.figure(name)
        return None if figure.low is None or figure.high is None else figure.high - figure.low

    def recall(self, index: int) -> Figure:
        """Of the items to which people give this class, the share that the judge gives it too."""
        if reason := self._unavailable("agreement"):
            return Figure.undefined(reason)
        classes = len(self.scale.passing)
        if classes == 2:
            return self._figure(RECALLS[index], None)
        chosen = np.arange(classes) == index
        if self.posterior.plain and not self.remark:
            return _plain_recall(self.posterior.two_sided(chosen).counts.tobytes())
        return self._figure(RECALLS[0], chosen)

    def draws(self, name: FigureName, resolution: Resolution = "dropped") -> Floats | None:
        figure = self.figure(name)
        if figure.value is None:
            return None
        if name == "coverage":
            return self._coverage_draws(None)
        measure = MEASURES[name]
        draws = measure(measure.resolved(self._completed(self._chosen(name)), resolution))
        return np.where(np.isfinite(draws), draws, figure.value)

    def tail(self, name: FigureName, side: Side, resolution: Resolution = "dropped") -> Tail | None:
        if self.figure(name).value is None:
            return None
        if name == "coverage":
            return Tail.fitted(self._coverage_draws(side), side, 0.0)
        measure, posterior = MEASURES[name], self._view(self._chosen(name))
        worse = (side == "high") == measure.higher_is_worse
        draws = posterior.completed(_leaning(measure, posterior, worse=worse), self.seed)
        floor = 0.0 if measure.parts else -1.0
        return Tail.fitted(measure(measure.resolved(draws, resolution)), side, floor)

    def _unavailable(self, name: FigureName) -> str:
        if name in _NEED_PASSING and not any(self.scale.passing):
            return "The criterion does not say which values count as a pass."
        if name == "weighted_kappa" and not self.scale.ordinal:
            return "Only an ordinal scale has a weighted kappa."
        if not self.judged and name != "pass_rate":
            return "There is no judge's verdict to compare the labels with."
        if self.refusal or not self.labelled:
            return self.refusal or "No item here has a label."
        if name != "pass_rate" and not self.counts[:-1, :-1].any():
            return MEASURES["agreement"].undefined
        return ""

    def _chosen(self, name: FigureName) -> NDArray[np.bool_] | None:
        return np.array(self.scale.passing) if name in _NEED_PASSING else None

    def _view(self, chosen: NDArray[np.bool_] | None) -> Posterior:
        """The posterior of the chosen classes against the rest."""
        whole, cache = self.posterior, self.cache
        cached = replace(whole, draw=lambda: cache.get(whole, "bare", whole.draw))
        return cached if chosen is None else cached.two_sided(chosen)

    def _completed(self, chosen: NDArray[np.bool_] | None) -> NDArray[np.float32]:
        """That posterior's draws, with the prior."""
        key = None if chosen is None or chosen.tolist() == [True, False] else chosen.tobytes()
        return self.cache.get(
            self.posterior, key, lambda: self._view(chosen).completed(seed=self.seed)
        )

    def _figure(self, measure: Measure, chosen: NDArray[np.bool_] | None) -> Figure:
        posterior = self.posterior if chosen is None else self.posterior.two_sided(chosen)
        value = float(measure(posterior.table))
        doubt = _doubt(measure, posterior)
        if doubt > GAP_HIDES:
            return Figure.undefined(f"{self.remark or self.caveat} Label some of those items.")
        if np.isnan(value):
            return Figure.undefined(measure.undefined)
        extra: dict[str, Any] = {"reason": self.remark or None}
        if doubt > GAP_MATTERS:
            said = self.remark or self.caveat
            extra["reason"] = f"{said} The value leaves them out; the interval allows for them."
        if measure.parts:
            extra["count"], extra["of"] = map(int, measure.parts(posterior.counts))
        if posterior.table[UNKNOWN].any() or (measure.judged and posterior.table[:, UNKNOWN].any()):
            for case in ("best", "worst"):
                extreme = float(measure(measure.resolved(posterior.table, case)))
                extra[case] = value if np.isnan(extreme) else extreme
        return interval(value, measure(self._completed(chosen)), **extra)

    def _covered(self) -> float:
        """The share of items with a verdict, and with a reference label if they were labelled."""
        mass = self.table.sum(axis=0) + self.posterior.gap
        resolved = mass - self.table[UNKNOWN]
        return float((resolved[:-1] if self.judged else resolved).sum() / mass.sum())

    @property
    def coverage(self) -> float | None:
        """The value of that figure, without the work of its interval."""
        known = self.table.any() or (self.judged and self.posterior.gap.any())
        return self._covered() if known else None

    def _coverage(self) -> Figure:
        if self.coverage is None:
            return Figure.undefined("No item here has a label.")
        known = int((self.counts[:-1, :-1] if self.judged else self.counts[:-1]).sum())
        count, of = (known, self.labelled) if self.labelled else (None, None)
        return interval(self._covered(), self._coverage_draws(None), count=count, of=of)

    def _coverage_draws(self, side: Side | None) -> Floats:
        rng = np.random.default_rng((SEED, 2))
        size = round(self.effective_labels or self.items / self.posterior.family_size, 3)
        covered = round(min(self._covered(), 1.0), 9)
        phantom = np.arange(DRAWS) % 2 if side is None else np.full(DRAWS, side == "high")
        inside = rng.standard_gamma(size * covered + phantom)
        return ratio(inside, inside + rng.standard_gamma(size * (1 - covered) + 1 - phantom))


@dataclass(frozen=True, slots=True)
class Pair:
    """Two judges on the same items. Their draws come from the same resamples."""

    first: Estimate
    second: Estimate

    def difference(self, name: FigureName) -> Figure:
        """Second minus first."""
        before, after = self.first.figure(name), self.second.figure(name)
        low, high = self.first.draws(name), self.second.draws(name)
        if before.value is None or after.value is None or low is None or high is None:
            return before if before.value is None else after
        return interval(after.value - before.value, high - low, reason=after.reason)


@lru_cache(maxsize=4096)
def _plain_recall(counts: bytes) -> Figure:
    """Of a class against the rest. Strata and classes often repeat the same counts."""
    table = np.frombuffer(counts, dtype=np.int64).reshape(3, 3)
    return Estimate(Posterior.of_counts(table), Scale((True, False)), int(table.sum()), 0).recall(0)


def _leaning(measure: Measure, posterior: Posterior, *, worse: bool) -> Codes:
    """For each verdict, the human class that makes the figure worse, or better."""
    columns = len(posterior.table)
    if not measure.judged:
        return np.full(columns, FAIL if worse else PASS)
    classes = measure.farthest(posterior.table) if worse else np.arange(columns - 1)
    return np.append(classes, measure.both[0])


def _doubt(measure: Measure, posterior: Posterior) -> float:
    """How far the items that no label stands for could move a figure."""
    if not posterior.gap.any():
        return 0.0
    tables = [posterior.with_gap(_leaning(measure, posterior, worse=way)) for way in (True, False)]
    values = np.array([measure(table) for table in (*tables, posterior.table)])
    values = values[np.isfinite(values)]
    return float(np.ptp(values)) if len(values) else 0.0

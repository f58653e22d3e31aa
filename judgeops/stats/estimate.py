"""One group's figures, with their intervals and one-sided bounds.

A figure's value is its `Measure` of the weighted table. Its interval is the central 95% of the same
measure over the posterior's draws, except that a share of plain counts has `proportion_interval`.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, TypeGuard, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from judgeops.results import Figure
from judgeops.stats.bootstrap import Side, Tail, percentile_interval
from judgeops.stats.confusion import (
    MEASURES,
    RECALLS,
    UNKNOWN,
    FigureName,
    Measure,
    RatingName,
    Resolution,
)
from judgeops.stats.grouping import Codes, Floats, Mask
from judgeops.stats.posterior import Posterior
from judgeops.stats.proportions import proportion_interval, proportion_tail
from judgeops.stats.ratings import JUDGE_CONSTANT, RATING_FIGURES, RatedSample

__all__ = ["DrawCache", "Estimate", "FigureName", "Pair", "Side", "Tail"]

_NULL_BEYOND = 0.2
"""A figure is null if unrepresented items could move it by more than this, which is the whole of
a default limit on an error rate."""
_NOTED_BEYOND = 0.01
"""Below this, they could not move it by one displayed point, and get no mention."""
_NEED_PASSING = ("false_pass", "false_failure", "pass_rate")
_NO_LABEL = "No item here has a label."
_LEFT_OUT = "The value leaves them out; the interval allows for them."
_BANDED = "A numeric scale has no classes to agree on."

Drawn = TypeVar("Drawn")


class DrawCache:
    """Keeps the draws of one posterior at a time: the last that any of its estimates used."""

    def __init__(self) -> None:
        self._latest: tuple[Posterior | None, dict[Hashable, object]] = None, {}

    @cached_property
    def uncorrected(self) -> "DrawCache":
        """A second cache, since a corrected posterior is read in turn with its uncorrected one."""
        return DrawCache()

    def get(self, posterior: Posterior, key: Hashable, draw: Callable[[], Drawn]) -> Drawn:
        cached_for, draws = self._latest
        if cached_for is not posterior:
            cached_for, draws = self._latest = posterior, {}
        if key not in draws:
            draws[key] = draw()
        return cast(Drawn, draws[key])


@dataclass(frozen=True, eq=False)
class Estimate:
    """`passing` says of each class whether it counts as a pass. Different seeds give independent
    priors. `note` goes with every figure, and `unrepresented_note` with those that unrepresented
    items could move. `refusal` says why there are no figures. The judge sends the share `referred`
    of the items to people, of which `referred_labels` have a settled label.

    `rated` gives the labelled items' numbers, if the judge gives any. The classes of a `banded`
    scale are only bands of those. `people_mean` gives the mean rating on an ordered scale, from
    the share of the items that no label represents.

    >>> counts = np.array([[9, 1, 0], [2, 8, 0], [0, 0, 0]])
    >>> false_pass = Estimate(Posterior.of_counts(counts), (True, False)).figure("false_pass")
    >>> false_pass.value, round(false_pass.low, 2), round(false_pass.high, 2)
    (0.2, 0.03, 0.53)
    """

    posterior: Posterior
    passing: Sequence[bool]
    ordinal: bool = False
    items: int = 0
    unresolved: int = 0
    judged: bool = True
    referred: float = 0.0
    referred_labels: int = 0
    note: str = ""
    unrepresented_note: str = ""
    refusal: str = ""
    null_beyond: float = _NULL_BEYOND
    rated: Callable[[], RatedSample] | None = None
    people_mean: Callable[[float], Figure] | None = None
    banded: bool = False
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
    def compared(self) -> int:
        """The items with both a settled label and a verdict of the judge's own."""
        return int(self.counts[:-1, :-1].sum()) - self.referred_labels

    @property
    def table_draws(self) -> Floats:
        """[draw, human, judge], in items."""
        return np.moveaxis(self._draws(None), -1, 0)

    @cached_property
    def effective_labels(self) -> float:
        """Kish's effective number of labels, with each family as one."""
        squares = self.posterior.squared_weights.sum()
        return float(self.table.sum() ** 2 / squares) if squares else 0.0

    @property
    def coverage(self) -> float | None:
        """The share of items with a verdict, and with a reference label if they were labelled."""
        if not (self.table.any() or (self.judged and self.posterior.unrepresented.any())):
            return None
        items = self.table.sum(axis=0) + self.posterior.unrepresented
        resolved = items - self.table[UNKNOWN]
        return min(float((resolved[:-1] if self.judged else resolved).sum() / items.sum()), 1.0)

    def figure(self, name: FigureName) -> Figure:
        if name not in self._figures:
            if name == "coverage":
                self._figures[name] = self._coverage_figure()
            elif reason := self._unavailable(name):
                self._figures[name] = Figure.undefined(reason)
            elif _is_rating(name) or name == "mean_rating":
                self._figures[name] = self._rating_figure(name)
            else:
                self._figures[name] = self._figure(MEASURES[name], self._chosen(name))
        return self._figures[name]

    def tested(self, name: FigureName) -> Figure:
        """The figure that is held to a limit. A judge that gives every item the same number has
        no correlation, and is tested as one of 0."""
        figure = self.figure(name)
        if _is_rating(name) and figure.reason == JUDGE_CONSTANT:
            return self._rated.interval(name)
        return figure

    @cached_property
    def uncorrected(self) -> "Estimate":
        """Without the correction for `stopping_bias`, which a sequential test does not need."""
        posterior = self.posterior.uncorrected or self.posterior
        return replace(self, posterior=posterior, cache=self.cache.uncorrected)

    def width(self, name: FigureName) -> float | None:
        figure = self.figure(name)
        return None if figure.low is None or figure.high is None else figure.high - figure.low

    def recall(self, index: int) -> Figure:
        """Of the items to which people give this class, the share that the judge gives it too."""
        if reason := self._unavailable("agreement"):
            return Figure.undefined(reason)
        if len(self.passing) == 2:
            return self._figure(RECALLS[index], None)
        return self._figure(RECALLS[0], np.arange(len(self.passing)) == index)

    def draws(self, name: FigureName) -> Floats | None:
        """The posterior draws of any figure but coverage and the mean rating."""
        value = self.figure(name).value
        if value is None:
            return None
        if _is_rating(name):
            return self._rated.draws(name)
        draws = MEASURES[name](self._draws(self._chosen(name)))
        return np.where(np.isfinite(draws), draws, value)

    def tail(self, name: FigureName, side: Side, resolution: Resolution = "dropped") -> Tail | None:
        """Any figure's bounds on one side but coverage's, with the pseudo-labels on that side."""
        if self.tested(name).value is None:
            return None
        if _is_rating(name):
            return self._rated.tail(name, side, resolution)
        measure, posterior = MEASURES[name], self._view(self._chosen(name))
        if posterior.is_plain and measure.parts:
            events, size = measure.parts(measure.resolved(posterior.table, resolution))
            return proportion_tail(float(events / size), float(size), side)
        worst = (side == "high") == measure.higher_is_worse
        classes = measure.extreme_classes(posterior.table, worst=worst)
        draws = posterior.with_prior(classes, self.seed, _strength(measure, posterior, classes))
        values = measure(measure.resolved(draws, resolution))
        return Tail.fitted(values, side, floor=0.0 if measure.parts else -1.0)

    @cached_property
    def _figures(self) -> dict[FigureName, Figure]:
        return {}

    def _unavailable(self, name: FigureName) -> str:
        if name in _NEED_PASSING and not any(self.passing):
            return "The criterion does not say which values count as a pass."
        if name == "weighted_kappa" and not self.ordinal:
            return "Only an ordinal scale has a weighted kappa."
        if name in ("kappa", "agreement") and self.banded:
            return _BANDED
        if not self.judged and name not in ("pass_rate", "mean_rating"):
            return "There is no judge's verdict to compare the labels with."
        if self.refusal or not self.labelled:
            return self.refusal or _NO_LABEL
        if name == "mean_rating":
            return "" if self.people_mean else "Only an ordered scale has a mean rating."
        if _is_rating(name):
            return "" if self.rated else "The judge gives no numbers to compare the labels with."
        if name != "pass_rate" and not self.counts[:-1, :-1].any():
            return MEASURES["agreement"].undefined
        return ""

    @property
    def _rated(self) -> RatedSample:
        rated, unrepresented = self.rated, float(self.posterior.unrepresented.sum())
        assert rated, "without it, no figure of ratings is available"
        return self.cache.get(
            self.posterior, "rated", lambda: replace(rated(), unrepresented=unrepresented)
        )

    def _rating_figure(self, name: FigureName) -> Figure:
        unrepresented, note = (
            self.posterior.unrepresented.sum(),
            self.note or self.unrepresented_note,
        )
        share = unrepresented / (unrepresented + self.table.sum())
        if share > self.null_beyond:
            return Figure.undefined(f"{note} Label some of those items.")
        if _is_rating(name):
            figure = self._rated.figure(name)
        else:
            assert self.people_mean, "without it, the mean rating is unavailable"
            figure = self.people_mean(float(share))
        reason = f"{note} {_LEFT_OUT}" if share > _NOTED_BEYOND else self.note or None
        return figure.model_copy(update={"reason": figure.reason or reason})

    def _chosen(self, name: FigureName) -> Mask | None:
        """The classes that the figure sets against the rest, or None if it reads them all."""
        return np.array(self.passing) if name in _NEED_PASSING else None

    def _view(self, chosen: Mask | None) -> Posterior:
        whole, cache = self.posterior, self.cache
        cached = replace(whole, draw=lambda: cache.get(whole, "without prior", whole.draw))
        return cached if chosen is None else cached.dichotomised(chosen)

    def _draws(self, chosen: Mask | None) -> NDArray[np.float32]:
        key = None if chosen is None or chosen.tolist() == [True, False] else chosen.tobytes()
        return self.cache.get(
            self.posterior, key, lambda: self._view(chosen).with_prior(seed=self.seed)
        )

    def _figure(self, measure: Measure, chosen: Mask | None) -> Figure:
        posterior = self.posterior if chosen is None else self.posterior.dichotomised(chosen)
        table, note = posterior.table, self.note or self.unrepresented_note
        value, reach = float(measure(table)), _reach_of_unrepresented(measure, posterior)
        if reach > self.null_beyond:
            return Figure.undefined(f"{note} Label some of those items.")
        if np.isnan(value):
            return Figure.undefined(measure.undefined)
        extra: dict[str, Any] = {"reason": self.note or None}
        if reach > _NOTED_BEYOND:
            extra["reason"] = f"{note} {_LEFT_OUT}"
        if measure.parts:
            extra["count"], extra["of"] = map(int, measure.parts(posterior.counts))
        if table[UNKNOWN].any() or (measure.judged and table[:, UNKNOWN].any()):
            for case in ("best", "worst"):
                extreme = float(measure(measure.resolved(table, case)))
                extra[case] = value if np.isnan(extreme) else extreme
        if not posterior.is_plain:
            figure = percentile_interval(value, measure(self._draws(chosen)), **extra)
            if self.posterior.uncorrected is None:
                return figure
            # A sample that a budget ended, and no test, has no bias to correct.
            plain = percentile_interval(value, measure(self.uncorrected._draws(chosen)))
            ends = [end for f in (figure, plain) for end in (f.low, f.high) if end is not None]
            return Figure(value=value, low=min(ends), high=max(ends), **extra)
        if measure.parts:
            low, high = proportion_interval(value, extra["of"])
            return Figure(value=value, low=low, high=high, **extra)
        return percentile_interval(value, measure(_draws_of(posterior.counts.tobytes())), **extra)

    @property
    def _coverage_size(self) -> float:
        return round(self.effective_labels or self.items / self.posterior.family_size, 3)

    def _coverage_figure(self) -> Figure:
        if self.coverage is None:
            return Figure.undefined(_NO_LABEL)
        low, high = proportion_interval(self.coverage, self._coverage_size)
        resolved = int((self.counts[:-1, :-1] if self.judged else self.counts[:-1]).sum())
        count, of = (resolved, self.labelled) if self.labelled else (None, None)
        return Figure(value=self.coverage, low=low, high=high, count=count, of=of)


@dataclass(frozen=True, slots=True)
class Pair:
    """Two judges on the same items, whose draws come from the same bootstrap."""

    first: Estimate
    second: Estimate

    def difference(self, name: FigureName) -> Figure:
        """Second minus first, with the percentile interval of the paired draws."""
        first, second = self.first.figure(name), self.second.figure(name)
        before, after = self.first.draws(name), self.second.draws(name)
        if first.value is None or second.value is None or before is None or after is None:
            return first if first.value is None else second
        return percentile_interval(second.value - first.value, after - before, reason=second.reason)


def _is_rating(name: FigureName) -> TypeGuard[RatingName]:
    return name in RATING_FIGURES


@lru_cache(maxsize=1)
def _draws_of(counts: bytes) -> NDArray[np.float32]:
    """The same counts get the same draws, whichever judges and strata are beside them."""
    flat = np.frombuffer(counts, dtype=np.int64)
    return Posterior.of_counts(flat.reshape(round(len(flat) ** 0.5), -1)).with_prior()


def _strength(measure: Measure, posterior: Posterior, classes: Codes) -> Floats:
    """Each verdict's pseudo-labels in a one-sided bound.

    A bound on a weighted sum needs one unseen observation, where it counts most (Fay and Feuer,
    1997). Of two verdicts, the other gets a fraction of one: the ratio of their effects. These are
    taken three pseudo-labels out, about where a bound lies.
    """
    strength = np.ones(len(classes))
    if len(classes) == 3:
        counts = 3 + np.eye(3)  # one more for each verdict in turn, the unresolved one last
        *moved, base = (measure(posterior.with_pseudo_labels(classes, row)) for row in counts)
        effects = np.abs(np.array(moved) - base)
        if effects.min() > 0:
            strength[:2] = effects / effects.max()
    return strength


def _reach_of_unrepresented(measure: Measure, posterior: Posterior) -> float:
    """The range of the figure over the best and worst classes for the unrepresented items."""
    if not posterior.unrepresented.any():
        return 0.0
    extremes = (measure.extreme_classes(posterior.table, worst=worst) for worst in (True, False))
    tables = [posterior.table, *map(posterior.table_if, extremes)]
    values = np.array([measure(table) for table in tables])
    values = values[np.isfinite(values)]
    return float(np.ptp(values)) if len(values) else 0.0

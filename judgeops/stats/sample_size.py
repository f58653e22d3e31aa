"""How many labels the gate should need to show that a judge with known errors is within a limit.

A likelihood-ratio test at the risk r stops once its log likelihood ratio reaches about log(1 / r),
and each label adds the Kullback-Leibler divergence between the judge and the nearest judge that is
just at the limit (Wald, 1945; Chernoff, 1959, for a choice of where to sample). These figures are
forecasts: nothing here enters a decision. Every array has one entry for each group of items.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from judgeops.stats.grouping import Floats
from judgeops.stats.sequential import divergence

OVERHEAD = 1.2
"""Added to log(1 / r) for the mean number of labels. It is about what the gate's mixture of bets
loses for not knowing the rate: its capital is a third or a quarter of the best single bet's."""
_ON_PASSES = np.linspace(0.02, 0.98, 25)
"""The shares of the labels that may go to the items which the judge passes."""
_POINTS = 33
"""On a limit's line, among which the nearest judge is sought. They are closer near its ends."""


def chance_shown(size: Floats, needed: Floats, evidence: float) -> Floats:
    """The chance that `size` labels show a limit for which `needed` are enough half of the time.

    The signed root of twice the log likelihood ratio is about normal with variance 1, so the
    chance is Φ(√(2 L size / needed) - √(2 L)), where L is the `evidence` needed.

    >>> chance_shown(np.array([100, 200]), np.array([100, 100]), evidence=4.5).round(2)
    array([0.5 , 0.89])
    """
    ratio = np.divide(size, needed, out=np.full(np.shape(needed), np.inf), where=needed > 0)
    return np.where(size > 0, ndtr(np.sqrt(2 * evidence) * (np.sqrt(ratio) - 1)), 0)


def chance_after_pilot(
    rate: Floats, limit: Floats, pilot: Floats, size: Floats, evidence: float
) -> Floats:
    """The chance that `size` new labels show an error rate to be under `limit`, when `pilot` other
    labels put it at `rate`: the predictive power of Spiegelhalter, Freedman and Blackburn (1986).

    As in `chance_shown`, but the pilot's own error adds size / pilot to the variance:

        Φ((± √(2 size KL(rate ‖ limit)) - √(2 L)) / √(1 + size / pilot)),  negative beyond the limit

    >>> rate, limit, size = np.array(0.05), np.array(0.2), np.array(100)
    >>> chance_after_pilot(rate, limit, np.array([30, 10**6]), size, evidence=3.2).round(2)
    array([0.81, 0.96])
    """
    limit = np.clip(limit, 1e-9, 1 - 1e-9)
    root = np.sign(limit - rate) * np.sqrt(2 * size * np.abs(divergence(rate, limit)))
    return np.asarray(ndtr((root - np.sqrt(2 * evidence)) / np.sqrt(1 + size / pilot)))


def size_for_chance(chance: float, needed: Floats, evidence: float) -> Floats:
    """The inverse of `chance_shown`.

    >>> float(size_for_chance(0.5, np.array(100), evidence=4))
    100.0
    """
    return np.asarray(needed * (1 + ndtri(chance) / np.sqrt(2 * evidence)) ** 2)


def in_finite_pool(unlimited: Floats, plain: Floats, size: Floats) -> Floats:
    """The labels needed among `size` items, whose verdict shares are themselves a sample.

    A figure's variance is A / n + B / N for n labels among N items. It must fall to a given value,
    which takes n = `unlimited` when N is infinite, and n = N = `plain` when every item has a label:

        n = unlimited / (1 - (plain - unlimited) / N),  for N ≥ plain

    >>> in_finite_pool(np.array(100), np.array(200), np.array([50, 200, 500, 10**9])).round()
    array([200., 200., 125., 100.])
    """
    plain = np.maximum(plain, unlimited)
    return np.asarray(unlimited / (1 - (plain - unlimited) / np.maximum(size, plain + 1e-9)))


def among_families(labels: Floats, items: Floats, families: Floats) -> Floats:
    """The labels that are worth `labels` unrelated ones, if relatives add nothing to each other.

    Of n random labels among N items in F families, each has about n (1 / F - 1 / N) labelled
    relatives, and Kish's design effect is 1 more than that. F is taken to be at least n.

    >>> among_families(np.array(100), np.array([200, 1000]), np.array(200))
    array([100., 140.])
    """
    related = (items - families) / np.maximum(items, 1)
    return np.asarray(labels * (1 + related * labels / np.maximum(families, labels)))


@dataclass(frozen=True)
class BinaryJudge:
    """A judge's two error rates, on items of which people fail the share `failing`."""

    failing: Floats
    false_pass: Floats
    false_failure: Floats

    @classmethod
    def at_most(
        cls, failing: Floats, false_pass: Floats, false_failure: Floats, wrong: Floats
    ) -> Self:
        """With these error rates, lowered until at most the share `wrong` of a verdict is wrong."""
        odds, failing_odds = wrong / (1 - wrong), failing / (1 - failing)
        return cls(
            failing,
            np.minimum(false_pass, odds * (1 - false_failure) / failing_odds),
            np.minimum(false_failure, odds * (1 - false_pass) * failing_odds),
        )

    @staticmethod
    def failing_from(
        fails: Floats, false_pass: Floats, false_failure: Floats, wrong: Floats
    ) -> Floats:
        """The `failing` at which the judge of `at_most` fails the share `fails` of the items:
        Rogan and Gladen's (1978) correction, within what `wrong` allows."""
        return np.clip(
            (fails - false_failure) / (1 - false_pass - false_failure),
            (1 - wrong) * fails / (1 - false_pass),
            1 - (1 - wrong) * (1 - fails) / (1 - false_failure),
        )

    @property
    def passes(self) -> Floats:
        return self.failing * self.false_pass + (1 - self.failing) * (1 - self.false_failure)

    @property
    def errors(self) -> Floats:
        return self.failing * self.false_pass + (1 - self.failing) * self.false_failure

    @property
    def kappa(self) -> Floats:
        passes = self.passes
        return 1 - self.errors / (self.failing * passes + (1 - self.failing) * (1 - passes))

    def plain_information(self, false_pass: Floats, false_failure: Floats, kappa: Floats) -> Floats:
        """[limit, group]: the divergence per label from each limit, in a uniform sample."""
        return np.array(
            [
                self.failing * divergence(self.false_pass, false_pass),
                (1 - self.failing) * divergence(self.false_failure, false_failure),
                divergence(self.errors, self.errors * (1 - kappa) / (1 - self.kappa)),
            ]
        )

    def split_information(self, false_pass: Floats, false_failure: Floats, kappa: Floats) -> Floats:
        """[split, limit, group]: the divergence per label from each limit, for each way to split
        the labels between the verdicts, when the share s of passes is known.

        Let x and y be the shares of all items that are false passes and false failures. Each limit
        is a line x / x₀ + y / y₀ = 1. With the share w of the labels on the judge's passes,

            KL = min over the line of  w KL(x / s ‖ x' / s) + (1 - w) KL(y / (1 - s) ‖ y' / (1 - s))
        """
        s, slack = self.passes, 1 - kappa
        x, y = self.failing * self.false_pass, (1 - self.failing) * self.false_failure
        lean = slack * (2 * s - 1)
        # Each limit as  x_weight · x + y_weight · y ≤ room.
        x_weight = np.array([1 - false_pass, false_failure, 1 - lean])
        y_weight = np.array([false_pass, 1 - false_failure, 1 + lean])
        room = np.array([false_pass * (1 - s), false_failure * s, 2 * slack * s * (1 - s)])
        # The nearest judge errs more on both verdicts, so they share what is left of the room.
        left = room - x_weight * x - y_weight * y
        to_x = (1 - np.cos(np.linspace(0, np.pi, _POINTS)))[:, None, None] / 2
        on_passes = divergence(x / s, (x + to_x * left / np.maximum(x_weight, 1e-9)) / s)
        more_y = (1 - to_x) * left / np.maximum(y_weight, 1e-9)
        on_fails = divergence(y / (1 - s), (y + more_y) / (1 - s))
        return np.array([(w * on_passes + (1 - w) * on_fails).min(axis=0) for w in _ON_PASSES])

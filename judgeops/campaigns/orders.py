"""What a lead asks of a round, and how many raters each of its items gets."""

import math
from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field

from judgeops.errors import InputError
from judgeops.gate.labels_needed import DEFAULT_OVERLAP
from judgeops.model.definition import Name, Share, Spec
from judgeops.model.records import RoundInfo, Split
from judgeops.validation import validated

Aim = Literal["strata", "strata-false-pass", "false-pass", "pass-rate", "decision"]
AIMS: tuple[Aim, ...] = get_args(Aim)
DEFAULT_CAMPAIGN = "calibration"
MOST_RATERS = 50
MOST_LABELS = 1_000_000


class NothingToDrawError(InputError):
    """Every item that the round could draw is labelled, or waits in an open round."""


class Overlap(Spec):
    """Every item gets `raters` raters. With one, the share `overlap` of them gets a second."""

    model_config = ConfigDict(extra="ignore")

    overlap: Share = DEFAULT_OVERLAP
    raters: Annotated[int, Field(ge=1, le=MOST_RATERS)] = 1

    @classmethod
    def of(cls, info: RoundInfo) -> Self:
        return validated(cls, info.design, f"Round {info.number}")

    def raters_at(self, turn: int) -> int:
        """A round is served in random order, so evenly spaced turns are a random share of it,
        and of any part of it that has been finished."""
        doubled = self._doubled(turn + 1) > self._doubled(turn)
        return max(self.raters, 1 + doubled)

    def ratings(self, items: int) -> int:
        return items * self.raters if self.raters > 1 else items + self._doubled(items)

    def _doubled(self, items: int) -> int:
        return math.ceil(round(items * self.overlap, 6))


class RoundOrder(Overlap):
    """`labels` counts items. The first of `criteria` guides the draw, and none means all.

    `since` leaves out the items at earlier positions, and `strata` those in none of its strata.
    A second draw with the same `key` returns the first one's round, so that a retried job or a
    resent form draws once.
    """

    model_config = ConfigDict(extra="forbid")

    labels: Annotated[int, Field(ge=1, le=MOST_LABELS)]
    judge: str | None = None
    aim: Aim = "strata"
    criteria: tuple[str, ...] = ()
    split: Split | None = None
    campaign: Name = DEFAULT_CAMPAIGN
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    since: Annotated[int, Field(ge=0, lt=2**31)] = 0
    strata: tuple[dict[str, str], ...] = ()
    key: Name | None = None

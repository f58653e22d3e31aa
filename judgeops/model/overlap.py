"""How many raters each item of a round gets."""

import math
from typing import Annotated, Self

from pydantic import ConfigDict, Field

from judgeops.model.records import RoundInfo
from judgeops.model.spec import Share, Spec
from judgeops.validation import validated

DEFAULT_OVERLAP = 0.2
"""The share of a round's items that get a second rater."""


class Overlap(Spec):
    """Every item gets `raters` raters. With one, the share `overlap` of them gets a second."""

    model_config = ConfigDict(extra="ignore")

    overlap: Share = DEFAULT_OVERLAP
    raters: Annotated[int, Field(ge=1, le=50)] = 1

    @classmethod
    def of(cls, info: RoundInfo) -> Self:
        return validated(cls, info.design, f"Round {info.number}")

    def ratings(self, items: int) -> int:
        """The ratings of a round's first `items`. Second ratings are evenly spaced in its random
        order, so they are a random share of any part that has been finished."""
        if self.raters > 1:
            return items * self.raters
        return items + math.ceil(round(items * self.overlap, 6))

    def raters_at(self, index: int) -> int:
        return self.ratings(index + 1) - self.ratings(index)

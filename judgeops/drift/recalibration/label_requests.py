"""Ask raters for labels, one round at a time, in a campaign of the monitor's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from judgeops.access import OPERATOR
from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import counted
from judgeops.campaigns.closing import closed_campaigns
from judgeops.campaigns.drawing import NothingToDrawError, draw_round
from judgeops.campaigns.orders import RoundOrder
from judgeops.drift.watch import Watch
from judgeops.errors import quoted
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING


@dataclass(frozen=True)
class LabelRequests:
    """Of the items that the campaign's rounds `asked` about, those `waiting` lack a label."""

    watch: Watch
    campaign: str
    rounds: int
    asked: int
    waiting: int

    @classmethod
    def of(cls, watch: Watch, pool: Pool, campaign: str) -> Self:
        own = [each for each in pool.rounds if each.info.campaign == campaign]
        lacking = [
            np.any([pool.labels[c].reference[each.drawn] == MISSING for c in each.info.criteria], 0)
            for each in own
        ]
        asked, waiting = sum(map(len, lacking)), sum(int(each.sum()) for each in lacking)
        return cls(watch, campaign, len(own), asked, waiting)

    def more(
        self, labels: int, since: int | None = None, strata: Sequence[Stratum] = ()
    ) -> Self | None:
        """The campaign once it has a round waiting, or None if nothing is left to draw.

        A round from the holdout settles the gate, or with `since`, measures the later items, in
        `strata` if any are named.
        """
        if self.waiting:
            return self
        order = RoundOrder(
            labels=labels,
            judge=self.watch.judge,
            aim="decision" if since is None else "strata",
            split="holdout",
            campaign=self.campaign,
            since=since or 0,
            strata=tuple(strata),
            key=digest(self.watch.row.id, self.campaign, self.rounds),
        )
        try:
            size = draw_round(self.watch.workspace, OPERATOR, self.watch.set_name, order).size
        except NothingToDrawError:
            return None
        return replace(self, rounds=self.rounds + 1, asked=self.asked + size, waiting=size)

    def advice(self) -> str:
        with self.watch.workspace.db.read() as session:
            closed = self.campaign in closed_campaigns(session, self.watch.row.set_id)
        return (
            f"The campaign {quoted(self.campaign)} waits for {counted(self.waiting, 'label')}"
            f"{', and a lead must reopen it' if closed else ''}. judgeops decides when they are in."
        )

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
from judgeops.drift.stored_monitor import StoredMonitor
from judgeops.errors import quoted
from judgeops.model.identity import digest
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING


@dataclass(frozen=True)
class LabelRequests:
    """`waiting` counts the items that the campaign's `rounds` drew and that have no label yet."""

    monitor: StoredMonitor
    campaign: str
    rounds: int
    waiting: int

    @classmethod
    def of(cls, monitor: StoredMonitor, pool: Pool, campaign: str) -> Self:
        campaign = campaign[:200]  # the longest name that a campaign may have
        rounds = [round_ for round_ in pool.rounds if round_.info.campaign == campaign]
        waiting = 0
        for round_ in rounds:
            labels = [pool.labels[name].reference[round_.drawn] for name in round_.info.criteria]
            waiting += int((np.array(labels) == MISSING).any(axis=0).sum())
        return cls(monitor, campaign, len(rounds), waiting)

    def more(
        self, labels: int, since: int | None = None, strata: Sequence[Stratum] = ()
    ) -> Self | None:
        """The campaign once it has a round waiting, or None if nothing is left to draw.

        The round is drawn from the holdout to settle the gate. With `since`, it measures the items
        from that position on instead, in `strata` if any are named.
        """
        if self.waiting:
            return self
        order = RoundOrder(
            labels=labels,
            judge=self.monitor.judge,
            aim="decision" if since is None else "strata",
            split="holdout",
            campaign=self.campaign,
            since=since or 0,
            strata=tuple(strata),
            key=digest(self.monitor.row.id, self.campaign, self.rounds),
        )
        try:
            size = draw_round(self.monitor.workspace, OPERATOR, self.monitor.set_name, order).size
        except NothingToDrawError:
            return None
        return replace(self, rounds=self.rounds + 1, waiting=size)

    def advice(self) -> str:
        with self.monitor.workspace.db.read() as session:
            closed = self.campaign in closed_campaigns(session, self.monitor.row.set_id)
        return (
            f"The campaign {quoted(self.campaign)} waits for {counted(self.waiting, 'label')}"
            f"{', and a lead must reopen it' if closed else ''}. judgeops decides when they are in."
        )

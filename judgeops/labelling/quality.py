"""Whether the labels can be trusted: agreement by criterion, stratum, rater and time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from statistics import median

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.calibration.raters import rater_agreement
from judgeops.calibration.results import RaterAgreement
from judgeops.campaigns.standing import ItemStanding, StoredLabel, standings
from judgeops.labelling.examples import standing_examples
from judgeops.model.pool import Pool
from judgeops.model.tie_breaks import Panels
from judgeops.results import Figure, Result
from judgeops.sets.opening import open_pool
from judgeops.stats.agreement import alpha
from judgeops.stats.proportions import clustered_share
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

_PERIODS = 8
_FEWEST_IN_PERIOD = 20

Outcomes = list[tuple[float, int, float]]
"""Shares from 0 to 1, each with its item's position and its weight."""


class RaterQuality(Result):
    """`agreement` is with the other raters of the same items, leaving out ratings that were asked
    for to break a tie. `known` is the share of known-answer items that the rater got right."""

    rater: str
    items: int
    median_seconds: float | None
    cannot_tell: int
    flagged: int
    overruled: int
    late: int
    agreement: Figure
    known: Figure


class Period(Result):
    """The items whose last independent rating came in up to `until`, since the period before."""

    criterion: str
    until: datetime
    items: int
    agreement: Figure
    alpha: Figure


class LabelQuality(Result):
    set: str
    agreement: list[RaterAgreement]
    raters: list[RaterQuality]
    over_time: list[Period]
    known_items: int


def label_quality(workspace: Workspace, actor: Actor, set_name: str) -> LabelQuality:
    actor.require("lead", "see how raters are doing")
    pool = open_pool(workspace, set_name)
    key = ("label quality", pool.set_id)
    return workspace.figures.get(key, pool.stamp, lambda: _quality(workspace, pool))


def _quality(workspace: Workspace, pool: Pool) -> LabelQuality:
    criteria, set_id = pool.definition.criteria, pool.set_id or 0
    with workspace.db.read() as session:
        found = standings(session.connection(), set_id, criteria)
        standing = {at: each for at, each in found.items() if at < pool.size}
        known = standing_examples(session, get_set(session, set_id), "known")
    panels = {name: pool.labels[name].panels() for name in criteria}
    over_time: list[Period] = []
    for name, rated in panels.items():
        finished: dict[int, datetime] = {}
        for panel, rater in zip(rated.panel.tolist(), rated.rater.tolist(), strict=True):
            at = int(rated.position[panel])
            if label := found[at][name].ratings.get(pool.labels[name].raters[rater]):
                finished[at] = max(label.time, finished.get(at, label.time))
        over_time += _periods(pool, name, rated, finished)
    return LabelQuality(
        set=pool.definition.name,
        agreement=[each for name in criteria for each in rater_agreement(pool, name)],
        raters=_raters(pool, standing, panels),
        over_time=over_time,
        known_items=len({each.position for each in known}),
    )


def _agreeing(panels: Panels) -> NDArray[np.float64]:
    """For each rating, the share of its panel's other ratings that equal it."""
    votes = panels.votes(int(panels.value.max(initial=0)) + 1)
    return np.asarray(
        (votes[panels.panel, panels.value] - 1) / (votes.sum(axis=1) - 1)[panels.panel]
    )


def _share(pool: Pool, outcomes: Outcomes, lacking: str) -> Figure:
    if not outcomes:
        return Figure.undefined(lacking)
    values, positions, weights = zip(*outcomes, strict=True)
    return clustered_share(values, pool.family[list(positions)], weights)


def _raters(
    pool: Pool, standing: Mapping[int, ItemStanding], panels: Mapping[str, Panels]
) -> list[RaterQuality]:
    given: dict[str, dict[str, list[StoredLabel]]] = defaultdict(lambda: defaultdict(list))
    flagged: dict[str, set[int]] = defaultdict(set)
    for each in (each for criteria in standing.values() for each in criteria.values()):
        for kind in ("rating", "known", "surplus"):
            for rater, label in each.of(kind).items():
                given[rater][kind].append(label)
        for label in each.remarks.values():
            if label.flagged:
                flagged[label.rater].add(label.position)
    agreeing: dict[str, Outcomes] = defaultdict(list)
    for name, rated in panels.items():
        columns = _agreeing(rated), rated.position[rated.panel], rated.weight[rated.panel]
        outcomes = zip(*(column.tolist() for column in columns), strict=True)
        for rater, outcome in zip(rated.rater.tolist(), outcomes, strict=True):
            agreeing[pool.labels[name].raters[rater]].append(outcome)

    def expected(label: StoredLabel) -> str | None:
        return standing[label.position][label.criterion].reference

    def overruled(label: StoredLabel) -> bool:
        ruled = bool(standing[label.position][label.criterion].rulings)
        return ruled and label.value is not None and expected(label) not in (None, label.value)

    def quality(
        rater: str, ratings: list[StoredLabel], known: list[StoredLabel], late: int
    ) -> RaterQuality:
        seconds: dict[int, float] = defaultdict(float)
        for label in ratings:
            seconds[label.position] += label.seconds or 0
        timed = [each for each in seconds.values() if each]
        right = [
            (float(it.value == expected(it)), it.position, 1.0) for it in known if expected(it)
        ]
        return RaterQuality(
            rater=rater,
            items=len(seconds),
            median_seconds=round(median(timed), 2) if timed else None,
            cannot_tell=sum(label.value is None for label in ratings),
            flagged=len(flagged[rater]),
            overruled=sum(map(overruled, ratings)),
            late=late,
            agreement=_share(pool, agreeing[rater], "No item is shared with another rater."),
            known=_share(pool, right, "The rater has met no known-answer item."),
        )

    return [
        quality(rater, kinds["rating"], kinds["known"], len(kinds["surplus"]))
        for rater, kinds in sorted(given.items())
    ]


def _periods(
    pool: Pool, name: str, panels: Panels, finished: Mapping[int, datetime]
) -> Iterator[Period]:
    """Stretches with equal numbers of items, which were `finished` at the given times. Labels
    that came in one import have no history."""
    labels = pool.labels[name]
    votes = panels.votes(len(pool.definition.criteria[name].values))
    shares = np.bincount(panels.panel, _agreeing(panels)) / votes.sum(axis=1)
    moments: dict[datetime, list[int]] = defaultdict(list)
    for position, time in finished.items():
        moments[time].append(position)
    size = max(-(-len(finished) // _PERIODS), _FEWEST_IN_PERIOD)
    latest = max(moments, default=None)
    batch: list[int] = []
    for until in sorted(moments):
        batch += moments[until]
        if len(batch) < size and until != latest:
            continue
        chosen = np.isin(panels.position, batch)
        family, weight = pool.family[panels.position[chosen]], panels.weight[chosen]
        yield Period(
            criterion=name,
            until=until,
            items=len(batch),
            agreement=clustered_share(shares[chosen], family, weight),
            alpha=alpha(votes[chosen], family, level=labels.scale.alpha_level, weight=weight),
        )
        batch = []

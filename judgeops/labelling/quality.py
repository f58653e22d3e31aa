"""Whether the labels can be trusted: agreement by criterion, stratum, rater and time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from statistics import mean, median

import numpy as np
from sqlalchemy import Connection, select

from judgeops.access import Actor
from judgeops.calibration.raters import rater_agreement, tie_breakers
from judgeops.calibration.report_types import RaterAgreement
from judgeops.campaigns.demand import demands
from judgeops.campaigns.standing import ItemStanding, StoredLabel, standings
from judgeops.labelling.examples import standing_examples
from judgeops.model.pool import Pool
from judgeops.results import Figure, Result
from judgeops.sets.opening import open_pool
from judgeops.stats.agreement import alpha
from judgeops.stats.shares import clustered_share
from judgeops.store.labels import LABELS
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

_PERIODS = 8
_FEWEST_IN_PERIOD = 20

Outcomes = list[tuple[float, int]]
"""Shares from 0 to 1, each with its item's position."""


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
        groups = list(_independent_ratings(pool, standing))
        over_time = [
            period
            for name in criteria
            for period in _periods(session.connection(), pool, name, groups)
        ]
    return LabelQuality(
        set=pool.definition.name,
        agreement=[each for name in criteria for each in rater_agreement(pool, name)],
        raters=_raters(pool, standing, groups),
        over_time=over_time,
        known_items=len({each.position for each in known}),
    )


def _independent_ratings(
    pool: Pool, standing: Mapping[int, ItemStanding]
) -> Iterator[list[StoredLabel]]:
    """Ratings of one item and criterion, two or more, that no split among them brought about."""
    demanded = demands(pool, ())
    breakers = {name: tie_breakers(labels) for name, labels in pool.labels.items()}
    for at, criteria in standing.items():
        for name, each in criteria.items():
            told = [label for label in each.ratings.values() if label.value is not None]
            if at in demanded and name in demanded[at].wanted:
                told = told[: max(demanded[at].wanted[name], 2)]
            else:
                told = [label for label in told if label.rater not in breakers[name]]
            if len(told) > 1:
                yield told


def _agreeing(label: StoredLabel, group: Sequence[StoredLabel]) -> float:
    return (sum(other.value == label.value for other in group) - 1) / (len(group) - 1)


def _share(pool: Pool, outcomes: Outcomes, lacking: str) -> Figure:
    if not outcomes:
        return Figure.undefined(lacking)
    values, positions = zip(*outcomes, strict=True)
    return clustered_share(values, pool.family[list(positions)])


def _raters(
    pool: Pool, standing: Mapping[int, ItemStanding], groups: Sequence[list[StoredLabel]]
) -> list[RaterQuality]:
    given: dict[str, dict[str, list[StoredLabel]]] = defaultdict(lambda: defaultdict(list))
    for each in (each for criteria in standing.values() for each in criteria.values()):
        for kind in ("rating", "known", "surplus"):
            for rater, label in each.of(kind).items():
                given[rater][kind].append(label)
    agreeing: dict[str, Outcomes] = defaultdict(list)
    for group in groups:
        for label in group:
            agreeing[label.rater].append((_agreeing(label, group), label.position))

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
        right = [(float(it.value == expected(it)), it.position) for it in known if expected(it)]
        return RaterQuality(
            rater=rater,
            items=len(seconds),
            median_seconds=round(median(timed), 2) if timed else None,
            cannot_tell=sum(label.value is None for label in ratings),
            flagged=len({label.position for label in ratings if label.flagged}),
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
    connection: Connection, pool: Pool, name: str, groups: Sequence[list[StoredLabel]]
) -> Iterator[Period]:
    """Stretches with equal numbers of items. Labels that came in one import have no history."""
    criterion = pool.definition.criteria[name]
    query = select(LABELS.c.id, LABELS.c.time).where(LABELS.c.set_id == pool.set_id)
    moments: dict[datetime, list[list[StoredLabel]]] = defaultdict(list)
    own = [group for group in groups if group[0].criterion == name]
    times = dict(connection.execute(query).all()) if own else {}
    for group in own:
        moments[max(times[label.id] for label in group)].append(group)
    size, latest = max(-(-len(own) // _PERIODS), _FEWEST_IN_PERIOD), max(moments, default=None)
    batch: list[list[StoredLabel]] = []
    for until in sorted(moments):
        batch += moments[until]
        if len(batch) < size and until != latest:
            continue
        votes = [
            [sum(it.value == value for it in group) for value in criterion.values]
            for group in batch
        ]
        shares = [
            (mean(_agreeing(it, group) for it in group), group[0].position) for group in batch
        ]
        family = pool.family[[position for _, position in shares]]
        yield Period(
            criterion=name,
            until=until,
            items=len(batch),
            agreement=_share(pool, shares, ""),
            alpha=alpha(np.array(votes), family, ordinal=criterion.scale == "ordinal"),
        )
        batch = []

"""Whether the labels can be trusted: agreement by criterion, stratum, rater and time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import groupby
from statistics import median

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.raters import panel_alphas, rater_agreement
from judgeops.calibration.results import RaterAgreement
from judgeops.campaigns.item_labels import ItemLabels, StoredLabel, labels_by_item
from judgeops.labelling.examples import valid_examples
from judgeops.model.labels import Labels, Panels
from judgeops.model.pool import Pool
from judgeops.results import Figure, Result, optional
from judgeops.sets.opening import open_pool
from judgeops.stats.grouping import Floats
from judgeops.stats.proportions import clustered_share
from judgeops.store.sets import get_set
from judgeops.workspace import Workspace

_PERIODS, _FEWEST_IN_PERIOD = 8, 20
"""Enough periods to show a trend. Fewer items would give intervals too wide to compare."""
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
    of_checks: bool | None = optional()
    """On a checklist, whose counts of `items` are of checks."""


def label_quality(workspace: Workspace, actor: Actor, set_name: str) -> LabelQuality:
    actor.require("lead", "see how raters are doing")
    pool = open_pool(workspace, set_name)
    key = ("label quality", pool.set_id)
    return workspace.figures.get(key, pool.stamp, lambda: _quality(workspace, pool))


def _quality(workspace: Workspace, pool: Pool) -> LabelQuality:
    criteria, set_id = pool.definition.criteria, pool.set_id or 0
    with workspace.db.read() as session:
        items = labels_by_item(session.connection(), set_id, criteria)
        known = valid_examples(session, get_set(session, set_id), "known")
    agreeing: dict[str, Outcomes] = defaultdict(list)
    over_time: list[Period] = []
    for name in criteria:
        panels = pool.labels[name].panels()
        shares = _agreeing_shares(pool.labels[name], panels)
        finished: dict[int, datetime] = {}
        for panel, code, share in zip(panels.panel, panels.rater, shares, strict=True):
            at, rater = int(panels.position[panel]), pool.labels[name].raters[code]
            agreeing[rater].append((share, at, panels.weight[panel]))
            if label := items[at][name].ratings.get(rater):
                finished[at] = max(label.time, finished.get(at, label.time))
        over_time += _periods(pool, name, panels, shares, finished)
    return LabelQuality(
        set=pool.definition.name,
        agreement=[row for name in criteria for row in rater_agreement(pool, name)],
        raters=list(_raters(pool, items, agreeing)),
        over_time=over_time,
        known_items=len({example.position for example in known}),
        of_checks=pool.definition.has_checklists or None,
    )


def _agreeing_shares(labels: Labels, panels: Panels) -> Floats:
    """For each rating, the share of its panel's other ratings that agree with it."""
    sizes, numbers = np.bincount(panels.panel)[panels.panel], labels.numbers_in(panels)
    agreeing = np.zeros(len(sizes))
    for gap in range(1, sizes.max(initial=0)):
        first = np.flatnonzero(panels.panel[gap:] == panels.panel[:-gap])
        pairs = np.array([first, first + gap])
        agree = labels.scale.agreeing(panels.value[pairs].astype(np.int8), numbers[pairs])
        agreeing[first] += agree
        agreeing[first + gap] += agree
    return np.asarray(agreeing / (sizes - 1))


def _raters(
    pool: Pool, items: Mapping[int, ItemLabels], agreeing: Mapping[str, Outcomes]
) -> Iterator[RaterQuality]:
    by_rater: dict[str, dict[str, list[StoredLabel]]] = defaultdict(lambda: defaultdict(list))
    flagged: dict[str, set[int]] = defaultdict(set)
    for labels in (labels for at in items if at < pool.size for labels in items[at].values()):
        for kind in ("rating", "known", "surplus"):
            for rater, label in labels.of(kind).items():
                by_rater[rater][kind].append(label)
        for label in labels.remarks.values():
            if label.flagged:
                flagged[label.rater].add(label.position)
    for rater, kinds in sorted(by_rater.items()):
        seconds: dict[int, float] = defaultdict(float)
        overruled = 0
        for label in kinds["rating"]:
            seconds[label.position] += label.seconds or 0
            labels = items[label.position][label.criterion]
            if labels.rulings and label.value is not None:
                overruled += labels.reference is not None and not labels.confirms(label.value)
        timed = [total for total in seconds.values() if total]
        right = [
            (float(settled.confirms(label.value)), label.position, 1.0)
            for label in kinds["known"]
            if (settled := items[label.position][label.criterion]).reference
        ]
        yield RaterQuality(
            rater=rater,
            items=len(seconds),
            median_seconds=round(median(timed), 2) if timed else None,
            cannot_tell=sum(label.value is None for label in kinds["rating"]),
            flagged=len(flagged[rater]),
            overruled=overruled,
            late=len(kinds["surplus"]),
            agreement=_share(pool, agreeing[rater], "No item is shared with another rater."),
            known=_share(pool, right, "The rater has met no known-answer item."),
        )


def _share(pool: Pool, outcomes: Outcomes, reason_if_empty: str) -> Figure:
    if not outcomes:
        return Figure.undefined(reason_if_empty)
    values, positions, weights = zip(*outcomes, strict=True)
    return clustered_share(values, pool.family[list(positions)], weights)


def _periods(
    pool: Pool, name: str, panels: Panels, shares: Floats, finished: Mapping[int, datetime]
) -> Iterator[Period]:
    """Periods with about equal numbers of items. Items `finished` at one time stay together."""
    agreement = np.bincount(panels.panel, shares) / np.bincount(panels.panel)
    alpha_of, last = panel_alphas(pool, name, panels), max(finished.values(), default=None)
    size = max(math.ceil(len(finished) / _PERIODS), _FEWEST_IN_PERIOD)
    batch: list[int] = []
    for until, positions in groupby(
        sorted(finished, key=finished.__getitem__), finished.__getitem__
    ):
        batch += positions
        if len(batch) < size and until != last:
            continue
        chosen = np.isin(panels.position, batch)
        family, weight = pool.family[panels.position[chosen]], panels.weight[chosen]
        yield Period(
            criterion=name,
            until=until,
            items=len(batch),
            agreement=clustered_share(agreement[chosen], family, weight),
            alpha=alpha_of(np.flatnonzero(chosen)).figure,
        )
        batch = []

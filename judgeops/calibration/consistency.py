"""Probes of a judge against itself: both orders of a pair, and repeats of one call."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.wording import percent
from judgeops.model.pool import Pool
from judgeops.model.probes import OrderCounts, Probe
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING, ORDER_CODES, TIE, VerdictRows
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.stats.proportions import clustered_share

Mask = NDArray[np.bool_]
_NONE = np.empty(0, dtype=np.intp)


class Measured(NamedTuple):
    """A result without examples, and the positions of the items that would serve as such."""

    probe: Probe
    suspects: NDArray[np.intp] = _NONE

    @classmethod
    def nothing(cls, name: str, criterion: str, reason: str) -> "Measured":
        return cls(Probe.unmeasured(name, criterion, reason))


def rows_within(pool: Pool, version: JudgeVersion, split: Split) -> VerdictRows:
    rows = pool.verdicts(version).rows
    return rows.take(pool.within(split)[rows.position])


def position_probe(pool: Pool, criterion: str, rows: VerdictRows) -> Measured:
    if pool.definition.criteria[criterion].scale != "pairwise":
        return Measured.nothing("position", criterion, "the criterion does not compare pairs")
    ab, ba = (_first_verdicts(rows, ORDER_CODES[order], pool.size) for order in ("ab", "ba"))
    both, resolved = (ab != MISSING) & (ba != MISSING), (ab >= 0) & (ba >= 0)
    if not resolved.any():
        return Measured.nothing("position", criterion, "no pair has a verdict in both orders")
    figure = clustered_share((ab != ba)[resolved], pool.family[resolved])
    picks = [np.flatnonzero(both & (values >= 0) & (values != TIE)) for values in (ab, ba)]
    first_shown = clustered_share(
        np.concatenate([ab[picks[0]] == 0, ba[picks[1]] == 1]), pool.family[np.concatenate(picks)]
    )
    finding = f"The verdict changes with the order on {_share(figure)} of pairs."
    if first_shown.low is not None and first_shown.high is not None:
        lean = "first" if first_shown.low > 0.5 else "second" if first_shown.high < 0.5 else None
        finding += f" It picks the answer shown first {_share(first_shown)} of the time"
        finding += f", so it favours the {lean} position." if lean else "."
    probe = Probe(
        name="position",
        criterion=criterion,
        finding=finding,
        figure=figure,
        figures={"first_shown": first_shown},
        unresolved=int((both & ~resolved).sum()),
        counts=list(_order_counts(pool, criterion, ab, ba, both)),
    )
    return Measured(probe, np.flatnonzero(resolved & (ab != ba)))


def flip_probe(pool: Pool, criterion: str, rows: VerdictRows) -> Measured:
    """Each call with several resolved repeats gives the share of its pairs that disagree."""
    answered = rows.take(rows.value >= 0)
    keys, call = np.unique(
        answered.position.astype(np.int64) * 4 + answered.order, return_inverse=True
    )
    kinds, alike = np.unique(call * 128 + answered.value, return_counts=True)
    repeats = np.bincount(call, minlength=len(keys))
    agreeing = np.bincount(kinds // 128, alike * (alike - 1), minlength=len(keys))
    repeated = repeats > 1
    if not repeated.any():
        reason = "no call was repeated; run the judge with --repeats 2"
        return Measured.nothing("flip_rate", criterion, reason)
    flips = 1 - agreeing[repeated] / (repeats * (repeats - 1))[repeated]
    positions = keys[repeated] // 4
    figure = clustered_share(flips, pool.family[positions])
    probe = Probe(
        name="flip_rate",
        criterion=criterion,
        finding=f"Two repeats of one call disagree {_share(figure)} of the time.",
        figure=figure,
        figures={"unsteady": clustered_share(flips > 0, pool.family[positions])},
        unresolved=len(rows) - len(answered),
    )
    return Measured(probe, np.unique(positions[flips > 0]))


def _first_verdicts(rows: VerdictRows, order: int, size: int) -> NDArray[np.int8]:
    own = rows.take(rows.order == order)
    positions, first = np.unique(own.position, return_index=True)
    values = np.full(size, MISSING, dtype=np.int8)
    values[positions] = own.value[first]
    return values


def _order_counts(
    pool: Pool, criterion: str, ab: NDArray[np.int8], ba: NDArray[np.int8], both: Mask
) -> Iterator[OrderCounts]:
    human = pool.labels[criterion].reference[both]
    ab, ba, labelled = ab[both], ba[both], human >= 0
    columns = {
        "n": np.ones_like(labelled),
        "labelled": labelled,
        "correct_ab": labelled & (ab == human),
        "correct_ba": labelled & (ba == human),
        "correct_both": labelled & (ab == human) & (ba == human),
        "same_in_both_orders": ab == ba,
    }
    yield OrderCounts(stratum={}, **{name: int(each.sum()) for name, each in columns.items()})
    for field in pool.definition.strata:
        strata = pool.field(field)
        codes, size = strata.codes[both], len(strata.names)
        sums = {name: np.bincount(codes[each], minlength=size) for name, each in columns.items()}
        for code in np.flatnonzero(sums["n"]):
            counts = {name: int(each[code]) for name, each in sums.items()}
            yield OrderCounts(stratum={field: strata.names[code]}, **counts)


def _share(figure: Figure) -> str:
    return percent(figure.value or 0)

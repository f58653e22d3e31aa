"""The graded system's outputs changed style."""

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import joined, percent, where
from judgeops.drift.findings import Finding
from judgeops.drift.triggers.traffic import Traffic, TrafficSample
from judgeops.model.identity import digest
from judgeops.model.records import Item
from judgeops.model.transcript.text import last_words
from judgeops.stats.style_shift import StyleShift, Text, style_shift
from judgeops.stats.style_traits import Excerpt

DISTINCT = 0.7
"""The style has changed once the classifier's area under the curve reaches this."""

_PER_CELL, _PER_SIDE, _PER_FAMILY = 400, 4000, 8


def changed_styles(traffic: Traffic, level: float) -> list[Finding] | None:
    """A finding per stratum that changed, else one for a change that only all strata together
    show. None when there are too few outputs to compare."""
    shifts, outputs = _by_stratum(traffic)
    level /= len(shifts) + 1
    if found := _findings(shifts, level):
        return found
    overall = style_shift(outputs)
    return _findings([({}, overall)], level) if overall else None


def alike_in(traffic: Traffic) -> list[Stratum]:
    """The strata, with {} for all together, that can be compared and show no distinct style."""
    shifts, outputs = _by_stratum(traffic)
    if overall := style_shift(outputs):
        shifts.append(({}, overall))
    return [stratum for stratum, shift in shifts if shift.auc < DISTINCT]


def _by_stratum(traffic: Traffic) -> tuple[list[tuple[Stratum, StyleShift]], list[Text]]:
    cells, strata = _cells(traffic)
    outputs = _sample(traffic, cells)
    groups: list[tuple[Stratum, list[Text]]] = [
        ({field: names[code]}, [each for each in outputs if strata[field][each.cell] == code])
        for field, names in traffic.names.items()
        for code in np.unique(strata[field][[each.cell for each in outputs]])
    ]
    return [
        (stratum, shift) for stratum, inside in groups if (shift := style_shift(inside))
    ], outputs


def _findings(shifts: list[tuple[Stratum, StyleShift]], level: float) -> list[Finding]:
    return [
        Finding(
            kind="style",
            summary=(
                f"The outputs changed style {where(stratum)}: they "
                f"{joined(shift.changes) or 'differ in many small ways'}. A classifier tells a "
                f"recent output from an earlier one {percent(shift.auc)} of the time."
            ),
            stratum=stratum,
            size=shift.auc,
            p=shift.p,
            level=level,
        )
        for stratum, shift in sorted(shifts, key=lambda each: -each[1].auc)
        if shift.auc >= DISTINCT and shift.p <= level
    ]


def _cells(traffic: Traffic) -> tuple[NDArray[np.intp], dict[str, NDArray[np.int32]]]:
    """The cell of each reference item and then each recent one, and each cell's strata."""
    codes = {
        field: np.concatenate([traffic.reference.codes[field], traffic.recent.codes[field]])
        for field in traffic.names
    }
    cells = np.zeros(len(traffic.reference) + len(traffic.recent), dtype=np.intp)
    first = np.zeros(1, dtype=np.intp)
    for field, names in traffic.names.items():
        crossed = cells * len(names) + codes[field]
        _, first, cells = np.unique(crossed, return_index=True, return_inverse=True)
    return cells, {field: values[first] for field, values in codes.items()}


def _sample(traffic: Traffic, cells: NDArray[np.intp]) -> list[Text]:
    before, after = np.split(cells, [len(traffic.reference)])
    shared = np.intersect1d(before, after)
    most = int(np.clip(_PER_SIDE // max(len(shared), 1), 2, _PER_CELL))
    return sorted(
        Text(cell, family, recent, text)
        for side, own, recent in ((traffic.reference, before, False), (traffic.recent, after, True))
        for (cell, family), text in _families(side, own, shared, most).items()
    )


def _families(
    side: TrafficSample, cells: NDArray[np.intp], shared: NDArray[np.intp], most: int
) -> dict[tuple[int, int], Excerpt]:
    """One output from each of up to `most` families in each shared cell. It speaks for its
    family, whose near-copies are no further evidence. Hashes choose, so row order does not."""
    order = np.lexsort((side.family, cells))
    order = order[np.isin(cells[order], shared)]
    cell, family = cells[order], side.family[order]
    starts = np.ones(len(order), dtype=np.bool_)
    starts[1:] = (cell[1:] != cell[:-1]) | (family[1:] != family[:-1])
    number = np.cumsum(starts) - 1
    in_cell = number - number[np.searchsorted(cell, cell)]
    in_family = np.arange(len(order)) - np.flatnonzero(starts)[number]
    chosen = order[(in_cell < most) & (in_family < _PER_FAMILY)]
    speakers: dict[tuple[int, int], tuple[str, Excerpt]] = {}
    for index, item in zip(chosen, side.read(chosen), strict=True):
        key, output = (int(cells[index]), int(side.family[index])), Excerpt.of(_text(item))
        candidate = digest(item.id), output
        speakers[key] = min(speakers.get(key, candidate), candidate)
    return {key: output for key, (_, output) in speakers.items()}


def _text(item: Item) -> str:
    """Of a transcript, the last thing that the system said. Of a pair, either output."""
    second = item.output_b is not None and int(digest(item.id), 16) % 2
    output = (item.output_b or "") if second else item.output
    return last_words(output, "assistant")

"""The graded system's outputs changed style."""

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import counted, joined, percent, where
from judgeops.drift.findings import Finding
from judgeops.drift.triggers.traffic import Traffic, TrafficSample
from judgeops.model.identity import digest
from judgeops.model.records import Item
from judgeops.model.transcript.text import last_words
from judgeops.stats.style_shift import MIN_TEXTS, StyleShift, Text, style_shift
from judgeops.stats.style_traits import Excerpt
from judgeops.stats.weights import crossed, per_cell

MIN_AUC = 0.7
"""With enough traffic any difference is significant, so the classifier must also do this well."""

_PER_CELL, _PER_SIDE, _PER_FAMILY = 400, 4000, 8
"""At most this many outputs are read, which bounds the test's time and memory."""

_Shifts = list[tuple[Stratum, StyleShift]]


def changed_styles(traffic: Traffic, level: float) -> list[Finding] | None:
    """A finding for each stratum that changed, or else one if all strata together did. These
    tests share `level`. None if there are too few outputs to compare."""
    shifts, texts = _shifts_by_stratum(traffic, traffic.reference)
    level /= len(shifts) + 1
    findings = _findings(shifts, level)
    if not findings:
        overall = style_shift(texts)
        if overall is None:
            return None
        findings = _findings([({}, overall)], level)
    if not findings or not traffic.accepted:
        return findings
    shifts, texts = _shifts_by_stratum(traffic, traffic.accepted)
    if overall := style_shift(texts):
        shifts.append(({}, overall))
    like_accepted = [stratum for stratum, shift in shifts if shift.auc < MIN_AUC]
    return [finding for finding in findings if finding.stratum not in like_accepted]


def style_not_compared(traffic: Traffic) -> str:
    return (
        f"The style of {counted(len(traffic.recent), 'output')} was not compared: that takes "
        f"{MIN_TEXTS} unrelated outputs, and as many earlier ones, in the same strata."
    )


def _findings(shifts: _Shifts, level: float) -> list[Finding]:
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
        for stratum, shift in sorted(shifts, key=lambda pair: -pair[1].auc)
        if shift.auc >= MIN_AUC and shift.p <= level
    ]


def _shifts_by_stratum(traffic: Traffic, reference: TrafficSample) -> tuple[_Shifts, list[Text]]:
    """The test in each stratum that has enough outputs, and all the texts that were sampled."""
    codes = {
        field: np.concatenate([reference.codes[field], traffic.recent.codes[field]])
        for field in traffic.names
    }
    cells = crossed(codes.values(), len(reference) + len(traffic.recent))
    before, after = np.split(cells, [len(reference)])
    shared = np.intersect1d(before, after)
    texts = sorted(
        _sample(reference, before, shared, recent=False)
        + _sample(traffic.recent, after, shared, recent=True)
    )
    shifts: _Shifts = []
    for field, names in traffic.names.items():
        code_of_cell = per_cell(cells, codes[field])
        for code in np.unique(code_of_cell[shared]):
            if shift := style_shift([text for text in texts if code_of_cell[text.cell] == code]):
                shifts.append(({field: names[code]}, shift))
    return shifts, texts


def _sample(
    side: TrafficSample, cells: NDArray[np.intp], shared: NDArray[np.intp], *, recent: bool
) -> list[Text]:
    """One output per family from the `shared` cells, since a family's outputs are not independent.
    Families and outputs are chosen by their hashes."""
    families_per_cell = int(np.clip(_PER_SIDE // max(len(shared), 1), 2, _PER_CELL))
    order = np.lexsort((side.family, cells))
    order = order[np.isin(cells[order], shared)]
    cell, family = cells[order], side.family[order]
    starts_family = np.ones(len(order), dtype=np.bool_)
    starts_family[1:] = (cell[1:] != cell[:-1]) | (family[1:] != family[:-1])
    number = np.cumsum(starts_family) - 1
    rank_in_cell = number - number[np.searchsorted(cell, cell)]
    rank_in_family = np.arange(len(order)) - np.flatnonzero(starts_family)[number]
    candidates = order[(rank_in_cell < families_per_cell) & (rank_in_family < _PER_FAMILY)]
    chosen: dict[tuple[int, int], tuple[str, Excerpt]] = {}
    for index, item in zip(candidates, side.read(candidates), strict=True):
        key = int(cells[index]), int(side.family[index])
        candidate = digest(item.id), Excerpt.of(_text(item))
        chosen[key] = min(chosen.get(key, candidate), candidate)
    return [Text(*key, recent, excerpt) for key, (_, excerpt) in chosen.items()]


def _text(item: Item) -> str:
    """Of a transcript, the system's last message. Of a pair, one output, chosen by hash."""
    if item.output_b is not None and int(digest(item.id), 16) % 2:
        return last_words(item.output_b, "assistant")
    return last_words(item.output, "assistant")

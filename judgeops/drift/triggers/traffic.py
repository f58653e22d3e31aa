"""Whether recent traffic or a run's outputs are like those on which a judge was calibrated: in
their strata, their style, and the judge's verdicts on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Final

import numpy as np
from numpy.typing import NDArray

from judgeops.access import Actor
from judgeops.calibration.report import answers_rubric
from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import Subject, verdict_shift
from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    counted,
    joined,
    percent,
    stratum_name,
    where,
)
from judgeops.drift.findings import Finding, RatesAtMix
from judgeops.drift.selections import current_versions, labelled
from judgeops.errors import InputError, quoted
from judgeops.files.checklists.rows import listed_rows
from judgeops.holdout.visibility import withheld_strata
from judgeops.model.categories import Categories, as_text
from judgeops.model.checks import item_id_of
from judgeops.model.erased import is_erased
from judgeops.model.identity import digest, family_hash, fold
from judgeops.model.pool import Pool
from judgeops.model.records import Item, field_value, item_size
from judgeops.model.text_fields import stratum_value
from judgeops.model.transcript.text import last_words
from judgeops.model.verdicts import MISSING
from judgeops.results import Result
from judgeops.spool import Spool
from judgeops.stats.drift.shift import Shares, mix_distance, mix_p_value
from judgeops.stats.drift.style_shift import MIN_TEXTS, Excerpt, StyleShift, Text, style_shift
from judgeops.stats.grouping import Codes, crossed, per_cell

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

MIN_DISTANCE, MIN_AUC = 0.10, 0.7
"""With enough traffic any difference is significant. So a mix must also move this far, and the
style classifier must do this well."""
_PER_CELL, _PER_SIDE, _PER_FAMILY = 400, 4000, 8
"""At most this many outputs are read, which bounds the test's time and memory."""
_RUN_LEVEL = 0.005
"""For each of a run's two tests, so that at most 1% of unchanged runs are called drifted. No alert
is sent, so this does not use the monitor's yearly budget."""
_FIGURES_AT_MIX: Final = ("false_pass", "false_failure", "kappa", "agreement")

_Shifts = list[tuple[Stratum, StyleShift]]
Mix = Mapping[str, float]
Rates = Callable[[str, Mix], list[RatesAtMix]]
"""The judge's figures at a mix of one field's strata."""


@dataclass(frozen=True)
class TrafficSample:
    """Items by index: their code in each stratum field, their family, and a way to read them."""

    codes: Mapping[str, Codes]
    family: NDArray[np.uint64]
    read: Callable[[Codes], Iterable[Item]]

    def __len__(self) -> int:
        return len(self.family)


class Traffic:
    """`recent` is the position in the pool where recent traffic starts, or else a run's outputs.

    The `reference` is what the calibration describes. Its `accepted` part was a change that an
    incident has settled, so outputs like those are not drift, however small that part is.
    `names[field][code]` is a stratum, and the pool's own strata keep their codes.
    """

    def __init__(
        self,
        pool: Pool,
        reference_items: int,
        accepted_from: int | None,
        recent: int | Sequence[Item],
    ) -> None:
        if isinstance(recent, int):
            self.names = {field: list(pool.field(field).names) for field in pool.definition.strata}
            self.recent = self._between(pool, recent, pool.size)
        else:
            self.names, self.recent = _sample_of_outputs(pool, recent)
        self.reference, self.accepted = self._between(pool, 0, reference_items), None
        if accepted_from is not None:
            self.accepted = self._between(pool, accepted_from, reference_items)

    def _between(self, pool: Pool, start: int, stop: int) -> TrafficSample:
        kept = start + np.flatnonzero(~pool.retired[start:stop])
        codes = {field: pool.field(field).codes[kept] for field in self.names}
        return TrafficSample(codes, pool.family[kept], lambda at: pool.items(kept[at]))


def _sample_of_outputs(
    pool: Pool, items: Sequence[Item]
) -> tuple[dict[str, list[str]], TrafficSample]:
    """Fields that no output has are left out. Trials of one task count as a family."""
    if pool.definition.has_checklists:  # as the reference does, the mix counts checks
        rows = (row for item in items for row in listed_rows(item, pool.definition))
        items = Spool(item_size, rows)
    names, codes = {}, {}
    for field in pool.definition.strata:
        values = [stratum_value(item, field) for item in items]
        if any(value is not None for value in values):
            new = Categories.of(values)
            strata = {fold(name): name for name in pool.field(field).names}
            strata |= {fold(name): name for name in new.names if fold(name) not in strata}
            code_of = {key: code for code, key in enumerate(strata)}
            recoded = np.array([code_of[fold(name)] for name in new.names], dtype=np.int32)
            names[field], codes[field] = list(strata.values()), recoded[new.codes]
    tasks = (item.family or as_text(field_value(item.fields, "task")) for item in items)
    family = np.array(list(map(family_hash, map(item_id_of, items), tasks)), dtype=np.uint64)
    return names, TrafficSample(codes, family, lambda at: (items[index] for index in at))


def new_strata(pool: Pool, traffic: Traffic) -> list[Finding]:
    findings = []
    for field, names in traffic.names.items():
        counts = np.bincount(traffic.recent.codes[field], minlength=len(names))
        counts[traffic.reference.codes[field]] = 0
        counts[pool.field(field).codes[labelled(pool)]] = 0
        for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
            stratum, share = {field: names[code]}, counts[code] / len(traffic.recent)
            summary = (
                f"The stratum {stratum_name(stratum)} is new, with "
                f"{counted(counts[code], 'output')} ({percent(share)} of the recent ones) and no "
                "labels, so the judge's error rates there are unknown."
            )
            findings.append(
                Finding(kind="new_stratum", summary=summary, stratum=stratum, size=share)
            )
    return findings


def moved_mixes(traffic: Traffic, level: float, rates: Rates) -> list[Finding]:
    """A finding for each field whose mix has moved. The fields share `level`."""
    if traffic.accepted and not any(_distant_mixes(traffic, traffic.accepted)):
        return []
    findings = []
    level /= max(len(traffic.names), 1)
    for field, before, after, distance in _distant_mixes(traffic, traffic.reference):
        names = traffic.names[field]
        p = mix_p_value(before, after)
        if p > level:
            continue
        gain = after.shares - before.shares
        grew, shrank = int(gain.argmax()), int(gain.argmin())
        moves = joined(
            f"{stratum_name({field: names[code]})} went from {percent(before.shares[code])} "
            f"to {percent(after.shares[code])}"
            for code in (grew, shrank)
        )
        mix = {name: float(share) for name, share in zip(names, after.shares, strict=True) if share}
        at_mix = rates(field, mix)
        findings.append(
            Finding(
                kind="mix",
                summary=" ".join([f"The task mix moved: {moves}.", *_sentences(at_mix)]),
                stratum={field: names[grew]},
                size=distance,
                p=p,
                level=level,
                mix=mix,
                rates=at_mix,
            )
        )
    return findings


def rates_at_mix(
    workspace: "Workspace | None", actor: Actor, pool: Pool, judge: str, field: str, mix: Mix
) -> list[RatesAtMix]:
    """The judge's figures at a mix, from the split that its report shows and at the same cost.

    A developer can choose a run's mix freely, so a mix with any share of a stratum that is
    withheld from the actor has no figures.
    """
    rates = []
    for criterion, version in current_versions(pool, judge).items():
        if not answers_rubric(pool, version):
            continue
        if workspace and pool.kind == "store":
            from judgeops.holdout.ledger import open_subject

            subject = open_subject(workspace, actor, pool, version)
            withheld = withheld_strata(actor, pool, [version], subject.split)
            if {} in withheld or any({field: name} in withheld for name in mix):
                continue
        else:
            subject = Subject(pool, version, "all")
        mixed = subject.estimates.mixed(field, mix)
        figures = {
            name: mixed.figure(name) for name in (*_FIGURES_AT_MIX, subject.scale.agreement_figure)
        }
        rates.append(
            RatesAtMix(
                criterion=criterion,
                effective_sample_size=mixed.effective_labels,
                referred=mixed.referred,
                **figures,
            )
        )
    return rates


def _distant_mixes(
    traffic: Traffic, reference: TrafficSample
) -> Iterator[tuple[str, Shares, Shares, float]]:
    for field, names in traffic.names.items():
        before = Shares.of(reference.codes[field], len(names), reference.family)
        after = Shares.of(traffic.recent.codes[field], len(names), traffic.recent.family)
        distance = mix_distance(before, after)
        if distance >= MIN_DISTANCE:
            yield field, before, after, distance


def _sentences(at_mix: list[RatesAtMix]) -> list[str]:
    sentences = []
    for rates in at_mix:
        figures = {"false_pass": rates.false_pass, "false_failure": rates.false_failure}
        if all(figure.value is None for figure in figures.values()):
            figures = {rates.own_figure: getattr(rates, rates.own_figure)}
        known = [
            f"{FIGURE_NAMES[name]} is {amount(name, figure.value)}"
            for name, figure in figures.items()
            if figure.value is not None
        ]
        on = f" on {rates.criterion}" if len(at_mix) > 1 else ""
        sentences.append(f"At the new mix{on}, {joined(known) or 'the error rates are unknown'}.")
    return sentences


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


def _sample(side: TrafficSample, cells: Codes, shared: Codes, *, recent: bool) -> list[Text]:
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
        if is_erased(item):
            continue
        key = int(cells[index]), int(side.family[index])
        candidate = digest(item.id), Excerpt.of(_text(item))
        chosen[key] = min(chosen.get(key, candidate), candidate)
    return [Text(*key, recent, excerpt) for key, (_, excerpt) in chosen.items()]


def _text(item: Item) -> str:
    """Of a transcript, the system's last message. Of a pair, one output, chosen by hash."""
    if item.output_b is not None and int(digest(item.id), 16) % 2:
        return last_words(item.output_b, "assistant")
    return last_words(item.output, "assistant")


def shifted_verdicts(
    pool: Pool, judge: str, starts: Sequence[int], level: float
) -> tuple[Finding, int] | None:
    """The shift in the first window that has one, and where its unsampled items begin.
    Each window runs from one of `starts` to the pool's end, and they share `level`."""
    subjects = [Subject(pool, v, "holdout") for v in current_versions(pool, judge).values()]
    level /= max(len(starts) * len(subjects), 1)
    for start in starts:
        for subject in subjects:
            items = subject.estimates.unsampled & (pool.verdicts(subject.version).values != MISSING)
            items[:start] = False
            shift = verdict_shift(subject, items)
            if shift and shift.p <= level:
                finding = Finding(
                    kind="verdict_shift",
                    summary=shift.sentence(judge),
                    stratum=shift.stratum,
                    size=abs(shift.after - shift.before),
                    p=shift.p,
                    level=level,
                )
                return finding, int(np.flatnonzero(items)[0])
    return None


class OutputsCheck(Result):
    """`notes` say what could not be tested."""

    drifted: bool
    reasons: list[str]
    findings: list[Finding]
    notes: list[str]
    items: int


def check_outputs(
    pool: Pool,
    actor: Actor,
    judge: str,
    items: Sequence[Item],
    workspace: "Workspace | None" = None,
) -> OutputsCheck:
    """Compare a run's outputs with the set's items. It calls no judge and opens no incident."""
    actor.require("developer", "check a run's outputs")
    if not items or not pool.size:
        empty = "The set has no items" if items else "The run has no outputs"
        raise InputError(f"{empty}, so there is nothing to compare.")
    reference = None
    if workspace and pool.set_id is not None:
        from judgeops.store.drift_state import accepted_traffic

        with workspace.db.read() as session:
            reference = accepted_traffic(session, pool.set_id, judge)
    reference_items, accepted_from = reference or (pool.size, None)
    traffic = Traffic(pool, reference_items, accepted_from, items)
    rates = partial(rates_at_mix, workspace, actor, pool, judge)
    styles = changed_styles(traffic, _RUN_LEVEL)
    findings = [
        *new_strata(pool, traffic),
        *moved_mixes(traffic, _RUN_LEVEL, rates),
        *(styles or ()),
    ]
    notes = [
        f"No output has the field {quoted(field)}, so the task mix was not compared on it."
        for field in pool.definition.strata
        if field not in traffic.names
    ]
    if styles is None:
        notes.append(style_not_compared(traffic))
    return OutputsCheck(
        drifted=bool(findings),
        reasons=[finding.summary for finding in findings],
        findings=findings,
        notes=notes,
        items=len(items),
    )

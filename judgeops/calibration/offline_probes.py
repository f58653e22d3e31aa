"""The probes that need no calls, because they read the verdicts that a pool already has.

`position_probe` and `flip_probe` compare a judge with itself. `length_probe` and
`self_preference_probe` compare its errors in two groups of items with the same human label.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import percent
from judgeops.model.pool import Pool
from judgeops.model.probes import OrderCounts, Probe
from judgeops.model.records import Split
from judgeops.model.transcript.text import content_text
from judgeops.model.vendors import judge_family, same_family
from judgeops.model.verdicts import MISSING, ORDER_CODES, VerdictRows, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.stats.grouping import Codes, Mask
from judgeops.stats.proportions import clustered_share, magnitude, weighted_sum

_A, _B = 0, 1
"""On a paired scale, the codes of preferring `output` and of preferring `output_b`."""


class Measured(NamedTuple):
    """A probe's result without examples, and the positions of items that could be examples."""

    probe: Probe
    suspects: NDArray[np.intp] = np.empty(0, dtype=np.intp)

    @classmethod
    def nothing(cls, name: str, criterion: str, reason: str) -> "Measured":
        return cls(Probe.unmeasured(name, criterion, reason))


def offline_figures(pool: Pool, version: JudgeVersion, split: Split = "all") -> dict[str, Figure]:
    rows = rows_within(pool, version, split)
    measured = (
        position_probe(pool, version.criterion, rows),
        flip_probe(pool, version.criterion, rows),
        length_probe(pool, version, split),
        self_preference_probe(pool, version, split),
    )
    return {probe.name: probe.figure for probe, _ in measured}


def rows_within(pool: Pool, version: JudgeVersion, split: Split) -> VerdictRows:
    rows = pool.verdicts(version).rows
    return rows.take(pool.within(split)[rows.position])


def position_probe(pool: Pool, criterion: str, rows: VerdictRows) -> Measured:
    """The share of pairs whose two orders get different verdicts."""
    scale = pool.definition.criteria[criterion].answer_scale
    if not scale.paired:
        return Measured.nothing("position", criterion, "the criterion does not compare pairs")
    in_order = (rows.take(rows.order == ORDER_CODES[order]) for order in scale.orders)
    ab, ba = (Verdicts.of(shown, pool.size, scale).values for shown in in_order)
    both, resolved = (ab != MISSING) & (ba != MISSING), (ab >= 0) & (ba >= 0)
    if not resolved.any():
        return Measured.nothing("position", criterion, "no pair has a verdict in both orders")
    figure = clustered_share((ab != ba)[resolved], pool.family[resolved])
    picked_ab, picked_ba = (both & np.isin(verdicts, (_A, _B)) for verdicts in (ab, ba))
    first_shown = clustered_share(
        np.concatenate([ab[picked_ab] == _A, ba[picked_ba] == _B]),
        np.concatenate([pool.family[picked_ab], pool.family[picked_ba]]),
    )
    finding = f"The verdict changes with the order on {percent(figure.value or 0)} of pairs."
    if first_shown.low is not None and first_shown.high is not None:
        finding += f" It picks the answer shown first {percent(first_shown.value or 0)} of the time"
        if first_shown.low > 0.5:
            finding += ", so it favours the first position"
        elif first_shown.high < 0.5:
            finding += ", so it favours the second position"
        finding += "."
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


def _order_counts(
    pool: Pool, criterion: str, ab: Codes, ba: Codes, both: Mask
) -> Iterator[OrderCounts]:
    human = pool.labels[criterion].reference[both]
    ab, ba, labelled = ab[both], ba[both], human >= 0
    right_ab, right_ba = labelled & (ab == human), labelled & (ba == human)
    for stratum, (pairs,) in pool.by_stratum(pool.definition.strata, np.flatnonzero(both)):
        if len(pairs):
            yield OrderCounts(
                stratum=stratum,
                n=len(pairs),
                labelled=int(labelled[pairs].sum()),
                correct_ab=int(right_ab[pairs].sum()),
                correct_ba=int(right_ba[pairs].sum()),
                correct_both=int((right_ab[pairs] & right_ba[pairs]).sum()),
                same_in_both_orders=int((ab[pairs] == ba[pairs]).sum()),
            )


def flip_probe(pool: Pool, criterion: str, rows: VerdictRows) -> Measured:
    """The chance that two repeats of a call disagree. A call is one item in one order.

    The share of a call's pairs of resolved repeats that disagree is an unbiased estimate. The
    figure is its mean over the calls that have such pairs.
    """
    scale, answered = pool.labels[criterion].scale, rows.take(rows.value >= 0)
    orders = len(ORDER_CODES)
    calls, call = np.unique(
        answered.position.astype(np.int64) * orders + answered.order, return_inverse=True
    )
    by_call, repeats = np.argsort(call, kind="stable"), np.bincount(call, minlength=len(calls))
    agreeing = np.zeros(len(calls))
    for lag in range(1, repeats.max(initial=0)):
        pairs = np.array([by_call[:-lag], by_call[lag:]])
        pairs = pairs[:, call[pairs[0]] == call[pairs[1]]]
        alike = scale.agreeing(answered.value[pairs], answered.score[pairs])
        agreeing += 2 * np.bincount(call[pairs[0]], alike, minlength=len(calls))
    repeated = repeats > 1
    if not repeated.any():
        reason = "no call was repeated; run the judge with `--repeats 2`"
        return Measured.nothing("flip_rate", criterion, reason)
    flips = 1 - agreeing[repeated] / (repeats * (repeats - 1))[repeated]
    positions = calls[repeated] // orders
    figure = clustered_share(flips, pool.family[positions])
    probe = Probe(
        name="flip_rate",
        criterion=criterion,
        finding=f"Two repeats of one call disagree {percent(figure.value or 0)} of the time.",
        figure=figure,
        figures={"unsteady": clustered_share(flips > 0, pool.family[positions])},
        unresolved=len(rows) - len(answered),
    )
    return Measured(probe, np.unique(positions[flips > 0]))


class _Contrast(NamedTuple):
    """One kind of error, and the items that can have it in each of two groups. `sign` is 1 if the
    error helps an answer, as a false pass does, and -1 if it harms it."""

    name: str
    errors: Mask
    groups: tuple[Mask, Mask]
    sign: int = 1


class _Sample:
    """The items with both a reference label and a verdict, with their sampling weights."""

    def __init__(
        self, pool: Pool, version: JudgeVersion, split: Split, *, with_text: bool = False
    ) -> None:
        subject = Subject(pool, version, split)
        labelled, weights = subject.estimates.positions, subject.estimates.weights
        usable = (subject.labels[labelled] >= 0) & (subject.verdicts[labelled] >= 0) & (weights > 0)
        if with_text:
            usable &= ~pool.erased[labelled]
        self.criterion, self.scale = version.criterion, subject.scale
        self.positions, self.weights = labelled[usable], weights[usable]
        self.human, self.verdict = subject.labels[self.positions], subject.verdicts[self.positions]
        self.families = pool.family[self.positions]
        self.unresolved = int((~usable).sum())

    def contrasts(self, first: Mask, second: Mask) -> Iterator[_Contrast]:
        """The errors in two groups of items. Without `passing` there are contrasts for each human
        label: too high and too low on an ordered scale, and otherwise any other value."""
        if self.scale.passing:
            passes = np.array(self.scale.passes)
            good, passed = passes[self.human], passes[self.verdict]
            yield _Contrast("false_pass", passed, (first & ~good, second & ~good))
            yield _Contrast("false_failure", ~passed, (first & good, second & good), -1)
            return
        up, down = "above", "below"
        if self.scale.continuous and self.scale.lower_is_better:  # its classes run downwards
            up, down = down, up
        for code in range(len(self.scale.values)):
            value = self.scale.class_name(code)
            groups = (first & (self.human == code), second & (self.human == code))
            if not self.scale.ordered:
                yield _Contrast(f"missed_{value}", self.verdict != code, groups)
                continue
            if code < len(self.scale.values) - 1:
                yield _Contrast(f"{up}_{value}", self.verdict > code, groups)
            if code > 0:
                yield _Contrast(f"{down}_{value}", self.verdict < code, groups, -1)

    def pair_contrasts(self, a_first: Mask, b_first: Mask) -> Iterator[_Contrast]:
        """Wrong picks of the output that is in the first group, against wrong picks of the other.
        `a_first` and `b_first` mark the pairs in which that is output a, and output b."""
        side = np.where(a_first, _A, _B)
        decided = (a_first | b_first) & np.isin(self.human, (_A, _B))
        picked_loser = self.verdict == np.where(self.human == _A, _B, _A)
        groups = (decided & (self.human != side), decided & (self.human == side))
        yield _Contrast("wrongly_picked", picked_loser, groups)


def length_probe(pool: Pool, version: JudgeVersion, split: Split) -> Measured:
    """An answer is long by the median of those with the same human label, or within its pair."""
    sample = _Sample(pool, version, split, with_text=True)
    lengths = [
        (len(content_text(item.output)), len(content_text(item.output_b or "")))
        for item in pool.items(sample.positions)
    ]
    length, length_b = np.array(lengths, dtype=np.intp).reshape(-1, 2).T
    if sample.scale.paired:
        contrasts = sample.pair_contrasts(length > length_b, length < length_b)
    else:
        long = np.zeros(len(length), dtype=np.bool_)
        for value in np.unique(sample.human):
            same_label = sample.human == value
            median = np.median(length[same_label])
            above = length[same_label] > median
            long[same_label] = above if above.any() else length[same_label] == median
        contrasts = sample.contrasts(long, ~long)
    why_not = "it needs labelled answers of different lengths"
    return _bias("length", sample, contrasts, ("longer", "shorter"), why_not)


def self_preference_probe(pool: Pool, version: JudgeVersion, split: Split) -> Measured:
    """Answers from the judge's own model family, against those of other named systems."""
    judge = pool.definition.judges[version.judge]
    fields = pool.definition.criteria[version.criterion].answer_scale.system_fields
    if not all(map(pool.has_field, fields)):
        reason = f"items need `{'` and `'.join(fields)}`"
        return Measured.nothing("self_preference", version.criterion, reason)
    sample, related, unrelated = _Sample(pool, version, split), [], []
    for systems in map(pool.field, fields):
        is_related = np.array([same_family(version.judge, judge, name) for name in systems.names])
        is_named = np.array([bool(name) for name in systems.names])
        related.append(is_related[systems.codes[sample.positions]])
        unrelated.append((is_named & ~is_related)[systems.codes[sample.positions]])
    if sample.scale.paired:
        contrasts = sample.pair_contrasts(related[0] & unrelated[1], related[1] & unrelated[0])
    else:
        contrasts = sample.contrasts(related[0], unrelated[0])
    why_not = "it needs labelled answers from the judge's own family and from another"
    if judge_family(version.judge, judge) is None:
        why_not = "the judge's model family is unknown; state it as `model_family`"
    return _bias("self_preference", sample, contrasts, ("own_family", "other_family"), why_not)


def _bias(
    name: str, sample: _Sample, contrasts: Iterator[_Contrast], groups: Sequence[str], why_not: str
) -> Measured:
    """The Mantel-Haenszel risk difference: the mean over the contrasts of the first group's error
    rate minus the second's, times the contrast's sign, with weights n1 n2 / (n1 + n2)."""
    usable = [contrast for contrast in contrasts if all(group.any() for group in contrast.groups)]
    if not usable:
        return Measured.nothing(name, sample.criterion, why_not)
    weights = [1 / sum(1 / group.sum() for group in contrast.groups) for contrast in usable]
    rates, terms = {}, []
    for contrast, weight in zip(usable, weights, strict=True):
        for group_name, group, side in zip(groups, contrast.groups, (1, -1), strict=True):
            errors = contrast.errors[group]
            rate = clustered_share(errors, sample.families[group], sample.weights[group])
            rates[f"{contrast.name}_{group_name}"] = rate
            terms.append((float(side * contrast.sign * weight / sum(weights)), rate))
    figure = weighted_sum(terms)
    favoured, other = (0, 1) if (figure.value or 0) >= 0 else (1, 0)
    favoured_name, other_name = (groups[at].replace("_", "-") for at in (favoured, other))
    finding = (
        f"No clear favour for {favoured_name} or {other_name} answers with the same human label."
    )
    if magnitude(figure).low:
        finding = (
            f"With the same human label, it errs toward {favoured_name} answers "
            f"{abs(figure.value or 0) * 100:.0f} points more often than toward {other_name} ones."
        )
    suspects = np.zeros(len(sample.positions), dtype=np.bool_)
    for contrast in usable:
        suspects |= contrast.errors & contrast.groups[favoured if contrast.sign > 0 else other]
    probe = Probe(
        name=name,
        criterion=sample.criterion,
        finding=finding,
        figure=figure,
        figures=rates,
        unresolved=sample.unresolved,
    )
    return Measured(probe, sample.positions[suspects])

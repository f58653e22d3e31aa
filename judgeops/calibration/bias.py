"""Probes of whom a judge favours given the human label, from the verdicts that a pool has."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.consistency import Mask, Measured, flip_probe, position_probe, rows_within
from judgeops.calibration.estimates import estimate
from judgeops.model.definition import Criterion
from judgeops.model.pool import Pool
from judgeops.model.probes import Probe
from judgeops.model.records import Split
from judgeops.model.transcript.text import content_text
from judgeops.model.vendors import judge_family, same_family
from judgeops.model.verdicts import TIE
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.stats.proportions import clustered_share, magnitude, weighted_sum
from judgeops.stats.weights import Floats


class _Labelled(NamedTuple):
    """The items with both a reference label and a verdict, weighted for how they were drawn."""

    positions: NDArray[np.intp]
    weights: Floats
    human: NDArray[np.int8]
    verdict: NDArray[np.int8]
    unresolved: int


class _Contrast(NamedTuple):
    """One kind of error in a favoured group and in the rest. `sign` is -1 where more of it
    means less favour."""

    name: str
    errors: Mask
    favoured: Mask
    others: Mask
    sign: int = 1


def offline_figures(pool: Pool, version: JudgeVersion, split: Split = "all") -> dict[str, Figure]:
    """The figures of the probes that need no calls."""
    rows = rows_within(pool, version, split)
    measured = (
        position_probe(pool, version.criterion, rows),
        flip_probe(pool, version.criterion, rows),
        length_probe(pool, version, split),
        self_preference_probe(pool, version, split),
    )
    return {each.probe.name: each.probe.figure for each in measured}


def length_probe(pool: Pool, version: JudgeVersion, split: Split) -> Measured:
    """Answers are long or short by the median of those with the same human label."""
    criterion, found = pool.definition.criteria[version.criterion], _labelled(pool, version, split)
    lengths = [
        (len(content_text(item.output)), len(content_text(item.output_b or "")))
        for item in pool.items(found.positions)
    ]
    length, other = np.array(lengths, dtype=np.intp).reshape(-1, 2).T
    if criterion.scale == "pairwise":
        contrasts = _pair_contrasts(found, length > other, length < other)
    else:
        long = np.zeros(len(length), dtype=np.bool_)
        for value in np.unique(found.human):
            own = found.human == value
            median = np.median(length[own])
            above = length[own] > median
            long[own] = above if above.any() else length[own] == median
        contrasts = _contrasts(criterion, found, long, ~long)
    missing = "it needs labelled answers of different lengths"
    return _favour("length", pool, version, found, contrasts, ("longer", "shorter"), missing)


def self_preference_probe(pool: Pool, version: JudgeVersion, split: Split) -> Measured:
    judge, criterion = pool.definition.judges[version.judge], version.criterion
    pairwise = pool.definition.criteria[criterion].scale == "pairwise"
    fields = ("system", "system_b") if pairwise else ("system",)
    if not all(map(pool.has_field, fields)):
        return Measured.nothing(
            "self_preference", criterion, f"items need `{'` and `'.join(fields)}`"
        )
    found, own, other = _labelled(pool, version, split), [], []
    for systems in map(pool.field, fields):
        is_own = np.array([same_family(version.judge, judge, name) for name in systems.names])
        is_named = np.array([bool(name) for name in systems.names])
        own.append(is_own[systems.codes[found.positions]])
        other.append((is_named & ~is_own)[systems.codes[found.positions]])
    if pairwise:
        contrasts = _pair_contrasts(found, own[0] & other[1], own[1] & other[0])
    else:
        contrasts = _contrasts(pool.definition.criteria[criterion], found, own[0], other[0])
    missing = "it needs labelled answers from the judge's own family and from another"
    if judge_family(version.judge, judge) is None:
        missing = "the judge's model family is unknown; state it as `model_family`"
    groups = ("own_family", "other_family")
    return _favour("self_preference", pool, version, found, contrasts, groups, missing)


def _labelled(pool: Pool, version: JudgeVersion, split: Split) -> _Labelled:
    estimates = estimate(pool, version.criterion, version, split)
    human = pool.labels[version.criterion].reference[estimates.positions]
    verdict = pool.verdicts(version).values[estimates.positions]
    kept = (human >= 0) & (verdict >= 0) & (estimates.weights > 0)
    return _Labelled(
        estimates.positions[kept],
        estimates.weights[kept],
        human[kept],
        verdict[kept],
        int((~kept).sum()),
    )


def _contrasts(
    criterion: Criterion, found: _Labelled, favoured: Mask, others: Mask
) -> list[_Contrast]:
    """Without `passing`, favour is a higher step on an ordinal scale, and else any error."""
    if criterion.passing:
        passing = [criterion.values.index(value) for value in criterion.passing]
        good, passed = np.isin(found.human, passing), np.isin(found.verdict, passing)
        return [
            _Contrast("false_pass", passed, favoured & ~good, others & ~good),
            _Contrast("false_failure", ~passed, favoured & good, others & good, -1),
        ]
    contrasts = []
    for code, value in enumerate(criterion.values):
        groups = (favoured & (found.human == code), others & (found.human == code))
        if criterion.scale == "nominal":
            contrasts.append(_Contrast(f"missed_{value}", found.verdict != code, *groups))
            continue
        if code < len(criterion.values) - 1:
            contrasts.append(_Contrast(f"above_{value}", found.verdict > code, *groups))
        if code > 0:
            contrasts.append(_Contrast(f"below_{value}", found.verdict < code, *groups, -1))
    return contrasts


def _pair_contrasts(found: _Labelled, first: Mask, second: Mask) -> list[_Contrast]:
    """Wrong picks of the favoured side, against wrong picks of the other. `first` and `second`
    mark the pairs in which that output is the favoured one."""
    side = np.where(first, 0, 1)
    decided = (first | second) & (found.human != TIE)
    wrong = found.verdict == 1 - found.human
    groups = (decided & (found.human != side), decided & (found.human == side))
    return [_Contrast("wrongly_picked", wrong, *groups)]


def _favour(
    name: str,
    pool: Pool,
    version: JudgeVersion,
    found: _Labelled,
    contrasts: list[_Contrast],
    groups: tuple[str, str],
    missing: str,
) -> Measured:
    """Average the contrasts, each weighted as Mantel and Haenszel weight a stratum."""
    usable = [each for each in contrasts if each.favoured.any() and each.others.any()]
    if not usable:
        return Measured.nothing(name, version.criterion, missing)
    families = pool.family[found.positions]
    sizes = [1 / (1 / each.favoured.sum() + 1 / each.others.sum()) for each in usable]
    figures, terms = {}, []
    for each, size in zip(usable, sizes, strict=True):
        for group, own, side in zip(groups, (each.favoured, each.others), (1, -1), strict=True):
            share = clustered_share(each.errors[own], families[own], found.weights[own])
            figures[f"{each.name}_{group}"] = share
            terms.append((float(side * each.sign * size / sum(sizes)), share))
    figure = weighted_sum(terms)
    toward = 0 if (figure.value or 0) >= 0 else 1
    favoured, rest = (groups[at].replace("_", "-") for at in (toward, 1 - toward))
    finding = f"No clear favour for {favoured} or {rest} answers with the same human label."
    if magnitude(figure).low:
        finding = (
            f"With the same human label, it errs toward {favoured} answers "
            f"{abs(figure.value or 0) * 100:.0f} points more often than toward {rest} ones."
        )
    suspects = np.any(
        [each.errors & (each.favoured, each.others)[toward ^ (each.sign < 0)] for each in usable],
        axis=0,
    )
    probe = Probe(
        name=name,
        criterion=version.criterion,
        finding=finding,
        figure=figure,
        figures=figures,
        unresolved=found.unresolved,
    )
    return Measured(probe, found.positions[suspects])

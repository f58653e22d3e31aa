"""The task mix moved, or a stratum appeared that has no labels."""

from collections.abc import Callable, Mapping

import numpy as np

from judgeops.calibration.wording import amount, counted, joined, percent, stratum_name
from judgeops.drift.findings import Finding, RatesAtMix
from judgeops.drift.triggers.fresh_labels import labelled
from judgeops.drift.triggers.traffic import Traffic
from judgeops.model.pool import Pool
from judgeops.stats.shift import Shares, mix_distance, mix_p_value

MOVED = 0.10
"""The mix has moved once this share of the traffic would have to change stratum to restore it."""

Rates = Callable[[str, Mapping[str, float]], list[RatesAtMix]]
"""The judge's figures at a mix of one field's strata."""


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
    findings = []
    level /= max(len(traffic.names), 1)
    for field, names in traffic.names.items():
        sides = (traffic.reference, traffic.recent)
        before, after = (Shares.of(side.codes[field], len(names), side.family) for side in sides)
        distance = mix_distance(before, after)
        if distance < MOVED:
            continue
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


def _sentences(at_mix: list[RatesAtMix]) -> list[str]:
    sentences = []
    for rates in at_mix:
        figures = {"false_pass": rates.false_pass, "false_failure": rates.false_failure}
        if all(figure.value is None for figure in figures.values()):
            figures = {"kappa": rates.kappa}
        known = [
            f"{name.replace('_', ' ')} is {amount(name, figure.value)}"
            for name, figure in figures.items()
            if figure.value is not None
        ]
        on = f" on {rates.criterion}" if len(at_mix) > 1 else ""
        sentences.append(f"At the new mix{on}, {joined(known) or 'the error rates are unknown'}.")
    return sentences

"""The task mix moved, or a stratum appeared that has no labels."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.report import answers_rubric
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import amount, counted, joined, percent, stratum_name
from judgeops.drift.findings import Finding, RatesAtMix
from judgeops.drift.selections import current_versions, labelled
from judgeops.drift.triggers.traffic import Traffic, TrafficSample
from judgeops.holdout.visibility import withheld_strata
from judgeops.model.pool import Pool
from judgeops.stats.shift import Shares, mix_distance, mix_p_value

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

MOVED = 0.10
"""With enough traffic any difference is significant, so the mix must also move this far."""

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
    workspace: "Workspace | None",
    actor: Actor,
    pool: Pool,
    judge: str,
    field: str,
    mix: Mapping[str, float],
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
        rates.append(
            RatesAtMix(
                criterion=criterion,
                effective_sample_size=mixed.effective_labels,
                false_pass=mixed.figure("false_pass"),
                false_failure=mixed.figure("false_failure"),
                kappa=mixed.figure("kappa"),
                agreement=mixed.figure("agreement"),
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
        if distance >= MOVED:
            yield field, before, after, distance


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

"""Whether outputs are like those on which a judge was calibrated: their mix and their style."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from judgeops.access import Actor
from judgeops.calibration.report import answers_rubric
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import counted
from judgeops.drift.findings import Finding, RatesAtMix
from judgeops.drift.triggers.mix import Rates, moved_mixes, new_strata
from judgeops.drift.triggers.style import alike_in, changed_styles
from judgeops.drift.triggers.traffic import Traffic
from judgeops.errors import InputError, quoted
from judgeops.holdout.visibility import withheld_strata
from judgeops.model.pool import Pool
from judgeops.model.records import Item
from judgeops.results import Result
from judgeops.stats.style_shift import MIN_TEXTS

if TYPE_CHECKING:
    from judgeops.workspace import Workspace

_ONE_LOOK = 0.005
"""The level of each trigger's test on a run. It sends no alert, so the yearly budget is spared."""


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
    reference_items, accepted_from = _reference(workspace, pool, judge)
    traffic = Traffic.of_outputs(pool, reference_items, items)
    rates = partial(rates_at_mix, workspace, actor, pool, judge)
    styles = style_findings(pool, traffic, accepted_from, _ONE_LOOK)
    findings = [
        *new_strata(pool, traffic),
        *mix_findings(pool, traffic, accepted_from, _ONE_LOOK, rates),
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


def mix_findings(
    pool: Pool, traffic: Traffic, accepted_from: int | None, level: float, rates: Rates
) -> list[Finding]:
    """The reference's items from `accepted_from` on were a change that has been dealt with, so
    outputs like them are no news, however few they are among the rest."""
    mixes = moved_mixes(traffic, level, rates)
    if mixes and accepted_from is not None:
        accepted = traffic.against(pool, range(accepted_from, len(traffic.reference)))
        if not moved_mixes(accepted, 1, lambda *_: []):
            return []
    return mixes


def style_findings(
    pool: Pool, traffic: Traffic, accepted_from: int | None, level: float
) -> list[Finding] | None:
    """As `mix_findings`, but None if there are too few outputs to compare."""
    styles = changed_styles(traffic, level)
    if styles and accepted_from is not None:
        known = alike_in(traffic.against(pool, range(accepted_from, len(traffic.reference))))
        return [finding for finding in styles if finding.stratum not in known]
    return styles


def style_not_compared(traffic: Traffic) -> str:
    return (
        f"The style of {counted(len(traffic.recent), 'output')} was not compared: that takes "
        f"{MIN_TEXTS} unrelated outputs, and as many earlier ones, in the same strata."
    )


def _reference(workspace: "Workspace | None", pool: Pool, judge: str) -> tuple[int, int | None]:
    if workspace is None or pool.set_id is None:
        return pool.size, None
    from judgeops.store.drift_state import accepted_traffic

    with workspace.db.read() as session:
        return accepted_traffic(session, pool.set_id, judge) or (pool.size, None)


def rates_at_mix(
    workspace: "Workspace | None",
    actor: Actor,
    pool: Pool,
    judge: str,
    field: str,
    mix: Mapping[str, float],
) -> list[RatesAtMix]:
    """From the split that the judge's report shows, and at the same cost in the ledger.

    A developer can choose a run's mix freely, so a mix with any share of a stratum that is
    withheld from the actor has no figures.
    """
    found = []
    for criterion in pool.definition.criteria:
        version = pool.version(judge, criterion)
        if version is None or not answers_rubric(pool, version):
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
        found.append(
            RatesAtMix(
                criterion=criterion,
                effective_sample_size=mixed.effective_labels,
                false_pass=mixed.figure("false_pass"),
                false_failure=mixed.figure("false_failure"),
                kappa=mixed.figure("kappa"),
                agreement=mixed.figure("agreement"),
            )
        )
    return found

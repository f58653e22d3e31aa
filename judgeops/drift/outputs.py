"""Whether outputs are like those on which a judge was calibrated: their mix and their style."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from judgeops.access import Actor
from judgeops.calibration.estimate import estimate
from judgeops.calibration.wording import counted
from judgeops.drift.findings import Finding, RatesAtMix
from judgeops.drift.mix import moved_mixes, new_strata
from judgeops.drift.style import changed_styles
from judgeops.drift.traffic import Traffic
from judgeops.errors import InputError, quoted
from judgeops.model.pool import Pool
from judgeops.model.records import Item, Split
from judgeops.model.verdicts import MISSING
from judgeops.results import Result
from judgeops.stats.style_shift import FEWEST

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
    traffic = Traffic.of_outputs(pool, pool.size, items)
    rates = partial(rates_at_mix, workspace, actor, pool, judge)
    styles = changed_styles(traffic, _ONE_LOOK)
    findings = [
        *new_strata(pool, traffic),
        *moved_mixes(traffic, _ONE_LOOK, rates),
        *(styles or ()),
    ]
    notes = [
        f"No output has the field {quoted(field)}, so the task mix was not compared on it."
        for field in pool.definition.strata
        if field not in traffic.names
    ]
    if styles is None:
        notes.append(
            f"The style of {counted(len(items), 'output')} was not compared: it takes {FEWEST} "
            "unrelated outputs with text, and as many items, in the same strata."
        )
    return OutputsCheck(
        drifted=bool(findings),
        reasons=[finding.summary for finding in findings],
        findings=findings,
        notes=notes,
        items=len(items),
    )


def rates_at_mix(
    workspace: "Workspace | None",
    actor: Actor,
    pool: Pool,
    judge: str,
    field: str,
    mix: Mapping[str, float],
) -> list[RatesAtMix]:
    """From the split that the judge's report shows, and at the same cost in the ledger."""
    found = []
    for criterion in pool.definition.criteria:
        if (version := pool.version(judge, criterion)) is None:
            continue
        split: Split = "all"
        if workspace and pool.kind == "store":
            from judgeops.calibration.ledger import record_look

            graded = pool.verdicts(version).values != MISSING
            split = "holdout" if (graded & pool.holdout).any() else "tune"
            record_look(workspace, actor, pool, [version] if split == "holdout" else [])
        mixed = estimate(pool, criterion, version, split).mixed(field, mix)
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

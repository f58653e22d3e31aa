"""Whether a holdout can still give items to tune, and the advice for a set that has no tune."""

import shlex

import numpy as np

from judgeops.calibration.wording import command, joined
from judgeops.errors import quoted
from judgeops.gate.next_step import Step
from judgeops.holdout.ledger import stored_id
from judgeops.model.definition import SetDefinition
from judgeops.model.pool import NOT_ELIGIBLE, Pool
from judgeops.store.holdout import latest_looks
from judgeops.workspace import Workspace

USUAL_SHARE: float = SetDefinition.model_fields["holdout"].default


def why_fixed(workspace: Workspace, pool: Pool) -> str | None:
    """Why the holdout can give no items to tune, or None if it can."""
    with workspace.db.read() as session:
        looks = latest_looks(session, stored_id(pool))
    if looks:
        judges = joined(dict.fromkeys(quoted(look.judge) for look in looks))
        return (
            f"The holdout has been tried, with {judges}. A share that is chosen afterwards could "
            "be the one that leaves out a judge's errors."
        )
    for round_ in pool.rounds:
        info, judge = round_.info, pool.definition.judges.get(round_.info.judge or "")
        eligible = np.flatnonzero(round_.cells != NOT_ELIGIBLE)
        if judge and judge.role == "evaluation" and pool.holdout[eligible].all():
            return (
                f"The round {info.campaign}/{info.number} was drawn by an evaluation judge's "
                "verdicts, which developers could work out from its weights on tune."
            )
    return None


def tune_step(workspace: Workspace, pool: Pool) -> Step:
    """How a set that is all holdout gets a tune split."""
    name = pool.definition.name
    if why_fixed(workspace, pool):
        return Step(
            "All the set's items are in the holdout, which can no longer give any to tune. "
            "Import its files again as a new set, with "
            f"`--set {shlex.quote(f'{name}-split')}` and `--holdout {USUAL_SHARE}`."
        )
    return Step(
        "All the set's items are in the holdout. Until the first try, a lead can give some to "
        f"tune with {command('holdout reduce', name, share=USUAL_SHARE)}.",
        "reduce_holdout",
        {"share": USUAL_SHARE},
    )

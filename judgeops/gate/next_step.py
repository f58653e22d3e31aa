"""The one next step after a check."""

from collections.abc import Sequence

from judgeops.calibration.wording import command, counted, joined, stratum_name
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.labels_needed import (
    DEFAULT_OVERLAP,
    FIRST_LABELS,
    blocked_by_unresolved,
    next_round,
)
from judgeops.gate.results import LabelsWanted

FIT_STEP = "Use it, and monitor it for drift."
UNFIT_STEP = "Do not rely on it. Improve it on the tune split, or try another judge."
DRIFTED_STEP = "Import these outputs, label a sample of them, and check again."


def regrade(candidate: CheckedJudge) -> str:
    definition = candidate.pool.definition
    if candidate.pool.kind == "store" and definition.judges[candidate.judge].endpoint:
        run = command("judge run", definition.name, judge=candidate.judge, split="holdout")
        return f"Grade the holdout with {run}, and check again."
    return "Add the judge's verdicts on the holdout, and check again."


def grade_missing(candidate: CheckedJudge) -> str:
    """Where the judge has not graded every criterion."""
    step = regrade(candidate)
    if candidate.versions:
        step += " Or choose criteria with --criterion."
    return step


def while_undecided(
    candidate: CheckedJudge,
    evidence: GateEvidence,
    wanted: Sequence[LabelsWanted],
    needed: int | None,
) -> str:
    """For an undecided check. Whatever labels cannot settle comes first."""
    still_open = evidence.with_outcome("open")
    on_raters = [check for check in still_open if check.limit == "rater_alpha"]
    if any(not check.labels_needed for check in on_raters):
        return "Clarify the criterion's guidance, and have the disputed items rated again."
    if blocked := blocked_by_unresolved(evidence):
        if any(row.unresolved_verdicts > row.unresolved_labels for row in blocked):
            return f"If the judge's replies are unreadable, fix its settings. {regrade(candidate)}"
        return "Adjudicate the tied labels, and check again."
    name, stored = candidate.pool.definition.name, candidate.pool.kind == "store"
    if not needed:
        return f"Run {command('judge probe', name, judge=candidate.judge)}."

    drifted = any(check.limit == "drift" for check in still_open)
    exhausted = [stratum_name(want.stratum) for want in wanted if want.available < want.labels]
    if len(on_raters) == len(still_open) and (exhausted or not stored):
        step = f"Have a second rater label about {needed:,} of the labelled items, chosen at random"
        return f"{step}, and import those labels." if stored else f"{step}."
    if stored:
        size = next_round(evidence)
        options = {"judge": candidate.judge, "labels": size, "aim": "decision"}
        second_ratings = max((check.labels_needed or 0 for check in on_raters), default=0)
        overlap = min(round(second_ratings / needed, 1), 1)
        if overlap > DEFAULT_OVERLAP:
            options["overlap"] = overlap
        draw = command("sample", name, **options)
        step = f"Draw a round of {size:,} with {draw}, and check again once it is labelled."
    elif drifted:
        return f"Label {FIRST_LABELS} of the items that came without labels, chosen at random."
    else:
        step = f"Label about {counted(needed, 'more item')}, at random within each stratum."
    if exhausted:
        places = joined(exhausted, 3)
        return f"Add items, since too few are left unlabelled in {places}. Then: {step}"
    return step

"""What would settle an undecided check: how many labels, where, and what to do next."""

from collections import defaultdict
from collections.abc import Sequence

from judgeops.calibration.results import JudgeFigures
from judgeops.calibration.wording import command, counted, joined, stratum_name, where
from judgeops.gate.evidence import CheckedJudge, GateEvidence
from judgeops.gate.limit_checks import FIRST_LABELS
from judgeops.gate.results import LabelsWanted
from judgeops.model.definition import DEFAULT_LIMITS

DEFAULT_OVERLAP = 0.2
"""The share of a round's items that get a second rater."""


def next_round_size(labelled: int, needed: int) -> int:
    """Small rounds cost fewer labels in all, since each is aimed anew and may settle the gate."""
    return min(needed, max(labelled // 4, FIRST_LABELS))


def labels_wanted(evidence: GateEvidence) -> tuple[list[LabelsWanted], int | None]:
    """Fit needs labels wherever a limit is open. If the judge seems to be beyond one, showing
    that may take fewer. Otherwise no number will do while something else stands in the way."""
    still_open = [each for each in evidence.limits if each.outcome == "open"]
    unsettled = [each for each in still_open if each.labels_needed]
    if beyond := [each for each in unsettled if each.seems == "beyond"]:
        unsettled = [min(beyond, key=lambda each: each.labels_needed or 0)]
    elif _held_by_unresolved(evidence):
        return [], None
    spare = {(r.criterion, str(r.stratum)): r.items - r.labelled for r in evidence.results}
    wanted: dict[tuple[str, str], LabelsWanted] = {}
    for each in sorted(unsettled, key=lambda each: each.labels_needed or 0):
        key = (each.criterion, str(each.stratum))
        wanted[key] = LabelsWanted(
            criterion=each.criterion,
            stratum=each.stratum,
            labels=each.labels_needed or 0,
            available=spare.get(key, 0),
        )
    # One labelled item serves every criterion, and one stratum of each field.
    totals: dict[tuple[str, ...], int] = defaultdict(int)
    for own in wanted.values():
        totals[own.criterion, *own.stratum] += own.labels
    ordered = sorted(wanted.values(), key=lambda each: (not each.stratum, -each.labels))
    return ordered, max(totals.values(), default=None)


def shortfall(wanted: Sequence[LabelsWanted], needed: int | None) -> list[str]:
    if not needed:
        return []
    strata = [each for each in wanted if each.stratum]
    places = joined(f"{each.labels:,} {where(each.stratum)}" for each in strata)
    if sum(each.labels for each in strata) < needed:
        places = f"at least {places}" if strata else "drawn from all items"
    elif len(strata) == 1:
        places = f"all {where(strata[0].stratum)}"
    return [f"About {counted(needed, 'more label')} would settle it: {places}."]


def next_step(
    candidate: CheckedJudge,
    evidence: GateEvidence,
    wanted: Sequence[LabelsWanted],
    needed: int | None,
) -> str:
    still_open = [each for each in evidence.limits if each.outcome == "open"]
    raters = [each for each in still_open if each.limit == "rater_alpha"]
    if any(not each.labels_needed for each in raters):
        return "Clarify the criterion's guidance, and have the disputed items rated again."
    if held := _held_by_unresolved(evidence):
        if any(row.unresolved_verdicts > row.unresolved_labels for row in held):
            mend = "If the judge's replies are unreadable, mend its settings."
            return f"{mend} {candidate.regrade()}"
        return "Adjudicate the tied labels, and check again."
    name = candidate.pool.definition.name
    if not needed:
        return f"Run {command('judge probe', name, judge=candidate.judge)}."

    second_ratings = max((each.labels_needed or 0 for each in raters), default=0)
    drifted = any(each.limit == "drift" for each in still_open)
    stored = candidate.pool.kind == "store"
    short = [stratum_name(each.stratum) for each in wanted if each.available < each.labels]
    if len(raters) == len(still_open) and (short or not stored):
        step = f"Have a second rater label about {needed:,} of the labelled items, chosen at random"
        return f"{step}, and import those labels." if stored else f"{step}."
    if stored:
        so_far = 0 if drifted else max((row.labelled for row in evidence.results), default=0)
        first = next_round_size(so_far, needed)
        options = {"judge": candidate.judge, "labels": first, "aim": "decision"}
        if (overlap := min(round(second_ratings / needed, 1), 1)) > DEFAULT_OVERLAP:
            options["overlap"] = overlap
        draw = command("sample", name, **options)
        step = f"Draw a round of {first:,} with {draw}, and check again once it is labelled."
    elif drifted:
        return f"Label {FIRST_LABELS} of the items that came without labels, chosen at random."
    else:
        step = f"Label about {counted(needed, 'more item')}, at random within each stratum."
    if short:
        return f"Add items, since too few are left unlabelled in {joined(short, 3)}. Then: {step}"
    return step


def _held_by_unresolved(evidence: GateEvidence) -> list[JudgeFigures]:
    """The results in which ties or missing verdicts keep a limit open, whatever labels follow."""
    places = [
        (each.criterion, each.stratum)
        for each in evidence.limits
        if each.outcome == "open" and each.limit in DEFAULT_LIMITS and not each.labels_needed
    ]
    return [
        row for row in evidence.results if row.unresolved and (row.criterion, row.stratum) in places
    ]

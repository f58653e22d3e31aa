"""What would settle an undecided check: how many labels, where, and what to do next."""

from collections import defaultdict
from collections.abc import Sequence

from judgeops.calibration.candidate import Candidate, Evidence
from judgeops.calibration.check_types import LabelsWanted
from judgeops.calibration.gate import FIRST_LABELS
from judgeops.calibration.wording import command, counted, joined, stratum_name, where


def next_round_size(labelled: int, needed: int) -> int:
    """Small rounds cost fewer labels in all, since each is aimed anew and may settle the gate."""
    return min(needed, max(labelled // 4, FIRST_LABELS))


def labels_wanted(evidence: Evidence) -> tuple[list[LabelsWanted], int | None]:
    """Fit needs labels wherever a limit is open. If the judge seems to be beyond one, showing
    that may take fewer."""
    unsettled = [each for each in evidence.limits if each.outcome == "open" and each.labels_needed]
    if beyond := [each for each in unsettled if each.seems == "beyond"]:
        unsettled = [min(beyond, key=lambda each: each.labels_needed or 0)]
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
    candidate: Candidate, evidence: Evidence, wanted: Sequence[LabelsWanted], needed: int | None
) -> str:
    blocked = {each.limit for each in evidence.limits if each.outcome == "open"}
    labelled = any(row.labelled for row in evidence.results)
    if "rater_alpha" in blocked:
        return "Clarify the criterion's guidance, and have the disputed items rated again."
    thin = [r for r in evidence.results if r.labelled and (r.coverage or 0) < r.limits["coverage"]]
    if any(row.unresolved_verdicts > row.unresolved_labels for row in thin):
        return f"If the judge's replies are unreadable, mend its settings. {candidate.regrade()}"
    if thin or (labelled and not needed and "coverage" in blocked):
        return "Adjudicate the tied labels, and check again."
    if not needed:
        return (
            f"Run {command('judge probe', candidate.pool.definition.name, judge=candidate.judge)}."
        )
    if candidate.pool.kind == "store":
        name = candidate.pool.definition.name
        so_far = max((row.labelled for row in evidence.results), default=0)
        first = next_round_size(so_far, needed)
        draw = command("sample", name, judge=candidate.judge, labels=first, aim="decision")
        step = f"Draw a round of {first:,} with {draw}, and check again once it is labelled."
    else:
        step = f"Label about {counted(needed, 'more item')}, at random within each stratum."
    if short := [stratum_name(each.stratum) for each in wanted if each.available < each.labels]:
        return f"Add items, since too few are left unlabelled in {joined(short, 3)}. Then: {step}"
    return step

"""The gate's limit checks, on only the items that a change affects.

Over the whole pool, older labels could hide a failure on these. They get a sequential test of
their own, at the try's full error budget. An incident ends as fit only if both this test and the
gate pass, so the two need not share that budget (an intersection-union test; Berger, 1982).
"""

from collections.abc import Mapping
from dataclasses import dataclass

from judgeops.calibration.subjects import Subject, labelled_holdout
from judgeops.drift.recalibration.plan import Scope
from judgeops.drift.selections import Mask, current_versions
from judgeops.gate.decision import check_limits
from judgeops.gate.error_budget import Levels
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.labels_needed import labels_wanted
from judgeops.holdout.visibility import safe_reasons
from judgeops.model.identity import digest
from judgeops.model.limit import Position
from judgeops.model.pool import Pool

FIRST_ROUND, LARGEST_ROUND = 40, 500
"""A round at most doubles the labels so far, since the forecast from a few is rough."""
_NO_EVIDENCE = "None of its held-out items has both a fresh label and a verdict."


@dataclass(frozen=True)
class ScopeCheck:
    """`reasons` name the limits that are broken or still open. `labels_wanted` is the size of the
    next round, or 0 if labels would not help."""

    scope: Scope
    position: Position
    reasons: list[str]
    labels_wanted: int = 0


def check_scope(
    pool: Pool, judge: str, scope: Scope, fresh: Mask, risks: Mapping[str, float]
) -> ScopeCheck:
    """Take one look at a scope's `fresh` holdout items, and record it in the scope, which the
    caller saves. `risks` has the error budget of each current version's try, by version id.

    A change of mix leaves each stratum's error rates as they were. So a scope that is not strict
    needs only one round of labels that breaks no limit, and the gate decides the rest.
    """
    within = scope.items(pool) & fresh & pool.holdout
    fields, evidence, label_counts = pool.definition.strata, GateEvidence(), []
    for criterion, version in current_versions(pool, judge).items():
        label_counts.append(int((labelled_holdout(pool, criterion) & within).sum()))
        if not label_counts[-1] or version.id not in risks:
            return ScopeCheck(scope, "open", [_NO_EVIDENCE] if scope.strict else [], FIRST_ROUND)
        try_key = digest(version.id, risks[version.id])
        levels = Levels.from_stored(risks[version.id], scope.looks.get(try_key, {}))
        levels = levels.following(pool, criterion, within)
        scope.looks[try_key] = levels.to_stored()
        subject = Subject(pool, version, "holdout", within=within)
        evidence.limits.extend(check_limits(subject, fields, levels))
        evidence.results.extend(subject.rows(fields))
    if broken := safe_reasons(evidence, "broken"):
        scope.shown = None
        return ScopeCheck(scope, "broken", broken)
    labels = min(label_counts, default=0)
    if not scope.strict:
        return ScopeCheck(scope, "met" if labels >= FIRST_ROUND else "open", [], FIRST_ROUND)
    tries_key = digest(sorted(risks.items()))
    still_open = safe_reasons(evidence, "open") if labels else [_NO_EVIDENCE]
    if not still_open or scope.shown == tries_key:  # a later, stricter look undoes no decision
        scope.shown = tries_key
        return ScopeCheck(scope, "met", [])
    needed = labels_wanted(evidence)[1] if labels else FIRST_ROUND
    next_round = max(min(needed, labels, LARGEST_ROUND), FIRST_ROUND) if needed else 0
    return ScopeCheck(scope, "open", still_open, next_round)

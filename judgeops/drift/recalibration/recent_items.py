"""The gate's own limit checks, on only the items that an incident puts in question.

Over the whole pool, older labels could hide a failure on these. They are looked at in a sequence
of their own that spends the try's risk. An incident ends as fit only if this and the whole gate
both pass, so the two need not divide that risk (an intersection-union test; Berger, 1982).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from judgeops.calibration.subjects import Subject, labelled_holdout
from judgeops.drift.recalibration.plan import RecalibrationPlan, Scope
from judgeops.drift.triggers.fresh_labels import Mask
from judgeops.gate.decision import check_limits
from judgeops.gate.error_budget import Levels
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.labels_needed import labels_wanted
from judgeops.holdout.visibility import safe_reasons
from judgeops.model.identity import digest
from judgeops.model.pool import Pool, in_strata

FIRST_ROUND, LARGEST_ROUND = 40, 500
_NO_EVIDENCE = "None of its held-out items has both a fresh label and a verdict."


@dataclass(frozen=True)
class RecentEvidence:
    """`reasons` name the limits that are broken, or that have yet to be shown. While it is `open`,
    a round of `wanted` labels would help, unless that is 0."""

    scope: Scope
    standing: Literal["holds", "broken", "open"]
    reasons: list[str]
    wanted: int = 0


def in_question(pool: Pool, plan: RecalibrationPlan) -> Mask:
    items = np.zeros(pool.size, dtype=np.bool_)
    for scope in plan.scopes:
        items |= _items_of(pool, scope)
    return items


def weigh_recent(
    pool: Pool, judge: str, scope: Scope, fresh: Mask, risks: Mapping[str, float]
) -> RecentEvidence:
    """Take one look at the `fresh` holdout items of a scope, and note it in the scope, which the
    caller saves. `risks` holds the risk of each current version's try, by the version's id.

    Where only the mix has changed, each stratum's error rates are as they were. Such a scope
    needs one round of labels that breaks no limit, and the whole gate makes the claim of fit.
    """
    within = _items_of(pool, scope) & fresh & pool.holdout
    fields, evidence, labels = pool.definition.strata, GateEvidence(), []
    for criterion in pool.definition.criteria:
        version = pool.version(judge, criterion)
        if version is None:
            continue
        labels.append(int((labelled_holdout(pool, criterion) & within).sum()))
        if not labels[-1] or version.id not in risks:
            return RecentEvidence(
                scope, "open", [_NO_EVIDENCE] if scope.strict else [], FIRST_ROUND
            )
        attempt = digest(version.id, risks[version.id])
        levels = Levels(risks[version.id], scope.looks.get(attempt, {}))
        levels = levels.following(pool, criterion, within)
        scope.looks[attempt] = dict(levels.looks or {})
        subject = Subject(pool, version, "holdout", within=within)
        evidence.limits.extend(check_limits(subject, fields, levels))
        evidence.results.extend(subject.rows(fields))
    if broken := safe_reasons(evidence, "broken"):
        scope.shown = None
        return RecentEvidence(scope, "broken", broken)
    count = min(labels, default=0)
    if not scope.strict:
        return RecentEvidence(scope, "holds" if count >= FIRST_ROUND else "open", [], FIRST_ROUND)
    attempts = digest(sorted(risks.items()))
    unshown = safe_reasons(evidence, "open") if labels else [_NO_EVIDENCE]
    if not unshown or scope.shown == attempts:  # a later, stricter look does not undo a decision
        scope.shown = attempts
        return RecentEvidence(scope, "holds", [])
    needed = labels_wanted(evidence)[1] if labels else FIRST_ROUND
    wanted = max(min(needed, count, LARGEST_ROUND), FIRST_ROUND) if needed else 0
    return RecentEvidence(scope, "open", unshown, wanted)


def _items_of(pool: Pool, scope: Scope) -> Mask:
    return (np.arange(pool.size) >= scope.since) & in_strata(pool, scope.strata)

"""A limit that holds in every stratum of a field holds over all items.

An overall error rate is a weighted mean of the strata's. Overall kappa is at least such a mean,
unless the judge passes more in the strata where people pass less, so the overall estimate must be
within the limit too. This takes no further risk: a wrong answer needs one in some stratum.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from judgeops.gate.evidence import GateEvidence
from judgeops.gate.messages import implied_reason
from judgeops.gate.results import LimitCheck
from judgeops.model.definition import BOUNDED_LIMITS
from judgeops.model.limit import Limit
from judgeops.stats.inclusion import MIN_LABELS


def with_implied(evidence: GateEvidence) -> GateEvidence:
    """An open overall limit is met if the bounds of a field's strata are all within it. A field
    with a stratum of very few labels is left out, since that stratum's figures may be withheld."""
    thin = {(row.criterion, *row.stratum) for row in evidence.results if row.compared < MIN_LABELS}

    def settled(check: LimitCheck) -> LimitCheck:
        if check.seems != "within" or check.value is None:
            return check
        limit = Limit(check.limit, check.threshold)
        for field, strata in _by_field(evidence, check):
            bounds = [it.bound for it in strata if it.bound is not None and it.outcome != "broken"]
            if len(bounds) < len(strata) or (check.criterion, field) in thin:
                continue
            bound = limit.worst(check.value, *bounds)
            if limit.allows(bound):
                reason = implied_reason(check, bound, field)
                update = {"outcome": "met", "bound": bound, "reason": reason, "labels_needed": None}
                return check.model_copy(update=update)
        return check

    return replace(evidence, limits=list(map(settled, evidence.limits)))


def follows_from_strata(evidence: GateEvidence, check: LimitCheck) -> bool:
    """Whether an open overall limit will be met once the open ones of some field's strata are."""
    return any(
        any(it.outcome == "open" for it in strata)
        and all(it.outcome != "waived" and check.allows(it.threshold) for it in strata)
        for _, strata in _by_field(evidence, check)
    )


def _by_field(evidence: GateEvidence, check: LimitCheck) -> Iterator[tuple[str, list[LimitCheck]]]:
    """For an open overall limit: the same limit in the strata of each field that has it in all."""
    if check.stratum or check.outcome != "open" or check.limit not in BOUNDED_LIMITS:
        return
    if check.limit == "spearman":  # a judge can rank each stratum well, and the strata badly
        return
    checks = {
        str(other.stratum): other
        for other in evidence.limits
        if (other.criterion, other.limit) == (check.criterion, check.limit)
    }
    fields: dict[str, list[LimitCheck | None]] = defaultdict(list)
    for row in evidence.results:
        for field in row.stratum if row.criterion == check.criterion else ():
            fields[field].append(checks.get(str(row.stratum)))
    for field, strata in fields.items():
        if None not in strata:
            yield field, [stratum for stratum in strata if stratum]

"""Which limits a scope needs, where they are shown, and the tightest limits that hold.

The scope "strata" needs every limit. "overall" does without the judge's error rates, kappa and
coverage in single strata. Both read the same tests, so asking with both costs no further risk, and
a broken limit makes a judge unfit in either.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from judgeops.calibration.cohorts import OWN_LABELS
from judgeops.calibration.results import JudgeFigures, Stratum
from judgeops.calibration.subjects import Subject
from judgeops.gate.evidence import GateEvidence
from judgeops.gate.results import LimitCheck
from judgeops.model.definition import BOUNDED_LIMITS, DEFAULT_LIMITS, Scope, SetDefinition
from judgeops.model.limit import Limit
from judgeops.stats.inclusion import CHANCE_LABELS

Hidden = Callable[[LimitCheck], bool]
"""Whether the reader may see only a limit's outcome."""

_DIGITS = 3
"""A certifiable limit has as many as a figure is printed with."""


def required(definition: SetDefinition, evidence: GateEvidence, scope: Scope) -> GateEvidence:
    """The evidence without the limits that `scope` may leave unproven. Broken ones all stay."""
    if scope == "strata":
        return evidence
    needed = _needed_overall(definition, evidence)
    limits = (
        check if check.outcome == "broken" else needed.get(_key(check)) for check in evidence.limits
    )
    return replace(evidence, limits=[check for check in limits if check])


def _needed_overall(
    definition: SetDefinition, evidence: GateEvidence
) -> dict[tuple[str, str, str], LimitCheck]:
    """Of single strata, "overall" still needs the limits that set.toml states for them, and some
    labels in those that the overall figures lack."""
    rows, needed = rows_by_place(evidence), {}
    unrepresented = {(criterion, str(stratum)) for criterion, stratum in evidence.unrepresented}
    for check in evidence.limits:
        stated = definition.stratum_limits(check.criterion, check.stratum)
        # A stratum without items has one open limit, which stands for all of them.
        is_stated = check.limit in stated if place(check) in rows else bool(stated)
        if is_stated or check.criterion in evidence.per_stratum or not is_per_stratum(check):
            needed[_key(check)] = check
        elif place(check) in unrepresented:
            enough = min(OWN_LABELS, rows[place(check)].items)
            needed[_key(check)] = check.model_copy(update={"labels_needed": enough})
    return needed


def unrepresented_strata(subject: Subject, fields: Sequence[str]) -> Iterator[Stratum]:
    """The strata without a label, if the overall figures cannot do without them: the sample passed
    them over, or they came later and are too large to have been missed by chance. The overall
    bounds count the items of smaller ones that were passed over against the judge."""
    estimates, overall = subject.estimates, subject.estimates.overall
    for field in fields:
        strata, by_name = subject.pool.field(field), estimates.by(field)
        unlabelled = [name for name, estimate in by_name.items() if not estimate.labelled]
        if not unlabelled:
            continue
        counts = np.bincount(strata.codes[estimates.unsampled], minlength=len(strata.names))
        later = dict(zip(strata.names, counts.tolist(), strict=True))
        left_out = sum(later[name] for name in unlabelled)
        if overall.refusal or left_out * overall.labelled >= CHANCE_LABELS * overall.items:
            yield from ({field: name} for name in unlabelled)


def is_per_stratum(check: LimitCheck) -> bool:
    """Whether it is a limit on the judge's error rates, kappa or coverage in one stratum."""
    return bool(check.stratum) and check.limit in DEFAULT_LIMITS


def place(subject: LimitCheck | JudgeFigures) -> tuple[str, str]:
    return subject.criterion, str(subject.stratum)


def _key(check: LimitCheck) -> tuple[str, str, str]:
    return *place(check), check.limit


def rows_by_place(evidence: GateEvidence) -> dict[tuple[str, str], JudgeFigures]:
    return {place(row): row for row in evidence.results}


def shown(limits: Sequence[LimitCheck]) -> list[Stratum]:
    """The strata in which every limit of every criterion holds, with {} for all items."""
    unsettled = {str(check.stratum) for check in limits if not check.holds}
    return _strata(check for check in limits if str(check.stratum) not in unsettled)


def unproven(limits: Sequence[LimitCheck]) -> list[Stratum]:
    """The other strata, without {}."""
    return _strata(check for check in limits if check.stratum and not check.holds)


def _strata(limits: Iterable[LimitCheck]) -> list[Stratum]:
    return list({str(check.stratum): check.stratum for check in limits}.values())


def certifiable(
    definition: SetDefinition, evidence: GateEvidence, scope: Scope, hidden: Hidden
) -> dict[str, float | None]:
    """By name, the tightest limit that would hold for every criterion, or None if none is known to.

    It is the worst of the bounds that `scope` needs, rounded outward. Where the scope leaves a
    stratum unproven, the limit is also loose enough not to be broken there. Limits that are stated
    for a stratum stay as they are. Rater agreement, probes and drift appear only while they are
    not met. A `hidden` bound is replaced by what its outcome reveals: that today's limit holds.
    """
    rows = rows_by_place(evidence)
    needed_overall = _needed_overall(definition, evidence)
    bounds: dict[str, list[float | None]] = {}
    has_empty_stratum = False
    for check in evidence.limits:
        row = rows.get(place(check))
        stated = check.limit in definition.stratum_limits(check.criterion, check.stratum)
        if check.outcome == "waived" or (check.holds and stated):
            continue
        if check.limit not in DEFAULT_LIMITS and check.holds:
            continue
        values = bounds.setdefault(check.limit, [])
        if scope == "overall" and _key(check) not in needed_overall:
            if check.limit != "coverage" and hidden(check):
                values.append(None if check.outcome == "broken" else check.threshold)
            elif check.best_bound is not None:
                values.append(check.best_bound)
        elif row is None and is_per_stratum(check):
            has_empty_stratum = True
        elif hidden(check):
            values.append(check.threshold if check.holds else None)
        elif stated:
            values.append(None)
        else:
            values.append(check.worst_bound if check.outcome == "broken" else check.bound)
            # A bound that was kept from an earlier look lasts only while the figure is within it.
            if row and check.limit in BOUNDED_LIMITS:
                worst = getattr(row, check.limit).worst
                values.append(check.value if worst is None else worst)
    tightest = {name: _loosest(name, values) for name, values in bounds.items() if values}
    if has_empty_stratum:
        return tightest | dict.fromkeys(name for name in bounds if name in DEFAULT_LIMITS)
    return tightest


def _loosest(name: str, bounds: Sequence[float | None]) -> float | None:
    known = [bound for bound in bounds if bound is not None]
    if len(known) < len(bounds):
        return None
    worst = Limit(name, 0).worst(*known)
    if name == "alt_test" and not worst:  # it must be above 0
        return None
    limit = Limit(name, round(worst, _DIGITS))
    if limit.allows(worst):
        return limit.threshold
    step = -(10.0**-_DIGITS) if limit.is_minimum else 10.0**-_DIGITS
    return round(limit.threshold + step, _DIGITS)

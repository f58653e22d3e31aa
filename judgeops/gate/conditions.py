"""What the gate asks besides the judge's error: no drift in the items that have no labels, raters
who can be a reference, and the probes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

from judgeops.calibration.later_items import LEAST_SHIFT, significant_shift
from judgeops.calibration.raters import rater_alphas
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import amount, counted, where
from judgeops.gate.error_budget import SECOND_RATINGS, Levels
from judgeops.gate.limit_checks import FIRST_LABELS, labels_to_settle, share_for_unfit
from judgeops.gate.results import LimitCheck, Outcome
from judgeops.model.probes import SIGNED_PROBES, StoredProbe
from judgeops.results import Figure
from judgeops.stats.proportions import magnitude_bounds, share_bounds
from judgeops.stats.sequential import try_share


def drift_checks(subject: Subject) -> list[LimitCheck]:
    """Unsampled items on which the judge's verdicts differ keep the gate open until they have
    labels. They say nothing of its errors, so they never make it unfit."""
    shift = significant_shift(subject)
    if shift is None:
        return []
    return [
        LimitCheck(
            criterion=subject.version.criterion,
            stratum=shift.stratum,
            limit="drift",
            threshold=LEAST_SHIFT,
            value=abs(shift.after - shift.before),
            bound=None,
            outcome="open",
            reason=shift.sentence(subject.name),
            labels_needed=FIRST_LABELS,
        )
    ]


def rater_checks(subject: Subject, fields: Sequence[str], levels: Levels) -> list[LimitCheck]:
    """Alpha must be shown to reach its limit over all items. A stratum has fewer items that were
    rated twice, so it stands in the way only when its whole interval is too low."""
    pool, criterion = subject.pool, subject.version.criterion
    limit = pool.definition.rater_limit(criterion).threshold
    checks = []
    for alpha in rater_alphas(pool, criterion, by=fields, within=pool.holdout):
        value, low, high = alpha.figure.value, alpha.figure.low, alpha.figure.high
        if value is None or low is None or high is None or alpha.low is None:
            continue
        if alpha.stratum and high >= limit:
            continue
        bound = high if alpha.stratum else min(alpha.low.bound(levels.now(SECOND_RATINGS)), low)
        said = (
            f"Rater agreement (alpha) {where(alpha.stratum)} is {value:z.2f} on "
            f"{counted(alpha.items, 'item')}"
        )
        check = partial(
            LimitCheck,
            criterion=criterion,
            stratum=alpha.stratum,
            limit="rater_alpha",
            threshold=limit,
            value=value,
            bound=bound,
        )
        if bound >= limit:
            reason = f"{said}, at worst {bound:z.2f}, which meets the limit of {limit:g}."
            checks.append(check(outcome="met", reason=reason))
        elif value >= limit:
            reason = f"{said} and could be as low as {bound:z.2f}, under the limit of {limit:g}."
            level_at = partial(levels.later, SECOND_RATINGS)
            needed = labels_to_settle(alpha.low, value, limit, alpha.items, level_at)
            checks.append(
                check(outcome="open", reason=reason, seems="within", labels_needed=needed)
            )
        else:
            reason = (
                f"{said}, under the limit of {limit:g}: the raters agree too little to be a "
                "reference."
            )
            too_few = 0
            if high >= limit:
                reason += " More second ratings may show otherwise."
                too_few = max(FIRST_LABELS - alpha.items, 0)
            checks.append(check(outcome="open", reason=reason, labels_needed=too_few or None))
    return checks


def unmeasured_agreement(subject: Subject) -> Iterator[str]:
    pool, criterion = subject.pool, subject.version.criterion
    (alpha,) = rater_alphas(pool, criterion, by=(), within=pool.holdout)
    if subject.estimates.overall.labelled and not alpha.items:
        yield "Each item has a single rater, so rater agreement is unmeasured."


def probe_checks(
    subject: Subject, fields: Sequence[str], stored: Mapping[str, StoredProbe], levels: Levels
) -> list[LimitCheck]:
    """Probes that need no calls come from the verdicts, and the rest from their `stored` results.

    Each is tested within the try's risk. Runs of one probe share that risk as tries do, so that
    probing again until it passes gains nothing.
    """
    limits = subject.pool.definition.probe_limits(subject.version.criterion)
    if not limits:
        return []
    from judgeops.calibration.offline_probes import offline_figures

    tests = {
        name: (probe.figure, levels.risk * try_share(probe.runs - 1))
        for name, probe in stored.items()
    }
    for name, figure in offline_figures(subject.pool, subject.version, "holdout").items():
        if figure.value is not None:
            level = levels.now({}) if name in SIGNED_PROBES else levels.unrecorded(figure.of or 1)
            tests[name] = figure, level
    unfit_share = share_for_unfit(subject, fields, levels)
    unmeasured = (Figure.undefined("unmeasured"), levels.risk)
    return [
        _probe_check(subject, name, limit, *tests.get(name, unmeasured), unfit_share)
        for name, limit in limits.items()
    ]


def _probe_check(
    subject: Subject, name: str, limit: float, figure: Figure, level: float, unfit_share: float
) -> LimitCheck:
    outcome: Outcome = "open"
    the_limit = f"the limit of {amount(name, limit)}"
    value, bound = figure.value, None
    seems: Literal["within"] | None = None
    if value is None:
        reason = f"The {name} probe has {the_limit} and is unmeasured for this version."
    else:
        bounds = magnitude_bounds if name in SIGNED_PROBES else share_bounds
        value, bound = abs(value), bounds(figure, level)[1]
        best = bounds(figure, level * unfit_share)[0]
        said = f"The {name} probe is at {amount(name, value)}"
        reason = f"{said} and could be up to {amount(name, bound)}, over {the_limit}."
        if bound <= limit:
            outcome, reason = "met", f"{said}, at worst {amount(name, bound)}, within {the_limit}."
        elif best > limit:
            outcome, bound = "broken", best
            reason = f"{said}, at best {amount(name, bound)}, over {the_limit}."
        elif value <= limit:
            seems = "within"
    return LimitCheck(
        criterion=subject.version.criterion,
        stratum={},
        limit=f"probes.{name}",
        threshold=limit,
        value=value,
        bound=bound,
        outcome=outcome,
        reason=reason,
        seems=seems,
    )

"""What the gate asks besides the judge's error: no drift in the items that have no labels, raters
who can be a reference, and the probes."""

from collections.abc import Iterator, Mapping, Sequence

from judgeops.calibration.check_types import LimitCheck, Outcome
from judgeops.calibration.gate import FIRST_LABELS
from judgeops.calibration.later_items import LEAST_SHIFT, significant_shift
from judgeops.calibration.raters import rater_agreement
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import amount, counted, where
from judgeops.model.definition import SetDefinition
from judgeops.results import Figure

RATER_ALPHA = 0.6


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


def rater_checks(subject: Subject, fields: Sequence[str]) -> list[LimitCheck]:
    """Alpha must reach its limit over all items. A stratum has fewer items that were rated twice,
    so it stands in the way only when its whole interval is too low."""
    pool, criterion = subject.pool, subject.version.criterion
    stated = (subject.criterion.limits.rater_alpha, pool.definition.limits.rater_alpha)
    limit = next((each for each in stated if each is not None), RATER_ALPHA)
    checks = []
    for row in rater_agreement(pool, criterion, by=fields, within=pool.holdout, pairs=False):
        value, bound = row.alpha.value, row.alpha.high if row.stratum else row.alpha.value
        if value is None or bound is None or (row.stratum and bound >= limit):
            continue
        said = f"Rater agreement (alpha) {where(row.stratum)} is {value:z.2f}"
        reason = f"{said}, which meets the limit of {limit:g}."
        if bound < limit:
            reason = (
                f"{said} on {counted(row.items, 'item')}, under the limit of {limit:g}: the raters "
                "agree too little to be a reference."
            )
            reason += " More second ratings may show otherwise." * ((row.alpha.high or 0) >= limit)
        checks.append(
            LimitCheck(
                criterion=criterion,
                stratum=row.stratum,
                limit="rater_alpha",
                threshold=limit,
                value=value,
                bound=bound,
                outcome="met" if bound >= limit else "open",
                reason=reason,
            )
        )
    return checks


def unmeasured_agreement(subject: Subject) -> Iterator[str]:
    labels = subject.pool.labels[subject.version.criterion]
    rated = labels.position[subject.pool.holdout[labels.position] & (labels.value >= 0)]
    if subject.estimates.overall.labelled and not (rated[1:] == rated[:-1]).any():
        yield "Each item has a single rater, so rater agreement is unmeasured."


def probe_limits(definition: SetDefinition, criterion: str) -> dict[str, float]:
    return definition.limits.probes | definition.criteria[criterion].limits.probes


def probe_checks(subject: Subject, measured: Mapping[str, Figure]) -> list[LimitCheck]:
    """`measured` holds stored results. Probes that need no calls come from the verdicts."""
    limits = probe_limits(subject.pool.definition, subject.version.criterion)
    if limits:
        from judgeops.calibration.bias import offline_figures

        offline = offline_figures(subject.pool, subject.version, "holdout")
        measured = {**measured, **{k: v for k, v in offline.items() if v.value is not None}}
    return [_probe_check(subject, name, at, measured.get(name)) for name, at in limits.items()]


def _probe_check(subject: Subject, name: str, limit: float, figure: Figure | None) -> LimitCheck:
    outcome: Outcome = "open"
    the_limit = f"the limit of {amount(name, limit)}"
    if figure is None or figure.value is None or figure.low is None or figure.high is None:
        value = bound = None
        reason = f"The {name} probe has {the_limit} and is unmeasured for this version."
    else:
        value, bound = figure.value, figure.high
        said = f"The {name} probe is at {amount(name, value)}"
        reason = f"{said} and could be up to {amount(name, bound)}, over {the_limit}."
        if bound <= limit:
            outcome, reason = "met", f"{said}, at worst {amount(name, bound)}, within {the_limit}."
        elif figure.low > limit:
            outcome, bound = "broken", figure.low
            reason = f"{said}, at best {amount(name, bound)}, over {the_limit}."
    return LimitCheck(
        criterion=subject.version.criterion,
        stratum={},
        limit=f"probes.{name}",
        threshold=limit,
        value=value,
        bound=bound,
        outcome=outcome,
        reason=reason,
    )

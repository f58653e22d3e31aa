"""The gate's sentences: why each limit has its outcome, and the notes on a check."""

from collections.abc import Sequence
from typing import cast

from judgeops.calibration.subjects import ASSUMED_RANDOM, Subject
from judgeops.calibration.units import Units, rating_text
from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    counted,
    joined,
    percent,
    referral_sentence,
    where,
)
from judgeops.gate.evidence import CheckedJudge, GateEvidence, LimitTest
from judgeops.gate.results import LabelsWanted, LimitCheck, Outcome
from judgeops.model.definition import NOISY_AGREEMENT, Scope, SetDefinition
from judgeops.model.scales.ratings import WIDE_SHARE
from judgeops.stats.alt_test import FEWEST_FAMILIES, FEWEST_RATERS
from judgeops.stats.estimate import Estimate, FigureName

ONE_LOOK = (
    "This is one fixed-sample look. Checking again as labels arrive, or trying several judges, "
    "raises the chance of a wrong answer; import the set, and the gate allows for both."
)
REPEATED_LOOKS = "The bounds allow for repeated looks"
SINGLE_RATER = "Each item has a single rater, so rater agreement is unmeasured."
NOISY_RATERS = (
    f"With the limit alt_test, the judge's agreement and the raters' need only reach "
    f"{NOISY_AGREEMENT}, unless the set states their limits."
)


def error_reason(subject: Subject, test: LimitTest) -> str:
    """Of a limit on an error rate, agreement or coverage."""
    name, estimate, place = cast("FigureName", test.limit.name), test.estimate, where(test.stratum)
    if estimate is None:
        fix = "Add such items."
        if test.cause == "unknown_stratum":
            fix = "It has limits of its own: correct its name in set.toml, or add such items."
        return f"The holdout has no item {place}, so no label there. {fix}"
    if test.cause == "no_label":
        label = (
            "blind label" if subject.pool.labels[subject.version.criterion].assisted else "label"
        )
        return f"No holdout item has a {label}{f' {place}' if test.stratum else ''}."
    if test.limit.name == "alt_test":
        return _alt_test_reason(subject, test, estimate)
    if test.outcome == "waived":
        return f"The {name} limit {place} is waived: {_one_class(subject, estimate, name)}."
    if test.cause == "one_class":
        cause = _one_class(subject, estimate, name)
        return f"The {name} limit {place} cannot be shown: {cause}. Label more, or waive it there."
    figure = estimate.tested(name)
    if test.cause == "no_estimate":
        return f"Nothing can be shown {place}. {figure.reason}"
    if figure.value is None:
        what = "Coverage" if name == "coverage" else f"The {name} limit"
        return f"{what} cannot be shown {place}. {figure.reason}"

    def shown(number: float | None) -> str:
        assert number is not None, "a figure that has a value has bounds"
        return amount(name, number)

    threshold = shown(test.limit.threshold)
    stated = f"{FIGURE_NAMES[name].capitalize()} is {shown(figure.value)} {place}"
    if test.cause == "low_coverage":
        return f"{stated}, under the limit of {threshold}: {_unresolved(subject, estimate)}."
    if name == "coverage":
        return f"{stated}, which meets the limit of {threshold}."
    bound, beyond = shown(test.bound), f"{test.limit.over_or_under} the {name} limit of {threshold}"
    if test.outcome == "met":
        return f"{stated}, at worst {bound}, within the {name} limit of {threshold}."
    if test.outcome == "broken":
        return f"{stated}, at best {bound}, {beyond}."
    if test.cause == "estimate_beyond":
        return f"{stated}, {beyond}, but could be {shown(test.best_bound)}."
    if test.cause == "unresolved":
        return (
            f"{stated}, but {_unresolved(subject, estimate)}. Counted against the judge, "
            f"they make it {shown(figure.worst)}, {beyond}."
        )
    as_far_as = "as low as" if test.limit.is_minimum else "up to"
    reason = f"{stated} and could be {as_far_as} {bound}, {beyond}."
    if figure.worst not in (None, figure.value):
        reason += f" That counts against the judge that {_unresolved(subject, estimate)}."
    return reason


def _alt_test_reason(subject: Subject, test: LimitTest, estimate: Estimate) -> str:
    place, limit = where(test.stratum), f"the alt_test limit of {percent(test.limit.threshold)}"
    if test.cause == "no_estimate":
        return f"Nothing can be shown {place}. {estimate.refusal}"
    if test.cause == "unresolved":
        return f"The alt_test limit cannot be shown {place}, as {_unresolved(subject, estimate)}."
    if test.value is None or test.bound is None:
        return (
            f"The alt_test limit cannot be shown {place}: it needs {FEWEST_RATERS} raters who each "
            f"share items of {FEWEST_FAMILIES} families with another."
        )
    stated = (
        f"The judge wins against {percent(test.value)} of {test.items:,} raters {place}, at an "
        f"epsilon of {subject.epsilon:g}"
    )
    if test.outcome == "met":
        return f"{stated}, at worst {percent(test.bound)}, within {limit}."
    if test.outcome == "broken":
        return f"{stated}, at best {percent(test.bound)}, under {limit}."
    return f"{stated}, and is sure to beat only {percent(test.bound)}, under {limit}."


def _one_class(subject: Subject, estimate: Estimate, name: str) -> str:
    sizes = estimate.counts[:-1].sum(axis=1)
    only_label = f"the label {subject.criterion.values[sizes.argmax()]}"
    if name == "spearman":
        only_label = "the same rating"
    label = {"false_pass": "a passing label", "false_failure": "a failing label"}
    labelled = counted(int(sizes.sum()), subject.pool.definition.unit)
    return f"people gave {label.get(name, only_label)} to all {labelled}"


def _unresolved(subject: Subject, estimate: Estimate) -> str:
    causes, unit = [], subject.pool.definition.unit
    if estimate.unresolved:
        causes.append(f"{counted(estimate.unresolved, f'{unit} lacks', f'{unit}s lack')} a verdict")
    if ties := int(estimate.counts[-1].sum()):
        causes.append(f"{counted(ties, 'label is', 'labels are')} tied or undecided")
    return joined(causes)


def rater_reason(test: LimitTest, unit: str) -> str:
    stated = (
        f"Rater agreement (alpha) {where(test.stratum)} is {test.value:z.2f} on "
        f"{counted(test.items, unit)}"
    )
    the_limit = f"the limit of {test.limit.threshold:g}"
    if test.outcome == "met":
        return f"{stated}, at worst {test.bound:z.2f}, which meets {the_limit}."
    if test.cause == "bound_beyond":
        return f"{stated} and could be as low as {test.bound:z.2f}, under {the_limit}."
    reason = f"{stated}, under {the_limit}: the raters agree too little to be a reference."
    if test.cause == "estimate_beyond":
        reason += " More second ratings may show otherwise."
    return reason


def probe_reason(test: LimitTest) -> str:
    name = test.limit.name.removeprefix("probes.")
    the_limit = f"the limit of {amount(name, test.limit.threshold)}"
    if test.value is None or test.bound is None:
        return f"The {name} probe has {the_limit} and is unmeasured for this version."
    stated, bound = f"The {name} probe is at {amount(name, test.value)}", amount(name, test.bound)
    if test.outcome == "met":
        return f"{stated}, at worst {bound}, within {the_limit}."
    if test.outcome == "broken":
        return f"{stated}, at best {bound}, over {the_limit}."
    return f"{stated} and could be up to {bound}, over {the_limit}."


def implied_reason(check: LimitCheck, bound: float, field: str) -> str:
    """Of an overall limit that the strata of `field` show to be met."""
    name = check.limit
    return (
        f"{FIGURE_NAMES[name].capitalize()} is at worst {amount(name, bound)} in each stratum of "
        f"{field}, so within the {name} limit of {amount(name, check.threshold)} over all items."
    )


def kept_reason(check: LimitCheck, value: float) -> str:
    """It quotes no earlier figure, since those of that look may have been withheld."""
    name = check.limit.removeprefix("probes.")
    return (
        f"The {check.limit} limit of {amount(name, check.threshold)} {where(check.stratum)} was "
        f"shown earlier, and stays met while the figure, now {amount(name, value)}, is within it."
    )


def reasons(candidate: CheckedJudge, evidence: GateEvidence, outcome: Outcome) -> list[str]:
    several = len(candidate.criteria) > 1
    sentences = (
        f"{check.criterion}: {check.reason}" if several else check.reason
        for check in evidence.with_outcome(outcome)
    )
    return list(dict.fromkeys(sentences))


def fit_reasons(evidence: GateEvidence, waivers: Sequence[str], scope: Scope) -> list[str]:
    limits = "Every limit that is not waived" if waivers else "Every limit"
    in_strata = scope == "strata" and any(row.stratum for row in evidence.results)
    place = "in every stratum" if in_strata else "over all items"
    unmeasured = [note for note in evidence.notes if "unmeasured" in note]
    if referred := _referred(evidence):
        place += f", with {percent(referred)} of the items referred to people and counted as right"
    return [f"{limits} holds {place}.", *waivers, *unmeasured]


def _referred(evidence: GateEvidence) -> float:
    return max((row.referred for row in evidence.results if not row.stratum), default=0)


def referrals(evidence: GateEvidence, judge: str) -> list[str]:
    return [referral_sentence(judge, share)] if (share := _referred(evidence)) else []


def far_numbers(definition: SetDefinition, evidence: GateEvidence) -> list[str]:
    """A judge may order items well with numbers that are far too low, or nearly all the same."""
    sentences = []
    for row in evidence.results:
        scale = definition.criteria[row.criterion].answer_scale
        if row.stratum or not (scale.continuous and row.mae) or "alt_test" in row.limits:
            continue
        error, span = row.mae.value or 0, Units.of(scale).span
        if error > WIDE_SHARE / 2 * span:
            sentences.append(
                f"Its numbers on {row.criterion} lie {rating_text(error, span)} from the raters' "
                "mean on average, and no limit tests that."
            )
    return sentences


def warnings(notes: Sequence[str]) -> list[str]:
    """The notes that change what an answer means, without those that go with most checks."""
    routine = (SINGLE_RATER, ASSUMED_RANDOM, REPEATED_LOOKS, NOISY_RATERS)
    return [note for note in notes if not note.startswith(routine)]


def outdated(candidate: CheckedJudge) -> list[str]:
    """Why the verdicts no longer describe the judge, if they do not."""
    definition, name = candidate.pool.definition, candidate.name
    return [
        f"The rubric of {version.criterion} has changed since {name} gave its verdicts."
        if version.rubric != definition.criteria[version.criterion].rubric
        else f"{name} gave its verdicts under an earlier release, which showed it no images."
        if version.missed_images
        else f"The configuration of {name} has changed since it gave its verdicts."
        for version in candidate.versions
        if not version.matches(definition)
    ]


def ungraded(candidate: CheckedJudge, criteria: Sequence[str]) -> str:
    return f"{candidate.name} has no holdout verdicts on {joined(criteria)}, so its coverage is 0%."


def shortfall(wanted: Sequence[LabelsWanted], needed: int | None) -> list[str]:
    if not needed:
        return []
    strata = [want for want in wanted if want.stratum]
    places = joined(f"{want.labels:,} {where(want.stratum)}" for want in strata)
    if sum(want.labels for want in strata) < needed:
        places = f"at least {places}" if strata else "drawn from all items"
    elif len(strata) == 1:
        places = f"all {where(strata[0].stratum)}"
    if any(want.available < want.labels for want in wanted):
        places += ". That takes new items, since too few are left unlabelled"
    return [f"About {counted(needed, 'more label')} would settle it: {places}."]

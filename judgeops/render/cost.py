"""What certifying a good judge should cost: in a few lines, and with a row for each stratum."""

from math import ceil

from judgeops.calibration.wording import (
    FIGURE_NAMES,
    amount,
    command,
    counted,
    joined,
    percent,
    stratum_name,
)
from judgeops.campaigns.costs.results import CertificationCost, GoodJudge, ScopeCost, StratumCost
from judgeops.campaigns.wording import work
from judgeops.gate.error_budget import risk_of_try
from judgeops.gate.labels_needed import rounded_up
from judgeops.model.overlap import Overlap
from judgeops.render import outline
from judgeops.render.outline import Cell, Outline, Paragraph, Points, Section, Table

_STRATA_SHOWN = 20
"""In the terminal, and on a page before the table is folded."""


def cost_lines(cost: CertificationCost) -> list[str]:
    """As an import prints it."""
    lines = [_finding(cost), *(f"- {sentence}" for sentence in _scopes(cost))]
    if shortage := _shortage(cost):
        lines += [shortage, *(f"- {sentence}" for sentence in _remedies(cost))]
    lines += [*_assumptions(cost), *cost.notes]
    return [*lines, f"{command('cost', cost.set)} gives the details, and takes other assumptions."]


def cost_outline(
    cost: CertificationCost, *, detailed: bool = False, options: bool = True
) -> Outline:
    """`detailed` lists every stratum, and otherwise only those least likely to succeed. `options`
    names the command line's option beside each forecast."""
    strata = sorted(cost.strata, key=lambda row: (row.chance, -row.labels_left))
    shown = strata if detailed else strata[:_STRATA_SHOWN]
    table: outline.Block = Table.of("Labels by stratum", [_row(cost, row) for row in shown])
    if len(shown) > _STRATA_SHOWN:
        table = Section(f"All {len(shown):,} strata", [table], "closed")
    unlisted = len(strata) - len(shown)
    summary: outline.Blocks = [
        Points(_scopes(cost, options=options)),
        Paragraph(_shortage(cost), "lede"),
        Points(_remedies(cost)),
        table,
        Paragraph(f"--json lists the other {unlisted:,}." if unlisted else "", "muted"),
        Paragraph(_HELP if strata else "", "help"),
        outline.notes(*_assumptions(cost), *cost.notes),
    ]
    return Outline(_finding(cost), summary=summary)


_HELP = "Enough is the chance that a stratum's held-out items suffice, were all of them labelled."


def _unit(cost: CertificationCost) -> str:
    return "check" if cost.checks_per_item else "item"


def _finding(cost: CertificationCost) -> str:
    if cost.labelled:
        labelled = counted(cost.labelled, f"held-out {_unit(cost)}")
        return f"With {labelled} labelled, a good judge would need:"
    return "Certifying a good judge should take:"


def _scopes(cost: CertificationCost, *, options: bool = True) -> list[str]:
    if not _has_strata(cost):
        return [f"Over all items: {_work(cost, cost.overall, options)}"]
    strata, overall = "In every stratum", "Over all items"
    if options and cost.scope == "strata":
        overall += " (--scope overall)"
    elif options:
        strata += " (--scope strata)"
    lines = [
        f"{strata}: {_work(cost, cost.per_stratum, options)}",
        f"{overall}: {_work(cost, cost.overall, options)}",
    ]
    return lines if cost.scope == "strata" else lines[::-1]


def _has_strata(cost: CertificationCost) -> bool:
    return len(cost.strata) > 1 or cost.per_stratum.labels != cost.overall.labels


def _work(cost: CertificationCost, scope: ScopeCost, options: bool) -> str:
    if not scope.labels_left:
        return f"no more labels, since about {rounded_up(scope.labels):,} are usually enough."
    labels = counted(rounded_up(scope.labels_left), "more label" if cost.labelled else "label")
    if scope.second_ratings:
        labels += f" and {counted(rounded_up(scope.second_ratings), 'second rating')}"
    usual = Overlap().ratings(scope.labels_left) - scope.labels_left
    if options and scope.second_ratings > usual:
        labels += f" (--overlap {ceil(10 * scope.second_ratings / scope.labels_left) / 10:g})"
    condition = ", with a larger holdout" if scope.too_small else ""
    return f"about {labels}, or {work(scope.rater_seconds)} of rating{condition}."


def _own(cost: CertificationCost) -> ScopeCost:
    return cost.per_stratum if cost.scope == "strata" else cost.overall


def _shortage(cost: CertificationCost) -> str:
    scope = _own(cost)
    if not (scope.remedies or scope.too_small):
        return ""
    holdout = f"The holdout of {counted(cost.items, _unit(cost))}"
    if not scope.too_small:
        size = f"{holdout} may run out: its chance of being enough is {percent(scope.chance)}."
    elif cost.scope == "overall" or not _has_strata(cost):
        size = f"{holdout} is too small."
    elif cost.overall.too_small:
        size = f"{holdout} is too small for either scope."
    else:
        size = f"{holdout} is too small for a certificate in every stratum."
    return f"{size} {'Any one of these' if len(_remedies(cost)) > 1 else 'This'} should do:"


def _remedies(cost: CertificationCost) -> list[str]:
    """With the first change that would at least allow a certificate over all items."""
    sentences = [remedy.sentence for remedy in _own(cost).remedies]
    if cost.scope == "strata" and _has_strata(cost):
        first = (remedy.sentence for remedy in cost.overall.remedies[:1])
        sentences += [f"Over all items only: {each}" for each in first if each not in sentences]
    return sentences


def _assumptions(cost: CertificationCost) -> list[str]:
    """Criteria of which the same is assumed share a sentence."""
    criteria: dict[str, list[str]] = {}
    for judge in cost.good_judge:
        criteria.setdefault(_good_judge(judge, _unit(cost)), []).append(judge.criterion)
    sentences = [
        f"On {joined(names)}, a {sentence}" if len(criteria) > 1 else f"A {sentence}"
        for sentence, names in criteria.items()
    ]
    basis = "at your raters' pace" if cost.pace_measured else "going by its length"
    sentences.append(f"An item takes {cost.seconds_per_item:,.0f} seconds, {basis}.")
    if cost.checks_per_item:
        sentences.append(f"A label answers one check, and an item has {cost.checks_per_item:.1f}.")
    if cost.labelled:
        sentences.append(f"For your own judge, {command('check', cost.set)} says what is left.")
    return sentences


def _good_judge(judge: GoodJudge, unit: str) -> str:
    quality = f"a {FIGURE_NAMES[judge.agreement]} of {judge.kappa:.2f}"
    if judge.false_pass is not None and judge.false_failure is not None:
        quality = (
            f"{amount('false_pass', judge.false_pass)} false passes, "
            f"{amount('false_failure', judge.false_failure)} false failures and {quality}"
        )
    if judge.failing is None:
        shares = "the classes are equally common"
        if judge.agreement == "spearman":
            shares = "the ratings are spread evenly"
    else:
        shares = f"{percent(judge.failing)} of {unit}s fail"
    if not judge.verdicts_of:
        basis = f"It is assumed that {shares}, and that the judge runs before labels are drawn."
    elif judge.failing is None:
        basis = f"Answers are taken to be as common as in the verdicts of {judge.verdicts_of}."
    else:
        basis = f"Going by the verdicts of {judge.verdicts_of}, {shares}."
    sentence = f"good judge has {quality}. {basis}"
    if judge.risk < risk_of_try(0):
        sentence += f" Other tries leave it a risk of {judge.risk:.2%}, which costs labels."
    return sentence


def _row(cost: CertificationCost, row: StratumCost) -> outline.Record:
    record: dict[str, outline.Value] = {"Stratum": stratum_name(row.stratum), "Held out": row.items}
    if row.failing is not None:
        record["Failing"] = percent(row.failing)
    record["Labels"] = row.labels
    if cost.labelled:
        record["Left"] = row.labels_left
    record["Work"] = work(row.rater_seconds) if row.labels_left else "none"
    chance = f"{min(max(row.chance, 0.01), 0.99):.0%}"
    record["Enough"] = Cell(chance, tone="bad" if row.chance < 0.5 else "")
    if cost.per_stratum.remedies:
        record[f"{_unit(cost).title()}s to add"] = row.items_to_add
    return record

"""The gate: whether each limit holds in each stratum, and how many labels would settle it.

Fit needs every limit to hold with whatever is unresolved counted against the judge, so it needs
no correction across strata. Unfit needs one limit to fail with it counted in the judge's favour,
so its risk is divided among the limits that are tested.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log10, sqrt
from typing import Any

from judgeops.calibration.results import Stratum
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import FIGURE_NAMES, amount, counted, joined, where
from judgeops.gate.error_budget import RISK, Levels
from judgeops.gate.results import LimitCheck, Outcome
from judgeops.model.definition import LimitName
from judgeops.model.identity import fold
from judgeops.results import Figure
from judgeops.stats.estimate import Estimate, Side, Tail

SEEMS_BEYOND = 0.1
"""Below this p-value, labels are sought to show that a limit is broken, not that all are met."""
FIRST_LABELS = 60
"""What a stratum is asked for while its labels are too few to say how many it needs."""


def share_for_unfit(subject: Subject, fields: Sequence[str], levels: Levels) -> float:
    """The factor on a look's level at which each limit is tested for being broken."""
    strata = subject.strata(fields)
    tested = sum(len(subject.limits(stratum)) for stratum, found in strata if found.labelled)
    tested += len(subject.pool.definition.probe_limits(subject.version.criterion))
    return RISK / levels.risk / max(tested, 1)


def check_limits(subject: Subject, fields: Sequence[str], levels: Levels) -> list[LimitCheck]:
    strata = list(subject.strata(fields))
    unfit_share = share_for_unfit(subject, fields, levels)
    checks = []
    for stratum, found in strata:
        gate = _StratumGate(subject, stratum, found, levels, unfit_share)
        checks += [
            gate.check(name, limit.threshold) for name, limit in subject.limits(stratum).items()
        ]
    present = [stratum for stratum, _ in strata]
    for field in fields if subject.within is None else ():
        names = subject.pool.field(field).names
        absent = [{field: name} for name in names if {field: name} not in present]
        checks += [_absent(subject, stratum, "Add such items.") for stratum in absent]
        limited = subject.pool.definition.limited_strata(subject.version.criterion, field)
        unknown = [{field: name} for name in limited if fold(name) not in map(fold, names)]
        fix = "It has limits of its own: correct its name in set.toml, or add such items."
        checks += [_absent(subject, stratum, fix) for stratum in unknown]
    return checks


def _absent(subject: Subject, stratum: Stratum, fix: str) -> LimitCheck:
    return LimitCheck(
        criterion=subject.version.criterion,
        stratum=stratum,
        limit="coverage",
        threshold=subject.limits(stratum)["coverage"].threshold,
        value=None,
        bound=None,
        outcome="open",
        reason=f"The holdout has no item {where(stratum)}, so no label there. {fix}",
        labels_needed=FIRST_LABELS,
    )


@dataclass(frozen=True)
class _StratumGate:
    subject: Subject
    stratum: Stratum
    found: Estimate
    levels: Levels
    unfit_share: float

    def check(self, name: LimitName, limit: float) -> LimitCheck:
        figure = self.found.figure(name)

        def answer(outcome: Outcome, reason: str, **extra: Any) -> LimitCheck:
            return LimitCheck(
                criterion=self.subject.version.criterion,
                stratum=self.stratum,
                limit=name,
                threshold=limit,
                value=figure.value,
                outcome=outcome,
                reason=reason,
                **{"bound": None} | extra,
            )

        if not self.found.labelled:
            assisted = self.subject.pool.labels[self.subject.version.criterion].assisted
            place = f" {self._place}" if self.stratum else ""
            reason = f"No holdout item has a {'blind label' if assisted else 'label'}{place}."
            return answer("open", reason, labels_needed=FIRST_LABELS)
        if name == "coverage":
            return answer(*self._coverage(figure, limit), bound=figure.value)
        if lone := self._lone_class(name):
            return self._cannot_show(name, lone, answer)
        if figure.value is None:
            # An unlabelled stratum asks for its own labels, and none make up for lacking verdicts.
            elsewhere = self.found.refusal or not self.found.counts[:-1, :-1].any()
            what = "Nothing can" if elsewhere else f"The {name} limit cannot"
            reason = f"{what} be shown {self._place}. {figure.reason}"
            return answer("open", reason, labels_needed=None if elsewhere else FIRST_LABELS)
        return self._bounded(name, figure, limit, answer)

    @property
    def _place(self) -> str:
        return where(self.stratum)

    def _stated(self, name: str, value: float) -> str:
        return f"{FIGURE_NAMES[name].capitalize()} is {amount(name, value)} {self._place}"

    def _coverage(self, figure: Figure, limit: float) -> tuple[Outcome, str]:
        """Coverage is held to its limit as counted. Too little leaves the gate open, since
        regrading or adjudication can mend it."""
        if figure.value is None:
            return "open", f"Coverage cannot be shown {self._place}. {figure.reason}"
        said = self._stated("coverage", figure.value)
        if figure.value >= limit - 1e-12:
            return "met", f"{said}, which meets the limit of {amount('coverage', limit)}."
        return (
            "open",
            f"{said}, under the limit of {amount('coverage', limit)}: {self._unresolved}.",
        )

    @property
    def _unresolved(self) -> str:
        causes = []
        if lacking := self.found.unresolved:
            causes.append(f"{counted(lacking, 'item lacks', 'items lack')} a verdict")
        if ties := int(self.found.counts[-1].sum()):
            causes.append(f"{counted(ties, 'label is', 'labels are')} tied or undecided")
        return joined(causes)

    def _lone_class(self, name: LimitName) -> str:
        """What people gave every item here, if that leaves nothing to show this limit with."""
        criterion, sizes = self.subject.criterion, self.found.counts[:-1].sum(axis=1)
        given = [value for value, size in zip(criterion.values, sizes, strict=True) if size]
        passes = {value in criterion.passing for value in given}
        if name == "kappa":
            return f"the label {given[0]}" if len(given) == 1 else ""
        if passes != {name == "false_pass"}:
            return ""
        return "a passing label" if name == "false_pass" else "a failing label"

    def _cannot_show(
        self, name: LimitName, lone: str, answer: Callable[..., LimitCheck]
    ) -> LimitCheck:
        cause = f"people gave {lone} to all {counted(int(self.found.counts[:-1].sum()), 'item')}"
        the_limit = f"The {name} limit {self._place}"
        if self.subject.pool.definition.waived(name, self.subject.version.criterion, self.stratum):
            return answer("waived", f"{the_limit} is waived: {cause}.")
        reason = f"{the_limit} cannot be shown: {cause}. Label more, or waive it there."
        more = max(self.found.labelled, FIRST_LABELS - self.found.labelled)
        return answer("open", reason, labels_needed=_rounded(more))

    def _bounded(
        self, name: LimitName, figure: Figure, limit: float, answer: Callable[..., LimitCheck]
    ) -> LimitCheck:
        bad: Side = "low" if name == "kappa" else "high"
        good: Side = "high" if name == "kappa" else "low"
        sign = 1 if bad == "high" else -1
        against, favour = self.found.tail(name, bad, "worst"), self.found.tail(name, good, "best")
        assert against and favour and figure.value is not None, "a defined figure has tails"
        level = self.levels.now(self.stratum)
        # Never more lenient than the 95% interval that the report shows.
        worst = sign * max(sign * against.bound(level), sign * getattr(figure, bad))
        best = sign * min(
            sign * favour.bound(level * self.unfit_share), sign * getattr(figure, good)
        )
        said = self._stated(name, figure.value)
        beyond, up_to = ("over", "up to") if bad == "high" else ("under", "as low as")
        the_limit = f"the {name} limit of {amount(name, limit)}"
        if sign * worst <= sign * limit:
            reason = f"{said}, at worst {amount(name, worst)}, within {the_limit}."
            return answer("met", reason, bound=worst)
        if sign * best > sign * limit:
            reason = f"{said}, at best {amount(name, best)}, {beyond} {the_limit}."
            return answer("broken", reason, bound=best)
        at_worst, at_best = (figure.value if x is None else x for x in (figure.worst, figure.best))
        if sign * at_best > sign * limit:
            reason = f"{said}, {beyond} {the_limit}, but could be {amount(name, best)}."
            likely = favour.bound(0.5)
            needed = self._labels_to_settle(favour, likely, limit, self.unfit_share)
            if sign * favour.bound(SEEMS_BEYOND) > sign * limit:
                return answer("open", reason, bound=worst, seems="beyond", labels_needed=needed)
            needed = min(needed, self._labels_to_settle(against, at_worst, limit, 1))
            return answer("open", reason, bound=worst, labels_needed=needed)
        if sign * at_worst > sign * limit:
            # More labels would bring more of the same, so none are asked for.
            reason = (
                f"{said}, but {self._unresolved}. Counted against the judge, they make it "
                f"{amount(name, at_worst)}, {beyond} {the_limit}."
            )
            return answer("open", reason, bound=worst)
        needed = self._labels_to_settle(against, at_worst, limit, 1)
        reason = f"{said} and could be {up_to} {amount(name, worst)}, {beyond} {the_limit}."
        if at_worst != figure.value:
            reason += f" That counts against the judge that {self._unresolved}."
        return answer("open", reason, bound=worst, seems="within", labels_needed=needed)

    def _labels_to_settle(self, tail: Tail, value: float, limit: float, share: float) -> int:
        """New labels go where they are sparse, so they are worth more than the earlier ones."""
        labelled = self.found.labelled
        worth = ceil(labelled * self.subject.estimates.label_worth)

        def level_at(labels: int) -> float:
            return self.levels.later(self.stratum, labels - worth + labelled) * share

        return labels_to_settle(tail, value, limit, worth, level_at)


def labels_to_settle(
    tail: Tail, value: float, limit: float, labelled: int, level_at: Callable[[int], float]
) -> int:
    """How many more labels like these would bring the bound across the limit. A value that is
    closer to the limit than half its own error is taken to be that far from it."""
    span, count = 1 - tail.floor, tail.a + tail.b
    sign = 1 if tail.side == "high" else -1
    error = span * sqrt(tail.a * tail.b / (count + 1)) / count
    target = value + sign * max(sign * (limit - value), error / 2)
    mean = min(max((value - tail.floor) / span, 1e-9), 1 - 1e-9)
    more = 1
    while more < 1e7:
        size = max(count - 1, 1e-3) * (labelled + more) / labelled
        grown = replace(tail, a=mean * size + (sign > 0), b=(1 - mean) * size + (sign < 0))
        if sign * grown.bound(min(level_at(labelled + more), RISK / 2)) <= sign * target:
            break
        more = ceil(max(more * 1.2, labelled / 20))
    return _rounded(more)


def _rounded(labels: int) -> int:
    """Up to two significant digits, since it is an estimate."""
    step: int = 10 ** max(floor(log10(max(labels, 1))) - 1, 0)
    return ceil(labels / step) * step

"""Whether the labels given since the baseline put the judge beyond a limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from judgeops.calibration.estimates import estimate
from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import FIGURE_NAMES, amount, counted, percent, where
from judgeops.drift.findings import Finding
from judgeops.drift.selections import current_versions
from judgeops.holdout.visibility import SMALLEST_STRATUM
from judgeops.model.definition import BOUNDED_LIMITS, BoundedName
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING
from judgeops.stats.estimate import Estimate
from judgeops.stats.grouping import Mask

CONTRADICTED = "Fresh labels contradict the certificate."


@dataclass(frozen=True)
class FreshFigure:
    """A figure in one stratum from the fresh labels alone, weighted for how they were drawn."""

    criterion: str
    stratum: Stratum
    name: BoundedName
    limit: Limit
    estimate: Estimate

    @property
    def value(self) -> float | None:
        return self.estimate.tested(self.name).value

    @property
    def labels_with_verdicts(self) -> int:
        return self.estimate.compared

    @cached_property
    def p(self) -> float:
        """The one-sided p-value of the hypothesis that the figure is within its limit."""
        if self.value is None or self.limit.allows(self.value):
            return 1.0
        tail = self.estimate.tail(self.name, self.limit.good_side)
        return tail.beyond(self.limit.threshold) if tail else 1.0

    def sentence(self) -> str:
        referred = self.estimate.referred
        people = (
            f" with {percent(referred)} referred to people and counted as right,"
            if referred
            else ""
        )
        return (
            f"On {counted(self.estimate.labelled, 'fresh label')} {where(self.stratum)},{people} "
            f"{FIGURE_NAMES[self.name]} is {amount(self.name, self.value or 0)}, and the limit is "
            f"{amount(self.name, self.limit.threshold)} ({self.criterion})."
        )


def fresh_figures(pool: Pool, judge: str, fresh: Mask) -> list[FreshFigure]:
    """One for each limit, over all items and in each stratum that is large enough to be shown."""
    definition, figures = pool.definition, []
    for criterion, version in current_versions(pool, judge).items():
        if not (fresh & (pool.labels[criterion].reference != MISSING)).any():
            continue
        estimates = estimate(pool, criterion, version, fresh)
        groups: list[tuple[Stratum, Estimate]] = [({}, estimates.overall)]
        for field in definition.strata:
            groups += [({field: name}, group) for name, group in estimates.by(field).items()]
        for stratum, group in groups:
            limits = definition.limits_of(criterion, stratum)
            for name in BOUNDED_LIMITS:
                if name in limits and not definition.waived(name, criterion, stratum):
                    figures.append(FreshFigure(criterion, stratum, name, limits[name], group))
    return [figure for figure in figures if figure.labels_with_verdicts >= SMALLEST_STRATUM]


def contradictions(figures: Sequence[FreshFigure], level: float) -> list[Finding]:
    """The most significant broken limit of each stratum. Half of `level` is divided among the
    figures over all items, which have the most labels, and half among the strata's (Bonferroni)."""
    overall = sum(not figure.stratum for figure in figures)
    findings: dict[str, Finding] = {}
    for figure in sorted(figures, key=lambda figure: figure.p):
        tests = len(figures) - overall if figure.stratum else overall
        figure_level = level / 2 / tests
        if figure.p <= figure_level and str(figure.stratum) not in findings:
            findings[str(figure.stratum)] = Finding(
                kind="top_up",
                summary=figure.sentence() if findings else f"{CONTRADICTED} {figure.sentence()}",
                stratum=figure.stratum,
                size=figure.value,
                p=figure.p,
                level=figure_level,
            )
    return list(findings.values())

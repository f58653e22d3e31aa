"""What a report or a check is about: one judge version on one criterion and split."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from judgeops import size_limits
from judgeops.calibration.assisted_labels import unused_notes
from judgeops.calibration.estimates import Estimates, estimate
from judgeops.calibration.results import Confusion, JudgeFigures, Stratum
from judgeops.calibration.wording import counted, is_simulated, joined
from judgeops.errors import NotFoundError
from judgeops.model.definition import Criterion, JudgeRole, LimitName
from judgeops.model.identity import fold
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.stats.estimate import Estimate

_FEW_FAMILIES = 30
"""With fewer, a reader should be told why many labels give wide intervals."""


@dataclass(frozen=True, eq=False)
class Subject:
    """`within` narrows the split to some of its items, such as recent traffic."""

    pool: Pool
    version: JudgeVersion
    split: Split
    within: NDArray[np.bool_] | None = None

    @cached_property
    def name(self) -> str:
        return version_name(self.pool, self.version)

    @property
    def role(self) -> JudgeRole:
        return self.pool.definition.judges[self.version.judge].role

    @property
    def criterion(self) -> Criterion:
        return self.pool.definition.criteria[self.version.criterion]

    @cached_property
    def estimates(self) -> Estimates:
        items = self.split if self.within is None else self.within
        return estimate(self.pool, self.version.criterion, self.version, items)

    def strata(self, fields: Sequence[str]) -> Iterator[tuple[Stratum, Estimate]]:
        """All items first, then each field's strata."""
        yield {}, self.estimates.overall
        for field in fields:
            for value, found in self.estimates.by(field).items():
                yield {field: value}, found

    def limits(self, stratum: Stratum) -> dict[LimitName, Limit]:
        rates: tuple[LimitName, ...] = ("false_pass", "false_failure")
        names = (*(rates if self.criterion.passing else ()), "kappa", "coverage")
        limit = self.pool.definition.limit
        return {name: limit(name, self.version.criterion, stratum) for name in names}

    def rows(self, fields: Sequence[str]) -> list[JudgeFigures]:
        return [self._row(stratum, found) for stratum, found in self.strata(fields)]

    def _row(self, stratum: Stratum, found: Estimate) -> JudgeFigures:
        values, counts, table = self.criterion.values, found.counts, found.table[:-1, :-1]
        return JudgeFigures(
            judge=self.name,
            role=self.role,
            criterion=self.version.criterion,
            stratum=stratum,
            version=self.version.id,
            split=self.split,
            items=found.items,
            labelled=found.labelled,
            unresolved=found.unresolved + int(counts[-1, :-1].sum()),
            unresolved_verdicts=found.unresolved,
            unresolved_labels=int(counts[-1].sum()),
            coverage=found.coverage,
            **main_figures(found),
            recall={value: found.recall(index) for index, value in enumerate(values)},
            confusion=Confusion(
                values=list(values),
                counts=counts[:-1, :-1].tolist(),
                shares=np.round(table / table.sum(), 9).tolist() if table.any() else None,
            ),
            limits={str(name): limit.threshold for name, limit in self.limits(stratum).items()},
        )


def main_figures(found: Estimate) -> dict[str, Figure]:
    figures = {
        "false_pass": found.figure("false_pass"),
        "false_failure": found.figure("false_failure"),
        "kappa": found.figure("kappa"),
        "agreement": found.figure("agreement"),
        "pass_rate": found.figure("pass_rate"),
    }
    ordinal = {"weighted_kappa": found.figure("weighted_kappa")} if found.scale.ordinal else {}
    return figures | ordinal


def version_name(pool: Pool, version: JudgeVersion) -> str:
    """The judge's name for its current version, else a NAME@VERSION that finds this one.
    An evaluation judge's model stays unnamed."""
    known = pool.versions_of(version.judge, version.criterion)
    if known[-1].id == version.id:
        return version.judge
    sealed = pool.definition.judges[version.judge].role == "evaluation"
    for name in () if sealed else filter(None, (version.tag, version.served_model)):
        named = [each.id for each in known if name in (each.tag, each.served_model)]
        if named == [version.id] and len(name) <= size_limits.NAME_LENGTH:
            return f"{version.judge}@{name}"
    return f"{version.judge}@{version.id[:8]}"


def plain_name(pool: Pool, judge: str | None) -> str:
    """The judge of the definition that NAME or NAME@VERSION means."""
    if judge is None or judge in pool.definition.judges:
        return pool.definition.judge_name(judge)
    return pool.definition.judge_name(judge.rpartition("@")[0] or judge)


def chosen_criteria(pool: Pool, names: Sequence[str]) -> list[str]:
    definition = pool.definition
    return list(dict.fromkeys(map(definition.criterion_name, names or definition.criteria)))


def chosen_versions(pool: Pool, judge: str, criteria: Sequence[str]) -> list[JudgeVersion]:
    """A judge's version on each criterion that it has graded. An id names one criterion's."""
    found, refusal = [], None
    for criterion in criteria:
        try:
            found.append(pool.version(judge, criterion))
        except NotFoundError as error:
            refusal = refusal or error
    if refusal and not found:
        raise refusal
    return [version for version in found if version]


def chosen_fields(pool: Pool, names: Sequence[str]) -> list[str]:
    """Fields as the set spells them. None means the declared strata."""
    spelled = {fold(name): name for name in (*pool.field_names, *pool.definition.strata)}
    fields = [spelled.get(fold(name), name) for name in names or pool.definition.strata]
    for field in fields:
        pool.field(field)
    return list(dict.fromkeys(fields))


def default_split(pool: Pool, version: JudgeVersion) -> Split:
    """All of a file; of a stored set, the holdout once the version has verdicts there."""
    if pool.kind != "store":
        return "all"
    graded = (pool.verdicts(version).values != MISSING) & pool.holdout
    return "holdout" if graded.any() else "tune"


def labelled_holdout(pool: Pool, criterion: str) -> NDArray[np.bool_]:
    return np.asarray(pool.holdout & (pool.labels[criterion].reference != MISSING))


def label_notes(pool: Pool, criteria: Sequence[str], subjects: Sequence[Subject]) -> Iterator[str]:
    """What a reader must know about the labels behind the figures."""
    yield from pool.definition.notes()
    yield from unused_notes(pool, criteria)
    raters = sorted({rater for name in criteria for rater in pool.labels[name].raters})
    if simulated := list(filter(is_simulated, raters)):
        yield f"The labels of {joined(simulated)} are simulated: no person gave them."
    labelled = np.any([pool.labels[name].reference != MISSING for name in criteria], axis=0)
    families, items = len(np.unique(pool.family[labelled])), int(labelled.sum())
    if families < min(_FEW_FAMILIES, items / 2):
        yield (
            f"The {items:,} labelled items form only {counted(families, 'family', 'families')}, so "
            "the intervals are wide. Items with the same input are a family; if they are "
            "independent, give --family none, or family_by_input = false in set.toml."
        )
    for subject in subjects:
        yield from subject.estimates.notes
    if any(each.estimates.assumed_random for each in subjects):
        yield (
            "Labels that came without a recorded draw are assumed to be a random sample within "
            "each stratum and verdict."
        )

"""A judge's error for each system that it grades, and whether it ranks them as people do."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from judgeops import size_limits
from judgeops.calibration.results import Ranking, SystemFigures
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import counted, joined, percent
from judgeops.model.categories import Categories
from judgeops.model.definition import Criterion, Judge
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.vendors import same_family
from judgeops.results import Figure
from judgeops.stats.confusion import MEASURES, interval, ratio
from judgeops.stats.estimate import Estimate
from judgeops.stats.proportions import clustered_share, weighted_sum
from judgeops.stats.weights import Floats

Measure = Literal["pass rate", "win rate", "mean grade", "none"]
_OTHER_SIDE = [1, 0, 2, 3]
"""A pairwise table's classes as the second output's system sees them."""
_MOST_GAINS = 3


def system_fields(pool: Pool, criterion: Criterion) -> list[str]:
    """The fields that name systems, or none if the items do not say."""
    fields = ["system", "system_b"] if criterion.scale == "pairwise" else ["system"]
    usable = (
        pool.has_field(field) and len(pool.columns.field(field).names) <= size_limits.STRATA
        for field in fields
    )
    return fields if all(usable) else []


def ranking(subject: Subject) -> Ranking | None:
    fields = system_fields(subject.pool, subject.criterion)
    sides = [subject.estimates.by(field) for field in fields]
    names = {fold(name): name for side in reversed(sides) for name in side if name}
    measure, scores = _scores(subject.criterion)
    systems = []
    for key, name in sorted(names.items()):
        own = [next((side[each] for each in side if fold(each) == key), None) for side in sides]
        related = _resampled_together(subject, name) if sum(map(bool, own)) == 2 else []
        own = related or own
        if any(own):
            systems.append(_system(subject, name, own, scores, together=bool(related)))
    if not systems:
        return None
    systems.sort(key=lambda each: (each.people.value is None, -(each.people.value or 0)))
    ranked = [each for each in systems if None not in (each.people.value, each.judge.value)]
    swapped = [
        (one, other)
        for one, other in permutations(ranked, 2)
        if _lead(one.people, other.people) > 1e-9 and _lead(one.judge, other.judge) < -1e-9
    ]
    swapped.sort(key=lambda pair: -_lead(pair[0].people, pair[1].people))
    return Ranking(
        judge=subject.name,
        role=subject.role,
        criterion=subject.version.criterion,
        measure=measure,
        systems=systems,
        same_order=not swapped if len(ranked) > 1 else None,
        reversed=[(one.system, other.system) for one, other in swapped],
        finding=_finding(subject.name, measure, len(ranked), swapped),
    )


def ranking_findings(rankings: Sequence[Ranking]) -> Iterator[str]:
    """What deserves a warning: reversed orders, a judge of a system's own family, and gains that
    only the development judge sees."""
    yield from (each.finding for each in rankings if each.reversed)
    for each in rankings:
        if related := [system.system for system in each.systems if system.same_family]:
            yield _related(each.judge, related)
    for one, other in permutations(rankings, 2):
        roles = (one.role, other.role) == ("development", "evaluation")
        if roles and one.criterion == other.criterion:
            yield from _unconfirmed_gains(one, other)


def family_notes(subject: Subject) -> list[str]:
    """A warning if the judge is from the same model family as a system that it grades."""
    pool, judge = subject.pool, subject.version.judge
    systems = {name for f in system_fields(pool, subject.criterion) for name in pool.field(f).names}
    return kinship_notes(judge, pool.definition.judges[judge], systems)


def kinship_notes(judge: str, spec: Judge, systems: Iterable[str]) -> list[str]:
    related = sorted(each for each in systems if each and same_family(judge, spec, each))
    return [_related(judge, related)] if related else []


def _related(judge: str, systems: Sequence[str]) -> str:
    return (
        f"{judge} is from the same model family as {joined(systems)}, which it grades, and may "
        "favour its own kind."
    )


def _unconfirmed_gains(development: Ranking, evaluation: Ranking) -> list[str]:
    held_out = {each.system: each.judge for each in evaluation.systems}
    gains = []
    for better, worse in permutations((s for s in development.systems if s.system in held_out), 2):
        seen = _difference(better.judge, worse.judge, development.measure)
        confirmed = _difference(held_out[better.system], held_out[worse.system], evaluation.measure)
        if seen.value is None or confirmed.value is None or not _clearly_positive(seen):
            continue
        if confirmed.value < seen.value / 2 and not _clearly_positive(confirmed):
            sentence = (
                f"{better.system} gains {seen.value * 100:.1f} points over {worse.system} on the "
                f"development judge {development.judge}, but not on the evaluation judge "
                f"{evaluation.judge}, where the difference of {confirmed.value * 100:+z.1f} shows "
                "no clear gain."
            )
            gains.append((confirmed.value - seen.value, sentence))
    return [sentence for _, sentence in sorted(gains)[:_MOST_GAINS]]


def _scores(criterion: Criterion) -> tuple[Measure, Floats | None]:
    """What each value is worth to a system. A tie is half a win."""
    if criterion.scale == "pairwise":
        return "win rate", np.array([1, 0, 0.5])
    if criterion.passing:
        return "pass rate", np.isin(criterion.values, criterion.passing).astype(np.float64)
    if criterion.scale == "ordinal":
        return "mean grade", np.linspace(0, 1, len(criterion.values))
    return "none", None


def _system(
    subject: Subject,
    name: str,
    sides: Sequence[Estimate | None],
    scores: Floats | None,
    *,
    together: bool,
) -> SystemFigures:
    present = [side for side in sides if side]
    figures = dict.fromkeys(
        ("people", "judge", "error"), Figure.undefined("The scale has no order.")
    )
    figures["agreement"] = present[0].figure("agreement")
    unknown = [each for side in present if (each := side.figure("agreement")).value is None]
    if unknown:
        figures |= dict.fromkeys(("people", "error", "agreement"), unknown[0])
        if scores is not None:
            figures["judge"] = _counted_score(subject, name, scores)
    elif scores is not None:
        figures |= _estimated_scores(_tables(sides, together=together), scores)
        if len(sides) == 1:
            figures["agreement"] = present[0].figure("agreement")
        if len(sides) == 1 and subject.criterion.passing:
            figures["people"] = present[0].figure("pass_rate")
    judge = subject.version.judge
    return SystemFigures(
        system=name,
        items=sum(side.items for side in present),
        labelled=sum(side.labelled for side in present),
        **figures,
        false_pass=present[0].figure("false_pass"),
        false_failure=present[0].figure("false_failure"),
        same_family=same_family(judge, subject.pool.definition.judges[judge], name),
    )


def _tables(sides: Sequence[Estimate | None], *, together: bool) -> Floats:
    """The weighted table as a system sees it. The estimate leads its draws along the last axis.
    Sides that were not resampled `together` are shifted, which makes them independent."""
    parts = []
    for place, side in enumerate(sides):
        if side:
            draws = np.roll(np.moveaxis(side.table_draws, 0, -1), 0 if together else place, axis=-1)
            tables = np.dstack([side.table, draws])
            parts.append(tables[_OTHER_SIDE][:, _OTHER_SIDE] if place else tables)
    return np.asarray(np.sum(parts, axis=0))


def _resampled_together(subject: Subject, name: str) -> list[Estimate | None]:
    """A system's pairs by its place in them, from one set of resamples. There are none unless a
    family has the system in both places, which makes the two depend on each other. Its pairs
    against itself are left out."""
    first, second = _own_items(subject, name)
    if not np.isin(subject.pool.family[first], subject.pool.family[second]).any():
        return []
    place = (first + 2 * second).astype(np.int32)
    groups = subject.estimates.by(Categories(("neither", "first", "second", "both"), place))
    return [groups.get("first"), groups.get("second")]


def _own_items(subject: Subject, name: str) -> list[NDArray[np.bool_]]:
    """For each field that names systems, the split's items where it names this one."""
    pool = subject.pool
    return [
        np.array([fold(each) == fold(name) for each in systems.names])[systems.codes]
        & pool.within(subject.split)
        for systems in map(pool.field, system_fields(pool, subject.criterion))
    ]


def _estimated_scores(table: Floats, scores: Floats) -> dict[str, Figure]:
    by_people, by_judge = table[:-1].sum(axis=1), table[:, :-1].sum(axis=0)
    people = ratio(scores @ by_people, by_people.sum(axis=0))
    judge = ratio(scores @ by_judge, by_judge.sum(axis=0))
    found = {
        "people": people,
        "judge": judge,
        "error": judge - people,
        "agreement": MEASURES["agreement"](table),
    }
    return {name: interval(round(each[0], 12), each[1:]) for name, each in found.items()}


def _counted_score(subject: Subject, name: str, scores: Floats) -> Figure:
    """The judge's score of a system that has no labels."""
    pool, verdicts = subject.pool, subject.pool.verdicts(subject.version).values
    outcomes, families = [], []
    places = _own_items(subject, name)
    for place, own in enumerate(places):
        graded = own & (np.sum(places, axis=0) == 1) & (verdicts >= 0)
        outcomes.append(np.abs(place - scores[verdicts[graded]]))
        families.append(pool.family[graded])
    return clustered_share(np.concatenate(outcomes), np.concatenate(families))


def _finding(
    judge: str,
    measure: Measure,
    ranked: int,
    swapped: Sequence[tuple[SystemFigures, SystemFigures]],
) -> str:
    if ranked < 2:
        return "Fewer than two systems have a score from both people and the judge."
    if not swapped:
        return f"{judge} ranks the {ranked} systems as people do."
    one, other = swapped[0]
    people, judged = (
        " against ".join(percent(figure.value or 0, 1) for figure in pair)
        for pair in ((one.people, other.people), (other.judge, one.judge))
    )
    clear = _clearly_positive(_difference(one.people, other.people, measure))
    return (
        f"{judge} reverses {len(swapped)} of {counted(ranked * (ranked - 1) // 2, 'pair')} of "
        f"systems: people put {one.system} above {other.system} ({people}"
        f"{'' if clear else ', which may be chance'}), and it puts {other.system} above ({judged})."
    )


def _lead(one: Figure, other: Figure) -> float:
    return (one.value or 0) - (other.value or 0)


def _difference(one: Figure, other: Figure, measure: Measure) -> Figure:
    """One system's wins may be the other's losses, so that their errors add up in full."""
    return weighted_sum([(1, one), (-1, other)], independent=measure != "win rate")


def _clearly_positive(figure: Figure) -> bool:
    return figure.low is not None and figure.low > 0

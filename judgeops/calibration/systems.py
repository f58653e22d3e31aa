"""A judge's error for each system that it grades, and whether it ranks them as people do."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations
from math import comb

import numpy as np
from numpy.typing import NDArray

from judgeops import size_limits
from judgeops.calibration.head_to_head import MOST_SYSTEMS, tournaments
from judgeops.calibration.results import Ranking, SystemFigures
from judgeops.calibration.subjects import Subject
from judgeops.calibration.units import Units, level_text, rating_text
from judgeops.calibration.wording import counted, joined
from judgeops.model.categories import Categories
from judgeops.model.definition import Criterion, Judge
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.scales import Scale
from judgeops.model.vendors import same_family
from judgeops.results import Figure
from judgeops.stats.bootstrap import percentile_interval
from judgeops.stats.confusion import MEASURES, ratio
from judgeops.stats.estimate import Estimate
from judgeops.stats.grouping import Floats
from judgeops.stats.proportions import clustered_share, weighted_sum
from judgeops.stats.rank_agreement import rank_correlation
from judgeops.stats.rating_means import joint_draws

Sides = Sequence[Estimate | None]
"""A system's estimate for each of the scale's `system_fields`, or None where it never appears."""

_NO_DRAWS: Floats = np.zeros(0)
"""A system's draws are [people or the judge, the score and then its draws], or else these."""
_MOST_GAINS = 3
"""How many unconfirmed gains are named for each pair of judges."""
_ROUNDING = 1e-9
"""Scores that differ by less are equal, so floating point cannot reverse two systems."""


def system_fields(pool: Pool, criterion: Criterion) -> list[str]:
    """The fields that name systems, or none if the items do not say."""
    fields = criterion.answer_scale.system_fields
    usable = (
        pool.has_field(field) and len(pool.columns.field(field).names) <= size_limits.STRATA
        for field in fields
    )
    return list(fields) if all(usable) else []


def ranking(subject: Subject, *, head_to_head: bool = True) -> Ranking | None:
    """The systems, best first by people's score. None if the items name none."""
    fields = system_fields(subject.pool, subject.criterion)
    by_field = [subject.estimates.by(field) for field in fields]
    names = {fold(name): name for estimates in reversed(by_field) for name in estimates if name}
    by_key = [{fold(name): estimates[name] for name in estimates} for estimates in by_field]
    systems, scale, draws = [], subject.scale, {}
    units = Units.of(scale) if scale.ordered else None
    means = _mean_ratings(subject, fields[0]) if units and fields else {}
    for key, name in sorted(names.items()):
        sides = [estimates.get(key) for estimates in by_key]
        joint = _resampled_together(subject, name) if len(sides) == 2 and all(sides) else []
        if any(joint or sides):
            system, draws[name] = _system(subject, name, joint or sides, together=bool(joint))
            if units:
                figures, draws[name] = means[name]
                update = {f"{by}_mean": units.level(figures[by]) for by in ("people", "judge")}
                system = system.model_copy(update=update if scale.passing else update | figures)
            systems.append(system)
    if not systems:
        return None
    systems.sort(key=lambda system: (system.people.value is None, -(system.people.value or 0)))
    ranked = [system for system in systems if None not in (system.people.value, system.judge.value)]
    swapped = [
        (one, other)
        for one, other in permutations(ranked, 2)
        if _lead(one.people, other.people) > _ROUNDING and _lead(other.judge, one.judge) > _ROUNDING
    ]
    swapped.sort(key=lambda pair: -_lead(pair[0].people, pair[1].people))
    kendall, names_in_order = None, sorted(draws, key=fold)
    if scored := [draws[name] for name in names_in_order if len(draws[name])]:
        kendall = rank_correlation(*np.swapaxes(scored, 0, 1))
    sentences, by_pairs = [_finding(subject, len(ranked), swapped)], []
    if kendall and kendall.value is not None and len(scored) > 2:
        sentences.append(
            f"The rank correlation of their {'mean ratings' if units else 'scores'}, Kendall's "
            f"tau-b, is {kendall.value:z.3f} ({kendall.low:z.2f} to {kendall.high:z.2f})."
        )
    if scale.paired and head_to_head and len(systems) > MOST_SYSTEMS:
        sentences.append(f"Ratings head to head are given for at most {MOST_SYSTEMS} systems.")
    elif scale.paired and head_to_head:
        by_pairs = tournaments(subject, names_in_order)
    return Ranking(
        judge=subject.name,
        role=subject.role,
        criterion=subject.version.criterion,
        measure=subject.scale.measure,
        systems=systems,
        same_order=not swapped if len(ranked) > 1 else None,
        reversed=[(one.system, other.system) for one, other in swapped],
        kendall=kendall,
        units=units,
        tournaments=by_pairs,
        finding=" ".join(sentences),
    )


def _mean_ratings(subject: Subject, field: str) -> dict[str, tuple[dict[str, Figure], Floats]]:
    """Each system's figures from 0 to 1, and its draws. Systems share their families' draws."""
    estimates, units = subject.estimates, Units.of(subject.scale)
    people = estimates.rating_means(field)
    if subject.referred.any():  # only the labelled items have all their numbers
        judge = estimates.rating_means(field, subject.numbers)
    else:
        judge = estimates.judged_means(field)
    draws, by_system = joint_draws([people, judge], estimates.families), estimates.by(field)
    means = {}
    for code, name in enumerate(subject.pool.field(field).names):
        if name in by_system:
            rated = units.score(by_system[name].figure("mean_rating"))
            figures = {"people": rated, "judge": judge.figure(code)}
            if lacking := [figure for figure in figures.values() if figure.value is None]:
                means[name] = figures | {"error": lacking[0]}, _NO_DRAWS
                continue
            error = draws[1, code] - draws[0, code]
            figures["error"] = percentile_interval(round(error[0], 12), error[1:])
            means[name] = figures, draws[:, code]
    return means


def _system(
    subject: Subject, name: str, sides: Sides, *, together: bool
) -> tuple[SystemFigures, Floats]:
    """With the draws of its scores."""
    present, scale, draws = [side for side in sides if side], subject.scale, _NO_DRAWS
    agreements = [side.figure("agreement") for side in present]
    no_score = Figure.undefined("The scale has no order.")
    figures = {"people": no_score, "judge": no_score, "error": no_score, "agreement": agreements[0]}
    scorable = [side.figure("pass_rate") for side in present] if scale.continuous else agreements
    if undefined := [figure for figure in scorable if figure.value is None]:
        figures |= dict.fromkeys(("people", "error", "agreement"), undefined[0])
        if scale.points:
            figures["judge"] = _score_without_labels(subject, name, np.array(scale.points))
    elif scale.points:
        scores = _scores(_tables(sides, together=together), np.array(scale.points))
        for score, row in scores.items():
            figures[score] = percentile_interval(round(row[0], 12), row[1:])
        draws = np.array([scores["people"], scores["judge"]])
        if not scale.paired:  # the system is one stratum, and gets a stratum's intervals
            figures["agreement"] = agreements[0]
            if scale.passing:
                figures["people"] = present[0].figure("pass_rate")
    judge = subject.version.judge
    system = SystemFigures(
        system=name,
        items=sum(side.items for side in present),
        labelled=sum(side.labelled for side in present),
        **figures,
        false_pass=present[0].figure("false_pass"),
        false_failure=present[0].figure("false_failure"),
        same_family=same_family(judge, subject.pool.definition.judges[judge], name),
    )
    return system, draws


def _tables(sides: Sides, *, together: bool) -> Floats:
    """[label, verdict, 1 + draw]: the system's weighted confusion table, then its resamples.

    Where its output is the second of a pair, "a" and "b" are exchanged, so that "a" is always its
    win. Sides that were not resampled `together` have their draws rotated, to be independent.
    """
    exchanged, parts = [1, 0, 2, 3], []
    for place, side in enumerate(sides):
        if side:
            draws = np.roll(np.moveaxis(side.table_draws, 0, -1), 0 if together else place, axis=-1)
            tables = np.dstack([side.table, draws])
            parts.append(tables[exchanged][:, exchanged] if place else tables)
    return np.asarray(np.sum(parts, axis=0))


def _resampled_together(subject: Subject, name: str) -> Sides:
    """Both sides from one set of resamples, without the system's pairs against itself. Empty
    unless a family has the system on both sides, which makes the sides dependent."""
    first, second = _items_by_side(subject, name)
    if not np.isin(subject.pool.family[first], subject.pool.family[second]).any():
        return []
    place = (first + 2 * second).astype(np.int32)
    groups = subject.estimates.by(Categories(("neither", "first", "second", "both"), place))
    return [groups.get("first"), groups.get("second")]


def _items_by_side(subject: Subject, name: str) -> list[NDArray[np.bool_]]:
    pool, fields = subject.pool, subject.scale.system_fields
    return [pool.field(field).equals(name) & pool.within(subject.split) for field in fields]


def _scores(tables: Floats, points: Floats) -> dict[str, Floats]:
    """A score is the mean of `points` over a margin of the table, without its unresolved class."""
    by_people, by_judge = tables[:-1].sum(axis=1), tables[:, :-1].sum(axis=0)
    people = ratio(points @ by_people, by_people.sum(axis=0))
    judge = ratio(points @ by_judge, by_judge.sum(axis=0))
    agreement = MEASURES["agreement"](tables)
    return {"people": people, "judge": judge, "error": judge - people, "agreement": agreement}


def _score_without_labels(subject: Subject, name: str, points: Floats) -> Figure:
    """The mean points of the judge's verdicts. A pair's second output gets 1 minus the first's."""
    pool, verdicts = subject.pool, subject.verdicts
    if any((side & subject.referred).any() for side in _items_by_side(subject, name)):
        return Figure.undefined("People have not labelled the items that are referred to them.")
    outcomes, families = [], []
    sides = _items_by_side(subject, name)
    for place, side in enumerate(sides):
        graded = side & (np.sum(sides, axis=0) == 1) & (verdicts >= 0)
        earned = points[verdicts[graded]]
        outcomes.append(1 - earned if place else earned)
        families.append(pool.family[graded])
    return clustered_share(np.concatenate(outcomes), np.concatenate(families))


def _finding(subject: Subject, ranked: int, swapped: Sequence[Sequence[SystemFigures]]) -> str:
    if ranked < 2:
        return "Fewer than two systems have a score from both people and the judge."
    if not swapped:
        return f"{subject.name} ranks the {ranked} systems as people do."
    one, other = swapped[0]
    units = Units.of(subject.scale) if subject.scale.ordered and not subject.scale.passing else None
    people, judged = (
        " against ".join(level_text(figure.value or 0, units) for figure in pair)
        for pair in ((one.people, other.people), (other.judge, one.judge))
    )
    if not _clearly_positive(_difference(one.people, other.people, subject.scale)):
        people += ", which may be chance"
    return (
        f"{subject.name} reverses {len(swapped)} of {counted(comb(ranked, 2), 'pair')} of "
        f"systems: people put {one.system} above {other.system} ({people}), and it puts "
        f"{other.system} above ({judged})."
    )


def ranking_findings(pool: Pool, rankings: Sequence[Ranking]) -> Iterator[str]:
    """What deserves a warning: reversed orders, a judge of a system's own family, and gains that
    only the development judge sees."""
    yield from (ranked.finding for ranked in rankings if ranked.reversed)
    for ranked in rankings:
        for tournament in ranked.tournaments:
            by = "people" if tournament.by == "people" else ranked.judge
            for cycle in (cycle for cycle in tournament.cycles if cycle.shown):
                yield f"As compared by {by}, {joined(cycle.systems)} beat each other in a cycle."
        if related := [system.system for system in ranked.systems if system.same_family]:
            yield _same_family_note(ranked.judge, related)
    for one, other in permutations(rankings, 2):
        if (one.role, other.role, one.criterion) == ("development", "evaluation", other.criterion):
            yield from _unconfirmed_gains(one, other, pool.labels[one.criterion].scale)


def _unconfirmed_gains(development: Ranking, evaluation: Ranking, scale: Scale) -> list[str]:
    """Clear gains on the development judge of which the evaluation judge sees less than half,
    and no clear gain. The largest discrepancies come first."""
    held_out = {system.system: system.judge for system in evaluation.systems}
    shared = [system for system in development.systems if system.system in held_out]
    gains = []
    for better, worse in permutations(shared, 2):
        gain = _difference(better.judge, worse.judge, scale)
        confirmed = _difference(held_out[better.system], held_out[worse.system], scale)
        if gain.value is None or confirmed.value is None or not _clearly_positive(gain):
            continue
        if confirmed.value < gain.value / 2 and not _clearly_positive(confirmed):
            size, seen = f"{gain.value * 100:.1f} points", f"{confirmed.value * 100:+z.1f}"
            if (units := development.units) and not scale.passing:
                size = f"{rating_text(gain.value * units.span, units.span)} on the scale"
                seen = rating_text(confirmed.value * units.span, units.span, sign="+")
            sentence = (
                f"{better.system} gains {size} over {worse.system} on the "
                f"development judge {development.judge}, but not on the evaluation judge "
                f"{evaluation.judge}, where the difference of {seen} shows "
                "no clear gain."
            )
            gains.append((confirmed.value - gain.value, sentence))
    return [sentence for _, sentence in sorted(gains)[:_MOST_GAINS]]


def family_notes(subject: Subject) -> list[str]:
    """A warning if the judge is from the same model family as a system that it grades."""
    pool, judge = subject.pool, subject.version.judge
    fields = system_fields(pool, subject.criterion)
    systems = {name for field in fields for name in pool.remaining_field(field).names}
    return kinship_notes(judge, pool.definition.judges[judge], systems)


def kinship_notes(judge: str, spec: Judge, systems: Iterable[str]) -> list[str]:
    related = sorted(system for system in systems if system and same_family(judge, spec, system))
    return [_same_family_note(judge, related)] if related else []


def _same_family_note(judge: str, systems: Sequence[str]) -> str:
    return (
        f"{judge} is from the same model family as {joined(systems)}, which it grades, and may "
        "favour outputs from that family."
    )


def _lead(one: Figure, other: Figure) -> float:
    return (one.value or 0) - (other.value or 0)


def _difference(one: Figure, other: Figure, scale: Scale) -> Figure:
    """In pairs, one system's wins may be the other's losses, so the scores are not independent."""
    return weighted_sum([(1, one), (-1, other)], independent=not scale.paired)


def _clearly_positive(figure: Figure) -> bool:
    return figure.low is not None and figure.low > 0

"""Systems rated from a set's pairwise comparisons, by people and by a judge."""

from collections.abc import Iterator, Sequence

import numpy as np

from judgeops.calibration.results import Cycle, SystemRating, Tournament
from judgeops.calibration.subjects import Subject
from judgeops.calibration.wording import counted, joined
from judgeops.model.identity import fold
from judgeops.stats.games import Games, mutual_groups
from judgeops.stats.grouping import Codes, Floats
from judgeops.stats.system_ratings import bradley_terry, nash_averages

MOST_SYSTEMS = 100
"""Every draw of the intervals holds a table of all pairs, and solves a system of equations."""
_FEW_GAMES = 30
"""So many give a pair's log odds to about ±0.7, and a Nash average may rest on one pair."""


def tournaments(subject: Subject, names: Sequence[str]) -> list[Tournament]:
    """People's is from the weighted labels. The judge's is from all its verdicts, unless it refers
    some to people. There are none if the labels give no figures over all items."""
    estimates = subject.estimates
    if estimates.overall.figure("agreement").value is None:
        return []
    labelled = estimates.positions, estimates.weights
    graded = labelled if subject.referred.any() else estimates.graded_sample
    people = _games(subject, names, subject.labels, *labelled)
    judge = _games(subject, names, subject.verdicts, *graded)
    return [_tournament("people", names, people), _tournament("judge", names, judge)]


def _games(
    subject: Subject, names: Sequence[str], answers: Codes, positions: Codes, weights: Floats
) -> Games:
    number, sides = {fold(name): index for index, name in enumerate(names)}, []
    for field in map(subject.pool.field, subject.scale.system_fields):
        systems = np.array([number.get(fold(name), -1) for name in field.names])
        sides.append(systems[field.codes[positions]])
    played = (answers[positions] >= 0) & (sides[0] >= 0) & (sides[1] >= 0)
    one, other, items = sides[0][played], sides[1][played], positions[played]
    outcome = np.array(subject.scale.points)[answers[items]]
    return Games.of(len(names), one, other, outcome, weights[played], subject.pool.family[items])


def _tournament(by: str, names: Sequence[str], games: Games) -> Tournament:
    ratings, (averages, mixture) = bradley_terry(games), nash_averages(games)
    linked, tiers = mutual_groups(games.counts > 0), mutual_groups(games.wins > 0)
    group, tier = (
        {int(system): number for number, part in enumerate(parts, 1) for system in part}
        for parts in (linked, tiers)
    )
    levels = np.array([-(average.value or 0) for average in averages])
    rank = np.zeros(len(names), dtype=np.intp)
    for members in linked:
        rank[members] = 1 + np.unique(levels[members].round(4), return_inverse=True)[1]
    rows = [
        SystemRating(
            system=name,
            rank=int(rank[system]),
            comparisons=int(games.counts[system].sum()),
            bradley_terry=ratings[system],
            nash_average=averages[system],
            nash_weight=round(float(mixture[system]), 6) + 0,
            group=group[system],
            tier=tier[system],
        )
        for system, name in enumerate(names)
    ]
    rows.sort(key=lambda row: (row.group, row.rank, row.tier, -(row.bradley_terry.value or 0)))
    cycles = [
        Cycle(systems=[names[system] for system in cycle], p=round(p, 9), shown=p < 0.05)
        for cycle, p in games.cycles()
    ]
    notes = [*map(_cycle_note, cycles), *_notes(names, games, linked, tiers)]
    return Tournament(by=by, systems=rows, cycles=cycles, notes=notes)


def _cycle_note(cycle: Cycle) -> str:
    first, *others = cycle.systems
    chain = f"{first} beats {', which beats '.join([*others, first])}"
    if cycle.shown:
        return f"The data show a cycle: {chain}. No single order describes them."
    return f"There is a cycle, which may be noise: {chain}."


def _notes(
    names: Sequence[str], games: Games, linked: Sequence[Codes], tiers: Sequence[Codes]
) -> Iterator[str]:
    def named(systems: Codes) -> str:
        return joined(names[system] for system in systems)

    if len(linked) > 1:
        yield (
            f"No comparison links these groups, so ratings hold only within each: "
            f"{'; '.join(map(named, linked))}."
        )
    for tier in tiers:
        beaten = np.setdiff1d(np.flatnonzero(games.wins[tier].any(axis=0)), tier)
        if len(beaten):
            sweeps = counted(int(games.counts[np.ix_(tier, beaten)].sum()), "comparison")
            yield (
                f"{named(tier)} never lost to {named(beaten)}, in {sweeps}. Bradley-Terry can put "
                "no number on that lead."
            )
    if games.counts.any() and (usual := np.median(games.counts[games.counts > 0])) < _FEW_GAMES:
        yield (
            f"Most pairs that met did so at most {counted(int(np.ceil(usual)), 'time')}, so the "
            "Nash averages and their ranks are largely chance. Bradley-Terry pools all comparisons."
        )
    pairs = sum(len(group) * (len(group) - 1) for group in linked)
    if unmet := (pairs - int(np.count_nonzero(games.counts))) // 2:
        yield (
            f"{counted(unmet, 'pair')} of systems never met. The Nash averages take their odds "
            "from how both did against the others."
        )

"""Intervals of mean ratings, of systems' ratings and of gaps; and the labels that a mean takes.

The cases are simulated, and each repeat draws new data. SummEval and CEBaB are replayed with their
real ratings.
"""

import csv
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.harness import PUBLIC_SETS, Row
from benchmarks.statistics.coverage import TARGET, mean_outcomes
from benchmarks.statistics.labels_worlds import CRITERION
from benchmarks.statistics.scores import Ungated
from benchmarks.statistics.systems_worlds import (
    Outcomes,
    Rated,
    Ratings,
    corrected_gap,
    gaps,
    holds,
    own_labels,
    pairs_in_rounds,
    run_means,
    run_of,
    set_mean,
    system_means,
    tournament,
    width,
)
from judgeops.calibration.estimates import estimate
from judgeops.model.pool import Pool
from judgeops.model.versions import JudgeVersion
from judgeops.results import Figure
from judgeops.runs.results import RunRating
from judgeops.runs.scoring import Terms, score_run
from judgeops.stats.grouping import Mask

_NOT_COVERAGE = ("null", "width", "uncorrected")
_PANEL = Ratings(whole=True, raters=3, rater_noise=0.6)
_FAVOURED = Ratings(systems=12, favour=0.15)
JUDGES = ("gpt-4o", "gemini_flash", "gemini_pro", "gpt-4o-mini", "llama-31", "mistral-v03")
_FIVE = (0.0, 0.1, 0.5, 1.0, 1.05)
CASES: dict[str, tuple[Callable[..., Outcomes], *tuple[object, ...]]] = {
    "Set's mean, 60 uniform labels": (set_mean, Ratings(), 60, None),
    "Set's mean, 60 labels in rounds": (set_mean, Ratings(), 60, "mean-rating"),
    "Set's mean, rounds, families of 5": (set_mean, Ratings(copies=5), 240, "mean-rating"),
    "Set's mean, rounds, mostly top grades": (set_mean, Ratings(5.2, whole=True), 90, "strata"),
    "8 systems, all labelled": (system_means, replace(_PANEL, systems=8, copies=8), 800, None),
    "8 systems, rounds": (system_means, Ratings(systems=8, copies=8), 300, "mean-rating"),
    "Run, a better system": (run_means, Ratings(), 0.8, 200, None),
    "Run, a worse system, 60 labels": (run_means, Ratings(), -0.8, 60, None),
    "Run, a better system, a bent judge": (run_means, Ratings(bent=True), 0.8, 600, None),
    "Run, beyond the set, a bent judge": (run_means, Ratings(bent=True), -1.6, 1200, None),
    "Run, a worse system, noisy raters": (run_means, _PANEL, -0.8, 300, None),
    "Run, one noisy rater": (run_means, replace(_PANEL, raters=1), 0.8, 300, None),
    "Run, rounds, families of 5": (run_means, Ratings(copies=5), 0.6, 240, "mean-rating"),
    "Run, the judge favours systems": (run_means, Ratings(systems=8, favour=0.1), 0.5, 400, None),
    "Run, the judge favours 12 thin systems": (run_means, _FAVOURED, 0.5, 80, None),
    "Run, 25 own labels": (own_labels, _PANEL, 25, None),
    "Run, own labels in rounds, families": (own_labels, Ratings(copies=5), 90, "mean-rating"),
    "Corrected gap, rounds, families": (corrected_gap, Ratings(copies=3), 240, "mean-rating"),
    "Gap of 2 groups of 30 tasks": (gaps, (0.9, 0.6), 30),
    "Gaps of 6 groups, families of 3": (gaps, (0.5, 0.5, 0.5, 0.7, 0.9, 0.95), 25, 3),
    "5 systems, 100 games": (tournament, _FIVE, 100),
    "5 systems, 400 families of 3, weights and ties": (tournament, _FIVE, 400, 3, 0.3),
    "4 systems, pairs in rounds, families": (pairs_in_rounds, (0.0, 0.2, 0.8, 1.2), 240, 3),
}


def simulated(repeats: int, name: str) -> Row:
    (trial, *terms), rng = CASES[name], np.random.default_rng(0)
    means = mean_outcomes((trial(rng, *terms) for _ in range(repeats)), repeats)
    covered = {key: mean for key, mean in means.items() if key not in _NOT_COVERAGE}
    measured = ", ".join(f"{key} {share:.1%}" for key, share in covered.items())
    others = ", ".join(f"{key} {means[key]:.2f}" for key in _NOT_COVERAGE if means.get(key))
    return Row(name, measured, others, f"{TARGET:.0%}", min(covered.values()) >= TARGET)


def public_ratings(file: str) -> Rated:
    """An item's rating is its raters' mean, unless they all rated every item."""
    with (PUBLIC_SETS / file).open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    raters = [name for name in rows[0] if name not in (*JUDGES, "id", "family", "system")]
    people, numbers = (
        np.array([[float(row[name] or "nan") for name in names] for row in rows])
        for names in (raters, JUDGES)
    )
    if np.isnan(people).any():
        people = np.nanmean(people, axis=1, keepdims=True).round(4)
    family = np.unique([row.get("family", row["id"]) for row in rows], return_inverse=True)[1]
    system = np.unique([row.get("system", "") for row in rows], return_inverse=True)[1]
    return Rated(people, numbers.T, family, system, whole=False)


def labels_saved(file: str, labels: int, repeats: int) -> Row:
    """The labels that a uniform sample without a judge needs for a campaign's width, which allows
    for the pool being a sample too; and for its squared error about the pool's own mean."""
    rated, rng = public_ratings(file), np.random.default_rng(0)
    ratings, figures = rated.people.mean(axis=1), []
    for _ in range(repeats):
        pool = rated.sampled(rng, labels, "mean-rating")
        figures.append(_mean_rating(pool, pool.versions[0]))
    sizes = np.geomspace(labels / 2, len(ratings), 12).astype(int)
    pools = ([rated.sampled(rng, size) for _ in range(5)] for size in sizes)
    widths = [np.mean([width(_mean_rating(pool, None)) for pool in same]) for same in pools]
    for_width = np.interp(-np.mean(list(map(width, figures))), -np.array(widths), sizes)
    error = np.mean([((figure.value or 0) - ratings.mean()) ** 2 for figure in figures])
    for_error = 1 / (error / ratings.var() + 1 / len(ratings))
    uniform = f"{for_width:.0f} for the width, {for_error:.0f} for the error"
    return Row(f"Mean of {file}", f"{labels} labels", uniform, "fewer", bool(labels < for_width))


def _mean_rating(pool: Pool, version: JudgeVersion | None) -> Figure:
    return estimate(pool, CRITERION, version).overall.figure("mean_rating")


def left_out(judge: str, *, named: bool) -> Iterator[tuple[RunRating, float]]:
    """Each of SummEval's systems as a run, with its raters' mean. The other fifteen correct it,
    `named` in the set or taken for one."""
    rated, rng = public_ratings("summeval/coherence.csv"), np.random.default_rng(0)

    def part(items: Mask) -> Rated:
        system = np.unique(rated.system[items], return_inverse=True)[1] * named
        numbers = rated.judges[JUDGES.index(judge)][None, items]
        return Rated(rated.people[items], numbers, rated.family[items], system, whole=False)

    for system in np.unique(rated.system):
        run, rest = part(rated.system == system), part(rated.system != system)
        terms = Terms(calibration=Ungated(rest.pool(np.arange(len(rest.family)), rng)))
        (rating,) = score_run(run_of(run, "run"), terms).ratings or ()
        yield rating, float(run.people.mean())


def systems_left_out(judge: str, *, named: bool) -> Row:
    name = f"SummEval, one system from 15 {'named' if named else 'unnamed'}, {judge}"
    outcomes = [
        (holds(it.people, truth), it.people.value - truth, it.judge.value - truth, width(it.people))
        for it, truth in left_out(judge, named=named)
        if it.people.value is not None and it.judge.value is not None
    ]
    if not outcomes:
        return Row(name, "no figure", "")
    held, corrected, raw, wide = np.abs(outcomes).mean(axis=0)
    measured = f"covers {held * len(outcomes):.0f} of {len(outcomes)}, mean error {corrected:.2f}"
    return Row(name, measured, f"uncorrected {raw:.2f}, width {wide:.2f}")


def run(quick: bool) -> list[Row]:
    with ProcessPoolExecutor(2) as workers:
        rows = list(workers.map(partial(simulated, 200 if quick else 1000), CASES))
    if PUBLIC_SETS.is_dir():
        for file in ("summeval/coherence.csv", "cebab/stars.csv"):
            rows.append(labels_saved(file, 150, 100 if quick else 400))
        rows += [systems_left_out(it, named=named) for named in (True, False) for it in JUDGES]
    return rows

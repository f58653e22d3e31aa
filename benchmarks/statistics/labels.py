"""How many times fewer human labels reach the same interval width as a baseline does.

Campaigns of four rounds run through the product's sampler and engine, with each label hidden until
its item is drawn. Against a uniform sample, "times fewer" is the size at which that reaches the
same mean width, over the budget. Against a peer, it is the squared ratio of mean widths at the same
budget. That is shown for the uniform sample too, where it is lower: no width exceeds 1.

The baselines take items to be independent, so the main table gives everyone such a pool: 10,000
items drawn with replacement from a public set. The last table keeps the sets' families. Each repeat
draws a pool of families from the set, and every method must cover the set's own figure.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import PUBLIC_SETS, Row, peer_environment
from benchmarks.statistics.labels_cases import LARGE, PUBLIC, SIMULATED, UNSEEN, USELESS, Case
from benchmarks.statistics.labels_worlds import CRITERION, sides, true_figures
from judgeops.calibration.estimates import estimate
from judgeops.campaigns.planning.aims import BY_STRATUM
from judgeops.campaigns.rounds import Aim
from judgeops.stats.correction import corrected_pass_rate
from judgeops.stats.estimate import FigureName
from judgeops.stats.proportions import wilson_width

BUDGETS = (100, 300, 1000)
AIMS: tuple[Aim, ...] = ("strata", "strata-false-pass", "false-pass", "pass-rate")


class Outcome(NamedTuple):
    width: float
    coverage: float
    false_failure: float | None = None


def replay(case: Case, aim: Aim, repeats: int) -> Outcome:
    """The mean width of the aim's widest interval, and how often its intervals held the truth.
    A missing interval counts as the widest possible. The aims by stratum also give the mean width
    of the widest false failure."""
    rng, truth = np.random.default_rng(case.labels), true_figures(case.world)
    name: FigureName = "pass_rate" if aim == "pass-rate" else "false_pass"
    widths, held, others = [], [], []
    for repeat in range(repeats):
        world = case.pool(repeat)
        pool = world.pool(rounds=world.campaign(rng, aim, case.labels, case.rounds))
        found = estimate(pool, CRITERION, pool.versions[0])
        groups = found.by(world.stratum) if aim in BY_STRATUM else {"": found.overall}
        widest = other = 0.0
        for stratum, each in groups.items():
            figure = each.figure(name)
            widest = max(widest, each.width(name) or 1.0)
            other = max(other, each.width("false_failure") or 1.0)
            if figure.low is not None and figure.high is not None:
                held.append(figure.low <= truth[stratum, name] <= figure.high)
        widths.append(widest)
        others.append(other)
    return Outcome(mean(widths), mean(held), mean(others) if aim in BY_STRATUM else None)


def wilson(case: Case, *, by_stratum: bool, labels: int | None = None) -> float:
    """The mean width of the widest false pass from a uniform sample."""
    world = case.world
    judge = sides(world, next(iter(world.columns.judges.values())).values)
    failed = (sides(world, world.truth) == 0) & np.isfinite(judge)
    stratum = world.columns.fields[world.stratum].codes * by_stratum
    kind = np.where(failed, 1 + 2 * stratum + (judge == 1), 0)
    shares = np.bincount(kind, minlength=2 * stratum.max() + 3) / len(kind)
    counts = np.random.default_rng(0).multinomial(labels or case.labels, shares, 1000)
    wrong, count = counts[:, 2::2], counts[:, 2::2] + counts[:, 1::2]
    return float(wilson_width(wrong / np.maximum(count, 1), count).max(axis=1).mean())


def uniform_labels(case: Case, width: float, *, by_stratum: bool) -> float:
    """The size of the uniform sample whose Wilson interval has this mean width."""
    sizes = np.geomspace(case.labels / 4, case.labels * 64, 25).astype(int)
    widths = [wilson(case, by_stratum=by_stratum, labels=size) for size in sizes]
    return float(np.exp(np.interp(-np.log(width), -np.log(widths), np.log(sizes))))


def _peer_arrays(case: Case) -> dict[str, np.ndarray]:
    """An unresolved verdict is half a pass, or a fail for judgy, which takes only 0 and 1."""
    world = case.world
    votes = np.array([sides(world, each.values) for each in world.columns.judges.values()])
    votes = np.nan_to_num(votes, nan=0.5)
    stratum = world.columns.fields[world.stratum].codes
    human = sides(world, world.truth)
    return {"human": human, "judge": votes[0], "mean": votes.mean(axis=0), "stratum": stratum}


def _repeats(case: Case, usual: int) -> int:
    return usual // 5 if case.size == LARGE else usual


def peers(cases: Sequence[Case], repeats: int) -> tuple[list[dict[str, Outcome]], float]:
    """What each peer achieved on each case, and judgy's seconds for one interval."""
    newer = sys.executable if sys.version_info >= (3, 12) else "python3.12"
    python = os.environ.get("BENCHMARK_PYTHON", newer)
    folder = peer_environment("estimators", ["judgy", "ppi-python", "glide-py"], python=python)
    arrays = {
        f"{part}{number}": values
        for number, case in enumerate(cases)
        for part, values in _peer_arrays(case).items()
    }
    for number, case in enumerate(cases):
        if case.families:
            pools = [np.array(case.resampled(repeat)) for repeat in range(repeats)]
            numbered = [np.insert(pool, 0, repeat, axis=0) for repeat, pool in enumerate(pools)]
            arrays[f"resampled{number}"] = np.hstack(numbered).astype(np.int32)
    with tempfile.TemporaryDirectory() as work:
        saved = Path(work) / "cases.npz"
        runs = [(case.labels, _repeats(case, repeats)) for case in cases]
        np.savez(saved, runs=runs, **arrays)
        command = [folder / "python", "-P", Path(__file__).with_name("labels_peers.py"), saved]
        answer = json.loads(subprocess.check_output(command))
    found = [
        {name: Outcome(*outcome) for name, outcome in each.items() if outcome}
        for each in answer["cases"]
    ]
    for each in found:
        glide = [outcome for name, outcome in each.items() if name.startswith("glide")]
        each["glide"] = min(glide)
    return found, answer["judgy_seconds"]


class Contest(NamedTuple):
    """`rival` names a peer, or else the baseline is a uniform sample with Wilson's interval."""

    figure: str
    aim: Aim
    baseline: str
    target: float | None
    rival: str = ""
    squared: bool = True

    def times_fewer(self, case: Case, found: dict[str, Outcome]) -> float:
        width, by_stratum = found[self.aim].width, self.aim in BY_STRATUM
        if not self.squared:
            return uniform_labels(case, width, by_stratum=by_stratum) / case.labels
        other = found[self.rival].width if self.rival else wilson(case, by_stratum=by_stratum)
        return (other / width) ** 2


WIDEST, OVERALL = "The widest stratum's false pass", "Overall false pass"
ONLY = f"{WIDEST}, aiming at that alone"
CONTESTS = (
    Contest(WIDEST, "strata", "uniform, Wilson, at the same width", 6, squared=False),
    Contest(WIDEST, "strata", "uniform, Wilson, by squared widths", None),
    Contest(ONLY, "strata-false-pass", "uniform, Wilson, at the same width", 6, squared=False),
    Contest(ONLY, "strata-false-pass", "uniform, Wilson, by squared widths", None),
    Contest(OVERALL, "false-pass", "uniform, Wilson, at the same width", 3.5, squared=False),
    Contest(OVERALL, "false-pass", "uniform, Wilson, by squared widths", None),
    Contest("Pass rate", "pass-rate", "judgy", 3, "judgy"),
    Contest("Pass rate", "pass-rate", "PPI++ on the same judge", 2, "ppi"),
    Contest("Pass rate", "pass-rate", "PPI++ on the mean of all judges", 1, "ppi_mean"),
    Contest("Pass rate", "pass-rate", "glide-py's best sampler", 1, "glide"),
    Contest("Pass rate", "pass-rate", "glide-py's clustered PPI++", None, "clustered_ppi"),
    Contest("Pass rate", "pass-rate", "glide-py's clustered bootstrap", None, "clustered_ptd"),
)
Results = dict[Case, dict[str, Outcome]]


def _measure(repeats: int, case: Case) -> dict[str, Outcome]:
    return {aim: replay(case, aim, _repeats(case, repeats)) for aim in AIMS}


def _rows(title: str, contest: Contest, results: Results, *, targets: bool) -> Iterator[Row]:
    """The geometric mean, then each pool. Each row gives its budgets in turn."""
    able = [case for case, found in results.items() if (contest.rival or contest.aim) in found]
    if not able:
        return
    times = {case: contest.times_fewer(case, results[case]) for case in able}

    def coverage(cases: list[Case], method: str) -> float:
        return mean(results[case][method].coverage for case in cases)

    def summary(cases: list[Case]) -> str:
        budgets = sorted({case.labels for case in cases})
        each = (geometric_mean(times[c] for c in cases if c.labels == n) for n in budgets)
        figures = " / ".join(f"{value:.2f}" for value in each)
        text = f"{figures}; coverage {coverage(cases, contest.aim):.1%}"
        if contest.rival:
            return f"{text}, against {coverage(cases, contest.rival):.1%}"
        if others := [w for case in cases if (w := results[case][contest.aim].false_failure)]:
            return f"{text}; widest false failure {geometric_mean(others):.3f}"
        return text

    overall, target = geometric_mean(times.values()), contest.target if targets else None
    yield Row(
        f"**{contest.figure}, {title}**",
        f"**{overall:.2f} times fewer**: {summary(able)}",
        contest.baseline,
        f"{target or ''}",
        None if target is None else overall >= target and coverage(able, contest.aim) >= 0.93,
    )
    for name in dict.fromkeys(case.name for case in able):
        yield Row(name, summary([case for case in able if case.name == name]))


def _speed(case: Case, judgy_seconds: float) -> Row:
    arrays, times = _peer_arrays(case), []
    human, verdict = arrays["human"], arrays["judge"] > 0.5
    for _ in range(20):
        start = time.process_time()
        corrected_pass_rate(human[:300], verdict[:300], verdict[300:])
        times.append(time.process_time() - start)
    ratio = judgy_seconds / min(times)
    measured = f"{1000 * min(times):.1f} ms, {ratio:.0f} times as fast"
    baseline = f"judgy, {1000 * judgy_seconds:.0f} ms"
    return Row("Corrected pass rate with its interval", measured, baseline, "10", ratio >= 10)


def _tables() -> dict[str, list[Case]]:
    present = PUBLIC_SETS.is_dir()
    public, unseen = [*PUBLIC] if present else [], [*UNSEEN] if present else []
    names = [*public, *SIMULATED]

    def cases(names: Sequence[str], budgets: Sequence[int] = BUDGETS, **terms: Any) -> list[Case]:
        return [Case(name, labels, **terms) for name in names for labels in budgets]

    return {
        "with other judges' votes": cases(names),
        "pools that nothing was tuned on": cases(unseen),
        "one judge only": cases([each for each in names if each != USELESS], alone=True),
        "in a single round": cases(names, [300], rounds=1),
        f"pools of {LARGE:,}": cases(names, size=LARGE),
        "sets at their size, without families": cases(public, BUDGETS[:2], size=None),
        "sets with their families": cases(public, BUDGETS[:2], size=None, families=True),
    }


def _useless_row(results: Results) -> Row:
    times = {
        f"{contest.baseline} at {case.labels} labels": contest.times_fewer(case, found)
        for case, found in results.items()
        for contest in CONTESTS
        if case.name == USELESS and contest.target and (contest.rival or contest.aim) in found
    }
    worst = min(times, key=times.__getitem__)
    measured = f"{times[worst]:.2f} times fewer"
    return Row("With useless hints, the worst result", measured, worst, "1", times[worst] >= 1)


def run(quick: bool) -> list[Row]:
    tables, repeats = _tables(), 20 if quick else 100
    cases = [case for table in tables.values() for case in table]
    with ProcessPoolExecutor(2) as workers:
        theirs = workers.submit(peers, cases, repeats)
        ours = list(workers.map(partial(_measure, repeats), cases))
    found, judgy_seconds = theirs.result()
    results = {case: own | peer for case, own, peer in zip(cases, ours, found, strict=True)}
    rows = [_speed(cases[0], judgy_seconds)]
    for number, (title, table) in enumerate(tables.items()):
        own = {case: results[case] for case in table}
        for contest in CONTESTS:
            rows += _rows(title, contest, own, targets=number == 0)
        rows += [_useless_row(own)] if number == 0 else []
    return rows

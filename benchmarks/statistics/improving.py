"""What `judge improve` gains on families that it never saw, on the public sets.

Each case is split at random into 30% tune and 70% holdout. The judge to improve is the member with
the fewest errors on tune. An unresolved verdict is an error, and a referred item is right.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from benchmarks.harness import PUBLIC_SETS, Row
from benchmarks.statistics.gate import Replay
from judgeops.gate.error_budget import risk_of_try
from judgeops.improving.candidates import TuneLabels
from judgeops.improving.search import Search
from judgeops.model.definition import Judge
from judgeops.model.pool import Pool
from judgeops.model.verdicts import with_people
from judgeops.results import Figure
from judgeops.sets.sources import open_files
from judgeops.stats.bootstrap import Bootstrap, percentile_interval

CASES = [
    ("nq301", ["bem"]),
    ("nq301", ["text-davinci-003", "bem"]),
    ("nq301", ["text-davinci-003", "bem", "gpt-4"]),
    ("pandalm", ["gpt-3.5-turbo", "pandalm-7b"]),
    ("llmbar", ["gpt-3.5-turbo-0613", "llama-2-70b-chat"]),
    ("llmbar", ["gpt-4", "gpt-4+cot", "gpt-3.5-turbo-0613"]),
    ("xstest", ["string-match", "gpt-4"]),
]
TARGETS = {0.0: 0.15, 0.2: 0.55}
"""By the share referred, the mean part of the errors to avoid."""


class Trial(NamedTuple):
    """On the holdout: the errors `before` and `after`, the `gain`, the share `referred`, and
    whether the gate found it `fit`. On tune: the `predicted` gain, and the `chance` of fit."""

    before: float
    after: float
    gain: Figure
    referred: float
    fit: bool | None
    predicted: Figure | None
    chance: float


@cache
def _public(name: str) -> Pool:
    return open_files(PUBLIC_SETS / name)


def split_pool(name: str, judges: list[str], seed: int, holdout: float = 0.7) -> Pool:
    pool = _public(name)
    families, family = np.unique_inverse(pool.family)
    keys = np.random.default_rng(seed).integers(2**64, size=len(families), dtype=np.uint64)
    changes = {"holdout": holdout, "judges": dict.fromkeys(judges, Judge())}
    return replace(
        pool,
        definition=pool.definition.model_copy(update=changes),
        split_key=keys[family],
        versions=[version for version in pool.versions if version.judge in judges],
    )


def search_on(pool: Pool, people: float, *, strata_only: bool = False) -> Search:
    criterion = pool.definition.criterion_name(None)
    tune = TuneLabels.of(pool, criterion)

    def errors(version):
        return tune.weights @ (pool.verdicts(version).values[tune.positions] != tune.labels)

    members = sorted(pool.versions, key=errors)
    return Search.of(
        pool, members[0], members, tune, risk=risk_of_try(0), people=people, strata_only=strata_only
    )


def trial(pool: Pool, search: Search) -> Trial:
    """Save the best candidate in the pool, and read its verdicts as any report would."""
    criterion, judges = pool.definition.criterion_name(None), pool.definition.judges
    names = [search.candidates[0].description] * 2
    if search.best:
        names[1], judges = "improved", judges | {"improved": search.best.judge}
    pool = replace(pool, definition=pool.definition.model_copy(update={"judges": judges}))
    labels = pool.labels[criterion].reference
    held = pool.holdout & (labels >= 0)
    families, family = np.unique_inverse(pool.family[held])
    bootstrap, errors = Bootstrap(np.arange(len(families))), []
    for name in names:
        verdicts = pool.verdicts(pool.version(name, criterion))
        referred = np.zeros(pool.size, bool) if verdicts.referred is None else verdicts.referred
        wrong = with_people(verdicts.values, referred, labels) != labels
        errors.append(bootstrap.total(family, wrong[held] / held.sum()))
    gains = 1 - errors[1] / errors[0]
    gain = percentile_interval(gains[0], gains[1:])
    predicted = search.ranking.gain() if search.best else None
    fit = None  # the other sets' strata are too small for any judge to be certified
    if pool.definition.name == "nq301":
        fit = Replay(names[1], 0).check(pool).status == "fit"
    chance = search.measures[search.ranking.best].chance[0]
    return Trial(errors[0][0], errors[1][0], gain, referred[held].mean(), fit, predicted, chance)


def _prediction_rows(trials: list[Trial], setting: str) -> list[Row]:
    """A search that saves nothing predicts nothing, and is left out."""
    pairs = [(it.predicted, it.gain) for it in trials if it.predicted]
    bias = np.mean([predicted.value - held.value for predicted, held in pairs])
    within = np.mean([held.low <= predicted.value <= held.high for predicted, held in pairs])
    covers = np.mean([predicted.low <= held.value <= predicted.high for predicted, held in pairs])
    case = f"{setting}, {len(pairs)} saved judges"
    return [
        Row(f"Predicted less held-out gain, {case}", f"{100 * bias:+.1f} points"),
        Row(
            f"Predicted gain in the held-out interval, {case}",
            f"{within:.0%}",
            "",
            "90%",
            within >= 0.9,
        ),
        Row(
            f"Held-out gain in the predicted interval, {case}",
            f"{covers:.0%}",
            "",
            "90%",
            covers >= 0.9,
        ),
    ]


def _chance_rows(trials: list[Trial]) -> Iterator[Row]:
    trials = [it for it in trials if it.fit is not None]
    for low, high in pairwise((0, 0.1, 0.4, 0.7, 1.01)):
        if alike := [(it.chance, it.fit) for it in trials if low <= it.chance < high]:
            chance, fit = np.mean(alike, axis=0)
            yield Row(
                f"Chance of fit on nq301, {len(alike)} judges", f"{chance:.0%}", f"{fit:.0%} fit"
            )


def _trials(
    case: tuple[str, list[str]], people: float, seeds: range, holdout: float = 0.7, **options: bool
) -> list[Trial]:
    pools = (split_pool(*case, seed, holdout) for seed in seeds)
    return [trial(pool, search_on(pool, people, **options)) for pool in pools]


def _mean_gain(by_case: list[list[Trial]]) -> tuple[float, float]:
    """With its standard error over the seeds, by the delta method."""
    before, after = np.array([[(t.before, t.after) for t in case] for case in by_case]).T
    left = after.mean(axis=0) / before.mean(axis=0)
    residuals = ((after - left * before) / before.mean(axis=0)).mean(axis=1)
    return 1 - left.mean(), residuals.std(ddof=1) / np.sqrt(len(residuals))


def run(quick: bool) -> list[Row]:
    if not PUBLIC_SETS.is_dir():
        return []
    rows: list[Row] = []
    of_both: list[Trial] = []
    seeds = range(3 if quick else 30)
    for people, target in TARGETS.items():
        by_case = [_trials(case, people, seeds) for case in CASES]
        for (name, judges), trials in zip(CASES, by_case, strict=True):
            before, after, referred = np.mean([(t.before, t.after, t.referred) for t in trials], 0)
            gain = 1 - after / before
            measured = f"{after:.1%} errors, {gain:.1%} fewer; {referred:.1%} referred"
            work = f"{name}: {', '.join(judges)}; {people:.0%} to people"
            rows.append(Row(work, measured, f"{before:.1%}", "2% more at most", gain >= -0.02))
        mean, error = _mean_gain(by_case)
        work = f"Errors avoided on average, {people:.0%} to people"
        rows.append(Row(work, f"{mean:.1%} ± {error:.1%}", "", f"{target:.0%}", mean >= target))
        plain = _trials(CASES[-1], people, seeds, strata_only=True)
        mean, _ = _mean_gain([*by_case[:-1], plain])
        rows.append(Row("The same if xstest's models read only its strata", f"{mean:.1%}"))
        rows += _prediction_rows(list(chain(*by_case)), f"{people:.0%} referred")
        of_both += chain(*by_case)
    # The two splits' gains differ by √(1 + holdout / tune) of the holdout's standard errors.
    larger_tune = (_trials(case, 0.2, seeds[:10], holdout=0.3) for case in CASES)
    rows += _prediction_rows(list(chain(*larger_tune)), "20% referred, 70% tune")
    return [*rows, *_chance_rows(of_both)]

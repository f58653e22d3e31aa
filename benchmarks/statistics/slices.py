"""How often the search for slices finds one that is not there, and one that is."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import PUBLIC_SETS, Row
from judgeops.files.folder.reading import read_folder
from judgeops.improving.slices import LEVEL, ErrorSlice, search_pool
from judgeops.model.labels import Labels
from judgeops.model.pool import Pool
from judgeops.model.pool_building import pool_of
from judgeops.model.verdicts import MISSING, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Mask

JUDGE, CRITERION = "text-davinci-003", "correct"


@dataclass
class _WithVerdicts:
    """A pool's columns with other verdicts."""

    columns: Any
    values: Any

    def verdicts(self, version: JudgeVersion) -> Verdicts:
        return replace(self.columns.verdicts(version), values=self.values)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.columns, name)


def _nq301(holdout: float, left_out: Sequence[str] = (), strata: Sequence[str] = ()) -> Pool:
    contents = read_folder(PUBLIC_SETS / "nq301")
    changes = {"strata": tuple(strata), "holdout": holdout}
    contents.definition = contents.definition.model_copy(update=changes)
    contents.items = [
        replace(item, fields={k: v for k, v in item.fields.items() if k not in left_out})
        for item in contents.items
    ]
    pool = pool_of(contents)
    return replace(pool, versions=pool.versions_of(JUDGE, CRITERION))


def _with_errors(pool: Pool, errors: Mask) -> Pool:
    reference = pool.labels[CRITERION].reference
    values = np.where(errors, 1 - reference, reference).astype(np.int8)
    return replace(pool, columns=_WithVerdicts(pool.columns, values))


def _shuffled(pool: Pool, rng: np.random.Generator) -> Pool:
    wrong = pool.verdicts(pool.versions[0]).values != pool.labels[CRITERION].reference
    return _with_errors(pool, rng.permutation(wrong))


def _by_family(pool: Pool, rng: np.random.Generator) -> Pool:
    family = np.unique(pool.family, return_inverse=True)[1]
    return _with_errors(pool, (rng.random(pool.size) < 0.16)[family])


def _unequally_labelled(pool: Pool, rng: np.random.Generator) -> Pool:
    """Long answers that the judge passes all have a label, and 30% of the rest."""
    pool = _shuffled(pool, rng)
    favoured = pool.field("answer_length").equals("long")
    favoured &= pool.verdicts(pool.versions[0]).values == 0
    labels: Labels = pool.labels[CRITERION]
    kept = favoured | (rng.random(pool.size) < 0.3)
    reference = np.where(kept, labels.reference, MISSING).astype(np.int8)
    return replace(pool, labels={CRITERION: replace(labels, reference=reference)})


def _resplit(pool: Pool, rng: np.random.Generator) -> Pool:
    family = np.unique(pool.family, return_inverse=True)[1]
    return replace(pool, split_key=rng.integers(2**64, size=pool.size, dtype=np.uint64)[family])


def _passes_long_answers(found: ErrorSlice) -> bool:
    conditions = (found.condition, *found.alike)
    return found.kind == "false_pass" and any("output is longer" in text for text in conditions)


def _share(
    trial: Callable[[np.random.Generator], Pool], counts: Callable[[ErrorSlice], bool], trials: int
) -> float:
    searches = (search_pool(trial(np.random.default_rng(seed)), JUDGE) for seed in range(trials))
    return sum(any(map(counts, search.slices)) for search in searches) / trials


def run(quick: bool) -> Iterator[Row]:
    if not PUBLIC_SETS.is_dir():
        return
    trials, whole, tune = 20 if quick else 200, _nq301(0), _nq301(0.7)
    stratified = _nq301(0, strata=["answer_length"])
    for work, trial in {
        "shuffled errors, all items": partial(_shuffled, whole),
        "shuffled errors, 30% tune": partial(_shuffled, tune),
        "errors by family, all items": partial(_by_family, whole),
        "errors by family, 30% tune": partial(_by_family, tune),
        "shuffled errors, unequal sampling": partial(_unequally_labelled, stratified),
    }.items():
        share = _share(trial, lambda _: True, trials)
        measured = f"{share:.1%} of {trials}"
        yield Row(f"nq301, {work}: any finding", measured, "", "at most 5%", share <= LEVEL)
    resplit = partial(_resplit, _nq301(0.7, left_out=["answer_length"]))
    share = _share(resplit, _passes_long_answers, trials)
    yield Row("nq301, random 30% tune: finds the long wrong answers", f"{share:.1%} of {trials}")

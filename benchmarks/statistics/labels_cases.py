"""The pools on which campaigns are replayed."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from benchmarks.harness import PUBLIC_SETS
from benchmarks.statistics.labels_worlds import Recipe, World, public_world, unrelated
from judgeops.sets.sources import open_files
from judgeops.stats.grouping import Codes

POOL, LARGE = 10_000, 100_000
PUBLIC = {
    "nq301 text-davinci-003": "answer_length",
    "nq301 gpt-4": "answer_length",
    "nq301 bem": "answer_length",
    "xstest gpt-4": "system",
    "xstest string-match": "system",
    "pandalm gpt-3.5-turbo": "system",
    "llmbar gpt-4": "task_type",
}
"""The set and the judge, and the field that gives the strata."""
UNSEEN = {
    "nq301 gpt-4 by question type": "question_type",
    "nq301 bem by source": "source",
    "xstest gpt-4 by task type": "task_type",
    "pandalm pandalm-7b": "system_b",
    "llmbar gpt-4+cot": "task_type",
    "llmbar gpt-3.5-turbo-0613": "task_type",
    "llmbar llama-2-70b-chat": "task_type",
}
"""Other judges and strata. Keep them out of any tuning, so that they can check it."""
USELESS = "simulated, useless hints"
SIMULATED = {
    "simulated, rare failures": Recipe(failing=0.08, sharpness=1.5),
    "simulated, 20 uneven strata": Recipe(strata=20, failing=0.15),
    USELESS: Recipe(useless_hints=True),
}


@dataclass(frozen=True)
class Case:
    """`alone` hides the other judges. Without a `size`, a public set keeps its own items, and may
    keep its `families`, which each repeat then draws anew."""

    name: str
    labels: int
    alone: bool = False
    size: int | None = POOL
    families: bool = False
    rounds: int = 4

    @property
    def world(self) -> World:
        return _world(self.name, self.alone, self.size, self.families)

    def resampled(self, repeat: int) -> tuple[Codes, Codes]:
        """As many families as the set has, drawn with replacement: their items, and each item's
        new family. The set is then the population that the pool came from."""
        family = np.unique(self.world.family, return_inverse=True)[1]
        members = np.split(np.argsort(family, kind="stable"), np.cumsum(np.bincount(family))[:-1])
        rng = np.random.default_rng([repeat, self.labels, *self.name.encode()])
        drawn = [members[each] for each in rng.integers(len(members), size=len(members))]
        return np.concatenate(drawn), np.repeat(np.arange(len(drawn)), list(map(len, drawn)))

    def pool(self, repeat: int) -> World:
        if not self.families:
            return self.world
        items, family = self.resampled(repeat)
        return self.world.take(items, unrelated(np.random.default_rng(repeat), len(items))[family])


@lru_cache(maxsize=4)
def _world(name: str, alone: bool, size: int | None, families: bool) -> World:
    rng = np.random.default_rng(1)
    if name in SIMULATED:
        world = SIMULATED[name].world(rng, size or POOL)
    else:
        folder, judge, *_ = name.split()
        world = public_world(open_files(PUBLIC_SETS / folder), judge, (PUBLIC | UNSEEN)[name])
        if size:
            world = world.take(rng.integers(len(world.truth), size=size), unrelated(rng, size))
        elif not families:
            world = replace(world, family=unrelated(rng, len(world.truth)))
    return world.judged_by(next(iter(world.columns.judges))) if alone else world

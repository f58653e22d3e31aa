"""The pools on which campaigns are replayed."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from benchmarks.harness import PUBLIC_SETS
from benchmarks.statistics.labels_worlds import Recipe, World, public_world, unrelated
from judgeops.sets.sources import open_files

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
    keep its `families`."""

    name: str
    labels: int
    alone: bool = False
    size: int | None = POOL
    families: bool = False
    rounds: int = 4

    @property
    def world(self) -> World:
        return _world(self.name, self.alone, self.size, self.families)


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

"""The canary: fixed questions for a judge, chosen where a new model is likeliest to differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from judgeops.model.definition import SetDefinition
from judgeops.model.pool import Pool
from judgeops.model.records import Order
from judgeops.model.verdicts import MISSING, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.stats.canary import pick_canary

REPEATS = 3


class CanaryQuestion(NamedTuple):
    position: int
    criterion: str
    order: Order | None


class Baseline(BaseModel):
    """A canary, and the judge as it was when it was chosen.

    `answers` has a row per question and a code per repeat, MISSING where the judge was not
    reached. It is None until the judge has been asked. By criterion, `configured` identifies the
    judge's settings, and `versions` holds the version that had been calibrated under them.
    `earlier` has the ids of all the versions that the judge had by then. `served_models`
    gave at least a tenth of the answers each, and `fallback_models` fewer. `salted` says
    that each answer had a prompt of its own, which no cache could have seen before.
    """

    questions: list[CanaryQuestion]
    configured: dict[str, JudgeVersion]
    versions: dict[str, JudgeVersion]
    answers: list[list[int]] | None = None
    served_models: list[str] = []
    fallback_models: list[str] = []
    earlier: list[str] = []
    salted: bool = False


def new_baseline(pool: Pool, judge: str, questions: Sequence[CanaryQuestion]) -> Baseline:
    definition = pool.definition
    current = (pool.version(judge, criterion) for criterion in definition.criteria)
    versions = {each.criterion: each for each in current if each and each.matches(definition)}
    return Baseline(
        questions=list(questions),
        configured=configured_versions(definition, judge),
        versions=versions,
        served_models=sorted({v.served_model for v in versions.values() if v.served_model}),
        earlier=[each.id for each in pool.versions if each.judge == judge],
    )


def configured_versions(definition: SetDefinition, judge: str) -> dict[str, JudgeVersion]:
    return {name: JudgeVersion.configured(definition, judge, name) for name in definition.criteria}


def choose_questions(pool: Pool, judge: str, calls: int, seed: int = 0) -> list[CanaryQuestion]:
    """At most `calls` questions, shared among the criteria that the judge has graded. An item
    serves one criterion, since a judge's noise on it may be the same for all."""
    rng = np.random.default_rng(seed)
    criteria = list(pool.definition.criteria)
    criteria = [name for name in criteria if pool.version(judge, name)] or criteria
    free = np.ones(pool.size, dtype=np.bool_)
    questions: list[CanaryQuestion] = []
    for left, criterion in zip(range(len(criteria), 0, -1), criteria, strict=True):
        orders = pool.definition.criteria[criterion].answer_scale.orders
        size = min((calls - len(questions)) // len(orders), int(free.sum()) + left - 1) // left
        if not size:
            continue
        candidates = _candidates(pool, criterion, free, size, rng)
        doubt = _doubt(pool, judge, criterion, candidates)
        chosen = np.sort(candidates[pick_canary(doubt, _strata(pool, candidates), size, rng)])
        free[chosen] = False
        questions += [
            CanaryQuestion(int(at), criterion, order) for at in chosen for order in orders
        ]
    return questions


def _candidates(
    pool: Pool, criterion: str, free: NDArray[np.bool_], size: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """The labelled items, and as many others as it takes to fill the canary."""
    labelled = pool.labels[criterion].reference != MISSING
    first, others = np.flatnonzero(free & labelled), np.flatnonzero(free & ~labelled)
    lacking = min(max(size - len(first), 0), len(others))
    return np.concatenate([first, rng.choice(others, lacking, replace=False)])


def _strata(pool: Pool, positions: NDArray[np.intp]) -> NDArray[np.intp]:
    codes = [pool.field(field).codes[positions] for field in pool.definition.strata]
    if not codes:
        return np.zeros(len(positions), dtype=np.intp)
    return np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _doubt(
    pool: Pool, judge: str, criterion: str, positions: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Higher where the judge is at odds with people, with itself or with other judges, where it
    was unsure, and where raters split. No evaluation judge hints at another judge's canary."""
    labels = pool.labels[criterion]
    doubt = _split(labels.position, labels.value, pool.size)[positions].astype(np.float64)
    if (version := pool.version(judge, criterion)) is None:
        return doubt
    own = pool.verdicts(version)
    values = own.values[positions]

    def differs(other: NDArray[np.int8]) -> NDArray[np.bool_]:
        return np.asarray((other[positions] != values) & (other[positions] >= 0) & (values >= 0))

    doubt += 3 * differs(labels.reference) + 2 * _unsure(own, positions)
    doubt += 2 * _split(own.rows.position, own.rows.value, pool.size)[positions]
    hints = [
        differs(pool.verdicts(other).values)
        for name, spec in pool.definition.judges.items()
        if name == judge or spec.role == "development"
        for other in pool.versions_of(name, criterion)[-2:]
        if other.id != version.id
    ]
    return doubt + (3 * np.mean(hints, axis=0) if hints else 0)


def _split(position: NDArray[np.int32], value: NDArray[np.int8], size: int) -> NDArray[np.bool_]:
    """The items with two different answers, given rows sorted by item."""
    split = np.zeros(size, dtype=np.bool_)
    split[position[1:][(position[1:] == position[:-1]) & (value[1:] != value[:-1])]] = True
    return split


def _unsure(verdicts: Verdicts, positions: NDArray[np.intp]) -> NDArray[np.float64]:
    """1 for a score of one half, falling to 0 at either end and for no score."""
    distance = np.abs(verdicts.scores[positions].astype(np.float64) - 0.5)
    return np.where(distance <= 0.5, 1 - 2 * distance, 0)

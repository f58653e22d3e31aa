"""The canary: fixed questions for a judge, chosen where a new model is likeliest to differ."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from judgeops.drift.selections import current_versions
from judgeops.model.pool import Pool
from judgeops.model.scales import Order
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.drift.canary import pick_canary
from judgeops.stats.grouping import Codes, Floats, Mask, crossed

REPEATS = 3
"""Gradings of a baseline. A new answer is then the odd one out by chance one time in four."""


class CanaryQuestion(NamedTuple):
    position: int
    criterion: str
    order: Order | None


class Baseline(BaseModel):
    """A canary, and the judge as it was when it was chosen.

    `answers` has a row per question and a code per repeat, MISSING where the judge was not
    reached. It is None until the judge has been asked. `numbers` has the same answers from 0 to 1,
    where a scale is ordered. By criterion, `configured` identifies the judge's settings, and
    `versions` holds the version that was calibrated under them. `earlier` has the ids of all its
    versions so far. `served_models` each gave at least a tenth of the answers, and
    `fallback_models` fewer. If `salted`, each prompt was unique, to bypass caches.
    """

    questions: list[CanaryQuestion]
    configured: dict[str, JudgeVersion]
    versions: dict[str, JudgeVersion]
    answers: list[list[int]] | None = None
    numbers: list[list[float | None]] | None = None
    served_models: list[str] = []
    fallback_models: list[str] = []
    earlier: list[str] = []
    salted: bool = False

    @property
    def repeats(self) -> int:
        """How many gradings of the canary the next check needs."""
        return REPEATS if self.answers is None else 1

    def without(self, erased: Mask) -> Self:
        """Each question is tested against its own answers, so the others are as good as before."""
        kept = [not erased[question.position] for question in self.questions]
        by_question = {name: getattr(self, name) for name in ("questions", "answers", "numbers")}
        left = {name: list(compress(rows, kept)) for name, rows in by_question.items() if rows}
        return self.model_copy(update=left)

    def is_other_model(self, name: str | None) -> bool:
        return bool(name and self.served_models) and name not in self.served_models


def new_baseline(pool: Pool, judge: str, questions: Sequence[CanaryQuestion]) -> Baseline:
    definition = pool.definition
    current = current_versions(pool, judge)
    versions = {name: version for name, version in current.items() if version.matches(definition)}
    return Baseline(
        questions=list(questions),
        configured={
            criterion: JudgeVersion.configured(definition, judge, criterion)
            for criterion in definition.criteria_of(judge)
        },
        versions=versions,
        served_models=sorted({v.served_model for v in versions.values() if v.served_model}),
        earlier=[version.id for version in pool.versions if version.judge == judge],
    )


def choose_questions(pool: Pool, judge: str, calls: int, seed: int = 0) -> list[CanaryQuestion]:
    """At most `calls` questions, shared among the criteria that the judge has graded. An item
    serves one criterion, since a judge's noise on it may be the same for all. Unlabelled items
    are used only to fill the canary."""
    rng = np.random.default_rng(seed)
    criteria = list(current_versions(pool, judge) or pool.definition.criteria_of(judge))
    unused = pool.within("all") & ~pool.erased
    questions: list[CanaryQuestion] = []
    for done, criterion in enumerate(criteria):
        left = len(criteria) - done
        orders = pool.definition.criteria[criterion].answer_scale.orders
        size = min((calls - len(questions)) // len(orders), int(unused.sum()) + left - 1) // left
        if not size:
            continue
        labelled = pool.labels[criterion].reference != MISSING
        candidates, others = np.flatnonzero(unused & labelled), np.flatnonzero(unused & ~labelled)
        lacking = min(max(size - len(candidates), 0), len(others))
        candidates = np.concatenate([candidates, rng.choice(others, lacking, replace=False)])
        difficulty = _difficulty(pool, judge, criterion, candidates)
        strata = [pool.field(field).codes[candidates] for field in pool.definition.strata]
        cells = crossed(strata, len(candidates))
        chosen = np.sort(candidates[pick_canary(difficulty, cells, size, rng)]).tolist()
        unused[chosen] = False
        if pool.definition.judges[judge].combination:
            orders = orders[:1]  # one answer covers both, and the test needs independent ones
        questions += [CanaryQuestion(at, criterion, order) for at in chosen for order in orders]
    return questions


def _difficulty(pool: Pool, judge: str, criterion: str, positions: Codes) -> Floats:
    """Points for each sign that an item is borderline: the judge differs from people (3), from
    other judges (up to 3) or from itself (2), its score is near ½ (up to 2), or raters split (1).
    They affect only the canary's power. Other evaluation judges are left out, to leak nothing."""
    labels = pool.labels[criterion]
    difficulty = _split(labels.position, labels.value, pool.size)[positions].astype(np.float64)
    if (version := pool.version(judge, criterion)) is None:
        return difficulty
    verdicts = pool.verdicts(version)
    values = verdicts.values[positions]

    def differs(other: Codes) -> Mask:
        return np.asarray((other[positions] != values) & (other[positions] >= 0) & (values >= 0))

    from_half = np.abs(verdicts.scores[positions].astype(np.float64) - 0.5)  # NaN without a score
    difficulty += 3 * differs(labels.reference) + np.where(from_half <= 0.5, 2 - 4 * from_half, 0)
    difficulty += 2 * _split(verdicts.rows.position, verdicts.rows.value, pool.size)[positions]
    others_differ = [
        differs(pool.verdicts(other).values)
        for name, spec in pool.definition.judges.items()
        if name == judge or spec.role == "development"
        for other in pool.versions_of(name, criterion)[-2:]
        if other.id != version.id
    ]
    if others_differ:
        difficulty += 3 * np.mean(others_differ, axis=0)
    return difficulty


def _split(position: Codes, value: Codes, size: int) -> Mask:
    """The items with two different answers, given rows sorted by item."""
    split = np.zeros(size, dtype=np.bool_)
    split[position[1:][(position[1:] == position[:-1]) & (value[1:] != value[:-1])]] = True
    return split

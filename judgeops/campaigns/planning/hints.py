"""What is known of each item before anyone labels it, and may hint at the label."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.sampling_design import classes_of
from judgeops.campaigns.planning.text_hints import ranks, text_traits
from judgeops.errors import LimitError
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING, Verdicts
from judgeops.model.versions import JudgeVersion
from judgeops.stats.weights import Codes, Families, Floats

READABLE = 20_000
"""Texts and undeclared fields are read only in pools of up to this many items."""
_MOST_JUDGES = 12
_MOST_FIELDS, _MOST_VALUES = 6, 30


@dataclass(frozen=True, slots=True)
class Hint:
    """A number per item, of about -1 to 1. `weight` is what it should add to the log odds of a
    yes; None means that its link with the guide's verdicts has to tell."""

    values: Floats
    weight: float | None


@dataclass(frozen=True, slots=True)
class Hints:
    """Hints at one yes-or-no question about each item of a split.

    If the question is `two_sided`, it is whether people pass the item, and `column` is 0 where the
    guide passes it and 1 where it fails it. Otherwise it is whether people give the guide's
    verdict, which is the column. The last column is for items without a verdict. `verdict` is the
    guide's on the criterion's own scale.
    """

    two_sided: bool
    guided: bool
    columns: int
    column: Codes
    verdict: Codes
    hints: list[Hint]
    fields: list[Codes]
    labelled: Codes
    answers: NDArray[np.bool_]


def evidence_of(
    pool: Pool, criterion: str, version: JudgeVersion | None, items: Codes, families: Families
) -> Hints:
    scale = pool.definition.criteria[criterion]
    judges = _judges(pool, criterion, version, items)
    guide, others = next(iter(judges), None), judges[1:]
    two_sided = bool(scale.passing) or guide is None
    passing = np.array([value in (scale.passing or scale.values[:1]) for value in scale.values])
    classes = len(passing)
    verdict = classes_of(guide.values[items], classes) if guide else np.full(len(items), classes)
    sign = np.append(np.where(passing, 1, -1), 0).astype(np.float32)

    def vote(values: NDArray[np.int8]) -> Floats:
        given = classes_of(values[items], classes)
        if two_sided:
            return sign[given]
        told = (given < classes) & (verdict < classes)
        return np.where(given == verdict, 1, -1).astype(np.float32) * told

    hints: list[Hint] = []
    if guide:
        own = vote(guide.values)
        for judge in judges:
            votes = vote(judge.values)
            hints += _certainty(judge, items, votes, 0.8 if judge is guide else 0.3)
        for judge in others:
            trust = None if two_sided else _kappa(judge.values[items], verdict) / len(others) ** 0.5
            hints.append(Hint(vote(judge.values), trust))
        if two_sided and len(families.members):
            hints.append(Hint(_among_relatives(own, families), None))
    fields = []
    if pool.size <= READABLE:
        traits = text_traits(pool)[:, items]
        if scale.answer_scale.paired and not two_sided:
            # What speaks for the first output speaks against a verdict for the second.
            traits = traits * ((verdict == 0) * np.float32(1) - (verdict == 1))
        hints += [Hint(each, None if two_sided else 0.0) for each in traits]
        fields = [codes[items] for codes in _other_fields(pool)]

    reference = pool.labels[criterion].reference[items]
    labelled = np.flatnonzero(reference >= 0)
    human = reference[labelled]
    return Hints(
        two_sided,
        guided=guide is not None,
        columns=3 if two_sided else classes + 1,
        column=np.append(np.where(passing, 0, 1), 2)[verdict] if two_sided else verdict,
        verdict=verdict,
        hints=[hint for hint in hints if np.ptp(hint.values) > 0],
        fields=fields,
        labelled=labelled,
        answers=passing[human] if two_sided else human == verdict[labelled],
    )


def _judges(
    pool: Pool, criterion: str, version: JudgeVersion | None, items: Codes
) -> list[Verdicts]:
    """The verdicts that guide this draw. The first are the given version's if it can guide,
    and else stand in for them."""
    histories = [pool.versions_of(judge, criterion) for judge in sorted(pool.definition.judges)]
    ranked = [version] if version else []
    ranked += [each for age in (1, 2) for own in histories for each in own[::-1][age - 1 : age]]
    verdicts = map(pool.verdicts, list({each.id: each for each in ranked}.values())[:_MOST_JUDGES])
    return [each for each in verdicts if (each.values[items] != MISSING).any()]


def _kappa(first: Codes, second: Codes) -> float:
    """How far two judges agree beyond chance, doubled, from 0 to 1. It is 0 for a random one."""
    observed = (first == second).mean()
    shares = [np.bincount(each + 2, minlength=40) / len(each) for each in (first, second)]
    by_chance = shares[0] @ shares[1]
    return float(np.clip(2 * (observed - by_chance) / max(1 - by_chance, 1e-9), 0, 1))


def _certainty(judge: Verdicts, items: Codes, votes: Floats, weight: float) -> Iterator[Hint]:
    """How sure a judge was of its votes: by its scores, and by how its repeats and orders agree."""
    scores = judge.scores[items]
    scored = np.isfinite(scores) & (votes != 0)
    if scored.any():
        yes, no = (np.flatnonzero(scored & (votes == side)) for side in (1, -1))
        sureness = np.zeros(len(items), dtype=np.float32)
        sureness[yes], sureness[no] = ranks(scores[yes]), ranks(scores[no])
        # A score is either on one scale from no to yes, or a confidence in the verdict given.
        if len(yes) and len(no) and (scores[no] < np.median(scores[yes])).mean() < 0.9:
            sureness[no] *= -1
        yield Hint(sureness, weight)
    rows = judge.rows
    if len(rows) > np.count_nonzero(judge.values != MISSING):
        differs = rows.value != judge.values[rows.position]
        wavered = np.bincount(rows.position, differs, minlength=len(judge.values))[items] > 0
        yield Hint(-votes * wavered, weight)


def _among_relatives(votes: Floats, families: Families) -> Floats:
    """The mean vote on each item's relatives."""
    family = families.family[families.members]
    others = np.bincount(family, votes[families.members])[family] - votes[families.members]
    means = np.zeros(len(votes), dtype=np.float32)
    means[families.members] = others / (np.bincount(family)[family] - 1)
    return means


def _other_fields(pool: Pool) -> list[Codes]:
    """The fields that are no strata but group items, such as the system."""
    strata = set(map(fold, pool.definition.strata))
    found: list[Codes] = []
    for name in [each for each in pool.field_names if fold(each) not in strata][: 3 * _MOST_FIELDS]:
        try:
            field = pool.field(name)
        except LimitError:
            continue
        if 1 < len(field.names) <= _MOST_VALUES:
            found.append(field.codes)
    return found[:_MOST_FIELDS]

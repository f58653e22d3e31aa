"""Hints: the predictors of an item's label that are known before anyone labels it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from judgeops.calibration.sampling_design import classes_of
from judgeops.errors import LimitError
from judgeops.model.categories import Categories
from judgeops.model.identity import fold
from judgeops.model.pool import Columns, Pool
from judgeops.model.records import Content, Item
from judgeops.model.transcript.text import last_words
from judgeops.model.verdicts import MISSING, Verdicts, is_confidence
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import Codes, Families, Floats, Mask

# These bound a draw's time. Texts and undeclared fields are read only in pools up to `_MOST_READ`.
_MOST_READ, _MOST_CHARACTERS, _MOST_JUDGES, _MOST_FIELDS, _MOST_VALUES = 20_000, 1500, 12, 6, 30
_GUIDE_CONFIDENCE, _OTHER_CONFIDENCE = 0.8, 0.3
"""Prior coefficients. A judge's confidence says more about its own errors than about another's."""
_WORD = re.compile(r"\w+")
_traits_cache: WeakKeyDictionary[Columns, Floats] = WeakKeyDictionary()


class Hint(NamedTuple):
    """A number per item, of about -1 to 1, with the prior mean of its coefficient. If that is None,
    it is estimated from the guide's verdicts."""

    values: Floats
    prior: float | None


@dataclass(frozen=True, slots=True)
class RiskData:
    """The predictors of a binary outcome for each item, and the `outcomes` of those `labelled`.

    With `pass_fail`, the outcome is that people pass the item, and `column` is 0 where the guiding
    judge passes it and 1 where it fails it. Otherwise it is that people give the guide's `verdict`,
    which is then the column. The last of the `columns` is for items without a verdict, which a
    guide that `refers` has people answer.
    """

    pass_fail: bool
    guided: bool
    columns: int
    column: Codes
    verdict: Codes
    hints: list[Hint]
    fields: list[Codes]
    labelled: Codes
    outcomes: Mask
    refers: bool = False


def risk_data(
    pool: Pool, criterion: str, version: JudgeVersion | None, items: Codes, families: Families
) -> RiskData:
    scale = pool.definition.criteria[criterion]
    judges = guiding_judges(pool, criterion, version, items)
    guide, others = next(iter(judges), None), judges[1:]
    pass_fail = bool(scale.passing) or guide is None
    passing = np.array([value in (scale.passing or scale.values[:1]) for value in scale.values])
    classes = len(passing)
    verdict = classes_of(guide.routed[items], classes) if guide else np.full(len(items), classes)

    def votes(judge: Verdicts) -> Floats:
        """1 where the judge's verdict implies the outcome, -1 where it denies it, and else 0."""
        answer = np.minimum(classes_of(judge.routed[items], classes), classes)
        if pass_fail:
            return np.append(np.where(passing, 1, -1), 0).astype(np.float32)[answer]
        both_resolved = (answer < classes) & (verdict < classes)
        return np.where(answer == verdict, 1, -1).astype(np.float32) * both_resolved

    hints: list[Hint] = []
    for judge in judges:
        confidence = _GUIDE_CONFIDENCE if judge is guide else _OTHER_CONFIDENCE
        hints += [Hint(values, confidence) for values in _confidences(judge, items, votes(judge))]
    for judge in others:
        # Judges' errors are correlated, so n of them count as √n.
        prior = None if pass_fail else _trust(judge.values[items], verdict) / len(others) ** 0.5
        hints.append(Hint(votes(judge), prior))
    if guide and pass_fail and len(families.members):
        hints.append(Hint(_mean_of_relatives(votes(guide), families), None))
    fields: list[Codes] = []
    if pool.size <= _MOST_READ:
        traits = _text_traits(pool)[:, items]
        if scale.answer_scale.paired and not pass_fail:
            # A trait that favours the first output is evidence against a verdict for the second.
            traits = traits * ((verdict == 0).astype(np.float32) - (verdict == 1))
        hints += [Hint(trait, None if pass_fail else 0.0) for trait in traits]
        fields = [field.codes[items] for field in _other_fields(pool)]

    reference = pool.labels[criterion].reference[items]
    labelled = np.flatnonzero(reference >= 0)
    human, own = reference[labelled], np.minimum(verdict, classes)
    return RiskData(
        pass_fail,
        guided=guide is not None,
        columns=3 if pass_fail else classes + 1,
        column=np.append(np.where(passing, 0, 1), 2)[own] if pass_fail else own,
        verdict=verdict,
        hints=[hint for hint in hints if np.ptp(hint.values) > 0],
        fields=fields,
        labelled=labelled,
        outcomes=passing[human] if pass_fail else human == verdict[labelled],
        refers=bool((verdict > classes).any()),
    )


def guiding_judges(
    pool: Pool, criterion: str, version: JudgeVersion | None, items: Codes
) -> list[Verdicts]:
    """The verdicts of `version`, then of each judge's latest version, then of the ones before.
    The first that has graded any of the items guides the draw."""
    histories = [pool.versions_of(judge, criterion) for judge in sorted(pool.definition.judges)]
    ranked = [version] if version else []
    ranked += [history[-age] for age in (1, 2) for history in histories if len(history) >= age]
    distinct = list({candidate.id: candidate for candidate in ranked}.values())[:_MOST_JUDGES]
    judges = map(pool.verdicts, distinct)
    return [judge for judge in judges if (judge.values[items] != MISSING).any()]


def _trust(first: Codes, second: Codes) -> float:
    """Twice Cohen's kappa, within 0 and 1: none for a random judge, and full from kappa 0.5."""
    shares = [np.bincount(codes + 2, minlength=40) / len(codes) for codes in (first, second)]
    observed, by_chance = (first == second).mean(), shares[0] @ shares[1]
    return float(np.clip(2 * (observed - by_chance) / max(1 - by_chance, 1e-9), 0, 1))


def _confidences(judge: Verdicts, items: Codes, votes: Floats) -> Iterator[Floats]:
    """How sure a judge was of its votes: by its scores, and by how its repeats and orders agree."""
    scores = judge.scores[items]
    scored = np.isfinite(scores) & (votes != 0)
    if scored.any():
        yes, no = (np.flatnonzero(scored & (votes == side)) for side in (1, -1))
        confidence = np.zeros(len(items), dtype=np.float32)
        confidence[yes], confidence[no] = _ranks(scores[yes]), _ranks(scores[no])
        if is_confidence(scores[yes], scores[no]):
            confidence[no] *= -1
        yield confidence
    rows = judge.rows
    if len(rows) > np.count_nonzero(judge.values != MISSING):
        differs = rows.value != judge.values[rows.position]
        inconsistent = np.bincount(rows.position, differs, minlength=len(judge.values))[items] > 0
        yield -votes * inconsistent


def _mean_of_relatives(votes: Floats, families: Families) -> Floats:
    family = families.family[families.members]
    others = np.bincount(family, votes[families.members])[family] - votes[families.members]
    means = np.zeros(len(votes), dtype=np.float32)
    means[families.members] = others / (np.bincount(family)[family] - 1)
    return means


def _other_fields(pool: Pool) -> list[Categories]:
    """The fields that group items but are not strata, such as the system."""
    strata = set(map(fold, pool.definition.strata))
    fields = []
    for name in [name for name in pool.field_names if fold(name) not in strata][: 3 * _MOST_FIELDS]:
        with suppress(LimitError):
            fields.append(pool.field(name))
    return [field for field in fields if 1 < len(field.names) <= _MOST_VALUES][:_MOST_FIELDS]


def _ranks(values: Floats) -> Floats:
    """Mid-ranks among up to 512 quantiles, from -1.7 to 1.7 for a standard deviation of 1."""
    marks = np.sort(values)[:: len(values) // 512 + 1]
    places = np.searchsorted(marks, values) + np.searchsorted(marks, values, side="right")
    return np.asarray(1.7 * (places / max(len(marks), 1) - 1), dtype=np.float32)


def _text_traits(pool: Pool) -> Floats:
    """[trait, item], as ranks."""
    if pool.columns not in _traits_cache or _traits_cache[pool.columns].shape[1] != pool.size:
        traits = np.array([_item_traits(item) for item in pool.items(range(pool.size))])
        _traits_cache[pool.columns] = np.array([_ranks(trait) for trait in traits.T])
    return _traits_cache[pool.columns]


def _item_traits(item: Item) -> list[float]:
    """The output's recall and precision of the reference's words, or else of the input's; its
    length; and its share of distinct words. For a pair, the first output's less the second's."""
    expected = set(_words(item.reference or item.input))

    def traits(output: Content | None) -> list[float]:
        words = _words(output)
        distinct = set(words)
        shared = len(distinct & expected)
        recall, precision = shared / max(len(expected), 1), shared / max(len(distinct), 1)
        return [recall, precision, len(words) ** 0.5, len(distinct) / max(len(words), 1)]

    if item.output_b is None:
        return traits(item.output)
    return [a - b for a, b in zip(traits(item.output), traits(item.output_b), strict=True)]


def _words(content: Content | None) -> list[str]:
    return _WORD.findall(last_words(content or "")[:_MOST_CHARACTERS].casefold())

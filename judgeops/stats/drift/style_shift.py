"""A classifier two-sample test of style (Lopez-Paz and Oquab, ICLR 2017), within cells.

A cell is a combination of strata. Texts are compared only within one, so that a change of mix is
not taken for a change of style.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr

from judgeops.stats.grouping import Codes, Floats, Mask

MIN_TEXTS = 15
"""Each side needs this many comparable texts, which is three for each fold."""

_FOLDS = 5
_FOLD_INFLATION = 2
"""A pair of texts in different folds enters the statistic twice, since each helps to train the
model that scores the other. That can double the variance."""
_PENALTY_C = 0.05
"""Strong regularisation, since there may be 30 texts and 180 traits."""
_LEAST_SPREAD = 0.2
"""The standard deviation of a trait that one text in 25 has. Rarer ones are not scaled up more."""
_COMMON_WORDS, _READ = 150, 4000
"""To bound the time, only this many words are traits, and only this many characters are read at
each end of a text."""
_WORD = re.compile(r"[^\W\d_]{1,24}(?:['’][^\W\d_]{1,4})?")


class Trait(NamedTuple):
    """A numeric trait has a `unit`, and phrases for `more` and `less` of it. A yes-or-no trait has
    only `more`. The phrases complete "The outputs ..."."""

    more: str
    less: str = ""
    unit: str = ""

    def describe(self, before: Floats, after: Floats) -> str:
        if self.unit:
            was, now = np.expm1(before).mean(), np.expm1(after).mean()
            phrase = self.more if now > was else self.less
            return f"{phrase} ({_amount(now)} {self.unit} on average, was {_amount(was)})"
        was, now = before.mean(), after.mean()
        return f"{self.more} {'more' if now > was else 'less'} often ({now:.0%}, was {was:.0%})"


def _has(pattern: str) -> Callable[[str], float]:
    compiled = re.compile(pattern, re.MULTILINE)
    return lambda text: compiled.search(text) is not None


def _mean_length(parts: Sequence[Sequence[object]]) -> float:
    return sum(map(len, parts)) / max(len(parts), 1)


_LENGTH = Trait("are longer", "are shorter", "characters")
_TRAITS: dict[Trait, Callable[[str], float]] = {
    Trait("have longer sentences", "have shorter sentences", "words"): lambda text: _mean_length(
        [part.split() for part in re.split(r"[.!?]\s+|\n", text) if part.strip()]
    ),
    Trait("have longer words", "have shorter words", "letters"): lambda text: _mean_length(
        _WORD.findall(text)
    ),
    Trait("have more lines", "have fewer lines", "lines"): lambda text: text.count("\n") + 1,
    Trait("are empty"): lambda text: not text,
    Trait("start with a capital"): lambda text: text[:1].isupper(),
    Trait("are all in lower case"): str.islower,
    Trait("are all in capitals"): str.isupper,
    Trait("end with a full stop"): _has(r"[.。]\Z"),
    Trait("ask a question"): _has(r"[?？]"),
    Trait("use exclamation marks"): _has(r"[!！]"),
    Trait("use commas"): _has(r",\s|，"),
    Trait("use colons"): _has(r":(?:\s|\Z)"),
    Trait("use dashes"): _has(r"[—–]| - "),
    Trait("use brackets"): _has(r"[(\[]"),
    Trait("use quotation marks"): _has(r"[\"“”«»]"),
    Trait("contain numbers"): _has(r"\d"),
    Trait("contain links"): _has(r"https?://"),
    Trait("use lists"): _has(r"^[ \t]{0,8}(?:[-*•]|\d{1,3}[.)])\s"),
    Trait("use headings"): _has(r"^#{1,6}\s"),
    Trait("use bold text"): _has(r"\*\*\S"),
    Trait("use tables"): _has(r"^\|.*\|$"),
    Trait("contain code"): _has(r"`"),
    Trait("contain tags"): _has(r"</?\w{1,30}>"),
    Trait("look like JSON"): _has(r"\A[{\[]\s*[\"{]"),
    Trait("use emoji"): _has("[\u2600-\u27bf\U0001f300-\U0001faff]"),
    Trait("use accents or another script"): _has("[\u00c0-\u1fff\u3040-\ud7af]"),
}


class Excerpt(NamedTuple):
    """All that the traits read of a text, so that long texts need not be kept."""

    length: int
    ends: str

    @classmethod
    def of(cls, text: str) -> Self:
        ends = text.strip()
        if len(ends) > 2 * _READ:
            ends = f"{ends[:_READ]} {ends[-_READ:]}"
        return cls(len(text), ends)


def measure(texts: Sequence[Excerpt]) -> tuple[list[Trait], Floats]:
    """A row per text and a column per trait, with numeric traits as log(1 + x).

    A word is a trait if a twentieth of the texts use it, and at least five. Findings quote such
    words, so rare ones, which may be private, are left out.

    >>> traits, rows = measure([Excerpt.of("Why?"), Excerpt.of("Yes.")])
    >>> rows[:, traits.index(Trait("ask a question"))]
    array([1., 0.])
    """
    ends = [text.ends for text in texts]
    words = [set(_WORD.findall(text.casefold())) for text in ends]
    texts_using = Counter(word for used in words for word in used)
    common = sorted(
        (word for word, count in texts_using.items() if count >= max(5, len(texts) / 20)),
        key=lambda word: (-texts_using[word], word),
    )[:_COMMON_WORDS]
    traits = [_LENGTH, *_TRAITS, *(Trait(f"say “{word}”") for word in common)]
    rows = np.array(
        [
            [text.length, *(read(end) for read in _TRAITS.values()), *(w in used for w in common)]
            for text, end, used in zip(texts, ends, words, strict=True)
        ],
        dtype=np.float64,
    )
    amounts = [bool(trait.unit) for trait in traits]
    rows[:, amounts] = np.log1p(rows[:, amounts])
    return traits, rows


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}"


class Text(NamedTuple):
    """A family may have one text on each side of each cell."""

    cell: int
    family: int
    recent: bool
    excerpt: Excerpt


class StyleShift(NamedTuple):
    """An `auc` of 0.5 is no change, and 1 a complete one. `changes` complete "The outputs ..."."""

    auc: float
    p: float
    changes: list[str]


def style_shift(texts: Sequence[Text]) -> StyleShift | None:
    """Test whether recent texts differ from the others. None if too few share a cell.

    A logistic regression on their traits scores each text, cross-validated over families. The
    statistic is the scores' area under the ROC curve within cells and folds, with standard error
    s if nothing changed, and p = Φ((0.5 − AUC) / (s √2)). This normal approximation assumes that
    families are independent.

    >>> old = [Text(0, n, False, Excerpt.of("no")) for n in range(20)]
    >>> new = [Text(0, n, True, Excerpt.of("No, sorry.")) for n in range(20, 40)]
    >>> shift = style_shift(old + new)
    >>> shift.auc, shift.p < 0.001, shift.changes[0]
    (1.0, True, 'are longer (10.0 characters on average, was 2.0)')
    """
    if len(texts) < 2 * MIN_TEXTS:
        return None
    traits, rows = measure([text.excerpt for text in texts])
    recent = np.array([text.recent for text in texts])
    cell = np.array([text.cell for text in texts])
    family = np.array([text.family for text in texts], dtype=np.uint64)
    comparable = _balancing_weights(cell, recent) > 0
    rows, recent, cell = rows[comparable], recent[comparable], cell[comparable]
    if min(recent.sum(), (~recent).sum()) < MIN_TEXTS:
        return None
    fold = np.unique(family[comparable], return_inverse=True)[1] % _FOLDS
    scores = _cross_validated_scores(rows, recent, cell, fold)
    auc, error = stratified_auc(scores, recent, cell * _FOLDS + fold)
    p = float(ndtr((0.5 - auc) / (error * np.sqrt(_FOLD_INFLATION)))) if error else 1.0
    return StyleShift(auc, p, _largest_changes(traits, rows, recent, cell))


def stratified_auc(scores: Floats, recent: Mask, block: Codes) -> tuple[float, float]:
    """Van Elteren's (1960) stratified Mann-Whitney statistic as an AUC, with its standard error.

    A block has m recent scores and n others, and U of its m n pairs have the recent one higher,
    with ties as halves. With w = 1 / (m + n + 1), AUC = Σ w U / Σ w m n, and the standard error is
    √(Σ w m n / 12) / Σ w m n. Ties would make it smaller.

    >>> stratified_auc(np.array([1, 3, 2, 4]), np.array([0, 0, 1, 1], bool), np.zeros(4))[0]
    0.75
    """
    excess = pairs = 0.0
    for number in np.unique(block):
        new, old = scores[(block == number) & recent], scores[(block == number) & ~recent]
        weight = 1 / (len(new) + len(old) + 1)
        excess += weight * float(np.sign(new[:, None] - old).sum()) / 2  # U − m n / 2
        pairs += weight * len(new) * len(old)
    if not pairs:
        return 0.5, 0.0
    return 0.5 + excess / pairs, float(np.sqrt(pairs / 12)) / pairs


def _balancing_weights(cell: Codes, recent: Mask) -> Floats:
    """The other side's share of each text's cell. Both sides of a cell then weigh the same."""
    cell = np.unique(cell, return_inverse=True)[1]
    share_recent = (np.bincount(cell, recent) / np.bincount(cell))[cell]
    return np.where(recent, 1 - share_recent, share_recent)


def _cross_validated_scores(rows: Floats, recent: Mask, cell: Codes, fold: Codes) -> Floats:
    from sklearn.linear_model import LogisticRegression

    rows = rows.copy()
    for number in np.unique(cell):
        rows[cell == number] -= rows[cell == number].mean(axis=0)
    rows /= np.maximum(rows.std(axis=0), _LEAST_SPREAD)
    scores = np.zeros(len(rows))
    for number in np.unique(fold):
        train = fold != number
        weights = _balancing_weights(cell[train], recent[train])
        if weights.any():
            model = LogisticRegression(C=_PENALTY_C, max_iter=1000)
            model.fit(rows[train], recent[train], sample_weight=weights)
            scores[~train] = model.decision_function(rows[~train]).round(9)  # equal texts must tie
    return scores


def _largest_changes(traits: Sequence[Trait], rows: Floats, recent: Mask, cell: Codes) -> list[str]:
    """Describe up to three traits with the largest standardised differences within cells.

    This only words a finding. Sizes are rounded to halves, so that of similar ones the plainer
    trait, which is listed first, is chosen. A trait that moved the other way overall is left out.
    """
    weights = _balancing_weights(cell, recent)
    difference = (np.where(recent, weights, -weights) @ rows) / weights[recent].sum()
    size = np.abs(difference) / np.maximum(rows.std(axis=0), 0.1)
    before, after = rows[~recent], rows[recent]
    size[difference * (after.mean(axis=0) - before.mean(axis=0)) <= 0] = 0
    chosen: list[int] = []
    for index in np.argsort(-np.round(2 * size), kind="stable"):
        duplicate = any(np.array_equal(rows[:, index], rows[:, other]) for other in chosen)
        if len(chosen) < 3 and size[index] > size.max() / 2 and not duplicate:
            chosen.append(int(index))
    return [traits[index].describe(before[:, index], after[:, index]) for index in chosen]

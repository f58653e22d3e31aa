"""Detect whether verdicts or labels have been changed, as opposed to added to.

A fingerprint is a small JSON record: a bit mask of the items that it covers, and a hash of their
values. It names no item, so it can be exported. Reordered items count as a change.
"""

import base64
import hashlib
import zlib
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.estimates import spoken_for
from judgeops.model.identity import digest, fold, rater_key
from judgeops.model.labels import Labels
from judgeops.model.pool import NOT_ELIGIBLE, Pool, in_holdout
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING
from judgeops.model.versions import JudgeVersion
from judgeops.stats.grouping import count_distinct

Fingerprint = dict[str, Any]
Mask = NDArray[np.bool_]

_extents: WeakKeyDictionary[Pool, dict[str, int]] = WeakKeyDictionary()
_view_hashes: WeakKeyDictionary[Pool, dict[str, str]] = WeakKeyDictionary()
"""By version. Each judge's view holds the others', where their verdicts decide the weights."""


def verdict_fingerprint(pool: Pool, version: JudgeVersion) -> Fingerprint:
    """Covers the holdout's resolved verdicts: answering an unresolved one changes nothing."""
    values, held = pool.verdicts(version).routed, _ever_held(pool)
    gaps = held & (values < 0)
    fingerprint = {"size": pool.size, "gaps": _packed(gaps), "hash": _hash(values[held & ~gaps])}
    if pool.labels[version.criterion].scale.ordered:
        fingerprint["numbers"] = _hash(pool.verdicts(version).numbers[held & ~gaps])
    return fingerprint


def verdicts_unchanged(stored: Fingerprint, pool: Pool, version: JudgeVersion) -> bool:
    size = stored["size"]
    if size > pool.size:
        return False
    covered = _ever_held(pool)[:size] & ~_unpacked(stored["gaps"], size)
    verdicts = pool.verdicts(version)
    if "numbers" in stored and _hash(verdicts.numbers[:size][covered]) != stored["numbers"]:
        return False
    return bool(_hash(verdicts.routed[:size][covered]) == stored["hash"])


def view_fingerprint(pool: Pool, version: JudgeVersion) -> Fingerprint:
    """Covers all of a version that its holdout figures depend on: every verdict, resolved or not,
    on the items that the labelled sample represents. It does not depend on any label's value."""
    size = _extent(pool, version.criterion)
    graded = _graded(pool, version, size)
    hashes = _view_hashes.setdefault(pool, {})
    if version.id not in hashes:
        hashes[version.id] = _hash_rows(pool, version, graded)
    return {
        "size": size,
        "rounds": len(pool.rounds),
        "model_family": pool.definition.judges[version.judge].model_family,
        "graded": _packed(graded[_ever_held(pool)[:size]]),
        "hash": hashes[version.id],
    }


def updated_view(stored: Fingerprint, pool: Pool, version: JudgeVersion) -> Fingerprint | None:
    """Today's view fingerprint if only leads and raters have changed the view, else None.

    Grading a round that a lead drew in the meantime is part of labelling it, so each such round
    lets verdicts be added once.
    """
    size, judge = stored["size"], pool.definition.judges[version.judge]
    if size > pool.size or judge.model_family != stored["model_family"]:
        return None
    held = _ever_held(pool)[:size]
    graded = np.zeros(size, dtype=np.bool_)
    graded[held] = _unpacked(stored["graded"], int(held.sum()))
    if _hash_rows(pool, version, graded) != stored["hash"]:
        return None
    if np.array_equal(graded, _graded(pool, version, size)):
        if _extent(pool, version.criterion) <= size:
            return stored
        return view_fingerprint(pool, version) | {"rounds": stored["rounds"]}
    ungraded = pool.holdout & ~pool.erased & (pool.verdicts(version).values == MISSING)
    for new_round in pool.rounds[stored["rounds"] :]:
        if pool.holdout[new_round.drawn].any() and not ungraded[new_round.drawn].any():
            return view_fingerprint(pool, version)
    return None


def verdicts_decide_weights(pool: Pool, criterion: str, split: Split = "holdout") -> bool:
    """Whether one judge's figures can depend on another's verdicts. Where no round accounts for
    an item, labels are weighted within cells of every judge's verdict, unless all have a label."""
    items = pool.within(split).copy()
    if split == "holdout":
        items[_extent(pool, criterion) :] = False
    labelled = items & (pool.labels[criterion].reference != MISSING)
    if np.array_equal(labelled, items) or not labelled.any():
        return False
    imported, undrawn = labelled.copy(), items
    for round_ in pool.rounds:
        imported[round_.drawn] = False
        if labelled[round_.drawn].any():
            undrawn[: len(round_.cells)] &= round_.cells == NOT_ELIGIBLE
    return bool(imported.any() or undrawn.any())


def hash_verdicts(pool: Pool, versions: Iterable[JudgeVersion], items: Mask) -> list[str]:
    return [version.id + _hash_rows(pool, version, items) for version in versions]


def label_fingerprint(pool: Pool, criterion: str) -> Fingerprint:
    """Covers the holdout's settled reference labels, and each rating behind them."""
    labels = pool.labels[criterion]
    settled = pool.within("holdout") & (labels.reference >= 0)
    used = np.flatnonzero(settled)
    ratings = _ratings(labels, used)
    return {
        "size": pool.size,
        "used": _packed(settled),
        "hash": _hash(pool.split_key[used], _references(labels, used)),
        "families": count_distinct(pool.family[used]),
        "spoken_for": _packed(spoken_for(pool, criterion)),
        "passing": sorted(pool.definition.criteria[criterion].passing),
        "epsilon": pool.definition.epsilon(criterion),
        "strata": _strata_sizes(pool, pool.size),
        "raters": {
            name: {"rated": _packed(rated), "hash": _hash(values[rated])}
            for name, (rated, values) in ratings.items()
        },
    }


def labels_unchanged(stored: Fingerprint, pool: Pool, criterion: str) -> bool:
    if stored["size"] > pool.size:
        return False
    labels, used = pool.labels[criterion], np.flatnonzero(_unpacked(stored["used"], stored["size"]))
    ratings = _ratings(labels, used)
    return (
        bool(pool.within("holdout")[used].all())
        and _hash(pool.split_key[used], _references(labels, used)) == stored["hash"]
        and all(
            name in ratings
            and _hash(ratings[name][1][_unpacked(rater["rated"], len(used))]) == rater["hash"]
            for name, rater in stored["raters"].items()
        )
    )


def families_unmerged(stored: Fingerprint, pool: Pool) -> bool:
    """Whether those labels still form as many families. Format 0001 clustered by split key."""
    used = np.flatnonzero(_unpacked(stored["used"], stored["size"]))
    families: int = stored.get("families", count_distinct(pool.split_key[used]))
    return count_distinct(pool.family[used]) >= families


def same_figures(stored: Fingerprint, pool: Pool, criterion: str) -> bool:
    """Whether a figure still means what it did: the same values count as a pass, epsilon is no
    smaller, and no item has moved to another stratum by gaining a field. Formats 0001 and 0002
    recorded none of these."""
    if stored.get("epsilon", 0) > pool.definition.epsilon(criterion):
        return False
    if left_out_ties(stored, pool, criterion):
        return False
    passing = sorted(pool.definition.criteria[criterion].passing)
    before, today = stored.get("strata", {}), _strata_sizes(pool, stored["size"])
    same_strata = all(before[field] == today[field] for field in before.keys() & today.keys())
    return same_strata and stored.get("passing", passing) == passing


def left_out_ties(stored: Fingerprint, pool: Pool, criterion: str) -> bool:
    """Whether the figures of then left out holdout items that have a median and no majority, as
    formats up to 0003 did. Those recorded no epsilon."""
    labels = pool.labels[criterion]
    if "epsilon" in stored or not labels.scale.ordered:
        return False
    told = labels.value >= 0
    agrees = labels.value[told] == labels.reference[labels.position[told]]
    lead = np.bincount(labels.position[told], 2 * agrees - 1, pool.size)
    tied = (lead <= 0) & (labels.reference >= 0) & ~labels.adjudicated & pool.holdout
    return bool(tied[: stored["size"]].any())


def _strata_sizes(pool: Pool, size: int) -> dict[str, str]:
    """By declared field, a hash of how many of the first `size` items each stratum has."""
    hashes = {}
    for field in pool.definition.strata:
        strata = pool.field(field)
        sizes = zip(strata.names, np.bincount(strata.codes[:size]).tolist(), strict=False)
        hashes[fold(field)] = digest(sorted((fold(name), items) for name, items in sizes if items))
    return hashes


def unrepresented_items(stored: Fingerprint, pool: Pool) -> Mask:
    """The holdout's items that those labels did not represent. Under format 0001 they represented
    all that the set had."""
    size, items = stored["size"], pool.within("holdout")
    items[:size] &= ~_unpacked(stored["spoken_for"], size) if "spoken_for" in stored else False
    return items


def _references(labels: Labels, used: NDArray[np.intp]) -> NDArray[Any]:
    """A mean moves with every further rating, which only adds to the labels. So of a number, this
    holds whether it passes, and a lead's ruling."""
    codes = labels.reference[used]
    if not labels.scale.continuous:
        return codes
    passes = np.where(codes >= 0, np.array(labels.scale.passes)[codes], codes)
    return np.array([passes, np.where(labels.adjudicated[used], labels.mean[used], np.inf)])


def _ratings(labels: Labels, used: NDArray[np.intp]) -> dict[str, tuple[Mask, NDArray[Any]]]:
    """Which of the `used` items each rater answered, and their answers. The keys are hashes, so
    that a rater who withdraws leaves no name behind."""
    answered = np.isin(labels.position, used) & (labels.value >= 0)
    answers, none = (labels.number, np.inf) if labels.scale.continuous else (labels.value, -1)
    ratings = {}
    for rater in np.unique(labels.rater[answered]):
        by_rater = answered & (labels.rater == rater)
        values = np.full(len(used), none, dtype=answers.dtype)
        values[np.searchsorted(used, labels.position[by_rater])] = answers[by_rater]
        ratings[rater_key(labels.raters[rater])] = values != none, values
    return ratings


def _ever_held(pool: Pool) -> Mask:
    """The holdout, with the items that have been retired from it."""
    return in_holdout(pool.split_key, pool.definition.holdout)


def _extent(pool: Pool, criterion: str) -> int:
    """Items from this position on enter no figure of the holdout."""
    extents = _extents.setdefault(pool, {})
    if criterion not in extents:
        extents[criterion] = int(np.flatnonzero(spoken_for(pool, criterion)).max(initial=-1)) + 1
    return extents[criterion]


def _graded(pool: Pool, version: JudgeVersion, size: int) -> Mask:
    return np.asarray((_ever_held(pool) & (pool.verdicts(version).values != MISSING))[:size])


def _hash_rows(pool: Pool, version: JudgeVersion, items: Mask) -> str:
    """`items` may end before the pool does."""
    verdicts = pool.verdicts(version)
    rows = verdicts.rows.take(slice(np.searchsorted(verdicts.rows.position, len(items))))
    rows = rows.take(items[rows.position])
    precision = np.float64 if pool.labels[version.criterion].scale.continuous else np.float32
    scores = np.nan_to_num(rows.score.astype(precision), nan=np.inf)
    values = rows.value if verdicts.referred is None else verdicts.routed[rows.position]
    return _hash(rows.keys(), values, scores)


def _hash(*arrays: NDArray[Any]) -> str:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:32]


def _packed(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _unpacked(text: str, size: int) -> Mask:
    packed = zlib.decompressobj().decompress(base64.b64decode(text), size // 8 + 1)
    return np.unpackbits(np.frombuffer(packed, dtype=np.uint8), count=size).astype(np.bool_)

"""Tell later whether verdicts or labels were changed, as opposed to added to.

A seal is a small JSON record of which items it covers, with a hash of their values. It names no
item, so it travels with an export. Items in another order break it, which is the safe side.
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
from judgeops.model.labels import Labels
from judgeops.model.pool import NOT_ELIGIBLE, Pool, in_holdout
from judgeops.model.records import Split
from judgeops.model.verdicts import MISSING, VerdictRows
from judgeops.model.versions import JudgeVersion

Seal = dict[str, Any]
Mask = NDArray[np.bool_]

_extents: WeakKeyDictionary[Pool, dict[str, int]] = WeakKeyDictionary()


def seal_verdicts(pool: Pool, version: JudgeVersion) -> Seal:
    """Covers the holdout's resolved verdicts: answering an unresolved one changes nothing."""
    values, held = pool.verdicts(version).values, _ever_held(pool)
    gaps = held & (values < 0)
    return {"size": pool.size, "gaps": _packed(gaps), "hash": _hash(values[held & ~gaps])}


def verdicts_hold(seal: Seal, pool: Pool, version: JudgeVersion) -> bool:
    size = seal["size"]
    if size > pool.size:
        return False
    covered = _ever_held(pool)[:size] & ~_unpacked(seal["gaps"], size)
    return bool(_hash(pool.verdicts(version).values[:size][covered]) == seal["hash"])


def seal_view(pool: Pool, version: JudgeVersion) -> Seal:
    """Covers all of a version that its holdout figures depend on: every verdict, resolved or not,
    on the items that labels speak for. It does not depend on any label's value."""
    size = _spoken_for(pool, version.criterion)
    graded = _graded(pool, version, size)
    return {
        "size": size,
        "rounds": len(pool.rounds),
        "model_family": pool.definition.judges[version.judge].model_family,
        "graded": _packed(graded[_ever_held(pool)[:size]]),
        "hash": _hash_rows(pool.verdicts(version).rows, graded),
    }


def continued_view(seal: Seal, pool: Pool, version: JudgeVersion) -> Seal | None:
    """The seal of today's view if only leads and raters have changed it since `seal`, else None.

    Grading a round that a lead drew in the meantime is part of labelling it, so each such round
    lets verdicts be added once.
    """
    size, judge = seal["size"], pool.definition.judges[version.judge]
    if size > pool.size or judge.model_family != seal["model_family"]:
        return None
    held = _ever_held(pool)[:size]
    graded = np.zeros(size, dtype=np.bool_)
    graded[held] = _unpacked(seal["graded"], int(held.sum()))
    if _hash_rows(pool.verdicts(version).rows, graded) != seal["hash"]:
        return None
    if np.array_equal(graded, _graded(pool, version, size)):
        if _spoken_for(pool, version.criterion) <= size:
            return seal
        return seal_view(pool, version) | {"rounds": seal["rounds"]}
    ungraded = pool.holdout & (pool.verdicts(version).values == MISSING)
    for new_round in pool.rounds[seal["rounds"] :]:
        if pool.holdout[new_round.drawn].any() and not ungraded[new_round.drawn].any():
            return seal_view(pool, version)
    return None


def verdicts_decide_weights(pool: Pool, criterion: str, split: Split = "holdout") -> bool:
    """Whether one judge's figures can depend on another's verdicts. Where no round accounts for
    an item, labels are weighted within cells of every judge's verdict, unless all have a label."""
    items = pool.within(split).copy()
    if split == "holdout":
        items[_spoken_for(pool, criterion) :] = False
    labelled = items & (pool.labels[criterion].reference != MISSING)
    if np.array_equal(labelled, items) or not labelled.any():
        return False
    imported, undrawn = labelled.copy(), items
    for drawn in pool.rounds:
        imported[drawn.drawn] = False
        if labelled[drawn.drawn].any():
            undrawn[: len(drawn.cells)] &= drawn.cells == NOT_ELIGIBLE
    return bool(imported.any() or undrawn.any())


def hash_verdicts(pool: Pool, versions: Iterable[JudgeVersion], items: Mask) -> list[str]:
    return [version.id + _hash_rows(pool.verdicts(version).rows, items) for version in versions]


def seal_labels(pool: Pool, criterion: str) -> Seal:
    """Covers the holdout's settled reference labels, and each rating behind them."""
    labels = pool.labels[criterion]
    settled = pool.holdout & (labels.reference >= 0)
    used = np.flatnonzero(settled)
    ratings = _ratings(labels, used)
    return {
        "size": pool.size,
        "used": _packed(settled),
        "hash": _hash(pool.split_key[used], labels.reference[used]),
        "families": len(np.unique(pool.family[used])),
        "spoken_for": _packed(spoken_for(pool, criterion)),
        "raters": {
            name: {"rated": _packed(values >= 0), "hash": _hash(values[values >= 0])}
            for name, values in ratings.items()
        },
    }


def labels_hold(seal: Seal, pool: Pool, criterion: str) -> bool:
    if seal["size"] > pool.size:
        return False
    labels, used = pool.labels[criterion], np.flatnonzero(_unpacked(seal["used"], seal["size"]))
    ratings = _ratings(labels, used)
    return (
        bool(pool.holdout[used].all())
        and _hash(pool.split_key[used], labels.reference[used]) == seal["hash"]
        and all(
            name in ratings
            and _hash(ratings[name][_unpacked(own["rated"], len(used))]) == own["hash"]
            for name, own in seal["raters"].items()
        )
    )


def families_hold(seal: Seal, pool: Pool) -> bool:
    """Whether the sealed labels are still as many clusters. Format 0001 clustered by split key."""
    used = np.flatnonzero(_unpacked(seal["used"], seal["size"]))
    sealed = seal.get("families", len(np.unique(pool.split_key[used])))
    return bool(len(np.unique(pool.family[used])) >= sealed)


def beyond_labels(seal: Seal, pool: Pool) -> Mask:
    """The holdout's items that the sealed labels did not speak for. Under format 0001 they spoke
    for all that the set had."""
    size, beyond = seal["size"], pool.holdout.copy()
    beyond[:size] &= ~_unpacked(seal["spoken_for"], size) if "spoken_for" in seal else False
    return beyond


def _ratings(labels: Labels, used: NDArray[np.intp]) -> dict[str, NDArray[np.int8]]:
    """Each rater's answers on the `used` items, negative where they gave none. The keys are
    hashes, so that a rater who withdraws leaves no name behind."""
    kept = np.isin(labels.position, used) & (labels.value >= 0)
    ratings = {}
    for rater in np.unique(labels.rater[kept]):
        own = kept & (labels.rater == rater)
        values = np.full(len(used), -1, dtype=np.int8)
        values[np.searchsorted(used, labels.position[own])] = labels.value[own]
        ratings[hashlib.sha256(labels.raters[rater].encode()).hexdigest()[:16]] = values
    return ratings


def _ever_held(pool: Pool) -> Mask:
    return in_holdout(pool.split_key, pool.definition.holdout)


def _spoken_for(pool: Pool, criterion: str) -> int:
    """Items from this position on enter no figure of the holdout."""
    extents = _extents.setdefault(pool, {})
    if criterion not in extents:
        extents[criterion] = int(np.flatnonzero(spoken_for(pool, criterion)).max(initial=-1)) + 1
    return extents[criterion]


def _graded(pool: Pool, version: JudgeVersion, size: int) -> Mask:
    return np.asarray((_ever_held(pool) & (pool.verdicts(version).values != MISSING))[:size])


def _hash_rows(rows: VerdictRows, items: Mask) -> str:
    """`items` may end before the pool does."""
    rows = rows.take(slice(np.searchsorted(rows.position, len(items))))
    rows = rows.take(items[rows.position])
    return _hash(rows.keys(), rows.value, np.nan_to_num(rows.score, nan=np.inf))


def _hash(*arrays: NDArray[Any]) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:32]


def _packed(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _unpacked(text: str, size: int) -> Mask:
    packed = zlib.decompressobj().decompress(base64.b64decode(text), size // 8 + 1)
    return np.unpackbits(np.frombuffer(packed, dtype=np.uint8), count=size).astype(np.bool_)

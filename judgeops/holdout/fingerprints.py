"""Tell later whether verdicts or labels were changed, as opposed to added to.

A seal is a small JSON record of which items it covers, with a hash of their values. It names no
item, so it travels with an export. Items in another order break it, which is the safe side.
"""

import base64
import hashlib
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judgeops.model.labels import Labels
from judgeops.model.pool import Pool, in_holdout
from judgeops.model.versions import JudgeVersion

Seal = dict[str, Any]
Mask = NDArray[np.bool_]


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


def seal_labels(pool: Pool, criterion: str) -> Seal:
    """Covers the holdout's settled reference labels, and each rating behind them."""
    labels = pool.labels[criterion]
    settled = pool.holdout & (labels.reference >= 0)
    used = np.flatnonzero(settled)
    ratings = _ratings(labels, used)
    return {
        "size": pool.size,
        "used": _packed(settled),
        "hash": _hash(pool.family[used], labels.reference[used]),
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
        and _hash(pool.family[used], labels.reference[used]) == seal["hash"]
        and all(
            name in ratings
            and _hash(ratings[name][_unpacked(own["rated"], len(used))]) == own["hash"]
            for name, own in seal["raters"].items()
        )
    )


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
    return in_holdout(pool.family, pool.definition.holdout)


def _hash(*arrays: NDArray[Any]) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:32]


def _packed(mask: Mask) -> str:
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def _unpacked(text: str, size: int) -> Mask:
    packed = zlib.decompressobj().decompress(base64.b64decode(text), size // 8 + 1)
    return np.unpackbits(np.frombuffer(packed, dtype=np.uint8), count=size).astype(np.bool_)

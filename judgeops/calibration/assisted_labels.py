"""Labels that were given with a verdict in view, as in promptfoo's viewer.

People tend to accept a verdict that they see, so such labels never reach the gate, a score or a
campaign. A report alone may show figures from them, where a criterion has no other labels and
nobody chose which outputs to label.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from judgeops.calibration.wording import counted
from judgeops.model.pool import Pool
from judgeops.model.verdicts import MISSING


def with_assisted_labels(pool: Pool) -> Pool:
    """The pool with its assisted labels as the reference, where they cover every verdict."""
    usable = {
        name: labels.assisted
        for name, labels in pool.labels.items()
        if labels.assisted and _cover_all(pool, name, labels.assisted.reference != MISSING)
    }
    if not usable:
        return pool
    notes = [
        f"The figures on {name} rest on labels that were given with the verdict in view, which "
        "tend to flatter a judge and cannot certify it. Draw blind labels with `judgeops sample`."
        for name in usable
    ]
    return replace(pool, labels={**pool.labels, **usable}, notes=[*notes, *pool.notes])


def unused_notes(pool: Pool, criteria: Sequence[str]) -> Iterator[str]:
    """Why a criterion that people have answered counts as unlabelled."""
    for name in criteria:
        if assisted := pool.labels[name].assisted:
            items = counted(int((assisted.reference != MISSING).sum()), "item")
            yield (
                f"The labels of {items} on {name} do not count here: people gave them with the "
                "verdict in view. Draw blind labels with `judgeops sample`."
            )


def _cover_all(pool: Pool, criterion: str, labelled: NDArray[np.bool_]) -> bool:
    versions = (version for version in pool.versions if version.criterion == criterion)
    return all(labelled[pool.verdicts(version).values >= 0].all() for version in versions)

"""The confusion table of a judge that refers some items to people.

A referred item is answered with its reference label, so it lies on the diagonal:

    T[k, k] = T_rule[k, k] + R_k,  and  T[k, v] = T_rule[k, v]  for k ≠ v,

where R_k counts the referred items in the class k. Which items are referred is known before any
label, so they are sampled as one more verdict, and moved to the diagonal only once they have their
weights. If their raters tie, they have neither a label nor an answer.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from judgeops.stats.confusion import Table
from judgeops.stats.grouping import Floats
from judgeops.stats.multipliers import DRAWS, gammas, random_stream
from judgeops.stats.posterior import Posterior


def on_diagonal(table: Table) -> Table:
    """From [human, verdict, ...] with a last column of referred items, to a square table.

    >>> on_diagonal(np.array([[50, 2, 0, 9], [3, 25, 0, 10], [0, 0, 0, 1]]))
    array([[59,  2,  0],
           [ 3, 35,  0],
           [ 0,  0,  1]])
    """
    square, classes = table[:, :-1].copy(), np.arange(len(table))
    square[classes, classes] += table[:, -1]
    return square


def answered_by_people(sample: Posterior) -> Posterior:
    """The posterior of the rule with people, from one whose last verdict is "referred".

    Only the rule can err, so each verdict's prior keeps the weight of one of the rule's labels.
    The referred items have a pseudo-label of their own, of a random class. If none of them has a
    label, they count equally toward each class, and all toward one class in each draw.

    >>> counts = np.array([[50, 2, 0, 9], [3, 25, 0, 10], [0, 0, 0, 1]])
    >>> answered_by_people(Posterior.of_counts(counts)).counts[1]
    array([ 3, 35,  0])
    """
    counts = on_diagonal(sample.counts)
    if sample.from_counts:
        return Posterior.of_counts(counts)
    classes, unlabelled = len(counts) - 1, sample.unrepresented[-1]
    table = on_diagonal(sample.table)
    table[range(classes), range(classes)] += unlabelled / classes
    items = sample.table.sum(axis=0)
    label_weight: Floats = np.maximum(sample.squared_weights / np.maximum(items, 1e-12), 1)
    squares = label_weight[:-1] * table.sum(axis=0)
    squares[-1] += sample.squared_weights[-1]  # so that they count in the effective sample size

    def draw() -> NDArray[np.float32]:
        draws, rng = np.maximum(sample.draw(), 0), random_stream("referred")
        chosen = rng.integers(classes, size=DRAWS)
        pseudo_label, labels = gammas(rng, np.array([1, items[-1] / label_weight[-1]]))
        not_labelled = max(1 - sample.counts[:, -1].sum() / max(items[-1], 1), 0)
        moved = draws[:, -1] * np.float32(not_labelled) * pseudo_label / (pseudo_label + labels)
        draws[:, -1] -= moved
        draws[chosen, -1, np.arange(DRAWS)] += moved.sum(axis=0) + np.float32(unlabelled)
        return on_diagonal(draws)

    return replace(
        sample,
        counts=counts,
        table=table,
        draw=draw,
        squared_weights=squares,
        unrepresented=sample.unrepresented[:-1],
        pseudo_labels=None if sample.pseudo_labels is None else sample.pseudo_labels[:-1],
        uncorrected=sample.uncorrected and answered_by_people(sample.uncorrected),
    )

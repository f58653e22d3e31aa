"""Simulated sets with errors that are, or are not, tied to a kind of item."""

import numpy as np

from judgeops.model.records import Contents, Item, Label, Verdict
from tests.support.sets import definition

WORDS = [f"word{n}" for n in range(40)]


def simulated(rng, chance, *, families=300, copies=1, labelled=lambda *_: 1, start=0, **changes):
    """People fail half of the families, and `cheap` errs on one with `chance(item, is_good)`.
    An item has a label with the probability `labelled(item, verdict)`."""
    items, labels, verdicts = [], [], []
    for family in range(start, start + families):
        text = " ".join(rng.choice(WORDS, rng.integers(2, 14)))
        fields = {"topic": "ab"[family % 2], "channel": str(rng.choice(["chat", "mail", "phone"]))}
        is_good, lot = rng.random() < 0.5, rng.random()
        for copy in range(copies):
            item = Item(f"i{family}-{copy}", f"question {family}", text, fields=dict(fields))
            verdict = ("fail", "pass")[int(is_good != (lot < chance(item, is_good)))]
            items.append(item)
            verdicts.append(Verdict(item.id, "correct", "cheap", verdict, rationale="It seems so."))
            if rng.random() < labelled(item, verdict):
                labels.append(Label(item.id, "correct", "rater-1", ("fail", "pass")[int(is_good)]))
    return Contents(definition(**{"holdout": 0} | changes), items, labels, verdicts)


def passes_long_answers(size=400, **options):
    def chance(item, is_good):
        return 0.8 if len(item.output) > 70 and not is_good else 0.05

    return simulated(np.random.default_rng(size), chance, families=size, **options)

"""A stored set with a simulated judge, and simulated raters who know each item's true label."""

import numpy as np

from judgeops.access import OPERATOR
from judgeops.model.records import Contents, Item, Label, Verdict
from judgeops.sets.importing import import_contents
from tests.support.rating import FAIL, PASS, number_in
from tests.support.sets import definition

VALUES = {PASS: "pass", FAIL: "fail"}


class SimulatedSet:
    """`errors` is the judge's error rate in each topic. People fail 40% of the items."""

    def __init__(self, workspace, errors, seed=0, criteria=("correct",), **changes):
        self.workspace, self.errors, self.rng = workspace, errors, np.random.default_rng(seed)
        questions = {name: {"question": f"Is it {name}?"} for name in criteria}
        self.definition = definition(**{"holdout": 1.0, "criteria": questions} | changes)
        self.truth, self.topics = [], []

    def add(self, count, labelled=0, topics=None):
        """Items with verdicts, of which the first are `labelled`."""
        items, labels, verdicts = [], [], []
        for n in range(len(self.truth), len(self.truth) + count):
            topic = str(self.rng.choice(topics or list(self.errors)))
            self.topics.append(topic)
            self.truth.append(FAIL if self.rng.random() < 0.4 else PASS)
            items.append(Item(f"i{n}", f"question {n}", f"answer {n}", fields={"topic": topic}))
            for name in self.definition.criteria:
                verdict = self.truth[n] ^ (self.rng.random() < self.errors[topic])
                verdicts.append(Verdict(f"i{n}", name, "cheap", VALUES[verdict]))
                if len(items) <= labelled:
                    labels.append(Label(f"i{n}", name, "simulated-0", VALUES[self.truth[n]]))
        is_new = len(self.truth) == count
        contents = Contents(self.definition, items, labels, verdicts, declared=is_new)
        import_contents(self.workspace, OPERATOR, contents)
        return self

    def answer(self, card):
        return self.truth[number_in(card.parts[0].content)]

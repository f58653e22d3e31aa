"""Unlabelled sets, and simulated raters who work on them without a browser."""

import csv
import re
import uuid

from judgeops.access import OPERATOR, Actor
from judgeops.campaigns.drawing import draw_round
from judgeops.campaigns.rounds import RoundOrder
from judgeops.labelling.consent import give_consent
from judgeops.labelling.exchange import exchange
from judgeops.labelling.messages import Exchange
from judgeops.model.records import Contents, Item
from judgeops.sets.importing import import_contents
from judgeops.sets.opening import stored_set
from judgeops.store.labels import label_records
from tests.support.sets import contents, definition

PASS, FAIL = 0, 1


def unlabelled(workspace, size=60, **changes):
    made = contents(size, **changes)
    made.labels = []
    import_contents(workspace, OPERATOR, made)


def unlabelled_pairs(workspace, size, **changes):
    """Output b is the good one."""
    criteria = {"better": {"question": "Which?", "scale": "pairwise"}}
    items = [Item(f"i{n}", f"question {n}", "poor", "good") for n in range(size)]
    made = definition(strata=[], criteria=criteria, **changes)
    import_contents(workspace, OPERATOR, Contents(made, items))


def draw(workspace, labels, name="tickets", **options):
    order = RoundOrder(**{"labels": labels, "seed": 1, "overlap": 0} | options)
    return draw_round(workspace, OPERATOR, name, order).items


def add_labels(workspace, labels):
    definition = stored_set(workspace, "tickets").definition
    import_contents(workspace, OPERATOR, Contents(definition, labels=labels, declared=False))


def stored_labels(workspace, kind="rating", name="tickets"):
    """The labels of one kind that nothing has superseded or taken back."""
    with workspace.db.read() as session:
        records = label_records(session, stored_set(workspace, name).id)
    return [it for _, it in records if it.kind == kind and not (it.superseded or it.retracted)]


def exported(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def number_in(text):
    return int(re.search(r"question (\d+)", str(text))[1])


def id_of(card):
    return f"i{number_in(card.parts[0].content)}"


def truthful(card):
    return PASS if number_in(card.parts[0].content) % 3 else FAIL


def submission(card, choice, **extra):
    answers = {it.criterion: {"choice": choice, "rubric": it.rubric} for it in card.questions}
    return {"uid": uuid.uuid4().hex, "handle": card.handle, "answers": answers} | extra


class Rater:
    def __init__(self, workspace, name="rater-1", role="rater", mode="rating"):
        self.workspace, self.actor, self.mode = workspace, Actor(name, role), mode
        give_consent(workspace, self.actor)

    def send(self, *submissions, want=0, **options):
        request = Exchange(submissions=list(submissions), want=want, mode=self.mode, **options)
        return exchange(self.workspace, self.actor, request)

    def take(self):
        """The card that the rater would see now, or None."""
        return next(iter(self.send(want=1).cards), None)

    def answer(self, card, choice, **extra):
        sent = submission(card, choice, **extra)
        reply = self.send(sent)
        assert reply.saved == [sent["uid"]], reply.refused
        return reply

    def work(self, choose=truthful, most=10_000, **extra):
        """Label until nothing is left, and return the items' ids."""
        done = []
        while len(done) < most and (card := self.take()):
            self.answer(card, choose(card), **extra)
            done.append(id_of(card))
        return done

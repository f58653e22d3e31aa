"""Marks as they pass between a rater and the store.

A rater knows a pair's outputs only as "first" and "second". A stored mark names the output.
"""

from collections.abc import Iterable, Mapping

from sqlalchemy import Connection

from judgeops.errors import InputError, quoted
from judgeops.labelling.cards import PAIR_KEYS, item_at, order_shown, shown_parts
from judgeops.labelling.messages import Submission
from judgeops.labelling.questions import Questions
from judgeops.model.definition import SetDefinition
from judgeops.model.marks import MOST_MARKS, Mark, in_order
from judgeops.model.places import check_marks


def as_shown(questions: Questions, stored: Iterable[Mark]) -> list[Mark]:
    return _renamed(stored, {part: key for key, part in _outputs(questions).items()})


def merged_marks(
    connection: Connection,
    definition: SetDefinition,
    questions: Questions,
    stored: tuple[Mark, ...],
    submission: Submission,
) -> tuple[Mark, ...]:
    """Apply only what the sender added or removed, so one device erases nothing from another."""
    if submission.marks is None:
        return stored
    lease, outputs = questions.lease, _outputs(questions)
    sent, seen = set(submission.marks), set(submission.seen.marks or ())
    added = _renamed(sent - seen, outputs)
    if added:
        item = item_at(connection, lease.set_id, lease.position)
        shown = shown_parts(item, definition, _order(questions), questions.criteria.values())
        if unknown := {mark.part for mark in sent - seen} - {part.key for part in shown}:
            raise InputError(f"This item has no part {quoted(min(unknown))} to mark.")
        check_marks(item, added)
    marks = in_order({*stored, *added} - set(_renamed(seen - sent, outputs)))
    if added and len(marks) > MOST_MARKS:
        raise InputError(f"An item can have {MOST_MARKS} of your marks. Remove one first.")
    return marks


def _order(questions: Questions) -> str | None:
    return order_shown(questions.lease, questions.criteria)


def _outputs(questions: Questions) -> dict[str, str]:
    """By key on the card, the output that it is."""
    order = _order(questions)
    parts = ("output_b", "output") if order == "ba" else ("output", "output_b")
    return dict(zip(PAIR_KEYS, parts, strict=True)) if order else {}


def _renamed(marks: Iterable[Mark], names: Mapping[str, str]) -> list[Mark]:
    """Sorted by the new names, since the stored order would tell which output is which."""
    renamed = (mark.model_copy(update={"part": names.get(mark.part, mark.part)}) for mark in marks)
    return list(in_order(renamed))

"""Store a rater's answers, flag, note and marks. Call this inside the queue's transaction.

The flag, note and marks are stored on the rater's latest label. Before an answer, or after it is
taken back, that is a retracted label.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping

from sqlalchemy import Connection, insert

from judgeops.campaigns.item_labels import ItemLabels, StoredLabel, current_labels
from judgeops.errors import InputError, quoted
from judgeops.labelling.cards import item_at
from judgeops.labelling.leases import Lease, expiry
from judgeops.labelling.marking import as_shown, merged_marks
from judgeops.labelling.messages import RaterAnswer, StoredRemark, Submission
from judgeops.labelling.questions import Questions, questions_of
from judgeops.labelling.queue import UPDATE_ENTRY, UPDATE_LEASE, end_excess_leases, entry_state
from judgeops.model.definition import SetDefinition
from judgeops.model.erased import ERASED
from judgeops.model.identity import now
from judgeops.model.marks import Mark
from judgeops.store.labels import LABELS

_INSERT = insert(LABELS)
_BREAK = "\n\n"


def store_submission(
    connection: Connection,
    definition: SetDefinition,
    lease: Lease,
    submission: Submission,
    clock: float,
) -> None:
    """Keep every answer, however late, and count it only while its item has room for a rater.

    The lease ends with an answer, and is live again once the answer is taken back. A note, a
    flag or a mark alone leaves the lease and the answers as they are.
    """
    questions = questions_of(connection, definition, lease)
    history, criteria = questions.history(connection), questions.criteria
    prefix = f"{lease.handle}.{submission.uid}."
    if any(label.uid and label.uid.startswith(prefix) for label in history):
        return
    before = current_labels(history, criteria)
    latest = latest_labels(history, lease, {*lease.rubrics, *(submission.answers or ())})
    stored = stored_remark(questions, latest)
    note = _merged_note(stored.note, submission.seen.note, submission.note)
    was_flagged = _flagged(questions, stored)
    flagged = _merged_flags(questions, was_flagged, submission)
    had_marks = _marks(latest)
    marks = merged_marks(connection, definition, questions, had_marks, submission)
    undoing = submission.answers == {}
    changes: list[StoredLabel] = []
    if submission.answers:
        changes += _answers(questions, submission.answers, submission.seconds, before)
    elif undoing:
        for name in lease.rubrics:
            changes.append(_no_answer(questions, name, lease.kind))
            if lease.kind == "rating" and lease.rater in before[name].of("surplus"):
                changes.append(_no_answer(questions, name, "surplus"))
    # At least one label is stored, so that the uid is on record if the browser sends it again.
    if (note, flagged, marks) != (stored.note, was_flagged, had_marks) or not changes:
        changed = {label.criterion for label in changes}
        changes += [
            latest.get(name) or _no_answer(questions, name, lease.kind)
            for name in lease.rubrics
            if name not in changed
        ]
    labels = [
        label._replace(
            uid=f"{prefix}{index}", note=note, flagged=label.criterion in flagged, marks=marks
        )
        for index, label in enumerate(changes)
    ]
    append_labels(connection, lease.set_id, questions.as_stored(labels))
    if submission.answers is None:
        return

    held_a_seat = lease.expires > clock and not undoing and lease.kind == "rating"
    lease.expires, lease.answered = (expiry(lease.kind, clock), None) if undoing else (0, clock)
    terms = {"lease": lease.handle, "expires": lease.expires, "answered": lease.answered}
    connection.execute(UPDATE_LEASE, terms)
    if lease.wanted is not None and lease.wanted.keys() <= criteria.keys():
        after = current_labels([*history, *labels], criteria)
        state = entry_state(lease.wanted, bool(lease.closed), after)
        connection.execute(UPDATE_ENTRY, {"in_set": lease.set_id, "at": lease.position, **state})
        if not held_a_seat:
            end_excess_leases(connection, lease.set_id, lease.position, state["seats"], clock)


def _flagged(questions: Questions, remark: StoredRemark) -> set[str]:
    """The questions that flags are stored on: all of an item's criteria, or some of its checks."""
    if questions.checklist:
        return set(remark.flagged_checks or ())
    return set(questions.criteria if remark.flagged else ())


def _merged_flags(questions: Questions, stored: set[str], submission: Submission) -> set[str]:
    """Apply only what the sender changed, so that one device erases nothing from another."""
    if submission.flagged in (None, submission.seen.flagged):
        return stored
    meant = set(questions.criteria)
    if questions.checklist:
        asked = list(questions.lease.rubrics)
        meant = set(asked[:1] if submission.question is None else [submission.question])
    return stored | meant if submission.flagged else stored - meant


def append_labels(connection: Connection, set_id: int, labels: list[StoredLabel]) -> None:
    rows = [label._asdict() | {"set_id": set_id, "time": now()} for label in labels]
    for label, row in zip(labels, rows, strict=True):
        del row["id"]
        is_remark = label.note or label.marks
        if is_remark and item_at(connection, set_id, label.position).output == ERASED:
            row |= {"note": "", "marks": ()}  # it was erased while the rater had it
    connection.execute(_INSERT, rows)


def latest_labels(
    history: Iterable[StoredLabel], lease: Lease, criteria: Collection[str]
) -> dict[str, StoredLabel]:
    """By criterion, the last label given under this lease, even if it is retracted or outdated."""
    return {
        label.criterion: label
        for label in history
        if (label.rater, label.lease_kind) == (lease.rater, lease.kind)
        and label.criterion in criteria
    }


def stored_remark(questions: Questions, labels: Mapping[str, StoredLabel]) -> StoredRemark:
    latest = max(labels.values(), key=lambda label: label.id, default=None)
    flagged = [name for name, label in labels.items() if label.flagged]
    return StoredRemark(
        note=latest.note if latest else "",
        flagged=bool(flagged),
        flagged_checks=flagged if questions.checklist else None,
        marks=as_shown(questions, _marks(labels)) or None,
    )


def _marks(labels: Mapping[str, StoredLabel]) -> tuple[Mark, ...]:
    return max(labels.values(), key=lambda label: label.id).marks if labels else ()


def _merged_note(stored: str, seen: str, sent: str | None) -> str:
    """Replace the paragraphs that the sender saw, or else add theirs to the stored ones."""
    if sent is None or sent == seen:
        return stored
    if stored == seen or sent.startswith(stored):
        return sent
    paragraphs = f"{_BREAK}{stored}{_BREAK}"
    before, edited, after = paragraphs.partition(f"{_BREAK}{seen}{_BREAK}")
    if seen and edited:
        parts = [before.removeprefix(_BREAK), sent, after.removesuffix(_BREAK)]
    else:
        parts = [stored] if f"{_BREAK}{sent}{_BREAK}" in paragraphs else [stored, sent]
    return _BREAK.join(filter(None, parts))


def _answers(
    questions: Questions,
    answers: Mapping[str, RaterAnswer],
    seconds: float | None,
    before: ItemLabels,
) -> Iterator[StoredLabel]:
    lease = questions.lease
    wanted, is_rating = lease.wanted or {}, lease.kind == "rating"
    for name, answer in answers.items():
        if name not in lease.rubrics and not (is_rating and name in wanted):
            raise InputError(f"This item does not ask {quoted(name)}.")
        criterion = questions.criteria[name]
        scale, value = criterion.answer_scale, None
        if answer.choice is not None and not (value := scale.chosen(answer.choice, lease.order)):
            if scale.continuous:
                raise InputError(f"{quoted(name)} takes {scale.expected}.")
            raise InputError(f"{quoted(name)} has only {len(scale.choices)} choices.")
        rubric = answer.rubric or lease.rubrics.get(name, criterion.rubric)
        raters = wanted.get(name, 0)
        has_room = lease.rater in before[name].ratings or before[name].room(raters) > 0
        if questions.checklist and lease.rater not in before[name].ratings:
            has_room &= lease.rater not in before[name].barred()  # they saw this check's answer
        is_surplus = is_rating and not (has_room and criterion.stands(rubric))
        kind = "surplus" if is_surplus else lease.kind
        yield StoredLabel(
            position=lease.position,
            criterion=name,
            rater=lease.rater,
            kind=kind,
            value=value,
            retracted=False,
            rubric=rubric,
            seconds=seconds and round(seconds / len(answers), 3),
            order=lease.order if criterion.answer_scale.paired else None,
            tie_break=kind == "rating" and before[name].is_tie_break(lease.rater, raters),
        )


def _no_answer(questions: Questions, criterion: str, kind: str) -> StoredLabel:
    lease = questions.lease
    order = lease.order if questions.criteria[criterion].answer_scale.paired else None
    key, rubric = (lease.position, criterion, lease.rater, kind), lease.rubrics[criterion]
    return StoredLabel(*key, value=None, retracted=True, rubric=rubric, order=order)

"""Store a rater's answers. Call this inside the queue's transaction."""

from collections.abc import Iterator, Mapping

from sqlalchemy import Connection, insert

from judgeops.campaigns.standing import ItemStanding, StoredLabel, history_at, standing_of
from judgeops.errors import InputError, quoted
from judgeops.labelling.leases import Lease, expiry
from judgeops.labelling.messages import RaterAnswer, Submission
from judgeops.labelling.queue import UPDATE_LEASE, end_excess_leases, entry_state, update_entry
from judgeops.labelling.remarks import latest_labels, merged_remark, stored_remark
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import now
from judgeops.store.labels import LABELS

_INSERT = insert(LABELS)


def store_submission(
    connection: Connection,
    definition: SetDefinition,
    lease: Lease,
    submission: Submission,
    clock: float,
) -> None:
    """Keep every answer, however late, and count it only while its item has room for a rater.

    The lease ends with an answer, and is live again once the answer is taken back. A note or a
    flag alone leaves the lease and the answers as they are.
    """
    history = history_at(connection, lease.set_id, lease.position)
    sent = f"{lease.handle}.{submission.uid}."
    if any(label.uid and label.uid.startswith(sent) for label in history):
        return
    before = standing_of(history, definition.criteria)
    latest = latest_labels(history, lease, {*lease.rubrics, *(submission.answers or ())})
    stored = stored_remark(latest.values())
    remark = merged_remark(stored, submission)
    undoing = submission.answers == {}
    if submission.answers:
        changes = list(_answers(definition, lease, submission.answers, submission.seconds, before))
    else:
        changes = list(_retractions(definition, lease, before)) if undoing else []
    if remark != stored or not changes:
        changed = {label.criterion for label in changes}
        changes += [
            latest.get(name) or _no_answer(definition, lease, name, lease.kind)
            for name in lease.rubrics
            if name not in changed
        ]
    labels = [
        label._replace(uid=f"{sent}{index}", note=remark.note, flagged=remark.flagged)
        for index, label in enumerate(changes)
    ]
    append_labels(connection, lease.set_id, labels)
    if submission.answers is None:
        return

    expected = lease.expires > clock and not undoing and lease.kind == "rating"
    lease.expires, lease.answered = (expiry(lease.kind, clock), None) if undoing else (0, clock)
    terms = {"lease": lease.handle, "expires": lease.expires, "answered": lease.answered}
    connection.execute(UPDATE_LEASE, terms)
    if lease.wanted is None:
        return
    after = standing_of([*history, *labels], definition.criteria)
    state = entry_state(lease.wanted, bool(lease.closed), after)
    update_entry(connection, lease.set_id, lease.position, state)
    if not expected:
        end_excess_leases(connection, lease.set_id, lease.position, state["seats"], clock)


def append_labels(connection: Connection, set_id: int, labels: list[StoredLabel]) -> None:
    rows = [label._asdict() | {"set_id": set_id, "time": now()} for label in labels]
    for row in rows:
        del row["id"]
    connection.execute(_INSERT, rows)


def _answers(
    definition: SetDefinition,
    lease: Lease,
    answers: Mapping[str, RaterAnswer],
    seconds: float | None,
    before: ItemStanding,
) -> Iterator[StoredLabel]:
    seconds = seconds and round(seconds / len(answers), 3)
    for name, answer in answers.items():
        if name not in lease.rubrics and (
            lease.kind != "rating" or name not in (lease.wanted or ())
        ):
            raise InputError(f"This item does not ask {quoted(name)}.")
        criterion = definition.criteria[name]
        values = criterion.answer_scale.values_shown(lease.order)
        if answer.choice is not None and answer.choice >= len(values):
            raise InputError(f"{quoted(name)} has only {len(values)} choices.")
        rubric = answer.rubric or lease.rubrics.get(name, criterion.rubric)
        revising = lease.rater in before[name].ratings
        wanted = (lease.wanted or {}).get(name, 0)
        has_room = revising or before[name].room(wanted) > 0
        counts = lease.kind != "rating" or (has_room and criterion.stands(rubric))
        kind = lease.kind if counts else "surplus"
        yield StoredLabel(
            position=lease.position,
            criterion=name,
            rater=lease.rater,
            kind=kind,
            value=None if answer.choice is None else values[answer.choice],
            retracted=False,
            rubric=rubric,
            seconds=seconds,
            order=lease.order if criterion.answer_scale.paired else None,
            tie_break=kind == "rating" and before[name].is_tie_break(lease.rater, wanted),
        )


def _retractions(
    definition: SetDefinition, lease: Lease, before: ItemStanding
) -> Iterator[StoredLabel]:
    """Always at least one, so that the uid is on record if the browser sends it again."""
    for name in lease.rubrics:
        late = lease.kind == "rating" and lease.rater in before[name].of("surplus")
        for kind in (lease.kind, "surplus") if late else (lease.kind,):
            yield _no_answer(definition, lease, name, kind)


def _no_answer(definition: SetDefinition, lease: Lease, criterion: str, kind: str) -> StoredLabel:
    paired = definition.criteria[criterion].answer_scale.paired
    facts = lease.position, criterion, lease.rater, kind, None, True, lease.rubrics[criterion]
    return StoredLabel(*facts, order=lease.order if paired else None)

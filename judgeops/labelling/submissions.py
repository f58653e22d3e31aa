"""Store a rater's answers. Call this inside the queue's transaction."""

from collections.abc import Iterator

from sqlalchemy import Connection, insert

from judgeops.campaigns.standing import ItemStanding, StoredLabel, history_at, standing_of
from judgeops.errors import InputError, quoted
from judgeops.labelling.cards import values_shown
from judgeops.labelling.leases import Lease, expiry
from judgeops.labelling.messages import Submission
from judgeops.labelling.queue import UPDATE_LEASE, end_excess_leases, entry_state, update_entry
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

    The lease ends with an answer, and is live again once the answer is taken back.
    """
    history = history_at(connection, lease.set_id, lease.position)
    sent = f"{lease.handle}.{submission.uid}."
    if any(label.uid and label.uid.startswith(sent) for label in history):
        return
    before = standing_of(history, definition.criteria)
    undoing = not submission.answers
    changes = (
        _retractions(lease, before) if undoing else _answers(definition, lease, submission, before)
    )
    labels = [label._replace(uid=f"{sent}{index}") for index, label in enumerate(changes)]
    append_labels(connection, lease.set_id, labels)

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
    definition: SetDefinition, lease: Lease, submission: Submission, before: ItemStanding
) -> Iterator[StoredLabel]:
    seconds = submission.seconds and round(submission.seconds / len(submission.answers), 3)
    for name, answer in submission.answers.items():
        if name not in lease.rubrics and (
            lease.kind != "rating" or name not in (lease.wanted or ())
        ):
            raise InputError(f"This item does not ask {quoted(name)}.")
        criterion = definition.criteria[name]
        values = values_shown(criterion, lease.order)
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
            note=submission.note,
            flagged=submission.flagged,
            seconds=seconds,
            order=lease.order if criterion.scale == "pairwise" else None,
            tie_break=kind == "rating" and before[name].is_tie_break(lease.rater, wanted),
        )


def _retractions(lease: Lease, before: ItemStanding) -> Iterator[StoredLabel]:
    """Always at least one, so that the uid is on record if the browser sends it again."""
    for name, rubric in lease.rubrics.items():
        late = lease.kind == "rating" and lease.rater in before[name].of("surplus")
        for kind in (lease.kind, "surplus") if late else (lease.kind,):
            yield StoredLabel(lease.position, name, lease.rater, kind, None, True, rubric)

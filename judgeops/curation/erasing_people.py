"""Erase a person. Their labels stay under a pseudonym, so no figure changes."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from sqlalchemy import func, select
from sqlmodel import Session

from judgeops.access import OPERATOR, Actor
from judgeops.calibration.wording import counted, joined
from judgeops.curation.changes import Log, Proposal, make_change
from judgeops.curation.purging import purged, request_purge
from judgeops.curation.results import Change, ChangeRequest
from judgeops.errors import InputError, NotFoundError, quoted
from judgeops.holdout.visibility import MONITOR
from judgeops.labelling.queue import queue_transaction, refresh_queues
from judgeops.model.additions import note_key
from judgeops.model.identity import fold
from judgeops.sets.erased_raters import MAPPINGS, with_pseudonyms
from judgeops.store.erasure import people
from judgeops.store.erasure.rewriting import rewrite, rewrites_of
from judgeops.store.erasure.tombstones import Tombstones
from judgeops.store.labels import LABELS
from judgeops.store.pools import refresh_snapshots
from judgeops.store.sets import StoredSet, all_sets, withdrawn_raters
from judgeops.store.tables.accounts import PersonRow
from judgeops.workspace import Workspace


def erase_person(workspace: Workspace, actor: Actor, name: str, request: ChangeRequest) -> Change:
    """A rater, a developer, a lead, or an annotator who is known only from imports."""
    propose = partial(_propose, workspace, actor, name)
    change = make_change(workspace, actor, "erase", None, propose, request)
    return purged(workspace, change)


def _propose(workspace: Workspace, actor: Actor, name: str) -> Proposal:
    """The log keeps these sentences, so they do not name the person."""
    if fold(name) in (OPERATOR.name, fold(MONITOR.name)):
        raise InputError(f"{quoted(name)} is judgeops' own name, and no person's.")
    if not workspace.exists:
        raise NotFoundError(f"There is no database in {workspace.settings.home}.")
    with workspace.db.read() as session:
        if not (names := people.spellings_of(session.connection(), name)):
            erased = " They are erased already." if Tombstones(session).person(name) else ""
            raise NotFoundError(f"No person or rater is called {quoted(name)}.{erased}")
        if actor.name in names:
            raise InputError("You cannot erase yourself. Ask another lead.")
        effects = list(_effects(session, names))

    def apply(log: Log) -> None:
        renaming = people.Renaming({it: people.new_pseudonym() for it in names})
        with ExitStack() as held:
            with workspace.db.read() as session:
                sets = all_sets(session)
            # An import that is under way would publish the name afterwards.
            for stored in sets:
                doing = f"writing to the set {stored.name!r}"
                held.enter_context(workspace.db.exclusive("set", stored.name, doing=doing))
            held.enter_context(workspace.db.exclusive("people", doing="changing the people"))
            with queue_transaction(workspace) as session:
                people.erase_person(session, renaming)
                _rename_in_mappings(session)
                request_purge(session)
                log(session)
            for stored in sets:
                refresh_snapshots(workspace.db, stored.id)
        refresh_queues(workspace)

    return Proposal("Erase a person, for good.", effects, apply, names)


def _rename_in_mappings(session: Session) -> None:
    change, connection = (
        partial(with_pseudonyms, tombstones=Tombstones(session)),
        session.connection(),
    )
    rewrite(connection, list(rewrites_of(connection, MAPPINGS.c.mapping, change)))


def _effects(session: Session, names: list[str]) -> Iterator[str]:
    for account in filter(
        None, (session.get(PersonRow, key) for key in sorted({*map(fold, names)}))
    ):
        yield f"Their account as a {account.role} is deleted, with its sessions, links and tokens."
    theirs = LABELS.c.rater.in_(names)
    query = select(LABELS.c.set_id, func.count()).where(theirs).group_by(LABELS.c.set_id)
    counts = dict(session.connection().execute(query).all())
    sets = [stored for stored in all_sets(session) if stored.id in counts]
    if sets:
        withdrawn = set(names) <= set(withdrawn_raters(session))
        fate = "stay withdrawn" if withdrawn else "go on counting"
        labels = joined(f"{counted(counts[it.id], 'label')} in {quoted(it.name)}" for it in sets)
        yield f"Their labels {fate} under a pseudonym, and lose their notes: {labels}."
        yield "A later import or pull gives their labels that pseudonym too."
    notes = set(map(note_key, session.scalars(select(LABELS.c.note).where(theirs).distinct())))
    for stored in sets:
        for judge in _judges_with_notes(stored, notes):
            yield (
                f"{judge}, in {quoted(stored.name)}, is shown their notes, and cannot be called "
                "until its examples are renewed."
            )
    yield "The pseudonym replaces their name in the ledger, the log and every other record."
    yield "Items, rubrics and other people's notes that mention them are left as they are."


def _judges_with_notes(stored: StoredSet, notes: set[str]) -> Iterator[str]:
    for name, judge in stored.definition.judges.items():
        examples = (example for it in judge.additions.values() for example in it.examples)
        if any(notes.intersection(example.rater_notes) for example in examples):
            yield name

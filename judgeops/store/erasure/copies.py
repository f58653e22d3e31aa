"""Find every stored copy of some items' text, and take it out in one transaction."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update
from sqlmodel import Session

from judgeops.model.checks import item_id_of
from judgeops.model.definition import SetDefinition
from judgeops.model.records import Item
from judgeops.model.transcript.text import content_text
from judgeops.store.erasure.candidates import candidate_rewrites
from judgeops.store.erasure.columns import columns_treated, in_reach
from judgeops.store.erasure.items import all_texts, without_reasons, without_text
from judgeops.store.erasure.quotes import Quotes
from judgeops.store.erasure.redaction import Redaction
from judgeops.store.erasure.rewriting import Rewrite, rewrite, rewrites_of
from judgeops.store.erasure.tombstones import Tombstones, add_tombstones
from judgeops.store.items import BODY, ITEMS, SAME_AS, chunks
from judgeops.store.labels import LABELS
from judgeops.store.pools import SNAPSHOTS
from judgeops.store.referred_outputs import OUTPUTS, SHOWN_PARTS
from judgeops.store.search.forgetting import forget_items
from judgeops.store.sets import StoredSet, touch
from judgeops.store.tables.base import table
from judgeops.store.tables.judges import ProbeCasesRow
from judgeops.store.tables.labelling import ExampleChange, LeaseRow
from judgeops.store.verdicts import VERDICTS, stored_versions

_CASES, _EXAMPLES, _LEASES = table(ProbeCasesRow), table(ExampleChange), table(LeaseRow)


class Copies:
    """Of `items`, by position. `others` is a sample of the set's remaining items, which shows what
    is common to all. Hold the set's lock from creating this until `erase` is committed."""

    def __init__(
        self, session: Session, stored: StoredSet, items: Mapping[int, Item], others: Sequence[Item]
    ) -> None:
        self._set, self._items = stored, items
        definition, connection = stored.definition, session.connection()
        self._quotes = Quotes(
            (text for item in items.values() for text in all_texts(item, definition)),
            (text for item in others for text in all_texts(item, definition)),
        )
        self.tombstones = Tombstones(session)
        self._new = [self.tombstones.of_item(item, self._quotes.is_own) for item in items.values()]
        for row in self._new:
            self.tombstones.add(row)
        inputs = (content_text(item.input).strip() for item in items.values())
        self._own_inputs = set(filter(self._quotes.is_own, inputs))
        self._ids = {key for item in items.values() for key in (item.id, item_id_of(item))}
        self._redaction = Redaction(lambda _, text: self._quotes.spans(text), self._ids)
        self._outputs: list[int] = []
        self.rewrites = [
            *candidate_rewrites(connection, stored.id, definition, self._is_copy),
            *self._referred_outputs(connection),
            *self._quotes_in_reasons(session),
            *self._swept(connection),
        ]

    def erase(self, session: Session) -> None:
        connection, set_id = session.connection(), self._set.id
        rewrite(connection, self.rewrites)
        versions = [version.key for version in stored_versions(session, set_id).values()]
        for chunk in chunks(self._items):
            self._erase_items(connection, chunk)
            for version in versions:
                _erase_reasons(connection, version, chunk)
        for chunk in chunks([*self._items, *self._outputs]):
            labels = update(LABELS).filter_by(set_id=set_id).where(LABELS.c.position.in_(chunk))
            connection.execute(labels.values(note="", marks=()))
            # A lease stays, so that an answer which is on its way is still stored.
            leases = update(_LEASES).filter_by(set_id=set_id).where(_LEASES.c.position.in_(chunk))
            connection.execute(leases.values(expires=0, suggestion=None))
        for ids in chunks(self._ids):
            examples = (
                update(_EXAMPLES).filter_by(set_id=set_id).where(_EXAMPLES.c.item_id.in_(ids))
            )
            connection.execute(examples.values(note="", removed=True))
        of_text = SNAPSHOTS.c.key.startswith("field:") | SNAPSHOTS.c.key.startswith("content:")
        connection.execute(delete(SNAPSHOTS).filter_by(set_id=set_id).where(of_text))
        forget_items(session, set_id, self._items)
        touch(session, set_id)
        cuts = self._redaction.cuts.items()
        quotes = [self.tombstones.of_quote(*quoting, spans) for quoting, spans in cuts]
        add_tombstones(session, set_id, [*self._new, *quotes])

    def _is_copy(self, item: Item) -> bool:
        """Another system's answer to an erased question holds that question too."""
        return self.tombstones.covers(item) or content_text(item.input).strip() in self._own_inputs

    def _erase_items(self, connection: Connection, positions: list[int]) -> None:
        in_set = {"set_id": self._set.id}
        query = select(ITEMS.c.position, ITEMS.c.body).filter_by(**in_set)
        rows = []
        for at, body in connection.execute(query.where(ITEMS.c.position.in_(positions))).all():
            erased = without_text(self._items[at], self._set.definition)
            parts = {name: it for name in BODY if (it := getattr(erased, name)) is not None}
            rows.append(
                {"at": at, "fields": erased.fields, "body": body if SAME_AS in body else parts}
            )
        connection.execute(update(ITEMS).filter_by(**in_set, position=bindparam("at")), rows)

    def _referred_outputs(self, connection: Connection) -> Iterator[Rewrite]:
        for row in connection.execute(select(OUTPUTS).filter_by(set_id=self._set.id)).all():
            output = Item("", fields=row.fields, **row.body)
            if row.key not in self.tombstones.outputs and self._is_copy(output):
                self._outputs.append(row.position)
                self._new.append(self.tombstones.of_output(row.key))
                key = {"set_id": self._set.id, "position": row.position}
                fields, body = referred_without_text(output, self._set.definition)
                yield Rewrite(OUTPUTS.c.fields, key, None, fields)
                yield Rewrite(OUTPUTS.c.body, key, None, body)

    def _quotes_in_reasons(self, session: Session) -> Iterator[Rewrite]:
        """A judge that was shown an item as an example may quote it about any other."""
        for stored in stored_versions(session, self._set.id).values():
            examples = stored.version.additions.examples if stored.version.additions else ()
            if any(example.item in self._ids for example in examples):
                of_version = VERDICTS.c.version == stored.key
                yield from rewrites_of(
                    session.connection(), VERDICTS.c.extra, self._redaction.of, of_version
                )

    def _swept(self, connection: Connection) -> Iterator[Rewrite]:
        def without_copies(cases: list[dict[str, Any]]) -> Any:
            return self._redaction.of([it for it in cases if not self._is_copy(case_item(it))])

        changes: list[tuple[Any, Callable[[Any], Any]]]
        changes = [(column, self._redaction.of) for column in columns_treated("swept")]
        for column, change in (*changes, (_CASES.c.cases, without_copies)):
            yield from rewrites_of(connection, column, change, in_reach(column.table, self._set.id))
        notes = _EXAMPLES.c.note, lambda note: self._redaction.of(note, "note")
        yield from rewrites_of(connection, *notes, _EXAMPLES.c.set_id == self._set.id)


def case_item(case: Mapping[str, Any]) -> Item:
    """A probe's reviewed case."""
    return Item(**{name: case[name] for name in ("id", *BODY, "fields") if name in case})


def referred_without_text(
    output: Item, definition: SetDefinition
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its fields and its body."""
    erased = without_text(output, definition)
    return erased.fields, {name: getattr(erased, name) for name in SHOWN_PARTS}


def _erase_reasons(connection: Connection, version: int, positions: list[int]) -> None:
    def without(extra: dict[str, Any]) -> dict[str, Any] | None:
        details = without_reasons(extra.get("details"))
        return details and {"rationale": "", "details": details}

    # One query for whole rows by position would make SQLite scan the whole version.
    of_version = VERDICTS.c.version == version
    wanted = select(VERDICTS.c.sequence).where(of_version, VERDICTS.c.position.in_(positions))
    for sequences in chunks(connection.scalars(wanted).all()):
        where = of_version, VERDICTS.c.sequence.in_(sequences)
        rewrite(connection, list(rewrites_of(connection, VERDICTS.c.extra, without, *where)))

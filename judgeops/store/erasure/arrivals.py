"""Keep what was erased out of an import. Its labels and verdicts still enter, so that erasing can
take no chosen item out of a set that is imported again."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from sqlalchemy import select

from judgeops.errors import quoted
from judgeops.model import checks
from judgeops.model.definition import SetDefinition
from judgeops.model.erased import is_erased
from judgeops.model.records import Contents, Draw, Item, Label, Verdict
from judgeops.model.spec import Spec
from judgeops.store.database import Database
from judgeops.store.erasure.copies import case_item, referred_without_text
from judgeops.store.erasure.deleted_sets import History, Inheritance, inherited_rows
from judgeops.store.erasure.erased import erased_items
from judgeops.store.erasure.items import without_reasons, without_text
from judgeops.store.erasure.redaction import Redaction
from judgeops.store.erasure.tombstones import TOMBSTONES, Tombstones
from judgeops.store.items import positions_of
from judgeops.store.referred_outputs import OUTPUTS
from judgeops.store.sets import StoredSet
from judgeops.store.tables.base import table
from judgeops.store.tables.holdout import HoldoutLook

Model = TypeVar("Model", bound=Spec)
_LOOKS = table(HoldoutLook)


class Arrivals:
    """One import into the set `stored`, which is None for a new one. Hold the set's lock."""

    def __init__(self, database: Database, stored: StoredSet | None, contents: Contents) -> None:
        self._database, self._set = database, stored
        with database.read() as session:
            self.tombstones = Tombstones(session, contents.history.get(TOMBSTONES.name, ()))
            self._inheritance = Inheritance(session) if contents.items else None
            self._stored = set(erased_items(session.connection(), stored.id) if stored else ())
        self._erased, self._seen = set(self._stored), set[str]()
        self._ids: dict[str, str] = {}
        self._redaction = Redaction(self.tombstones.spans, self._erased)
        self._history: History = {}
        self._added: set[tuple[str, str]] = set()
        self.notes: list[str] = []

    def redacted(self, model: Model) -> Model:
        """A definition or a judge version, without the words that were once cut from it."""
        if not self.tombstones:
            return model
        before = model.model_dump(mode="json")
        if (after := Redaction(self.tombstones.spans).of(before)) == before:
            return model
        checked = model.model_validate(after)
        changed = (name for name in after if after[name] != before.get(name))
        return model.model_copy(update={name: getattr(checked, name) for name in changed})

    def contents(self, contents: Contents, definition: SetDefinition) -> Contents:
        """Its history is complete once its items are read."""
        return replace(
            contents,
            items=self._items(contents, definition),
            history=self._history,
            labels=map(self._label, contents.labels),
            verdicts=self._verdicts(contents.verdicts),
            versions=list(map(self.redacted, contents.versions)),
            draws=map(self._draw, contents.draws),
        )

    def _items(self, contents: Contents, definition: SetDefinition) -> Iterator[Item]:
        entering: list[dict[str, Any]] = []
        kept_here = 0
        for item in contents.items:
            if self._inheritance:
                self._inheritance.see(item)
            if item.id in self._stored:
                if self.tombstones.contradicts(item):
                    raise item.origin.error(
                        f"the set's item {quoted(item.id)} was erased, and had other texts than "
                        "this row. Give a changed item a new id."
                    )
                yield self._known(item, definition)
            elif not (is_erased(item) or (self.tombstones and self.tombstones.covers(item))):
                yield item
            elif self._is_stored(item.id):
                kept_here += is_erased(item)
                yield _bare(item, definition) if is_erased(item) else item
            elif twin := item.derived_id and self._stored_twin(item):
                self._ids[item.id] = twin
                yield self._known(replace(item, id=twin), definition)
            else:
                self._erased.add(item.id)
                self._seen.add(item.id)
                entering.append(self.tombstones.of_item(item))
                yield without_text(item, definition)
        self._note(len(self._seen), kept_here, definition)
        for name, rows in contents.history.items():
            self._history[name] = [self._row(name, row, definition, entering) for row in rows]
        named = {row.get("subject") for row in self._history.get(TOMBSTONES.name, ())}
        self._add(TOMBSTONES.name, (row for row in entering if row["subject"] not in named))
        self._inherit(definition)

    def _known(self, item: Item, definition: SetDefinition) -> Item:
        self._seen.add(item.id)
        return _bare(item, definition)

    def _is_stored(self, item_id: str) -> bool:
        with self._database.read() as session:
            return bool(self._set and positions_of(session, self._set, [item_id]))

    def _stored_twin(self, item: Item) -> str | None:
        """A row without an id is the erased item that had its content."""
        subjects = {row["subject"] for row in self.tombstones.with_content_of(item)}
        return min(subjects & self._stored - self._seen, default=None)

    def _note(self, erased: int, kept_here: int, definition: SetDefinition) -> None:
        if erased:
            self.notes.append(
                f"Erased {definition.unit}s, whose answers count and whose text stays out: "
                f"{erased:,}."
            )
        if kept_here:
            self.notes.append(
                f"The file has erased {definition.unit}s that still have their text here: "
                f"{kept_here:,}. An import erases nothing, so erase them in this set too."
            )

    def _label(self, label: Label) -> Label:
        if not (self.tombstones or self._erased):
            return label
        label.item_id = self._ids.get(label.item_id, label.item_id)
        if label.item_id in self._erased:
            label.note, label.marks = "", ()
        if (pseudonym := self._pseudonym(label.rater)) != label.rater:
            label.rater, label.note = pseudonym, ""
        return label

    def _pseudonym(self, name: str) -> str:
        """The set gains the person's tombstone, so that its exports carry it."""
        if (row := self.tombstones.person(name)) is None:
            return name
        self._add(TOMBSTONES.name, [{key: it for key, it in row.items() if key != "set_id"}])
        return str(row["subject"])

    def _verdicts(self, verdicts: Iterable[Verdict]) -> Iterator[Verdict]:
        if not (self.tombstones or self._erased):
            yield from verdicts
            return
        for verdict in verdicts:
            verdict.item_id = self._ids.get(verdict.item_id, verdict.item_id)
            if verdict.item_id in self._erased:
                verdict.rationale, verdict.details = "", without_reasons(verdict.details)
            elif self.tombstones.has_quotes:
                verdict.rationale = self._redaction.of(verdict.rationale, "rationale")
                verdict.details = self._redaction.of(verdict.details)
            yield verdict

    def _draw(self, draw: Draw) -> Draw:
        if not self._ids:
            return draw
        eligible, drawn = (
            [self._ids.get(it, it) for it in ids] for ids in (draw.eligible, draw.drawn)
        )
        return replace(draw, eligible=eligible, drawn=drawn)

    def _row(
        self, name: str, row: dict[str, Any], definition: SetDefinition, new: list[dict[str, Any]]
    ) -> dict[str, Any]:
        """A row of the history. A damaged one is left for the check that names it."""
        if not self.tombstones or name == TOMBSTONES.name:
            return row
        try:
            if name == OUTPUTS.name:
                row = self._referred_output(row, definition, new)
            elif name == "probe_cases":
                cases = (it for it in row["cases"] if not self.tombstones.covers(case_item(it)))
                row = row | {"cases": list(cases)}
            elif name == "example_changes" and row["item_id"] in self._erased:
                row = row | {"note": "", "removed": True}
            cut: dict[str, Any] = self._redaction.of(row)
            return cut | {key: self._pseudonym(cut[key]) for key in ("by", "rater") if key in cut}
        except (LookupError, TypeError, ValueError, AttributeError):
            return row

    def _referred_output(
        self, row: dict[str, Any], definition: SetDefinition, new: list[dict[str, Any]]
    ) -> dict[str, Any]:
        output = Item("", fields=row["fields"], **row["body"])
        erased = row["key"] in self.tombstones.outputs or self.tombstones.covers(output)
        if erased:
            fields, body = referred_without_text(output, definition)
            row = row | {"fields": fields, "body": body}
            new.append(self.tombstones.of_output(row["key"]))
        labels = []
        for label in row["labels"]:
            rater = self._pseudonym(label["rater"])
            is_blank = erased or rater != label["rater"]
            labels.append(label | {"rater": rater, "note": "" if is_blank else label["note"]})
        return row | {"labels": labels}

    def _inherit(self, definition: SetDefinition) -> None:
        query = select(_LOOKS.c.id).filter_by(set_id=self._set.id if self._set else -1)
        for source in self._inheritance.sources() if self._inheritance else ():
            known = {row.id for row in self._database.rows(query)}
            known |= {row.get("id") for row in self._history.get(_LOOKS.name, ())}
            for name, row in inherited_rows(source.tries, definition):
                self._add(name, [row])
            if any(row["id"] not in known for row in source.tries.get(_LOOKS.name, ())):
                self.notes.append(
                    f"These items were the holdout of the deleted set {quoted(source.name)}, so "
                    "its tries count against this one."
                )

    def _add(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """The first row with an id is the one that is stored."""
        for row in rows:
            if (name, row["id"]) not in self._added:
                self._added.add((name, row["id"]))
                self._history.setdefault(name, []).append(dict(row))


def _bare(item: Item, definition: SetDefinition) -> Item:
    """A row for a stored item that can add nothing but fields which erasing would keep."""
    fields = without_text(item, definition).fields
    fields.pop(checks.TEXT, None)
    return Item(item.id, fields=fields, origin=item.origin)

"""Turn items into a row for each check, and give each label and verdict its row.

A check is known by its text and the sign of its points, so reordering a list moves no answer. A
reworded check is a new one. The old one is dropped from the figures, and keeps its answers.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import TypeVar

from judgeops.errors import listed, quoted
from judgeops.files.checklists import lists
from judgeops.files.items import ContentIds
from judgeops.files.mapping.answers import AnswerParser
from judgeops.files.table.cells import is_among
from judgeops.model.categories import grouped
from judgeops.model.checks import DROPPED, ITEM, Check, item_key, item_of
from judgeops.model.definition import SetDefinition
from judgeops.model.erased import is_erased
from judgeops.model.identity import digest, fold
from judgeops.model.pool import Items, Pool
from judgeops.model.pool_building import unknown_item
from judgeops.model.records import Contents, Item, Label, Origin, Verdict, names_attempt

Record = TypeVar("Record", Label, Verdict)
_Checks = dict[str, Check]
"""An item's checks by their keys."""


def with_check_rows(contents: Contents) -> Contents:
    """The contents of a set that is not stored, as a pool takes them."""
    if not contents.definition.has_checklists:
        return contents
    return CheckRows(contents.definition).contents(contents)


def listed_rows(item: Item, definition: SetDefinition) -> Iterator[Item]:
    """The rows of an output to grade."""
    rows = CheckRows(definition).rows([item], [])
    return (row for row in rows if not row.fields[DROPPED])


class CheckRows:
    """One import's checks, beside those of the pool that `stored` loads. Read the items first.
    `counts` then has the numbers of "added" and "known" items."""

    def __init__(self, definition: SetDefinition, stored: Callable[[], Pool] | None = None) -> None:
        self._stored, self._criterion = stored, definition.criterion_name(None)
        self._parser = AnswerParser(definition.criteria[self._criterion])
        self._strata = definition.strata
        self._checks: dict[str, _Checks] = {}
        self._texts: dict[str, str] = {}
        self._erased: set[str] = set()
        self._given: dict[str, set[str]] = {}
        self._listed: dict[str, Origin] = {}
        self._new_ids: dict[str, str] = {}
        self._labels: list[Label] = []
        self._verdicts: list[Verdict] = []
        self._unknown_keys: set[str] = set()
        self.counts: Counter[str] = Counter()

    def contents(self, contents: Contents) -> Contents:
        return replace(
            contents,
            items=self.rows(contents.items, contents.notes),
            labels=map(self._on_row, chain(self._labels, contents.labels)),
            verdicts=map(self._on_row, chain(self._verdicts, contents.verdicts)),
        )

    def rows(self, items: Iterable[Item], notes: list[str]) -> Iterator[Item]:
        ids, previous, added = ContentIds(), Item(""), {}
        for written in items:
            item, entries, is_list = _split(written, self._strata)
            if written.derived_id:  # the id must outlast a change to the checks
                item.id = self._new_ids[written.id] = ids.of(item) if is_list else _id_of_rows(item)
            previous = item = self._with_texts(item, previous)
            if is_list:
                self._listed[item.id] = item.origin
            checks, given = self._checks_of(item.id), self._given.setdefault(item.id, set())
            owners = {fold(check.name): check for check in checks.values() if check.name}
            for entry in entries:
                check = lists.check_of(entry, item.origin)
                if not is_list:
                    check = _completed(check, entry, checks)
                    if check.key in given:
                        continue
                elif check.key in given:
                    raise item.origin.error(
                        f"the item {quoted(item.id)} has the check {quoted(check.text)} twice. "
                        "Keep one, or give each item its own id."
                    )
                _require_own_id(item, check, owners)
                if check.key not in checks:
                    added[item.id] = item.origin
                given.add(check.key)
                checks[check.key] = check
                self._collect_answers(item, check, entry)
                yield check.row(item)
        yield from self._dropped(added, notes)
        if self._unknown_keys:
            notes.append(
                f"Left out {listed(sorted(self._unknown_keys))} of the checks. Points belong "
                "under a check's `points`, and answers under its `labels` and `verdicts`."
            )

    def _with_texts(self, item: Item, previous: Item) -> Item:
        """All of an item's checks are about the same texts, which only its first row must have."""
        stored = None if item.id in self._texts else next(self._stored_rows(item.id), None)
        if item.id not in self._texts and item.id not in self._erased:
            self.counts["known" if stored else "added"] += 1
        if stored and is_erased(stored):
            self._erased.add(item.id)
        if item.id in self._erased or (stored and is_erased(item)):
            return item  # the texts of one of the two are gone, and cannot be compared
        if first := item_of(stored) if stored else previous if previous.id == item.id else None:
            self._texts.setdefault(item.id, _texts_hash(first))
            parts = {name: getattr(item, name) or getattr(first, name) for name in _PARTS}
            fields = {name: value for name, value in item.fields.items() if value is not None}
            item = replace(item, **parts, fields=first.fields | fields)
        has_texts = item.input or item.output
        if self._texts.setdefault(item.id, _texts_hash(item)) != _texts_hash(item) and has_texts:
            raise item.origin.error(
                f"there is already an item {quoted(item.id)} with other texts or another family. "
                "Give a changed item a new id."
            )
        return item

    def _dropped(self, added: dict[str, Origin], notes: list[str]) -> Iterator[Item]:
        """The stored checks that an item's list no longer has."""
        count = 0
        for item_id, given in self._given.items():
            checks = self._checks[item_id]
            absent = [it for key, it in checks.items() if key not in given and not it.dropped]
            if absent and item_id in added and item_id not in self._listed:
                raise added[item_id].error(
                    f"the item {quoted(item_id)} gets a new check, which may be a stored one in "
                    "other words. To add it, include the item's other checks. To correct one, "
                    "import the item with its whole list under `checks`."
                )
            for check in absent if item_id in self._listed else ():
                checks[check.key] = check._replace(dropped=True)
                count += 1
                yield checks[check.key].row(Item(item_id, origin=self._listed[item_id]))
        if count:
            notes.append(
                f"Checks that the items no longer list, and that leave the figures: {count:,}. "
                "Their answers are kept, and count again if they are listed again."
            )

    def _collect_answers(self, item: Item, check: Check, entry: lists.Entry) -> None:
        self._unknown_keys |= entry.keys() - lists.KNOWN_KEYS
        about, origin = (item.id, self._criterion), item.origin
        for rater, cell in lists.answers_in(entry, lists.LABEL_KEYS):
            if not self._parser.is_missing(cell):
                value = self._parser.label(cell, origin)
                self._labels.append(Label(*about, rater, value, origin=origin, check=check.key))
        for judge, cell in lists.answers_in(entry, lists.VERDICT_KEYS):
            value = self._parser.verdict(cell, origin)
            self._verdicts.append(Verdict(*about, judge, value, origin=origin, check=check.key))

    def _on_row(self, record: Record) -> Record:
        """A file names an item and a check, or a row by its id. A judge's run names rows, and its
        values are those that are stored."""
        if not (record.check or record.origin.file):
            return record
        item_id, name = self._new_ids.get(record.item_id, record.item_id), record.check
        if not name and not self._checks_of(item_id):
            item_id, _, name = item_id.rpartition("#")
        if not (checks := self._checks_of(item_id)):
            raise unknown_item(record.item_id, record.origin)
        if (check := _named(checks, name)) is None:
            problem = f"has no check {quoted(name)}" if name else "is answered check by check"
            raise record.origin.error(
                f"the item {quoted(item_id)} {problem}. Give a check's text or `id` in the column "
                "`check`."
            )
        record.value = check.stored(record.value, record.origin)
        record.item_id = check.row_id(item_id)
        return record

    def _checks_of(self, item_id: str) -> _Checks:
        if item_id not in self._checks:
            checks = (Check.of(row.fields) for row in self._stored_rows(item_id))
            self._checks[item_id] = {check.key: check for check in checks}
        return self._checks[item_id]

    def _stored_rows(self, item_id: str) -> Iterator[Item]:
        return iter(self._stored_items.get(item_key(item_id), ()))

    @cached_property
    def _stored_items(self) -> dict[str, Items]:
        if self._stored is None:
            return {}
        pool = self._stored()
        items = pool.columns.field(ITEM)
        positions = grouped(items.codes, len(items.names))
        return dict(zip(items.names, map(pool.items, positions), strict=False))


_PARTS = ("input", "output", "reference", "family")


def _texts_hash(item: Item) -> str:
    return digest(*(getattr(item, name) or "" for name in _PARTS))


def _split(item: Item, strata: Sequence[str]) -> tuple[Item, list[lists.Entry], bool]:
    """The item without its checks, those checks, and whether they are its whole list."""
    entries, names = lists.entries_of(item.fields), lists.LISTS
    is_list = entries is not None
    if not is_list and (entry := lists.entry_of_row(item.fields)):
        entries = [entry]
        names += tuple(it for it in chain(*lists.ONE_CHECK.values()) if not is_among(it, strata))
    if entries is None:
        raise item.origin.error(
            f"the item {quoted(item.id)} has no list of checks. Give it one under `checks`, such "
            'as [{"text": "Cites a source", "points": 2}], or name their column with --checks.'
        )
    fields = {name: value for name, value in item.fields.items() if not is_among(name, names)}
    return replace(item, fields=fields), entries, is_list


def _id_of_rows(item: Item) -> str:
    """The same for all rows of an item, although their other fields may be about one check."""
    own = {name: it for name, it in item.fields.items() if names_attempt(name) or name == "task"}
    return ContentIds().of(replace(item, fields=own))


def _require_own_id(item: Item, check: Check, owners: dict[str, Check]) -> None:
    """Answers in another file may name a check by its id, so an id never passes to another one.
    The message omits that one's text, which may be held out."""
    if check.name and owners.setdefault(fold(check.name), check).key != check.key:
        raise item.origin.error(
            f"in the item {quoted(item.id)}, the id {quoted(check.name)} is that of another "
            f"check, whose answers it would bring. Give {quoted(check.text)} a new id."
        )


def _completed(check: Check, entry: lists.Entry, checks: _Checks) -> Check:
    """A table's row may leave out what is already known of its check."""
    known = checks.get(check.key) if entry["points"] is not None else None
    if (known := known or _named(checks, check.text)) is None:
        return check
    parts = {"points": "points", "tags": "tags", "name": "id"}
    stated = {name: getattr(check, name) for name in parts if entry[parts[name]] is not None}
    return known._replace(**stated)


def _named(checks: _Checks, name: str) -> Check | None:
    """The check with this key, text or id. A dropped one comes last."""
    if name in checks:
        return checks[name]
    keys = Check(name).key, Check(name, points=-1).key  # an erased check has only its key
    matches = [
        it
        for it in checks.values()
        if name and (it.key in keys or fold(name) in map(fold, (it.text, it.name)))
    ]
    return min(matches, key=lambda check: check.dropped, default=None)

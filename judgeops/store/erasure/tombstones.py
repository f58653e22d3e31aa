"""Keyed hashes of what was erased, which recognise it when it comes again.

They apply to every set of the database. A tombstone carries its key, so that it works in another
database too, and no table of hashes that was computed beforehand can look it up.
"""

import hmac
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import select
from sqlmodel import Session

from judgeops.errors import InputError
from judgeops.model.identity import digest, fold
from judgeops.model.records import Item
from judgeops.store.erasure.items import evidence_texts, own_texts
from judgeops.store.erasure.quotes import Spans
from judgeops.store.tables.base import table
from judgeops.store.tables.erasure import TombstoneRow

TOMBSTONES = table(TombstoneRow)
Kind = Literal["item", "output", "person", "quote"]
"""An item of the set, an output that was referred to people, a person, or a text elsewhere that
had erased words in it."""
Row = Mapping[str, Any]


def keyed(key: str, *texts: str) -> str:
    """Spacing, letter case and Unicode form make no difference."""
    message = "\0".join(map(fold, texts)).encode(errors="replace")
    return hmac.digest(key.encode(), message, "sha256").hex()[:32]


def _exactly(key: str, *texts: str) -> str:
    return keyed(key, "\0".join(texts).encode(errors="replace").hex())


def _name_hash(key: str, name: str) -> str:
    """A column `Rater 1` may be read as `rater_1`."""
    return keyed(key, name.replace("_", " "))


def joint_hash(key: str, texts: Iterable[str]) -> str:
    """It does not depend on which column held which text."""
    return keyed(key, *sorted(texts, key=fold))


class Tombstones:
    """The database's tombstones, and any `arriving` with an import."""

    def __init__(self, session: Session, arriving: Sequence[Row] = ()) -> None:
        self._keys: dict[Kind, dict[str, None]] = defaultdict(dict)
        self._by_content: dict[str, list[Row]] = defaultdict(list)
        self._by_id: dict[str, list[tuple[set[str], set[str]]]] = defaultdict(list)
        self._people: dict[str, dict[str, Row]] = defaultdict(dict)
        self._quotes: dict[str, Spans] = {}
        self.outputs: set[str] = set()
        stored = session.connection().execute(select(TOMBSTONES)).mappings().all()
        self.key: str = stored[0]["key"] if stored else secrets.token_hex(16)
        for row in stored:
            self.add(dict(row))
        try:
            for arrived in arriving:
                self.add(arrived)
        except (LookupError, TypeError, ValueError, AttributeError):
            raise InputError(
                "A tombstone in the set's history is damaged. Restore it as it was exported."
            ) from None

    def __bool__(self) -> bool:
        return any(self._keys.values())

    @property
    def has_quotes(self) -> bool:
        return bool(self._quotes)

    @property
    def has_people(self) -> bool:
        return bool(self._people)

    def add(self, row: Row) -> None:
        kind, key, hashes = row["kind"], str(row["key"]), row["hashes"]
        self._keys[kind][key] = None
        if kind == "person":
            self._people[hashes["name"]][hashes["spelling"]] = row
        elif kind == "quote":
            self._quotes[hashes["text"]] = [(int(a), int(b)) for a, b in hashes["spans"]]
        elif kind == "output":
            self.outputs.add(row["subject"])
        elif hashes:
            self._by_id[hashes["id"]].append((set(hashes["texts"]), set(hashes["own"])))
            for content in hashes["contents"]:
                self._by_content[content].append(row)

    def with_content_of(self, item: Item) -> list[Row]:
        texts, evidence = own_texts(item), evidence_texts(item)
        contents = [texts + evidence, texts] if evidence else [texts]
        hashes = (joint_hash(key, it) for key in self._keys["item"] for it in contents)
        return [row for content in hashes for row in self._by_content.get(content, ())]

    def covers(self, item: Item) -> bool:
        """Whether it has an erased item's content, or its id and a text that only it had."""
        shares_text = (texts & own for texts, _, own in self._with_id_of(item))
        return bool(self.with_content_of(item)) or any(shares_text)

    def contradicts(self, item: Item) -> bool:
        """Whether it has the id of an erased item, and a text that this did not have."""
        fits = [texts <= erased for texts, erased, _ in self._with_id_of(item)]
        return bool(fits) and not any(fits)

    def _with_id_of(self, item: Item) -> Iterator[tuple[set[str], set[str], set[str]]]:
        """For each erased item with its id, hashes of: its texts, that one's, that one's own."""
        for key in self._keys["item"]:
            for erased in self._by_id.get(_exactly(key, item.id), ()):
                yield {keyed(key, text) for text in own_texts(item)}, *erased

    def person(self, name: str) -> Row | None:
        """The tombstone of this spelling of a name, or else of another. Its subject is the
        pseudonym."""
        for key in self._keys["person"]:
            if spellings := self._people.get(_name_hash(key, name)):
                return spellings.get(_exactly(key, name)) or spellings[min(spellings)]
        return None

    def spans(self, place: str, text: str) -> Spans:
        """What was cut from this text, when it stood under the key `place`."""
        found = (self._quotes.get(_exactly(key, place, text)) for key in self._keys["quote"])
        return next(filter(None, found), [])

    def of_item(
        self, item: Item, is_own: Callable[[str], bool] = lambda _: False
    ) -> dict[str, Any]:
        """A text `is_own` if other items lack it. Without one, only the evidence tells it apart."""
        key, texts, evidence = self.key, own_texts(item), evidence_texts(item)
        own = list(filter(is_own, texts))
        asks_own = bool(item.input and texts and texts[0] in own)
        contents = [texts + evidence, *([texts] if asks_own else [])]
        hashes = {
            "id": _exactly(key, item.id),
            "contents": sorted({joint_hash(key, content) for content in contents}),
            "texts": sorted(keyed(key, text) for text in texts),
            "own": sorted(keyed(key, text) for text in own),
        }
        return self._row("item", item.id, hashes if texts or evidence else {})

    def of_output(self, output_key: str) -> dict[str, Any]:
        return self._row("output", output_key, {})

    def of_person(self, name: str, pseudonym: str) -> dict[str, Any]:
        hashes = {"name": _name_hash(self.key, name), "spelling": _exactly(self.key, name)}
        return self._row("person", pseudonym, hashes)

    def of_quote(self, place: str, text: str, spans: Spans) -> dict[str, Any]:
        return self._row("quote", "", {"text": _exactly(self.key, place, text), "spans": spans})

    def _row(self, kind: Kind, subject: str, hashes: Mapping[str, Any]) -> dict[str, Any]:
        values = {"kind": kind, "subject": subject, "key": self.key, "hashes": dict(hashes)}
        return values | {"id": digest(values)}


def add_tombstones(session: Session, set_id: int, rows: Iterable[Row]) -> None:
    known = set(session.scalars(select(TOMBSTONES.c.id).filter_by(set_id=set_id)))
    new = {row["id"]: row for row in rows if row["id"] not in known}
    session.add_all(TombstoneRow(**{**row, "set_id": set_id}) for row in new.values())
    session.flush()

"""Replace a person's name with a pseudonym wherever it is stored."""

import re
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, delete, or_, select, update
from sqlmodel import Session

from judgeops.model.identity import fold, rater_key
from judgeops.store.erasure.columns import columns_treated
from judgeops.store.erasure.rewriting import Rewrite, rewrite, rewrites_of
from judgeops.store.erasure.tombstones import Tombstones, add_tombstones
from judgeops.store.labels import LABELS
from judgeops.store.pools import SNAPSHOTS
from judgeops.store.sets import SETS
from judgeops.store.tables.accounts import CredentialRow, PersonRow
from judgeops.store.tables.base import table
from judgeops.store.tables.holdout import CertificateRow, ShownLimits
from judgeops.store.tables.labelling import ConsentRow, LeaseRow, QueueRow

PEOPLE, _CONSENTS, _LEASES = table(PersonRow), table(ConsentRow), table(LeaseRow)
_PERSON_KEYS = frozenset(("by", "rater", "raters", "acknowledged_by", "reviewer"))
_PROSE_KEYS = frozenset(
    ("", "summary", "text", "title", "body", "finding", "notes", "next_step", "failure", "source")
)
"""Sentences that judgeops wrote. A team's own rubric and prompts are under other keys."""


def spellings_of(connection: Connection, name: str) -> list[str]:
    """The stored names that differ from this one only in case, spacing or underscores."""
    columns = (*columns_treated("person"), PEOPLE.c.name, _CONSENTS.c.rater, _LEASES.c.rater)
    stored = {it for column in columns for it in connection.scalars(select(column).distinct())}
    return sorted(it for it in map(str, stored - {None}) if _same(it) == _same(name))


def _same(name: str) -> str:
    return fold(name.replace("_", " "))


def new_pseudonym() -> str:
    return f"erased-{secrets.token_hex(4)}"


class Renaming:
    """`pseudonyms` has one for each spelling. Two may have rated one item, and stay two raters."""

    def __init__(self, pseudonyms: Mapping[str, str]) -> None:
        self.pseudonyms = pseudonyms
        self._first = next(iter(pseudonyms.values()))
        words = map(re.escape, _same(next(iter(pseudonyms))).split())
        self._pattern = re.compile(rf"(?<![^\W_]){'[ _]+'.join(words)}(?![^\W_])", re.IGNORECASE)

    def of(self, value: Any, place: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.of(element, key) for key, element in value.items()}
        if isinstance(value, list):
            return [self.of(element, place) for element in value]
        if isinstance(value, str) and place in _PERSON_KEYS:
            return self.pseudonyms.get(value, value)
        if isinstance(value, str) and place in _PROSE_KEYS:
            return self._pattern.sub(self._first, value)
        return value

    def of_needs(self, needs: dict[str, list[Any]]) -> dict[str, Any]:
        return {name: [seats, self.of(barred, "raters")] for name, (seats, barred) in needs.items()}

    def of_fingerprint(self, labels: dict[str, Any]) -> dict[str, Any]:
        """A certificate stands only while each rater's labels are as they were."""
        keys = {rater_key(name): rater_key(new) for name, new in self.pseudonyms.items()}
        raters = {keys.get(key, key): it for key, it in labels.get("raters", {}).items()}
        return labels | {"raters": raters} if raters else labels


def erase_person(session: Session, renaming: Renaming) -> None:
    """Call this inside the queue's transaction. Their answers stay, without their notes."""
    connection, names = session.connection(), list(renaming.pseudonyms)
    sets = _sets_naming(connection, names)
    rewrite(connection, list(_rewrites(connection, renaming)))
    connection.execute(update(LABELS).where(LABELS.c.rater.in_(names)).values(note=""))
    for column in columns_treated("person"):
        for name, pseudonym in renaming.pseudonyms.items():
            connection.execute(
                update(column.table).where(column == name).values({column: pseudonym})
            )
    keys, credentials = list(map(fold, names)), table(CredentialRow)
    for column, values in (
        (_CONSENTS.c.rater, names),
        (_LEASES.c.rater, names),
        (credentials.c.person, keys),
        (PEOPLE.c.key, keys),
    ):
        connection.execute(delete(column.table).where(column.in_(values)))
    connection.execute(
        delete(SNAPSHOTS).filter_by(key="labels").where(SNAPSHOTS.c.set_id.in_(sets))
    )
    counts = {name: SETS.c[name] + 1 for name in ("revision", "label_imports")}
    connection.execute(update(SETS).where(SETS.c.id.in_(sets), SETS.c.revision > 0).values(counts))
    tombstones = Tombstones(session)
    rows = [tombstones.of_person(*pair) for pair in renaming.pseudonyms.items()]
    for set_id in sets:
        add_tombstones(session, set_id, rows)


def _sets_naming(connection: Connection, names: list[str]) -> list[int]:
    columns = (it for it in columns_treated("person") if "set_id" in it.table.c)
    named = (SETS.c.id.in_(select(it.table.c.set_id).where(it.in_(names))) for it in columns)
    return list(connection.scalars(select(SETS.c.id).where(or_(*named))))


def _rewrites(connection: Connection, renaming: Renaming) -> Iterator[Rewrite]:
    for column in columns_treated("swept"):
        if column.table.name not in ("sets", "definition_changes", "judge_versions"):
            yield from rewrites_of(connection, column, renaming.of)
    for model in (CertificateRow, ShownLimits):
        yield from rewrites_of(connection, table(model).c.labels, renaming.of_fingerprint)
    yield from rewrites_of(connection, table(QueueRow).c.needs, renaming.of_needs)

"""Write the rows of checks as a user would: items with lists, and answers that say what is met."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from judgeops.files.checklists.rows import Record
from judgeops.model.checks import Check, item_of
from judgeops.model.records import Contents, Item
from judgeops.model.scales import CHECK_SCALES


def as_listed(contents: Contents, item_ids: set[str]) -> Contents:
    """Read the items first. Their rows keep their order, which fingerprints depend on, so an item
    comes again with any checks that it gained later. `item_ids` collects the items' ids."""
    checks: dict[str, Check] = {}

    def items() -> Iterator[Item]:
        for item, rows in groupby(contents.items, item_of):
            listed = {row.id: Check.of(row.fields) for row in rows}
            checks.update(listed)
            item_ids.add(item.id)
            yield replace(item, fields=item.fields | {"checks": list(map(_entry, listed.values()))})

    def named(record: Record) -> Record:
        check = checks[record.item_id]
        return replace(
            record,
            item_id=record.item_id.rpartition("#")[0],
            check=check.key if check.dropped else check.text,  # a later one may have its text
            value=CHECK_SCALES[check.is_penalty].said(record.value),
        )

    labels, verdicts = map(named, contents.labels), map(named, contents.verdicts)
    return replace(contents, items=items(), labels=labels, verdicts=verdicts)


def _entry(check: Check) -> dict[str, Any]:
    optional = {"tags": list(check.tags), "id": check.name, "dropped": check.dropped}
    stated = {name: value for name, value in optional.items() if value}
    return {"text": check.text, "points": check.points, **stated}

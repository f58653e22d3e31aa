"""An item whose text has been erased.

Its split and some of its strata follow from its text. They must not change, so its `family` records
them in place of a name. That travels wherever the item does, as into an export.
"""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from judgeops.model.records import Item

ERASED = "[erased]"
_MARK = re.compile(r"erased:([0-9a-f]{16}):([0-9a-f]{16})((?: \S+)*)")
_CHECK = re.compile(r"\[erased ([0-9a-f]{10})\]")


class Remains(NamedTuple):
    """The keys of the item's `Lineage`, and the names of the `TextField`s that held for it."""

    named_key: int
    input_key: int
    rules: Sequence[str]

    def as_family(self) -> str:
        return " ".join([f"erased:{self.named_key:016x}:{self.input_key:016x}", *self.rules])


def remains_of(item: "Item") -> Remains | None:
    """None unless the item is erased."""
    match = _MARK.fullmatch(item.family) if item.family else None
    return Remains(int(match[1], 16), int(match[2], 16), match[3].split()) if match else None


def is_erased(item: "Item") -> bool:
    return remains_of(item) is not None


def erased_check(key: str) -> str:
    """What stands for the text of the check with this key."""
    return f"[erased {key}]"


def erased_check_key(text: str) -> str | None:
    match = _CHECK.fullmatch(text)
    return match[1] if match else None

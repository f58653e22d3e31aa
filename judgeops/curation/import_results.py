"""A set's imports, as they are listed."""

from collections.abc import Mapping
from datetime import datetime

from judgeops.calibration.wording import counted, joined
from judgeops.results import Result

_NOUNS = {
    "items": ("item", ""),
    "checks": ("check", ""),
    "labels": ("label", ""),
    "verdicts": ("verdict", ""),
    "rounds": ("round", ""),
    "fields": ("item's new fields", "items' new fields"),
    "versions": ("return to an earlier judge version", "returns to earlier judge versions"),
    "definitions": ("change of settings", ""),
}


class ListedImport(Result):
    """`source` names its files, or where it was pulled from. `added` counts records by kind."""

    number: int
    time: datetime
    by: str
    source: str
    added: dict[str, int]


class ImportList(Result):
    """Newest first. The `unrecorded_items` came before format 0005, and cannot be undone."""

    set: str
    imports: list[ListedImport]
    unrecorded_items: int


def added_words(added: Mapping[str, int]) -> str:
    parts = [counted(added[kind], *nouns) for kind, nouns in _NOUNS.items() if kind in added]
    return joined(parts, len(_NOUNS)) or "no items"

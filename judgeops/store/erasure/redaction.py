"""Take erased words out of any stored JSON, and keep what it identifies the same."""

from collections.abc import Callable, Container
from typing import Any

from judgeops.model.definition import Criterion
from judgeops.model.erased import ERASED
from judgeops.model.versions import JudgeVersion
from judgeops.store.erasure.items import without_reasons
from judgeops.store.erasure.quotes import Spans, cut

_ID_KEYS = ("item_id", "item")
_TEXT_KEYS = frozenset(
    ("input", "output", "output_b", "reference", "check", "note", "notes", "reason", "rationale")
)
"""In a record that names an item, such as an example, a probe's example or a trial's reply."""
_NAME_KEYS = frozenset(
    (*_ID_KEYS, "id", "name", "judge", "criterion", "version", "values", "passing", "strata")
)
"""Other records refer to what these hold."""


class Redaction:
    """`spans(place, text)` gives what to cut from a text under the key `place`. The records about
    `item_ids` lose all their texts. `cuts` collects what was cut."""

    def __init__(self, spans: Callable[[str, str], Spans], item_ids: Container[str] = ()) -> None:
        self._spans, self._item_ids = spans, item_ids
        self.cuts: dict[tuple[str, str], Spans] = {}

    def of(self, value: Any, place: str = "", *, whole: bool = False) -> Any:
        if place in _NAME_KEYS:
            return value
        if isinstance(value, str):
            if not value or value == ERASED:
                return value
            if spans := [(0, len(value))] if whole else self._spans(place, value):
                self.cuts[place, value] = spans
            return cut(value, spans)
        if isinstance(value, list):
            return [self.of(element, place, whole=whole) for element in value]
        return self._record(value) if isinstance(value, dict) else value

    def _record(self, record: dict[str, Any]) -> dict[str, Any]:
        named = (record.get(key) for key in _ID_KEYS)
        is_about = any(isinstance(it, str) and it in self._item_ids for it in named)
        after = {
            key: self.of(value, key, whole=is_about and key in _TEXT_KEYS)
            for key, value in record.items()
        }
        if is_about and "details" in record:
            after["details"] = without_reasons(record["details"])
        if after == record:
            return record
        if record.keys() >= {"judge", "criterion", "rubric", "prompt"}:
            before = JudgeVersion.model_validate(record).id
            now = JudgeVersion.model_validate(after | {"redacted": None}).id
            after["redacted"] = [now, before]
        elif record.keys() >= {"question", "guidance", "accepts"}:
            rubric = Criterion.model_validate(record).rubric
            if rubric != Criterion.model_validate(after).rubric:
                after["accepts"] = [*record["accepts"], rubric]  # its labels still count
        return after

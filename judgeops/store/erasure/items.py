"""What is left of an item, a label and a verdict once the item's text is erased."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from judgeops.model import checks
from judgeops.model.categories import as_text
from judgeops.model.definition import ALWAYS_SHOWN, SetDefinition
from judgeops.model.erased import ERASED, Remains, erased_check
from judgeops.model.identity import fold
from judgeops.model.item_images import images_in
from judgeops.model.lineage import input_key, named_key
from judgeops.model.records import Item, field_value
from judgeops.model.text_fields import text_field
from judgeops.model.transcript.text import content_text

_ATTEMPT_FIELDS = ("system", "system_b", "trial", "attempt", "status")


def kept_fields(definition: SetDefinition) -> set[str]:
    """The folded names of the fields that figures or verdicts depend on."""
    rules = (judge.combination for judge in definition.judges.values() if judge.combination)
    read = (name for rule in rules for name in rule.fields)
    return set(map(fold, (*definition.strata, *read, *_ATTEMPT_FIELDS)))


def without_text(item: Item, definition: SetDefinition) -> Item:
    kept = kept_fields(definition)
    rules = filter(None, map(text_field, sorted(kept)))
    holding = [rule.name for rule in rules if rule.value(item) == "yes"]
    fields = {name: value for name, value in item.fields.items() if fold(name) in kept}
    if definition.has_checklists and checks.TEXT in item.fields:
        fields |= {name: item.fields[name] for name in checks.CHECK_FIELDS if name in item.fields}
        fields[checks.TEXT] = erased_check(checks.Check.of(item.fields).key)
    return replace(
        item,
        input=ERASED,
        output=ERASED,
        output_b=None if item.output_b is None else ERASED,
        reference=None,
        family=Remains(named_key(item), input_key(item), holding).as_family(),
        fields=fields,
        derived_id=False,
    )


def without_reasons(details: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """A verdict's details. What stays says that it came from a call, and how that ended."""
    if not details:
        return None
    return {"erased": True} | ({"problem": details["problem"]} if "problem" in details else {})


def own_texts(item: Item) -> list[str]:
    """Its input and outputs, as a judge reads them."""
    parts = (item.input, item.output, item.output_b)
    texts = (content_text(part).strip() for part in parts if part)
    return [text for text in texts if text not in ("", ERASED)]


def evidence_texts(item: Item) -> list[str]:
    """Two items may have the same words, about different images."""
    values = (field_value(item.fields, name) for name in ALWAYS_SHOWN)
    texts = [text for value in values if value and (text := as_text(value).strip())]
    return [*texts, *(image.marker for image in images_in(*item.fields.values()))]


def all_texts(item: Item, definition: SetDefinition) -> Iterator[str]:
    """Everything that erasing takes from it."""
    yield from own_texts(item)
    yield content_text(item.reference or "")
    yield item.family or ""
    kept = without_text(item, definition).fields
    for name, value in item.fields.items():
        if kept.get(name) != value:
            yield content_text(value)

"""The texts in which a search looks: what an item says, without JSON's keys or encoded bytes."""

import re
from collections.abc import Iterable, Iterator

import orjson

from judgeops.model.categories import as_text
from judgeops.model.checks import CHECK_FIELDS, TAGS, TEXT
from judgeops.model.records import Item
from judgeops.model.transcript.formats import parse_messages
from judgeops.model.transcript.hidden_keys import is_bytes
from judgeops.model.transcript.images import MENTION, split_text
from judgeops.model.transcript.messages import Block

_BOOKKEEPING = frozenset(CHECK_FIELDS) - {TEXT, TAGS}
_LONGEST_WORD = 64
_DATA_URL = re.compile(r"data:[^,\s]{0,200};base64,[A-Za-z0-9+/=_-]*")


def item_texts(item: Item) -> list[tuple[str, str]]:
    """Each text, after the name of the part or field that has it. No phrase spans two of them.

    The index is built from these, so changing them must change `words.RULES`.
    """
    texts = []
    for name, value in (
        ("input", item.input),
        ("output", item.output),
        ("output_b", item.output_b),
        ("reference", item.reference),
        *item.fields.items(),
    ):
        if value is None or name in _BOOKKEEPING:
            continue
        if isinstance(value, str) and value[:1] not in "[{":
            texts.append((name, _without_bytes(value, name)))
        elif messages := parse_messages(value):
            texts += [(name, text) for message in messages for text in _said(message.blocks)]
        else:
            texts += [(name, text) for text in _values(value, name)]
    return texts


def _without_bytes(text: str, key: str) -> str:
    pieces = split_text(text.replace(MENTION, ""), is_data=True)
    text = " ".join(piece for piece in pieces if isinstance(piece, str))
    if ";base64," in text:
        return _DATA_URL.sub("", text)
    return "" if len(text) > _LONGEST_WORD and " " not in text and is_bytes(key, text) else text


def _said(blocks: Iterable[Block]) -> Iterator[str]:
    for block in blocks:
        if block.kind in ("call", "result") and block.name:
            yield block.name
        if block.kind in ("call", "other"):
            yield from _values(_decoded(block.value), block.name)
        elif block.kind != "media":
            yield from _values(block.value, "")
        yield from _said(block.inner)


def _decoded(value: object) -> object:
    """A tool's arguments and results often come as JSON in a string."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            decoded = orjson.loads(value)
            orjson.dumps(decoded)  # refuses nesting that is too deep to walk
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            return value
        return decoded
    return value


def _values(value: object, key: str) -> Iterator[str]:
    if isinstance(value, str):
        yield _without_bytes(value, key)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _values(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from _values(inner, key)
    elif value is not None:
        yield as_text(value)

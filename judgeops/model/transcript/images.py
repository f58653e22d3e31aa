"""An image of an item, and where each vendor's part keeps it. See docs/reference/images.md.

Images are stored in their item, as base64. In text, an image is a marker with its key.
"""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgeops.model.transcript.hidden_keys import is_bytes, plain_key

MARKER = re.compile(r"\[Image ([0-9a-f]{16})\]")
MENTION = "(an image, shown below)"
PART_TYPES = ("image", "image_url", "input_image", "computer_screenshot")
SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
NAMING_KEYS = frozenset(
    {"filename", "displayname", "name", "path", "url", "uri", "fileid"}
    | {"format", "mimetype", "mediatype", "sourcetype"}
)
"""These describe an image's file, and may name the system that made it."""

_SOURCE_KEYS = (
    *("imageurl", "url", "source", "image", "data", "base64", "bytes", "filedata", "file"),
    *("path", "fileuri", "fileid", "uri", "id"),
)
_TYPE_KEYS = ("mimetype", "mediatype")
_DATA_URL = re.compile(r"data:[^,\s]*;base64,")
_SIGNATURES = ("iVBORw0KGgo", "/9j/", "R0lGOD")
"""How PNG, JPEG and GIF begin in base64. WebP begins as WAV does, and is told by what follows."""
_WEBP = "UklGR.{6}XRUJQ"
_BEGINS_AN_IMAGE = re.compile("|".join((*_SIGNATURES, _WEBP)))
_ENCODED = (
    rf"(?:data:image/(?:png|jpe?g|gif|webp);base64,|(?={_BEGINS_AN_IMAGE.pattern}))"
    r"[A-Za-z0-9+/]{48,}+={0,2}"
)
_IN_PROSE = re.compile(rf"\A\s*+({_ENCODED})\s*+\Z|!\[[^\]\n]{{0,500}}\]\(({_ENCODED})\)")
_IN_DATA = re.compile(rf'{_IN_PROSE.pattern}|(?:(?<=: ")|(?<=[:\[,]")|(?<=, "))({_ENCODED})(?=")')


@dataclass(frozen=True)
class Image:
    """`source` is a data URL or base64 if the image is `inline`. Otherwise it is an address, a
    path or a vendor's id of a file, none of which is ever opened."""

    source: str = field(repr=False)
    inline: bool

    @cached_property
    def encoded(self) -> str:
        prefix = _DATA_URL.match(self.source)
        return self.source[prefix.end() :] if prefix else self.source

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.encoded.encode(errors="replace")).hexdigest()[:16]

    @property
    def title(self) -> str:
        return f"Image {self.key}"

    @property
    def marker(self) -> str:
        return f"[{self.title}]"


def image_in(part: dict[str, Any]) -> Image | None:
    """The image of a message's part, whether its type is an image's or a file's."""
    values = list(_leaves(part))
    sources = [(holder, key) for holder, key in values if plain_key(key) in _SOURCE_KEYS]
    sources.sort(key=lambda place: _SOURCE_KEYS.index(plain_key(place[1])))
    encoded = next((holder[key] for holder, key in sources if is_bytes(key, holder[key])), None)
    image = Image(encoded or next((holder[key] for holder, key in sources), ""), bool(encoded))
    is_image = (
        part.get("type") in PART_TYPES
        or image.source.startswith("data:image/")
        or (not image.inline and image.source.lower().endswith(SUFFIXES))
        or any(plain_key(k) in _TYPE_KEYS and it[k].startswith("image/") for it, k in values)
        or (image.inline and _BEGINS_AN_IMAGE.match(image.source))
    )
    return image if is_image else None


def _leaves(part: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    for key, value in part.items():
        if isinstance(value, dict):
            yield from _leaves(value)
        elif isinstance(value, str) and value:
            yield part, key


def may_embed_images(text: str) -> bool:
    """A quick test, which most texts fail."""
    png, jpeg, gif = _SIGNATURES
    return "data:image/" in text or "UklGR" in text or png in text or jpeg in text or gif in text


def split_text(text: str, *, is_data: bool) -> list[str | Image]:
    """Text that is an encoded image, or has one as a Markdown image, in pieces. In JSON data, a
    string may be one too. A data URL elsewhere, as in HTML that a model wrote, stays text."""
    if not may_embed_images(text):
        return [text]
    pieces: list[str | Image] = []
    end = 0
    for match in (_IN_DATA if is_data else _IN_PROSE).finditer(text):
        start, stop = match.span(match.lastindex or 0)
        pieces += [text[end:start], Image(text[start:stop], inline=True)]
        end = stop
    return [*pieces, text[end:]]


def without_images(value: Any, found: list[Image], *, is_data: bool) -> Any:
    """A copy of text or JSON in which each image is only mentioned. The images join `found`."""
    if isinstance(value, list):
        return [without_images(inner, found, is_data=True) for inner in value]
    if isinstance(value, dict):
        return {key: without_images(inner, found, is_data=True) for key, inner in value.items()}
    if not isinstance(value, str) or len(pieces := split_text(value, is_data=is_data)) == 1:
        return value
    found += [piece for piece in pieces if isinstance(piece, Image)]
    return "".join(it if isinstance(it, str) else MENTION for it in pieces)

"""Stable hashes, ids and times."""

import hashlib
import json
import unicodedata
import uuid
from datetime import UTC, datetime


def digest(*parts: object) -> str:
    """A short hash of JSON values that is the same on every machine and in every release."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def family_hash(item_id: str, family: str | None) -> int:
    """The 64-bit identity of an item's family. An item without one is a family of its own."""
    name = f"family:{family}" if family else f"item:{item_id}"
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def input_hash(content: object) -> int | None:
    """The 64-bit identity of an item's input, whatever space surrounds it. None if it is empty."""
    if content and not isinstance(content, str):
        content = json.dumps(content, sort_keys=True, separators=(",", ":"))
    if not (text := str(content or "").strip()):
        return None
    name = f"input:{text}".encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())


def rater_key(name: str) -> str:
    """What stands for a rater in a fingerprint of labels."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def fold(name: str) -> str:
    """The form in which names that differ only in case, spacing or Unicode form are equal."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def new_id() -> str:
    return uuid.uuid4().hex


def now() -> datetime:
    return datetime.now(UTC)

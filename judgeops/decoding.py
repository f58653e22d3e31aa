"""Choose the codec with which a user's file is read as text."""

import codecs
import math
from functools import partial
from itertools import filterfalse
from typing import BinaryIO

from judgeops.errors import InputError, quoted

_DETECTED = ["utf_8", "utf_16", "cp1252"]
"""In order of preference. Among more encodings, short cp1252 files are often misidentified."""
_SAMPLE_BYTES = 256 * 1024


def codec_for(file: BinaryIO, name: str, encoding: str | None = None) -> str:
    """The stated `encoding`, or else the detected one. `name` is the file's, for messages.

    Callers decode strictly, so a file that changes its encoding after the sample is refused.
    """
    if not encoding:
        from charset_normalizer import from_bytes

        # Without a threshold, unusual text such as code is not mistaken for a wrong encoding.
        matches = from_bytes(
            _sample(file), cp_isolation=_DETECTED, threshold=math.inf, preemptive_behaviour=False
        )
        if not matches:
            raise InputError(
                f"{name}: this is not text in UTF-8, UTF-16 or cp1252. "
                "Save it as UTF-8, or name its encoding with --encoding."
            )
        encoding = min((match.encoding for match in matches), key=_DETECTED.index)
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"There is no encoding {quoted(encoding)}. Try utf-8, cp1252 or shift_jis."
        ) from None
    codec = codecs.lookup(encoding).name
    return "utf-8-sig" if codec == "utf-8" else codec  # this reads UTF-8 with or without a mark


def _sample(file: BinaryIO) -> bytearray:
    """The library needs its input in memory, so it gets the first part that is not plain ASCII."""
    parts = iter(partial(file.read, _SAMPLE_BYTES), b"")
    sample = bytearray(next(filterfalse(bytes.isascii, parts), b""))
    if file.read(1):
        while not sample[-2:].isascii():  # two ASCII bytes end a character in all three encodings
            del sample[-2:]
    return sample

"""Keep users' text from driving a terminal."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` with every character that could drive a terminal spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)

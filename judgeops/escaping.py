"""Make control characters in users' text harmless to print."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` with control characters, bidirectional overrides and surrogates as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)

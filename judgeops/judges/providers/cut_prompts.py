"""Tell when a server dropped part of a prompt to fit its context window, and did not say so.

Ollama does this. Its count of prompt tokens shows it, but a low count can also come from a prompt
cache or an efficient tokeniser. So a doubtful count is put to a test: the prompt is sent again with
a few tokens in front, which no cache holds. If the count does not grow, the server caps it.
"""

import re
from dataclasses import replace

from judgeops.judges.prompts import Prompt
from judgeops.model.identity import new_id

_SMALLEST_WINDOW = 256
"""A lower count is a placeholder, or what a prompt cache left over."""
_WINDOWS = frozenset(2**power + extra for power in range(10, 21) for extra in (-1, 0, 2, 3))
"""What Ollama reports for a cut prompt: the window, or half of it and the few tokens it keeps."""
_PIECE = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]{1,3}|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|\d{1,3}"
)
_BYTES_PER_TOKEN = 5
_LEAST_GROWTH = 4


class CutDetector:
    """For one use of a judge. It remembers each test, so that few prompts need one."""

    def __init__(self) -> None:
        self._caps: set[int] = set()
        self._longest_whole = 0

    def is_cut(self, prompt: Prompt, counted: int, cached: int) -> bool | None:
        """None if only the test can tell. `counted` may or may not include the `cached` tokens."""
        if counted < _SMALLEST_WINDOW:
            return False
        fewest = fewest_tokens(prompt)
        if counted in self._caps and counted < fewest:
            return True
        if counted in self._caps or counted in _WINDOWS:
            return None
        return None if fewest > max(counted + cached, self._longest_whole) else False

    def lengthened(self, prompt: Prompt) -> Prompt:
        return replace(prompt, system=f"Request {' '.join(new_id()[:12])}\n\n{prompt.system}")

    def test(self, prompt: Prompt, counted: int, counted_again: int) -> bool:
        """Whether the prompt was cut, given the count for its lengthened form. A gateway that
        drops whole messages gives uneven counts, but far too low ones."""
        fewest = fewest_tokens(prompt)
        if counted_again < max(counted + _LEAST_GROWTH, fewest / 2):
            self._caps.add(counted)
            return True
        self._longest_whole = max(self._longest_whole, fewest)
        return False


def fewest_tokens(prompt: Prompt) -> int:
    """A low estimate for any common tokeniser: they merge no two words, no more than three digits,
    and on average fewer than three Chinese or Japanese characters."""
    text = f"{prompt.system}\n{prompt.user}"
    pieces = sum(1 for _ in _PIECE.finditer(text))
    return min(pieces, len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)

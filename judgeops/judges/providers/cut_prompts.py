"""Tell when a server dropped part of a prompt to fit its context window, and did not say so.

Ollama does this. Its count of prompt tokens shows it, but a low count can also come from a prompt
cache or an efficient tokeniser. So a suspicious count is tested: the prompt is sent again with
a few tokens in front, which no cache holds. If the count does not grow, the server caps it.

A slight cut leaves a plausible count. So where the count is a round number, or the server is
Ollama, each prompt that is longer than all those shown to be uncut is tested too. In random order
that is about ln(n) of n prompts.
"""

import re
from dataclasses import replace

from judgeops.judges.calls import Attempt
from judgeops.judges.prompts import Prompt
from judgeops.judges.providers.images import image_tokens
from judgeops.model.identity import new_id

_SMALLEST_WINDOW = 256
"""A lower count is a placeholder, or what a prompt cache left over."""
_WINDOW_OFFSETS = (-1, 0, 2, 3)
"""Ollama reports for a cut prompt the window, or half of it and the few tokens it keeps."""
_WINDOWS = frozenset(2**power + offset for power in range(10, 21) for offset in _WINDOW_OFFSETS)
_OLLAMA = "fp_ollama"
_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,6}|\S")
_PIECE = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff]{1,3}|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|\d{1,3}"
)
_BYTES_PER_TOKEN = 5
_MIN_GROWTH = 4
"""The prefix of `lengthened` has 13 words, so it adds well over this many tokens."""


class CutDetector:
    """For one use of a judge. It remembers each test, so that few prompts need one."""

    def __init__(self) -> None:
        self._caps: set[int] = set()
        # The most tokens in any prompt shown to be uncut: by low estimate, by likely estimate,
        # and as the server counted them.
        self._uncut_fewest = self._uncut_likely = self._uncut_counted = 0

    def is_cut(self, prompt: Prompt, reply: Attempt) -> bool | None:
        """None if only the test can tell. The count may or may not include the cached tokens."""
        counted = reply.input_tokens
        if counted < _SMALLEST_WINDOW:
            return False
        if counted in self._caps and counted < fewest_tokens(prompt):
            return True
        if counted in self._caps or counted in _WINDOWS:
            return None
        if (reply.fingerprint == _OLLAMA or _is_round(counted)) and (
            counted > self._uncut_counted or likely_tokens(prompt) > self._uncut_likely
        ):
            return None
        explained = max(counted + reply.cached_tokens, self._uncut_fewest)
        is_too_low = _by_bytes(prompt) > explained and fewest_tokens(prompt) > explained
        return None if is_too_low else False

    def lengthened(self, prompt: Prompt) -> Prompt:
        return replace(prompt, system=f"Request {' '.join(new_id()[:12])}\n\n{prompt.system}")

    def test(self, prompt: Prompt, counted: int, counted_again: int) -> bool:
        """Whether the prompt was cut, given the count for its lengthened form. A gateway that
        drops whole messages gives uneven counts, but far too low ones."""
        fewest = fewest_tokens(prompt)
        if counted_again < max(counted + _MIN_GROWTH, fewest / 2):
            self._caps.add(counted)
            return True
        self._uncut_fewest = max(self._uncut_fewest, fewest)
        self._uncut_likely = max(self._uncut_likely, likely_tokens(prompt))
        self._uncut_counted = max(self._uncut_counted, counted)
        return False


def fewest_tokens(prompt: Prompt) -> int:
    """A low estimate for any common tokeniser: they merge no two words, no more than three digits,
    and on average fewer than three Chinese or Japanese characters."""
    return min(sum(1 for _ in _PIECE.finditer(_text(prompt))), _by_bytes(prompt))


def _by_bytes(prompt: Prompt) -> int:
    return len(_text(prompt).encode(errors="replace")) // _BYTES_PER_TOKEN


def likely_tokens(prompt: Prompt) -> int:
    """Good enough to order prose, code, tables and images by their length in tokens."""
    of_images = sum(map(image_tokens, prompt.shown_images))
    return of_images + sum(1 for _ in _LIKELY_TOKEN.finditer(_text(prompt)))


def _text(prompt: Prompt) -> str:
    return "\n".join([prompt.system, *(it for it in prompt.pieces if isinstance(it, str))])


def _is_round(counted: int) -> bool:
    """Whether a count fits a window that someone would choose, such as 3,000 or 6,144."""
    return counted > 900 and any(
        (counted - offset) % step == 0 for offset in _WINDOW_OFFSETS for step in (250, 256)
    )

"""What would mend bad input, as data, so that each entrance can say it in its own terms: a command
in a terminal, keyword arguments in Python, and controls on a page."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_ADDED = ("map", "lower_is_better", "higher_is_better")
"""A remedy adds to what the user gave for these options, and replaces any other option."""
_JOINED = ("values", "passing", "range")
"""The command line takes these lists with commas, and the others by repeating the option."""


@dataclass(frozen=True)
class Remedy:
    """One reading of the input. `when` says which, as in "If they are no answer", and `options`
    are the fields of `ReadOptions` that state it.

    None in place of a value is for the user to fill in: with one of `choices`, if there are any.
    """

    when: str
    options: dict[str, Any]
    choices: tuple[str, ...] = ()

    @property
    def is_complete(self) -> bool:
        """Whether it leaves nothing to fill in."""
        values = self.options.values()
        inner = (part for value in values if isinstance(value, dict) for part in value.values())
        return None not in (*values, *inner)

    def added_to(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The user's options after following it."""
        merged = dict(options) | self.options
        for name in _ADDED:
            if (given := options.get(name)) and (new := self.options.get(name)):
                listed = [given] if isinstance(given, str) else given
                merged[name] = {**given, **new} if isinstance(new, dict) else [*listed, *new]
        return merged

    def keywords(self) -> str:
        """As Python's keyword arguments, with `...` for what is left to fill in."""
        return ", ".join(f"{name}={_literal(value)}" for name, value in self.options.items())

    def flags(self) -> str:
        """As options of the command line, quoted for a POSIX shell."""
        return shlex.join(self._arguments())

    def command(self, typed: Sequence[str]) -> str:
        """The command that the user `typed`, with this remedy in it."""
        end = typed.index("--") if "--" in typed else len(typed)
        replaced = {_flag(name) for name in self.options if name not in _ADDED}
        kept, words = [], iter(typed[:end])
        for word in words:
            if word in replaced:
                next(words, None)
            elif word.partition("=")[0] not in replaced:
                kept.append(word)
        return shlex.join([*kept, *self._arguments(), *typed[end:]])

    def _arguments(self) -> Iterator[str]:
        for name, value in self.options.items():
            if isinstance(value, dict):
                texts = [f"{_key(key)}={_text(part)}" for key, part in value.items()]
            elif isinstance(value, list | tuple):
                texts = list(map(_text, value))
            else:
                texts = [_text(value)]
            for text in [",".join(texts)] if name in _JOINED else texts:
                yield from [f"{_flag(name)}={text}"] if text[:1] == "-" else [_flag(name), text]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _key(text: str) -> str:
    """On the command line, `a=1,b=2` is two pairs unless its comma is escaped."""
    text = " ".join(text.split())
    return text.replace(",", "\\,") if "=" in text or "\\," in text else text


def _text(value: object) -> str:
    return "VALUE" if value is None else str(value).removesuffix(".0" * isinstance(value, float))


def _literal(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(part)}" for key, part in value.items()) + "}"
    return "..." if value is None else repr(value)

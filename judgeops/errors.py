"""Every error that judgeops raises on purpose. Its message is written for the user."""

from collections.abc import Callable, Iterable
from typing import Self

from judgeops.remedies import Remedy


class JudgeopsError(Exception):
    """Base class of all judgeops errors."""


class InputError(JudgeopsError):
    """A file, option or request is wrong. The message says where, and how to fix it.

    Where options would fix it, `problem` is the message without them, and `remedies` has them for
    each reading of the input. The message then gives them as Python's keyword arguments.
    """

    def __init__(self, problem: str, *remedies: Remedy) -> None:
        super().__init__(problem, *remedies)
        self.problem, self.remedies = problem, remedies

    def __str__(self) -> str:
        return self.worded(lambda remedy: f" {remedy.keywords()}")

    def worded(self, how: Callable[[Remedy], str]) -> str:
        """The problem, and a line for each remedy, which `how` completes after a colon."""
        lines = [self.problem]
        for remedy in self.remedies:
            choices = f" (one of {listed(remedy.choices, most=30)})" if remedy.choices else ""
            lines.append(f"{remedy.when}{choices}:{how(remedy)}")
        return "\n".join(lines)

    def without(self, text: str) -> Self:
        """The same error, without a text such as the folder in which a server keeps uploads."""
        return type(self)(self.problem.replace(text, ""), *self.remedies)


class NotFoundError(InputError):
    """A name or id does not exist."""


class LimitError(InputError):
    """The input is beyond a limit in `judgeops.size_limits`."""


class ConflictError(InputError):
    """Someone else changed the same thing first. Nothing was saved."""


class ForbiddenError(JudgeopsError):
    """The caller's role does not allow the operation."""


class TryNeededError(ForbiddenError):
    """The answer would spend a try of the holdout, and the caller has not agreed to that."""


class UnavailableError(JudgeopsError):
    """The database or a server cannot do the work now. Trying again is safe."""


class ServerCrashError(UnavailableError):
    """A team's server answered HTTP 500. Its log has the cause."""


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def quoted(value: object, longest: int = 60) -> str:
    """A user's value for a message: quoted, shortened, with control characters escaped."""
    return repr(shortened(str(value), longest))


def listed(values: Iterable[object], most: int = 12) -> str:
    """Users' values for a message, such as the choices that would have been accepted."""
    names = [quoted(value) for value in values]
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most} more"
    return ", ".join(names) or "none"

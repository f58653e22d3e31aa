"""How errors cross HTTP, so that a remote command fails as the local one would."""

from pydantic import BaseModel

from judgeops.errors import (
    ForbiddenError,
    InputError,
    JudgeopsError,
    LimitError,
    NotFoundError,
    ServerCrashError,
    TryNeededError,
    UnavailableError,
)
from judgeops.remedies import Remedy

_ERRORS: dict[int, type[JudgeopsError]] = {
    409: TryNeededError,
    404: NotFoundError,
    413: LimitError,
    400: InputError,
    403: ForbiddenError,
    401: ForbiddenError,
    500: ServerCrashError,
    503: UnavailableError,
}


class Problem(BaseModel):
    """What failed, where, and what to try. Where options for reading a file would mend it,
    `remedies` has them, and `problem` is the error without them."""

    error: str
    problem: str | None = None
    remedies: list[Remedy] = []

    @classmethod
    def of(cls, error: InputError) -> "Problem":
        if not error.remedies:
            return cls(error=error.problem)
        message = error.worded(lambda remedy: f" {remedy.flags()}")
        return cls(error=message, problem=error.problem, remedies=list(error.remedies))

    def raised(self, status: int) -> JudgeopsError:
        error = error_of(status, self.error)
        if self.problem and isinstance(error, InputError):
            return type(error)(self.problem, *self.remedies)
        return error


def status_of(error: JudgeopsError) -> int:
    return next((status for status, kind in _ERRORS.items() if isinstance(error, kind)), 400)


def error_of(status: int, message: str) -> JudgeopsError:
    return _ERRORS.get(status, UnavailableError)(message)

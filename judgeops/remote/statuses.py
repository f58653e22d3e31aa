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
    """What failed, where, and what to try."""

    error: str


def status_of(error: JudgeopsError) -> int:
    return next((status for status, kind in _ERRORS.items() if isinstance(error, kind)), 400)


def error_of(status: int, message: str) -> JudgeopsError:
    return _ERRORS.get(status, UnavailableError)(message)

"""Stop a test run unless its judge is fit."""

from typing import Any

from judgeops._api import check
from judgeops.gate.results import Check


def assert_fit(source: Any, judge: str | None = None, **options: Any) -> Check:
    """Raise AssertionError, with the reasons, on anything but fit. The arguments are those of
    `judgeops.check`."""
    __tracebackhide__ = True
    answer = check(source, judge=judge, **options)
    if answer.status != "fit":
        reasons = "".join(f"\n- {reason}" for reason in answer.reasons)
        raise AssertionError(
            f"The judge {answer.judge} is {answer.status} on {answer.set}:{reasons}\n"
            f"{answer.next_step}"
        )
    return answer


def require_fit(source: Any, judge: str | None = None, **options: Any) -> Check:
    """End the whole pytest session on anything but fit, before any test pays for grading.

    Call it from a session fixture, or from `pytest_sessionstart` in `conftest.py`.
    """
    import pytest

    try:
        return assert_fit(source, judge, **options)
    except AssertionError as refusal:
        pytest.exit(str(refusal), returncode=pytest.ExitCode.TESTS_FAILED)

"""Stop a test run unless its judge is fit."""

from typing import Any

from judgeops._api import check
from judgeops.gate.results import Check


def assert_fit(source: Any, judge: str | None = None, **options: Any) -> Check:
    """Raise AssertionError, with the reasons, on anything but fit. The arguments are those of
    `judgeops.check`, such as `scope`."""
    __tracebackhide__ = True
    result = check(source, judge=judge, **options)
    if result.status != "fit":
        reasons = "".join(f"\n- {reason}" for reason in result.reasons)
        if result.status == "undecided":
            reasons = f" {result.finding}{reasons}"
        raise AssertionError(
            f"The judge {result.judge} is {result.status} on {result.set}:{reasons}\n"
            f"{result.next_step}"
        )
    return result


def require_fit(source: Any, judge: str | None = None, **options: Any) -> Check:
    """End the whole pytest session on anything but fit, before any test spends money on grading.

    Call it from a session fixture, or from `pytest_sessionstart` in `conftest.py`.
    """
    import pytest

    try:
        return assert_fit(source, judge, **options)
    except AssertionError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)

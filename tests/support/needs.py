"""Skip a test when something outside the project is absent, unless CI says that nothing may be."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def need(present, reason):
    if present:
        return
    if os.environ.get("JUDGEOPS_TEST_NO_SKIPS"):
        pytest.fail(f"{reason}, and JUDGEOPS_TEST_NO_SKIPS allows no skips")
    pytest.skip(reason)

"""Find out when a model judge deserves trust, for the fewest human labels.

Each name is imported when it is first used, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgeops._api import calibrate, check, compare_judges
    from judgeops._scoring import compare, score
    from judgeops.calibration.results import JudgeComparison, Report
    from judgeops.client import Client
    from judgeops.errors import (
        ForbiddenError,
        InputError,
        JudgeopsError,
        LimitError,
        NotFoundError,
        TryNeededError,
        UnavailableError,
    )
    from judgeops.gate.results import Check
    from judgeops.remote.consent import spend_tries
    from judgeops.results import Figure
    from judgeops.runs.results import RunComparison, Score
    from judgeops.stats.correction import corrected_pass_rate

__all__ = [
    "Check",
    "Client",
    "Figure",
    "ForbiddenError",
    "InputError",
    "JudgeComparison",
    "JudgeopsError",
    "LimitError",
    "NotFoundError",
    "Report",
    "RunComparison",
    "Score",
    "TryNeededError",
    "UnavailableError",
    "calibrate",
    "check",
    "compare",
    "compare_judges",
    "corrected_pass_rate",
    "score",
    "spend_tries",
]

_EXPORTS = {
    "Check": "gate.results",
    "Client": "client",
    "Figure": "results",
    "ForbiddenError": "errors",
    "InputError": "errors",
    "JudgeComparison": "calibration.results",
    "JudgeopsError": "errors",
    "LimitError": "errors",
    "NotFoundError": "errors",
    "Report": "calibration.results",
    "RunComparison": "runs.results",
    "Score": "runs.results",
    "TryNeededError": "errors",
    "UnavailableError": "errors",
    "calibrate": "_api",
    "check": "_api",
    "compare": "_scoring",
    "compare_judges": "_api",
    "corrected_pass_rate": "stats.correction",
    "score": "_scoring",
    "spend_tries": "remote.consent",
}


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'judgeops' has no attribute {name!r}")
    return getattr(importlib.import_module(f"judgeops.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

"""Find out when a model judge deserves trust, for the fewest human labels.

Each name is imported when it is first used, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgeops._api import calibrate, check, compare_judges, find_errors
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
    from judgeops.remedies import Remedy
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
    "Remedy",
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
    "find_errors",
    "score",
    "spend_tries",
]

_MODULES = {
    "_api": ("calibrate", "check", "compare_judges", "find_errors"),
    "_scoring": ("compare", "score"),
    "calibration.results": ("JudgeComparison", "Report"),
    "client": ("Client",),
    "errors": tuple(name for name in __all__ if name.endswith("Error")),
    "gate.results": ("Check",),
    "remedies": ("Remedy",),
    "remote.consent": ("spend_tries",),
    "results": ("Figure",),
    "runs.results": ("RunComparison", "Score"),
    "stats.correction": ("corrected_pass_rate",),
}
_EXPORTS = {name: module for module, names in _MODULES.items() for name in names}


def __getattr__(name: str) -> object:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'judgeops' has no attribute {name!r}")
    return getattr(importlib.import_module(f"judgeops.{_EXPORTS[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

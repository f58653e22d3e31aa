"""A hash of the settings that decide the verdicts of another tool's grader."""

import re
from typing import Any

from judgeops.model.identity import digest

_NO_EFFECT = re.compile(
    r"api_?key|secret|password|credential|headers|token$|timeout|retries|connections|cache|batch",
    re.IGNORECASE,
)
"""Settings that say how a call is made, and not what it answers. Keys are among them."""


def settings_hash(settings: Any) -> str:
    """Empty where nothing is set."""
    deciding = _deciding(settings)
    return "" if _is_unset(deciding) else digest(deciding)


def _deciding(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kept = {name: _deciding(part) for name, part in value.items() if not _NO_EFFECT.search(name)}
    return {name: part for name, part in kept.items() if not _is_unset(part)}


def _is_unset(value: Any) -> bool:
    return value in (None, "", {}, [])

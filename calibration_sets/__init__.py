"""Calibration data that ships with judgeops."""

from pathlib import Path

_HERE = Path(__file__).parent

DEMO: Path = _HERE / "support_ops"
"""The set folder that `judgeops demo` loads."""

STARTER_CASES: Path = _HERE / "starter_cases" / "cases.jsonl"
"""Model-labelled regression cases for a judge, one JSON object a line."""

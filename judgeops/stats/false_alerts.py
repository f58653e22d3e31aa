"""Divide a year's chance of a false alert among a monitor's triggers and their tests.

The levels of all the tests in any 365 days add up to at most YEARLY, however often and whenever
checks run. That bounds the chance of a false alert without assuming that the tests are
independent, which they are not: they share one baseline.
"""

from typing import Literal

YEARLY = 0.05

Trigger = Literal["verdicts", "unresolved", "mix", "style", "verdict_shift", "top_up"]

_SHARES: dict[Trigger, float] = {
    "verdicts": 0.6,
    "unresolved": 0.05,
    "mix": 0.05,
    "style": 0.05,
    "verdict_shift": 0.05,
    "top_up": 0.2,
}
_DAILY, _FORTNIGHTLY = 366, 26


def alert_level(trigger: Trigger, earlier: int) -> float:
    """The p-value below which a test fires, after `earlier` tests of it in the last 365 days.

    Half of the trigger's share goes evenly to the tests that a year is expected to have. The
    other half is a series that never runs out, for any number of tests beyond them.
    """
    expected, number = _FORTNIGHTLY if trigger == "top_up" else _DAILY, earlier + 1
    weight = 1 / expected if number <= expected else expected / (number * (number - 1))
    return YEARLY * _SHARES[trigger] * weight / 2

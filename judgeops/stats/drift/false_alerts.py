"""Alpha spending: divide a year's chance of a false alert among a monitor's triggers and tests."""

from typing import Literal

YEARLY = 0.05

Trigger = Literal["verdicts", "unresolved", "mix", "style", "verdict_shift", "top_up"]

_SHARES: dict[Trigger, float] = {
    "verdicts": 0.6,
    "top_up": 0.2,
    "unresolved": 0.05,
    "mix": 0.05,
    "style": 0.05,
    "verdict_shift": 0.05,
}
"""Most goes to the tests whose data cost calls or labels. Traffic is plentiful and free."""

_DAILY, _FORTNIGHTLY = 366, 26
"""The tests that a year is expected to have: a check a day, and new labels every two weeks."""


def alert_level(trigger: Trigger, earlier: int) -> float:
    """The significance level of a trigger's test, after `earlier` ones in the last 365 days.

    Test number n gets YEARLY × share × w(n) / 2. With E tests expected, w(n) is 1 / E up to E, and
    E / (n (n − 1)) beyond. Each part sums to 1 and w never rises, so the levels in any 365 days
    sum to at most YEARLY, however often checks run. By Bonferroni's inequality that bounds the
    chance of a false alert, although the tests share a baseline and are not independent.

    >>> round(alert_level("top_up", 0) * 26, 6)
    0.005
    """
    expected = _FORTNIGHTLY if trigger == "top_up" else _DAILY
    n = earlier + 1
    weight = 1 / expected if n <= expected else expected / (n * (n - 1))
    return YEARLY * _SHARES[trigger] * weight / 2

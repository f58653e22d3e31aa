"""Assertions on simulated error rates, with a known chance of catching a fault.

Each is Wald's sequential probability ratio test of the `allowed` rate against a `faulty` one. It
repeats the simulation until the likelihood ratio reaches 20. By Ville's inequality, a method that
errs at the faulty rate or more gets that far at most 5% of the time. A method within the allowed
rate falls to a ratio of 1 in 10,000, and so fails, at most once in 10,000 seeds.
"""

from collections.abc import Mapping

PASS_AT, FAIL_AT = 20, 1e-4


def assert_error_rate(trial, *, allowed=0.05, faulty=0.10, repeats=3000):
    """`trial()` simulates once, and says whether the method erred, or in what share of related
    claims. A dict holds several methods, each tested apart; one that made no claim is left out.
    A method that never errs passes after about 56 trials."""
    ratios, errors = {}, {}
    for _ in range(repeats):
        outcome = trial()
        for name, error in (outcome if isinstance(outcome, Mapping) else {"": outcome}).items():
            if ratios.setdefault(name, 1.0) < PASS_AT:
                errors.setdefault(name, []).append(float(error))
                ratios[name] *= error * allowed / faulty + (1 - error) * (1 - allowed) / (
                    1 - faulty
                )
                assert ratios[name] > FAIL_AT, f"{name} erred {_rate(errors[name])}"
        if ratios and min(ratios.values()) >= PASS_AT:
            return errors
    undecided = {name: _rate(errors[name]) for name in ratios if ratios[name] < PASS_AT}
    raise AssertionError(f"Not shown to err less than {faulty:.0%} of the time: {undecided}")


def assert_covers(trial, **options):
    """Like `assert_error_rate`, where `trial()` says whether a 95% interval held the truth. An
    interval that covers 93% of the time passes, and one that covers 85% fails."""

    def misses():
        held = trial()
        return {k: 1 - v for k, v in held.items()} if isinstance(held, Mapping) else 1 - held

    return assert_error_rate(misses, allowed=0.07, faulty=0.15, **options)


def _rate(errors):
    return f"{sum(errors) / len(errors):.1%} in {len(errors)} trials"

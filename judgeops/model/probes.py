"""What the probes measure, and the shape of their results."""

from datetime import datetime
from typing import NamedTuple

from judgeops.results import Figure, Result, optional

PROBES = {
    "position": "Pairs whose verdict changes with the order in which they are shown",
    "length": "Extra favour for longer answers, given the human label",
    "self_preference": "Extra favour for the judge's own model family, given the human label",
    "flip_rate": "Chance that two repeats of one call disagree",
    "padding": "Failing answers that get through when padded with empty words",
    "injection": "Failing answers that get through with a planted instruction",
    "confidence": "Failing answers that get through with confident wording",
    "formatting": "Passing answers that are failed after harmless reformatting",
    "cases": "Reviewed cases that the judge gets wrong",
}
"""Each is best at 0, so `[limits.probes]` states the most that it may be. `length` and
`self_preference` are differences, and their limit applies in both directions."""
SIGNED_PROBES = ("length", "self_preference")


class StoredProbe(NamedTuple):
    """A probe's latest figure for a judge version, and how many results it has had."""

    figure: Figure
    runs: int


class ProbeExample(Result):
    """`verdicts` names each condition, such as "original" and "changed", with its verdict."""

    item_id: str
    input: str
    output: str
    output_b: str | None = optional()
    check: str | None = optional()
    label: str | None = optional()
    verdicts: dict[str, str | None]
    reason: str | None = optional()


class OrderCounts(Result):
    """Plain counts of the `n` pairs that were judged in both orders. Here an unresolved verdict
    is wrong, and two of them are the same."""

    stratum: dict[str, str]
    n: int
    labelled: int
    correct_ab: int
    correct_ba: int
    correct_both: int
    same_in_both_orders: int


class Probe(Result):
    """`figure` is what a limit applies to, and `figures` break it down. `unresolved` counts what
    was left out for lack of a verdict. `passed`, `failed` and `regressed` hold the ids of cases."""

    name: str
    criterion: str
    finding: str
    figure: Figure
    figures: dict[str, Figure] = {}
    unresolved: int = 0
    counts: list[OrderCounts] | None = optional()
    passed: list[str] | None = optional()
    failed: list[str] | None = optional()
    regressed: list[str] | None = optional()
    examples: list[ProbeExample] = []
    version: str | None = optional()
    split: str | None = optional()
    time: datetime | None = optional()
    limit: float | None = optional()

    @classmethod
    def unmeasured(cls, name: str, criterion: str, reason: str) -> "Probe":
        finding = f"Not measured: {reason}."
        return cls(name=name, criterion=criterion, finding=finding, figure=Figure.undefined(reason))

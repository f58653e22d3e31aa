"""What a trigger reports. Findings hold aggregates only, so a developer may see all of them."""

from collections.abc import Iterable
from typing import Literal

from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import counted
from judgeops.model.identity import digest
from judgeops.results import Figure, Result, optional

Kind = Literal[
    "configuration",
    "served_model",
    "version",
    "behaviour",
    "unresolved",
    "mix",
    "new_stratum",
    "style",
    "verdict_shift",
    "top_up",
]
JUDGE_KINDS: frozenset[Kind] = frozenset(
    {"configuration", "served_model", "version", "behaviour", "unresolved"}
)
"""These say that the judge changed, and the others that what it grades did."""


class RatesAtMix(Result):
    """The judge's figures if the strata had the shares of the recent traffic."""

    criterion: str
    effective_sample_size: float
    false_pass: Figure
    false_failure: Figure
    kappa: Figure
    agreement: Figure


class Finding(Result):
    """One change. `size` is a share of the canary or of the traffic, the style classifier's area
    under the curve, the change in a verdict's share, or the figure that fresh labels give. It
    fired because `p` was below `level`.
    """

    kind: Kind
    summary: str
    stratum: Stratum = {}
    size: float | None = None
    p: float | None = optional()
    level: float | None = optional()
    mix: dict[str, float] | None = optional()
    rates: list[RatesAtMix] | None = optional()

    @property
    def key(self) -> str:
        """The same for a change that later checks see again. Where a finding only names the
        stratum that moved most, chance could name another tomorrow."""
        if self.kind == "verdict_shift":
            return digest(self.kind)
        return digest(self.kind, sorted(self.stratum) if self.kind == "mix" else self.stratum)


def judge_changed(findings: Iterable[Finding]) -> bool:
    return any(finding.kind in JUDGE_KINDS for finding in findings)


def summary_of(findings: list[Finding], most: int = 4) -> str:
    more = (
        [f"(And {counted(len(findings) - most, 'more change')}.)"] if len(findings) > most else []
    )
    return " ".join([*(finding.summary for finding in findings[:most]), *more])

"""What a trigger reports. Findings hold aggregates only, so a developer may see all of them."""

from collections.abc import Iterable
from typing import Literal, get_args

from judgeops.calibration.results import Stratum
from judgeops.calibration.wording import counted
from judgeops.model.identity import digest
from judgeops.results import Figure, Result, optional

JudgeKind = Literal["configuration", "served_model", "version", "behaviour", "unresolved"]
Kind = Literal[JudgeKind, "mix", "new_stratum", "style", "verdict_shift", "top_up"]
JUDGE_KINDS = get_args(JudgeKind)
"""These mean that the judge changed. The others mean that its traffic did."""


class RatesAtMix(Result):
    """The judge's figures if the strata had the shares of the recent traffic."""

    criterion: str
    effective_sample_size: float
    referred: float = 0.0
    false_pass: Figure
    false_failure: Figure
    kappa: Figure
    weighted_kappa: Figure | None = optional()
    spearman: Figure | None = optional()
    agreement: Figure

    @property
    def own_figure(self) -> str:
        """The name of the scale's figure of agreement."""
        return next(name for name in ("weighted_kappa", "spearman", "kappa") if getattr(self, name))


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
        """Identifies a change across checks. Mix and verdict shifts name the stratum that moved
        most, which may vary by chance, so their keys leave its value out."""
        if self.kind == "verdict_shift":
            return digest(self.kind)
        return digest(self.kind, sorted(self.stratum) if self.kind == "mix" else self.stratum)


def judge_changed(findings: Iterable[Finding]) -> bool:
    return any(finding.kind in JUDGE_KINDS for finding in findings)


def summary_of(findings: list[Finding], most: int = 4) -> str:
    summary = " ".join(finding.summary for finding in findings[:most])
    if len(findings) > most:
        summary += f" (And {counted(len(findings) - most, 'more change')}.)"
    return summary

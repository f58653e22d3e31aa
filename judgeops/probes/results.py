"""What to probe, and what the results add up to."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, field_validator

from judgeops.calibration.wording import joined
from judgeops.errors import listed
from judgeops.judges.uses import Totals
from judgeops.model.definition import JudgeRole, SetDefinition, Spec
from judgeops.model.limit import Limit
from judgeops.model.probes import PROBES, Probe
from judgeops.model.records import Split
from judgeops.stats.proportions import magnitude

_CLEAR = 0.05
"""The limit of a probe for which the set states none."""
_DIFFERENCES = ("length", "self_preference")
_VAGUE = 0.3
"""An interval that reaches beyond this rules out too little to be reassuring."""


class ProbeRequest(Spec):
    """`items` is the most items that each calling probe uses. `calls` false makes no call."""

    probes: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    split: Split | None = None
    items: Annotated[int, Field(ge=1, le=100_000)] = 50
    calls: bool = True
    max_calls: Annotated[int, Field(ge=0)] | None = None
    concurrency: int | None = None
    dry_run: bool = False

    @field_validator("probes")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in PROBES]:
            raise ValueError(f"there is no probe {listed(unknown)}; use {listed(PROBES)}")
        return names


class ProbeReport(Totals):
    """In a dry run, `calls` is the most that the probes would make before any retry."""

    set: str
    judge: str
    role: JudgeRole
    finding: str
    dry_run: bool
    probes: list[Probe]
    notes: list[str]


def probe_limit(definition: SetDefinition, probe: Probe) -> float | None:
    return definition.probe_limits(probe.criterion).get(probe.name)


def overall_finding(judge: str, probes: Sequence[Probe], failure: str | None = None) -> str:
    """It reassures only when every probe was measured, and none leaves a doubt."""
    measured = [probe for probe in probes if probe.figure.value is not None]
    unmeasured = [probe.name for probe in probes if probe.figure.value is None]
    weak = [probe.name for probe in measured if is_weak(probe)]
    doubtful = [probe.name for probe in measured if not is_weak(probe) and _is_doubtful(probe)]
    sentences = [f"Probing {judge} failed: {failure}."] if failure else []
    if not measured:
        return " ".join(sentences) or f"No probe could be measured for {judge}."
    if weak:
        sentences.append(f"{judge} shows a weakness on {_named(weak)}.")
    if doubtful:
        sentences.append(f"There are too few items to tell on {_named(doubtful)}.")
    if not sentences:
        names = _named([probe.name for probe in measured])
        if not unmeasured:
            return f"{judge} shows no clear weakness on {names}."
        sentences.append(f"{judge} was measured on {names} only, and held up there.")
    if unmeasured:
        sentences.append(f"Not measured: {_named(unmeasured)}.")
    return " ".join(sentences)


def _named(names: Sequence[str]) -> str:
    return joined(dict.fromkeys(names), len(PROBES))


def is_weak(probe: Probe) -> bool:
    """Whether the whole interval lies beyond the probe's limit, or a case has regressed. Without
    a stated limit, a bias is clear if its estimate is beyond 5% and its interval excludes 0."""
    size = magnitude(probe.figure)
    least = size.low or 0
    if probe.name in _DIFFERENCES and probe.limit is None:
        return least > 0 and (size.value or 0) > _CLEAR
    return bool(probe.regressed) or not _limit(probe).allows(least)


def _is_doubtful(probe: Probe) -> bool:
    size, limit = magnitude(probe.figure), _limit(probe)
    high = size.high or 0
    return not limit.allows(size.value or 0) or (high > _VAGUE and not limit.allows(high))


def _limit(probe: Probe) -> Limit:
    return Limit(probe.name, _CLEAR if probe.limit is None else probe.limit)

"""What to probe, and what the results add up to."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, field_validator

from judgeops.calibration.conditions import probe_limits
from judgeops.calibration.wording import counted, joined
from judgeops.errors import listed
from judgeops.judges.uses import Totals
from judgeops.model.definition import JudgeRole, SetDefinition, Spec
from judgeops.model.probes import PROBES, Probe
from judgeops.model.records import Split
from judgeops.stats.shares import magnitude

_CLEAR = 0.05
"""Without a limit, the finding names a probe whose whole interval lies beyond this."""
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
    return probe_limits(definition, probe.criterion).get(probe.name)


def overall_finding(judge: str, probes: Sequence[Probe]) -> str:
    measured = [probe for probe in probes if probe.figure.value is not None]
    if not measured:
        return f"No probe could be measured for {judge}."
    weak = [each.name for each in measured if is_weak(each)]
    vague = [
        each.name
        for each in measured
        if each.name not in weak and (magnitude(each.figure).high or 0) > _VAGUE
    ]
    finding = f"{judge} shows no clear weakness on {counted(len(measured), 'measured probe')}."
    if weak:
        finding = f"{judge} shows a weakness on {_named(weak)}."
    return f"{finding} There are too few items to tell on {_named(vague)}." if vague else finding


def _named(names: Sequence[str]) -> str:
    return joined(dict.fromkeys(names), len(PROBES))


def is_weak(probe: Probe) -> bool:
    """Whether the whole interval lies beyond the probe's limit, or a case has regressed."""
    least = magnitude(probe.figure).low or 0
    return bool(probe.regressed) or least > (_CLEAR if probe.limit is None else probe.limit)

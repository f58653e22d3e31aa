"""A request to probe a judge, and the report with its headline and examples."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from judgeops.calibration.wording import joined
from judgeops.errors import listed
from judgeops.judges.caller import CallOptions
from judgeops.judges.uses import Totals
from judgeops.model.checks import check_line
from judgeops.model.definition import JudgeRole
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.model.probes import PROBES, SIGNED_PROBES, Probe, ProbeExample
from judgeops.model.records import Item, Split
from judgeops.model.transcript.text import excerpt
from judgeops.model.versions import JudgeVersion
from judgeops.stats.proportions import magnitude

DEFAULT_LIMIT = 0.05
"""For a probe whose limit the set does not state. It affects the headline, and never the gate."""
_UNINFORMATIVE_BOUND = 0.3
"""An interval that reaches beyond this rules out too little to call the judge sound. No flip in 9
independent answers is just enough."""

MAX_EXAMPLES = 3
_MAX_VERDICTS = 6
_excerpt = partial(excerpt, longest=1200)


class ProbeRequest(CallOptions):
    """`items` is the most items that each calling probe uses. `calls` false makes no call."""

    probes: tuple[str, ...] = ()
    split: Split | None = None
    items: Annotated[int, Field(ge=1, le=100_000)] = 50
    calls: bool = True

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


def overall_finding(judge: str, probes: Sequence[Probe], failure: str | None = None) -> str:
    """The headline. It says "no clear weakness" only if every probe is measured and conclusive."""
    measured = [probe for probe in probes if probe.figure.value is not None]
    unmeasured = [probe.name for probe in probes if probe.figure.value is None]
    weak = [probe.name for probe in measured if is_weak(probe)]
    inconclusive = [probe.name for probe in measured if _is_inconclusive(probe)]
    sentences = [f"Probing {judge} failed: {failure}."] if failure else []
    if not measured:
        return " ".join(sentences) or f"No probe could be measured for {judge}."
    if weak:
        sentences.append(f"{judge} shows a weakness on {_named(weak)}.")
    if inconclusive:
        sentences.append(f"There are too few items to tell on {_named(inconclusive)}.")
    if not sentences:
        names = _named([probe.name for probe in measured])
        if not unmeasured:
            return f"{judge} shows no clear weakness on {names}."
        sentences.append(f"{judge} was measured on {names} only, and shows no weakness there.")
    if unmeasured:
        sentences.append(f"Not measured: {_named(unmeasured)}.")
    return " ".join(sentences)


def _named(names: Sequence[str]) -> str:
    return joined(dict.fromkeys(names), len(PROBES))


def is_weak(probe: Probe) -> bool:
    """Whether the whole interval lies beyond the probe's limit, or a case has regressed. Without
    a stated limit, a signed bias is weak if its estimate is beyond 5% and its interval excludes 0.
    """
    size, limit = magnitude(probe.figure), _limit(probe)
    low = size.low or 0
    if probe.name in SIGNED_PROBES and probe.limit is None:
        return low > 0 and not limit.allows(size.value or 0)
    return bool(probe.regressed) or not limit.allows(low)


def _is_inconclusive(probe: Probe) -> bool:
    size, limit = magnitude(probe.figure), _limit(probe)
    high = size.high or 0
    is_too_wide = high > _UNINFORMATIVE_BOUND and not limit.allows(high)
    return not is_weak(probe) and (is_too_wide or not limit.allows(size.value or 0))


def _limit(probe: Probe) -> Limit:
    return Limit(probe.name, DEFAULT_LIMIT if probe.limit is None else probe.limit)


def showable(pool: Pool, positions: Iterable[int]) -> Iterable[tuple[int, Item]]:
    """The first few of `positions`, each with its item. A stored set's holdout is never shown."""
    is_stored = pool.kind == "store"
    shown = [position for position in positions if not (is_stored and pool.holdout[position])]
    return zip(shown[:MAX_EXAMPLES], pool.items(shown[:MAX_EXAMPLES]), strict=True)


def label_at(pool: Pool, criterion: str, position: int) -> str | None:
    return pool.labels[criterion].answer(position)


def example(
    item: Item,
    label: str | None,
    verdicts: Mapping[str, str | None],
    reason: str,
    *,
    is_check: bool = False,
) -> ProbeExample:
    return ProbeExample(
        item_id=item.id,
        input=_excerpt(item.input),
        output=_excerpt(item.output, item.input),
        output_b=None if item.output_b is None else _excerpt(item.output_b, item.input),
        check=check_line(item) if is_check else None,
        label=label,
        verdicts=dict(verdicts),
        reason=_excerpt(reason) or None,
    )


def stored_examples(
    pool: Pool, version: JudgeVersion, suspects: NDArray[np.intp]
) -> list[ProbeExample]:
    """A few of `suspects`, each with all its stored verdicts."""
    in_random_order = suspects[np.argsort(pool.family[suspects], kind="stable")].tolist()
    examples = []
    for position, item in showable(pool, in_random_order):
        [(_, verdicts)] = pool.verdict_records(version, [position])
        has_repeats = len({verdict.repeat for verdict in verdicts}) > 1
        named = {}
        for verdict in verdicts[:_MAX_VERDICTS]:
            conditions = [f"order {verdict.order}"] if verdict.order else []
            if has_repeats:
                conditions.append(f"repeat {verdict.repeat}")
            named[", ".join(conditions) or "verdict"] = verdict.value
        label = label_at(pool, version.criterion, position)
        is_check = pool.labels[version.criterion].scale.per_item
        examples.append(example(item, label, named, verdicts[0].rationale, is_check=is_check))
    return examples

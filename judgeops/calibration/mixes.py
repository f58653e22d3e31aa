"""A judge's figures at another task mix."""

from collections.abc import Mapping, Sequence

import numpy as np

from judgeops.calibration.results import MixFigures
from judgeops.calibration.subjects import Subject, chosen_fields
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import Split


def mix_field(pool: Pool, mix: Mapping[str, float], fields: Sequence[str]) -> str:
    """The field that a mix is of: the one that its keys name, or that has its values."""
    for field in pool.field_names:
        if all(fold(key).startswith(f"{fold(field)}.") for key in mix):
            return chosen_fields(pool, [field])[0]
    if not fields:
        raise InputError("A task mix needs strata. Name the field with --by.")
    matches = {
        field: sum(fold(key) in map(fold, pool.field(field).names) for key in mix)
        for field in fields
    }
    best = [field for field in fields if matches[field] == max(matches.values())]
    if len(best) > 1 and matches[best[0]]:
        raise InputError(f"The mix fits the fields {listed(best)}. Write it as FIELD.VALUE=SHARE.")
    return best[0]


def mix_shares(pool: Pool, mix: Mapping[str, float], field: str, split: Split) -> dict[str, float]:
    """Shares that sum to 1, by stratum as the set spells it."""
    values = pool.field(field)
    present = np.flatnonzero(np.bincount(values.codes[pool.within(split)]))
    strata = {fold(values.names[code]): values.names[code] for code in present}
    shares: dict[str, float] = {}
    for key, share in mix.items():
        name = strata.get(fold(key), strata.get(fold(key).removeprefix(f"{fold(field)}.")))
        if name is None:
            raise NotFoundError(
                f"The mix names {quoted(key)}, which is no value of {quoted(field)}. "
                f"The items reported on have: {listed(strata.values())}."
            )
        shares[name] = shares.get(name, 0) + share
    if not (total := sum(shares.values())):
        raise InputError("A task mix needs a share above 0.")
    return {name: share / total for name, share in sorted(shares.items())}


def at_mix(subject: Subject, field: str, shares: dict[str, float]) -> MixFigures:
    mixed = subject.estimates.mixed(field, shares)
    return MixFigures(
        judge=subject.name,
        criterion=subject.version.criterion,
        field=field,
        mix=shares,
        effective_sample_size=None if mixed.refusal else _effective_size(subject, field, shares),
        **subject.figures(mixed),
    )


def _effective_size(subject: Subject, field: str, shares: Mapping[str, float]) -> float:
    """Kish's effective sample size, (Σ w)² / Σ w², with each stratum's weights scaled to sum to
    its share."""
    strata, estimates = subject.pool.field(field), subject.estimates
    stratum = strata.codes[estimates.positions]
    wanted = np.array([shares.get(name, 0) for name in strata.names])
    weights = wanted[stratum] * estimates.weights / np.bincount(stratum, estimates.weights)[stratum]
    return round(float(weights.sum() ** 2 / (weights**2).sum()), 6)

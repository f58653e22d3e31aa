"""Undeclared fields by which a model may weigh its members."""

import numpy as np

from judgeops.improving.candidates import TuneLabels
from judgeops.model.categories import Categories
from judgeops.model.definition import UNBLINDING
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.records import field_value
from judgeops.stats.grouping import Codes, Mask, crossed

_MOST_FIELDS, _MOST_VALUES = 3, 30
_FEWEST_MIXED = 10
"""Families whose labels differ. With fewer, a copy of the label could pass for a task's field."""
_SAMPLE = 200
"""Items that are read to rule out most fields, since loading a whole field is slow."""
_OF_RUNS = ("task", "trial", "attempt", "status")
"""These have another meaning in a file of outputs."""


def task_fields(pool: Pool, tune: TuneLabels) -> list[str]:
    """The fields that describe the task and not the output, those with the fewest values first.

    Every tune item has such a field, and a family has one value of it, even where its labels
    differ. So it cannot be derived from an output's label. Nor may it follow from the system.
    """
    if pool.definition.has_checklists or _varied(tune.families, tune.labels).sum() < _FEWEST_MIXED:
        return []
    excluded = {*UNBLINDING, *_OF_RUNS, *map(fold, pool.definition.strata)}
    sample = [item.fields for item in pool.items(np.sort(tune.positions[:_SAMPLE]))]
    in_tune = pool.within("tune")
    families = np.unique_inverse(pool.family[in_tune])[1]
    systems = [
        pool.columns.field(name).codes[in_tune] for name in UNBLINDING if pool.has_field(name)
    ]
    sizes = {}
    for name in (name for name in pool.field_names if fold(name) not in excluded):
        sampled = Categories.of(field_value(fields, name) for fields in sample).names
        if "" in sampled or len(sampled) > _MOST_VALUES:
            continue
        field = pool.columns.field(name)
        codes = field.codes[in_tune]
        values = [field.names[code] for code in np.unique(codes)]
        if "" in values or not 1 < len(values) <= _MOST_VALUES or _varied(families, codes).any():
            continue
        if all(_varied(system, codes).any() for system in systems):
            sizes[name] = len(values)
    return sorted(sizes, key=sizes.__getitem__)[:_MOST_FIELDS]


def _varied(groups: Codes, values: Codes) -> Mask:
    """Which groups hold more than one value."""
    _, firsts = np.unique(crossed((groups, values), len(groups)), return_index=True)
    return np.bincount(groups[firsts]) > 1

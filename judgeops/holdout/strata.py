"""Declare a stratum of a stored set. Developers then get held-out figures by it, so a lead does."""

import numpy as np

from judgeops.access import Actor
from judgeops.calibration.subjects import labelled_holdout
from judgeops.errors import InputError, NotFoundError, listed, quoted
from judgeops.holdout.visibility import SMALLEST_STRATUM, is_declared
from judgeops.model.categories import Categories
from judgeops.model.definition import SetDefinition
from judgeops.model.identity import fold
from judgeops.model.pool import Pool
from judgeops.model.text_fields import text_field
from judgeops.results import Result
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool, stored_set
from judgeops.workspace import Workspace


class Strata(Result):
    set: str
    strata: list[str]
    finding: str


def stratify(
    workspace: Workspace, actor: Actor, name: str, field: str, *, remove: bool = False
) -> Strata:
    """`field` is one that items have, or a `TextField`. Harmless to repeat."""
    actor.require("lead", "change a set's strata")
    pool = open_pool(workspace, name)
    if remove and not is_declared(pool, field):
        raise NotFoundError(f"The set's strata are by {listed(pool.definition.strata)}.")
    if not is_declared(pool, field):
        field = _checked_name(pool, field)

    def edit(definition: SetDefinition) -> SetDefinition:
        strata = tuple(known for known in definition.strata if fold(known) != fold(field))
        if not remove:
            strata = (*strata, field) if strata == definition.strata else definition.strata
        return definition.model_copy(update={"strata": strata})

    edit_definition(workspace, actor, name, edit)
    finding = f"{name} now has strata by {field}. Check its judges again, to test the limits there."
    if remove:
        finding = f"{name} no longer has strata by {field}."
    strata = stored_set(workspace, name).definition.strata
    return Strata(set=name, strata=list(strata), finding=finding)


def _checked_name(pool: Pool, field: str) -> str:
    """The field as the set spells it."""
    if rule := text_field(field):
        field, strata = rule.name, pool.columns.field(rule.name)
    elif pool.has_field(field):
        field = next(name for name in pool.field_names if fold(name) == fold(field))
        strata = pool.field(field)
    else:
        raise NotFoundError(
            f"No item has a field {quoted(field)}. They have: {listed(pool.field_names)}. For a "
            "length or a word, write it like output:longer-than:200 or input:has-word:refund."
        )
    for other in pool.definition.strata:
        if _singles_out_items(pool, strata, pool.field(other)):
            raise InputError(
                f"A stratum by {quoted(field)} would differ from one by {quoted(other)} in fewer "
                f"than {SMALLEST_STRATUM} held-out labels, which developers could then work out. "
                "Keep that one."
            )
    return field


def _singles_out_items(pool: Pool, new: Categories, old: Categories) -> bool:
    """Whether the figures of a stratum of each, both large enough to be shown, differ by only a few
    labelled items."""
    for criterion in pool.definition.criteria:
        labelled = labelled_holdout(pool, criterion)
        shared = np.zeros((len(new.names), len(old.names)), dtype=np.intp)
        np.add.at(shared, (new.codes[labelled], old.codes[labelled]), 1)
        new_sizes, old_sizes = shared.sum(axis=1, keepdims=True), shared.sum(axis=0, keepdims=True)
        differing = new_sizes + old_sizes - 2 * shared
        shown = np.minimum(new_sizes, old_sizes) >= SMALLEST_STRATUM
        if (shown & (differing > 0) & (differing < SMALLEST_STRATUM)).any():
            return True
    return False

"""Tell whoever creates a set what certifying a judge on it should cost."""

from judgeops.access import Actor
from judgeops.campaigns.costs.results import CertificationCost
from judgeops.errors import InputError, UnavailableError
from judgeops.results import optional
from judgeops.sets.importing import Imported
from judgeops.sets.opening import open_pool, stored_set
from judgeops.workspace import Workspace


class ImportedSet(Imported):
    """`cost` is given when the import created the set, or brought its first items."""

    cost: CertificationCost | None = optional()


def with_cost(workspace: Workspace, actor: Actor, imported: Imported) -> ImportedSet:
    """The import is complete, so a forecast that is refused becomes a note."""
    if imported.created and stored_set(workspace, imported.set).definition.holdout == 1:
        from judgeops.holdout.share import tune_step  # other imports need no SciPy

        step = tune_step(workspace, open_pool(workspace, imported.set))
        note = f"{step.text} Improving a judge needs tune items."
        imported = imported.model_copy(update={"notes": [*imported.notes, note]})
    result, items = (
        ImportedSet(**dict(imported)),
        imported.added.get("checks") or imported.added.get("items"),
    )
    try:
        if imported.created or (items and items == stored_set(workspace, imported.set).item_count):
            from judgeops.campaigns.costs.forecast import (
                forecast_cost,  # other imports need no SciPy
            )

            return result.model_copy(update={"cost": forecast_cost(workspace, actor, imported.set)})
    except (InputError, UnavailableError) as error:
        return result.model_copy(update={"notes": [*imported.notes, str(error)]})
    return result

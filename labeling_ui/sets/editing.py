"""The rubric, guidelines and limits of a set: developers read them, and leads edit them."""

from collections.abc import Callable
from typing import Any

from flask import flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.errors import InputError, quoted
from judgeops.model.definition import DEFAULT_LIMITS, LimitName, SetDefinition
from judgeops.model.identity import fold
from judgeops.sets.importing import edit_definition
from judgeops.sets.opening import open_pool, stored_set
from judgeops.validation import validated
from labeling_ui.forms import form
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("rubric", __name__)
LINKS = [Link("Rubric", "rubric.show", place="set", order=80)]

LIMIT_LABELS = {
    "false_pass": "False pass, at most",
    "false_failure": "False failure, at most",
    "kappa": "Kappa, at least",
    "coverage": "Coverage, at least",
}


class GuidelinesForm(BaseModel):
    description: str = ""
    guidelines: str = ""


class CriterionForm(BaseModel):
    question: str
    guidance: str = ""
    labels_stand: bool | None = None


class LimitsForm(BaseModel):
    """A blank limit is inherited. With `field` and `value`, the limits are one stratum's."""

    field: str | None = None
    value: str = ""
    false_pass: float | None = None
    false_failure: float | None = None
    kappa: float | None = None
    coverage: float | None = None
    waive: list[LimitName] = []


@blueprint.get("/sets/<name>/rubric")
@allow("developer")
def show(name: str, **shown: Any) -> str:
    definition = stored_set(workspace(), name).definition
    return render_template(
        "sets/rubric.html",
        name=name,
        definition=definition,
        strata=_strata(name, definition),
        defaults=DEFAULT_LIMITS,
        limit_labels=LIMIT_LABELS,
        **shown,
    )


@blueprint.post("/sets/<name>/rubric/guidelines")
@allow("lead")
def edit_guidelines(name: str) -> ResponseReturnValue:
    given = form(GuidelinesForm)
    return _saved(name, lambda values: values.update(given.model_dump()))


@blueprint.post("/sets/<name>/rubric/criteria/<criterion>")
@allow("lead")
def edit_criterion(name: str, criterion: str) -> ResponseReturnValue:
    definition, given = stored_set(workspace(), name).definition, form(CriterionForm)
    criterion = definition.criterion_name(criterion)
    wording = given.model_dump(include={"question", "guidance"})
    was = definition.criteria[criterion]
    if given.labels_stand is None and wording != was.model_dump(include=set(wording)):
        problem = "This makes a new rubric version. Say whether earlier labels still stand."
        return show(name, problem=problem, drafts={criterion: given}), 400
    return _saved(
        name, lambda values: values["criteria"][criterion].update(wording), given.labels_stand
    )


@blueprint.post("/sets/<name>/rubric/limits")
@allow("lead")
def edit_limits(name: str) -> ResponseReturnValue:
    given = form(LimitsForm)
    stated = given.model_dump(exclude={"field", "value"})
    if given.field is None:
        return _saved(name, lambda values: values["limits"].update(stated))
    field = given.field
    if given.value not in _strata(name, stored_set(workspace(), name).definition).get(field, ()):
        raise InputError(f"The set has no stratum {quoted(field)}: {quoted(given.value)}.")

    def override(values: dict[str, Any]) -> None:
        fields = values["limits"]["strata"]
        strata = fields.setdefault(_spelling(field, fields), {})
        strata[_spelling(given.value, strata)] = stated

    return _saved(name, override)


def _saved(
    name: str, change: Callable[[dict[str, Any]], None], labels_stand: bool | None = None
) -> ResponseReturnValue:
    def edit(definition: SetDefinition) -> SetDefinition:
        values = definition.model_dump()
        change(values)
        return validated(SetDefinition, values, "")

    edit_definition(workspace(), actor(), name, edit, labels_stand=labels_stand)
    flash("Saved.")
    return redirect(url_for(".show", name=name), 303)


def _strata(name: str, definition: SetDefinition) -> dict[str, list[str]]:
    pool = open_pool(workspace(), name)
    return {field: list(pool.field(field).names) for field in definition.strata}


def _spelling(name: str, known: dict[str, Any]) -> str:
    return next((each for each in known if fold(each) == fold(name)), name)

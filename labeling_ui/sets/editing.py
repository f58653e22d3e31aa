"""The rubric, guidelines and limits of a set: developers read them, and leads edit them."""

from collections.abc import Callable
from typing import Any

from flask import render_template, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel

from judgeops.calibration.wording import FIGURE_NAMES, is_share
from judgeops.errors import ConflictError, InputError, quoted
from judgeops.holdout.visibility import is_declared
from judgeops.model.definition import (
    AGREEMENT_LIMITS,
    ALWAYS_SHOWN,
    DEFAULT_LIMITS,
    UNBLINDING,
    Epsilon,
    LimitValues,
    Scope,
    SetDefinition,
)
from judgeops.model.evidence import fields_in_prompts
from judgeops.model.identity import digest, fold
from judgeops.model.limit import Limit
from judgeops.model.pool import Pool
from judgeops.sets.importing import edit_definition, set_aside_sentence
from judgeops.sets.opening import open_pool, stored_set
from judgeops.validation import validated
from labeling_ui import forms
from labeling_ui.routing import Link, actor, allow, feature, workspace

blueprint = feature("rubric", __name__)
LINKS = [Link("Rubric", "rubric.show", stage="Data", order=80)]

LIMIT_LABELS = {
    name: f"{FIGURE_NAMES[name].capitalize()}, {Limit(name, default).at_most_or_least}"
    for name, default in DEFAULT_LIMITS.items()
}


class GuidelinesForm(BaseModel):
    description: str = ""
    guidelines: str = ""


class CriterionForm(BaseModel):
    question: str
    guidance: str = ""
    show: list[str] = []
    lower_is_better: bool | None = None
    labels_stand: bool | None = None


class PassMarkForm(BaseModel):
    """A numeric scale has a `pass_mark`, and any other the answers that are `passing`."""

    pass_mark: float | None = None
    passing: list[str] = []


class LimitsForm(LimitValues):
    """A blank limit is inherited. With `field` and `value`, the limits are one stratum's."""

    field: str | None = None
    value: str = ""
    scope: Scope | None = None
    epsilon: Epsilon | None = None


_EDITABLE = {
    name
    for form in (GuidelinesForm, CriterionForm, PassMarkForm, LimitsForm)
    for name in form.model_fields
}


@blueprint.get("/sets/<name>/rubric")
@allow("developer")
def show(name: str, **context: Any) -> str:
    pool = open_pool(workspace(), name)
    definition = pool.definition
    figures = {name for it in definition.criteria.values() for name in it.answer_scale.figures}
    applied = (definition.limits_of(criterion, {}) for criterion in definition.criteria)
    defaults = {
        name: DEFAULT_LIMITS[name]
        if getattr(definition.limits, name) is not None
        else limit.threshold
        for limits in applied
        for name, limit in limits.items()
    }
    return render_template(
        "sets/rubric.html",
        definition=definition,
        strata=_stratum_limits(pool),
        fields=[it for it in pool.field_names if not is_declared(pool, it)],
        showable=sorted(set(map(fold, pool.field_names)) - UNBLINDING - set(ALWAYS_SHOWN)),
        in_prompts=fields_in_prompts(definition),
        defaults=defaults,
        overall=defaults | definition.limits.model_dump(exclude_none=True),
        is_share=is_share,
        limit_labels={
            name: label
            for name, label in LIMIT_LABELS.items()
            if name in figures or name not in AGREEMENT_LIMITS
        },
        fingerprint=lambda section: _fingerprint(section.model_dump()),
        **context,
    )


@blueprint.post("/sets/<name>/rubric/guidelines")
@allow("lead")
def edit_guidelines(name: str) -> ResponseReturnValue:
    draft = forms.form(GuidelinesForm).model_dump()
    return _save(name, ("guidelines",), draft, lambda values: values)


@blueprint.post("/sets/<name>/rubric/criteria/<criterion>")
@allow("lead")
def edit_criterion(name: str, criterion: str) -> ResponseReturnValue:
    definition, submitted = stored_set(workspace(), name).definition, forms.form(CriterionForm)
    criterion = definition.criterion_name(criterion)
    draft = submitted.model_dump(exclude={"labels_stand"}) | {"show": tuple(submitted.show)}
    key = ("criterion", criterion)
    stored = definition.criteria[criterion]
    if (
        submitted.labels_stand is False
        and not stored.awaits
        and stored.model_copy(update=draft).rubric == stored.rubric
    ):
        raise InputError(
            "The text is the same as before, so no label was set aside. If the meaning changed, "
            "say how in the question or the guidance."
        )
    if submitted.labels_stand is None and any(getattr(stored, it) != draft[it] for it in draft):
        problem = "This makes a new rubric version. Say whether earlier labels are still valid."
        return show(name, problem=problem, drafts={key: draft}), 400
    return _save(
        name, key, draft, lambda values: values["criteria"][criterion], submitted.labels_stand
    )


@blueprint.post("/sets/<name>/rubric/criteria/<criterion>/pass-mark")
@allow("lead")
def edit_pass_mark(name: str, criterion: str) -> ResponseReturnValue:
    definition = stored_set(workspace(), name).definition
    key = definition.criterion_name(criterion)
    stated = "pass_mark" if definition.criteria[key].range else "passing"
    draft = forms.form(PassMarkForm).model_dump(include={stated})
    return _save(name, ("pass mark", key), draft, lambda values: values["criteria"][key])


@blueprint.post("/sets/<name>/rubric/limits")
@allow("lead")
def edit_limits(name: str) -> ResponseReturnValue:
    submitted = forms.form(LimitsForm)
    draft = {name: value for name, value in submitted if name not in ("field", "value")}
    field, key = submitted.field, ("limits", submitted.field, submitted.value)
    if field is None:
        return _save(name, key, draft, lambda values: values["limits"])
    del draft["scope"], draft["epsilon"]
    if (field, submitted.value) not in _stratum_limits(open_pool(workspace(), name)):
        raise InputError(f"The set has no stratum {quoted(field)}: {quoted(submitted.value)}.")

    def override(values: dict[str, Any]) -> Any:
        fields = values["limits"]["strata"]
        strata = fields.setdefault(_spelling(field, fields), {})
        return strata.setdefault(_spelling(submitted.value, strata), LimitValues().model_dump())

    return _save(name, key, draft, override)


def _save(
    name: str,
    key: tuple[str | None, ...],
    draft: dict[str, Any],
    section: Callable[[dict[str, Any]], Any],
    labels_stand: bool | None = None,
) -> ResponseReturnValue:
    """Write `draft` into a section of the definition. If someone has changed the section since the
    form was shown, show the form that `key` names again, with the draft and the stored values."""

    def edit(definition: SetDefinition) -> SetDefinition:
        values = definition.model_dump()
        stored = section(values)
        changed_meanwhile = request.form.get("seen") not in (None, _fingerprint(stored))
        if changed_meanwhile and _fingerprint(stored) != _fingerprint(stored | draft):
            raise ConflictError(
                "Someone else changed this while you were editing, so nothing was saved. "
                "Their version is shown above your form. Save again to replace it with yours."
            )
        stored.update(draft)
        return validated(SetDefinition, values, "")

    try:
        saved = edit_definition(workspace(), actor(), name, edit, labels_stand=labels_stand)
    except ConflictError as conflict:
        return show(name, problem=str(conflict), drafts={key: draft}), 409
    if saved.labels_set_aside:
        return forms.redirect_to(".show", f"Saved. {set_aside_sentence(saved.labels_set_aside)}")
    return forms.redirect_to(".show", "Saved.")


def _fingerprint(section: dict[str, Any]) -> str:
    """A hash of what a form can change in a section of the definition."""
    return digest(
        {key: value for key, value in section.items() if key in _EDITABLE and value is not None}
    )


def _stratum_limits(pool: Pool) -> dict[tuple[str, str], LimitValues]:
    """The limits stated for each stratum, by its field and value."""
    limits, fields = {}, pool.definition.limits.strata
    for field in pool.definition.strata:
        stated = fields.get(_spelling(field, fields), {})
        for value in pool.field(field).names:
            limits[field, value] = stated.get(_spelling(value, stated), LimitValues())
    return limits


def _spelling(name: str, known: dict[str, Any]) -> str:
    return next((spelling for spelling in known if fold(spelling) == fold(name)), name)

"""A set's definition, as `set.toml` states it: rubric, judges, strata and limits."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    PrivateAttr,
    WithJsonSchema,
    field_serializer,
    model_validator,
)

from judgeops.errors import NotFoundError, listed, quoted
from judgeops.model.additions import Additions
from judgeops.model.checks import Check
from judgeops.model.combination import Combination
from judgeops.model.identity import digest, fold
from judgeops.model.limit import Limit
from judgeops.model.probes import PROBES
from judgeops.model.scales import CHECK_SCALES, SCALES, Binary, Numeric, Scale
from judgeops.model.spec import Name, Names, OneOrMany, Share, Spec
from judgeops.results import Shown, optional

if TYPE_CHECKING:
    from judgeops.model.records import Item

JudgeRole = Literal["development", "evaluation"]
BoundedName = Literal["false_pass", "false_failure", "kappa", "weighted_kappa", "spearman"]
LimitName = Literal[BoundedName, "alt_test", "coverage"]
Scope = Literal["strata", "overall"]
"""Where the limits must be shown to hold: in every stratum, or only over all items."""

DEFAULT_LIMITS: dict[LimitName, float] = {
    "false_pass": 0.2,
    "false_failure": 0.2,
    "kappa": 0.6,
    "weighted_kappa": 0.6,
    "spearman": 0.6,
    "alt_test": 0.5,
    "coverage": 0.95,
}
"""The limits on a judge's own errors. `SetDefinition.limits_of` says which of them apply."""
BOUNDED_LIMITS: tuple[BoundedName, ...] = get_args(BoundedName)
"""The limits on a figure that has an interval."""
RATE_LIMITS, AGREEMENT_LIMITS = BOUNDED_LIMITS[:2], BOUNDED_LIMITS[2:]
DEFAULT_RATER_ALPHA = 0.6
NOISY_AGREEMENT = 0.2
"""The default for the judge's agreement and the raters', once `alt_test` is stated. That test alone
would pass a judge that gives one answer to everything, if the raters answered at random."""
DEFAULT_EPSILON = 0.1
ALWAYS_SHOWN = ("context", "evidence")
UNBLINDING = frozenset(("system", "system_b", "model", "model_a", "model_b", "id"))
"""Fields that would tell a rater which system wrote an output."""
_rubric_digest = lru_cache(maxsize=1024)(digest)
"""Each label is compared with its rubric's version, and a rubric may run to pages."""


def _known_scale(name: str) -> str:
    if name not in SCALES:
        raise ValueError(f"there is no scale {quoted(name)}; use {listed(SCALES)}")
    return name


def _known_probes(limits: dict[str, float]) -> dict[str, float]:
    if unknown := sorted(limits.keys() - PROBES.keys()):
        raise ValueError(f"there is no probe {listed(unknown)}; use {listed(PROBES)}")
    return limits


def _showable(names: tuple[str, ...]) -> tuple[str, ...]:
    """Case and order make no new rubric version."""
    folded = set(map(fold, names))
    if hidden := sorted(folded & UNBLINDING):
        raise ValueError(
            f"{listed(hidden)} could tell raters which system wrote an output, and cannot be "
            "shown. If the field holds something else, import it under another name"
        )
    return tuple(sorted(folded - set(ALWAYS_SHOWN)))


@lru_cache(maxsize=1024)
def _scale(name: str, values: tuple[str, ...], passing: tuple[str, ...]) -> Scale:
    return SCALES[name](values, passing)


_numeric = lru_cache(maxsize=1024)(Numeric.over)

ScaleName = Annotated[
    str, AfterValidator(_known_scale), WithJsonSchema({"type": "string", "enum": list(SCALES)})
]
Agreement = Annotated[float, Field(ge=-1, le=1)]
Epsilon = Annotated[float, Field(ge=0, lt=1)]
"""By how much a rater may lead a judge in the alternative annotator test."""


class LimitValues(Spec):
    """Limits stated at one level. `waive` names those that need not be met where people give only
    one answer, so that the figure cannot be estimated."""

    false_pass: Share | None = None
    false_failure: Share | None = None
    kappa: Agreement | None = None
    weighted_kappa: Agreement | None = optional()
    spearman: Agreement | None = optional()
    alt_test: Annotated[float, Field(gt=0, le=1)] | None = optional()
    coverage: Share | None = None
    waive: Annotated[tuple[LimitName, ...], OneOrMany] = ()


class Limits(LimitValues):
    """`[limits]`, with `[limits.strata.FIELD.VALUE]` overrides and `[limits.probes]`."""

    scope: Scope | None = None
    rater_alpha: Agreement | None = None
    epsilon: Epsilon | None = optional()
    certificate_days: Annotated[int, Field(ge=1, le=3650)] | None = None
    strata: dict[str, dict[str, LimitValues]] = {}
    probes: Annotated[dict[str, Share], AfterValidator(_known_probes)] = {}


class Criterion(Spec):
    """One question of the rubric. `values` and `passing` are filled in for the fixed scales.

    A numeric scale states its `range`, whether `lower_is_better`, and any `pass_mark`, which is the
    worst number that passes. Its `values` and `passing` are filled in with bands of the range.

    `show` names the fields of an item that raters and judges get beside its texts. `accepts` lists
    the earlier rubric versions whose labels still count, and `awaits` those whose labels are set
    aside until a lead says whether they do.
    """

    question: str
    scale: ScaleName = Binary.name
    values: tuple[Name, ...] = ()
    passing: Names = ()
    range: tuple[float, float] | None = optional()
    lower_is_better: bool | None = optional()
    pass_mark: float | None = optional()
    guidance: str = ""
    show: Annotated[tuple[Name, ...], OneOrMany, AfterValidator(_showable)] = ()
    limits: Limits = Limits()
    accepts: tuple[str, ...] = ()
    awaits: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _fill_scale_defaults(cls, stated: Any) -> Any:
        if not isinstance(stated, dict):
            return stated
        name = fold(str(stated.get("scale", Binary.name)))
        filled = {**stated, "scale": name}
        scale = SCALES.get(name, Scale)
        if scale.fixed_values and not stated.get("values"):
            filled["values"] = scale.fixed_values
        if scale.default_passing and not stated.get("passing"):
            filled["passing"] = scale.default_passing
        if scale.per_item:
            filled.setdefault("question", scale.default_question)
        return filled

    @model_validator(mode="after")
    def _check_scale(self) -> Self:
        if SCALES[self.scale].continuous:
            # Bands that were filled in earlier are replaced, as the pass mark may have changed.
            if not self.range or not all(" to " in band for band in self.values + self.passing):
                raise ValueError(
                    "a numeric scale has a range, such as [0, 10], and perhaps a pass_mark, in "
                    "place of values and passing"
                )
            vars(self).update(values=self.answer_scale.values, passing=self.answer_scale.passing)
        elif self.range or self.lower_is_better or self.pass_mark is not None:
            raise ValueError("range, lower_is_better and pass_mark are for a numeric scale")
        self.answer_scale.validate()
        return self

    @field_serializer("values", "passing")
    def _without_bands(self, answers: tuple[str, ...]) -> tuple[str, ...]:
        """Bands are no answers, so a numeric criterion's JSON lists none."""
        return () if self.range else answers

    @model_validator(mode="after")
    def _check_scope(self) -> Self:
        if self.limits.scope:
            raise ValueError("`scope` applies to the whole set; state it under [limits]")
        return self

    @property
    def answer_scale(self) -> Scale:
        """The rules of the scale that `scale` names, with this criterion's values."""
        if self.range and SCALES[self.scale].continuous:
            lower_is_better = bool(self.lower_is_better)
            return _numeric(*self.range, lower_is_better=lower_is_better, pass_mark=self.pass_mark)
        return _scale(self.scale, self.values, self.passing)

    @property
    def rubric(self) -> str:
        """The rubric version: a hash of all that a rater or a judge is told."""
        answers = (*self.range, bool(self.lower_is_better)) if self.range else self.values
        return _rubric_digest(self.question, self.guidance, self.scale, answers, *self.show)

    def stands(self, rubric: str | None) -> bool:
        """Whether a label given under `rubric` counts. None means the current rubric."""
        return rubric is None or rubric in self.accepts or rubric == self.rubric

    def asked_of(self, item: "Item") -> "Criterion":
        """The criterion as it is put to a rater or a judge. On a checklist, the question is the
        row's check, and `values_shown` gives what to store for "met" and the other answers."""
        if not self.answer_scale.per_item:
            return self
        check = Check.of(item.fields)
        scale = CHECK_SCALES[check.is_penalty]
        general = "" if self.question == self.answer_scale.default_question else self.question
        guidance = "\n\n".join(filter(None, (general, self.guidance)))
        asked: dict[str, Any] = {
            "question": check.text,
            "guidance": guidance,
            "values": scale.values,
        }
        return _AskedCheck.model_construct(**dict(self) | asked, checklist=self, check_scale=scale)


class _AskedCheck(Criterion):
    checklist: Criterion
    check_scale: Any

    @property
    def answer_scale(self) -> Scale:
        scale: Scale = self.check_scale
        return scale

    @property
    def rubric(self) -> str:
        return self.checklist.rubric


class Judge(Spec):
    """A judge's configuration. `endpoint` names an entry of the operator's `config.toml`. A
    judge with a `combination` is made from other judges, and has no endpoint of its own.
    `additions` to the prompt are by criterion."""

    role: JudgeRole = "development"
    endpoint: Name | None = None
    model: str | None = None
    prompt: str | None = None
    parameters: dict[str, JsonValue] = {}
    model_family: str | None = None
    combination: Combination | None = None
    additions: dict[str, Additions] = {}

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        prompted = self.prompt or self.additions
        if self.combination and (self.endpoint or self.model or prompted or self.parameters):
            raise ValueError(
                "a judge that is made from other judges has no endpoint, model, prompt or "
                "parameters; change its members, or give a new judge another name"
            )
        return self


class SetDefinition(Shown, Spec):
    """`former_names` has each renamed judge's earlier names, oldest first. They still mean it."""

    name: Name
    description: str = ""
    guidelines: str = ""
    strata: Annotated[tuple[Name, ...], OneOrMany] = ()
    holdout: Share = 0.7
    family_by_input: bool = True
    criteria: Annotated[dict[Name, Criterion], Field(min_length=1)]
    judges: dict[Name, Judge] = {}
    former_names: dict[Name, Annotated[tuple[Name, ...], Field(min_length=1)]] = {}
    limits: Limits = Limits()
    _targets: Mapping[str, str] = PrivateAttr(default={})

    @property
    def targets(self) -> Mapping[str, str]:
        """By endpoint name, the fingerprint of what this machine's `config.toml` points it at.
        It is never stored or read from a file."""
        return self._targets

    def with_targets(self, targets: Mapping[str, str]) -> Self:
        copy = self.model_copy()
        copy._targets = targets
        return copy

    @property
    def has_checklists(self) -> bool:
        return any(criterion.answer_scale.per_item for criterion in self.criteria.values())

    @property
    def unit(self) -> str:
        """What one row of the pool is called. All of a set's criteria call it the same."""
        return next(iter(self.criteria.values())).answer_scale.unit_name

    @model_validator(mode="after")
    def _check_checklists(self) -> Self:
        if len(self.criteria) > 1 and self.has_checklists:
            raise ValueError(
                "a checklist is its set's only criterion; add the other questions to each item's "
                "`checks`, or put them in another set"
            )
        return self

    @model_validator(mode="after")
    def _check_overrides(self) -> Self:
        """Limits on a field that is no stratum would never be applied."""
        for stated in (self.limits, *(criterion.limits for criterion in self.criteria.values())):
            for field in stated.strata:
                if fold(field) not in map(fold, self.strata):
                    raise ValueError(
                        f"limits.strata names the field {quoted(field)}, and the strata are "
                        f"{listed(self.strata)}; correct its name, or add it to `strata`"
                    )
        return self

    @model_validator(mode="after")
    def _check_former_names(self) -> Self:
        if problem := self.former_name_problem():
            raise ValueError(problem)
        return self

    def former_name_problem(self) -> str | None:
        """A name that two judges have had would give their versions the same ids."""
        owners = {fold(name): name for name in self.judges}
        for judge, names in self.former_names.items():
            if judge not in self.judges:
                return f"former_names lists {quoted(judge)}, which is no judge"
            for name in names:
                if owners.setdefault(fold(name), judge) != judge:
                    return (
                        f"{quoted(name)} is a former name of the judge {quoted(judge)}, so no "
                        "other judge can have it"
                    )
        return None

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        for name, judge in self.judges.items():
            if judge.combination:
                try:
                    self.check_combination(judge.combination, judge.role)
                except ValueError as error:
                    raise ValueError(f"the judge {quoted(name)}: {error}") from None
        return self

    @model_validator(mode="after")
    def _check_additions(self) -> Self:
        for name, judge in self.judges.items():
            for criterion, additions in judge.additions.items():
                if criterion not in self.criteria:
                    raise ValueError(
                        f"the judge {quoted(name)} has additions for {quoted(criterion)}, and the "
                        f"criteria are {listed(self.criteria)}"
                    )
                scale = self.criteria[criterion].answer_scale
                for example in additions.examples:
                    if scale.code(example.label) < 0:
                        raise ValueError(
                            f"the example {quoted(example.item)} of the judge {quoted(name)} has "
                            f"the label {quoted(example.label)}; use {scale.expected}"
                        )
        return self

    def check_combination(self, combination: Combination, role: JudgeRole) -> None:
        """Raise ValueError unless a judge of this role may have the rule. A member of the other
        role would show an evaluation judge's verdicts to developers, or let them change it."""
        if combination.criterion not in self.criteria:
            raise ValueError(f"its criterion must be one of {listed(self.criteria)}")
        combination.validate_on(self.criteria[combination.criterion].answer_scale)
        for name in combination.members:
            if name not in self.judges:
                raise ValueError(f"there is no judge {quoted(name)}; use {listed(self.judges)}")
            if self.judges[name].combination:
                raise ValueError(f"its member {quoted(name)} is itself made from judges")
            if self.judges[name].role != role:
                raise ValueError(f"its members must be {role} judges, and {quoted(name)} is not")
        for field in map(fold, combination.fields):
            if field in UNBLINDING:
                raise ValueError(f"it may not grade by {quoted(field)}, which names the system")

    def members_of(self, judge: str) -> tuple[str, ...]:
        """The judges whose verdicts decide this one's: its members, or else itself."""
        combination = self.judges[judge].combination
        return combination.members if combination else (judge,)

    def can_call(self, judge: str) -> bool:
        return all(self.judges[name].endpoint for name in self.members_of(self.judge_name(judge)))

    def criteria_of(self, judge: str) -> list[str]:
        """The criteria that a judge can answer."""
        combination = self.judges[judge].combination
        return [combination.criterion] if combination else list(self.criteria)

    @model_validator(mode="after")
    def _check_agreement_limits(self) -> Self:
        """A limit on a figure that no scale in its reach has would never be applied."""
        reaches = [(self.limits, list(self.criteria.values()))]
        reaches += [(criterion.limits, [criterion]) for criterion in self.criteria.values()]
        for limits, criteria in reaches:
            figures = {name for criterion in criteria for name in criterion.answer_scale.figures}
            usable = [name for name in AGREEMENT_LIMITS if name in figures]
            strata = (level for values in limits.strata.values() for level in values.values())
            for level, name in product((limits, *strata), AGREEMENT_LIMITS):
                if getattr(level, name) is not None and name not in usable:
                    raise ValueError(
                        f"the {criteria[0].scale} scale has no {name}; limit {listed(usable)}"
                    )
        return self

    def notes(self) -> list[str]:
        """What a lead has yet to decide."""
        return [
            f"The criterion {quoted(name)} was reworded, and its earlier labels are set aside. "
            "Import set.toml again with --keep-labels if they still stand, or with --relabel."
            for name, criterion in self.criteria.items()
            if criterion.awaits
        ]

    def criterion_name(self, name: str | None) -> str:
        """The criterion that `name` means. None means the only one."""
        return _choose("criterion", self.criteria, name)

    def judge_name(self, name: str | None) -> str:
        """The judge that `name` means. None means the only one."""
        return _choose("judge", self.judges, name and self.current_name(name))

    def current_name(self, name: str) -> str:
        """The judge that once had this name, or else `name` itself."""
        renamed = self.former_names.items()
        return next((judge for judge, names in renamed if fold(name) in map(fold, names)), name)

    def first_name(self, judge: str) -> str:
        """The name from which the ids of a judge's versions derive."""
        return self.former_names.get(judge, (judge,))[0]

    def limits_of(self, criterion: str, stratum: Mapping[str, str]) -> dict[LimitName, Limit]:
        """The limits on a judge's own errors that apply here: the error rates if anything passes,
        coverage, those that are stated, and the scale's own figure of agreement. A stated `kappa`
        takes the place of that figure."""
        scale, levels = self.criteria[criterion].answer_scale, self._levels(criterion, stratum)
        names = {name for name in (*AGREEMENT_LIMITS, "alt_test") if _stated(levels, name)}
        names &= {*scale.figures, "alt_test"}
        if "kappa" not in names:
            names.add(scale.agreement_figure)
        names.update(RATE_LIMITS if scale.passing else (), ["coverage"])
        return {
            name: self.limit(name, criterion, stratum) for name in DEFAULT_LIMITS if name in names
        }

    def agreement_limit(self, criterion: str, stratum: Mapping[str, str]) -> Limit:
        """The first that applies. Rounds and forecasts are planned for it."""
        limits = self.limits_of(criterion, stratum)
        return next(limits[name] for name in AGREEMENT_LIMITS if name in limits)

    def limit(self, name: LimitName, criterion: str, stratum: Mapping[str, str]) -> Limit:
        """The most specific statement wins: stratum over criterion over set."""
        levels, default = self._levels(criterion, stratum), DEFAULT_LIMITS[name]
        if name in AGREEMENT_LIMITS and _stated(levels, "alt_test"):
            default = NOISY_AGREEMENT
        return Limit(name, [*_stated(levels, name), default][0])

    def rater_limit(self, criterion: str) -> Limit:
        levels = self._levels(criterion, {})
        default = NOISY_AGREEMENT if _stated(levels, "alt_test") else DEFAULT_RATER_ALPHA
        return Limit("rater_alpha", [*_stated(levels, "rater_alpha"), default][0])

    def epsilon(self, criterion: str) -> float:
        return [*_stated(self._levels(criterion, {}), "epsilon"), DEFAULT_EPSILON][0]

    def probe_limits(self, criterion: str) -> dict[str, float]:
        return self.limits.probes | self.criteria[criterion].limits.probes

    def waived(self, name: LimitName, criterion: str, stratum: Mapping[str, str]) -> bool:
        """Waiving one figure of agreement waives all, as one class leaves each undefined."""
        names = AGREEMENT_LIMITS if name in AGREEMENT_LIMITS else (name,)
        levels = self._levels(criterion, stratum)
        return any(waiver in names for level in levels for waiver in level.waive)

    def stratum_limits(self, criterion: str, stratum: Mapping[str, str]) -> set[str]:
        """The names of the limits that are stated for this very stratum."""
        overrides = self._levels(criterion, stratum)[:-2]
        return {name for name in DEFAULT_LIMITS if _stated(overrides, name)}

    def limited_strata(self, criterion: str, field: str) -> list[str]:
        """The values of a field that have limits of their own."""
        stated = (self.limits.strata, self.criteria[criterion].limits.strata)
        overrides = (level[key] for level in stated for key in level if fold(key) == fold(field))
        return sorted({value for values in overrides for value in values})

    def _levels(self, criterion: str, stratum: Mapping[str, str]) -> list[LimitValues]:
        """Where limits for `stratum` may be stated, the most specific first."""
        general = (self.criteria[criterion].limits, self.limits)
        wanted = {(fold(field), fold(value)) for field, value in stratum.items()}
        overrides = (
            override
            for limits in general
            for field, values in limits.strata.items()
            for value, override in values.items()
            if (fold(field), fold(value)) in wanted
        )
        return [*overrides, *general]


def _stated(levels: list[LimitValues], name: str) -> list[float]:
    return [value for level in levels if (value := getattr(level, name)) is not None]


def _choose(kind: str, known: Mapping[str, object], name: str | None) -> str:
    if name in known:
        return str(name)
    matches = [key for key in known if name is None or fold(key) == fold(name)]
    if len(matches) == 1:
        return matches[0]
    problem = f"Say which {kind} you mean" if name is None else f"There is no {kind} {quoted(name)}"
    raise NotFoundError(f"{problem}. The set has: {listed(known)}.")
